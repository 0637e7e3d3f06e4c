/* Where Tilewright is at least as fast as the stock kernel. On a GPU that is so of every band, scan and map.
 */
#include "aten.h"

enum {
    TINY = 1024, /* elements; the call itself then takes longer than its work */
    LINE = 128   /* bytes, of a GPU's cache */
};

static int64_t bytes_of(const tw_tensor *t) {
    return element_count(t) * (int64_t)tw_dtype_size(t->dtype);
}

/* The axis with the least stride, of those that have one; or -1. */
static int densest_axis(const tw_tensor *t) {
    int found = -1;
    for (int axis = 0; axis < t->rank; axis++)
        if (t->shape[axis] > 1 && t->strides[axis] && (found < 0 || t->strides[axis] < t->strides[found]))
            found = axis;
    return found;
}

bool aten_band_is_faster(const tw_tensor *x) {
    return x->device.type != TW_CPU || x->strides[x->rank - 1] == 1 || element_count(x) <= 4 * TINY;
}

/* The CPU kernels are vectorised across lines, and for sums along them too. PyTorch's are serial. */
bool aten_scan_is_faster(const tw_tensor *x, int64_t axis, aten_scan scan) {
    if (x->device.type != TW_CPU || scan == ATEN_LOG_SUM) return true;
    if (element_count(x) <= TINY) return scan == ATEN_SUM;
    const int densest = densest_axis(x);
    if (densest < 0 || densest != x->rank - 1) return false;
    return axis == densest || axis == -1 ? scan == ATEN_SUM && x->shape[densest] >= 64
                                         : x->shape[densest] >= 16;
}

/* On the CPU the gains are in numbers, which PyTorch first makes tensors of; in inputs of different orders;
 * and in results so large that malloc maps fresh pages for them. */
bool aten_map_is_faster(const tw_tensor *a, const tw_tensor *b, const tw_tensor *result, bool is_fresh) {
    if (result->device.type != TW_CPU) return true;
    const int64_t count = element_count(result);
    if (count <= 4 * TINY) return a->dtype != b->dtype && result->dtype >= TW_FLOAT16;
    if (is_fresh && bytes_of(result) >= 32 << 20) return true;
    return count >= 256 * TINY && have_one_shape(a, b) && densest_axis(a) != densest_axis(b) &&
           densest_axis(a) >= 0 && densest_axis(b) >= 0;
}

/* Every row's address is a multiple of the lowest bit of this. */
static uintptr_t row_addresses(const tw_tensor *t) {
    const int64_t rows = t->strides[t->rank - 2], columns = t->strides[t->rank - 1];
    return (uintptr_t)t->data | (uintptr_t)(rows > columns ? rows : columns) * tw_dtype_size(t->dtype);
}

bool aten_matmul_is_faster(const tw_tensor *a, const tw_tensor *b, const tw_tensor *result) {
    const int64_t rows = a->shape[a->rank - 2], depth = a->shape[a->rank - 1],
                  columns = b->shape[b->rank - 1], side = rows < columns ? rows : columns;
    if (a->dtype == TW_FLOAT32 && aten_allows_coarse_products(a->device)) return false;
    if (a->device.type == TW_CPU) {
#ifdef __x86_64__
        /* PyTorch's BLAS keeps its best kernels for Intel's processors. */
        if (__builtin_cpu_is("amd"))
            return a->dtype != TW_BFLOAT16 && side >= 8 && depth >= 64 && rows * columns >= 4 * TINY;
#endif
        return a->dtype == TW_FLOAT32 && side >= 1024 && depth >= 1024;
    }
    if (side < 16 && (a->dtype == TW_FLOAT32 || (a->rank == 3 && a->shape[0] >= 64))) return true;
    if (a->dtype == TW_FLOAT64) return false;
    const uintptr_t inputs = row_addresses(a) | row_addresses(b);
    /* cuBLAS leaves its fast kernels where any row is not aligned to 16 bytes. Rows that are, but that
     * straddle lines of the cache, slow some of our large products. */
    const bool odd = (inputs | row_addresses(result)) % 16, on_lines = inputs % LINE == 0;
    if (a->dtype == TW_FLOAT32) return on_lines || (side >= 128 && depth >= 64);
    return odd ? side >= 16 && depth >= 64 : on_lines || side < 128 || bytes_of(a) + bytes_of(b) <= 2 << 20;
}
