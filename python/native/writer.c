/* A shard being written. The Python layer lets one thread in at a time. */
#include "native.h"

#include <unistd.h>

struct writer {
    PyObject base;
    struct hr_writer *writer; /* NULL once it is closed. */
    pid_t process;
};

/* Room for one record's features. Each tensor has a size, and a view of its items if numeric. */
struct example {
    struct hr_feature *features;
    struct hr_tensor *tensors;
    struct holding {
        int64_t count;
        Py_buffer view;
        struct hr_bytes *strings;
    } * holdings;
    size_t tensor_count;
    size_t tensor_capacity;
};

static PyObject *none_or_raise(enum hr_status status, const struct hr_error *error)
{
    return status == HR_OK ? Py_NewRef(Py_None) : raise_error(error);
}

/* Writer(path, compression) */
static PyObject *writer_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    const char *path, *compression;
    if (!PyArg_ParseTuple(arguments, "yz", &path, &compression))
        return NULL;
    struct writer *self = (struct writer *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->process = getpid();
    struct hr_error error;
    PyThreadState *thread = PyEval_SaveThread();
    enum hr_status status = hr_writer_open(path, compression, &self->writer, &error);
    PyEval_RestoreThread(thread);
    if (status == HR_OK)
        return &self->base;
    Py_DECREF(&self->base);
    return raise_error(&error);
}

static void close_writer(struct writer *self)
{
    /* A forked child must not remove the file that its parent is writing. */
    if (self->process == getpid())
        hr_writer_destroy(self->writer);
    self->writer = NULL;
}

static void writer_dealloc(struct writer *self)
{
    close_writer(self);
    free_object(&self->base);
}

/* NULL, with an exception, if it may not be used. */
static struct hr_writer *usable(PyObject *object)
{
    struct writer *self = (struct writer *)object;
    if (self->writer && self->process == getpid())
        return self->writer;
    PyErr_SetString(PyExc_ValueError, self->writer
                                          ? "the writer was opened before fork(); open another here"
                                          : "the writer is closed");
    return NULL;
}

static PyObject *writer_write(PyObject *self, PyObject *record)
{
    struct hr_writer *writer = usable(self);
    Py_buffer view;
    if (!writer || PyObject_GetBuffer(record, &view, PyBUF_SIMPLE) != 0)
        return NULL;
    struct hr_error error;
    PyThreadState *thread = PyEval_SaveThread();
    enum hr_status status = hr_writer_write(writer, view.buf, (size_t)view.len, &error);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&view);
    return none_or_raise(status, &error);
}

static bool borrow_bytes(PyObject *object, struct hr_bytes *bytes)
{
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(object, &data, &size) != 0)
        return false;
    *bytes = (struct hr_bytes){(const uint8_t *)data, (size_t)size};
    return true;
}

static bool hold_strings(PyObject *strings, struct holding *holding, struct hr_tensor *tensor)
{
    holding->count = PyTuple_Size(strings);
    holding->strings = PyMem_Calloc((size_t)holding->count, sizeof *holding->strings);
    if (!holding->strings) {
        PyErr_NoMemory();
        return false;
    }
    *tensor = (struct hr_tensor){HR_BYTES, 1, &holding->count, holding->strings};
    for (Py_ssize_t i = 0; i < holding->count; i++) {
        if (!borrow_bytes(PyTuple_GetItem(strings, i), &holding->strings[i]))
            return false;
    }
    return true;
}

/* values is a tuple of bytes, or a contiguous array of int64 or float32. */
static bool add_tensor(struct example *example, PyObject *values)
{
    if (example->tensor_count == example->tensor_capacity) {
        PyErr_SetString(PyExc_SystemError, "there are more tensors than were counted");
        return false;
    }
    struct holding *holding = &example->holdings[example->tensor_count];
    struct hr_tensor *tensor = &example->tensors[example->tensor_count++];
    if (PyTuple_Check(values))
        return hold_strings(values, holding, tensor);
    if (PyObject_GetBuffer(values, &holding->view, PyBUF_FORMAT | PyBUF_C_CONTIGUOUS) != 0)
        return false;
    enum hr_type type = holding->view.itemsize == sizeof(float) ? HR_FLOAT32 : HR_INT64;
    holding->count = holding->view.len / (Py_ssize_t)hr_type_size(type);
    *tensor = (struct hr_tensor){type, 1, &holding->count, holding->view.buf};
    return true;
}

/* described is (name, is_list, tuple of values). */
static bool add_feature(struct example *example, struct hr_feature *feature, PyObject *described)
{
    PyObject *name, *steps;
    int is_list;
    if (!PyArg_ParseTuple(described, "SpO!", &name, &is_list, &PyTuple_Type, &steps))
        return false;
    feature->is_list = is_list;
    feature->count = (size_t)PyTuple_Size(steps);
    feature->values = &example->tensors[example->tensor_count];
    bool added = borrow_bytes(name, &feature->name);
    for (size_t i = 0; added && i < feature->count; i++)
        added = add_tensor(example, PyTuple_GetItem(steps, (Py_ssize_t)i));
    return added;
}

static bool fill_example(struct example *example, PyObject *features, size_t count)
{
    example->features = PyMem_Calloc(count, sizeof *example->features);
    example->tensors = PyMem_Calloc(example->tensor_capacity, sizeof *example->tensors);
    example->holdings = PyMem_Calloc(example->tensor_capacity, sizeof *example->holdings);
    bool filled = example->features && example->tensors && example->holdings;
    if (!filled)
        PyErr_NoMemory();
    for (size_t i = 0; filled && i < count; i++)
        filled =
            add_feature(example, &example->features[i], PyTuple_GetItem(features, (Py_ssize_t)i));
    return filled;
}

static void free_example(struct example *example)
{
    for (size_t i = 0; i < example->tensor_count; i++) {
        PyBuffer_Release(&example->holdings[i].view);
        PyMem_Free(example->holdings[i].strings);
    }
    PyMem_Free(example->holdings);
    PyMem_Free(example->tensors);
    PyMem_Free(example->features);
}

/* write_example(tuple of features, how many tensors they have) */
static PyObject *writer_write_example(PyObject *self, PyObject *arguments)
{
    struct hr_writer *writer = usable(self);
    PyObject *features, *result = NULL;
    Py_ssize_t tensors;
    if (!writer || !PyArg_ParseTuple(arguments, "O!n", &PyTuple_Type, &features, &tensors))
        return NULL;
    size_t count = (size_t)PyTuple_Size(features);
    struct example example = {.tensor_capacity = (size_t)tensors};
    if (fill_example(&example, features, count)) {
        struct hr_error error;
        PyThreadState *thread = PyEval_SaveThread();
        enum hr_status status = hr_writer_write_example(writer, example.features, count, &error);
        PyEval_RestoreThread(thread);
        result = none_or_raise(status, &error);
    }
    free_example(&example);
    return result;
}

static PyObject *writer_size(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct hr_writer *writer = usable(self);
    return writer ? PyLong_FromUnsignedLongLong(hr_writer_size(writer)) : NULL;
}

static PyObject *writer_commit(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct hr_writer *writer = usable(self);
    if (!writer)
        return NULL;
    struct hr_error error;
    PyThreadState *thread = PyEval_SaveThread();
    enum hr_status status = hr_writer_commit(writer, &error);
    PyEval_RestoreThread(thread);
    return none_or_raise(status, &error);
}

static PyObject *writer_close(PyObject *self, PyObject *Py_UNUSED(unused))
{
    close_writer((struct writer *)self);
    return Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"write", writer_write, METH_O, NULL},
    {"write_example", writer_write_example, METH_VARARGS, NULL},
    {"size", writer_size, METH_NOARGS, NULL},
    {"commit", writer_commit, METH_NOARGS, NULL},
    {"close", writer_close, METH_NOARGS, NULL},
    {0},
};

PyType_Spec writer_spec = {
    .name = "headrace._native.Writer",
    .basicsize = sizeof(struct writer),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = (PyType_Slot[]){{Py_tp_new, writer_new},
                             {Py_tp_dealloc, writer_dealloc},
                             {Py_tp_methods, methods},
                             {0}},
};
