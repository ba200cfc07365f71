/* Where a run begins: at a saved position, after a jump, or at the beginning. */
#ifndef HR_ENGINE_START_START_H
#define HR_ENGINE_START_START_H

#include "engine/resume/position.h"

/*
 * This plans the sources, settles the layout and makes the identity. The caller frees the start's
 * arrays, whether or not it succeeds.
 */
HR_MUST_CHECK enum hr_status hr_find_start(const struct hr_start_settings *settings,
                                           struct hr_sources *sources, struct hr_layout *layout,
                                           struct hr_schema *schema, struct hr_identity *identity,
                                           struct hr_start *start, struct hr_error *error);

/* The same, only to learn the records of the start's epoch and, unless NULL, this rank's batches.
 */
HR_MUST_CHECK enum hr_status hr_find_epoch_length(const struct hr_start_settings *settings,
                                                  struct hr_sources *sources,
                                                  struct hr_layout *layout,
                                                  struct hr_schema *schema,
                                                  struct hr_identity *identity, uint64_t *records,
                                                  uint64_t *batches, struct hr_error *error);

#endif
