/* Timing a plan over enough copies of its data that no cache helps. */
#pragma once

#include "verify/trial.h"

typedef struct rotation {
    const trial *original;
    const tw_plan *plan;
    int sets, calls;
    size_t pitch[TW_MAX_OPERANDS];
    char *blocks[TW_MAX_OPERANDS]; /* sets - 1 copies of each buffer */
} rotation;

/* rotation_destroy is needed whether or not this succeeds. */
bool rotation_create(rotation *r, const trial *original);
void rotation_destroy(rotation *r);
bool rotation_time(rotation *r, const tw_plan *plan, double *seconds);

/* The time of a plain streaming kernel with this traffic. */
bool time_floor(tw_context *context, tw_device device, uint64_t read, uint64_t written, double *seconds);
