#include "engine/order/plan.h"

#include "base/numbers.h"

/* What each key is for. */
enum { KEY_ORDER, KEY_ROTATION, KEY_EDGES, KEY_WINDOWS, KEY_STEPS };

const char *hr_shuffle_name(enum hr_shuffle shuffle)
{
    static const char *const names[] = {"none", "stream", "blocks", "full", "auto"};
    return names[shuffle];
}

static uint64_t epoch_key(const struct hr_plan *plan, uint64_t epoch, uint64_t purpose)
{
    return hr_derive(hr_derive(plan->seed, epoch), purpose);
}

bool hr_plan_seeks(const struct hr_plan *plan)
{
    return plan->shuffle == HR_SHUFFLE_BLOCKS || plan->shuffle == HR_SHUFFLE_FULL;
}

uint64_t hr_plan_epoch_records(const struct hr_plan *plan)
{
    return plan->shard_starts[plan->shard_count];
}

/* Of so many records dealt to the splits in turn, those that the splits before this one get. */
static uint64_t dealt_below(const struct hr_plan *plan, __uint128_t records, uint64_t split)
{
    return (uint64_t)(records / plan->splits) * split + hr_min(records % plan->splits, split);
}

uint64_t hr_plan_records_before(const struct hr_plan *plan, struct hr_part part)
{
    __uint128_t records = (__uint128_t)part.epoch * hr_plan_epoch_records(plan);
    return dealt_below(plan, records, part.split + 1) - dealt_below(plan, records, part.split);
}

/* When batches span epochs the odd records go to the splits in turn, so that none runs ahead. */
static uint64_t split_start(const struct hr_plan *plan, uint64_t epoch, uint64_t split)
{
    uint64_t records = hr_plan_epoch_records(plan);
    __uint128_t before = plan->span_epochs ? (__uint128_t)epoch * records : 0;
    return dealt_below(plan, before + records, split) - dealt_below(plan, before, split);
}

static uint64_t shard_in_slot(const struct hr_walk *walk, uint64_t slot)
{
    const struct hr_plan *plan = walk->plan;
    if (plan->shuffle == HR_SHUFFLE_NONE)
        return slot;
    return hr_permute(&walk->order, (slot + plan->shard_shift) % plan->shard_count);
}

static uint64_t shard_records(const struct hr_plan *plan, uint64_t shard)
{
    return plan->shard_starts ? plan->shard_starts[shard + 1] - plan->shard_starts[shard]
                              : HR_TO_THE_END;
}

/* Narrow a walk over all shards to those that hold the part. */
static void find_part_shards(struct hr_walk *walk, struct hr_part part)
{
    uint64_t start = split_start(walk->plan, part.epoch, part.split);
    uint64_t end = split_start(walk->plan, part.epoch, part.split + 1);
    uint64_t slot = 0;
    for (uint64_t before = 0; start < end && before < end; slot++) {
        if (before <= start) {
            walk->first = slot;
            walk->first_shard_lead = start - before;
        }
        walk->last_shard_end = end - before;
        before += shard_records(walk->plan, shard_in_slot(walk, slot));
    }
    walk->end = slot;
}

/* The walk of lane 0 from its start, from which the other lanes' follow. */
static struct hr_walk walk_part(const struct hr_plan *plan, struct hr_part part)
{
    struct hr_walk walk = {.plan = plan, .end = plan->shard_count, .last_shard_end = HR_TO_THE_END};
    uint64_t key = epoch_key(plan, part.epoch, KEY_ORDER);
    if (hr_plan_seeks(plan)) {
        uint64_t records = hr_plan_epoch_records(plan);
        walk.order = hr_permutation(records / plan->block_records, key);
        walk.rotation = hr_scale(epoch_key(plan, part.epoch, KEY_ROTATION), records);
        walk.first = split_start(plan, part.epoch, part.split);
        walk.end = split_start(plan, part.epoch, part.split + 1);
    } else {
        walk.order = hr_permutation(plan->shard_count, key);
        if (plan->splits > 1)
            find_part_shards(&walk, part);
    }
    walk.next = walk.first;
    return walk;
}

static struct hr_walk walk_lane(struct hr_walk walk, uint32_t lane, uint64_t parcels)
{
    const struct hr_plan *plan = walk.plan;
    if (hr_plan_seeks(plan)) {
        walk.next += (parcels * plan->lanes + lane) * plan->parcel_records;
    } else {
        walk.next += lane;
        walk.to_pass = parcels * plan->parcel_records;
    }
    return walk;
}

struct hr_walk hr_walk_start(const struct hr_plan *plan, struct hr_part part, uint32_t lane,
                             uint64_t parcels)
{
    return walk_lane(walk_part(plan, part), lane, parcels);
}

/* A lane has every lanes-th shard of the part. */
static bool next_shard(struct hr_walk *walk, struct hr_range *stretch)
{
    while (walk->next < walk->end) {
        uint64_t slot = walk->next;
        walk->next += walk->plan->lanes;
        uint64_t shard = shard_in_slot(walk, slot);
        uint64_t first = slot == walk->first ? walk->first_shard_lead : 0;
        uint64_t end = shard_records(walk->plan, shard);
        if (slot + 1 == walk->end)
            end = hr_min(end, walk->last_shard_end);
        uint64_t passed = hr_min(walk->to_pass, end - first);
        walk->to_pass -= passed;
        *stretch = (struct hr_range){shard, first + passed, end - first - passed};
        if (stretch->count > 0)
            return true;
    }
    return false;
}

static uint64_t shard_of_record(const struct hr_plan *plan, uint64_t record)
{
    uint64_t shard = 0;
    for (uint64_t count = plan->shard_count; count > 1; count -= count / 2)
        shard += plan->shard_starts[shard + count / 2] <= record ? count / 2 : 0;
    return shard;
}

/*
 * A lane has every lanes-th parcel of the part. The sequence is the whole blocks, permuted, and
 * then the short one; rotating the record numbers moves it and every block's edges each epoch.
 */
static bool next_block(struct hr_walk *walk, struct hr_range *stretch)
{
    const struct hr_plan *plan = walk->plan;
    if (walk->next >= walk->end)
        return false;
    uint64_t block = walk->next / plan->block_records;
    uint64_t lead = walk->next % plan->block_records;
    if (block < walk->order.count)
        block = hr_permute(&walk->order, block);
    uint64_t record =
        (walk->rotation + block * plan->block_records + lead) % hr_plan_epoch_records(plan);
    uint64_t shard = shard_of_record(plan, record);

    uint64_t parcel_left = plan->parcel_records - (walk->next - walk->first) % plan->parcel_records;
    uint64_t count = hr_min(hr_min(plan->block_records - lead, walk->end - walk->next),
                            hr_min(plan->shard_starts[shard + 1] - record, parcel_left));
    *stretch = (struct hr_range){shard, record - plan->shard_starts[shard], count};
    walk->next += count;
    if (count == parcel_left)
        walk->next += (uint64_t)(plan->lanes - 1) * plan->parcel_records;
    return true;
}

bool hr_walk_next(struct hr_walk *walk, struct hr_range *stretch)
{
    return hr_plan_seeks(walk->plan) ? next_block(walk, stretch) : next_shard(walk, stretch);
}

/*
 * After the first epoch, stream's first window is up to an eighth longer. With fixed edges, a
 * last window shorter than the dropped remainder would lose the same records every epoch.
 */
static uint64_t first_window_extra(const struct hr_plan *plan, struct hr_part part)
{
    if (plan->shuffle != HR_SHUFFLE_STREAM || part.epoch == 0)
        return 0;
    return hr_scale(epoch_key(plan, part.epoch, KEY_EDGES), plan->window_records / 8 + 1);
}

uint64_t hr_plan_window_start(const struct hr_plan *plan, struct hr_part part, uint64_t window)
{
    return window ? window * plan->window_records + first_window_extra(plan, part) : 0;
}

bool hr_plan_shuffles_windows(const struct hr_plan *plan)
{
    return plan->shuffle == HR_SHUFFLE_STREAM || plan->shuffle == HR_SHUFFLE_BLOCKS;
}

uint64_t hr_plan_window_key(const struct hr_plan *plan, struct hr_part part, uint64_t window)
{
    return hr_derive(hr_derive(epoch_key(plan, part.epoch, KEY_WINDOWS), part.split), window);
}

uint64_t hr_plan_step_key(const struct hr_plan *plan, uint64_t step)
{
    return hr_derive(epoch_key(plan, 0, KEY_STEPS), step);
}

static uint64_t lane_records(struct hr_walk walk)
{
    uint64_t records = 0;
    struct hr_range stretch;
    while (next_shard(&walk, &stretch))
        records += stretch.count;
    return records;
}

static uint64_t records_in_rounds(const struct hr_plan *plan, const uint64_t *lengths,
                                  uint64_t rounds)
{
    uint64_t records = 0;
    for (uint32_t lane = 0; lane < plan->lanes; lane++)
        records += hr_min(lengths[lane], rounds * plan->parcel_records);
    return records;
}

/* Find the parcel that holds a place of the interleaved sequence, when lanes differ in length. */
static void enter_uneven_lanes(const struct hr_plan *plan, struct hr_part part, uint64_t place,
                               struct hr_entrance *entry)
{
    uint64_t lengths[HR_LANES_MAX];
    struct hr_walk walk = walk_part(plan, part);
    for (uint32_t lane = 0; lane < plan->lanes; lane++)
        lengths[lane] = lane_records(walk_lane(walk, lane, 0));

    uint64_t round = 0;
    for (uint64_t count = place / plan->parcel_records + 1; count > 1; count -= count / 2)
        round += records_in_rounds(plan, lengths, round + count / 2) <= place ? count / 2 : 0;
    place -= records_in_rounds(plan, lengths, round);

    entry->round = round;
    for (uint32_t lane = 0; lane < plan->lanes && place > 0; lane++) {
        uint64_t passed = hr_min(lengths[lane], round * plan->parcel_records);
        uint64_t parcel = hr_min(lengths[lane] - passed, plan->parcel_records);
        entry->turn = lane;
        entry->parcel_lead = (uint32_t)hr_min(place, parcel);
        place -= entry->parcel_lead;
    }
}

struct hr_entrance hr_plan_enter(const struct hr_plan *plan, struct hr_part part, uint64_t row)
{
    row = hr_min(row, split_start(plan, part.epoch, part.split + 1) -
                          split_start(plan, part.epoch, part.split));
    struct hr_entrance entry = {
        .window = (row - hr_min(row, first_window_extra(plan, part))) / plan->window_records,
    };
    uint64_t place = hr_plan_window_start(plan, part, entry.window);
    entry.window_lead = row - place;
    if (hr_plan_seeks(plan)) {
        uint64_t parcel = place / plan->parcel_records;
        entry.round = parcel / plan->lanes;
        entry.turn = (uint32_t)(parcel % plan->lanes);
        entry.parcel_lead = (uint32_t)(place % plan->parcel_records);
    } else {
        enter_uneven_lanes(plan, part, place, &entry);
    }
    return entry;
}
