/* The matmul family:
 *
 *     y = scale * (a @ b) + bias
 *     y = gated ? left half of y * activation(right half of y) : activation(y)
 *     out = inside the band ? y + residual : fill
 */
#pragma once

#include "cpu/isa.h"
#include "ops/matmul/matmul_args.h"
#include "plan/problem.h"

enum {
    MATMUL_SCALE,
    MATMUL_ACTIVATION,
    MATMUL_GATED,
    MATMUL_LOWER,
    MATMUL_UPPER,
    MATMUL_FILL
}; /* arguments */

extern const tw_family tw_matmul_family;
extern const tw_knob tw_matmul_knobs[];

/* The type of the epilogue's arithmetic. */
tw_dtype tw_matmul_compute_type(const tw_problem *problem);

/* A problem as its kernels see it (see matmul_args.h). `args` holds its sizes and steps. */
typedef struct matmul_shape {
    matmul_args *args;
    int type[MATMUL_OPERANDS]; /* A and B by side */
    int compute, size, halves, activation;
    bool banded, affine; /* it has a scale or a bias */
    bool in_place;       /* an addend is out itself */
    bool paired;         /* see addends_at() */
    double kept;         /* the share of out that is inside the band */
    /* Every row of out, or of a side along its densest axis, starts at a sum of multiples of these. */
    int64_t out_skew, skew[2];
    bool along[2]; /* whether that axis is the depth */
    int access[2];
} matmul_shape;

/* Starts the schedule's arguments. */
void tw_matmul_shape(const tw_problem *problem, tw_schedule *schedule, matmul_shape *shape);

tw_status tw_matmul_plan_gpu(const tw_problem *problem, const tw_target *target, tw_schedule *schedule);
tw_status tw_matmul_plan_cpu(const tw_problem *problem, const tw_target *target, tw_schedule *schedule);
void tw_matmul_list(const tw_problem *problem, const tw_target *target, tw_offer offer, void *user);
void tw_matmul_explain(const tw_problem *problem, const tw_target *target, const tw_config *forced,
                       tw_text *text);

/* How the CPU sums: the values of the knob `sums`. */
enum {
    MATMUL_BY_TILES,
    MATMUL_BY_DOTS,
    MATMUL_ABREAST, /* a vector's lanes are different matrices */
    MATMUL_BY_WORDS,
    MATMUL_BY_AMX
};

enum {
    MATMUL_CPU_STEP = 32,         /* rows and columns that are summed together in words */
    MATMUL_CPU_ROWS = 6,          /* of a register tile */
    MATMUL_CPU_STRIPE = 48,       /* rows that are packed together */
    MATMUL_CPU_SLAB = 256,        /* the depth that is */
    MATMUL_CPU_BLOCK_BYTES = 2048 /* of a row of a block's sums, at most; a slab of it stays in L2 */
};
/* The bytes of a register tile's row. The tile takes 24 of AVX-512's 32 registers, and 12 of the others' 16.
 */
#define MATMUL_CPU_WIDTH(vector_bytes) ((vector_bytes) * ((vector_bytes) == 64 ? 4 : 2))

typedef void tw_matmul_task(const void *args, int64_t task);
tw_matmul_task TW_EACH_REAL_BUILD(tw_matmul_cpu);
