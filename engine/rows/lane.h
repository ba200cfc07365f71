/*
 * A lane reads and prepares its segments of one strand, epoch after epoch, into a ring of parcels.
 *
 * The source's stream is the ring's consumer, and grants how far ahead the lane may read. A lane
 * with work is put in the queue of ready lanes. The thread that then claims it is the ring's
 * producer until it lets go, which it may do only when no read is in flight.
 */
#ifndef HR_ENGINE_ROWS_LANE_H
#define HR_ENGINE_ROWS_LANE_H

#include "base/sync/mpmc.h"
#include "base/sync/ring.h"
#include "engine/rows/window.h"
#include "engine/source/lengths.h"
#include "engine/source/source.h"
#include "io/shard_reader.h"

/* Which lane it is. */
struct hr_lane_config {
    const struct hr_source *source;
    uint64_t split;
    uint32_t strand;
    uint32_t number; /* Among the strand's lanes. */
    uint32_t id;     /* What it puts in the queue. */
    struct hr_mpmc *ready;
    bool is_replay;
    struct hr_lengths *lengths;       /* Unless it is NULL, it reads these and no data. */
    _Atomic int64_t *parcels_awaited; /* Lowered at each push; engine/rows/shuffle.h has why. */
};

struct hr_lane {
    struct hr_ring ring; /* Of windows, each with one parcel. */
    struct hr_lane_config config;
    bool has_ended; /* Only the stream uses it, once it has the lane's last parcel of an epoch. */

    /*
     * Edge OFFER, all seq_cst: the stream raises a grant, or a thread lets go, or takes the lane
     * from the queue; then each looks at the other flags. So one of them sees that the lane has
     * work. Letting go also releases the owner's fields, which the next claim acquires.
     */
    _Alignas(HR_CACHE_LINE) _Atomic uint64_t parcels_allowed; /* It may have pushed so many. */
    _Atomic uint64_t parcels_needed; /* The next batch is waiting for so many. */
    _Atomic bool is_claimed;
    _Atomic bool is_queued; /* Among the ready, or among those that wait for memory. */
    _Atomic bool is_exhausted;

    /* Only the thread that has claimed it uses these. */
    _Alignas(HR_CACHE_LINE) struct hr_ranges ranges;
    struct hr_lane_state state;
    struct hr_shard_reader *reader; /* Made when it is first needed. */
    struct hr_window *filling;
    uint64_t spare_until; /* Stands in for parcels_allowed after hr_lane_claim_spare(). */
    struct hr_lane *next_owned;

    /* Sums over its parcels, in which each older one counts half. Relaxed: they only inform advice.
     */
    _Atomic float recent_records;
    _Atomic float recent_bytes;
};

enum hr_lane_result {
    HR_LANE_WORKED,  /* It did a piece of work, and has more to do. */
    HR_LANE_PUSHED,  /* It completed a parcel. */
    HR_LANE_AWAITED, /* Likewise, and the stream may now be able to go on. */
    HR_LANE_WAITING, /* For its reads. */
    HR_LANE_NO_ROOM, /* Memory was refused. Nothing is lost. */
    HR_LANE_RESTING  /* It has done what was granted. */
};

/* The lane is zeroed but for its ring's slots. It starts after so many of the strand's records. */
void hr_lane_open(struct hr_lane *lane, const struct hr_lane_config *config, uint64_t epoch,
                  uint64_t records);
void hr_lane_close(struct hr_lane *lane);

/* Queue it, if it has work and is neither claimed nor queued. Returns whether it was queued. */
bool hr_lane_offer(struct hr_lane *lane);

bool hr_lane_claim(struct hr_lane *lane);

/* Claim an idle lane for one parcel beyond its grant. */
bool hr_lane_claim_spare(struct hr_lane *lane);

bool hr_lane_is_reading(const struct hr_lane *lane);

/* It must not be reading. The caller then offers it, or has it wait for memory. */
void hr_lane_let_go(struct hr_lane *lane);

/* For its owner. preparer may be NULL, and scratch is for an error on its way into a parcel. */
enum hr_lane_result hr_lane_advance(struct hr_lane *lane, struct hr_reader *reader,
                                    struct hr_preparer *preparer, struct hr_error *scratch);

/* Hand over a window whose parcel is complete. The ring must have room. */
enum hr_lane_result hr_lane_push(struct hr_lane *lane, struct hr_window *window);

/* Whether the next batch is waiting for a parcel of it. */
bool hr_lane_is_needed(const struct hr_lane *lane);

/* Whether it holds records beyond parcels_needed. The caller is as for hr_lane_evict(). */
bool hr_lane_is_ahead(const struct hr_lane *lane);

/* Whether the shard is so short that a lane may read it again for each of its parcels. */
bool hr_shard_is_short(const struct hr_source *source, size_t shard);

/* For its owner: whether a new reader would soon be where the lane's is, or it has none. */
bool hr_lane_restarts_cheaply(const struct hr_lane *lane);

/*
 * Free its reader, and what it has read beyond parcels_needed, to be read again later. The caller
 * has claimed the lane and is also the ring's consumer.
 */
void hr_lane_evict(struct hr_lane *lane);

/* For its owner: free only what it has read of shards that it has not come to. */
void hr_lane_forget(struct hr_lane *lane);

#endif
