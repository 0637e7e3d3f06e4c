/* Packs: up to 16 bytes of elements, held in a chunk as they are in memory. */
#pragma once

#include "device/chunk.h"
#include "device/number.h"

/* From an address aligned to `bytes`, which is a power of 2. */
TW_INLINE tw_chunk tw_load_pack(const char *from, int bytes) {
    tw_chunk pack = {{0, 0, 0, 0}};
    tw_load_into(&pack, 0, from, bytes);
    return pack;
}

/* Field `index` of a pack, in the low bits. */
TW_INLINE u64 tw_field(tw_chunk pack, int index, int size) {
    if (size == 8) return pack.word[2 * index] | (u64)pack.word[2 * index + 1] << 32;
    return pack.word[index * size / 4] >> index * size % 4 * 8;
}

TW_INLINE void tw_store_field(char *to, tw_chunk pack, int index, int size) {
    if (size == 1) *(u8 *)to = (u8)tw_field(pack, index, size);
    if (size == 2) *(u16 *)to = (u16)tw_field(pack, index, size);
    if (size == 4) *(u32 *)to = (u32)tw_field(pack, index, size);
    if (size == 8) *(u64 *)to = tw_field(pack, index, size);
    if (size == 16) tw_store_chunk(to, pack);
}

TW_INLINE void tw_store_pack(char *to, tw_chunk pack, int bytes) {
    tw_store_field(to, pack, 0, bytes);
}

/* One element, in global or shared memory. A complex one need only be aligned to its parts. */
TW_INLINE void tw_load_element(tw_chunk *pack, int index, const char *from, int type) {
    const int parts = type >= TW_T_COMPLEX64 ? 2 : 1, size = TW_SIZE(type) / parts;
    tw_load_into(pack, index * parts, from, size);
    if (parts == 2) tw_load_into(pack, index * 2 + 1, from + size, size);
}

TW_INLINE void tw_store_element(char *to, tw_chunk pack, int index, int type) {
    const int parts = type >= TW_T_COMPLEX64 ? 2 : 1, size = TW_SIZE(type) / parts;
    tw_store_field(to, pack, index * parts, size);
    if (parts == 2) tw_store_field(to + size, pack, index * 2 + 1, size);
}

TW_INLINE tw_number tw_unpack(tw_chunk pack, int index, int type) {
    const int part = tw_part_type(type), size = TW_SIZE(part);
    if (type != part)
        return tw_make(tw_decode(tw_field(pack, 2 * index, size), part),
                       tw_decode(tw_field(pack, 2 * index + 1, size), part));
    const u64 bits = tw_field(pack, index, size);
    if (tw_is_narrow_float(type))
        return tw_make((tw_part)tw_widen_one((u32)bits & (size == 1 ? 0xffU : 0xffffU), type), 0);
    return tw_make(tw_decode(bits, type), 0);
}

/* Into a field that holds zeros. */
TW_INLINE void tw_set_field(tw_chunk *pack, int index, int size, u64 bits) {
    pack->word[index * size / 4] |= (size < 4 ? (u32)bits & ((1U << size % 4 * 8) - 1) : (u32)bits)
                                    << index * size % 4 * 8;
    if (size == 8) pack->word[2 * index + 1] = (u32)(bits >> 32);
}

TW_INLINE tw_chunk tw_repack(const tw_number *values, int count, int type) {
    const int part = tw_part_type(type), size = TW_SIZE(part);
    tw_chunk pack = {{0, 0, 0, 0}};
    TW_UNROLL
    for (int e = 0; e < count; e++) {
        const tw_part real = tw_real_part(values[e]);
        if (type != part) {
            tw_set_field(&pack, 2 * e, size, tw_encode(real, part));
            tw_set_field(&pack, 2 * e + 1, size, tw_encode(tw_imag_part(values[e]), part));
        } else if (!tw_is_narrow_float(type)) {
            tw_set_field(&pack, e, size, tw_encode(real, type));
        } else if (e % 2 == 0) {
            const float next = e + 1 < count ? tw_before_narrowing(tw_real_part(values[e + 1])) : 0;
            tw_set_field(&pack, e / 2, 2 * size, tw_narrow_two(tw_before_narrowing(real), next, type));
        }
    }
    return pack;
}
