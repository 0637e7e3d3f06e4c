#include "ops/matmul/matmul_maps.h"

#include <math.h>

static const tw_kernel kernel = {"ops/matmul/matmul_copy_kernel.c",
                                 "tw_matmul_copy_kernel",
                                 {MATMUL_PARAMETERS, "A_ALONG", "B_ALONG", "A_ACCESS", "B_ACCESS"}};

enum { CHUNK = 16, LINE = 128, OUT_MAP = 2 };

static int64_t batch_step(const matmul_axis *axis, int map) {
    return axis->step[map == OUT_MAP ? MATMUL_OUT : MATMUL_A + map];
}

/* A tensor where it lies. One last axis, whose step divides all of theirs, stands for the axes of the batch.
 */
static tw_boxes boxes_in_place(const matmul_shape *shape, int map) {
    const matmul_args *args = shape->args;
    int64_t unit = 0, reach = 0;
    for (const matmul_axis *axis = args->axis; axis < args->axis + args->axes; axis++) {
        unit = tw_gcd(tw_abs(batch_step(axis, map)), unit);
        reach += (axis->size.size - 1) * tw_abs(batch_step(axis, map));
    }
    tw_boxes b = {.slot = MATMUL_OUT,
                  .map_at = offsetof(matmul_args, map) + (size_t)map * sizeof(tw_tensor_map),
                  .element_size = TW_SIZE(shape->type[MATMUL_OUT]),
                  .shape = {(uint64_t)args->side[1].lines, (uint64_t)args->side[0].lines, 1,
                            unit ? (uint64_t)(reach / unit + 1) : 1},
                  .steps = {(uint64_t)args->row_step[MATMUL_OUT], 0, (uint64_t)unit}};
    if (map == OUT_MAP) return b;
    const matmul_side *s = &args->side[map];
    const bool along = tw_matmul_held_along(shape, map);
    b.slot = (int)s->slot;
    b.element_size = shape->size;
    b.shape[!along] = (uint64_t)args->depth;
    b.shape[along] = (uint64_t)s->lines;
    b.shape[2] = map ? (uint64_t)shape->halves : 1;
    b.steps[0] = (uint64_t)(along ? s->line_step : s->depth_step);
    b.steps[1] = (uint64_t)s->half_step;
    return b;
}

/* The limits are those of cuTensorMapEncodeTiled, and of the instruction's signed coordinates. */
static bool is_reachable(const matmul_shape *shape, int map, const tw_boxes *b) {
    const matmul_args *args = shape->args;
    bool reachable =
        b->shape[3] <= INT32_MAX &&
        (map == OUT_MAP
             ? args->column_step[MATMUL_OUT] == b->element_size &&
                   (shape->out_skew | args->side[1].lines * b->element_size) % CHUNK == 0
             : tw_matmul_copy_access(shape, map) < MATMUL_STRIDED && shape->skew[map] % CHUNK == 0);
    for (int axis = 1; axis < 4; axis++)
        reachable &= b->shape[axis] == 1 || (b->steps[axis - 1] && b->steps[axis - 1] < UINT64_C(1) << 40);
    for (int a = 0; a < args->axes; a++)
        reachable &= batch_step(&args->axis[a], map) >= 0;
    return reachable;
}

bool tw_matmul_engine_stores(const matmul_shape *shape) {
    const tw_boxes b = boxes_in_place(shape, OUT_MAP);
    return is_reachable(shape, OUT_MAP, &b);
}

int tw_matmul_copy_access(const matmul_shape *shape, int side) {
    if (tw_matmul_held_along(shape, side) == shape->along[side]) return shape->access[side];
    return shape->access[side] != MATMUL_STRIDED &&
                   (shape->skew[side] | shape->args->side[side].lines) % 4 == 0
               ? MATMUL_TURNED
               : MATMUL_STRIDED;
}

/* Rows start on cache lines where that costs little room. */
int64_t tw_matmul_copy_pitch(const matmul_shape *shape, int side) {
    const int64_t bytes =
        (tw_matmul_held_along(shape, side) ? shape->args->depth : shape->args->side[side].lines) *
        shape->size;
    return tw_round_up(bytes, bytes >= (int64_t)12 * LINE  ? LINE
                              : bytes >= (int64_t)4 * LINE ? 2 * CHUNK
                                                           : CHUNK);
}

int64_t tw_matmul_copy_bytes(const matmul_shape *shape, int side) {
    const tw_boxes b = boxes_in_place(shape, side);
    if (is_reachable(shape, side, &b)) return 0;
    double bytes = (double)tw_matmul_copy_pitch(shape, side) * (double)b.shape[1] * (double)b.shape[2];
    for (int a = 0; a < shape->args->axes; a++)
        if (batch_step(&shape->args->axis[a], side)) bytes *= (double)shape->args->axis[a].size.size;
    return (int64_t)tw_less(bytes, 0x1p60);
}

static void read_from_copy(const matmul_shape *shape, int side, tw_boxes *b, tw_schedule *schedule) {
    matmul_args *args = shape->args;
    matmul_copy *copy = &args->gpu.copy[side];
    b->origin = copy->at = tw_matmul_reserve(schedule, tw_matmul_copy_bytes(shape, side));
    b->slot = TW_SCRATCH;
    b->shape[3] = 1;
    for (matmul_axis *axis = args->axis; axis < args->axis + args->axes; axis++) {
        if (!batch_step(axis, side)) continue;
        axis->layer[side] = (i32)b->shape[3];
        b->shape[3] *= (uint64_t)axis->size.size;
    }
    b->steps[0] = (uint64_t)(copy->pitch = tw_matmul_copy_pitch(shape, side));
    for (int axis = 1; axis < 3; axis++)
        b->steps[axis] = b->steps[axis - 1] * b->shape[axis];
    /* A warp that turns its input reads across many rows, and writes a sector or two of each. */
    const bool turned = tw_matmul_copy_access(shape, side) == MATMUL_TURNED;
    const int64_t chunks = tw_ceil_div((int64_t)b->shape[0] * b->element_size, CHUNK),
                  rows = (int64_t)b->shape[1] / (turned ? 4 : 1),
                  across = tw_matmul_held_along(shape, side) == shape->along[side] ? chunks
                           : turned                                                ? 4
                                                                                   : 2;
    copy->across = tw_make_divider(across, false);
    copy->rows = tw_make_divider(rows, false);
    copy->groups = tw_make_divider(tw_ceil_div(chunks, across), false);
    copy->chunks = (i32)(across * copy->groups.size * rows * (int64_t)(b->shape[2] * b->shape[3]));
}

static int tile_lines(const matmul_shape *shape, const tw_config *c, int side) {
    return side ? c->value[KNOB_COLUMNS] / shape->halves : c->value[KNOB_ROWS];
}

bool tw_matmul_stays_inside(const matmul_shape *shape, const tw_config *c, int side) {
    const int64_t lines = shape->args->side[side].lines;
    const bool along = tw_matmul_held_along(shape, side);
    if (lines < tile_lines(shape, c, side)) return along && tw_matmul_sharers(c->value, side) == 1;
    return MATMUL_PLANES(shape->type[MATMUL_A]) == 1 && !shape->banded && !shape->in_place &&
           (along || lines * shape->size % CHUNK == 0);
}

/* Returns whether it is read from a copy. A box is a panel of `inner` by `outer` elements. */
static bool add_map(const matmul_shape *shape, int map, int inner, int outer, tw_schedule *schedule) {
    tw_boxes *b = &schedule->boxes[schedule->maps++];
    *b = boxes_in_place(shape, map);
    const bool reachable = is_reachable(shape, map, b);
    for (matmul_axis *axis = shape->args->axis;
         axis < shape->args->axis + shape->args->axes && reachable && b->steps[2]; axis++)
        axis->layer[map] = (i32)((uint64_t)batch_step(axis, map) / b->steps[2]);
    if (!reachable && map != OUT_MAP) read_from_copy(shape, map, b, schedule);
    for (int axis = 1; axis < 4; axis++)
        if (b->shape[axis] == 1) b->steps[axis - 1] = CHUNK;
    b->box[0] = (uint32_t)(MATMUL_SPAN(inner * b->element_size) / b->element_size);
    b->box[1] = (uint32_t)outer;
    return !reachable;
}

void tw_matmul_add_maps(const matmul_search *s, tw_schedule *schedule) {
    const matmul_shape *shape = &s->shape;
    const int *v = s->best.value, type = shape->type[MATMUL_A];
    matmul_args *args = shape->args;
    int64_t blocks = 0;
    int own[4] = {0};
    if (v[KNOB_STORE] == STORE_TMA) add_map(shape, OUT_MAP, v[KNOB_COLUMNS] / shape->halves, 16, schedule);
    args->gpu.stage_bytes = 0;
    for (int side = 0; side < 2; side++) {
        const bool along = tw_matmul_held_along(shape, side),
                   inside = tw_matmul_stays_inside(shape, &s->best, side);
        const int whole = tile_lines(shape, &s->best, side), beyond = (int)args->side[side].lines - whole,
                  lines = inside && beyond < 0 ? whole + beyond : whole;
        args->gpu.last_line[side] = inside && beyond >= 0 ? beyond : INT32_MAX;
        args->gpu.stage_bytes += lines * (side ? shape->halves : 1) * v[KNOB_DEPTH] * shape->size;
        args->gpu.copy[side].chunks = 0;
        if (MATMUL_PLANES(type) > 1 ||
            !add_map(shape, side, along ? v[KNOB_DEPTH] : lines,
                     (along ? lines : v[KNOB_DEPTH]) / tw_matmul_sharers(v, side), schedule))
            continue;
        blocks += tw_ceil_div(shape->args->gpu.copy[side].chunks, MATMUL_FLAT_THREADS);
        own[side] = along;
        own[2 + side] = tw_matmul_copy_access(shape, side);
    }
    if (!blocks) return;
    tw_step *step = tw_matmul_add_step(s, schedule, &kernel, MATMUL_PARTIAL, own, TW_COUNT(own));
    step->threads = MATMUL_FLAT_THREADS;
    step->blocks = blocks;
}
