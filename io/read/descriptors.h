/* A bounded cache of open files, for one thread. */
#ifndef HR_IO_READ_DESCRIPTORS_H
#define HR_IO_READ_DESCRIPTORS_H

#include "io/storage/shards.h"

/* Failures that have no errno value. */
enum {
    HR_FILE_CHANGED = -1, /* Its size or time is not what was listed. */
    HR_FILE_ENDED_EARLY = -2,
    HR_FILE_MUST_WAIT = -3 /* Every descriptor that can be had is in use. */
};

struct hr_file {
    int descriptor;
    bool direct;
    uint64_t checked_at_ns; /* Its user's. */

    /* The rest is the cache's own. */
    unsigned users;
    uint64_t last_use;
    const struct hr_shard *shard; /* Compared, never followed: it may be gone. NULL if closed. */
    uint64_t fingerprint;         /* Tells shards apart that have had the same address. */
};

struct hr_descriptors {
    struct hr_file *files;
    unsigned capacity;
    bool direct;
    uint64_t uses;
};

/* False if memory is refused. */
HR_MUST_CHECK bool hr_descriptors_init(struct hr_descriptors *cache, unsigned capacity,
                                       bool direct);

/* Keep the shard open until hr_file_release(). Returns 0, an errno value or HR_FILE_*. */
HR_MUST_CHECK int hr_descriptors_acquire(struct hr_descriptors *cache, const struct hr_shard *shard,
                                         struct hr_file **file);

/*
 * Files that go with a shard, such as its index, share the bound. Each is known by the shard and
 * a key, and is lent until the next call. Finding gives NULL unless it is open; opening returns
 * what hr_descriptors_acquire() does.
 */
struct hr_file *hr_descriptors_find_companion(struct hr_descriptors *cache,
                                              const struct hr_shard *shard, uint64_t key);
HR_MUST_CHECK int hr_descriptors_open_companion(struct hr_descriptors *cache,
                                                const struct hr_shard *shard, uint64_t key,
                                                const char *path, struct hr_file **file);

/* Close a companion, so that the next use sees whichever file has its name then. */
void hr_file_close(struct hr_file *file);

/* Returns 0 if it is still as it was listed, HR_FILE_CHANGED or an errno value. */
int hr_file_compare(const struct hr_file *file, const struct hr_shard *shard);

void hr_file_release(struct hr_file *file);

/* Go through the page cache from now on. False if the system refuses. */
bool hr_file_end_direct(struct hr_file *file);

void hr_descriptors_free(struct hr_descriptors *cache);

#endif
