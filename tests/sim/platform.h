/* The simulator's side of the platform.h of src/device/cuda and src/device/hip. */
#pragma once

#include "device/floats.h"
#include "machine.h"

#include <assert.h>

#define TW_COPIES_IN_BACKGROUND (TW_WARP == 32)

#define TW_KERNEL(name, args_type, max_threads)                                                              \
    static void name(args_type args);                                                                        \
    SIM_EXPORT void sim_entry(const void *args) {                                                            \
        assert(tw_threads() <= (max_threads));                                                               \
        name(*(const args_type *)args);                                                                      \
    }                                                                                                        \
    static void name(const args_type args)
#define TW_ROOMY_KERNEL TW_KERNEL

typedef struct tw_chunk {
    _Alignas(16) u32 word[4];
} tw_chunk;

TW_INLINE u32 tw_thread(void) {
    return sim_here()->thread;
}
TW_INLINE u32 tw_threads(void) {
    return sim_here()->threads;
}
TW_INLINE u32 tw_block(void) {
    return sim_here()->block;
}
TW_INLINE u32 tw_blocks(void) {
    return sim_here()->blocks;
}

TW_INLINE void tw_await_stream(void) {
    sim_here()->awaited = true;
}

TW_INLINE u64 tw_ballot(bool vote) {
    return sim_ballot(vote);
}

TW_INLINE u32 tw_shuffle(u32 value, u32 lane) {
    return sim_shuffle(value, lane);
}

TW_INLINE char *tw_shared(void) {
    return sim_shared(sim_here()->rank);
}
TW_INLINE void tw_barrier(void) {
    sim_block_barrier();
}
TW_INLINE void tw_warp_barrier(void) {
    sim_ballot(true);
}
TW_INLINE void tw_admit_next_step(void) {}

TW_INLINE void tw_start_copy(tw_chunk *to, const char *from) {
    *to = *(const tw_chunk *)from;
}
TW_INLINE void tw_start_copy_or_clear(char *to, const char *from, int bytes, bool copies) {
    if (bytes == 16) *(tw_chunk *)to = copies ? *(const tw_chunk *)from : (tw_chunk){{0}};
    if (bytes == 8) *(u64 *)to = copies ? *(const u64 *)from : 0;
    if (bytes == 4) *(u32 *)to = copies ? *(const u32 *)from : 0;
}
TW_INLINE void tw_await_copies(void) {}
TW_INLINE void tw_close_copies(void) {}
#define TW_AWAIT_COPIES_BUT(batches) tw_await_copies()

/* A box holds the bytes that it has ever received. Each use of one box is for the same number. */
TW_INLINE void tw_open_mailboxes(u64 *boxes, int count) {
    for (int b = 0; b < count && tw_thread() == 0; b++)
        boxes[b] = 0;
    sim_cluster_barrier();
}

TW_INLINE void tw_send(u32 rank, u64 *box, u32 *place, u32 value) {
    sim_yield();
    *(u32 *)(sim_shared(rank) + ((char *)place - tw_shared())) = value;
    *(u64 *)(sim_shared(rank) + ((char *)box - tw_shared())) += sizeof value;
}

TW_INLINE void tw_receive(const u64 *box, u32 use, u32 bytes) {
    while (*(const volatile u64 *)box < (use + 1UL) * bytes)
        sim_yield();
    assert(*box == (use + 1UL) * bytes);
}

TW_INLINE u32 tw_count_up(u32 *counter) {
    assert(sim_here()->awaited);
    return (*counter)++;
}

TW_INLINE void tw_publish(u64 *to, u64 value) {
    sim_yield();
    *to = value;
}

TW_INLINE u64 tw_poll(const u64 *from) {
    sim_yield();
    return *from;
}

/* It reads, so that AddressSanitizer checks the address. */
TW_INLINE void tw_prefetch(const char *from) {
    (void)*(const volatile char *)from;
}
TW_INLINE void tw_keep(const u32 *word) {
    (void)word;
}

TW_INLINE float tw_widen_one(u32 code, int type) {
    return tw_widen(code, type);
}
TW_INLINE u32 tw_narrow_two(float low, float high, int type) {
    return tw_narrow(low, type) | tw_narrow(high, type) << 8 * TW_SIZE(type);
}

TW_INLINE u32 tw_mulhi32(u32 a, u32 b) {
    return (u32)((u64)a * b >> 32);
}
TW_INLINE u64 tw_mulhi64(u64 a, u64 b) {
    return (u64)((unsigned __int128)a * b >> 64);
}
TW_INLINE u32 tw_funnel(u32 low, u32 high, u32 bits) {
    return (u32)(((u64)high << 32 | low) >> bits);
}

TW_INLINE u32 tw_shift_left(u32 value, u32 bits) {
    return bits < 32 ? value << bits : 0;
}

/* UndefinedBehaviorSanitizer checks the alignment. */
TW_INLINE tw_chunk tw_load_chunk(const char *from) {
    assert(sim_here()->awaited);
    return *(const tw_chunk *)from;
}

TW_INLINE void tw_store_chunk(char *to, tw_chunk c) {
    assert(sim_here()->awaited);
    ++*sim_chunks_stored();
    *(tw_chunk *)to = c;
}

TW_INLINE void tw_store_chunk_if(bool wanted, char *to, tw_chunk c) {
    if (wanted) tw_store_chunk(to, c);
}
