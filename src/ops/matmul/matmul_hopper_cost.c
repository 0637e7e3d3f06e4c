/* The cost model of the Hopper kernel. Its constants are fitted to sweeps of random shapes on an H100. */
#include "ops/matmul/matmul_hopper.h"

#include <math.h>

/* Cycles, once for a call. */
static const double launch = 1560;
static const double late_start = 576; /* where a block cannot start beside the previous kernel's */
static const double pairing = 402;
static const double copy_launch = 2040;
static const double redo_launch = 2060;
static const double join_latency = 2500;
static const double join_per_sum = 0.148;

/* A step. A busy chip slows its clock to stay within its power. */
static const double idle_clock = 0.976;
static const double busy_clock = 0.036;
static const double instruction_setup = 24.3;
static const double per_third_group = 0.0266; /* of the products, in a team of three warpgroups */
static const double per_turned_side = 0.0168;
static const double split_per_line = 4.84; /* of float32 */
static const double split_latency = 777;
static const double per_ragged_line = 1.45;
static const double step_latency = 141;
static const double shared_latency = 558; /* more, as a stage then waits for the slowest block */
static const double load_latency = 953;

/* Feeding it. A request is for one row of a panel. */
static const double per_request = 0.771;
static const double per_box = 37.1;
static const double per_l2_request = 2.42;
static const double straddling = 0.773;    /* further requests where a row crosses a line of the cache */
static const double l2_straddling = 0.197; /* and what more those cost L2 */
static const double outside = 1.32;        /* requests for a row that lies outside its tensor */
static const double past_depth = 1.39;     /* and for one that ends past it */
/* Of a side's requests, the share that reaches L2; and of its bytes, the share that is read from memory
 * twice. It is loaded once for two or four blocks, or its neighbours ask for it together and the hardware
 * merges that. */
static const double paired_requests = 0.528;
static const double fourfold_requests = 0.0939;
static const double merged_requests = 0.863;
static const double paired_rereads = 0.062;
static const double fourfold_rereads = 0.0147;
static const double merged_rereads = 0.0812;
static const double other_rereads = 0.583;

/* The epilogue, and what of it shows between units and at the end. */
static const double epilogue_latency = 796;
static const double per_instruction = 0.968;
static const double thread_store_instructions = 2.86;
static const double per_written_byte = 0.0514;
static const double shown_by_one_team = 0.483;
static const double shown_without_lead = 0.71; /* only a team of two warpgroups has one */
static const double shown_by_two_teams = 0.48;
static const double team_change = 492;
static const double shown_beside_memory = 0.27;

/* Multiples of the time that streaming the bytes once would take. */
static const double streaming = 0.958;
static const double sliced = 0.0616;
static const double narrow_writes = 0.0718;
static const double copying = 1.54;

void tw_hopper_price_job(hopper_job *j) {
    const matmul_search *s = j->search;
    const matmul_shape *shape = &s->shape;
    const matmul_args *args = shape->args;
    const double rate = (double)s->target->processors * s->target->memory_rate,
                 matrices = (double)args->matrices;
    j->memory_cycles = tw_matmul_memory_cycles(s);
    j->result_cost = tw_matmul_result_cost(s);
    j->written_cycles = matrices * (double)args->side[0].lines * (double)args->side[1].lines *
                        TW_SIZE(shape->type[MATMUL_OUT]) / rate;
    j->copy_cycles = j->copy_bytes ? copy_launch + copying * (double)j->copy_bytes / rate : 0;
    for (int side = 0; side < 2; side++)
        j->read_cycles[side] = matrices * (double)args->side[side].lines * (side ? shape->halves : 1) *
                               (double)args->depth * shape->size / rate;
}

/* Limits on a pipeline are not sharp: two that are near each other cost more than either. */
static double softly_most(double a, double b, double c, double d) {
    return sqrt(sqrt(a * a * a * a + b * b * b * b + c * c * c * c + d * d * d * d));
}

static double requests(int outer, int inner_bytes, int64_t skew) {
    const int span = MATMUL_SPAN(inner_bytes), alignment = (int)((skew | 128) & -(skew | 128));
    return (double)(outer * inner_bytes >> tw_ceil_log2(span)) *
           (1 + straddling * (double)tw_max(span - alignment, 0) / 128);
}

/* How the work lies on the chip. */
typedef struct spread {
    matmul_units units;
    double waves, turns, steps;
    double busy; /* the share of multiprocessors that have a unit */
} spread;

typedef struct feeding {
    double engine, cache; /* cycles of a step */
    double rereads;       /* cycles of the whole */
} feeding;

static feeding feed(const hopper_job *j, const tw_config *c, const spread *on) {
    const matmul_shape *shape = &j->search->shape;
    const int *v = c->value, bytes = v[KNOB_DEPTH] * j->held_size;
    const double unused_depth =
        1 - (double)shape->args->depth / (double)(on->units.steps * on->units.slices * v[KNOB_DEPTH]);
    double asked = 0, boxes = 0;
    feeding f = {0};
    for (int side = 0; side < 2; side++) {
        const int lines = v[KNOB_ROWS + side], halves = side ? shape->halves : 1;
        const double tiles = (double)shape->args->side[side].lines * halves / lines,
                     inside = tw_less(tiles, 1);
        const double beyond = tw_matmul_stays_inside(shape, c, side)
                                  ? 0
                                  : (tw_whole(tiles) - tiles) * tw_less(1, 2 / on->turns);
        const double own =
            (inside * (1 + past_depth * unused_depth) + outside * beyond) *
            (tw_matmul_held_along(shape, side)
                 ? requests(lines, bytes, j->skew[side])
                 : requests(v[KNOB_DEPTH] * halves, (lines >> (halves - 1)) * j->held_size, j->skew[side]));
        const int sharers = tw_matmul_sharers(v, side);
        const bool reused = on->units.tiles[1 - side] > 1,
                   merged = reused && !v[KNOB_SHARE] && on->units.slices == 1 &&
                            side != tw_matmul_walks_rows(j->search, &on->units);
        const int way = sharers > 1 ? 1 + sharers / 2 : merged;
        const double reaching[] = {1, merged_requests, paired_requests, fourfold_requests},
                     reread[] = {other_rereads, merged_rereads, paired_rereads, fourfold_rereads};
        const int inner = tw_matmul_held_along(shape, side) ? bytes : (lines >> (halves - 1)) * j->held_size;
        asked += own;
        boxes += (inner >> tw_ceil_log2(MATMUL_SPAN(inner))) * halves;
        f.cache += own * reaching[way] * (1 + l2_straddling * (j->skew[side] % 128 != 0)) * per_l2_request *
                   on->busy;
        if (reused) f.rereads += j->read_cycles[side] * reread[way];
    }
    if (v[KNOB_STORE] == STORE_TMA && on->turns > 1)
        asked += requests(v[KNOB_ROWS], v[KNOB_COLUMNS] / shape->halves * TW_SIZE(shape->type[MATMUL_OUT]),
                          shape->out_skew) /
                 on->steps;
    f.engine = tw_more(asked * per_request, boxes * per_box);
    return f;
}

/* An instruction is 32 bytes deep. A narrow one waits for its tiles to be read from shared memory. */
static double instructions_per_step(const hopper_job *j, const int *v, double depth) {
    return (double)((v[KNOB_ROWS] + 63) >> 6) * depth * j->held_size / 32 * (j->planes > 1 ? 6 : 1);
}

static double instruction_cycles(const int *v, double busy) {
    return tw_more(v[KNOB_COLUMNS] / 2.0 * (idle_clock + busy_clock * busy),
                   instruction_setup + v[KNOB_COLUMNS] / 4.0);
}

static double start_cycles(const hopper_job *j, const int *v) {
    return launch + j->copy_cycles + (v[KNOB_SHARE] > SHARE_NONE ? pairing : 0);
}

double tw_hopper_least_cycles(const hopper_job *j, const int *v, bool whole) {
    const matmul_shape *shape = &j->search->shape;
    const matmul_args *args = shape->args;
    const int blocks = tw_hopper_blocks(v);
    const double all = (double)args->matrices * blocks *
                       tw_whole((double)args->side[0].lines / (v[KNOB_ROWS] * tw_matmul_sharers(v, 1))) *
                       tw_whole((double)args->side[1].lines * shape->halves /
                                (v[KNOB_COLUMNS] * tw_matmul_sharers(v, 0))),
                 waves = all / tw_hopper_processors(j->search->target, blocks),
                 turns = whole ? tw_whole(waves) : waves;
    return start_cycles(j, v) + epilogue_latency +
           turns * shape->kept * instructions_per_step(j, v, (double)args->depth) *
               instruction_cycles(v, whole ? all / turns / j->search->target->processors : 0);
}

matmul_price tw_hopper_price(const hopper_job *j, const tw_config *c, int shared_bytes) {
    const matmul_search *s = j->search;
    const matmul_shape *shape = &s->shape;
    const int *v = c->value, width = v[KNOB_COLUMNS] >> (shape->halves - 1),
              out_size = TW_SIZE(shape->type[MATMUL_OUT]);
    const bool halved = 2 * shared_bytes < s->target->max_shared, splits = j->planes > 1;
    spread on = {.units = tw_matmul_units(s, c)};
    const double blocks = (double)on.units.count * tw_hopper_blocks(v);
    on.waves = blocks / tw_hopper_processors(s->target, tw_hopper_cluster(v));
    /* Clusters that find no room of their own double up, if two blocks fit. */
    on.turns = halved && on.waves > 1 && blocks <= s->target->processors ? 1.4 : tw_whole(on.waves);
    on.steps = (double)on.units.steps * shape->kept;
    on.busy = blocks / s->target->processors / on.turns;

    const double products =
        instructions_per_step(j, v, v[KNOB_DEPTH]) * instruction_cycles(v, on.busy) *
            (1 + per_third_group * (MATMUL_TEAM_GROUPS(v[KNOB_ROWS], v[KNOB_TEAMS]) == 3) +
             per_turned_side * (!shape->along[0] + !shape->along[1])) +
        (splits ? (v[KNOB_ROWS] + v[KNOB_COLUMNS]) * split_per_line : 0);
    const int ragged_lines = (shape->access[0] != MATMUL_ALIGNED) * v[KNOB_ROWS] +
                             (shape->access[1] != MATMUL_ALIGNED) * v[KNOB_COLUMNS];
    const double waiting =
        step_latency + (load_latency + (v[KNOB_SHARE] ? shared_latency : 0)) / (v[KNOB_STAGES] - 1);
    const feeding f = feed(j, c, &on);
    const double summing =
        on.steps * softly_most(products, f.engine,
                               splits ? split_latency + per_ragged_line * ragged_lines : f.cache, waiting);

    const double results = tw_less(v[KNOB_ROWS], (double)shape->args->side[0].lines) * width;
    const double instructions =
        results * (j->result_cost + (v[KNOB_STORE] == STORE_TMA ? 0 : thread_store_instructions)) / 128;
    const double epilogue =
        epilogue_latency + instructions * per_instruction + results * out_size * per_written_byte;
    const double turn = summing + (v[KNOB_TEAMS] > 1 ? instructions * shown_by_two_teams + team_change
                                                     : epilogue * (MATMUL_TEAM_GROUPS(v[KNOB_ROWS], 1) == 2
                                                                       ? shown_by_one_team
                                                                       : shown_without_lead));
    const double work = (on.turns - 1) * tw_more(turn, epilogue / 2) + summing;
    const double memory =
        (j->memory_cycles * streaming + f.rereads) * (on.units.slices > 1 ? 1 + sliced : 1) +
        (shape->out_skew % 16 || width * out_size % 512 ? narrow_writes * j->written_cycles : 0);

    const double once = start_cycles(j, v) + (halved ? 0 : late_start) + (splits ? redo_launch : 0) +
                        (v[KNOB_JOIN] == JOIN_CLUSTER ? join_latency + results * shape->halves * join_per_sum
                                                      : tw_matmul_join_cycles(s, &on.units));
    return (matmul_price){.cycles = once + softly_most(work + shown_beside_memory * epilogue, memory, 0, 0) +
                                    (1 - shown_beside_memory) * epilogue,
                          .waves = on.waves,
                          .shareable = on.turns * (summing - on.steps * tw_more(products, waiting)) +
                                       f.rereads - pairing,
                          .bound = memory > work                            ? "memory"
                                   : products >= tw_more(f.engine, f.cache) ? "the tensor cores"
                                                                            : "feeding the tensor cores"};
}
