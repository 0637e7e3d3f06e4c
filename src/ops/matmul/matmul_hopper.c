/* Schedules of the Hopper kernel. */
#include "ops/matmul/matmul_hopper.h"
#include <math.h>

static const tw_kernel kernel = {"ops/matmul/matmul_hopper_kernel.c",
                                 "tw_matmul_hopper_kernel",
                                 {MATMUL_PARAMETERS, "A_ALONG", "B_ALONG", "A_ACCESS", "B_ACCESS", "ROWS",
                                  "COLUMNS", "DEPTH", "TEAMS", "JOINS", "HOLDS_BIAS"}};

enum { GROUP = 128, STRIP = 8, CHUNK = 16 };

static hopper_job job_of(matmul_search *s) {
    const matmul_shape *shape = &s->shape;
    const int type = shape->type[MATMUL_A];
    hopper_job j = {.search = s,
                    .held_size = TW_SIZE(MATMUL_PLANE_TYPE(type)),
                    .planes = MATMUL_PLANES(type),
                    .carries = MATMUL_CARRIES(type),
                    .engine_stores = tw_matmul_engine_stores(shape)};
    for (int side = 0; side < 2 && j.planes == 1; side++) {
        const int64_t bytes = tw_matmul_copy_bytes(shape, side);
        j.copy_bytes += bytes;
        j.skew[side] = bytes ? tw_matmul_copy_pitch(shape, side) : shape->skew[side];
    }
    tw_hopper_price_job(&j);
    return j;
}

static const char *problem_obstacle(const matmul_search *s) {
    const int type = s->shape.type[MATMUL_A];
    if (!s->target->warpgroups) return "the hopper kernel needs sm_90";
    if (type == TW_T_FLOAT64 || s->shape.compute == TW_T_FLOAT64) return "the hopper kernel has no float64";
    if (!s->shape.args->depth) return "the hopper kernel needs a depth";
    if ((type == TW_T_E4M3 || type == TW_T_E5M2) && s->shape.type[MATMUL_OUT] == TW_T_FLOAT32)
        return "Hopper's float8 products are too coarse for a float32 result";
    if (MATMUL_PLANES(type) > 1 && s->forced->value[KNOB_SHARE] > SHARE_NONE)
        return "sharing excludes float32";
    return NULL;
}

static int stage_bytes(const hopper_job *j, const int *v) {
    return (v[KNOB_ROWS] + v[KNOB_COLUMNS]) * v[KNOB_DEPTH] * j->held_size * j->planes;
}

/* See matmul_ring_device.h. An instruction reads 64 rows even of a shorter tile, and those must exist. */
static int shared_bytes(const hopper_job *j, const int *v, int stages) {
    const matmul_shape *shape = &j->search->shape;
    const int warps = v[KNOB_TEAMS] * MATMUL_TEAM_GROUPS(v[KNOB_ROWS], v[KNOB_TEAMS]) * 4;
    const int64_t inbox = v[KNOB_JOIN] == JOIN_CLUSTER
                              ? tw_round_up(v[KNOB_ROWS] / STRIP, v[KNOB_SPLIT]) * STRIP * v[KNOB_COLUMNS] * 4
                              : 0;
    const int staging =
        MATMUL_STAGING_BYTES(v[KNOB_STORE] == STORE_TMA, v[KNOB_COLUMNS] / shape->halves,
                             v[KNOB_JOIN] == JOIN_SCRATCH ? 4 : TW_SIZE(shape->type[MATMUL_OUT]));
    return MATMUL_SIGNAL_BYTES + (int)tw_round_up((int64_t)warps * staging, 1024) +
           (int)tw_max(stages * stage_bytes(j, v) +
                           tw_max(64 - v[KNOB_ROWS], 0) * v[KNOB_DEPTH] * j->held_size,
                       inbox);
}

static const char *tile_obstacle(const hopper_job *j, const int *v) {
    const matmul_shape *shape = &j->search->shape;
    const int rows = v[KNOB_ROWS], columns = v[KNOB_COLUMNS], half = columns / shape->halves;
    const int groups = MATMUL_TEAM_GROUPS(rows, v[KNOB_TEAMS]), bytes = v[KNOB_DEPTH] * j->held_size;
    const int sums = (int)tw_ceil_div(rows / groups, 64) * columns / 2 * (j->carries ? 2 : 1);
    if (rows > 256 || (rows != 16 && rows != 32 && rows % 64))
        return "rows must be 16, 32, 64, 128, 192 or 256";
    if (columns > 256 || half % 16 || columns % 16)
        return "columns must be at most 256, and 16 must divide each half";
    if (bytes != 64 && bytes != 128 && bytes != 256) return "the depth must be 64, 128 or 256 bytes";
    if (j->carries && v[KNOB_DEPTH] > (j->planes > 1 ? 32 : 128)) return "so deep a step would lose accuracy";
    /* In a block of four warpgroups a thread starts with 128 registers, and each instruction must fit those.
     */
    const bool crowded = groups > 2 || j->planes > 1;
    if (sums > (crowded ? 128 : 192) || (crowded && columns > 192))
        return "the sums do not fit the registers";
    if (j->planes > 1 && (groups > 2 || rows + columns > 256)) return "the loads do not fit the registers";
    return j->copy_bytes > (int64_t)CHUNK << 28 ? "the inputs are too large to copy" : NULL;
}

static bool can_store_boxes(const hopper_job *j, const int *v) {
    const matmul_shape *shape = &j->search->shape;
    return j->engine_stores && v[KNOB_SPLIT] == 1 &&
           v[KNOB_COLUMNS] / shape->halves * TW_SIZE(shape->type[MATMUL_OUT]) % 32 == 0;
}

static const char *cluster_obstacle(const hopper_job *j, const int *v) {
    const matmul_shape *shape = &j->search->shape;
    if (v[KNOB_STORE] == STORE_TMA && !can_store_boxes(j, v))
        return "store=tma needs split=1 and aligned rows of out";
    if (v[KNOB_SHARE] && v[KNOB_JOIN] == JOIN_CLUSTER) return "sharing excludes join=cluster";
    for (int side = 0; side < 2; side++)
        if (tw_matmul_held_along(shape, side) &&
            (side ? v[KNOB_COLUMNS] / shape->halves : v[KNOB_ROWS]) & (8 * tw_matmul_sharers(v, side) - 1))
            return "each block's part of a shared side must be a multiple of 8 lines";
    if (v[KNOB_JOIN] != JOIN_CLUSTER) return NULL;
    if (v[KNOB_SPLIT] > j->search->target->max_cluster) return "a cluster cannot hold so many slices";
    return v[KNOB_TEAMS] > 1 || j->planes > 1 ? "join=cluster needs teams=1 and no float32" : NULL;
}

static int most_stages(const hopper_job *j, const int *v, int bytes) {
    int stages = (int)tw_min(bytes / stage_bytes(j, v), j->planes > 1 ? 4 : 16);
    while (stages > 2 && shared_bytes(j, v, stages) > bytes)
        stages--;
    return (int)tw_max(stages, 2);
}

/* Returns the least that such a schedule might come to if it shared its loads. */
static double search_stages(const hopper_job *j, tw_config *c) {
    double least = INFINITY;
    matmul_search *s = j->search;
    const int *v = c->value, room = s->target->max_shared;
    /* With half of the memory, the next kernel's blocks can start beside these. */
    const int stages[] = {most_stages(j, v, room), most_stages(j, v, room / 2 - 1024)};
    const int count = stages[1] >= 4 && stages[1] < stages[0] ? 2 : 1;
    for (int n = 0; tw_matmul_next(s, c, KNOB_STAGES, stages, count, &n);) {
        const char *why = cluster_obstacle(j, v);
        const int bytes = why ? 0 : shared_bytes(j, v, v[KNOB_STAGES]);
        if (!why && v[KNOB_STAGES] < 2) why = "there must be two stages or more";
        if (bytes > room) why = "the stages do not fit shared memory";
        const matmul_price price = why ? (matmul_price){.obstacle = why} : tw_hopper_price(j, c, bytes);
        if (!why) least = tw_less(least, price.cycles - price.shareable);
        tw_matmul_consider(s, c, price);
    }
    return least;
}

/* Tries the ways of sharing from `first` up to `end`. Returns as search_stages(). */
static double search_whole(const hopper_job *j, tw_config *c, int first, int end) {
    static const int shares[SHARES] = {0, 1, 2, 3, 4, 5, 6, 7};
    const matmul_search *s = j->search;
    const matmul_side *side = s->shape.args->side;
    const int *v = c->value;
    /* Two teams hide their stores, and need the engine for their loads. */
    const bool boxed = can_store_boxes(j, v) && v[KNOB_TEAMS] == 1;
    const int stores[] = {boxed, !boxed};
    double least = INFINITY;
    for (int m = 0;
         tw_matmul_next(s, c, KNOB_SHARE, shares + first, j->planes > 1 ? 1 - first : end - first, &m);) {
        const bool alone =
            side[1].lines * s->shape.halves <= (int64_t)v[KNOB_COLUMNS] * (tw_matmul_sharers(v, 0) - 1) ||
            side[0].lines <= (int64_t)v[KNOB_ROWS] * (tw_matmul_sharers(v, 1) - 1);
        if ((alone && s->forced->value[KNOB_SHARE] == TW_UNSET) ||
            (s->legal && !s->offer && tw_hopper_least_cycles(j, v, true) > s->price.cycles))
            continue;
        for (int n = 0; tw_matmul_next(s, c, KNOB_STORE, stores, s->offer ? 2 : 1, &n);)
            least = tw_less(least, search_stages(j, c));
    }
    return least;
}

/* Returns what search_whole() did. */
static double search_slices(const hopper_job *j, tw_config *c, bool splits_well, int shares) {
    double least = INFINITY;
    static const int joins[] = {JOIN_CLUSTER, JOIN_SCRATCH};
    matmul_search *s = j->search;
    int *v = c->value, splits[8] = {1};
    const char *why = tile_obstacle(j, v);
    if (why) {
        tw_matmul_consider(s, c, (matmul_price){.obstacle = why});
        return least;
    }
    v[KNOB_SHARE] = SHARE_NONE;
    const int count =
        splits_well && v[KNOB_TEAMS] == 1 ? tw_matmul_splits(s, c, s->target->processors, splits) : 1;
    for (int n = 0; tw_matmul_next(s, c, KNOB_SPLIT, splits, count, &n);) {
        v[KNOB_JOIN] = TW_UNSET;
        if (v[KNOB_SPLIT] == 1) least = search_whole(j, c, SHARE_NONE, shares);
        tw_matmul_set(s, c, KNOB_SHARE, SHARE_NONE);
        tw_matmul_set(s, c, KNOB_STORE, STORE_THREADS);
        const bool clusters = v[KNOB_SPLIT] <= s->target->max_cluster && j->planes == 1;
        for (int k = 0; v[KNOB_SPLIT] > 1 &&
                        tw_matmul_next(s, c, KNOB_JOIN, joins + !clusters, clusters && s->offer ? 2 : 1, &k);)
            search_stages(j, c);
    }
    return least;
}

/* A second team needs a second unit to work on. */
static int most_teams(const matmul_search *s, const int *v) {
    const matmul_args *args = s->shape.args;
    return (double)args->matrices * (double)tw_ceil_div(args->side[0].lines, v[KNOB_ROWS]) *
                       (double)tw_ceil_div(args->side[1].lines * s->shape.halves, v[KNOB_COLUMNS]) >
                   s->target->processors
               ? 2
               : 1;
}

/* Whether a tile is far larger than the product, or its products alone take longer than the best schedule so
 * far. */
static bool is_hopeless(const hopper_job *j, const int *v) {
    const matmul_search *s = j->search;
    const matmul_args *args = s->shape.args;
    const double rows = (double)args->side[0].lines, columns = (double)args->side[1].lines * s->shape.halves;
    if (v[KNOB_ROWS] >= 2 * tw_more(rows, 32) + 1 || v[KNOB_COLUMNS] >= 2 * tw_more(columns, 32) + 1)
        return true;
    return s->legal && tw_hopper_least_cycles(j, v, false) > s->price.cycles;
}

/* Each tile is a kernel to compile, so the planner left to itself keeps to these. */
static void search_usual_tiles(const hopper_job *j, tw_config *c) {
    static const struct {
        int rows, columns, depth_bytes, teams;
        bool splits_well;
    } tiles[] = {{128, 256, 128, 1, false}, {128, 224, 128, 1, false}, {128, 192, 128, 1, false},
                 {128, 160, 128, 1, false}, {128, 128, 128, 1, true},  {128, 96, 128, 1, false},
                 {128, 80, 128, 1, false},  {128, 64, 128, 1, true},   {256, 128, 128, 1, false},
                 {192, 128, 128, 1, false}, {192, 192, 128, 1, false}, {192, 160, 128, 1, false},
                 {192, 96, 128, 1, false},  {128, 32, 128, 1, true},   {128, 192, 128, 2, false},
                 {128, 160, 128, 2, false}, {128, 128, 128, 2, false}, {64, 256, 128, 2, false},
                 {64, 128, 128, 2, false},  {64, 80, 128, 2, false},   {256, 16, 128, 2, false},
                 {64, 192, 128, 1, false},  {64, 160, 128, 1, false},  {64, 128, 128, 1, false},
                 {64, 96, 128, 1, false},   {64, 64, 256, 1, true},    {64, 48, 256, 1, true},
                 {64, 32, 256, 1, true},    {64, 16, 256, 1, false},   {16, 128, 128, 1, false},
                 {16, 64, 256, 1, true},    {16, 48, 256, 1, false},   {16, 32, 256, 1, true}};
    enum { TILES = TW_COUNT(tiles), MOST_SHARED = 6 };
    const matmul_search *s = j->search;
    int *v = c->value;
    double least[TILES];
    /* First each alone. Then the few that stand to gain the most share their loads. */
    for (int turn = 0; turn < TILES + MOST_SHARED; turn++) {
        int n = turn < TILES ? turn : 0;
        for (int other = 1; turn >= TILES && other < TILES; other++)
            if (least[other] < least[n]) n = other;
        if (turn >= TILES && least[n] >= s->price.cycles) return;
        v[KNOB_ROWS] = tiles[n].rows;
        v[KNOB_COLUMNS] = tiles[n].columns;
        v[KNOB_DEPTH] = (j->carries ? 128 : tiles[n].depth_bytes) / s->shape.size;
        v[KNOB_TEAMS] = tiles[n].teams;
        v[KNOB_SHARE] = SHARE_NONE;
        v[KNOB_SPLIT] = 1;
        v[KNOB_JOIN] = TW_UNSET;
        least[n] = INFINITY;
        if (turn >= TILES)
            search_whole(j, c, SHARE_NONE + 1, SHARES);
        else if (v[KNOB_TEAMS] <= most_teams(s, v) && !is_hopeless(j, v))
            least[n] = search_slices(j, c, tiles[n].splits_well, 1);
    }
}

/* A tile is no use if the next smaller one already covers the product. */
static int useful(const int *sizes, int count, int64_t lines) {
    int n = 1;
    while (n < count && sizes[n - 1] < lines)
        n++;
    return n;
}

static void search_all_tiles(const hopper_job *j, tw_config *c) {
    static const int rows[] = {16, 64, 128, 192, 256},
                     columns[] = {16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256}, teams[] = {1, 2};
    const matmul_search *s = j->search;
    const matmul_side *side = s->shape.args->side;
    const int *v = c->value, depths[] = {128 / s->shape.size, 256 / s->shape.size};
    const int heights = useful(rows, TW_COUNT(rows), side[0].lines),
              widths = useful(columns, TW_COUNT(columns), tw_round_up(side[1].lines, 16) * s->shape.halves);
    for (int r = 0; tw_matmul_next(s, c, KNOB_ROWS, rows, heights, &r);)
        for (int n = 0; tw_matmul_next(s, c, KNOB_COLUMNS, columns, widths, &n);)
            for (int t = 0; tw_matmul_next(s, c, KNOB_TEAMS, teams, most_teams(s, v), &t);)
                for (int d = 0; tw_matmul_next(s, c, KNOB_DEPTH, depths,
                                               v[KNOB_ROWS] + v[KNOB_COLUMNS] <= 208 ? 2 : 1, &d);)
                    search_slices(j, c, true, SHARES);
}

void tw_matmul_search_hopper(matmul_search *s) {
    tw_config c;
    tw_config_clear(&c);
    c.value[KNOB_KERNEL] = KERNEL_HOPPER;
    const char *why = problem_obstacle(s);
    if (why) {
        /* Another kernel's obstacle says more, unless this one was asked for. */
        const int *forced = s->forced->value;
        if (forced[KNOB_KERNEL] != TW_UNSET || forced[KNOB_TEAMS] != TW_UNSET ||
            forced[KNOB_SHARE] != TW_UNSET || forced[KNOB_STORE] != TW_UNSET)
            tw_matmul_consider(s, &c, (matmul_price){.obstacle = why});
        return;
    }
    const hopper_job j = job_of(s);
    bool usual = !s->offer;
    for (int knob = KNOB_ROWS; knob <= KNOB_TEAMS; knob++)
        usual &= s->forced->value[knob] == TW_UNSET;
    (usual ? search_usual_tiles : search_all_tiles)(&j, &c);
}

void tw_matmul_add_hopper(const matmul_search *s, tw_schedule *schedule) {
    const matmul_shape *shape = &s->shape;
    const int *v = s->best.value, type = shape->type[MATMUL_A];
    const hopper_job j = {.search = (matmul_search *)s,
                          .held_size = TW_SIZE(MATMUL_PLANE_TYPE(type)),
                          .planes = MATMUL_PLANES(type)};
    const bool by_threads = j.planes > 1;
    tw_matmul_add_maps(s, schedule);
    shape->args->gpu.stages = v[KNOB_STAGES];
    for (int side = 0; side < 2; side++)
        shape->args->gpu.share_bits[side] = tw_ceil_log2(tw_matmul_sharers(v, side));
    const int store = tw_matmul_store(s, &s->best, v[KNOB_COLUMNS] / shape->halves);
    const int own[] = {tw_matmul_held_along(shape, 0),
                       tw_matmul_held_along(shape, 1),
                       by_threads ? shape->access[0] : MATMUL_ALIGNED,
                       by_threads ? shape->access[1] : MATMUL_ALIGNED,
                       v[KNOB_ROWS],
                       v[KNOB_COLUMNS],
                       v[KNOB_DEPTH],
                       v[KNOB_TEAMS],
                       v[KNOB_JOIN] == JOIN_CLUSTER,
                       shape->type[MATMUL_BIAS] != MATMUL_ABSENT && !shape->args->row_step[MATMUL_BIAS] &&
                           v[KNOB_SPLIT] == 1 && store < MATMUL_STRIDED && !by_threads};
    tw_step *step = tw_matmul_add_step(s, schedule, &kernel, store, own, TW_COUNT(own));
    step->threads = GROUP * (v[KNOB_TEAMS] * MATMUL_TEAM_GROUPS(v[KNOB_ROWS], v[KNOB_TEAMS]) +
                             MATMUL_PRODUCER_GROUPS(type));
    step->shared_bytes = shared_bytes(&j, v, v[KNOB_STAGES]);
    step->cluster = tw_hopper_cluster(v);
    step->blocks = shape->args->units * tw_hopper_blocks(v);
    /* Under a band, long units differ too much to be dealt out in advance, and each gets a block of its own.
     */
    const bool uneven =
        shape->banded && v[KNOB_TEAMS] == 1 && shape->args->slice_depth >= (int64_t)16 * v[KNOB_DEPTH];
    if (v[KNOB_JOIN] != JOIN_CLUSTER && !uneven)
        step->blocks = tw_min(step->blocks, tw_hopper_processors(s->target, step->cluster));
    if (j.planes == 1) return;
    shape->args->doubts_at = tw_matmul_reserve(schedule, shape->args->units);
    tw_matmul_add_redo(s, schedule);
}
