/* A checked tensor without its address. */
#pragma once

#include "core/dtype.h"

enum { TW_BOUNDARY = 256 }; /* addresses are known to a planner modulo this */

typedef struct tw_layout {
    tw_dtype dtype;
    int rank;
    int64_t offset;     /* the address of element 0, modulo TW_BOUNDARY */
    int64_t count;      /* elements */
    int64_t begin, end; /* the bytes that it spans, from element 0; both 0 if it is empty */
    int64_t shape[TW_MAX_RANK];
    int64_t strides[TW_MAX_RANK]; /* in elements; 0 on an axis of size 1 */
} tw_layout;

static inline int tw_element_size(const tw_layout *layout) {
    return tw_dtypes[layout->dtype].size;
}

/* Checks a caller's tensor. `name` is the argument's, for the error. */
tw_status tw_layout_from_tensor(const char *name, const tw_tensor *tensor, tw_layout *layout);
/* Checks the shape and strides, and derives the count and the span. */
tw_status tw_layout_finish(const char *name, tw_layout *layout);
/* Makes `layout`, whose type and shape are set, dense and aligned, with its axes in the order of `model`'s
 * strides; row-major if `model` is NULL. `model` has the same rank. */
tw_status tw_layout_pack(const char *name, tw_layout *layout, const tw_layout *model);

/* Widens the shape of `result` so that `other` broadcasts to it too; false if no shape serves both. */
bool tw_broadcast_shape(tw_layout *result, const tw_layout *other);
bool tw_broadcasts_to(const tw_layout *from, const tw_layout *to);

/* The stride of `layout` along `axis` of a shape of `rank` axes that it broadcasts to. */
static inline int64_t tw_broadcast_stride(const tw_layout *layout, int axis, int rank) {
    return axis + layout->rank >= rank ? layout->strides[axis + layout->rank - rank] : 0;
}

bool tw_same_shape(const tw_layout *a, const tw_layout *b);
bool tw_same_strides(const tw_layout *a, const tw_layout *b);

/* For messages: "(3, 4)". */
typedef struct tw_tuple {
    char text[TW_MAX_RANK * 22 + 4];
} tw_tuple;
tw_tuple tw_format_tuple(const int64_t *values, int count);
#define TW_SHAPE(layout) (tw_format_tuple((layout)->shape, (layout)->rank).text)

/* An operand of a problem line, such as "4x8.T:float16". `dtype` is the type that goes without saying. */
tw_status tw_layout_parse(const char *name, const char *text, tw_dtype dtype, tw_layout *layout);
void tw_layout_print(tw_text *text, const tw_layout *layout, tw_dtype dtype);

tw_status tw_layout_check_output(const char *name, const tw_layout *layout);

/* Exact, except that a search that takes too long answers true. */
bool tw_overlaps_itself(const tw_layout *layout);
bool tw_overlap(const tw_layout *a, const void *a_data, const tw_layout *b, const void *b_data);
