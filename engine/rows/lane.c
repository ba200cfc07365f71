#include "engine/rows/lane.h"

#include "base/clock.h"
#include "engine/source/shard_sets.h"
#include "engine/source/totals.h"
#include "engine/source/warnings.h"

/* Decompressing so much takes about a millisecond. */
#define SHORT_SHARD_BYTES HR_MIB

/* ---- Segments ---- */

static bool next_in_segment(const struct hr_portions *portions, struct hr_lane_state *state,
                            struct hr_range *range)
{
    bool is_whole = portions->segments_are_whole;
    if (!state->segment_left ||
        !hr_walk_next(&state->walk, is_whole ? HR_TO_THE_END : state->segment_left, range))
        return false;
    state->segment_left -= is_whole ? 1 : range->count;
    return true;
}

/* Pass over so many segments, which are other lanes', and start on the next. */
static void start_segment(const struct hr_portions *portions, struct hr_lane_state *state,
                          uint64_t skipped)
{
    (portions->segments_are_whole ? hr_walk_skip_whole
                                  : hr_walk_skip)(&state->walk, skipped * portions->segment_size);
    state->segment_left = portions->segment_size;
}

static bool has_range_left(const struct hr_lane *lane)
{
    struct hr_lane_state state = lane->state;
    struct hr_range range;
    return lane->ranges.rest.count ||
           next_in_segment(&lane->config.source->portions, &state, &range);
}

static void start_epoch(struct hr_lane *lane, uint64_t epoch, uint64_t records)
{
    const struct hr_source *source = lane->config.source;
    struct hr_part part = {epoch, lane->config.split};
    lane->state = (struct hr_lane_state){
        .epoch = epoch, .walk = hr_walk_start(&source->plan, part, lane->config.strand, records)};
    start_segment(&source->portions, &lane->state, lane->config.number);
    /* A replay ends by itself, and may be of an epoch after the run's last. */
    bool has_end = source->plan.epochs && !lane->config.is_replay;
    atomic_store(&lane->is_exhausted, has_end && epoch >= source->plan.epochs);
}

static struct hr_lane *lane_of(const struct hr_ranges *ranges)
{
    return (struct hr_lane *)((const char *)ranges - offsetof(struct hr_lane, ranges));
}

/* Without an index a range is a whole shard, and only reading it shows what it holds. */
static void leave_range(struct hr_lane *lane)
{
    const struct hr_source *source = lane->config.source;
    const struct hr_range *rest = &lane->ranges.rest;
    if (!lane->state.is_in_range || source->shard_starts)
        return;
    if (rest->first == 0)
        hr_warn_of_barren_shard(source, rest->shard);
    hr_source_count_shard(source, rest->shard, rest->first, lane->ranges.tokens_left_over);
}

static bool take_range(struct hr_ranges *ranges)
{
    struct hr_lane *lane = lane_of(ranges);
    leave_range(lane);
    const struct hr_source *source = lane->config.source;
    struct hr_range *range = &ranges->rest;
    lane->state.is_in_range = next_in_segment(&source->portions, &lane->state, range);
    if (lane->state.is_in_range && source->plan.sizes.shifts_rows)
        range->shift = hr_plan_row_shift(
            &source->plan, lane->state.epoch, hr_digest_shard(source, range->shard),
            hr_index_tokens_left_over(&source->index.summaries[range->shard]));
    return lane->state.is_in_range;
}

/* It looks past the segment's end, so that a server is asked in time for the lane's next. */
static bool peek_range(const struct hr_ranges *ranges, unsigned skipped, struct hr_range *range)
{
    const struct hr_lane *lane = lane_of(ranges);
    const struct hr_portions *portions = &lane->config.source->portions;
    struct hr_lane_state state = lane->state;
    for (unsigned seen = 0; seen <= skipped; seen++) {
        if (!state.segment_left)
            start_segment(portions, &state, portions->strand_lanes - 1);
        if (!next_in_segment(portions, &state, range))
            return false;
    }
    return true;
}

void hr_lane_open(struct hr_lane *lane, const struct hr_lane_config *config, uint64_t epoch,
                  uint64_t records)
{
    lane->config = *config;
    lane->ranges = (struct hr_ranges){.take = take_range, .peek = peek_range};
    start_epoch(lane, epoch, records);
}

static void close_reader(struct hr_lane *lane)
{
    hr_shard_reader_close(lane->reader);
    lane->reader = NULL;
}

void hr_lane_close(struct hr_lane *lane)
{
    for (struct hr_window *window; (window = hr_ring_pop(&lane->ring));)
        hr_window_release(window);
    hr_window_release(lane->filling);
    close_reader(lane);
}

/* ---- Claims ---- */

static bool may_push(const struct hr_lane *lane, uint64_t parcels)
{
    return hr_ring_pushed(&lane->ring) < parcels && !atomic_load(&lane->is_exhausted);
}

bool hr_lane_offer(struct hr_lane *lane)
{
    /* The queue has a slot for every lane. */
    return !atomic_load(&lane->is_claimed) && !atomic_load(&lane->is_queued) &&
           may_push(lane, atomic_load(&lane->parcels_allowed)) &&
           !atomic_exchange(&lane->is_queued, true) &&
           hr_mpmc_push(lane->config.ready, lane->config.id);
}

bool hr_lane_claim(struct hr_lane *lane)
{
    return !atomic_exchange(&lane->is_claimed, true);
}

bool hr_lane_claim_spare(struct hr_lane *lane)
{
    uint64_t ring_end = hr_ring_popped(&lane->ring) + lane->ring.capacity;
    if (atomic_load(&lane->is_claimed) || atomic_load(&lane->is_queued) ||
        !may_push(lane, ring_end) || !hr_lane_claim(lane))
        return false;
    lane->spare_until = hr_min(hr_ring_pushed(&lane->ring) + 1, ring_end);
    return true;
}

bool hr_lane_is_reading(const struct hr_lane *lane)
{
    return lane->reader && hr_shard_reader_busy(lane->reader);
}

void hr_lane_let_go(struct hr_lane *lane)
{
    if (lane->reader && atomic_load(&lane->is_exhausted)) {
        close_reader(lane);
        hr_memory_announce_room(lane->config.source->scan.memory);
    }
    lane->spare_until = 0;
    atomic_store(&lane->is_claimed, false);
}

/* ---- Reading ---- */

static void add_recent(_Atomic float *sum, uint64_t amount)
{
    atomic_store_explicit(sum, atomic_load_explicit(sum, memory_order_relaxed) / 2 + (float)amount,
                          memory_order_relaxed);
}

enum hr_lane_result hr_lane_push(struct hr_lane *lane, struct hr_window *window)
{
    const struct hr_parcel *parcel = window->parcel;
    bool is_usual = parcel->count == lane->config.source->portions.parcel_records &&
                    !parcel->ends_epoch && !parcel->failure;
    window->row_count = parcel->count;
    add_recent(&lane->recent_records, parcel->count);
    add_recent(&lane->recent_bytes, hr_parcel_held_bytes(parcel));
    hr_ring_push(&lane->ring, window);
    /* The stream has counted on full parcels, so any other makes it count again. */
    if (!is_usual) {
        atomic_exchange(lane->config.parcels_awaited, 0);
        return HR_LANE_AWAITED;
    }
    return atomic_fetch_sub(lane->config.parcels_awaited, 1) <= 1 ? HR_LANE_AWAITED
                                                                  : HR_LANE_PUSHED;
}

static enum hr_lane_result finish_parcel(struct hr_lane *lane)
{
    struct hr_window *window = lane->filling;
    struct hr_parcel *parcel = window->parcel;
    const struct hr_portions *portions = &lane->config.source->portions;
    parcel->ends_segment = !parcel->failure && !has_range_left(lane);
    if (parcel->ends_segment) {
        start_segment(portions, &lane->state, portions->strand_lanes - 1);
        parcel->ends_epoch = !has_range_left(lane);
    }
    for (uint32_t i = 0; lane->config.source->plan.sizes.window_bytes_max && i < parcel->count; i++)
        parcel->record_bytes += hr_record_as_stored(parcel->records[i]).size;
    if (parcel->ends_epoch) {
        /* A tiny source in a mix has thousands of epochs in memory at once. */
        hr_parcel_compact(parcel, (uint8_t *)(window + 1));
        leave_range(lane);
        start_epoch(lane, lane->state.epoch + 1, 0);
    }
    lane->filling = NULL;
    return hr_lane_push(lane, window);
}

static enum hr_lane_result fail(struct hr_lane *lane, const struct hr_error *error)
{
    struct hr_parcel *parcel = lane->filling->parcel;
    const struct hr_skip *report = error ? hr_skip_list_add(&parcel->skips, error) : NULL;
    parcel->failure = report ? report : &hr_skip_no_memory;
    atomic_store(&lane->is_exhausted, true);
    return finish_parcel(lane);
}

/* Returns what hr_memory_take() does. */
static enum hr_status make_room(struct hr_lane *lane, enum hr_need need)
{
    const struct hr_source *source = lane->config.source;
    if (!lane->filling) {
        enum hr_status status = hr_window_create_parcel(
            source->scan.memory, source->portions.parcel_records, need, &lane->filling);
        if (status != HR_OK)
            return status;
        lane->state.rest = lane->ranges.rest;
        lane->filling->parcel->start = lane->state;
        lane->filling->parcel->source = source;
    }
    if (lane->config.lengths)
        return HR_OK;
    enum hr_status status = hr_parcel_reserve_run(lane->filling->parcel, need);
    if (status == HR_OK && !lane->reader)
        status = hr_shard_reader_open(&source->lane_reading, need, &lane->reader);
    return status;
}

/* The records get their sizes and lengths, which is all that the order depends on, but no data. */
static enum hr_lane_result recall_lengths(struct hr_lane *lane, struct hr_error *error)
{
    struct hr_parcel *parcel = lane->filling->parcel;
    struct hr_range *rest = &lane->ranges.rest;
    uint32_t room = lane->config.source->portions.parcel_records - parcel->count;
    if (room == 0 || (rest->count == 0 && !take_range(&lane->ranges)))
        return finish_parcel(lane);
    struct hr_measure measures[HR_PARCEL_RECORDS_MAX];
    struct hr_range range = *rest;
    range.count = hr_min(range.count, room);
    if (hr_lengths_read(lane->config.lengths, range, measures, error) != HR_OK)
        return fail(lane, error);
    /* The replay then starts again with the data, so this failure needs no words. */
    if (hr_lengths_were_rough(lane->config.lengths))
        return fail(lane, NULL);
    for (uint32_t i = 0; i < range.count; i++, parcel->count++) {
        parcel->records[parcel->count] = (struct hr_record){
            .size = measures[i].bytes, .kind = measures[i].is_filtered ? HR_RECORD_FILTERED : 0};
        parcel->lengths[parcel->count] = measures[i].length;
    }
    rest->first += range.count;
    rest->count -= range.count;
    return HR_LANE_WORKED;
}

static enum hr_lane_result finish_if_full(struct hr_lane *lane)
{
    const struct hr_portions *portions = &lane->config.source->portions;
    const struct hr_parcel *parcel = lane->filling->parcel;
    bool is_full =
        parcel->count == portions->parcel_records || parcel->bytes > portions->parcel_bytes_max;
    return is_full && !hr_shard_reader_is_checking(lane->reader) ? finish_parcel(lane)
                                                                 : HR_LANE_WORKED;
}

static enum hr_lane_result prepare(struct hr_lane *lane, struct hr_preparer *preparer,
                                   struct hr_io_counters *counters, enum hr_need need,
                                   struct hr_error *scratch)
{
    struct hr_parcel *parcel = lane->filling->parcel;
    uint64_t start_ns = hr_now_ns();
    enum hr_status status = hr_parcel_prepare(parcel, preparer, need, scratch);
    hr_counter_add(&counters->prepare_ns, hr_now_ns() - start_ns);
    if (status != HR_OK)
        return parcel->arena.no_room ? HR_LANE_NO_ROOM : fail(lane, scratch);
    return parcel->prepared < parcel->count ? HR_LANE_WORKED : finish_if_full(lane);
}

enum hr_lane_result hr_lane_advance(struct hr_lane *lane, struct hr_reader *reader,
                                    struct hr_preparer *preparer, struct hr_error *scratch)
{
    if (!may_push(lane, hr_max(atomic_load(&lane->parcels_allowed), lane->spare_until)))
        return HR_LANE_RESTING;
    enum hr_need need = hr_lane_is_needed(lane) ? HR_NEED_NOW : HR_NEED_AHEAD;
    /* A step of its own, so that the program's map is not called after a read that outlasted the
     * run. */
    if (preparer && lane->filling && lane->filling->parcel->prepared < lane->filling->parcel->count)
        return prepare(lane, preparer, hr_reader_counters(reader), need, scratch);
    enum hr_status status = make_room(lane, need);
    /* With no parcel to carry an error, the system's refusal is treated as the budget's. */
    if (status != HR_OK)
        return status == HR_LIMIT || !lane->filling ? HR_LANE_NO_ROOM : fail(lane, NULL);
    if (lane->config.lengths)
        return recall_lengths(lane, scratch);

    const struct hr_source *source = lane->config.source;
    struct hr_parcel *parcel = lane->filling->parcel;
    uint32_t first = parcel->count;
    struct hr_shard_read read = {.storage = reader,
                                 .need = need,
                                 .records = parcel->records + first,
                                 .capacity = source->portions.parcel_records - first};
    switch (hr_shard_reader_read(lane->reader, &lane->ranges, &read, scratch)) {
    case HR_SCAN_RECORDS:
        hr_parcel_add_run(parcel, &source->shards.items[read.shard], &read.run);
        break;
    case HR_SCAN_DAMAGE:
        if (!hr_parcel_add_damage(parcel, &source->shards.items[read.shard], read.run.first_place,
                                  scratch))
            return fail(lane, NULL);
        break;
    case HR_SCAN_WAITING:
        return HR_LANE_WAITING;
    case HR_SCAN_NO_ROOM:
        return HR_LANE_NO_ROOM;
    case HR_SCAN_END:
        return finish_parcel(lane);
    case HR_SCAN_FAILED:
        return fail(lane, scratch);
    }
    return preparer && parcel->count > first ? HR_LANE_WORKED : finish_if_full(lane);
}

/* ---- Giving memory back ---- */

bool hr_lane_is_needed(const struct hr_lane *lane)
{
    return may_push(lane, atomic_load(&lane->parcels_needed));
}

static uint64_t parcels_kept(const struct hr_lane *lane)
{
    return hr_max(atomic_load(&lane->parcels_needed), hr_ring_popped(&lane->ring));
}

bool hr_lane_is_ahead(const struct hr_lane *lane)
{
    return hr_ring_pushed(&lane->ring) + (lane->filling != NULL) > parcels_kept(lane);
}

bool hr_shard_is_short(const struct hr_source *source, size_t shard)
{
    double expansion = (double)source->decoded_bytes / (double)hr_max(source->shard_bytes, 1);
    return (double)source->shards.items[shard].size_bytes * expansion <= SHORT_SHARD_BYTES;
}

bool hr_lane_restarts_cheaply(const struct hr_lane *lane)
{
    const struct hr_source *source = lane->config.source;
    struct hr_range rest = lane->filling ? lane->filling->parcel->start.rest : lane->ranges.rest;
    return !lane->reader || hr_plan_seeks(&source->plan) || rest.count == 0 ||
           hr_shard_is_short(source, rest.shard);
}

static void rewind_to(struct hr_lane *lane, struct hr_window *window)
{
    lane->state = window->parcel->start;
    lane->ranges.rest = lane->state.rest;
    atomic_store(&lane->is_exhausted, false);
    hr_window_release(window);
}

void hr_lane_forget(struct hr_lane *lane)
{
    if (lane->reader)
        hr_shard_reader_forget(lane->reader);
}

void hr_lane_evict(struct hr_lane *lane)
{
    uint64_t kept = parcels_kept(lane);
    if (lane->filling)
        rewind_to(lane, lane->filling);
    lane->filling = NULL;
    while (hr_ring_pushed(&lane->ring) > kept)
        rewind_to(lane, hr_ring_unpush(&lane->ring));
    close_reader(lane);
}
