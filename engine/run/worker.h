/* The threads. Each reads or builds, whichever is behind, and sleeps when it can do neither. */
#ifndef HR_ENGINE_RUN_WORKER_H
#define HR_ENGINE_RUN_WORKER_H

#include <pthread.h>

#include "engine/run/pipeline.h"

struct hr_worker {
    _Alignas(HR_CACHE_LINE) struct hr_pipeline *pipeline;
    size_t number;
    pthread_t thread;
    bool running;

    /* Edge STARTED: releases reader and failure to the thread that opens the pipeline. */
    _Atomic bool started;
    struct hr_error failure;
    struct hr_reader *reader;
    struct hr_job_tools tools;
    struct hr_preparer *gauge; /* NULL unless records are grouped. */

    /* Lanes that it has claimed because their reads are in flight on its reader. */
    struct hr_lane *owned;
    size_t owned_count;
    size_t next_flow; /* Where it looks for another. */

    /* Edge IN_READER, seq_cst: it is set before the worker checks the event and sleeps in its
     * reader, and loaded by a waker after notifying. wakers keeps the reader open meanwhile. */
    _Atomic bool in_reader;
    _Atomic uint32_t wakers;

    struct hr_io_counters io;
    hr_counter storage_wait_ns;
    hr_counter backpressure_ns;
    hr_counter build_ns;
    uint64_t reading_in_build_ns;
};

/* Returns once every thread is ready. Call hr_workers_stop() whether or not it succeeds. */
HR_MUST_CHECK enum hr_status hr_workers_start(struct hr_pipeline *pipeline, struct hr_error *error);

/* Wait for the threads of a cancelled pipeline to end. False if some hang in a stalled read. */
bool hr_workers_join(struct hr_pipeline *pipeline);

/* Wait for those too, and free what the threads had. */
void hr_workers_stop(struct hr_pipeline *pipeline);

/* Wake enough threads for that many pieces of work. Safe in a signal handler. */
void hr_workers_wake(struct hr_pipeline *pipeline, unsigned pieces);

/* One thread's life, from when its reader is open until the pipeline stops. */
void hr_worker_work(struct hr_worker *worker);

#endif
