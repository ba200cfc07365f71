/* Telling the user when memory_limit has brought a pipeline to a stand. */
#ifndef HR_ENGINE_STALL_H
#define HR_ENGINE_STALL_H

#include "engine/pipeline.h"

/* What a job holds at its fullest, batches aside: two windows, a step and the lanes' buffers. */
uint64_t hr_estimate_need_bytes(const struct hr_sources *sources, const struct hr_layout *layout);

/*
 * For a caller about to wait: HR_OK, or the failure to return instead. It may bring *wake_ns
 * forward, to when the answer will change.
 */
HR_MUST_CHECK enum hr_status hr_check_stall(const struct hr_pipeline *pipeline, uint64_t *wake_ns,
                                            struct hr_error *error);

#endif
