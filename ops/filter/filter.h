/* Which of a source's records are kept: the options where and subset. */
#ifndef HR_OPS_FILTER_FILTER_H
#define HR_OPS_FILTER_FILTER_H

#include "base/record.h"
#include "ops/spec/spec.h"

/* It does not change once it is made, so all threads may share it. */
struct hr_filter;

/* Check the text of one option, alone. */
HR_MUST_CHECK enum hr_status hr_where_check(const char *text, struct hr_error *error);
HR_MUST_CHECK enum hr_status hr_subset_check(const char *text, struct hr_error *error);

/* A record is kept if all conditions hold and it is in the subset, which may be NULL. */
HR_MUST_CHECK enum hr_status hr_filter_create(const char *const *conditions, size_t count,
                                              const char *subset, struct hr_filter **filter,
                                              struct hr_error *error);

/* Accepts NULL. */
void hr_filter_destroy(struct hr_filter *filter);

/* Features for the stored keys that it reads. With none, it goes by the places alone. */
const struct hr_spec *hr_filter_specs(const struct hr_filter *filter, size_t *count);

/* Of what it keeps, and not of how that was spelled. Positions hold it. */
uint64_t hr_filter_digest(const struct hr_filter *filter);

/* Whether it has a subset. */
bool hr_filter_cuts(const struct hr_filter *filter);

/* What stands for a shard in the subset. It is the same wherever the shard is moved to. */
uint64_t hr_subset_shard_key(const char *path);

/* Whether a place is in the subset; true if there is none. */
bool hr_filter_has_place(const struct hr_filter *filter, uint64_t shard_key, uint64_t place);

/* One thread's state for testing the conditions. */
struct hr_condition_tester;

/* filter is borrowed. NULL if there is no memory. */
struct hr_condition_tester *hr_condition_tester_create(const struct hr_filter *filter);

/* Accepts NULL. */
void hr_condition_tester_destroy(struct hr_condition_tester *tester);

/* Whether all conditions hold. It fails only for a bad record, with a status that blames one. */
HR_MUST_CHECK enum hr_status hr_conditions_test(struct hr_condition_tester *tester,
                                                struct hr_record record, bool *hold,
                                                struct hr_error *error);

#endif
