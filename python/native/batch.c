/* Batches as NumPy arrays. An array's base is a span, which keeps the batch's capsule alive. */
#include "native.h"

#include <unistd.h>

struct span {
    PyObject base;
    PyObject *owner;
    void *data;
    Py_ssize_t size;
};

static PyObject *make_span(PyObject *owner, void *data, Py_ssize_t size)
{
    /* Given NULL, NumPy would allocate. Other frameworks check alignment even with no items. */
    static _Alignas(64) char nothing;
    struct span *span = PyObject_New(struct span, native.span_type);
    if (!span)
        return NULL;
    span->owner = Py_NewRef(owner);
    span->data = size ? data : &nothing;
    span->size = size;
    return &span->base;
}

static int span_get_buffer(struct span *self, Py_buffer *view, int flags)
{
    return PyBuffer_FillInfo(view, &self->base, self->data, self->size, false, flags);
}

static void span_dealloc(struct span *self)
{
    Py_DECREF(self->owner);
    free_object(&self->base);
}

PyType_Spec span_spec = {
    .name = "headrace._native.Span",
    .basicsize = sizeof(struct span),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots =
        (PyType_Slot[]){{Py_bf_getbuffer, span_get_buffer}, {Py_tp_dealloc, span_dealloc}, {0}},
};

/* Steals the reference to item. If that is NULL, so is *tuple afterwards. */
static void fill_tuple(PyObject **tuple, size_t index, PyObject *item)
{
    if (!item || PyTuple_SetItem(*tuple, (Py_ssize_t)index, item) != 0)
        Py_CLEAR(*tuple);
}

static PyObject *make_array(PyObject *owner, const struct hr_tensor *tensor)
{
    Py_ssize_t size = (Py_ssize_t)hr_type_size(tensor->type);
    PyObject *shape = PyTuple_New(tensor->rank);
    for (uint32_t axis = 0; shape && axis < tensor->rank; axis++) {
        size *= tensor->shape[axis];
        fill_tuple(&shape, axis, PyLong_FromLongLong(tensor->shape[axis]));
    }
    PyObject *span = shape ? make_span(owner, tensor->data, size) : NULL;
    PyObject *dtype = native.dtypes[tensor->type];
    PyObject *array =
        span ? PyObject_CallFunctionObjArgs(native.ndarray, shape, dtype, span, NULL) : NULL;
    Py_XDECREF(span);
    Py_XDECREF(shape);
    return array;
}

static PyObject *make_column(PyObject *owner, const struct hr_column *column, PyObject *wrap)
{
    /* Only max_seqlen has no dimension. Attention kernels take it as an int, on the host. */
    if (column->type == HR_INT32 && column->values.rank == 0)
        return PyLong_FromLong(*(const int32_t *)column->values.data);
    if (column->type != HR_BYTES && column->ragged_rank == 0)
        return make_array(owner, &column->values);
    PyObject *parts = PyTuple_New(2 + (Py_ssize_t)column->ragged_rank);
    if (parts)
        fill_tuple(&parts, 0, PyBool_FromLong(column->type == HR_BYTES));
    if (parts)
        fill_tuple(&parts, 1, make_array(owner, &column->values));
    for (uint32_t level = 0; parts && level < column->ragged_rank; level++)
        fill_tuple(&parts, 2 + (size_t)level, make_array(owner, &column->offsets[level]));
    PyObject *wrapped = parts ? PyObject_CallObject(wrap, parts) : NULL;
    Py_XDECREF(parts);
    return wrapped;
}

/* The capsule's context. It is compared, never followed. */
static void *this_process(void)
{
    return (void *)(intptr_t)getpid(); /* NOLINT(performance-no-int-to-ptr) */
}

static void release_batch(PyObject *capsule)
{
    /* In a forked child, the pools are frozen in mid-work. */
    if (PyCapsule_GetContext(capsule) == this_process())
        hr_batch_release(PyCapsule_GetPointer(capsule, NULL));
}

PyObject *batch_object(struct hr_batch *batch, PyObject *names, PyObject *wrap)
{
    PyObject *owner = PyCapsule_New(batch, NULL, release_batch);
    if (!owner) {
        hr_batch_release(batch);
        return NULL;
    }
    PyCapsule_SetContext(owner, this_process());
    const struct hr_batch_info *info = hr_batch_info(batch);
    PyObject *columns = PyDict_New();
    for (size_t i = 0; columns && i < info->column_count; i++) {
        PyObject *column = make_column(owner, &info->columns[i], wrap);
        if (!column || PyDict_SetItem(columns, PyTuple_GetItem(names, (Py_ssize_t)i), column) != 0)
            Py_CLEAR(columns);
        Py_XDECREF(column);
    }
    Py_DECREF(owner);
    return columns;
}

PyObject *column_names(const struct hr_pipeline *pipeline)
{
    size_t count;
    const struct hr_column *columns = hr_pipeline_columns(pipeline, &count);
    PyObject *names = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; names && i < count; i++)
        fill_tuple(&names, i, text_object(columns[i].name));
    return names;
}

/* view_memory(owner, address, size) */
PyObject *view_memory(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *owner, *address;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "OO!n", &owner, &PyLong_Type, &address, &size))
        return NULL;
    PyObject *span = make_span(owner, PyLong_AsVoidPtr(address), size);
    PyObject *view = span ? PyMemoryView_FromObject(span) : NULL;
    Py_XDECREF(span);
    return view;
}

/* A flat list of bytes, from a contiguous array of struct hr_bytes. */
PyObject *copy_strings(PyObject *Py_UNUSED(module), PyObject *references)
{
    Py_buffer view;
    if (PyObject_GetBuffer(references, &view, PyBUF_SIMPLE) != 0)
        return NULL;
    const struct hr_bytes *strings = view.buf;
    Py_ssize_t count = view.len / (Py_ssize_t)sizeof *strings;
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; list && i < count; i++) {
        PyObject *copy =
            PyBytes_FromStringAndSize((const char *)strings[i].data, (Py_ssize_t)strings[i].size);
        if (!copy || PyList_SetItem(list, i, copy) != 0)
            Py_CLEAR(list);
    }
    PyBuffer_Release(&view);
    return list;
}
