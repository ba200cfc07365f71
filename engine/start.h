/* Where a run starts: at the beginning, at a saved position, or where the user jumps to. */
#ifndef HR_ENGINE_START_H
#define HR_ENGINE_START_H

#include "engine/position.h"

/* Plan the open source, with an index if that start needs one. A position sets layout's splits. */
HR_MUST_CHECK enum hr_status hr_find_start(struct hr_source *source, struct hr_layout *layout,
                                           struct hr_identity *identity, struct hr_progress *start,
                                           struct hr_error *error);

#endif
