/*
 * Where a source's unequal blocks start. Finding that takes a pass over its index, so the list is
 * kept with the index.
 */
#ifndef HR_ENGINE_SOURCE_BLOCK_LIST_H
#define HR_ENGINE_SOURCE_BLOCK_LIST_H

#include "engine/source/source.h"

/* Fill source->blocks. The source is counted, and can seek. */
HR_MUST_CHECK enum hr_status hr_source_list_blocks(struct hr_source *source, uint64_t block_bytes,
                                                   struct hr_error *error);

void hr_source_free_blocks(struct hr_source *source);

#endif
