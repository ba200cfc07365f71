/* A pipeline that any thread may close at any time. Its position and statistics outlive it. */
#include "map.h"

#include <stdlib.h>
#include <unistd.h>

/* Signal handlers run between waits of this length. */
#define WAIT_SLICE_NS 20000000
/* A stalled read is named after this long, and again each time that the wait doubles. */
#define STALL_WARNING_NS 5000000000

struct pipeline {
    PyObject base;
    struct hr_pipeline *pipeline; /* NULL once it is closed. */
    pid_t process;
    unsigned calls; /* Of next(), in progress. The last to return finishes a close. */
    bool closing;
    PyObject *options; /* Its threads call their map. */
    PyObject *names;
    PyObject *wrap;
    PyObject *last_stats;
    PyObject *last_position;
};

/* Pipeline(options, wrap); see batch_object() for wrap. */
static PyObject *pipeline_new(PyTypeObject *type, PyObject *arguments,
                              PyObject *Py_UNUSED(keywords))
{
    PyObject *options, *wrap;
    if (!PyArg_ParseTuple(arguments, "O!O", native.options_type, &options, &wrap))
        return NULL;
    struct pipeline *self = (struct pipeline *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->process = getpid();
    self->options = Py_NewRef(options);
    self->wrap = Py_NewRef(wrap);

    struct hr_error error;
    PyThreadState *thread = PyEval_SaveThread();
    enum hr_status status = hr_pipeline_open(options_of(options), &self->pipeline, &error);
    PyEval_RestoreThread(thread);
    self->names = status == HR_OK ? column_names(self->pipeline) : raise_error(&error);
    if (self->names)
        return &self->base;
    Py_DECREF(&self->base);
    return NULL;
}

static void close_pipeline(struct hr_pipeline *pipeline)
{
    PyThreadState *thread = PyEval_SaveThread();
    hr_pipeline_close(pipeline);
    PyEval_RestoreThread(thread);
}

/* A pipeline that has been cancelled, and whose threads are yet to be joined. */
struct remains {
    struct hr_pipeline *pipeline;
    PyObject *options;
};

static int close_remains(void *opaque)
{
    struct remains *remains = opaque;
    if (may_wait_for_maps()) {
        close_pipeline(remains->pipeline);
        Py_DECREF(remains->options);
    }
    free(remains);
    return 0;
}

/*
 * The collector, or the map itself, may close a pipeline on one of its own threads, which cannot
 * join itself. The main thread then does. If that fails, the cancelled pipeline is leaked.
 */
static void free_pipeline(struct pipeline *self)
{
    struct hr_pipeline *pipeline = self->pipeline;
    if (!pipeline)
        return;
    self->pipeline = NULL;
    cancel_options(self->options);
    if (may_wait_for_maps()) {
        close_pipeline(pipeline);
        return;
    }
    hr_pipeline_cancel(pipeline);
    Py_INCREF(self->options);
    struct remains *remains = malloc(sizeof *remains);
    if (!remains)
        return;
    *remains = (struct remains){pipeline, self->options};
    if (Py_AddPendingCall(close_remains, remains) != 0)
        free(remains);
}

/* A map often refers to its loader. The collector calls this before it breaks that cycle. */
static void pipeline_finalize(struct pipeline *self)
{
    cancel_options(self->options);
}

static int pipeline_traverse(struct pipeline *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(&self->base));
    Py_VISIT(self->options);
    return 0;
}

static void pipeline_dealloc(struct pipeline *self)
{
    PyObject_GC_UnTrack(self);
    free_pipeline(self);
    Py_XDECREF(self->options);
    Py_XDECREF(self->names);
    Py_XDECREF(self->wrap);
    Py_XDECREF(self->last_stats);
    Py_XDECREF(self->last_position);
    free_object(&self->base);
}

/* A consumer that has let go of the GIL may lengthen it between two tries. */
static PyObject *position_object(struct hr_pipeline *pipeline)
{
    for (size_t capacity = HR_POSITION_BYTES;;) {
        char *text = PyMem_Malloc(capacity);
        if (!text)
            return PyErr_NoMemory();
        size_t size = hr_pipeline_position(pipeline, text, capacity);
        PyObject *position = size < capacity ? text_object(text) : NULL;
        PyMem_Free(text);
        if (size < capacity)
            return position;
        capacity = size + 1;
    }
}

/* Without memory for the position it stays open, cancelled, until it is deallocated. */
static void finish_closing(struct pipeline *self)
{
    if (!self->closing || self->calls > 0 || !self->pipeline)
        return;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    self->last_position = position_object(self->pipeline);
    PyErr_Restore(type, value, traceback);
    if (self->last_position)
        free_pipeline(self);
}

/* HR_TIMEOUT means that a signal handler or a warning raised an exception. */
static enum hr_status wait_for_batch(struct pipeline *self, struct hr_batch **batch,
                                     struct hr_error *error)
{
    /* Getting the GIL back can take milliseconds, so it is kept if a batch is ready. */
    enum hr_status status = hr_pipeline_next(self->pipeline, 0, batch, error);
    uint64_t warning_ns = STALL_WARNING_NS;
    for (uint64_t waited_ns = 0; status == HR_TIMEOUT && PyErr_CheckSignals() == 0;
         waited_ns += WAIT_SLICE_NS) {
        if (waited_ns >= warning_ns && *error->shard) {
            if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "still waiting: %s", error->message) < 0)
                break;
            warning_ns = 2 * waited_ns;
        }
        PyThreadState *thread = PyEval_SaveThread();
        status = hr_pipeline_next(self->pipeline, WAIT_SLICE_NS, batch, error);
        PyEval_RestoreThread(thread);
    }
    return status;
}

/* (columns, seed), or None at the end. */
static PyObject *pipeline_next(PyObject *object, PyObject *Py_UNUSED(unused))
{
    static const struct hr_error closed = {HR_CANCELLED, -1, -1, "", "the pipeline is closed"};
    struct pipeline *self = (struct pipeline *)object;
    if (self->closing)
        return raise_error(&closed);
    struct hr_batch *batch;
    struct hr_error error;
    self->calls++;
    enum hr_status status = wait_for_batch(self, &batch, &error);
    self->calls--;
    finish_closing(self);

    if (status == HR_END)
        return Py_NewRef(Py_None);
    if (status != HR_OK)
        return status == HR_TIMEOUT ? NULL : raise_error(&error);
    unsigned long long seed = hr_batch_info(batch)->seed;
    return Py_BuildValue("NK", batch_object(batch, self->names, self->wrap), seed);
}

static PyObject *pipeline_position(PyObject *object, PyObject *Py_UNUSED(unused))
{
    struct pipeline *self = (struct pipeline *)object;
    return self->pipeline ? position_object(self->pipeline) : Py_NewRef(self->last_position);
}

/* None in a forked child, unless it was closed before the fork. */
static PyObject *pipeline_stats(PyObject *object, PyObject *Py_UNUSED(unused))
{
    struct pipeline *self = (struct pipeline *)object;
    if (self->last_stats)
        return PyDict_Copy(self->last_stats);
    return self->pipeline && self->process == getpid() ? stats_object(self->pipeline)
                                                       : Py_NewRef(Py_None);
}

static PyObject *pipeline_take_skipped(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct hr_error skipped;
    return hr_pipeline_take_skipped(((struct pipeline *)self)->pipeline, &skipped)
               ? error_object(&skipped)
               : Py_NewRef(Py_None);
}

static PyObject *pipeline_take_warning(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct hr_error warning;
    return hr_pipeline_take_warning(((struct pipeline *)self)->pipeline, &warning)
               ? PyUnicode_FromFormat("%s", warning.message)
               : Py_NewRef(Py_None);
}

static PyObject *pipeline_close(PyObject *object, PyObject *Py_UNUSED(unused))
{
    struct pipeline *self = (struct pipeline *)object;
    if (self->closing)
        return Py_NewRef(Py_None);
    self->closing = true;
    hr_pipeline_cancel(self->pipeline);
    cancel_options(self->options);
    if (self->process == getpid())
        self->last_stats = stats_object(self->pipeline);
    finish_closing(self);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"next", pipeline_next, METH_NOARGS, NULL},
    {"position", pipeline_position, METH_NOARGS, NULL},
    {"stats", pipeline_stats, METH_NOARGS, NULL},
    {"take_skipped", pipeline_take_skipped, METH_NOARGS, NULL},
    {"take_warning", pipeline_take_warning, METH_NOARGS, NULL},
    {"close", pipeline_close, METH_NOARGS, NULL},
    {0},
};

PyType_Spec pipeline_spec = {
    .name = "headrace._native.Pipeline",
    .basicsize = sizeof(struct pipeline),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .slots = (PyType_Slot[]){{Py_tp_new, pipeline_new},
                             {Py_tp_dealloc, pipeline_dealloc},
                             {Py_tp_finalize, pipeline_finalize},
                             {Py_tp_traverse, pipeline_traverse},
                             {Py_tp_methods, methods},
                             {0}},
};
