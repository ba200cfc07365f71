#include "ops/tensor/squeeze.h"

#include <inttypes.h>

#include "base/error.h"
#include "ops/tensor/tensor.h"

#define DROPPED INT64_MIN

static int64_t from_start(int64_t axis, uint32_t rank)
{
    return axis < 0 ? axis + rank : axis;
}

static enum hr_status check_axis(const int64_t *shape, uint32_t rank, int64_t axis,
                                 struct hr_error *error)
{
    int64_t index = from_start(axis, rank);
    if (rank == 0)
        return hr_fail(error, HR_INVALID, "cannot squeeze axis %" PRId64 " of a scalar", axis);
    if (index < 0 || index >= rank)
        return hr_fail(error, HR_INVALID,
                       "cannot squeeze axis %" PRId64 ": the axes are -%" PRIu32 " to %" PRIu32,
                       axis, rank, rank - 1);
    if (shape[index] != 1 && shape[index] != -1)
        return hr_fail(error, HR_INVALID,
                       "cannot squeeze axis %" PRId64 ": its size is %" PRId64 ", not 1", axis,
                       shape[index]);
    return HR_OK;
}

enum hr_status hr_squeeze_shape(const int64_t *shape, uint32_t rank, const int64_t *axes,
                                size_t axis_count, int64_t *squeezed, uint32_t *squeezed_rank,
                                struct hr_error *error)
{
    for (size_t i = 0; i < axis_count; i++) {
        enum hr_status status = check_axis(shape, rank, axes[i], error);
        if (status != HR_OK)
            return status;
    }
    for (uint32_t axis = 0; axis < rank; axis++)
        squeezed[axis] = axis_count == 0 && shape[axis] == 1 ? DROPPED : shape[axis];
    for (size_t i = 0; i < axis_count; i++)
        squeezed[from_start(axes[i], rank)] = DROPPED;

    uint32_t kept = 0;
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (squeezed[axis] != DROPPED)
            squeezed[kept++] = squeezed[axis];
    }
    *squeezed_rank = kept;
    return HR_OK;
}

enum hr_status hr_tensor_squeeze(const struct hr_tensor *tensor, const int64_t *axes,
                                 size_t axis_count, int64_t *shape, struct hr_tensor *view,
                                 struct hr_error *error)
{
    const char *fault = hr_tensor_fault(tensor);
    if (fault)
        return hr_fail(error, HR_INVALID, "the tensor %s", fault);
    if (axis_count && !axes)
        return hr_fail(error, HR_INVALID, "axes is NULL, but axis_count is %zu", axis_count);
    if (!view || (tensor->rank && !shape))
        return hr_fail(error, HR_INVALID, "%s is NULL", view ? "shape" : "view");

    uint32_t rank;
    enum hr_status status =
        hr_squeeze_shape(tensor->shape, tensor->rank, axes, axis_count, shape, &rank, error);
    if (status == HR_OK)
        *view = (struct hr_tensor){tensor->type, rank, shape, tensor->data};
    return status;
}
