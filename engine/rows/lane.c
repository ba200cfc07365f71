#include "engine/rows/lane.h"

#include "base/error.h"
#include "engine/source/warnings.h"

static uint64_t load(const _Atomic uint64_t *parcels)
{
    return atomic_load_explicit(parcels, memory_order_relaxed);
}

static void start_epoch(struct hr_lane *lane, uint64_t epoch, uint64_t parcels)
{
    struct hr_part part = {epoch, lane->split};
    lane->cursor = (struct hr_lane_cursor){
        .epoch = epoch,
        .walk = hr_walk_start(&lane->source->plan, part, lane->number, parcels),
    };
    uint64_t epochs = lane->source->options->epochs;
    atomic_store_explicit(&lane->exhausted, epochs && epoch >= epochs, memory_order_relaxed);
}

static bool take_range(struct hr_ranges *ranges)
{
    struct hr_lane *lane = (struct hr_lane *)((char *)ranges - offsetof(struct hr_lane, ranges));
    if (lane->cursor.in_range && ranges->rest.first == 0)
        hr_warn_of_barren_shard(lane->source, ranges->rest.shard);
    return lane->cursor.in_range = hr_walk_next(&lane->cursor.walk, &ranges->rest);
}

static bool peek_range(const struct hr_ranges *ranges, unsigned skipped, struct hr_range *range)
{
    const struct hr_lane *lane =
        (const struct hr_lane *)((const char *)ranges - offsetof(struct hr_lane, ranges));
    struct hr_walk walk = lane->cursor.walk;
    bool found = hr_walk_next(&walk, range);
    for (; found && skipped > 0; skipped--)
        found = hr_walk_next(&walk, range);
    return found;
}

static enum hr_status open_reader(struct hr_lane *lane, enum hr_need need)
{
    const struct hr_source *source = lane->source;
    struct hr_shard_reader_config config = {
        .shards = &source->shards,
        .index = source->shard_starts ? &source->index : NULL,
        .scan = &source->scan,
        .damage_is_fatal = source->options->on_error == HR_ON_ERROR_FAIL,
        .scattered_ranges =
            hr_plan_seeks(&source->plan)
                ? hr_divide_up(source->plan.parcel_records, source->plan.block_records) + 1
                : 0,
        .readers_at_once = source->plan.lanes * source->splits_at_once,
    };
    return hr_shard_reader_open(&config, need, &lane->reader);
}

enum hr_status hr_lane_open(struct hr_lane *lane, const struct hr_source *source,
                            struct hr_part part, uint32_t number, uint64_t parcels,
                            struct hr_error *error)
{
    lane->source = source;
    lane->split = part.split;
    lane->number = number;
    start_epoch(lane, part.epoch, parcels);
    lane->ranges = (struct hr_ranges){.take = take_range, .peek = peek_range};
    (void)error;
    return HR_OK;
}

void hr_lane_close(struct hr_lane *lane)
{
    struct hr_parcel *parcel;
    while ((parcel = hr_ring_pop(&lane->ring)))
        hr_parcel_release(parcel);
    hr_parcel_release(lane->parcel);
    hr_shard_reader_close(lane->reader);
}

static bool is_reading(const struct hr_lane *lane)
{
    return lane->reader && hr_shard_reader_busy(lane->reader);
}

static void stop_reading(struct hr_lane *lane)
{
    hr_shard_reader_close(lane->reader);
    lane->reader = NULL;
}

static enum hr_need need_of(const struct hr_lane *lane)
{
    return hr_ring_pushed(&lane->ring) < load(&lane->parcels_needed) ? HR_NEED_NOW : HR_NEED_AHEAD;
}

static uint64_t ticket_of(const struct hr_lane *lane)
{
    return hr_hunger_ticket(lane->source->scan.memory, need_of(lane));
}

static bool may_go_on(const struct hr_lane *lane)
{
    return hr_ring_pushed(&lane->ring) < load(&lane->parcels_allowed) &&
           !atomic_load_explicit(&lane->exhausted, memory_order_relaxed) &&
           hr_hunger_get(&lane->hunger) != ticket_of(lane);
}

bool hr_lane_has_work(const struct hr_lane *lane)
{
    /* Edge CLAIMED is seq_cst so that a thread which lets go and then looks for work, and one
     * which grants work and then looks at the claim, cannot both miss it. */
    return !atomic_load(&lane->claimed) && may_go_on(lane);
}

bool hr_lane_claim(struct hr_lane *lane)
{
    return !atomic_exchange(&lane->claimed, true);
}

bool hr_lane_let_go(struct hr_lane *lane)
{
    if (is_reading(lane))
        return false;
    atomic_store(&lane->claimed, false);
    return true;
}

/* The feed allows no more parcels than the ring holds, so there is always room. */
static enum hr_lane_result push(struct hr_lane *lane)
{
    hr_ring_push(&lane->ring, lane->parcel);
    lane->parcel = NULL;
    return HR_LANE_PUSHED;
}

static enum hr_lane_result fail(struct hr_lane *lane)
{
    lane->parcel->failed = true;
    atomic_store_explicit(&lane->exhausted, true, memory_order_relaxed);
    return push(lane);
}

static enum hr_lane_result end_epoch(struct hr_lane *lane)
{
    if (is_reading(lane))
        return HR_LANE_WAITING;
    lane->parcel->ends_epoch = true;
    start_epoch(lane, lane->cursor.epoch + 1, 0);
    if (atomic_load_explicit(&lane->exhausted, memory_order_relaxed))
        stop_reading(lane);
    return push(lane);
}

static enum hr_lane_result starve(struct hr_lane *lane, uint64_t ticket)
{
    hr_hunger_set(&lane->hunger, ticket);
    return HR_LANE_RESTING;
}

static bool is_full(const struct hr_lane *lane)
{
    return lane->parcel->count == lane->source->plan.parcel_records;
}

/* Done as records are found, while they are in cache. */
static enum hr_lane_result measure_last(struct hr_lane *lane, uint32_t count)
{
    struct hr_parcel *parcel = lane->parcel;
    uint32_t first = parcel->count - count;
    if (lane->gauge)
        hr_prepare(lane->gauge, parcel->records + first, count, parcel->lengths + first);
    return HR_LANE_WORKED;
}

/* Put what a passage or a gather gave into the parcel. */
static enum hr_lane_result receive(struct hr_lane *lane, enum hr_scan_result result, size_t shard,
                                   const struct hr_run *run, uint64_t ticket)
{
    const struct hr_shard *from = &lane->source->shards.items[shard];
    switch (result) {
    case HR_SCAN_RECORDS:
        hr_parcel_add_run(lane->parcel, from, run);
        return measure_last(lane, run->count);
    case HR_SCAN_DAMAGE:
        if (hr_parcel_add_damage(lane->parcel, from, &lane->error))
            return measure_last(lane, 1);
        (void)hr_fail_no_memory(&lane->error);
        break;
    case HR_SCAN_WAITING:
        return HR_LANE_WAITING;
    case HR_SCAN_NO_ROOM:
        return starve(lane, ticket);
    case HR_SCAN_END:
        return HR_LANE_WORKED;
    case HR_SCAN_FAILED:
        break;
    }
    return fail(lane);
}

static enum hr_lane_result read_some(struct hr_lane *lane, struct hr_reader *reader,
                                     enum hr_need need, uint64_t ticket)
{
    struct hr_parcel *parcel = lane->parcel;
    struct hr_shard_read read = {.storage = reader,
                                 .need = need,
                                 .records = parcel->records + parcel->count,
                                 .capacity = lane->source->plan.parcel_records - parcel->count};
    enum hr_scan_result found =
        hr_shard_reader_read(lane->reader, &lane->ranges, &read, &lane->error);
    if (found == HR_SCAN_END)
        return is_full(lane) ? push(lane) : end_epoch(lane);
    enum hr_lane_result result = receive(lane, found, read.shard, &read.run, ticket);
    if (result == HR_LANE_WORKED && is_full(lane) && !hr_shard_reader_is_checking(lane->reader))
        return push(lane);
    return result;
}

enum hr_lane_result hr_lane_advance(struct hr_lane *lane, struct hr_reader *reader,
                                    struct hr_preparer *gauge)
{
    if (!may_go_on(lane))
        return HR_LANE_RESTING;
    lane->gauge = gauge;
    struct hr_memory *memory = lane->source->scan.memory;
    enum hr_need need = need_of(lane);
    uint64_t ticket = hr_hunger_ticket(memory, need);
    if (!lane->parcel) {
        /* With no parcel to carry an error, the system's refusal is treated as the budget's. */
        if (hr_parcel_create(memory, lane->source->plan.parcel_records, need, &lane->parcel))
            return starve(lane, ticket);
        lane->parcel->start = lane->cursor;
        lane->parcel->start.stretch = lane->ranges.rest;
    }
    if (hr_parcel_reserve_run(lane->parcel, need) != HR_OK ||
        (!lane->reader && open_reader(lane, need) != HR_OK))
        return starve(lane, ticket);
    return read_some(lane, reader, need, ticket);
}

static void rewind_to(struct hr_lane *lane, struct hr_parcel *parcel)
{
    lane->cursor = parcel->start;
    lane->ranges.rest = parcel->start.stretch;
    atomic_store_explicit(&lane->exhausted, false, memory_order_relaxed);
    hr_parcel_release(parcel);
}

void hr_lane_shed(struct hr_lane *lane)
{
    if (lane->reader)
        hr_shard_reader_forget(lane->reader);
    uint64_t kept = hr_max(load(&lane->parcels_needed), hr_ring_popped(&lane->ring));
    if (hr_ring_pushed(&lane->ring) < kept)
        return;
    if (lane->parcel)
        rewind_to(lane, lane->parcel);
    lane->parcel = NULL;
    while (hr_ring_pushed(&lane->ring) > kept)
        rewind_to(lane, hr_ring_unpush(&lane->ring));
    stop_reading(lane);
}
