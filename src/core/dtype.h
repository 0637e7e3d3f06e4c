/* Element types and scalars. */
#pragma once

#include "core/text.h"
#include "tilewright.h"

typedef enum tw_kind { TW_KIND_BOOL, TW_KIND_INT, TW_KIND_UINT, TW_KIND_FLOAT, TW_KIND_COMPLEX } tw_kind;

typedef struct tw_dtype_traits {
    const char *name;
    int size, alignment;
    tw_kind kind;
} tw_dtype_traits;

extern const tw_dtype_traits tw_dtypes[TW_DTYPE_COUNT];

tw_status tw_dtype_parse(const char *name, tw_dtype *dtype);

/* Writes `value` as one element of `dtype`. Floats are rounded once; other types must hold it exactly. `name`
 * is the argument's, for the error. */
tw_status tw_scalar_encode(const char *name, tw_scalar value, tw_dtype dtype, void *element);
/* "3", "-inf", "1.5e-3", "1+2j". */
bool tw_scalar_parse(const char *text, tw_scalar *value);
void tw_scalar_print(tw_text *text, tw_scalar value);
