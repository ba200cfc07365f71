/* Telling the user what has brought a pipeline to a stand: memory_limit, or a read. */
#ifndef HR_ENGINE_RUN_STALL_H
#define HR_ENGINE_RUN_STALL_H

#include "engine/run/pipeline.h"

/* Returns HR_TIMEOUT. */
enum hr_status hr_explain_timeout(const struct hr_pipeline *pipeline, struct hr_error *error);

/*
 * For a caller about to wait: HR_OK, or the failure to return instead. It may bring *wake_ns
 * forward, to when the answer will change.
 */
HR_MUST_CHECK enum hr_status hr_check_stall(const struct hr_pipeline *pipeline, uint64_t *wake_ns,
                                            struct hr_error *error);

#endif
