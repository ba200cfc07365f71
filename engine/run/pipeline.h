/*
 * The parts of a running pipeline.
 *
 *   lanes ---> streams, assigner ---> jobs ---> delivery ---> MPMC queue ---> consumers
 *   any worker    dispatch: serial   any worker    serial
 *                 (windows are arranged by any worker)
 *
 * Jobs are numbered in step order and sit in a slot by their number. Four counters follow them: a
 * job is assigned, started, delivered and at last retired, when a consumer takes its batch.
 *
 * Edge WORK: whoever makes work possible does so with a seq_cst write and then notifies the
 * workers' event; a worker reads that event before it looks for work. Edge OUTPUT is the same
 * for batches, the outcome and the consumers' event. Atomics below are on one of these unless
 * they say otherwise.
 */
#ifndef HR_ENGINE_RUN_PIPELINE_H
#define HR_ENGINE_RUN_PIPELINE_H

#include <pthread.h>

#include "base/process.h"
#include "base/sync/mpmc.h"
#include "base/sync/role.h"
#include "engine/batch/job.h"
#include "engine/resume/bookmark.h"
#include "engine/rows/spares.h"
#include "engine/run/inlet.h"
#include "engine/run/ledger.h"
#include "engine/source/warnings.h"

#define HR_WORKERS_MAX 1024

struct hr_worker {
    _Alignas(HR_CACHE_LINE) struct hr_pipeline *pipeline;
    size_t number;
    pthread_t thread;
    bool running;

    /* Edge STARTED: releases reader and error to the thread that opens the pipeline. */
    _Atomic bool started;
    struct hr_reader *reader;
    struct hr_job_tools tools;
    struct hr_preparer *preparer; /* NULL if there is nothing to prepare. */

    /* Lanes that it has claimed because their reads are in flight on its reader. */
    struct hr_lane *owned;
    size_t owned_count;
    bool has_unreported_push; /* Its last parcel did not ask for a dispatch. */

    struct hr_io_counters io;
    hr_counter storage_wait_ns;
    hr_counter backpressure_ns;
    hr_counter build_ns;
    uint64_t reading_in_build_ns;

    struct hr_error error;   /* Why it could not start. */
    struct hr_error scratch; /* For its lanes. */
};

/* Where the workers sleep. */
struct hr_sleepers {
    /* On the workers' event, or standing by. */
    _Alignas(HR_CACHE_LINE) _Atomic size_t idle;

    /* Edge CALLED, seq_cst: a worker raises the time and then notifies; sleep.h says what for. */
    _Alignas(HR_CACHE_LINE) _Atomic uint64_t all_needed_until_ns;
    struct hr_event standby;

    /*
     * Edge IN_READER, seq_cst: a worker sets its bit, checks the event and sleeps in its reader; a
     * waker notifies the event and then looks at the bits. wakers keeps the readers open meanwhile.
     */
    _Alignas(HR_CACHE_LINE) _Atomic uint64_t in_reader[HR_WORKERS_MAX / 64];
    _Atomic uint32_t wakers;
};

struct hr_dispatch {
    /* What every worker looks at in each turn of its loop. */
    _Alignas(HR_CACHE_LINE) _Atomic bool is_wanted;
    _Atomic uint64_t jobs_assigned;
    _Atomic uint64_t due_at; /* It is wanted again once so many jobs have retired. */
    _Atomic(struct hr_source_stream *) starved; /* As in struct hr_round. */

    _Alignas(HR_CACHE_LINE) _Atomic uint64_t jobs_started;

    _Alignas(HR_CACHE_LINE) hr_role role;
    /* The role's. */
    hr_counter held_ns;
    bool has_stopped;
    bool reads_ahead;
    struct hr_assigner assigner;
    struct hr_spares spares;
};

struct hr_delivery {
    _Alignas(HR_CACHE_LINE) hr_role role;
    _Atomic uint64_t jobs_delivered;

    /* The role's. */
    hr_counter held_ns;
    uint64_t skips_epoch;
    uint64_t skips_in_epoch;
    hr_counter records_skipped;
    hr_counter records_dropped;
    hr_counter records_filtered;

    struct hr_mpmc queue; /* Of the ids of batches' home buffers. */

    _Alignas(
        HR_CACHE_LINE) _Atomic bool finished; /* outcome is set, and nothing more will be queued. */
    uint64_t skip_limit;
    struct hr_error outcome;
    const struct hr_assignment *end; /* If the outcome is HR_END. */
    struct hr_skip_log skips;
};

/* recovery.h explains all of it. */
struct hr_recovery {
    _Alignas(HR_CACHE_LINE) _Atomic bool has_waiting;
    _Atomic bool assigner_waits;
    _Atomic bool pusher_waits;
    _Atomic uint64_t retried_at; /* The generation at the last retry. */

    _Atomic uint64_t batch_bytes_max;
    _Atomic uint64_t frugal_until; /* A count of retired jobs. */
    _Atomic bool wants_eviction;
    _Atomic uint64_t evicted_for;     /* The job that was oldest at the last eviction, plus 1. */
    _Atomic uint64_t last_resort_for; /* Likewise. */

    /* A count of hr_recovery_note_progress(), and what it was as the last eviction began. */
    _Atomic uint64_t progress;
    _Atomic uint64_t progress_at_eviction;
    _Atomic(const struct hr_lane *) favored_lane; /* Or NULL. */

    /* The workers' event count when the run was last found stalled, plus 1; and the time then. */
    _Atomic uint64_t stalled_at;
    _Atomic uint64_t stalled_since_ns;

    _Alignas(HR_CACHE_LINE) _Atomic uint64_t
        reconsidered; /* The part of the generation that it adds itself. */
    struct hr_mpmc waiting;
    struct hr_mpmc jobs_to_retry; /* Of their slots. */
};

struct hr_consumers {
    _Alignas(HR_CACHE_LINE) struct hr_event event;
    _Atomic uint64_t jobs_retired;
    /* Edge CALLS: a call's last act releases it, and hr_pipeline_close() acquires. */
    _Atomic uint32_t calls;
    struct hr_bookmark bookmark;
    struct hr_ledger ledger;

    /* Relaxed: statistics. */
    _Atomic uint64_t batches;
    _Atomic uint64_t epoch;
    _Atomic uint64_t wait_ns;
    _Atomic uint64_t first_batch_at_ns;
    _Atomic uint64_t ended_at_ns;
};

struct hr_pipeline {
    /* Fixed once it is open. */
    pid_t process;
    uint64_t opened_at_ns;
    struct hr_options *options; /* Only opening reads it. Settings borrow its strings. */
    struct hr_shared_state *shared;
    struct hr_layout layout;
    uint64_t *counted_steps; /* What the assigner borrows of the start. */
    struct hr_sources sources;
    struct hr_tokenizer *tokenizer; /* May be NULL. */
    struct hr_preparation preparation;
    uint64_t word_cache_bytes; /* Of all workers, as charged to the budget. */
    struct hr_reader_choice reader_choice;
    struct hr_reader_config reading;
    struct hr_worker *workers;
    size_t worker_count;
    size_t busy_count; /* Of those, as many as can work at once. */
    bool skips_bad_records;
    struct hr_job *jobs;
    size_t job_count;
    size_t jobs_ahead_max; /* Of those, the ones that may be started and not yet retired. */

    _Atomic bool cancelled;
    struct hr_warnings warnings;

    struct hr_sleepers sleepers;
    struct hr_recovery recovery;
    struct hr_inlet inlet;
    struct hr_dispatch dispatch;
    struct hr_delivery delivery;
    struct hr_consumers consumers;
};

/* False in a forked child, where the copy is frozen in mid-work and the rings are the parent's. */
static inline bool hr_is_own_process(const struct hr_pipeline *pipeline)
{
    return pipeline->process == hr_process_id();
}

static inline bool hr_is_pushed(const struct hr_pipeline *pipeline)
{
    return pipeline->inlet.lane != NULL;
}

/* Wake the threads that wait in hr_pipeline_next() and hr_pipeline_push(). */
static inline void hr_wake_callers(struct hr_pipeline *pipeline)
{
    hr_event_notify(&pipeline->consumers.event, HR_WAKE_ALL);
    hr_event_notify(&pipeline->inlet.event, HR_WAKE_ALL);
}

/* Note that there may be something to dispatch. The caller then does it, or wakes a worker. */
static inline void hr_dispatch_request(struct hr_pipeline *pipeline)
{
    atomic_store(&pipeline->dispatch.is_wanted, true);
}

static inline struct hr_job *hr_job_numbered(const struct hr_pipeline *pipeline, uint64_t number)
{
    return &pipeline->jobs[number % pipeline->job_count];
}

static inline uint64_t hr_jobs_retired(const struct hr_pipeline *pipeline)
{
    return atomic_load(&pipeline->consumers.jobs_retired);
}

/* A job is urgent when a consumer has nothing else to take. */
static inline enum hr_need hr_job_need(const struct hr_pipeline *pipeline, uint64_t number)
{
    return number == hr_jobs_retired(pipeline) ? HR_NEED_NOW : HR_NEED_AHEAD;
}

static inline struct hr_event *hr_workers_event(const struct hr_pipeline *pipeline)
{
    return hr_memory_event(pipeline->shared->memory);
}

#endif
