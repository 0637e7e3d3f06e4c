/* Moving a patch of elements of any type to and from a dense buffer of tw_number, so that an operator's loops
 * are compiled once per type of arithmetic and not once per combination of types. */
#pragma once

#include "cpu/isa.h"
#include "device/number.h"

/* `rows` runs of `count` elements. Steps are in elements. */
typedef struct tw_patch {
    char *data;
    int type;
    i64 count, step, rows, row_step;
} tw_patch;

#define tw_read_patch TW_FOR_NUMBER(tw_read_patch)
#define tw_write_patch TW_FOR_NUMBER(tw_write_patch)
#define tw_turn TW_FOR_NUMBER(tw_turn)
#define tw_read_turned TW_FOR_NUMBER(tw_read_turned)
#define tw_write_turned TW_FOR_NUMBER(tw_write_turned)

/* The numbers of the patch: in `buffer`, or the patch itself if it is already dense and of this type. */
const tw_number *tw_read_patch(tw_patch patch, tw_number *buffer);
void tw_write_patch(tw_patch patch, const tw_number *numbers);
/* The same for a patch that is denser from row to row: it is moved in that order, and turned in the cache. */
const tw_number *tw_read_turned(tw_patch patch, tw_number *buffer, tw_number *spare);
void tw_write_turned(tw_patch patch, const tw_number *numbers, tw_number *spare);

/* Transposes `rows` rows of `count` numbers. */
void tw_turn(const tw_number *restrict from, i64 from_pitch, i64 rows, i64 count, tw_number *restrict to,
             i64 to_pitch);

/* Whether results can be computed straight into the patch. */
static inline bool tw_is_plain_patch(tw_patch patch) {
    return patch.type == COMPUTE && (patch.step == 1 || patch.count == 1) &&
           (patch.rows == 1 || patch.row_step == patch.count);
}

static inline tw_patch tw_swap_axes(tw_patch p) {
    return (tw_patch){p.data, p.type, p.rows, p.row_step, p.count, p.step};
}

/* The same elements as one row, if they are evenly spaced. */
static inline tw_patch tw_join_rows(tw_patch p) {
    if (p.count == 1) return (tw_patch){p.data, p.type, p.rows, p.row_step, 1, 0};
    return p.row_step == p.count * p.step ? (tw_patch){p.data, p.type, p.count * p.rows, p.step, 1, 0} : p;
}

/* One element of a real type. */
TW_INLINE tw_part tw_read_part(const char *from, int type) {
    const int size = TW_SIZE(type);
    return tw_decode(size == 1   ? *(const u8 *)from
                     : size == 2 ? *(const u16 *)from
                     : size == 4 ? *(const u32 *)from
                                 : *(const u64 *)from,
                     type);
}

TW_INLINE void tw_write_part(char *to, tw_part value, int type) {
    const u64 bits = tw_encode(value, type);
    if (TW_SIZE(type) == 1) *(u8 *)to = (u8)bits;
    if (TW_SIZE(type) == 2) *(u16 *)to = (u16)bits;
    if (TW_SIZE(type) == 4) *(u32 *)to = (u32)bits;
    if (TW_SIZE(type) == 8) *(u64 *)to = bits;
}
