/* The matmul kernel for any GPU and any layout.
 *
 * A block of WARPS_M x WARPS_N warps owns ROWS x COLUMNS sums, and walks their depth in steps of DEPTH
 * through a ring of STAGES pairs of tiles. Each warp covers its share with the target's matrix instruction,
 * which is MMA_M x MMA_N x MMA_K, or with FUSED, by fused multiply-adds in the same layout. With REDO it
 * computes only the units that the Hopper kernel left in doubt. */
#define THREADS (WARPS_M * WARPS_N * TW_WARP)
#define LOADERS THREADS
#define HELD_SIZE TW_SIZE(A)
#define COPIED(side) (TW_COPIES_IN_BACKGROUND && MATMUL_CAN_COPY(ACCESS(side), SIZE) && STAGES > 1)
#define HOLDS_BIAS 0
#define WARP_ROWS (ROWS / WARPS_M)
#define STRIP_COLUMNS (COLUMNS / HALVES / WARPS_N)

#include "mma.h"
#include "ops/matmul/matmul_store_device.h"
#include "ops/matmul/matmul_tile_device.h"

#define STAGE_BYTES (TILE_BYTES(0) + TILE_BYTES(1))
#define TILES_M (WARP_ROWS / MMA_M)
#define TILES_N (COLUMNS / WARPS_N / MMA_N)
#define LANE_ROWS (MMA_M / TW_MMA_LINES)      /* of one instruction */
#define LANE_SUMS (MMA_M * MMA_N / TW_WARP)   /* by run, row and column in the run */
#define LANE_COLUMNS (FUSED ? TW_MMA_RUN : 1) /* that a lane holds elements of */
#define LANE_DEPTH (FUSED ? MMA_K : MMA_K * TW_MMA_LINES / TW_WARP)

/* A place in the instruction's tile at `line` and `k`. The swizzle repeats every 8 rows, which the compiler
 * does not see. */
TW_INLINE u32 place_from(int side, u32 line, u32 k, u32 further, u32 deeper) {
    return ALONG(side) ? line * SPAN(side) + place_in_tile(side, further, k + deeper)
                       : k / 8 * 8 * SPAN(side) + place_in_tile(side, line + further, k % 8 + deeper);
}

/* A lane's elements of each of its `count` lines, in that tile. */
TW_INLINE void load_fragments(tw_chunk *fragments, int count, const char *tile, int side, u32 line, u32 k) {
#if TW_MMA_LOADS_MATRICES && !FUSED && SIZE == 2
    const u32 lane = tw_thread() % TW_WARP, row = lane % 8, further = lane / 8 % (u32)count * 8,
              deeper = lane / 8 / (u32)count % 2 * 8;
    tw_load_matrices(
        fragments, count,
        tile + place_from(side, line, k, further + (ALONG(side) ? row : 0), deeper + (ALONG(side) ? 0 : row)),
        !ALONG(side));
#else
    /* A lane's float64s are not neighbours, or they would arrive in other registers than the instruction's.
     */
    const u32 apart = !FUSED && SIZE == 8 ? MMA_K / LANE_DEPTH : 1,
              deeper = FUSED ? 0 : tw_mma_part() * (apart > 1 ? 1 : LANE_DEPTH);
    TW_UNROLL
    for (u32 n = 0; n < (u32)count; n++) {
        const u32 own = FUSED && side ? line : line + n * TW_MMA_LINES,
                  further = FUSED && side ? tw_mma_part() * TW_MMA_RUN + n : tw_mma_line();
        const char *first = tile + place_from(side, own, k, further, deeper);
        tw_chunk fragment = {{0, 0, 0, 0}};
        if (ALONG(side) && apart == 1)
            fragment =
                LANE_DEPTH == PER_CHUNK ? *(const tw_chunk *)first : tw_load_pack(first, LANE_DEPTH * SIZE);
        TW_UNROLL
        for (u32 e = 0; e < LANE_DEPTH && (!ALONG(side) || apart > 1); e++)
            tw_load_into(&fragment, (int)e, tile + place_from(side, own, k, further, deeper + e * apart),
                         SIZE);
        fragments[n] = fragment;
    }
#endif
}

TW_INLINE void multiply(matmul_sum *sums, const tw_chunk *a, const tw_chunk *b) {
#if FUSED
    TW_UNROLL
    for (int k = 0; k < MMA_K; k++) {
        TW_UNROLL
        for (int n = 0; n < LANE_SUMS; n++)
            sums[n] =
                add_product(sums[n], factor_in(a[n / TW_MMA_RUN], k, A), factor_in(b[n % TW_MMA_RUN], k, B));
    }
#else
    tw_mma(sums, a, b[0]);
#endif
}

TW_INLINE void multiply_stage(matmul_sum sums[TILES_M][TILES_N * LANE_SUMS], const char *stage, u32 row,
                              u32 column) {
    TW_UNROLL
    for (u32 k = 0; k < DEPTH; k += MMA_K) {
        tw_chunk a[TILES_M][LANE_ROWS];
        TW_UNROLL
        for (u32 m = 0; m < TILES_M; m++)
            load_fragments(a[m], LANE_ROWS, stage, 0, row + m * MMA_M, k);
        TW_UNROLL
        for (u32 n = 0; n < TILES_N; n++) {
            tw_chunk b[LANE_COLUMNS];
            load_fragments(b, LANE_COLUMNS, stage + TILE_BYTES(0), 1,
                           column + n * MMA_N / STRIP_COLUMNS * HALF_LINES(1) + n * MMA_N % STRIP_COLUMNS, k);
            TW_UNROLL
            for (u32 m = 0; m < TILES_M; m++)
                multiply(sums[m] + n * LANE_SUMS, a[m], b);
        }
    }
}

typedef struct in_flight {
    matmul_fetched a[CHUNKS_EACH(0)], b[CHUNKS_EACH(1)];
} in_flight;

TW_INLINE void start_stage(const matmul_args *args, const matmul_work *w, tw_index k, char *stage,
                           in_flight *f) {
    TW_UNROLL
    for (int side = 0; side < 2; side++) {
        if (COPIED(side))
            copy_tile(args, w, side, k, tw_thread(), stage + side * TILE_BYTES(0));
        else if (k < w->end)
            fetch_tile(args, w, side, k, tw_thread(), side ? f->b : f->a);
    }
    tw_close_copies();
}

TW_INLINE void put_tile(int side, u32 loader, const matmul_fetched *fetched, char *tile) {
    TW_UNROLL
    for (int turn = 0; turn < CHUNKS_EACH(side); turn++) {
        const tile_chunk c = chunk_of_loader(side, loader, turn);
        if (c.exists) *(tw_chunk *)(tile + place_of_chunk(side, loader, turn)) = settle(side, fetched[turn]);
    }
}

TW_INLINE void finish_stage(const matmul_work *w, tw_index k, char *stage, const in_flight *f) {
    if (k < w->end && !COPIED(0)) put_tile(0, tw_thread(), f->a, stage);
    if (k < w->end && !COPIED(1)) put_tile(1, tw_thread(), f->b, stage + TILE_BYTES(0));
}

TW_INLINE void run_unit(const matmul_args *args, tw_index unit) {
    /* Copies that are far enough ahead start late, in the shadow of the last products. */
    enum { AHEAD = STAGES > 1 ? STAGES - 1 : 1, LATE = STAGES > 2 ? COPIED(0) + COPIED(1) == 2 : 0 };
    const matmul_work w = locate_tile(args, unit, ROWS, COLUMNS / HALVES);
    const u32 warp = tw_thread() / TW_WARP, row = warp / WARPS_N * WARP_ROWS,
              column = warp % WARPS_N * STRIP_COLUMNS;
    matmul_sum sums[TILES_M][TILES_N * LANE_SUMS] = {{0}};
    in_flight f = {0};
    TW_NO_UNROLL
    for (int s = 0; s < AHEAD; s++) {
        start_stage(args, &w, w.begin + s * DEPTH, tw_shared() + s * STAGE_BYTES, &f);
        finish_stage(&w, w.begin + s * DEPTH, tw_shared() + s * STAGE_BYTES, &f);
    }
    u32 stage = 0;
    TW_NO_UNROLL
    for (tw_index k = w.begin; k < w.end; k += DEPTH, stage = (stage + 1) % STAGES) {
        char *next = tw_shared() + (stage + AHEAD) % STAGES * STAGE_BYTES;
        TW_AWAIT_COPIES_BUT(AHEAD - 1);
        tw_barrier();
        if (!LATE) start_stage(args, &w, k + AHEAD * DEPTH, next, &f);
        multiply_stage(sums, tw_shared() + stage * STAGE_BYTES, row, column);
        if (LATE) start_stage(args, &w, k + AHEAD * DEPTH, next, &f);
        if (STAGES == 1) tw_barrier();
        finish_stage(&w, k + AHEAD * DEPTH, next, &f);
    }
    tw_await_copies();
    tw_barrier(); /* the ring becomes the staging area */
    TW_UNROLL
    for (int n = 0; n < TILES_M * LANE_ROWS; n++) {
        const matmul_strip strip = {sums[n / LANE_ROWS] + n % LANE_ROWS * TW_MMA_RUN, LANE_ROWS * TW_MMA_RUN,
                                    w.line[0] + (i32)row + n * TW_MMA_LINES, w.line[1] + (i32)column, 0};
        store_strip(args, &w, strip, tw_shared() + warp * STAGING_BYTES);
    }
    tw_barrier();
}

TW_KERNEL(tw_matmul_portable_kernel, matmul_args, THREADS) {
    tw_await_stream();
    TW_NO_UNROLL
    for (tw_index unit = (tw_index)tw_block(); unit < (tw_index)args.units; unit += (tw_index)tw_blocks())
        if (!REDO || args.progress.scratch[args.doubts_at + unit]) run_unit(&args, unit);
}
