/* Sixteen bytes in registers, and sets of them as masks with one bit per byte. */
#pragma once

#include "device/index.h"

enum { TW_CHUNK = 16, TW_ALL_BYTES = 0xffff };

/* A distance in 32 bits: exact up to a megabyte either way, and at least that far beyond. */
TW_INLINE i32 tw_nearby(tw_index bytes) {
    return (i32)(WIDE ? tw_index_clamp(bytes, -(1 << 20), 1 << 20) : bytes);
}

/* The bytes from `begin` up to `end`, which may lie outside the chunk. */
TW_INLINE u32 tw_byte_range(i32 begin, i32 end) {
    return tw_shift_left(~0U, (u32)(begin > 0 ? begin : 0)) & ~tw_shift_left(~0U, (u32)(end > 0 ? end : 0)) &
           TW_ALL_BYTES;
}

/* `bytes` from `chosen`, the rest from `other`. */
TW_INLINE tw_chunk tw_blend(u32 bytes, tw_chunk chosen, tw_chunk other) {
    TW_UNROLL
    for (int w = 0; w < 4; w++) {
        /* The first product moves bit n of the four to bit 8n; the second widens each to a byte. */
        const u32 mask = ((bytes >> 4 * w & 15) * 0x00204081U & 0x01010101U) * 0xffU;
        other.word[w] = (chosen.word[w] & mask) | (other.word[w] & ~mask);
    }
    return other;
}

/* Loads element `index` of the chunk, which holds zeros there, from an address aligned to `size`. */
TW_INLINE void tw_load_into(tw_chunk *chunk, int index, const char *from, int size) {
    const int at = index * size;
    if (size == 1) chunk->word[at / 4] |= (u32) * (const u8 *)from << at % 4 * 8;
    if (size == 2) chunk->word[at / 4] |= (u32) * (const u16 *)from << at % 4 * 8;
    if (size == 4) chunk->word[index] = *(const u32 *)from;
    if (size == 8) {
        const u64 pair = *(const u64 *)from;
        chunk->word[at / 4] = (u32)pair;
        chunk->word[at / 4 + 1] = (u32)(pair >> 32);
    }
    if (size == 16) *chunk = tw_load_chunk(from);
}

/* Reads `bytes` and no others. For the two ends of a tensor: it is short, not fast. */
TW_INLINE tw_chunk tw_load_bytes(const char *from, u32 bytes) {
    tw_chunk chunk = {{0, 0, 0, 0}};
    TW_UNROLL
    for (int b = 0; b < TW_CHUNK; b++)
        if (bytes >> b & 1) tw_load_into(&chunk, b, from + b, 1);
    return chunk;
}

/* From any address. Reads whole words, so up to three bytes more on either side. */
TW_INLINE tw_chunk tw_load_shifted(const char *from) {
    const u32 skew = (u32)(u64)from & 3;
    const u32 *words = (const u32 *)(from - skew);
    const u32 loaded[5] = {words[0], words[1], words[2], words[3], skew ? words[4] : 0};
    tw_chunk chunk;
    TW_UNROLL
    for (int w = 0; w < 4; w++)
        chunk.word[w] = tw_funnel(loaded[w], loaded[w + 1], skew * 8);
    return chunk;
}

/* Writes `bytes` and no others, to an address aligned to 16. */
TW_INLINE void tw_store_bytes(char *to, tw_chunk chunk, u32 bytes) {
    if (bytes == TW_ALL_BYTES) {
        tw_store_chunk(to, chunk);
        return;
    }
    TW_UNROLL
    for (int half = 0; half < 2; half++)
        if ((bytes >> 8 * half & 0xff) == 0xff) {
            ((u64 *)to)[half] = chunk.word[2 * half] | (u64)chunk.word[2 * half + 1] << 32;
            bytes &= ~(0xffU << 8 * half);
        }
    TW_UNROLL
    for (int w = 0; w < 4; w++)
        if ((bytes >> 4 * w & 15) == 15) {
            ((u32 *)to)[w] = chunk.word[w];
            bytes &= ~(15U << 4 * w);
        }
    if (!bytes) return;
    TW_UNROLL
    for (int b = 0; b < TW_CHUNK; b += 2) {
        const u32 pair = bytes >> b & 3, value = chunk.word[b / 4] >> b % 4 * 8;
        if (pair == 3) *(u16 *)(to + b) = (u16)value;
        if (pair == 1) *(u8 *)(to + b) = (u8)value;
        if (pair == 2) *(u8 *)(to + b + 1) = (u8)(value >> 8);
    }
}
