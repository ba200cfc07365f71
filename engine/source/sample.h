/* What a source learns from a little of its data, before it is planned. */
#ifndef HR_ENGINE_SOURCE_SAMPLE_H
#define HR_ENGINE_SOURCE_SAMPLE_H

#include "engine/source/source.h"

/* Find the format, and the size, keys and digest of the first records. */
HR_MUST_CHECK enum hr_status hr_source_take_first_look(struct hr_source *source,
                                                       struct hr_error *error);

HR_MUST_CHECK enum hr_status hr_source_take_fingerprint(struct hr_source *source,
                                                        struct hr_error *error);

#endif
