/* What the matmul planners tell their kernels, and the sizes that both must agree on.
 *
 * Kernels see a product whose `out` is densest along its columns; where that is not so, the planner gives
 * them the transposed one. The two inputs are its sides: the lines of side 0 are out's rows, those of side 1
 * its columns, and each line is `depth` long. A gate doubles side 1 into two halves. Steps are in bytes. */
#pragma once

#include "device/base.h"

/* Operand slots. */
#define MATMUL_OUT 0
#define MATMUL_A 1
#define MATMUL_B 2
#define MATMUL_BIAS 3
#define MATMUL_RESIDUAL 4
#define MATMUL_OPERANDS 5

#define MATMUL_ABSENT (-1) /* the type of a bias or residual that is not there */

/* The values of tw_activation. */
#define MATMUL_IDENTITY 0
#define MATMUL_RELU 1
#define MATMUL_GELU 2
#define MATMUL_GELU_TANH 3
#define MATMUL_SILU 4

/* How threads reach a run of elements in global memory. */
#define MATMUL_ALIGNED 0  /* in whole chunks */
#define MATMUL_RAGGED 1   /* it is dense, but starts or ends anywhere */
#define MATMUL_STRIDED 2  /* one by one */
#define MATMUL_PARTIAL 3  /* for results: as one slice's sums, to scratch memory */
#define MATMUL_BOXED (-1) /* for results: through Hopper's copy engine */
#define MATMUL_TURNED 4   /* for the copy kernel: aligned bytes, across the chunk */

#define MATMUL_MAX_AXES 14
#ifndef MATMUL_AXES /* see BAND_AXES */
#define MATMUL_AXES MATMUL_MAX_AXES
#endif

enum {
    MATMUL_FLAT_THREADS = 256, /* in a block of the kernels that have no tiles */
    MATMUL_PIECE_BYTES = 512,  /* of a row of results that a warp stages at once */
    MATMUL_MOST_STAGES = 32,
    MATMUL_SIGNAL_BYTES = 1024 /* as the swizzle needs what follows to be aligned */
};

/* The rows of a tile in shared memory are cut into panels of this many bytes, each swizzled on its own. */
#define MATMUL_SPAN(bytes) ((bytes) % 128 == 0 ? 128 : (bytes) % 64 == 0 ? 64 : (bytes) % 32 == 0 ? 32 : 16)
/* Of staged rows. The padding holds a ragged row's skew, and spreads a strip's rows over the banks. */
#define MATMUL_STAGED_PITCH(columns, size)                                                                   \
    (((columns) * (size) < MATMUL_PIECE_BYTES ? ((columns) * (size) + 31) / 32 * 32 : MATMUL_PIECE_BYTES) +  \
     ((size) < 4 ? 16 : 32))

/* Whether a GPU that copies to shared memory in the background can do so for an input. */
#define MATMUL_CAN_COPY(access, size) ((access) == MATMUL_ALIGNED || (size) >= 4)

/* The Hopper kernel's warpgroups: those of one team of consumers, and the producers. */
#define MATMUL_TEAM_GROUPS(rows, teams) ((teams) > 1 || (rows) <= 64 ? 1 : (rows) == 192 ? 3 : 2)
#define MATMUL_PRODUCER_GROUPS(type) ((type) == TW_T_FLOAT32 ? 2 : 1)
/* A consumer warp's staging area: a strip, or 16 rows of boxes. */
#define MATMUL_STAGING_BYTES(boxed, columns, size)                                                           \
    (!(boxed)                    ? 8 * MATMUL_STAGED_PITCH(columns, size)                                    \
     : (columns) * (size) <= 320 ? 16 * (columns) * (size)                                                   \
                                 : 4096)
/* It holds a float32 as three bfloat16s. */
#define MATMUL_PLANES(type) ((type) == TW_T_FLOAT32 ? 3 : 1)
#define MATMUL_PLANE_TYPE(type) ((type) == TW_T_FLOAT32 ? TW_T_BFLOAT16 : (type))

/* Tensor cores truncate as they add, and keep few bits of float8's products. For these types it lets them sum
 * one stage only, and ordinary float32 additions carry the total. */
#define MATMUL_CARRIES(type) ((type) == TW_T_FLOAT32 || (type) == TW_T_E4M3 || (type) == TW_T_E5M2)

typedef struct matmul_axis {
    tw_divider size;
    i64 step[MATMUL_OPERANDS];
    i32 layer[3]; /* by tensor map: the step of its last coordinate */
} matmul_axis;

/* A side's dense copy in scratch memory. Its chunks are counted along a group of `across`, down the rows,
 * from group to group, and then by half and by layer. */
typedef struct matmul_copy {
    i64 at, pitch;
    i32 chunks; /* 0 if there is no copy */
    tw_divider across, rows, groups;
} matmul_copy;

/* A crew is the lanes that share one unit of the dots kernel. In a block they are a power of 2 threads apart.
 */
typedef struct matmul_crews {
    tw_divider tiles[2]; /* by side */
    i64 count;
    i32 lane_bits, apart_bits;
} matmul_crews;

typedef struct matmul_side {
    i64 slot, lines;
    i64 line_step, depth_step, half_step;
    i64 begin, end; /* of the whole tensor */
} matmul_side;

typedef struct matmul_args {
    char *data[MATMUL_OPERANDS];
    tw_progress progress;
    i64 depth;
    tw_tensor_map map[3]; /* of the sides, and of out */
    matmul_side side[2];
    i64 row_step[MATMUL_OPERANDS], column_step[MATMUL_OPERANDS]; /* of out, bias and residual */
    i64 low, high;                                               /* the band of column - row */
    u32 scale[4], fill[4];
    i64 matrices, units;
    i64 slice_depth, partials_at, doubts_at; /* the last two are in scratch memory */
    i32 axes;
    union {
        struct {
            /* Units of work are counted by slice, down a group of tile rows, across the group, from group to
             * group, and by matrix. */
            tw_divider slices, tiles, group_tiles, group_rows, last_group_rows;
            matmul_crews crews[2]; /* of the dots kernel; and of it as it joins */
            i32 stages, share_bits[2], stage_bytes, last_line[2]; /* of the Hopper kernel */
            matmul_copy copy[2];
        } gpu;
        struct {
            i64 block[2], blocks[2], tasks, task_bytes;
            i64 abreast, runs;                /* the matrices in a unit, and such runs along axis 0 */
            i64 packed_at[2], sums_at, pitch; /* in a task's numbers */
            i8 type[MATMUL_OPERANDS], activation, halves, method, banded;
            i8 bare; /* the sums are the results */
        } cpu;
    };
    matmul_axis axis[MATMUL_AXES]; /* of the batch, fastest first */
} matmul_args;

/* Which of `data` a kernel's operand is. */
TW_INLINE i64 matmul_source(const matmul_args *args, int slot) {
    return slot == MATMUL_A || slot == MATMUL_B ? args->side[slot - MATMUL_A].slot : slot;
}
