/*
 * The stream of one source in one split. It takes parcels from the lanes in the plan's order, and
 * cuts them into windows to be shuffled. If the plan shuffles no windows, it passes the parcels on.
 */
#ifndef HR_ENGINE_ROWS_SHUFFLE_H
#define HR_ENGINE_ROWS_SHUFFLE_H

#include "base/counter.h"
#include "engine/rows/stream.h"

/* The lanes that streams help themselves to as they open, and the queues of their tasks. */
struct hr_lane_supply {
    struct hr_lane *lanes; /* By their ids. */
    size_t lane_count;
    void **slots; /* Of their rings. */
    size_t window_tasks_max;
    struct hr_mpmc ready_lanes;
    struct hr_mpmc ready_windows;
    const struct hr_source_stream **streams; /* Of each source, split after split. */
    struct hr_lengths **lengths;             /* Of each source, in a replay that reads no data. */
    bool is_replay;

    uint32_t lanes_taken;
    size_t slots_taken;
    size_t streams_taken;
};

/* For so many splits of all the sources. False if memory is refused; destroy it in any case. */
bool hr_lane_supply_create(struct hr_lane_supply *supply, const struct hr_sources *sources,
                           size_t splits);
void hr_lane_supply_destroy(struct hr_lane_supply *supply);

struct hr_strand {
    struct hr_lane *lanes;
    uint32_t lane;            /* The one that has the current segment. */
    uint32_t live_lanes;      /* Those that have more in this epoch. */
    uint64_t segment_parcels; /* Taken of the current segment. */
    struct hr_slice rest;     /* Of the parcel that was taken last. */
    struct hr_window *failed; /* That parcel, if a failure follows it. */
    bool has_ended;
    const struct hr_shard *window_shard; /* The last that it gave to the coming window. */
};

/* How much of a window's limit in bytes the gathered rows take. */
struct hr_weighed {
    size_t slices; /* The first so many have been added up. */
    uint64_t bytes;
    uint64_t bytes_bound; /* At least what all have. */
};

struct hr_source_stream {
    struct hr_stream stream;
    const struct hr_source *source;
    struct hr_lane *lanes; /* Fixed, so any thread may look for a spare one. */
    uint32_t lane_count;

    uint64_t part_records; /* 0 if no index says. */
    uint32_t turn_records; /* In the epoch that is being cut. */
    uint64_t window_number;
    uint64_t window_part; /* Above 0 only once the window has reached its limit in bytes. */
    uint64_t
        window_rows;    /* Those left for this part and later ones, unless the epoch ends first. */
    uint64_t rows_left; /* In the epoch from the window's start, if the index says. */
    struct hr_slices gathered;
    struct hr_weighed weighed;
    uint32_t strand;    /* Whose turn it is. */
    uint32_t turn_left; /* Records. */
    uint32_t live_strands;

    /* The lanes were last granted so many parcels' worth, and nothing has been taken since. */
    uint64_t granted_parcels;
    bool granted_urgently;
    bool granted_ahead;
    bool is_waiting; /* The last cut stopped at an empty ring. */

    /* Of the parcels that were taken: their places, and the records that those came to. */
    hr_counter places_taken;
    hr_counter records_taken;

    /* How well stream shuffles. An epoch's last window is left out, unless it is the only one. */
    uint64_t origins; /* The shards that the gathered rows are from. */
    hr_counter counted_windows;
    hr_counter counted_rows;
    hr_counter counted_origins;
    hr_counter partial_windows; /* Those that were not the part's only one. */

    /*
     * The fewest pushes after which the next window can be cut, so that the serial work is not
     * called for each. Edge AWAITED, seq_cst: the stream zeroes it, counts what the rings lack and
     * adds that; a lane pushes and then subtracts 1, or zeroes it after a parcel that is not full.
     * So a push is counted or reported.
     */
    _Alignas(HR_CACHE_LINE) _Atomic int64_t parcels_awaited;

    _Alignas(HR_CACHE_LINE) struct hr_strand strands[];
};

/* What one takes, its lanes included. */
size_t hr_source_stream_bytes(const struct hr_source *source);

/* Start at a record of an epoch. NULL if memory is refused. */
struct hr_source_stream *hr_source_stream_open(const struct hr_source *source, uint64_t split,
                                               struct hr_cursor start,
                                               struct hr_lane_supply *supply);

#endif
