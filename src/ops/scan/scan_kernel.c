/* The scan kernel. A block takes one tile of a group of lines at a time. Each thread loads PACKS packs of
 * VECTOR elements and reduces them; the totals are scanned across the warp, the block and the tiles before;
 * then the thread scans its packs from what came before them, and stores them.
 *
 * - An element is read before it is written, and by its own block only, so `out` may be `x`.
 * - Packs past the end of a line hold zeros. They spoil only totals that no stored element depends on.
 * - Every thread of a block reaches every barrier and shuffle, with or without a line.
 *
 * OP, COMPUTE        the operator and its arithmetic
 * OUT, X, A, INITIAL the operands' types
 * ALONG              a pack runs along one line (BACKWARD: towards lower addresses), not across VECTOR lines
 * STRIPED            a warp's packs interleave and each is scanned across it; else a thread's are consecutive
 * STAGED             tiles pass through shared memory, so global accesses are whole chunks for any shape
 * PARKED             packs wait in shared memory, which holds more than registers do, and are moved striped
 * DENSE              a bit for each operand that is moved in whole packs, or staged
 * LINK               see scan_args.h
 * LOOPS, STRIDES     a block takes several tiles of a task; several tasks. Either loop costs many registers
 * THREADS, SCAN_AXES, WIDE */
#include "ops/scan/scan_link_device.h"

enum { ROUNDS = STRIPED ? PACKS : 1, INDICES = SCAN_HAS_INDEX(OP) ? TW_T_INT64 : SCAN_ABSENT };

/* The last pass is serial and starts from the true prefix, so it can do what a serial loop does. */
enum { SERIAL_OP = OP == SCAN_PRODUCT ? SCAN_PLAIN_PRODUCT : OP };

/* A thread's share of a tile. */
typedef struct fragment {
    tw_chunk x[PACKS], a[PACKS]; /* unless they are parked */
    span staged;
    order own, moved; /* the packs that it scans, and those that it parks */
} fragment;

TW_INLINE void load_fragment(const scan_args *args, seat s, line l, fragment *f) {
    if (PARKED) {
        park(args, SCAN_X, X, s, l, f->moved, false);
        park(args, SCAN_A, A, s, l, f->moved, false);
        tw_await_copies();
        tw_warp_barrier();
        return;
    }
    if (STAGED) {
        stage(args, SCAN_X, X, f->staged, false);
        stage(args, SCAN_A, A, f->staged, false);
        tw_barrier();
    }
    move_packs(args, SCAN_X, X, l, f->staged, f->own, f->x, false);
    move_packs(args, SCAN_A, A, l, f->staged, f->own, f->a, false);
    if (STAGED) tw_barrier(); /* the outputs are staged over the inputs */
}

/* The states of a pack's elements, in the order of the scan. */
TW_INLINE void lift_pack(int op, const scan_args *args, seat s, const fragment *f, int pack,
                         scan_state *states) {
    tw_chunk x = PARKED ? *parking(args, SCAN_X, s, f->own, pack) : f->x[pack];
    tw_chunk a = A == SCAN_ABSENT ? x : PARKED ? *parking(args, SCAN_A, s, f->own, pack) : f->a[pack];
    TW_UNROLL
    for (int w = 0; w < 4 && !PARKED; w++) {
        if (4 * w < VECTOR * TW_SIZE(X)) tw_keep(&x.word[w]);
        if (A != SCAN_ABSENT && 4 * w < VECTOR * TW_SIZE(A)) tw_keep(&a.word[w]);
    }
    TW_UNROLL
    for (int n = 0; n < VECTOR; n++) {
        const tw_index position = position_of(f->own, pack) + n % DEPTH;
        const tw_number factor = A == SCAN_ABSENT ? tw_from_words(args->decay) : tw_unpack(a, in_pack(n), A);
        states[n] = scan_lift(op, tw_unpack(x, in_pack(n), X), factor, position);
        if (pack == 0 && n + 1 < DEPTH && position < 0) states[n] = scan_identity(op);
    }
}

/* Gives the total before each round of this thread within its segment, and returns the segment's total. */
TW_INLINE carries reduce_fragment(const scan_args *args, seat s, const fragment *f, scan_state *before) {
    TW_UNROLL
    for (int pack = 0; pack < PACKS; pack++) {
        scan_state states[VECTOR], *sums = &before[pack % ROUNDS * ACROSS];
        lift_pack(OP, args, s, f, pack, states);
        TW_UNROLL
        for (int n = 1; n < DEPTH; n++)
            states[0] = scan_combine(OP, states[0], states[n]);
        TW_UNROLL
        for (int c = 0; c < ACROSS; c++)
            sums[c] = pack < ROUNDS ? states[c] : scan_combine(OP, sums[c], states[c]);
    }
    scan_segment(args, s, before, ROUNDS * ACROSS);
    scan_state totals[ACROSS];
    TW_UNROLL
    for (int n = 0; n < ROUNDS * ACROSS; n++) {
        const scan_state all = from_last_lane(args, s, before[n]),
                         earlier = shuffle_state(args, before[n], ~0U);
        before[n] = s.lane ? earlier : scan_identity(OP);
        if (n >= ACROSS) before[n] = scan_combine(OP, totals[n % ACROSS], before[n]);
        totals[n % ACROSS] = n < ACROSS ? all : scan_combine(OP, totals[n % ACROSS], all);
    }
    return widen_all(totals);
}

/* Scans a pack on from `running`, and gives its results and their indices. */
TW_INLINE void scan_pack(const scan_args *args, scan_state *states, scan_state *running, tw_chunk *values,
                         tw_chunk *indices) {
    /* In a long run, a float32 sum adds up each pack apart, so that no element goes through many roundings.
     */
    const bool apart = PRECISE && DEPTH > 1 && ROUNDS < PACKS;
    const scan_state base = running[0];
    tw_number results[VECTOR];
    tw_chunk found = {{0, 0, 0, 0}};
    TW_UNROLL
    for (int n = 0; n < VECTOR; n++) {
        if (apart && n > 0) states[n] = scan_combine(OP, states[n - 1], states[n]);
        const scan_state next = scan_combine(SERIAL_OP, apart ? base : running[n % ACROSS], states[n]);
        const scan_state shown = OP != SCAN_LINEAR && args->exclusive ? running[n % ACROSS] : next;
        results[in_pack(n)] = scan_result(SERIAL_OP, shown);
        if (SCAN_HAS_INDEX(OP)) tw_set_field(&found, in_pack(n), 8, (u64)scan_index(args, shown.index));
        running[n % ACROSS] = next;
    }
    *values = tw_repack(results, VECTOR, OUT);
    if (SCAN_HAS_INDEX(OP)) *indices = found;
}

TW_INLINE void store_fragment(const scan_args *args, seat s, line l, fragment *f, const scan_state *before,
                              carries prefix) {
    scan_state running[ACROSS], states[VECTOR];
    TW_UNROLL
    for (int pack = 0; pack < PACKS; pack++) {
        TW_UNROLL
        for (int c = 0; c < ACROSS && pack < ROUNDS; c++) {
            running[c] = scan_combine(OP, scan_narrow(PRECISE, prefix.of[c]), before[pack * ACROSS + c]);
            if (OP == SCAN_PRODUCT) running[c].value = scan_result(OP, running[c]);
        }
        lift_pack(SERIAL_OP, args, s, f, pack, states);
        scan_pack(args, states, running, PARKED ? parking(args, SCAN_OUT, s, f->own, pack) : &f->x[pack],
                  PARKED ? parking(args, SCAN_INDICES, s, f->own, pack) : &f->a[pack]);
    }
    if (PARKED) {
        tw_warp_barrier();
        park(args, SCAN_OUT, OUT, s, l, f->moved, true);
        park(args, SCAN_INDICES, INDICES, s, l, f->moved, true);
        return;
    }
    move_packs(args, SCAN_OUT, OUT, l, f->staged, f->own, f->x, true);
    move_packs(args, SCAN_INDICES, INDICES, l, f->staged, f->own, f->a, true);
    if (STAGED) {
        tw_barrier();
        stage(args, SCAN_OUT, OUT, f->staged, true);
        stage(args, SCAN_INDICES, INDICES, f->staged, true);
        tw_barrier();
    }
}

TW_INLINE carries initial_carries(const scan_args *args, line l) {
    scan_state states[ACROSS];
    TW_UNROLL
    for (int c = 0; c < ACROSS; c++) {
        tw_number value = tw_from_words(args->start);
        if (INITIAL != SCAN_ABSENT && l.length) {
            tw_chunk element = {{0, 0, 0, 0}};
            const tw_index offset = tw_step(l.offset[SCAN_INITIAL], c, args->axis[0].stride[SCAN_INITIAL]);
            tw_load_element(&element, 0, args->data[SCAN_INITIAL] + (i64)offset * TW_SIZE(INITIAL), INITIAL);
            value = tw_unpack(element, 0, INITIAL);
        }
        states[c] = scan_lift(OP, value, value, -1);
    }
    return widen_all(states);
}

/* Scans one tile, and returns the carry for the next one that this block takes. */
TW_INLINE carries scan_tile(const scan_args *args, seat s, turns *turn, line l, tw_index group, tw_index tile,
                            carries carry) {
    fragment f;
    f.own = find_order(args, s, l, tile, STRIPED);
    f.moved = find_order(args, s, l, tile, true);
    f.staged = find_span(args, s, group, tile);
    load_fragment(args, s, l, &f);
    if (LOOPS && args->gpu.ahead) prefetch_tile(args, s, l, tile + (1 << args->gpu.cluster_bits));

    scan_state before[ROUNDS * ACROSS];
    share tiles = {widen_all(0), widen_all(0)};
    const share block =
        share_in_block(s, turn, reduce_fragment(args, s, &f, before), LOOPS || LINK != SCAN_LINK_LOOP);
#if LINK == SCAN_LINK_LOOP
    tiles.total = block.total;
#elif LINK == SCAN_LINK_CLUSTER
    tiles = share_in_cluster(args, s, turn, block.total);
#else
    tiles.before = look_back(args, s, turn, group, tile, block.total);
#endif
    if (!LOOPS) carry = initial_carries(args, l);
    store_fragment(args, s, l, &f, before, fold_all(fold_all(carry, tiles.before), block.before));
    return fold_all(carry, tiles.total);
}

TW_INLINE void run_task(const scan_args *args, seat s, turns *turn, tw_index task) {
    const int cluster_bits = LINK == SCAN_LINK_CLUSTER ? args->gpu.cluster_bits : 0;
    tw_index group = task >> cluster_bits, tile = task - (group << cluster_bits);
    if (LINK == SCAN_LINK_LOOK_BACK) {
        tile = task;
        group = tw_split(&tile, &args->groups);
    }
    line l = find_line(args, s, group);
    if (task < (tw_index)args->gpu.first_wave) prefetch_tile(args, s, l, tile);
    tw_await_stream();
    if (LINK == SCAN_LINK_LOOK_BACK) {
        if (args->gpu.ahead) prefetch_tile(args, s, l, tile + args->gpu.ahead);
        tile = take_ticket(args);
        group = tw_split(&tile, &args->groups);
        l = find_line(args, s, group);
    }
    /* The blocks of a cluster take the same number of turns, so some may have tiles past the end. */
    carries carry = LOOPS ? initial_carries(args, l) : widen_all(0);
    do {
        carry = scan_tile(args, s, turn, l, group, tile, carry);
        tile += 1 << cluster_bits;
    } while (LOOPS && tile >> cluster_bits << cluster_bits < (tw_index)args->tiles);
}

TW_KERNEL(tw_scan_kernel, scan_args, THREADS) {
    const seat s = find_seat(&args);
    turns turn = {0, 0};
    if (LINK == SCAN_LINK_LOOK_BACK && args.progress.step == 0) {
        tw_admit_next_step();
        tw_await_stream();
        clear_board(&args);
        return;
    }
#if LINK == SCAN_LINK_CLUSTER
    tw_open_mailboxes(mailboxes(&args), 2);
#endif
    tw_index task = (tw_index)tw_block();
    do
        run_task(&args, s, &turn, task);
    while (STRIDES && (task += (tw_index)tw_blocks()) < (tw_index)args.gpu.tasks);
}
