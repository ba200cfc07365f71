#include "engine/source/indexer.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"
#include "base/sync/thread.h"
#include "engine/source/watch.h"
#include "io/index/beside.h"
#include "io/index/folder.h"
#include "io/index/parallel.h"
#include "io/shard_reader.h"

#define RETRY_NS_MIN HR_MILLISECOND_NS
#define RETRY_NS_MAX (500 * HR_MILLISECOND_NS)

/* A lock's holder may be suspended. Its work is repeated after this long, at 10 MB a second. */
#define LOCK_WAIT_NS (30 * HR_SECOND_NS)
#define LOCK_WAIT_NS_PER_BYTE 100

/* An io_uring and its eventfd, the shard, and the index file with its folder. */
#define DESCRIPTORS_PER_THREAD 5

#define NO_SHARD SIZE_MAX

struct entry {
    bool done;
    size_t next_deferred;
};

struct indexer {
    struct hr_index *index;
    uint64_t threads_max;
    const struct hr_reader_config *reading;
    struct hr_index_locks locks;
    struct hr_scan_team team;
    const char *output; /* The folder to write .hridx files to, or NULL. */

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

struct index_thread {
    struct indexer *indexer;
    pthread_t handle;
    struct hr_index_tools tools;
    struct hr_io_counters counters;
    hr_counter counted_bytes; /* Those of its read bytes that done_bytes includes. */
    size_t deferred;          /* A list of its shards that other processes have locked. */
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

static uint64_t bytes_of(const struct indexer *indexer, size_t shard)
{
    return indexer->index->shards->items[shard].size_bytes;
}

static size_t shard_at(const struct indexer *indexer, size_t turn)
{
    return (indexer->first + turn * indexer->step) % indexer->index->shards->count;
}

/* ---- A thread ---- */

/* The lock's last holder may have finished the shard just now, so look again first. */
static enum hr_status build(struct index_thread *thread, size_t shard)
{
    struct hr_index *index = thread->indexer->index;
    if (hr_index_load_shard(index, shard) ||
        (!thread->indexer->output && hr_index_import(index, shard, thread->tools.reader)))
        return HR_OK;
    return hr_shard_count(index, shard, &thread->tools, &index->summaries[shard], &thread->error);
}

/* A shard that another process holds is put off, until this one has waited too long. */
static enum hr_status complete_shard(struct index_thread *thread, size_t shard, uint64_t waited_ns)
{
    struct indexer *indexer = thread->indexer;
    uint64_t name = indexer->index->names[shard];
    if (!hr_index_load_shard(indexer->index, shard)) {
        if (!hr_index_lock(indexer->locks, name) &&
            waited_ns < LOCK_WAIT_NS + LOCK_WAIT_NS_PER_BYTE * bytes_of(indexer, shard)) {
            indexer->entries[shard].next_deferred = thread->deferred;
            thread->deferred = shard;
            return HR_OK;
        }
        enum hr_status status = build(thread, shard);
        hr_index_unlock(indexer->locks, name);
        if (status != HR_OK)
            return status;
    }
    enum hr_status status = indexer->output
                                ? hr_index_export(indexer->index, shard, indexer->output,
                                                  thread->tools.reader, &thread->error)
                                : HR_OK;
    if (status != HR_OK)
        return status;
    indexer->entries[shard].done = true;
    hr_counter_add(&thread->counted_bytes, hr_counter_read(&thread->counters.read_bytes) -
                                               hr_counter_read(&thread->counted_bytes));
    /* What helpers have read of the shard stays in their own counters. */
    uint64_t own_bytes = bytes_of(indexer, shard);
    own_bytes -= hr_min(own_bytes, thread->tools.helped_bytes);
    thread->tools.helped_bytes = 0;
    atomic_fetch_add_explicit(&indexer->done_bytes, own_bytes, memory_order_relaxed);
    return HR_OK;
}

static enum hr_status retry_deferred(struct index_thread *thread)
{
    struct indexer *indexer = thread->indexer;
    uint64_t start_ns = hr_now_ns();
    enum hr_status status = HR_OK;
    while (status == HR_OK && thread->deferred != NO_SHARD && !is_set(&indexer->stop)) {
        uint64_t waited_ns = hr_now_ns() - start_ns;
        struct timespec pause = hr_timespec(hr_clamp(waited_ns / 8, RETRY_NS_MIN, RETRY_NS_MAX));
        (void)nanosleep(&pause, NULL);
        size_t next = thread->deferred;
        thread->deferred = NO_SHARD;
        while (status == HR_OK && next != NO_SHARD && !is_set(&indexer->stop)) {
            size_t shard = next;
            next = indexer->entries[shard].next_deferred;
            status = complete_shard(thread, shard, waited_ns);
        }
    }
    return status;
}

static void *run_thread(void *argument)
{
    struct index_thread *thread = argument;
    struct indexer *indexer = thread->indexer;
    pthread_setname_np(pthread_self(), "headrace");
    enum hr_status status = hr_index_tools_open(&thread->tools, indexer->index, indexer->reading,
                                                &thread->counters, &thread->error);
    hr_scan_team_join(&indexer->team);
    while (status == HR_OK && !is_set(&indexer->stop)) {
        size_t turn = atomic_fetch_add_explicit(&indexer->taken, 1, memory_order_relaxed);
        if (turn >= indexer->count)
            break;
        if (!indexer->entries[shard_at(indexer, turn)].done)
            status = complete_shard(thread, shard_at(indexer, turn), 0);
    }
    if (status == HR_OK)
        status = retry_deferred(thread);
    /* Being stopped is no failure of this thread's. */
    thread->error.status = status == HR_CANCELLED ? HR_OK : status;
    if (status != HR_OK)
        set(&indexer->stop, true);
    hr_scan_team_leave(&indexer->team);
    if (status == HR_OK)
        hr_scan_team_help(&thread->tools);
    hr_index_tools_close(&thread->tools);
    atomic_fetch_sub(&indexer->running, 1);
    hr_event_notify(&indexer->ended, 1);
    return NULL;
}

/* ---- The calling thread ---- */

static bool report(struct indexer *indexer, const struct index_thread *threads, size_t count)
{
    struct hr_slow_read slowest = {0};
    uint64_t done = atomic_load_explicit(&indexer->done_bytes, memory_order_relaxed);
    for (size_t i = 0; i < count; i++) {
        uint64_t read = hr_counter_read(&threads[i].counters.read_bytes);
        done += read - hr_min(read, hr_counter_read(&threads[i].counted_bytes));
        hr_slow_read_consider(&slowest, &threads[i].counters);
    }
    indexer->reported_bytes = hr_clamp(done, indexer->reported_bytes, indexer->total_bytes);
    return hr_watch_report(&indexer->watch, indexer->reported_bytes, indexer->total_bytes, slowest);
}

static enum hr_status cancel(struct hr_error *error)
{
    return hr_fail(error, HR_CANCELLED,
                   "indexing was cancelled; the shards that are done are kept");
}

/* Returns once the threads have ended. They are stopped unless status is HR_OK and stays so. */
static enum hr_status watch(struct indexer *indexer, const struct index_thread *threads,
                            size_t count, enum hr_status status, struct hr_error *error)
{
    uint64_t due_ns = hr_deadline_ns(HR_WATCH_INTERVAL_NS);
    for (;;) {
        if (status != HR_OK)
            set(&indexer->stop, true);
        uint32_t seen = hr_event_read(&indexer->ended);
        if (atomic_load(&indexer->running) == 0)
            return status;
        hr_event_wait(&indexer->ended, seen, due_ns);
        if (hr_now_ns() < due_ns)
            continue;
        if (!report(indexer, threads, count) && (status == HR_OK || status == HR_END)) {
            hr_storage_cancel(indexer->index->shards->storage);
            status = cancel(error);
        }
        /* A process that has finished leaves a manifest, which spares a look at every file. */
        if (status == HR_OK && indexer->trusts_manifest && hr_index_has_manifest(indexer->index))
            status = HR_END;
        due_ns = hr_deadline_ns(HR_WATCH_INTERVAL_NS);
    }
}

static enum hr_status run_threads(struct indexer *indexer, size_t count, struct hr_error *error)
{
    struct index_thread *threads = calloc(count, sizeof *threads);
    if (!threads)
        return hr_fail_no_memory(error);
    atomic_init(&indexer->taken, 0);
    atomic_init(&indexer->stop, false);
    atomic_init(&indexer->running, count);
    atomic_init(&indexer->team.helpers, 0);
    enum hr_status status = HR_OK;
    size_t started = 0;
    while (status == HR_OK && started < count) {
        struct index_thread *thread = &threads[started];
        *thread = (struct index_thread){.indexer = indexer,
                                        .tools = {.stop = &indexer->stop, .team = &indexer->team},
                                        .deferred = NO_SHARD};
        status = hr_thread_start(&thread->handle, run_thread, thread, started, count, error);
        started += status == HR_OK;
    }
    atomic_fetch_sub(&indexer->running, count - started);
    status = watch(indexer, threads, started, status, error);
    for (size_t i = 0; i < started; i++) {
        pthread_join(threads[i].handle, NULL);
        if (status == HR_OK && threads[i].error.status != HR_OK)
            status = hr_error_copy(error, &threads[i].error);
    }
    free(threads);
    return status;
}

/* Halve the threads while memory is short. HR_END means that the manifest gave the summaries. */
static enum hr_status run_within_limits(struct indexer *indexer, struct hr_error *error)
{
    uint64_t affordable = hr_machine_descriptors() / 2 / DESCRIPTORS_PER_THREAD;
    /* Threads beyond one for each shard need parts to scan, and memory to scan them in. */
    uint64_t limit_bytes = hr_memory_usage(indexer->index->scan.memory).limit_bytes;
    uint64_t useful =
        indexer->count + hr_min(indexer->total_bytes / 2, limit_bytes) / HR_SCAN_PART_BYTES;
    size_t threads = hr_max(hr_min(hr_min(indexer->threads_max, useful), affordable), 1);
    for (;;) {
        enum hr_status status = run_threads(indexer, threads, error);
        if (status == HR_LIMIT && threads > 1)
            threads /= 2;
        else if (status == HR_END && !hr_index_load_manifest(indexer->index))
            indexer->trusts_manifest = false;
        else
            return status;
    }
}

/* Ranks start apart, so that they seldom meet at a lock. */
static void choose_shards(struct indexer *indexer, uint64_t rank, uint64_t ranks, bool only_share)
{
    size_t shards = indexer->index->shards->count;
    indexer->first = only_share ? rank : rank * shards / ranks;
    indexer->step = only_share ? ranks : 1;
    indexer->count = only_share ? hr_divide_up(shards - hr_min(shards, rank), ranks) : shards;
    for (size_t turn = 0; turn < indexer->count; turn++)
        indexer->total_bytes += bytes_of(indexer, shard_at(indexer, turn));
}

/* The rank that finishes last finds the others' shards done. */
static bool load_the_rest(struct indexer *indexer)
{
    bool complete = true;
    for (size_t shard = indexer->index->shards->count; shard-- > 0;) {
        if (indexer->entries[shard].done)
            continue;
        complete = complete && hr_index_load_shard(indexer->index, shard);
        if (!complete)
            indexer->index->summaries[shard] =
                (struct hr_index_summary){.first_damage = HR_NO_DAMAGE};
    }
    return complete;
}

enum hr_status hr_index_complete(struct hr_index *index, const struct hr_source_settings *settings,
                                 const struct hr_reader_config *reading,
                                 struct hr_index_share share, struct hr_error *error)
{
    bool only_share = share.is_all_it_does;
    /* Ahead of a run, look at every file: some may be missing although there is a manifest. */
    if (!only_share && hr_index_load_manifest(index))
        return HR_OK;
    struct indexer indexer = {
        .index = index,
        .threads_max = settings->threads,
        .reading = reading,
        .team = HR_SCAN_TEAM(HR_SCAN_PART_BYTES),
        .output = only_share ? settings->index_output : NULL,
        .watch.reporter = settings->reporter,
        .trusts_manifest = !only_share,
        .entries = calloc(index->shards->count, sizeof *indexer.entries),
    };
    if (!indexer.entries)
        return hr_fail_no_memory(error);
    choose_shards(&indexer, share.rank, share.ranks, only_share);
    indexer.locks = hr_index_locks_open(index->folder);
    enum hr_status status = run_within_limits(&indexer, error);
    hr_index_locks_close(indexer.locks);
    if (status == HR_OK && load_the_rest(&indexer))
        hr_index_save_manifest(index);
    free(indexer.entries);
    if (status != HR_OK && status != HR_END)
        return status;
    indexer.reported_bytes = indexer.total_bytes;
    return report(&indexer, NULL, 0) ? HR_OK : cancel(error);
}
