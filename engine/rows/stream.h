/*
 * A feed turns the parcels of one split's lanes into that split's rows, in their final order.
 * One thread at a time may use it: it is the consumer of every lane's ring.
 */
#ifndef HR_ENGINE_ROWS_STREAM_H
#define HR_ENGINE_ROWS_STREAM_H

#include "engine/rows/lane.h"
#include "engine/rows/slices.h"

struct hr_feed {
    const struct hr_plan *plan;
    struct hr_lane *lanes;

    /* Parcels are gathered for a window of this part, from each live lane in turn. */
    struct hr_part part;
    uint64_t window_number;
    uint32_t turn;
    uint32_t live_lanes;
    const struct hr_error *failure; /* It follows the gathered records. */

    struct hr_parcel *first;
    struct hr_parcel *last;
    uint32_t lead;     /* Records of the first parcel that earlier windows had. */
    uint64_t gathered; /* Records in the parcels, the lead included. */

    /* Rows are taken from a window of this epoch. */
    uint64_t epoch;
    struct hr_window *window;
    uint32_t row;
    bool epoch_ends; /* When the window is used up. */

    /* How well it shuffles. An epoch's last window is left out, unless it is the only one. */
    uint64_t places; /* Under stream: the shards that the gathered parcels are from. */
    hr_counter windows;
    hr_counter window_rows;
    hr_counter window_places;
    hr_counter partial_windows; /* Those that were not the part's only one. */
};

enum hr_feed_result {
    HR_FEED_ROWS,
    HR_FEED_EPOCH_END, /* Given once; the next call starts on the next epoch. */
    HR_FEED_WAITING,   /* For a lane. */
    HR_FEED_NO_ROOM,
    HR_FEED_FAILED /* See failure. */
};

/* Start at a row of a part. lanes is zeroed, borrowed and as many as the plan has. */
HR_MUST_CHECK enum hr_status hr_feed_open(struct hr_feed *feed, const struct hr_source *source,
                                          struct hr_lane *lanes, struct hr_part part, uint64_t row,
                                          struct hr_error *error);
void hr_feed_close(struct hr_feed *feed);

/* Take from 1 to rows_max rows. Their window may still be unshuffled. */
enum hr_feed_result hr_feed_take(struct hr_feed *feed, uint64_t rows_max, enum hr_need need,
                                 struct hr_slice *slice);

/*
 * Let the lanes read as far as rows_ahead beyond the rows taken. If urgent, the next window is
 * needed now, and is allowed in any case. Returns how many lanes were given more to do.
 */
unsigned hr_feed_grant(struct hr_feed *feed, uint64_t rows_ahead, bool urgent);

#endif
