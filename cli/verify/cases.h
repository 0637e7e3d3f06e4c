/* Small problems that between them reach every path of every planner. */
#pragma once

#include "trial.h"

/* Ended by NULL. */
extern const char *const self_test_cases[];

/* Parses, plans and verifies one problem. `config` may be NULL. */
bool verify_line(tw_context *context, tw_device device, const char *line, const char *config, uint64_t seed);
