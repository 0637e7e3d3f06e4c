#include "cases.h"

const char *const self_test_cases[] = {
    "triu float32 67x131 k=1 fill=-inf",
    "triu float16 3x45x37 k=-2 inplace=1",
    "tril int8 301x3x3 fill=-7",
    "band_part float32 3x2111 lower=0 upper=1100 inplace=1",
    "triu float32 3x2111.off1 k=1100 fill=2",
    "tril bfloat16 41x43.off1 k=3",
    "band_part float64 2x33x70.half lower=2 upper=5 fill=nan",
    "band_part uint8 37x61.half.off3 lower=9 upper=-1",
    "triu int16 3x2x5x9x24@2600,1250,240,24,1",
    "triu bool 3x2x5x9x21@2600,1250,240,24,1 fill=1",
    "tril int32 3x2x5x9x21@2600,1250,240,24,1 inplace=1",
    "triu float8_e4m3fn 70x50.T out=70x50 fill=0.3",
    "triu float16 70x50.T out=70x50",
    "tril float32 70x50@-50,-1 k=4",
    "tril complex64 19x23@0,0 fill=1-2j",
    "triu complex128 19x23.T out=19x23",
    "triu int8 2x3x21x22@1500,480,1,21 out=2x3x21x22",
    "triu int16 2x3x21x22@1500,480,1,21 out=2x3x21x22",
    "triu int32 2x3x21x22@1500,480,1,21 out=2x3x21x22",
    "triu int64 2x3x21x22@1500,480,1,21 out=2x3x21x22",
    "triu complex128 2x3x21x22@1500,480,1,21 out=2x3x21x22",
    "band_part float32 2x3x17x19@969,1,57,3 lower=1 upper=1",
    "triu uint16 20x30 out=20x30@90,3",
    NULL,
};

bool verify_line(tw_context *context, tw_device device, const char *line, const char *config, uint64_t seed) {
    tw_problem *problem = NULL;
    tw_plan *plan = NULL;
    trial t = {0};
    const tw_plan_options options = {sizeof options, config, NULL};
    const bool ok = verify_ok(tw_problem_parse(line, &problem)) &&
                    verify_ok(tw_plan_create(context, problem, device, &options, &plan)) &&
                    trial_create(&t, context, problem, device, seed) && trial_verify(&t, plan);
    trial_destroy(&t);
    tw_plan_destroy(plan);
    tw_problem_destroy(problem);
    return ok;
}
