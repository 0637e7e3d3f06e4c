/* Choosing the scan kernel's shape: see scan_kernel.c. */
#include "core/integer.h"
#include "core/status.h"
#include "ops/scan/scan.h"

enum { CHUNK = 16, SECTOR = 32, CACHE_LINE = 128 };
enum { KNOB_LOAD, KNOB_ALGORITHM, KNOB_THREADS, KNOB_ITEMS, KNOB_WIDTH, KNOB_DEPTH, KNOB_LINK, KNOB_AHEAD, KNOB_INDEX, KNOB_BOUND };
enum { DIRECT, TRANSPOSED };
enum { WARP_SCAN, REDUCE_SCAN };

const tw_knob tw_scan_knobs[] = {
    {.name = "load", .names = {"direct", "transposed"}},
    {.name = "algorithm", .names = {"warp_scan", "reduce_scan"}},
    {.name = "threads", .numbers = {64, 128, 256, 512, 1024}},
    {.name = "items", .numbers = {1, 2, 4, 8, 16, 32, 64}},
    {.name = "width", .numbers = {1, 2, 4, 8, 16, 32}},
    {.name = "depth", .names = {"block", "warp"}},
    {.name = "link", .names = {"loop", "cluster", "two_pass", "look_back"}},
    {.name = "ahead", .numbers = {1, 2,4,8,16}},
    {.name = "index", .numbers = {32, 64}},{.name="bound",.numbers={512,1024}},
    {0},
};

static const tw_kernel kernel = {"ops/scan/scan_kernel.c", "tw_scan_kernel",
    {"OP", "COMPUTE", "OUT", "X", "A", "INITIAL", "ALONG", "BACKWARD", "VECTOR", "PACKS", "STRIPED", "STAGED", "DENSE", "LINK", "LOOPS", "STRIDES", "THREADS", "SCAN_AXES", "WIDE"}};

typedef struct shape {
    const tw_problem *problem;
    const tw_target *target;
    tw_schedule *schedule;
    scan_lines lines;
    scan_args *args;
    int widest;   /* the largest element that is moved */
    int64_t bytes; /* of the input */
    bool along, staged, striped, wide;
    int vector, packs, dense, threads, width, depth, link, cluster;
    int64_t steps; /* packs in a line */
    int64_t count; /* of lines, or packs of them */
} shape;

/* ---- Memory access ---- */

static bool is_moved(const shape *s, int slot) { return slot != SCAN_INITIAL && s->lines.type[slot] != SCAN_ABSENT; }

/* The address of an operand's position 0, in elements; or -1 for complex numbers aligned only to their parts. */
static int64_t element_address(const shape *s, int slot) {
    const int64_t size = TW_SIZE(s->lines.type[slot]), address = s->problem->operand[slot].offset + s->schedule->origin[slot];
    return address & (size - 1) ? -1 : (address & (TW_BOUNDARY - 1)) >> __builtin_ctzll((uint64_t)size);
}

/* Whether every whole pack of `vector` elements is an aligned run of memory. Along a line, packs follow `out`. */
static bool has_packs(const shape *s, int slot, int vector) {
    const scan_args *args = s->args;
    int64_t skew = element_address(s, slot);
    if (skew < 0 || vector == 1) return skew >= 0;
    if (s->along) {
        if (tw_abs(args->stride[slot]) != 1 || args->stride[slot] != args->stride[SCAN_OUT]) return false;
        skew -= element_address(s, SCAN_OUT);
        for (int a = 0; a < args->axes; a++) skew |= args->axis[a].stride[slot] - args->axis[a].stride[SCAN_OUT];
    } else {
        if (args->axis[0].stride[slot] != 1) return false;
        skew |= args->inner | args->stride[slot];
        for (int a = 1; a < args->axes; a++) skew |= args->axis[a].stride[slot];
    }
    return !(skew & (vector - 1));
}

/* Whether an operand is row-major as outer x length x inner, apart from the direction of the scan. */
static bool is_slabs(const shape *s, int slot) {
    const scan_lines *l = &s->lines;
    const int inner_axes = !s->along;
    const int64_t inner = s->along ? 1 : s->args->inner;
    return l->others.count <= inner_axes + 1 && l->along.stride[slot] == l->along.stride[SCAN_OUT] &&
           tw_abs(l->along.stride[slot]) == inner && (s->along || l->others.axis[0].stride[slot] == 1) &&
           (l->others.count == inner_axes || l->others.axis[inner_axes].stride[slot] == inner * l->along.size);
}

static tw_status choose_access(shape *s) {
    scan_args *args = s->args;
    s->along = !s->lines.across;
    for (int slot = 0; slot < SCAN_OPERANDS; slot++)
        if (is_moved(s, slot)) s->widest = (int)tw_max(s->widest, TW_SIZE(s->lines.type[slot]));
    /* Across lines, each element of a pack has a state of its own in registers. */
    const int state_words = SCAN_STATE_WORDS(s->lines.op, s->lines.compute, 0);
    s->vector = (int)tw_min(CHUNK / s->widest, s->along ? CHUNK : state_words > 1 ? 4 : 8);
    while (s->vector > 1 && !has_packs(s, SCAN_OUT, s->vector)) s->vector /= 2;

    /* Staging wins where packs would be mostly empty, or would split sectors between threads. */
    const int64_t run = (s->along ? args->length : args->inner) * s->widest;
    const bool can_stage = is_slabs(s, SCAN_OUT) && (s->along || args->inner <= s->target->warp);
    const bool ragged = s->along ? run % CHUNK && run < 2 * CACHE_LINE && s->lines.others.count : run % CHUNK && run < CACHE_LINE;
    s->staged = tw_choose(s->schedule, KNOB_LOAD, can_stage && ragged) == TRANSPOSED;
    if (s->staged && !can_stage)
        return TW_FAIL(TW_ERROR_VALUE, "config has load=transposed, which needs a dense out with at most %d lines side by side", s->target->warp);
    if (s->staged) s->vector = 1;
    for (int slot = 0; slot < SCAN_OPERANDS; slot++)
        if (is_moved(s, slot) && (s->staged ? is_slabs(s, slot) : has_packs(s, slot, s->vector))) s->dense |= 1 << slot;

    int64_t lead = 0;
    if (s->along && s->vector > 1) {
        lead = element_address(s, SCAN_OUT) + (args->stride[SCAN_OUT] < 0);
        for (int a = 0; a < args->axes; a++) lead |= args->axis[a].stride[SCAN_OUT];
    }
    s->steps = s->along ? tw_ceil_div(args->length + (lead & (s->vector - 1) ? s->vector - 1 : 0), s->vector) : args->length;
    if (s->staged && s->along) { /* a slab is one line wide */
        args->axis[1] = args->axis[0];
        args->axis[0].size.size = args->inner = 1;
    }
    if (!s->along) args->axis[0].size.size = s->staged ? tw_ceil_pow2(args->inner) : args->inner / s->vector;
    s->count = 1;
    for (int a = 0; a < args->axes; a++) s->count *= args->axis[a].size.size;
    return TW_OK;
}

/* ---- Tiles ---- */

/* Starting points by architecture. */
typedef struct defaults {
    int generation, threads;
    int packs_along, packs_across; /* per thread; 0 for 16 / ceil(element bytes / 4) items */
} defaults;

static const defaults *defaults_for(const tw_target *target) {
    static const defaults table[] = {{90, 256, 4, 8}, {0, 256, 0, 0}};
    const defaults *d = table;
    while (d->generation && d->generation != target->generation) d++;
    return d;
}

static int most_packs(const shape *s) { return s->vector * s->widest <= 4 || s->staged ? 16 : 8; }

static int packs_by_rule(const shape *s, int width) {
    const defaults *d = defaults_for(s->target);
    int64_t packs = (s->along ? d->packs_along : d->packs_across) * CHUNK / (s->vector * s->widest);
    if (!packs) packs = 16 / tw_ceil_div(s->widest, 4) / s->vector;
    packs = tw_clamp(packs, 1, most_packs(s));
    /* Short lines keep two sectors' worth of threads each, and small problems spread out. */
    const int64_t least_threads = s->staged ? 1 : tw_ceil_div(2 * SECTOR, width * s->vector * s->widest);
    while (packs > 1 && (packs * least_threads >= 2 * s->steps)) packs /= 2;
    return (int)(s->staged ? tw_max(packs, 4) : packs);
}

static tw_status choose_tile(shape *s) {
    tw_schedule *schedule = s->schedule;
    const int64_t side_by_side = s->along ? 1 : tw_ceil_pow2(s->args->axis[0].size.size);
    s->width = (int)side_by_side;
    if (!s->along && !s->staged)
        s->width = tw_choose(schedule, KNOB_WIDTH, tw_min(side_by_side, tw_min(32, CACHE_LINE / (s->vector * s->widest))));
    s->striped = tw_choose(schedule, KNOB_ALGORITHM, s->staged || (!s->along && s->width * s->vector * s->widest >= SECTOR)) == WARP_SCAN;
    const int items = tw_choose(schedule, KNOB_ITEMS, packs_by_rule(s, s->width) * s->vector);
    s->packs = items / s->vector;
    if (s->packs < 1 || s->packs > most_packs(s))
        return TW_FAIL(TW_ERROR_VALUE, "config has items=%d; this problem takes %d to %d", items, s->vector, s->vector * most_packs(s));
    if (!s->striped && s->along && items > 16 && SCAN_CARRIES_DOUBLE(s->lines.op, s->lines.type[SCAN_OUT]))
        return TW_FAIL(TW_ERROR_VALUE, "config has items=%d with reduce_scan; a float32 sum keeps its accuracy up to 16", items);
    if (s->staged && !s->striped && s->packs > 2) s->packs--; /* an odd run spreads threads over the banks */

    s->threads = tw_choose(schedule, KNOB_THREADS, defaults_for(s->target)->threads);
    const int64_t wanted = tw_ceil_pow2(tw_ceil_div(s->steps, s->packs));
    s->depth = (int)tw_min(wanted, s->threads / s->width);
    if (!s->staged && s->depth * s->width > s->target->warp && tw_choose(schedule, KNOB_DEPTH, 0)) s->depth = s->target->warp / s->width;
    s->args->tiles = tw_ceil_div(s->steps, (int64_t)s->depth * s->packs);
    s->args->groups.size = tw_ceil_div(s->count, s->threads / s->depth);
    return TW_OK;
}

/* ---- Links between tiles ---- */

static int post_words(const shape *s) { return (s->along ? 1 : s->vector) * SCAN_STATE_WORDS(s->lines.op, s->lines.compute, s->wide); }

static int64_t board_bytes(const shape *s, int link) {
    int64_t rows = s->args->tiles;
    for (int64_t level = rows; link == SCAN_LINK_LOOK_BACK && level > 1;) rows += level = tw_ceil_div(level, s->depth);
    return SCAN_BOARD_OFFSET + rows * s->args->groups.size * (s->threads / s->depth) * post_words(s) * 8;
}

/* Why a link cannot serve, or NULL. */
static const char *obstacle(const shape *s, int link) {
    enum { LEAST_DEPTH = 8, MOST_ROWS_PER_THREAD = 16 };
    if (link == SCAN_LINK_LOOP) return NULL;
    if (s->depth < LEAST_DEPTH || s->depth * s->width < s->threads) return "too few threads lie along each line";
    if (link == SCAN_LINK_CLUSTER) return s->target->max_cluster > 1 ? NULL : "the target has no clusters";
    if (link == SCAN_LINK_TWO_PASS && s->args->tiles > (int64_t)MOST_ROWS_PER_THREAD * s->depth) return "a line has too many tiles";
    if (s->args->tiles * s->args->groups.size > UINT32_MAX) return "there are too many tiles";
    return board_bytes(s, link) > s->bytes / 100 + (1 << 20) ? "its scratch memory would pass 1% of the input plus 1 MiB" : NULL;
}

static int link_by_rule(const shape *s) {
    const int64_t groups = s->args->groups.size, enough = 3 * (int64_t)s->target->processors / 2;
    if (groups >= enough) return SCAN_LINK_LOOP;
    if (!obstacle(s, SCAN_LINK_CLUSTER) && (s->args->tiles <= s->target->max_cluster || groups * s->target->max_cluster >= enough)) return SCAN_LINK_CLUSTER;
    if (!obstacle(s, SCAN_LINK_TWO_PASS) && 4 * s->bytes <= s->target->cache_bytes) return SCAN_LINK_TWO_PASS;
    return obstacle(s, SCAN_LINK_LOOK_BACK) ? SCAN_LINK_LOOP : SCAN_LINK_LOOK_BACK;
}

static tw_status choose_link(shape *s) {
    scan_args *args = s->args;
    s->link = args->tiles > 1 ? tw_choose(s->schedule, KNOB_LINK, link_by_rule(s)) : SCAN_LINK_LOOP;
    const char *reason = obstacle(s, s->link);
    if (reason) return TW_FAIL(TW_ERROR_VALUE, "config has link=%s, but %s", tw_scan_knobs[KNOB_LINK].names[s->link], reason);
    s->cluster = s->link == SCAN_LINK_CLUSTER ? (int)tw_min(tw_ceil_pow2(args->tiles), s->target->max_cluster) : 1;
    args->gpu.tasks = args->groups.size * (s->link >= SCAN_LINK_TWO_PASS ? args->tiles : s->cluster);
    args->gpu.first_wave = tw_first_wave(s->target, s->threads);
    if (args->tiles > s->cluster && s->link != SCAN_LINK_TWO_PASS) {
        const int64_t mib = tw_choose(s->schedule, KNOB_AHEAD, 1);
        if (s->link != SCAN_LINK_LOOK_BACK && mib > 2) return TW_FAIL(TW_ERROR_VALUE, "ahead");
        if (mib > 1) args->gpu.ahead = (i32)tw_ceil_div(mib << 20, s->bytes / args->tiles + 1);
        if (mib > 1 && s->link == SCAN_LINK_LOOK_BACK) args->gpu.first_wave = args->gpu.ahead * args->groups.size;
    }
    if (s->link >= SCAN_LINK_TWO_PASS) {
        s->schedule->scratch_bytes = (size_t)board_bytes(s, s->link);
        args->gpu.board_words = (i64)s->schedule->scratch_bytes / 8;
    }
    return TW_OK;
}

/* ---- The launch ---- */

static tw_status choose_index(shape *s) {
    int64_t extent = 2 * s->problem->operand[TW_OUT].count; /* lines may be padded to twice their number */
    for (int slot = 0; slot < SCAN_OPERANDS; slot++)
        if (s->lines.type[slot] != SCAN_ABSENT)
            extent = tw_max(extent, (s->problem->operand[slot].end - s->problem->operand[slot].begin) / TW_SIZE(s->lines.type[slot]));
    return tw_choose_index(s->schedule, KNOB_INDEX, extent, &s->wide);
}

/* The exchange tables, the ticket, then the staged inputs, with the staged outputs over them. */
static int lay_out_shared(const shape *s) {
    scan_args *args = s->args;
    const int segments = s->depth >> args->gpu.lane_bits, precise = SCAN_CARRIES_DOUBLE(s->lines.op, s->lines.type[SCAN_OUT]);
    const int entries = segments > 1 || s->cluster > 1 ? 2 * (segments + (s->cluster > 1 ? s->cluster : 0)) * (s->threads / s->depth) : 0;
    args->gpu.ticket = (i32)tw_round_up(entries * post_words(s) * 4 * (1 + precise), CHUNK);
    int ends[2];
    ends[0] = ends[1] = args->gpu.ticket + (s->link == SCAN_LINK_LOOK_BACK ? CHUNK : 0);
    for (int slot = 0; s->staged && slot < SCAN_OPERANDS; slot++) {
        if (!tw_has((uint32_t)s->dense, slot)) continue;
        int *end = &ends[slot == SCAN_OUT || slot == SCAN_INDICES];
        args->gpu.stage[slot] = *end;
        *end += s->threads * s->packs * TW_SIZE(s->lines.type[slot]) + CHUNK;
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
    args->gpu.lane_bits = tw_ceil_log2(tw_min(s->depth, s->target->warp / s->width));
    args->gpu.thread_bits = tw_ceil_log2(s->threads);
    args->groups = tw_make_divider(args->groups.size, s->wide);
    for (int a = 0; a < args->axes; a++) args->axis[a].size = tw_make_divider(args->axis[a].size.size, s->wide);
    const bool backward = s->along && s->vector > 1 && args->stride[SCAN_OUT] < 0;
    const int64_t blocks = tw_bounded_grid(s->target, args->gpu.tasks, s->threads) / s->cluster * s->cluster;
 const tw_step step = {.blocks = blocks,
        .threads = s->threads,
        .shared_bytes = lay_out_shared(s),
        .cluster = s->cluster,
        .variant = {&kernel, {s->lines.op, s->lines.compute, type[SCAN_OUT], type[SCAN_X], type[SCAN_A], type[SCAN_INITIAL], s->along || s->vector == 1, backward, s->vector,
                              s->packs, s->striped && s->packs > 1, s->staged, s->dense, s->link, s->link <= SCAN_LINK_CLUSTER && args->tiles > s->cluster, blocks < args->gpu.tasks, (int)tw_max(s->threads, tw_choose(s->schedule, KNOB_BOUND, 512)),
                              args->axes > 2 ? SCAN_MAX_AXES : 2, s->wide}}};
    if (step.shared_bytes > s->target->max_shared)
        return TW_FAIL(TW_ERROR_VALUE, "config needs %d bytes of shared memory; %s has %d", step.shared_bytes, s->target->name, s->target->max_shared);
    tw_schedule *schedule = s->schedule;
    schedule->steps = s->link >= SCAN_LINK_TWO_PASS ? 2 : 1;
    schedule->step[0] = schedule->step[1] = step;
    if (s->link == SCAN_LINK_LOOK_BACK)
        schedule->step[0].blocks = tw_min(tw_min(step.blocks, s->target->processors), tw_ceil_div(args->gpu.board_words, s->threads));
    return TW_OK;
}

tw_status tw_scan_plan_gpu(const tw_problem *problem, const tw_target *target, tw_schedule *schedule) {
    shape s = {.problem = problem, .target = target, .schedule = schedule};
    s.args = tw_scan_lines(problem, target, &s.lines, schedule);
    s.bytes = problem->operand[TW_OUT].count * TW_SIZE(s.lines.type[SCAN_X]);
    TW_TRY(choose_index(&s));
    TW_TRY(choose_access(&s));
    TW_TRY(choose_tile(&s));
    TW_TRY(choose_link(&s));
    return add_steps(&s);
}
