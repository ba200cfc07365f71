/* Dropping dimensions of size 1. */
#ifndef HR_OPS_TENSOR_SQUEEZE_H
#define HR_OPS_TENSOR_SQUEEZE_H

#include <headrace.h>

/*
 * Drop the listed axes from a shape or, if none is listed, every dimension of size 1. Negative
 * axes count from the end, and an axis may be listed twice. squeezed has room for rank
 * dimensions, and may be shape itself.
 *
 * A dimension of -1 is not known yet. It is kept, unless it is listed: then it is taken to be 1,
 * and calling again with the real shape checks that.
 *
 * An axis that is out of range or not of size 1 gives HR_INVALID, and nothing is written.
 */
HR_MUST_CHECK enum hr_status hr_squeeze_shape(const int64_t *shape, uint32_t rank,
                                              const int64_t *axes, size_t axis_count,
                                              int64_t *squeezed, uint32_t *squeezed_rank,
                                              struct hr_error *error);

#endif
