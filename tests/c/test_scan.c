#include "core/dtype.h"
#include "harness.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Lengths of a pack, a warp's share, a tile, a cluster's tiles and a node of the look-back tree, each less
 * and plus one. */
static void tile_edges(void) {
    static const char *const links[] = {"loop", "cluster", "look_back"};
    static const int edges[] = {4, 128, 256, 512, 8 * 256, 64 * 256};
    for (int l = 0; l < TW_COUNT(links); l++) {
        if (l == 1 && device.type == TW_HIP) continue;
        char config[64];
        tw_text text = tw_text_over(config, sizeof config);
        tw_text_add(&text, "threads=%d items=4 link=%s", device.type == TW_HIP ? 128 : 64, links[l]);
        for (int e = 0; e < TW_COUNT(edges); e++)
            for (int n = edges[e] - 1; n <= edges[e] + 1; n++) {
                check_problem(device.type == TW_CPU ? NULL : config, "cumsum int32 2x%d axis=1 inplace=%d", n,
                              (int)draw(2));
                if (e < 4)
                    check_problem(device.type == TW_CPU ? NULL : config,
                                  "linear_scan int32 %dx32 a=%dx32 axis=0", n, n);
            }
    }
}

/* Lines that the CPU cuts into tiles, of the operators whose random cases are too short or too rare for that.
 */
static void cpu_tiles(void) {
    static const char *const lines[] = {"cumprod float32 300007 axis=0 exclusive=1 start=3",
                                        "cumprod float64 90001x3 axis=0 reverse=1 initial=3",
                                        "cumprod float32 25000x33 axis=0 inplace=1",
                                        "cummax float32 300007 axis=0 indices=300007:int64",
                                        "logcumsumexp float8_e5m2 300007 axis=0 out=300007:float64"};
    for (int l = 0; l < TW_COUNT(lines); l++)
        check_problem(NULL, "%s", lines[l]);
}

static tw_dtype draw_result_type(const char *op) {
    if (strcmp(op, "logcumsumexp") == 0) return (tw_dtype)(TW_FLOAT8_E4M3 + draw(6));
    return (tw_dtype)(strncmp(op, "cumm", 4) == 0 ? draw(TW_COMPLEX64) : 1 + draw(TW_DTYPE_COUNT - 1));
}

static tw_dtype draw_input_type(const char *op, tw_dtype out) {
    const tw_dtype other = (tw_dtype)draw(TW_DTYPE_COUNT);
    const bool ordered = strncmp(op, "cumm", 4) == 0 && out <= TW_UINT64;
    return draw(3) || !tw_can_cast(other, out) || (ordered && other != TW_BOOL) ? out : other;
}

static void add_operand(tw_text *line, const char *name, int rank, const int64_t *shape, bool is_input,
                        tw_dtype dtype) {
    tw_text_add(line, " %s%s:%s", name, draw_layout(rank, shape, is_input).text, tw_dtype_name(dtype));
}

static void add_initial(tw_text *line, const char *op, tw_dtype out, int rank, const int64_t *shape,
                        int axis) {
    int64_t lines[TW_MAX_RANK];
    const bool keeps_axis = draw(2);
    int kept = 0;
    for (int a = 0; a < rank; a++)
        if (a != axis || keeps_axis) lines[kept++] = a == axis || !draw(4) ? 1 : shape[a];
    add_operand(line, "initial=", kept, lines, true, draw_input_type(op, out));
}

static void random_problem(void) {
    static const char *const ops[] = {"cumsum", "cumsum", "cumprod",    "logcumsumexp",
                                      "cummax", "cummin", "linear_scan"};
    const char *op = ops[draw(TW_COUNT(ops))];
    const bool linear = op[1] == 'i', in_place = !draw(4);
    const tw_dtype out = draw_result_type(op), x = in_place ? out : draw_input_type(op, out);
    const int rank = draw(12) ? 1 + (int)draw(3) : (int)draw(TW_MAX_RANK + 1),
              axis = rank ? (int)draw(rank) : 0;
    int64_t shape[TW_MAX_RANK];
    /* A product of 8-bit floats drifts, and a long one leaves even long double's range. */
    draw_shape(rank,
               draw(4) || (op[3] == 'p' && x >= TW_FLOAT8_E4M3) ? 6000
               : is_simulated()                                 ? 60000
                                                                : 600000,
               shape);

    char text[4096];
    tw_text line = tw_text_over(text, sizeof text);
    tw_text_add(&line, "%s %s", op, tw_dtype_name(x));
    add_operand(&line, "", rank, shape, !in_place, x);
    tw_text_add(&line, " axis=%d reverse=%d", draw(2) ? axis : axis - (int)tw_max(rank, 1), !draw(3));
    if (in_place)
        tw_text_add(&line, " inplace=1");
    else if (x != out || !draw(4))
        add_operand(&line, "out=", rank, shape, false, out);
    if (!linear)
        tw_text_add(&line, " exclusive=%d", !draw(3));
    else if (draw(4))
        add_operand(&line, "a=", rank, shape, true, draw_input_type(op, out));
    else
        tw_text_add(&line, " decay=%s", out <= TW_UINT64 ? "3" : "0.99");
    if (strncmp(op, "cumm", 4) == 0 && draw(2)) add_operand(&line, "indices=", rank, shape, false, TW_INT64);
    if (!draw(3))
        add_initial(&line, op, out, rank, shape, axis);
    else if (!draw(3))
        tw_text_add(&line, " start=1");
    check_problem(NULL, "%s", text);
}

/* The simulator draws a new order of blocks for every launch. */
static void same_bits(void) {
    static const char *const lines[] = {"cumsum float32 400003 axis=0",    "cumsum float32 40000x8 axis=0",
                                        "cumsum float64 300x1100 axis=0",  "cumsum float32 900x300 axis=1",
                                        "cumprod float64 33000x33 axis=0", "cumsum float32 2000x129 axis=0"};
    for (int l = 0; l < TW_COUNT(lines); l++)
        check_same_bits(lines[l]);
}

void test_scan(void) {
    tile_edges();
    if (device.type == TW_CPU) cpu_tiles();
    same_bits();
    for (int n = 0; n < scaled(device.type == TW_CPU ? 1000 : 100); n++)
        random_problem();
}
