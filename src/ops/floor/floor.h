/* The yardstick: a kernel that only moves bytes. */
#pragma once

#include "cpu/isa.h"
#include "ops/floor/floor_args.h"
#include "plan/problem.h"

extern const tw_family tw_floor_family;

typedef void tw_floor_task(const void *args, int64_t task);
tw_floor_task TW_EACH_ISA(tw_floor_cpu);
