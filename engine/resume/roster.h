/*
 * Whether a position is for this data. Its roster has a few numbers for each source, so that they
 * can be recognised when sources or shards have been added, or sources removed.
 */
#ifndef HR_ENGINE_RESUME_ROSTER_H
#define HR_ENGINE_RESUME_ROSTER_H

#include <stdio.h>

#include "engine/resume/position.h"

/*
 * Check the data, give each source the slot that it had or else a new one, and find the shards that
 * each had in earlier epochs. It comes before the plan, which may have an index to build.
 */
HR_MUST_CHECK enum hr_status hr_roster_match(struct hr_saved *saved,
                                             const struct hr_start_settings *settings,
                                             struct hr_sources *sources, struct hr_error *error);

/* Once the sources are planned: check that those which go on are shuffled as they were. */
HR_MUST_CHECK enum hr_status hr_roster_check_shuffles(const struct hr_saved *saved,
                                                      const struct hr_sources *sources,
                                                      struct hr_error *error);

void hr_roster_write(FILE *words, const struct hr_sources *sources);

#endif
