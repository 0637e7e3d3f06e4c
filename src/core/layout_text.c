/* An operand as text: SHAPE[.half][.T][@STRIDES][.offN][:TYPE], as docs/cli.md describes. */
#include "core/layout.h"
#include "core/status.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool take(const char **cursor, const char *prefix) {
    const bool found = strncmp(*cursor, prefix, strlen(prefix)) == 0;
    if (found) *cursor += strlen(prefix);
    return found;
}

/* Returns how many numbers it read, or -1. */
static int take_numbers(const char **cursor, const char *separator, int64_t *values, int capacity) {
    int count = 0;
    do {
        char *end = NULL;
        errno = 0;
        const int64_t value = strtoll(*cursor, &end, 10);
        if (errno || end == *cursor || count == capacity) return -1;
        values[count++] = value;
        *cursor = end;
    } while (take(cursor, separator));
    return count;
}

static void swap_last_two(int64_t *values, int rank) {
    const int64_t last = values[rank - 1];
    values[rank - 1] = values[rank - 2];
    values[rank - 2] = last;
}

static tw_status set_strides(const char *name, tw_layout *layout, bool transposed, bool half) {
    tw_layout stored = *layout;
    if (transposed) swap_last_two(stored.shape, stored.rank);
    TW_TRY(tw_layout_pack(name, &stored, NULL));
    for (int a = 0; a < layout->rank; a++)
        layout->strides[a] = stored.strides[a] * (half && a < layout->rank - 1 ? 2 : 1);
    if (transposed) swap_last_two(layout->strides, layout->rank);
    return TW_OK;
}

tw_status tw_layout_parse(const char *name, const char *text, tw_dtype dtype, tw_layout *layout) {
    const char *cursor = text;
    int64_t strides[TW_MAX_RANK], offset = 0;
    bool transposed = false, half = false, explicit_strides = false;
    *layout = (tw_layout){.dtype = dtype};
    layout->rank = take(&cursor, "scalar") ? 0 : take_numbers(&cursor, "x", layout->shape, TW_MAX_RANK);
    bool valid = layout->rank >= 0;
    while (valid && *cursor && *cursor != ':') {
        if (take(&cursor, ".t"))
            transposed = true;
        else if (take(&cursor, ".half"))
            half = true;
        else if (take(&cursor, ".off"))
            valid = take_numbers(&cursor, ",", &offset, 1) == 1 && offset >= 0;
        else
            valid = explicit_strides =
                take(&cursor, "@") && take_numbers(&cursor, ",", strides, TW_MAX_RANK) == layout->rank;
    }
    if (!valid || (transposed && layout->rank < 2) || (explicit_strides && (transposed || half)))
        return TW_FAIL(
            TW_ERROR_VALUE,
            "%s is '%s'; write up to %d sizes as 4x8, then .T (two axes or more), .half or one stride "
            "per axis as @8,1, then .off1 and :float16 if needed",
            name, text, TW_MAX_RANK);
    if (take(&cursor, ":")) TW_TRY(tw_dtype_parse(cursor, &layout->dtype));
    if (explicit_strides)
        memcpy(layout->strides, strides, sizeof strides[0] * (size_t)layout->rank);
    else
        TW_TRY(set_strides(name, layout, transposed, half));
    layout->offset = offset % TW_BOUNDARY * tw_element_size(layout) % TW_BOUNDARY;
    return tw_layout_finish(name, layout);
}

static bool has_strides(const tw_layout *layout, bool transposed, bool half) {
    tw_layout named = *layout;
    return set_strides("", &named, transposed, half) == TW_OK && tw_layout_finish("", &named) == TW_OK &&
           tw_same_strides(&named, layout);
}

void tw_layout_print(tw_text *text, const tw_layout *layout, tw_dtype dtype) {
    if (layout->rank == 0) tw_text_add(text, "scalar");
    for (int a = 0; a < layout->rank; a++)
        tw_text_add(text, "%s%" PRId64, a ? "x" : "", layout->shape[a]);
    if (!has_strides(layout, false, false)) {
        if (layout->rank >= 2 && has_strides(layout, true, false))
            tw_text_add(text, ".T");
        else if (has_strides(layout, false, true))
            tw_text_add(text, ".half");
        else
            for (int a = 0; a < layout->rank; a++)
                tw_text_add(text, "%s%" PRId64, a ? "," : "@", layout->strides[a]);
    }
    const int64_t offset = layout->offset / tw_element_size(layout);
    if (offset) tw_text_add(text, ".off%" PRId64, offset);
    if (layout->dtype != dtype) tw_text_add(text, ":%s", tw_dtypes[layout->dtype].name);
}
