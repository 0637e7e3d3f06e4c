/* What a kernel needs from an NVIDIA GPU. Each platform has a header of this name with the same functions. */
#pragma once

#include "device/base.h"

#define TW_WARP 32

/* Opens the definition of a kernel, whose one parameter is named `args`. */
#define TW_KERNEL(name, args_type, max_threads)                                                              \
    extern "C" __global__ void __launch_bounds__(max_threads) name(const __grid_constant__ args_type args)

typedef struct __align__(16) tw_chunk {
    u32 word[4];
} tw_chunk;

TW_INLINE u32 tw_thread(void) {
    return threadIdx.x;
}
TW_INLINE u32 tw_threads(void) {
    return blockDim.x;
}
TW_INLINE u32 tw_block(void) {
    return blockIdx.x;
}
TW_INLINE u32 tw_blocks(void) {
    return gridDim.x;
}

/* Every thread calls this before it touches global memory. From sm_90 on, a kernel is scheduled while the one
 * before it in the stream still runs, and waits here for that one's writes. It admits its own successor only
 * afterwards, so at most two kernels overlap. */
TW_INLINE void tw_await_stream(void) {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/* A bit for each lane of the warp, all of which must call it. */
TW_INLINE u64 tw_ballot(bool vote) {
    return __ballot_sync(~0U, vote);
}

TW_INLINE u32 tw_mulhi32(u32 a, u32 b) {
    return __umulhi(a, b);
}
TW_INLINE u64 tw_mulhi64(u64 a, u64 b) {
    return __umul64hi(a, b);
}

/* 0 from 32 bits on. */
TW_INLINE u32 tw_shift_left(u32 value, u32 bits) {
    return __funnelshift_lc(0, value, bits);
}

/* The low word of (high:low) >> bits, for bits below 32. */
TW_INLINE u32 tw_funnel(u32 low, u32 high, u32 bits) {
    return __funnelshift_r(low, high, bits);
}

/* Global memory, aligned to 16 bytes. */
TW_INLINE tw_chunk tw_load_chunk(const char *from) {
    tw_chunk c;
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(c.word[0]), "=r"(c.word[1]), "=r"(c.word[2]), "=r"(c.word[3])
                 : "l"(from)
                 : "memory");
    return c;
}

TW_INLINE void tw_store_chunk(char *to, tw_chunk c) {
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(c.word[0]), "r"(c.word[1]),
                 "r"(c.word[2]), "r"(c.word[3])
                 : "memory");
}
