#include "ops/queues/waiters.h"

#include "base/clock.h"

void hr_line_join(struct hr_line *line, struct hr_waiter *waiter)
{
    TAILQ_INSERT_TAIL(line, waiter, link);
}

void hr_line_leave(struct hr_line *line, struct hr_waiter *waiter)
{
    TAILQ_REMOVE(line, waiter, link);
}

void hr_line_finish(struct hr_line *line, struct hr_waiter *waiter, enum hr_status status)
{
    hr_line_leave(line, waiter);
    waiter->finished = true;
    waiter->status = status;
    /* The waiter needs the lock in order to return, so its stack outlasts this. */
    hr_event_notify(&waiter->event, 1);
}

void hr_sleep_unlocked(struct hr_event *event, pthread_mutex_t *lock, uint64_t deadline_ns)
{
    uint32_t seen = hr_event_read(event);
    pthread_mutex_unlock(lock);
    hr_event_wait(event, seen, deadline_ns);
    pthread_mutex_lock(lock);
}

enum hr_status hr_line_wait(struct hr_line *line, struct hr_waiter *waiter, pthread_mutex_t *lock,
                            uint64_t timeout_ns)
{
    if (waiter->finished)
        return waiter->status;
    uint64_t deadline_ns = hr_deadline_ns(timeout_ns);
    while (!waiter->finished && hr_now_ns() < deadline_ns)
        hr_sleep_unlocked(&waiter->event, lock, deadline_ns);
    if (waiter->finished)
        return waiter->status;
    hr_line_leave(line, waiter);
    return HR_TIMEOUT;
}
