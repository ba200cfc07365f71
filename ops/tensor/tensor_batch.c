#include "ops/tensor/tensor_batch.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/tensor/pad.h"

/* One component of the elements of one batch. */
struct rows {
    const struct hr_tensor *elements;
    size_t component;
    size_t component_count;
    size_t first; /* The element of row 0. */
    size_t count;
};

static const struct hr_tensor *row_at(const struct rows *rows, size_t row)
{
    return &rows->elements[(rows->first + row) * rows->component_count + rows->component];
}

static enum hr_status check_padding(const struct hr_padding *padding, struct hr_error *error)
{
    if (!padding)
        return hr_fail(error, HR_INVALID, "padding is NULL");
    if (!hr_type_size(padding->type))
        return hr_fail(error, HR_INVALID, "the padding's type is not an hr_type");
    if (padding->rank == UINT32_MAX)
        return hr_fail(error, HR_INVALID, "the padding's rank leaves no room for the rows");
    for (uint32_t axis = 0; padding->shape && axis < padding->rank; axis++) {
        if (padding->shape[axis] < -1)
            return hr_fail(error, HR_INVALID, "the padded shape %s has a dimension below -1",
                           hr_format_shape(padding->shape, padding->rank).text);
    }
    const struct hr_tensor *value = padding->value;
    if (!value)
        return HR_OK;
    const char *fault = hr_tensor_fault(value);
    if (fault)
        return hr_fail(error, HR_INVALID, "the pad value %s", fault);
    if (value->type != padding->type || value->rank != 0)
        return hr_fail(error, HR_INVALID, "the pad value is %s%s, but must be a scalar of %s",
                       hr_type_name(value->type), hr_format_shape(value->shape, value->rank).text,
                       hr_type_name(padding->type));
    return HR_OK;
}

static enum hr_status check_row(const struct rows *rows, size_t row, struct hr_error *error)
{
    const char *fault = hr_tensor_fault(row_at(rows, row));
    return fault ? hr_fail(error, HR_INVALID, "element %zu %s", rows->first + row, fault) : HR_OK;
}

static enum hr_status check_row_suits(const struct rows *rows, size_t row,
                                      const struct hr_padding *padding, struct hr_error *error)
{
    enum hr_status status = check_row(rows, row, error);
    const struct hr_tensor *element = row_at(rows, row);
    if (status != HR_OK || (element->type == padding->type && element->rank == padding->rank))
        return status;
    return hr_fail(error, HR_INVALID, "element %zu is %s%s, but must be %s of rank %" PRIu32,
                   rows->first + row, hr_type_name(element->type),
                   hr_format_shape(element->shape, element->rank).text, hr_type_name(padding->type),
                   padding->rank);
}

static enum hr_status check_rows_suit(const struct rows *rows, const struct hr_padding *padding,
                                      struct hr_error *error)
{
    enum hr_status status = HR_OK;
    for (size_t row = 0; status == HR_OK && row < rows->count; row++)
        status = check_row_suits(rows, row, padding, error);
    return status;
}

/* Find the shape of one row of the batch. */
static enum hr_status measure(const struct rows *rows, const struct hr_padding *padding,
                              int64_t *shape, struct hr_error *error)
{
    for (uint32_t axis = 0; axis < padding->rank; axis++) {
        bool fixed = padding->shape && padding->shape[axis] != -1;
        shape[axis] = fixed ? padding->shape[axis] : 0;
        for (size_t row = 0; row < rows->count; row++) {
            const struct hr_tensor *element = row_at(rows, row);
            if (element->shape[axis] <= shape[axis])
                continue;
            if (fixed)
                return hr_fail(error, HR_MISMATCH,
                               "element %zu has shape %s, which does not fit the padded shape %s; "
                               "a dimension of -1 would grow to fit",
                               rows->first + row,
                               hr_format_shape(element->shape, element->rank).text,
                               hr_format_shape(padding->shape, padding->rank).text);
            shape[axis] = element->shape[axis];
        }
    }
    return HR_OK;
}

static uint64_t string_bytes(const struct rows *rows, const struct hr_padding *padding)
{
    uint64_t bytes = padding->value ? hr_tensor_string_bytes(padding->value) : 0;
    for (size_t row = 0; row < rows->count; row++)
        bytes = hr_add_saturating(bytes, hr_tensor_string_bytes(row_at(rows, row)));
    return bytes;
}

static void fill(struct hr_tensor *batch, uint8_t *strings, const struct rows *rows,
                 const struct hr_padding *padding)
{
    struct hr_padded_row padded = {.item_size = hr_type_size(batch->type),
                                   .rank = padding->rank,
                                   .shape = batch->shape + 1,
                                   .value = padding->value ? padding->value->data : NULL};
    /* All padded items share one copy of the pad string. */
    struct hr_bytes pad_string = {0};
    if (batch->type == HR_BYTES) {
        if (padded.value)
            pad_string = *(const struct hr_bytes *)padded.value;
        hr_tensor_keep_string(&pad_string, &strings);
        padded.value = &pad_string;
    }

    size_t items = hr_tensor_items(batch);
    size_t row_bytes = items ? items / rows->count * padded.item_size : 0;
    for (size_t row = 0; row < rows->count; row++) {
        const struct hr_tensor *element = row_at(rows, row);
        hr_pad_copy((uint8_t *)batch->data + row * row_bytes, &padded, element->data,
                    element->shape);
    }
    struct hr_bytes *batch_strings = batch->data;
    for (size_t i = 0; batch->type == HR_BYTES && i < items; i++) {
        if (batch_strings[i].data != pad_string.data || batch_strings[i].size != pad_string.size)
            hr_tensor_keep_string(&batch_strings[i], &strings);
    }
}

/* The padding and the rows have been checked. */
static enum hr_status build(const struct rows *rows, const struct hr_padding *padding,
                            struct hr_tensor **batch, struct hr_error *error)
{
    int64_t *shape = malloc(((size_t)padding->rank + 1) * sizeof *shape);
    if (!shape)
        return hr_fail_no_memory(error);
    shape[0] = (int64_t)rows->count;
    struct hr_tensor like = {padding->type, padding->rank + 1, shape, NULL};
    uint8_t *strings;
    enum hr_status status = measure(rows, padding, shape + 1, error);
    if (status == HR_OK)
        status = hr_tensor_allocate(&like, string_bytes(rows, padding), batch, &strings, error);
    if (status == HR_OK)
        fill(*batch, strings, rows, padding);
    free(shape);
    return status;
}

static enum hr_status pad_rows(const struct rows *rows, const struct hr_padding *padding,
                               struct hr_tensor **batch, struct hr_error *error)
{
    enum hr_status status = check_rows_suit(rows, padding, error);
    return status == HR_OK ? build(rows, padding, batch, error) : status;
}

static enum hr_status stack_rows(const struct rows *rows, struct hr_tensor **batch,
                                 struct hr_error *error)
{
    enum hr_status status = check_row(rows, 0, error);
    if (status != HR_OK)
        return status;
    const struct hr_tensor *first = row_at(rows, 0);
    struct hr_padding none = {first->type, first->rank, first->shape, NULL};
    status = check_rows_suit(rows, &none, error);
    for (size_t row = 1; status == HR_OK && first->rank && row < rows->count; row++) {
        const int64_t *shape = row_at(rows, row)->shape;
        if (memcmp(shape, first->shape, first->rank * sizeof *shape) != 0)
            status = hr_fail(error, HR_INVALID,
                             "element %zu has shape %s, but element %zu of the same batch has %s; "
                             "a padded batch takes unequal shapes",
                             rows->first + row, hr_format_shape(shape, first->rank).text,
                             rows->first, hr_format_shape(first->shape, first->rank).text);
    }
    return status == HR_OK ? build(rows, &none, batch, error) : status;
}

/* Also clears the batch, so that it is NULL after any failure. */
static enum hr_status check_arguments(const struct hr_tensor *elements, size_t count,
                                      size_t component_count, struct hr_tensor **batch,
                                      struct hr_error *error)
{
    if (!batch)
        return hr_fail(error, HR_INVALID, "batch is NULL");
    if (component_count == 0 || component_count > PTRDIFF_MAX / sizeof *elements)
        return hr_fail(error, HR_INVALID, "an element cannot have %zu components", component_count);
    for (size_t component = 0; component < component_count; component++)
        batch[component] = NULL;
    if (count && !elements)
        return hr_fail(error, HR_INVALID, "elements is NULL, but count is %zu", count);
    if (count > PTRDIFF_MAX / sizeof *elements / component_count)
        return hr_fail(error, HR_INVALID, "the size of %zu elements overflows", count);
    return HR_OK;
}

enum hr_status hr_tensor_batch(const struct hr_tensor *elements, size_t count,
                               struct hr_tensor **batch, struct hr_error *error)
{
    enum hr_status status = check_arguments(elements, count, 1, batch, error);
    if (status != HR_OK)
        return status;
    if (count == 0)
        return hr_fail(error, HR_INVALID, "a batch of no elements has no type or shape");
    struct rows rows = {.elements = elements, .component_count = 1, .count = count};
    return stack_rows(&rows, batch, error);
}

enum hr_status hr_tensor_padded_batch(const struct hr_tensor *elements, size_t count,
                                      const struct hr_padding *padding, struct hr_tensor **batch,
                                      struct hr_error *error)
{
    enum hr_status status = check_arguments(elements, count, 1, batch, error);
    if (status == HR_OK)
        status = check_padding(padding, error);
    struct rows rows = {.elements = elements, .component_count = 1, .count = count};
    return status == HR_OK ? pad_rows(&rows, padding, batch, error) : status;
}

static enum hr_status blame(const struct rows *rows, enum hr_status status, struct hr_error *error)
{
    if (rows->component_count > 1)
        hr_error_append(error, " (in component %zu)", rows->component);
    return status;
}

/* The first element stands for all, so that wrong paddings are refused even if it is dropped. */
static enum hr_status check_batching(const struct hr_batching *batching,
                                     const struct hr_tensor *elements, size_t count,
                                     struct hr_error *error)
{
    if (batching->batch_size <= 0)
        return hr_fail(error, HR_INVALID, "batch_size is %" PRId64 ", but must be at least 1",
                       batching->batch_size);
    struct rows rows = {
        .elements = elements, .component_count = batching->component_count, .count = count > 0};
    for (; batching->paddings && rows.component < rows.component_count; rows.component++) {
        const struct hr_padding *padding = &batching->paddings[rows.component];
        enum hr_status status = check_padding(padding, error);
        if (status == HR_OK)
            status = check_rows_suit(&rows, padding, error);
        if (status != HR_OK)
            return blame(&rows, status, error);
    }
    return HR_OK;
}

static enum hr_status build_components(struct rows rows, const struct hr_padding *paddings,
                                       struct hr_tensor **batch, struct hr_error *error)
{
    for (; rows.component < rows.component_count; rows.component++) {
        struct hr_tensor **out = &batch[rows.component];
        enum hr_status status = paddings ? pad_rows(&rows, &paddings[rows.component], out, error)
                                         : stack_rows(&rows, out, error);
        if (status == HR_OK)
            continue;
        for (size_t made = 0; made < rows.component; made++) {
            hr_tensor_free(batch[made]);
            batch[made] = NULL;
        }
        return blame(&rows, status, error);
    }
    return HR_OK;
}

enum hr_status hr_tensor_next_batch(const struct hr_batching *batching,
                                    const struct hr_tensor *elements, size_t count,
                                    size_t *position, struct hr_tensor **batch,
                                    struct hr_error *error)
{
    if (!batching)
        return hr_fail(error, HR_INVALID, "batching is NULL");
    enum hr_status status =
        check_arguments(elements, count, batching->component_count, batch, error);
    if (status == HR_OK)
        status = check_batching(batching, elements, count, error);
    if (status != HR_OK)
        return status;
    if (!position)
        return hr_fail(error, HR_INVALID, "position is NULL");
    if (*position > count)
        return hr_fail(error, HR_INVALID, "position is %zu, but there are only %zu elements",
                       *position, count);

    uint64_t batch_size = (uint64_t)batching->batch_size;
    struct rows rows = {.elements = elements,
                        .component_count = batching->component_count,
                        .first = *position,
                        .count = hr_min(count - *position, batch_size)};
    if (rows.count == 0 || (batching->drop_remainder && rows.count < batch_size))
        return HR_END;
    status = build_components(rows, batching->paddings, batch, error);
    if (status != HR_NO_MEMORY)
        *position += rows.count;
    return status;
}
