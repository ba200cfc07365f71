/*
 * Searches Examples for the requested features. These are the functions of struct hr_field_source
 * that have the same names.
 *
 * A thread's state learns the order of the keys as it goes, and stores plainly encoded scalars
 * straight into their columns. What it has learnt changes only its speed, never an outcome.
 */
#ifndef HR_OPS_FIELDS_EXAMPLE_SEARCH_H
#define HR_OPS_FIELDS_EXAMPLE_SEARCH_H

#include "ops/fields/field_source.h"

void *hr_example_create(const struct hr_spec *specs, size_t count);
void hr_example_destroy(void *state);
bool hr_example_open(const struct hr_lookup *lookup);
void hr_example_get(const struct hr_lookup *lookup, size_t feature, struct hr_field *field);
void hr_example_aim(void *state, size_t feature, void *items);
const struct hr_feature_list *hr_example_open_and_store(const struct hr_lookup *lookup, size_t row);

#endif
