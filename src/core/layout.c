#include "core/layout.h"

#include "core/integer.h"
#include "core/status.h"

#include <inttypes.h>

/* No address space is larger, and sums of a few such sizes cannot overflow. */
#define MAX_BYTES (INT64_C(1) << 56)

tw_tensor tw_dense(void *data, tw_dtype dtype, tw_device device, int rank, const int64_t *shape) {
    tw_tensor tensor = {.data = data, .dtype = dtype, .device = device, .rank = rank};
    for (int a = 0; rank <= TW_MAX_RANK && a < rank; a++)
        tensor.shape[a] = shape[a];
    tw_pack(&tensor);
    return tensor;
}

tw_tuple tw_format_tuple(const int64_t *values, int count) {
    tw_tuple tuple;
    tw_text text = tw_text_over(tuple.text, sizeof tuple.text);
    tw_text_add(&text, "(");
    for (int a = 0; a < count; a++)
        tw_text_add(&text, "%s%" PRId64, a ? ", " : "", values[a]);
    tw_text_add(&text, count == 1 ? ",)" : ")");
    return tuple;
}

static bool multiply_within_limit(int64_t a, int64_t b, int64_t *product) {
    return !__builtin_mul_overflow(a, b, product) && *product <= MAX_BYTES && *product >= -MAX_BYTES;
}

tw_status tw_layout_finish(const char *name, tw_layout *layout) {
    bool empty = false;
    for (int a = 0; a < layout->rank; a++) {
        if (layout->shape[a] < 0)
            return TW_FAIL(TW_ERROR_VALUE, "%s has shape %s; sizes cannot be negative", name,
                           TW_SHAPE(layout));
        empty |= layout->shape[a] == 0;
    }
    const int64_t size = tw_element_size(layout);
    int64_t count = 1, bytes = size, begin = 0, end = size;
    for (int a = 0; a < layout->rank; a++) {
        if (empty || layout->shape[a] == 1) {
            layout->strides[a] = 0;
            continue;
        }
        int64_t reach = 0;
        if (!multiply_within_limit(bytes, layout->shape[a], &bytes))
            return TW_FAIL(TW_ERROR_VALUE, "%s has shape %s, which overflows the limit of 2^56 bytes", name,
                           TW_SHAPE(layout));
        if (!multiply_within_limit(layout->strides[a], (layout->shape[a] - 1) * size, &reach) ||
            end - begin + tw_abs(reach) > MAX_BYTES)
            return TW_FAIL(TW_ERROR_VALUE,
                           "%s has stride %" PRId64 " on axis %d, which overflows the limit of 2^56 bytes",
                           name, layout->strides[a], a);
        count *= layout->shape[a];
        begin += tw_min(reach, 0);
        end += tw_max(reach, 0);
    }
    layout->count = empty ? 0 : count;
    layout->begin = begin;
    layout->end = empty ? 0 : end;
    return TW_OK;
}

tw_status tw_layout_from_tensor(const char *name, const tw_tensor *tensor, tw_layout *layout) {

    if ((unsigned)tensor->dtype >= TW_DTYPE_COUNT)
        return TW_FAIL(TW_ERROR_TYPE, "%s has dtype %d, which is no tw_dtype", name, (int)tensor->dtype);
    if (tensor->rank < 0 || tensor->rank > TW_MAX_RANK)
        return TW_FAIL(TW_ERROR_VALUE, "%s has rank %d; the rank must be 0 to %d", name, tensor->rank,
                       TW_MAX_RANK);
    layout->dtype = tensor->dtype;
    layout->rank = tensor->rank;
    layout->offset = (int64_t)((uintptr_t)tensor->data % TW_BOUNDARY);
    for (int a = 0; a < tensor->rank; a++) {
        layout->shape[a] = tensor->shape[a];
        layout->strides[a] = tensor->strides[a];
    }
    TW_TRY(tw_layout_finish(name, layout));
    if (layout->count == 0) return TW_OK;
    if (!tensor->data)
        return TW_FAIL(TW_ERROR_VALUE, "%s has shape %s but its data is NULL", name, TW_SHAPE(layout));
    const tw_dtype_traits *type = &tw_dtypes[tensor->dtype];
    if (layout->offset & (type->alignment - 1))
        return TW_FAIL(TW_ERROR_VALUE, "%s is at address %p; %s must be aligned to %d bytes", name,
                       tensor->data, type->name, type->alignment);
    return TW_OK;
}

tw_status tw_layout_check_output(const char *name, const tw_layout *layout) {
    if (!tw_overlaps_itself(layout)) return TW_OK;
    return TW_FAIL(TW_ERROR_VALUE,
                   "%s has shape %s and strides %s, so it may overlap itself; each element of an output "
                   "needs an address of its own",
                   name, TW_SHAPE(layout), tw_format_tuple(layout->strides, layout->rank).text);
}

tw_status tw_check_output(const tw_tensor *out) {
    TW_REQUIRE_POINTER(out);
    tw_layout layout;
    TW_TRY(tw_layout_from_tensor("out", out, &layout));
    return tw_layout_check_output("out", &layout);
}

/* The models are strides to take the order of the axes from. They may be NULL, or `strides` itself. */
static void pack(int rank, const int64_t *shape, const int64_t *model, const int64_t *second,
                 int64_t *strides) {
    int order[TW_MAX_RANK]; /* fastest first */
    for (int n = 0; n < rank; n++)
        order[n] = rank - 1 - n;
    for (int n = 0; model && n < rank; n++)
        for (int m = n + 1; m < rank; m++) {
            const int a = order[n], b = order[m];
            const int64_t *by = second && !(model[a] && model[b]) ? second : model;
            if (shape[a] > 1 && shape[b] > 1 && by[b] && tw_abs(by[b]) < tw_abs(by[a])) {
                order[n] = b;
                order[m] = a;
            }
        }
    uint64_t stride = 1;
    for (int n = 0; n < rank; n++) {
        strides[order[n]] = (int64_t)stride;
        stride *= (uint64_t)tw_max(shape[order[n]], 1);
    }
}

void tw_pack(tw_tensor *tensor) {
    if (tensor->rank <= TW_MAX_RANK)
        pack(tensor->rank, tensor->shape, tensor->strides, NULL, tensor->strides);
}

tw_status tw_layout_pack(const char *name, tw_layout *layout, const tw_layout *model) {
    pack(layout->rank, layout->shape, model ? model->strides : NULL, NULL, layout->strides);
    layout->offset = 0;
    return tw_layout_finish(name, layout);
}

static bool broadcast(int *rank, int64_t *shape, int other_rank, const int64_t *other) {
    const int added = other_rank > *rank ? other_rank - *rank : 0;
    *rank += added;
    for (int a = *rank; added && a-- > 0;)
        shape[a] = a < added ? 1 : shape[a - added];
    shape += *rank - other_rank;
    for (int a = 0; a < other_rank; a++) {
        if (shape[a] == 1)
            shape[a] = other[a];
        else if (other[a] != 1 && other[a] != shape[a])
            return false;
    }
    return true;
}

bool tw_broadcast_shape(tw_layout *result, const tw_layout *other) {
    return broadcast(&result->rank, result->shape, other->rank, other->shape);
}

bool tw_broadcasts_to(const tw_layout *from, const tw_layout *to) {
    for (int a = 0; a < from->rank && from->rank <= to->rank; a++)
        if (from->shape[a] != 1 && from->shape[a] != to->shape[a + to->rank - from->rank]) return false;
    return from->rank <= to->rank;
}

tw_status tw_broadcast(const tw_tensor *a, const tw_tensor *b, tw_tensor *result) {
    TW_REQUIRE_POINTER(a);
    TW_REQUIRE_POINTER(b);
    TW_REQUIRE_POINTER(result);
    const tw_tensor *const both[] = {a, b};
    int rank = 0;
    for (int o = 0; o < 2; o++)
        if (both[o]->rank < 0 || both[o]->rank > TW_MAX_RANK)
            return TW_FAIL(TW_ERROR_VALUE, "%c has rank %d; the rank must be 0 to %d", "ab"[o], both[o]->rank,
                           TW_MAX_RANK);
    int64_t shape[TW_MAX_RANK], models[2][TW_MAX_RANK];
    if (!broadcast(&rank, shape, a->rank, a->shape) || !broadcast(&rank, shape, b->rank, b->shape))
        return TW_FAIL(TW_ERROR_VALUE, "a has shape %s and b has shape %s, which do not broadcast",
                       TW_SHAPE(a), TW_SHAPE(b));
    for (int o = 0; o < 2; o++)
        for (int axis = 0, own = both[o]->rank - rank; axis < rank; axis++, own++)
            models[o][axis] = own >= 0 && both[o]->shape[own] > 1 ? both[o]->strides[own] : 0;
    result->rank = rank;
    for (int axis = 0; axis < rank; axis++)
        result->shape[axis] = shape[axis];
    pack(rank, shape, models[0], models[1], result->strides);
    return TW_OK;
}

static bool same_values(const int64_t *a, const int64_t *b, int count) {
    for (int i = 0; i < count; i++)
        if (a[i] != b[i]) return false;
    return true;
}

bool tw_same_shape(const tw_layout *a, const tw_layout *b) {
    return a->rank == b->rank && same_values(a->shape, b->shape, a->rank);
}

bool tw_same_strides(const tw_layout *a, const tw_layout *b) {
    return tw_same_shape(a, b) && same_values(a->strides, b->strides, a->rank);
}
