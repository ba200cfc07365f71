/*
 * The extension module headrace._native: the public C API, as objects that are safe to misuse.
 * Policy lives in Python. Unless a comment says otherwise, the GIL guards every field.
 */
#ifndef HR_PYTHON_NATIVE_H
#define HR_PYTHON_NATIVE_H

/* Python 3.11 is the first whose stable ABI has the buffer protocol. */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <headrace.h>

/* Made at import, and kept for the life of the process. */
struct native {
    PyTypeObject *options_type;
    PyTypeObject *pipeline_type;
    PyTypeObject *random_type;
    PyTypeObject *span_type;
    PyTypeObject *writer_type;
    PyObject *make_error;
    PyObject *ndarray;
    PyObject *dtypes[HR_BYTES + 1];
};

extern struct native native;
extern PyType_Spec options_spec, pipeline_spec, random_spec, span_spec, writer_spec;

/* The exception that stands for an error. */
PyObject *error_object(const struct hr_error *error);

/* Raise that exception, and return NULL. */
PyObject *raise_error(const struct hr_error *error);

/* UTF-8 of any quality as a str, or NULL as None. */
PyObject *text_object(const char *text);

/* Steals the reference to value, which is NULL if making it failed. */
bool set_item(PyObject *dict, const char *key, PyObject *value);

/* The last step of a deallocator. */
void free_object(PyObject *object);

/* Borrowed from an Options object. */
const struct hr_options *options_of(PyObject *object);

/* Make an Options object's map fail at once from now on, and stop any index build. */
void cancel_options(PyObject *object);

/* Have the options ask a Keychain for credentials. False if an exception was raised. */
bool set_keychain(struct hr_options *options, PyObject *keychain);

/* The columns' names, as a tuple. */
PyObject *column_names(const struct hr_pipeline *pipeline);

/*
 * A dict of the batch's columns, which share in owning it. It is released on failure. A column
 * that is not one array of numbers is wrap(is_bytes, values, *offsets).
 */
PyObject *batch_object(struct hr_batch *batch, PyObject *names, PyObject *wrap);

PyObject *stats_object(const struct hr_pipeline *pipeline);

/* Functions of the module. */
PyObject *list_options(PyObject *module, PyObject *unused);
PyObject *find_launch(PyObject *module, PyObject *unused);
PyObject *stop_maps(PyObject *module, PyObject *unused);
PyObject *view_memory(PyObject *module, PyObject *arguments);
PyObject *copy_strings(PyObject *module, PyObject *references);
PyObject *inspect_shards(PyObject *module, PyObject *arguments);

#endif
