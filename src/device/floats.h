/* Conversions between float32 and the 8- and 16-bit float formats, without branches so that loops over them
 * vectorise. `type` is a TW_T_ constant. */
#pragma once

#include "device/base.h"

TW_INLINE u32 tw_float_bits(float value) {
    u32 bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

TW_INLINE float tw_bits_float(u32 bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

TW_INLINE int tw_exponent_bits(int type) {
    return type == TW_T_E4M3 ? 4 : type == TW_T_BFLOAT16 ? 8 : 5;
}

TW_INLINE int tw_fraction_bits(int type) {
    return (type <= TW_T_E5M2 ? 7 : 15) - tw_exponent_bits(type);
}

TW_INLINE u32 tw_exponent_bias(int type) {
    return (1U << (tw_exponent_bits(type) - 1)) - 1;
}

/* The first code past the finite ones: infinity, or NaN in e4m3, which has no infinity. */
TW_INLINE u32 tw_overflow_code(int type) {
    return type == TW_T_E4M3 ? 0x7fU : ((1U << tw_exponent_bits(type)) - 1) << tw_fraction_bits(type);
}

/* All ones if `condition` holds. A choice made with it stays a choice of bits: the compiler may not move
 * float arithmetic under a branch, which would stop a loop from vectorising. */
TW_INLINE u32 tw_choose_bits(bool condition, u32 yes, u32 no) {
    const u32 mask = 0U - (u32)condition;
    return (yes & mask) | (no & ~mask);
}

/* Exact. */
TW_INLINE float tw_widen(u32 code, int type) {
    if (type == TW_T_BFLOAT16) return tw_bits_float(code << 16);
    const int fraction = tw_fraction_bits(type), width = fraction + tw_exponent_bits(type);
    const u32 magnitude = code & ((1U << width) - 1), moved = magnitude << (23 - fraction);
    const u32 rebias = (127 - tw_exponent_bias(type)) << 23, one = rebias + (1U << 23);
    /* A subnormal is read with a leading one, which is then subtracted. */
    const u32 subnormal = tw_float_bits(tw_bits_float(moved + one) - tw_bits_float(one));
    const u32 finite = tw_choose_bits(magnitude >> fraction != 0, moved + rebias, subnormal);
    return tw_bits_float(tw_choose_bits(magnitude >= tw_overflow_code(type), moved | 0x7f800000U, finite) |
                         (code >> width) << 31);
}

/* To nearest, ties to even. */
TW_INLINE u32 tw_narrow(float value, int type) {
    const int fraction = tw_fraction_bits(type), width = fraction + tw_exponent_bits(type),
              dropped = 23 - fraction;
    const u32 bits = tw_float_bits(value), magnitude = bits & 0x7fffffffU;
    const u32 rebias = (127 - tw_exponent_bias(type)) << 23;
    u32 code = (magnitude - rebias + (1U << (dropped - 1)) - 1 + (magnitude >> dropped & 1)) >> dropped;
    if (type != TW_T_BFLOAT16) {
        /* Adding a float whose last place is the format's least subnormal makes the hardware do the rounding.
         */
        const u32 aligner = rebias + ((u32)(dropped + 1) << 23);
        const u32 subnormal = tw_float_bits(tw_bits_float(magnitude) + tw_bits_float(aligner)) - aligner;
        code = tw_choose_bits(magnitude < rebias + (1U << 23), subnormal, code);
        code = code < tw_overflow_code(type) ? code : tw_overflow_code(type);
    }
    return tw_choose_bits(magnitude > 0x7f800000U, (1U << width) - 1, code) | (bits >> 31) << width;
}

/* The float that, narrowed, gives the correctly rounded `value`: it is truncated, with its last bit set if
 * anything was lost. */
TW_INLINE float tw_round_to_odd(double value) {
    const float near = (float)value;
    const bool above = (double)near > value, below = (double)near < value;
    const u32 bits = tw_float_bits(near);
    return tw_bits_float((bits - (u32)(bits >> 31 ? below : above)) | (u32)(above | below));
}
