/*
 * A lane reads its share of a split, epoch after epoch, into a ring of parcels.
 *
 * A thread that claims it is the ring's producer until it lets go, which it may do only when no
 * read is in flight. The feed is the consumer, and says how far ahead the lane may read.
 */
#ifndef HR_ENGINE_ROWS_LANE_H
#define HR_ENGINE_ROWS_LANE_H

#include "base/sync/ring.h"
#include "engine/rows/hunger.h"
#include "engine/rows/parcel.h"
#include "engine/source/source.h"
#include "io/shard_reader.h"
#include "ops/prepare/prepare.h"

struct hr_lane {
    struct hr_ring ring;

    /* Edge CLAIMED: letting go releases the owner's fields, and the next claim acquires them. */
    _Atomic bool claimed;
    /* Relaxed: the owner's, like hunger. */
    _Atomic bool exhausted;
    hr_hunger hunger;

    /* Parcels that it may have pushed, and that the next batch is waiting for. Relaxed: they
     * guard no data, and the feed wakes the threads after raising them. */
    _Atomic uint64_t parcels_allowed;
    _Atomic uint64_t parcels_needed;

    /* The feed's. */
    bool ended;                          /* It has taken the lane's last parcel of the epoch. */
    const struct hr_shard *window_shard; /* The last that the lane gave to the coming window. */

    /* The rest is the owner's. */
    const struct hr_source *source;
    uint64_t split;
    uint32_t number;
    struct hr_lane_cursor cursor;
    struct hr_ranges ranges;
    struct hr_shard_reader *reader;
    struct hr_parcel *parcel;
    struct hr_preparer *gauge; /* The owner's own, or NULL. */
    struct hr_lane *next_owned;
    struct hr_error error; /* Fixed once a failed parcel is in the ring. */
};

enum hr_lane_result {
    HR_LANE_WORKED,  /* It did a slice of work, and has more to do. */
    HR_LANE_PUSHED,  /* It completed a parcel. */
    HR_LANE_WAITING, /* It is waiting for its reads. */
    HR_LANE_RESTING  /* It may not go on, or has no room to. */
};

/* The lane must be zeroed. It starts after that many parcels of the part. */
HR_MUST_CHECK enum hr_status hr_lane_open(struct hr_lane *lane, const struct hr_source *source,
                                          struct hr_part part, uint32_t number, uint64_t parcels,
                                          struct hr_error *error);
void hr_lane_close(struct hr_lane *lane);

/* Whether it is unclaimed and advancing it could do something. Any thread may ask. */
bool hr_lane_has_work(const struct hr_lane *lane);

bool hr_lane_claim(struct hr_lane *lane);

/* False, with the lane still claimed, while it has reads in flight. */
bool hr_lane_let_go(struct hr_lane *lane);

/* With a gauge, it measures the records that it finds. */
enum hr_lane_result hr_lane_advance(struct hr_lane *lane, struct hr_reader *reader,
                                    struct hr_preparer *gauge);

/*
 * Free what it has read beyond parcels_needed, to be read again later. The caller has claimed
 * the lane and is also the ring's consumer.
 */
void hr_lane_shed(struct hr_lane *lane);

#endif
