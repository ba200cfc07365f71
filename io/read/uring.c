/* Reads through io_uring. The thread that opens the ring is the only one that may enter it. */
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/read/reader_kind.h"

/* Best first. With TASKRUN_FLAG, liburing enters the kernel only when completions wait there. */
static const unsigned setup_flags[] = {
#ifdef IORING_SETUP_DEFER_TASKRUN
    IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG,
#endif
#ifdef IORING_SETUP_COOP_TASKRUN
    IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG,
#endif
    0,
};

struct ring {
    struct io_uring uring;
    struct hr_reader *reader;
    int wakeup; /* An eventfd that ends a sleep. Its completions carry no slot. */
    bool wakeup_armed;
    int failure; /* Once set, the ring is never entered again. */
    unsigned depth;
    unsigned next_slot;
    struct hr_read *unsubmitted; /* Started since the last collect(), and linked by next. */
    uint64_t looked_at_ns;       /* When the thread last stopped watching for completions. */
    struct hr_read *slots[];     /* The reads in flight. */
};

/*
 * Edge UNMAPPED: closing a ring releases, and opening one acquires. The kernel orders them anyway,
 * but ThreadSanitizer does not see liburing's mappings, and would take a reused address for a race.
 */
static _Atomic unsigned rings_closed;

static void close_ring(void *state)
{
    struct ring *ring = state;
    atomic_fetch_add_explicit(&rings_closed, 1, memory_order_release);
    io_uring_queue_exit(&ring->uring);
    if (ring->wakeup >= 0)
        close(ring->wakeup);
    free(ring);
}

static int open_ring(struct hr_reader *reader, unsigned depth, void **state)
{
    struct ring *ring = calloc(1, sizeof *ring + depth * sizeof *ring->slots);
    if (!ring)
        return ENOMEM;
    ring->reader = reader;
    ring->depth = depth;
    /* An entry for each read and one for the wakeup, so neither queue can fill. */
    int result = -EINVAL;
    for (size_t i = 0; result == -EINVAL && i < HR_COUNT_OF(setup_flags); i++)
        result = io_uring_queue_init(depth + 1, &ring->uring, setup_flags[i]);
    if (result < 0) {
        free(ring);
        return -result;
    }
    (void)atomic_load_explicit(&rings_closed, memory_order_acquire);
    ring->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    result = ring->wakeup < 0 ? -errno : io_uring_ring_dontfork(&ring->uring);
    if (result < 0) {
        close_ring(ring);
        return -result;
    }
    *state = ring;
    return 0;
}

/* Some sandboxes set a ring up and then refuse to enter it, or lack the read operation. */
static int probe(void)
{
    void *state = NULL;
    int failure = open_ring(NULL, 1, &state);
    if (!state)
        return failure;
    struct ring *ring = state;
    eventfd_t value = 0;
    struct io_uring_cqe *completion = NULL;
    io_uring_prep_read(io_uring_get_sqe(&ring->uring), ring->wakeup, &value, sizeof value, 0);
    int result = eventfd_write(ring->wakeup, 1) == 0 ? io_uring_submit(&ring->uring) : -errno;
    while (!completion && (result > 0 || result == -EINTR))
        result = io_uring_wait_cqe(&ring->uring, &completion);
    if (completion)
        result = completion->res;
    close_ring(ring);
    if (result < 0)
        return -result;
    return value == 1 ? 0 : EIO;
}

/* Give the read a slot, and return the entry to prepare; or NULL if the ring has failed. */
static struct io_uring_sqe *admit(struct ring *ring, struct hr_read *read)
{
    while (ring->slots[ring->next_slot])
        ring->next_slot = (ring->next_slot + 1) % ring->depth;
    ring->slots[ring->next_slot] = read;
    read->next = ring->unsubmitted;
    ring->unsubmitted = read;
    return ring->failure ? NULL : io_uring_get_sqe(&ring->uring);
}

static void start(void *state, const struct hr_transfer *transfer)
{
    struct ring *ring = state;
    struct io_uring_sqe *entry = admit(ring, transfer->read);
    if (!entry)
        return;
    io_uring_prep_read(entry, transfer->descriptor, transfer->data, transfer->size,
                       transfer->offset);
    io_uring_sqe_set_data(entry, &ring->slots[ring->next_slot]);
}

static void start_open(void *state, struct hr_read *read, int flags)
{
    struct ring *ring = state;
    struct io_uring_sqe *entry = admit(ring, read);
    if (!entry)
        return;
    io_uring_prep_openat(entry, AT_FDCWD, read->shard->path, flags, 0);
    io_uring_sqe_set_data(entry, &ring->slots[ring->next_slot]);
}

/* After EINTR, EAGAIN and EBUSY, entries stay queued and a later call submits them. */
static void note_entering(struct ring *ring, int result)
{
    if (result >= 0 || result == -EINTR || result == -EAGAIN || result == -EBUSY)
        return;
    ring->failure = -result;
    /* The reads in flight go on, and only the ring could tell when they end. Their buffers are
     * leaked, or the kernel would write into whatever used that memory next. */
    for (unsigned i = 0; i < ring->depth; i++) {
        if (ring->slots[i] && ring->slots[i]->buffer)
            hr_buffer_retain(ring->slots[i]->buffer);
    }
}

/* The times of one call of collect(). */
struct look {
    uint64_t began_at_ns;
    uint64_t away_ns; /* Since the look before. */
    uint64_t now_ns;
};

static void end_transfer(struct ring *ring, struct hr_read **slot, int result,
                         const struct look *look)
{
    struct hr_read *read = *slot;
    *slot = NULL;
    if (!read)
        return;
    struct hr_read_time time = {
        .seen_ns = look->now_ns - read->started_at_ns,
        .away_ns = read->started_at_ns < look->began_at_ns ? look->away_ns : 0,
    };
    hr_reader_transferred(ring->reader, read, result, time);
}

static void take_completion(struct ring *ring, const struct io_uring_cqe *completion,
                            const struct look *look)
{
    struct hr_read **slot = io_uring_cqe_get_data(completion);
    if (slot) {
        end_transfer(ring, slot, completion->res, look);
    } else {
        eventfd_t count;
        (void)eventfd_read(ring->wakeup, &count);
        ring->wakeup_armed = false;
    }
}

static void collect(void *state)
{
    struct ring *ring = state;
    struct look look = {.began_at_ns = hr_now_ns()};
    look.away_ns = look.began_at_ns - ring->looked_at_ns;
    for (; ring->unsubmitted; ring->unsubmitted = ring->unsubmitted->next)
        ring->unsubmitted->started_at_ns = look.began_at_ns;
    if (!ring->failure && io_uring_sq_ready(&ring->uring))
        note_entering(ring, io_uring_submit(&ring->uring));
    struct io_uring_cqe *completion;
    /* Completions that are there together share one reading of the clock. */
    for (unsigned ready = 0; !ring->failure && io_uring_peek_cqe(&ring->uring, &completion) == 0;
         ready--) {
        if (!ready) {
            ready = io_uring_cq_ready(&ring->uring);
            look.now_ns = hr_now_ns();
        }
        take_completion(ring, completion, &look);
        io_uring_cqe_seen(&ring->uring, completion);
    }
    ring->looked_at_ns = look.now_ns = hr_now_ns();
    /* A ring that cannot be entered would never report these, and their owners would hang. */
    for (unsigned i = 0; ring->failure && i < ring->depth; i++)
        end_transfer(ring, &ring->slots[i], -ring->failure, &look);
}

static void sleep_in_ring(void *state)
{
    struct ring *ring = state;
    if (ring->failure)
        return;
    if (!ring->wakeup_armed) {
        struct io_uring_sqe *entry = io_uring_get_sqe(&ring->uring);
        io_uring_prep_poll_add(entry, ring->wakeup, POLLIN);
        io_uring_sqe_set_data(entry, NULL);
        ring->wakeup_armed = true;
    }
    note_entering(ring, io_uring_submit_and_wait(&ring->uring, 1));
    ring->looked_at_ns = hr_now_ns();
}

static void wake(void *state)
{
    const struct ring *ring = state;
    (void)eventfd_write(ring->wakeup, 1);
}

const struct hr_reader_kind hr_reader_uring = {
    .name = "io_uring",
    .descriptors = 2,
    .probe = probe,
    .open = open_ring,
    .close = close_ring,
    .start = start,
    .start_open = start_open,
    .collect = collect,
    .sleep = sleep_in_ring,
    .wake = wake,
};
