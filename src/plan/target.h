/* What a planner knows of the hardware. */
#pragma once

#include "tilewright.h"

typedef enum tw_isa { TW_ISA_BASELINE, TW_ISA_AVX2, TW_ISA_AVX512 } tw_isa;

/* A warp's matrix instruction: m x n sums, k deep, at `rate` products a cycle on one multiprocessor. */
typedef struct tw_instruction {
    int dtype, m, n, k, rate;
} tw_instruction;

/* The first for inputs of `dtype` in a list that ends with a zeroed one, or NULL. */
const tw_instruction *tw_find_instruction(const tw_instruction *list, int dtype);

typedef struct tw_target {
    char name[16];
    bool gpu;
    int processors;                       /* multiprocessors, or CPU threads */
    tw_isa isa;                           /* the best that the CPU has */
    bool bfloat16_words, int8_words, amx; /* its AVX512-BF16, AVX512-VNNI and AMX */

    int generation; /* NVIDIA's compute capability times ten; 0 for AMD */
    int warp;
    int max_threads;      /* per block */
    int resident_threads; /* per multiprocessor */
    int max_shared;       /* bytes per block */
    int max_cluster;      /* blocks that can share their shared memory */
    int64_t cache_bytes;  /* L2 */
    int64_t max_blocks;   /* per launch */
    int64_t max_launch_threads;
    int outer_cache_mib;                /* AMD's Infinity Cache */
    int memory_rate;                    /* bytes a cycle for each multiprocessor */
    const tw_instruction *instructions; /* the preferred first */
    bool warpgroups;                    /* Hopper's wgmma and tensor copy engine */
} tw_target;

tw_status tw_target_named(const char *name, tw_target *target);
/* An NVIDIA GPU of any generation. The driver corrects the sizes from the device itself. */
tw_target tw_target_nvidia(int generation);

static inline tw_device_type tw_target_device(const tw_target *target) {
    return !target->gpu ? TW_CPU : target->generation ? TW_CUDA : TW_HIP;
}

static inline int64_t tw_resident_threads(const tw_target *target) {
    return (int64_t)target->processors * target->resident_threads;
}

/* How many blocks may be waiting in tw_await_stream() while the previous kernel runs. */
static inline int64_t tw_first_wave(const tw_target *target, int threads) {
    return target->generation >= 90 ? tw_resident_threads(target) >> __builtin_ctz((unsigned)threads) : 0;
}

/* The grid for `wanted` blocks' worth of work, for a kernel that strides over what does not fit. */
int64_t tw_bounded_grid(const tw_target *target, int64_t wanted, int threads);
