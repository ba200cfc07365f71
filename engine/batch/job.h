/* The making of one batch from its assignment, on any thread. */
#ifndef HR_ENGINE_BATCH_JOB_H
#define HR_ENGINE_BATCH_JOB_H

#include "engine/batch/batch.h"
#include "engine/batch/transform.h"
#include "ops/survey/image_check.h"

enum hr_job_state {
    HR_JOB_PENDING,
    HR_JOB_BUILT, /* It has kept its records, so its batch could be freed and made again. */
    HR_JOB_FINAL  /* It has let go of its records. */
};

struct hr_job {
    /* Edge JOB, seq_cst: leaving PENDING releases the fields below, and the exchange back acquires
     * them, for the delivery or for an eviction. */
    _Alignas(HR_CACHE_LINE) _Atomic enum hr_job_state state;
    uint32_t
        batch_id; /* What the delivery queues. 0 if it has skips or an outcome to see to first. */
    struct hr_batch *batch; /* NULL for the end or a failure. */
    uint64_t number;
    uint64_t dropped_records;
    struct hr_skip_list skips;

    struct hr_assignment assignment;
    struct hr_error outcome; /* Its status is HR_OK unless the run stops here. */
};

/* What a thread brings to the jobs that it runs. */
struct hr_job_tools {
    struct hr_shared_state *shared;
    struct hr_builder *builder;
    struct hr_image_checker *image_checker; /* NULL without check_images. */
    const struct hr_layout *layout;
    struct hr_transforms transforms;
    bool skips_bad_records;
    bool may_meet_faults;                  /* Of the prepare stages. */
    bool (*between_slices)(void *context); /* As in struct hr_build_hooks. */
    void *context;
};

/* Set the job's batch or its outcome. False, with nothing changed, if there is no room. */
bool hr_job_run(struct hr_job *job, const struct hr_job_tools *tools, enum hr_need need);

/* Free what hr_job_run() made, so that it can be run again. */
void hr_job_undo(struct hr_job *job);

#endif
