/*
 * What an epoch of a source holds. The index says that at once. Without one, the lanes learn it as
 * they come to the end of each shard. It informs statistics and warnings, and never the order.
 */
#ifndef HR_ENGINE_SOURCE_TOTALS_H
#define HR_ENGINE_SOURCE_TOTALS_H

#include "engine/source/source.h"

/* Of the shards that have been counted so far. */
struct hr_totals {
    uint64_t records;
    uint64_t tokens_left_over; /* They fill no row of sequence_length. */
    bool are_complete;
};

/* Set source->counted, which free() releases. Call it once the source has the index, if any. */
HR_MUST_CHECK enum hr_status hr_source_start_totals(struct hr_source *source,
                                                    struct hr_error *error);

/* Any thread may call these. A shard counts once, however often it is read. */
void hr_source_count_shard(const struct hr_source *source, size_t shard, uint64_t records,
                           uint64_t tokens_left_over);
struct hr_totals hr_source_totals(const struct hr_source *source);

#endif
