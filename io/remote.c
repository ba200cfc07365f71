/* The side of a remote that other threads call. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/process.h"
#include "base/random.h"
#include "io/remote/object.h"
#include "io/remote/transfers.h"

/* Enough is kept in flight for this rate, at the latency that has been seen. */
#define WINDOW_BYTES_PER_NS 8
#define WINDOW_BYTES_MIN (64 * HR_MIB)
#define WINDOW_BYTES_MAX (256 * HR_MIB)
#define REQUESTS_IN_WINDOW 16
#define REQUEST_BYTES_MIN (4 * HR_MIB)
#define REQUEST_BYTES_MAX (8 * HR_MIB)

#define ASKING_INTERVAL_NS (100 * HR_MILLISECOND_NS)

static void ring(struct hr_remote *remote)
{
    (void)eventfd_write(remote->bell, 1);
}

static void destroy(struct hr_remote *remote)
{
    hr_transfers_destroy(remote->transfers);
    for (struct hr_object *next, *object = remote->objects; object; object = next) {
        next = object->next;
        free(object->failure);
        free(object);
    }
    for (struct hr_bucket *next, *bucket = remote->buckets; bucket; bucket = next) {
        next = bucket->next;
        free(bucket);
    }
    if (remote->account)
        hr_account_close(remote->account);
    if (remote->bell >= 0)
        close(remote->bell);
    free(remote->account);
    free(remote->environment);
    free(remote);
}

enum hr_status hr_remote_open(const struct hr_remote_config *config, struct hr_remote **remote,
                              struct hr_error *error)
{
    if (config->shared) {
        *remote = config->shared;
        config->shared->users++;
        return HR_OK;
    }
    struct hr_remote *made = calloc(1, sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    made->config = *config;
    made->users = 1;
    made->process = hr_process_id();
    made->opener = pthread_self();
    made->ask_at_ns = hr_deadline_ns(ASKING_INTERVAL_NS);
    made->environment = hr_environment_copy();
    made->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    enum hr_status status = made->bell < 0 ? hr_fail(error, HR_IO, "cannot make an eventfd: %m")
                            : made->environment ? hr_curl_load(&made->curl, error)
                                                : hr_fail_no_memory(error);
    if (status == HR_OK)
        status = hr_transfers_create(made, &made->transfers, error);
    if (status == HR_OK)
        status = config->start_thread(&made->thread, hr_transfers_run, made->transfers, error);
    if (status == HR_OK)
        *remote = made;
    else
        destroy(made);
    return status;
}

static void ask_for_sweep(struct hr_remote *remote, _Atomic bool *flag)
{
    atomic_store(flag, true);
    atomic_store(&remote->sweep, true);
    ring(remote);
}

void hr_remote_close(struct hr_remote *remote)
{
    /* A forked child has no thread to join, and its connections are the parent's. */
    if (!remote || remote->process != hr_process_id() || --remote->users)
        return;
    ask_for_sweep(remote, &remote->closing);
    pthread_join(remote->thread, NULL);
    destroy(remote);
}

size_t hr_remote_users(const struct hr_remote *remote)
{
    return remote->users;
}

void hr_remote_cancel(struct hr_remote *remote)
{
    if (remote)
        ask_for_sweep(remote, &remote->cancelled);
}

/* ---- Objects ---- */

struct hr_object *hr_object_create(struct hr_remote *remote, struct hr_bucket *bucket,
                                   const char *name, const char *target, const char *login)
{
    struct hr_object *object =
        malloc(sizeof *object + strlen(name) + strlen(target) + strlen(login) + 3);
    if (!object)
        return NULL;
    *object = (struct hr_object){.remote = remote, .bucket = bucket, .name = object->text};
    char *end = stpcpy(object->text, name) + 1;
    object->target = end;
    end = stpcpy(end, target) + 1;
    object->login = end;
    stpcpy(end, login);
    object->next = atomic_exchange_explicit(&remote->objects, object, memory_order_relaxed);
    return object;
}

uint64_t hr_version_digest(const char *text, size_t size)
{
    if (size >= 2 && memcmp(text, "W/", 2) == 0) {
        text += 2;
        size -= 2;
    }
    if (size >= 2 && *text == '"') {
        text++;
        size -= 2;
    }
    return size ? hr_derive_bytes(0, text, size) | 1 : 0;
}

/* ---- Reads ---- */

/* Only whole lists are taken, so the list needs no guard against reuse. True if it was empty. */
static bool push(_Atomic(struct hr_read *) *list, struct hr_read *first, struct hr_read *last)
{
    struct hr_read *head = atomic_load_explicit(list, memory_order_relaxed);
    do
        last->next = head;
    while (!atomic_compare_exchange_weak_explicit(list, &head, first, memory_order_release,
                                                  memory_order_relaxed));
    return !head;
}

void hr_remote_send(struct hr_mailbox *mailbox, struct hr_read *reads)
{
    struct hr_remote *remote = mailbox->remote = reads->shard->object->remote;
    struct hr_read *last = reads;
    for (; last->next; last = last->next)
        last->file = mailbox;
    last->file = mailbox;
    if (push(&remote->inbox, reads, last))
        ring(remote);
}

void hr_remote_return(struct hr_read *read, const struct hr_error *cause)
{
    struct hr_remote *remote = read->shard->object->remote;
    read->cause = cause;
    read->next = remote->outbox;
    remote->outbox = read;
}

void hr_remote_deliver(struct hr_remote *remote)
{
    while (remote->outbox) {
        struct hr_mailbox *mailbox = remote->outbox->file;
        struct hr_read *first = NULL;
        struct hr_read *last = remote->outbox;
        for (struct hr_read *read, **link = &remote->outbox; (read = *link);) {
            if (read->file != mailbox) {
                link = &read->next;
                continue;
            }
            *link = read->next;
            read->file = NULL;
            read->next = first;
            first = read;
        }
        atomic_store(&mailbox->visited, true);
        if (push(&mailbox->returned, first, last))
            hr_event_notify(&mailbox->event, 1);
        atomic_store(&mailbox->visited, false);
    }
}

void hr_mailbox_cancel(struct hr_mailbox *mailbox)
{
    ask_for_sweep(mailbox->remote, &mailbox->cancelled);
}

void hr_mailbox_close(struct hr_mailbox *mailbox)
{
    while (atomic_load(&mailbox->visited))
        sched_yield();
}

void hr_mailbox_wait(struct hr_mailbox *mailbox, uint32_t seen)
{
    struct hr_remote *remote = mailbox->remote;
    bool is_opener = pthread_equal(pthread_self(), remote->opener);
    hr_event_wait(&mailbox->event, seen, is_opener ? remote->ask_at_ns : HR_WAIT_FOREVER);
    if (!is_opener || hr_now_ns() < remote->ask_at_ns)
        return;
    remote->ask_at_ns = hr_deadline_ns(ASKING_INTERVAL_NS);
    if (!remote->config.keep_waiting(remote->config.context))
        hr_remote_cancel(remote);
}

void hr_remote_await(struct hr_read *reads, size_t count)
{
    struct hr_mailbox mailbox = {0};
    for (size_t i = 0; i < count; i++)
        reads[i].next = i ? &reads[i - 1] : NULL;
    hr_remote_send(&mailbox, &reads[count - 1]);
    while (count) {
        uint32_t seen = hr_event_read(&mailbox.event);
        for (const struct hr_read *read = hr_mailbox_take(&mailbox); read; read = read->next)
            count--;
        if (count)
            hr_mailbox_wait(&mailbox, seen);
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

struct hr_pace hr_remote_pace(const struct hr_object *object, size_t side_by_side)
{
    uint64_t request_bytes = hr_remote_request_bytes(object->remote);
    uint64_t share = hr_remote_window_bytes(object->remote) / side_by_side;
    return (struct hr_pace){request_bytes, hr_max(share, 2 * request_bytes)};
}
