/* Where a run begins: at a saved position, after a jump, or at the beginning. */
#ifndef HR_ENGINE_RESUME_START_H
#define HR_ENGINE_RESUME_START_H

#include "engine/resume/position.h"

struct hr_start {
    struct hr_progress progress;
    struct hr_cursor *cursors; /* One for each of this rank's splits. The caller frees it. */
};

/* This plans the sources, settles the layout's splits and the schema's truncation, and makes the
 * identity. */
HR_MUST_CHECK enum hr_status hr_find_start(const struct hr_start_settings *settings,
                                           struct hr_sources *sources, struct hr_layout *layout,
                                           struct hr_schema *schema, struct hr_identity *identity,
                                           struct hr_start *start, struct hr_error *error);

#endif
