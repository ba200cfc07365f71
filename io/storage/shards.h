/* Shards, and the list of a source's shards. */
#ifndef HR_IO_STORAGE_SHARDS_H
#define HR_IO_STORAGE_SHARDS_H

#include "io/storage/storage.h"
#include "io/storage/tree.h"

/* A file as it was when listed. A reader that finds it changed reports that, and reads nothing. */
struct hr_shard {
    char *path; /* A URL is decoded, and has no login or query. */
    uint64_t size_bytes;
    uint64_t modified_ns; /* For a URL or a tree, a digest of its version. */
    uint64_t changed_ns;  /* Its ctime, which no tool can set back; 0 for a URL. */
    const struct hr_storage *storage;
    struct hr_object *object;      /* The storage's own. */
    struct hr_shard *sidecar;      /* Owned. A second file that its format needs; mostly NULL. */
    const struct hr_shard *parent; /* If this shard is short-lived: the one that a stall names. */
    struct hr_file_tree *tree; /* Owned. Set if path is a folder, whose files are the records. */
};

/* What expanding folders and globs showed, besides the shards. All of it is owned. */
struct hr_listing_notes {
    char **left_out; /* Files that hold no records, in no order and maybe more than once. */
    size_t left_out_count;
    size_t left_out_capacity;

    /* NULL unless one folder or glob gave both training data and held-out data. */
    char *held_out; /* The message that says so. */
    char *training_pattern;
    bool is_ambiguous; /* The name stands for several datasets, so no option lets a run take it. */

    /* The published splits that the names or a dataset's card show. */
    struct hr_split_info **splits;
    size_t split_count;
};

/* Zeroed, it is an empty list. */
struct hr_shards {
    struct hr_shard *items;
    size_t count;
    size_t capacity;
    struct hr_listing_notes notes;

    /* Owned, and mostly NULL: the commits that revisions stand for, as "LABEL:COMMIT/...". */
    char *pins;

    /* Set by hr_shards_find(): the slowest storage that the shards are in. The list closes it. */
    const struct hr_storage *storage;
};

struct stat;

/* Describe a local file as stat() saw it. path is borrowed. */
struct hr_shard hr_shard_of_file(const char *path, const struct stat *facts);

/* False if reading a range of the shard costs as much as reading all up to it. */
static inline bool hr_shard_reads_ranges(const struct hr_shard *shard)
{
    return !shard->storage->reads_ranges || shard->storage->reads_ranges(shard);
}

/* What a position knows it by, wherever it lies. For a tree, that is the names in it. */
const char *hr_shard_lasting_name(const struct hr_shard *shard);

/* hr_error_locate() for a record of the shard. That of a tree is named by its own file. */
void hr_shard_locate(const struct hr_shard *shard, uint64_t place, int64_t offset,
                     struct hr_error *error);

/* Append the shard, with a copy of its path. */
HR_MUST_CHECK enum hr_status hr_shards_add(struct hr_shards *shards, struct hr_shard shard,
                                           struct hr_error *error);

/* Append a local file. HR_INVALID if it is a pipe, a socket or a device. */
HR_MUST_CHECK enum hr_status hr_shards_add_file(struct hr_shards *shards, const char *path,
                                                const struct stat *facts, struct hr_error *error);

/* Append the shards of a list of trees to another list, which takes their trees from them. */
HR_MUST_CHECK enum hr_status hr_shards_move_trees(struct hr_shards *from, struct hr_shards *to,
                                                  struct hr_error *error);

/* For qsort(): name order, comparing bytes. */
int hr_shard_compare(const void *left, const void *right);

/* The strings are copied. config may be NULL, and a NULL files stands for no memory. */
HR_MUST_CHECK enum hr_status hr_notes_add_split(struct hr_listing_notes *notes, const char *config,
                                                const char *name, const char *files,
                                                struct hr_error *error);

void hr_listing_notes_clear(struct hr_listing_notes *notes);
void hr_shard_free(struct hr_shard *shard);
void hr_shards_free(struct hr_shards *shards);

#endif
