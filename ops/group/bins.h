/*
 * The bins of best-fit packing. A bin is a row that is being filled, and its room is the number of
 * tokens that still fit. A bitmap of two levels finds the bin with the least room that is enough.
 */
#ifndef HR_OPS_GROUP_BINS_H
#define HR_OPS_GROUP_BINS_H

#include <stdbool.h>
#include <stdint.h>

struct hr_bins {
    uint32_t *heads;        /* For each room that is marked, a bin with just that much. */
    uint32_t *next;         /* For each bin, another with the same room. */
    uint32_t *marks;        /* A bit for each room that some bin has. */
    uint32_t *marked_words; /* A bit for each word of marks that is not zero. */
    uint32_t top_words;     /* In marked_words. */
};

/* The words of memory that the caller gives to hr_bins_start(). */
uint64_t hr_bins_words(uint32_t capacity, uint32_t bins_max);

struct hr_bins hr_bins_start(uint32_t *words, uint32_t capacity, uint32_t bins_max);

void hr_bins_put(struct hr_bins *bins, uint32_t bin, uint32_t room);

/* Take out the bin with the least room that holds length. False if none does. */
bool hr_bins_take(struct hr_bins *bins, uint32_t length, uint32_t *bin, uint32_t *room);

#endif
