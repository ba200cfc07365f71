/*
 * Numbers that are written as text, in JSON, CSV or a file of their own. The text is the number
 * alone: digits with an optional sign, point and exponent, or true or false in any case. The host's
 * locale makes no difference.
 */
#ifndef HR_OPS_FIELDS_DECIMAL_H
#define HR_OPS_FIELDS_DECIMAL_H

#include <headrace.h>

/* Any value from INT64_MIN to UINT64_MAX. */
struct hr_integer {
    uint64_t bits;
    bool is_negative;
};

static inline bool hr_integer_passes_int64(struct hr_integer integer)
{
    return !integer.is_negative && integer.bits > INT64_MAX;
}

/* It takes 3.0 and 1e3 too. False unless the value is exactly such an integer. */
bool hr_decimal_integer(struct hr_bytes text, struct hr_integer *integer);

/* The nearest double; also of nan, inf and infinity. False if rounding would make it infinite. */
bool hr_decimal_real(struct hr_bytes text, double *real);

#endif
