/*
 * The index of a set of shards: a file for each, with its summary and pages of offsets, and a
 * manifest with all the summaries. It is a cache: whatever is missing or wrong is made again.
 */
#ifndef HR_IO_INDEX_INDEX_H
#define HR_IO_INDEX_INDEX_H

#include <limits.h>

#include "base/numbers.h"
#include "io/index/file.h"
#include "io/index/folder.h"
#include "io/scan/scanner.h"

/* A compressed shard can seek if no place starts further than this into a frame. */
#define HR_FRAME_LEAD_BYTES_MAX HR_MIB

/* Once every summary is filled in it does not change, and all threads may read it. */
struct hr_index {
    const struct hr_shards *shards;
    struct hr_scan_config scan; /* For indexing. */
    struct hr_index_folders folders;
    const char *folder; /* The one of those that holds the locks, and that messages name. */
    uint64_t *names;    /* Of each shard's file: from its path and the options that move places. */
    uint64_t *legacy_names; /* What version 0.1 called those files. */
    uint64_t *stamps; /* Of each shard's file: from its name, and the size and time of the shard. */
    uint64_t manifest_name;
    uint64_t manifest_stamp;
    struct hr_index_summary *summaries;
    bool needs_proof; /* An unverified summary counts as missing. */
};

static inline bool hr_index_holds_samples(const struct hr_index *index)
{
    return index->scan.usual && index->scan.usual->holds_samples;
}

/* It reads no index yet. shards and scan's strings are borrowed. Close it in any case. */
HR_MUST_CHECK enum hr_status hr_index_open(struct hr_index *index, const struct hr_shards *shards,
                                           const struct hr_scan_config *scan, const char *folder,
                                           struct hr_error *error);
void hr_index_close(struct hr_index *index);

/* Where a shard's file is read from. */
void hr_index_path(const struct hr_index *index, size_t shard, char path[PATH_MAX]);

/* Start a new file for a shard, in the first folder that takes it. */
HR_MUST_CHECK enum hr_status hr_index_create_file(const struct hr_index *index, size_t shard,
                                                  struct hr_atomic_file **file,
                                                  struct hr_error *error);

static inline uint64_t hr_index_stamp(const struct hr_index *index, size_t shard)
{
    return index->stamps[shard];
}

/* Where version 0.1 kept a shard's file. Returns the stamp that it would have there. */
uint64_t hr_index_find_legacy(const struct hr_index *index, size_t shard, char path[PATH_MAX]);

/* Find or create a file that, like the manifest, describes the whole set of shards. */
void hr_index_find_set_file(const struct hr_index *index, const char *ending, char path[PATH_MAX]);
HR_MUST_CHECK enum hr_status hr_index_create_set_file(const struct hr_index *index,
                                                      const char *ending,
                                                      struct hr_atomic_file **file);

/* Likewise for a file that goes with one shard's index. Its ending has at most 28 bytes. */
void hr_index_find_shard_file(const struct hr_index *index, size_t shard, const char *ending,
                              char path[PATH_MAX]);
HR_MUST_CHECK enum hr_status hr_index_create_shard_file(const struct hr_index *index, size_t shard,
                                                        const char *ending,
                                                        struct hr_atomic_file **file,
                                                        struct hr_error *error);

/* Fill in one summary from its shard's file. False, leaving garbage, unless that is current. */
HR_MUST_CHECK bool hr_index_load_shard(struct hr_index *index, size_t shard);

/* Fill in all of them. False, with none touched, unless the manifest is current. */
HR_MUST_CHECK bool hr_index_load_manifest(struct hr_index *index);

/* Whether there is a manifest that is current. Safe while summaries are being filled in. */
bool hr_index_has_manifest(const struct hr_index *index);

/* It only saves time, so a failure is ignored. */
void hr_index_save_manifest(const struct hr_index *index);

/* Remove what is stored of a shard, so that the next run indexes it again. */
void hr_index_discard(const struct hr_index *index, size_t shard);
void hr_index_discard_manifest(const struct hr_index *index);

/*
 * Discard a shard's index as wrong, with every file that goes with it or with the whole set, and
 * append that to the cause in error. Returns HR_DAMAGED.
 */
enum hr_status hr_index_disagrees(const struct hr_index *index, size_t shard,
                                  struct hr_error *error);

/* Whether hr_index_disagrees() was ever called for the shard as it is now. */
bool hr_index_has_disagreed(const struct hr_index *index, size_t shard);

#endif
