/* From the names that users give to the list of shards. */
#ifndef HR_IO_SHARDS_H
#define HR_IO_SHARDS_H

#include <headrace.h>

/* A file as it was when listed. A reader that finds it changed reports that, and reads nothing. */
struct hr_shard {
    char *path;
    uint64_t size_bytes;
    uint64_t modified_ns;
    struct hr_shard *sidecar; /* Owned, and mostly NULL: see io/sidecar.h. */
};

struct hr_shards {
    struct hr_shard *items;
    size_t count;
};

/*
 * Expand paths, folders, globs, comma lists, {000..127} and name@128. The result is in name
 * order, comparing bytes, and has at least one shard. On failure it is empty.
 */
HR_MUST_CHECK enum hr_status hr_shards_find(const char *const *patterns, size_t pattern_count,
                                            struct hr_shards *shards, struct hr_error *error);

void hr_shard_free(struct hr_shard *shard);
void hr_shards_free(struct hr_shards *shards);

#endif
