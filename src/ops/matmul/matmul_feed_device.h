/* The Hopper kernel's producers: one thread that drives the copy engine, or for float32, two warpgroups that
 * load and split it. */
#pragma once

#include "ops/matmul/matmul_ring_device.h"

#if PLANES == 1
/* A block's part of each box of a side: its first row, and the blocks that get it. */
typedef struct box_part {
    u32 outer, ranks;
} box_part;

/* The shuffles keep the compiler from working these out again for every box, which would take longer than a
 * small tile's products. */
TW_INLINE box_part part_of_boxes(const matmul_args *args, int side) {
    const u32 rows = (u32)(ALONG(side) ? HALF_LINES(side) : DEPTH);
    const box_part part = {tw_shuffle(place_among_sharers(args, side) * rows >> share_bits(args, side), 0),
                           tw_shuffle(sharers_of(args, side), 0)};
    return part;
}

/* A box is one panel of one half. */
TW_INLINE void load_boxes(const matmul_args *args, const matmul_work *w, int side, box_part part, tw_index k,
                          ring_place p) {
    TW_UNROLL
    for (int half = 0; half < (side ? HALVES : 1); half++) {
        TW_UNROLL
        for (u32 inner = 0; inner < (u32)(ALONG(side) ? DEPTH : HALF_LINES(side));
             inner += SPAN(side) / SIZE) {
            const i32 at[4] = {(ALONG(side) ? k : w->line[side]) + (i32)inner,
                               (ALONG(side) ? w->line[side] : k) + (i32)part.outer, half, w->layer[side]};
            char *to = tile_at(p, side) + part.outer * SPAN(side) +
                       place_in_tile(side, (u32)(half * HALF_LINES(side)) + (ALONG(side) ? 0 : inner),
                                     ALONG(side) ? inner : 0);
            tw_load_box(to, &args->map[side], at, &signals()->full[p.stage], part.ranks);
        }
    }
}

TW_INLINE void produce(const matmul_args *args, u32 thread) {
    if (tw_shuffle(thread / TW_WARP, 0)) return;
    const box_part parts[2] = {part_of_boxes(args, 0), part_of_boxes(args, 1)};
    if (!tw_elect()) return;
    ring_place p = ring_start(args);
    matmul_work w = locate(args, first_unit(args));
    tw_await_stream();
    for (tw_index unit = first_unit(args); unit < (tw_index)args->units;
         w = locate(args, unit += unit_pitch(args))) {
        TW_NO_UNROLL
        for (tw_index k = w.begin; k < w.end; k += DEPTH, step_ring(&p)) {
            tw_await_signal(&signals()->empty[p.stage], p.lap ^ 1);
            tw_signal_expecting(&signals()->full[p.stage], (u32)args->gpu.stage_bytes);
            load_boxes(args, &w, 0, parts[0], k, p);
            load_boxes(args, &w, 1, parts[1], k, p);
        }
    }
    /* The other blocks' consumers signal into this block, which must outlive that. */
    TW_NO_UNROLL
    for (u32 s = 0; s < p.stages && cluster_bits(args); s++, step_ring(&p))
        tw_await_signal(&signals()->empty[p.stage], p.lap ^ 1);
}
#else
/* Writes float32s as three planes of bfloat16s that add up to them exactly. Where they cannot (an infinity,
 * NaN, or bits below the least bfloat16), a NaN is written, which puts the unit in doubt. */
TW_INLINE void put_planes(int side, u32 loader, const matmul_fetched *fetched, char *tile) {
    u32 lost = 0;
    TW_UNROLL
    for (int turn = 0; turn < CHUNKS_EACH(side); turn++) {
        const tile_chunk c = chunk_of_loader(side, loader, turn);
        u32 planes[3][2];
        TW_UNROLL
        for (int pair = 0; pair < 2; pair++) {
            float low = tw_bits_float(fetched[turn].chunk.word[2 * pair]),
                  high = tw_bits_float(fetched[turn].chunk.word[2 * pair + 1]);
            TW_UNROLL
            for (int plane = 0; plane < 2; plane++) {
                planes[plane][pair] = tw_narrow_two(low, high, TW_T_BFLOAT16);
                low -= tw_bits_float(planes[plane][pair] << 16);
                high -= tw_bits_float(planes[plane][pair] & 0xffff0000U);
            }
            planes[2][pair] = tw_high_halves(tw_float_bits(low), tw_float_bits(high));
            lost |= tw_float_bits(low) | tw_float_bits(high);
            tw_keep(&lost);
        }
        TW_UNROLL
        for (int plane = 0; plane < 3 && c.exists; plane++)
            *(u64 *)(tile + plane * PLANE_BYTES + place_of_chunk(side, loader, turn)) =
                planes[plane][0] | (u64)planes[plane][1] << 32;
    }
    if (lost & 0xffff) *(u32 *)(tile + place_of_chunk(side, loader, 0)) = ~0U;
}

/* Two stages under way cannot hide memory's latency. So a side that few other blocks read is fetched into L2
 * beforehand. */
TW_INLINE void prefetch_tile(const matmul_args *args, const matmul_work *w, int side, tw_index k,
                             u32 loader) {
    enum { PER_LINE = 128 / SIZE };
    const u32 across = (u32)(LINES(side) + PER_LINE - 1) / PER_LINE;
    TW_UNROLL
    for (u32 first = 0; first < (ALONG(side) ? (u32)LINES(side) : across * DEPTH); first += LOADERS) {
        const u32 n = first + loader, line = ALONG(side) ? n : n % across * PER_LINE,
                  deep = ALONG(side) ? 0 : n / across;
        const tile_chunk c = {line < (u32)LINES(side) && deep < DEPTH, line, deep};
        const char *from;
        if (find_chunk(args, w, side, k, c, &from) > 0 && args->side[1 - side].lines <= 2 * LINES(1 - side) &&
            args->side[side].lines > 2 * LINES(side))
            tw_prefetch(from);
    }
}

/* The warpgroups take stages in turn, so that one's loads are under way while the other stores. */
TW_INLINE void produce(const matmul_args *args, u32 thread) {
    const u32 loader = thread % LOADERS;
    u32 turn = thread / LOADERS;
    ring_place p = ring_start(args);
    tw_await_stream();
    for (tw_index unit = first_unit(args); unit < (tw_index)args->units; unit += unit_pitch(args)) {
        const matmul_work w = locate(args, unit);
        TW_NO_UNROLL
        for (tw_index k = w.begin; k < w.end; k += DEPTH, step_ring(&p)) {
            if (turn++ % PRODUCER_GROUPS) continue;
            matmul_fetched a[CHUNKS_EACH(0)], b[CHUNKS_EACH(1)];
            fetch_tile(args, &w, 0, k, loader, a);
            fetch_tile(args, &w, 1, k, loader, b);
            prefetch_tile(args, &w, 0, k + 2 * PRODUCER_GROUPS * DEPTH, loader);
            prefetch_tile(args, &w, 1, k + 2 * PRODUCER_GROUPS * DEPTH, loader);
            tw_await_signal(&signals()->empty[p.stage], p.lap ^ 1);
            put_planes(0, loader, a, tile_at(p, 0));
            put_planes(1, loader, b, tile_at(p, 1));
            tw_show_engines();
            tw_warp_barrier();
            if (loader % TW_WARP == 0) tw_signal(&signals()->full[p.stage]);
        }
    }
}
#endif
