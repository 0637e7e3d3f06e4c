/* Sums on the CPU by multiply-adds. Compiled per type of arithmetic, as TW_FOR_REAL says.
 *
 * A block's columns are packed a slab at a time into panels that stay in L2, then a few rows at a time that
 * stay in L1, and are multiplied a register tile at a time. Packing converts the type. */
#include "ops/matmul/matmul_block.h"
#include "ops/matmul/matmul_epilogue_device.h"

/* A slab's sum of int8 products is exact in float32. */
#if COMPUTE == TW_T_FLOAT64
typedef double factor;
#else
typedef float factor;
#endif
typedef factor factors __attribute__((vector_size(TW_VECTOR_BYTES), aligned(sizeof(factor))));

enum {
    WIDTH = MATMUL_CPU_WIDTH(TW_VECTOR_BYTES) / sizeof(factor),
    VECTORS = WIDTH / LANES,
    ROWS = MATMUL_CPU_ROWS,
    SLAB = MATMUL_CPU_SLAB,
    FEW = 4
};

TW_INLINE factors add_products(factors sum, factors a, factors b) {
#ifdef __FP_FAST_FMA
    TW_UNROLL_FULLY
    for (int l = 0; l < LANES; l++)
        sum[l] = sizeof(factor) == 8 ? (factor)fma(a[l], b[l], sum[l])
                                     : fmaf((float)a[l], (float)b[l], (float)sum[l]);
    return sum;
#else
    return sum + a * b;
#endif
}

static void read_factors(tw_patch patch, factor *to) {
    const tw_number *numbers = tw_read_patch(patch, (tw_number *)to);
    if (TW_INTEGER || (const void *)numbers != to)
        for (i64 n = 0; n < patch.rows * patch.count; n++)
            to[n] = (factor)numbers[n];
}

/* Whether its rows can be used where they lie. */
TW_INLINE bool holds_factors(tw_patch p) {
    return !TW_INTEGER && p.type == COMPUTE && p.step == 1;
}

/* Copies a patch to rows `pitch` apart, reading along whichever of its axes is denser. */
static void pack(tw_patch p, factor *to, i64 pitch) {
    const i64 size = TW_SIZE(p.type);
    if (p.rows < LANES / 2 || p.count == 1 || tw_abs(p.step) <= tw_abs(p.row_step)) {
        const i64 together = p.count == pitch ? p.rows : 1;
        for (i64 r = 0; r < p.rows; r += together)
            read_factors(
                (tw_patch){p.data + r * p.row_step * size, p.type, p.count, p.step, together, p.row_step},
                to + r * pitch);
        return;
    }
    if (p.rows > 1 && holds_factors(tw_swap_axes(p))) {
        tw_turn((const tw_number *)p.data, p.step, p.count, p.rows, (tw_number *)to, pitch);
        return;
    }
    _Alignas(64) factor turned[LANES * SLAB];
    for (i64 c = 0; c < p.count; c += LANES) {
        const i64 count = tw_min(p.count - c, LANES);
        const tw_patch lines = {p.data + c * p.step * size, p.type, p.rows, p.row_step, count, p.step};
        read_factors(lines, turned);
        tw_turn((const tw_number *)turned, p.rows, count, p.rows, (tw_number *)to + c, pitch);
    }
}

/* The same for rows that are short of whole vectors. They are packed densely, and then spread out: what pads
 * one is the start of the next. */
static void pack_padded(tw_patch p, factor *to, i64 pitch) {
    enum { TOGETHER = 64 };
    factor dense[TOGETHER * WIDTH + LANES];
    for (i64 done = 0, all = p.rows; done < all; done += TOGETHER) {
        tw_patch part = p;
        part.data += done * p.row_step * TW_SIZE(p.type);
        part.rows = tw_min(all - done, TOGETHER);
        *(factors *)(dense + part.rows * p.count) = (factors){0};
        pack(part, dense, p.count);
        for (i64 r = 0; r < part.rows; r++)
            for (i64 c = 0; c < pitch; c += LANES)
                *(factors *)(to + (done + r) * pitch + c) = *(const factors *)(dense + r * p.count + c);
    }
}

/* Factors in rows `pitch` apart. */
typedef struct sheet {
    const factor *first;
    i64 pitch;
} sheet;

/* Leaves the patch where it lies if it `may` and can. */
static sheet sheet_of(tw_patch p, bool may, factor *buffer) {
    if (may && holds_factors(p)) return (sheet){(const factor *)p.data, p.row_step};
    pack(p, buffer, p.count);
    return (sheet){buffer, p.count};
}

/* Beside a few rows, columns that are dense across are read once, and so where they lie. */
static bool streams_columns(const matmul_args *args) {
    return !TW_INTEGER && args->side[0].lines <= ROWS && args->cpu.type[MATMUL_B] == COMPUTE &&
           args->side[1].line_step == sizeof(factor);
}

/* The panel from column `c` on. A last, narrower one is padded to whole vectors. */
TW_INLINE sheet panel_at(const block *b, int half, i64 c, i64 k, i64 depth) {
    const i64 width = tw_min(b->lines[1] - c, WIDTH);
    if (streams_columns(b->args) && width % LANES == 0) {
        const tw_patch p = lines_of(b, 1, half, c, width, k, depth);
        return (sheet){(const factor *)p.data, p.step};
    }
    return (sheet){(factor *)b->packed[1] + (half * b->args->cpu.block[1] + c) * depth,
                   tw_round_up(width, LANES)};
}

static void pack_panels(const block *b, i64 k, i64 depth) {
    /* Where the input is dense across the panels, a few of its rows are read through at a time. */
    const i64 together =
        b->lines[1] > WIDTH && tw_abs(b->args->side[1].line_step) < tw_abs(b->args->side[1].depth_step)
            ? 16
            : depth;
    const i64 first = !streams_columns(b->args) ? 0
                      : b->lines[1] % LANES     ? b->lines[1] / WIDTH * WIDTH
                                                : b->lines[1];
    for (int half = 0; half < b->args->cpu.halves; half++)
        for (i64 done = 0; done < depth; done += together)
            for (i64 c = first; c < b->lines[1]; c += WIDTH) {
                const tw_patch p = lines_of(b, 1, half, c, tw_min(b->lines[1] - c, WIDTH), k + done,
                                            tw_min(depth - done, together));
                const sheet panel = panel_at(b, half, c, k, depth);
                factor *to = (factor *)panel.first + done * panel.pitch;
                (p.rows % LANES ? pack_padded : pack)(tw_swap_axes(p), to, panel.pitch);
            }
}

#if TW_INTEGER
typedef i32 numbers __attribute__((vector_size(TW_VECTOR_BYTES), aligned(4)));
typedef u32 totals __attribute__((vector_size(TW_VECTOR_BYTES), aligned(4)));
#else
typedef factors numbers, totals;
#endif

/* A register tile's inputs, and its sums. */
typedef struct tile {
    sheet rows, panel;
    i64 depth;
    tw_number *sums;
    i64 pitch;
    bool adds;
} tile;

TW_INLINE void multiply_tile(tile t, int height, int vectors) {
    factors sums[ROWS * VECTORS] = {0};
    for (int n = 0; n < height * vectors; n++)
        __builtin_prefetch(t.sums + n / vectors * t.pitch + n % vectors * LANES, 1);
#pragma GCC unroll 2
    for (i64 k = 0; k < t.depth; k++) {
        TW_UNROLL_FULLY
        for (int n = 0; n < height * vectors; n++)
            sums[n] = add_products(sums[n], t.rows.first[n / vectors * t.rows.pitch + k] - (factors){0},
                                   ((const factors *)(t.panel.first + k * t.panel.pitch))[n % vectors]);
    }
    TW_UNROLL_FULLY
    for (int n = 0; n < height * vectors; n++) {
        totals *total = (totals *)(t.sums + n / vectors * t.pitch) + n % vectors;
        const totals part = (totals) __builtin_convertvector(sums[n], numbers);
        *total = t.adds ? *total + part : part;
    }
}

TW_INLINE void multiply_columns(tile t, i64 height, int vectors) {
    if (height == ROWS) multiply_tile(t, ROWS, vectors);
    for (height %= ROWS; height >= 2; height -= 2, t.rows.first += 2 * t.rows.pitch, t.sums += 2 * t.pitch)
        multiply_tile(t, 2, vectors);
    if (height) multiply_tile(t, 1, vectors);
}

static void multiply_rows(const block *b, sheet rows, i64 row, i64 k, i64 depth, tw_number *sums) {
    const i64 height = tw_min(b->lines[0] - row, ROWS);
    for (int half = 0; half < b->args->cpu.halves; half++)
        for (i64 c = 0; c < b->lines[1]; c += WIDTH) {
            if (matmul_is_masked(b->args, b->first[0] + row, height, b->first[1] + c, WIDTH)) continue;
            if (k + depth == b->args->depth) prefetch_results(b, row, height, c, WIDTH);
            tile t = {rows,     panel_at(b, half, c, k, depth),
                      depth,    sums + half * b->args->cpu.block[1] + c,
                      b->pitch, k > 0};
            const i64 vectors = tw_ceil_div(b->lines[1] - c, LANES);
            if (vectors >= VECTORS) {
                multiply_columns(t, height, VECTORS);
                continue;
            }
            if (VECTORS > 2 && vectors & 2) multiply_columns(t, height, 2);
            t.panel.first += (vectors & 2) * LANES;
            t.sums += (vectors & 2) * LANES;
            if (vectors & 1) multiply_columns(t, height, 1);
        }
}

static void sum_by_tiles(const block *b) {
    /* The prefetcher follows only so many streams. */
    const i64 slab = streams_columns(b->args) && b->args->side[1].lines > 2 * WIDTH ? 16 : SLAB;
    for (i64 k = 0; k < b->args->depth; k += slab) {
        const i64 depth = tw_min(b->args->depth - k, slab);
        pack_panels(b, k, depth);
        for (i64 first = 0; first < b->lines[0]; first += MATMUL_CPU_STRIPE) {
            const i64 count = tw_min(b->lines[0] - first, MATMUL_CPU_STRIPE);
            const sheet rows = sheet_of(lines_of(b, 0, 0, first, count, k, depth),
                                        b->lines[1] <= 2 * WIDTH || count <= ROWS, b->packed[0]);
            for (i64 r = 0; r < count; r += ROWS)
                multiply_rows(b, (sheet){rows.first + r * rows.pitch, rows.pitch}, first + r, k, depth,
                              sums_of(b, first, slab) + r * b->pitch);
            if (k + depth == b->args->depth) tw_matmul_finish_rows(b, first, count, sums_of(b, first, slab));
        }
    }
}

/* One line with each of a few, whose loads are then under way together. A last, partial vector overlaps the
 * one before it, and counts only where it is new. */
TW_INLINE void dots(const factor *one, sheet few, int count, i64 depth, factor *found) {
    factors sums[FEW][2] = {0};
    i64 k = 0;
    for (; k + 2 * LANES <= depth; k += 2 * LANES) {
        TW_UNROLL_FULLY
        for (int n = 0; n < 2 * count; n++)
            sums[n / 2][n % 2] = add_products(sums[n / 2][n % 2], ((const factors *)(one + k))[n % 2],
                                              ((const factors *)(few.first + n / 2 * few.pitch + k))[n % 2]);
    }
    const lane_indices fresh = (lane_indices)(count_up(0, 1) >= (tw_part_bits)(LANES - depth % LANES));
    TW_UNROLL_FULLY
    for (int n = 0; n < count; n++) {
        const factor *line = few.first + n * few.pitch;
        factors sum = sums[n][0] + sums[n][1];
        if (k + LANES <= depth)
            sum = add_products(sum, *(const factors *)(one + k), *(const factors *)(line + k));
        if (depth > LANES && depth % LANES)
            sum += (factors)(fresh & (lane_indices)(((const factors *)(one + depth))[-1] *
                                                    ((const factors *)(line + depth))[-1]));
        TW_UNROLL_FULLY
        for (int apart = LANES / 2; apart; apart /= 2)
            sum += (factors)pick((lanes)sum, (lanes)sum, apart, 1);
        found[n] = sum[0];
        for (i64 e = 0; e < depth && depth < LANES; e++)
            found[n] += one[e] * line[e];
    }
}

/* For products that would leave most of a tile empty, or spend longer turning an input than using it. The
 * side with more lines goes a few at a time. */
static void sum_dots(const block *b, int half, const i64 first[2], const i64 lines[2], i64 slab) {
    const int side = lines[1] > lines[0];
    const i64 steps[2] = {b->pitch, 1};
    tw_number *sums = b->sums + half * b->args->cpu.block[1] + first[1];
    for (i64 k = 0; k < b->args->depth; k += slab) {
        const i64 depth = tw_min(b->args->depth - k, slab);
        const sheet sheets[2] = {
            sheet_of(lines_of(b, 0, 0, first[0], lines[0], k, depth), true, b->packed[0]),
            sheet_of(lines_of(b, 1, half, first[1], lines[1], k, depth), true, b->packed[1])};
        for (i64 n = 0, count; n < lines[side]; n += count) {
            const sheet few = {sheets[side].first + n * sheets[side].pitch, sheets[side].pitch};
            count = n + FEW <= lines[side] ? FEW : 1;
            for (i64 other = 0; other < lines[!side]; other++) {
                const factor *one = sheets[!side].first + other * sheets[!side].pitch;
                factor found[FEW];
                if (count == FEW)
                    dots(one, few, FEW, depth, found);
                else
                    dots(one, few, 1, depth, found);
                tw_number *sum = sums + n * steps[side] + other * steps[!side];
                for (i64 e = 0; e < count; e++, sum += steps[side])
                    *sum = tw_plus(k ? *sum : 0, (tw_number)found[e]);
            }
        }
    }
}

static void sum_by_dots(const block *b) {
    /* Lines that need no packing are streams from memory: long, and only a few at a time. */
    const bool streams =
        holds_factors(lines_of(b, 0, 0, 0, 0, 0, 0)) && holds_factors(lines_of(b, 1, 0, 0, 0, 0, 0));
    const i64 slab = streams ? 16 * SLAB : SLAB,
              together[2] = {MATMUL_CPU_STRIPE, streams ? b->lines[1] : 16};
    i64 first[2], lines[2];
    for (first[0] = 0; first[0] < b->lines[0]; first[0] += together[0]) {
        lines[0] = tw_min(b->lines[0] - first[0], together[0]);
        for (int half = 0; half < b->args->cpu.halves; half++)
            for (first[1] = 0; first[1] < b->lines[1]; first[1] += together[1]) {
                lines[1] = tw_min(b->lines[1] - first[1], together[1]);
                sum_dots(b, half, first, lines, slab);
            }
        tw_matmul_finish_rows(b, first[0], lines[0], b->sums);
    }
}

/* A side of tiny matrices, each element of which becomes a row with a lane for each matrix. Gives the steps
 * from line to line and from term to term. */
static void pack_abreast(const block *b, int side, int half, factor *to, i64 steps[2]) {
    const tw_patch p = lines_of(b, side, half, 0, b->lines[side], 0, b->args->depth);
    const bool across = p.count == 1 || (p.rows > 1 && tw_abs(p.row_step) < tw_abs(p.step));
    const tw_patch dense = across ? tw_swap_axes(p) : p, joined = tw_join_rows(dense);
    steps[across] = dense.count * b->pitch;
    steps[!across] = b->pitch;
    for (i64 r = 0; r < joined.rows; r++)
        for (i64 n = 0; n < joined.count; n += SLAB)
            pack((tw_patch){p.data + (r * joined.row_step + n * joined.step) * TW_SIZE(p.type), p.type,
                            b->matrices, in_elements(b->args->axis[0].step[MATMUL_A + side], p.type),
                            tw_min(joined.count - n, SLAB), joined.step},
                 to + (r * joined.count + n) * b->pitch, b->pitch);
    for (i64 n = 0; n < p.rows * p.count && b->matrices % LANES; n++)
        memset(to + n * b->pitch + b->matrices, 0, sizeof(factor) * (size_t)(LANES - b->matrices % LANES));
}

/* The sums are by row, half and column, each with a row of its own. */
static void sum_abreast(const block *b) {
    const i64 halves = (u8)b->args->cpu.halves;
    i64 steps[2][2];
    pack_abreast(b, 0, 0, b->packed[0], steps[0]);
    for (int half = 0; half < halves; half++) {
        pack_abreast(b, 1, half, b->packed[1], steps[1]);
        for (i64 row = 0; row < b->lines[0]; row++)
            for (i64 column = 0; column < b->lines[1]; column++)
                for (i64 m = 0; m < b->matrices; m += LANES) {
                    const factor *left = (factor *)b->packed[0] + row * steps[0][0] + m,
                                 *right = (factor *)b->packed[1] + column * steps[1][0] + m;
                    factors sum = {0};
                    for (i64 k = 0; k < b->args->depth; k++)
                        sum = add_products(sum, *(const factors *)(left + k * steps[0][1]),
                                           *(const factors *)(right + k * steps[1][1]));
                    *(numbers *)(b->sums + ((row * halves + half) * b->lines[1] + column) * b->pitch + m) =
                        __builtin_convertvector(sum, numbers);
                }
    }
}

void tw_matmul_sum_floats(const block *b) {
    (b->method == MATMUL_BY_DOTS ? sum_by_dots : b->method == MATMUL_ABREAST ? sum_abreast : sum_by_tiles)(b);
}
