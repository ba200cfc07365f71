/* What a source learns from a little of its data, before it is planned. */
#ifndef HR_ENGINE_SOURCE_SAMPLE_H
#define HR_ENGINE_SOURCE_SAMPLE_H

#include "engine/source/source.h"

/* Find the format, and the size, keys and digest of the first records. */
HR_MUST_CHECK enum hr_status hr_source_take_first_look(struct hr_source *source,
                                                       struct hr_error *error);

HR_MUST_CHECK enum hr_status hr_source_take_fingerprint(struct hr_source *source,
                                                        struct hr_error *error);

/*
 * Under a tiny limit too, a sample must learn enough to say which limit would do. It then gets
 * memory of its own, which the caller closes. Otherwise *own is NULL.
 */
HR_MUST_CHECK enum hr_status hr_sampling_memory_create(const struct hr_source *source,
                                                       struct hr_memory **own,
                                                       struct hr_error *error);

#endif
