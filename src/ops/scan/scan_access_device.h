/* How a GPU thread finds, loads and stores its packs. See scan_kernel.c for the parameters. */
#pragma once

#include "device/pack.h"
#include "ops/scan/scan_device.h"

enum {
    ACROSS = ALONG ? 1 : VECTOR, /* lines in a pack */
    DEPTH = ALONG ? VECTOR : 1   /* positions in a pack */
};

/* A thread's place in its block. */
typedef struct seat {
    u32 line, lines;       /* of the block's lines, or packs of them */
    u32 place;             /* along the line */
    u32 lane, lanes;       /* in its segment: the threads of one warp that share a line */
    u32 segment, segments; /* along the line */
} seat;

TW_INLINE seat find_seat(const scan_args *args) {
    const int width = args->gpu.width_bits, depth = args->gpu.depth_bits, lanes = args->gpu.lane_bits;
    seat s;
    s.line = tw_thread() >> (width + depth) << width | (tw_thread() & ((1U << width) - 1));
    s.lines = 1U << (args->gpu.thread_bits - depth);
    s.place = tw_thread() >> width & ((1U << depth) - 1);
    s.lanes = 1U << lanes;
    s.lane = s.place & (s.lanes - 1);
    s.segments = 1U << (depth - lanes);
    s.segment = s.place >> lanes;
    return s;
}

typedef struct line {
    tw_index offset[SCAN_OPERANDS]; /* of position 0 */
    tw_index length;                /* 0 for a thread with no line */
    i32 lead;                       /* packs start this far before position 0, which aligns them in memory */
} line;

TW_INLINE line find_line(const scan_args *args, seat s, tw_index group) {
    const int axes = SCAN_AXES == SCAN_MAX_AXES ? args->axes : SCAN_AXES;
    tw_index rest = group * (tw_index)s.lines + (tw_index)s.line;
    line l = {{0, 0, 0, 0, 0}, rest < (tw_index)args->gpu.lines ? (tw_index)args->length : 0, 0};
#if SCAN_AXES == SCAN_MAX_AXES
    TW_NO_UNROLL
#endif
    for (int a = 0; a < axes; a++) {
        tw_index i = a == axes - 1 ? rest : tw_split(&rest, &args->axis[a].size);
        if (a == 0) i *= ACROSS;
        if (STAGED && a == 0 && i >= (tw_index)args->inner) l.length = 0;
        TW_UNROLL
        for (int slot = 0; slot < SCAN_OPERANDS; slot++)
            l.offset[slot] = tw_step(l.offset[slot], i, args->axis[a].stride[slot]);
    }
    const u32 phase = (u32)((u64)args->data[SCAN_OUT] / TW_SIZE(OUT) + (u64)l.offset[SCAN_OUT]) % DEPTH;
    l.lead = (i32)(BACKWARD ? DEPTH - 1 - phase : phase);
    return l;
}

TW_INLINE tw_index tile_length(const scan_args *args) {
    return (tw_index)PACKS * DEPTH << args->gpu.depth_bits;
}

/* A thread's packs in a tile: the first one's place among its segment's, its position, and the packs to its
 * next. */
typedef struct order {
    u32 slot, step;
    tw_index first;
} order;

TW_INLINE order find_order(const scan_args *args, seat s, line l, tw_index tile, bool striped) {
    const u32 slot = striped ? s.lane : s.lane * PACKS;
    const order made = {slot, striped ? s.lanes : 1,
                        tile * tile_length(args) + (tw_index)(s.segment * PACKS * s.lanes + slot) * DEPTH -
                            l.lead};
    return made;
}

TW_INLINE tw_index position_of(order o, int pack) {
    return o.first + pack * (tw_index)o.step * DEPTH;
}

TW_INLINE bool is_inside(order o, line l) {
    return o.first >= 0 && position_of(o, PACKS - 1) + DEPTH <= l.length;
}

/* Which element of a pack is the `n`th in the order of the scan. */
TW_INLINE int in_pack(int n) {
    return BACKWARD ? VECTOR - 1 - n : n;
}

TW_INLINE bool is_dense(int slot) {
    return DENSE >> slot & 1;
}

/* From one position to the next. */
TW_INLINE i64 step_of(const scan_args *args, int slot) {
    return is_dense(slot) && DEPTH > 1 ? (BACKWARD ? -1 : 1) : args->stride[slot];
}

/* The run of elements that a staged tile covers in every dense operand. */
typedef struct span {
    tw_index first, count;
} span;

TW_INLINE span find_span(const scan_args *args, seat s, tw_index group, tw_index tile) {
    const tw_index length = (tw_index)args->length, inner = (tw_index)args->inner;
    const tw_index begin = tw_index_min(tile * tile_length(args), length),
                   end = tw_index_min(begin + tile_length(args), length);
    const tw_index slabs = (tw_index)(s.lines >> args->gpu.width_bits), slab = group * slabs;
    const tw_index more = tw_index_min(slabs, ((tw_index)args->gpu.lines >> args->gpu.width_bits) - slab) - 1;
    const span made = {(slab * length + (args->stride[SCAN_OUT] < 0 ? 1 - end : begin)) * inner,
                       (more * length + end - begin) * inner};
    return made;
}

/* A staged span starts at the same place in a chunk as it does in global memory. */
TW_INLINE char *stage_of(const scan_args *args, int slot, int size, span staged, tw_index offset) {
    const u32 skew = (u32)((u64)args->data[slot] + (u64)staged.first * (u64)size) % TW_CHUNK;
    return tw_shared() + (args->gpu.stage[slot] + (i32)skew + (i32)(offset - staged.first) * size);
}

TW_INLINE char *address_of(const scan_args *args, int slot, int type, span staged, tw_index offset) {
    if (STAGED && is_dense(slot)) return stage_of(args, slot, TW_SIZE(type), staged, offset);
    return args->data[slot] + (i64)offset * TW_SIZE(type);
}

/* The whole block copies a span between global and shared memory, in aligned chunks. */
TW_INLINE void stage(const scan_args *args, int slot, int type, span staged, bool storing) {
    enum { MOST = PACKS + 1 };
    if (type == SCAN_ABSENT || !is_dense(slot)) return;
    char *global = args->data[slot] + (i64)staged.first * TW_SIZE(type);
    const i32 skew = (i32)((u64)global % TW_CHUNK), end = skew + (i32)staged.count * TW_SIZE(type);
    const i32 step = TW_CHUNK << args->gpu.thread_bits, first = (i32)tw_thread() * TW_CHUNK;
    const int count = PACKS * TW_SIZE(type) / TW_CHUNK + 1;
    char *shared = tw_shared() + args->gpu.stage[slot];
    global -= skew;
    tw_chunk chunks[MOST];
    TW_UNROLL
    for (int n = 0; n < count; n++) {
        const i32 at = first + n * step;
        if (at < skew || at + TW_CHUNK > end) continue;
        if (storing)
            tw_store_chunk(global + at, *(const tw_chunk *)(shared + at));
        else
            chunks[n] = tw_load_chunk(global + at);
    }
    /* The first 32 threads take the bytes of the two ragged chunks. */
    const i32 edge = (tw_thread() < TW_CHUNK ? 0 : end / TW_CHUNK * TW_CHUNK) + (i32)(tw_thread() % TW_CHUNK);
    if (tw_thread() < 2 * TW_CHUNK && edge >= skew && edge < end &&
        (tw_thread() < TW_CHUNK ? skew > 0 : edge >= TW_CHUNK || !skew)) {
        if (storing)
            global[edge] = shared[edge];
        else
            shared[edge] = global[edge];
    }
    TW_UNROLL
    for (int n = 0; n < count && !storing; n++) {
        const i32 at = first + n * step;
        if (at >= skew && at + TW_CHUNK <= end) *(tw_chunk *)(shared + at) = chunks[n];
    }
}

/* Loads or stores the part of a pack that is in the line, which with `whole` is known to be all of it. */
TW_INLINE void move_pack(const scan_args *args, int slot, int type, line l, span staged, tw_index position,
                         bool whole, tw_chunk *pack, bool storing) {
    const bool vector = is_dense(slot) && !STAGED;
    const i64 step = step_of(args, slot);
    const tw_index offset = tw_step(l.offset[slot], position, step);
    if (!whole && position >= l.length) return;
    if (vector && (whole || DEPTH == 1 || (position >= 0 && position + DEPTH <= l.length))) {
        char *address = address_of(args, slot, type, staged, offset - in_pack(0));
        if (storing)
            tw_store_pack(address, *pack, VECTOR * TW_SIZE(type));
        else
            *pack = tw_load_pack(address, VECTOR * TW_SIZE(type));
        return;
    }
    TW_UNROLL
    for (int n = 0; n < VECTOR; n++) {
        if (!whole && DEPTH > 1 && (position + n < 0 || position + n >= l.length)) continue;
        char *address = address_of(args, slot, type, staged,
                                   tw_step(offset, n, ALONG ? step : args->axis[0].stride[slot]));
        if (storing)
            tw_store_element(address, *pack, in_pack(n), type);
        else
            tw_load_element(pack, in_pack(n), address, type);
    }
}

/* All of a thread's packs of one operand. What is not in the line is loaded as zeros. */
TW_INLINE void move_packs(const scan_args *args, int slot, int type, line l, span staged, order o,
                          tw_chunk *packs, bool storing) {
    const tw_chunk zeros = {{0, 0, 0, 0}};
    TW_UNROLL
    for (int p = 0; p < PACKS && !storing; p++)
        packs[p] = zeros;
    if (type == SCAN_ABSENT) return;
    if (PACKS > 1 && is_inside(o, l)) {
        TW_UNROLL
        for (int p = 0; p < PACKS; p++)
            move_pack(args, slot, type, l, staged, position_of(o, p), true, &packs[p], storing);
    } else {
        TW_UNROLL
        for (int p = 0; p < PACKS; p++)
            move_pack(args, slot, type, l, staged, position_of(o, p), false, &packs[p], storing);
    }
}

/* Where a pack is parked. Each warp has its own part of shared memory, swizzled so that eight neighbouring
 * lanes meet no bank twice in either order. */
TW_INLINE tw_chunk *parking(const scan_args *args, int slot, seat s, order o, int pack) {
    const u32 at = (tw_thread() - s.lane) * PACKS + o.slot + (u32)pack * o.step;
    return (tw_chunk *)(tw_shared() + args->gpu.stage[slot]) + (at ^ (at / (PACKS > 8 ? PACKS : 8) & 7));
}

/* Moves a thread's packs between global memory and their parking. */
TW_INLINE void park(const scan_args *args, int slot, int type, seat s, line l, order o, bool storing) {
    const span none = {0, 0};
    if (type == SCAN_ABSENT) return;
    if (is_dense(slot) && (storing || VECTOR * TW_SIZE(type) == TW_CHUNK) && is_inside(o, l)) {
        TW_UNROLL
        for (int p = 0; p < PACKS; p++) {
            char *address =
                address_of(args, slot, type, none,
                           tw_step(l.offset[slot], position_of(o, p), step_of(args, slot)) - in_pack(0));
            if (storing)
                tw_store_pack(address, *parking(args, slot, s, o, p), VECTOR * TW_SIZE(type));
            else
                tw_start_copy(parking(args, slot, s, o, p), address);
        }
        return;
    }
    TW_UNROLL_BY_2
    for (int p = 0; p < PACKS; p++) {
        tw_chunk pack = {{0, 0, 0, 0}};
        if (storing) pack = *parking(args, slot, s, o, p);
        move_pack(args, slot, type, l, none, position_of(o, p), false, &pack, storing);
        if (!storing) *parking(args, slot, s, o, p) = pack;
    }
}

TW_INLINE void prefetch_tile(const scan_args *args, seat s, line l, tw_index tile) {
    if (tile >= (tw_index)args->tiles) return;
    TW_UNROLL
    for (int pack = 0; pack < (STAGED ? 1 : PACKS); pack++) {
        const tw_index position = position_of(find_order(args, s, l, tile, STRIPED || PARKED), pack);
        if (position < 0 || position >= l.length) continue;
        tw_prefetch(args->data[SCAN_X] +
                    (i64)tw_step(l.offset[SCAN_X], position, args->stride[SCAN_X]) * TW_SIZE(X));
        if (A != SCAN_ABSENT && is_dense(SCAN_A))
            tw_prefetch(args->data[SCAN_A] +
                        (i64)tw_step(l.offset[SCAN_A], position, args->stride[SCAN_A]) * TW_SIZE(A));
    }
}
