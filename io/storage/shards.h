/* From the names that users give to the list of shards. */
#ifndef HR_IO_STORAGE_SHARDS_H
#define HR_IO_STORAGE_SHARDS_H

#include "io/remote/remote.h"

/* A file as it was when listed. A reader that finds it changed reports that, and reads nothing. */
struct hr_shard {
    char *path; /* A URL is decoded, and has no login or query. */
    uint64_t size_bytes;
    uint64_t modified_ns;          /* For a URL, a digest of its version. */
    uint64_t changed_ns;           /* Its ctime, which no tool can set back; 0 for a URL. */
    struct hr_object *object;      /* NULL unless it is a URL. */
    struct hr_shard *sidecar;      /* Owned, and mostly NULL: see io/scan/sidecar.h. */
    const struct hr_shard *parent; /* If this one is short-lived: the one that a stall names. */
};

/* What expanding folders and globs showed, besides the shards. All of it is owned. */
struct hr_listing_notes {
    char **left_out; /* Companions, in no order and maybe more than once. */
    size_t left_out_count;
    size_t left_out_capacity;

    /* NULL unless one folder or glob gave both training data and held-out data. */
    char *held_out; /* The message that says so. */
    char *training_pattern;
};

struct hr_shards {
    struct hr_shard *items;
    size_t count;
    size_t capacity;
    struct hr_remote *remote; /* NULL if no shard is a URL. */
    struct hr_listing_notes notes;
};

/*
 * Expand paths, folders, globs, lists, {000..127}, name@128 and Megatron prefixes. The result is in
 * name order, comparing bytes, and has at least one shard. On failure it is empty. Without remote,
 * URLs are refused.
 */
HR_MUST_CHECK enum hr_status hr_shards_find(const char *const *patterns, size_t pattern_count,
                                            const struct hr_remote_config *remote,
                                            struct hr_shards *shards, struct hr_error *error);

/* Append a shard with a copy of path. */
HR_MUST_CHECK enum hr_status hr_shards_add(struct hr_shards *shards, const char *path,
                                           struct hr_object *object, struct hr_error *error);

void hr_listing_notes_clear(struct hr_listing_notes *notes);
void hr_shard_free(struct hr_shard *shard);
void hr_shards_free(struct hr_shards *shards);

#endif
