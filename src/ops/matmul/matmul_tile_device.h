/* Input tiles in shared memory, and loading them by threads. A tile keeps its input's order. It is a row of
 * panels, swizzled as Hopper's copy engine and tensor cores have them, which also keeps ldmatrix clear of
 * bank conflicts. The includer defines HELD_SIZE, the size of an element there, LOADERS, the threads that
 * load one tile, and COPIED, whether a side goes there without passing through registers. */
#pragma once

#include "ops/matmul/matmul_fetch_device.h"

#define LINES(side) ((side) ? COLUMNS : ROWS)
#define HALF_LINES(side) ((side) ? COLUMNS / HALVES : ROWS)
#define TILE_BYTES(side) (LINES(side) * DEPTH * HELD_SIZE)
#define SPAN(side) MATMUL_SPAN((ALONG(side) ? DEPTH : HALF_LINES(side)) * HELD_SIZE)
#define PANEL_BYTES(side) ((ALONG(side) ? LINES(side) : DEPTH) * SPAN(side))
/* A tile is loaded in chunks of 16 bytes, or of one element where unaligned ones are copied. */
#define CHUNK_ITEMS(side) (COPIED(side) && ACCESS(side) != MATMUL_ALIGNED ? 1 : PER_CHUNK)
#define CHUNKS_ACROSS(side) ((ALONG(side) ? DEPTH : LINES(side)) / CHUNK_ITEMS(side))
#define CHUNKS(side) (LINES(side) * DEPTH / CHUNK_ITEMS(side))
#define CHUNKS_EACH(side) ((CHUNKS(side) + LOADERS - 1) / LOADERS)

/* Where a byte of a row lies in its panel. Half a warp reads float64 as 32 bytes of each of four rows. */
TW_INLINE u32 swizzle(u32 row, u32 byte, u32 span) {
    const u32 grain = HELD_SIZE == 8 && span > 16 ? 32 : 16;
    return row * span + (byte ^ (row * span >> 7) % (span / grain) * grain);
}

/* Where element `k` of a line lies. */
TW_INLINE u32 place_in_tile(int side, u32 line, u32 k) {
    const u32 span = (u32)SPAN(side), inner = (ALONG(side) ? k : line) * HELD_SIZE;
    return inner / span * (u32)PANEL_BYTES(side) + swizzle(ALONG(side) ? line : k, inner % span, span);
}

typedef struct tile_chunk {
    bool exists;
    u32 line, k;
} tile_chunk;

TW_INLINE tile_chunk chunk_of_loader(int side, u32 loader, int turn) {
    const u32 across = (u32)CHUNKS_ACROSS(side);
    /* Spelled so that the compiler sees when a loader stays in one column of chunks. */
    const bool even = LOADERS % across == 0;
    const u32 index = loader + (u32)turn * LOADERS,
              inner = (even ? loader : index) % across * (u32)CHUNK_ITEMS(side),
              outer = even ? loader / across + (u32)turn * (LOADERS / across) : index / across;
    const tile_chunk c = {(turn + 1) * LOADERS <= CHUNKS(side) || index < (u32)CHUNKS(side),
                          ALONG(side) ? outer : inner, ALONG(side) ? inner : outer};
    return c;
}

/* The swizzle repeats every 8 rows, which the compiler does not see. */
TW_INLINE u32 place_of_chunk(int side, u32 loader, int turn) {
    const int rows = LOADERS % CHUNKS_ACROSS(side) ? 0 : LOADERS / CHUNKS_ACROSS(side),
              period = rows % 8 == 0   ? 1
                       : rows % 4 == 0 ? 2
                       : rows % 2 == 0 ? 4
                                       : 8,
              like = rows ? turn % period : turn;
    const tile_chunk c = chunk_of_loader(side, loader, like);
    return place_in_tile(side, c.line, c.k) + (u32)((turn - like) * rows * SPAN(side));
}

/* Gives its address, and how many elements from there on are inside the work. */
TW_INLINE i32 find_chunk(const matmul_args *args, const matmul_work *w, int side, tw_index k, tile_chunk c,
                         const char **from) {
    const matmul_side *s = &args->side[side];
    const bool halved = side && HALVES == 2, dense = ACCESS(side) != MATMUL_STRIDED;
    const i32 line = (i32)(halved ? c.line % (u32)HALF_LINES(side) : c.line);
    const i32 lines = tw_nearby((tw_index)s->lines - w->line[side]) - line,
              depth = tw_nearby(w->end - k) - (i32)c.k;
    const i64 line_step = dense && !ALONG(side) ? SIZE : s->line_step,
              depth_step = dense && ALONG(side) ? SIZE : s->depth_step;
    *from = w->data[MATMUL_A + side] + (w->line[side] * line_step + k * depth_step) +
            (line * line_step + c.k * depth_step +
             (halved && c.line >= (u32)HALF_LINES(side) ? s->half_step : 0));
    return c.exists && (ALONG(side) ? lines : depth) > 0 ? (ALONG(side) ? depth : lines) : 0;
}

/* Whether each loader's chunks are evenly spaced in memory. */
TW_INLINE bool is_evenly_spaced(int side) {
    return LOADERS % CHUNKS_ACROSS(side) == 0 && CHUNKS(side) % LOADERS == 0 && !(side && HALVES == 2);
}

/* Whether the tile also lies wholly inside the work. Finding such chunks takes a third of the instructions.
 */
TW_INLINE bool is_plain_tile(const matmul_args *args, const matmul_work *w, int side, tw_index k) {
    return is_evenly_spaced(side) && w->line[side] + LINES(side) <= (tw_index)args->side[side].lines &&
           k + DEPTH <= w->end;
}

TW_INLINE i64 spacing_of_chunks(const matmul_args *args, int side) {
    const tile_chunk second = chunk_of_loader(side, 0, 1);
    return ALONG(side) ? second.line * args->side[side].line_step : second.k * args->side[side].depth_step;
}

/* A loader's share of the tile that starts at depth `k`. */
TW_INLINE void fetch_tile(const matmul_args *args, const matmul_work *w, int side, tw_index k, u32 loader,
                          matmul_fetched *fetched) {
    TW_UNROLL
    for (int plain = 0; plain < 2; plain++) {
        if (plain != is_plain_tile(args, w, side, k)) continue;
        const char *from = 0;
        TW_UNROLL
        for (int turn = 0; turn < CHUNKS_EACH(side); turn++) {
            const tile_chunk c = chunk_of_loader(side, loader, turn);
            i32 count = PER_CHUNK;
            if (plain && turn)
                from += spacing_of_chunks(args, side);
            else
                count = find_chunk(args, w, side, k, c, &from);
            fetched[turn] = fetch(args, side, from, plain ? PER_CHUNK : count);
        }
    }
}

/* The same, straight to `tile`. It has no branch, so that it can be issued between products. */
TW_INLINE void copy_tile(const matmul_args *args, const matmul_work *w, int side, tw_index k, u32 loader,
                         char *tile) {
    const tile_chunk first = chunk_of_loader(side, loader, 0);
    const char *from;
    const i32 lines = tw_nearby((tw_index)args->side[side].lines - w->line[side]) - (i32)first.line,
              depth = tw_nearby(w->end - k) - (i32)first.k,
              rows = find_chunk(args, w, side, k, first, &from) > 0 ? (ALONG(side) ? lines : depth) : 0;
    TW_UNROLL
    for (int turn = 0; turn < CHUNKS_EACH(side); turn++) {
        const tile_chunk c = chunk_of_loader(side, loader, turn);
        if (turn && is_evenly_spaced(side)) from += spacing_of_chunks(args, side);
        const bool inside = is_evenly_spaced(side) ? turn * (LOADERS / CHUNKS_ACROSS(side)) < rows
                                                   : find_chunk(args, w, side, k, c, &from) > 0;
        if (c.exists)
            tw_start_copy_or_clear(tile + place_of_chunk(side, loader, turn), from, CHUNK_ITEMS(side) * SIZE,
                                   inside);
    }
}
