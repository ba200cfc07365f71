/* A courier is a thread with connections of its own. It turns the reads it is sent into requests.
 */
#ifndef HR_IO_REMOTE_EVENT_LOOP_H
#define HR_IO_REMOTE_EVENT_LOOP_H

#include "base/random.h"
#include "io/remote/request.h"
#include "io/remote/sockets.h"

/* Of all couriers together. */
#define HR_CONNECTIONS_MAX 512
/* The receive buffer, and about as much for TLS and libcurl's own state. */
#define HR_CONNECTION_BYTES (HR_RECEIVE_BUFFER_BYTES + 64 * HR_KIB)

struct hr_courier {
    /* Fixed once it is open. */
    struct hr_remote *remote;
    size_t capacity;
    int bell; /* An eventfd that wakes the thread. */

    /* Edge SENT: a push releases reads and their objects; the thread's exchange acquires them. */
    _Atomic(struct hr_read *) inbox;
    /* Edge SWEEP, seq_cst: set after a reason to refuse reads, and cleared before those are seen.
     */
    _Atomic bool sweep;

    /* The rest is the thread's. */
    struct hr_sockets sockets;
    struct hr_random jitter;
    struct hr_read *queue; /* Oldest first. */
    struct hr_read **queue_end;
    struct hr_traffic traffic;
    uint64_t tend_at_ns; /* No try is due and none stalls before then. */
    size_t count;
    struct hr_request *requests[HR_CONNECTIONS_MAX];
};

/* It gets up to capacity connections. Destroy *courier in any case. */
HR_MUST_CHECK enum hr_status hr_courier_create(struct hr_remote *remote, size_t capacity,
                                               struct hr_courier **courier, struct hr_error *error);

/* The thread's life, until the remote closes. */
void *hr_courier_run(void *argument);

/* Accepts NULL. */
void hr_courier_destroy(struct hr_courier *courier);

#endif
