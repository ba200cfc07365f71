/*
 * The parts of a running pipeline.
 *
 *   lanes -> rings -> flows -> stepper -> jobs -> delivery -> MPMC queue -> consumers
 *   (any worker)      (dispatch: serial)  (any)   (serial)
 *
 * Jobs are numbered in step order and sit in a slot by their number. A job is dispatched, run,
 * delivered and at last retired, when a consumer takes its batch.
 *
 * Edge WORK: whoever makes work possible does so with a seq_cst write and then notifies the
 * workers' event; a worker reads that event before it looks for work. Edge OUTPUT is the same
 * for batches, the outcome and the consumers' event. Atomics below are on one of these unless
 * they say otherwise.
 */
#ifndef HR_ENGINE_RUN_PIPELINE_H
#define HR_ENGINE_RUN_PIPELINE_H

#include "base/process.h"
#include "base/sync/mpmc.h"
#include "base/sync/role.h"
#include "engine/batch/job.h"
#include "engine/resume/bookmark.h"
#include "engine/rows/assigner.h"
#include "engine/rows/inlet.h"
#include "engine/source/warnings.h"

struct hr_worker;

struct hr_dispatch {
    _Alignas(HR_CACHE_LINE) hr_role role;
    _Atomic bool wanted; /* A lane has pushed or a job has retired since it last ran. */
    _Atomic uint64_t jobs;
    hr_hunger hunger;

    /* Until this many jobs have retired, nothing is read or built ahead of need. */
    _Atomic uint64_t frugal_until;
    /* The job that was oldest when read-ahead was last freed, plus 1. */
    _Atomic uint64_t shed_for;
    _Atomic bool shed_wanted;
    /* The largest batch so far. Only the delivery's role writes it. */
    _Atomic uint64_t batch_bytes_max;

    /* The role's. */
    struct hr_stepper stepper;
    hr_counter held_ns;
    bool stopped;
};

struct hr_delivery {
    _Alignas(HR_CACHE_LINE) hr_role role;
    _Atomic uint64_t jobs;
    _Atomic bool finished; /* outcome is set, and nothing more will be queued. */
    struct hr_error outcome;
    const struct hr_assignment *end; /* If the outcome is HR_END. */
    struct hr_skip_log skips;
    struct hr_mpmc queue; /* Of the ids of batches' home buffers. */

    /* The role's. */
    hr_counter held_ns;
    uint64_t skips_epoch;
    uint64_t skips_in_epoch;
    hr_counter records_skipped;
    hr_counter records_dropped;
};

struct hr_consumers {
    _Alignas(HR_CACHE_LINE) struct hr_event event;
    _Atomic uint64_t jobs_retired;
    /* Edge CALLS: a call's last act releases it, and hr_pipeline_close() acquires. */
    _Atomic uint32_t calls;
    struct hr_bookmark bookmark;

    /* Relaxed: statistics. */
    _Atomic uint64_t batches;
    _Atomic uint64_t records;
    _Atomic uint64_t epoch;
    _Atomic uint64_t wait_ns;
    _Atomic uint64_t first_batch_at_ns;
    _Atomic uint64_t ended_at_ns;
};

struct hr_pipeline {
    /* Fixed once it is open. */
    pid_t process;
    uint64_t opened_at_ns;
    struct hr_options *options;
    struct hr_shared_state *shared;
    struct hr_layout layout;
    struct hr_sources sources;
    struct hr_reader_choice reader_choice;
    struct hr_reader_config reading;
    struct hr_worker *workers;
    size_t worker_count;
    size_t busy_count; /* Of those, as many as can work at once. Only they need work ahead. */
    struct hr_job *jobs;
    size_t job_count;

    _Atomic bool cancelled;
    struct hr_warnings warnings;

    _Alignas(HR_CACHE_LINE) _Atomic size_t workers_idle;
    _Atomic size_t workers_in_reader;
    /* The workers' event count when all were last found stuck for want of memory, plus 1. */
    _Atomic uint64_t stalled_at;
    _Atomic uint64_t stalled_since_ns;
    /* Shuffles that another job was waiting for. See struct hr_job. */
    _Atomic uint64_t awaited_shuffles;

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
