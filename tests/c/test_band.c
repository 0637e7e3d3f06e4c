#include "harness.h"

#include <inttypes.h>
#include <stdio.h>

static void known_traps(void) {
    for (int in_place = 0; in_place < 2; in_place++) {
        for (int tril = 0; tril < 2; tril++) {
            const char *op = tril ? "tril" : "triu";
            check_problem(NULL, "%s float32 5x7 k=%" PRId64 " fill=3 inplace=%d", op, INT64_MAX, in_place);
            check_problem(NULL, "%s float32 5x7 k=%" PRId64 " fill=3 inplace=%d", op, INT64_MIN, in_place);
        }
        check_problem(NULL, "band_part int8 5x7 lower=%" PRId64 " upper=%" PRId64 " inplace=%d", INT64_MAX,
                      INT64_MIN, in_place);
        check_problem(NULL, "triu int8 65536x2x2 inplace=%d", in_place);
        check_problem(NULL, "triu int8 2x9000x3 k=-4000 fill=1 inplace=%d", in_place);
        check_problem(NULL, "tril int16 2x9000x3@27000,3,-1 k=-4000 fill=258 inplace=%d", in_place);
        check_problem(NULL, "tril int16 3x150000 k=70001 fill=258 inplace=%d", in_place);
        check_problem(NULL, "triu float64 2x2x2x2x2x2x2x2x2x2x2x2x2x2x2x2 inplace=%d", in_place);
    }
    check_problem(NULL, "triu float32 3x3@0,0");
    check_problem(NULL, "triu int8 2x2x2x2x2x2x2x2x2x2x2x2x2x2x2x2@1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16 "
                        "out=2x2x2x2x2x2x2x2x2x2x2x2x2x2x2x2@65536,32768,16384,8192,4096,2048,1024,512,256,"
                        "128,64,32,16,8,4,2");
    check_problem(NULL, "triu int32 2x3 out=2x3@3,2"); /* interleaved, but no two elements meet */
}

/* Sizes of one chunk, one warp's and one block's worth, each less and plus one. */
static void tile_edges(void) {
    static const int edges[] = {16, 512, 1024, 4096, 16384};
    for (int e = 0; e < TW_COUNT(edges); e++)
        for (int n = edges[e] - 1; n <= edges[e] + 1; n++)
            for (int in_place = 0; in_place < 2; in_place++) {
                const char *config = device.type == TW_CPU ? NULL
                                     : e == 4              ? "threads=256 items=4"
                                                           : "threads=64 items=1";
                check_problem(config, "triu uint8 1x%d k=%d fill=9 inplace=%d", n, n - 2, in_place);
                check_problem(config, "tril uint8 3x%d.half k=%d fill=9 inplace=%d", n, n - 3, in_place);
                check_problem(config, "tril uint8 %dx3 k=%d fill=9 inplace=%d", n, 3 - n, in_place);
            }
}

static void small_matrices(void) {
    static const char *const types[] = {"int8", "float16", "float32", "float64", "complex128"};
    for (int n = 1; n <= 17; n++)
        for (int t = 0; t < TW_COUNT(types); t++)
            check_problem(NULL, "band_part %s 37x%dx%d lower=%d upper=%d fill=5 inplace=%d", types[t], n, n,
                          (int)draw(n + 1) - 1, (int)draw(n), (int)draw(2));
}

static void random_problem(void) {
    const tw_dtype dtype = (tw_dtype)draw(TW_DTYPE_COUNT);
    const int rank = draw(8) ? 2 + (int)draw(3) : 2 + (int)draw(TW_MAX_RANK - 1);
    int64_t shape[TW_MAX_RANK];
    draw_shape(rank, draw(40) ? 3000 : 150000, shape);
    const int64_t rows = shape[rank - 2], columns = shape[rank - 1], kind = draw(3), place = draw(4);
    char band[96];
    if (kind == 2)
        snprintf(band, sizeof band, "lower=%" PRId64 " upper=%" PRId64, draw(rows + 3) - 1,
                 draw(columns + 3) - 1);
    else
        snprintf(band, sizeof band, "k=%" PRId64, draw(rows + columns + 3) - rows - 1);
    const char *fill = dtype >= TW_COMPLEX64 ? "0.1-3j" : dtype >= TW_FLOAT8_E4M3 ? "-0.3" : "1";
    const operand_text x = draw_layout(rank, shape, place > 0), out = draw_layout(rank, shape, false);
    check_problem(NULL, "%s %s %s %s fill=%s %s%s", (const char *[]){"triu", "tril", "band_part"}[kind],
                  tw_dtype_name(dtype), x.text, band, draw(2) ? fill : "0",
                  place == 0   ? "inplace=1"
                  : place == 1 ? "out="
                               : "",
                  place == 1 ? out.text : "");
}

void test_band(void) {
    known_traps();
    tile_edges();
    small_matrices();
    for (int n = 0; n < scaled(1500); n++)
        random_problem();
}
