/* What the planners of the matmul kernels have in common: units of work, slices, and the start of a step. */
#include "ops/matmul/matmul_search.h"

#include <math.h>

static int sum_size(const matmul_shape *shape) {
    return shape->size == 8 ? 8 : 4;
}

static double results(const matmul_args *args) {
    return (double)args->matrices * (double)args->side[0].lines * (double)args->side[1].lines;
}

static int step_depth(const int *v) {
    return v[KNOB_DEPTH] * (v[KNOB_KERNEL] == KERNEL_DOTS ? v[KNOB_LANES] : 1);
}

matmul_units tw_matmul_units(const matmul_search *s, const tw_config *c) {
    const matmul_args *args = s->shape.args;
    const int *v = c->value;
    const bool tiled = v[KNOB_KERNEL] != KERNEL_DOTS;
    matmul_units u = {.rows = v[KNOB_ROWS] * tw_matmul_sharers(v, 1),
                      .columns = tw_max(v[KNOB_COLUMNS] >> (tiled && s->shape.halves == 2), 1) *
                                 tw_matmul_sharers(v, 0)};
    u.tiles[0] = tw_ceil_div(args->side[0].lines, u.rows);
    u.tiles[1] = tw_ceil_div(args->side[1].lines, u.columns);
    u.steps = tw_max(tw_ceil_div(args->depth, step_depth(v)), 1);
    u.slices = 1;
    if (v[KNOB_SPLIT] > 1) {
        const int64_t all = u.steps;
        u.steps = tw_ceil_div(all, v[KNOB_SPLIT]);
        u.slices = tw_ceil_div(all, u.steps);
    }
    if (__builtin_mul_overflow(args->matrices * u.tiles[0] * u.tiles[1], u.slices, &u.count))
        u.count = INT64_MAX;
    return u;
}

int tw_matmul_splits(const matmul_search *s, const tw_config *c, int64_t slots, int splits[8]) {
    enum { LEAST_STEPS = 2, MOST_SLICES = 8192 };
    splits[0] = 1;
    if (s->forced->value[KNOB_SPLIT] != TW_UNSET) return 1;
    tw_config whole = *c;
    whole.value[KNOB_SPLIT] = 1;
    const matmul_units u = tw_matmul_units(s, &whole);
    if (2 * u.count > slots) return 1;
    int count = 1;
    for (int64_t most = tw_min(tw_min(slots / u.count, u.steps / LEAST_STEPS), MOST_SLICES);
         most > 1 && count < (s->offer ? 5 : 3); most = tw_ceil_pow2(most) / 2) {
        const int slices = (int)tw_ceil_div(u.steps, tw_ceil_div(u.steps, most));
        if (slices != splits[count - 1]) splits[count++] = slices;
    }
    return count;
}

/* A difference of two coordinates, less a diagonal, must still fit 32 bits. */
bool tw_matmul_is_wide(const matmul_search *s, const tw_config *c, const matmul_units *units) {
    const matmul_args *args = s->shape.args;
    const double limit = 0x1p29;
    return c->value[KNOB_INDEX] == 64 || (double)tw_max(units->count, args->depth) >= limit ||
           (double)tw_max(args->side[0].lines, args->side[1].lines) >= limit ||
           (units->slices > 1 && results(args) >= limit);
}

double tw_matmul_memory_cycles(const matmul_search *s) {
    const matmul_shape *shape = &s->shape;
    const matmul_args *args = shape->args;
    double bytes =
        results(args) * TW_SIZE(shape->type[MATMUL_OUT]) * (shape->type[MATMUL_RESIDUAL] < 0 ? 1 : 2);
    for (const matmul_side *side = args->side; side < args->side + 2; side++)
        bytes += tw_less((double)(side->end - side->begin), (double)args->matrices * (double)side->lines *
                                                                (double)args->depth * shape->size *
                                                                (side->half_step ? 2 : 1));
    return bytes / s->target->processors / s->target->memory_rate;
}

static const double join_launch = 2560;
static const double join_rate = 4.76; /* bytes of partial sums written and read, in a cycle */

double tw_matmul_join_cycles(const matmul_search *s, const matmul_units *units) {
    if (units->slices == 1) return 0;
    return join_launch + results(s->shape.args) * s->shape.halves * (double)(units->slices + 2) *
                             sum_size(&s->shape) / s->target->processors / join_rate;
}

double tw_matmul_result_cost(const matmul_search *s) {
    static const int by_activation[] = {0, 1, 13, 8, 6};
    const matmul_shape *shape = &s->shape;
    const int addends =
        (shape->type[MATMUL_BIAS] < 0 ? 0 : shape->halves) + (shape->type[MATMUL_RESIDUAL] >= 0);
    return 1 + shape->affine * shape->halves + by_activation[shape->activation] +
           (shape->paired ? 4 : 10) * addends + 3 * shape->banded + (shape->out_skew % 16 ? 3 : 0);
}

int64_t tw_matmul_reserve(tw_schedule *schedule, int64_t bytes) {
    const int64_t at = tw_round_up((int64_t)schedule->scratch_bytes, 128);
    schedule->scratch_bytes = (size_t)(at + bytes);
    return at;
}

bool tw_matmul_walks_rows(const matmul_search *s, const matmul_units *units) {
    return units->tiles[1] <= 16 && s->shape.args->side[0].lines >= 2 * s->shape.args->side[1].lines;
}

/* Enough rows of tiles that one wave covers a square, which reads the fewest inputs; and more while their
 * inputs stay in L2, since the other side is read once for each group. */
static int64_t rows_in_group(const matmul_search *s, const matmul_units *u) {
    const double square = sqrt((double)s->target->processors * s->best.value[KNOB_COLUMNS] *
                               s->best.value[KNOB_ROWS]) /
                          (double)u->rows,
                 cached = (double)s->target->cache_bytes / 4 /
                          ((double)u->rows * (double)s->shape.args->depth * s->shape.size + 1);

    if (tw_matmul_walks_rows(s, u)) return 1;
    const int64_t groups =
        tw_ceil_div(u->tiles[0], (int64_t)tw_more(tw_less(cached, 4 * square), square) + 1);
    /* Neighbouring multiprocessors merge their requests for the same lines, so the rows come in pairs. */
    return tw_min(tw_round_up(tw_ceil_div(u->tiles[0], groups), 2), u->tiles[0]);
}

void tw_matmul_set_units(const matmul_search *s, tw_schedule *schedule) {
    matmul_args *args = s->shape.args;
    const int *v = s->best.value;
    const matmul_units u = tw_matmul_units(s, &s->best);
    const bool wide = v[KNOB_INDEX] == 64, tiled = v[KNOB_KERNEL] != KERNEL_DOTS;
    args->units = u.count;
    args->slice_depth = u.steps * step_depth(v);
    args->gpu.slices = tw_make_divider(u.slices, wide);
    for (int a = 0; a < args->axes; a++)
        args->axis[a].size = tw_make_divider(args->axis[a].size.size, wide);
    if (tiled) {
        const int64_t group = rows_in_group(s, &u);
        args->gpu.tiles = tw_make_divider(u.tiles[0] * u.tiles[1], wide);
        args->gpu.group_tiles = tw_make_divider(group * u.tiles[1], wide);
        args->gpu.group_rows = tw_make_divider(group, wide);
        args->gpu.last_group_rows = tw_make_divider(tw_max(u.tiles[0] % group, 1), wide);
    }
    if (v[KNOB_JOIN] == JOIN_SCRATCH)
        args->partials_at = tw_matmul_reserve(
            schedule,
            (int64_t)tw_less(results(args) * (double)(u.slices * s->shape.halves * sum_size(&s->shape)),
                             0x1p62));
}

int tw_matmul_store(const matmul_search *s, const tw_config *c, int columns) {
    const matmul_args *args = s->shape.args;
    const int64_t size = TW_SIZE(s->shape.type[MATMUL_OUT]);
    if (c->value[KNOB_JOIN] == JOIN_SCRATCH) return MATMUL_PARTIAL;
    if (c->value[KNOB_STORE] == STORE_TMA) return MATMUL_BOXED;
    if (args->column_step[MATMUL_OUT] != size) return MATMUL_STRIDED;
    return (s->shape.out_skew | args->side[1].lines * size | columns * size) % 16 ? MATMUL_RAGGED
                                                                                  : MATMUL_ALIGNED;
}

tw_step *tw_matmul_add_step(const matmul_search *s, tw_schedule *schedule, const tw_kernel *kernel, int store,
                            const int *own, int count) {
    enum { COMMON = 14, FEW_AXES = 2 };
    const matmul_shape *shape = &s->shape;
    const int *type = shape->type;
    /* A step with no epilogue is the same kernel for every epilogue. */
    const bool bare = store == MATMUL_PARTIAL;
    const int plain = shape->size == 8 ? TW_T_FLOAT64 : TW_T_FLOAT32;
    tw_step *step = &schedule->step[schedule->steps++];
    *step = (tw_step){
        .variant = {kernel,
                    {type[MATMUL_A], type[MATMUL_B], bare ? plain : type[MATMUL_OUT],
                     bare ? plain : shape->compute, bare ? MATMUL_ABSENT : type[MATMUL_BIAS],
                     bare ? MATMUL_ABSENT : type[MATMUL_RESIDUAL], bare ? 0 : shape->activation,
                     shape->halves, shape->banded, store, store < MATMUL_STRIDED && shape->paired,
                     !bare && shape->affine, shape->args->axes <= FEW_AXES ? FEW_AXES : MATMUL_MAX_AXES,
                     s->best.value[KNOB_INDEX] == 64}}};
    for (int p = 0; p < count; p++)
        step->variant.value[COMMON + p] = own[p];
    return step;
}
