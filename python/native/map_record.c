/* A stored record as Python objects. The library bounds its depth. */
#include "map.h"

#include <string.h>

static PyObject *str_of(struct hr_bytes text)
{
    return PyUnicode_DecodeUTF8((const char *)text.data, (Py_ssize_t)text.size, "surrogateescape");
}

static PyObject *array_of(const struct hr_tensor *tensor)
{
    Py_ssize_t count = (Py_ssize_t)tensor->shape[0];
    PyObject *array =
        PyObject_CallFunction(native.ndarray, "nO", count, native.dtypes[tensor->type]);
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_WRITABLE) != 0) {
        Py_XDECREF(array);
        return NULL;
    }
    memcpy(view.buf, tensor->data, (size_t)view.len);
    PyBuffer_Release(&view);
    return array;
}

static PyObject *integer_of(struct hr_bytes digits)
{
    PyObject *text = str_of(digits);
    PyObject *integer = text ? PyNumber_Long(text) : NULL;
    Py_XDECREF(text);
    return integer;
}

/* column is the name of the record's member that it lies in, or NULL for the record itself. */
static PyObject *value_object(PyObject *host, const struct hr_value *value, PyObject *column);

static PyObject *list_of(PyObject *host, const struct hr_value *value, PyObject *column)
{
    PyObject *list = PyList_New(value->count);
    for (uint32_t i = 0; list && i < value->count; i++) {
        PyObject *item = value_object(host, &value->items[i], column);
        if (!item || PyList_SetItem(list, i, item) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *dict_of(PyObject *host, const struct hr_value *value, PyObject *column)
{
    PyObject *dict = PyDict_New();
    for (uint32_t i = 0; dict && i < value->count; i++) {
        PyObject *name = str_of(value->items[i].name);
        PyObject *item = name ? value_object(host, &value->items[i], column ? column : name) : NULL;
        if (!item || PyDict_SetItem(dict, name, item) != 0)
            Py_CLEAR(dict);
        Py_XDECREF(name);
        Py_XDECREF(item);
    }
    return dict;
}

static PyObject *plain_object(PyObject *host, const struct hr_value *value, PyObject *column)
{
    switch (value->kind) {
    case HR_VALUE_BOOL:
        return PyBool_FromLong(value->integer != 0);
    case HR_VALUE_INTEGER:
        return PyLong_FromLongLong(value->integer);
    case HR_VALUE_DIGITS:
        return integer_of(value->bytes);
    case HR_VALUE_REAL:
        return PyFloat_FromDouble(value->real);
    case HR_VALUE_TEXT:
        return str_of(value->bytes);
    case HR_VALUE_BYTES:
        return PyBytes_FromStringAndSize((const char *)value->bytes.data,
                                         (Py_ssize_t)value->bytes.size);
    case HR_VALUE_ARRAY:
        return array_of(value->array);
    case HR_VALUE_LIST:
        return list_of(host, value, column);
    case HR_VALUE_OBJECT:
        return dict_of(host, value, column);
    case HR_VALUE_NULL:
        break;
    }
    return Py_NewRef(Py_None);
}

static PyObject *value_object(PyObject *host, const struct hr_value *value, PyObject *column)
{
    PyObject *plain = plain_object(host, value, column);
    if (!plain || !value->format)
        return plain;
    return PyObject_CallMethod(host, "interpret", "NyO", plain, value->format, column);
}

PyObject *record_object(PyObject *host, const struct hr_value *record)
{
    return dict_of(host, record, NULL);
}
