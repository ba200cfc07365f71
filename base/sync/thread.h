/* Starting a thread as a good guest. */
#ifndef HR_BASE_SYNC_THREAD_H
#define HR_BASE_SYNC_THREAD_H

#include <headrace.h>
#include <pthread.h>

/* The host's signals never land on it. number and count are for the message. */
HR_MUST_CHECK enum hr_status hr_thread_start(pthread_t *thread, void *(*run)(void *),
                                             void *argument, size_t number, size_t count,
                                             struct hr_error *error);

#endif
