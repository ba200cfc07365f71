/*
 * Calls that wait in line under a lock.
 *
 * Whoever changes an object also does the work of the waiters that can now go ahead, and wakes
 * them only once they are finished. So nobody jumps the line, and nobody wakes in vain.
 */
#ifndef HR_OPS_QUEUES_WAITERS_H
#define HR_OPS_QUEUES_WAITERS_H

#include <headrace.h>
#include <pthread.h>
#include <sys/queue.h>

#include "base/sync/event.h"

/* The first member of a call's own struct, on its stack. Starts zeroed. */
struct hr_waiter {
    TAILQ_ENTRY(hr_waiter) link;
    struct hr_event event;
    bool finished;
    enum hr_status status;
};

TAILQ_HEAD(hr_line, hr_waiter);

/* A lock that spins a little before it sleeps, because it is only ever held briefly. */
#define HR_BRIEF_LOCK PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP

/* The lock is held for all of these. */
void hr_line_join(struct hr_line *line, struct hr_waiter *waiter);
void hr_line_leave(struct hr_line *line, struct hr_waiter *waiter);
void hr_line_finish(struct hr_line *line, struct hr_waiter *waiter, enum hr_status status);

/* The status that it was finished with; or HR_TIMEOUT, and it has left the line. */
enum hr_status hr_line_wait(struct hr_line *line, struct hr_waiter *waiter, pthread_mutex_t *lock,
                            uint64_t timeout_ns);

/* Let go of the lock until the event is notified or the deadline passes, or for no reason. */
void hr_sleep_unlocked(struct hr_event *event, pthread_mutex_t *lock, uint64_t deadline_ns);

#endif
