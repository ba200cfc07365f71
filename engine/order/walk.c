#include "engine/order/walk.h"

#include "base/numbers.h"

/* ---- Shards ---- */

static void start_on_shards(struct hr_walk *walk, struct hr_part part, uint32_t strand)
{
    const struct hr_plan *plan = walk->plan;
    walk->end = plan->shard_count;
    walk->shards.others = strand;
    if (plan->splits == 1) {
        walk->shards.own[0] = walk->shards.left = HR_TO_THE_END;
        walk->shards.begun = 1;
        return;
    }
    if (!plan->classes) {
        walk->shards.before[0] = hr_plan_part_start(plan, part);
        walk->shards.own[0] = walk->shards.left = hr_plan_part_records(plan, part);
        return;
    }
    const uint64_t *starts = plan->classes->starts;
    struct hr_part after = {part.epoch, part.split + 1};
    for (unsigned i = 0; i < HR_CLASSES_MAX; i++) {
        walk->shards.before[i] = hr_plan_dealt_before(plan, part, starts[i + 1]) -
                                 hr_plan_dealt_before(plan, part, starts[i]);
        walk->shards.own[i] = hr_plan_dealt_before(plan, after, starts[i + 1]) -
                              hr_plan_dealt_before(plan, after, starts[i]) - walk->shards.before[i];
        walk->shards.left += walk->shards.own[i];
    }
}

/* What the part has of the shard in the next slot. False if the shard is not among the part's. */
static bool take_slot(struct hr_walk *walk, struct hr_range *range)
{
    const struct hr_plan *plan = walk->plan;
    uint64_t shard = walk->next++;
    if (plan->shuffle != HR_SHUFFLE_NONE)
        shard = hr_permute(&walk->order, (shard + plan->shard_shift) % plan->shard_count);
    *range = (struct hr_range){shard, 0, .count = HR_TO_THE_END};
    if (!plan->shard_starts)
        return true;
    uint64_t records = plan->shard_starts[shard + 1] - plan->shard_starts[shard];
    unsigned class = plan->classes ? plan->classes->of_shard[shard] : 0;
    uint64_t *own = &walk->shards.own[class];
    range->first = hr_min(records, walk->shards.before[class]);
    range->count = hr_min(records - range->first, *own);
    walk->shards.begun |= (uint32_t)(range->count > 0) << class;
    /* An empty shard among the part's takes a strand's turn too. */
    bool is_own = *own > 0 && (walk->shards.begun >> class & 1);
    walk->shards.before[class] -= range->first;
    *own -= range->count;
    walk->shards.left -= range->count;
    return is_own;
}

/* A strand has every strands-th shard of the part. False if no record of it is left. */
static bool find_rest(struct hr_walk *walk)
{
    struct hr_range *rest = &walk->shards.rest;
    while (walk->shards.to_skip >= rest->count) {
        walk->shards.to_skip -= rest->count;
        rest->count = 0;
        if (walk->next == walk->end || walk->shards.left == 0)
            return false;
        struct hr_range range;
        if (take_slot(walk, &range) && walk->shards.others-- == 0) {
            walk->shards.others = walk->plan->strands - 1;
            *rest = range;
        }
    }
    return true;
}

static bool next_of_shards(struct hr_walk *walk, uint64_t records_max, struct hr_range *range)
{
    if (!find_rest(walk))
        return false;
    struct hr_range rest = walk->shards.rest;
    uint64_t skipped = walk->shards.to_skip;
    *range = (struct hr_range){rest.shard, rest.first + skipped,
                               .count = hr_min(rest.count - skipped, records_max)};
    walk->shards.to_skip += range->count;
    return true;
}

/* ---- Blocks ---- */

/* Which of so many runs of records holds one. */
static uint64_t find_start(const uint64_t *starts, uint64_t count, uint64_t record)
{
    uint64_t found = 0;
    for (; count > 1; count -= count / 2)
        found += starts[found + count / 2] <= record ? count / 2 : 0;
    return found;
}

static uint64_t shard_of_record(const struct hr_plan *plan, uint64_t record)
{
    return find_start(plan->shard_starts, plan->shard_count, record);
}

static void start_on_unequal_blocks(struct hr_walk *walk, uint64_t start, uint64_t end)
{
    const struct hr_blocks *blocks = walk->plan->blocks;
    walk->blocks.last_end = HR_TO_THE_END;
    if (start >= end)
        return;
    walk->next = walk->blocks.first =
        hr_blocks_find(blocks, walk->order.key, start, &walk->blocks.first_lead);
    walk->end = blocks->count;
    if (end < hr_plan_epoch_records(walk->plan)) {
        walk->end = hr_blocks_find(blocks, walk->order.key, end - 1, &walk->blocks.last_end) + 1;
        walk->blocks.last_end++;
    }
}

static bool next_unequal_block(struct hr_walk *walk, struct hr_range *range)
{
    const struct hr_plan *plan = walk->plan;
    if (walk->next >= walk->end)
        return false;
    uint64_t slot = walk->next++;
    const uint64_t *start =
        &plan->blocks->starts[hr_blocks_at(plan->blocks, walk->order.key, slot)];
    uint64_t shard = shard_of_record(plan, start[0]);
    uint64_t lead = slot == walk->blocks.first ? walk->blocks.first_lead : 0;
    uint64_t end =
        hr_min(start[1] - start[0], walk->next == walk->end ? walk->blocks.last_end : UINT64_MAX);
    *range =
        (struct hr_range){shard, start[0] - plan->shard_starts[shard] + lead, .count = end - lead};
    return true;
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

/* ---- Any of them ---- */

struct hr_walk hr_walk_start(const struct hr_plan *plan, struct hr_part part, uint32_t strand,
                             uint64_t records)
{
    plan = hr_plan_of(plan, part.epoch);
    struct hr_walk walk;
    memset(&walk, 0, sizeof walk);
    walk.plan = plan;
    walk.order.key = hr_plan_key(plan, part.epoch, HR_KEY_ORDER);
    if (!hr_plan_seeks(plan)) {
        walk.order = hr_permutation(plan->shard_count, walk.order.key);
        walk.shards.to_skip = records;
        start_on_shards(&walk, part, strand);
        /* Once, so that copies need not pass all the earlier splits' shards again. */
        (void)find_rest(&walk);
        return walk;
    }
    uint64_t start = hr_plan_part_start(plan, part) + records;
    uint64_t end = hr_plan_part_start(plan, (struct hr_part){part.epoch, part.split + 1});
    if (plan->blocks) {
        start_on_unequal_blocks(&walk, start, end);
        return walk;
    }
    uint64_t total = hr_plan_epoch_records(plan);
    walk.order = hr_permutation(total / plan->sizes.block_records, walk.order.key);
    walk.rotation = hr_scale(hr_plan_key(plan, part.epoch, HR_KEY_ROTATION), total);
    walk.next = start;
    walk.end = end;
    return walk;
}

bool hr_walk_next(struct hr_walk *walk, uint64_t records_max, struct hr_range *range)
{
    const struct hr_plan *plan = walk->plan;
    bool is_found = !hr_plan_seeks(plan) ? next_of_shards(walk, records_max, range)
                    : plan->blocks       ? next_unequal_block(walk, range)
                                         : next_equal_block(walk, records_max, range);
    if (is_found && plan->file_starts) {
        uint64_t record = plan->shard_starts[range->shard] + range->first;
        range->shard = find_start(plan->file_starts, plan->file_count, record);
        range->first = record - plan->file_starts[range->shard];
    }
    if (is_found && plan->shard_numbers)
        range->shard = plan->shard_numbers[range->shard];
    return is_found;
}

void hr_walk_skip(struct hr_walk *walk, uint64_t records)
{
    *(hr_plan_seeks(walk->plan) ? &walk->next : &walk->shards.to_skip) += records;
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

/* ---- Entering ---- */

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
    for (uint32_t strand = 0; strand < plan->strands; strand++)
        lengths[strand] = count_records(hr_walk_start(plan, part, strand, 0));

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
    plan = hr_plan_of(plan, part.epoch);
    struct hr_entrance entrance = {.turn_records = plan->turn_records};
    if (row == 0)
        return entrance;
    row = hr_min(row, hr_plan_part_records(plan, part));
    uint64_t first = hr_plan_window_start(plan, part, 1);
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

uint64_t hr_entrance_records(const struct hr_entrance *entrance, uint32_t strand)
{
    return (entrance->rounds + (strand < entrance->strand)) * entrance->turn_records +
           (strand == entrance->strand ? entrance->turn_lead : 0);
}
