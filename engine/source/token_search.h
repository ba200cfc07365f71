/* Whether a source has anything to pack. */
#ifndef HR_ENGINE_SOURCE_TOKEN_SEARCH_H
#define HR_ENGINE_SOURCE_TOKEN_SEARCH_H

#include "engine/source/source.h"

/*
 * Measure its records until one has a token. *is_empty is set if none has, though some are good and
 * kept: a source with no such record has errors of its own.
 */
HR_MUST_CHECK enum hr_status hr_source_search_for_token(const struct hr_source *source,
                                                        bool *is_empty, struct hr_error *error);

/* Say that packing it would give nothing but padding. */
enum hr_status hr_source_refuse_padding(const struct hr_source *source, struct hr_error *error);

#endif
