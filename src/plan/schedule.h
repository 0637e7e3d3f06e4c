/* What a planner returns: the kernels to run, their launch shapes, and their arguments less the addresses. */
#pragma once

#include "device/base.h"
#include "plan/config.h"
#include "plan/target.h"

enum { TW_MAX_PARAMETERS = 30, TW_MAX_STEPS = 3, TW_MAX_ARGS_BYTES = 2432 };

/* A GPU kernel's source file, and the macros that specialise it. */
typedef struct tw_kernel {
    const char *file, *entry;
    const char *parameters[TW_MAX_PARAMETERS];
} tw_kernel;

typedef struct tw_variant {
    const tw_kernel *kernel;
    int32_t value[TW_MAX_PARAMETERS]; /* 0 past the kernel's last parameter */
} tw_variant;

/* The tasks of a step are independent, and any thread may run any of them. */
typedef void (*tw_cpu_task)(const void *args, int64_t task);

typedef struct tw_step {
    int64_t blocks; /* or CPU tasks */
    int threads, shared_bytes;
    int cluster; /* blocks; 0 or 1 for none */
    tw_variant variant;
    tw_cpu_task task;
} tw_step;

/* A tensor of four axes for a GPU's copy engine, which moves boxes over the first two into swizzled panels.
 */
typedef struct tw_boxes {
    int slot;       /* whose memory it is in, or TW_SCRATCH */
    int64_t origin; /* bytes */
    size_t map_at;  /* in `args` */
    int element_size;
    uint64_t shape[4], steps[3]; /* fastest first; in bytes, from the second axis on */
    uint32_t box[2];
    bool encoded; /* by an earlier launch, so that only the address is new */
} tw_boxes;

enum { TW_SCRATCH = -1 };

typedef struct tw_schedule {
    tw_config forced, chosen;
    int steps;
    tw_step step[TW_MAX_STEPS];
    /* `args` opens with this many pointers, which a launch sets to each slot's address plus its origin. With
     * scratch memory, a tw_progress follows them. */
    int pointers;
    size_t scratch_bytes;
    int64_t origin[TW_MAX_OPERANDS];
    int maps; /* a launch encodes these into `args` too */
    tw_boxes boxes[3];
    _Alignas(16) char args[TW_MAX_ARGS_BYTES];
} tw_schedule;

void tw_schedule_clear(tw_schedule *schedule, const tw_config *forced);

/* The value of a knob: the forced one if there is one, else the planner's. */
static inline int tw_choose(tw_schedule *schedule, int knob, int64_t by_rule) {
    const int forced = schedule->forced.value[knob];
    return schedule->chosen.value[knob] = forced != TW_UNSET ? forced : (int)by_rule;
}

tw_status tw_choose_isa(tw_schedule *schedule, const tw_target *target, tw_isa *isa);
/* How many CPU tasks share work that is worth moving `bytes`; and how many of its `items` go into one. */
int64_t tw_choose_tasks(tw_schedule *schedule, const tw_target *target, int64_t bytes, int per_thread);
int64_t tw_items_per_task(tw_schedule *schedule, const tw_target *target, int64_t items, int64_t bytes);

/* Decides a knob of the values 32 and 64, for a kernel whose offsets and counts are at most `extent`. */
tw_status tw_choose_index(tw_schedule *schedule, int knob, int64_t extent, bool *wide);

tw_divider tw_make_divider(int64_t size, bool wide);
void tw_variant_print(tw_text *text, const tw_variant *variant);
