/* Sizing a source's windows of groups, and finding how many tokens its packed rows hold. */
#ifndef HR_ENGINE_SOURCE_GROUP_SIZES_H
#define HR_ENGINE_SOURCE_GROUP_SIZES_H

#include "engine/source/planning.h"

/*
 * Set its group_sizes, from a sample of its lengths. It is planned. Sizes that a position gave it
 * stay, and only a missing unit_tokens is found anew.
 */
HR_MUST_CHECK enum hr_status hr_source_size_groups(struct hr_source *source,
                                                   const struct hr_source_use *use,
                                                   struct hr_error *error);

/* About how many tokens it has, by a sample. It is counted. */
HR_MUST_CHECK enum hr_status hr_source_guess_tokens(const struct hr_source *source, double *tokens,
                                                    struct hr_error *error);

#endif
