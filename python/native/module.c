#include "map.h"

#include <string.h>

struct native native;

PyObject *text_object(const char *text)
{
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape")
                : Py_NewRef(Py_None);
}

PyObject *error_object(const struct hr_error *error)
{
    return PyObject_CallFunction(native.make_error, "iyyLL", (int)error->status, error->message,
                                 error->shard, (long long)error->record, (long long)error->offset);
}

PyObject *raise_error(const struct hr_error *error)
{
    PyObject *exception = error_object(error);
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

bool set_item(PyObject *dict, const char *key, PyObject *value)
{
    bool done = value && PyDict_SetItemString(dict, key, value) == 0;
    Py_XDECREF(value);
    return done;
}

void free_object(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);
    (PyType_GetFlags(type) & Py_TPFLAGS_HAVE_GC ? PyObject_GC_Del : PyObject_Free)(object);
    Py_DECREF(type);
}

static bool import_name(const char *module_name, const char *name, PyObject **object)
{
    PyObject *module = PyImport_ImportModule(module_name);
    *object = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return *object != NULL;
}

static bool make_dtypes(PyObject *module)
{
    PyObject *dtype;
    if (!import_name("numpy", "dtype", &dtype))
        return false;
    bool made = true;
    for (enum hr_type type = HR_BOOL; made && type <= HR_BYTES; type++) {
        native.dtypes[type] =
            type == HR_BYTES
                ? PyObject_CallFunction(dtype, "[(ss)(ss)]", "address", "uintp", "size", "uintp")
                : PyObject_CallFunction(dtype, "s", hr_type_name(type));
        made = native.dtypes[type] != NULL;
    }
    Py_DECREF(dtype);
    return made && PyModule_AddObjectRef(module, "REFERENCE", native.dtypes[HR_BYTES]) == 0;
}

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
    *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyModule_AddType(module, *type) == 0;
}

static PyMethodDef functions[] = {
    {"list_options", list_options, METH_NOARGS, NULL},
    {"find_launch", find_launch, METH_NOARGS, NULL},
    {"stop_maps", stop_maps, METH_NOARGS, NULL},
    {"view_memory", view_memory, METH_VARARGS, NULL},
    {"copy_strings", copy_strings, METH_O, NULL},
    {"inspect_shards", inspect_shards, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "headrace._native",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module && import_name("headrace._errors", "make_error", &native.make_error) &&
        import_name("numpy", "ndarray", &native.ndarray) && make_dtypes(module) &&
        add_type(module, &options_spec, &native.options_type) &&
        add_type(module, &pipeline_spec, &native.pipeline_type) &&
        add_type(module, &random_spec, &native.random_type) && prepare_map_threads() &&
        add_type(module, &span_spec, &native.span_type) &&
        add_type(module, &writer_spec, &native.writer_type) &&
        PyModule_AddStringConstant(module, "VERSION", hr_version()) == 0)
        return module;
    Py_XDECREF(module);
    return NULL;
}
