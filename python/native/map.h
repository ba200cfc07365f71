/* A Python function as the pipeline's map. */
#ifndef HR_PYTHON_MAP_H
#define HR_PYTHON_MAP_H

#include "native.h"

struct map {
    PyObject *host; /* A headrace._map.Mapper, which has the function and all that is rare. */
    bool is_cancelled;
};

/* map must outlive every use of the options. */
enum hr_status set_map(struct hr_options *options, struct map *map, struct hr_error *error);

/* ---- map_record.c ---- */

/* The dict that the function is shown. */
PyObject *record_object(PyObject *host, const struct hr_value *record);

/* ---- map_fields.c ---- */

/* Where the function's result goes. */
struct output {
    PyObject *host;
    struct hr_fields *fields;
    enum hr_status status; /* Of the library's calls. */
    struct hr_error *error;
};

/* False if an exception was raised, or else if the status is not HR_OK. */
bool emit_result(struct output *output, PyObject *result);

/* ---- map_random.c ---- */

/* A bit generator, for NumPy's Generator. lock is the one that NumPy asks it for. */
PyObject *random_object(PyObject *lock);

/* Have it draw its next seed from that stream, when it is first used. NULL lets go of the stream.
 */
void lend_stream(PyObject *random, struct hr_random *stream);

/* ---- map_threads.c ---- */

/* At import. */
bool prepare_map_threads(void);

struct interpreter_visit {
    PyThreadState *own; /* NULL if the thread had a state already. */
    PyGILState_STATE earlier;
};

/* Take the GIL on any thread. False if the interpreter is exiting, or there is no memory. */
bool enter_interpreter(struct interpreter_visit *visit);
void leave_interpreter(struct interpreter_visit *visit);

bool maps_are_stopped(void);

/* False if this thread is in a map, or if one was left behind when the interpreter began to exit.
 */
bool may_wait_for_maps(void);

#endif
