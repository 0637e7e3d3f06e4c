/* The canonical form of a scan problem. */
#include "core/integer.h"
#include "ops/ops.h"
#include "ops/scan/scan.h"

_Static_assert(sizeof(scan_args) <= TW_MAX_ARGS_BYTES, "scan_args must fit a schedule");
_Static_assert(SCAN_MIN - SCAN_SUM == TW_OP_CUMMIN - TW_OP_CUMSUM &&
                   SCAN_LINEAR == TW_OP_LINEAR_SCAN - TW_OP_CUMSUM,
               "the SCAN_ operators follow the table's");

/* The least or the greatest value of a type. */
static tw_scalar extreme_of(tw_dtype dtype, bool greatest) {
    const int bits = 8 * tw_dtypes[dtype].size;
    if (dtype == TW_FLOAT8_E4M3) return tw_real(greatest ? 448 : -448);
    if (tw_dtypes[dtype].kind == TW_KIND_FLOAT) return tw_real(greatest ? INFINITY : -INFINITY);
    if (tw_dtypes[dtype].kind == TW_KIND_INT)
        return tw_int((greatest ? INT64_MAX : INT64_MIN) >> (64 - bits));
    return tw_uint(!greatest ? 0 : dtype == TW_BOOL ? 1 : UINT64_MAX >> (64 - bits));
}

static tw_scalar start_of(const tw_problem *problem, const scan_lines *lines) {
    const tw_dtype out = problem->operand[TW_OUT].dtype;
    const bool shown = problem->argument[SCAN_EXCLUSIVE].i;
    if (tw_has(problem->given, SCAN_START)) return problem->argument[SCAN_START];
    switch (problem->op) {
    case TW_OP_CUMSUM:
        return shown ? tw_int(0) : tw_complex(-0.0, -0.0); /* leaves a first element of -0 as it is */
    case TW_OP_CUMPROD: return tw_int(1);
    case TW_OP_LOGCUMSUMEXP: return tw_real(-INFINITY);
    case TW_OP_LINEAR_SCAN: return tw_int(0);
    default: return extreme_of(shown ? out : (tw_dtype)lines->compute, problem->op == TW_OP_CUMMIN);
    }
}

static void choose_arithmetic(const tw_problem *problem, const tw_target *target, scan_lines *lines) {
    const tw_dtype out = problem->operand[TW_OUT].dtype;
    lines->op = problem->op - TW_OP_CUMSUM;
    lines->compute = (int)tw_compute_type(out);
    if ((lines->op == SCAN_MAX || lines->op == SCAN_MIN) && (out == TW_UINT32 || out == TW_UINT64))
        lines->compute = TW_UINT64;
    /* The CPU adds logarithms one by one, and in float32 that would drift. */
    if (lines->op == SCAN_LOG_SUM && !target->gpu) lines->compute = TW_FLOAT64;
    if (tw_has(problem->present, SCAN_INDICES)) lines->op += SCAN_MAX_AT - SCAN_MAX;
    for (int slot = 0; slot < SCAN_OPERANDS; slot++)
        lines->type[slot] = tw_has(problem->present, slot) ? (int)problem->operand[slot].dtype : SCAN_ABSENT;
}

static void gather_axes(const tw_problem *problem, scan_lines *lines) {
    const tw_layout *out = &problem->operand[TW_OUT];
    const int scanned = tw_scan_axis(problem);
    lines->along = (tw_axis){.size = 1};
    tw_axes_clear(&lines->others);
    for (int a = out->rank; a-- > 0;) {
        tw_axis axis = {.size = out->shape[a]};
        for (uint32_t slots = problem->present; slots; slots &= slots - 1) {
            const int slot = __builtin_ctz(slots);
            const tw_layout *operand = &problem->operand[slot];
            if (slot != SCAN_INITIAL || operand->rank == out->rank)
                axis.stride[slot] = tw_broadcast_stride(operand, a, out->rank);
            else if (a != scanned)
                axis.stride[slot] = tw_broadcast_stride(operand, a - (a > scanned), out->rank - 1);
        }
        if (a == scanned)
            lines->along = axis;
        else
            tw_axes_add(&lines->others, axis);
    }
    tw_axes_merge(&lines->others);
    for (int slot = 0; problem->argument[SCAN_REVERSE].i && slot < SCAN_OPERANDS; slot++) {
        lines->others.origin[slot] += (lines->along.size - 1) * lines->along.stride[slot];
        lines->along.stride[slot] *= -1;
    }
    lines->across = lines->others.count &&
                    (lines->along.size == 1 ||
                     lines->others.axis[0].stride[SCAN_OUT] < tw_abs(lines->along.stride[SCAN_OUT]));
}

scan_args *tw_scan_lines(const tw_problem *problem, const tw_target *target, scan_lines *lines,
                         tw_schedule *schedule) {
    choose_arithmetic(problem, target, lines);
    gather_axes(problem, lines);
    scan_args *args = (scan_args *)schedule->args;
    memset(args, 0, offsetof(scan_args, axis));
    tw_scalar_to_number(start_of(problem, lines), (tw_dtype)lines->compute, args->start);
    if (tw_has(problem->given, SCAN_DECAY))
        tw_scalar_to_number(problem->argument[SCAN_DECAY], (tw_dtype)lines->compute, args->decay);
    args->length = lines->along.size;
    args->reverse = (i32)problem->argument[SCAN_REVERSE].i;
    args->exclusive = (i32)problem->argument[SCAN_EXCLUSIVE].i;
    args->axes = (i32)tw_max(lines->others.count, 2);
    for (int a = 0; a < args->axes; a++) {
        const tw_axis axis = a < lines->others.count ? lines->others.axis[a] : (tw_axis){.size = 1};
        args->axis[a].size.size = axis.size;
        memcpy(args->axis[a].stride, axis.stride, sizeof axis.stride);
    }
    args->inner = args->axis[0].size.size;
    schedule->pointers = SCAN_OPERANDS;
    for (int slot = 0; slot < SCAN_OPERANDS; slot++) {
        args->stride[slot] = lines->along.stride[slot];
        schedule->origin[slot] = lines->others.origin[slot] * TW_SIZE(lines->type[slot]);
    }
    return args;
}
