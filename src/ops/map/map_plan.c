#include "core/integer.h"
#include "core/status.h"
#include "ops/map/map.h"
#include "ops/ops.h"

enum { CHUNK = 16 };
enum { KNOB_WALK, KNOB_THREADS, KNOB_ITEMS, KNOB_INDEX };

const tw_knob tw_map_knobs[] = {
    {.name = "walk", .names = {"packs", "tiles"}},
    {.name = "threads", .numbers = {64, 128, 256, 512}},
    {.name = "items", .numbers = {1, 2, 4}},
    {.name = "index", .numbers = {32, 64}},
    {0},
};

static const tw_kernel kernel = {"ops/map/map_kernel.c",
                                 "tw_map_kernel",
                                 {"OP", "COMPUTE", "COMMON", "OUT", "A", "B", "OUT_ACCESS", "A_ACCESS",
                                  "B_ACCESS", "VECTOR", "ITEMS", "RAGGED", "STRIDES", "MAP_AXES", "WIDE"}};

_Static_assert(sizeof(map_args) <= TW_MAX_ARGS_BYTES, "map_args must fit a schedule");

/* A problem as merged axes in out's order. */
typedef struct nest {
    const tw_problem *problem;
    map_args *args;
    tw_axes axes;
    int op, common, compute, widest, type[MAP_OPERANDS];
    bool transposed[MAP_OPERANDS]; /* it is denser along the second axis than along the first */
    int vector, access[MAP_OPERANDS];
    bool ragged;
} nest;

static void gather_axes(nest *n, tw_schedule *schedule) {
    const tw_problem *problem = n->problem;
    const tw_layout *out = &problem->operand[TW_OUT];
    tw_axes_clear(&n->axes);
    for (int a = out->rank; a-- > 0;) {
        tw_axis axis = {.size = out->shape[a]};
        for (int slot = 0; slot < MAP_OPERANDS; slot++)
            if (n->type[slot] != MAP_NUMBER)
                axis.stride[slot] = tw_broadcast_stride(&problem->operand[slot], a, out->rank);
        tw_axes_add(&n->axes, axis);
    }
    tw_axes_merge(&n->axes);
    if (!n->axes.count) n->axes.axis[n->axes.count++] = (tw_axis){.size = 1};
    for (int slot = 0; slot < MAP_OPERANDS; slot++)
        schedule->origin[slot] = n->axes.origin[slot] * TW_SIZE(n->type[slot]);
}

static void begin(nest *n, const tw_problem *problem, tw_schedule *schedule) {
    n->problem = problem;
    n->op = problem->op - TW_OP_ADD;
    n->common = (int)tw_map_common_type(problem);
    n->compute = (int)tw_compute_type((tw_dtype)n->common);
    n->widest = 1;
    for (int slot = 0; slot < MAP_OPERANDS; slot++) {
        n->type[slot] = tw_has(problem->present, slot) ? (int)problem->operand[slot].dtype : MAP_NUMBER;
        n->widest = (int)tw_max(n->widest, TW_SIZE(n->type[slot]));
        n->transposed[slot] = false;
    }
    /* A result on its way to another type must not look negative. */
    if (n->common != n->type[MAP_OUT] && (n->common == TW_UINT32 || n->common == TW_UINT64))
        n->compute = TW_UINT64;
    gather_axes(n, schedule);
    map_args *args = n->args = (map_args *)schedule->args;
    if (problem->given) tw_scalar_to_number(problem->argument[MAP_VALUE], (tw_dtype)n->compute, args->number);
    args->count = problem->operand[TW_OUT].count;
    schedule->pointers = MAP_OPERANDS;
    schedule->steps = 1;
}

/* An axis along which an input is denser than along out's fastest; or 0. */
static int crossing_axis(const nest *n) {
    for (int slot = MAP_A; slot <= MAP_B && n->axes.count > 1; slot++) {
        const int fastest = tw_axes_fastest(&n->axes, slot);
        if (fastest > 0 && n->axes.axis[0].stride[slot]) return fastest;
    }
    return 0;
}

static void bring_second(nest *n, int crossing) {
    const tw_axis moved = n->axes.axis[crossing];
    for (int a = crossing; a > 1; a--)
        n->axes.axis[a] = n->axes.axis[a - 1];
    n->axes.axis[1] = moved;
    for (int slot = MAP_A; slot <= MAP_B; slot++)
        n->transposed[slot] =
            moved.stride[slot] && tw_abs(moved.stride[slot]) < tw_abs(n->axes.axis[0].stride[slot]);
}

/* Copies the axes into the arguments, with the first two counted in pieces of these sizes. Returns the
 * pieces. */
static int64_t set_axes(const nest *n, int least_axes, int64_t first, int64_t second) {
    map_args *args = n->args;
    int64_t pieces = 1;
    args->axes = (i32)tw_max(n->axes.count, least_axes);
    for (int a = 0; a < args->axes; a++) {
        const tw_axis axis = a < n->axes.count ? n->axes.axis[a] : (tw_axis){.size = 1};
        const int64_t piece = a == 0 ? first : a == 1 ? second : 1;
        if (a < 2) args->extent[a] = axis.size;
        args->axis[a] = (map_axis){{.size = piece == 1           ? axis.size
                                            : axis.size <= piece ? 1
                                                                 : tw_ceil_div(axis.size, piece)},
                                   {axis.stride[0], axis.stride[1], axis.stride[2]}};
        pieces *= args->axis[a].size.size;
    }
    return pieces;
}

/* Whether rows are long enough for vectors, of one type that is quick to convert, and dense; one input may
 * instead be fixed along them. */
static bool has_plain_rows(const nest *n) {
    const int64_t *stride = n->axes.axis[0].stride;
    for (int slot = 0; slot < MAP_OPERANDS; slot++)
        if (n->type[slot] != MAP_NUMBER && (n->type[slot] != n->common || (uint64_t)stride[slot] > 1))
            return false;
    return stride[MAP_OUT] && (stride[MAP_A] || stride[MAP_B]) && n->common != TW_BOOL &&
           n->common != TW_FLOAT8_E4M3 && n->common != TW_FLOAT8_E5M2 &&
           (n->axes.count == 1 || n->axes.axis[0].size >= MAP_CPU_RUN);
}

/* Where the fastest axes are too short to fill a patch between them, the long one after them becomes the
 * first. Returns how many there are, and their elements in `*volume`. */
static int bring_long_first(nest *n, int64_t *volume) {
    enum { FEW = 48, LONG = 64 };
    tw_axis *axis = n->axes.axis;
    int inner = 0;
    for (*volume = 1; inner < n->axes.count && *volume * axis[inner].size <= FEW; inner++)
        *volume *= axis[inner].size;
    if (inner < 2 || inner == n->axes.count || axis[inner].size < LONG) return 0;
    const tw_axis moved = axis[inner];
    memmove(axis + 1, axis, sizeof *axis * (size_t)inner);
    axis[0] = moved;
    return inner;
}

static tw_status plan_cpu(nest *n, const tw_target *target, tw_schedule *schedule) {
    static const tw_cpu_task tasks[] = {TW_EACH_BUILD(tw_map_cpu)};
    tw_isa isa;
    TW_TRY(tw_choose_isa(schedule, target, &isa));
    map_args *args = n->args;
    enum { TURNED_SIDE = 64 };
    int64_t volume = 1;
    const int inner = bring_long_first(n, &volume), crossing = inner ? 0 : crossing_axis(n);
    const bool direct = !crossing && has_plain_rows(n);
    /* Buffers that are only passed through stay smaller, so that all of them fit L1. */
    const int size = direct ? n->widest : (int)tw_max(n->widest, TW_SIZE(n->compute)),
              elements =
                  direct ? MAP_CPU_BYTES / size : MAP_CPU_BYTES / (crossing ? 1 : 4) / TW_SIZE(n->compute);
    if (crossing) bring_second(n, crossing);
    args->cpu.patch[0] = (i32)tw_min(
        n->axes.axis[0].size, crossing ? tw_max(TURNED_SIDE, elements / n->axes.axis[1].size) : elements);
    if (inner) args->cpu.patch[0] = (i32)tw_min(args->cpu.patch[0], MAP_CPU_BYTES / (volume * size));
    args->cpu.inner_axes = (i8)inner;
    /* An operand of the arithmetic's type needs no buffer if its patch is one row. */
    const bool one_row = n->axes.count == 1 || inner || (!direct && !crossing && args->cpu.patch[0] >= 128);
    args->cpu.patch[1] = one_row ? 1 : elements / args->cpu.patch[0];
    args->tasks = set_axes(n, 2, args->cpu.patch[0], args->cpu.patch[1]);
    args->cpu.patches_per_task = tw_items_per_task(schedule, target, args->tasks, args->count * size * 2);
    args->cpu.op = (i8)n->op;
    args->cpu.direct = (i8)direct;
    args->cpu.common = (i8)n->common;
    for (int slot = 0; slot < MAP_OPERANDS; slot++) {
        args->cpu.type[slot] = (i8)n->type[slot];
        args->cpu.transposed[slot] = (i8)n->transposed[slot];
    }
    schedule->step[0] =
        (tw_step){.blocks = args->tasks == 1 ? 1 : tw_ceil_div(args->tasks, args->cpu.patches_per_task),
                  .task = tasks[tw_build_index(n->compute, (int)isa)]};
    return TW_OK;
}

/* The address of an operand's first element, in bytes, less `lead` elements. */
static int64_t address_of(const nest *n, int slot, int64_t lead) {
    return n->problem->operand[slot].offset + (n->axes.origin[slot] - lead) * TW_SIZE(n->type[slot]);
}

static bool is_flat(const nest *n, int slot) {
    int64_t dense = 1;
    for (int a = 0; a < n->axes.count; dense *= n->axes.axis[a++].size)
        if (n->axes.axis[a].stride[slot] != dense) return false;
    return true;
}

/* Whether runs of `vector` elements along an axis are aligned in memory. */
static bool has_packs(const nest *n, int slot, int along, int vector) {
    int64_t skew = n->axes.axis[along].size;
    for (int a = 0; a < n->axes.count; a++)
        skew |= a == along ? 0 : n->axes.axis[a].stride[slot];
    return n->axes.axis[along].stride[slot] == 1 && !(skew & (vector - 1)) &&
           !(address_of(n, slot, 0) & (vector * TW_SIZE(n->type[slot]) - 1));
}

static int access_in_row(const nest *n, int slot) {
    if (n->ragged) return tw_axes_fastest(&n->axes, slot) < 0 ? MAP_SPLAT : MAP_GATHER;
    return has_packs(n, slot, 0, n->vector)                  ? MAP_ROW
           : n->axes.axis[0].stride[slot] || slot == MAP_OUT ? MAP_GATHER
                                                             : MAP_SPLAT;
}

static bool gathers(const nest *n) {
    return n->access[MAP_A] == MAP_GATHER || n->access[MAP_B] == MAP_GATHER;
}

/* A dense `out` is stored in whole aligned packs whatever its shape. */
static void choose_packs(nest *n, int64_t longest) {
    const bool flat = is_flat(n, MAP_OUT);
    n->vector = (int)tw_min(CHUNK / n->widest, longest);
    while (!flat && n->vector > 1 && !has_packs(n, MAP_OUT, 0, n->vector))
        n->vector /= 2;
    const int lead = n->args->gpu.lead =
        flat ? (int)(address_of(n, MAP_OUT, 0) / TW_SIZE(n->type[MAP_OUT]) & (n->vector - 1)) : 0;
    n->ragged = n->axes.count > 1 && ((lead | n->axes.axis[0].size) & (n->vector - 1));
    for (int slot = 0; slot < MAP_OPERANDS; slot++) {
        if (n->type[slot] == MAP_NUMBER)
            n->access[slot] = MAP_FLAT;
        else if (is_flat(n, slot))
            n->access[slot] =
                address_of(n, slot, lead) & (n->vector * TW_SIZE(n->type[slot]) - 1) ? MAP_SHIFTED : MAP_FLAT;
        else
            n->access[slot] = access_in_row(n, slot);
    }
    n->ragged &= gathers(n);
}

/* Shorter packs serve where a thread has much to do for each element while the chip has threads to spare; and
 * where they bring a warp's gathers into fewer lines of the cache. */
static int64_t longest_pack(const nest *n, const tw_target *target) {
    const int64_t count = n->args->count, threads = tw_resident_threads(target);
    int64_t longest = CHUNK;
    if (gathers(n) || n->access[MAP_A] == MAP_SHIFTED || n->access[MAP_B] == MAP_SHIFTED || n->op == MAP_DIV)
        longest = 2 * count <= threads ? 1 : count <= 4 * threads ? 4 : CHUNK;
    for (int slot = MAP_A; slot <= MAP_B && n->axes.axis[0].size >= 32; slot++) {
        const int64_t step = tw_abs(n->axes.axis[0].stride[slot]);
        if (n->access[slot] == MAP_GATHER && step > 4) longest = tw_min(longest, 2);
    }
    return longest;
}

/* Returns the tile's side, and its shared memory in `*bytes`. */
static int choose_tiles(nest *n, int *bytes) {
    const int side = MAP_TILE_SIDE(n->type[MAP_A], n->type[MAP_B]);
    n->vector = CHUNK / n->widest;
    n->ragged = false;
    for (int slot = 0; slot < MAP_OPERANDS; slot++)
        while ((slot == MAP_OUT || n->transposed[slot]) && n->vector > 1 &&
               !has_packs(n, slot, slot != MAP_OUT, n->vector))
            n->vector /= 2;
    for (int slot = 0; slot < MAP_OPERANDS; slot++) {
        n->access[slot] = n->type[slot] == MAP_NUMBER ? MAP_FLAT
                          : n->transposed[slot]       ? MAP_TILE
                                                      : access_in_row(n, slot);
        if (n->transposed[slot]) *bytes += side * MAP_TILE_PITCH(side, n->type[slot]);
    }
    return side;
}

static tw_status plan_gpu(nest *n, const tw_target *target, tw_schedule *schedule) {
    enum { LEAST_SIDE = 16 }; /* below it, L1 holds what a gather will come back for */
    map_args *args = n->args;
    bool wide = false;
    TW_TRY(tw_choose_index(schedule, KNOB_INDEX, tw_longest_span(n->problem), &wide));
    const int crossing = crossing_axis(n);
    int threads = MAP_TILE_THREADS, items = 1, shared_bytes = 0;
    if (crossing && tw_choose(schedule, KNOB_WALK,
                              tw_min(n->axes.axis[0].size, n->axes.axis[crossing].size) >= LEAST_SIDE &&
                                  2 * args->count > tw_resident_threads(target))) {
        bring_second(n, crossing);
        const int side = choose_tiles(n, &shared_bytes);
        args->tasks = set_axes(n, 2, side, side);
    } else {
        choose_packs(n, CHUNK);
        const int64_t longest = longest_pack(n, target);
        if (longest < n->vector) choose_packs(n, longest);
        set_axes(n, 1, 1, 1);
        /* One chunk from each of two streams keeps memory busy. A thread with less to load takes more packs.
         */
        int loaded = 0;
        for (int slot = MAP_A; slot <= MAP_B; slot++)
            if (n->type[slot] != MAP_NUMBER && n->problem->operand[slot].count == args->count)
                loaded += n->vector * TW_SIZE(n->type[slot]);
        const int64_t packs = (args->count + args->gpu.lead + n->vector - 1) >> tw_ceil_log2(n->vector);
        items = tw_choose(
            schedule, KNOB_ITEMS,
            packs <= tw_resident_threads(target) || loaded > CHUNK || (n->ragged && n->vector > 2) ? 1
            : loaded == CHUNK                                                                      ? 2
                                                                                                   : 4);
        threads = tw_choose(schedule, KNOB_THREADS, 256);
        args->tasks = tw_ceil_div(packs, (int64_t)threads * items);
        args->gpu.ends_task = args->tasks;
        args->tasks += ((args->count | args->gpu.lead) & (n->vector - 1)) != 0;
    }
    for (int a = 0; a + 1 < args->axes; a++)
        args->axis[a].size = tw_make_divider(args->axis[a].size.size, wide);
    args->gpu.first_wave = tw_first_wave(target, threads);
    const int64_t blocks = tw_bounded_grid(target, args->tasks, threads);
    const int *type = n->type, *access = n->access;
    schedule->step[0] =
        (tw_step){.blocks = blocks,
                  .threads = threads,
                  .shared_bytes = shared_bytes,
                  .variant = {&kernel,
                              {n->op, n->compute, n->common, type[MAP_OUT], type[MAP_A], type[MAP_B],
                               access[MAP_OUT], access[MAP_A], access[MAP_B], n->vector, items, n->ragged,
                               blocks < args->tasks, args->axes <= 4 ? args->axes : MAP_MAX_AXES, wide}}};
    return TW_OK;
}

tw_status tw_map_plan(const tw_problem *problem, const tw_target *target, tw_schedule *schedule) {
    nest n;
    begin(&n, problem, schedule);
    return (target->gpu ? plan_gpu : plan_cpu)(&n, target, schedule);
}
