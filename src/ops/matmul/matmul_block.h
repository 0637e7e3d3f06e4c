/* What the parts of the CPU's matmul share. matmul_cpu.c walks the blocks of out and finishes them. Their
 * sums come from matmul_floats_cpu.c, or from matmul_words_cpu.c where the processor multiplies the inputs'
 * own type. */
#pragma once

#include "core/integer.h"
#include "cpu/lanes.h"
#include "cpu/patch.h"
#include "ops/matmul/matmul.h"

/* A block of out, or a run of whole matrices side by side; and a task's memory for it. */
typedef struct block {
    const matmul_args *args;
    int method;
    char *data[MATMUL_OPERANDS]; /* of its first matrix; A and B by side */
    i64 first[2], lines[2], matrices;
    void *packed[2];
    tw_number *sums;
    i64 pitch; /* of the sums, whose rows hold both halves */
    struct piece *piece;
    u16 *least; /* by side: see words_were_exact() */
} block;

TW_INLINE i64 in_elements(i64 bytes, int type) {
    return bytes >> tw_ceil_log2(TW_SIZE(type));
}

/* Some of the block's lines of one side as rows, from depth `k` on. */
TW_INLINE tw_patch lines_of(const block *b, int side, int half, i64 first, i64 lines, i64 k, i64 depth) {
    const matmul_side *s = &b->args->side[side];
    const int type = (int)b->args->cpu.type[MATMUL_A + side];
    char *data = b->data[MATMUL_A + side] + (b->first[side] + first) * s->line_step + half * s->half_step +
                 k * s->depth_step;
    return (tw_patch){
        data, type, depth, in_elements(s->depth_step, type), lines, in_elements(s->line_step, type)};
}

/* For a tile of results that is about to be summed. */
TW_INLINE void prefetch_results(const block *b, i64 row, i64 rows, i64 column, i64 columns) {
    const matmul_args *args = b->args;
    const i64 step = args->column_step[MATMUL_OUT], pitch = args->row_step[MATMUL_OUT];
    const char *first = b->data[MATMUL_OUT] + (b->first[0] + row) * pitch + (b->first[1] + column) * step;
    for (i64 r = 0; r < rows && step <= 8; r++)
        for (i64 at = 0; at < tw_min(columns, b->lines[1] - column) * step; at += 64)
            __builtin_prefetch(first + r * pitch + at, 1, 2);
}

/* Where one slab is the whole depth, every stripe has the same memory. */
TW_INLINE tw_number *sums_of(const block *b, i64 row, i64 slab) {
    return b->sums + (b->args->depth > slab ? row * b->pitch : 0);
}

#define tw_matmul_finish_rows TW_FOR_NUMBER(tw_matmul_finish_rows)
#define tw_matmul_sum_floats TW_FOR_NUMBER(tw_matmul_sum_floats)
#define tw_matmul_sum_words TW_FOR_NUMBER(tw_matmul_sum_words)

/* Each finishes a stripe of rows as soon as it has their sums, which are then still in the cache. Matrices
 * side by side are left to the caller. */
void tw_matmul_finish_rows(const block *b, i64 first, i64 rows, const tw_number *sums);
void tw_matmul_sum_floats(const block *b);
void tw_matmul_sum_words(const block *b);
