/* The host as a device. */
#pragma once

#include "plan/schedule.h"

/* `threads` of 0 is OpenMP's current setting. */
void tw_cpu_target(int threads, tw_target *target);
void tw_cpu_describe(int threads, tw_device_info *info);
void tw_cpu_run(const tw_target *target, const tw_step *step, const void *args);
/* Linux lets a process use AMX only once it has asked. That can fail, and enlarges signal frames. */
bool tw_cpu_claim_amx(void);
const char *tw_cpu_name(void);
