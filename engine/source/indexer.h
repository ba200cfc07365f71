/* Completes an index on several threads, sharing the work with any process that does the same. */
#ifndef HR_ENGINE_SOURCE_INDEXER_H
#define HR_ENGINE_SOURCE_INDEXER_H

#include "engine/source/shard_pass.h"

/* Load or build every summary. If the share is all that it does, others may be left empty. */
HR_MUST_CHECK enum hr_status hr_index_complete(struct hr_index *index,
                                               const struct hr_source_settings *settings,
                                               const struct hr_reader_config *reading,
                                               struct hr_index_share share, struct hr_error *error);

#endif
