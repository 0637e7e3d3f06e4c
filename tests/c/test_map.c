#include "core/dtype.h"
#include "harness.h"

/* Sizes of a pack, a block's share, a tile and a CPU patch, each less and plus one. */
static void tile_edges(void) {
    static const int edges[] = {8, 64, 2048, 4096};
    for (int e = 0; e < TW_COUNT(edges); e++)
        for (int n = edges[e] - 1; n <= edges[e] + 1; n++) {
            check_problem(NULL, "mul float16 %d.off3 %d inplace=1", n, n);
            check_problem(NULL, "add float16 3x%d %d", n, n);
            if (e > 0) check_problem(NULL, "sub float16 %dx%d %dx%d.T", n, 64 + n % 3, n, 64 + n % 3);
        }
    check_problem(NULL, "mul float32 %dx64 1x64", is_simulated() ? 1024 : 262144);
}

static tw_dtype draw_below(tw_dtype dtype) {
    const tw_dtype other = (tw_dtype)draw(TW_DTYPE_COUNT);
    return draw(2) && tw_can_cast(other, dtype) ? other : dtype;
}

static void add_input(tw_text *line, const char *name, int rank, const int64_t *shape, tw_dtype dtype) {
    int64_t own[TW_MAX_RANK];
    const bool broadcast = !draw(2);
    const int dropped = broadcast && !draw(3) ? (int)draw(rank + 1) : 0;
    for (int a = dropped; a < rank; a++)
        own[a - dropped] = broadcast && draw(2) ? 1 : shape[a];
    tw_text_add(line, " %s=%s:%s", name, draw_layout(rank - dropped, own, true).text, tw_dtype_name(dtype));
}

static void random_problem(void) {
    static const char *const ops[] = {"add", "mul", "sub", "div"};
    const tw_dtype out = (tw_dtype)draw(TW_DTYPE_COUNT), common = draw(3) ? out : draw_below(out);
    const int rank = draw(12) ? 1 + (int)draw(4) : (int)draw(TW_MAX_RANK + 1), form = (int)draw(8);
    int64_t shape[TW_MAX_RANK];
    draw_shape(rank, draw(20) ? 6000 : 100000, shape);
    char text[4096];
    tw_text line = tw_text_over(text, sizeof text);
    tw_text_add(&line, "%s %s dtype=%s",
                ops[draw(common == TW_BOOL     ? 2
                         : common <= TW_UINT64 ? 3
                                               : 4)],
                tw_dtype_name(out), tw_dtype_name(common));
    if (form == 0 && tw_can_cast(out, common)) {
        tw_text_add(&line, " %s inplace=1", draw_layout(rank, shape, false).text);
    } else {
        tw_text_add(&line, " out=%s", draw_layout(rank, shape, false).text);
        if (form != 1) add_input(&line, "a", rank, shape, draw_below(common));
    }
    if (form != 2) add_input(&line, "b", rank, shape, draw_below(common));
    if (form == 1 || form == 2)
        tw_text_add(&line, " number=%s", common == TW_BOOL ? "1" : common <= TW_UINT64 ? "101" : "-0.3");
    check_problem(NULL, "%s", text);
}

/* The CPU walks these with their first long axis innermost, and gathers their 16-bit rows. */
static void short_axes(void) {
    static const char *const lines[] = {"mul int8 3x5000x2x2.T 3x5000x2x2",
                                        "sub float16 1300x3x3.half 1300x3x3.T",
                                        "div bfloat16 2x700x2x3x4 700x1x3x1:int64 out=2x700x2x3x4.half",
                                        "mul int16 3x900x15 900x1",
                                        "div float64 700x1.half 700x2",
                                        "add float16 900x5.half 900x5 out=900x5.half",
                                        "sub float16 1x1:float32 300x13.half out=300x13.half"};
    for (int n = 0; n < TW_COUNT(lines); n++)
        check_problem(NULL, "%s", lines[n]);
}

void test_map(void) {
    tile_edges();
    if (device.type == TW_CPU) short_axes();
    for (int n = 0; n < scaled(device.type == TW_CPU ? 2000 : 150); n++)
        random_problem();
}
