/* Helping a user whose feature names a key that a record does not have. */
#ifndef HR_OPS_FIELDS_MISSING_H
#define HR_OPS_FIELDS_MISSING_H

#include "ops/fields/finder.h"

/* For a feature that the open record lacks: add the nearest key that it has, and then all keys. */
void hr_append_stored_keys(const struct hr_finder *finder, const struct hr_spec *spec,
                           struct hr_error *error);

#endif
