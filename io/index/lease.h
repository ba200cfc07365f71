/*
 * A lease tells the eviction (io/index/eviction.h) of some files in the index folder: when they
 * were last used, and whether a process still uses them. It is one file that lists them, so that a
 * run need not touch a file for each shard. Its time is that of the last use, and each user holds a
 * shared lock on it. Leases only save work, so a failure to take one is ignored.
 */
#ifndef HR_IO_INDEX_LEASE_H
#define HR_IO_INDEX_LEASE_H

#include "base/random.h"
#include "io/index/index.h"

/* Zeroed, it holds nothing. */
struct hr_index_lease {
    char *path;
    void *mapping; /* It keeps the lock, at no cost in descriptors. */
};

/* Lease each shard's file with one ending, and the manifest with the other, if it holds none yet.
 */
void hr_index_lease_take(struct hr_index_lease *lease, const struct hr_index *index,
                         const char *shard_ending, const char *manifest_ending);
void hr_index_lease_end(struct hr_index_lease *lease);

/* A lease's file has this for the manifest's name, and then for each shard's file's. */
static inline uint64_t hr_index_file_id(const char *name)
{
    return hr_derive_bytes(0, name, strlen(name));
}

/* Record the use of an open file that no lease lists. Many file systems would not. */
void hr_index_note_use(int descriptor);

/* Whether any process holds the lease whose file this is. */
bool hr_index_lease_is_held(int descriptor);

#endif
