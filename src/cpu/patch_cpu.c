/* Compiled per type of arithmetic: its functions are named with TW_FOR_NUMBER. */
#include "core/integer.h"
#include "cpu/lanes.h"
#include "cpu/patch.h"

TW_INLINE void move_run(char *restrict data, i64 step, i64 count, tw_number *restrict numbers, i64 gap,
                        int type, bool writing) {
    const int part = tw_part_type(type);
    i64 e = 0;
#if defined(__F16C__) && COMPUTE == TW_T_FLOAT32
    if (type == TW_T_FLOAT16 && step == 1 && gap == 1)
        e = writing ? tw_narrow_halves(numbers, (u16 *)data, count)
                    : tw_widen_halves((const u16 *)data, numbers, count);
    for (u16 *halves = (u16 *)data; type == TW_T_FLOAT16 && step && e < count; e++) {
        if (writing) halves[e * step] = _cvtss_sh(numbers[e * gap], _MM_FROUND_TO_NEAREST_INT);
        if (!writing) numbers[e * gap] = _cvtsh_ss(halves[e * step]);
    }
#endif
    for (; e < count; e++) {
        char *element = data + e * step * TW_SIZE(type), *imag = element + TW_SIZE(part);
        if (!writing)
            numbers[e * gap] =
                tw_make(tw_read_part(element, part), type != part ? tw_read_part(imag, part) : 0);
        if (writing) tw_write_part(element, tw_real_part(numbers[e * gap]), part);
        if (writing && type != part) tw_write_part(imag, tw_imag_part(numbers[e * gap]), part);
    }
}

TW_INLINE void move_as(tw_patch b, tw_number *numbers, int type, bool writing) {
    /* Types that never meet this arithmetic get no code. */
    const int kind = (type > TW_T_UINT64) + (type >= TW_T_COMPLEX64), own_kind = !TW_INTEGER + TW_COMPLEX;
    if (writing ? kind < own_kind : kind > own_kind) return;
    /* Very short rows are moved a column at a time. */
    const bool by_columns = b.count < 8 && b.rows > 2 * b.count;
    const i64 gap = by_columns ? b.count : 1, pitch = by_columns ? 1 : b.count;
    if (by_columns) b = tw_swap_axes(b);
    for (i64 row = 0; row < b.rows; row++, numbers += pitch) {
        char *data = b.data + row * b.row_step * TW_SIZE(type);
        if (gap == 1 && b.step == 1)
            move_run(data, 1, b.count, numbers, 1, type, writing);
        else if (gap == 1 && b.step == 0 && !writing)
            move_run(data, 0, b.count, numbers, 1, type, writing);
        else if (gap == 1 && b.step == -1 && (type == COMPUTE || type == TW_T_BFLOAT16))
            move_run(data, -1, b.count, numbers, 1, type, writing);
        else
            move_run(data, b.step, b.count, numbers, gap, type, writing);
    }
}

#define MOVE_AS(type)                                                                                        \
    case type: move_as(b, numbers, type, writing); break

enum { GATHERED = 4096 };

/* Each dense row is two runs of `run` that may overlap. */
TW_INLINE void copy_short_rows(tw_patch b, u16 *dense, bool writing, int run) {
    for (i64 row = 0; row < b.rows; row++)
        for (int end = 0; end < 2; end++) {
            const i64 at = end * (b.count - run);
            u16 *own = (u16 *)b.data + row * b.row_step + at, *copy = dense + row * b.count + at;
            memcpy(writing ? own : copy, writing ? copy : own, sizeof *own * (size_t)run);
        }
}

TW_INLINE void copy_halves(tw_patch b, u16 *dense, bool writing) {
    if (b.step == 1 && b.count >= 4) {
        if (b.count >= 8)
            copy_short_rows(b, dense, writing, 8);
        else
            copy_short_rows(b, dense, writing, 4);
        return;
    }
    const bool by_columns = b.count < 8 && b.rows > b.count;
    const i64 gap = by_columns ? b.count : 1, pitch = by_columns ? 1 : b.count;
    if (by_columns) b = tw_swap_axes(b);
    for (i64 row = 0; row < b.rows; row++)
        for (i64 e = 0; e < b.count; e++) {
            u16 *own = (u16 *)b.data + row * b.row_step + e * b.step, *copy = dense + row * pitch + e * gap;
            *(writing ? own : copy) = *(writing ? copy : own);
        }
}

/* 16-bit floats are slow to convert one by one. Where they lie in no long runs, they are gathered into one.
 */
TW_INLINE void move_gathered(tw_patch b, tw_number *numbers, bool writing) {
    u16 dense[GATHERED];
    if (!writing) copy_halves(b, dense, false);
    if (b.type == TW_T_FLOAT16)
        move_run((char *)dense, 1, b.rows * b.count, numbers, 1, TW_T_FLOAT16, writing);
    else
        move_run((char *)dense, 1, b.rows * b.count, numbers, 1, TW_T_BFLOAT16, writing);
    if (writing) copy_halves(b, dense, true);
}

TW_INLINE void move(tw_patch b, tw_number *numbers, bool writing) {
    b = tw_join_rows(b);
    if (COMPUTE == TW_T_FLOAT32 && (b.type == TW_T_FLOAT16 || (b.type == TW_T_BFLOAT16 && writing)) &&
        b.rows * b.count <= GATHERED &&
        (b.step == 1 || b.step == 0 ? b.count < 16 && b.rows > 1
                                    : b.step != -1 || b.type == TW_T_FLOAT16 || b.count < 16)) {
        move_gathered(b, numbers, writing);
        return;
    }
    switch (b.type) {
        MOVE_AS(TW_T_BOOL);
        MOVE_AS(TW_T_INT8);
        MOVE_AS(TW_T_INT16);
        MOVE_AS(TW_T_INT32);
        MOVE_AS(TW_T_INT64);
        MOVE_AS(TW_T_UINT8);
        MOVE_AS(TW_T_UINT16);
        MOVE_AS(TW_T_UINT32);
        MOVE_AS(TW_T_UINT64);
        MOVE_AS(TW_T_E4M3);
        MOVE_AS(TW_T_E5M2);
        MOVE_AS(TW_T_FLOAT16);
        MOVE_AS(TW_T_BFLOAT16);
        MOVE_AS(TW_T_FLOAT32);
        MOVE_AS(TW_T_FLOAT64);
        MOVE_AS(TW_T_COMPLEX64);
        MOVE_AS(TW_T_COMPLEX128);
    default: break;
    }
}

/* Short rows of one value each. The values are read to the end of the buffer. A row is then one vector, which
 * runs on into the next rows, for as long as that stops short of the values still to come. */
static void spread_column(tw_patch patch, tw_number *buffer) {
    tw_number *column = buffer + patch.rows * (patch.count - 1);
    const tw_number *values =
        tw_read_patch((tw_patch){patch.data, patch.type, patch.rows, patch.row_step, 1, 0}, column);
    i64 row = 0;
    for (; buffer + row * patch.count + LANES <= column + row; row++)
        tw_vector_store(buffer + row * patch.count, (tw_vector)spread(*(const lane *)(values + row)));
    for (; row < patch.rows; row++) {
        const tw_number value = values[row];
        for (i64 e = 0; e < patch.count; e++)
            buffer[row * patch.count + e] = value;
    }
}

const tw_number *tw_read_patch(tw_patch patch, tw_number *buffer) {
    if (tw_is_plain_patch(patch)) return (const tw_number *)patch.data;
    if (!TW_COMPLEX && !patch.step && patch.row_step && patch.count > 1 && patch.count <= LANES &&
        patch.rows >= LANES) {
        spread_column(patch, buffer);
        return buffer;
    }
    /* A row that repeats is read once, and then doubled. */
    const i64 all = patch.rows * patch.count;
    if (!patch.row_step && patch.step) patch.rows = 1;
    move(patch, buffer, false);
    for (i64 done = patch.rows * patch.count; done < all; done *= 2)
        memcpy(buffer + done, buffer, sizeof *buffer * (size_t)tw_min(done, all - done));
    return buffer;
}

void tw_write_patch(tw_patch patch, const tw_number *numbers) {
    move(patch, (tw_number *)numbers, true);
}

/* The last squares overlap those before them. */
void tw_turn(const tw_number *restrict from, i64 from_pitch, i64 rows, i64 count, tw_number *restrict to,
             i64 to_pitch) {
    if (!TW_COMPLEX && rows >= LANES && count >= LANES) {
        for (i64 row = 0; row < rows; row += LANES) {
            for (i64 n = 0; n < count; n += LANES) {
                const i64 r = tw_min(row, rows - LANES), c = tw_min(n, count - LANES);
                turn_square((const lane *)from + r * from_pitch + c, from_pitch,
                            (lane *)to + c * to_pitch + r, to_pitch);
            }
        }
    } else if (rows >= count) {
        for (i64 n = 0; n < count; n++)
            for (i64 row = 0; row < rows; row++)
                to[n * to_pitch + row] = from[row * from_pitch + n];
    } else {
        for (i64 row = 0; row < rows; row++)
            for (i64 n = 0; n < count; n++)
                to[n * to_pitch + row] = from[row * from_pitch + n];
    }
}

const tw_number *tw_read_turned(tw_patch patch, tw_number *buffer, tw_number *spare) {
    if (patch.type == COMPUTE && patch.row_step == 1)
        tw_turn((const tw_number *)patch.data, patch.step, patch.count, patch.rows, buffer, patch.count);
    else
        tw_turn(tw_read_patch(tw_swap_axes(patch), spare), patch.rows, patch.count, patch.rows, buffer,
                patch.count);
    return buffer;
}

void tw_write_turned(tw_patch patch, const tw_number *numbers, tw_number *spare) {
    const bool direct = patch.type == COMPUTE && patch.row_step == 1;
    tw_turn(numbers, patch.count, patch.rows, patch.count, direct ? (tw_number *)patch.data : spare,
            direct ? patch.step : patch.rows);
    if (!direct) tw_write_patch(tw_swap_axes(patch), spare);
}
