/* The way of a call: gather the operands, check, resolve overlaps, plan, launch. */
#pragma once

#include "plan/problem.h"
#include "runtime/context.h"

typedef struct tw_call {
    tw_problem problem;
    tw_device device; /* `out`'s */
    char *data[TW_MAX_OPERANDS];
} tw_call;

/* Starts a call, with every argument 0. */
tw_status tw_call_begin(tw_call *call, int op, const tw_tensor *out);
tw_status tw_call_operand(tw_call *call, int slot, const tw_tensor *tensor);
/* Sets an argument of kind TW_ARGUMENT_OPTION, unless `value` is NULL. */
static inline void tw_call_option(tw_call *call, int argument, const tw_scalar *value) {
    if (!value) return;
    call->problem.argument[argument] = *value;
    call->problem.given |= 1U << argument;
}

tw_status tw_call_run(tw_context *context, tw_call *call, tw_stream stream);

/* Sets call->problem.in_place, and gives the inputs that share memory with an output in any other way. */
tw_status tw_call_overlaps(tw_call *call, uint32_t *tangled);
/* Writes the addresses into schedule->args, and runs the steps. */
tw_status tw_launch(const tw_site *site, tw_schedule *schedule, char *const data[TW_MAX_OPERANDS]);

/* The operators supply this: a problem that copies slot 1 to `out`. */
void tw_copy_problem(tw_problem *problem);
