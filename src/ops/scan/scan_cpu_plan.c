/* Where lines are cut into tiles decides the result's bits, so that follows from the shape alone. The number
 * of threads decides only which lines go together. */
#include "core/integer.h"
#include "core/status.h"
#include "ops/scan/scan.h"

enum {
    ENOUGH_TASKS = 64,
    CACHE_LINE = 64,
    TURNED_LINES = 16,       /* the lanes of the widest vector */
    NARROW_STRIP = 256,      /* bytes of neighbouring lines; a thread with fewer gets little from each page */
    LEAST_TILE = 64 << 10,   /* elements */
    LEAST_TILE_LENGTH = 8192 /* keeps the carries below 1% of the input */
};

tw_status tw_scan_plan_cpu(const tw_problem *problem, const tw_target *target, tw_schedule *schedule) {
    static const tw_cpu_task tasks[] = {TW_EACH_BUILD(tw_scan_cpu)};
    tw_isa isa;
    scan_lines lines;
    TW_TRY(tw_choose_isa(schedule, target, &isa));
    scan_args *args = tw_scan_lines(problem, target, &lines, schedule);
    args->cpu.op = lines.op;
    /* Lines that run backwards are taken from the last, so that memory is walked in one direction. */
    for (int a = 0; a < lines.others.count && !lines.across && args->stride[SCAN_OUT] < 0; a++)
        for (int slot = 0; slot < SCAN_OPERANDS; slot++) {
            schedule->origin[slot] +=
                (args->axis[a].size.size - 1) * args->axis[a].stride[slot] * TW_SIZE(lines.type[slot]);
            args->axis[a].stride[slot] *= -1;
        }
    memcpy(args->cpu.type, lines.type, sizeof lines.type);

    const int64_t size = TW_SIZE(lines.type[SCAN_OUT]), count = tw_axes_volume(&lines.others),
                  outer = count / args->inner;
    const int64_t strip = lines.across ? tw_min(args->inner, NARROW_STRIP / size) : 1,
                  strips = outer * tw_ceil_div(args->inner, strip);
    const int64_t tiles = tw_min(4 * strips <= ENOUGH_TASKS ? ENOUGH_TASKS / strips : 1,
                                 args->length / tw_max(LEAST_TILE / strip, LEAST_TILE_LENGTH));
    /* Tiles double the work. Where nothing rounds, they are used only if there are threads to make up for
     * that. */
    const bool rounds = lines.compute >= TW_T_FLOAT32 && !SCAN_ORDERS(lines.op);
    const bool tiled = tiles > 2 && (rounds || target->processors > 2 * strips);
    args->cpu.tile_length = tw_round_up(tw_ceil_div(args->length, tiled ? tiles : 1), SCAN_CPU_PATCH);
    args->tiles = tw_ceil_div(args->length, args->cpu.tile_length);

    /* Along a short line extremes change too often for a branch, so vectors take many lines at once. */
    args->cpu.turned = !lines.across && SCAN_ORDERS(lines.op) && args->length < SCAN_CPU_LONG_LINE &&
                       args->inner >= TURNED_LINES / 2 && count >= TURNED_LINES;
    args->cpu.across = lines.across || args->cpu.turned;
    args->cpu.width = tw_max(SCAN_CPU_PATCH / args->length, 1);
    if (args->cpu.turned) args->cpu.width = tw_max(args->cpu.width / TURNED_LINES, 2) * TURNED_LINES;
    if (lines.across) {
        const int64_t share = tw_ceil_div(args->inner, tw_ceil_div(target->processors, outer * args->tiles)),
                      even = tw_ceil_div(share, tw_ceil_div(share, SCAN_CPU_PATCH));
        args->cpu.width = tw_min(tw_round_up(tw_max(even, strip), CACHE_LINE / size), SCAN_CPU_PATCH);
    }
    args->cpu.width = tw_min(args->cpu.width, args->inner);
    args->axis[0].size.size = tw_ceil_div(args->inner, args->cpu.width);
    args->groups.size = outer * args->axis[0].size.size;

    /* A log-sum takes as long as moving many times its bytes. */
    const int64_t effort =
        count * args->length * TW_SIZE(lines.compute) * (lines.op == SCAN_LOG_SUM ? 16 : 2);
    args->cpu.groups_per_task =
        args->tiles > 1 ? 1 : tw_items_per_task(schedule, target, args->groups.size, effort);
    const int64_t per_tile = tw_ceil_div(args->groups.size, args->cpu.groups_per_task);
    const tw_cpu_task task = tasks[tw_build_index(lines.compute, (int)isa)];
    if (args->tiles > 1) {
        schedule->scratch_bytes =
            (size_t)(args->tiles * args->groups.size * args->cpu.width * SCAN_CPU_CARRY_BYTES);
        schedule->step[schedule->steps++] = (tw_step){.blocks = per_tile * (args->tiles - 1), .task = task};
    }
    schedule->step[schedule->steps++] = (tw_step){.blocks = per_tile * args->tiles, .task = task};
    return TW_OK;
}
