/* The matmul kernel for Hopper.
 *
 * A block stays resident and takes every tw_blocks()-th unit of ROWS x COLUMNS sums. Producers keep a ring of
 * stages full, running ahead into the next unit. A team of consumer warpgroups multiplies them with wgmma and
 * stores the results; with two TEAMS, one multiplies while the other stores. With JOINS, the blocks of a
 * cluster are the slices of one tile, and add their sums in the order of their ranks. */
#include "ops/matmul/matmul_boxes_device.h"
#include "ops/matmul/matmul_feed_device.h"

#define THREADS ((CONSUMER_GROUPS + PRODUCER_GROUPS) * 128)
#define TILES_M ((ROWS / TEAM_GROUPS + 63) / 64) /* instructions side by side in a warpgroup */
#define LANE_SUMS (COLUMNS / 2)
#define MMA_K (32 / HELD_SIZE)
#define CARRIES MATMUL_CARRIES(A)

typedef struct lane_sums {
    matmul_sum of[TILES_M][LANE_SUMS];
} lane_sums;

#define LINE_BYTES(side) (ALONG(side) ? SPAN(side) : PANEL_BYTES(side) / 64) /* on average, over 64 lines */

TW_INLINE u64 describe(u32 base, int side, u32 line, u32 k, int plane) {
    return tw_describe_tile(base,
                            (u32)(plane * PLANE_BYTES) + line * LINE_BYTES(side) + place_in_tile(side, 0, k),
                            SPAN(side), PANEL_BYTES(side));
}

TW_INLINE void multiply_stage(lane_sums *sums, ring_place p, u32 row, bool adds) {
    /* The products of planes that a float32 can tell from nothing, the least first. */
    const int planes[6][2] = {{0, 2}, {2, 0}, {1, 1}, {0, 1}, {1, 0}, {0, 0}}, first = PLANES > 1 ? 0 : 5;
    const u32 a = tw_tile_base(tile_at(p, 0) + row * LINE_BYTES(0)), b = tw_tile_base(tile_at(p, 1));
    tw_await_signal(&signals()->full[p.stage], p.lap);
    tw_open_products(sums->of[0], TILES_M * LANE_SUMS);
    TW_UNROLL
    for (int term = first; term < 6; term++) {
        TW_UNROLL
        for (u32 k = 0; k < DEPTH; k += MMA_K) {
            TW_UNROLL
            for (u32 m = 0; m < TILES_M; m++)
                tw_start_product(sums->of[m], describe(a, 0, m * 64, k, planes[term][0]),
                                 describe(b, 1, 0, k, planes[term][1]), adds || k || term > first);
        }
    }
    tw_close_products();
}

TW_INLINE void release_stage(const matmul_args *args, u32 stage) {
    const u32 lane = tw_thread() % TW_WARP;
    if (lane < 1U << cluster_bits(args) && !JOINS) tw_signal_block(&signals()->empty[stage], lane);
    if (lane == 0 && JOINS) tw_signal(&signals()->empty[stage]);
}

/* A consumer warpgroup waits for its turn at the tensor cores, and passes it on. */
TW_INLINE void await_turn(u32 group, u32 *lap) {
    tw_await_signal(&signals()->turn[group], *lap);
    *lap ^= 1;
}

TW_INLINE void pass_turn(u32 group) {
    if (tw_thread() % TW_WARP == 0) tw_signal(&signals()->turn[1 - group]);
}

/* In a team of two, the first warpgroup has the last few steps to itself, so that it stores while the second
 * multiplies. */
TW_INLINE void multiply_unit(const matmul_args *args, const matmul_work *w, lane_sums *sums, ring_place *p,
                             u32 row, u32 group, u32 *lap) {
    if (CARRIES) {
        memset(sums, 0, sizeof *sums);
        TW_NO_UNROLL
        for (tw_index k = w->begin; k < w->end; k += DEPTH, step_ring(p)) {
            lane_sums stage;
            multiply_stage(&stage, *p, row, false);
            tw_await_products(stage.of[0], TILES_M * LANE_SUMS);
            release_stage(args, p->stage);
            TW_UNROLL
            for (int n = 0; n < TILES_M * LANE_SUMS; n++)
                sums->of[n / LANE_SUMS][n % LANE_SUMS] += stage.of[n / LANE_SUMS][n % LANE_SUMS];
        }
        if (TEAMS > 1) pass_turn(group);
        return;
    }
    const i32 lead = p->stages > 4 ? 3 : (i32)p->stages - 2;
    const bool leads = TEAM_GROUPS == 2 && !JOINS && lead && w->end - w->begin > (i32)p->stages * DEPTH;
    const tw_index pause = leads && group ? ((w->end - 1) / DEPTH + 1 - lead) * DEPTH : -1;
    u32 previous = p->stages;
    TW_NO_UNROLL
    for (tw_index k = w->begin; k < w->end; k += DEPTH, step_ring(p)) {
        if (k == pause) await_turn(group, lap);
        multiply_stage(sums, *p, row, k > w->begin);
        tw_await_earlier_products();
        if (previous < p->stages) release_stage(args, previous);
        previous = p->stage;
    }
    if (TEAMS > 1 || (leads && !group)) pass_turn(group);
    tw_await_products(sums->of[0], TILES_M * LANE_SUMS);
    if (previous < p->stages) release_stage(args, previous);
}

/* A warp's strips, two in each instruction. */
TW_INLINE u32 row_of_strip(u32 row, u32 warp, u32 strip) {
    return row + strip / 2 * 64 + warp % 4 * 16 + strip % 2 * TW_MMA_LINES;
}

/* Once every block has drained its ring, that becomes its inbox: by strip, slice, four sums and lane. Strip s
 * of the tile goes to the block of rank s % slices. */
TW_INLINE void join_slices(const matmul_args *args, const matmul_work *w, const lane_sums *sums, u32 row,
                           u32 warp) {
    enum { FOURS = LANE_SUMS / 8 };
    const u32 slices = (u32)args->gpu.slices.size, rank = (u32)w->slice, lane = tw_thread() % TW_WARP;
    const u32 strips =
        (u32)(tw_index_min((tw_index)args->side[0].lines - w->line[0], ROWS) + 7) / TW_MMA_LINES;
    tw_chunk *inbox = (tw_chunk *)ring() + lane;
    if (lane < slices) tw_signal_block(&signals()->drained, lane);
    tw_index owned = (tw_index)(strips + slices - 1 - rank);
    tw_split(&owned, &args->gpu.slices);
    tw_await_signal(&signals()->drained, 0);
    TW_UNROLL
    for (u32 n = 0; n < 2 * TILES_M; n++) {
        tw_index place = (tw_index)(row_of_strip(row, warp, n) / TW_MMA_LINES);
        if ((u32)place >= strips) continue;
        const u32 owner = (u32)tw_split(&place, &args->gpu.slices);
        tw_chunk *to = inbox + ((u32)place * slices + rank) * FOURS * TW_WARP;
        TW_UNROLL
        for (u32 four = 0; four < FOURS; four++) {
            tw_chunk chunk;
            memcpy(chunk.word, sums->of[n / 2] + four * 8 + n % 2 * 2, 8);
            memcpy(chunk.word + 2, sums->of[n / 2] + four * 8 + 4 + n % 2 * 2, 8);
            if (owner == rank)
                to[four * TW_WARP] = chunk;
            else
                tw_send_chunk(owner, &signals()->delivered, to + four * TW_WARP, chunk);
        }
    }
    tw_warp_barrier();
    if (lane == 0)
        tw_signal_expecting(&signals()->delivered,
                            warp ? 0 : (u32)owned * (slices - 1) * FOURS * TW_WARP * TW_CHUNK);
    tw_await_delivery(&signals()->delivered, 0);
    TW_NO_UNROLL
    for (u32 place = warp; place < (u32)owned; place += CONSUMER_GROUPS * 4) {
        matmul_sum total[FOURS * 4] = {0};
        TW_NO_UNROLL
        for (u32 slice = 0; slice < slices; slice++) {
            TW_UNROLL
            for (u32 four = 0; four < FOURS; four++) {
                const tw_chunk chunk = inbox[((place * slices + slice) * FOURS + four) * TW_WARP];
                matmul_sum part[4];
                memcpy(part, &chunk, sizeof part);
                TW_UNROLL
                for (u32 e = 0; e < 4; e++)
                    total[four * 4 + e] = add_sums(total[four * 4 + e], part[e]);
            }
        }
        const matmul_strip strip = {total, TW_MMA_RUN,
                                    w->line[0] + (i32)(place * slices + rank) * TW_MMA_LINES, w->line[1], 0};
        store_strip(args, w, strip, staging_area(warp));
    }
}

/* A float32 unit with a sum that is not finite is left to the portable kernel. */
TW_INLINE bool is_in_doubt(const matmul_args *args, tw_index unit, const lane_sums *sums, u32 team) {
    float probe = 0;
    TW_UNROLL
    for (int n = 0; n < TILES_M * LANE_SUMS; n++)
        probe = fmaf((float)sums->of[n / LANE_SUMS][n % LANE_SUMS], 0, probe);
    const bool doubt =
        tw_any_of(1 + team, TEAM_GROUPS * 128, probe != 0 && tw_thread() % 128 / TW_WARP * 16 < ROWS);
    if (tw_thread() % 128 == 0) args->progress.scratch[args->doubts_at + unit] = (char)doubt;
    return doubt;
}

/* So that the epilogue finds it in L2: two lanes take each of a warp's rows. */
TW_INLINE void prefetch_residual(const matmul_args *args, const matmul_work *w, u32 row, u32 warp) {
    enum { PER_LINE = 128 / TW_SIZE(RESIDUAL) };
    const i32 lane = (i32)(tw_thread() % TW_WARP);
    TW_UNROLL
    for (u32 m = 0; m < TILES_M && RESIDUAL != MATMUL_ABSENT && PAIRED; m++) {
        const tw_index own = w->line[0] + (i32)row_of_strip(row, warp, 2 * m) + lane / 2;
        TW_UNROLL
        for (int first = 0; first < STRIP_COLUMNS; first += 2 * PER_LINE) {
            const tw_index column = w->line[1] + first + lane % 2 * PER_LINE;
            if (own < args->side[0].lines && column < args->side[1].lines && w->begin < w->end)
                tw_prefetch(w->data[MATMUL_RESIDUAL] + own * args->row_step[MATMUL_RESIDUAL] +
                            (i64)column * TW_SIZE(RESIDUAL));
        }
    }
}

TW_INLINE void consume(const matmul_args *args, u32 warp) {
    const u32 team = TEAMS > 1 ? warp / 4 : 0, row = TEAM_GROUPS > 1 ? warp / 4 * (ROWS / TEAM_GROUPS) : 0;
    ring_place p = ring_start(args);
    lane_sums sums = {0};
    u32 turn = 0, lap = 0;
    tw_await_stream();
    for (tw_index unit = first_unit(args); unit < (tw_index)args->units; unit += unit_pitch(args), turn++) {
        const matmul_work w = locate(args, unit);
        if (turn % TEAMS != team) {
            const u32 ahead = p.stage + (u32)(w.end - w.begin + DEPTH - 1) / DEPTH;
            p.stage = ahead % p.stages;
            p.lap ^= ahead / p.stages % 2;
            continue;
        }
        bias_pairs held[HELD_PAIRS];
        hold_bias(args, &w, held);
        if (!JOINS) prefetch_residual(args, &w, row, warp);
        if (TEAMS > 1 && turn) await_turn(team, &lap);
        multiply_unit(args, &w, &sums, &p, row, warp / 4, &lap);
        if (PLANES > 1 && is_in_doubt(args, unit, &sums, team)) continue;
        if (JOINS) {
            join_slices(args, &w, &sums, row, warp);
            return;
        }
        TW_UNROLL
        for (u32 n = 0; n < 2 * TILES_M; n++) {
            const matmul_strip strip = {sums.of[n / 2] + n % 2 * TW_MMA_RUN, 2 * TW_MMA_RUN,
                                        w.line[0] + (i32)row_of_strip(row, warp, n), w.line[1], held};
            if (ROWS < 64 && row_of_strip(row, warp, n) >= ROWS) continue;
            if (STORE != MATMUL_BOXED) store_strip(args, &w, strip, staging_area(warp));
            if (STORE == MATMUL_BOXED && n % 2 == 0) store_boxes(args, &w, strip, staging_area(warp));
        }
    }
    if (STORE == MATMUL_BOXED) tw_await_box_reads();
}

/* A warp opens one signal at a time, so the warps share them out. */
TW_INLINE void open_ring(const matmul_args *args, u32 warp) {
    enum { WARPS = THREADS / TW_WARP };
    if (tw_elect()) {
        if (warp == WARPS - 1 && PLANES == 1) {
            tw_prefetch_map(&args->map[0]);
            tw_prefetch_map(&args->map[1]);
        }
        if (warp == WARPS - 1 && STORE == MATMUL_BOXED) tw_prefetch_map(&args->map[2]);
        TW_NO_UNROLL
        for (u32 stage = warp; stage < (u32)args->gpu.stages; stage += WARPS) {
            tw_open_signal(&signals()->full[stage], PLANES > 1 ? 4 : 1);
            tw_open_signal(&signals()->empty[stage], TEAM_GROUPS * 4 << cluster_bits(args));
        }
        if (warp >= WARPS - 2 && CONSUMER_GROUPS == 2) tw_open_signal(&signals()->turn[warp % 2], 4);
        if (warp == WARPS - 2 && JOINS) {
            tw_open_signal(&signals()->drained, CONSUMER_GROUPS * 4 * (u32)args->gpu.slices.size);
            tw_open_signal(&signals()->delivered, CONSUMER_GROUPS * 4);
        }
    }
    tw_warp_barrier();
    tw_publish_signals(cluster_bits(args) || JOINS);
}

/* Where the sums need more than an even share of the registers, the producers give theirs up. */
#define EVEN_REGISTERS (65536 / THREADS / 8 * 8)
#define TRADES (TILES_M * LANE_SUMS * (CARRIES ? 2 : 1) + 64 > EVEN_REGISTERS && THREADS > 256)
#define PRODUCER_REGISTERS (PLANES > 1 ? 96 : CONSUMER_GROUPS > 2 ? 32 : 40)
#define CONSUMER_REGISTERS                                                                                   \
    ((EVEN_REGISTERS * (THREADS / 128) - PRODUCER_REGISTERS * PRODUCER_GROUPS) / CONSUMER_GROUPS / 8 * 8)

TW_ROOMY_KERNEL(tw_matmul_hopper_kernel, matmul_args, THREADS) {
    /* The shuffle tells the compiler that a warp takes one branch. */
    const u32 warp = tw_shuffle(tw_thread() / TW_WARP, 0);
    open_ring(&args, warp);
    if (warp >= CONSUMER_GROUPS * 4) {
#if TRADES
        TW_KEEP_REGISTERS(PRODUCER_REGISTERS);
#endif
        produce(&args, tw_thread() - CONSUMER_GROUPS * 128);
    } else {
#if TRADES
        TW_TAKE_REGISTERS(CONSUMER_REGISTERS < 256 ? CONSUMER_REGISTERS : 256);
#endif
        consume(&args, warp);
    }
}
