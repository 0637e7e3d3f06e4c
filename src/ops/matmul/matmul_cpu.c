/* Matmul on the CPU: a task's blocks of out, and the way from their sums to results. */
#include "ops/matmul/matmul_block.h"
#include "ops/matmul/matmul_epilogue_device.h"

enum { PIECE = MATMUL_CPU_BLOCK_BYTES / sizeof(tw_number), ADDENDS = 3 };

/* Results that are finished together: rows of one matrix, or one place in each of many. */
typedef struct piece {
    i64 row, column;                   /* of the first */
    i64 count, rows;                   /* its sums are dense */
    const tw_number *sums[2];          /* by half */
    int low, high;                     /* the band keeps these, and those between */
    const tw_number *addends[ADDENDS]; /* the bias's two halves and the residual */
    _Alignas(64) tw_number buffers[ADDENDS + 3][PIECE + LANES];
} piece;

TW_INLINE tw_patch patch_of(const block *b, const piece *p, int slot, int half) {
    const matmul_args *args = b->args;
    const int type = (int)args->cpu.type[slot];
    const bool abreast = b->method == MATMUL_ABREAST;
    return (tw_patch){b->data[slot] + p->row * args->row_step[slot] +
                          (p->column + half * args->side[1].lines) * args->column_step[slot],
                      type,
                      p->count,
                      in_elements(abreast ? args->axis[0].step[slot] : args->column_step[slot], type),
                      p->rows,
                      in_elements(abreast ? args->column_step[slot] : args->row_step[slot], type)};
}

TW_INLINE void work_out(const matmul_args *args, const piece *p, tw_number *results, int activation,
                        int halves) {
    const tw_number *left = p->sums[0], *right = p->sums[halves - 1];
    const tw_number *bias = p->addends[0], *gate_bias = p->addends[halves - 1], *residual = p->addends[2];
    const tw_number scale = tw_from_words(args->scale), fill = tw_from_words(args->fill);
    const int count = (int)(p->count * p->rows), low = p->low, high = p->high;
#pragma omp simd
    for (int c = 0; c < count; c++)
        results[c] = matmul_result(
            (matmul_terms){left[c], right[c], bias[c], gate_bias[c], residual[c], (c >= low) & (c <= high)},
            scale, fill, true, activation, halves);
}

#define WORK_OUT(activation)                                                                                 \
    case 2 * (activation): work_out(args, p, results, activation, 1); break;                                 \
    case 2 * (activation) + 1: work_out(args, p, results, activation, 2); break

/* With `follows`, it lies below the last piece, and has the same addends where those are the same in each
 * row. */
static void finish_piece(const block *b, piece *p, bool follows) {
    const matmul_args *args = b->args;
    const tw_patch out = patch_of(b, p, MATMUL_OUT, 0);
    if (args->cpu.bare) {
        tw_write_patch(out, p->sums[0]);
        return;
    }
    for (int n = 0; n < ADDENDS; n++) {
        const int slot = n < 2 ? MATMUL_BIAS : MATMUL_RESIDUAL;
        if (args->cpu.type[slot] != MATMUL_ABSENT && n % 2 < args->cpu.halves &&
            (!follows || args->row_step[slot]))
            p->addends[n] = tw_read_patch(patch_of(b, p, slot, n % 2), p->buffers[n]);
    }
    tw_number *results = tw_is_plain_patch(out) ? (tw_number *)out.data : p->buffers[ADDENDS];
    switch (2 * args->cpu.activation + args->cpu.halves - 1) {
        WORK_OUT(MATMUL_IDENTITY);
        WORK_OUT(MATMUL_RELU);
        WORK_OUT(MATMUL_GELU);
        WORK_OUT(MATMUL_GELU_TANH);
        WORK_OUT(MATMUL_SILU);
    default: break;
    }
    if (results == p->buffers[ADDENDS]) tw_write_patch(out, results);
}

/* Rows of sums have room for whole vectors. */
static const tw_number *close_up(const tw_number *sums, i64 pitch, const piece *p, tw_number *buffer) {
    if (p->rows == 1 || pitch == p->count) return sums;
    for (i64 r = 0; r < p->rows; r++)
        for (i64 c = 0; c < p->count; c += LANES)
            tw_vector_store(buffer + r * p->count + c, tw_vector_load(sums + r * pitch + c));
    return buffer;
}

/* Short rows go together, unless a band cuts them. */
void tw_matmul_finish_rows(const block *b, i64 first, i64 rows, const tw_number *sums) {
    piece *p = b->piece;
    const matmul_args *args = b->args;
    const i64 together = args->cpu.banded || b->lines[1] > PIECE / 4 ? 1 : PIECE / (u32)b->lines[1];
    p->column = b->first[1];
    p->count = b->lines[1];
    for (i64 row = 0; row < rows; row += together) {
        p->row = b->first[0] + first + row;
        p->rows = tw_min(together, rows - row);
        p->low = (int)tw_clamp(args->low + p->row - p->column, 0, PIECE);
        p->high = args->cpu.banded ? (int)tw_clamp(args->high + p->row - p->column, -1, PIECE) : PIECE;
        for (int half = 0; half < args->cpu.halves; half++)
            p->sums[half] = close_up(sums + row * b->pitch + half * args->cpu.block[1], b->pitch, p,
                                     p->buffers[ADDENDS + 1 + half]);
        finish_piece(b, p, first + row > 0);
    }
}

static void finish_abreast(const block *b) {
    piece *p = b->piece;
    const matmul_args *args = b->args;
    p->count = b->matrices;
    p->rows = 1;
    p->low = 0;
    for (p->row = 0; p->row < b->lines[0]; p->row++)
        for (p->column = 0; p->column < b->lines[1]; p->column++) {
            p->high = matmul_is_masked(args, p->row, 1, p->column, 1) ? -1 : PIECE;
            for (int half = 0; half < args->cpu.halves; half++)
                p->sums[half] =
                    b->sums + ((p->row * args->cpu.halves + half) * b->lines[1] + p->column) * b->pitch;
            finish_piece(b, p, false);
        }
}

/* Divides `*n`, and returns the remainder. Most calls need no division. */
TW_INLINE i64 split(i64 *n, i64 by) {
    const i64 quotient = by == 1 ? *n : *n < by ? 0 : *n / by, remainder = *n - quotient * by;
    *n = quotient;
    return remainder;
}

static void run_unit(block *b, i64 unit) {
    const matmul_args *args = b->args;
    for (int side = 2; side-- > 0;) {
        b->first[side] = split(&unit, args->cpu.blocks[side]) * args->cpu.block[side];
        b->lines[side] = tw_min(args->side[side].lines - b->first[side], args->cpu.block[side]);
    }
    for (int slot = 0; slot < MATMUL_OPERANDS; slot++)
        b->data[slot] = args->data[matmul_source(args, slot)];
    for (int a = 0; a < args->axes; a++) {
        const i64 index =
            a ? split(&unit, args->axis[a].size.size) : split(&unit, args->cpu.runs) * args->cpu.abreast;
        if (!a) b->matrices = tw_min(args->axis[0].size.size - index, args->cpu.abreast);
        for (int slot = 0; slot < MATMUL_OPERANDS; slot++)
            if (b->data[slot]) b->data[slot] += index * args->axis[a].step[slot];
    }
    if (b->method == MATMUL_ABREAST) {
        tw_matmul_sum_floats(b);
        finish_abreast(b);
    } else if (args->depth && !matmul_is_masked(args, b->first[0], b->lines[0], b->first[1], b->lines[1])) {
        (b->method >= MATMUL_BY_WORDS ? tw_matmul_sum_words : tw_matmul_sum_floats)(b);
    } else {
        memset(b->sums, 0, sizeof(tw_number) * (size_t)b->pitch);
        for (i64 row = 0; row < b->lines[0]; row++)
            tw_matmul_finish_rows(b, row, 1, b->sums);
    }
}

static tw_number *memory_of(const matmul_args *args, i64 task) {
    return (tw_number *)(args->progress.scratch + -(uintptr_t)args->progress.scratch % 64 +
                         task * args->cpu.task_bytes);
}

/* The instructions for bfloat16 take subnormals for zeros. None is met if the inputs have none and the last
 * bit of every product is normal. Each task has noted one less than the least magnitude above zero that it
 * read of each side. */
static bool words_were_exact(const matmul_args *args) {
    enum { FRACTION_BITS = 7, BIAS = 127 };
    int exponents[2] = {2 * BIAS, 2 * BIAS};
    for (i64 n = 0; n < 2 * args->cpu.tasks; n++)
        exponents[n % 2] = (int)tw_min(exponents[n % 2],
                                       (((const u16 *)memory_of(args, n / 2))[n % 2] + 1) >> FRACTION_BITS);
    return exponents[0] && exponents[1] &&
           exponents[0] + exponents[1] - 2 * (BIAS + FRACTION_BITS) >= 1 - BIAS;
}

void TW_FOR_REAL(tw_matmul_cpu)(const void *opaque, int64_t task) {
    const matmul_args *args = opaque;
    const bool redoes = args->progress.step > 0;
    if (redoes && words_were_exact(args)) return;
    tw_number *memory = memory_of(args, task);
    piece p;
    block b = {.args = args,
               .piece = &p,
               .method = redoes ? MATMUL_BY_TILES : args->cpu.method,
               .packed = {memory + args->cpu.packed_at[0], memory + args->cpu.packed_at[1]},
               .sums = memory + args->cpu.sums_at,
               .pitch = args->cpu.pitch,
               .least = (u16 *)memory};
    if (!redoes) b.least[0] = b.least[1] = UINT16_MAX;
    const i64 most = tw_min(tw_max(args->cpu.block[0] * args->cpu.block[1], args->cpu.abreast), PIECE);
    for (int n = 0; n < ADDENDS && !args->cpu.bare; n++) {
        p.addends[n] = p.buffers[n];
        for (i64 c = 0; c < most; c++)
            p.buffers[n][c] = matmul_nothing();
    }
    /* Tasks take runs of units in turn: short enough to even out a band, long enough to share no cache line.
     */
    const i64 run = args->units / args->cpu.tasks / 64 + 1;
    for (i64 first = task * run; first < args->units; first += args->cpu.tasks * run)
        for (i64 unit = first; unit < tw_min(first + run, args->units); unit++)
            run_unit(&b, unit);
}
