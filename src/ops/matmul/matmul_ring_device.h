/* The Hopper kernel's shared memory, and the order in which its producers and consumers walk it.
 *
 * It holds the signals, each warp's staging area, and a ring of stages. Stage s is handed to the consumers
 * through full[s] and back through empty[s]. */
#pragma once

#define HELD_SIZE TW_SIZE(MATMUL_PLANE_TYPE(A))
#define PLANES MATMUL_PLANES(A)
#define LOADERS 128
#define COPIED(side) 0
#define STRIP_COLUMNS (COLUMNS / HALVES)

#include "hopper.h"
#include "ops/matmul/matmul_store_device.h"
#include "ops/matmul/matmul_tile_device.h"

#define TEAM_GROUPS MATMUL_TEAM_GROUPS(ROWS, TEAMS)
#define CONSUMER_GROUPS (TEAMS * TEAM_GROUPS)
#define PRODUCER_GROUPS MATMUL_PRODUCER_GROUPS(A)
#define WARP_STAGING_BYTES MATMUL_STAGING_BYTES(STORE == MATMUL_BOXED, STRIP_COLUMNS, OUT_SIZE)
#define PLANE_BYTES (TILE_BYTES(0) + TILE_BYTES(1))
#define STAGE_BYTES (PLANES * PLANE_BYTES)

typedef struct ring_signals {
    u64 full[MATMUL_MOST_STAGES], empty[MATMUL_MOST_STAGES], turn[2];
    u64 drained, delivered; /* see join_slices() */
} ring_signals;

TW_INLINE ring_signals *signals(void) {
    return (ring_signals *)tw_shared();
}

TW_INLINE char *staging_area(u32 warp) {
    return tw_shared() + MATMUL_SIGNAL_BYTES + warp * WARP_STAGING_BYTES;
}

TW_INLINE char *ring(void) {
    return tw_shared() + MATMUL_SIGNAL_BYTES +
           (CONSUMER_GROUPS * 4 * WARP_STAGING_BYTES + 1023) / 1024 * 1024;
}

typedef struct ring_place {
    u32 stages, stage, lap; /* the lap counts modulo 2 */
} ring_place;

TW_INLINE ring_place ring_start(const matmul_args *args) {
    const ring_place p = {(u32)args->gpu.stages, 0, 0};
    return p;
}

TW_INLINE void step_ring(ring_place *p) {
    if (++p->stage < p->stages) return;
    p->stage = 0;
    p->lap ^= 1;
}

TW_INLINE char *tile_at(ring_place p, int side) {
    return ring() + p.stage * STAGE_BYTES + side * TILE_BYTES(0);
}

/* The blocks of a cluster take one unit together, a tile each. Those that share side 0 have neighbouring
 * ranks. */
TW_INLINE u32 share_bits(const matmul_args *args, int side) {
    return PLANES > 1 || JOINS ? 0 : (u32)args->gpu.share_bits[side];
}

TW_INLINE u32 cluster_bits(const matmul_args *args) {
    return share_bits(args, 0) + share_bits(args, 1);
}

TW_INLINE u32 place_among_sharers(const matmul_args *args, int side) {
    return tw_block() >> (side ? share_bits(args, 0) : 0) & ((1U << share_bits(args, side)) - 1);
}

/* A bit for the rank of each; or 0 if this block has the side to itself. */
TW_INLINE u32 sharers_of(const matmul_args *args, int side) {
    const u32 width = 1U << share_bits(args, 0), row = (1U << width) - 1,
              all = (1U << (1U << cluster_bits(args))) - 1;
    if (!share_bits(args, side)) return 0;
    return side ? ((width == 1   ? 0xffU
                    : width == 2 ? 0x55U
                                 : 0x11U) &
                   all)
                      << place_among_sharers(args, 0)
                : row << place_among_sharers(args, 1) * width;
}

TW_INLINE tw_index first_unit(const matmul_args *args) {
    return (tw_index)(tw_block() >> cluster_bits(args));
}

TW_INLINE tw_index unit_pitch(const matmul_args *args) {
    return (tw_index)(tw_blocks() >> cluster_bits(args));
}

TW_INLINE matmul_work locate(const matmul_args *args, tw_index unit) {
    matmul_work w =
        locate_tile(args, unit, ROWS << share_bits(args, 1), STRIP_COLUMNS << share_bits(args, 0));
    w.line[0] = tw_index_min(w.line[0] + (i32)place_among_sharers(args, 1) * ROWS, args->gpu.last_line[0]);
    w.line[1] =
        tw_index_min(w.line[1] + (i32)place_among_sharers(args, 0) * STRIP_COLUMNS, args->gpu.last_line[1]);
    return w;
}
