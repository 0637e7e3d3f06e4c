/* Argument parsing for the fast calling convention, for which the stable ABI has no parser. */
#include "ext.h"

static bool bind_keyword(const signature *s, PyObject *keyword, PyObject *value, PyObject **bound) {
    const char *text = PyUnicode_AsUTF8AndSize(keyword, NULL);
    if (!text) return false;
    int p = 0;
    while (p < MAX_PARAMETERS && s->parameters[p] && strcmp(text, s->parameters[p]) != 0)
        p++;
    if (p == MAX_PARAMETERS || !s->parameters[p])
        return PyErr_Format(PyExc_TypeError, "%s() got an unexpected keyword argument %R", s->function,
                            keyword);
    if (bound[p])
        return PyErr_Format(PyExc_TypeError, "%s() got multiple values for argument %R", s->function,
                            keyword);
    bound[p] = value;
    return true;
}

bool bind_arguments(const signature *s, arguments given, PyObject *bound[MAX_PARAMETERS]) {
    if (given.positional > s->positional)
        return PyErr_Format(PyExc_TypeError, "%s() takes at most %d positional arguments (%zd given)",
                            s->function, s->positional, given.positional);
    for (int p = 0; p < MAX_PARAMETERS; p++)
        bound[p] = p < given.positional ? given.values[p] : NULL;
    for (Py_ssize_t k = given.keywords ? PyTuple_Size(given.keywords) : 0; k-- > 0;)
        if (!bind_keyword(s, PyTuple_GetItem(given.keywords, k), given.values[given.positional + k], bound))
            return false;
    for (int p = 0; p < s->required; p++)
        if (!bound[p])
            return PyErr_Format(PyExc_TypeError, "%s() missing required argument '%s'", s->function,
                                s->parameters[p]);
    return true;
}

bool read_integer(const char *name, PyObject *object, int64_t *value) {
    *value = 0;
    if (!object) return true;
    if (!PyIndex_Check(object))
        return PyErr_Format(PyExc_TypeError, "%s is %R; it must be an integer", name, object);
    *value = PyNumber_AsSsize_t(object, NULL);
    return *value != -1 || !PyErr_Occurred();
}

bool read_flag(PyObject *object, bool *value) {
    const int truth = object ? PyObject_IsTrue(object) : 0;
    *value = truth > 0;
    return truth >= 0;
}

bool is_number(PyObject *object) {
    if (is_known_array(object)) return false;
    if (PyFloat_Check(object) || PyLong_Check(object) || PyComplex_Check(object)) return true;
    PyObject *answer = PyObject_CallMethod(glue, "is_number", "(O)", object);
    if (!answer) PyErr_Clear();
    Py_XDECREF(answer);
    return answer == Py_True;
}

static bool read_long(const char *name, PyObject *object, tw_scalar *value) {
    int overflow = 0;
    *value = tw_int(PyLong_AsLongLongAndOverflow(object, &overflow));
    if (!overflow) return true;
    *value = tw_uint(PyLong_AsUnsignedLongLong(object));
    if (!PyErr_Occurred()) return true;
    PyErr_Clear();
    *value = tw_real(PyLong_AsDouble(object));
    /* Just below INT64_MIN, the nearest double is INT64_MIN itself, which an int64 would wrongly accept. */
    if (value->real == -0x1p63) value->real = nextafter(value->real, -INFINITY);
    if (!PyErr_Occurred()) return true;
    PyErr_Clear();
    return PyErr_Format(PyExc_ValueError, "%s is an integer too large for any type", name);
}

bool read_scalar(const char *name, PyObject *object, tw_scalar *value) {
    *value = tw_int(0);
    if (!object) return true;
    if (PyFloat_Check(object))
        *value = tw_real(PyFloat_AsDouble(object));
    else if (PyLong_Check(object))
        return read_long(name, object, value);
    else if (PyComplex_Check(object))
        *value = tw_complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
    else {
        PyObject *number = PyObject_CallMethod(glue, "as_number", "sO", name, object);
        const bool ok = number && read_scalar(name, number, value);
        Py_XDECREF(number);
        return ok;
    }
    return true;
}

PyObject *integer_tuple(const int64_t *values, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int n = 0; tuple && n < count; n++) {
        PyObject *value = PyLong_FromLongLong(values[n]);
        if (!value || PyTuple_SetItem(tuple, n, value) != 0) Py_CLEAR(tuple);
    }
    return tuple;
}
