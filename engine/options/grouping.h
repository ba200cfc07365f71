/* From the options for packing, buckets and token budgets to a grouping. */
#ifndef HR_ENGINE_OPTIONS_GROUPING_H
#define HR_ENGINE_OPTIONS_GROUPING_H

#include "engine/options/options.h"
#include "ops/schema/schema.h"

/* Checks of one option's text, alone. */
HR_MUST_CHECK enum hr_status hr_bucket_boundaries_check(const char *text, struct hr_error *error);
HR_MUST_CHECK enum hr_status hr_bucket_batch_sizes_check(const char *text, struct hr_error *error);
HR_MUST_CHECK enum hr_status hr_column_name_check(const char *text, struct hr_error *error);

/* Check the options against each other. It leaves drops_leftovers to the layout. */
HR_MUST_CHECK enum hr_status hr_grouping_make(const struct hr_options *options,
                                              struct hr_grouping *grouping, struct hr_error *error);

/* Finish a grouping, now that the schema has found the feature to measure. */
HR_MUST_CHECK enum hr_status hr_grouping_set_unit(struct hr_grouping *grouping,
                                                  const struct hr_schema *schema,
                                                  struct hr_error *error);

/*
 * Refuse features whose truncate or padding makes rows that no batch has room for. A position pins
 * those modifiers, so a run that is under way must not be held to this.
 */
HR_MUST_CHECK enum hr_status hr_grouping_check_room(const struct hr_grouping *grouping,
                                                    const struct hr_schema *schema,
                                                    struct hr_error *error);

/* It borrows from the options. */
struct hr_packing hr_packing_make(const struct hr_options *options);

/* Say why a record's length is above length_max, with the way out. */
void hr_grouping_blame_length(const struct hr_grouping *grouping, const struct hr_spec *measured,
                              const struct hr_packing *packing, uint32_t length,
                              struct hr_error *error);

#endif
