#include "base/sync/event.h"

#include <errno.h>
#include <headrace.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/*
 * Edge NOTIFIED: the increment of count releases what the notifier changed, and
 * hr_event_read() acquires it.
 *
 * Edge SLEEPING: a waiter raises sleepers and then loads count; a notifier raises count and then
 * loads sleepers. All four are seq_cst, so at least one side sees the other.
 */

uint32_t hr_event_read(struct hr_event *event)
{
    return atomic_load(&event->count);
}

void hr_event_wait(struct hr_event *event, uint32_t seen, uint64_t deadline_ns)
{
    struct timespec deadline = hr_timespec(deadline_ns);
    atomic_fetch_add(&event->sleepers, 1);
    if (atomic_load(&event->count) == seen)
        syscall(SYS_futex, &event->count, FUTEX_WAIT_BITSET_PRIVATE, seen,
                deadline_ns == HR_WAIT_FOREVER ? NULL : &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
    atomic_fetch_sub(&event->sleepers, 1);
}

void hr_event_notify(struct hr_event *event, int sleepers)
{
    atomic_fetch_add(&event->count, 1);
    if (atomic_load(&event->sleepers) == 0)
        return;
    int saved = errno;
    syscall(SYS_futex, &event->count, FUTEX_WAKE_PRIVATE, sleepers, NULL, NULL, 0);
    errno = saved;
}
