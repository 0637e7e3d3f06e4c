#include "core/dtype.h"

#include "core/status.h"

#include <string.h>

const tw_dtype_traits tw_dtypes[TW_DTYPE_COUNT] = {
    [TW_BOOL] = {"bool", 1, 1, TW_KIND_BOOL},
    [TW_INT8] = {"int8", 1, 1, TW_KIND_INT},
    [TW_INT16] = {"int16", 2, 2, TW_KIND_INT},
    [TW_INT32] = {"int32", 4, 4, TW_KIND_INT},
    [TW_INT64] = {"int64", 8, 8, TW_KIND_INT},
    [TW_UINT8] = {"uint8", 1, 1, TW_KIND_UINT},
    [TW_UINT16] = {"uint16", 2, 2, TW_KIND_UINT},
    [TW_UINT32] = {"uint32", 4, 4, TW_KIND_UINT},
    [TW_UINT64] = {"uint64", 8, 8, TW_KIND_UINT},
    [TW_FLOAT8_E4M3] = {"float8_e4m3fn", 1, 1, TW_KIND_FLOAT},
    [TW_FLOAT8_E5M2] = {"float8_e5m2", 1, 1, TW_KIND_FLOAT},
    [TW_FLOAT16] = {"float16", 2, 2, TW_KIND_FLOAT},
    [TW_BFLOAT16] = {"bfloat16", 2, 2, TW_KIND_FLOAT},
    [TW_FLOAT32] = {"float32", 4, 4, TW_KIND_FLOAT},
    [TW_FLOAT64] = {"float64", 8, 8, TW_KIND_FLOAT},
    [TW_COMPLEX64] = {"complex64", 8, 4, TW_KIND_COMPLEX},
    [TW_COMPLEX128] = {"complex128", 16, 8, TW_KIND_COMPLEX},
};

const char *tw_dtype_name(tw_dtype dtype) {
    return (unsigned)dtype < TW_DTYPE_COUNT ? tw_dtypes[dtype].name : NULL;
}

size_t tw_dtype_size(tw_dtype dtype) {
    return (unsigned)dtype < TW_DTYPE_COUNT ? (size_t)tw_dtypes[dtype].size : 0;
}

tw_status tw_dtype_parse(const char *name, tw_dtype *dtype) {
    char known[256];
    tw_text text = tw_text_over(known, sizeof known);
    for (int d = 0; d < TW_DTYPE_COUNT; d++) {
        if (strcmp(name, tw_dtypes[d].name) == 0) {
            *dtype = (tw_dtype)d;
            return TW_OK;
        }
        tw_text_add(&text, " %s", tw_dtypes[d].name);
    }
    return TW_FAIL(TW_ERROR_TYPE, "'%s' is not a type; the types are%s", name, known);
}
