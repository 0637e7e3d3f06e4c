/* What one small call costs from C, beside a bare launch of an empty kernel. */
#include "tilewright.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 500, ROUNDS = 101 };

#define DRIVER(name) ((__typeof__(name) *)dlsym(driver, #name))

static const char empty_kernel[] =
    ".version 7.0\n.target sm_80\n.address_size 64\n.visible .entry empty() { ret; }";

static tw_context *context;
static tw_tensor x, out;
static CUstream stream;
static CUfunction empty;
static __typeof__(&cuLaunchKernel) launch;

static int bare(void) {
    return (int)launch(empty, 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL);
}
static int triu(void) {
    return (int)tw_triu(context, &x, 0, &out, NULL, stream);
}

static const struct {
    const char *name;
    int (*call)(void);
} contenders[] = {{"cuLaunchKernel", bare}, {"tw_triu", triu}};

enum { CONTENDERS = sizeof contenders / sizeof contenders[0] };

static void require(int failure) {
    if (!failure) return;
    fprintf(stderr, "failed with %d: %s\n", failure, tw_last_error());
    exit(1);
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec * 1e-3;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void) {
    const tw_device gpu = {TW_CUDA, 0};
    require((int)tw_context_create(NULL, &context));
    x = out = tw_dense(NULL, TW_FLOAT32, gpu, 2, (int64_t[]){64, 64});
    require((int)tw_allocate(context, gpu, sizeof(float[64][64]), &x.data));
    require((int)tw_allocate(context, gpu, sizeof(float[64][64]), &out.data));

    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    CUcontext primary = NULL;
    CUmodule module = NULL;
    require((int)DRIVER(cuDevicePrimaryCtxRetain)(&primary, 0));
    require((int)DRIVER(cuCtxSetCurrent)(primary));
    require((int)DRIVER(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    require((int)DRIVER(cuModuleLoadData)(&module, empty_kernel));
    require((int)DRIVER(cuModuleGetFunction)(&empty, module, "empty"));
    launch = DRIVER(cuLaunchKernel);

    double times[CONTENDERS][ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        for (int c = 0; c < CONTENDERS; c++) {
            const double start = microseconds();
            for (int call = 0; call < CALLS; call++)
                require(contenders[c].call());
            times[c][round] = (microseconds() - start) / (double)CALLS;
            require((int)tw_synchronize(context, gpu, stream));
        }
    for (int c = 0; c < CONTENDERS; c++) {
        qsort(times[c], ROUNDS, sizeof(double), ascending);
        printf("%-16s %.2f us per call\n", contenders[c].name, times[c][ROUNDS / 2]);
    }
    return 0;
}
