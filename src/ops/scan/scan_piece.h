/* Scanning one patch in the CPU's cache. Neighbouring lines advance together in vectors, or in registers if
 * they are few or short. One long line is vectorised by windows: passes that double the run of elements that
 * each state covers, up to WINDOW, after which each state needs only the one WINDOW before it. */
#pragma once

#include "core/integer.h"
#include "cpu/lanes.h"
#include "ops/scan/scan.h"
#include "ops/scan/scan_device.h"

#include <math.h>

enum { PATCH = SCAN_CPU_PATCH, WINDOW = 16, FEW = 4 };

_Static_assert(sizeof(scan_carry) <= SCAN_CPU_CARRY_BYTES, "the planner sizes the scratch memory");

/* Many states or carries, field by field, so that loops over them vectorise. */
typedef struct table {
    _Alignas(64) tw_number value[WINDOW + PATCH], scale[WINDOW + PATCH];
    i64 index[WINDOW + PATCH];
    double real[PATCH], imag[PATCH];
} table;

TW_INLINE bool precise(int op) {
    return SCAN_CARRIES_DOUBLE(op, COMPUTE) || (op == SCAN_PLAIN_PRODUCT && COMPUTE == TW_T_FLOAT32);
}

TW_INLINE scan_state get(int op, const table *t, i64 n) {
    return scan_make(t->value[n], SCAN_HAS_SCALE(op, COMPUTE) ? t->scale[n] : tw_make(0, 0),
                     SCAN_HAS_INDEX(op) ? t->index[n] : 0);
}

TW_INLINE void put(int op, table *t, i64 n, scan_state s) {
    t->value[n] = s.value;
    if (SCAN_HAS_SCALE(op, COMPUTE)) t->scale[n] = s.scale;
    if (SCAN_HAS_INDEX(op)) t->index[n] = s.index;
}

/* A log-sum keeps in `imag` what rounding has taken from its scale. */
TW_INLINE bool has_imag(int op) {
    return op == SCAN_LOG_SUM || (precise(op) && TW_COMPLEX);
}

TW_INLINE scan_carry get_carry(int op, const table *t, i64 n) {
    scan_carry c = precise(op) ? (scan_carry){scan_identity(op), t->real[n], 0} : scan_widen(get(op, t, n));
    if (has_imag(op)) c.imag = t->imag[n];
    return c;
}

TW_INLINE void put_carry(int op, table *t, i64 n, scan_carry c) {
    if (!precise(op)) put(op, t, n, c.state);
    if (precise(op)) t->real[n] = c.real;
    if (has_imag(op)) t->imag[n] = c.imag;
}

/* The memory of a task. */
typedef struct work {
    _Alignas(64) tw_number results[PATCH], x_buffer[PATCH], a_buffer[PATCH], spare[PATCH];
    i64 positions[PATCH];
    table carries, windows[2];
} work;

/* `count` positions from `first` on, of `width` lines. `results` is apart from each input, or is that input.
 */
typedef struct piece {
    i64 first, count, width;
    bool exclusive, quiet; /* a quiet one need not give results */
    const tw_number *x, *a;
    tw_number *results;
    work *w;
} piece;

TW_INLINE scan_state lift(int op, piece p, i64 n, i64 t) {
    return scan_lift(op, p.x[n], op == SCAN_LINEAR ? p.a[n] : p.x[n], p.first + t);
}

TW_INLINE void show(int op, piece p, i64 n, scan_state s) {
    p.results[n] = scan_result(op, s);
    if (SCAN_HAS_INDEX(op)) p.w->positions[n] = s.index;
}

/* A log-sum adds by Kahan's method. */
TW_INLINE scan_carry fold(int op, scan_carry carry, scan_state element) {
#if COMPUTE == TW_T_FLOAT64
    if (op == SCAN_LOG_SUM && element.value <= carry.state.value && isfinite(carry.state.value)) {
        const double term = tw_exp(element.value - carry.state.value) + carry.imag,
                     before = carry.state.scale;
        carry.state.scale += term;
        carry.imag = term - (carry.state.scale - before);
        return carry;
    }
#endif
    if (op == SCAN_LOG_SUM) carry.imag = 0;
    return scan_fold(op, precise(op), carry, scan_widen(element));
}

/* Takes the carry past element `n`. */
TW_INLINE scan_carry advance(int op, piece p, i64 n, scan_state element, scan_carry carry) {
    const scan_carry next = fold(op, carry, element);
    if (!p.quiet) show(op, p, n, scan_narrow(precise(op), p.exclusive ? carry : next));
    return next;
}

TW_INLINE void scan_across(int op, piece p, bool exclusive) {
    table *carries = &p.w->carries;
    p.exclusive = exclusive;
    p.quiet &= op == SCAN_LOG_SUM; /* a test would stop the others from being vectorised */
    for (i64 t = 0; t < p.count; t++) {
#pragma omp simd
        for (i64 c = 0; c < p.width; c++) {
            const i64 n = t * p.width + c;
            put_carry(op, carries, c, advance(op, p, n, lift(op, p, n, t), get_carry(op, carries, c)));
        }
    }
}

/* Lines whose carries stay in registers, and hide each other's latency. The last may be taken many times. */
TW_INLINE void scan_few(int op, piece p, i64 first_line, bool across) {
    const i64 step = across ? p.width : 1;
    scan_carry carries[FEW];
    i64 starts[FEW];
    TW_UNROLL_FULLY
    for (int l = 0; l < FEW; l++) {
        const i64 c = tw_min(first_line + l, p.width - 1);
        carries[l] = get_carry(op, &p.w->carries, c);
        starts[l] = across ? c : c * p.count;
    }
    for (i64 t = 0; t < p.count; t++) {
        scan_state elements[FEW];
        TW_UNROLL_FULLY
        for (int l = 0; l < FEW; l++)
            elements[l] = lift(op, p, starts[l] + t * step, t);
        TW_UNROLL_FULLY
        for (int l = 0; l < FEW; l++)
            carries[l] = advance(op, p, starts[l] + t * step, elements[l], carries[l]);
    }
    TW_UNROLL_FULLY
    for (int l = 0; l < FEW; l++)
        put_carry(op, &p.w->carries, tw_min(first_line + l, p.width - 1), carries[l]);
}

TW_INLINE void widen_windows(int op, const table *restrict from, table *restrict to, i64 count, int covered) {
    for (i64 n = WINDOW; n < WINDOW + count; n++)
        put(op, to, n, scan_combine(op, get(op, from, n - covered), get(op, from, n)));
}

TW_INLINE scan_carry scan_by_windows(int op, piece p, i64 at, scan_carry carry) {
    table *even = &p.w->windows[0], *odd = &p.w->windows[1];
    const i64 count = p.count;
    for (i64 t = 0; t < count; t++)
        put(op, even, WINDOW + t, lift(op, p, at + t, t));
    widen_windows(op, even, odd, count, 1);
    widen_windows(op, odd, even, count, 2);
    widen_windows(op, even, odd, count, 4);
    widen_windows(op, odd, even, count, 8);
    for (i64 t = 0; t < count; t++)
        put(op, even, WINDOW + t, scan_combine(op, get(op, even, t), get(op, even, WINDOW + t)));
    const scan_state before = scan_narrow(precise(op), carry);
    const i64 from = WINDOW - p.exclusive;
    for (i64 t = 0; t < count; t++)
        show(op, p, at + t, scan_combine(op, before, get(op, even, from + t)));
    return scan_fold(op, precise(op), carry, scan_widen(get(op, even, WINDOW + count - 1)));
}

#if !TW_COMPLEX
/* A sum does its windows in registers. Returns how many elements it took: the whole vectors. */
TW_INLINE i64 sum_in_vectors(piece p, i64 at, scan_carry *carry) {
    enum { RUN = 8 }; /* vectors between folds into the carry, which bounds the roundings */
    const lanes zeros = spread((lane)scan_identity(SCAN_SUM).value);
    const i64 count = p.count / LANES * LANES;
    for (i64 t = 0; t < count;) {
        const lanes base = spread((lane)scan_narrow(precise(SCAN_SUM), *carry).value);
        lanes total = zeros;
        for (const i64 end = tw_min(t + RUN * LANES, count); t < end; t += LANES) {
            lanes v = (lanes)tw_vector_load(p.x + at + t);
#pragma GCC unroll 4
            for (int step = 0; step < __builtin_ctz(LANES); step++)
                v += pick(zeros, v, LANES - (1 << step), 1);
            tw_vector_store(p.results + at + t,
                            (tw_vector)(base + (total + (p.exclusive ? pick(zeros, v, LANES - 1, 1) : v))));
            total += pick(v, v, LANES - 1, 0);
        }
        *carry =
            scan_fold(SCAN_SUM, precise(SCAN_SUM), *carry, scan_widen(scan_make((tw_number)total[0], 0, 0)));
    }
    return count;
}
#endif

/* Most runs of a line hold no new extreme. Returns whether this one did not, and is done. */
TW_INLINE bool keeps_extreme(int op, piece p, i64 at, i64 count, scan_state extreme) {
    const tw_part held = tw_real_part(extreme.value);
    int beaten = 0;
    for (i64 n = at; n < at + count; n++)
        beaten |= op == SCAN_MAX || op == SCAN_MAX_AT ? !(tw_real_part(p.x[n]) < held)
                                                      : !(tw_real_part(p.x[n]) > held);
    for (i64 n = at; n < at + count && !beaten; n++)
        show(op, p, n, extreme);
    return !beaten;
}

/* A product's total, by halving. Its partial products carry their own exponents. */
TW_INLINE void multiply_all(piece p, bool across) {
    table *t = p.w->windows;
    for (i64 c = 0; c < p.width; c++) {
        for (i64 n = 0; n < p.count; n++)
            put(SCAN_PRODUCT, t, n, lift(SCAN_PRODUCT, p, across ? n * p.width + c : c * p.count + n, 0));
        for (i64 left = p.count; left > 1; left -= left / 2) {
#pragma omp simd
            for (i64 n = 0; n < left / 2; n++)
                put(SCAN_PRODUCT, t, n,
                    scan_combine(SCAN_PRODUCT, get(SCAN_PRODUCT, t, n),
                                 get(SCAN_PRODUCT, t, n + left - left / 2)));
        }
        put(SCAN_PRODUCT, &p.w->carries, c,
            scan_combine(SCAN_PRODUCT, get(SCAN_PRODUCT, &p.w->carries, c), get(SCAN_PRODUCT, t, 0)));
    }
}

/* Windows do six times the work, so they pay only where vectors hold many states and the operator is cheap.
 */
TW_INLINE bool suits_windows(int op) {
    return COMPUTE == TW_T_FLOAT32 && (op == SCAN_MAX || op == SCAN_MIN || op == SCAN_LINEAR);
}

TW_INLINE void scan_line(int op, piece p, i64 c) {
    enum { RUN = 32 };
    const i64 at = c * p.count;
    scan_carry carry = get_carry(op, &p.w->carries, c);
    i64 t = 0;
#if !TW_COMPLEX
    if (op == SCAN_SUM && p.count >= LANES) t = sum_in_vectors(p, at, &carry);
#endif
    if (SCAN_ORDERS(op) && keeps_extreme(op, p, at, p.count, carry.state)) return;
    if (suits_windows(op) && p.count >= SCAN_CPU_LONG_LINE) {
        carry = scan_by_windows(op, p, at, carry);
        t = p.count;
    }
    while (t < p.count) {
        const i64 end = SCAN_ORDERS(op) ? tw_min(t + RUN, p.count) : p.count;
        if (SCAN_ORDERS(op) && end - t == RUN && keeps_extreme(op, p, at + t, RUN, carry.state)) t = end;
        for (; t < end; t++)
            carry = advance(op, p, at + t, lift(op, p, at + t, t), carry);
    }
    put_carry(op, &p.w->carries, c, carry);
}

/* Log-sums wait for no carry, and the rest of these have vectors along a line. */
TW_INLINE bool goes_alone(int op, i64 count) {
    return op == SCAN_LOG_SUM || (op == SCAN_SUM && !TW_COMPLEX && count >= LANES) ||
           ((SCAN_ORDERS(op) || suits_windows(op)) && count >= SCAN_CPU_LONG_LINE);
}

/* Across lines the width depends on the number of threads, so it chooses only between ways that round alike.
 */
TW_INLINE void scan_piece(int op, const scan_args *args, piece p) {
    const bool across = args->cpu.across;
    if (across && (op == SCAN_LOG_SUM || (op == SCAN_PRODUCT ? args->inner : p.width) >= 2 * FEW)) {
        if (op != SCAN_LINEAR && p.exclusive)
            scan_across(op, p, true);
        else
            scan_across(op, p, false);
    } else if (op == SCAN_PRODUCT) {
        multiply_all(p, across);
    } else if (!across && (p.width == 1 || goes_alone(op, p.count))) {
        for (i64 c = 0; c < p.width; c++)
            scan_line(op, p, c);
    } else {
        for (i64 c = 0; c < p.width; c += FEW)
            scan_few(op, p, c, across);
    }
}
