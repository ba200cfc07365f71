#include "engine/rows/lane.h"

#include "base/error.h"
#include "engine/source/warnings.h"

/* Enough to keep a reader's queue full of single records. */
#define GATHERED_RANGES_MAX 256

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

/* The gather looks no further than the parcel, so the cursor is exact between two. */
static bool next_stretch(void *context, struct hr_stretch *stretch)
{
    struct hr_lane *lane = context;
    if (lane->places_asked == lane->source->plan.parcel_records ||
        !hr_walk_next(&lane->cursor.walk, stretch))
        return false;
    lane->places_asked += stretch->count;
    return true;
}

/* A rank's lanes share the shards that may be started early. */
static unsigned count_spares(const struct hr_source *source)
{
    if (!source->shards.remote || hr_plan_seeks(&source->plan))
        return 0;
    return (unsigned)hr_divide_up(HR_PASSAGE_SPARES_MAX,
                                  source->plan.lanes * source->splits_at_once);
}

enum hr_status hr_lane_open(struct hr_lane *lane, const struct hr_source *source,
                            struct hr_part part, uint32_t number, uint64_t parcels,
                            struct hr_error *error)
{
    lane->source = source;
    lane->split = part.split;
    lane->number = number;
    start_epoch(lane, part.epoch, parcels);
    enum hr_status status = hr_passage_open(
        &lane->passage, &source->shards, source->shard_starts ? &source->index : NULL,
        &source->scan, source->options->on_error == HR_ON_ERROR_FAIL, count_spares(source), error);
    if (status != HR_OK || !hr_plan_seeks(&source->plan))
        return status;
    struct hr_gather_config config = {&lane->passage, &source->scan, GATHERED_RANGES_MAX,
                                      next_stretch, lane};
    return hr_gather_create(&config, &lane->gather, error);
}

void hr_lane_close(struct hr_lane *lane)
{
    struct hr_parcel *parcel;
    while ((parcel = hr_spsc_pop(&lane->ring)))
        hr_parcel_release(parcel);
    hr_parcel_release(lane->parcel);
    hr_gather_destroy(lane->gather);
    hr_passage_close(&lane->passage);
}

static bool is_reading(const struct hr_lane *lane)
{
    return hr_passage_busy(&lane->passage) || (lane->gather && hr_gather_busy(lane->gather));
}

/* Give back the buffers and decoders. No read may be in flight. */
static void stop_reading(struct hr_lane *lane)
{
    if (lane->gather)
        hr_gather_stop(lane->gather);
    hr_passage_stop(&lane->passage);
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
    if (is_reading(lane))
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
        hr_gauge_measure(lane->gauge, parcel->records + first, count, parcel->lengths + first);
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

static void look_ahead(struct hr_lane *lane, struct hr_reader *reader)
{
    struct hr_passage *passage = &lane->passage;
    if (!hr_passage_looks_ahead(passage))
        return;
    struct hr_walk walk = lane->cursor.walk;
    struct hr_stretch next;
    for (unsigned seen = 0; hr_walk_next(&walk, &next); seen++) {
        if (seen == passage->foreseen &&
            !(hr_passage_foresee(passage, &next, reader) && hr_passage_looks_ahead(passage)))
            return;
    }
}

static enum hr_lane_result scan(struct hr_lane *lane, struct hr_reader *reader, enum hr_need need,
                                uint64_t ticket)
{
    struct hr_parcel *parcel = lane->parcel;
    struct hr_passage *passage = &lane->passage;
    struct hr_stretch *stretch = &lane->cursor.stretch;
    if (passage->phase == HR_PASSAGE_IDLE) {
        if (stretch->count == 0 && !hr_walk_next(&lane->cursor.walk, stretch))
            return end_epoch(lane);
        hr_passage_start(passage, stretch);
    }
    look_ahead(lane, reader);
    struct hr_run run;
    enum hr_scan_result found =
        hr_passage_next(passage, reader, need, parcel->records + parcel->count,
                        lane->source->plan.parcel_records - parcel->count, &run, &lane->error);
    *stretch = passage->left;
    if (found == HR_SCAN_END && stretch->first == 0)
        hr_warn_of_barren_shard(lane->source, stretch->shard);
    enum hr_lane_result result = receive(lane, found, stretch->shard, &run, ticket);
    /* A stretch is checked against the index before its last records go out. */
    if (result == HR_LANE_WORKED && is_full(lane) && !hr_passage_is_closing(passage))
        return push(lane);
    return result;
}

static enum hr_lane_result gather(struct hr_lane *lane, struct hr_reader *reader, enum hr_need need,
                                  uint64_t ticket)
{
    size_t shard;
    struct hr_run run;
    enum hr_scan_result found =
        hr_gather_next(lane->gather, reader, need, lane->parcel->records + lane->parcel->count,
                       &shard, &run, &lane->error);
    if (found == HR_SCAN_END)
        return is_full(lane) ? push(lane) : end_epoch(lane);
    return receive(lane, found, shard, &run, ticket);
}

enum hr_lane_result hr_lane_advance(struct hr_lane *lane, struct hr_reader *reader,
                                    struct hr_gauge *gauge)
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
        lane->places_asked = 0;
    }
    if (hr_parcel_reserve_run(lane->parcel, need) != HR_OK)
        return starve(lane, ticket);
    return (lane->gather ? gather : scan)(lane, reader, need, ticket);
}

static void rewind_to(struct hr_lane *lane, struct hr_parcel *parcel)
{
    lane->cursor = parcel->start;
    atomic_store_explicit(&lane->exhausted, false, memory_order_relaxed);
    hr_parcel_release(parcel);
}

void hr_lane_shed(struct hr_lane *lane)
{
    hr_passage_forget(&lane->passage);
    uint64_t kept = hr_max(load(&lane->parcels_needed), hr_spsc_popped(&lane->ring));
    if (hr_spsc_pushed(&lane->ring) < kept)
        return;
    if (lane->parcel)
        rewind_to(lane, lane->parcel);
    lane->parcel = NULL;
    while (hr_spsc_pushed(&lane->ring) > kept)
        rewind_to(lane, hr_spsc_unpush(&lane->ring));
    stop_reading(lane);
}
