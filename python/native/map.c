/* The map's calls. A thread takes the GIL once for a run of records. */
#include "map.h"

#include <stdio.h>

struct run {
    bool has_entered;
    struct interpreter_visit visit;
    PyObject *function;
    PyObject *random, *generator; /* They serve one record after another, unless one keeps them. */
};

/* A map may itself read from a loader, so a thread's runs can nest. */
enum { RUNS_MAX = 8 };
static _Thread_local struct run runs[RUNS_MAX];
static _Thread_local unsigned run_count;

static void enter(void *context)
{
    (void)context;
    if (run_count++ >= RUNS_MAX)
        return;
    struct run *run = &runs[run_count - 1];
    *run = (struct run){0};
    run->has_entered = enter_interpreter(&run->visit);
}

static void leave(void *context)
{
    (void)context;
    struct run *run = run_count <= RUNS_MAX ? &runs[run_count - 1] : NULL;
    if (run && run->has_entered) {
        Py_XDECREF(run->function);
        Py_XDECREF(run->random);
        Py_XDECREF(run->generator);
        leave_interpreter(&run->visit);
    }
    run_count--;
}

static bool prepare(struct run *run, PyObject *host)
{
    if (!run->function && !(run->function = PyObject_GetAttrString(host, "function")))
        return false;
    if (run->generator && Py_REFCNT(run->generator) == 1 && Py_REFCNT(run->random) == 2)
        return true;
    Py_CLEAR(run->generator);
    Py_CLEAR(run->random);
    PyObject *lock = PyObject_CallMethod(host, "make_lock", NULL);
    run->random = lock ? random_object(lock) : NULL;
    Py_XDECREF(lock);
    if (run->random)
        run->generator = PyObject_CallMethod(host, "make_generator", "O", run->random);
    return run->generator != NULL;
}

/* The result may be a generator, which draws while it is emitted. */
static bool call(struct run *run, const struct hr_record_info *info, struct hr_random *stream,
                 struct output *output)
{
    PyObject *record =
        prepare(run, output->host) ? record_object(output->host, &info->value) : NULL;
    if (!record)
        return false;
    lend_stream(run->random, stream);
    PyObject *result = PyObject_CallFunctionObjArgs(run->function, record, run->generator, NULL);
    bool is_done = result && emit_result(output, result);
    lend_stream(run->random, NULL);
    Py_XDECREF(result);
    Py_DECREF(record);
    return is_done;
}

static enum hr_status fail(struct hr_error *error, enum hr_status status, const char *message)
{
    (void)snprintf(error->message, sizeof error->message, "%s", message);
    return status;
}

/* Hand the exception to the host, which keeps it for the consumer and gives a status for it. */
static enum hr_status report(PyObject *host, uint64_t record, struct hr_error *error)
{
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback)
        PyException_SetTraceback(exception, traceback);
    PyObject *verdict =
        PyObject_CallMethod(host, "keep", "OK", exception, (unsigned long long)record);
    int status;
    const char *message;
    if (!verdict || !PyArg_ParseTuple(verdict, "iy", &status, &message)) {
        PyErr_Clear();
        status = HR_INVALID;
        message = "the map raised an exception that cannot be described";
    }
    fail(error, (enum hr_status)status, message);
    Py_XDECREF(verdict);
    Py_XDECREF(type);
    Py_XDECREF(exception);
    Py_XDECREF(traceback);
    return (enum hr_status)status;
}

static enum hr_status map_record(void *context, const struct hr_record_info *info,
                                 struct hr_random *stream, struct hr_fields *fields,
                                 struct hr_error *error)
{
    const struct map *map = context;
    if (run_count > RUNS_MAX)
        return fail(error, HR_LIMIT, "maps that read from loaders are nested too deeply");
    struct run *run = &runs[run_count - 1];
    if (maps_are_stopped())
        return fail(error, HR_CANCELLED, "the map cannot run, since Python is exiting");
    if (!run->has_entered)
        return fail(error, HR_NO_MEMORY, "there is no memory for the map's thread state");
    if (map->is_cancelled)
        return fail(error, HR_CANCELLED, "the pipeline is closed");
    struct output output = {map->host, fields, HR_OK, error};
    if (call(run, info, stream, &output) || !PyErr_Occurred())
        return output.status;
    return report(map->host, info->record, error);
}

enum hr_status set_map(struct hr_options *options, struct map *map, struct hr_error *error)
{
    hr_options_set_map_hooks(options, enter, leave);
    return hr_options_set_map(options, map_record, map, error);
}
