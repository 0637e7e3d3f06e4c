/* The CPU's plan for a matmul: blocks of out, dealt evenly to one task for each thread. A result's sum is
 * taken in the same order in any block, so the number of threads changes no bit. */
#include "core/integer.h"
#include "core/status.h"
#include "cpu/cpu.h"
#include "ops/matmul/matmul.h"

/* Elements of a matrix of each operand. A sum of int8 products is then exact in float32. */
static const double most_abreast = 1024;

/* Shortens the longer side of the block until the threads have equal work. Each block packs its own inputs,
 * so larger is better. */
static void choose_blocks(const matmul_shape *shape, int64_t threads, const int64_t grain[2],
                          int64_t widest) {
    enum { MOST_ROWS = 1056 };
    matmul_args *args = shape->args;
    const int64_t most[2] = {MOST_ROWS, widest};
    int64_t pieces[2];
    for (int side = 0; side < 2; side++)
        pieces[side] = tw_ceil_div(args->side[side].lines, most[side] >> shape->banded * (2 - side));
    for (;;) {
        for (int side = 0; side < 2; side++) {
            args->cpu.block[side] =
                tw_round_up(tw_ceil_div(args->side[side].lines, pieces[side]), grain[side]);
            args->cpu.blocks[side] = tw_ceil_div(args->side[side].lines, args->cpu.block[side]);
        }
        args->units = args->matrices * args->cpu.blocks[0] * args->cpu.blocks[1];
        const int side = args->cpu.block[1] > grain[1] && 3 * args->cpu.block[1] > 2 * args->cpu.block[0];
        if (args->units * 10 >= tw_round_up(args->units, threads) * 9 || args->cpu.block[side] == grain[side])
            return;
        pieces[side] += pieces[side] / 8 + 1;
    }
}

/* Of one matrix of each operand. */
static double elements_of(const matmul_shape *shape) {
    const matmul_args *args = shape->args;
    const double rows = (double)args->side[0].lines, columns = (double)args->side[1].lines * shape->halves;
    return (rows + columns) * (double)args->depth + rows * columns;
}

/* Why a method cannot serve, or NULL. */
static const char *obstacle(const matmul_shape *shape, const tw_target *target, tw_isa isa, int method) {
    const int type = shape->type[MATMUL_A];
    if (method == MATMUL_ABREAST)
        return shape->args->axes && shape->args->depth && elements_of(shape) <= most_abreast
                   ? NULL
                   : "a batch of small matrices";
    if (method < MATMUL_BY_WORDS) return NULL;
    /* bfloat16 may have to be done again, on grounds that must not depend on the blocks. Integers must not
     * wrap on their way to floats. */
    if (type == TW_T_BFLOAT16 ? shape->compute != TW_T_FLOAT32 || shape->in_place || shape->banded
                              : type != TW_T_INT8 || shape->compute == TW_T_FLOAT64 ||
                                    (shape->compute == TW_T_FLOAT32 && shape->args->depth >> 17))
        return "int8, or bfloat16 with no band and no addend in place";
    const bool has = method == MATMUL_BY_AMX ? target->amx && tw_cpu_claim_amx()
                     : type == TW_T_INT8     ? target->int8_words
                                             : target->bfloat16_words;
    return has && isa == TW_ISA_AVX512 ? NULL : "isa=avx512 and instructions for this type";
}

static int method_by_rule(const matmul_shape *shape, const tw_target *target, tw_isa isa) {
    const matmul_args *args = shape->args;
    const int64_t rows = args->side[0].lines, columns = args->side[1].lines, depth = args->depth,
                  lanes = (16 << isa) / TW_SIZE(shape->compute);
    /* With few results, turning an input takes as long as turning the whole batch. */
    const bool is_turned = rows * columns <= 12 && !(shape->along[0] && shape->along[1]);
    if (args->axes && args->axis[0].size.size >= 8 && elements_of(shape) <= (is_turned ? 768 : 256) &&
        !obstacle(shape, target, isa, MATMUL_ABREAST))
        return MATMUL_ABREAST;
    /* A dot ends with a sum across its lanes. A tile takes whole vectors of columns, which it may have to
     * turn. */
    const bool by_dots = columns < lanes ? columns <= lanes / 2 && depth >= 24 * columns
                                         : rows <= 4 && shape->along[1] && depth >= 16 * rows;
    if (by_dots && columns < lanes) return MATMUL_BY_DOTS;
    for (int method = MATMUL_BY_AMX; method >= MATMUL_BY_WORDS && depth >= 16 && columns >= lanes; method--)
        if (!obstacle(shape, target, isa, method)) return method;
    return by_dots ? MATMUL_BY_DOTS : MATMUL_BY_TILES;
}

/* A task's memory has a line for its notes, then each side's packed inputs, then the sums. */
static void lay_out_memory(matmul_args *args, int number_size, int64_t rows, int64_t columns, int64_t sums) {
    args->cpu.packed_at[0] = 64 / number_size;
    args->cpu.packed_at[1] = args->cpu.packed_at[0] + rows;
    args->cpu.sums_at = args->cpu.packed_at[1] + columns;
    args->cpu.task_bytes = tw_round_up((args->cpu.sums_at + sums) * number_size, 64);
}

static void plan_blocks(const matmul_shape *shape, tw_schedule *schedule, tw_isa isa, int64_t threads) {
    matmul_args *args = shape->args;
    const int number_size = TW_SIZE(shape->compute);
    const int64_t width = MATMUL_CPU_WIDTH(16 << isa) / number_size;
    const int64_t grain[2] = {args->cpu.method >= MATMUL_BY_WORDS ? MATMUL_CPU_STEP : MATMUL_CPU_ROWS,
                              args->side[1].lines < width && args->cpu.method < MATMUL_BY_WORDS
                                  ? tw_round_up(args->side[1].lines, (16 << isa) / number_size)
                                  : width};
    choose_blocks(shape, threads, grain,
                  tw_choose(schedule, TW_CPU_KNOB_BLOCK, MATMUL_CPU_BLOCK_BYTES) / number_size /
                      shape->halves);
    args->cpu.abreast = 1;
    args->cpu.runs = args->axes ? args->axis[0].size.size : 1;
    args->cpu.pitch = args->cpu.block[1] * shape->halves;
    const int64_t slab = tw_min(tw_round_up(args->depth, 16), MATMUL_CPU_SLAB);
    lay_out_memory(args, number_size, slab * tw_min(MATMUL_CPU_STRIPE, args->cpu.block[0]),
                   slab * args->cpu.pitch, args->cpu.block[0] * args->cpu.pitch);
}

/* As many matrices as stay in L1 together. */
static void plan_abreast(const matmul_shape *shape) {
    matmul_args *args = shape->args;
    const int number_size = TW_SIZE(shape->compute);
    const int64_t count = args->axis[0].size.size;
    args->cpu.abreast = args->cpu.pitch =
        tw_round_up(tw_clamp((24 << 10) / number_size / (int64_t)elements_of(shape), 1, tw_min(count, 240)),
                    16) |
        16;
    args->cpu.runs = tw_ceil_div(count, args->cpu.abreast);
    args->units = args->matrices / count * args->cpu.runs;
    for (int side = 0; side < 2; side++) {
        args->cpu.block[side] = args->side[side].lines;
        args->cpu.blocks[side] = 1;
    }
    const int64_t rows = args->cpu.block[0] * args->cpu.pitch;
    lay_out_memory(args, number_size, rows * args->depth, args->cpu.block[1] * args->depth * args->cpu.pitch,
                   rows * args->cpu.block[1] * shape->halves);
}

tw_status tw_matmul_plan_cpu(const tw_problem *problem, const tw_target *target, tw_schedule *schedule) {
    static const tw_cpu_task tasks[] = {TW_EACH_REAL_BUILD(tw_matmul_cpu)};

    matmul_shape shape;
    tw_isa isa;
    TW_TRY(tw_choose_isa(schedule, target, &isa));
    tw_matmul_shape(problem, schedule, &shape);
    matmul_args *args = shape.args;
    const int method = tw_choose(schedule, TW_CPU_KNOB_SUMS, method_by_rule(&shape, target, isa));
    const char *need = obstacle(&shape, target, isa, method);
    if (need)
        return TW_FAIL(TW_ERROR_VALUE, "config has sums=%s, which needs %s",
                       tw_cpu_knobs[TW_CPU_KNOB_SUMS].names[method], need);
    args->cpu.method = (i8)method;
    const double work =
        (double)args->matrices * (method == MATMUL_ABREAST
                                      ? 16 * elements_of(&shape)
                                      : (double)(args->side[0].lines + 8) *
                                            (double)(args->side[1].lines + 8) * (double)(args->depth + 4));
    /* A core does a few products in the time that it moves a byte. */
    const int64_t threads =
        tw_choose_tasks(schedule, target, (int64_t)fmin(work / (method == MATMUL_BY_AMX ? 8 : 2), 0x1p60), 1);
    if (method == MATMUL_ABREAST)
        plan_abreast(&shape);
    else
        plan_blocks(&shape, schedule, isa, threads);
    args->cpu.tasks = tw_min(args->units, threads);
    args->cpu.activation = (i8)shape.activation;
    args->cpu.halves = (i8)shape.halves;
    args->cpu.banded = (i8)shape.banded;
    args->cpu.bare = (i8)(!shape.affine && !shape.banded && !shape.activation && shape.halves == 1 &&
                          shape.type[MATMUL_RESIDUAL] == MATMUL_ABSENT);
    for (int slot = 0; slot < MATMUL_OPERANDS; slot++)
        args->cpu.type[slot] = (i8)shape.type[slot];
    schedule->scratch_bytes = (size_t)(args->cpu.tasks * args->cpu.task_bytes + 64);
    /* The second step does bfloat16 again, in the rare case that the first was not exact. */
    schedule->steps = method >= MATMUL_BY_WORDS && shape.type[MATMUL_A] == TW_T_BFLOAT16 ? 2 : 1;
    schedule->step[0] = schedule->step[1] =
        (tw_step){.blocks = args->cpu.tasks, .task = tasks[tw_real_build_index(shape.compute, (int)isa)]};
    return TW_OK;
}
