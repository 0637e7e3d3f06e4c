/* The choices that a planner makes by rule and that a user or a tuner can make instead. */
#pragma once

#include "core/text.h"
#include "tilewright.h"

enum { TW_MAX_KNOBS = 20, TW_MAX_KNOB_VALUES = 8, TW_UNSET = -1 };

/* A knob has positive `numbers`, or `names`, or an inclusive `range`; the value of a name is its index. */
typedef struct tw_knob {
    const char *name;
    int numbers[TW_MAX_KNOB_VALUES];
    const char *names[TW_MAX_KNOB_VALUES];
    int range[2];
} tw_knob;

typedef struct tw_config {
    int value[TW_MAX_KNOBS]; /* by knob, or TW_UNSET */
} tw_config;

enum { TW_CPU_KNOB_ISA, TW_CPU_KNOB_TASKS, TW_CPU_KNOB_GRAIN, TW_CPU_KNOB_BLOCK, TW_CPU_KNOB_SUMS };
extern const tw_knob tw_cpu_knobs[];

static inline void tw_config_clear(tw_config *config) {
    for (int k = 0; k < TW_MAX_KNOBS; k++)
        config->value[k] = TW_UNSET;
}

/* The knob's value at `index`, or TW_UNSET past the last. */
int tw_knob_value(const tw_knob *knob, int index);
tw_status tw_config_parse(const tw_knob *knobs, const char *text, tw_config *config);
/* Whether the first word of `text` names one of the knobs. */
bool tw_config_starts_with(const tw_knob *knobs, const char *text);
void tw_config_print(tw_text *text, const tw_knob *knobs, const tw_config *config);
