#include "engine/order/plan.h"

#include "base/numbers.h"

/* What each key is for. */
enum { KEY_ORDER, KEY_ROTATION, KEY_EDGES, KEY_WINDOWS, KEY_STEPS, KEY_FIRST_SHIFT, KEY_SHIFTS };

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
            walk->first_lead = start - before;
        }
        walk->last_end = end - before;
        before += shard_records(walk->plan, shard_in_slot(walk, slot));
    }
    walk->end = slot;
}

/* Narrow a walk over all unequal blocks to those that hold the part, from one of its rows on. */
static void find_part_blocks(struct hr_walk *walk, struct hr_part part, uint64_t row)
{
    const struct hr_plan *plan = walk->plan;
    uint64_t start = split_start(plan, part.epoch, part.split) + row;
    uint64_t end = split_start(plan, part.epoch, part.split + 1);
    walk->end = start < end ? plan->blocks->count : 0;
    if (start < end && start > 0)
        walk->first = hr_blocks_find(plan->blocks, walk->order.key, start, &walk->first_lead);
    if (start < end && end < hr_plan_epoch_records(plan)) {
        walk->end = hr_blocks_find(plan->blocks, walk->order.key, end - 1, &walk->last_end) + 1;
        walk->last_end++;
    }
}

static bool has_equal_blocks(const struct hr_plan *plan)
{
    return hr_plan_seeks(plan) && !plan->blocks;
}

struct hr_walk hr_walk_start(const struct hr_plan *plan, struct hr_part part, uint32_t strand,
                             uint64_t records)
{
    struct hr_walk walk = {.plan = plan, .end = plan->shard_count, .last_end = HR_TO_THE_END};
    uint64_t key = epoch_key(plan, part.epoch, KEY_ORDER);
    if (has_equal_blocks(plan)) {
        walk.order = hr_permutation(hr_plan_epoch_records(plan) / plan->sizes.block_records, key);
        walk.rotation =
            hr_scale(epoch_key(plan, part.epoch, KEY_ROTATION), hr_plan_epoch_records(plan));
        walk.first = split_start(plan, part.epoch, part.split) + records;
        walk.end = split_start(plan, part.epoch, part.split + 1);
    } else if (plan->blocks) {
        walk.order.key = key;
        find_part_blocks(&walk, part, records);
    } else {
        walk.order = hr_permutation(plan->shard_count, key);
        walk.to_skip = records;
        if (plan->splits > 1)
            find_part_shards(&walk, part);
    }
    walk.next = walk.first + strand;
    return walk;
}

void hr_walk_skip(struct hr_walk *walk, uint64_t records)
{
    *(has_equal_blocks(walk->plan) ? &walk->next : &walk->to_skip) += records;
}

void hr_walk_skip_whole(struct hr_walk *walk, uint64_t count)
{
    /* Unlike a shard, a block is never empty, so the slots need not be looked at. */
    if (walk->plan->blocks) {
        walk->next += count;
        return;
    }
    for (struct hr_range range; count > 0 && hr_walk_next(walk, HR_TO_THE_END, &range); count--)
        continue;
}

static uint64_t shard_of_record(const struct hr_plan *plan, uint64_t record)
{
    uint64_t shard = 0;
    for (uint64_t count = plan->shard_count; count > 1; count -= count / 2)
        shard += plan->shard_starts[shard + count / 2] <= record ? count / 2 : 0;
    return shard;
}

/* All that a slot holds: a shard, or an unequal block. */
static struct hr_range range_in_slot(const struct hr_walk *walk, uint64_t slot)
{
    const struct hr_plan *plan = walk->plan;
    if (!plan->blocks) {
        uint64_t shard = shard_in_slot(walk, slot);
        return (struct hr_range){shard, 0, .count = shard_records(plan, shard)};
    }
    const uint64_t *start =
        &plan->blocks->starts[hr_blocks_at(plan->blocks, walk->order.key, slot)];
    uint64_t shard = shard_of_record(plan, start[0]);
    return (struct hr_range){shard, start[0] - plan->shard_starts[shard],
                             .count = start[1] - start[0]};
}

/* A strand has every strands-th slot of the part. */
static bool next_in_slots(struct hr_walk *walk, uint64_t records_max, struct hr_range *range)
{
    for (; walk->next < walk->end; walk->next += walk->plan->strands) {
        struct hr_range whole = range_in_slot(walk, walk->next);
        uint64_t first = walk->next == walk->first ? walk->first_lead : 0;
        uint64_t end =
            hr_min(whole.count, walk->next + 1 == walk->end ? walk->last_end : UINT64_MAX);
        if (walk->to_skip >= end - first) {
            walk->to_skip -= end - first;
            continue;
        }
        first += walk->to_skip;
        bool ends_slot = end - first <= records_max;
        *range = (struct hr_range){whole.shard, whole.first + first,
                                   .count = hr_min(end - first, records_max)};
        walk->to_skip = ends_slot ? 0 : walk->to_skip + range->count;
        walk->next += ends_slot ? walk->plan->strands : 0;
        return true;
    }
    return false;
}

/*
 * The sequence is the whole blocks, permuted, and then the short one. Rotating the record numbers
 * moves the short block and every block's edges in each epoch.
 */
static bool next_equal_block(struct hr_walk *walk, uint64_t records_max, struct hr_range *range)
{
    const struct hr_plan *plan = walk->plan;
    if (walk->next >= walk->end)
        return false;
    uint64_t block = walk->next / plan->sizes.block_records;
    uint64_t lead = walk->next % plan->sizes.block_records;
    if (block < walk->order.count)
        block = hr_permute(&walk->order, block);
    uint64_t record =
        (walk->rotation + block * plan->sizes.block_records + lead) % hr_plan_epoch_records(plan);
    uint64_t shard = shard_of_record(plan, record);

    uint64_t count = hr_min(hr_min(plan->sizes.block_records - lead, walk->end - walk->next),
                            hr_min(plan->shard_starts[shard + 1] - record, records_max));
    *range = (struct hr_range){shard, record - plan->shard_starts[shard], .count = count};
    walk->next += count;
    return true;
}

bool hr_walk_next(struct hr_walk *walk, uint64_t records_max, struct hr_range *range)
{
    return (has_equal_blocks(walk->plan) ? next_equal_block : next_in_slots)(walk, records_max,
                                                                             range);
}

/*
 * After the first epoch, stream's first window is up to an eighth longer. With fixed edges, a
 * last window shorter than the dropped remainder would lose the same records every epoch.
 */
static uint64_t first_window_records(const struct hr_plan *plan, struct hr_part part)
{
    uint64_t records = plan->sizes.window_records;
    if (part.epoch == 0)
        return plan->sizes.first_window_records ? plan->sizes.first_window_records : records;
    if (plan->shuffle != HR_SHUFFLE_STREAM)
        return records;
    return records + hr_scale(epoch_key(plan, part.epoch, KEY_EDGES), records / 8 + 1);
}

uint64_t hr_plan_window_start(const struct hr_plan *plan, struct hr_part part, uint64_t window)
{
    return window ? first_window_records(plan, part) + (window - 1) * plan->sizes.window_records
                  : 0;
}

bool hr_plan_shuffles_windows(const struct hr_plan *plan)
{
    return plan->shuffle == HR_SHUFFLE_STREAM || plan->shuffle == HR_SHUFFLE_BLOCKS;
}

uint64_t hr_plan_window_key(const struct hr_plan *plan, struct hr_part part, uint64_t window)
{
    return hr_derive(hr_derive(epoch_key(plan, part.epoch, KEY_WINDOWS), part.split), window);
}

/*
 * Only one shift gives a shard's first token and only one its last, so chance would hardly ever
 * draw them. In every three epochs a shard has those two, in an order of its own, and then any.
 */
uint64_t hr_plan_row_shift(const struct hr_plan *plan, uint64_t epoch, uint64_t shard,
                           uint64_t tokens_left_over)
{
    uint64_t turn = epoch % 3;
    if (turn == 2)
        return hr_scale(hr_derive(epoch_key(plan, epoch, KEY_SHIFTS), shard), tokens_left_over + 1);
    uint64_t turn_of_first_token = hr_derive(epoch_key(plan, 0, KEY_FIRST_SHIFT), shard) % 2;
    return turn == turn_of_first_token ? 0 : tokens_left_over;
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
    struct hr_walk walk = hr_walk_start(plan, part, 0, 0);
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
    uint64_t first = first_window_records(plan, part);
    entrance.window = row < first ? 0 : 1 + (row - first) / plan->sizes.window_records;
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
