#include "core/dtype.h"
#include "harness.h"
#include "runtime/plan.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const activations[] = {"relu", "gelu", "gelu_tanh", "silu"};

/* Half of the matrices are plain, as users' are: in either order, and dense or with padded rows. */
static operand_text draw_matrices(int rank, const int64_t *shape, bool is_input) {
    if (rank < 2 || draw(2)) return draw_layout(rank, shape, is_input);
    operand_text operand;
    tw_text text = tw_text_over(operand.text, sizeof operand.text);
    for (int a = 0; a < rank; a++)
        tw_text_add(&text, "%s%" PRId64, a ? "x" : "", shape[a]);
    tw_text_add(&text, "%s%s", draw(4) ? "" : ".half", draw(is_input ? 2 : 6) ? "" : ".T");
    return operand;
}

static int64_t draw_size(int64_t most, bool aligned) {
    const int64_t size = draw(40) ? 1 + draw(draw(4) ? most : 1 + most / 16) : draw(2);
    return aligned ? tw_round_up(size, 16) : size;
}

static void add_operand(tw_text *line, const char *name, int rank, const int64_t *shape, int whole_axes,
                        tw_dtype dtype) {
    int64_t own[TW_MAX_RANK] = {0};
    const int dropped = draw(3) ? 0 : (int)tw_max(draw(rank - whole_axes + 1), 0);
    for (int a = dropped; a < rank; a++)
        own[a - dropped] = a < rank - whole_axes && !draw(3) ? 1 : shape[a];
    tw_text_add(line, " %s=%s:%s", name, draw_matrices(rank - dropped, own, true).text, tw_dtype_name(dtype));
}

static tw_dtype draw_float(void) {
    return (tw_dtype)(TW_FLOAT8_E4M3 + draw(TW_FLOAT64 - TW_FLOAT8_E4M3 + 1));
}

/* The inputs come first, since the shapes of the rest follow from theirs. */
static void draw_problem(tw_text *line, int64_t most) {
    static const tw_dtype common[] = {TW_FLOAT16, TW_BFLOAT16, TW_INT8, TW_FLOAT32};
    const tw_dtype dtype = draw(4) ? common[draw(TW_COUNT(common))] : draw_float();
    const bool aligned = draw(2), vector[2] = {!draw(12), !draw(12)}, gated = !vector[1] && !draw(4);
    const int batch = draw(2) ? 0 : 1 + (int)draw(draw(8) ? 2 : 4);
    const int64_t depth = draw_size(draw(4) ? most : 8 * most, aligned);
    tw_text_add(line, "matmul %s gated=%d", tw_dtype_name(dtype), gated);
    int64_t shape[TW_MAX_RANK];
    for (int a = 0; a < batch; a++)
        shape[a] = 1 + draw(batch > 2 ? 2 : 3);
    for (int side = 0; side < 2; side++) {
        shape[batch + side] = draw_size(most / (1 + batch), aligned && (side || draw(2))) << (side && gated);
        shape[batch + 1 - side] = depth;
        add_operand(line, side ? "b" : "a", vector[side] ? 1 : batch + 2, vector[side] ? &depth : shape,
                    vector[side] ? 1 : 2,
                    side && tw_dtype_size(dtype) == 1 && dtype != TW_INT8
                        ? (tw_dtype)(TW_FLOAT8_E4M3 + draw(2))
                        : dtype);
    }
    tw_problem *problem = NULL;
    tw_operand out;
    if (!CHECK_THAT(tw_problem_parse(line->buffer, &problem) == TW_OK, "%s: %s", line->buffer,
                    tw_last_error()))
        return;
    tw_problem_operand(problem, 0, &out);
    tw_problem_destroy(problem);
    tw_tensor *o = &out.tensor;
    if (!draw(3)) o->dtype = draw_float();
    tw_text_add(line, " out=%s:%s", draw_matrices(o->rank, o->shape, false).text, tw_dtype_name(o->dtype));
    if (!draw(3))
        tw_text_add(line, " scale=%s", o->dtype == TW_INT32 ? "-3" : dtype == TW_INT8 ? "0.0001" : "0.37");
    if (!draw(3))
        tw_text_add(line, " activation=%s",
                    activations[o->dtype == TW_INT32 ? 0 : draw(TW_COUNT(activations))]);
    if (!vector[0] && !vector[1] && !draw(3))
        tw_text_add(line, " lower=%" PRId64 " upper=%" PRId64 " fill=-2", draw(3) ? draw(most / 2) : -1,
                    draw(3) ? draw(most / 2) : -1);
    if (!draw(4)) add_operand(line, "residual", o->rank, o->shape, 0, draw(4) ? o->dtype : TW_INT8);
    if (gated) o->shape[o->rank - 1] *= 2;
    if (!draw(3))
        add_operand(line, "bias", o->rank, o->shape, 0,
                    o->dtype == TW_INT32 || draw(2) ? o->dtype : draw_float());
}

typedef struct picker {
    int64_t seen;
    bool hopper; /* only that kernel's, if it has any */
    char config[512];
} picker;

static tw_status pick(void *user, const tw_plan *plan) {
    picker *p = user;
    char config[sizeof p->config];
    tw_plan_config(plan, config, sizeof config);
    if ((!p->hopper || strstr(config, "hopper")) && !draw(++p->seen))
        memcpy(p->config, config, sizeof config);
    return TW_OK;
}

/* Each runs as planned, or with a schedule drawn from the legal ones. */
static void random_problem(int index) {
    const bool on_gpu = device.type != TW_CPU && !is_simulated();
    char text[4096];
    tw_text line = tw_text_over(text, sizeof text);
    draw_problem(&line, is_simulated() ? 72 : draw(on_gpu ? 3 : 12) ? 100 : 400);
    if (is_refused(text, NULL)) return;
    picker p = {.hopper = on_gpu && draw(4)};
    tw_problem *problem = NULL;
    tw_plan *plan = plan_line(text, NULL, NULL, &problem);
    if (draw(4)) CHECK_OK(tw_plan_alternatives(plan, pick, &p));
    if (in_shard(index)) check_problem(p.config, "%s", text);
    tw_plan_destroy(plan);
    tw_problem_destroy(problem);
}

static void fixed_problems(void) {
    static const char *const lines[][2] = {
        {"matmul float16 2x3 3x4", ""},
        {"matmul float16 19x1953@7920,1 1953x23", ""},
        {"matmul float16 19x40 40x1953@7920,1", ""},
        {"matmul float32 5x0 0x7 bias=7 activation=relu", ""},
        {"matmul int8 3x140000 140000x2", ""},
        {"matmul float16 5x9 9x2 gated=gelu bias=2", ""},
        {"matmul float32 1100x3 3x1100 lower=600 upper=2", ""},
        {"matmul float16 64x128 128x64.T", "strategy=seeded"},
        {"matmul float16 64x40 40x96", "strategy=seeded seed_k=0 seed_warps=2"},
        {"matmul int8 40x70.T 70x24", "strategy=seeded"},
        {"matmul float16 70x200 200x90 lower=9", "kernel=portable index=64 split=2 stages=1"},
        {"matmul float64 2x3x500 500x4", "kernel=dots index=64 split=4 lanes=32"},
        {"matmul float32 5x1396 1396", "kernel=dots split=2 lanes=32"},
        {"matmul int8 3x5x80 3x80x2.T gated=relu", "kernel=dots lanes=1"},
        {"matmul float32 3x1400 1400x36 bias=36", "kernel=dots rows=4 columns=4 depth=4 lanes=64"},
        {"matmul float16 44x700.T 700x6 gated=silu", "kernel=dots rows=4 columns=4 lanes=16 split=3"},
        {"matmul bfloat16 50x5x3 50x3x16 residual=50x5x16", "kernel=dots rows=2 columns=8 lanes=1"},
        {"matmul float64 9x601 601x21.T upper=4", "kernel=dots rows=4 columns=2 lanes=256"},
        {"matmul float32 7x4000 4000x9", "kernel=portable rows=16 columns=16 depth=16 split=125"},
        {"matmul float64 71x99.T 99x51", "kernel=portable rows=32 columns=32 depth=8"},
        {"matmul float64 70x44 44x50.T", "kernel=portable rows=32 columns=32 depth=16"},
    };
    for (int n = 0; n < TW_COUNT(lines); n++)
        if (in_shard(n)) check_problem(device.type == TW_CPU ? NULL : lines[n][1], "%s", lines[n][0]);
}

/* Blocks that take several units each, so that the ring and the teams' turns wrap around. */
static void resident_blocks(void) {
    static const char *const lines[] = {
        "matmul float16 9x520x200 9x200x648.T lower=300 upper=100", "matmul bfloat16 2500x130.T 130x1501",
        "matmul float16 1900x456 456x2824.T", "matmul int8 2304x272 272x2304 gated=relu",
        "matmul float32 1700x100 100x1700"};
    for (int n = 0; n < scaled(TW_COUNT(lines) * 4); n++) {
        picker p = {.hopper = true};
        tw_problem *problem = NULL;
        tw_plan *plan = plan_line(lines[n % TW_COUNT(lines)], NULL, NULL, &problem);
        CHECK_OK(tw_plan_alternatives(plan, pick, &p));
        if (in_shard(n)) check_problem(p.config, "%s", lines[n % TW_COUNT(lines)]);
        tw_plan_destroy(plan);
        tw_problem_destroy(problem);
    }
}

/* With tiles that lie partly and wholly outside, in both orders. */
static void shared_loads(void) {
    static const char *const lines[] = {"matmul float16 2x1290x200 2x200x1400.T",
                                        "matmul bfloat16 1288x136.T 136x2832 gated=silu",
                                        "matmul int8 1300x400 400x1408.T lower=200 upper=500"};
    static const char *const shares[] = {"rows", "columns", "both", "rows4", "columns4", "rows8", "columns8"};
    enum { SHARES = TW_COUNT(shares) };
    for (int n = 0; n < SHARES * TW_COUNT(lines); n++) {
        char config[64];
        snprintf(config, sizeof config, "rows=64 columns=64 teams=%d share=%s", 1 + (int)draw(2),
                 shares[n % SHARES]);
        if (in_shard(n)) check_problem(config, "%s", lines[n / SHARES]);
    }
}

static void check_forced(const char *line, const char *config) {
    check_problem(config, "%s", line);
}

static void amd_instructions(void) {
    const char *mixed = "matmul float8_e4m3fn 40x72 72x48:float8_e5m2 out=40x48:float32";
    tw_device_info info;
    if (CHECK_OK(tw_device_describe(context, device, &info))) each_instruction(info.target, check_forced);
    if (!is_refused(mixed, NULL)) check_forced(mixed, "kernel=portable");
}

/* Each way of summing that this processor has, with ragged edges and several slabs. */
static void cpu_sums(void) {
    static const char *const lines[] = {
        "matmul bfloat16 70x1101 1101x83.T",
        "matmul bfloat16 35x600.T 600x140 gated=gelu bias=140 residual=35x70",
        "matmul bfloat16 2x41@200,3 41x50@2,90 out=2x50:float32",
        "matmul int8 67x2101 2101x49",
        "matmul int8 41x130.T 130x77.T out=41x77:float16 scale=0.001 lower=9",
        "matmul float32 3x700 700x300 bias=3x1",
        "matmul float64 2x150x5x3.T 150x3x8 gated=silu bias=8 residual=2x150x5x4",
        "matmul float16 700x4x4 4x4.T lower=1 upper=0 fill=7",
        "matmul int8 37x2x90.half 37x90x3 activation=relu"};
    for (int n = 0; n < TW_COUNT(lines); n++)
        for (const char *const *sums = tw_cpu_knobs[TW_CPU_KNOB_SUMS].names; *sums; sums++) {
            char config[32];
            snprintf(config, sizeof config, "sums=%s", *sums);
            tw_problem *problem = NULL;
            tw_plan *plan = NULL;
            CHECK_OK(tw_problem_parse(lines[n], &problem));
            const tw_status status = tw_plan_create(
                context, problem, device, &(tw_plan_options){sizeof(tw_plan_options), config, NULL}, &plan);
            if (status == TW_OK)
                check_forced(lines[n], config);
            else
                CHECK_ERROR(status, TW_ERROR_VALUE, "which needs");
            tw_plan_destroy(plan);
            tw_problem_destroy(problem);
        }
}

static void same_bits(void) {
    static const char *const lines[] = {
        "matmul float32 150x600 600x333", "matmul bfloat16 150x1100 1100x333.T out=150x333:float32",
        "matmul float32 3x900 900x1003",  "matmul float32 700x900 900x3",
        "matmul float64 2x900 900x700.T", "matmul float32 9001x5x4 9001x4x3"};
    for (int n = 0; n < TW_COUNT(lines); n++)
        check_same_bits(lines[n]);
}

void test_matmul(void) {
    if (!is_simulated()) same_bits();
    fixed_problems();
    if (device.type == TW_CPU) cpu_sums();
    if (device.type == TW_HIP) amd_instructions();
    for (int n = 0; n < scaled(device.type == TW_CPU ? 300 : is_simulated() ? 30 : 200); n++)
        random_problem(n);
    if (device.type == TW_CPU || is_simulated()) return;
    resident_blocks();
    tw_device_info info;
    if (CHECK_OK(tw_device_describe(context, device, &info)) && strcmp(info.target, "sm_90") == 0)
        shared_loads();
}
