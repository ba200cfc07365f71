/*
 * All of a pipeline's sources. One source has its own epochs. Several each run on for ever, and
 * an epoch of their mix has as many rows as they had together at its first start, rounded up to
 * equal splits.
 */
#ifndef HR_ENGINE_SOURCE_SOURCES_H
#define HR_ENGINE_SOURCE_SOURCES_H

#include "engine/order/schedule.h"
#include "engine/source/setup.h"

#define HR_NO_SOURCE HR_SOURCES_MAX

/* It does not change once it is planned, so all threads may read it. */
struct hr_sources {
    struct hr_mix_settings settings;
    size_t count;
    struct hr_source *items;
    uint64_t shard_count;
    uint64_t shard_bytes;

    /* The number of the source in each slot of the schedule, or HR_NO_SOURCE if it was removed. */
    uint32_t slots[HR_SOURCES_MAX];
    uint32_t slot_count;
    bool began_alone;
    struct hr_plan
        keys; /* It has only the first slot's seed, for what is random in the whole run. */

    /* Of a mix. */
    uint64_t first_epoch;      /* Its rows are numbered from the start of this. */
    uint64_t mixed_split_rows; /* What each split has of an epoch. */
    uint64_t mixed_group_rows; /* That are grouped together, if a position says. */

    /* These only portion the work. */
    uint64_t mixed_window_rows;
    uint64_t windows_ahead; /* That a split keeps mixed or grouped, with the one in use. */
};

/* Settle each source's settings. Close them whether or not this or the next call succeeds. */
HR_MUST_CHECK enum hr_status hr_sources_create(struct hr_sources *sources,
                                               const struct hr_options *options,
                                               struct hr_error *error);

/* Give each source its slot and its seed, after slots and began_alone have changed. */
void hr_sources_seat(struct hr_sources *sources, const struct hr_layout *layout);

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
    return sources->slot_count > 1;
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

/* Those of all splits in an epoch, or in so many, where 0 is endless. They must be counted. */
uint64_t hr_sources_epoch_rows(const struct hr_sources *sources, uint64_t epoch);
uint64_t hr_sources_run_rows(const struct hr_sources *sources, uint64_t epochs);

/*
 * The rows that a split of a mix has given before a record of an epoch. An epoch's last step may be
 * short, so a record that is counted in whole steps can lie past the epoch's end.
 */
static inline uint64_t hr_sources_mixed_row(const struct hr_sources *sources, uint64_t epoch,
                                            uint64_t record)
{
    return (epoch - sources->first_epoch) * sources->mixed_split_rows +
           hr_min(record, sources->mixed_split_rows);
}

/* Where a split's rows stand at a point. Only an epoch's start needs no counts. */
struct hr_cursor hr_sources_locate(const struct hr_sources *sources, const struct hr_layout *layout,
                                   uint64_t split, struct hr_point point);

/* Where a source of a mix stands once a split has had so many of its records. */
struct hr_cursor hr_sources_locate_in(const struct hr_sources *sources,
                                      const struct hr_source *source, uint64_t split,
                                      uint64_t records);

/*
 * The records of a source, or with NULL of the mix, that are grouped together; 0 if that goes by
 * the source's shuffle windows.
 */
uint64_t hr_sources_group_window(const struct hr_sources *sources, const struct hr_source *source);

#endif
