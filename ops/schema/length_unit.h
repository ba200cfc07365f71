/* What the length of a record is, for the feature that it is grouped by. */
#ifndef HR_OPS_SCHEMA_LENGTH_UNIT_H
#define HR_OPS_SCHEMA_LENGTH_UNIT_H

#include "ops/group/grouping.h"
#include "ops/spec/spec.h"

/* By its values' column. False if the feature has nothing that could be a length. */
bool hr_length_unit_of(const struct hr_spec *spec, enum hr_length_unit *unit);

/* Add to a digest what lengths in that unit depend on, beyond what a count of values does. */
uint64_t hr_length_unit_derive(uint64_t digest, const struct hr_spec *spec,
                               enum hr_length_unit unit);

#endif
