/*
 * Keeps the index folders within a bound, by removing the files that were used longest ago. A
 * reader makes any missing file again, so this can cost another process time, but never change its
 * batches.
 */
#ifndef HR_IO_INDEX_EVICTION_H
#define HR_IO_INDEX_EVICTION_H

#include "io/index/folder.h"

/* A limit of 0 means the default, which holds only for folders that the user did not choose. */
static inline bool hr_index_is_bounded(const struct hr_index_folders *folders, uint64_t limit_bytes)
{
    return limit_bytes || !folders->is_chosen;
}

/*
 * Only this user's files count, and only those that are named as the index names them. Those under
 * a lease that is held stay. It does nothing while another process is at it, and ignores failures.
 */
void hr_index_evict(const struct hr_index_folders *folders, uint64_t limit_bytes);

#endif
