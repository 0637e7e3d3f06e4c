#include "core/integer.h"
#include "core/status.h"
#include "ops/band/band.h"

enum { CHUNK = 16, SECTOR = 32 };
enum { KNOB_WALK, KNOB_EDGE, KNOB_THREADS, KNOB_ITEMS, KNOB_INDEX };
enum { EDGE_BLEND, EDGE_MASKED };

const tw_knob tw_band_knobs[] = {
    {.name = "walk", .names = {"flat", "rows"}},
    {.name = "edge", .names = {"blend", "masked"}},
    {.name = "threads", .numbers = {64, 128, 256, 512}},
    {.name = "items", .numbers = {1, 2, 4}},
    {.name = "index", .numbers = {32, 64}},
    {0},
};

static const tw_kernel kernel = {"ops/band/band_kernel.c",
                                 "tw_band_kernel",
                                 {"WALK", "LOAD", "SIZE", "IN_PLACE", "ITEMS", "BAND_AXES", "WIDE"}};

_Static_assert(sizeof(band_args) <= TW_MAX_ARGS_BYTES, "band_args must fit a schedule");

static int64_t address_of(const tw_problem *problem, const band_rows *rows, int slot) {
    return problem->operand[slot].offset + rows->outer.origin[slot];
}

/* The arguments that do not depend on the walk. */
static band_args *begin_args(const tw_problem *problem, const band_rows *rows, tw_schedule *schedule) {
    band_args *args = (band_args *)schedule->args;
    const tw_layout *x = &problem->operand[BAND_X];
    char element[CHUNK];
    tw_scalar_encode("fill", problem->argument[BAND_FILL], x->dtype, element);
    /* A complex number may be aligned to only half its size. */
    const int phase = (int)problem->operand[TW_OUT].offset;
    for (int b = 0; b < CHUNK; b++)
        ((char *)args->fill)[b] = element[(b - phase) & (rows->size - 1)];
    args->row_bytes = rows->bytes;
    args->flat_bytes = rows->bytes * tw_axes_volume(&rows->outer);
    args->keep_begin = rows->keep_begin;
    args->keep_end = rows->keep_end;
    args->x_begin = x->begin - rows->outer.origin[BAND_X];
    args->x_end = x->end - rows->outer.origin[BAND_X];
    args->out_step = rows->out_step;
    args->x_step = rows->x_step;
    args->size = rows->size;
    args->in_place = problem->in_place != 0;
    args->axes = 0;
    schedule->pointers = 2;
    schedule->steps = 1;
    for (int slot = TW_OUT; slot <= BAND_X; slot++)
        schedule->origin[slot] = rows->outer.origin[slot];
    return args;
}

static void add_axis(band_args *args, tw_axis axis, int64_t chunk) {
    args->axis[args->axes++] = (band_axis){
        {.size = axis.size}, axis.stride[TW_OUT], axis.stride[BAND_X], axis.stride[BAND_DIAGONAL], chunk};
}

static void lay_out_flat(band_args *args, band_rows *rows) {
    add_axis(args, tw_axes_remove(&rows->outer, 0), 0);
    args->run.size = rows->bytes;
}

/* The axis to walk before the rest of a row, because x is denser along it; or -1. */
static int transposed_axis(const band_rows *rows) {
    const int fastest = tw_axes_fastest(&rows->outer, BAND_X);
    return fastest >= 0 && tw_abs(rows->outer.axis[fastest].stride[BAND_X]) < tw_abs(rows->x_step) ? fastest
                                                                                                   : -1;
}

/* Cuts rows of `chunks` into pieces of `run`, and returns the number of pieces in all. */
static int64_t lay_out_rows(band_args *args, band_rows *rows, int64_t chunks, int64_t run) {
    const int64_t pieces = tw_ceil_div(chunks, run), all = pieces * tw_axes_volume(&rows->outer);
    const int across = transposed_axis(rows);
    if (across >= 0) add_axis(args, tw_axes_remove(&rows->outer, across), 0);
    if (pieces > 1) add_axis(args, (tw_axis){.size = pieces}, run);
    for (int a = 0; a < rows->outer.count; a++)
        add_axis(args, rows->outer.axis[a], 0);
    while (args->axes < 2)
        add_axis(args, (tw_axis){.size = 1}, 0);
    args->run.size = run;
    return all;
}

static tw_status plan_cpu(const tw_problem *problem, const tw_target *target, band_rows *rows,
                          tw_schedule *schedule) {
    enum {
        LONG_ROW = 256,    /* bytes; from here on, a row's set-up costs less than moving it */
        ROW_EFFORT = 128,  /* bytes that could be moved in the time of that set-up */
        GATHER_RUN = 8,    /* chunks; the cache lines of x that they touch stay in L1 for the next rows */
        LONGEST_RUN = 8192 /* chunks; so that a few long rows still make many tasks */
    };
    static const tw_cpu_task flat_tasks[] = {TW_EACH_ISA(tw_band_cpu_flat)},
                             row_tasks[] = {TW_EACH_ISA(tw_band_cpu_rows)};
    tw_isa isa;
    TW_TRY(tw_choose_isa(schedule, target, &isa));
    const bool flat = rows->bytes < LONG_ROW && tw_band_is_flat(rows);
    if (!flat && problem->in_place) tw_band_rows(problem, tw_band_matrix(problem), true, rows);
    band_args *args = begin_args(problem, rows, schedule);
    if (flat) {
        lay_out_flat(args, rows);
        args->work = args->flat_bytes;
    } else {
        const int64_t chunks = tw_ceil_div(rows->bytes, CHUNK);
        args->work = lay_out_rows(args, rows, chunks,
                                  tw_min(chunks, transposed_axis(rows) >= 0 ? GATHER_RUN : LONGEST_RUN));
    }
    const int64_t effort =
        args->flat_bytes * (problem->in_place ? 1 : 2) + (flat ? 0 : args->work * ROW_EFFORT);
    args->work_per_task = tw_items_per_task(schedule, target, args->work, effort);
    schedule->step[0] = (tw_step){.blocks = tw_ceil_div(args->work, args->work_per_task),
                                  .task = (flat ? flat_tasks : row_tasks)[isa]};
    return TW_OK;
}

/* The GPU kernel stores runs of bytes. Where out has none, each element becomes a row. */
static void split_into_elements(band_rows *rows) {
    tw_axes *outer = &rows->outer;
    for (int a = outer->count++; a > 0; a--)
        outer->axis[a] = outer->axis[a - 1];
    outer->axis[0] = (tw_axis){rows->bytes / rows->size, {rows->out_step, rows->x_step, -rows->size}};
    rows->bytes = rows->out_step = rows->x_step = rows->size;
}

/* Lays out the GPU's work in chunks, and returns how to load them. */
static int lay_out_chunks(const tw_problem *problem, band_rows *rows, bool flat, tw_schedule *schedule) {
    enum { GATHER_RUN = 4 }; /* a warp then writes 64-byte runs, and reads runs of 8 elements */
    const int64_t out = address_of(problem, rows, TW_OUT), x = address_of(problem, rows, BAND_X);
    if (rows->out_step != rows->size || (rows->x_step != rows->size && ((out | x) & (rows->size - 1))))
        split_into_elements(rows);
    int64_t out_strides = 0, skew = out - x;
    for (int a = 0; a < rows->outer.count; a++) {
        const int64_t *stride = rows->outer.axis[a].stride;
        out_strides |= stride[TW_OUT];
        skew |= stride[TW_OUT] - stride[BAND_X];
    }
    band_args *args = begin_args(problem, rows, schedule);
    if (flat) {
        lay_out_flat(args, rows);
        args->work = tw_ceil_div((out & (BAND_LINE - 1)) + args->flat_bytes, CHUNK);
    } else {
        /* Rows start at multiples of `grain` from the first, so none starts later than `lead` into a chunk.
         */
        const int64_t grain = (out_strides | CHUNK) & -(out_strides | CHUNK),
                      lead = CHUNK - grain + (out & (grain - 1));
        const int64_t chunks = tw_ceil_div(lead + rows->bytes, CHUNK);
        const int64_t run = transposed_axis(rows) >= 0 ? tw_min(chunks, GATHER_RUN) : chunks;
        args->work = run * lay_out_rows(args, rows, chunks, run);
    }
    if (rows->x_step != rows->size) return BAND_LOAD_GATHER;
    return skew % CHUNK ? BAND_LOAD_SHIFTED : BAND_LOAD_ALIGNED;
}

static int64_t index_extent(const tw_problem *problem, const band_args *args) {
    const tw_layout *out = &problem->operand[TW_OUT];
    const int64_t extent = tw_max(out->end - out->begin, args->x_end - args->x_begin);
    return tw_max(tw_max(extent, 2 * args->work), tw_max(tw_abs(args->keep_begin), tw_abs(args->keep_end)));
}

/* In place, walking rows pays if that leaves out much of the matrix; or nearly all, if the rest are slivers.
 */
static tw_status choose_walk(const tw_problem *problem, band_rows *rows, tw_schedule *schedule, bool *flat) {
    const bool can_be_flat = tw_band_is_flat(rows);
    band_rows cropped;
    bool crop = false;
    if (problem->in_place) {
        tw_band_rows(problem, tw_band_matrix(problem), true, &cropped);
        const double share = (double)(cropped.bytes * tw_axes_volume(&cropped.outer)) /
                             (double)(rows->bytes * tw_axes_volume(&rows->outer));
        const int64_t sliver = rows->bytes % SECTOR ? BAND_LINE - CHUNK : 2 * SECTOR;
        crop = share <= (cropped.bytes < sliver ? 0.15 : 0.6);
    }
    *flat = tw_choose(schedule, KNOB_WALK, can_be_flat && !crop ? BAND_WALK_FLAT : BAND_WALK_ROWS) ==
            BAND_WALK_FLAT;
    if (*flat && !can_be_flat)
        return TW_FAIL(TW_ERROR_VALUE,
                       "config has walk=flat, which needs a dense x and out in the same order");
    if (!*flat && problem->in_place) *rows = cropped;
    return TW_OK;
}

/* Copying is fastest at one chunk per thread. A thread needs more where most of its time goes on indices:
 * when they are 64 bits wide, and when most chunks are skipped. */
static int items_by_rule(const tw_target *target, int64_t chunks, bool wide, bool mostly_skips) {
    const int64_t wave = tw_resident_threads(target);
    if (mostly_skips && 2 * chunks > wave) return chunks > 4 * wave ? 4 : 2;
    return wide ? 2 : 1;
}

static tw_status plan_gpu(const tw_problem *problem, const tw_target *target, band_rows *rows,
                          tw_schedule *schedule) {
    enum { LONG_ROW = 2048 };
    const bool in_place = problem->in_place != 0;
    bool flat = false;
    TW_TRY(choose_walk(problem, rows, schedule, &flat));
    int load = lay_out_chunks(problem, rows, flat, schedule);
    band_args *args = (band_args *)schedule->args;
    bool wide = false;
    TW_TRY(tw_choose_index(schedule, KNOB_INDEX, index_extent(problem, args), &wide));
    args->run = tw_make_divider(args->run.size, wide);
    for (int a = 0; a < args->axes; a++)
        args->axis[a].size = tw_make_divider(args->axis[a].size.size, wide);

    /* A partly written sector is slow, but a load holds its warp up: masking wins where edges are few, where
     * rows fill no sector, and where one wave does it all and a chunk takes at most two stores. Where rows
     * are long, taking them from both ends keeps the stores coming while the short ones are skipped. */
    const bool long_rows = in_place && rows->bytes >= LONG_ROW,
               few_edges = flat ? long_rows && rows->bytes % SECTOR == 0 : rows->bytes >= LONG_ROW / 2,
               slivers = !flat && rows->bytes < SECTOR,
               masks = few_edges || slivers ||
                       (rows->size >= CHUNK / 2 && args->work <= tw_resident_threads(target));
    if (in_place && tw_choose(schedule, KNOB_EDGE, masks ? EDGE_MASKED : EDGE_BLEND) == EDGE_MASKED)
        load = BAND_LOAD_NONE;
    args->folded = long_rows;

    const int items =
        tw_choose(schedule, KNOB_ITEMS,
                  items_by_rule(target, args->work, wide, long_rows || (in_place && !flat && !slivers)));
    const int threads = tw_choose(schedule, KNOB_THREADS, 256);
    args->work_per_task = (int64_t)threads * items;
    args->tasks = tw_ceil_div(args->work, args->work_per_task);
    args->first_wave = tw_first_wave(target, threads);
    const int size = load == BAND_LOAD_GATHER ? rows->size : 1,
              axes = args->axes <= 2 ? args->axes : BAND_MAX_AXES;
    schedule->step[0] = (tw_step){
        .blocks = tw_bounded_grid(target, args->tasks, threads),
        .threads = threads,
        .variant = {&kernel,
                    {flat ? BAND_WALK_FLAT : BAND_WALK_ROWS, load, size, in_place, items, axes, wide}}};
    return TW_OK;
}

tw_status tw_band_plan(const tw_problem *problem, const tw_target *target, tw_schedule *schedule) {
    const tw_diagonals matrix = tw_band_matrix(problem);
    if (problem->in_place && matrix.low == 1 - matrix.rows && matrix.high == matrix.columns - 1) return TW_OK;
    band_rows rows;
    tw_band_rows(problem, matrix, false, &rows);
    return (target->gpu ? plan_gpu : plan_cpu)(problem, target, &rows, schedule);
}
