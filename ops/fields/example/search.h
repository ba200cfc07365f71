/*
 * Finds the requested features in Example records. Each thread has a finder of its own.
 *
 * It learns the order of the keys as it goes, and stores plainly encoded scalars straight into
 * their columns. What it has learnt changes only its speed, never an outcome.
 */
#ifndef HR_OPS_FIELDS_EXAMPLE_SEARCH_H
#define HR_OPS_FIELDS_EXAMPLE_SEARCH_H

#include "base/record.h"
#include "ops/fields/field.h"
#include "ops/spec/spec.h"

struct hr_finder;

/* specs is borrowed for the finder's life. Returns NULL if there is no memory. */
struct hr_finder *hr_finder_create(const struct hr_spec *specs, size_t count);

/* Accepts NULL. */
void hr_finder_destroy(struct hr_finder *finder);

/* Say where a fixed feature's first item is. Do so for each before a batch. */
void hr_finder_aim(struct hr_finder *finder, size_t spec, void *items);

/* The features of a record that are left to the caller, in order. Valid until the next walk. */
struct hr_pending {
    const uint32_t *specs;
    size_t count;
};

/* A row for which nothing is stored, so that every feature is pending. */
#define HR_NO_ROW SIZE_MAX

/* Find the record's features. Returns NULL if it is no Example. */
const struct hr_pending *hr_finder_walk(struct hr_finder *finder, struct hr_record record,
                                        size_t row);

/* Where the last walk found a pending feature. */
void hr_finder_field(const struct hr_finder *finder, size_t spec, struct hr_field *field);

#endif
