/* The widest vector of the instruction set being compiled. */
#pragma once

#include "cpu/isa.h"
#include "device/base.h"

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
