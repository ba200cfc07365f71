/* Measures records, so that they can be grouped before any is decoded. One thread may use it. */
#ifndef HR_OPS_PREPARE_PREPARE_H
#define HR_OPS_PREPARE_PREPARE_H

#include "base/record.h"
#include "ops/group/grouping.h"
#include "ops/schema/schema.h"

struct hr_preparer;

/* Both are borrowed, and schema has a measured feature. Returns NULL if there is no memory. */
struct hr_preparer *hr_preparer_create(const struct hr_schema *schema,
                                       const struct hr_grouping *grouping);

/* Accepts NULL. */
void hr_preparer_destroy(struct hr_preparer *gauge);

/*
 * The room that each takes in its group. It is HR_NO_LENGTH for one that a build will find bad, and
 * HR_LENGTH_MAX for a number that is too large, negative or NaN.
 */
void hr_prepare(struct hr_preparer *gauge, const struct hr_record *records, size_t count,
                uint32_t *lengths);

#endif
