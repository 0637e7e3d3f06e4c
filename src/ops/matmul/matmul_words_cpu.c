/* Sums on x86 by the instructions that multiply 32-bit words of two bfloat16s or four int8s: those of
 * AVX-512, or AMX. Compiled per type of arithmetic, as TW_FOR_REAL says.
 *
 * Both sides are packed in squares of 16 lines by 16 words: side 0 with a row for each line, and side 1 with
 * one for each word. A step takes two squares of each, through a slab of the depth. */
#include "ops/matmul/matmul_block.h"
#include "ops/matmul/matmul_epilogue_device.h"

#if TW_VECTOR_BYTES == 64 && COMPUTE != TW_T_FLOAT64
/* Only what needs one of these is compiled for it. A processor may have either without the other. */
#define WITH_BFLOAT16 __attribute__((target("avx512bf16")))
#define WITH_INT8 __attribute__((target("avx512vnni")))
#define WITH_AMX __attribute__((target("amx-tile,amx-bf16,amx-int8")))

enum { STEP = MATMUL_CPU_STEP, SLAB = MATMUL_CPU_SLAB, SQUARE = LANES * LANES };

TW_INLINE u64 lowest_bits(i64 count) {
    return count >= 64 ? ~UINT64_C(0) : (UINT64_C(1) << count) - 1;
}

/* Word `w` of each line of a patch that is dense from line to line. */
TW_INLINE __m512i interleave_terms(tw_patch p, i64 w, int size) {
    __m512i words = _mm512_setzero_si512();
    const __mmask16 lines = (__mmask16)lowest_bits(p.rows);
    const int count = 4 / size;
    TW_UNROLL_FULLY
    for (int e = 0; e < count; e++) {
        const i64 k = w * count + e;
        if (k >= p.count) break;
        const char *from = p.data + k * p.step * size;
        const __m512i terms = size == 2 ? _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(lines, from))
                                        : _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(lines, from));
        words |= _mm512_slli_epi32(terms, (unsigned)(8 * size * e));
    }
    return words;
}

/* What the patch lacks of a square is zeros. */
TW_INLINE void pack_square(tw_patch p, int side, int size, lane *to, __m512i *least) {
    _Alignas(64) lane spare[SQUARE];
    const bool across = p.step != 1 && p.row_step == 1;
    lane *rows = across == side ? to : spare;
    if (!across && p.step != 1) {
        memset(rows, 0, sizeof spare);
        for (i64 line = 0; line < p.rows; line++)
            for (i64 k = 0; k < p.count; k++)
                memcpy((char *)(rows + line * LANES) + k * size,
                       p.data + (line * p.row_step + k * p.step) * size, (size_t)size);
    }
    for (i64 n = 0; n < LANES; n++) {
        const __m512i row = across        ? interleave_terms(p, n, size)
                            : n >= p.rows ? _mm512_setzero_si512()
                            : p.step == 1 ? _mm512_maskz_loadu_epi8(lowest_bits(p.count * size),
                                                                    p.data + n * p.row_step * size)
                                          : _mm512_load_si512(rows + n * LANES);
        _mm512_store_si512(rows + n * LANES, row);
        if (size == 2)
            *least = _mm512_min_epu16(
                *least, _mm512_sub_epi16(row & _mm512_set1_epi16(0x7fff), _mm512_set1_epi16(1)));
    }
    if (rows == spare) turn_square(spare, LANES, to, LANES);
}

/* Lines in whole steps, by 16 and then by depth. The input is read in the order in which it lies. */
TW_INLINE void pack_as(const block *b, int side, tw_patch p, lane *to, int size) {
    const i64 terms = 4 * LANES / size, deep = tw_ceil_div(p.count, terms),
              wide = tw_round_up(p.rows, STEP) / LANES;
    const bool across = tw_abs(p.row_step) < tw_abs(p.step);
    __m512i least = _mm512_set1_epi16((short)b->least[side]);
    for (i64 outer = 0; outer < (across ? deep : wide); outer++)
        for (i64 inner = 0; inner < (across ? wide : deep); inner++) {
            const i64 line = (across ? inner : outer) * LANES, k = (across ? outer : inner) * terms;
            lane *square = to + (line / LANES * deep + k / terms) * SQUARE;
            if (line >= p.rows)
                memset(square, 0, sizeof(lane) * SQUARE);
            else
                pack_square((tw_patch){p.data + (line * p.row_step + k * p.step) * size, p.type,
                                       tw_min(p.count - k, terms), p.step, tw_min(p.rows - line, LANES),
                                       p.row_step},
                            side, size, square, &least);
        }
    b->least[side] = (u16)_mm512_reduce_min_epu32(_mm512_min_epu16(least, _mm512_srli_epi32(least, 16)));
}

static void pack(const block *b, int side, tw_patch p, lane *to) {
    if (!TW_INTEGER && p.type == TW_T_BFLOAT16)
        pack_as(b, side, p, to, 2);
    else
        pack_as(b, side, p, to, 1);
}

/* Two runs of `deep` squares of each side, and their sums. */
typedef struct step {
    const lane *rows, *columns;
    i64 deep, words, height;
    tw_number *sums;
    i64 pitch;
    bool adds;
} step;

/* `offsets` is what each column's sums start from. */
#define MULTIPLY_VECTORS(s, first, height, offsets, add_products)                                            \
    do {                                                                                                     \
        __m512i sums[height][2];                                                                             \
        TW_UNROLL_FULLY                                                                                      \
        for (int n = 0; n < 2 * (height); n++) {                                                             \
            sums[n / 2][n % 2] = (offsets)[n % 2];                                                           \
            if ((s).adds)                                                                                    \
                sums[n / 2][n % 2] = _mm512_add_epi32(                                                       \
                    sums[n / 2][n % 2],                                                                      \
                    _mm512_loadu_si512((s).sums + ((first) + n / 2) * (s).pitch + n % 2 * LANES));           \
        }                                                                                                    \
        const lane *rows = (s).rows + (first) / LANES * (s).deep * SQUARE + (first) % LANES * LANES;         \
        for (i64 w = 0; w < (s).words; rows += ++w % LANES ? 1 : SQUARE - LANES + 1) {                       \
            TW_UNROLL_FULLY                                                                                  \
            for (int n = 0; n < 2 * (height); n++)                                                           \
                sums[n / 2][n % 2] =                                                                         \
                    add_products(sums[n / 2][n % 2], _mm512_set1_epi32(((const i32 *)rows)[n / 2 * LANES]),  \
                                 _mm512_load_si512((s).columns + n % 2 * (s).deep * SQUARE + w * LANES));    \
        }                                                                                                    \
        TW_UNROLL_FULLY                                                                                      \
        for (int n = 0; n < 2 * (height); n++)                                                               \
            _mm512_storeu_si512((s).sums + ((first) + n / 2) * (s).pitch + n % 2 * LANES,                    \
                                sums[n / 2][n % 2]);                                                         \
    } while (0)

#define MULTIPLY_STEP(s, offsets, add_products)                                                              \
    for (i64 row = 0; row < (s).height; row += 8)                                                            \
        if ((s).height - row > 2)                                                                            \
            MULTIPLY_VECTORS(s, row, 8, offsets, add_products);                                              \
        else                                                                                                 \
            MULTIPLY_VECTORS(s, row, 2, offsets, add_products)

#define ADD_BFLOAT16S(sums, a, b) (__m512i) _mm512_dpbf16_ps((__m512)(sums), (__m512bh)(a), (__m512bh)(b))

WITH_BFLOAT16 static void multiply_bfloat16s(step s) {
    const __m512i zeros[2] = {0};
    MULTIPLY_STEP(s, zeros, ADD_BFLOAT16S);
}

/* The instruction takes side 0 as unsigned. So that has 128 added, and the columns take it off again. */
WITH_INT8 static void multiply_int8s(step s) {
    __m512i offsets[2][4] = {0}, total[2];
    for (int c = 0; c < 2; c++) {
        for (i64 w = 0; w < s.words; w += 4) {
            TW_UNROLL_FULLY
            for (int n = 0; n < 4; n++)
                offsets[c][n] =
                    _mm512_dpbusd_epi32(offsets[c][n], _mm512_set1_epi8(INT8_MIN),
                                        _mm512_load_si512(s.columns + c * s.deep * SQUARE + (w + n) * LANES));
        }
        total[c] = (__m512i) - ((lane_indices)offsets[c][0] + (lane_indices)offsets[c][1] +
                                (lane_indices)offsets[c][2] + (lane_indices)offsets[c][3]);
    }
    MULTIPLY_STEP(s, total, _mm512_dpbusd_epi32);
}

/* GCC's intrinsics do not tell it which memory they touch. */
TW_INLINE void settle_memory(const void *touched) {
    __asm__ volatile("" ::"r"(touched) : "memory");
}

/* Tiles 0 to 3 hold the sums, 4 and 5 the rows, and 6 and 7 the columns. */
#define EACH_SUM(X) X(0, 4, 6) X(1, 4, 7) X(2, 5, 6) X(3, 5, 7)
#define SUMS_OF(tile) (s.sums + (tile) / 2 * LANES * s.pitch + (tile) % 2 * LANES)
#define CLEAR_TILE(tile, a, b) _tile_zero(tile);
#define LOAD_TILE(tile, a, b) _tile_loadd(tile, SUMS_OF(tile), s.pitch * 4);
#define STORE_TILE(tile, a, b) _tile_stored(tile, SUMS_OF(tile), s.pitch * 4);
#define ADD_BFLOAT16_TILES(tile, a, b) _tile_dpbf16ps(tile, a, b);
#define ADD_INT8_TILES(tile, a, b) _tile_dpbssd(tile, a, b);

WITH_AMX static void multiply_tiles(step s, bool integers) {
    settle_memory(&s);
    if (s.adds) {
        EACH_SUM(LOAD_TILE)
    } else {
        EACH_SUM(CLEAR_TILE)
    }
    for (i64 d = 0; d < s.deep; d++) {
        _tile_loadd(4, s.rows + d * SQUARE, 64);
        _tile_stream_loadd(6, s.columns + d * SQUARE, 64);
        _tile_stream_loadd(7, s.columns + (s.deep + d) * SQUARE, 64);
        _tile_loadd(5, s.rows + (s.deep + d) * SQUARE, 64);
        if (integers) {
            EACH_SUM(ADD_INT8_TILES)
        } else {
            EACH_SUM(ADD_BFLOAT16_TILES)
        }
    }
    EACH_SUM(STORE_TILE)
    settle_memory(&s);
}

/* The layout is that of LDTILECFG's operand. */
WITH_AMX static void open_tiles(void) {
    static const struct {
        u8 palette, reserved[15];
        u16 row_bytes[16];
        u8 rows[16];
    } shapes = {1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    settle_memory(&shapes);
    _tile_loadconfig(&shapes);
}

WITH_AMX static void close_tiles(void) {
    _tile_release();
}

static void multiply_rows(const block *b, i64 row, i64 k, i64 depth, bool integers) {
    const i64 words = tw_ceil_div(depth, integers ? 4 : 2), deep = tw_ceil_div(words, LANES),
              height = tw_min(b->lines[0] - row, STEP);
    tw_number *sums = sums_of(b, row, integers ? 4 * SLAB : 2 * SLAB);
    lane_indices *rows = b->packed[0];
    pack(b, 0, lines_of(b, 0, 0, row, height, k, depth), b->packed[0]);
    for (i64 n = 0; integers && b->method == MATMUL_BY_WORDS && n < deep * STEP; n++)
        rows[n] ^= 0x80808080;
    for (int half = 0; half < b->args->cpu.halves; half++)
        for (i64 c = 0; c < b->lines[1]; c += STEP) {
            if (matmul_is_masked(b->args, b->first[0] + row, height, b->first[1] + c, STEP)) continue;
            if (k + depth == b->args->depth) prefetch_results(b, row, height, c, STEP);
            const i64 column = half * b->args->cpu.block[1] + c;
            const step s = {b->packed[0], (lane *)b->packed[1] + column * deep * LANES,
                            deep,         words,
                            height,       sums + column,
                            b->pitch,     k > 0};
            if (b->method == MATMUL_BY_AMX)
                multiply_tiles(s, integers);
            else
                (integers ? multiply_int8s : multiply_bfloat16s)(s);
        }
    if (k + depth < b->args->depth) return;
    for (i64 n = 0; integers && !TW_INTEGER && n < height * b->pitch; n++)
        sums[n] = (tw_number)((const i32 *)sums)[n];
    tw_matmul_finish_rows(b, row, height, sums);
}

void tw_matmul_sum_words(const block *b) {
    const bool integers = TW_INTEGER || b->args->cpu.type[MATMUL_A] == TW_T_INT8;
    const i64 terms = integers ? 4 : 2;
    if (b->method == MATMUL_BY_AMX) open_tiles();
    for (i64 k = 0; k < b->args->depth; k += SLAB * terms) {
        const i64 depth = tw_min(b->args->depth - k, SLAB * terms);
        for (int half = 0; half < b->args->cpu.halves; half++)
            pack(b, 1, lines_of(b, 1, half, 0, b->lines[1], k, depth),
                 (lane *)b->packed[1] +
                     half * b->args->cpu.block[1] * tw_round_up(tw_ceil_div(depth, terms), LANES));
        for (i64 row = 0; row < b->lines[0]; row += STEP)
            multiply_rows(b, row, k, depth, integers);
    }
    if (b->method == MATMUL_BY_AMX) close_tiles();
}
#else
void tw_matmul_sum_words(const block *b) {
    (void)b;
    __builtin_trap(); /* the planner never asks this build */
}
#endif
