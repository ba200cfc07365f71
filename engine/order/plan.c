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

uint64_t hr_plan_part_records(const struct hr_plan *plan, struct hr_part part)
{
    return split_start(plan, part.epoch, part.split + 1) -
           split_start(plan, part.epoch, part.split);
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

/* The walk of strand 0, from which the other strands' follow. */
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

struct hr_walk hr_walk_start(const struct hr_plan *plan, struct hr_part part, uint32_t strand)
{
    struct hr_walk walk = walk_part(plan, part);
    walk.next += strand;
    return walk;
}

void hr_walk_skip(struct hr_walk *walk, uint64_t records)
{
    *(hr_plan_seeks(walk->plan) ? &walk->next : &walk->to_skip) += records;
}

/* A strand has every strands-th shard of the part. */
static bool next_shard(struct hr_walk *walk, uint64_t records_max, struct hr_range *range)
{
    for (; walk->next < walk->end; walk->next += walk->plan->strands) {
        uint64_t shard = shard_in_slot(walk, walk->next);
        uint64_t first = walk->next == walk->first ? walk->first_shard_lead : 0;
        uint64_t end = shard_records(walk->plan, shard);
        if (walk->next + 1 == walk->end)
            end = hr_min(end, walk->last_shard_end);
        if (walk->to_skip < end - first) {
            first += walk->to_skip;
            *range = (struct hr_range){shard, first, hr_min(end - first, records_max)};
            walk->to_skip += range->count;
            return true;
        }
        walk->to_skip -= end - first;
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
 * The sequence is the whole blocks, permuted, and then the short one. Rotating the record numbers
 * moves the short block and every block's edges in each epoch.
 */
static bool next_block(struct hr_walk *walk, uint64_t records_max, struct hr_range *range)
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

    uint64_t count = hr_min(hr_min(plan->block_records - lead, walk->end - walk->next),
                            hr_min(plan->shard_starts[shard + 1] - record, records_max));
    *range = (struct hr_range){shard, record - plan->shard_starts[shard], count};
    walk->next += count;
    return true;
}

bool hr_walk_next(struct hr_walk *walk, uint64_t records_max, struct hr_range *range)
{
    return (hr_plan_seeks(walk->plan) ? next_block : next_shard)(walk, records_max, range);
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

static uint64_t count_records(struct hr_walk walk)
{
    uint64_t records = 0;
    for (struct hr_range range; hr_walk_next(&walk, HR_TO_THE_END, &range);)
        records += range.count;
    return records;
}

static uint64_t records_in_rounds(const struct hr_plan *plan, const uint64_t *lengths,
                                  uint64_t rounds)
{
    uint64_t records = 0;
    for (uint32_t strand = 0; strand < plan->strands; strand++)
        records += hr_min(lengths[strand], rounds * plan->turn_records);
    return records;
}

/* Find the turn that gives a row of the sequence. Strands differ in length, and drop out. */
static void find_turn(const struct hr_plan *plan, struct hr_part part, uint64_t row,
                      struct hr_entrance *entrance)
{
    uint64_t lengths[HR_STRANDS_MAX];
    struct hr_walk walk = walk_part(plan, part);
    for (uint32_t strand = 0; strand < plan->strands; strand++, walk.next++)
        lengths[strand] = count_records(walk);

    uint64_t rounds = 0;
    for (uint64_t count = row / plan->turn_records + 1; count > 1; count -= count / 2)
        rounds += records_in_rounds(plan, lengths, rounds + count / 2) <= row ? count / 2 : 0;
    row -= records_in_rounds(plan, lengths, rounds);

    entrance->rounds = rounds;
    for (uint32_t strand = 0; strand < plan->strands && row > 0; strand++) {
        uint64_t passed = hr_min(lengths[strand], rounds * plan->turn_records);
        uint64_t turn = hr_min(lengths[strand] - passed, plan->turn_records);
        entrance->strand = strand;
        entrance->turn_lead = (uint32_t)hr_min(row, turn);
        row -= entrance->turn_lead;
    }
}

struct hr_entrance hr_plan_enter(const struct hr_plan *plan, struct hr_part part, uint64_t row)
{
    struct hr_entrance entrance = {0};
    if (row == 0)
        return entrance;
    row = hr_min(row, hr_plan_part_records(plan, part));
    entrance.window = (row - hr_min(row, first_window_extra(plan, part))) / plan->window_records;
    uint64_t start = hr_plan_window_start(plan, part, entrance.window);
    entrance.window_lead = row - start;
    if (plan->strands > 1) {
        find_turn(plan, part, start, &entrance);
    } else {
        entrance.rounds = start / plan->turn_records;
        entrance.turn_lead = (uint32_t)(start % plan->turn_records);
    }
    return entrance;
}

uint64_t hr_entrance_records(const struct hr_plan *plan, const struct hr_entrance *entrance,
                             uint32_t strand)
{
    return (entrance->rounds + (strand < entrance->strand)) * plan->turn_records +
           (strand == entrance->strand ? entrance->turn_lead : 0);
}
