#include "ops/tensor/dlpack.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/tensor/dlpack_abi.h"
#include "ops/tensor/tensor.h"

struct loan {
    union {
        struct DLManagedTensorVersioned versioned;
        struct DLManagedTensor legacy;
    };
    void (*release)(void *owner);
    void *owner;
    int64_t dimensions[]; /* The shape, then the strides. */
};

static void end_loan(struct loan *loan)
{
    loan->release(loan->owner);
    free(loan);
}

static void delete_versioned(struct DLManagedTensorVersioned *self)
{
    if (self)
        end_loan(self->context);
}

static void delete_legacy(struct DLManagedTensor *self)
{
    if (self)
        end_loan(self->context);
}

static uint8_t type_code(enum hr_type type)
{
    switch (type) {
    case HR_BOOL:
        return HR_DLPACK_BOOL;
    case HR_INT8:
    case HR_INT16:
    case HR_INT32:
    case HR_INT64:
        return HR_DLPACK_INT;
    case HR_FLOAT16:
    case HR_FLOAT32:
    case HR_FLOAT64:
        return HR_DLPACK_FLOAT;
    default:
        return HR_DLPACK_UINT;
    }
}

static struct hr_dlpack_tensor describe(const struct hr_tensor *tensor, int64_t *dimensions)
{
    int64_t *strides = dimensions + tensor->rank;
    uint64_t stride = 1;
    for (uint32_t axis = tensor->rank; axis-- > 0;) {
        dimensions[axis] = tensor->shape[axis];
        /* Only the strides of an empty tensor can overflow, and nothing follows those. */
        strides[axis] = (int64_t)hr_min(stride, INT64_MAX);
        stride = hr_multiply_saturating(stride, hr_max((uint64_t)tensor->shape[axis], 1));
    }
    return (struct hr_dlpack_tensor){.data = hr_tensor_items(tensor) ? tensor->data : NULL,
                                     .device_type = HR_DLPACK_CPU,
                                     .rank = (int32_t)tensor->rank,
                                     .type_code = type_code(tensor->type),
                                     .type_bits = (uint8_t)(8 * hr_type_size(tensor->type)),
                                     .type_lanes = 1,
                                     .shape = dimensions,
                                     .strides = strides};
}

void hr_dlpack_clear(struct hr_dlpack_target target)
{
    if (target.versioned)
        *target.versioned = NULL;
    if (target.legacy)
        *target.legacy = NULL;
}

enum hr_status hr_dlpack_export(const struct hr_tensor *tensor, void (*release)(void *owner),
                                void *owner, struct hr_dlpack_target target, struct hr_error *error)
{
    hr_dlpack_clear(target);
    if (!target.versioned && !target.legacy)
        return hr_fail(error, HR_INVALID, "exported is NULL");
    const char *fault = hr_tensor_fault(tensor);
    if (fault)
        return hr_fail(error, HR_INVALID, "the tensor %s", fault);
    if (tensor->type == HR_BYTES)
        return hr_fail(error, HR_UNSUPPORTED, "DLPack has no type for byte strings");
    if (tensor->rank > INT32_MAX)
        return hr_fail(error, HR_UNSUPPORTED, "DLPack cannot hold a rank of %u", tensor->rank);

    struct loan *loan = malloc(sizeof *loan + 2 * sizeof(int64_t) * tensor->rank);
    if (!loan)
        return hr_fail_no_memory(error);
    loan->release = release;
    loan->owner = owner;
    struct hr_dlpack_tensor described = describe(tensor, loan->dimensions);
    if (target.versioned) {
        loan->versioned = (struct DLManagedTensorVersioned){
            HR_DLPACK_MAJOR, HR_DLPACK_MINOR, loan, delete_versioned, 0, described};
        *target.versioned = &loan->versioned;
    } else {
        loan->legacy = (struct DLManagedTensor){described, loan, delete_legacy};
        *target.legacy = &loan->legacy;
    }
    return HR_OK;
}

static void free_tensor(void *tensor)
{
    hr_tensor_free(tensor);
}

enum hr_status hr_tensor_to_dlpack(struct hr_tensor *tensor,
                                   struct DLManagedTensorVersioned **exported,
                                   struct hr_error *error)
{
    struct hr_dlpack_target target = {.versioned = exported};
    return hr_dlpack_export(tensor, free_tensor, tensor, target, error);
}

enum hr_status hr_tensor_to_dlpack_legacy(struct hr_tensor *tensor,
                                          struct DLManagedTensor **exported, struct hr_error *error)
{
    struct hr_dlpack_target target = {.legacy = exported};
    return hr_dlpack_export(tensor, free_tensor, tensor, target, error);
}
