/*
 * Which source each row of a split comes from. It is pure arithmetic, and draws no samples.
 *
 * The sources are halved again and again, and each halving deals rows to its two sides as a line
 * is drawn on a grid. So a source's count is never further from its share than the tree is deep.
 * Each split starts its lines at other offsets, which spreads a rare source over the steps.
 */
#ifndef HR_ENGINE_ORDER_SCHEDULE_H
#define HR_ENGINE_ORDER_SCHEDULE_H

#include <stdint.h>

enum { HR_SOURCES_MAX = 1024 };

/* Weights are scaled to add up to about this. */
#define HR_WEIGHT_TOTAL 1000000000U

/*
 * An era lasts until the weights are changed. Every source that the run has ever had keeps a slot,
 * in the order in which they came. The arrays are borrowed.
 */
struct hr_eras {
    uint32_t slot_count;
    uint32_t count;
    const uint32_t *slots;   /* How many of them each era had. */
    const uint32_t *weights; /* For each era, every slot's. */
    const uint64_t *starts;  /* The split's row at which each begins; the first is 0. */
};

/* Set each slot's count among the rows before this one. */
void hr_schedule_count(const struct hr_eras *eras, uint64_t split, uint64_t row, uint64_t *counts);

struct hr_halving {
    uint32_t lower_weight;
    uint32_t weight;
    uint32_t credit; /* Of the lower side, which gets a row whenever this reaches weight. */
};

struct hr_schedule {
    struct hr_eras eras;
    uint64_t split;
    uint64_t row;
    uint64_t era_end;
    uint32_t era_slots;
    struct hr_halving *halvings; /* Borrowed; one for each slot. */
};

struct hr_schedule hr_schedule_start(const struct hr_eras *eras, uint64_t split, uint64_t row,
                                     struct hr_halving *halvings);

/* The next row's slot. */
uint32_t hr_schedule_next(struct hr_schedule *schedule);

#endif
