/* A set of options, which also shows and stops the index build of a call that uses it. */
#include "map.h"

#include <stdatomic.h>

#define TOKENIZER_CAPSULE "headrace.tokenizer"

struct options {
    PyObject base;
    struct hr_options *options; /* Fixed once made, so it is read without the GIL. */
    PyObject *listing;          /* The bytes that options borrows, or NULL. */
    PyObject *tokenizer;        /* Likewise a capsule, or None. */
    PyObject *keychain;         /* Kept alive for the calls that find it by its number. */
    struct map map;
    /* Shared with the thread that builds the index. Each stands alone, and publishes nothing. */
    _Atomic uint64_t done_bytes;
    _Atomic uint64_t total_bytes;
    _Atomic(const char *) activity; /* Static text, or NULL. */
    atomic_bool cancelled;
    /* Edge TOLD, seq_cst: that thread fills stall and sets this; take_stall() reads and clears. */
    atomic_bool has_stall;
    struct hr_error stall;
};

const struct hr_options *options_of(PyObject *object)
{
    return ((struct options *)object)->options;
}

void cancel_options(PyObject *object)
{
    struct options *self = (struct options *)object;
    atomic_store(&self->cancelled, true);
    self->map.is_cancelled = true;
}

static bool note_progress(void *context, const struct hr_progress_info *progress)
{
    struct options *self = context;
    atomic_store(&self->done_bytes, progress->done_bytes);
    atomic_store(&self->total_bytes, progress->total_bytes);
    atomic_store(&self->activity, progress->activity);
    if (progress->stall && !atomic_load(&self->has_stall)) {
        self->stall = *progress->stall;
        atomic_store(&self->has_stall, true);
    }
    return !atomic_load(&self->cancelled);
}

/* Options(((name, value), ...), listing, map, tokenizer, keychain). map is None or as in struct
 * map, tokenizer is None or from load_tokenizer(), and keychain is None or a Keychain. */
static PyObject *options_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *pairs, *listing, *map, *tokenizer, *keychain;
    if (!PyArg_ParseTuple(arguments, "O!SOOO", &PyTuple_Type, &pairs, &listing, &map, &tokenizer,
                          &keychain))
        return NULL;
    void *loaded = tokenizer == Py_None ? NULL : PyCapsule_GetPointer(tokenizer, TOKENIZER_CAPSULE);
    if (tokenizer != Py_None && !loaded)
        return NULL;
    struct options *self = (struct options *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    struct hr_error error;
    enum hr_status status = hr_options_create(&self->options, &error);
    for (Py_ssize_t i = 0; status == HR_OK && i < PyTuple_Size(pairs); i++) {
        const char *name, *value;
        if (!PyArg_Parse(PyTuple_GetItem(pairs, i), "(sy)", &name, &value)) {
            Py_DECREF(&self->base);
            return NULL;
        }
        status = hr_options_set(self->options, name, value, &error);
    }
    if (status == HR_OK && map != Py_None) {
        self->map.host = Py_NewRef(map);
        status = set_map(self->options, &self->map, &error);
    }
    if (status != HR_OK) {
        Py_DECREF(&self->base);
        return raise_error(&error);
    }
    self->keychain = Py_NewRef(keychain);
    if (keychain != Py_None && !set_keychain(self->options, keychain)) {
        Py_DECREF(&self->base);
        return NULL;
    }
    hr_options_set_progress(self->options, note_progress, self);
    self->tokenizer = Py_NewRef(tokenizer);
    hr_options_set_tokenizer(self->options, loaded);
    self->listing = Py_NewRef(listing);
    hr_options_set_listing(self->options,
                           (struct hr_bytes){(const uint8_t *)PyBytes_AsString(listing),
                                             (size_t)PyBytes_Size(listing)});
    return &self->base;
}

static int options_traverse(struct options *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(&self->base));
    Py_VISIT(self->map.host);
    Py_VISIT(self->keychain);
    return 0;
}

static void options_dealloc(struct options *self)
{
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->map.host);
    hr_options_destroy(self->options);
    Py_XDECREF(self->listing);
    Py_XDECREF(self->tokenizer);
    Py_XDECREF(self->keychain);
    free_object(&self->base);
}

static PyObject *options_cancel(PyObject *self, PyObject *Py_UNUSED(unused))
{
    cancel_options(self);
    return Py_NewRef(Py_None);
}

static PyObject *options_progress(PyObject *object, PyObject *Py_UNUSED(unused))
{
    struct options *self = (struct options *)object;
    return Py_BuildValue("zKK", atomic_load(&self->activity),
                         (unsigned long long)atomic_load(&self->done_bytes),
                         (unsigned long long)atomic_load(&self->total_bytes));
}

static PyObject *options_take_stall(PyObject *object, PyObject *Py_UNUSED(unused))
{
    struct options *self = (struct options *)object;
    if (!atomic_load(&self->has_stall))
        return Py_NewRef(Py_None);
    PyObject *message = PyUnicode_FromFormat("%s", self->stall.message);
    atomic_store(&self->has_stall, false);
    return message;
}

static PyObject *options_epoch_length(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct hr_error error;
    uint64_t records, batches;
    PyThreadState *thread = PyEval_SaveThread();
    enum hr_status status = hr_epoch_length(options_of(self), &records, &batches, &error);
    PyEval_RestoreThread(thread);
    return status == HR_OK
               ? Py_BuildValue("KK", (unsigned long long)records, (unsigned long long)batches)
               : raise_error(&error);
}

static PyObject *options_list_shards(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct hr_error error;
    struct hr_bytes listing;
    PyThreadState *thread = PyEval_SaveThread();
    enum hr_status status = hr_listing_create(options_of(self), &listing, &error);
    PyEval_RestoreThread(thread);
    PyObject *bytes = status == HR_OK ? PyBytes_FromStringAndSize((const char *)listing.data,
                                                                  (Py_ssize_t)listing.size)
                                      : raise_error(&error);
    hr_listing_free(listing);
    return bytes;
}

static void release_tokenizer(PyObject *capsule)
{
    hr_tokenizer_release(PyCapsule_GetPointer(capsule, TOKENIZER_CAPSULE));
}

static PyObject *options_load_tokenizer(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct hr_error error;
    struct hr_tokenizer *tokenizer;
    PyThreadState *thread = PyEval_SaveThread();
    enum hr_status status = hr_tokenizer_create(options_of(self), &tokenizer, &error);
    PyEval_RestoreThread(thread);
    if (status != HR_OK)
        return raise_error(&error);
    PyObject *capsule = PyCapsule_New(tokenizer, TOKENIZER_CAPSULE, release_tokenizer);
    if (!capsule)
        hr_tokenizer_release(tokenizer);
    return capsule;
}

PyObject *find_launch(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    struct hr_launch launch;
    enum hr_status status = hr_find_launch(&launch, NULL);
    (void)status; /* What was found before a failure still tells of other processes. */
    return Py_BuildValue("KK", (unsigned long long)launch.rank,
                         (unsigned long long)launch.world_size);
}

PyObject *list_options(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    PyObject *table = PyDict_New();
    const struct hr_option_info *info;
    for (size_t i = 0; table && (info = hr_option_info(i)); i++) {
        if (!set_item(
                table, info->name,
                Py_BuildValue("{ssss}", "default", info->default_value, "alias", info->alias)))
            Py_CLEAR(table);
    }
    return table;
}

static PyMethodDef methods[] = {
    {"cancel", options_cancel, METH_NOARGS, NULL},
    {"progress", options_progress, METH_NOARGS, NULL},
    {"take_stall", options_take_stall, METH_NOARGS, NULL},
    {"epoch_length", options_epoch_length, METH_NOARGS, NULL},
    {"list_shards", options_list_shards, METH_NOARGS, NULL},
    {"load_tokenizer", options_load_tokenizer, METH_NOARGS, NULL},
    {0},
};

PyType_Spec options_spec = {
    .name = "headrace._native.Options",
    .basicsize = sizeof(struct options),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .slots = (PyType_Slot[]){{Py_tp_new, options_new},
                             {Py_tp_dealloc, options_dealloc},
                             {Py_tp_traverse, options_traverse},
                             {Py_tp_methods, methods},
                             {0}},
};
