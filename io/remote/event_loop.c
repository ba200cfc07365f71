#include "io/remote/event_loop.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "io/remote/retry.h"

/* Among the bytes in flight, no request counts for less: any answer costs a server this much. */
#define REQUEST_WEIGHT_BYTES (256 * HR_KIB)
/* Tiny ones come in a short burst, while opening, which would not repay so many handshakes. */
#define TINY_REQUEST_BYTES (32 * HR_KIB)
#define TINY_REQUEST_WEIGHT_BYTES (512 * HR_KIB)
/* A request also takes queued reads that follow it within this gap, among the first so many. */
#define GAP_BYTES_MAX (64 * HR_KIB)
#define NEIGHBOURS_SEEN 256

static const struct hr_error cancelled = {HR_CANCELLED, -1, -1, "", "reading was cancelled"};

/* ---- From reads to requests ---- */

static struct hr_request *add_request(struct hr_event_loop *loop)
{
    struct hr_memory *memory = loop->remote->config.memory;
    /* The first connection is not charged to the memory limit, so that there is always one. */
    bool is_counted = memory && loop->count;
    if (loop->count == loop->capacity ||
        (is_counted && !hr_memory_charge(memory, HR_CONNECTION_BYTES, HR_NEED_AHEAD)))
        return NULL;
    struct hr_request *request = calloc(1, sizeof *request);
    if (request && (request->handle = loop->remote->curl->easy_init())) {
        request->traffic = &loop->traffic;
        return loop->requests[loop->count++] = request;
    }
    free(request);
    if (is_counted)
        hr_memory_refund(memory, HR_CONNECTION_BYTES);
    return NULL;
}

/* A free request, else a new one, else the one that has been paused longest. */
static struct hr_request *find_request(struct hr_event_loop *loop)
{
    struct hr_request *idle = NULL;
    for (size_t i = 0; i < loop->count; i++) {
        struct hr_request *request = loop->requests[i];
        if (!request->object)
            return request;
        if (request->is_paused && (!idle || request->heard_at_ns < idle->heard_at_ns))
            idle = request;
    }
    struct hr_request *added = add_request(loop);
    if (!added && idle)
        hr_retry_end(loop, idle, NULL);
    return added ? added : idle;
}

static struct hr_read *unqueue(struct hr_event_loop *loop, struct hr_read **link)
{
    struct hr_read *read = *link;
    *link = read->next;
    if (!read->next)
        loop->queue_end = link;
    read->next = NULL;
    return read;
}

static void append(struct hr_request *request, struct hr_read *read)
{
    *(request->first ? &request->last->next : &request->first) = read;
    request->last = read;
    read->started_at_ns = hr_now_ns();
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
static bool join_stream(struct hr_event_loop *loop)
{
    if (!hr_object_ignores_range(loop->queue->shard->object))
        return false;
    for (size_t i = 0; i < loop->count; i++) {
        struct hr_request *request = loop->requests[i];
        if (!continues(request, loop->queue))
            continue;
        bool was_idle = !request->first;
        append(request, unqueue(loop, &loop->queue));
        if (was_idle)
            hr_retry_resume(loop, request);
        return true;
    }
    return false;
}

/* The bytes of a gap are dropped, so with a cache they would be fetched twice. */
static bool wastes_gap(const struct hr_request *request, const struct hr_read *read)
{
    bool is_for_cache = read->whole;
    return is_for_cache && read->offset > request->end_offset &&
           !hr_object_ignores_range(request->object);
}

static void start_request(struct hr_event_loop *loop, struct hr_request *request)
{
    request->object = loop->queue->shard->object;
    append(request, unqueue(loop, &loop->queue));
    uint64_t start = request->first->offset;
    uint64_t end_max = start + hr_remote_request_bytes(loop->remote);
    struct hr_read **link = &loop->queue;
    for (unsigned seen = 0; *link && seen < NEIGHBOURS_SEEN; seen++) {
        if (continues(request, *link) && !wastes_gap(request, *link) &&
            hr_read_end(*link) <= end_max)
            append(request, unqueue(loop, link));
        else
            link = &(*link)->next;
    }
    uint64_t size = request->end_offset - start;
    loop->mean_request_bytes += size / 16 - loop->mean_request_bytes / 16;
    if (!hr_object_ignores_range(request->object))
        hr_request_weigh(request, size < TINY_REQUEST_BYTES ? TINY_REQUEST_WEIGHT_BYTES
                                                            : hr_max(size, REQUEST_WEIGHT_BYTES));
    hr_retry_begin(loop, request);
}

static const struct hr_error *reason_to_refuse(const struct hr_event_loop *loop,
                                               const struct hr_read *read)
{
    struct hr_mailbox *mailbox = read->file;
    if (atomic_load(&mailbox->is_recalled) || atomic_load(&loop->remote->cancelled))
        return &cancelled;
    const struct hr_error *failure = atomic_load(&read->shard->object->failure);
    return failure ? failure : atomic_load(&loop->remote->outage);
}

static void start_queued(struct hr_event_loop *loop)
{
    const struct hr_remote *remote = loop->remote;
    while (loop->queue) {
        const struct hr_error *cause = reason_to_refuse(loop, loop->queue);
        if (cause || hr_read_end(loop->queue) <= loop->queue->offset) {
            hr_remote_return(&loop->traffic.outbox, unqueue(loop, &loop->queue), cause);
        } else if (!join_stream(loop)) {
            bool is_full =
                loop->traffic.weight_bytes >= hr_remote_window_bytes(remote) / remote->loop_count;
            struct hr_request *request = is_full ? NULL : find_request(loop);
            if (!request)
                return;
            start_request(loop, request);
        }
    }
}

static void take_inbox(struct hr_event_loop *loop)
{
    struct hr_read *read = atomic_exchange_explicit(&loop->inbox, NULL, memory_order_acquire);
    struct hr_read **tail = loop->queue_end;
    if (read)
        loop->queue_end = &read->next;
    for (struct hr_read *next; read; read = next) {
        next = read->next;
        read->next = *tail;
        *tail = read;
    }
}

static void sweep(struct hr_event_loop *loop)
{
    const struct hr_error *cause;
    for (struct hr_read **link = &loop->queue; *link;) {
        if ((cause = reason_to_refuse(loop, *link)))
            hr_remote_return(&loop->traffic.outbox, unqueue(loop, link), cause);
        else
            link = &(*link)->next;
    }
    for (size_t i = 0; i < loop->count; i++) {
        struct hr_request *request = loop->requests[i];
        if (request->first && (cause = reason_to_refuse(loop, request->first)))
            hr_retry_end(loop, request, cause);
    }
}

/* ---- The thread ---- */

static void hang_up(struct hr_event_loop *loop)
{
    struct hr_remote *remote = loop->remote;
    while (loop->count) {
        struct hr_request *request = loop->requests[--loop->count];
        hr_retry_end(loop, request, &cancelled);
        remote->curl->easy_cleanup(request->handle);
        remote->curl->slist_free_all(request->headers);
        free(request->url);
        free(request);
        if (remote->config.memory && loop->count)
            hr_memory_refund(remote->config.memory, HR_CONNECTION_BYTES);
    }
    hr_sockets_close(&loop->sockets);
}

void *hr_event_loop_run(void *argument)
{
    struct hr_event_loop *loop = argument;
    struct hr_remote *remote = loop->remote;
    pthread_setname_np(pthread_self(), "headrace-net");
    while (!atomic_load(&remote->closing)) {
        bool must_sweep = atomic_exchange(&loop->sweep, false);
        take_inbox(loop);
        if (must_sweep)
            sweep(loop);
        hr_retry_check_timers(loop);
        start_queued(loop);
        hr_remote_deliver(&loop->traffic.outbox);
        hr_sockets_turn(&loop->sockets, loop->timer_at_ns,
                        loop->mean_request_bytes > REQUEST_WEIGHT_BYTES);
        hr_retry_judge_finished(loop);
    }
    /* On this thread, since ending a TLS session writes to its connection. */
    hang_up(loop);
    return NULL;
}

enum hr_status hr_event_loop_create(struct hr_remote *remote, size_t capacity,
                                    struct hr_event_loop **loop, struct hr_error *error)
{
    struct hr_event_loop *made = *loop = calloc(1, sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    made->remote = remote;
    made->capacity = capacity;
    made->queue_end = &made->queue;
    /* Ranks that are refused together must not come back together. */
    made->jitter.state = hr_derive(hr_now_ns(), (uint64_t)remote->process);
    made->sockets.epoll = -1;
    made->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (made->wakeup < 0)
        return hr_fail(error, HR_IO, "cannot make an eventfd: %m");
    enum hr_status status =
        hr_sockets_open(&made->sockets, remote->curl, made->wakeup, capacity, error);
    return status != HR_OK || add_request(made) ? status : hr_fail_no_memory(error);
}

void hr_event_loop_destroy(struct hr_event_loop *loop)
{
    if (!loop)
        return;
    hang_up(loop);
    if (loop->wakeup >= 0)
        close(loop->wakeup);
    free(loop);
}
