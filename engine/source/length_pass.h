/*
 * The pass that measures a source's records and stores their lengths.
 *
 * The thread that takes a shard is its owner. It cuts a large shard that can seek into parts, which
 * it and any thread that has no shard left take in order. Each keeps a part's measures until those
 * before it are written, so the file is the same however many threads made it.
 */
#ifndef HR_ENGINE_SOURCE_LENGTH_PASS_H
#define HR_ENGINE_SOURCE_LENGTH_PASS_H

#include "engine/source/length_file.h"
#include "engine/source/measurer.h"
#include "engine/source/shard_pass.h"

/* Measure the shards whose files are missing, cut short or out of date. */
HR_MUST_CHECK enum hr_status hr_length_pass_complete(const struct hr_source *source,
                                                     const struct hr_length_files *files,
                                                     struct hr_index_share share,
                                                     struct hr_error *error);

/* Measure one shard, unless every page of its file is good by now. It reports no progress. */
HR_MUST_CHECK enum hr_status hr_length_pass_repair(const struct hr_source *source,
                                                   const struct hr_length_files *files,
                                                   size_t shard, struct hr_error *error);

#endif
