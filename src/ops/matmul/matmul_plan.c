/* The search for a matmul's schedule on a GPU. */
#include "core/status.h"
#include "ops/matmul/matmul_search.h"

const tw_knob tw_matmul_knobs[] = {
    [KNOB_KERNEL] = {.name = "kernel", .names = {"hopper", "portable", "dots"}},
    [KNOB_STRATEGY] = {.name = "strategy", .names = {"model", "seeded"}},
    [KNOB_ROWS] = {.name = "rows", .range = {1, 1024}},
    [KNOB_COLUMNS] = {.name = "columns", .range = {1, 1024}},
    [KNOB_DEPTH] = {.name = "depth", .range = {1, 1024}},
    [KNOB_WARPS_M] = {.name = "warps_m", .range = {1, 32}},
    [KNOB_WARPS_N] = {.name = "warps_n", .range = {1, 32}},
    [KNOB_TEAMS] = {.name = "teams", .numbers = {1, 2}},
    [KNOB_SHARE] = {.name = "share",
                    .names = {"none", "rows", "columns", "both", "rows4", "columns4", "rows8", "columns8"}},
    [KNOB_STORE] = {.name = "store", .names = {"threads", "tma"}},
    [KNOB_STAGES] = {.name = "stages", .range = {1, MATMUL_MOST_STAGES}},
    [KNOB_LANES] = {.name = "lanes", .range = {1, MATMUL_FLAT_THREADS}},
    [KNOB_SPLIT] = {.name = "split", .range = {1, 65536}},
    [KNOB_JOIN] = {.name = "join", .names = {"scratch", "cluster"}},
    [KNOB_INDEX] = {.name = "index", .numbers = {32, 64}},
    [KNOB_SEED_WARPS] = {.name = "seed_warps", .range = {1, 32}},
    [KNOB_SEED_TILES] = {.name = "seed_tiles", .range = {1, 64}},
    [KNOB_SEED_K_TILES] = {.name = "seed_k_tiles", .range = {1, 64}},
    [KNOB_SEED_K] = {.name = "seed_k", .range = {0, 1024}},

    {0},
};

#define BIT(knob) (1U << KNOB_##knob)
#define EVERY_KERNEL                                                                                         \
    (BIT(KERNEL) | BIT(ROWS) | BIT(COLUMNS) | BIT(DEPTH) | BIT(STRATEGY) | BIT(SPLIT) | BIT(JOIN) |          \
     BIT(INDEX))
#define TILED (EVERY_KERNEL | BIT(STAGES))
#define PORTABLE (TILED | BIT(WARPS_M) | BIT(WARPS_N))

static const struct {
    int kernel, strategy;
    uint32_t knobs;
    void (*search)(matmul_search *);
} searches[] = {
    {KERNEL_HOPPER, STRATEGY_MODEL, TILED | BIT(TEAMS) | BIT(SHARE) | BIT(STORE), tw_matmul_search_hopper},
    {KERNEL_PORTABLE, STRATEGY_MODEL, PORTABLE, tw_matmul_search_portable},
    {KERNEL_DOTS, STRATEGY_MODEL, EVERY_KERNEL | BIT(LANES), tw_matmul_search_dots},
    {KERNEL_PORTABLE, STRATEGY_SEEDED,
     PORTABLE | BIT(SEED_WARPS) | BIT(SEED_TILES) | BIT(SEED_K_TILES) | BIT(SEED_K), tw_matmul_search_seeded},
};

static const char *common_obstacle(const matmul_search *s, tw_config *c) {
    const matmul_units units = tw_matmul_units(s, c);
    const bool wide = tw_matmul_is_wide(s, c, &units);
    if (units.slices != c->value[KNOB_SPLIT])
        return "the depth does not divide into that many slices of whole steps";
    if (c->value[KNOB_JOIN] == JOIN_CLUSTER && c->value[KNOB_KERNEL] != KERNEL_HOPPER)
        return "only the hopper kernel joins slices in a cluster";
    if (tw_matmul_set(s, c, KNOB_INDEX, wide ? 64 : 32) == 32 && wide)
        return "index=32 is too narrow for this problem";
    return c->value[KNOB_INDEX] == 64 && c->value[KNOB_KERNEL] == KERNEL_HOPPER
               ? "the hopper kernel has only index=32"
               : NULL;
}

void tw_matmul_consider(matmul_search *s, const tw_config *c, matmul_price price) {
    tw_config whole = *c;
    const bool wanted = s->offer || !s->legal || price.cycles < s->price.cycles;
    if (!price.obstacle && wanted) price.obstacle = common_obstacle(s, &whole);
    if (price.obstacle) {
        if (!s->legal && !s->price.obstacle) s->price = price;
        return;
    }
    if (s->offer) s->offer(s->user, &whole, price.cycles);
    if (!s->legal++ || price.cycles < s->price.cycles) {
        s->best = whole;
        s->price = price;
    }
}

static tw_status search(matmul_search *s, const tw_problem *problem, tw_schedule *schedule) {
    const int *forced = schedule->forced.value;
    uint32_t named = 0;
    for (int k = 0; k < TW_COUNT(tw_matmul_knobs) - 1; k++)
        named |= (uint32_t)(forced[k] != TW_UNSET) << k;
    s->forced = &schedule->forced;
    tw_matmul_shape(problem, schedule, &s->shape);
    s->instruction = tw_find_instruction(s->target->instructions, s->shape.type[MATMUL_A]);
    if (!s->instruction && s->shape.size == 1)
        return TW_FAIL(TW_ERROR_TYPE,
                       "a has type %s, a format that the matrix units of %s lack; convert a and b to float16",
                       tw_dtype_name(problem->operand[MATMUL_A].dtype), s->target->name);
    const int strategy = forced[KNOB_STRATEGY] != TW_UNSET ? forced[KNOB_STRATEGY]
                         : named >= BIT(SEED_WARPS)        ? STRATEGY_SEEDED
                                                           : STRATEGY_MODEL;
    for (int n = 0; n < TW_COUNT(searches); n++)
        if (searches[n].strategy == strategy && !(named & ~searches[n].knobs) &&
            (forced[KNOB_KERNEL] == TW_UNSET || forced[KNOB_KERNEL] == searches[n].kernel))
            searches[n].search(s);
    if (s->legal) return TW_OK;
    char config[TW_CONFIG_BYTES];
    tw_text text = tw_text_over(config, sizeof config);
    tw_config_print(&text, tw_matmul_knobs, s->forced);
    return TW_FAIL(TW_ERROR_VALUE, "config '%s' cannot run on %s: %s", config, s->target->name,
                   s->price.obstacle ? s->price.obstacle : "no one kernel has all of these choices");
}

tw_status tw_matmul_plan_gpu(const tw_problem *problem, const tw_target *target, tw_schedule *schedule) {
    static void (*const add[])(const matmul_search *, tw_schedule *) = {
        tw_matmul_add_hopper, tw_matmul_add_portable, tw_matmul_add_dots};
    matmul_search s = {.target = target};
    TW_TRY(search(&s, problem, schedule));
    schedule->chosen = s.best;
    tw_matmul_set_units(&s, schedule);
    add[s.best.value[KNOB_KERNEL]](&s, schedule);
    if (s.best.value[KNOB_JOIN] == JOIN_SCRATCH) tw_matmul_add_join(&s, schedule);
    return TW_OK;
}

void tw_matmul_list(const tw_problem *problem, const tw_target *target, tw_offer offer, void *user) {
    tw_schedule schedule;
    tw_schedule_clear(&schedule, NULL);
    search(&(matmul_search){.target = target, .offer = offer, .user = user}, problem, &schedule);
}

void tw_matmul_explain(const tw_problem *problem, const tw_target *target, const tw_config *forced,
                       tw_text *text) {
    tw_schedule schedule;
    tw_schedule_clear(&schedule, forced);
    matmul_search s = {.target = target};
    if (search(&s, problem, &schedule) != TW_OK) return;
    if (s.best.value[KNOB_STRATEGY] == STRATEGY_SEEDED)
        tw_text_add(text, "from the seeds, shrunk until valid");
    else
        tw_text_add(text, "the cheapest of %d legal schedules", s.legal);
    const matmul_units u = tw_matmul_units(&s, &s.best);
    const matmul_side *side = s.shape.args->side;
    const double padding = (double)(u.tiles[0] * u.rows) / (double)side[0].lines *
                               (double)(u.tiles[1] * u.columns) / (double)side[1].lines -
                           1;
    tw_text_add(text, ": about %.0f cycles, bound by %s; %.2f waves, %.0f%% padding", s.price.cycles,
                s.price.bound, s.price.waves, padding * 100);
}
