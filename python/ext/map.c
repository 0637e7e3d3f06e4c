#include "ext.h"

enum { A, B, OUT };

typedef struct map {
    signature signature;
    tw_status (*function)(tw_context *, const tw_tensor *, const tw_tensor *, const tw_tensor *,
                          const tw_map_options *, tw_stream);
    type_rule rule;
} map;

/* PyTorch lets a CPU tensor of rank 0 stand beside a GPU tensor, as a number with a type. */
static bool take_as_number(call *c, const array **inputs, tw_scalar *number) {
    for (int p = A; p <= B && c->library->kind == TORCH; p++) {
        if (!inputs[p] || !inputs[1 - p] || inputs[p]->tensor.rank ||
            inputs[p]->tensor.device.type != TW_CPU || inputs[1 - p]->tensor.device.type == TW_CPU)
            continue;
        PyObject *item = PyObject_CallMethod(inputs[p]->object, "item", NULL);
        c->outcome = item && read_scalar("a number", item, number) ? DONE : FAILED;
        Py_XDECREF(item);
        inputs[p] = NULL;
    }
    return c->outcome == DONE;
}

static PyObject *run(call *c, const map *m) {
    const array *inputs[2], *out = NULL;
    tw_scalar number = tw_int(0);
    if (!take_array_or_number(c, A, &inputs[A], &number) || !take_array_or_number(c, B, &inputs[B], &number))
        return NULL;
    if (!c->library) {
        c->outcome = FAILED;
        return PyErr_Format(PyExc_TypeError, "a and b are both numbers; one must be an array");
    }
    const int first = operand_code(c, inputs[A], c->bound[A], number),
              second = operand_code(c, inputs[B], c->bound[B], number);
    tw_dtype dtype = (tw_dtype)(first % RANK_0);
    const bool obvious =
        first == second && inputs[A] && inputs[B] && (m->rule == RULE_PROMOTE || dtype >= TW_FLOAT8_E4M3);
    if ((!obvious && !result_type(c, m->rule, first, second, &dtype)) || !take_as_number(c, inputs, &number))
        return NULL;

    const array *a = inputs[A], *b = inputs[B], *like = a ? a : b;
    if (is_given(c->bound[OUT])) {
        out = take_output(c, "out", c->bound[OUT]);
    } else if (like) {
        tw_tensor wanted;
        wanted.dtype = dtype;
        if (succeeded(c, tw_broadcast(&like->tensor, &(b ? b : like)->tensor, &wanted)))
            out = make_packed(c, like, &wanted);
    }
    if (!out || !begin_work(c)) return NULL;
    const tw_map_options options = {sizeof options, a && b ? NULL : &number, &dtype};
    end_work(c, m->function(c->context, a ? &a->tensor : NULL, b ? &b->tensor : NULL, &out->tensor, &options,
                            c->stream));
    return out->object;
}

static PyObject *call_map(const map *m, arguments given) {
    call c;
    return finish_call(&c, begin_call(&c, &m->signature, given) ? run(&c, m) : NULL);
}

#define OPERATIONS(X)                                                                                        \
    X(add, RULE_PROMOTE, "+") X(sub, RULE_PROMOTE, "-") X(mul, RULE_PROMOTE, "*") X(div, RULE_DIVIDE, "/")

#define FUNCTION(name, rule, sign)                                                                           \
    static PyObject *py_##name(PyObject *self, PyObject *const *values, Py_ssize_t count,                    \
                               PyObject *keywords) {                                                         \
        static const map m = {{#name, 2, 2, {"a", "b", "out"}}, tw_##name, rule};                            \
        return call_map(&m, (arguments){self, values, count, keywords});                                     \
    }
#define ENTRY(name, rule, sign)                                                                              \
    METHOD(#name, py_##name,                                                                                 \
           #name "(a, b, *, out=None)\n--\n\na " sign " b, with broadcasting. Either may be a number."),

OPERATIONS(FUNCTION)

PyMethodDef map_methods[] = {OPERATIONS(ENTRY){0}};
