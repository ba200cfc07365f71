#include "io/remote/transfers.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/random.h"
#include "io/remote/request.h"
#include "io/remote/sockets.h"

#define CONNECTIONS_MAX 512
/* The receive buffer, and about as much for TLS and libcurl's own state. */
#define CONNECTION_BYTES (HR_RECEIVE_BUFFER_BYTES + 64 * HR_KIB)
#define CONNECTIONS_SHARE_OF_MEMORY 8

/* In the window, no request counts for less: servers spend as much on answering at all. */
#define REQUEST_WEIGHT_BYTES (256 * HR_KIB)
/* Reads are merged across a gap of this much, with those among so many that wait behind. */
#define GAP_BYTES_MAX (64 * HR_KIB)
#define NEIGHBOURS_SEEN 256

/* Silence for this share of the timeout is a stall, and no pause between tries is longer. */
#define STALLS_IN_TIMEOUT 8
#define BACKOFF_NS_MIN (50 * HR_MILLISECOND_NS)
/* Even after the process was stopped for longer than the timeout, a request has these tries. */
#define TRIES_MIN 5
#define KEYS_POLL_NS (5 * HR_MILLISECOND_NS)

static const struct hr_error cancelled = {HR_CANCELLED, -1, -1, "", "reading was cancelled"};
static const struct hr_error no_memory = {HR_NO_MEMORY, -1, -1, "", "out of memory"};

struct hr_transfers {
    struct hr_remote *remote;
    struct hr_sockets sockets;
    struct hr_random jitter;
    struct hr_read *queue; /* Oldest first. */
    struct hr_read **queue_end;

    uint64_t weight_bytes;
    uint64_t tend_at_ns; /* No try is due and none stalls before then. */
    bool has_succeeded;
    /* Why a request was given up. The rest then fail too, and do not each wait as long again. */
    const struct hr_error *outage;

    size_t count;
    size_t capacity;
    struct hr_request *requests[CONNECTIONS_MAX];
};

static uint64_t stall_ns(const struct hr_transfers *transfers)
{
    return transfers->remote->config.timeout_ns / STALLS_IN_TIMEOUT;
}

/* ---- A request's life ---- */

static void halt(struct hr_transfers *transfers, struct hr_request *request)
{
    if (request->is_running)
        transfers->remote->curl->multi_remove_handle(transfers->sockets.multi, request->handle);
    request->is_running = request->is_paused = false;
}

static void forget_redirects(struct hr_request *request)
{
    free(request->location);
    request->location = NULL;
    request->redirects = 0;
}

static void weigh(struct hr_transfers *transfers, struct hr_request *request, uint64_t bytes)
{
    transfers->weight_bytes += bytes - request->weight_bytes;
    request->weight_bytes = bytes;
}

static void release(struct hr_transfers *transfers, struct hr_request *request,
                    const struct hr_error *cause)
{
    halt(transfers, request);
    while (request->first)
        hr_request_return_first(request, cause);
    forget_redirects(request);
    weigh(transfers, request, 0);
    request->object = NULL;
}

static const struct hr_error *fail(struct hr_transfers *transfers, struct hr_request *request,
                                   struct hr_error *error)
{
    struct hr_object *object = request->object;
    hr_error_locate(error, object->name, -1, -1);
    if (!object->failure && (object->failure = malloc(sizeof *error)))
        *object->failure = *error;
    const struct hr_error *cause = object->failure ? object->failure : &no_memory;
    release(transfers, request, cause);
    return cause;
}

static void schedule(struct hr_transfers *transfers, struct hr_request *request, uint64_t delay_ns)
{
    request->due_at_ns = hr_deadline_ns(delay_ns);
    transfers->tend_at_ns = hr_min(transfers->tend_at_ns, request->due_at_ns);
}

static void back_off(struct hr_transfers *transfers, struct hr_request *request,
                     enum hr_verdict verdict, struct hr_error *error)
{
    uint64_t timeout_ns = transfers->remote->config.timeout_ns;
    uint64_t waited_ns = hr_now_ns() - request->progress_at_ns;
    bool is_mistake = verdict == HR_VERDICT_UNREACHED && !transfers->has_succeeded;
    if (++request->failures >= TRIES_MIN && (is_mistake || waited_ns >= timeout_ns)) {
        hr_error_append(error, "; gave up after %u tries in %.1f s", request->failures,
                        (double)waited_ns / (double)HR_SECOND_NS);
        transfers->outage = fail(transfers, request, error);
        atomic_store(&transfers->remote->sweep, true);
        return;
    }
    /* A signed address that a redirect gave may have expired meanwhile. */
    forget_redirects(request);
    uint64_t most_ns = hr_min(BACKOFF_NS_MIN << hr_min(request->failures, 24), stall_ns(transfers));
    uint64_t asked_ns =
        hr_min(request->response.retry_after_ns, timeout_ns - hr_min(timeout_ns, waited_ns));
    schedule(transfers, request,
             asked_ns + most_ns / 4 + hr_random_below(&transfers->jitter, most_ns - most_ns / 4));
}

static void launch(struct hr_transfers *transfers, struct hr_request *request)
{
    struct hr_remote *remote = transfers->remote;
    struct hr_error error;
    enum hr_status status =
        request->object->bucket ? hr_account_prepare(remote->account, &error) : HR_OK;
    if (status == HR_TIMEOUT) {
        schedule(transfers, request, KEYS_POLL_NS);
        return;
    }
    if (status != HR_OK) {
        back_off(transfers, request, HR_VERDICT_UNREACHED, &error);
        return;
    }
    status = hr_request_prepare(request, &error);
    if (status == HR_OK &&
        remote->curl->multi_add_handle(transfers->sockets.multi, request->handle) != CURLM_OK)
        status = hr_fail_no_memory(&error);
    request->is_running = status == HR_OK;
    if (status == HR_OK)
        schedule(transfers, request, stall_ns(transfers));
    else
        fail(transfers, request, &error);
}

static void conclude(struct hr_transfers *transfers, struct hr_request *request, CURLcode result)
{
    struct hr_error error;
    enum hr_verdict verdict = hr_request_judge(request, result, &error);
    halt(transfers, request);
    if (request->has_gained) {
        transfers->has_succeeded = true;
        request->failures = request->redirects = 0;
        request->progress_at_ns = request->heard_at_ns;
    }
    if (verdict == HR_VERDICT_DONE)
        release(transfers, request, NULL);
    else if (verdict == HR_VERDICT_AGAIN)
        launch(transfers, request);
    else if (verdict == HR_VERDICT_FINAL)
        fail(transfers, request, &error);
    else
        back_off(transfers, request, verdict, &error);
}

static void conclude_finished(struct hr_transfers *transfers)
{
    const struct hr_curl *curl = transfers->remote->curl;
    int left;
    for (const CURLMsg *message;
         (message = curl->multi_info_read(transfers->sockets.multi, &left));) {
        char *request = NULL;
        curl->easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &request);
        conclude(transfers, (struct hr_request *)request, message->data.result);
    }
}

/* Start the tries that are due, and end those that have stalled. */
static void tend(struct hr_transfers *transfers)
{
    uint64_t now_ns = hr_now_ns();
    if (now_ns < transfers->tend_at_ns)
        return;
    transfers->tend_at_ns = HR_WAIT_FOREVER;
    for (size_t i = 0; i < transfers->count; i++) {
        struct hr_request *request = transfers->requests[i];
        if (!request->object || request->is_paused)
            continue;
        uint64_t due_ns =
            request->is_running ? request->heard_at_ns + stall_ns(transfers) : request->due_at_ns;
        if (now_ns < due_ns)
            transfers->tend_at_ns = hr_min(transfers->tend_at_ns, due_ns);
        else if (request->is_running)
            conclude(transfers, request, CURLE_OPERATION_TIMEDOUT);
        else
            launch(transfers, request);
    }
}

/* ---- From reads to requests ---- */

static struct hr_request *add_request(struct hr_transfers *transfers)
{
    struct hr_memory *memory = transfers->remote->config.memory;
    /* The first is not counted, so that there is always one. */
    bool is_counted = memory && transfers->count;
    if (transfers->count == transfers->capacity ||
        (is_counted && !hr_memory_charge(memory, CONNECTION_BYTES, HR_NEED_AHEAD)))
        return NULL;
    struct hr_request *request = calloc(1, sizeof *request);
    if (request && (request->handle = transfers->remote->curl->easy_init()))
        return transfers->requests[transfers->count++] = request;
    free(request);
    if (is_counted)
        hr_memory_refund(memory, CONNECTION_BYTES);
    return NULL;
}

/* A free one, else a new one, else the one that has been paused longest. */
static struct hr_request *find_request(struct hr_transfers *transfers)
{
    struct hr_request *idle = NULL;
    for (size_t i = 0; i < transfers->count; i++) {
        struct hr_request *request = transfers->requests[i];
        if (!request->object)
            return request;
        if (request->is_paused && (!idle || request->heard_at_ns < idle->heard_at_ns))
            idle = request;
    }
    struct hr_request *added = add_request(transfers);
    if (!added && idle)
        release(transfers, idle, NULL);
    return added ? added : idle;
}

static struct hr_read *unqueue(struct hr_transfers *transfers, struct hr_read **link)
{
    struct hr_read *read = *link;
    *link = read->next;
    if (!read->next)
        transfers->queue_end = link;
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
static bool join_stream(struct hr_transfers *transfers)
{
    for (size_t i = 0; transfers->queue->shard->object->ignores_range && i < transfers->count;
         i++) {
        struct hr_request *request = transfers->requests[i];
        if (!continues(request, transfers->queue))
            continue;
        bool was_idle = !request->first;
        append(request, unqueue(transfers, &transfers->queue));
        if (!was_idle)
            return true;
        request->progress_at_ns = request->heard_at_ns = hr_now_ns();
        request->is_paused = false;
        schedule(transfers, request, stall_ns(transfers));
        CURLcode result = transfers->remote->curl->easy_pause(request->handle, CURLPAUSE_CONT);
        if (result != CURLE_OK)
            conclude(transfers, request, result);
        return true;
    }
    return false;
}

static void start_request(struct hr_transfers *transfers, struct hr_request *request)
{
    request->object = transfers->queue->shard->object;
    request->failures = 0;
    request->progress_at_ns = hr_now_ns();
    append(request, unqueue(transfers, &transfers->queue));
    uint64_t start = request->first->offset;
    uint64_t end_max = start + hr_remote_request_bytes(transfers->remote);
    struct hr_read **link = &transfers->queue;
    for (unsigned seen = 0; *link && seen < NEIGHBOURS_SEEN; seen++) {
        if (continues(request, *link) && hr_read_end(*link) <= end_max)
            append(request, unqueue(transfers, link));
        else
            link = &(*link)->next;
    }
    if (!request->object->ignores_range)
        weigh(transfers, request, hr_max(request->end_offset - start, REQUEST_WEIGHT_BYTES));
    launch(transfers, request);
}

static const struct hr_error *reason_to_refuse(const struct hr_transfers *transfers,
                                               const struct hr_read *read)
{
    struct hr_mailbox *mailbox = read->file;
    if (atomic_load(&mailbox->cancelled) || atomic_load(&transfers->remote->cancelled))
        return &cancelled;
    return read->shard->object->failure ? read->shard->object->failure : transfers->outage;
}

static void start_queued(struct hr_transfers *transfers)
{
    while (transfers->queue) {
        const struct hr_error *cause = reason_to_refuse(transfers, transfers->queue);
        if (cause || hr_read_end(transfers->queue) <= transfers->queue->offset) {
            hr_remote_return(unqueue(transfers, &transfers->queue), cause);
        } else if (!join_stream(transfers)) {
            bool is_full = transfers->weight_bytes >= hr_remote_window_bytes(transfers->remote);
            struct hr_request *request = is_full ? NULL : find_request(transfers);
            if (!request)
                return;
            start_request(transfers, request);
        }
    }
}

static void take_inbox(struct hr_transfers *transfers)
{
    struct hr_read *read =
        atomic_exchange_explicit(&transfers->remote->inbox, NULL, memory_order_acquire);
    struct hr_read **place = transfers->queue_end;
    if (read)
        transfers->queue_end = &read->next;
    for (struct hr_read *next; read; read = next) {
        next = read->next;
        read->next = *place;
        *place = read;
    }
}

static void sweep(struct hr_transfers *transfers)
{
    const struct hr_error *cause;
    for (struct hr_read **link = &transfers->queue; *link;) {
        if ((cause = reason_to_refuse(transfers, *link)))
            hr_remote_return(unqueue(transfers, link), cause);
        else
            link = &(*link)->next;
    }
    for (size_t i = 0; i < transfers->count; i++) {
        struct hr_request *request = transfers->requests[i];
        if (request->first && (cause = reason_to_refuse(transfers, request->first)))
            release(transfers, request, cause);
    }
}

/* ---- The thread ---- */

static void hang_up(struct hr_transfers *transfers)
{
    struct hr_remote *remote = transfers->remote;
    while (transfers->count) {
        struct hr_request *request = transfers->requests[--transfers->count];
        release(transfers, request, &cancelled);
        remote->curl->easy_cleanup(request->handle);
        remote->curl->slist_free_all(request->headers);
        free(request->url);
        free(request);
        if (remote->config.memory && transfers->count)
            hr_memory_refund(remote->config.memory, CONNECTION_BYTES);
    }
    hr_sockets_close(&transfers->sockets);
}

void *hr_transfers_run(void *argument)
{
    struct hr_transfers *transfers = argument;
    struct hr_remote *remote = transfers->remote;
    pthread_setname_np(pthread_self(), "headrace-net");
    while (!atomic_load(&remote->closing)) {
        bool must_sweep = atomic_exchange(&remote->sweep, false);
        take_inbox(transfers);
        if (must_sweep)
            sweep(transfers);
        tend(transfers);
        start_queued(transfers);
        hr_remote_deliver(remote);
        hr_sockets_turn(&transfers->sockets,
                        atomic_load(&remote->sweep) ? 0 : transfers->tend_at_ns);
        conclude_finished(transfers);
    }
    /* On this thread, since ending a TLS session writes to its connection. */
    hang_up(transfers);
    return NULL;
}

enum hr_status hr_transfers_create(struct hr_remote *remote, struct hr_transfers **transfers,
                                   struct hr_error *error)
{
    struct hr_transfers *made = *transfers = calloc(1, sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    uint64_t capacity = remote->config.connections_max;
    if (remote->config.memory)
        capacity = hr_min(capacity, hr_memory_usage(remote->config.memory).limit_bytes /
                                        CONNECTIONS_SHARE_OF_MEMORY / CONNECTION_BYTES);
    made->remote = remote;
    made->capacity = hr_clamp(capacity, 1, CONNECTIONS_MAX);
    made->queue_end = &made->queue;
    /* Ranks that are refused together must not come back together. */
    made->jitter.state = hr_derive(hr_now_ns(), (uint64_t)remote->process);
    enum hr_status status =
        hr_sockets_open(&made->sockets, remote->curl, remote->bell, made->capacity, error);
    return status != HR_OK || add_request(made) ? status : hr_fail_no_memory(error);
}

void hr_transfers_destroy(struct hr_transfers *transfers)
{
    if (transfers)
        hang_up(transfers);
    free(transfers);
}
