/* Sets of shards that are named NAME-00002-of-00008 or NAME_2_of_8, counting from 0 or from 1. */
#ifndef HR_IO_LIST_SHARD_SETS_H
#define HR_IO_LIST_SHARD_SETS_H

#include "io/storage/shards.h"

/*
 * Refuse two totals for one name, two hashes for one number, and a shard that is missing between
 * two others although the pattern, which gave these files, would have matched it.
 */
HR_MUST_CHECK enum hr_status hr_shard_sets_check(const char *pattern, const struct hr_shard *files,
                                                 size_t count, struct hr_error *error);

#endif
