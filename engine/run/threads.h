/* Starting and stopping the workers' threads. */
#ifndef HR_ENGINE_RUN_THREADS_H
#define HR_ENGINE_RUN_THREADS_H

#include "engine/run/pipeline.h"

/* The program's own code, which every worker runs. */
struct hr_stages {
    struct hr_decode_stage decoder;
    struct hr_transforms transforms;
};

/* Returns once every thread is ready. Call hr_workers_stop() whether or not it succeeds. */
HR_MUST_CHECK enum hr_status hr_workers_start(struct hr_pipeline *pipeline, struct hr_stages stages,
                                              struct hr_error *error);

/* Wait for the threads of a cancelled pipeline to end. False if some hang in a stalled read. */
bool hr_workers_join(struct hr_pipeline *pipeline);

/* Wait for those too, and free what the threads had. */
void hr_workers_stop(struct hr_pipeline *pipeline);

#endif
