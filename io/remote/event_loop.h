/* An event loop has a thread and connections of its own, and turns reads into requests. */
#ifndef HR_IO_REMOTE_EVENT_LOOP_H
#define HR_IO_REMOTE_EVENT_LOOP_H

#include "base/random.h"
#include "io/remote/request.h"
#include "io/remote/sockets.h"

/* Of all event loops together. */
#define HR_CONNECTIONS_MAX 1024
/* The receive buffer, and about as much for TLS and libcurl's own state. */
#define HR_CONNECTION_BYTES (HR_RECEIVE_BUFFER_BYTES + 64 * HR_KIB)

struct hr_event_loop {
    /* Fixed once it is open. */
    struct hr_remote *remote;
    size_t capacity;
    int wakeup; /* An eventfd that wakes the thread. */

    /* Edge SENT: a push releases reads and their objects; the thread's exchange acquires them. */
    _Atomic(struct hr_read *) inbox;
    /* Edge SWEEP, seq_cst: whoever sets a reason to refuse reads then sets this. The loop clears it
     * before it looks at those reasons, so none is missed.
     */
    _Atomic bool sweep;

    /* The rest is the thread's. */
    struct hr_sockets sockets;
    struct hr_random jitter;
    struct hr_read *queue; /* Oldest first. */
    struct hr_read **queue_end;
    struct hr_traffic traffic;
    uint64_t timer_at_ns;        /* No try is due and none stalls before then. */
    uint64_t mean_request_bytes; /* Of the recent ones. */
    size_t count;
    struct hr_request *requests[HR_CONNECTIONS_MAX];
};

/* It gets up to capacity connections. Destroy *loop in any case. */
HR_MUST_CHECK enum hr_status hr_event_loop_create(struct hr_remote *remote, size_t capacity,
                                                  struct hr_event_loop **loop,
                                                  struct hr_error *error);

/* The thread's life, until the remote closes. */
void *hr_event_loop_run(void *argument);

/* Accepts NULL. */
void hr_event_loop_destroy(struct hr_event_loop *loop);

#endif
