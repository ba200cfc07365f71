/* Turns what the lanes have read into jobs, and tells the lanes how far ahead to read. */
#ifndef HR_ENGINE_RUN_DISPATCH_H
#define HR_ENGINE_RUN_DISPATCH_H

#include "engine/run/pipeline.h"

/* Note that there may be something to dispatch. The caller then does it, or wakes a worker. */
void hr_dispatch_request(struct hr_pipeline *pipeline);

/* Dispatch, if that was requested or room has been made. */
void hr_dispatch(struct hr_pipeline *pipeline);

/* Whether work must wait until it is urgent. */
bool hr_dispatch_is_frugal(const struct hr_pipeline *pipeline);

/*
 * Called by the last worker to fall idle, with the event count at which it found no work. If the
 * next batch is stuck for want of memory, this first frees what was done ahead of need and
 * returns true; when that has not helped, it tells the consumers.
 */
bool hr_dispatch_rescue(struct hr_pipeline *pipeline, uint32_t seen);

/* From the delivery: learn how much room a batch needs. */
void hr_dispatch_note_batch(struct hr_pipeline *pipeline, const struct hr_batch *batch);

#endif
