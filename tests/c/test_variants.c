/* Every legal plan of every self-test case: run on a back end, or compiled for a GPU. */
#include "harness.h"

#include <string.h>

static tw_status verify(void *user, const tw_plan *plan) {
    trial *t = user;
    char line[512], config[256];
    tw_problem_print(t->problem, line, sizeof line);
    tw_plan_config(plan, config, sizeof config);
    CHECK_THAT(trial_verify(t, plan), "%s [%s]: %s", line, config, verify_error());
    return TW_OK;
}

void test_variants(void) {
    for (const char *const *line = self_test_cases; *line; line++) {
        tw_problem *problem = NULL;
        tw_plan *plan = plan_line(*line, NULL, NULL, &problem);
        trial t;
        if (CHECK_THAT(trial_create(&t, context, problem, device, 7), "%s", verify_error()))
            CHECK_OK(tw_plan_alternatives(plan, verify, &t));
        trial_destroy(&t);
        tw_plan_destroy(plan);
        tw_problem_destroy(problem);
    }
}

static tw_status compile(void *user, const tw_plan *plan) {
    (void)user;
    CHECK_OK(tw_plan_compile(plan));
    return TW_OK;
}

static void compile_line(const char *line) {
    tw_problem *problem = NULL;
    tw_plan *plan = plan_line(line, NULL, back_end, &problem);
    CHECK_OK(tw_plan_alternatives(plan, compile, NULL));
    tw_plan_destroy(plan);
    tw_problem_destroy(problem);
}

void test_compile(void) {
    for (const char *const *line = self_test_cases; *line; line++)
        compile_line(*line);
    compile_line("floor uint8 4096");
}
