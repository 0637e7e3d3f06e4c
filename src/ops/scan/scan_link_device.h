/* How GPU threads combine their states: in a warp, in a block, in a cluster and across the grid. The order of
 * every combination is fixed by the plan, never by timing, so the result has the same bits on every run. */
#pragma once

#include "ops/scan/scan_access_device.h"

enum {
    PRECISE = SCAN_CARRIES_DOUBLE(OP, OUT),
    STATE_WORDS = SCAN_STATE_WORDS(OP, COMPUTE, WIDE),
    CARRY_WORDS = STATE_WORDS * (1 + PRECISE),
    NUMBER_WORDS = sizeof(tw_number) / 4,
    ENTRY_WORDS = ACROSS * CARRY_WORDS
};

TW_INLINE void state_to_words(scan_state s, u32 *words) {
    memcpy(words, &s.value, sizeof s.value);
    if (SCAN_HAS_SCALE(OP, COMPUTE)) memcpy(words + NUMBER_WORDS, &s.scale, sizeof s.scale);
    if (SCAN_HAS_INDEX(OP)) memcpy(words + NUMBER_WORDS, &s.index, sizeof s.index);
}

TW_INLINE scan_state state_from_words(const u32 *words) {
    scan_state s = scan_identity(OP);
    memcpy(&s.value, words, sizeof s.value);
    if (SCAN_HAS_SCALE(OP, COMPUTE)) memcpy(&s.scale, words + NUMBER_WORDS, sizeof s.scale);
    if (SCAN_HAS_INDEX(OP)) memcpy(&s.index, words + NUMBER_WORDS, sizeof s.index);
    return s;
}

/* The state of the thread `places` further along the same line, in the same warp. */
TW_INLINE scan_state shuffle_state(const scan_args *args, scan_state s, u32 places) {
    u32 words[STATE_WORDS];
    state_to_words(s, words);
    TW_UNROLL
    for (int w = 0; w < STATE_WORDS; w++)
        words[w] = tw_shuffle(words[w], tw_thread() + (places << args->gpu.width_bits));
    return state_from_words(words);
}

/* Makes each of `count` states the total of its segment up to and including this thread. */
TW_INLINE void scan_segment(const scan_args *args, seat s, scan_state *states, int count) {
    TW_NO_UNROLL
    for (u32 back = 1; back < s.lanes; back *= 2) {
        TW_UNROLL
        for (int n = 0; n < count; n++) {
            const scan_state earlier = shuffle_state(args, states[n], 0 - back);
            if (s.lane >= back) states[n] = scan_combine(OP, earlier, states[n]);
        }
    }
}

TW_INLINE scan_state from_last_lane(const scan_args *args, seat s, scan_state state) {
    return shuffle_state(args, state, s.lanes - 1 - s.lane);
}

/* A carry for each line of a pack. */
typedef struct carries {
    scan_carry of[ACROSS];
} carries;

TW_INLINE carries widen_all(const scan_state *states) {
    carries made;
    TW_UNROLL
    for (int c = 0; c < ACROSS; c++)
        made.of[c] = scan_widen(states ? states[c] : scan_identity(OP));
    return made;
}

TW_INLINE carries fold_all(carries earlier, carries later) {
    TW_UNROLL
    for (int c = 0; c < ACROSS; c++)
        earlier.of[c] = scan_fold(OP, PRECISE, earlier.of[c], later.of[c]);
    return earlier;
}

/* Carries in shared memory. */
typedef struct entry {
    u32 word[ENTRY_WORDS];
} __attribute__((aligned(ENTRY_WORDS % 4 == 0 ? 16 : ENTRY_WORDS % 2 == 0 ? 8 : 4))) entry;

TW_INLINE entry to_entry(carries all) {
    entry e;
    TW_UNROLL
    for (int c = 0; c < ACROSS; c++) {
        if (!PRECISE) state_to_words(all.of[c].state, e.word + c * CARRY_WORDS);
        if (PRECISE) memcpy(e.word + c * CARRY_WORDS, &all.of[c].real, sizeof(double));
        if (PRECISE && TW_COMPLEX) memcpy(e.word + c * CARRY_WORDS + 2, &all.of[c].imag, sizeof(double));
    }
    return e;
}

TW_INLINE carries from_entry(entry e) {
    carries all = widen_all(0);
    TW_UNROLL
    for (int c = 0; c < ACROSS; c++) {
        if (!PRECISE) all.of[c].state = state_from_words(e.word + c * CARRY_WORDS);
        if (PRECISE) memcpy(&all.of[c].real, e.word + c * CARRY_WORDS, sizeof(double));
        if (PRECISE && TW_COMPLEX) memcpy(&all.of[c].imag, e.word + c * CARRY_WORDS + 2, sizeof(double));
    }
    return all;
}

/* Of several peers' totals: those before one's own, and all of them. */
typedef struct share {
    carries before, total;
} share;

TW_INLINE carries fold_run(seat s, const entry *entries, carries sum, u32 begin, u32 end) {
    const entry *next = entries + begin * s.lines + s.line;
    TW_UNROLL_BY_2
    for (; begin < end; begin++, next += s.lines)
        sum = fold_all(sum, from_entry(*next));
    return sum;
}

TW_INLINE share fold_entries(seat s, const entry *entries, u32 own, u32 count) {
    const carries before = fold_run(s, entries, widen_all(0), 0, own);
    const share made = {before, fold_run(s, entries, before, own, count)};
    return made;
}

/* Shared memory opens with two tables for the block and two for the cluster. Each pair takes turns, so one
 * barrier per exchange is enough. */
typedef struct turns {
    u32 block, cluster;
} turns;

/* `mine` is the total of the thread's segment. Without `whole`, the block's total is not worked out. */
TW_INLINE share share_in_block(seat s, turns *turn, carries mine, bool whole) {
    if (s.segments == 1) {
        const share alone = {widen_all(0), mine};
        return alone;
    }
    entry *entries = (entry *)tw_shared() + (turn->block ^= 1) * s.segments * s.lines;
    if (s.lane == 0) entries[s.segment * s.lines + s.line] = to_entry(mine);
    tw_barrier();
    return fold_entries(s, entries, s.segment, whole ? s.segments : 0);
}

#if LINK == SCAN_LINK_CLUSTER
TW_INLINE u64 *mailboxes(const scan_args *args) {
    return (u64 *)(tw_shared() + args->gpu.control);
}

/* Every block hears from every block, so none is more than one turn ahead, and none ends before its mail is
 * in. */
TW_INLINE share share_in_cluster(const scan_args *args, seat s, turns *turn, carries mine) {
    const u32 blocks = 1U << args->gpu.cluster_bits, rank = tw_block() & (blocks - 1), use = turn->cluster++;
    entry *entries = (entry *)tw_shared() + (2 * s.segments + use % 2 * blocks) * s.lines;
    u64 *box = mailboxes(args) + use % 2;
    const entry e = to_entry(mine);
    if (s.segments == 1) tw_barrier(); /* all warps are done with the last turn's table */
    if (s.place < blocks) {
        TW_UNROLL
        for (int w = 0; w < ENTRY_WORDS; w++)
            tw_send(s.place, box, &entries[rank * s.lines + s.line].word[w], e.word[w]);
    }
    tw_receive(box, use / 2, blocks * s.lines * (u32)sizeof e);
    return fold_entries(s, entries, rank, LOOPS || STRIDES ? blocks : 0);
}
#endif

/* The board, in scratch memory, holds totals of tiles. Each word of a state is stored with a flag beside it
 * in one atomic 64-bit write, so no fence is needed. */
enum { POST_WORDS = ACROSS * STATE_WORDS };

TW_INLINE u64 *find_post(const scan_args *args, seat s, tw_index group, tw_index row) {
    const i64 post = ((i64)row * (tw_index)args->groups.size + group) * s.lines + s.line;
    return (u64 *)(args->progress.scratch + SCAN_BOARD_OFFSET) + post * POST_WORDS;
}

TW_INLINE void post(u64 *to, carries total) {
    TW_UNROLL
    for (int c = 0; c < ACROSS; c++) {
        u32 words[STATE_WORDS];
        state_to_words(scan_narrow(PRECISE, total.of[c]), words);
        TW_UNROLL
        for (int w = 0; w < STATE_WORDS; w++)
            tw_publish(to + c * STATE_WORDS + w, (u64)1 << 32 | words[w]);
    }
}

/* Waits for a post, and combines it after `states`. */
TW_INLINE void collect(const u64 *from, scan_state *states) {
    u32 words[POST_WORDS], ready = 0;
    while (!ready) {
        ready = 1;
        TW_UNROLL
        for (int w = 0; w < POST_WORDS; w++) {
            const u64 found = tw_poll(from + w);
            words[w] = (u32)found;
            ready &= (u32)(found >> 32);
        }
    }
    TW_UNROLL
    for (int c = 0; c < ACROSS; c++)
        states[c] = scan_combine(OP, states[c], state_from_words(words + c * STATE_WORDS));
}

/* The total of the rows from `first` up to `end`, which the lanes of a segment share out. */
TW_INLINE carries sum_rows(const scan_args *args, seat s, tw_index group, tw_index first, tw_index end) {
    const i32 each = 1 << (args->gpu.fan_bits - args->gpu.lane_bits);
    scan_state states[ACROSS];
    TW_UNROLL
    for (int c = 0; c < ACROSS; c++)
        states[c] = scan_identity(OP);
    first += (tw_index)s.lane * each;
    TW_NO_UNROLL
    for (i32 n = 0; n < each && first + n < end; n++)
        collect(find_post(args, s, group, first + n), states);
    scan_segment(args, s, states, ACROSS);
    TW_UNROLL
    for (int c = 0; c < ACROSS; c++)
        states[c] = from_last_lane(args, s, states[c]);
    return widen_all(states);
}

/* The total of the tiles before `tile`.
 *
 * The board is a tree: level 0 has a row per tile, and each level above has a row per node of 2^fan_bits
 * rows. The segments of the block each sum one node, or part of one, all at once. The last ones take the
 * nearest nodes of level 0, which gives the levels above time to be posted; each earlier one goes up a level.
 * The last tile under a node posts the node's total as soon as it has its siblings'. So a tile waits only for
 * tiles with earlier tickets, which are running or done, and no chain of waits is longer than the tree is
 * high. */
TW_INLINE carries look_back(const scan_args *args, seat s, turns *turn, tw_index group, tw_index tile,
                            carries total) {
    const i32 bits = args->gpu.fan_bits, levels = args->gpu.levels, segment = (i32)s.segment;
    const tw_index last = ((tw_index)1 << bits) - 1;
    if (s.place == 0) post(find_post(args, s, group, tile), total);

    /* In rows of level 0; then of each level in turn, up to this segment's. */
    const i32 back = (i32)s.segments - 1 - (segment < levels ? levels - 1 : segment);
    tw_index base = 0, rows = (tw_index)args->tiles, first = tw_index_max((tile >> bits) - back, 0) << bits;
    tw_index end = tw_index_min(((tile >> bits) - back + 1) * (last + 1), tile);
    TW_NO_UNROLL
    for (i32 level = 1; level < levels - segment; level++) {
        base += rows;
        rows = (rows + last) >> bits;
        end = first >> bits;
        first = end & ~last;
    }
    const carries found = sum_rows(args, s, group, base + first, base + end);

    if (s.segment == s.segments - 1) { /* it has the tile's own node */
        TW_NO_UNROLL
        for (i32 level = 1; level < levels && (tile & last) == last; level++) {
            total = fold_all(level == 1 ? found : sum_rows(args, s, group, base + tile - last, base + tile),
                             total);
            base += rows;
            rows = (rows + last) >> bits;
            tile >>= bits;
            if (s.lane == 0) post(find_post(args, s, group, base + tile), total);
        }
    }
    return share_in_block(s, turn, found, true).total;
}

TW_INLINE void clear_board(const scan_args *args) {
    u64 *words = (u64 *)args->progress.scratch;
    for (i64 w = (i64)tw_block() * tw_threads() + tw_thread(); w < args->gpu.board_words;
         w += (i64)tw_blocks() * tw_threads())
        words[w] = 0;
}

/* Tasks go to blocks in the order in which they start, whatever the order of their numbers. */
TW_INLINE tw_index take_ticket(const scan_args *args) {
    u32 *ticket = (u32 *)(tw_shared() + args->gpu.control);
    if (tw_thread() == 0) *ticket = tw_count_up((u32 *)args->progress.scratch);
    tw_barrier();
    return (tw_index)*ticket;
}
