/* What the band planner tells its kernels. Lengths, strides and offsets are in bytes. */
#pragma once

#include "device/base.h"

#define BAND_WALK_FLAT 0 /* one run of bytes; a chunk may span rows */
#define BAND_WALK_ROWS 1 /* any strides; a chunk lies in one row */

#define BAND_LOAD_ALIGNED 0 /* x and out agree modulo 16 */
#define BAND_LOAD_SHIFTED 1 /* they do not */
#define BAND_LOAD_GATHER 2  /* x is strided along the row */
#define BAND_LOAD_NONE 3    /* in place, storing only the bytes that change */

#define BAND_LINE 128 /* the flat walk starts at a cache line */

#define BAND_MAX_AXES 17 /* a tensor's, and one more where a row is cut into pieces */

/* A GPU kernel declares only the axes that it uses, since a launch takes longer the more it has to copy. */
#ifndef BAND_AXES
#define BAND_AXES BAND_MAX_AXES
#endif

typedef struct band_axis {
    tw_divider size;
    i64 out, x, keep,
        chunk; /* what one step adds to each offset, to the kept range and to the chunk in the row */
} band_axis;

typedef struct band_args {
    char *out;
    const char *x;
    u32 fill[4]; /* the fill of any 16 bytes that are aligned to 16 */
    i64 work;    /* chunks on the GPU; on the CPU, bytes in the flat walk and pieces of rows in the other */
    i64 tasks, work_per_task; /* a GPU task is one turn of a block */
    i64 first_wave;           /* the tasks that may start before the previous kernel ends */
    i64 flat_bytes, row_bytes;
    i64 keep_begin, keep_end;
    i64 x_begin, x_end; /* what may be read */
    i64 out_step, x_step;
    tw_divider
        run; /* flat: row_bytes. Rows: the chunks of a row that are taken before the first axis moves */
    i32 size, axes, in_place;

    i32 folded;                /* tasks are taken from both ends in turn */
    band_axis axis[BAND_AXES]; /* fastest first */
} band_args;
