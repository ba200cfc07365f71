/*
 * Where a source's unequal blocks start. Finding that takes a pass over its index, so the list is
 * kept with the index.
 */
#ifndef HR_ENGINE_SOURCE_BLOCK_LIST_H
#define HR_ENGINE_SOURCE_BLOCK_LIST_H

#include "engine/source/source.h"

/* Fill set->blocks. The set is counted and has records, and the source can seek. */
HR_MUST_CHECK enum hr_status hr_set_list_blocks(struct hr_shard_set *set,
                                                const struct hr_source *source,
                                                uint64_t block_bytes, struct hr_error *error);

void hr_set_free_blocks(struct hr_shard_set *set, const struct hr_source *source);

#endif
