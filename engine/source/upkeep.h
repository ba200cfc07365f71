/* Keeping the index folder within its bound, at no cost to the sources that are open. */
#ifndef HR_ENGINE_SOURCE_UPKEEP_H
#define HR_ENGINE_SOURCE_UPKEEP_H

#include "engine/source/length_file.h"
#include "engine/source/source.h"

/* Keep the source's index from eviction until the source is closed. Its index has been opened. */
void hr_source_lease_index(struct hr_source *source);

/* Likewise for those lengths, until the lease is ended. */
void hr_source_lease_lengths(const struct hr_source *source, const struct hr_length_files *files,
                             struct hr_index_lease *lease);

/* Once all that the sources store is there: keep their lengths too, and evict what is too much. */
void hr_sources_bound_index_folder(struct hr_source *sources, size_t count);

#endif
