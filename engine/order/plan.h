/*
 * The order, as pure arithmetic on (shard, record number): no threads, no I/O, no tables.
 *
 * An epoch's sequence of records is cut into splits. A split is dealt to lanes, which are read
 * side by side. Taking one parcel from each lane in turn gives the split's interleaved sequence;
 * that is cut into windows, and each window is shuffled.
 */
#ifndef HR_ENGINE_ORDER_PLAN_H
#define HR_ENGINE_ORDER_PLAN_H

#include <stdbool.h>

#include "base/random.h"
#include "base/range.h"

enum hr_shuffle {
    HR_SHUFFLE_NONE,
    HR_SHUFFLE_STREAM,
    HR_SHUFFLE_BLOCKS,
    HR_SHUFFLE_FULL,
    HR_SHUFFLE_AUTO /* An option's value only: a plan has one of the others. */
};

const char *hr_shuffle_name(enum hr_shuffle shuffle);

#define HR_LANES_MAX 1024
#define HR_WINDOW_RECORDS_MAX ((uint64_t)1 << 30)
#define HR_PARCEL_RECORDS_MAX ((uint64_t)1 << 12)

struct hr_plan {
    /* These fix the order. */
    enum hr_shuffle shuffle;
    uint64_t seed;
    uint64_t shard_count;
    uint64_t splits;
    bool span_epochs;
    uint64_t window_records;
    uint64_t block_records; /* Under blocks. */
    uint64_t shard_shift;   /* Under stream. */

    /* These fix it under stream alone; otherwise they only portion the work. */
    uint32_t lanes;
    uint32_t parcel_records;

    /*
     * The records before each shard, and then their total; borrowed. It may be NULL for one split
     * of none or stream, read from the start of an epoch.
     */
    const uint64_t *shard_starts;
};

/* One split of one epoch. */
struct hr_part {
    uint64_t epoch;
    uint64_t split;
};

/* A cursor over the stretches of one lane of a part. It may be copied. */
struct hr_walk {
    const struct hr_plan *plan;
    struct hr_permutation order; /* Of shards, or of blocks. */

    /* Slots in the order of shards; or, under blocks and full, places in the epoch's sequence. */
    uint64_t first;
    uint64_t next;
    uint64_t end;

    uint64_t first_shard_lead; /* Records of the part's first shard that are not the part's. */
    uint64_t last_shard_end;   /* Where in its last shard the part ends. */
    uint64_t rotation;
    uint64_t to_pass;
};

/* Start a lane's walk, after as many of its parcels as given. */
struct hr_walk hr_walk_start(const struct hr_plan *plan, struct hr_part part, uint32_t lane,
                             uint64_t parcels);

/* False at the lane's end. Under blocks and full, no stretch crosses the end of a parcel. */
bool hr_walk_next(struct hr_walk *walk, struct hr_range *stretch);

/* Whether lanes jump about in shards, and so need offsets. */
bool hr_plan_seeks(const struct hr_plan *plan);

/* Where a window starts in the part's interleaved sequence. */
uint64_t hr_plan_window_start(const struct hr_plan *plan, struct hr_part part, uint64_t window);

/* Whether windows are shuffled, and the key for one. */
bool hr_plan_shuffles_windows(const struct hr_plan *plan);
uint64_t hr_plan_window_key(const struct hr_plan *plan, struct hr_part part, uint64_t window);

/* The key for whatever is random in a step. */
uint64_t hr_plan_step_key(const struct hr_plan *plan, uint64_t step);

/* The rest needs shard_starts. */

uint64_t hr_plan_epoch_records(const struct hr_plan *plan);

/* Under span_epochs: the records that a split has given before the part starts. */
uint64_t hr_plan_records_before(const struct hr_plan *plan, struct hr_part part);

/* Where reading starts so as to give a part's records from some row on. */
struct hr_entrance {
    uint64_t window;
    uint64_t window_lead; /* Rows of that window that come before the row. */
    uint64_t round;       /* Parcels to pass in each lane; one more in the lanes before turn. */
    uint32_t turn;
    uint32_t parcel_lead; /* Records of turn's first parcel that belong to earlier windows. */
};

struct hr_entrance hr_plan_enter(const struct hr_plan *plan, struct hr_part part, uint64_t row);

#endif
