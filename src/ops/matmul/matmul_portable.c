/* Schedules of the portable kernel. */
#include "ops/matmul/matmul_search.h"

static const tw_kernel kernel = {"ops/matmul/matmul_portable_kernel.c",
                                 "tw_matmul_portable_kernel",
                                 {MATMUL_PARAMETERS, "A_ALONG", "B_ALONG", "A_ACCESS", "B_ACCESS", "ROWS",
                                  "COLUMNS", "DEPTH", "STAGES", "WARPS_M", "WARPS_N", "MMA_M", "MMA_N",
                                  "MMA_K", "FUSED", "REDO"}};

enum { REGISTERS = 65536, MOST_REGISTERS = 255, OTHER_REGISTERS = 48, CHUNK = 16 };

/* With no instruction, a lane multiplies and adds two rows by two columns, a chunk or four elements deep. */
static tw_instruction instruction_of(const matmul_search *s) {
    const int warp = s->target->warp, size = s->shape.size;
    return s->instruction ? *s->instruction
                          : (tw_instruction){s->shape.type[MATMUL_A], warp / 2, 8, size == 8 ? 2 : 4,
                                             size == 8 ? 64 : 128};
}

typedef struct block {
    bool along[2];
    int access[2];
    int threads, strip_columns, stage_bytes, shared_bytes;
    int registers; /* of a thread, roughly */
} block;

/* Whether a side's tiles go to shared memory with no thread waiting for them. AMD's pass through registers.
 */
static bool is_copied(const matmul_search *s, int access) {
    return MATMUL_CAN_COPY(access, s->shape.size) && s->target->generation;
}

/* A multiprocessor has REGISTERS for each 32 lanes of its warps. */
static int register_file(const matmul_search *s) {
    return REGISTERS * (s->target->warp / 32);
}

static block block_of(const matmul_search *s, const int *v) {
    const matmul_shape *shape = &s->shape;
    const int warps = v[KNOB_WARPS_M] * v[KNOB_WARPS_N];
    block b = {.threads = warps * s->target->warp,
               .strip_columns = v[KNOB_COLUMNS] / shape->halves / v[KNOB_WARPS_N],
               .stage_bytes = (v[KNOB_ROWS] + v[KNOB_COLUMNS]) * v[KNOB_DEPTH] * shape->size};
    b.registers = v[KNOB_ROWS] * v[KNOB_COLUMNS] * (shape->size == 8 ? 2 : 1) / b.threads + OTHER_REGISTERS;
    for (int side = 0; side < 2; side++) {
        const int lines = v[KNOB_ROWS + side];
        const bool too_thin =
            !shape->along[side] && (lines >> (side && shape->halves == 2)) * shape->size % CHUNK;
        b.along[side] = shape->along[side] || too_thin;
        b.access[side] = too_thin ? MATMUL_STRIDED : shape->access[side];
        if (!is_copied(s, b.access[side]) || v[KNOB_STAGES] == 1)
            b.registers += lines * v[KNOB_DEPTH] * shape->size / 3 / b.threads;
    }
    const int lines = s->target->warp == 32 || !s->instruction ? s->target->warp / 4 : s->instruction->m;
    b.shared_bytes = (int)tw_max((int64_t)v[KNOB_STAGES] * b.stage_bytes,
                                 (int64_t)warps * lines *
                                     MATMUL_STAGED_PITCH(b.strip_columns, TW_SIZE(shape->type[MATMUL_OUT])));
    return b;
}

static const char *obstacle(const matmul_search *s, const int *v, const block *b) {
    const tw_instruction i = instruction_of(s);
    if (b->threads > s->target->max_threads) return "the block has too many warps";
    if (v[KNOB_ROWS] % (v[KNOB_WARPS_M] * i.m) || v[KNOB_COLUMNS] % (v[KNOB_WARPS_N] * i.n * s->shape.halves))
        return "each warp's share of the rows and columns (of each half, if gated) must be whole "
               "instructions";
    if (v[KNOB_DEPTH] % i.k || v[KNOB_DEPTH] * s->shape.size % CHUNK)
        return "the depth must be whole instructions and a multiple of 16 bytes";
    if (b->shared_bytes > s->target->max_shared) return "the tiles do not fit shared memory";
    if (b->registers > tw_min(MOST_REGISTERS, register_file(s) / b->threads))
        return "the sums and loads do not fit the registers";
    return NULL;
}

/* The compiler takes more registers than it must. */
static int64_t resident_blocks(const matmul_search *s, const block *b) {
    return tw_clamp(tw_min(s->target->max_shared / b->shared_bytes,
                           register_file(s) / (b->threads * (b->registers * 9 / 8 + 8))),
                    1, 32);
}

/* Cycles, fitted on an H100. */
static const double launch = 2570;
static const double per_block = 139;
static const double block_latency = 42.3;
static const double per_step = 9.36;
static const double step_latency = 14.2;
static const double load_latency = 1360;
static const double epilogue_latency = 12.2; /* for each cycle of its instructions */
static const double uneven = 0.295;
/* For each 128 bytes. */
static const double per_fragment = 1.28;
static const double per_other_fragment = 0.713; /* without ldmatrix */
static const double per_fused_fragment = 4.29;
static const double per_aligned_load = 0.973;
static const double per_ragged_load = 7.84;
static const double per_copied_element = 20.7;
static const double per_strided_load = 32.7;
/* The share of a lesser limit that still shows. */
static const double overlap_in_step = 0.177;
static const double overlap_in_all = 0.289;

static matmul_price price(const matmul_search *s, const tw_config *c, const block *b) {
    const int *v = c->value;
    const matmul_shape *shape = &s->shape;
    const matmul_units u = tw_matmul_units(s, c);
    const double rows = v[KNOB_ROWS], columns = v[KNOB_COLUMNS],
                 lines_deep = v[KNOB_DEPTH] * shape->size / 128.0;
    const double waves = (double)u.count / s->target->processors, share = tw_whole(waves),
                 steps = (double)u.steps * shape->kept;
    const double products = rows * columns * v[KNOB_DEPTH] / instruction_of(s).rate;
    double traffic = (rows * v[KNOB_WARPS_N] + columns * v[KNOB_WARPS_M]) * lines_deep *
                     (!s->instruction    ? per_fused_fragment
                      : shape->size == 2 ? per_fragment
                                         : per_other_fragment);
    for (int side = 0; side < 2; side++) {
        const double by_access[] = {per_aligned_load,
                                    is_copied(s, MATMUL_RAGGED) ? per_copied_element / shape->size
                                                                : per_ragged_load,
                                    per_strided_load / shape->size};
        traffic += v[KNOB_ROWS + side] * lines_deep * by_access[b->access[side]];
    }
    const double step = per_step + tw_more(products, traffic) + overlap_in_step * tw_less(products, traffic);
    const double epilogue = rows * columns / shape->halves * tw_matmul_result_cost(s) / 128;
    /* Blocks that start beside the previous kernel's are not dealt out evenly. */
    const double crowding =
        share < (double)resident_blocks(s, b) && waves > 0.5 ? uneven * (waves + 1 - share) : 0;
    const double busy = (share + crowding) * (per_block + steps * step + epilogue),
                 memory = tw_matmul_memory_cycles(s);

    /* One block by itself waits at barriers, and for memory unless its loads run ahead. */
    const int ahead =
        is_copied(s, b->access[0]) && is_copied(s, b->access[1]) ? (int)tw_max(v[KNOB_STAGES] - 1, 1) : 1;
    const double alone = block_latency +
                         steps * tw_more(step + step_latency, load_latency * (1 + lines_deep) / 2 / ahead) +
                         epilogue_latency * epilogue;
    const double rounds = tw_more(share / (double)resident_blocks(s, b), 1),
                 waiting = (rounds + tw_whole(rounds)) / 2 * alone;
    const double most = tw_more(tw_more(busy, waiting), memory);
    return (matmul_price){.cycles = launch + most + overlap_in_all * (busy + waiting + memory - most) +
                                    tw_matmul_join_cycles(s, &u),
                          .waves = waves,
                          .bound = most == memory       ? "memory"
                                   : most == waiting    ? "latency"
                                   : products > traffic ? "the matrix units"
                                                        : "shared memory"};
}

void tw_matmul_consider_portable(matmul_search *s, tw_config *c) {
    int *v = c->value;
    v[KNOB_KERNEL] = KERNEL_PORTABLE;
    /* Only inputs that bypass the registers can be more than one step ahead. Two blocks should
     * fit. */
    const int64_t stage_bytes = (int64_t)(v[KNOB_ROWS] + v[KNOB_COLUMNS]) * v[KNOB_DEPTH] * s->shape.size;
    const bool copied = is_copied(s, s->shape.access[0]) && is_copied(s, s->shape.access[1]);
    tw_matmul_set(s, c, KNOB_STAGES,
                  tw_clamp(s->target->max_shared / 2 / stage_bytes,
                           2 * stage_bytes > s->target->max_shared ? 1 : 2,
                           !copied                               ? 2
                           : v[KNOB_DEPTH] * s->shape.size > 128 ? 3
                                                                 : 4));
    const block b = block_of(s, v);
    const char *why = obstacle(s, v, &b);
    if (why) {
        tw_matmul_consider(s, c, (matmul_price){.obstacle = why});
        return;
    }
    int splits[8] = {1};
    const int count =
        v[KNOB_STRATEGY] == STRATEGY_SEEDED
            ? 1
            : tw_matmul_splits(s, c, s->target->processors * tw_min(resident_blocks(s, &b), 4), splits);
    for (int n = 0; tw_matmul_next(s, c, KNOB_SPLIT, splits, count, &n);) {
        v[KNOB_JOIN] = TW_UNSET;
        if (v[KNOB_SPLIT] > 1) tw_matmul_set(s, c, KNOB_JOIN, JOIN_SCRATCH);
        tw_matmul_consider(s, c, price(s, c, &b));
    }
}

void tw_matmul_search_portable(matmul_search *s) {
    /* Rows, columns, and the warps along each. */
    static const int shapes[][4] = {{128, 128, 2, 2}, {128, 128, 2, 4}, {128, 64, 2, 2}, {64, 128, 2, 2},
                                    {64, 64, 2, 2},   {32, 64, 1, 4},   {32, 32, 2, 2},  {16, 64, 1, 4},
                                    {64, 16, 4, 1},   {32, 16, 1, 1},   {16, 16, 1, 1}};
    const int depths[] = {128 / s->shape.size, 64 / s->shape.size, 256 / s->shape.size};
    tw_config c;
    tw_config_clear(&c);
    /* Beside the Hopper kernel, it wins only where that one must copy its inputs or cannot fill a tile. */
    if (s->legal && !s->offer && s->shape.size < 4 && s->shape.access[0] == MATMUL_ALIGNED &&
        s->shape.access[1] == MATMUL_ALIGNED && s->shape.args->depth >= 128)
        return;
    int previous[4] = {0};
    for (int n = 0; n < TW_COUNT(shapes); n++) {
        const int own[4] = {tw_matmul_set(s, &c, KNOB_ROWS, shapes[n][0]),
                            tw_matmul_set(s, &c, KNOB_COLUMNS, shapes[n][1]),
                            tw_matmul_set(s, &c, KNOB_WARPS_M, shapes[n][2]),
                            tw_matmul_set(s, &c, KNOB_WARPS_N, shapes[n][3])};
        if (memcmp(own, previous, sizeof own) == 0) continue;
        memcpy(previous, own, sizeof own);
        for (int d = 0;
             tw_matmul_next(s, &c, KNOB_DEPTH, depths, s->shape.size == 8 && own[0] == 32 ? 3 : 2, &d);)
            tw_matmul_consider_portable(s, &c);
    }
}

static void add(const matmul_search *s, const tw_config *c, tw_schedule *schedule, bool redo) {
    const int *v = c->value;
    const block b = block_of(s, v);
    const tw_instruction i = instruction_of(s);
    const int own[] = {b.along[0],
                       b.along[1],
                       b.access[0],
                       b.access[1],
                       v[KNOB_ROWS],
                       v[KNOB_COLUMNS],
                       v[KNOB_DEPTH],
                       v[KNOB_STAGES],
                       v[KNOB_WARPS_M],
                       v[KNOB_WARPS_N],
                       i.m,
                       i.n,
                       i.k,
                       !s->instruction,
                       redo};
    tw_step *step =
        tw_matmul_add_step(s, schedule, &kernel, tw_matmul_store(s, c, b.strip_columns), own, TW_COUNT(own));
    step->threads = b.threads;
    step->shared_bytes = b.shared_bytes;
    /* With nothing in doubt, which is usual, the fewer blocks the better. */
    const int64_t most = redo ? s->target->processors * resident_blocks(s, &b) : INT32_MAX / 4;
    step->blocks = tw_bounded_grid(s->target, tw_min(s->shape.args->units, most), b.threads);
}

void tw_matmul_add_portable(const matmul_search *s, tw_schedule *schedule) {
    add(s, &s->best, schedule, false);
}

void tw_matmul_add_redo(const matmul_search *s, tw_schedule *schedule) {
    tw_config c = s->best;
    c.value[KNOB_DEPTH] = 16;
    c.value[KNOB_STAGES] = 2;
    c.value[KNOB_WARPS_M] = c.value[KNOB_ROWS] < 64 ? 1 : 4;
    c.value[KNOB_WARPS_N] = c.value[KNOB_COLUMNS] % 32 ? 1 : 2;
    c.value[KNOB_STORE] = TW_UNSET;
    add(s, &c, schedule, true);
}
