/* The widest vector of the instruction set being compiled. */
#pragma once

#include "cpu/isa.h"
#include "device/base.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define TW_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define TW_VECTOR_BYTES 32
#else
#define TW_VECTOR_BYTES 16
#endif

typedef u64 tw_vector __attribute__((vector_size(TW_VECTOR_BYTES)));

TW_INLINE tw_vector tw_vector_load(const void *from) {
    tw_vector v;
    memcpy(&v, from, sizeof v);
    return v;
}

TW_INLINE void tw_vector_store(void *to, tw_vector v) {
    memcpy(to, &v, sizeof v);
}

#ifdef __F16C__
/* float16 to and from float32 in hardware. Each does the whole vectors of `count` elements, and returns how
 * many. */
TW_INLINE i64 tw_widen_halves(const u16 *from, float *to, i64 count) {
    i64 n = 0;
#ifdef __AVX512F__
    for (; n + 16 <= count; n += 16)
        _mm512_storeu_ps(to + n, _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(from + n))));
#endif
    for (; n + 8 <= count; n += 8)
        _mm256_storeu_ps(to + n, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + n))));
    return n;
}

TW_INLINE i64 tw_narrow_halves(const float *from, u16 *to, i64 count) {
    i64 n = 0;
#ifdef __AVX512F__
    for (; n + 16 <= count; n += 16)
        _mm256_storeu_si256((void *)(to + n),
                            _mm512_cvtps_ph(_mm512_loadu_ps(from + n), _MM_FROUND_TO_NEAREST_INT));
#endif
    for (; n + 8 <= count; n += 8)
        _mm_storeu_si128((void *)(to + n),
                         _mm256_cvtps_ph(_mm256_loadu_ps(from + n), _MM_FROUND_TO_NEAREST_INT));
    return n;
}
#endif
