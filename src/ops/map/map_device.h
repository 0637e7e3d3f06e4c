/* The map operations, for the CPU and for GPUs. */
#pragma once

#include "device/number.h"
#include "ops/map/map_args.h"

#if TW_COMPLEX
TW_INLINE tw_part magnitude(tw_part p) {
    return p < 0 ? -p : p;
}

/* Smith's method. A side whose sum could overflow is halved first, and one whose products could underflow is
 * scaled up. */
TW_INLINE tw_number divide(tw_number a, tw_number b) {
    const tw_part large = TW_SINGLE ? 0x1p126F : (tw_part)0x1p1022,
                  small = TW_SINGLE ? 0x1p-100F : (tw_part)0x1p-900, boost = 0x1p60F;
    const tw_part a_size = magnitude(a.real) + magnitude(a.imag),
                  b_size = magnitude(b.real) + magnitude(b.imag);
    if (b_size == 0) return tw_make(a.real / b_size, a.imag / b_size);
    const tw_part a_scale = a_size > large   ? 0.5F
                            : a_size < small ? boost
                                             : 1,
                  b_scale = b_size > large   ? 0.5F
                            : b_size < small ? boost
                                             : 1;
    a = tw_make(a.real * a_scale, a.imag * a_scale);
    b = tw_make(b.real * b_scale, b.imag * b_scale);
    if (magnitude(b.real) < magnitude(b.imag)) { /* both times -i */
        a = tw_make(a.imag, -a.real);
        b = tw_make(b.imag, -b.real);
    }
    const tw_part ratio = b.imag / b.real, divisor = b.real + b.imag * ratio, undo = b_scale / a_scale;
    return tw_make((a.real + a.imag * ratio) / divisor * undo, (a.imag - a.real * ratio) / divisor * undo);
}
#else
/* Integers never come here. */
TW_INLINE tw_number divide(tw_number a, tw_number b) {
    return TW_INTEGER ? a : a / b;
}
#endif

TW_INLINE tw_part subtract(tw_part a, tw_part b) {
    return TW_INTEGER ? tw_part_of(tw_bits_of(a) - tw_bits_of(b)) : a - b;
}

TW_INLINE tw_number map_apply(int op, tw_number a, tw_number b) {
    switch (op) {
    case MAP_ADD: return tw_plus(a, b);
    case MAP_SUB:
        return tw_make(subtract(tw_real_part(a), tw_real_part(b)),
                       subtract(tw_imag_part(a), tw_imag_part(b)));
    case MAP_MUL: return tw_times(a, b);
    default: return divide(a, b);
    }
}
