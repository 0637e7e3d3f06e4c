/* The scan kernel. A block takes one tile of a group of lines at a time. Each thread loads PACKS packs of VECTOR
 * elements and reduces them; the totals are scanned across the warp, the block and the tiles before; then the
 * thread scans its packs from what came before them, and stores them.
 *
 * - A thread reads an element before it writes the same one, and no other thread needs it, so `out` may be `x`.
 * - Packs past the end of a line hold zeros. They spoil only totals that no stored element depends on.
 * - Every thread of a block reaches every barrier and shuffle, with or without a line.
 *
 * OP, COMPUTE        the operator and its arithmetic
 * OUT, X, A, INITIAL the operands' types
 * ALONG              a pack runs along one line (BACKWARD: towards lower addresses), not across VECTOR lines
 * STRIPED            a warp's packs interleave and each is scanned across it; else a thread's are consecutive
 * STAGED             tiles pass through shared memory, so global accesses are whole chunks for any shape
 * DENSE              a bit for each operand that is moved in whole packs, or staged
 * LINK               see scan_args.h
 * LOOPS, STRIDES     a block takes several tiles of a task; several tasks. Either loop costs many registers
 * THREADS, SCAN_AXES, WIDE */
#include "ops/scan/scan_link_device.h"

enum { ROUNDS = STRIPED ? PACKS : 1, INDICES = SCAN_HAS_INDEX(OP) ? TW_T_INT64 : SCAN_ABSENT };

/* A thread's share of a tile. */
typedef struct fragment {
    tw_chunk x[PACKS], a[PACKS];
    span staged;
    tw_index first; /* position */ } fragment;

TW_INLINE void load_fragment(const scan_args *args, seat s, line l, fragment *f) {
    if (STAGED) {
        stage(args, SCAN_X, X, f->staged, false);
        stage(args, SCAN_A, A, f->staged, false);
        tw_barrier();
    }
    move_packs(args, SCAN_X, X, s, l, f->staged, f->first, f->x, false);
    move_packs(args, SCAN_A, A, s, l, f->staged, f->first, f->a, false);
    if (STAGED) tw_barrier(); /* the outputs are staged over the inputs */
}

/* The state of the `n`th element of a pack. */
TW_INLINE scan_state lift(const scan_args *args, seat s, const fragment *f, int pack, int n) {
 const tw_index position = f->first + pack * pack_distance(s) + n % DEPTH;
    if (pack == 0 && n + 1 < DEPTH && position < 0) return scan_identity(OP);
    const tw_number a = A == SCAN_ABSENT ? tw_from_words(args->decay) : tw_unpack(f->a[pack], in_pack(n), A);
    return scan_lift(OP, tw_unpack(f->x[pack], in_pack(n), X), a, position);
}

/* Gives the total before each round of this thread within its segment, and returns the segment's total. */
TW_INLINE carries reduce_fragment(const scan_args *args, seat s, const fragment *f, scan_state *before) {
    TW_UNROLL
    for (int pack = 0; pack < PACKS; pack++) {
        TW_UNROLL
        for (int n = 0; n < VECTOR; n++) {
            scan_state *sum = &before[pack % ROUNDS * ACROSS + n % ACROSS];
            const scan_state next = lift(args, s, f, pack, n);
            *sum = pack < ROUNDS && n < ACROSS ? next : scan_combine(OP, *sum, next);
        }
    }
    scan_segment(args, s, before, ROUNDS * ACROSS);
    scan_state totals[ACROSS];
    TW_UNROLL
    for (int n = 0; n < ROUNDS * ACROSS; n++) {
        const scan_state all = from_last_lane(args, s, before[n]), earlier = shuffle_state(args, before[n], ~0U);
        before[n] = s.lane ? earlier : scan_identity(OP);
        if (n >= ACROSS) before[n] = scan_combine(OP, totals[n % ACROSS], before[n]);
        totals[n % ACROSS] = n < ACROSS ? all : scan_combine(OP, totals[n % ACROSS], all);
    }
    return widen_all(totals);
}

TW_INLINE void store_fragment(const scan_args *args, seat s, line l, fragment *f, const scan_state *before, carries prefix) {
    scan_state running[ACROSS];
 tw_chunk outputs[PACKS], all_indices[PACKS];
    TW_UNROLL
    for (int pack = 0; pack < PACKS; pack++) {
        
        tw_number results[VECTOR];
        tw_chunk indices = {{0, 0, 0, 0}};
        TW_UNROLL
        for (int w = 0; 4 * w < VECTOR * TW_SIZE(X); w++) tw_keep(&f->x[pack].word[w]);
        TW_UNROLL
        for (int w = 0; A != SCAN_ABSENT && 4 * w < VECTOR * TW_SIZE(A); w++) tw_keep(&f->a[pack].word[w]);
        TW_UNROLL
        for (int n = 0; n < VECTOR; n++) {
            scan_state *state = &running[n % ACROSS];
            if (pack < ROUNDS && n < ACROSS) *state = scan_combine(OP, scan_narrow(PRECISE, prefix.of[n]), before[pack * ACROSS + n]);
            const scan_state next = scan_combine(OP, *state, lift(args, s, f, pack, n));
            const scan_state shown = OP != SCAN_LINEAR && args->exclusive ? *state : next;
            results[in_pack(n)] = scan_result(OP, shown);
            if (SCAN_HAS_INDEX(OP)) tw_set_field(&indices, in_pack(n), 8, (u64)scan_index(args, shown.index));
            *state = next;
        }
        outputs[pack] = tw_repack(results, VECTOR, OUT);
        all_indices[pack] = indices;
    }
    move_packs(args, SCAN_OUT, OUT, s, l, f->staged, f->first, outputs, true);
    move_packs(args, SCAN_INDICES, INDICES, s, l, f->staged, f->first, all_indices, true);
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
TW_INLINE carries scan_tile(const scan_args *args, seat s, turns *turn, line l, tw_index group, tw_index tile, carries carry) {
    fragment f;
    f.first = first_position(args, s, l, tile);
    f.staged = find_span(args, s, group, tile);
    load_fragment(args, s, l, &f);
    if (LOOPS && args->gpu.ahead) prefetch_tile(args, s, l, tile + (1 << args->gpu.cluster_bits));

    scan_state before[ROUNDS * ACROSS];
    share tiles = {widen_all(0), widen_all(0)};
    const share block = share_in_block(s, turn, reduce_fragment(args, s, &f, before), LOOPS || LINK != SCAN_LINK_LOOP);
    if (LINK == SCAN_LINK_TWO_PASS && args->progress.step == 0) {
        if (s.place == 0) post(find_post(args, s, group, tile), block.total);
        return carry;
    }
    if (LINK == SCAN_LINK_LOOP) tiles.total = block.total;
    else if (LINK == SCAN_LINK_CLUSTER) tiles = share_in_cluster(args, s, turn, block.total);
    else tiles.before = look_back(args, s, turn, group, tile, block.total);
    if (!LOOPS) carry = initial_carries(args, l);
    store_fragment(args, s, l, &f, before, fold_all(fold_all(carry, tiles.before), block.before));
    return fold_all(carry, tiles.total);
}

TW_INLINE void run_task(const scan_args *args, seat s, turns *turn, tw_index task) {
    const int cluster_bits = LINK == SCAN_LINK_CLUSTER ? args->gpu.cluster_bits : 0;
    tw_index group = task >> cluster_bits, tile = task - (group << cluster_bits);
    if (LINK >= SCAN_LINK_TWO_PASS) {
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
        tw_await_stream();
        clear_board(&args);
        return;
    }
    if (LINK == SCAN_LINK_CLUSTER) tw_cluster_barrier(); /* all its blocks have started */
    tw_index task = (tw_index)tw_block();
    do run_task(&args, s, &turn, task);
    while (STRIDES && (task += (tw_index)tw_blocks()) < (tw_index)args.gpu.tasks);
}
