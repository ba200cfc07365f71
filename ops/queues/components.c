#include "ops/queues/components.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "ops/tensor/tensor.h"

/* Far beyond any real use; they keep a stray number from sending us through memory. */
enum { ATTRIBUTE_BYTES_MAX = 4096, COMPONENTS_MAX = 1 << 16 };

enum hr_status hr_check_attributes(const void *attributes, size_t known_size,
                                   struct hr_error *error)
{
    if (!attributes)
        return hr_fail(error, HR_INVALID, "attributes is NULL");
    size_t size = *(const size_t *)attributes;
    if (size < known_size || size > ATTRIBUTE_BYTES_MAX)
        return hr_fail(error, HR_INVALID,
                       "attributes->size is %zu; set it to the size of the struct, %zu", size,
                       known_size);
    for (size_t i = known_size; i < size; i++) {
        if (((const uint8_t *)attributes)[i])
            return hr_fail(error, HR_UNSUPPORTED,
                           "an attribute is set that Headrace %s does not have", hr_version());
    }
    return HR_OK;
}

enum hr_status hr_components_init(struct hr_components *components, const enum hr_type *types,
                                  size_t count, struct hr_error *error)
{
    if (count == 0 || count > COMPONENTS_MAX)
        return hr_fail(error, HR_INVALID, "type_count is %zu, but must be from 1 to %d", count,
                       COMPONENTS_MAX);
    if (!types)
        return hr_fail(error, HR_INVALID, "types is NULL");
    for (size_t i = 0; i < count; i++) {
        if (!hr_type_size(types[i]))
            return hr_fail(error, HR_INVALID, "types[%zu] is not an hr_type", i);
    }
    components->types = malloc(count * sizeof *types);
    if (!components->types)
        return hr_fail_no_memory(error);
    memcpy(components->types, types, count * sizeof *types);
    components->count = count;
    return HR_OK;
}

enum hr_status hr_components_compare(const struct hr_components *asked,
                                     const struct hr_components *existing, struct hr_error *error)
{
    if (asked->count != existing->count)
        return hr_fail(error, HR_INVALID, "type_count is %zu, but is %zu", asked->count,
                       existing->count);
    for (size_t i = 0; i < asked->count; i++) {
        if (asked->types[i] != existing->types[i])
            return hr_fail(error, HR_INVALID, "types[%zu] is %s, but is %s", i,
                           hr_type_name(asked->types[i]), hr_type_name(existing->types[i]));
    }
    return HR_OK;
}

enum hr_status hr_components_check(const struct hr_components *components, size_t index,
                                   const struct hr_tensor *value, struct hr_error *error)
{
    const char *fault = hr_tensor_fault(value);
    if (fault)
        return hr_fail(error, HR_INVALID, "component %zu %s", index, fault);
    if (value->type != components->types[index])
        return hr_fail(error, HR_INVALID, "component %zu is %s, but must be %s", index,
                       hr_type_name(value->type), hr_type_name(components->types[index]));
    return HR_OK;
}

void hr_clear_tensors(struct hr_tensor **tensors, size_t count)
{
    for (size_t i = 0; tensors && count <= COMPONENTS_MAX && i < count; i++)
        tensors[i] = NULL;
}

void hr_free_tensors(struct hr_tensor **tensors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hr_tensor_free(tensors[i]);
        tensors[i] = NULL;
    }
}
