/* What only Hopper has: the tensor copy engine, and wgmma, the asynchronous product of a warpgroup. That is
 * 64 by COLUMNS sums of inputs of the types A and B, which lie along the depth or not as A_ALONG and B_ALONG
 * say. Each warp holds 16 rows of the sums, laid out as in mma.h. */
#pragma once

#include "mma.h"

/* Only in a TW_ROOMY_KERNEL. */
#define TW_KEEP_REGISTERS(count) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count))
#define TW_TAKE_REGISTERS(count) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count))

/* True in one lane of the warp, all of which must call it. */
TW_INLINE bool tw_elect(void) {
    u32 elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}

/* A barrier of `threads` threads, with a number from 1 to 15, that also takes a vote. */
TW_INLINE bool tw_any_of(u32 barrier, u32 threads, bool vote) {
    u32 any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; bar.red.or.pred p, %1, %2, p; selp.u32 %0, 1, 0, p; }"
                 : "=r"(any)
                 : "r"(barrier), "r"(threads), "r"((u32)vote)
                 : "memory");
    return any;
}

TW_INLINE u32 tw_high_halves(u32 low, u32 high) {
    return __byte_perm(low, high, 0x7632);
}

/* Every thread calls it, after the signals are opened and before any is used. */
TW_INLINE void tw_publish_signals(bool to_cluster) {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    tw_barrier();
    if (to_cluster) asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

TW_INLINE void tw_signal(u64 *signal) {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(tw_shared_address(signal)) : "memory");
}

TW_INLINE void tw_signal_block(u64 *signal, u32 rank) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(tw_address_in_block(signal, rank))
                 : "memory");
}

/* Waits until the lap of this parity is complete. */
TW_INLINE void tw_await_signal(u64 *signal, u32 lap) {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }" ::
            "r"(tw_shared_address(signal)),
        "r"(lap)
        : "memory");
}

/* As tw_send(). */
TW_INLINE void tw_send_chunk(u32 rank, u64 *signal, tw_chunk *place, tw_chunk c) {
    asm volatile(
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%2, %3, %4, %5}, [%1];" ::
            "r"(tw_address_in_block(place, rank)),
        "r"(tw_address_in_block(signal, rank)), "r"(c.word[0]), "r"(c.word[1]), "r"(c.word[2]), "r"(c.word[3])
        : "memory");
}

TW_INLINE void tw_prefetch_map(const tw_tensor_map *map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

/* What lies outside the tensor arrives as zeros. `ranks` has a bit for each block of the cluster that gets
 * the box, or is 0 for this one alone. */
TW_INLINE void tw_load_box(char *to, const tw_tensor_map *map, const i32 at[4], u64 *signal, u32 ranks) {
#define TW_LOAD_BOX(multicast)                                                                               \
    "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes" multicast                  \
    " [%0], [%1, {%3, %4, %5, %6}], [%2]"
    asm volatile(
        "{ .reg .pred many; setp.ne.u16 many, %7, 0; @many " TW_LOAD_BOX(
            ".multicast::cluster") ", %7; @!many " TW_LOAD_BOX("") "; }" ::"r"(tw_shared_address(to)),
        "l"(map), "r"(tw_shared_address(signal)), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]),
        "h"((u16)ranks)
        : "memory");
}

/* What lies outside the tensor is dropped. One thread stores boxes and closes the batch. */
TW_INLINE void tw_store_box(const tw_tensor_map *map, const i32 at[4], const char *from) {
    asm volatile(
        "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5}], [%1];" ::"l"(map),
        "r"(tw_shared_address(from)), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3])
        : "memory");
}

TW_INLINE void tw_close_box_stores(void) {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/* The whole warp waits until the boxes that it stored have left shared memory. */
TW_INLINE void tw_await_box_reads(void) {
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    tw_warp_barrier();
}

/* Four 8 x 8 matrices of 16-bit elements, one from each word. Lane l gives row l % 8 of matrix l / 8. */
TW_INLINE void tw_store_matrices(char *row, tw_chunk c) {
    asm volatile(
        "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(tw_shared_address(row)),
        "r"(c.word[0]), "r"(c.word[1]), "r"(c.word[2]), "r"(c.word[3]));
}

/* Between a thread's stores to shared memory and handing that to the tensor cores or the copy engine. */
TW_INLINE void tw_show_engines(void) {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* A tile as a descriptor counts its address. */
TW_INLINE u32 tw_tile_base(const char *tile) {
    return (tw_shared_address(tile) & 0x3ffff) / 16;
}

/* PTX's matrix descriptor for `offset` bytes into a tile whose panels are `span` bytes wide. */
TW_INLINE u64 tw_describe_tile(u32 base, u32 offset, u32 span, u32 panel_bytes) {
    const u32 swizzle = span == 128 ? 1 : span == 64 ? 2 : 3;
    const u32 low = base + (offset / 16 | panel_bytes / 16 << 16);
    return low | (u64)(8 * span / 16 | swizzle << 30) << 32;
}

#if A == TW_T_INT8
typedef i32 tw_wgmma_sum;
#define TW_SUM "+r"
#define TW_WGMMA_FORM "k32.s32.s8.s8"
#define TW_WGMMA_FLAGS ""
#else
typedef float tw_wgmma_sum;
#define TW_SUM "+f"
#define TW_WGMMA_FLAGS ", 1, 1, " TW_TEXT(1 - A_ALONG) ", " TW_TEXT(1 - B_ALONG)
#if A == TW_T_FLOAT16
#define TW_WGMMA_FORM "k16.f32.f16.f16"
#elif TW_SIZE(A) > 1
#define TW_WGMMA_FORM "k16.f32.bf16.bf16"
#else
#undef TW_WGMMA_FLAGS
#define TW_WGMMA_FLAGS ", 1, 1"
#define TW_WGMMA_FORM "k32.f32." TW_JOIN(TW_FLOAT8_, A) "." TW_JOIN(TW_FLOAT8_, B)
#define TW_FLOAT8_9 "e4m3"
#define TW_FLOAT8_10 "e5m2"
#endif
#endif

/* The instruction names each of its sums. These are their operand numbers after the first, which is 3. */
#define TW_SUMS_16(X) X(4) X(5) X(6) X(7) X(8) X(9) X(10)
#define TW_SUMS_32(X) TW_SUMS_16(X) X(11) X(12) X(13) X(14) X(15) X(16) X(17) X(18)
#define TW_SUMS_48(X) TW_SUMS_32(X) X(19) X(20) X(21) X(22) X(23) X(24) X(25) X(26)
#define TW_SUMS_64(X) TW_SUMS_48(X) X(27) X(28) X(29) X(30) X(31) X(32) X(33) X(34)
#define TW_SUMS_80(X) TW_SUMS_64(X) X(35) X(36) X(37) X(38) X(39) X(40) X(41) X(42)
#define TW_SUMS_96(X) TW_SUMS_80(X) X(43) X(44) X(45) X(46) X(47) X(48) X(49) X(50)
#define TW_SUMS_112(X) TW_SUMS_96(X) X(51) X(52) X(53) X(54) X(55) X(56) X(57) X(58)
#define TW_SUMS_128(X) TW_SUMS_112(X) X(59) X(60) X(61) X(62) X(63) X(64) X(65) X(66)
#define TW_SUMS_144(X) TW_SUMS_128(X) X(67) X(68) X(69) X(70) X(71) X(72) X(73) X(74)
#define TW_SUMS_160(X) TW_SUMS_144(X) X(75) X(76) X(77) X(78) X(79) X(80) X(81) X(82)
#define TW_SUMS_176(X) TW_SUMS_160(X) X(83) X(84) X(85) X(86) X(87) X(88) X(89) X(90)
#define TW_SUMS_192(X) TW_SUMS_176(X) X(91) X(92) X(93) X(94) X(95) X(96) X(97) X(98)
#define TW_SUMS_208(X) TW_SUMS_192(X) X(99) X(100) X(101) X(102) X(103) X(104) X(105) X(106)
#define TW_SUMS_224(X) TW_SUMS_208(X) X(107) X(108) X(109) X(110) X(111) X(112) X(113) X(114)
#define TW_SUMS_240(X) TW_SUMS_224(X) X(115) X(116) X(117) X(118) X(119) X(120) X(121) X(122)
#define TW_SUMS_256(X) TW_SUMS_240(X) X(123) X(124) X(125) X(126) X(127) X(128) X(129) X(130)
#define TW_SUM_NAME(n) ", %" #n
#define TW_SUM_OPERAND(n) , TW_SUM(sums[(n) - 3])

/* The compiler must not move or copy sums across the points where the tensor cores take and return them. */
TW_INLINE void tw_pin_sums(tw_wgmma_sum *sums, int count) {
    TW_UNROLL
    for (int n = 0; n < count; n++)
        asm volatile("" : TW_SUM(sums[n])::"memory");
}

/* A batch of products is opened, started and closed. The whole warpgroup calls these together. */
TW_INLINE void tw_open_products(tw_wgmma_sum *sums, int count) {
    tw_pin_sums(sums, count);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

TW_INLINE void tw_start_product(tw_wgmma_sum *sums, u64 a, u64 b, u32 adds) {
    asm volatile("{ .reg .pred adds; setp.ne.u32 adds, %2, 0; wgmma.mma_async.sync.aligned.m64n" TW_TEXT(
                     COLUMNS) TW_WGMMA_FORM
                 " {%3" TW_JOIN(TW_SUMS_, COLUMNS)(TW_SUM_NAME) "}, %0, %1, adds" TW_WGMMA_FLAGS "; }"
                 : "+l"(a), "+l"(b), "+r"(adds), TW_SUM(sums[0]) TW_JOIN(TW_SUMS_, COLUMNS)(TW_SUM_OPERAND));
}

TW_INLINE void tw_close_products(void) {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* For all but the latest batch. */
TW_INLINE void tw_await_earlier_products(void) {
    asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
}

TW_INLINE void tw_await_products(tw_wgmma_sum *sums, int count) {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    tw_pin_sums(sums, count);
}
