/* Setting a source up: it is opened, and then planned or only indexed. */
#ifndef HR_ENGINE_SOURCE_SETUP_H
#define HR_ENGINE_SOURCE_SETUP_H

#include "engine/source/planning.h"

/* List and sample the shards of a source that has only its settings. The arguments are borrowed.
 * Close the source whether or not this succeeds. */
HR_MUST_CHECK enum hr_status hr_source_open(struct hr_source *source, struct hr_memory *memory,
                                            const struct hr_reader_config *reading,
                                            struct hr_warnings *warnings, struct hr_remote **shared,
                                            struct hr_error *error);

/* Make the plan and the portions. The plan gets shard_starts if needs_index or the shuffle says so.
 */
HR_MUST_CHECK enum hr_status hr_source_plan(struct hr_source *source,
                                            const struct hr_source_use *use, bool needs_index,
                                            struct hr_error *error);

/* The plan and the portions that it would have under another limit, even if it has no plan yet. */
void hr_source_forecast(const struct hr_source *source, const struct hr_source_use *use,
                        uint64_t limit_bytes, struct hr_plan *plan, struct hr_portions *portions);

/* Index this rank's share of the shards, instead of making a plan. */
HR_MUST_CHECK enum hr_status hr_source_index_share(struct hr_source *source, uint64_t rank,
                                                   uint64_t ranks, struct hr_error *error);

void hr_source_close(struct hr_source *source);

#endif
