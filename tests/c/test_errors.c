/* Bad input gets a status and a message that names the cause, and nothing is written. */
#include "harness.h"

#include <math.h>
#include <string.h>

static float input[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, output[12];

static tw_tensor matrix(float *data) {
    return tw_dense(data, TW_FLOAT32, device, 2, (int64_t[]){3, 4});
}

/* Calls triu with one thing spoiled by `change`. */
#define CHECK_TRIU(change, status, words)                                                                    \
    do {                                                                                                     \
        tw_tensor x = matrix(input), out = matrix(output);                                                   \
        tw_band_options options = {.size = sizeof options};                                                  \
        (void)(change);                                                                                      \
        CHECK_ERROR(tw_triu(context, &x, 0, &out, &options, NULL), status, words);                           \
    } while (0)

static void bad_tensors(void) {
    CHECK_TRIU(x.rank = out.rank = 1, TW_ERROR_VALUE,
               "x has shape (3,), of rank 1; triu needs rank 2 or more");
    CHECK_TRIU(x.rank = 17, TW_ERROR_VALUE, "x has rank 17");
    CHECK_TRIU(x.rank = -1, TW_ERROR_VALUE, "x has rank -1");
    CHECK_TRIU(out.shape[1] = 3, TW_ERROR_VALUE, "out has shape (3, 3); it must have x's shape (3, 4)");
    CHECK_TRIU(out.dtype = TW_INT32, TW_ERROR_TYPE, "out has type int32; it must have x's type float32");
    CHECK_TRIU(x.dtype = TW_DTYPE_COUNT, TW_ERROR_TYPE, "x has dtype 17");
    CHECK_TRIU(x.device.type = TW_CUDA, TW_ERROR_VALUE, "x is on cuda:0 but out is on cpu");
    CHECK_TRIU(x.shape[0] = -3, TW_ERROR_VALUE, "negative");
    CHECK_TRIU(x.shape[0] = x.shape[1] = INT64_MAX, TW_ERROR_VALUE, "overflows");
    CHECK_TRIU(x.strides[0] = INT64_MIN, TW_ERROR_VALUE, "overflows");
    CHECK_TRIU(x.data = NULL, TW_ERROR_VALUE, "data is NULL");
    CHECK_TRIU(x.data = (char *)input + 2, TW_ERROR_VALUE, "aligned to 4 bytes");
    CHECK_TRIU(out.strides[0] = 0, TW_ERROR_VALUE, "strides (0, 1), so it may overlap itself");
    CHECK_TRIU(out.strides[0] = 3, TW_ERROR_VALUE, "overlap itself");
    CHECK_TRIU((x.device = out.device = (tw_device){TW_CUDA, 63}), TW_ERROR_UNAVAILABLE, "no ");
    const tw_tensor x = matrix(input), out = matrix(output);
    CHECK_ERROR(tw_triu(NULL, &x, 0, &out, NULL, NULL), TW_ERROR_VALUE, "context is NULL");
    CHECK_ERROR(tw_triu(context, NULL, 0, &out, NULL, NULL), TW_ERROR_VALUE, "x is NULL");
    CHECK_ERROR(tw_triu(context, &x, 0, NULL, NULL, NULL), TW_ERROR_VALUE, "out is NULL");
}

static void bad_options(void) {
    CHECK_TRIU(options.size = 0, TW_ERROR_VALUE, "options.size is 0");
    CHECK_TRIU(options.fill = tw_complex(1, 2), TW_ERROR_VALUE,
               "fill is 1.0+2.0j, which float32 cannot hold");
    CHECK_TRIU((x.dtype = out.dtype = TW_INT8, options.fill = tw_int(128)), TW_ERROR_VALUE,
               "128, which int8");
    CHECK_TRIU((x.dtype = out.dtype = TW_UINT8, options.fill = tw_int(-1)), TW_ERROR_VALUE,
               "-1, which uint8");
    CHECK_TRIU((x.dtype = out.dtype = TW_BOOL, options.fill = tw_int(2)), TW_ERROR_VALUE, "2, which bool");
    CHECK_TRIU((x.dtype = out.dtype = TW_INT32, options.fill = tw_real(0.5)), TW_ERROR_VALUE,
               "0.5, which int32");
    CHECK_TRIU((x.dtype = out.dtype = TW_INT32, options.fill = tw_real(NAN)), TW_ERROR_VALUE,
               "nan, which int32");
    CHECK_TRIU((x.dtype = out.dtype = TW_FLOAT8_E4M3, options.fill = tw_real(-INFINITY)), TW_ERROR_VALUE,
               "-inf, which float8");

    tw_context *other = NULL;
    struct {
        tw_context_options known;
        int64_t added_later;
    } newer = {{.size = sizeof newer}, 1};
    CHECK_ERROR(tw_context_create(&newer.known, &other), TW_ERROR_VALUE, "does not have");
    newer.added_later = 0;
    CHECK_OK(tw_context_create(&newer.known, &other));
    tw_context_destroy(other);
    newer.known.cpu_threads = -1;
    CHECK_ERROR(tw_context_create(&newer.known, &other), TW_ERROR_VALUE, "cpu_threads is -1");
}

static void bad_plans(void) {
    tw_problem *problem = NULL;
    tw_plan *plan = plan_line("triu int8 70000x70000.half", NULL, "sm_90", &problem), *other = NULL;
    CHECK_ERROR(tw_plan_run(plan, (void *[TW_MAX_OPERANDS]){output, input}, NULL), TW_ERROR_VALUE,
                "not for a device");
    static const char *const refused[][3] = {{"threads=100", "sm_90", "threads=64|128|256|512"},
                                             {"walk=flat", "sm_90", "needs a dense x"},
                                             {"index=32", "sm_90", "too narrow"},
                                             {"", "sm_1", "the targets are sm_80"}};
    for (int r = 0; r < TW_COUNT(refused); r++) {
        const tw_plan_options options = {sizeof options, refused[r][0], refused[r][1]};
        CHECK_ERROR(tw_plan_create(context, problem, device, &options, &other), TW_ERROR_VALUE,
                    refused[r][2]);
    }
    tw_plan_destroy(plan);
    tw_problem_destroy(problem);
}

void test_errors(void) {
    bad_tensors();
    bad_options();
    bad_plans();
    for (int n = 0; n < TW_COUNT(output); n++)
        CHECK(output[n] == 0);
}
