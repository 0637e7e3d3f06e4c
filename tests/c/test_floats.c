/* The narrow float formats: every code, and both sides of every tie, against long double arithmetic. */
#include "core/dtype.h"
#include "device/floats.h"
#include "harness.h"
#include "verify/number.h"

#include <math.h>

_Static_assert(TW_T_BOOL == TW_BOOL && TW_T_INT8 == TW_INT8 && TW_T_UINT8 == TW_UINT8 &&
                   TW_T_E4M3 == TW_FLOAT8_E4M3 && TW_T_FLOAT16 == TW_FLOAT16 &&
                   TW_T_COMPLEX128 == TW_COMPLEX128,
               "the TW_T_ constants follow tw_dtype");

static void check_rounding(tw_dtype dtype, double value) {
    const u32 code = tw_narrow(tw_round_to_odd(value), (int)dtype);
    CHECK_THAT(same_number(read_number(dtype, (const unsigned char *)&code),
                           round_number(dtype, (number){value, 0})),
               "%a becomes %s code %#x", value, tw_dtype_name(dtype), code);
}

void test_floats(void) {
    static const double extremes[] = {0x1p-1074, 0x1p-150,   464,   465,      61440,
                                      65520,     0x1.ffp127, 1e300, INFINITY, NAN};
    for (tw_dtype dtype = TW_FLOAT8_E4M3; dtype <= TW_BFLOAT16; dtype++) {
        for (u32 code = 0; code < 1U << 8 * tw_dtype_size(dtype); code++) {
            const double value = tw_widen(code, (int)dtype),
                         tie = (value + tw_widen(code ^ 1, (int)dtype)) / 2;
            CHECK_THAT(same_number((number){value, 0}, read_number(dtype, (const unsigned char *)&code)),
                       "%s code %#x becomes %a", tw_dtype_name(dtype), code, value);
            check_rounding(dtype, value);
            check_rounding(dtype, code % 2 ? (value + tw_widen(code + 1, (int)dtype)) / 2 : tie);
            check_rounding(dtype, nextafter(tie, code % 2 ? INFINITY : -INFINITY));
        }
        for (int e = 0; e < 2 * TW_COUNT(extremes); e++)
            check_rounding(dtype, extremes[e / 2] * (e % 2 ? -1 : 1));
    }
}
