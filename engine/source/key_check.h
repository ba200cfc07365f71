/*
 * Finds the mistyped keys that a default or a -1 would hide. It goes by each source's census of
 * its first records, so every rank and every resume comes to the same verdict.
 */
#ifndef HR_ENGINE_SOURCE_KEY_CHECK_H
#define HR_ENGINE_SOURCE_KEY_CHECK_H

#include "engine/source/sources.h"

/*
 * The sources are open. A key that is surely wrong fails, and one that may be rare is a warning.
 * On success the censuses are freed.
 */
HR_MUST_CHECK enum hr_status hr_check_keys(struct hr_sources *sources, struct hr_error *error);

#endif
