#include "ops/tensor/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"

uint64_t hr_tensor_items(const struct hr_tensor *tensor)
{
    uint64_t items = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        items = hr_multiply_saturating(items, (uint64_t)tensor->shape[axis]);
    return items;
}

static uint64_t item_bytes(const struct hr_tensor *tensor)
{
    return hr_multiply_saturating(hr_tensor_items(tensor), hr_type_size(tensor->type));
}

static uint64_t string_count(const struct hr_tensor *tensor)
{
    return tensor->type == HR_BYTES ? hr_tensor_items(tensor) : 0;
}

uint64_t hr_tensor_bytes_from(const struct hr_tensor *tensor, uint32_t first_axis)
{
    uint64_t bytes = hr_type_size(tensor->type);
    for (uint32_t axis = first_axis; axis < tensor->rank; axis++)
        bytes = hr_multiply_saturating(bytes, (uint64_t)tensor->shape[axis]);
    return bytes;
}

uint64_t hr_tensor_string_bytes(const struct hr_tensor *tensor)
{
    const struct hr_bytes *strings = tensor->data;
    uint64_t bytes = 0;
    for (uint64_t i = 0, count = string_count(tensor); i < count; i++)
        bytes = hr_add_saturating(bytes, strings[i].size);
    return bytes;
}

uint64_t hr_tensor_bytes(const struct hr_tensor *tensor)
{
    return hr_add_saturating(item_bytes(tensor), hr_tensor_string_bytes(tensor));
}

const char *hr_tensor_fault(const struct hr_tensor *tensor)
{
    if (!tensor)
        return "is NULL";
    if (!hr_type_size(tensor->type))
        return "has a type that is not an hr_type";
    if (tensor->rank && !tensor->shape)
        return "has a NULL shape, but is not a scalar";
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] < 0)
            return "has a negative dimension";
    }
    if (item_bytes(tensor) > PTRDIFF_MAX)
        return "has a shape whose size overflows";
    if (!tensor->data)
        return hr_tensor_items(tensor) ? "has NULL data, but is not empty" : NULL;

    const struct hr_bytes *strings = tensor->data;
    for (uint64_t i = 0, count = string_count(tensor); i < count; i++) {
        if (strings[i].size && !strings[i].data)
            return "has a string that has NULL data, but is not empty";
    }
    return NULL;
}

enum hr_status hr_tensor_allocate(const struct hr_tensor *like, uint64_t string_bytes,
                                  struct hr_tensor **tensor, uint8_t **strings,
                                  struct hr_error *error)
{
    size_t shape_bytes = like->rank * sizeof *like->shape;
    uint64_t items_offset = hr_round_up(sizeof **tensor + shape_bytes, HR_CACHE_LINE);
    uint64_t strings_offset = hr_add_saturating(items_offset, item_bytes(like));
    uint64_t size = hr_add_saturating(strings_offset, string_bytes);
    if (size > PTRDIFF_MAX)
        return hr_fail(error, HR_LIMIT, "the size of a tensor of %s%s overflows",
                       hr_type_name(like->type), hr_format_shape(like->shape, like->rank).text);
    void *memory;
    if (posix_memalign(&memory, HR_CACHE_LINE, size) != 0)
        return hr_fail(error, HR_NO_MEMORY, "out of memory for a tensor of %s%s",
                       hr_type_name(like->type), hr_format_shape(like->shape, like->rank).text);

    struct hr_tensor *made = memory;
    int64_t *shape = (int64_t *)(made + 1);
    if (shape_bytes)
        memcpy(shape, like->shape, shape_bytes);
    *made = (struct hr_tensor){like->type, like->rank, shape, (uint8_t *)memory + items_offset};
    *tensor = made;
    *strings = (uint8_t *)memory + strings_offset;
    return HR_OK;
}

void hr_tensor_keep_string(struct hr_bytes *string, uint8_t **strings)
{
    if (string->size)
        memcpy(*strings, string->data, string->size);
    string->data = *strings;
    *strings += string->size;
}

void hr_tensor_copy_items(const struct hr_tensor *tensor, void *out)
{
    if (!tensor->data)
        return;
    size_t size = item_bytes(tensor);
    struct hr_bytes *items = memcpy(out, tensor->data, size);
    uint8_t *strings = (uint8_t *)out + size;
    for (uint64_t i = 0, count = string_count(tensor); i < count; i++)
        hr_tensor_keep_string(&items[i], &strings);
}

enum hr_status hr_tensor_copy(const struct hr_tensor *tensor, struct hr_tensor **copy,
                              struct hr_error *error)
{
    if (!copy)
        return hr_fail(error, HR_INVALID, "copy is NULL");
    *copy = NULL;
    const char *fault = hr_tensor_fault(tensor);
    if (fault)
        return hr_fail(error, HR_INVALID, "the tensor %s", fault);

    uint8_t *strings;
    enum hr_status status =
        hr_tensor_allocate(tensor, hr_tensor_string_bytes(tensor), copy, &strings, error);
    if (status == HR_OK)
        hr_tensor_copy_items(tensor, (*copy)->data);
    return status;
}

void hr_tensor_free(struct hr_tensor *tensor)
{
    free(tensor);
}

struct hr_shape_text hr_format_shape(const int64_t *shape, uint32_t rank)
{
    struct hr_shape_text out = {"["};
    size_t used = 1;
    uint32_t axis = 0;
    for (; axis < rank && used + sizeof ",-9223372036854775808,...]" <= sizeof out.text; axis++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64,
                                 axis ? "," : "", shape[axis]);
    (void)snprintf(out.text + used, sizeof out.text - used, "%s]", axis < rank ? ",..." : "");
    return out;
}
