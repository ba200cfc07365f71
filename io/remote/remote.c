/* The side of a remote that other threads call. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/process.h"
#include "base/sync/thread.h"
#include "io/cache/cache.h"
#include "io/list/names.h"
#include "io/remote/cache_key.h"
#include "io/remote/event_loop.h"
#include "io/remote/rate_limit.h"

/* Enough is kept in flight for this rate, at the latency that has been seen. */
#define WINDOW_BYTES_PER_NS 8
#define WINDOW_BYTES_MIN (64 * HR_MIB)
#define WINDOW_BYTES_MAX (256 * HR_MIB)
/* Of scattered ranges. The sources that use one remote share them. */
#define READS_AT_ONCE 128
#define REQUESTS_IN_WINDOW 16
#define REQUESTS_IN_SHARE_MIN 4
#define REQUEST_BYTES_MIN (4 * HR_MIB)
#define REQUEST_BYTES_MAX (8 * HR_MIB)

#define CONNECTIONS_SHARE_OF_MEMORY 8
#define LOOP_CONNECTIONS_MIN 16

#define ASKING_INTERVAL_NS (100 * HR_MILLISECOND_NS)
/* Another process's fetch is waited for as long as a silent server is. */
#define CACHE_PATIENCE_DIVISOR 8

static void wake(const struct hr_event_loop *loop)
{
    (void)eventfd_write(loop->wakeup, 1);
}

void hr_remote_sweep(struct hr_remote *remote)
{
    for (size_t i = 0; i < remote->loop_count; i++) {
        atomic_store(&remote->loops[i]->sweep, true);
        wake(remote->loops[i]);
    }
}

static void ask_for_sweep(struct hr_remote *remote, _Atomic bool *flag)
{
    atomic_store(flag, true);
    hr_remote_sweep(remote);
}

static void destroy(struct hr_remote *remote)
{
    if (remote->thread_count)
        ask_for_sweep(remote, &remote->closing);
    while (remote->thread_count)
        pthread_join(remote->threads[--remote->thread_count], NULL);
    for (size_t i = 0; i < remote->loop_count; i++)
        hr_event_loop_destroy(remote->loops[i]);
    hr_cache_close(remote->cache);
    hr_objects_free(remote);
    hr_servers_free(remote);
    pthread_mutex_destroy(&remote->lock);
    free(remote->environment);
    free(remote);
}

static enum hr_status start_loops(struct hr_remote *remote, struct hr_error *error)
{
    const struct hr_remote_config *config = &remote->config;
    uint64_t connections = hr_min(config->connections_max, HR_CONNECTIONS_MAX);
    if (config->memory)
        connections = hr_min(connections, hr_memory_usage(config->memory).limit_bytes /
                                              CONNECTIONS_SHARE_OF_MEMORY / HR_CONNECTION_BYTES);
    size_t count = remote->loop_count =
        hr_clamp(hr_min(connections / LOOP_CONNECTIONS_MIN, config->threads_max), 1, HR_LOOPS_MAX);
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < count; i++)
        status =
            hr_event_loop_create(remote, hr_max(connections / count, 1), &remote->loops[i], error);
    /* These threads block every signal, so a write to a closed connection raises no SIGPIPE. */
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        status = hr_thread_start(&remote->threads[i], hr_event_loop_run, remote->loops[i], i, count,
                                 error);
        remote->thread_count += status == HR_OK;
    }
    return status;
}

/* No read may be out. The last user frees every object. */
static void close_remote(void *state)
{
    struct hr_remote *remote = state;
    /* A forked child has no threads to join, and its connections are the parent's. */
    if (remote->process == hr_process_id() && --remote->users == 0)
        destroy(remote);
}

static void cancel(void *state)
{
    struct hr_remote *remote = state;
    ask_for_sweep(remote, &remote->cancelled);
}

/* ---- Reads ---- */

/* Only whole lists are ever taken, so there is no ABA problem. True if the list was empty. */
static bool push(_Atomic(struct hr_read *) *list, struct hr_read *first, struct hr_read *last)
{
    struct hr_read *head = atomic_load_explicit(list, memory_order_relaxed);
    do
        last->next = head;
    while (!atomic_compare_exchange_weak_explicit(list, &head, first, memory_order_release,
                                                  memory_order_relaxed));
    return !head;
}

/* An object is dealt out in stripes, so that neighbours can still share a request. */
static size_t loop_for(const struct hr_read *read)
{
    const struct hr_object *object = read->shard->object;
    uint64_t stripe = hr_object_ignores_range(object) ? 0 : read->offset / REQUEST_BYTES_MAX;
    return (object->number + stripe) % object->remote->loop_count;
}

static void send_reads(struct hr_mailbox *mailbox, struct hr_read *reads)
{
    struct hr_remote *remote = reads->shard->object->remote;
    struct hr_read *first[HR_LOOPS_MAX] = {0};
    struct hr_read *last[HR_LOOPS_MAX] = {0};
    for (struct hr_read *read = reads; read; read = read->next) {
        size_t i = loop_for(read);
        read->file = mailbox;
        *(last[i] ? &last[i]->next : &first[i]) = read;
        last[i] = read;
    }
    for (size_t i = 0; i < HR_LOOPS_MAX; i++) {
        if (last[i] && push(&remote->loops[i]->inbox, first[i], last[i]))
            wake(remote->loops[i]);
    }
}

static struct hr_read *exchange(struct hr_mailbox *mailbox, struct hr_read *reads)
{
    struct hr_remote *remote = mailbox->storage->state;
    struct hr_read *over;
    if (remote->cache) {
        bool is_cancelled = atomic_load(&mailbox->is_recalled) || atomic_load(&remote->cancelled);
        over = hr_cache_exchange(remote->cache, mailbox, reads, is_cancelled, &reads);
    } else {
        over = hr_mailbox_take(mailbox);
    }
    /* Take a new buffer's page faults here, and not on the few threads that fill buffers. */
    for (const struct hr_read *read = reads; read; read = read->next) {
        for (size_t at = 0; at < read->size; at += HR_PAGE_BYTES)
            read->data[at] = 0;
    }
    if (reads)
        send_reads(mailbox, reads);
    return over;
}

void hr_remote_return(struct hr_read **outbox, struct hr_read *read, const struct hr_error *cause)
{
    read->cause = cause;
    read->fetched_bytes += read->received;
    read->ended_at_ns = hr_now_ns();
    read->next = *outbox;
    *outbox = read;
}

void hr_remote_deliver(struct hr_read **outbox)
{
    for (struct hr_read *read = *outbox; read; read = read->next)
        hr_cache_store(read);
    while (*outbox) {
        struct hr_mailbox *mailbox = (*outbox)->file;
        struct hr_read *first = NULL;
        struct hr_read *last = *outbox;
        for (struct hr_read *read, **link = outbox; (read = *link);) {
            if (read->file != mailbox) {
                link = &read->next;
                continue;
            }
            *link = read->next;
            read->file = NULL;
            read->next = first;
            first = read;
        }
        atomic_fetch_add(&mailbox->deliverers, 1);
        if (push(&mailbox->returned, first, last))
            hr_event_notify(&mailbox->event, 1);
        atomic_fetch_sub(&mailbox->deliverers, 1);
    }
}

static void recall(struct hr_mailbox *mailbox)
{
    ask_for_sweep(mailbox->storage->state, &mailbox->is_recalled);
}

/* On the opening thread. */
static void ask_to_keep_waiting(struct hr_remote *remote)
{
    if (hr_now_ns() < remote->ask_at_ns)
        return;
    remote->ask_at_ns = hr_deadline_ns(ASKING_INTERVAL_NS);
    struct hr_error limit;
    bool is_limited = false;
    for (const struct hr_server *server = remote->servers; server; server = server->next)
        is_limited |= hr_rate_limit_explain(remote, server, &limit);
    bool is_news = is_limited && !remote->has_told_of_limit;
    remote->has_told_of_limit = is_limited;
    if (!remote->config.keep_waiting(remote->config.context, is_news ? &limit : NULL))
        cancel(remote);
}

static void wait_for_mail(struct hr_mailbox *mailbox, uint32_t seen)
{
    struct hr_remote *remote = mailbox->storage->state;
    bool is_opener = pthread_equal(pthread_self(), remote->opener);
    uint64_t ask_at_ns = is_opener ? remote->ask_at_ns : HR_WAIT_FOREVER;
    hr_event_wait(&mailbox->event, seen, hr_min(ask_at_ns, hr_cache_prepare_sleep(mailbox)));
    if (is_opener)
        ask_to_keep_waiting(remote);
}

bool hr_remote_await_keys(struct hr_remote *remote, const struct hr_server *server)
{
    bool is_opener = pthread_equal(pthread_self(), remote->opener);
    for (;;) {
        uint64_t serial;
        struct hr_error ignored;
        pthread_mutex_lock(&remote->lock);
        enum hr_status status = hr_identity_prepare(server->identity, &serial, &ignored);
        pthread_mutex_unlock(&remote->lock);
        /* Relaxed: it guards no data. */
        if (status != HR_TIMEOUT || atomic_load_explicit(&remote->cancelled, memory_order_relaxed))
            return status == HR_OK;
        struct timespec pause = hr_timespec(HR_MILLISECOND_NS);
        (void)nanosleep(&pause, NULL);
        if (is_opener)
            ask_to_keep_waiting(remote);
    }
}

void hr_remote_await(struct hr_read *reads, size_t count)
{
    struct hr_mailbox mailbox = {.storage = &reads->shard->object->remote->storage};
    for (size_t i = 0; i < count; i++)
        reads[i].next = i ? &reads[i - 1] : NULL;
    send_reads(&mailbox, &reads[count - 1]);
    while (count) {
        uint32_t seen = hr_event_read(&mailbox.event);
        for (const struct hr_read *read = hr_mailbox_take(&mailbox); read; read = read->next)
            count--;
        if (count)
            wait_for_mail(&mailbox, seen);
    }
    hr_mailbox_close(&mailbox);
}

/* ---- Pace ---- */

uint64_t hr_remote_window_bytes(const struct hr_remote *remote)
{
    uint64_t latency_ns = atomic_load_explicit(&remote->latency_ns, memory_order_relaxed);
    return hr_clamp(latency_ns * WINDOW_BYTES_PER_NS, WINDOW_BYTES_MIN, WINDOW_BYTES_MAX);
}

/* A power of two, so that the pool sees few sizes. */
uint64_t hr_remote_request_bytes(const struct hr_remote *remote)
{
    uint64_t size = REQUEST_BYTES_MIN;
    while (size < REQUEST_BYTES_MAX &&
           2 * size * REQUESTS_IN_WINDOW <= hr_remote_window_bytes(remote))
        size *= 2;
    return size;
}

static struct hr_pace pace(void *state, size_t side_by_side)
{
    const struct hr_remote *remote = state;
    uint64_t request_bytes = hr_remote_request_bytes(remote);
    uint64_t share = hr_remote_window_bytes(remote) / side_by_side;
    /* Each stream holds a request or two beyond its share, so a small share gets small requests. */
    if (share < REQUESTS_IN_SHARE_MIN * request_bytes)
        request_bytes = REQUEST_BYTES_MIN;
    return (struct hr_pace){.reads_at_once = READS_AT_ONCE / remote->users / side_by_side,
                            .ahead_bytes = hr_max(share, 2 * request_bytes),
                            .request_bytes = request_bytes};
}

/* ---- The storage ---- */

static bool reads_ranges(const struct hr_shard *shard)
{
    return !hr_object_ignores_range(shard->object);
}

static bool explain_wait(const struct hr_shard *shard, struct hr_error *error)
{
    return hr_rate_limit_explain(shard->object->remote, shard->object->server, error);
}

static bool go_back(struct hr_shard *shard, uint64_t size_bytes, uint64_t generation)
{
    struct hr_object *object = shard->object;
    if (!object->server->service->has_generations || !object->version.pin)
        return false;
    object->size_bytes = shard->size_bytes = size_bytes;
    object->version = (struct hr_version){.pin = shard->modified_ns = generation};
    return true;
}

static enum hr_status name_folder(const struct hr_shard *shard, char name[PATH_MAX],
                                  struct hr_error *error)
{
    (void)error;
    const char *path = shard->path;
    (void)snprintf(name, PATH_MAX, "%.*s", (int)(hr_base_name(path) - path), path);
    return HR_OK;
}

static enum hr_status finish_listing(struct hr_shards *shards, struct hr_error *error)
{
    const struct hr_remote *remote = shards->storage->state;
    enum hr_status status = hr_remote_finish_listing(shards, error);
    return status == HR_OK && remote->cache ? hr_cache_keep(remote->cache, shards, error) : status;
}

static const struct hr_storage urls = {
    .has_latency = true,
    .find_beside = hr_remote_find_beside,
    .name_folder = name_folder,
    .pace = pace,
    .reads_ranges = reads_ranges,
    .explain_wait = explain_wait,
    .go_back = go_back,
    .cancel = cancel,
    .close = close_remote,
    .finish_listing = finish_listing,
    .exchange = exchange,
    .wait = wait_for_mail,
    .recall = recall,
};

static enum hr_status open_cache(struct hr_remote *remote, struct hr_error *error)
{
    const struct hr_remote_config *config = &remote->config;
    bool has_folder = config->cache_dir && *config->cache_dir;
    if (config->cache_limit_bytes && !has_folder)
        return hr_fail(error, HR_INVALID, "cache_limit needs cache_dir, the cache's folder");
    if (!has_folder)
        return HR_OK;
    struct hr_cache_config cache = {
        .limit_bytes = config->cache_limit_bytes,
        .patience_ns = config->timeout_ns / CACHE_PATIENCE_DIVISOR,
        .descriptors_max = config->connections_max / 2,
        .memory = config->memory,
        .identify = hr_remote_cache_key,
    };
    return hr_cache_open(config->cache_dir, &cache, &remote->cache, error);
}

/* Nothing is contacted yet. */
static enum hr_status open_remote(const struct hr_remote_config *config, struct hr_remote **remote,
                                  struct hr_error *error)
{
    struct hr_remote *made = calloc(1, sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    made->storage = urls;
    made->storage.state = made;
    made->config = *config;
    made->process = hr_process_id();
    made->opener = pthread_self();
    made->ask_at_ns = hr_deadline_ns(ASKING_INTERVAL_NS);
    made->environment = hr_environment_copy();
    pthread_mutex_init(&made->lock, NULL);
    enum hr_status status =
        made->environment ? hr_curl_load(&made->curl, error) : hr_fail_no_memory(error);
    if (status == HR_OK)
        status = open_cache(made, error);
    if (status == HR_OK)
        status = start_loops(made, error);
    if (status == HR_OK)
        *remote = made;
    else
        destroy(made);
    return status;
}

enum hr_status hr_remote_add(const struct hr_remote_config *config, const char *name,
                             struct hr_shards *shards, struct hr_error *error)
{
    if (!shards->storage->state) {
        struct hr_remote *remote = config->shared ? *config->shared : NULL;
        enum hr_status status = remote ? HR_OK : open_remote(config, &remote, error);
        if (status != HR_OK)
            return status;
        if (config->shared)
            *config->shared = remote;
        remote->users++;
        shards->storage = &remote->storage;
    }
    return hr_remote_find(shards->storage->state, config, name, shards, error);
}
