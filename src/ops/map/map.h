/* The map family:
 *
 *     for each index of out:  out[index] = operation(a[index], b[index])
 *
 * with a and b broadcast, and either one a number. */
#pragma once

#include "core/axes.h"
#include "cpu/isa.h"
#include "ops/map/map_args.h"
#include "plan/problem.h"

/* Arguments. The number stands for the operand that is absent; `common` is a tw_dtype plus one, or 0 for
 * out's. */
enum { MAP_VALUE, MAP_COMMON };

extern const tw_family tw_map_family;
extern const tw_knob tw_map_knobs[];

static inline tw_dtype tw_map_common_type(const tw_problem *problem) {
    const int64_t named = problem->argument[MAP_COMMON].i;
    return named ? (tw_dtype)(named - 1) : problem->operand[TW_OUT].dtype;
}

tw_status tw_map_plan(const tw_problem *problem, const tw_target *target, tw_schedule *schedule);

typedef void tw_map_task(const void *args, int64_t task);
tw_map_task TW_EACH_BUILD(tw_map_cpu);
