#pragma once

#include "plan/problem.h"

struct tw_plan {
    tw_context *context;
    tw_device device;
    bool runnable; /* made for the device, not for a named target */
    tw_target target;
    tw_problem problem;
    tw_schedule schedule;
};
