/* What the public calls that decode a whole record ask of their arguments. */
#ifndef HR_OPS_FIELDS_DECODE_CHECK_H
#define HR_OPS_FIELDS_DECODE_CHECK_H

#include "base/error.h"

/* It also clears the results. */
static inline enum hr_status hr_decode_check(const void *record, size_t size,
                                             struct hr_feature **features, size_t *count,
                                             struct hr_error *error)
{
    if (!features || !count)
        return hr_fail(error, HR_INVALID, "%s is NULL", features ? "count" : "features");
    *features = NULL;
    *count = 0;
    if (!record && size)
        return hr_fail(error, HR_INVALID, "a record of %zu bytes is at NULL", size);
    return HR_OK;
}

#endif
