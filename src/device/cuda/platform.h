/* What a kernel needs from an NVIDIA GPU. Each platform has a header of this name with the same functions. */
#pragma once

#include "device/floats.h"

#define TW_WARP 32
#define TW_COPIES_IN_BACKGROUND 1 /* see tw_start_copy() */

/* Opens the definition of a kernel, whose one parameter is named `args`. */
#define TW_KERNEL(name, args_type, max_threads)                                                              \
    extern "C" __global__ void __launch_bounds__(max_threads) name(const __grid_constant__ args_type args)

/* The same, with all the registers that one block can have. Otherwise the compiler saves them, by delaying
 * loads. */
#define TW_ROOMY_KERNEL(name, args_type, max_threads)                                                        \
    extern "C" __global__ void __launch_bounds__(max_threads, 1) name(const __grid_constant__ args_type args)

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

/* Admits the next kernel before that. Only for a step whose successor is the next step of the same call. */
TW_INLINE void tw_admit_next_step(void) {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/* A bit for each lane of the warp, all of which must call it. */
TW_INLINE u64 tw_ballot(bool vote) {
    return __ballot_sync(~0U, vote);
}

TW_INLINE u32 tw_shuffle(u32 value, u32 lane) {
    return __shfl_sync(~0U, value, (int)lane);
}

/* The block's shared memory, aligned for any swizzle. */
TW_INLINE char *tw_shared(void) {
    extern __shared__ __align__(1024) tw_chunk shared[];
    return (char *)shared;
}

TW_INLINE void tw_barrier(void) {
    __syncthreads();
}

TW_INLINE void tw_warp_barrier(void) {
    __syncwarp();
}

TW_INLINE u32 tw_shared_address(const void *pointer) {
    return (u32)__cvta_generic_to_shared(pointer);
}

/* From global to shared memory, bypassing registers. A thread's copies have landed after tw_await_copies().
 */
TW_INLINE void tw_start_copy(tw_chunk *to, const char *from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(tw_shared_address(to)), "l"(from)
                 : "memory");
}

TW_INLINE void tw_await_copies(void) {
    asm volatile("cp.async.wait_all;" ::: "memory");
}

/* 4, 8 or 16 aligned bytes. Reads nothing unless `copies`. */
TW_INLINE void tw_start_copy_or_clear(char *to, const char *from, int bytes, bool copies) {
#define TW_COPY(cache, size)                                                                                 \
    asm volatile("{ .reg .pred clears; setp.eq.u32 clears, %2, 0; cp.async." cache                           \
                 ".shared.global [%0], [%1], " size ", clears; }" ::"r"(tw_shared_address(to)),              \
                 "l"(from), "r"((u32)copies)                                                                 \
                 : "memory")
    if (bytes == 4) TW_COPY("ca", "4");
    if (bytes == 8) TW_COPY("ca", "8");
    if (bytes == 16) TW_COPY("cg", "16");
}

/* Ends a batch of copies. TW_AWAIT_COPIES_BUT waits for all batches but the latest few. */
TW_INLINE void tw_close_copies(void) {
    asm volatile("cp.async.commit_group;" ::: "memory");
}
#define TW_AWAIT_COPIES_BUT(batches) asm volatile("cp.async.wait_group %0;" ::"n"(batches) : "memory")

#if __CUDA_ARCH__ >= 900
/* A signal is an mbarrier. Its lap is complete after `count` signallers and all the bytes that they expect.
 */
TW_INLINE void tw_open_signal(u64 *signal, u32 count) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(tw_shared_address(signal)), "r"(count)
                 : "memory");
}

TW_INLINE void tw_signal_expecting(u64 *signal, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(tw_shared_address(signal)),
                 "r"(bytes)
                 : "memory");
}

/* Waits for the lap of this parity, whose bytes come from other blocks. */
TW_INLINE void tw_await_delivery(u64 *signal, u32 lap) {
    for (u32 done = 0; !done;)
        asm volatile("{ .reg .pred done; mbarrier.try_wait.parity.acquire.cluster.shared.b64 done, [%1], %2; "
                     "selp.u32 %0, 1, 0, done; }"
                     : "=r"(done)
                     : "r"(tw_shared_address(signal)), "r"(lap)
                     : "memory");
}

/* The same place in the shared memory of the cluster's block `rank`. */
TW_INLINE u32 tw_address_in_block(const void *pointer, u32 rank) {
    u32 address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(tw_shared_address(pointer)), "r"(rank));
    return address;
}

/* Mailboxes, for launches in clusters: each counts the bytes that other blocks store into this one's shared
 * memory. Unlike a cluster barrier, a delivery does not wait for global stores. Every thread opens them, and
 * returns once the whole cluster has. */
TW_INLINE void tw_open_mailboxes(u64 *boxes, int count) {
    for (int b = 0; b < count && tw_thread() == 0; b++)
        tw_open_signal(boxes + b, 1);
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/* Stores to `place` and counts in `box`, both taken in the cluster's block `rank`. */
TW_INLINE void tw_send(u32 rank, u64 *box, u32 *place, u32 value) {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %2, [%1];" ::"r"(
                     tw_address_in_block(place, rank)),
                 "r"(tw_address_in_block(box, rank)), "r"(value)
                 : "memory");
}

/* Every thread calls it. It waits for the box's next `bytes`; `use` counts the box's earlier deliveries. */
TW_INLINE void tw_receive(u64 *box, u32 use, u32 bytes) {
    if (tw_thread() == 0) tw_signal_expecting(box, bytes);
    tw_await_delivery(box, use & 1);
}
#endif

/* Words of global memory that blocks share while they run. Each access is atomic, and orders nothing else. */
TW_INLINE u32 tw_count_up(u32 *counter) {
    return atomicAdd(counter, 1);
}

TW_INLINE void tw_publish(u64 *to, u64 value) {
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
}

TW_INLINE u64 tw_poll(const u64 *from) {
    u64 value;
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
    return value;
}

/* Into L2, which is coherent, so this may come before tw_await_stream(). */
TW_INLINE void tw_prefetch(const char *from) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(from));
}

/* Hides a value's origin, so that the compiler keeps it and not the larger things that it computed from it.
 */
TW_INLINE void tw_keep(u32 *word) {
    asm volatile("" : "+r"(*word));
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

/* With no branch. */
TW_INLINE void tw_store_chunk_if(bool wanted, char *to, tw_chunk c) {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %5, 0; @p st.global.v4.u32 [%0], {%1, %2, %3, %4}; }" ::"l"(to),
        "r"(c.word[0]), "r"(c.word[1]), "r"(c.word[2]), "r"(c.word[3]), "r"((u32)wanted)
        : "memory");
}

/* tw_widen(), in hardware. */
TW_INLINE float tw_widen_one(u32 code, int type) {
    u16 half = (u16)(type == TW_T_E5M2 ? code << 8 : code);
#if __CUDA_ARCH__ >= 890
    if (type == TW_T_E4M3)
        asm("{ .reg .b32 pair; cvt.rn.f16x2.e4m3x2 pair, %0; cvt.u16.u32 %0, pair; }" : "+h"(half));
#else
    if (type == TW_T_E4M3) return tw_widen(code, type);
#endif
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return type == TW_T_BFLOAT16 ? tw_widen(code, type) : value;
}

/* tw_narrow() of two values, side by side. */
TW_INLINE u32 tw_narrow_two(float low, float high, int type) {
    u32 pair;
    if (type == TW_T_FLOAT16) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    if (type == TW_T_BFLOAT16) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    if (type >= TW_T_FLOAT16) return pair;
#if __CUDA_ARCH__ >= 890
    /* The instruction stops at the largest finite code. What should round past it takes the next code. */
    u16 codes;
    if (type == TW_T_E4M3)
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(codes) : "f"(high), "f"(low));
    else
        asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(codes) : "f"(high), "f"(low));
    const float limit = type == TW_T_E4M3 ? 0x1.d00002p8F : 61440.0F;
    return codes + (fabsf(low) >= limit ? 1U : 0U) + (fabsf(high) >= limit ? 256U : 0U);
#else
    return tw_narrow(low, type) | tw_narrow(high, type) << 8;
#endif
}
