/* Serial scans in long double, with the error that each result may have. */
#include "trial.h"

#include <complex.h>
#include <math.h>
#include <string.h>

enum { OUT, X, A, INDICES, INITIAL };
typedef enum operation { SUM, PRODUCT, LOG_SUM, MAX, MIN, LINEAR } operation;

static operation operation_of(const trial *t) {
    static const char *const names[] = {"cumsum", "cumprod", "logcumsumexp", "cummax", "cummin"};
    operation op = SUM;
    while (op < LINEAR && strcmp(names[op], tw_problem_operator(t->problem)) != 0)
        op++;
    return op;
}

static bool is_float(const buffer *b) {
    return format_of(b->operand.tensor.dtype).precision > 0;
}

/* Values for which a long scan stays finite and every element counts. Extremes get ties, and now and then a
 * NaN. */
static number draw_value(trial *t, const buffer *b) {
    const operation op = operation_of(t);
    const tw_dtype dtype = b->operand.tensor.dtype;
    const long double u = next_uniform(t), v = next_uniform(t), sign = v < 0.3L ? -1 : 1;
    const bool factor = op == PRODUCT || b == &t->buffers[A];
    if (dtype == TW_BOOL) return (number){u < (factor ? 0.999L : 0.5L), 0};
    if (!is_float(b) && is_float(&t->buffers[OUT])) return (number){factor ? 1 : floorl(u * 5), 0};
    if (!is_float(b))
        return (number){(long double)(next_random(&t->random) >> (v < 0.9L ? 61 : 0) | factor), 0};
    if (op == MAX || op == MIN) return (number){v < 1e-4L ? NAN : sign * floorl(1 / (u + 0.003L)), 0};
    if (op == LOG_SUM) return (number){v < 0.02L && dtype != TW_FLOAT8_E4M3 ? -INFINITY : 12 * u - 8, 0};
    if (!factor) return (number){u - 0.4L, v - 0.5L};
    const long double size = op == PRODUCT ? exp2l((u - 0.5L) / 8) : u < 0.001L ? 0 : 1 - u / 64;
    return dtype >= TW_COMPLEX64 ? (number){size * cosl(7 * v), size * sinl(7 * v)}
                                 : (number){sign * size, 0};
}

static void prepare(trial *t) {
    for (buffer *b = t->buffers; b < t->buffers + TW_MAX_OPERANDS; b++)
        if (b->present && !b->operand.is_output) fill_elements(t, b, draw_value);
}

typedef long double complex wide;

typedef struct running {
    wide value;
    uint64_t bits;         /* the value of an integer sum, product or linear scan */
    long double magnitude; /* the same scan of absolute values */
    long double error;     /* allowed, in units of the arithmetic's epsilon */
    int64_t index;
} running;

static void advance(operation op, bool integer, running *r, number element, number factor, int64_t index) {
    const wide x = to_complex(element), a = op == PRODUCT ? x : to_complex(factor);
    const long double h = creall(r->value);
    if (op == MAX || op == MIN) {
        if (!isnan(element.real) && !(op == MAX ? element.real >= h : element.real <= h)) return;
        r->value = x;
        r->index = index;
    } else if (integer) {
        r->bits = op == PRODUCT ? r->bits * wrapped(element) : r->bits * wrapped(factor) + wrapped(element);
    } else if (op == LOG_SUM) {
        const long double great = fmaxl(h, element.real);
        r->value = isinf(great) ? great : great + log1pl(expl(fminl(h, element.real) - great));
        r->magnitude++;
        r->error = 4 * fabsl(creall(r->value)) + 32 + sqrtl(r->magnitude);
    } else if (op == SUM) {
        r->value += x;
        r->magnitude += cabsl(x);
        r->error = 32 * r->magnitude;
    } else {
        r->value = op == PRODUCT ? a * r->value : a * r->value + x;
        r->magnitude = cabsl(a) * r->magnitude + (op == PRODUCT ? 0 : cabsl(x));
        r->error = cabsl(a) * r->error + 3 * r->magnitude;
    }
}

static number identity(operation op, tw_dtype dtype, bool exclusive) {
    const long double top = ldexpl(1, 8 * (int)tw_dtype_size(dtype)),
                      infinity = dtype == TW_FLOAT8_E4M3 && exclusive ? 448 : INFINITY;
    const long double least = dtype >= TW_INT8 && dtype <= TW_INT64 ? -top / 2 : 0;
    if (op == LOG_SUM) return (number){-INFINITY, 0};
    if (op != MAX && op != MIN) return (number){op == PRODUCT, 0};
    if (format_of(dtype).precision) return (number){op == MAX ? -infinity : infinity, 0};
    return (number){op == MAX ? least : dtype == TW_BOOL ? 1 : least + top - 1, 0};
}

/* Whether `found` is the rounding of something within `error` of `exact`. */
static bool part_within(tw_dtype dtype, long double found, long double exact, long double error) {
    if (!isfinite(exact)) error = 0;
    const long double low = round_number(dtype, (number){exact - error, 0}).real,
                      high = round_number(dtype, (number){exact + error, 0}).real;
    if (isnan(found)) return isnan(low) || isnan(high);
    return !isnan(exact) && !(isnan(low) && isnan(high) && error < fabsl(exact)) && !(found < low) &&
           !(found > high);
}

static bool check_element(const trial *t, operation op, const running *r, const int64_t *index,
                          int64_t length) {
    const buffer *out = &t->buffers[OUT], *indices = &t->buffers[INDICES];
    const tw_dtype dtype = out->operand.tensor.dtype;
    const int rank = out->operand.tensor.rank;
    const number found = read_number(dtype, out->after + offset_at(out, index, rank));
    number exact = {creall(r->value), cimagl(r->value)};
    if (!is_float(out) && op != MAX && op != MIN) exact = read_number(dtype, (const unsigned char *)&r->bits);
    /* A sum in float32 has an error that does not grow with the length. One in float64 has a serial loop's.
     */
    const bool single = format_of(dtype).precision <= 24;
    const long double growth = op == SUM && !single ? 1 + (long double)length / 64 : 1;
    const long double error = r->error * growth * (single ? 0x1p-23L : 0x1p-52L);
    if (!part_within(dtype, found.real, exact.real, error) ||
        (dtype >= TW_COMPLEX64 && !part_within(dtype, found.imag, exact.imag, error)))
        return wrong_element(out, index, show_number(exact).text);
    if (indices->present &&
        memcmp(indices->after + offset_at(indices, index, rank), &r->index, sizeof r->index) != 0)
        return wrong_element(indices, index, show_number((number){(long double)r->index, 0}).text);
    return true;
}

static number input_at(const buffer *b, const int64_t *index, int rank) {
    return read_number(b->operand.tensor.dtype, b->before + offset_at(b, index, rank));
}

/* An input as the arithmetic sees it. */
static number converted(const trial *t, number value) {
    return format_of(t->buffers[OUT].operand.tensor.dtype).precision > 24 || !is_float(&t->buffers[OUT])
               ? value
               : round_number(TW_COMPLEX64, value);
}

static number initial_of(const trial *t, operation op, const int64_t *index, int axis) {
    const buffer *initial = &t->buffers[INITIAL];
    const tw_tensor *out = &t->buffers[OUT].operand.tensor;
    tw_scalar start;
    if (tw_problem_argument(t->problem, "start", &start)) return scalar_number(start);
    if (!initial->present) return identity(op, out->dtype, trial_argument(t, "exclusive").i);
    if (initial->operand.tensor.rank == out->rank) return input_at(initial, index, out->rank);
    int64_t others[TW_MAX_RANK] = {0};
    for (int a = 0; a + 1 < out->rank; a++)
        others[a] = index[a + (a >= axis)];
    return input_at(initial, others, out->rank - 1);
}

static bool check(const trial *t) {
    const operation op = operation_of(t);
    const bool reverse = trial_argument(t, "reverse").i, exclusive = trial_argument(t, "exclusive").i,
               integer = !is_float(&t->buffers[OUT]);
    tw_tensor lines = t->buffers[OUT].operand.tensor;
    const int axis = lines.rank ? (int)(trial_argument(t, "axis").i + lines.rank) % lines.rank : 0;
    const int64_t length = lines.rank ? lines.shape[axis] : 1;
    const number decay = op == LINEAR ? scalar_number(trial_argument(t, "decay")) : (number){1, 0};
    int64_t index[TW_MAX_RANK] = {0};
    lines.shape[axis] = 1;
    do {
        const number start = converted(t, initial_of(t, op, index, axis));
        running r = {to_complex(start), integer ? wrapped(start) : 0,
                     op == LOG_SUM ? 0 : cabsl(to_complex(start)), op == LOG_SUM ? 32 : 0, -1};
        for (int64_t n = 0; n < length; n++) {
            index[axis] = reverse ? length - 1 - n : n;
            if (exclusive && !check_element(t, op, &r, index, length)) return false;
            const number factor = t->buffers[A].present ? input_at(&t->buffers[A], index, lines.rank) : decay;
            advance(op, integer, &r, converted(t, input_at(&t->buffers[X], index, lines.rank)),
                    converted(t, factor), index[axis]);
            if (!exclusive && !check_element(t, op, &r, index, length)) return false;
        }
        index[axis] = 0;
    } while (next_index(&lines, index));
    return true;
}

const reference scan_reference = {"scan", prepare, check};
