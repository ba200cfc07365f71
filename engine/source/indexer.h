/* Completes an index on several threads, sharing the work with any process that does the same. */
#ifndef HR_ENGINE_SOURCE_INDEXER_H
#define HR_ENGINE_SOURCE_INDEXER_H

#include "engine/options/options.h"
#include "io/index/index.h"

/*
 * Load or build every summary. With only_share, it indexes the shards that fall to this rank, and
 * the summaries of others may be left empty.
 */
HR_MUST_CHECK enum hr_status hr_index_complete(struct hr_index *index,
                                               const struct hr_options *options,
                                               const struct hr_reader_config *reading,
                                               bool only_share, struct hr_error *error);

#endif
