/* Tensors that own their memory: the view, its shape, items and strings are one allocation. */
#ifndef HR_OPS_TENSOR_TENSOR_H
#define HR_OPS_TENSOR_TENSOR_H

#include <headrace.h>

/* The product of the dimensions, or UINT64_MAX if that overflows. */
uint64_t hr_tensor_items(const struct hr_tensor *tensor);

/* The bytes that a tensor takes from first_axis on, or UINT64_MAX if that overflows. */
uint64_t hr_tensor_bytes_from(const struct hr_tensor *tensor, uint32_t first_axis);

/* The bytes in all strings of a checked tensor, or UINT64_MAX likewise; 0 for numbers. */
uint64_t hr_tensor_string_bytes(const struct hr_tensor *tensor);

/* The bytes of its items and its strings together, or UINT64_MAX likewise. */
uint64_t hr_tensor_bytes(const struct hr_tensor *tensor);

/* Copy a checked tensor's items to out, with its strings after them. */
void hr_tensor_copy_items(const struct hr_tensor *tensor, void *out);

/* What makes a caller's tensor unusable, worded to follow its name; NULL if it is sound. */
const char *hr_tensor_fault(const struct hr_tensor *tensor);

/*
 * Allocate a tensor of like's type and shape, with its items not set, and room at *strings for
 * string_bytes. A size that no allocation can have gives HR_LIMIT.
 */
HR_MUST_CHECK enum hr_status hr_tensor_allocate(const struct hr_tensor *like, uint64_t string_bytes,
                                                struct hr_tensor **tensor, uint8_t **strings,
                                                struct hr_error *error);

/* Copy a string's bytes to *strings, which moves past them, and point the string at the copy. */
void hr_tensor_keep_string(struct hr_bytes *string, uint8_t **strings);

/* A shape as people write it, such as "[2,3]". Use it as hr_format_shape(shape, rank).text. */
struct hr_shape_text {
    char text[128];
};

struct hr_shape_text hr_format_shape(const int64_t *shape, uint32_t rank);

#endif
