#include "engine/rows/stream.h"

enum hr_status hr_feed_open(struct hr_feed *feed, const struct hr_source *source,
                            struct hr_lane *lanes, struct hr_part part, uint64_t row,
                            struct hr_error *error)
{
    const struct hr_plan *plan = &source->plan;
    struct hr_entrance entry = row ? hr_plan_enter(plan, part, row) : (struct hr_entrance){0};
    *feed = (struct hr_feed){
        .plan = plan,
        .lanes = lanes,
        .part = part,
        .window_number = entry.window,
        .turn = entry.turn,
        .live_lanes = plan->lanes,
        .lead = entry.parcel_lead,
        .epoch = part.epoch,
        .row = (uint32_t)entry.window_lead,
    };
    enum hr_status status = HR_OK;
    for (uint32_t i = 0; status == HR_OK && i < plan->lanes; i++)
        status = hr_lane_open(&lanes[i], source, part, i, entry.round + (i < entry.turn), error);
    return status;
}

/* Let go of the parcels that hold nothing beyond the lead. */
static void drop_used_parcels(struct hr_feed *feed)
{
    while (feed->first && feed->first->count <= feed->lead) {
        struct hr_parcel *used = feed->first;
        feed->first = used->next;
        feed->lead -= used->count;
        feed->gathered -= used->count;
        hr_parcel_release(used);
    }
}

void hr_feed_close(struct hr_feed *feed)
{
    feed->lead = UINT32_MAX;
    drop_used_parcels(feed);
    hr_window_release(feed->window);
}

/* The records still to gather for the next window, if the epoch has that many. */
static uint64_t records_missing(const struct hr_feed *feed)
{
    uint64_t wanted = feed->lead +
                      hr_plan_window_start(feed->plan, feed->part, feed->window_number + 1) -
                      hr_plan_window_start(feed->plan, feed->part, feed->window_number);
    return wanted - hr_min(wanted, feed->gathered);
}

static uint32_t lane_after(const struct hr_feed *feed, uint32_t lane)
{
    return lane + 1 == feed->plan->lanes ? 0 : lane + 1;
}

static void count_places(struct hr_feed *feed, struct hr_lane *lane, const struct hr_parcel *parcel)
{
    for (uint32_t i = 0; feed->plan->shuffle == HR_SHUFFLE_STREAM && i < parcel->run_count; i++) {
        feed->places += parcel->runs[i].shard != lane->window_shard;
        lane->window_shard = parcel->runs[i].shard;
    }
}

static void count_window(struct hr_feed *feed, uint32_t rows, bool last)
{
    const struct hr_plan *plan = feed->plan;
    if (rows > 0 && (!last || feed->window_number == 1)) {
        hr_counter_add(&feed->windows, 1);
        hr_counter_add(&feed->partial_windows, !last);
        hr_counter_add(&feed->window_rows, rows);
        hr_counter_add(&feed->window_places, hr_plan_seeks(plan)
                                                 ? hr_divide_up(rows, plan->block_records)
                                                 : hr_max(feed->places, 1));
    }
    feed->places = 0;
    for (uint32_t i = 0; i < plan->lanes; i++)
        feed->lanes[i].window_shard = NULL;
}

/* False if the lane whose turn it is has nothing yet. */
static bool gather_parcel(struct hr_feed *feed)
{
    while (feed->lanes[feed->turn].ended)
        feed->turn = lane_after(feed, feed->turn);
    struct hr_lane *lane = &feed->lanes[feed->turn];
    struct hr_parcel *parcel = hr_ring_pop(&lane->ring);
    if (!parcel)
        return false;
    feed->turn = lane_after(feed, feed->turn);
    lane->ended = parcel->ends_epoch;
    feed->live_lanes -= lane->ended;
    if (parcel->failed)
        feed->failure = &lane->error;
    *(feed->first ? &feed->last->next : &feed->first) = parcel;
    feed->last = parcel;
    feed->gathered += parcel->count;
    count_places(feed, lane, parcel);
    return true;
}

/* Done as soon as the last window is cut, so that the next epoch is read while it is used. */
static void turn_to_next_epoch(struct hr_feed *feed)
{
    feed->epoch_ends = true;
    feed->part.epoch++;
    feed->window_number = 0;
    feed->turn = 0;
    feed->live_lanes = feed->plan->lanes;
    for (uint32_t i = 0; i < feed->plan->lanes; i++)
        feed->lanes[i].ended = false;
}

static enum hr_feed_result cut_window(struct hr_feed *feed, enum hr_need need)
{
    while (records_missing(feed) > 0 && feed->live_lanes > 0 && !feed->failure) {
        if (!gather_parcel(feed))
            return HR_FEED_WAITING;
    }
    uint64_t start = hr_plan_window_start(feed->plan, feed->part, feed->window_number);
    uint64_t end = hr_plan_window_start(feed->plan, feed->part, feed->window_number + 1);
    uint32_t rows =
        (uint32_t)hr_min(end - start, feed->gathered - hr_min(feed->gathered, feed->lead));
    bool shuffled = hr_plan_shuffles_windows(feed->plan);
    /* Part of a window would shuffle into an order that the whole one does not have. */
    if (feed->failure && (rows == 0 || (shuffled && rows < end - start)))
        return HR_FEED_FAILED;

    uint64_t key = hr_plan_window_key(feed->plan, feed->part, feed->window_number);
    if (rows > 0 && hr_window_create(feed->first, feed->lead, rows, shuffled ? &key : NULL, need,
                                     &feed->window) != HR_OK)
        return HR_FEED_NO_ROOM;
    feed->window_number++;
    feed->lead += rows;
    drop_used_parcels(feed);
    bool last = feed->live_lanes == 0 && !feed->first;
    if (shuffled)
        count_window(feed, rows, last);
    if (last)
        turn_to_next_epoch(feed);
    return HR_FEED_ROWS;
}

static void drop_used_window(struct hr_feed *feed)
{
    if (feed->window && feed->row >= feed->window->rows) {
        hr_window_release(feed->window);
        feed->window = NULL;
        feed->row = 0;
    }
}

enum hr_feed_result hr_feed_take(struct hr_feed *feed, uint64_t rows_max, enum hr_need need,
                                 struct hr_slice *slice)
{
    while (!feed->window) {
        if (feed->epoch_ends) {
            feed->epoch_ends = false;
            feed->epoch++;
            return HR_FEED_EPOCH_END;
        }
        enum hr_feed_result result = cut_window(feed, need);
        if (result != HR_FEED_ROWS)
            return result;
        drop_used_window(feed);
    }
    uint32_t count = (uint32_t)hr_min(rows_max, feed->window->rows - feed->row);
    hr_retain(&feed->window->references);
    *slice = (struct hr_slice){feed->window, feed->row, count};
    feed->row += count;
    drop_used_window(feed);
    return HR_FEED_ROWS;
}

/* Of so many parcels taken from the live lanes in turn, those of the lane at that place. */
static uint64_t lane_share(const struct hr_feed *feed, uint64_t parcels, uint32_t place)
{
    return hr_min((parcels + feed->live_lanes - 1 - place) / feed->live_lanes, HR_RING_SLOTS);
}

/* Returns whether it rose. Relaxed, as struct hr_lane explains. */
static bool set_parcels(_Atomic uint64_t *parcels, uint64_t value)
{
    uint64_t old = atomic_load_explicit(parcels, memory_order_relaxed);
    if (value != old)
        atomic_store_explicit(parcels, value, memory_order_relaxed);
    return value > old;
}

unsigned hr_feed_grant(struct hr_feed *feed, uint64_t rows_ahead, bool urgent)
{
    if (feed->live_lanes == 0 || feed->failure)
        return 0;
    uint64_t in_hand = feed->gathered - hr_min(feed->gathered, feed->lead) +
                       (feed->window ? feed->window->rows - feed->row : 0);
    uint64_t size = feed->plan->parcel_records;
    uint64_t needed = urgent ? hr_divide_up(records_missing(feed), size) : 0;
    uint64_t allowed = hr_max(needed, hr_divide_up(rows_ahead - hr_min(rows_ahead, in_hand), size));

    unsigned raised = 0;
    for (uint32_t i = feed->turn, place = 0; place < feed->live_lanes; i = lane_after(feed, i)) {
        struct hr_lane *lane = &feed->lanes[i];
        if (lane->ended)
            continue;
        uint64_t popped = hr_ring_popped(&lane->ring);
        uint64_t lane_needed = lane_share(feed, needed, place);
        bool more = set_parcels(&lane->parcels_allowed, popped + lane_share(feed, allowed, place));
        more |= set_parcels(&lane->parcels_needed, lane_needed ? popped + lane_needed : 0);
        raised += more;
        place++;
    }
    return raised;
}
