/* Where reads come back from a storage that has threads of its own. Neither side takes a lock. */
#ifndef HR_IO_READ_MAILBOX_H
#define HR_IO_READ_MAILBOX_H

#include <sched.h>

#include "base/sync/event.h"
#include "io/storage/storage.h"

/* Zeroed, it is ready for use. It belongs to one thread, but any may notify its event. */
struct hr_mailbox {
    struct hr_event event;
    const struct hr_storage *storage; /* Where its reads went; NULL before the first. */

    /* Edge RETURNED: the storage's push releases reads and their bytes; hr_mailbox_take() acquires.
     */
    _Atomic(struct hr_read *) returned;

    /* Edge DELIVERING, seq_cst: a thread counts itself from before its push until it has notified
     * the event, and hr_mailbox_close() waits for that. */
    _Atomic unsigned deliverers;

    _Atomic bool is_recalled; /* The storage's own. See edge SWEEP in io/remote/event_loop.h. */

    /* The disk cache's own, on the mailbox's thread. */
    struct hr_read *postponed; /* What waits for the disk or for another's fetch, oldest first. */
    bool is_idle;              /* The thread has nothing better to do than to wait for the disk. */
};

/* The reads that have come back, linked by next. Each has received and cause set. */
static inline struct hr_read *hr_mailbox_take(struct hr_mailbox *mailbox)
{
    return atomic_exchange_explicit(&mailbox->returned, NULL, memory_order_acquire);
}

/* Call it when all reads are back, before the mailbox is freed. */
static inline void hr_mailbox_close(struct hr_mailbox *mailbox)
{
    while (atomic_load(&mailbox->deliverers))
        sched_yield();
}

#endif
