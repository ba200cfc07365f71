/*
 * A shard's index as NAME.hridx, which travels with the shard. It is the cache's file under
 * another stamp: one from the shard's size and samples of its bytes, not from its path and time.
 */
#ifndef HR_IO_INDEX_BESIDE_H
#define HR_IO_INDEX_BESIDE_H

#include "io/index/index.h"

/* Load a shard's summary from its .hridx. False unless there is one that fits. */
HR_MUST_CHECK bool hr_index_import(struct hr_index *index, size_t shard, struct hr_reader *reader);

/* Likewise from the file that version 0.1 left in the cache. */
HR_MUST_CHECK bool hr_index_migrate(struct hr_index *index, size_t shard, struct hr_reader *reader);

/* Write a shard's .hridx into folder, under its path below the folder that holds all shards. */
HR_MUST_CHECK enum hr_status hr_index_export(const struct hr_index *index, size_t shard,
                                             const char *folder, struct hr_reader *reader,
                                             struct hr_error *error);

#endif
