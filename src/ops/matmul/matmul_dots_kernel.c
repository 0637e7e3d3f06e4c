/* Matmul with no shared tiles. A thread holds ROWS x COLUMNS sums, and loads their terms DEPTH at a time
 * straight from the inputs. A few threads, its lanes, share out the depth and add up in a fixed order. It
 * serves products that are thin or tiny, and with JOINS, adds up the slices of any kernel.
 *
 * One load takes PACK neighbouring lines of a side or RUN neighbouring terms. A thread's packs lie far apart,
 * so that neighbouring threads have neighbouring ones. */
#include "ops/matmul/matmul_work_device.h"

#define LINES(side) ((side) ? COLUMNS : ROWS)
#define PACK(side) ((side) ? B_PACK : A_PACK)
#define RUN(side) ((side) ? B_RUN : A_RUN)
#define LOADS(side) (LINES(side) / PACK(side) * DEPTH / RUN(side))
#define SUMS (ROWS * COLUMNS)

typedef struct crew {
    const matmul_crews *all;
    u32 lanes, lane, index; /* in the block */
} crew;

/* The first line of a thread's pack; it may lie past the last. */
TW_INLINE tw_index line_of(crew c, const matmul_work *w, int side, int pack) {
    return (w->line[side] + pack * (tw_index)c.all->tiles[side].size) * PACK(side);
}

/* From one term to the next; or from one slice. */
TW_INLINE i64 term_step(const matmul_args *args, int side) {
    if (JOINS)
        return args->matrices * args->side[0].lines * HALVES * args->side[1].lines * (i64)sizeof(matmul_sum);
    return RUN(side) > 1 ? SIZE : args->side[side].depth_step;
}

/* A thread's place in a side: its next term, and from there to the same term of each pack. */
typedef struct cursor {
    const char *next;
    i64 packs[ROWS > COLUMNS ? ROWS : COLUMNS];
} cursor;

TW_INLINE cursor start_side(const matmul_args *args, crew c, const matmul_work *w, int side, int half,
                            tw_index k) {
    const matmul_side *s = &args->side[side];
    const tw_index first = line_of(c, w, side, 0);
    cursor made = {w->data[MATMUL_A + side] +
                       ((side ? half : 0) * s->half_step + k * term_step(args, side) + first * s->line_step),
                   {0}};
    if (JOINS)
        made.next =
            (const char *)(partials_at(args, w, k, w->line[0]) + half * args->side[1].lines + w->line[1]);
    TW_UNROLL
    for (int pack = 1; pack < LINES(side) / PACK(side); pack++)
        made.packs[pack] =
            (tw_index_min(line_of(c, w, side, pack), (tw_index)s->lines - PACK(side)) - first) * s->line_step;
    return made;
}

/* Loads a step's terms, and moves on by `step` of them. */
TW_INLINE void load_terms(const matmul_args *args, cursor *at, int side, i32 step, tw_chunk *terms) {
    TW_UNROLL
    for (int n = 0; n < LOADS(side); n++)
        terms[n] = tw_load_pack(at->next + at->packs[n * RUN(side) / DEPTH] +
                                    n * RUN(side) % DEPTH * term_step(args, side),
                                JOINS ? (int)sizeof(matmul_sum) : PACK(side) * RUN(side) * SIZE);
    at->next += step * term_step(args, side);
}

TW_INLINE matmul_sum term_of(const tw_chunk *terms, int side, int line, int k) {
    return factor_in(terms[(line / PACK(side) * DEPTH + k) / RUN(side)], line % PACK(side) + k % RUN(side),
                     side ? B : A);
}

TW_INLINE void add_terms(matmul_sum *sums, const tw_chunk *a, const tw_chunk *b) {
    if (JOINS) {
        matmul_sum slice;
        memcpy(&slice, a, sizeof slice);
        sums[0] = add_sums(sums[0], slice);
    }
    TW_UNROLL
    for (int n = 0; n < DEPTH * SUMS && !JOINS; n++)
        sums[n % SUMS] = add_product(sums[n % SUMS], term_of(a, 0, n % SUMS / COLUMNS, n / SUMS),
                                     term_of(b, 1, n % COLUMNS, n / SUMS));
}

TW_INLINE void sum_lane(const matmul_args *args, crew c, const matmul_work *w, int half, matmul_sum *sums) {
    const i32 step = (i32)c.lanes * DEPTH;
    tw_index k = w->begin + (i32)c.lane * DEPTH;
    cursor rows = start_side(args, c, w, 0, half, k), columns = start_side(args, c, w, 1, half, k);
    /* All loads of a batch are under way together. The last batch may be short. */
    TW_UNROLL
    for (int last = 0; last < 2; last++) {
        TW_NO_UNROLL
        for (; k + (last ? 0 : (BATCH - 1) * step) < w->end; k += BATCH * step) {
            tw_chunk a[BATCH][LOADS(0)] = {0}, b[BATCH][LOADS(1)] = {0};
            TW_UNROLL
            for (int n = 0; n < BATCH - last; n++) {
                if (last && k + n * step >= w->end) continue;
                load_terms(args, &rows, 0, step, a[n]);
                if (!JOINS) load_terms(args, &columns, 1, step, b[n]);
            }
            TW_UNROLL
            for (int n = 0; n < BATCH - last; n++)
                if (!last || k + n * step < w->end) add_terms(sums, a[n], b[n]);
            if (last) break;
        }
    }
}

/* Leaves the totals in lane 0: first within each warp, and then from warp to warp. */
TW_INLINE void add_lanes(crew c, matmul_sum *sums) {
    const u32 apart = 1U << c.all->apart_bits, reach = apart * c.lanes;
    TW_NO_UNROLL
    for (u32 distance = apart; distance < reach && distance < TW_WARP; distance *= 2) {
        TW_UNROLL
        for (int n = 0; n < SUMS; n++) {
            matmul_sum other = sums[n];
            shuffle_words(&other, sizeof other, tw_thread() % TW_WARP ^ distance);
            sums[n] = add_sums(sums[n], other);
        }
    }
    if (reach <= TW_WARP) return;
    const u32 crews = MATMUL_FLAT_THREADS >> c.all->lane_bits, warps = reach / TW_WARP;
    matmul_sum *posted = (matmul_sum *)tw_shared() + c.index;
    const u32 warp = tw_thread() % reach / TW_WARP;
    TW_UNROLL
    for (int n = 0; n < SUMS; n++)
        if (tw_thread() % TW_WARP < apart) posted[(warp * SUMS + (u32)n) * crews] = sums[n];
    tw_barrier();
    TW_NO_UNROLL
    for (u32 other = 1; other < warps && !c.lane; other++) {
        TW_UNROLL
        for (int n = 0; n < SUMS; n++)
            sums[n] = add_sums(sums[n], posted[(other * SUMS + (u32)n) * crews]);
    }
    tw_barrier();
}

/* The results of one row and pack of columns. */
TW_INLINE void store_pack(const matmul_args *args, const matmul_work *w, tw_index row, tw_index column,
                          const matmul_sum *left, const matmul_sum *right) {
    tw_number results[B_PACK + 1];
    TW_UNROLL
    for (int e = 0; e < B_PACK && STORE == MATMUL_PARTIAL; e++) {
        partials_at(args, w, w->slice, row)[column + e] = left[e];
        if (HALVES == 2) partials_at(args, w, w->slice, row)[args->side[1].lines + column + e] = right[e];
    }
    if (STORE == MATMUL_PARTIAL) return;
    TW_UNROLL
    for (int e = 0; e < B_PACK; e += 2) {
        const matmul_sum lefts[2] = {left[e], left[(e + 1) % B_PACK]},
                         rights[2] = {right[e], right[(e + 1) % B_PACK]};
        const number_pair pair =
            results_at(args, w, row, column, e, lefts, rights, biases_at(args, w, row, column, e));
        results[e] = pair.of[0];
        results[e + 1] = pair.of[1];
    }
    enum {
        FITS = TW_CHUNK / TW_SIZE(OUT),
        TOGETHER = STORE != MATMUL_ALIGNED ? 1
                   : B_PACK < FITS         ? B_PACK
                                           : FITS
    };
    TW_UNROLL
    for (int e = 0; e < B_PACK; e += TOGETHER)
        tw_store_pack(w->data[MATMUL_OUT] + row * args->row_step[MATMUL_OUT] +
                          (column + e) * args->column_step[MATMUL_OUT],
                      tw_repack(results + e, TOGETHER, OUT), TOGETHER * TW_SIZE(OUT));
}

TW_INLINE void run_unit(const matmul_args *args, crew c, tw_index unit, bool exists) {
    matmul_work w;
    w.line[1] = tw_split(&unit, &c.all->tiles[1]);
    w.line[0] = tw_split(&unit, &c.all->tiles[0]);
    enter_slice(args, &w, JOINS ? 0 : tw_split(&unit, &args->gpu.slices));
    enter_matrix(args, &w, unit);
    if (JOINS) w.end = (tw_index)args->gpu.slices.size;
    if (!exists || (JOINS && BANDED && matmul_is_masked(args, w.line[0], 1, w.line[1], 1))) w.end = w.begin;
    matmul_sum sums[HALVES][SUMS] = {0};
    TW_UNROLL
    for (int half = 0; half < HALVES; half++) {
        sum_lane(args, c, &w, half, sums[half]);
        add_lanes(c, sums[half]);
    }
    if (!exists || c.lane) return;
    TW_UNROLL
    for (int n = 0; n < SUMS; n += B_PACK) {
        const tw_index row = line_of(c, &w, 0, n / COLUMNS / A_PACK) + n / COLUMNS % A_PACK,
                       column = line_of(c, &w, 1, n % COLUMNS / B_PACK);
        if (row < (tw_index)args->side[0].lines && column < (tw_index)args->side[1].lines)
            store_pack(args, &w, row, column, sums[0] + n, sums[HALVES - 1] + n);
    }
}

TW_ROOMY_KERNEL(tw_matmul_dots_kernel, matmul_args, MATMUL_FLAT_THREADS) {
    const matmul_crews *all = &args.gpu.crews[JOINS];
    const u32 lanes = 1U << all->lane_bits, apart = 1U << all->apart_bits;
    const crew c = {all, lanes, tw_thread() >> all->apart_bits & (lanes - 1),
                    (tw_thread() >> all->lane_bits & -apart) + (tw_thread() & (apart - 1))};
    const i32 each = MATMUL_FLAT_THREADS >> all->lane_bits;
    const tw_index units = (tw_index)all->count;
    tw_await_stream();
    for (tw_index first = (tw_index)tw_block() * each; first < units; first += (tw_index)tw_blocks() * each)
        run_unit(&args, c, tw_index_min(first + (i32)c.index, units - 1), first + (i32)c.index < units);
}
