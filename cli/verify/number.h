/* Elements as long doubles, which hold every value of every type exactly. */
#pragma once

#include "tilewright.h"

typedef struct number {
    long double real, imag;
} number;

static inline long double _Complex to_complex(number n) {
    return __builtin_complex(n.real, n.imag);
}

/* A binary float format; `precision` is 0 for the other types. A complex type has its parts'. */
typedef struct float_format {
    int precision;      /* significant bits */
    int least_exponent; /* the least normal value is 2^this */
    long double largest;
} float_format;

float_format format_of(tw_dtype dtype);
number read_number(tw_dtype dtype, const unsigned char *element);
/* Rounds to a float type, and wraps to an integer one. */
void write_number(tw_dtype dtype, unsigned char *element, number value);
/* An integer modulo 2^64. */
uint64_t wrapped(number value);
number scalar_number(tw_scalar value);
/* The nearest value of a float type, ties to even. Other types leave `value` as it is. */
number round_number(tw_dtype dtype, number value);
/* Equal with the same signs of zero, or NaN in the same parts. */
bool same_number(number a, number b);

typedef struct shown {
    char text[96];
} shown;
shown show_number(number value);
