/* How GPU threads combine their states: in a warp, in a block, in a cluster and across the grid. The order of every
 * combination is fixed by the plan, never by timing, so the result has the same bits on every run. */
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
    for (int w = 0; w < STATE_WORDS; w++) words[w] = tw_shuffle(words[w], tw_thread() + (places << args->gpu.width_bits));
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

TW_INLINE scan_state from_last_lane(const scan_args *args, seat s, scan_state state) { return shuffle_state(args, state, s.lanes - 1 - s.lane); }

/* A carry for each line of a pack. */
typedef struct carries {
    scan_carry of[ACROSS];
} carries;

TW_INLINE carries widen_all(const scan_state *states) {
    carries made;
    TW_UNROLL
    for (int c = 0; c < ACROSS; c++) made.of[c] = scan_widen(states ? states[c] : scan_identity(OP));
    return made;
}

TW_INLINE carries fold_all(carries earlier, carries later) {
    TW_UNROLL
    for (int c = 0; c < ACROSS; c++) earlier.of[c] = scan_fold(OP, PRECISE, earlier.of[c], later.of[c]);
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

TW_INLINE share fold_entries(seat s, const entry *entries, u32 own, u32 count) {
    share made = {widen_all(0), widen_all(0)};
    const entry *next = entries + s.line;
    TW_UNROLL_BY_2
    for (u32 n = 0; n < own; n++, next += s.lines) made.before = fold_all(made.before, from_entry(*next));
    made.total = made.before;
    TW_UNROLL_BY_2
    for (u32 n = own; n < count; n++, next += s.lines) made.total = fold_all(made.total, from_entry(*next));
    return made;
}

/* Shared memory opens with two tables for the block and two for the cluster. Each pair takes turns, so one barrier
 * per exchange is enough. */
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

TW_INLINE share share_in_cluster(const scan_args *args, seat s, turns *turn, carries mine) {
    const u32 blocks = 1U << args->gpu.cluster_bits, rank = tw_block() & (blocks - 1);
    entry *entries = (entry *)tw_shared() + (2 * s.segments + (turn->cluster ^= 1) * blocks) * s.lines;
    const entry e = to_entry(mine);
    if (s.place < blocks) {
        TW_UNROLL
        for (int w = 0; w < ENTRY_WORDS; w++) tw_cluster_store(&entries[rank * s.lines + s.line].word[w], s.place, e.word[w]);
    }
    tw_cluster_barrier();
    return fold_entries(s, entries, rank, blocks);
}

/* The board, in scratch memory, holds totals of tiles. Each word of a state is stored with a flag beside it in one
 * atomic 64-bit write, so no fence is needed. */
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
        for (int w = 0; w < STATE_WORDS; w++) tw_publish(to + c * STATE_WORDS + w, (u64)1 << 32 | words[w]);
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
    for (int c = 0; c < ACROSS; c++) states[c] = scan_combine(OP, states[c], state_from_words(words + c * STATE_WORDS));
}

/* The total of `count` rows of the board, which the threads along the line share out. */
TW_INLINE carries sum_rows(const scan_args *args, seat s, turns *turn, tw_index group, tw_index first, i32 count) {
    const i32 each = ((count - 1) >> args->gpu.depth_bits) + 1;
    scan_state states[ACROSS];
    TW_UNROLL
    for (int c = 0; c < ACROSS; c++) states[c] = scan_identity(OP);
    TW_NO_UNROLL
    for (i32 n = (i32)s.place * each; n < count && n < ((i32)s.place + 1) * each; n++) collect(find_post(args, s, group, first + n), states);
    scan_segment(args, s, states, ACROSS);
    TW_UNROLL
    for (int c = 0; c < ACROSS; c++) states[c] = from_last_lane(args, s, states[c]);
    return share_in_block(s, turn, widen_all(states), true).total;
}

/* The total of the tiles before `tile`. In two passes the board has one row per tile.
 *
 * In one pass it is a tree whose fan-out is the number of threads along a line. The last tile under each node posts
 * that node's total as soon as it has its siblings', and a tile adds up its earlier siblings at each level. It
 * waits only for tiles with earlier tickets, which are running or done, and no chain of waits is longer than the
 * tree is high. */
TW_INLINE carries look_back(const scan_args *args, seat s, turns *turn, tw_index group, tw_index tile, carries total) {
    const bool tree = LINK == SCAN_LINK_LOOK_BACK;
    const i32 bits = tree ? args->gpu.depth_bits : 30, last = (1 << bits) - 1;
    carries before = widen_all(0);
    bool closes = tree;
    TW_NO_UNROLL
    for (tw_index level = 0, rows = (tw_index)args->tiles;; level += rows, rows = ((rows - 1) >> bits) + 1, tile >>= bits) {
        if (closes && s.place == 0) post(find_post(args, s, group, level + tile), total);
        if (tile == 0) return before;
        const i32 siblings = (i32)tile & last;
        closes &= siblings == last;
        if (!siblings) continue;
        const carries earlier = sum_rows(args, s, turn, group, level + tile - siblings, siblings);
        before = fold_all(earlier, before);
        total = fold_all(earlier, total);
    }
}

TW_INLINE void clear_board(const scan_args *args) {
    u64 *words = (u64 *)args->progress.scratch;
    for (i64 w = (i64)tw_block() * tw_threads() + tw_thread(); w < args->gpu.board_words; w += (i64)tw_blocks() * tw_threads()) words[w] = 0;
}

/* Tasks go to blocks in the order in which they start, whatever the order of their numbers. */
TW_INLINE tw_index take_ticket(const scan_args *args) {
    u32 *ticket = (u32 *)(tw_shared() + args->gpu.ticket);
    if (tw_thread() == 0) *ticket = tw_count_up((u32 *)args->progress.scratch);
    tw_barrier();
    return (tw_index)*ticket;
}
