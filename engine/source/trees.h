/* What a source whose shards are trees of files needs beyond any other. */
#ifndef HR_ENGINE_SOURCE_TREES_H
#define HR_ENGINE_SOURCE_TREES_H

#include "engine/source/source.h"

/*
 * Count the lists of files against the memory limit, and warn of stray files and odd classes. It
 * does nothing for other shards. Call it before the index is opened.
 */
HR_MUST_CHECK enum hr_status hr_source_open_trees(struct hr_source *source, struct hr_error *error);
void hr_source_close_trees(struct hr_source *source);

/* Fail if two sources of a mix give one label to different classes. */
HR_MUST_CHECK enum hr_status hr_check_mixed_classes(const struct hr_source *sources, size_t count,
                                                    struct hr_error *error);

#endif
