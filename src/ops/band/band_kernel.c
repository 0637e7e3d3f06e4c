/* The band kernel. A thread takes ITEMS chunks: 16 bytes each, aligned in `out`.
 *
 * - Every byte of `out` is owned by exactly one chunk, and a thread stores only bytes that its chunk owns.
 * - A chunk that keeps nothing is not loaded. In place, a sector that changes nothing is not stored.
 * - Loads stay between x_begin and x_end.
 *
 * Parameters: WALK and LOAD (see band_args.h), SIZE (the element's, for a gather), IN_PLACE, ITEMS,
 * BAND_AXES, WIDE. */
#include "device/chunk.h"
#include "ops/band/band_args.h"

/* At memory speed a chunk has time for about 70 integer instructions. So a warp takes consecutive chunks, and
 * a thread divides only when its next one is in another row. */
enum { ITEM_STEP = TW_WARP * TW_CHUNK };

typedef struct cursor {
    tw_index out, x; /* where the chunk's byte 0 is */
    tw_index row;    /* flat walk: in the matrix */
    /* From byte 0, and exact only nearby. The cursor holds for the next `left` bytes. */
    i32 own_begin, own_end, keep_begin, keep_end, left;
} cursor;

TW_INLINE void set_kept(cursor *c, const band_args *args, tw_index moved) {
    c->keep_begin = tw_nearby((tw_index)args->keep_begin + moved);
    c->keep_end = tw_nearby((tw_index)args->keep_end + moved);
}

TW_INLINE tw_index along_x(const band_args *args, tw_index x, tw_index bytes) {
    return LOAD == BAND_LOAD_GATHER ? tw_step(x, bytes / SIZE, args->x_step) : x + bytes;
}

#if WALK == BAND_WALK_FLAT

TW_INLINE cursor locate(const band_args *args, tw_index chunk) {
    cursor c;
    c.out = c.x = chunk * TW_CHUNK - (tw_index)((u64)args->out % BAND_LINE);
    tw_index rows = tw_index_max(c.out, 0);
    tw_split(&rows, &args->run);
    const tw_index start = rows * (tw_index)args->row_bytes - c.out;
    c.row = tw_split(&rows, &args->axis[0].size);
    c.own_begin = tw_nearby(-c.out);
    c.own_end = tw_nearby((tw_index)args->flat_bytes - c.out);
    c.left = tw_nearby(start + (tw_index)args->row_bytes);
    set_kept(&c, args, start + c.row * (tw_index)args->axis[0].keep);
    return c;
}

/* Each row that starts in the chunk decides the bytes from there on. */
TW_INLINE u32 kept_bytes(const band_args *args, cursor c) {
    u32 kept = tw_byte_range(c.keep_begin, c.keep_end);
    TW_NO_UNROLL
    for (; c.left < TW_CHUNK; c.left += tw_nearby((tw_index)args->row_bytes)) {
        c.row = c.row + 1 == (tw_index)args->axis[0].size.size ? 0 : c.row + 1;
        set_kept(&c, args, c.left + c.row * (tw_index)args->axis[0].keep);
        const u32 rest = ~0U << c.left;
        kept = (kept & ~rest) | (tw_byte_range(c.keep_begin, c.keep_end) & rest);
    }
    return kept;
}

#else

TW_INLINE cursor locate(const band_args *args, tw_index rest) {
    const int axes = BAND_AXES == BAND_MAX_AXES ? args->axes : BAND_AXES;
    tw_index chunk = tw_split(&rest, &args->run), out = 0, x = 0, moved = 0;
    cursor c;
    c.left = tw_nearby(((tw_index)args->run.size - chunk) * TW_CHUNK);
#if BAND_AXES == BAND_MAX_AXES
    TW_NO_UNROLL
#endif
    for (int a = 0; a < axes; a++) {
        const band_axis *axis = &args->axis[a];
        const tw_index i = a == axes - 1 ? rest : tw_split(&rest, &axis->size);
        out += i * (tw_index)axis->out;
        x += i * (tw_index)axis->x;
        moved += i * (tw_index)axis->keep;
        chunk += i * (tw_index)axis->chunk;
    }
    const tw_index at = chunk * TW_CHUNK - (tw_index)(((u64)args->out + (u64)out) % TW_CHUNK);
    c.out = out + at;
    c.x = along_x(args, x, at);
    c.row = 0;
    c.own_begin = tw_nearby(-at);
    c.own_end = tw_nearby((tw_index)args->row_bytes - at);
    set_kept(&c, args, moved - at);
    return c;
}

TW_INLINE u32 kept_bytes(const band_args *args, cursor c) {
    (void)args;
    return tw_byte_range(c.keep_begin, c.keep_end);
}

#endif

TW_INLINE cursor advance(const band_args *args, cursor c, tw_index chunk) {
    if (c.left <= ITEM_STEP) return locate(args, chunk);
    c.out += ITEM_STEP;
    c.x = along_x(args, c.x, ITEM_STEP);
    c.own_begin = 0;
    c.own_end -= ITEM_STEP;
    c.keep_begin -= ITEM_STEP;
    c.keep_end -= ITEM_STEP;
    c.left -= ITEM_STEP;
    return c;
}

TW_INLINE tw_chunk load(const band_args *args, tw_index x, u32 kept) {
#if LOAD == BAND_LOAD_GATHER
    tw_chunk chunk = {{0, 0, 0, 0}};
    TW_UNROLL
    for (int e = 0; e < TW_CHUNK / SIZE; e++)
        if (kept >> e * SIZE & 1) tw_load_into(&chunk, e, args->x + along_x(args, x, e * SIZE), SIZE);
    return chunk;
#else
    const tw_index margin = LOAD == BAND_LOAD_SHIFTED ? 3 : 0;
    if (x < (tw_index)args->x_begin + margin || x > (tw_index)args->x_end - TW_CHUNK - margin)
        return tw_load_bytes(args->x + x, kept);
    return LOAD == BAND_LOAD_SHIFTED ? tw_load_shifted(args->x + x) : tw_load_chunk(args->x + x);
#endif
}

/* Starts the first load on its way while the kernel before this one finishes. */
TW_INLINE void prefetch(const band_args *args, cursor c) {
    const u32 kept = tw_byte_range(c.own_begin, c.own_end) & kept_bytes(args, c);
    if (kept & 1 && !(IN_PLACE && kept == TW_ALL_BYTES)) tw_prefetch(args->x + c.x);
}

/* Most warps of a large matrix have whole chunks only, all on one side of the band's edges. */
TW_INLINE bool fill_or_skip(const band_args *args, cursor c, tw_chunk fill) {
    const i32 span = (ITEMS - 1) * ITEM_STEP + TW_CHUNK;
    if (ITEMS == 1) return false;
    const bool filled = c.keep_end <= 0 || c.keep_begin >= span,
               skipped = IN_PLACE && c.keep_begin <= 0 && c.keep_end >= span;
    if (tw_ballot(c.own_begin > 0 || c.own_end < span || c.left < span || !(filled || skipped))) return false;
    TW_UNROLL
    for (int item = 0; item < ITEMS; item++)
        if (filled) tw_store_chunk(args->out + c.out + item * ITEM_STEP, fill);
    return true;
}

/* Whether this lane or its partner in a 32-byte sector changes a byte. Memory takes a sector fastest whole.
 */
TW_INLINE bool sector_changes(bool changes) {
    return tw_ballot(changes) >> (tw_thread() % TW_WARP & ~1U) & 3;
}

TW_KERNEL(tw_band_kernel, band_args, 512) {
    const tw_chunk fill = {{args.fill[0], args.fill[1], args.fill[2], args.fill[3]}};
    const tw_index work = (tw_index)args.work, tiles = (tw_index)args.tasks;
    const u32 within = tw_thread() / TW_WARP * TW_WARP * ITEMS + tw_thread() % TW_WARP;
    for (tw_index turn = (tw_index)tw_block(); turn < tiles; turn += (tw_index)tw_blocks()) {
        const tw_index tile = !args.folded ? turn : turn & 1 ? tiles - 1 - (turn >> 1) : turn >> 1;
        const tw_index first = tile * (tw_index)args.work_per_task + (tw_index)within;
        cursor c = locate(&args, tw_index_min(first, work - 1));
        if (first >= work) c.own_end = 0;
        if (LOAD != BAND_LOAD_NONE && turn < (tw_index)args.first_wave) prefetch(&args, c);
        tw_await_stream();
        if (fill_or_skip(&args, c, fill)) continue;
        tw_chunk chunks[ITEMS];
        tw_index out[ITEMS];
        u32 owned[ITEMS], kept[ITEMS];
        TW_UNROLL
        for (int item = 0; item < ITEMS; item++) {
            owned[item] = kept[item] = 0;
            if (first + item * TW_WARP < work) {
                if (item) c = advance(&args, c, first + item * TW_WARP);
                owned[item] = tw_byte_range(c.own_begin, c.own_end);
                kept[item] = owned[item] & kept_bytes(&args, c);
            }
            if (LOAD == BAND_LOAD_NONE || (IN_PLACE && !sector_changes(kept[item] != owned[item]))) {
                owned[item] &= ~kept[item];
                kept[item] = 0;
            }
            out[item] = c.out;
            chunks[item] = kept[item] ? load(&args, c.x, kept[item]) : fill;
        }
        TW_UNROLL
        for (int item = 0; item < ITEMS; item++) {
            if (kept[item] && kept[item] != TW_ALL_BYTES)
                chunks[item] = tw_blend(kept[item], chunks[item], fill);
            if (owned[item]) tw_store_bytes(args.out + out[item], chunks[item], owned[item]);
        }
    }
}
