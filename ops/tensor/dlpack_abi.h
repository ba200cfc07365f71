/* The layouts of DLPack 1.0, as far as a producer of CPU tensors needs them. */
#ifndef HR_OPS_TENSOR_DLPACK_ABI_H
#define HR_OPS_TENSOR_DLPACK_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { HR_DLPACK_MAJOR = 1, HR_DLPACK_MINOR = 0, HR_DLPACK_CPU = 1 };
enum { HR_DLPACK_INT = 0, HR_DLPACK_UINT = 1, HR_DLPACK_FLOAT = 2, HR_DLPACK_BOOL = 6 };

struct hr_dlpack_tensor {
    void *data; /* NULL if there are no items. */
    int32_t device_type;
    int32_t device_id;
    int32_t rank;
    uint8_t type_code;
    uint8_t type_bits;
    uint16_t type_lanes;
    int64_t *shape;
    int64_t *strides; /* In items. */
    uint64_t byte_offset;
};

struct DLManagedTensor {
    struct hr_dlpack_tensor tensor;
    void *context;
    void (*deleter)(struct DLManagedTensor *self);
};

struct DLManagedTensorVersioned {
    uint32_t major;
    uint32_t minor;
    void *context;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags; /* 0: writable, and not a copy. */
    struct hr_dlpack_tensor tensor;
};

_Static_assert(sizeof(struct hr_dlpack_tensor) == 48 && sizeof(struct DLManagedTensor) == 64 &&
                   offsetof(struct DLManagedTensorVersioned, tensor) == 32,
               "these layouts are shared with other libraries");

#endif
