/* The records that a lane hands over at once: references, and the chunks that they point into. */
#ifndef HR_ENGINE_ROWS_PARCEL_H
#define HR_ENGINE_ROWS_PARCEL_H

#include "engine/order/plan.h"
#include "engine/source/skips.h"
#include "io/scan/scanner.h"

/* Where a lane stands. From here it could make a parcel again. */
struct hr_lane_cursor {
    uint64_t epoch;
    bool in_range;
    struct hr_walk walk;
    struct hr_range stretch; /* What is left of the current one. */
};

struct hr_parcel_run {
    struct hr_run run; /* Its chunk, if any, is retained. */
    const struct hr_shard *shard;
    const struct hr_skip *skip; /* For a damaged place. */
    uint32_t first_index;
};

enum { HR_PARCEL_INLINE_RUNS = 8 };

/* One thread fills it. Once it is in a lane's ring, only next and references change. */
struct hr_parcel {
    struct hr_buffer *home;
    hr_references references;
    struct hr_parcel *next; /* For the feed that gathers it. */

    struct hr_lane_cursor start;
    bool ends_epoch; /* The lane has no more in this epoch. */
    bool failed;     /* The lane's error comes after these records. */

    struct hr_skip_list skips;
    struct hr_parcel_run *runs;
    uint32_t run_count;
    uint32_t run_capacity;
    struct hr_buffer *grown_runs;
    struct hr_parcel_run inline_runs[HR_PARCEL_INLINE_RUNS];

    uint32_t *lengths; /* Of its records, if they are to be grouped. */
    uint32_t count;
    struct hr_record records[];
};

/* Statuses here and below are those of hr_memory_take(). */
HR_MUST_CHECK enum hr_status hr_parcel_create(struct hr_memory *memory, uint32_t capacity,
                                              enum hr_need need, struct hr_parcel **parcel);

/* Make sure that one more run can be added. */
HR_MUST_CHECK enum hr_status hr_parcel_reserve_run(struct hr_parcel *parcel, enum hr_need need);

/* Count in the records that have been written after the last. */
void hr_parcel_add_run(struct hr_parcel *parcel, const struct hr_shard *shard,
                       const struct hr_run *run);

/* Add a place with no record. False if memory is refused. */
HR_MUST_CHECK bool hr_parcel_add_damage(struct hr_parcel *parcel, const struct hr_shard *shard,
                                        const struct hr_error *damage);

/* The report for a place with no record. */
const struct hr_skip *hr_parcel_skip(const struct hr_parcel *parcel, uint32_t index);

/* Give an error the place of a record. */
void hr_parcel_locate(const struct hr_parcel *parcel, uint32_t index, struct hr_error *error);

/* Accepts NULL. */
void hr_parcel_release(struct hr_parcel *parcel);

#endif
