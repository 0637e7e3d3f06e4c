/* What a kernel needs from an AMD GPU: see cuda/platform.h. It has no clusters, no overlap between kernels
 * and no copies that bypass the registers. */
#pragma once

#include "device/floats.h"

#define TW_WARP 64
#define TW_COPIES_IN_BACKGROUND 0

/* The body reads its arguments where the launch put them. Given the parameter itself, the compiler copies it
 * to each thread's scratch memory once it has many uses. */
#define TW_KERNEL(name, args_type, max_threads)                                                              \
    TW_INLINE void name##_body(const args_type &args);                                                       \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, max_threads))) void name(args_type) {   \
        name##_body(*(const args_type *)__builtin_amdgcn_kernarg_segment_ptr());                             \
    }                                                                                                        \
    TW_INLINE void name##_body(const args_type &args)
#define TW_ROOMY_KERNEL TW_KERNEL

typedef struct alignas(16) tw_chunk {
    u32 word[4];
} tw_chunk;

typedef u32 tw_four_words __attribute__((vector_size(16)));

TW_INLINE u32 tw_thread(void) {
    return __builtin_amdgcn_workitem_id_x();
}
TW_INLINE u32 tw_threads(void) {
    return __builtin_amdgcn_workgroup_size_x();
}
TW_INLINE u32 tw_block(void) {
    return __builtin_amdgcn_workgroup_id_x();
}
/* AMD's grid is counted in threads. */
TW_INLINE u32 tw_blocks(void) {
    return __builtin_amdgcn_grid_size_x() / tw_threads();
}

TW_INLINE void tw_await_stream(void) {}
TW_INLINE void tw_admit_next_step(void) {}
TW_INLINE void tw_prefetch(const char *) {}

TW_INLINE u64 tw_ballot(bool vote) {
    return __builtin_amdgcn_ballot_w64(vote);
}

/* The instruction names a lane by the byte address of its word. */
TW_INLINE u32 tw_shuffle(u32 value, u32 lane) {
    return (u32)__builtin_amdgcn_ds_bpermute((int)(lane % TW_WARP * 4), (int)value);
}

TW_INLINE char *tw_shared(void) {
    extern __attribute__((shared)) tw_chunk tw_shared_chunks[];
    return (char *)tw_shared_chunks;
}

/* Neither kind of barrier orders memory by itself. */
TW_INLINE void tw_barrier(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

TW_INLINE void tw_warp_barrier(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

TW_INLINE tw_chunk tw_load_chunk(const char *from) {
    return __builtin_bit_cast(tw_chunk, *(const tw_four_words *)from);
}

TW_INLINE void tw_store_chunk(char *to, tw_chunk c) {
    *(tw_four_words *)to = __builtin_bit_cast(tw_four_words, c);
}

TW_INLINE void tw_store_chunk_if(bool wanted, char *to, tw_chunk c) {
    if (wanted) tw_store_chunk(to, c);
}

TW_INLINE void tw_start_copy(tw_chunk *to, const char *from) {
    tw_store_chunk((char *)to, tw_load_chunk(from));
}

TW_INLINE void tw_start_copy_or_clear(char *to, const char *from, int bytes, bool copies) {
    for (int b = 0; b < bytes; b += 4)
        *(u32 *)(to + b) = copies ? *(const u32 *)(from + b) : 0;
}

TW_INLINE void tw_await_copies(void) {}
TW_INLINE void tw_close_copies(void) {}
#define TW_AWAIT_COPIES_BUT(batches) tw_await_copies()

/* The agent is the whole GPU. From gfx942 on its dies have an L2 each, and this scope reaches past them. */
TW_INLINE u32 tw_count_up(u32 *counter) {
    return __hip_atomic_fetch_add(counter, 1U, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

TW_INLINE void tw_publish(u64 *to, u64 value) {
    __hip_atomic_store(to, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

TW_INLINE u64 tw_poll(const u64 *from) {
    return __hip_atomic_load(from, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

TW_INLINE void tw_keep(u32 *word) {
    asm volatile("" : "+v"(*word));
}

TW_INLINE u32 tw_mulhi32(u32 a, u32 b) {
    return (u32)((u64)a * b >> 32);
}
TW_INLINE u64 tw_mulhi64(u64 a, u64 b) {
    return (u64)((unsigned __int128)a * b >> 64);
}

TW_INLINE u32 tw_shift_left(u32 value, u32 bits) {
    return bits < 32 ? value << bits : 0;
}

TW_INLINE u32 tw_funnel(u32 low, u32 high, u32 bits) {
    return __builtin_amdgcn_alignbit(high, low, bits);
}

/* Only float16 is converted in hardware: gfx942's float8 instructions are for other formats than ours. */
TW_INLINE float tw_widen_one(u32 code, int type) {
    if (type != TW_T_FLOAT16 && type != TW_T_E5M2) return tw_widen(code, type);
    return (float)__builtin_bit_cast(_Float16, (u16)(type == TW_T_E5M2 ? code << 8 : code));
}

/* The value's origin is hidden, or the compiler would fold the conversion into a multiply-add before it. */
TW_INLINE u32 tw_narrow_one(float value, int type) {
    if (type != TW_T_FLOAT16) return tw_narrow(value, type);
    asm("" : "+v"(value));
    return __builtin_bit_cast(u16, (_Float16)value);
}

TW_INLINE u32 tw_narrow_two(float low, float high, int type) {
    return tw_narrow_one(low, type) | tw_narrow_one(high, type) << 8 * TW_SIZE(type);
}
