/*
 * A shard's index as NAME.hridx, which travels with the shard. It is the cache's file under
 * another stamp: one from the shard's size and samples of its bytes, not from its path and time.
 */
#ifndef HR_IO_INDEX_BESIDE_H
#define HR_IO_INDEX_BESIDE_H

#include "io/index/index.h"

/* Copy the one beside the shard to the cache, and load it. False unless there is one that fits. */
HR_MUST_CHECK bool hr_index_import(struct hr_index *index, size_t shard, struct hr_reader *reader);

/* Write it from the cache to folder, under its path from the folder that all the shards are in. */
HR_MUST_CHECK enum hr_status hr_index_export(const struct hr_index *index, size_t shard,
                                             const char *folder, struct hr_reader *reader,
                                             struct hr_error *error);

#endif
