/* Catches a mistyped where at open, by trying it on records from all over a source. */
#ifndef HR_ENGINE_SOURCE_FILTER_CHECK_H
#define HR_ENGINE_SOURCE_FILTER_CHECK_H

#include "engine/source/source.h"

/* Refuse a key that is not stored or a value of the wrong kind, and warn of a near miss. */
HR_MUST_CHECK enum hr_status hr_source_check_filter(struct hr_source *source,
                                                    struct hr_error *error);

#endif
