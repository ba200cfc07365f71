/*
 * Each place of a shard has a point on a circle of 2^64, and a subset is an arc of that circle. The
 * shard's key is its first point, and each next one lies further on by the golden ratio, which
 * spreads any run of places evenly. Users' validation sets rest on this, so it must never change.
 */
#ifndef HR_OPS_FILTER_SUBSET_H
#define HR_OPS_FILTER_SUBSET_H

#include <headrace.h>

/* The points from first to last, both included. */
struct hr_subset {
    uint64_t first, last;
};

#define HR_WHOLE_SUBSET ((struct hr_subset){0, UINT64_MAX})

HR_MUST_CHECK enum hr_status hr_subset_parse(const char *text, struct hr_subset *subset,
                                             struct hr_error *error);

static inline bool hr_subset_has(struct hr_subset subset, uint64_t shard_key, uint64_t place)
{
    uint64_t point = shard_key + place * 0x9e3779b97f4a7c15U;
    return point - subset.first <= subset.last - subset.first;
}

#endif
