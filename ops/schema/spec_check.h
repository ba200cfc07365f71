/* From the text of a feature to its spec. */
#ifndef HR_OPS_SCHEMA_SPEC_CHECK_H
#define HR_OPS_SCHEMA_SPEC_CHECK_H

#include "ops/spec/spec.h"

/* You own *spec until hr_spec_free(). On failure there is nothing to free. */
HR_MUST_CHECK enum hr_status hr_spec_parse(const char *text, struct hr_spec *spec,
                                           struct hr_error *error);

void hr_spec_free(struct hr_spec *spec);

#endif
