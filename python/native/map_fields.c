/* Emitting what the function returned. Numbers, strings and lists of ints take no Python code. */
#include "map.h"

#include <string.h>

static bool put(struct output *output, const char *name, struct hr_tensor value)
{
    return (output->status = hr_fields_put(output->fields, name, &value, output->error)) == HR_OK;
}

static bool string_of(PyObject *value, struct hr_bytes *string)
{
    Py_ssize_t size;
    char *data = NULL;
    if (PyUnicode_Check(value))
        data = (char *)PyUnicode_AsUTF8AndSize(value, &size);
    else if (PyBytes_AsStringAndSize(value, &data, &size) != 0)
        return false;
    *string = (struct hr_bytes){(const uint8_t *)data, data ? (size_t)size : 0};
    return data != NULL;
}

static bool int64_of(PyObject *value, int64_t *integer)
{
    int overflow = 1;
    if (PyLong_CheckExact(value))
        *integer = PyLong_AsLongLongAndOverflow(value, &overflow);
    return !overflow;
}

/* False too if the list turns out to hold anything else. A later field of that name replaces it. */
static bool put_integers(struct output *output, const char *name, PyObject *list)
{
    int64_t count = PyList_Size(list);
    if (count && !PyLong_CheckExact(PyList_GetItem(list, 0)))
        return false;
    struct hr_tensor value = {HR_INT64, 1, &count, NULL};
    if ((output->status = hr_fields_reserve(output->fields, name, &value, output->error)) != HR_OK)
        return false;
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!int64_of(PyList_GetItem(list, i), (int64_t *)value.data + i))
            return false;
    }
    return true;
}

static struct hr_bytes *strings_of(PyObject *list)
{
    Py_ssize_t count = PyList_Size(list);
    struct hr_bytes *strings = PyMem_Calloc((size_t)count + 1, sizeof *strings);
    if (!strings)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; strings && i < count; i++) {
        if (!string_of(PyList_GetItem(list, i), &strings[i])) {
            PyMem_Free(strings);
            return NULL;
        }
    }
    return strings;
}

/* See Mapper.flatten() for the four parts. */
static bool put_flattened(struct output *output, const char *name, PyObject *parts)
{
    int type;
    PyObject *items, *shape, *lengths;
    if (!PyArg_ParseTuple(parts, "iOSO", &type, &items, &shape, &lengths))
        return false;
    struct hr_tensor value = {(enum hr_type)type, (uint32_t)(PyBytes_Size(shape) / sizeof(int64_t)),
                              (const int64_t *)PyBytes_AsString(shape), NULL};
    Py_buffer view;
    if (type == HR_BYTES ? !(value.data = strings_of(items))
                         : PyObject_GetBuffer(items, &view, PyBUF_C_CONTIGUOUS) != 0)
        return false;
    if (type != HR_BYTES)
        value.data = view.buf;
    if (lengths == Py_None)
        put(output, name, value);
    else
        output->status = hr_fields_put_steps(
            output->fields, name, &value, (const uint32_t *)PyBytes_AsString(lengths),
            (size_t)PyBytes_Size(lengths) / sizeof(uint32_t), output->error);
    if (type == HR_BYTES)
        PyMem_Free(value.data);
    else
        PyBuffer_Release(&view);
    return output->status == HR_OK;
}

static bool emit_value(struct output *output, const char *name, PyObject *value)
{
    int64_t integer;
    struct hr_bytes string;
    if (value == Py_None)
        return true;
    if (int64_of(value, &integer))
        return put(output, name, (struct hr_tensor){HR_INT64, .data = &integer});
    if (PyFloat_CheckExact(value))
        return put(output, name,
                   (struct hr_tensor){HR_FLOAT64, .data = &(double){PyFloat_AsDouble(value)}});
    if (PyUnicode_Check(value) || PyBytes_Check(value))
        return string_of(value, &string) &&
               put(output, name, (struct hr_tensor){HR_BYTES, .data = &string});
    if (PyList_CheckExact(value) && put_integers(output, name, value))
        return true;
    if (output->status != HR_OK)
        return false;
    PyObject *parts = PyObject_CallMethod(output->host, "flatten", "Oy", value, name);
    bool is_done = parts && put_flattened(output, name, parts);
    Py_XDECREF(parts);
    return is_done;
}

static bool is_wanted(const struct hr_fields *fields, const char *name)
{
    const char *wanted;
    for (size_t i = 0; (wanted = hr_fields_wanted(fields, i)); i++) {
        if (strcmp(wanted, name) == 0)
            return true;
    }
    return false;
}

/* With no values. A message about a missing key lists them, and suggests the nearest. */
static bool emit_other_names(struct output *output, PyObject *record)
{
    PyObject *key;
    for (Py_ssize_t position = 0; PyDict_Next(record, &position, &key, NULL);) {
        const char *name = PyUnicode_Check(key) ? PyUnicode_AsUTF8AndSize(key, NULL) : NULL;
        if (!name)
            PyErr_Clear();
        else if (!is_wanted(output->fields, name) &&
                 !put(output, name, (struct hr_tensor){HR_BOOL, .data = &(bool){false}}))
            return false;
    }
    return true;
}

static bool emit_record(struct output *output, PyObject *record)
{
    if ((output->status = hr_fields_begin(output->fields, output->error)) != HR_OK)
        return false;
    bool lacks_key = false;
    const char *name;
    for (size_t i = 0; (name = hr_fields_wanted(output->fields, i)); i++) {
        PyObject *value = Py_XNewRef(PyDict_GetItemString(record, name));
        if (!value && strchr(name, '.') &&
            !(value = PyObject_CallMethod(output->host, "follow", "Oy", record, name)))
            return false;
        lacks_key |= !value || value == Py_None;
        bool is_done = !value || emit_value(output, name, value);
        Py_XDECREF(value);
        if (!is_done)
            return false;
    }
    return !lacks_key || emit_other_names(output, record);
}

bool emit_result(struct output *output, PyObject *result)
{
    if (result == Py_None)
        return true;
    if (PyDict_CheckExact(result))
        return emit_record(output, result);
    PyObject *records = PyObject_CallMethod(output->host, "records_in", "(O)", result);
    bool is_done = records != NULL;
    for (PyObject *record; is_done && (record = PyIter_Next(records));) {
        is_done = emit_record(output, record);
        Py_DECREF(record);
    }
    is_done &= !PyErr_Occurred();
    Py_XDECREF(records);
    return is_done;
}
