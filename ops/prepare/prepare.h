/*
 * Runs the prepare stages over the records of a parcel, just after they are read and while they are
 * still in cache. Any thread may do so, with a preparer of its own. stage.h says how to add a
 * stage.
 */
#ifndef HR_OPS_PREPARE_PREPARE_H
#define HR_OPS_PREPARE_PREPARE_H

#include "base/record.h"
#include "ops/fields/example/landmarks.h"
#include "ops/group/grouping.h"
#include "ops/schema/schema.h"

struct hr_preparer;

/* Both are borrowed. Returns NULL if there is no memory. */
struct hr_preparer *hr_preparer_create(const struct hr_schema *schema,
                                       const struct hr_grouping *grouping);

/* Accepts NULL. */
void hr_preparer_destroy(struct hr_preparer *preparer);

/*
 * If the schema has a measured feature, lengths gets the length that each record is grouped by. It
 * is HR_NO_LENGTH for a record that a build will find bad, and HR_LENGTH_MAX for a stored number
 * that is too large, negative or NaN. Otherwise lengths is left alone.
 *
 * landmarks, unless it is NULL, gains those of the long documents that packing will cut.
 */
void hr_prepare(struct hr_preparer *preparer, const struct hr_record *records, size_t count,
                uint32_t *lengths, struct hr_landmark_list *landmarks);

#endif
