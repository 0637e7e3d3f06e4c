/* What the Hopper kernel's planner and its cost model share. `v` is a schedule's values by knob. */
#pragma once

#include "ops/matmul/matmul_maps.h"

/* What is the same for every schedule of a problem. */
typedef struct hopper_job {
    matmul_search *search;
    int held_size, planes;
    bool carries; /* see MATMUL_CARRIES */
    bool engine_stores;
    int64_t copy_bytes;
    int64_t skew[2]; /* of the sides as the engine reads them */
    double copy_cycles, memory_cycles, written_cycles, read_cycles[2], result_cost;
} hopper_job;

/* Fills in the job's costs. */
void tw_hopper_price_job(hopper_job *j);
matmul_price tw_hopper_price(const hopper_job *j, const tw_config *c, int shared_bytes);
/* The cycles that a tile's instructions take at the least: however it is split, or with `whole`, unsplit and
 * shared as `v` says. */
double tw_hopper_least_cycles(const hopper_job *j, const int *v, bool whole);

/* That work on one unit. */
static inline int tw_hopper_blocks(const int *v) {
    return tw_matmul_sharers(v, 0) * tw_matmul_sharers(v, 1);
}

static inline int tw_hopper_cluster(const int *v) {
    return v[KNOB_JOIN] == JOIN_CLUSTER ? v[KNOB_SPLIT] : tw_hopper_blocks(v);
}

/* A cluster lies within one group of up to 18 multiprocessors, so larger ones leave some of them idle. The
 * groups of a chip with 132 are known; of others, less is assumed. */
static inline int tw_hopper_processors(const tw_target *target, int cluster) {
    const int all = target->processors, known = cluster % 4 == 0 ? 120 : cluster == 3 ? 111 : 99;
    return (int)tw_max((cluster <= 2 ? all : all == 132 ? known : all * 3 / 4) / cluster, 1) * cluster;
}
