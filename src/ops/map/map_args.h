/* What the map planners tell their kernels. Strides and offsets are in elements. */
#pragma once

#include "device/base.h"

/* Operand slots. */
#define MAP_OUT 0
#define MAP_A 1
#define MAP_B 2
#define MAP_OPERANDS 3

/* X(NAME, name), in the order of the operator table. map_device.h has their arithmetic. */
#define MAP_OPERATIONS(X) X(ADD, add) X(SUB, sub) X(MUL, mul) X(DIV, div)
#define MAP_ENUMERATOR(NAME, name) MAP_##NAME,
enum { MAP_OPERATIONS(MAP_ENUMERATOR) };

#define MAP_NUMBER (-1) /* the type of an operand that is an argument, not a tensor */

/* How the GPU reaches the elements of a pack. */
#define MAP_FLAT 0    /* dense in out's order, and aligned as out is */
#define MAP_SHIFTED 1 /* dense in out's order */
#define MAP_ROW 2     /* an aligned run of a row */
#define MAP_SPLAT 3   /* one element for the whole pack */
#define MAP_GATHER 4  /* one by one */
#define MAP_TILE 5    /* along the second axis, through shared memory */

enum {
    MAP_TILE_THREADS = 256,
    MAP_CPU_BYTES = 16384, /* of a patch */
    MAP_CPU_RUN = 16       /* the fewest elements that go in vectors */
};

/* A tile's side, for inputs of these types, and the bytes of its rows. The padding spreads a column over the
 * banks. */
#define MAP_TILE_SIDE(a, b) (TW_SIZE(a) > 4 || TW_SIZE(b) > 4 ? 32 : 64)
#define MAP_TILE_PITCH(side, type) ((side) * TW_SIZE(type) + (TW_SIZE(type) > 4 ? TW_SIZE(type) : 4))

#define MAP_MAX_AXES 16
#ifndef MAP_AXES /* see BAND_AXES */
#define MAP_AXES MAP_MAX_AXES
#endif

typedef struct map_axis {
    tw_divider size;
    i64 stride[MAP_OPERANDS];
} map_axis;

typedef struct map_args {
    char *data[MAP_OPERANDS];
    u32 number[4];
    i64 count, tasks;
    i64 extent[2]; /* in tiles and patches: the first two axes' true sizes */
    i32 axes;
    union {
        struct {
            i64 first_wave, ends_task;
            i32 lead; /* packs start this many elements before the first, which aligns them in `out` */
        } gpu;
        struct {
            i64 patches_per_task;
            i32 patch[2];
            i8 inner_axes; /* after axis 0, but walked before it */
            i8 op, common, direct, type[MAP_OPERANDS], transposed[MAP_OPERANDS];
        } cpu;
    };
    map_axis axis[MAP_AXES]; /* out's fastest first */
} map_args;

/* Whether converting from one type to another can change a value that their arithmetic would have kept. */
#define MAP_ROUNDS(from, to) ((from) != (to) && (from) != TW_T_BOOL && TW_SIZE(to) < 4)
