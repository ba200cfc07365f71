#include "engine/source/indexer.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"
#include "base/sync/thread.h"
#include "engine/options/launcher.h"
#include "engine/source/watch.h"
#include "io/index/beside.h"
#include "io/index/folder.h"
#include "io/shard_reader.h"

#define RETRY_NS_MIN HR_MILLISECOND_NS
#define RETRY_NS_MAX (500 * HR_MILLISECOND_NS)

/* A lock's holder may be stopped. Its work is repeated after this long, at 10 MB a second. */
#define PATIENCE_NS (30 * HR_SECOND_NS)
#define PATIENCE_NS_PER_BYTE 100

/* A ring and its bell, the shard, and the index with its folder. */
#define DESCRIPTORS_PER_THREAD 5

#define NO_SHARD SIZE_MAX

struct entry {
    bool done;
    size_t next_deferred;
};

struct work {
    struct hr_index *index;
    const struct hr_options *options;
    const struct hr_reader_config *reading;
    struct hr_index_locks locks;
    const char *output; /* The folder for indexes that travel, if they are wanted. */

    /* The shards to see to: count of them, at steps from the first and around the end. */
    size_t first;
    size_t step;
    size_t count;
    uint64_t total_bytes;
    uint64_t reported_bytes; /* The calling thread's, like the next two. */
    struct hr_watch watch;
    bool trusts_manifest;
    struct entry *entries; /* Each is the thread's that drew it; joining hands them back. */

    /* Relaxed: these guard no data. */
    _Atomic size_t drawn;
    _Atomic bool stop;
    _Atomic uint64_t done_bytes;

    /* Edge ENDED: a thread lowers running and then notifies; both are seq_cst. */
    _Atomic size_t running;
    struct hr_event ended;
};

struct hand {
    struct work *work;
    pthread_t thread;
    struct hr_index_tools tools;
    struct hr_io_counters counters;
    hr_counter counted_bytes; /* Of those read, the ones that are in done_bytes. */
    size_t deferred;          /* The first of its shards that others hold. */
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

static uint64_t bytes_of(const struct work *work, size_t shard)
{
    return work->index->shards->items[shard].size_bytes;
}

static size_t shard_at(const struct work *work, size_t turn)
{
    return (work->first + turn * work->step) % work->index->shards->count;
}

/* ---- A thread ---- */

/* Its last holder may have finished it just now. */
static enum hr_status build(struct hand *hand, size_t shard)
{
    struct hr_index *index = hand->work->index;
    if (hr_index_load_shard(index, shard) ||
        (!hand->work->output && hr_index_import(index, shard, hand->tools.reader)))
        return HR_OK;
    return hr_shard_count(index, shard, &hand->tools, &index->summaries[shard], &hand->error);
}

/* A shard that another process holds is put off, until this one has waited too long. */
static enum hr_status see_to(struct hand *hand, size_t shard, uint64_t waited_ns)
{
    struct work *work = hand->work;
    uint64_t name = work->index->names[shard];
    if (!hr_index_load_shard(work->index, shard)) {
        if (!hr_index_lock(work->locks, name) &&
            waited_ns < PATIENCE_NS + PATIENCE_NS_PER_BYTE * bytes_of(work, shard)) {
            work->entries[shard].next_deferred = hand->deferred;
            hand->deferred = shard;
            return HR_OK;
        }
        enum hr_status status = build(hand, shard);
        hr_index_unlock(work->locks, name);
        if (status != HR_OK)
            return status;
    }
    enum hr_status status = work->output ? hr_index_export(work->index, shard, work->output,
                                                           hand->tools.reader, &hand->error)
                                         : HR_OK;
    if (status != HR_OK)
        return status;
    work->entries[shard].done = true;
    hr_counter_add(&hand->counted_bytes, hr_counter_read(&hand->counters.read_bytes) -
                                             hr_counter_read(&hand->counted_bytes));
    atomic_fetch_add_explicit(&work->done_bytes, bytes_of(work, shard), memory_order_relaxed);
    return HR_OK;
}

static enum hr_status see_to_deferred(struct hand *hand)
{
    struct work *work = hand->work;
    uint64_t start_ns = hr_now_ns();
    enum hr_status status = HR_OK;
    while (status == HR_OK && hand->deferred != NO_SHARD && !is_set(&work->stop)) {
        uint64_t waited_ns = hr_now_ns() - start_ns;
        struct timespec pause = hr_timespec(hr_clamp(waited_ns / 8, RETRY_NS_MIN, RETRY_NS_MAX));
        (void)nanosleep(&pause, NULL);
        size_t next = hand->deferred;
        hand->deferred = NO_SHARD;
        while (status == HR_OK && next != NO_SHARD && !is_set(&work->stop)) {
            size_t shard = next;
            next = work->entries[shard].next_deferred;
            status = see_to(hand, shard, waited_ns);
        }
    }
    return status;
}

static void *run_hand(void *argument)
{
    struct hand *hand = argument;
    struct work *work = hand->work;
    pthread_setname_np(pthread_self(), "headrace");
    enum hr_status status = hr_index_tools_open(&hand->tools, work->index, work->reading,
                                                &hand->counters, &hand->error);
    while (status == HR_OK && !is_set(&work->stop)) {
        size_t turn = atomic_fetch_add_explicit(&work->drawn, 1, memory_order_relaxed);
        if (turn >= work->count)
            break;
        if (!work->entries[shard_at(work, turn)].done)
            status = see_to(hand, shard_at(work, turn), 0);
    }
    if (status == HR_OK)
        status = see_to_deferred(hand);
    hr_index_tools_close(&hand->tools);
    /* Being stopped is no failure of its own. */
    hand->error.status = status == HR_CANCELLED ? HR_OK : status;
    if (status != HR_OK)
        set(&work->stop, true);
    atomic_fetch_sub(&work->running, 1);
    hr_event_notify(&work->ended, 1);
    return NULL;
}

/* ---- The calling thread ---- */

static bool report(struct work *work, const struct hand *hands, size_t count)
{
    struct hr_slow_read slowest = {0};
    uint64_t done = atomic_load_explicit(&work->done_bytes, memory_order_relaxed);
    for (size_t i = 0; i < count; i++) {
        uint64_t read = hr_counter_read(&hands[i].counters.read_bytes);
        done += read - hr_min(read, hr_counter_read(&hands[i].counted_bytes));
        hr_slow_read_consider(&slowest, &hands[i].counters);
    }
    work->reported_bytes = hr_clamp(done, work->reported_bytes, work->total_bytes);
    return hr_watch_report(&work->watch, work->reported_bytes, work->total_bytes, slowest);
}

static enum hr_status cancel(struct hr_error *error)
{
    return hr_fail(error, HR_CANCELLED,
                   "indexing was cancelled; the shards that are done are kept");
}

/* Returns once the threads have ended. They are stopped unless status is HR_OK and stays so. */
static enum hr_status watch(struct work *work, const struct hand *hands, size_t count,
                            enum hr_status status, struct hr_error *error)
{
    uint64_t due_ns = hr_deadline_ns(HR_WATCH_INTERVAL_NS);
    for (;;) {
        if (status != HR_OK)
            set(&work->stop, true);
        uint32_t seen = hr_event_read(&work->ended);
        if (atomic_load(&work->running) == 0)
            return status;
        hr_event_wait(&work->ended, seen, due_ns);
        if (hr_now_ns() < due_ns)
            continue;
        if (!report(work, hands, count) && (status == HR_OK || status == HR_END)) {
            hr_remote_cancel(work->index->shards->remote);
            status = cancel(error);
        }
        /* Whoever finishes first spares the others a look at every shard's file. */
        if (status == HR_OK && work->trusts_manifest && hr_index_has_manifest(work->index))
            status = HR_END;
        due_ns = hr_deadline_ns(HR_WATCH_INTERVAL_NS);
    }
}

static enum hr_status run_hands(struct work *work, size_t count, struct hr_error *error)
{
    struct hand *hands = calloc(count, sizeof *hands);
    if (!hands)
        return hr_fail_no_memory(error);
    atomic_init(&work->drawn, 0);
    atomic_init(&work->stop, false);
    atomic_init(&work->running, count);
    enum hr_status status = HR_OK;
    size_t started = 0;
    while (status == HR_OK && started < count) {
        struct hand *hand = &hands[started];
        *hand = (struct hand){.work = work, .tools.stop = &work->stop, .deferred = NO_SHARD};
        status = hr_thread_start(&hand->thread, run_hand, hand, started, count, error);
        started += status == HR_OK;
    }
    atomic_fetch_sub(&work->running, count - started);
    status = watch(work, hands, started, status, error);
    for (size_t i = 0; i < started; i++) {
        pthread_join(hands[i].thread, NULL);
        if (status == HR_OK && hands[i].error.status != HR_OK)
            status = hr_error_copy(error, &hands[i].error);
    }
    free(hands);
    return status;
}

/* Fewer threads take less memory. HR_END means that the summaries came from the manifest. */
static enum hr_status run_within_limits(struct work *work, struct hr_error *error)
{
    uint64_t affordable = hr_machine_descriptors() / 2 / DESCRIPTORS_PER_THREAD;
    size_t threads =
        hr_max(hr_min(hr_min(hr_rank_threads(work->options), work->count), affordable), 1);
    for (;;) {
        enum hr_status status = run_hands(work, threads, error);
        if (status == HR_LIMIT && threads > 1)
            threads /= 2;
        else if (status == HR_END && !hr_index_load_manifest(work->index))
            work->trusts_manifest = false;
        else
            return status;
    }
}

/* Ranks start apart, so that they seldom meet at a lock. */
static void choose_shards(struct work *work, uint64_t rank, uint64_t ranks, bool only_share)
{
    size_t shards = work->index->shards->count;
    work->first = only_share ? rank : rank * shards / ranks;
    work->step = only_share ? ranks : 1;
    work->count = only_share ? hr_divide_up(shards - hr_min(shards, rank), ranks) : shards;
    for (size_t turn = 0; turn < work->count; turn++)
        work->total_bytes += bytes_of(work, shard_at(work, turn));
}

/* The rank that finishes last finds the others' shards done. */
static bool load_the_rest(struct work *work)
{
    bool complete = true;
    for (size_t shard = work->index->shards->count; shard-- > 0;) {
        if (work->entries[shard].done)
            continue;
        complete = complete && hr_index_load_shard(work->index, shard);
        if (!complete)
            work->index->summaries[shard] = (struct hr_index_summary){.first_damage = HR_NO_DAMAGE};
    }
    return complete;
}

enum hr_status hr_index_complete(struct hr_index *index, const struct hr_options *options,
                                 const struct hr_reader_config *reading, bool only_share,
                                 struct hr_error *error)
{
    /* Work done ahead also replaces files that are missing behind a manifest. */
    if (!only_share && hr_index_load_manifest(index))
        return HR_OK;
    uint64_t rank;
    uint64_t ranks;
    enum hr_status status = hr_find_rank(options, &rank, &ranks, error);
    if (status != HR_OK)
        return status;
    struct work work = {
        .index = index,
        .options = options,
        .reading = reading,
        .output = only_share ? options->index_output : NULL,
        .watch.options = options,
        .trusts_manifest = !only_share,
        .entries = calloc(index->shards->count, sizeof *work.entries),
    };
    if (!work.entries)
        return hr_fail_no_memory(error);
    choose_shards(&work, rank, ranks, only_share);
    work.locks = hr_index_locks_open(index->folder);
    status = run_within_limits(&work, error);
    hr_index_locks_close(work.locks);
    if (status == HR_OK && load_the_rest(&work))
        hr_index_save_manifest(index);
    free(work.entries);
    if (status != HR_OK && status != HR_END)
        return status;
    work.reported_bytes = work.total_bytes;
    return report(&work, NULL, 0) ? HR_OK : cancel(error);
}
