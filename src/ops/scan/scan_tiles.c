#include "ops/scan/scan_shape.h"

/* Starting points by architecture. */
typedef struct defaults {
    int generation, threads;
    int bytes_along, bytes_across; /* per thread; 0 for 16 / ceil(element bytes / 4) items */
} defaults;

static const defaults *defaults_for(const tw_target *target) {
    static const defaults table[] = {{90, 256, 64, 128}, {0, 256, 0, 0}};
    const defaults *d = table;
    while (d->generation && d->generation != target->generation)
        d++;
    return d;
}

static int pack_bytes(const shape *s) {
    return s->vector * s->widest;
}

static int most_packs(const shape *s) {
    return pack_bytes(s) <= 4 || s->staged || s->parked ? 16 : 8;
}

/* A tile's size as the rules want it. */
typedef struct wish {
    int64_t threads, packs;
} wish;

/* Short lines keep two sectors' worth of threads each. A staged thread's run is one less than `packs`. */
static int64_t fit_short_lines(const shape *s, int64_t packs) {
    const int64_t least_threads = s->staged ? 1 : tw_ceil_div(2 * SECTOR, s->width * pack_bytes(s));
    while (packs > (s->staged ? 4 : 1) && packs * least_threads >= 2 * (s->steps + s->staged))
        packs /= 2;
    return packs;
}

/* A link costs more than a longer run per thread does. With few lines, time is one thread's instructions in a
 * row, so there the run is as short as one block, or one cluster, allows. */
static wish fit_long_lines(const shape *s, wish w) {
    const int64_t cluster = s->target->max_cluster, most = tw_min(2 * w.packs, most_packs(s));
    const int64_t in_block = tw_ceil_pow2(tw_ceil_div(s->steps, w.threads));
    if (fills_chip(s, s->count * cluster / 2)) {
        if (in_block <= most) return (wish){w.threads, tw_max(in_block, w.packs)};
    } else {
        if (in_block <= w.packs) return (wish){w.threads, in_block};
        if (2 * in_block <= w.packs * cluster)
            return (wish){w.threads / 2, tw_max(2 * in_block / cluster, 2)};
        if (in_block <= most * cluster) return (wish){w.threads, in_block / cluster};
    }
    if (fills_chip(s, s->count / 2)) return w;
    /* Tiles that wait for each other should be large, and their blocks small so that many fit. */
    if (s->parked && !is_costly(s) && s->bytes > (s->widest < 4 ? 1 : 2) * s->target->cache_bytes)
        return (wish){w.threads / 2, is_moved(s, SCAN_A) ? most : most_packs(s)};
    return (wish){w.threads, s->parked || 3 * s->bytes > s->target->cache_bytes ? most : w.packs};
}

static wish size_by_rule(const shape *s) {
    const defaults *d = defaults_for(s->target);
    const int bytes = s->along ? d->bytes_along : d->bytes_across;
    const int64_t packs = bytes ? bytes / pack_bytes(s) : 16 / tw_ceil_div(s->widest, 4) / s->vector;
    wish w = {d->threads, fit_short_lines(s, tw_clamp(packs, s->staged ? 4 : 1, most_packs(s)))};
    if (s->staged || !d->generation) return w;
    if (s->along) return s->steps > w.threads ? fit_long_lines(s, w) : w;
    /* Many small loads take many registers, and small blocks then pack the multiprocessors better. With very
     * short lines, they would end faster than they can be started. */
    if (pack_bytes(s) <= 4 && s->steps > 8 && fills_chip(s, s->count / s->width / 3))
        w = (wish){w.threads / 2, tw_min(w.packs, 32 / pack_bytes(s))};
    return w;
}

/* An element's instructions, beside a sum's. */
static int64_t effort(const shape *s) {
    const int wide = s->lines.compute == TW_T_FLOAT64;
    if (s->lines.op == SCAN_LOG_SUM) return wide ? 48 : 6;
    return is_costly(s) || SCAN_HAS_INDEX(s->lines.op) ? 4 << wide : 1;
}

/* Where the chip has idle threads, time is one thread's instructions in a row. So runs are shortened, as far
 * as that saves more than the link that it takes. */
static wish spread(const shape *s, wish w) {
    enum { CLUSTER_EFFORT = 20, LOOK_BACK_EFFORT = 160 };
    const int64_t weight = effort(s) * s->vector, cluster = s->target->max_cluster, lanes = 256 / s->width;
    const int64_t threads = (int64_t)s->target->processors * 256;
    const int64_t least =
        tw_max(tw_ceil_pow2(tw_ceil_div(s->count * s->steps, threads)), s->vector > 1 ? 1 : 2);
    if (least >= w.packs && w.threads < 256) return w;
    const int64_t run = tw_ceil_div(s->steps, lanes), part = tw_ceil_div(run, cluster);
    int64_t packs = tw_max(tw_ceil_pow2(run + (s->staged && run > 2)), least);
    const int64_t in_cluster = tw_max(tw_ceil_pow2(part + (s->staged && part > 2)), least);
    if ((packs - in_cluster) * weight > CLUSTER_EFFORT) packs = in_cluster;
    if (weight > s->vector && (packs - least) * weight > LOOK_BACK_EFFORT)
        packs = tw_max(least, 8 / s->vector);
    if (packs > w.packs) return w;
    const int64_t reach = (packs - (s->staged && packs > 2)) * lanes / 2 * (run > packs ? cluster : 1);
    return (wish){s->steps <= reach && s->count * s->steps <= packs * threads ? 128 : 256, packs};
}

/* Wide strips suit memory, but narrow ones that fill the chip with no link are faster still. */
static int64_t width_by_rule(const shape *s, int64_t side_by_side) {
    const int64_t widest = tw_min(side_by_side, tw_min(32, 2 * CACHE_LINE / pack_bytes(s)));
    if (pack_bytes(s) < CHUNK) return fills_chip(s, s->count / widest / 3) ? widest : tw_min(widest, 16);
    const int64_t narrowest = tw_clamp((s->widest < 4 ? SECTOR : 2 * SECTOR) / CHUNK, 1, widest);
    int64_t width = widest;
    while (width > narrowest && !fills_chip(s, s->count / width))
        width /= 2;
    return fills_chip(s, s->count / width) ? width : tw_min(widest, tw_max(width, 4));
}

static tw_status choose_tile(shape *s, int64_t most_width, int least_threads) {
    tw_schedule *schedule = s->schedule;
    s->width = (int)(s->along ? 1 : tw_ceil_pow2(tw_min(s->args->axis[0].size.size, s->target->warp)));
    if (!s->along && !s->staged)
        s->width = tw_choose(schedule, KNOB_WIDTH, tw_min(width_by_rule(s, s->width), most_width));
    const bool neighbours_share = has_few_columns(s) && !is_costly(s) && s->args->length > 16;
    s->striped =
        tw_choose(schedule, KNOB_ALGORITHM,
                  s->staged || s->parked ||
                      (!s->along && s->width * pack_bytes(s) >= SECTOR && !neighbours_share)) == WARP_SCAN;
    const wish w = defaults_for(s->target)->generation ? spread(s, size_by_rule(s)) : size_by_rule(s);
    const int items = tw_choose(schedule, KNOB_ITEMS, tw_min(w.packs * s->vector, 128));
    s->packs = items / s->vector;
    if (s->packs < 1 || s->packs > most_packs(s))
        return TW_FAIL(TW_ERROR_VALUE, "config has items=%d; this problem takes %d to %d", items, s->vector,
                       s->vector * most_packs(s));
    if (s->staged && !s->striped && s->packs > 2) s->packs--; /* an odd run spreads threads over the banks */

    /* Two staged operands must leave room for the exchange tables. */
    if (s->staged && 3 * least_threads * s->packs * s->widest > s->target->max_shared) least_threads = 0;
    s->threads = tw_choose(schedule, KNOB_THREADS, tw_max(w.threads, least_threads));
    s->depth = (int)tw_min(tw_ceil_pow2(tw_ceil_div(s->steps, s->packs)), s->threads / s->width);
    /* Unaligned rows split a sector at each end of a block's strip. With lines to spare, the strip is the
     * whole block. */
    if (!s->along && !s->staged && pack_bytes(s) < CHUNK && s->width == s->target->warp &&
        2 * s->count >= tw_resident_threads(s->target))
        s->depth = 1;
    s->args->gpu.lane_bits = tw_ceil_log2(tw_min(s->depth, s->target->warp / s->width));
    s->args->tiles = tw_ceil_div(s->steps, (int64_t)s->depth * s->packs);
    s->args->groups.size = tw_ceil_div(s->count, s->threads / s->depth);
    return TW_OK;
}

/* The lowest tree that the segments can read at once, with the least fan-out: see look_back(). Returns its
 * rows. */
static int64_t shape_tree(const shape *s) {
    scan_args *args = s->args;
    for (args->gpu.fan_bits = (i32)tw_max(args->gpu.lane_bits, 1);; args->gpu.fan_bits++) {
        const int bits = args->gpu.fan_bits;
        int64_t rows = 0, nodes = args->tiles;
        for (args->gpu.levels = 1; args->gpu.levels <= tw_min(segments(s), 4); args->gpu.levels++) {
            rows += nodes;
            nodes = ((nodes - 1) >> bits) + 1;
            if (nodes <= (args->gpu.levels == 1 ? segments(s) : 1)) return rows;
        }
    }
}

static int64_t board_bytes(const shape *s) {
    return SCAN_BOARD_OFFSET + shape_tree(s) * s->args->groups.size * s->width * post_words(s) * 8;
}

/* Why a link cannot serve, or NULL. */
static const char *obstacle(const shape *s, int link) {
    enum { LEAST_DEPTH = 8 };
    if (link == SCAN_LINK_LOOP) return NULL;
    if (s->depth < LEAST_DEPTH || s->depth * s->width < s->threads)
        return "too few threads lie along each line";
    if (link == SCAN_LINK_CLUSTER) return s->target->max_cluster > 1 ? NULL : "the target has no clusters";
    if (segments(s) < 2) return "it takes two warps or more";
    if (s->args->tiles * s->args->groups.size > UINT32_MAX) return "there are too many tiles";
    return board_bytes(s) > s->bytes / 100 + (1 << 20)
               ? "its scratch memory would pass 1% of the input plus 1 MiB"
               : NULL;
}

/* Returns -1 if a link is needed but none can serve. */
static int link_by_rule(const shape *s) {
    const int64_t groups = s->args->groups.size, cluster = s->target->max_cluster;
    if (s->args->tiles == 1 || fills_chip(s, groups / (s->along ? 2 : pack_bytes(s) < CHUNK ? 3 : 1)))
        return SCAN_LINK_LOOP;
    if (!obstacle(s, SCAN_LINK_CLUSTER) && s->args->tiles <= cluster) return SCAN_LINK_CLUSTER;
    return obstacle(s, SCAN_LINK_LOOK_BACK) ? -1 : SCAN_LINK_LOOK_BACK;
}

/* A loop fetches its next tile into L2. A long look-back fetches further on, so that no tile waits for one
 * whose data is still in memory. */
static void choose_prefetch(const shape *s) {
    scan_args *args = s->args;
    const bool looks_back = s->link == SCAN_LINK_LOOK_BACK;
    args->gpu.first_wave = tw_first_wave(s->target, s->threads);
    if (args->tiles <= s->cluster) return;
    const int64_t cache = s->target->cache_bytes;
    const int64_t mib = tw_choose(s->schedule, KNOB_PREFETCH,
                                  !looks_back || s->bytes > 2 * cache ? 1
                                  : s->bytes > cache                  ? 2
                                                                      : 0);
    args->gpu.ahead = (i32)tw_ceil_div(mib << 20, s->bytes / args->tiles + 1);
    if (looks_back && mib) args->gpu.first_wave = args->gpu.ahead * args->groups.size;
}

tw_status tw_scan_choose_tiles(shape *s) {
    scan_args *args = s->args;
    int link = -1;
    /* Larger blocks and narrower strips have longer tiles, and so a smaller board. */
    static const struct {
        int most_width, least_threads;
    } attempts[] = {{32, 0}, {32, 512}, {8, 512}, {4, 512}, {2, 512}, {1, 512}};
    for (int a = 0; link < 0 && a < TW_COUNT(attempts); a++) {
        TW_TRY(choose_tile(s, attempts[a].most_width, attempts[a].least_threads));
        link = link_by_rule(s);
    }
    s->unlinkable = link < 0;
    if (link < 0) link = obstacle(s, SCAN_LINK_CLUSTER) ? SCAN_LINK_LOOP : SCAN_LINK_CLUSTER;
    s->link = args->tiles > 1 ? tw_choose(s->schedule, KNOB_LINK, link) : SCAN_LINK_LOOP;
    const char *reason = obstacle(s, s->link);
    if (reason)
        return TW_FAIL(TW_ERROR_VALUE, "config has link=%s, but %s", tw_scan_knobs[KNOB_LINK].names[s->link],
                       reason);
    s->cluster =
        s->link == SCAN_LINK_CLUSTER ? (int)tw_min(tw_ceil_pow2(args->tiles), s->target->max_cluster) : 1;
    args->gpu.tasks = args->groups.size * (s->link == SCAN_LINK_LOOK_BACK ? args->tiles : s->cluster);
    choose_prefetch(s);
    if (s->link == SCAN_LINK_LOOK_BACK) {
        s->schedule->scratch_bytes = (size_t)board_bytes(s);
        args->gpu.board_words = (i64)s->schedule->scratch_bytes / 8;
    }
    return TW_OK;
}
