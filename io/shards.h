/* From the names that users give to the list of shards. */
#ifndef HR_IO_SHARDS_H
#define HR_IO_SHARDS_H

#include "io/remote.h"

/* A file as it was when listed. A reader that finds it changed reports that, and reads nothing. */
struct hr_shard {
    char *path; /* A URL is decoded, and has no login or query. */
    uint64_t size_bytes;
    uint64_t modified_ns;          /* For a URL, a digest of its version. */
    struct hr_object *object;      /* NULL unless it is a URL. */
    struct hr_shard *sidecar;      /* Owned, and mostly NULL: see io/sidecar.h. */
    const struct hr_shard *parent; /* If this one is short-lived: the one that a stall names. */
};

struct hr_shards {
    struct hr_shard *items;
    size_t count;
    size_t capacity;
    struct hr_remote *remote; /* NULL if no shard is a URL. */
};

/*
 * Expand paths, folders, globs, comma lists, {000..127} and name@128. The result is in name
 * order, comparing bytes, and has at least one shard. On failure it is empty. Without remote, URLs
 * are refused.
 */
HR_MUST_CHECK enum hr_status hr_shards_find(const char *const *patterns, size_t pattern_count,
                                            const struct hr_remote_config *remote,
                                            struct hr_shards *shards, struct hr_error *error);

/* Append a shard with a copy of path. */
HR_MUST_CHECK enum hr_status hr_shards_add(struct hr_shards *shards, const char *path,
                                           struct hr_object *object, struct hr_error *error);

void hr_shard_free(struct hr_shard *shard);
void hr_shards_free(struct hr_shards *shards);

#endif
