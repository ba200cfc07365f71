#include "engine/order/balance.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "engine/order/walk.h"

/* It fixes the order. */
#define GRAINS_MAX ((uint64_t)1 << 17)

/* Lanes, and the replays that count a run's epochs, are at work on a few at a time. */
enum { KEPT_EPOCHS = 16 };

struct hr_balance {
    uint64_t *yield_starts;
    uint64_t records;
    uint64_t grain;

    /* The lock guards the rest. */
    pthread_mutex_t lock;
    uint64_t kept[KEPT_EPOCHS]; /* One more than the epoch whose cuts are in each row. */
    uint64_t cuts[];            /* In each row: where every split starts, and then the end. */
};

uint64_t hr_balance_grain(uint64_t records)
{
    return hr_max(hr_divide_up(records, GRAINS_MAX), 1);
}

struct hr_balance *hr_balance_create(uint64_t *yield_starts, uint64_t records, uint64_t splits)
{
    struct hr_balance *balance =
        calloc(1, sizeof *balance + KEPT_EPOCHS * (splits + 1) * sizeof *balance->cuts);
    if (!balance) {
        free(yield_starts);
        return NULL;
    }
    *balance = (struct hr_balance){.yield_starts = yield_starts,
                                   .records = records,
                                   .grain = hr_balance_grain(records),
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    /* Records that yield nothing are shared out too, so that every split finds that out. */
    uint64_t grains = hr_divide_up(records, balance->grain);
    bool is_barren = yield_starts[grains] == 0;
    for (uint64_t i = 0; is_barren && i <= grains; i++)
        yield_starts[i] = hr_min(i * balance->grain, records);
    return balance;
}

void hr_balance_destroy(struct hr_balance *balance)
{
    if (balance)
        free(balance->yield_starts);
    free(balance);
}

/* What the records before that one yield, in stored order. */
static uint64_t yield_before(const struct hr_balance *balance, uint64_t record)
{
    const uint64_t *start = &balance->yield_starts[record / balance->grain];
    uint64_t lead = record % balance->grain;
    if (lead == 0)
        return start[0];
    uint64_t size = hr_min(balance->grain, balance->records - (record - lead));
    return start[0] + (uint64_t)((__uint128_t)(start[1] - start[0]) * lead / size);
}

/* The fewest records from first on that yield so much. count of them do. */
static uint64_t records_for(const struct hr_balance *balance, uint64_t first, uint64_t count,
                            uint64_t yield)
{
    uint64_t goal = yield_before(balance, first) + yield;
    uint64_t low = 0;
    while (low < count) {
        uint64_t middle = low + (count - low) / 2;
        if (yield_before(balance, first + middle) >= goal)
            count = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The same order, as one strand of one split that gives the plan's own shard numbers. */
static struct hr_plan uncut(const struct hr_plan *plan)
{
    return (struct hr_plan){.shuffle = plan->shuffle,
                            .seed = plan->seed,
                            .shard_count = plan->shard_count,
                            .splits = 1,
                            .sizes = plan->sizes,
                            .shard_shift = plan->shard_shift,
                            .strands = 1,
                            .turn_records = 1,
                            .shard_starts = plan->shard_starts,
                            .blocks = plan->blocks};
}

static void cut_epoch(const struct hr_plan *plan, uint64_t epoch, uint64_t *cuts)
{
    const struct hr_balance *balance = plan->balance;
    const struct hr_plan whole = uncut(plan);
    struct hr_walk walk = hr_walk_start(&whole, (struct hr_part){epoch, 0}, 0, 0);
    uint64_t total = yield_before(balance, balance->records);
    uint64_t split = 1;
    uint64_t passed = 0;
    uint64_t passed_yield = 0;
    for (struct hr_range range;
         split < plan->splits && hr_walk_next(&walk, HR_TO_THE_END, &range);) {
        uint64_t first = plan->shard_starts[range.shard] + range.first;
        uint64_t yield = yield_before(balance, first + range.count) - yield_before(balance, first);
        for (; split < plan->splits; split++) {
            __uint128_t scaled_share = (__uint128_t)split * total;
            uint64_t share = (uint64_t)((scaled_share + plan->splits - 1) / plan->splits);
            if (share > passed_yield + yield)
                break;
            /*
             * The record that the cut falls in goes to one side or the other by a point in it that
             * moves with the epoch. So no split falls behind, even if a few records are all.
             */
            uint64_t last =
                first + records_for(balance, first, range.count, share - passed_yield) - 1;
            uint64_t start =
                passed_yield + yield_before(balance, last) - yield_before(balance, first);
            uint64_t size = yield_before(balance, last + 1) - yield_before(balance, last);
            __uint128_t scaled_point =
                (__uint128_t)start * plan->splits +
                (__uint128_t)size * (plan->splits - 1 - epoch % plan->splits);
            cuts[split] = passed + (last - first) + (scaled_point < scaled_share);
        }
        passed += range.count;
        passed_yield += yield;
    }
    for (; split <= plan->splits; split++)
        cuts[split] = balance->records;
}

uint64_t hr_balance_part_start(const struct hr_plan *plan, struct hr_part part)
{
    struct hr_balance *balance = plan->balance;
    size_t row = part.epoch % KEPT_EPOCHS;
    uint64_t *cuts = balance->cuts + row * (plan->splits + 1);
    pthread_mutex_lock(&balance->lock);
    if (balance->kept[row] != part.epoch + 1)
        cut_epoch(plan, part.epoch, cuts);
    balance->kept[row] = part.epoch + 1;
    uint64_t start = cuts[part.split];
    pthread_mutex_unlock(&balance->lock);
    return start;
}
