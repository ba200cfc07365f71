#include "engine/order/plan.h"

#include "base/numbers.h"

const char *hr_shuffle_name(enum hr_shuffle shuffle)
{
    static const char *const names[] = {"none", "stream", "blocks", "full", "auto"};
    return names[shuffle];
}

uint64_t hr_plan_key(const struct hr_plan *plan, uint64_t epoch, enum hr_key_use use)
{
    return hr_derive(hr_derive(plan->seed, epoch), use);
}

const struct hr_plan *hr_plan_of(const struct hr_plan *plan, uint64_t epoch)
{
    while (epoch < plan->first_epoch)
        plan = plan->earlier;
    return plan;
}

bool hr_plan_seeks(const struct hr_plan *plan)
{
    return plan->shuffle == HR_SHUFFLE_BLOCKS || plan->shuffle == HR_SHUFFLE_FULL;
}

uint64_t hr_plan_epoch_records(const struct hr_plan *plan)
{
    return plan->shard_starts[plan->shard_count];
}

/* ---- Splits ---- */

__uint128_t hr_plan_records_before(const struct hr_plan *plan, uint64_t epoch)
{
    __uint128_t records = 0;
    for (plan = hr_plan_of(plan, epoch); plan; epoch = plan->first_epoch, plan = plan->earlier)
        records += (__uint128_t)(epoch - plan->first_epoch) * hr_plan_epoch_records(plan);
    return records;
}

/* Of so many records dealt to the splits in turn, those that the splits before this one get. */
static uint64_t dealt_below(const struct hr_plan *plan, __uint128_t records, uint64_t split)
{
    return (uint64_t)(records / plan->splits) * split + hr_min(records % plan->splits, split);
}

/* When batches span epochs the odd records go to the splits in turn, so that none runs ahead. */
uint64_t hr_plan_dealt_before(const struct hr_plan *plan, struct hr_part part, uint64_t records)
{
    __uint128_t before = plan->span_epochs ? hr_plan_records_before(plan, part.epoch) : 0;
    return dealt_below(plan, before + records, part.split) - dealt_below(plan, before, part.split);
}

uint64_t hr_plan_part_start(const struct hr_plan *plan, struct hr_part part)
{
    plan = hr_plan_of(plan, part.epoch);
    if (plan->balance)
        return plan->balanced_start(plan, part);
    if (!plan->splits_share_blocks)
        return hr_plan_dealt_before(plan, part, hr_plan_epoch_records(plan));
    /* Which splits get one block more changes with the epoch, so that none falls behind. */
    uint64_t phase = hr_scale(hr_plan_key(plan, part.epoch, HR_KEY_ROTATION), plan->splits);
    return hr_blocks_rows_before(plan->blocks, hr_plan_key(plan, part.epoch, HR_KEY_ORDER),
                                 (part.split * plan->blocks->count + phase) / plan->splits);
}

uint64_t hr_plan_part_records(const struct hr_plan *plan, struct hr_part part)
{
    return hr_plan_part_start(plan, (struct hr_part){part.epoch, part.split + 1}) -
           hr_plan_part_start(plan, part);
}

/* The rows that a split gives from the start of one epoch to the start of a later one. */
static uint64_t rows_between(const struct hr_plan *plan, struct hr_part first, uint64_t epoch)
{
    if (plan->span_epochs) {
        __uint128_t records = hr_plan_records_before(plan, epoch);
        return dealt_below(plan, records, first.split + 1) -
               dealt_below(plan, records, first.split);
    }
    uint64_t rows = 0;
    for (; epoch > first.epoch; plan = plan->earlier) {
        plan = hr_plan_of(plan, epoch - 1);
        uint64_t from = hr_max(plan->first_epoch, first.epoch);
        rows += (epoch - from) * hr_plan_part_records(plan, (struct hr_part){from, first.split});
        epoch = from;
    }
    return rows;
}

struct hr_cursor hr_plan_locate(const struct hr_plan *plan, struct hr_part first, uint64_t row)
{
    if (row == 0)
        return (struct hr_cursor){first.epoch, 0};
    /* A first epoch of UINT64_MAX is yet to be settled. */
    while (plan->first_epoch > first.epoch &&
           (plan->first_epoch == UINT64_MAX || rows_between(plan, first, plan->first_epoch) > row))
        plan = plan->earlier;
    uint64_t epoch = hr_max(plan->first_epoch, first.epoch);
    if (plan->span_epochs) {
        /* Records are dealt to the splits in turn, which gives this row's number among all. */
        __uint128_t dealt = (__uint128_t)row * plan->splits + first.split;
        epoch += (uint64_t)((dealt - hr_plan_records_before(plan, epoch)) /
                            hr_max(hr_plan_epoch_records(plan), 1));
    } else {
        epoch += (row - rows_between(plan, first, epoch)) /
                 hr_max(hr_plan_part_records(plan, (struct hr_part){epoch, first.split}), 1);
    }
    return (struct hr_cursor){epoch, row - rows_between(plan, first, epoch)};
}

/* ---- Windows ---- */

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
    return records + hr_scale(hr_plan_key(plan, part.epoch, HR_KEY_EDGES), records / 8 + 1);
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
    return hr_derive(hr_derive(hr_plan_key(plan, part.epoch, HR_KEY_WINDOWS), part.split), window);
}

/*
 * Only one shift gives a shard's first token and only one its last, so chance would hardly ever
 * draw them. In every three epochs a shard has those two, in an order of its own, and then any.
 */
uint64_t hr_plan_row_shift(const struct hr_plan *plan, uint64_t epoch, uint64_t shard_key,
                           uint64_t tokens_left_over)
{
    uint64_t turn = epoch % 3;
    if (turn == 2)
        return hr_scale(hr_derive(hr_plan_key(plan, epoch, HR_KEY_SHIFTS), shard_key),
                        tokens_left_over + 1);
    uint64_t turn_of_first_token =
        hr_derive(hr_plan_key(plan, 0, HR_KEY_FIRST_SHIFT), shard_key) % 2;
    return turn == turn_of_first_token ? 0 : tokens_left_over;
}

uint64_t hr_plan_step_key(const struct hr_plan *plan, uint64_t step)
{
    return hr_derive(hr_plan_key(plan, 0, HR_KEY_STEPS), step);
}
