#include "engine/source/shard_pass.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"
#include "base/sync/thread.h"
#include "engine/source/watch.h"
#include "io/index/folder.h"

#define RETRY_NS_MIN HR_MILLISECOND_NS
#define RETRY_NS_MAX (500 * HR_MILLISECOND_NS)

/* A lock's holder may be suspended. Its work is repeated after this long, at 10 MB a second. */
#define LOCK_WAIT_NS (30 * HR_SECOND_NS)
#define LOCK_WAIT_NS_PER_BYTE 100

/* A thread that only covers a server's latency is started for each so much of memory_limit. */
#define WAITING_THREAD_BYTES (4 * HR_MIB)

#define NO_SHARD SIZE_MAX

struct entry {
    bool done;
    size_t next_deferred;
};

struct pass {
    struct hr_pass_config config;
    struct hr_index_locks locks;

    /* The shards to do are first, first + step and so on, wrapping around: count in all. */
    size_t first;
    size_t step;
    size_t count;
    uint64_t total_bytes;
    uint64_t reported_bytes; /* The calling thread's, like the next two. */
    struct hr_watch watch;
    bool trusts_manifest;

    /* Each belongs to the thread that took its shard, until that thread is joined. */
    struct entry *entries;

    /* Relaxed: these guard no data. */
    _Atomic size_t taken;
    _Atomic bool stop;
    _Atomic uint64_t done_bytes;

    /* Edge ENDED: a thread lowers running and then notifies; both are seq_cst. */
    _Atomic size_t running;
    struct hr_event ended;
};

struct thread {
    struct pass *pass;
    pthread_t handle;
    struct hr_pass_thread shown; /* What the kind's functions are given. */
    hr_counter counted_bytes;    /* Those of its read bytes that done_bytes includes. */
    size_t deferred;             /* A list of its shards that other processes have locked. */
    struct hr_error error;
};

static bool is_set(const _Atomic bool *flag)
{
    return atomic_load_explicit(flag, memory_order_relaxed);
}

static void set(_Atomic bool *flag, bool value)
{
    atomic_store_explicit(flag, value, memory_order_relaxed);
}

static uint64_t bytes_of(const struct pass *pass, size_t shard)
{
    return pass->config.index->shards->items[shard].size_bytes;
}

static size_t shard_at(const struct pass *pass, size_t turn)
{
    return (pass->first + turn * pass->step) % pass->config.index->shards->count;
}

/* ---- A thread ---- */

/* A shard that another process holds is put off, until this one has waited too long. */
static enum hr_status complete_shard(struct thread *thread, size_t shard, uint64_t waited_ns)
{
    struct pass *pass = thread->pass;
    const struct hr_pass_kind *kind = pass->config.kind;
    uint64_t name = pass->config.index->names[shard] ^ pass->config.lock_key;
    if (!kind->load(pass->config.context, shard)) {
        if (!hr_index_lock(pass->locks, name) &&
            waited_ns < LOCK_WAIT_NS + LOCK_WAIT_NS_PER_BYTE * bytes_of(pass, shard)) {
            pass->entries[shard].next_deferred = thread->deferred;
            thread->deferred = shard;
            return HR_OK;
        }
        /* The lock's last holder may have finished the shard just now, so look again first. */
        enum hr_status status = kind->load(pass->config.context, shard)
                                    ? HR_OK
                                    : kind->build(&thread->shown, shard, &thread->error);
        hr_index_unlock(pass->locks, name);
        if (status != HR_OK)
            return status;
    }
    enum hr_status status =
        kind->finish ? kind->finish(&thread->shown, shard, &thread->error) : HR_OK;
    if (status != HR_OK)
        return status;
    pass->entries[shard].done = true;
    hr_counter_add(&thread->counted_bytes, hr_counter_read(&thread->shown.counters.read_bytes) -
                                               hr_counter_read(&thread->counted_bytes));
    /* What helpers have read of the shard stays in their own counters. */
    uint64_t own_bytes = bytes_of(pass, shard);
    own_bytes -= hr_min(own_bytes, thread->shown.helped_bytes);
    thread->shown.helped_bytes = 0;
    atomic_fetch_add_explicit(&pass->done_bytes, own_bytes, memory_order_relaxed);
    return HR_OK;
}

static enum hr_status retry_deferred(struct thread *thread)
{
    struct pass *pass = thread->pass;
    uint64_t start_ns = hr_now_ns();
    enum hr_status status = HR_OK;
    while (status == HR_OK && thread->deferred != NO_SHARD && !is_set(&pass->stop)) {
        uint64_t waited_ns = hr_now_ns() - start_ns;
        struct timespec pause = hr_timespec(hr_clamp(waited_ns / 8, RETRY_NS_MIN, RETRY_NS_MAX));
        (void)nanosleep(&pause, NULL);
        size_t next = thread->deferred;
        thread->deferred = NO_SHARD;
        while (status == HR_OK && next != NO_SHARD && !is_set(&pass->stop)) {
            size_t shard = next;
            next = pass->entries[shard].next_deferred;
            status = complete_shard(thread, shard, waited_ns);
        }
    }
    return status;
}

static void *run_thread(void *argument)
{
    struct thread *thread = argument;
    struct pass *pass = thread->pass;
    pthread_setname_np(pthread_self(), "headrace");
    enum hr_status status = pass->config.kind->open_thread(&thread->shown, &thread->error);
    while (status == HR_OK && !is_set(&pass->stop)) {
        size_t turn = atomic_fetch_add_explicit(&pass->taken, 1, memory_order_relaxed);
        if (turn >= pass->count)
            break;
        if (!pass->entries[shard_at(pass, turn)].done)
            status = complete_shard(thread, shard_at(pass, turn), 0);
    }
    if (status == HR_OK)
        status = retry_deferred(thread);
    /* Being stopped is no failure of this thread's. */
    thread->error.status = status == HR_CANCELLED ? HR_OK : status;
    if (status != HR_OK)
        set(&pass->stop, true);
    pass->config.kind->close_thread(&thread->shown, status == HR_OK);
    atomic_fetch_sub(&pass->running, 1);
    hr_event_notify(&pass->ended, 1);
    return NULL;
}

/* ---- The calling thread ---- */

static bool report(struct pass *pass, const struct thread *threads, size_t count)
{
    struct hr_slow_read slowest = {0};
    uint64_t done = atomic_load_explicit(&pass->done_bytes, memory_order_relaxed);
    for (size_t i = 0; i < count; i++) {
        uint64_t read = hr_counter_read(&threads[i].shown.counters.read_bytes);
        done += read - hr_min(read, hr_counter_read(&threads[i].counted_bytes));
        hr_slow_read_consider(&slowest, &threads[i].shown.counters);
    }
    if (pass->config.kind->hides_progress)
        return hr_watch_report(&pass->watch, 0, 0, slowest);
    pass->reported_bytes = hr_clamp(done, pass->reported_bytes, pass->total_bytes);
    return hr_watch_report(&pass->watch, pass->reported_bytes, pass->total_bytes, slowest);
}

static enum hr_status cancel(const struct pass *pass, struct hr_error *error)
{
    return hr_fail(error, HR_CANCELLED, "%s was cancelled; the shards that are done are kept",
                   pass->config.kind->activity);
}

/* Returns once the threads have ended. They are stopped unless status is HR_OK and stays so. */
static enum hr_status watch(struct pass *pass, const struct thread *threads, size_t count,
                            enum hr_status status, struct hr_error *error)
{
    uint64_t due_ns = hr_deadline_ns(HR_WATCH_INTERVAL_NS);
    for (;;) {
        if (status != HR_OK)
            set(&pass->stop, true);
        uint32_t seen = hr_event_read(&pass->ended);
        if (atomic_load(&pass->running) == 0)
            return status;
        hr_event_wait(&pass->ended, seen, due_ns);
        if (hr_now_ns() < due_ns)
            continue;
        if (!report(pass, threads, count) && (status == HR_OK || status == HR_END)) {
            hr_storage_cancel(pass->config.index->shards->storage);
            status = cancel(pass, error);
        }
        /* A process that has finished leaves a manifest, which spares a look at every file. */
        if (status == HR_OK && pass->trusts_manifest &&
            pass->config.kind->has_manifest(pass->config.context))
            status = HR_END;
        due_ns = hr_deadline_ns(HR_WATCH_INTERVAL_NS);
    }
}

static enum hr_status run_threads(struct pass *pass, size_t count, struct hr_error *error)
{
    struct thread *threads = calloc(count, sizeof *threads);
    size_t state_bytes = pass->config.kind->state_bytes;
    uint8_t *states = calloc(count, state_bytes);
    if (!threads || !states) {
        free(threads);
        free(states);
        return hr_fail_no_memory(error);
    }
    atomic_init(&pass->taken, 0);
    atomic_init(&pass->stop, false);
    atomic_init(&pass->running, count);
    enum hr_status status = HR_OK;
    size_t started = 0;
    while (status == HR_OK && started < count) {
        struct thread *thread = &threads[started];
        *thread = (struct thread){.pass = pass,
                                  .shown = {.context = pass->config.context,
                                            .state = states + started * state_bytes,
                                            .stop = &pass->stop},
                                  .deferred = NO_SHARD};
        status = hr_thread_start(&thread->handle, run_thread, thread, started, count, error);
        started += status == HR_OK;
    }
    atomic_fetch_sub(&pass->running, count - started);
    /* Those beyond the number that the user chose only save time. */
    if (started >= pass->config.threads)
        status = HR_OK;
    status = watch(pass, threads, started, status, error);
    for (size_t i = 0; i < started; i++) {
        pthread_join(threads[i].handle, NULL);
        if (status == HR_OK && threads[i].error.status != HR_OK)
            status = hr_error_copy(error, &threads[i].error);
    }
    free(threads);
    free(states);
    return status;
}

/* Halve the threads while memory is short. HR_END means that a manifest has been loaded. */
static enum hr_status run_within_limits(struct pass *pass, struct hr_error *error)
{
    const struct hr_pass_kind *kind = pass->config.kind;
    uint64_t affordable = hr_machine_descriptors() / 2 / kind->descriptors;
    /* Threads beyond one for each shard need parts to read, and memory to read them in. */
    uint64_t limit_bytes = hr_memory_usage(pass->config.index->scan.memory).limit_bytes;
    uint64_t useful = pass->count + hr_min(pass->total_bytes / 2, limit_bytes) / kind->part_bytes;
    uint64_t waiting = hr_min(hr_min(pass->config.waiting_threads, pass->count),
                              limit_bytes / WAITING_THREAD_BYTES);
    uint64_t wanted = hr_max(hr_min(pass->config.threads, useful), waiting);
    size_t threads = hr_max(hr_min(wanted, affordable), 1);
    for (;;) {
        enum hr_status status = run_threads(pass, threads, error);
        if (status == HR_LIMIT && threads > 1)
            threads /= 2;
        else if (status == HR_END && !kind->load_manifest(pass->config.context))
            pass->trusts_manifest = false;
        else
            return status;
    }
}

/* Ranks start apart, so that they seldom meet at a lock. */
static void choose_shards(struct pass *pass)
{
    struct hr_index_share share = pass->config.share;
    size_t shards = pass->config.index->shards->count;
    if (share.is_all_it_does) {
        pass->first = share.rank;
        pass->step = share.ranks;
        pass->count = hr_divide_up(shards - hr_min(shards, share.rank), share.ranks);
    } else {
        pass->first = share.rank * shards / share.ranks;
        pass->step = 1;
        pass->count = shards;
    }
    for (size_t turn = 0; turn < pass->count; turn++)
        pass->total_bytes += bytes_of(pass, shard_at(pass, turn));
}

/* The rank that finishes last finds the others' shards done. */
static bool load_the_rest(const struct pass *pass)
{
    for (size_t shard = pass->config.index->shards->count; shard-- > 0;) {
        if (!pass->entries[shard].done && !pass->config.kind->load(pass->config.context, shard))
            return false;
    }
    return true;
}

enum hr_status hr_pass_run(const struct hr_pass_config *config, struct hr_error *error)
{
    const struct hr_pass_kind *kind = config->kind;
    /* Ahead of a run, look at every file: some may be missing although there is a manifest. */
    bool trusts_manifest = !config->share.is_all_it_does;
    if (trusts_manifest && kind->load_manifest(config->context))
        return HR_OK;
    struct pass pass = {
        .config = *config,
        .watch = {.reporter = config->reporter, .activity = kind->activity},
        .trusts_manifest = trusts_manifest,
        .entries = calloc(config->index->shards->count, sizeof *pass.entries),
    };
    if (!pass.entries)
        return hr_fail_no_memory(error);
    choose_shards(&pass);
    pass.locks = hr_index_locks_open(config->index->folder);
    enum hr_status status = run_within_limits(&pass, error);
    hr_index_locks_close(pass.locks);
    if (status == HR_OK && kind->save_manifest && load_the_rest(&pass))
        kind->save_manifest(config->context);
    free(pass.entries);
    if (status != HR_OK && status != HR_END)
        return status;
    pass.reported_bytes = pass.total_bytes;
    return report(&pass, NULL, 0) ? HR_OK : cancel(&pass, error);
}
