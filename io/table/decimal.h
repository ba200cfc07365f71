/* Decimals, which tables store as an integer and a count of the digits after the point. */
#ifndef HR_IO_TABLE_DECIMAL_H
#define HR_IO_TABLE_DECIMAL_H

#include <headrace.h>

/* The most digits, and so the largest scale: those of 256 bits. */
enum { HR_DECIMAL_DIGITS_MAX = 76 };

/* Whole numbers are often ids, which a float would round. */
static inline enum hr_type hr_decimal_type(int32_t scale)
{
    return scale == 0 ? HR_INT64 : HR_FLOAT64;
}

/*
 * Write the 8 bytes of the nearest value of that type. stored is in two's complement, of any width.
 * False if it does not fit.
 */
HR_MUST_CHECK bool hr_decimal_convert(struct hr_bytes stored, bool is_big_endian, int32_t scale,
                                      void *out);

#endif
