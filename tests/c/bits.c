/* The same bits on every run. */
#include "harness.h"

#include <stdlib.h>
#include <string.h>

/* The bits of one problem's result, in a context with this many CPU threads. */
static unsigned char *result_of(const char *line, int threads, size_t *bytes) {
    tw_context *shared = context;
    const tw_context_options options = {.size = sizeof options, .cpu_threads = threads};
    if (device.type == TW_CPU) CHECK_OK(tw_context_create(&options, &context));
    tw_problem *problem = NULL;
    tw_plan *plan = plan_line(line, NULL, NULL, &problem);
    trial t;
    CHECK(trial_create(&t, context, problem, device, 3));
    unsigned char *result = malloc(*bytes = t.buffers[0].bytes);
    CHECK_OK(tw_copy(context, device, t.buffers[0].device, t.buffers[0].before, *bytes));
    CHECK_OK(tw_plan_run(plan, t.data, NULL));
    CHECK_OK(tw_copy(context, device, result, t.buffers[0].device, *bytes));
    trial_destroy(&t);
    tw_plan_destroy(plan);
    tw_problem_destroy(problem);
    if (device.type == TW_CPU) tw_context_destroy(context);
    context = shared;
    return result;
}

void check_same_bits(const char *line) {
    size_t bytes = 0;
    unsigned char *first = result_of(line, 1, &bytes);
    for (int threads = 2; threads < 8; threads += 5) {
        unsigned char *again = result_of(line, threads, &bytes);
        CHECK_THAT(first && again && memcmp(first, again, bytes) == 0, "%s", line);
        free(again);
    }
    free(first);
}
