/* Where a GPU's unit of work lies, and the results at a place in it. */
#pragma once

#include "device/pack.h"
#include "ops/matmul/matmul_epilogue_device.h"

#define SIZE TW_SIZE(A)

/* What products are summed in. */
#if A == TW_T_INT8
typedef i32 matmul_sum;
#elif A == TW_T_FLOAT64
typedef double matmul_sum;
#else
typedef float matmul_sum;
#endif

TW_INLINE matmul_sum add_sums(matmul_sum a, matmul_sum b) {
    return A == TW_T_INT8 ? (matmul_sum)((u32)a + (u32)b) : a + b;
}

TW_INLINE matmul_sum factor_in(tw_chunk pack, int index, int type) {
    return (matmul_sum)tw_unpack(pack, index, type);
}

/* Rounded once. */
TW_INLINE matmul_sum add_product(matmul_sum sum, matmul_sum x, matmul_sum y) {
    if (A == TW_T_INT8) return add_sums(sum, x * y);
    return (matmul_sum)(A == TW_T_FLOAT64 ? fma((double)x, (double)y, (double)sum)
                                          : fmaf((float)x, (float)y, (float)sum));
}

/* Replaces a value of up to 32 bytes by that of another lane. */
TW_INLINE void shuffle_words(void *value, u32 bytes, u32 lane) {
    u32 words[8];
    memcpy(words, value, bytes);
    TW_UNROLL
    for (u32 n = 0; n < bytes / 4; n++)
        words[n] = tw_shuffle(words[n], lane);
    memcpy(value, words, bytes);
}

typedef struct matmul_work {
    char *data[MATMUL_OPERANDS]; /* of its matrix; A and B by side */
    i32 layer[3];
    tw_index matrix, slice;
    tw_index line[2];    /* its first row and column */
    tw_index begin, end; /* along the depth; equal if the band leaves nothing to compute */
} matmul_work;

TW_INLINE void enter_matrix(const matmul_args *args, matmul_work *w, tw_index matrix) {
    w->matrix = matrix;
    w->layer[0] = w->layer[1] = w->layer[2] = 0;
    TW_UNROLL
    for (int slot = 0; slot < MATMUL_OPERANDS; slot++)
        w->data[slot] = args->data[matmul_source(args, slot)];
    TW_NO_UNROLL
    for (int a = 0; a < args->axes; a++) {
        const tw_index index = tw_split(&matrix, &args->axis[a].size);
        TW_UNROLL
        for (int slot = 0; slot < MATMUL_OPERANDS; slot++)
            if ((slot != MATMUL_BIAS || BIAS != MATMUL_ABSENT) &&
                (slot != MATMUL_RESIDUAL || RESIDUAL != MATMUL_ABSENT))
                w->data[slot] += index * args->axis[a].step[slot];
        TW_UNROLL
        for (int map = 0; map < 3; map++)
            w->layer[map] += (i32)index * args->axis[a].layer[map];
    }
}

TW_INLINE void enter_slice(const matmul_args *args, matmul_work *w, tw_index slice) {
    w->slice = slice;
    w->begin = slice * (tw_index)args->slice_depth;
    w->end = tw_index_min(w->begin + (tw_index)args->slice_depth, (tw_index)args->depth);
}

/* For tiles of `rows` by `columns` results. Tiles that run together form a compact patch, so that they find
 * each other's inputs in L2. */
TW_INLINE matmul_work locate_tile(const matmul_args *args, tw_index unit, int rows, int columns) {
    matmul_work w;
    enter_slice(args, &w, tw_split(&unit, &args->gpu.slices));
    tw_index group = tw_split(&unit, &args->gpu.tiles);
    enter_matrix(args, &w, unit);
    tw_index column = tw_split(&group, &args->gpu.group_tiles);
    const bool last = (group + 1) * (tw_index)args->gpu.group_tiles.size > (tw_index)args->gpu.tiles.size;
    const tw_index row = tw_split(&column, last ? &args->gpu.last_group_rows : &args->gpu.group_rows);
    w.line[0] = (group * (tw_index)args->gpu.group_rows.size + row) * rows;
    w.line[1] = column * columns;
    if (BANDED && matmul_is_masked(args, w.line[0], rows, w.line[1], columns)) w.end = w.begin;
    return w;
}

TW_INLINE bool is_all_fill(const matmul_args *args, const matmul_work *w) {
    return BANDED && w->begin == w->end && args->depth;
}

typedef struct number_pair {
    tw_number of[2];
} number_pair;

/* The bias or residual at `ahead` columns past `column` and at the next; anything at all outside `out`. With
 * PAIRED, their rows are dense and made of aligned pairs, and this is one. */
TW_INLINE number_pair addends_at(const matmul_args *args, const matmul_work *w, int slot, int type,
                                 tw_index row, tw_index column, int ahead, int half) {
    number_pair addends = {{matmul_nothing(), matmul_nothing()}};
    if (type == MATMUL_ABSENT) return addends;
    const tw_index columns = (tw_index)args->side[1].lines;
    const int size = TW_SIZE(type);
    const char *line =
        w->data[slot] + tw_index_min(row, (tw_index)args->side[0].lines - 1) * args->row_step[slot];
    tw_chunk pack = {{0, 0, 0, 0}};
    if (PAIRED && ahead < columns - column)
        pack = tw_load_pack(line + (i64)(column + half * columns) * size + (i64)ahead * size, 2 * size);
    TW_UNROLL
    for (int e = 0; e < 2; e++) {
        const tw_index own = tw_index_min(column + ahead + e, columns - 1) + half * columns;
        if (!PAIRED) tw_load_element(&pack, e, line + own * args->column_step[slot], type);
        addends.of[e] = tw_unpack(pack, e, type);
    }
    return addends;
}

typedef struct bias_pairs {
    number_pair of[HALVES];
} bias_pairs;

TW_INLINE bias_pairs biases_at(const matmul_args *args, const matmul_work *w, tw_index row, tw_index column,
                               int ahead) {
    bias_pairs biases;
    TW_UNROLL
    for (int half = 0; half < HALVES; half++)
        biases.of[half] = addends_at(args, w, MATMUL_BIAS, BIAS, row, column, ahead, half);
    return biases;
}

/* The two results there, from two sums of each half. */
TW_INLINE number_pair results_at(const matmul_args *args, const matmul_work *w, tw_index row, tw_index column,
                                 int ahead, const matmul_sum *left, const matmul_sum *right,
                                 bias_pairs biases) {
    const number_pair bias = biases.of[0], gate_bias = biases.of[HALVES - 1],
                      residual = addends_at(args, w, MATMUL_RESIDUAL, RESIDUAL, row, column, ahead, 0);
    const tw_index low = (tw_index)args->low - (column - row), high = (tw_index)args->high - (column - row);
    number_pair results;
    TW_UNROLL
    for (int e = 0; e < 2; e++) {
        const matmul_terms terms = {(tw_number)left[e], (tw_number)right[e],
                                    bias.of[e],         gate_bias.of[e],
                                    residual.of[e],     !BANDED || (ahead + e >= low && ahead + e <= high)};
        results.of[e] = matmul_result(terms, tw_from_words(args->scale), tw_from_words(args->fill), AFFINE,
                                      ACTIVATION, HALVES);
    }
    return results;
}

/* Partial sums are dense: by slice, matrix, row, half and column. */
TW_INLINE matmul_sum *partials_at(const matmul_args *args, const matmul_work *w, tw_index slice,
                                  tw_index row) {
    return (matmul_sum *)(args->progress.scratch + args->partials_at) +
           ((slice * args->matrices + w->matrix) * args->side[0].lines + row) * HALVES * args->side[1].lines;
}

TW_INLINE void store_result(const matmul_args *args, const matmul_work *w, tw_index row, tw_index column,
                            tw_number value) {
    tw_store_element(w->data[MATMUL_OUT] + row * args->row_step[MATMUL_OUT] +
                         column * args->column_step[MATMUL_OUT],
                     tw_repack(&value, 1, OUT), 0, OUT);
}
