/* Letting the pipeline's threads into the interpreter, and keeping them out once it exits. */
#include "map.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* How long the interpreter's exit waits for maps that are running. */
enum { EXIT_POLLS = 2000, EXIT_POLL_US = 1000 };

static PyInterpreterState *interpreter;

/*
 * Edge GATE, seq_cst: a thread counts itself and then reads is_stopped, and stop_maps() sets that
 * and then reads the count. So no thread asks for the GIL unseen, which during finalization would
 * end or freeze it.
 */
static atomic_uint visitors;
static atomic_bool is_stopped;

static _Thread_local unsigned own_visits;

/* Making or deleting a thread state takes a lock of Python's, which a fork must not inherit. */
static pthread_mutex_t fork_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_for_fork(void)
{
    pthread_mutex_lock(&fork_lock);
}

static void unlock_for_fork(void)
{
    pthread_mutex_unlock(&fork_lock);
}

static void start_child(void)
{
    atomic_store(&visitors, own_visits);
    unlock_for_fork();
}

bool prepare_map_threads(void)
{
    interpreter = PyInterpreterState_Get();
    if (pthread_atfork(lock_for_fork, unlock_for_fork, start_child) == 0)
        return true;
    PyErr_NoMemory();
    return false;
}

static bool take_gil(struct interpreter_visit *visit)
{
    visit->own = NULL;
    if (PyGILState_GetThisThreadState()) {
        visit->earlier = PyGILState_Ensure();
        return true;
    }
    lock_for_fork();
    visit->own = PyThreadState_New(interpreter);
    unlock_for_fork();
    if (visit->own)
        PyEval_RestoreThread(visit->own);
    return visit->own != NULL;
}

bool enter_interpreter(struct interpreter_visit *visit)
{
    atomic_fetch_add(&visitors, 1);
    if (maps_are_stopped() || !take_gil(visit)) {
        atomic_fetch_sub(&visitors, 1);
        return false;
    }
    own_visits++;
    return true;
}

void leave_interpreter(struct interpreter_visit *visit)
{
    if (visit->own) {
        PyThreadState_Clear(visit->own);
        PyEval_SaveThread();
        lock_for_fork();
        PyThreadState_Delete(visit->own);
        unlock_for_fork();
    } else {
        PyGILState_Release(visit->earlier);
    }
    own_visits--;
    atomic_fetch_sub(&visitors, 1);
}

bool maps_are_stopped(void)
{
    return atomic_load(&is_stopped);
}

static bool has_left_maps_behind;

bool may_wait_for_maps(void)
{
    return own_visits == 0 && !has_left_maps_behind;
}

/* For atexit. A map that does not return in time is left behind, as a daemon thread is. */
PyObject *stop_maps(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    if (atomic_exchange(&is_stopped, true))
        return Py_NewRef(Py_None);
    PyThreadState *thread = PyEval_SaveThread();
    unsigned polls = 0;
    for (; polls < EXIT_POLLS && atomic_load(&visitors); polls++)
        usleep(EXIT_POLL_US);
    PyEval_RestoreThread(thread);
    has_left_maps_behind = polls == EXIT_POLLS;
    return Py_NewRef(Py_None);
}
