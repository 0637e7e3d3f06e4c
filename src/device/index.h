/* Index arithmetic at the width that the planner chose with WIDE. */
#pragma once

#include "platform.h"

#if WIDE
typedef i64 tw_index;
#else
typedef i32 tw_index;
#endif

TW_INLINE tw_index tw_index_min(tw_index a, tw_index b) {
    return a < b ? a : b;
}
TW_INLINE tw_index tw_index_max(tw_index a, tw_index b) {
    return a > b ? a : b;
}
TW_INLINE tw_index tw_index_clamp(tw_index v, tw_index low, tw_index high) {
    return tw_index_min(tw_index_max(v, low), high);
}

/* Divides `*n`, which is not negative, and returns the remainder. */
TW_INLINE tw_index tw_split(tw_index *n, const tw_divider *by) {
#if WIDE
    const tw_index quotient = (tw_index)(tw_mulhi64((u64)*n * 2, by->magic) >> by->shift);
#else
    const tw_index quotient = (tw_index)(tw_mulhi32((u32)*n * 2, (u32)by->magic) >> by->shift);
#endif
    const tw_index remainder = *n - quotient * (tw_index)by->size;
    *n = quotient;
    return remainder;
}

/* base + count * step. Out of range it wraps around, so it may be computed for an element that is never
 * touched. */
TW_INLINE tw_index tw_step(tw_index base, tw_index count, i64 step) {
    return (tw_index)((u64)base + (u64)count * (u64)step);
}
