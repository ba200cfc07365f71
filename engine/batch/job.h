/* The making of one batch from its assignment. */
#ifndef HR_ENGINE_BATCH_JOB_H
#define HR_ENGINE_BATCH_JOB_H

#include "engine/batch/batch.h"
#include "engine/rows/hunger.h"

enum hr_job_state { HR_JOB_FREE, HR_JOB_READY, HR_JOB_CLAIMED, HR_JOB_DONE };

struct hr_job {
    /* Edge JOB: each change of state releases the fields below to whoever makes the next one.
     * It is seq_cst, like the events that tell threads to look. */
    _Alignas(HR_CACHE_LINE) _Atomic enum hr_job_state state;
    hr_hunger hunger;
    /* If another thread was shuffling one of its windows: 1 more than the pipeline's
     * awaited_shuffles then. It is tried again once that differs. Relaxed: edge JOB carries it. */
    _Atomic uint64_t awaited_shuffle;

    uint64_t number;
    struct hr_assignment assignment;

    struct hr_batch *batch; /* NULL for a dropped remainder, the end or a failure. */
    struct hr_skip_list skips;
    struct hr_error outcome; /* Its status is HR_OK unless the run stops here. */
};

/* What a thread brings to the jobs that it runs. */
struct hr_job_tools {
    struct hr_shared_state *shared;
    struct hr_builder *builder;
    const struct hr_options *options;
    const struct hr_grouping *grouping;
    enum hr_on_error on_error;
    bool (*between_slices)(void *context); /* As in struct hr_build_hooks. */
    void *context;
};

/* Set the job's batch or its outcome. False, with nothing changed, if there is no room. */
bool hr_job_run(struct hr_job *job, const struct hr_job_tools *tools, enum hr_need need);

/* Free what hr_job_run() made, so that it can be run again. */
void hr_job_undo(struct hr_job *job);

#endif
