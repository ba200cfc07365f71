/*
 * The words of a position that say what the defaults came out as, and what has changed since the
 * run began. They are the same on every rank.
 */
#ifndef HR_ENGINE_RESUME_HISTORY_H
#define HR_ENGINE_RESUME_HISTORY_H

#include "engine/resume/position.h"

/* Give those words to the sources and the layout, after the roster and before the plan. */
HR_MUST_CHECK enum hr_status hr_history_read(const struct hr_saved *saved,
                                             struct hr_sources *sources, struct hr_layout *layout,
                                             struct hr_error *error);

/* Read the eras of a mix, with room for one more. A run that was one source has had one era. */
HR_MUST_CHECK enum hr_status hr_history_read_eras(const struct hr_saved *saved,
                                                  const struct hr_layout *layout,
                                                  struct hr_identity *identity,
                                                  struct hr_error *error);

/* Those that a line has: the head's, or a cursor's for one of this rank's splits. */
HR_MUST_CHECK enum hr_status hr_history_read_era_starts(struct hr_position_line line,
                                                        struct hr_identity *identity, size_t split,
                                                        struct hr_error *error);

/* Set identity->history, or set it anew. */
HR_MUST_CHECK enum hr_status hr_history_write(struct hr_identity *identity,
                                              const struct hr_sources *sources,
                                              const struct hr_layout *layout,
                                              struct hr_error *error);

#endif
