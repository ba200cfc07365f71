/*
 * All of a pipeline's sources. One source has its own epochs. Several each run on for ever, and
 * an epoch of their mix has as many records as they have together, rounded up to equal splits.
 */
#ifndef HR_ENGINE_SOURCE_SOURCES_H
#define HR_ENGINE_SOURCE_SOURCES_H

#include "engine/source/setup.h"

/* It does not change once it is planned, so all threads may read it. */
struct hr_sources {
    struct hr_mix_settings settings;
    size_t count;
    struct hr_source *items;
    uint64_t shard_count;
    uint64_t shard_bytes;
    uint64_t mixed_split_rows; /* What each split has of an epoch, if there are several. */

    /* These only portion the work. */
    uint64_t mixed_window_rows;
    uint64_t windows_ahead; /* That a split keeps mixed or grouped, with the one in use. */
};

/* Settle each source's settings. Close them whether or not this or the next call succeeds. */
HR_MUST_CHECK enum hr_status hr_sources_create(struct hr_sources *sources,
                                               const struct hr_options *options,
                                               struct hr_error *error);

/* As hr_source_open() and hr_source_plan(), for each. */
HR_MUST_CHECK enum hr_status hr_sources_open(struct hr_sources *sources, struct hr_memory *memory,
                                             const struct hr_reader_config *reading,
                                             struct hr_warnings *warnings, struct hr_error *error);
HR_MUST_CHECK enum hr_status hr_sources_plan(struct hr_sources *sources,
                                             const struct hr_layout *layout, bool needs_index,
                                             struct hr_error *error);

void hr_sources_close(struct hr_sources *sources);

static inline bool hr_sources_mix(const struct hr_sources *sources)
{
    return sources->count > 1;
}

static inline bool hr_sources_are_counted(const struct hr_sources *sources)
{
    return sources->items->shard_starts != NULL;
}

struct hr_source_use hr_sources_use(const struct hr_sources *sources,
                                    const struct hr_layout *layout, size_t index);

/* The rows that are mixed at once under a limit. The schedule gives the same order for any number.
 */
uint64_t hr_sources_mixed_window_rows(const struct hr_sources *sources,
                                      const struct hr_layout *layout, uint64_t limit_bytes);

/* The best estimate of the mean size of the records that they give. */
uint64_t hr_sources_record_bytes(const struct hr_sources *sources);

/* They must be counted. */
uint64_t hr_sources_epoch_records(const struct hr_sources *sources);

/*
 * The rows that a split of a mix has given before a record of an epoch. An epoch's last step may be
 * short, so a record that is counted in whole steps can lie past the epoch's end.
 */
static inline uint64_t hr_sources_mixed_row(const struct hr_sources *sources, uint64_t epoch,
                                            uint64_t record)
{
    return epoch * sources->mixed_split_rows + hr_min(record, sources->mixed_split_rows);
}

/* Where a split stands after so many rows of epochs that are spanned. Only 0 needs no counts. */
struct hr_cursor hr_sources_locate(const struct hr_sources *sources, uint64_t split, uint64_t row);
struct hr_cursor hr_source_locate(const struct hr_source *source, uint64_t split, uint64_t row);

/* The records that are grouped together; 0 if that is each of the source's shuffle windows. */
uint64_t hr_sources_group_window(const struct hr_sources *sources);

#endif
