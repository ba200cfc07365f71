#include "engine/lane.h"

#include "base/error.h"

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

enum hr_status hr_lane_open(struct hr_lane *lane, const struct hr_source *source,
                            struct hr_part part, uint32_t number, uint64_t parcels,
                            struct hr_error *error)
{
    lane->source = source;
    lane->split = part.split;
    lane->number = number;
    start_epoch(lane, part.epoch, parcels);
    return hr_scanner_create(&source->scan, &lane->scanner, error);
}

void hr_lane_close(struct hr_lane *lane)
{
    struct hr_parcel *parcel;
    while ((parcel = hr_spsc_pop(&lane->ring)))
        hr_parcel_release(parcel);
    hr_parcel_release(lane->parcel);
    hr_scanner_destroy(lane->scanner);
}

static enum hr_need need_of(const struct hr_lane *lane)
{
    return hr_spsc_pushed(&lane->ring) < load(&lane->parcels_needed) ? HR_NEED_NOW : HR_NEED_AHEAD;
}

static uint64_t ticket_of(const struct hr_lane *lane)
{
    return hr_hunger_ticket(lane->source->scan.memory, need_of(lane));
}

static bool may_go_on(const struct hr_lane *lane)
{
    return hr_spsc_pushed(&lane->ring) < load(&lane->parcels_allowed) &&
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
    if (hr_scanner_busy(lane->scanner))
        return false;
    atomic_store(&lane->claimed, false);
    return true;
}

/* The feed allows no more parcels than the ring holds, so there is always room. */
static enum hr_lane_result push(struct hr_lane *lane)
{
    hr_spsc_push(&lane->ring, lane->parcel);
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
    lane->parcel->ends_epoch = true;
    hr_scanner_stop(lane->scanner);
    start_epoch(lane, lane->cursor.epoch + 1, 0);
    return push(lane);
}

static enum hr_lane_result starve(struct hr_lane *lane, uint64_t ticket)
{
    hr_hunger_set(&lane->hunger, ticket);
    return HR_LANE_RESTING;
}

static enum hr_lane_result count_places(struct hr_lane *lane, uint32_t count)
{
    lane->cursor.stretch.first += count;
    lane->cursor.stretch.count -= count;
    lane->scanning = lane->cursor.stretch.count > 0;
    return lane->parcel->count == lane->source->plan.parcel_records ? push(lane) : HR_LANE_WORKED;
}

static enum hr_lane_result scan(struct hr_lane *lane, struct hr_reader *reader, enum hr_need need,
                                uint64_t ticket)
{
    struct hr_parcel *parcel = lane->parcel;
    struct hr_stretch *stretch = &lane->cursor.stretch;
    if (!lane->scanning) {
        if (hr_scanner_busy(lane->scanner))
            return HR_LANE_WAITING;
        if (stretch->count == 0 && !hr_walk_next(&lane->cursor.walk, stretch))
            return end_epoch(lane);
        hr_scanner_start(lane->scanner, &lane->source->shards.items[stretch->shard],
                         stretch->first);
        lane->scanning = true;
    }

    const struct hr_shard *shard = &lane->source->shards.items[stretch->shard];
    uint64_t room = hr_min(lane->source->plan.parcel_records - parcel->count, stretch->count);
    struct hr_run run;
    switch (hr_scanner_next(lane->scanner, reader, need, parcel->records + parcel->count,
                            (uint32_t)room, &run, &lane->error)) {
    case HR_SCAN_RECORDS:
        hr_parcel_add_run(parcel, shard, &run);
        return count_places(lane, run.count);
    case HR_SCAN_DAMAGE:
        if (lane->source->options->on_error == HR_ON_ERROR_FAIL)
            break;
        if (hr_parcel_add_damage(parcel, shard, &lane->error))
            return count_places(lane, 1);
        (void)hr_fail_no_memory(&lane->error);
        break;
    case HR_SCAN_WAITING:
        return HR_LANE_WAITING;
    case HR_SCAN_NO_ROOM:
        return starve(lane, ticket);
    case HR_SCAN_END:
        stretch->count = 0;
        lane->scanning = false;
        return HR_LANE_WORKED;
    case HR_SCAN_FAILED:
        break;
    }
    return fail(lane);
}

enum hr_lane_result hr_lane_advance(struct hr_lane *lane, struct hr_reader *reader)
{
    if (!may_go_on(lane))
        return HR_LANE_RESTING;
    struct hr_memory *memory = lane->source->scan.memory;
    enum hr_need need = need_of(lane);
    uint64_t ticket = hr_hunger_ticket(memory, need);
    if (!lane->parcel) {
        /* With no parcel to carry an error, the system's refusal is treated as the budget's. */
        if (hr_parcel_create(memory, lane->source->plan.parcel_records, need, &lane->parcel))
            return starve(lane, ticket);
        lane->parcel->start = lane->cursor;
    }
    if (hr_parcel_reserve_run(lane->parcel, need) != HR_OK)
        return starve(lane, ticket);
    return scan(lane, reader, need, ticket);
}

static void rewind_to(struct hr_lane *lane, struct hr_parcel *parcel)
{
    lane->cursor = parcel->start;
    atomic_store_explicit(&lane->exhausted, false, memory_order_relaxed);
    hr_parcel_release(parcel);
}

void hr_lane_shed(struct hr_lane *lane)
{
    uint64_t kept = hr_max(load(&lane->parcels_needed), hr_spsc_popped(&lane->ring));
    if (hr_spsc_pushed(&lane->ring) < kept)
        return;
    if (lane->parcel)
        rewind_to(lane, lane->parcel);
    lane->parcel = NULL;
    while (hr_spsc_pushed(&lane->ring) > kept)
        rewind_to(lane, hr_spsc_unpush(&lane->ring));
    hr_scanner_stop(lane->scanner);
    lane->scanning = false;
}
