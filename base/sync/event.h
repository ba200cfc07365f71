/*
 * An event count: lets threads sleep until a lock-free structure changes.
 *
 *     uint32_t seen = hr_event_read(event);
 *     if (!has_work()) hr_event_wait(event, seen, deadline);
 *
 * A notification after the read ends the wait, so none is lost. Waits may end for no reason.
 * A zeroed event is ready for use.
 */
#ifndef HR_BASE_SYNC_EVENT_H
#define HR_BASE_SYNC_EVENT_H

#include <limits.h>
#include <stdatomic.h>
#include <stdint.h>

#define HR_WAKE_ALL INT_MAX

struct hr_event {
    _Atomic uint32_t count;
    _Atomic uint32_t sleepers;
};

uint32_t hr_event_read(struct hr_event *event);

/* deadline_ns is on hr_now_ns()'s clock, or HR_WAIT_FOREVER. */
void hr_event_wait(struct hr_event *event, uint32_t seen, uint64_t deadline_ns);

/* Wake up to that many sleepers. No system call if none sleeps. Safe in a signal handler. */
void hr_event_notify(struct hr_event *event, int sleepers);

#endif
