/* Schedules of the kernel with no shared tiles. */
#include "ops/matmul/matmul_search.h"

#include <math.h>

static const tw_kernel kernel = {
    "ops/matmul/matmul_dots_kernel.c",
    "tw_matmul_dots_kernel",
    {MATMUL_PARAMETERS, "ROWS", "COLUMNS", "DEPTH", "A_PACK", "B_PACK", "A_RUN", "B_RUN", "BATCH", "JOINS"}};

enum { CHUNK = 16, MOST_LINES = 8, MOST_BATCH = 8, SUM_WORDS = 32, LOADED_WORDS = 48 };

/* The most neighbouring elements of a side that one aligned load can take: terms, or else lines. */
static int widest_load(const matmul_shape *shape, int side) {
    if (shape->access[side] == MATMUL_STRIDED) return 1;
    const int64_t run = shape->along[side] ? shape->args->depth : shape->args->side[side].lines,
                  skew = shape->skew[side] | run * shape->size | CHUNK;
    return (int)tw_max((skew & -skew) / shape->size, 1);
}

/* How a thread loads its tile. See the kernel. */
typedef struct loading {
    int pack[2], run[2], loads[2];
    int words, batch; /* of registers for one step; and the steps that are loaded together */
} loading;

static loading loading_of(const matmul_shape *shape, const int *v) {
    loading l = {0};
    for (int side = 0; side < 2; side++) {
        const int widest = widest_load(shape, side), lines = v[KNOB_ROWS + side];
        l.pack[side] = shape->along[side] ? 1 : (int)tw_min(widest, lines);
        l.run[side] = shape->along[side] ? (int)tw_min(widest, v[KNOB_DEPTH]) : 1;
        l.loads[side] = lines / l.pack[side] * v[KNOB_DEPTH] / l.run[side];
        l.words += l.loads[side] * (int)tw_ceil_div((int64_t)l.pack[side] * l.run[side] * shape->size, 4);
    }
    l.batch = (int)tw_clamp(tw_ceil_pow2(LOADED_WORDS / l.words + 1) / 2, 1, MOST_BATCH);
    return l;
}

/* The side with more lines, which is most of what is read. */
static int long_side(const matmul_shape *shape) {
    return shape->args->side[1].lines * shape->halves >= shape->args->side[0].lines;
}

/* Lanes are neighbours if that side is dense along the depth. If not, its tiles are. */
static int lanes_apart(const matmul_shape *shape, const matmul_units *u, int lanes) {
    const int side = long_side(shape);
    return shape->along[side] ? 1
                              : (int)tw_min(tw_min(MATMUL_FLAT_THREADS / lanes, 32),
                                            tw_ceil_pow2(u->tiles[1] * (side ? 1 : u->tiles[0])));
}

/* How many of a warp's threads lie along the depth, the columns, the rows and the batch. */
typedef struct warp_shape {
    double along[4];
} warp_shape;

static warp_shape shape_of_warp(const matmul_shape *shape, const matmul_units *u, int lanes) {
    const double deep = (double)tw_min(32 / lanes_apart(shape, u, lanes), lanes), units = 32 / deep,
                 columns = tw_less((double)u->tiles[1], units),
                 rows = tw_less((double)u->tiles[0], units / columns);
    return (warp_shape){{deep, columns, rows, units / columns / rows}};
}

/* A warp's access takes a cycle for each `piece` of memory that it touches. */
static double pieces_touched(warp_shape w, const int64_t steps[4], double piece) {
    double apart = 1, span = 0;
    for (int n = 0; n < 4; n++) {
        const double step = (double)tw_abs(steps[n]);
        apart *= step >= piece ? w.along[n] : 1;
        span += step >= piece ? 0 : (w.along[n] - 1) * step;
    }
    return tw_less(apart * (1 + span / piece), 32);
}

/* Cycles, fitted on an H100. */
static const double launch = 1720;
static const double per_warp = 45.6;
static const double per_product = 0.0961;
static const double per_conversion = 0.287;
static const double per_load = 0.883;
static const double per_line = 0.368;
static const double per_sector = 0.785;
static const double per_shuffle = 1.04;
static const double per_result = 0.994;
static const double per_reread_byte = 0.00247;
/* One thread's waits. */
static const double batch_latency = 251;
static const double line_latency = 4.02;
static const double instruction_latency = 5.68;
static const double round_latency = 150;
static const double streaming = 0.839;
/* The share of a lesser limit that still shows. */
static const double overlap = 0.76;

static matmul_price price(const matmul_search *s, const tw_config *c, const loading *l) {
    const matmul_shape *shape = &s->shape;
    const matmul_units u = tw_matmul_units(s, c);
    const int *v = c->value, sums = v[KNOB_ROWS] * v[KNOB_COLUMNS] * (shape->size == 8 ? 2 : 1);
    const double block = MATMUL_FLAT_THREADS, blocks = tw_whole((double)u.count * v[KNOB_LANES] / block),
                 share = tw_whole(blocks / s->target->processors), steps = (double)u.steps * shape->halves,
                 warps = share * tw_less(block, (double)u.count * v[KNOB_LANES] + 31) / 32;
    const double rounds = tw_ceil_log2(v[KNOB_LANES]) * shape->halves;
    const matmul_args *args = shape->args;
    const int64_t *batch = args->axes ? args->axis[0].step : (const int64_t[MATMUL_OPERANDS]){0};
    const warp_shape w = shape_of_warp(shape, &u, v[KNOB_LANES]);
    const int64_t out_steps[] = {0, args->column_step[MATMUL_OUT] * l->pack[1],
                                 args->row_step[MATMUL_OUT] * l->pack[0], batch[MATMUL_OUT]};
    const double sectors =
        (double)v[KNOB_ROWS] * v[KNOB_COLUMNS] / l->pack[1] * pieces_touched(w, out_steps, 32);
    double lines = 0, rereads = 0;
    for (int side = 0; side < 2; side++) {
        int64_t own[] = {args->side[side].depth_step * v[KNOB_DEPTH], 0, 0, batch[MATMUL_A + side]};
        own[2 - side] = args->side[side].line_step * l->pack[side];
        lines += l->loads[side] * pieces_touched(w, own, 128);
        rereads +=
            (1 - 1 / (double)u.tiles[1 - side]) * v[KNOB_ROWS + side] * v[KNOB_DEPTH] * shape->size * 32;
    }
    const double instructions =
        steps * (v[KNOB_DEPTH] * (per_product * sums +
                                  (shape->size < 4 ? per_conversion * (v[KNOB_ROWS] + v[KNOB_COLUMNS]) : 0)) +
                 per_load * (l->loads[0] + l->loads[1])) +
        sums * (per_shuffle * rounds + per_result * tw_matmul_result_cost(s));
    const double busy =
        warps *
        (per_warp + tw_more(instructions,
                            per_sector * sectors + steps * (per_line * lines + per_reread_byte * rereads)));
    const int registers = 32 + sums * shape->halves + l->words * l->batch +
                          2 * (v[KNOB_ROWS] / l->pack[0] + v[KNOB_COLUMNS] / l->pack[1]);
    const double waves = share / (double)tw_clamp(65536 / MATMUL_FLAT_THREADS / registers, 1, 8);
    const double waiting = tw_more(waves, 1) *
                           (tw_whole((double)u.steps / l->batch) * shape->halves * batch_latency +
                            steps * lines * line_latency + instructions * instruction_latency +
                            rounds * round_latency),
                 memory = streaming * tw_matmul_memory_cycles(s),
                 most = tw_more(tw_more(busy, waiting), memory);
    return (matmul_price){.cycles = launch + most + overlap * (busy + waiting + memory - most) +
                                    tw_matmul_join_cycles(s, &u),
                          .waves = waves,
                          .bound = most == memory    ? "memory"
                                   : most == waiting ? "latency"
                                                     : "its loads"};
}

static double least_cycles(const matmul_search *s, double products, double loads) {
    return launch + (per_product * products + per_load * loads) / 32 / s->target->processors;
}

static const char *obstacle(const matmul_shape *shape, const int *v) {
    const int knobs[] = {KNOB_ROWS, KNOB_COLUMNS, KNOB_DEPTH, KNOB_LANES};
    for (int n = 0; n < TW_COUNT(knobs); n++)
        if (v[knobs[n]] & (v[knobs[n]] - 1)) return "the dots kernel takes powers of 2";
    if (v[KNOB_DEPTH] * shape->size > CHUNK || shape->args->depth % v[KNOB_DEPTH])
        return "a thread's depth must divide the product's, and be at most 16 bytes";
    return tw_max(v[KNOB_ROWS], v[KNOB_COLUMNS]) > MOST_LINES ||
                   v[KNOB_ROWS] * v[KNOB_COLUMNS] * (shape->size == 8 ? 2 : 1) * shape->halves > SUM_WORDS ||
                   loading_of(shape, v).words > 2 * LOADED_WORDS
               ? "the sums and loads do not fit the registers"
               : NULL;
}

/* Returns the least price. */
static double search_slices(matmul_search *s, tw_config *c, const loading *l, int64_t steps) {
    const int *v = c->value;
    int splits[8] = {1};
    const int choices =
        v[KNOB_LANES] >= 8 && steps > (int64_t)v[KNOB_LANES] * l->batch * 2
            ? tw_matmul_splits(s, c, tw_resident_threads(s->target) / 2 / v[KNOB_LANES], splits)
            : 1;
    if (choices > 2 && !s->offer) splits[1] = splits[2];
    double least = INFINITY;
    for (int n = 0; tw_matmul_next(s, c, KNOB_SPLIT, splits, (int)tw_min(choices, s->offer ? 4 : 2), &n);) {
        c->value[KNOB_JOIN] = TW_UNSET;
        if (v[KNOB_SPLIT] > 1) tw_matmul_set(s, c, KNOB_JOIN, JOIN_SCRATCH);
        const matmul_price own = price(s, c, l);
        tw_matmul_consider(s, c, own);
        least = tw_less(least, own.cycles);
    }
    return least;
}

/* From enough lanes to fill the chip or a warp, down to where fewer are no better. */
static void search_lanes(matmul_search *s, tw_config *c) {
    const int *v = c->value;
    tw_matmul_set(s, c, KNOB_LANES, 1);
    const char *why = obstacle(&s->shape, v);
    if (why) {
        tw_matmul_consider(s, c, (matmul_price){.obstacle = why});
        return;
    }
    const loading l = loading_of(&s->shape, v);
    c->value[KNOB_LANES] = c->value[KNOB_SPLIT] = 1;
    const matmul_units u = tw_matmul_units(s, c);
    const double products = (double)u.count * (double)u.steps *
                            (double)(v[KNOB_ROWS] * v[KNOB_COLUMNS] * v[KNOB_DEPTH]),
                 loads = (double)u.count * (double)u.steps * (l.loads[0] + l.loads[1]);
    if (s->legal && !s->offer && least_cycles(s, products, loads) > s->price.cycles) return;
    int lanes[9] = {0}, count = 0;
    for (int64_t n =
             tw_min(tw_ceil_pow2(tw_min(tw_max(tw_resident_threads(s->target) / 2 / u.count, 32), u.steps)),
                    MATMUL_FLAT_THREADS);
         n; n /= 2)
        lanes[count++] = (int)n;
    double previous = INFINITY;
    for (int k = 0; tw_matmul_next(s, c, KNOB_LANES, lanes, count, &k);) {
        const double cycles = search_slices(s, c, &l, u.steps);
        if (cycles > previous && !s->offer) return;
        previous = cycles;
    }
}

/* One line; or all of a thin side, the lines of one load, or a few. */
static int list_lines(const matmul_shape *shape, int side, int lines[3]) {
    const int64_t all = shape->args->side[side].lines;
    const int most =
        (int)tw_min(tw_ceil_pow2(all), shape->along[side] && all > 4 * MOST_LINES ? 4 : MOST_LINES);
    int count = 0;
    lines[count++] = 1;
    if (most > 2) lines[count++] = most / 2;
    if (most > 1) lines[count++] = most;
    return count;
}

void tw_matmul_search_dots(matmul_search *s) {
    const matmul_shape *shape = &s->shape;
    const matmul_args *args = shape->args;
    const double products = (double)args->matrices * (double)args->side[0].lines *
                            (double)args->side[1].lines * (double)args->depth;
    if (s->legal && least_cycles(s, products, 0) > (s->offer ? 4 : 1) * s->price.cycles) return;
    tw_config c;
    tw_config_clear(&c);
    c.value[KNOB_KERNEL] = KERNEL_DOTS;
    int runs[2], lines[2][3] = {0};
    for (int side = 0; side < 2; side++)
        runs[side] = shape->along[side] && args->depth ? widest_load(shape, side) : 1;
    /* Loading the short side in runs makes more loads of the long one. */
    const int depths[] = {runs[long_side(shape)], runs[!long_side(shape)]},
              rows = list_lines(shape, 0, lines[0]), columns = list_lines(shape, 1, lines[1]);
    for (int r = 0; tw_matmul_next(s, &c, KNOB_ROWS, lines[0], rows, &r);)
        for (int n = 0; tw_matmul_next(s, &c, KNOB_COLUMNS, lines[1], columns, &n);)
            for (int d = 0; tw_matmul_next(s, &c, KNOB_DEPTH, depths, depths[1] > depths[0] ? 2 : 1, &d);)
                search_lanes(s, &c);
}

static void add(const matmul_search *s, tw_schedule *schedule, const int *v, const matmul_units *u,
                const loading *l, int apart, bool joins) {
    const int lanes = v[KNOB_LANES], sum_bytes = s->shape.size == 8 ? 8 : 4;
    const bool wide = s->best.value[KNOB_INDEX] == 64;
    s->shape.args->gpu.crews[joins] =
        (matmul_crews){{tw_make_divider(u->tiles[0], wide), tw_make_divider(u->tiles[1], wide)},
                       u->count,
                       tw_ceil_log2(lanes),
                       tw_ceil_log2(apart)};
    int store = joins ? MATMUL_STRIDED : tw_matmul_store(s, &s->best, CHUNK);
    if (store == MATMUL_RAGGED || (store == MATMUL_ALIGNED && l->pack[1] == 1)) store = MATMUL_STRIDED;
    const int own[] = {v[KNOB_ROWS], v[KNOB_COLUMNS], v[KNOB_DEPTH], l->pack[0], l->pack[1],
                       l->run[0],    l->run[1],       l->batch,      joins};
    tw_step *step = tw_matmul_add_step(s, schedule, &kernel, store, own, TW_COUNT(own));
    step->threads = MATMUL_FLAT_THREADS;
    step->blocks =
        tw_bounded_grid(s->target, tw_ceil_div(u->count, MATMUL_FLAT_THREADS / lanes), step->threads);
    if (lanes * apart > s->target->warp)
        step->shared_bytes =
            MATMUL_FLAT_THREADS / s->target->warp * apart * v[KNOB_ROWS] * v[KNOB_COLUMNS] * sum_bytes;
}

void tw_matmul_add_dots(const matmul_search *s, tw_schedule *schedule) {
    const int *v = s->best.value;
    const matmul_units u = tw_matmul_units(s, &s->best);
    const loading l = loading_of(&s->shape, v);
    add(s, schedule, v, &u, &l, lanes_apart(&s->shape, &u, v[KNOB_LANES]), false);
}

/* While there are threads to spare, each takes one batch of slices. */
void tw_matmul_add_join(const matmul_search *s, tw_schedule *schedule) {
    const matmul_args *args = s->shape.args;
    const matmul_units u = {.tiles = {args->side[0].lines, args->side[1].lines},
                            .count = args->matrices * args->side[0].lines * args->side[1].lines};
    const int lanes = (int)tw_min(tw_ceil_pow2(tw_min(tw_ceil_div(args->gpu.slices.size, MOST_BATCH),
                                                      tw_resident_threads(s->target) / 2 / u.count)),
                                  MATMUL_FLAT_THREADS);
    const int v[TW_MAX_KNOBS] = {[KNOB_ROWS] = 1, [KNOB_COLUMNS] = 1, [KNOB_DEPTH] = 1, [KNOB_LANES] = lanes};
    add(s, schedule, v, &u, &(loading){.pack = {1, 1}, .run = {1, 1}, .batch = MOST_BATCH},
        (int)tw_min(tw_min(MATMUL_FLAT_THREADS / lanes, 32), tw_ceil_pow2(u.count)), true);
}
