#include "ops/scan/scan_shape.h"

const tw_knob tw_scan_knobs[] = {
    {.name = "load", .names = {"direct", "transposed", "parked"}},
    {.name = "algorithm", .names = {"warp_scan", "reduce_scan"}},
    {.name = "threads", .numbers = {64, 128, 256, 512, 1024}},
    {.name = "items", .numbers = {1, 2, 4, 8, 16, 32, 64, 128}},
    {.name = "width", .numbers = {1, 2, 4, 8, 16, 32}},
    {.name = "link", .names = {"loop", "cluster", "look_back"}},
    {.name = "prefetch", .names = {"none", "near", "far"}},
    {.name = "index", .numbers = {32, 64}},
    {0},
};

static const tw_kernel kernel = {
    "ops/scan/scan_kernel.c",
    "tw_scan_kernel",
    {"OP",      "COMPUTE", "OUT",    "X",     "A",    "INITIAL", "ALONG",   "BACKWARD", "VECTOR",    "PACKS",
     "STRIPED", "STAGED",  "PARKED", "DENSE", "LINK", "LOOPS",   "STRIDES", "THREADS",  "SCAN_AXES", "WIDE"}};

/* The exchange tables; the ticket or the mailboxes; then the inputs, with the outputs over them. */
static int lay_out_shared(const shape *s) {
    scan_args *args = s->args;
    const int precise = SCAN_CARRIES_DOUBLE(s->lines.op, s->lines.type[SCAN_OUT]);
    const int entries = segments(s) > 1 || s->cluster > 1
                            ? 2 * (segments(s) + (s->cluster > 1 ? s->cluster : 0)) * (s->threads / s->depth)
                            : 0;
    args->gpu.control = (i32)tw_round_up(entries * post_words(s) * 4 * (1 + precise), CHUNK);
    int ends[2];
    ends[0] = ends[1] = args->gpu.control + (s->link != SCAN_LINK_LOOP ? CHUNK : 0);
    for (int slot = 0; slot < SCAN_OPERANDS; slot++) {
        if (s->parked ? !is_moved(s, slot) : !s->staged || !tw_has((uint32_t)s->dense, slot)) continue;
        int *end = &ends[slot == SCAN_OUT || slot == SCAN_INDICES];
        args->gpu.stage[slot] = *end;
        *end += s->parked ? s->threads * s->packs * CHUNK
                          : s->threads * s->packs * TW_SIZE(s->lines.type[slot]) + CHUNK;
    }
    return (int)tw_max(ends[0], ends[1]);
}

static tw_status add_steps(const shape *s) {
    scan_args *args = s->args;
    const int *type = s->lines.type;
    args->gpu.lines = s->count;
    args->gpu.cluster_bits = tw_ceil_log2(s->cluster);
    args->gpu.width_bits = tw_ceil_log2(s->width);
    args->gpu.depth_bits = tw_ceil_log2(s->depth);
    args->gpu.thread_bits = tw_ceil_log2(s->threads);
    args->groups = tw_make_divider(args->groups.size, s->wide);
    for (int a = 0; a < args->axes; a++)
        args->axis[a].size = tw_make_divider(args->axis[a].size.size, s->wide);
    const bool backward = s->along && s->vector > 1 && args->stride[SCAN_OUT] < 0;
    const int64_t blocks = tw_bounded_grid(s->target, args->gpu.tasks, s->threads) / s->cluster * s->cluster;
    const tw_step step = {.blocks = blocks,
                          .threads = s->threads,
                          .shared_bytes = lay_out_shared(s),
                          .cluster = s->cluster,
                          .variant = {&kernel,
                                      {s->lines.op,
                                       s->lines.compute,
                                       type[SCAN_OUT],
                                       type[SCAN_X],
                                       type[SCAN_A],
                                       type[SCAN_INITIAL],
                                       s->along || s->vector == 1,
                                       backward,
                                       s->vector,
                                       s->packs,
                                       s->striped && s->packs > 1,
                                       s->staged,
                                       s->parked,
                                       s->dense,
                                       s->link,
                                       s->link <= SCAN_LINK_CLUSTER && args->tiles > s->cluster,
                                       blocks < args->gpu.tasks,
                                       (int)tw_max(s->threads, 512),
                                       args->axes > 2 ? SCAN_MAX_AXES : 2,
                                       s->wide}}};
    if (step.shared_bytes > s->target->max_shared)
        return TW_FAIL(TW_ERROR_VALUE, "config needs %d bytes of shared memory; %s has %d", step.shared_bytes,
                       s->target->name, s->target->max_shared);
    tw_schedule *schedule = s->schedule;
    schedule->steps = s->link == SCAN_LINK_LOOK_BACK ? 2 : 1;
    schedule->step[0] = schedule->step[1] = step;
    if (s->link == SCAN_LINK_LOOK_BACK)
        schedule->step[0].blocks = tw_min(tw_min(step.blocks, s->target->processors),
                                          tw_ceil_div(args->gpu.board_words, s->threads));
    return TW_OK;
}

static tw_status choose_shape(shape *s) {
    s->args = tw_scan_lines(s->problem, s->target, &s->lines, s->schedule);
    s->bytes = s->problem->operand[TW_OUT].count * TW_SIZE(s->lines.type[SCAN_X]);
    /* Lines may be padded to twice their number. */
    const int64_t extent = tw_max(2 * s->problem->operand[TW_OUT].count, tw_longest_span(s->problem));
    TW_TRY(tw_choose_index(s->schedule, KNOB_INDEX, extent, &s->wide));
    TW_TRY(tw_scan_choose_access(s));
    return tw_scan_choose_tiles(s);
}

tw_status tw_scan_plan_gpu(const tw_problem *problem, const tw_target *target, tw_schedule *schedule) {
    shape s = {.problem = problem, .target = target, .schedule = schedule};
    TW_TRY(choose_shape(&s));
    if (s.staged && s.unlinkable) {
        s = (shape){.problem = problem, .target = target, .schedule = schedule, .unlinkable = true};
        schedule->scratch_bytes = 0;
        TW_TRY(choose_shape(&s));
    }
    return add_steps(&s);
}
