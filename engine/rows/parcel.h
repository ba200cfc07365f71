/* The records that a lane hands over at once: references, and the chunks that they point into. */
#ifndef HR_ENGINE_ROWS_PARCEL_H
#define HR_ENGINE_ROWS_PARCEL_H

#include "engine/order/walk.h"
#include "engine/source/portions.h"
#include "engine/source/skips.h"
#include "io/scan/scanner.h"
#include "ops/fields/prepared.h"
#include "ops/prepare/prepare.h"

struct hr_source;
struct hr_window;

/* Where a lane stands. From here it could make a parcel again. */
struct hr_lane_state {
    uint64_t epoch;
    struct hr_walk walk;
    uint64_t segment_left; /* Records, shards or blocks that the walk has yet to give for this
                              segment. */
    struct hr_range rest;  /* What has not been read of the range that it gave last. */
    bool is_in_range;
};

/* Consecutive records of one shard in one chunk, or one damaged place. */
struct hr_parcel_run {
    struct hr_run run; /* Its chunk, if any, is retained. */
    const struct hr_shard *shard;
    const struct hr_skip *skip; /* For a damaged place. */
    bool keeps_chunk;           /* Some record that has been prepared points into it. */
    uint32_t first_index;
};

enum { HR_PARCEL_INLINE_RUNS = 8 };

/* One thread fills it, and once it is in a lane's ring it does not change. */
struct hr_parcel {
    struct hr_buffer *home;
    struct hr_window *window;       /* The one that holds it. */
    const struct hr_source *source; /* NULL for pushed records. */
    struct hr_lane_state start;
    bool ends_segment;
    bool ends_epoch;               /* The lane has no more in this epoch. */
    const struct hr_skip *failure; /* Comes after these records, and ends the run. Mostly NULL. */

    struct hr_skip_list skips;
    struct hr_parcel_run *runs;
    uint32_t run_count;
    uint32_t run_capacity;
    struct hr_buffer *grown_runs;
    struct hr_parcel_run inline_runs[HR_PARCEL_INLINE_RUNS];

    struct hr_arena arena; /* Of the records that the prepare stages put in place of stored ones. */
    uint32_t prepared;     /* The first so many records have been through those stages. */
    uint32_t filtered;     /* Of those. */
    uint64_t extra_records; /* What a map has made beyond one for each place. */
    struct hr_landmark_list landmarks;
    uint32_t *lengths;     /* Of its records, if they are to be grouped. */
    uint64_t bytes;        /* Of its records, and of the framing between them. */
    uint64_t record_bytes; /* Their sizes added up, if windows have a limit in bytes. */
    uint32_t count;
    struct hr_record records[];
};

/*
 * A record of a parcel, in one word: the parcel's address plus the record's index. A parcel starts
 * a page, so the two can be told apart. NULL is a filler row.
 */
typedef const uint8_t *hr_row;

_Static_assert(HR_PARCEL_RECORDS_MAX <= HR_PAGE_BYTES, "an index fits below a parcel's address");

static inline uint32_t hr_row_index(hr_row row)
{
    return (uintptr_t)row % HR_PAGE_BYTES;
}

static inline const struct hr_parcel *hr_row_parcel(hr_row row)
{
    return (const struct hr_parcel *)(row - hr_row_index(row));
}

static inline struct hr_record hr_row_record(hr_row row)
{
    return hr_row_parcel(row)->records[hr_row_index(row)];
}

static inline uint32_t hr_row_length(hr_row row)
{
    return hr_row_parcel(row)->lengths[hr_row_index(row)];
}

/* Where a map has made several records of a row, one of them; else the row's own. */
static inline struct hr_record hr_row_part(hr_row row, uint32_t part)
{
    const struct hr_parts *parts = hr_record_parts(hr_row_record(row));
    return parts ? parts->records[part] : hr_row_record(row);
}

static inline uint32_t hr_row_part_length(hr_row row, uint32_t part)
{
    const struct hr_parts *parts = hr_record_parts(hr_row_record(row));
    return parts ? parts->lengths[part] : hr_row_length(row);
}

/* The size of a parcel's home. */
size_t hr_parcel_bytes(uint32_t capacity);

/* Start an empty parcel at the start of home, which stays the caller's. */
struct hr_parcel *hr_parcel_init(struct hr_buffer *home, uint32_t capacity);

/* Release what it holds. */
void hr_parcel_clear(struct hr_parcel *parcel);

/* Make sure that one more run can be added. Statuses are those of hr_memory_take(). */
HR_MUST_CHECK enum hr_status hr_parcel_reserve_run(struct hr_parcel *parcel, enum hr_need need);

/* Count in the records that have been written after the last. */
void hr_parcel_add_run(struct hr_parcel *parcel, const struct hr_shard *shard,
                       const struct hr_run *run);

/* Add a place with no record. False if memory is refused. */
HR_MUST_CHECK bool hr_parcel_add_damage(struct hr_parcel *parcel, const struct hr_shard *shard,
                                        uint64_t place, const struct hr_error *damage);

/*
 * Prepare some of the records that were added last, and let their chunk go if none needs it. It
 * fails as hr_prepare() does, and unless there is no_room the parcel then ends before the failure.
 */
HR_MUST_CHECK enum hr_status hr_parcel_prepare(struct hr_parcel *parcel,
                                               struct hr_preparer *preparer, enum hr_need need,
                                               struct hr_error *error);

/* About how much memory its records take. */
uint64_t hr_parcel_held_bytes(const struct hr_parcel *parcel);

/* If its records are few and small, move them to spare room in its home, and let their chunk go. */
void hr_parcel_compact(struct hr_parcel *parcel, uint8_t *room);

/* The run that a row is in. */
const struct hr_parcel_run *hr_row_run(hr_row row);

/* The number of a row's record in its shard. */
static inline uint64_t hr_row_place(hr_row row, const struct hr_parcel_run *run)
{
    return run->run.first_place + hr_row_index(row) - run->first_index;
}

/* The report for a row whose record has no data. */
const struct hr_skip *hr_row_damage(hr_row row);

/* Give an error the shard, number and offset of a row's record. */
void hr_row_locate(hr_row row, struct hr_error *error);

#endif
