/* What the subcommands share. */
#pragma once

#include "tilewright.h"

enum { EXIT_USAGE = 2, MAX_CONFIGS = 64 };

typedef struct command {
    tw_context *context;
    tw_device device;
    char device_name[32];
    bool json, verify;
    const char *target;
    const char *configs[MAX_CONFIGS]; /* one NULL if none was given */
    int config_count;
    char **problems;
    int problem_count;
} command;

/* Each returns the exit status. */
int command_info(const command *c);
int command_run(const command *c);
int command_plan(const command *c);
int command_check(const command *c);

/* One JSON object on one line: the first member opens it and json_end closes it. */
void json_string(const char *key, const char *value);
void json_number(const char *key, double value);
void json_bool(const char *key, bool value);
void json_end(void);

/* Says why a problem failed, on standard error or as JSON. */
void report_failure(const command *c, const char *problem, const char *reason);
