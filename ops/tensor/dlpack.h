/* Lending a tensor's items to another library. */
#ifndef HR_OPS_TENSOR_DLPACK_H
#define HR_OPS_TENSOR_DLPACK_H

#include <headrace.h>

/* Where an export goes: one of the two forms. With neither, the call fails. */
struct hr_dlpack_target {
    struct DLManagedTensorVersioned **versioned;
    struct DLManagedTensor **legacy;
};

/* Set the target to NULL, as it must be after a failure. */
void hr_dlpack_clear(struct hr_dlpack_target target);

/* On HR_OK, and only then, the export's deleter will call release(owner). */
HR_MUST_CHECK enum hr_status hr_dlpack_export(const struct hr_tensor *tensor,
                                              void (*release)(void *owner), void *owner,
                                              struct hr_dlpack_target target,
                                              struct hr_error *error);

#endif
