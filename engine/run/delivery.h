/* Moves finished jobs to the consumers' queue, in step order. */
#ifndef HR_ENGINE_RUN_DELIVERY_H
#define HR_ENGINE_RUN_DELIVERY_H

#include "engine/run/pipeline.h"

/* Give a job that is done its state. It waits in its slot until the earlier ones are done too. */
void hr_deliver(struct hr_pipeline *pipeline, struct hr_job *job, enum hr_job_state state);

/* Take a batch from the queue; NULL if it is empty. */
struct hr_batch *hr_delivery_take(struct hr_pipeline *pipeline);

#endif
