/* Reading the cursors that a position has of this rank's splits. */
#ifndef HR_ENGINE_RESUME_CURSORS_H
#define HR_ENGINE_RESUME_CURSORS_H

#include "engine/resume/position.h"

/*
 * Fill in those that it has, with their eras if those are the split's own, and set found for each.
 * A source that has no mark in them starts at its beginning.
 */
HR_MUST_CHECK enum hr_status hr_cursors_read(const struct hr_saved *saved,
                                             const struct hr_sources *sources,
                                             const struct hr_layout *layout,
                                             struct hr_identity *identity, uint64_t *cursors,
                                             bool *found, struct hr_error *error);

/* Whether some split had ended the position's epoch. */
bool hr_cursors_have_ended(const struct hr_saved *saved);

#endif
