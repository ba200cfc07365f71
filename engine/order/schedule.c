#include "engine/order/schedule.h"

#include "base/numbers.h"
#include "base/random.h"

/* Multiples of this, the golden ratio's fraction, spread more evenly than random numbers. */
#define GOLDEN 0x9e3779b97f4a7c15U

enum { DEPTH_MAX = 12 };
_Static_assert(HR_SOURCES_MAX < 1 << DEPTH_MAX, "a range is pending for each level at most");

/* Some neighbouring sources, and the rows that they have had together. */
struct range {
    uint32_t first;
    uint32_t end;
    uint64_t rows;
};

/* It numbers the halving too, since no other range has it. */
static uint32_t middle_of(struct range range)
{
    return (range.first + range.end) / 2;
}

static uint32_t sum(const uint32_t *weights, uint32_t first, uint32_t end)
{
    uint32_t total = 0;
    for (; first < end; first++)
        total += weights[first];
    return total;
}

/* Deal so many rows of an era: add to counts, and set halvings. Either may be NULL. */
static void deal(const struct hr_eras *eras, uint32_t era, uint64_t split, uint64_t rows,
                 uint64_t *counts, struct hr_halving *halvings)
{
    const uint32_t *weights = eras->weights + (size_t)era * eras->slot_count;
    struct range pending[DEPTH_MAX] = {{0, eras->slots[era], rows}};
    for (size_t count = 1; count > 0;) {
        struct range range = pending[--count];
        uint32_t middle = middle_of(range);
        if (middle == range.first) {
            if (counts)
                counts[middle] += range.rows;
            continue;
        }
        uint32_t lower = sum(weights, range.first, middle);
        uint32_t weight = (uint32_t)hr_max(lower + sum(weights, middle, range.end), 1);
        uint64_t offset = hr_scale(UINT64_MAX / 2 + split * middle * GOLDEN, weight);
        __uint128_t credit = (__uint128_t)range.rows * lower + offset;
        if (halvings)
            halvings[middle] = (struct hr_halving){lower, weight, (uint32_t)(credit % weight)};
        uint64_t lower_rows = (uint64_t)(credit / weight);
        pending[count++] = (struct range){range.first, middle, lower_rows};
        pending[count++] = (struct range){middle, range.end, range.rows - lower_rows};
    }
}

static uint64_t era_end(const struct hr_eras *eras, uint32_t era)
{
    return era + 1 < eras->count ? eras->starts[era + 1] : UINT64_MAX;
}

void hr_schedule_count(const struct hr_eras *eras, uint64_t split, uint64_t row, uint64_t *counts)
{
    memset(counts, 0, eras->slot_count * sizeof *counts);
    for (uint32_t era = 0; era < eras->count && eras->starts[era] < row; era++)
        deal(eras, era, split, hr_min(row, era_end(eras, era)) - eras->starts[era], counts, NULL);
}

struct hr_schedule hr_schedule_start(const struct hr_eras *eras, uint64_t split, uint64_t row,
                                     struct hr_halving *halvings)
{
    uint32_t era = eras->count - 1;
    while (eras->starts[era] > row)
        era--;
    deal(eras, era, split, row - eras->starts[era], NULL, halvings);
    return (struct hr_schedule){*eras, split, row, era_end(eras, era), eras->slots[era], halvings};
}

uint32_t hr_schedule_next(struct hr_schedule *schedule)
{
    if (schedule->row == schedule->era_end)
        *schedule =
            hr_schedule_start(&schedule->eras, schedule->split, schedule->row, schedule->halvings);
    schedule->row++;
    struct range range = {.end = schedule->era_slots};
    for (uint32_t middle; (middle = middle_of(range)) > range.first;) {
        struct hr_halving *halving = &schedule->halvings[middle];
        halving->credit += halving->lower_weight;
        if (halving->credit >= halving->weight) {
            halving->credit -= halving->weight;
            range.end = middle;
        } else {
            range.first = middle;
        }
    }
    return range.first;
}
