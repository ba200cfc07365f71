#include "base/sync/thread.h"

#include <errno.h>
#include <signal.h>

#include "base/error.h"

enum hr_status hr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                               size_t number, size_t count, struct hr_error *error)
{
    /* The thread inherits this mask, so the host's signals never land on it. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(thread, NULL, run, argument);
    bool running = errno == 0;
    if (!running)
        hr_error_set(error, HR_NO_MEMORY, "cannot start thread %zu of %zu: %m; lower threads",
                     number + 1, count);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return running ? HR_OK : HR_NO_MEMORY;
}
