/* Completes an index on several threads, sharing the work with any process that does the same. */
#ifndef HR_ENGINE_SOURCE_INDEXER_H
#define HR_ENGINE_SOURCE_INDEXER_H

#include "engine/options/settings.h"
#include "io/index/index.h"

/* The shards that fall to a rank. It starts with them, so that ranks seldom meet at a lock. */
struct hr_index_share {
    uint64_t rank;
    uint64_t ranks;
    bool is_all_it_does; /* Then the summaries of other shards may be left empty. */
};

/* Load or build every summary. */
HR_MUST_CHECK enum hr_status hr_index_complete(struct hr_index *index,
                                               const struct hr_source_settings *settings,
                                               const struct hr_reader_config *reading,
                                               struct hr_index_share share, struct hr_error *error);

#endif
