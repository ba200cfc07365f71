/* The types of a tuple's components, and the checks that queues and maps have in common. */
#ifndef HR_OPS_QUEUES_COMPONENTS_H
#define HR_OPS_QUEUES_COMPONENTS_H

#include <headrace.h>

struct hr_components {
    enum hr_type *types; /* For free(). */
    size_t count;
};

/* Check a struct that starts with its size. Fields beyond known_size must be zero. */
HR_MUST_CHECK enum hr_status hr_check_attributes(const void *attributes, size_t known_size,
                                                 struct hr_error *error);

HR_MUST_CHECK enum hr_status hr_components_init(struct hr_components *components,
                                                const enum hr_type *types, size_t count,
                                                struct hr_error *error);

/* Name the first difference, in words that hr_shared_publish() completes. */
HR_MUST_CHECK enum hr_status hr_components_compare(const struct hr_components *asked,
                                                   const struct hr_components *existing,
                                                   struct hr_error *error);

/* That the value is sound, and of that component's type. */
HR_MUST_CHECK enum hr_status hr_components_check(const struct hr_components *components,
                                                 size_t index, const struct hr_tensor *value,
                                                 struct hr_error *error);

/* Set a call's outputs to NULL before any check. A NULL array or an absurd count is left alone. */
void hr_clear_tensors(struct hr_tensor **tensors, size_t count);

/* Free each tensor and set it to NULL. */
void hr_free_tensors(struct hr_tensor **tensors, size_t count);

#endif
