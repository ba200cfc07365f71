/* From the names that users give to the list of shards, in whichever storage they are. */
#ifndef HR_IO_FIND_H
#define HR_IO_FIND_H

#include "io/remote/remote.h"
#include "io/storage/shards.h"

/*
 * Expand paths, folders, globs, lists, {000..127}, name@128 and the stems of paired files. The
 * result is in name order, comparing bytes, and has at least one shard. On failure it is empty.
 * Without remote, URLs are refused.
 */
HR_MUST_CHECK enum hr_status hr_shards_find(const char *const *patterns, size_t pattern_count,
                                            const struct hr_remote_config *remote,
                                            struct hr_shards *shards, struct hr_error *error);

#endif
