#include "io/remote/event_loop.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "io/remote/retry.h"

/* In the window, no request counts for less: servers spend as much on answering at all. */
#define REQUEST_WEIGHT_BYTES (256 * HR_KIB)
/* Reads are merged across a gap of this much, with those among so many that wait behind. */
#define GAP_BYTES_MAX (64 * HR_KIB)
#define NEIGHBOURS_SEEN 256

static const struct hr_error cancelled = {HR_CANCELLED, -1, -1, "", "reading was cancelled"};

/* ---- From reads to requests ---- */

static struct hr_request *add_request(struct hr_courier *courier)
{
    struct hr_memory *memory = courier->remote->config.memory;
    /* The first is not counted, so that there is always one. */
    bool is_counted = memory && courier->count;
    if (courier->count == courier->capacity ||
        (is_counted && !hr_memory_charge(memory, HR_CONNECTION_BYTES, HR_NEED_AHEAD)))
        return NULL;
    struct hr_request *request = calloc(1, sizeof *request);
    if (request && (request->handle = courier->remote->curl->easy_init())) {
        request->traffic = &courier->traffic;
        return courier->requests[courier->count++] = request;
    }
    free(request);
    if (is_counted)
        hr_memory_refund(memory, HR_CONNECTION_BYTES);
    return NULL;
}

/* A free one, else a new one, else the one that has been paused longest. */
static struct hr_request *find_request(struct hr_courier *courier)
{
    struct hr_request *idle = NULL;
    for (size_t i = 0; i < courier->count; i++) {
        struct hr_request *request = courier->requests[i];
        if (!request->object)
            return request;
        if (request->is_paused && (!idle || request->heard_at_ns < idle->heard_at_ns))
            idle = request;
    }
    struct hr_request *added = add_request(courier);
    if (!added && idle)
        hr_tries_end(courier, idle, NULL);
    return added ? added : idle;
}

static struct hr_read *unqueue(struct hr_courier *courier, struct hr_read **link)
{
    struct hr_read *read = *link;
    *link = read->next;
    if (!read->next)
        courier->queue_end = link;
    read->next = NULL;
    return read;
}

static void append(struct hr_request *request, struct hr_read *read)
{
    *(request->first ? &request->last->next : &request->first) = read;
    request->last = read;
    request->end_offset = hr_read_end(read);
}

static bool continues(const struct hr_request *request, const struct hr_read *read)
{
    return request->object == read->shard->object && request->object->state == HR_OBJECT_KNOWN &&
           (!request->first || request->first->file == read->file) &&
           read->offset >= request->end_offset &&
           read->offset - request->end_offset <= GAP_BYTES_MAX;
}

/* A server that ignores Range starts every answer at 0, so one answer serves read after read. */
static bool join_stream(struct hr_courier *courier)
{
    if (!hr_object_ignores_range(courier->queue->shard->object))
        return false;
    for (size_t i = 0; i < courier->count; i++) {
        struct hr_request *request = courier->requests[i];
        if (!continues(request, courier->queue))
            continue;
        bool was_idle = !request->first;
        append(request, unqueue(courier, &courier->queue));
        if (was_idle)
            hr_tries_resume(courier, request);
        return true;
    }
    return false;
}

static void start_request(struct hr_courier *courier, struct hr_request *request)
{
    request->object = courier->queue->shard->object;
    append(request, unqueue(courier, &courier->queue));
    uint64_t start = request->first->offset;
    uint64_t end_max = start + hr_remote_request_bytes(courier->remote);
    struct hr_read **link = &courier->queue;
    for (unsigned seen = 0; *link && seen < NEIGHBOURS_SEEN; seen++) {
        if (continues(request, *link) && hr_read_end(*link) <= end_max)
            append(request, unqueue(courier, link));
        else
            link = &(*link)->next;
    }
    if (!hr_object_ignores_range(request->object))
        hr_request_weigh(request, hr_max(request->end_offset - start, REQUEST_WEIGHT_BYTES));
    hr_tries_begin(courier, request);
}

static const struct hr_error *reason_to_refuse(const struct hr_courier *courier,
                                               const struct hr_read *read)
{
    struct hr_mailbox *mailbox = read->file;
    if (atomic_load(&mailbox->is_recalled) || atomic_load(&courier->remote->cancelled))
        return &cancelled;
    const struct hr_error *failure = atomic_load(&read->shard->object->failure);
    return failure ? failure : atomic_load(&courier->remote->outage);
}

static void start_queued(struct hr_courier *courier)
{
    const struct hr_remote *remote = courier->remote;
    while (courier->queue) {
        const struct hr_error *cause = reason_to_refuse(courier, courier->queue);
        if (cause || hr_read_end(courier->queue) <= courier->queue->offset) {
            hr_remote_return(&courier->traffic.outbox, unqueue(courier, &courier->queue), cause);
        } else if (!join_stream(courier)) {
            bool is_full = courier->traffic.weight_bytes >=
                           hr_remote_window_bytes(remote) / remote->courier_count;
            struct hr_request *request = is_full ? NULL : find_request(courier);
            if (!request)
                return;
            start_request(courier, request);
        }
    }
}

static void take_inbox(struct hr_courier *courier)
{
    struct hr_read *read = atomic_exchange_explicit(&courier->inbox, NULL, memory_order_acquire);
    struct hr_read **place = courier->queue_end;
    if (read)
        courier->queue_end = &read->next;
    for (struct hr_read *next; read; read = next) {
        next = read->next;
        read->next = *place;
        *place = read;
    }
}

static void sweep(struct hr_courier *courier)
{
    const struct hr_error *cause;
    for (struct hr_read **link = &courier->queue; *link;) {
        if ((cause = reason_to_refuse(courier, *link)))
            hr_remote_return(&courier->traffic.outbox, unqueue(courier, link), cause);
        else
            link = &(*link)->next;
    }
    for (size_t i = 0; i < courier->count; i++) {
        struct hr_request *request = courier->requests[i];
        if (request->first && (cause = reason_to_refuse(courier, request->first)))
            hr_tries_end(courier, request, cause);
    }
}

/* ---- The thread ---- */

static void hang_up(struct hr_courier *courier)
{
    struct hr_remote *remote = courier->remote;
    while (courier->count) {
        struct hr_request *request = courier->requests[--courier->count];
        hr_tries_end(courier, request, &cancelled);
        remote->curl->easy_cleanup(request->handle);
        remote->curl->slist_free_all(request->headers);
        free(request->url);
        free(request);
        if (remote->config.memory && courier->count)
            hr_memory_refund(remote->config.memory, HR_CONNECTION_BYTES);
    }
    hr_sockets_close(&courier->sockets);
}

void *hr_courier_run(void *argument)
{
    struct hr_courier *courier = argument;
    struct hr_remote *remote = courier->remote;
    pthread_setname_np(pthread_self(), "headrace-net");
    while (!atomic_load(&remote->closing)) {
        bool must_sweep = atomic_exchange(&courier->sweep, false);
        take_inbox(courier);
        if (must_sweep)
            sweep(courier);
        hr_tries_tend(courier);
        start_queued(courier);
        hr_remote_deliver(&courier->traffic.outbox);
        hr_sockets_turn(&courier->sockets, courier->tend_at_ns);
        hr_tries_conclude(courier);
    }
    /* On this thread, since ending a TLS session writes to its connection. */
    hang_up(courier);
    return NULL;
}

enum hr_status hr_courier_create(struct hr_remote *remote, size_t capacity,
                                 struct hr_courier **courier, struct hr_error *error)
{
    struct hr_courier *made = *courier = calloc(1, sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    made->remote = remote;
    made->capacity = capacity;
    made->queue_end = &made->queue;
    /* Ranks that are refused together must not come back together. */
    made->jitter.state = hr_derive(hr_now_ns(), (uint64_t)remote->process);
    made->sockets.epoll = -1;
    made->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (made->bell < 0)
        return hr_fail(error, HR_IO, "cannot make an eventfd: %m");
    enum hr_status status =
        hr_sockets_open(&made->sockets, remote->curl, made->bell, capacity, error);
    return status != HR_OK || add_request(made) ? status : hr_fail_no_memory(error);
}

void hr_courier_destroy(struct hr_courier *courier)
{
    if (!courier)
        return;
    hang_up(courier);
    if (courier->bell >= 0)
        close(courier->bell);
    free(courier);
}
