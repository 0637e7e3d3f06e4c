/* The GPU planner. Each kernel lists the schedules that it could run and prices them; the cheapest legal one
 * is taken. A schedule is a value for each knob that its kernel has. Costs are in cycles of a multiprocessor.
 */
#pragma once

#include "core/integer.h"
#include "ops/matmul/matmul.h"

enum {
    KNOB_KERNEL,
    KNOB_STRATEGY,
    KNOB_ROWS,
    KNOB_COLUMNS,
    KNOB_DEPTH,
    KNOB_WARPS_M,
    KNOB_WARPS_N,
    KNOB_TEAMS,
    KNOB_SHARE,
    KNOB_STORE,
    KNOB_STAGES,
    KNOB_LANES,
    KNOB_SPLIT,
    KNOB_JOIN,
    KNOB_INDEX,
    KNOB_SEED_WARPS,
    KNOB_SEED_TILES,
    KNOB_SEED_K_TILES,
    KNOB_SEED_K
};
enum { KERNEL_HOPPER, KERNEL_PORTABLE, KERNEL_DOTS };
enum { STRATEGY_MODEL, STRATEGY_SEEDED };
enum { SHARE_NONE, SHARES = 8 };
enum { STORE_THREADS, STORE_TMA };
enum { JOIN_SCRATCH, JOIN_CLUSTER };

/* What a schedule comes to. `obstacle` says why it cannot run, or is NULL. */
typedef struct matmul_price {
    const char *obstacle;
    double cycles;
    double waves;      /* units for each multiprocessor */
    double shareable;  /* the cycles that blocks might save by sharing their loads */
    const char *bound; /* what limits it most */
} matmul_price;

typedef struct matmul_search {
    const tw_target *target;
    const tw_config *forced;
    matmul_shape shape;
    const tw_instruction *instruction; /* the portable kernel's; NULL for fused multiply-adds */
    tw_offer offer;                    /* if set, it gets a wider list */
    void *user;
    int legal;
    tw_config best;
    matmul_price price; /* of the best; or the first obstacle met */
} matmul_search;

/* Unlike fmax, fmin and ceil, these are never calls. */
static inline double tw_more(double a, double b) {
    return a > b ? a : b;
}
static inline double tw_less(double a, double b) {
    return a < b ? a : b;
}
static inline double tw_whole(double a) {
    return a < 0x1p52 ? (double)(int64_t)(a + (1 - 0x1p-20)) : a;
}

/* Sets a knob of a candidate: to its forced value, or else to `by_rule`. */
static inline int tw_matmul_set(const matmul_search *s, tw_config *c, int knob, int64_t by_rule) {
    return c->value[knob] = s->forced->value[knob] != TW_UNSET ? s->forced->value[knob] : (int)by_rule;
}

/* Steps a knob through `count` values, or once through its forced one: `for (int n = 0; next(..., &n);)`. */
static inline bool tw_matmul_next(const matmul_search *s, tw_config *c, int knob, const int *values,
                                  int count, int *index) {
    if (*index >= (s->forced->value[knob] != TW_UNSET ? 1 : count)) return false;
    tw_matmul_set(s, c, knob, values[(*index)++]);
    return true;
}

/* The blocks of a cluster that have the same tile of a side. Each loads a part of it for them all. */
static inline int tw_matmul_sharers(const int *v, int side) {
    static const int by_share[SHARES][2] = {{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {4, 2}, {2, 4}};
    return v[KNOB_SHARE] > SHARE_NONE ? by_share[v[KNOB_SHARE]][side] : 1;
}

void tw_matmul_consider(matmul_search *s, const tw_config *c, matmul_price price);

/* Each considers its kernel's schedules. */
void tw_matmul_search_hopper(matmul_search *s), tw_matmul_search_portable(matmul_search *s),
    tw_matmul_search_dots(matmul_search *s), tw_matmul_search_seeded(matmul_search *s);
/* Completes and considers a portable schedule whose tile and warps are set. */
void tw_matmul_consider_portable(matmul_search *s, tw_config *c);

/* Each adds the steps of s->best that come before the slices are joined. */
void tw_matmul_add_hopper(const matmul_search *s, tw_schedule *schedule),
    tw_matmul_add_portable(const matmul_search *s, tw_schedule *schedule),
    tw_matmul_add_dots(const matmul_search *s, tw_schedule *schedule);
/* The step that recomputes the Hopper kernel's units in doubt, and the step that adds up slices. */
void tw_matmul_add_redo(const matmul_search *s, tw_schedule *schedule),
    tw_matmul_add_join(const matmul_search *s, tw_schedule *schedule);

/* ---- matmul_units.c: what the kernels have in common ---- */

/* How a schedule cuts the product. */
typedef struct matmul_units {
    int64_t rows, columns; /* of results in one */
    int64_t tiles[2], slices, steps, count;
} matmul_units;

matmul_units tw_matmul_units(const matmul_search *s, const tw_config *c);
/* Fills `splits` with the numbers of slices worth trying for `c`, so that `slots` blocks have work. */
int tw_matmul_splits(const matmul_search *s, const tw_config *c, int64_t slots, int splits[8]);
bool tw_matmul_is_wide(const matmul_search *s, const tw_config *c, const matmul_units *units);
/* Whether neighbouring blocks take neighbouring tiles of a row, and so read the same part of a tall side 0.
 */
bool tw_matmul_walks_rows(const matmul_search *s, const matmul_units *units);
/* Reading the inputs and writing the results once; and joining slices through scratch memory. */
double tw_matmul_memory_cycles(const matmul_search *s);
double tw_matmul_join_cycles(const matmul_search *s, const matmul_units *units);
/* The instructions that the epilogue takes for one result. */
double tw_matmul_result_cost(const matmul_search *s);

/* Sets the arguments that locate a unit, and reserves the partial sums. */
void tw_matmul_set_units(const matmul_search *s, tw_schedule *schedule);
/* Reserves scratch memory, and gives its offset. */
int64_t tw_matmul_reserve(tw_schedule *schedule, int64_t bytes);
/* How strips of `columns` results are stored. */
int tw_matmul_store(const matmul_search *s, const tw_config *c, int columns);

/* Every kernel's parameters start with these. */
#define MATMUL_PARAMETERS                                                                                    \
    "A", "B", "OUT", "COMPUTE", "BIAS", "RESIDUAL", "ACTIVATION", "HALVES", "BANDED", "STORE", "PAIRED",     \
        "AFFINE", "MATMUL_AXES", "WIDE"
/* Appends a step of `kernel`, with `own` as the values of its other parameters. */
tw_step *tw_matmul_add_step(const matmul_search *s, tw_schedule *schedule, const tw_kernel *kernel, int store,
                            const int *own, int count);
