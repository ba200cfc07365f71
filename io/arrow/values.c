#include "io/arrow/values.h"

#include <inttypes.h>

#include "io/table/decimal.h"

/* A string of up to 12 bytes lies in its view, from where the prefix does. */
struct view {
    uint32_t size;
    uint8_t prefix[4];
    uint32_t part;
    uint32_t offset;
};

enum { INLINE_BYTES_MAX = 12 };

/* What the reader of one layout works with. */
struct task {
    struct hr_arrow_slice *slice;
    struct hr_arrow_level *level;
    struct hr_arrow_selection *selection;
    const uint8_t *stored; /* The values, from the selection's low on. */
    void *out;
};

/* A constant size lets the compiler move the item without a call. */
static inline void copy_item(uint8_t *out, const uint8_t *item, size_t size)
{
    if (size == 8)
        memcpy(out, item, 8);
    else if (size == 4)
        memcpy(out, item, 4);
    else if (size == 2)
        memcpy(out, item, 2);
    else
        *out = *item;
}

static const uint8_t zeros[sizeof(uint64_t)];

static enum hr_poll read_numbers(struct task task)
{
    size_t width = task.level->array->width;
    struct hr_arrow_selection selection = *task.selection;
    for (uint32_t i = 0; i < selection.count; i++) {
        const uint8_t *item = task.stored + hr_arrow_slot(&selection, i) * width;
        copy_item((uint8_t *)task.out + i * width, hr_arrow_is_null(&selection, i) ? zeros : item,
                  width);
    }
    return HR_POLL_DONE;
}

static enum hr_poll read_bools(struct task task)
{
    uint8_t *out = task.out;
    struct hr_arrow_selection selection = *task.selection;
    for (uint32_t i = 0; i < selection.count; i++)
        out[i] = hr_arrow_bit(task.stored, &selection, i) && !hr_arrow_is_null(&selection, i);
    return HR_POLL_DONE;
}

static enum hr_poll read_decimals(struct task task)
{
    const struct hr_arrow_array *array = task.level->array;
    uint64_t *out = task.out;
    for (uint32_t i = 0; i < task.selection->count; i++) {
        struct hr_bytes stored = {task.stored + hr_arrow_slot(task.selection, i) * array->width,
                                  array->width};
        out[i] = 0;
        if (!hr_arrow_is_null(task.selection, i) &&
            !hr_decimal_convert(stored, false, array->scale, &out[i]))
            return hr_table_damage(task.slice->call, "a value does not fit in 64 bits");
    }
    return HR_POLL_DONE;
}

static enum hr_poll read_nulls(struct task task)
{
    enum hr_poll step = hr_arrow_slice_allow_nulls(task.slice, task.selection);
    if (step == HR_POLL_DONE) {
        memset(task.selection->is_null, true, task.selection->count);
        memset(task.out, 0, task.selection->count * hr_type_size(task.slice->column->type));
    }
    return step;
}

/* ---- Strings ---- */

static enum hr_poll read_fixed_strings(struct task task)
{
    struct hr_bytes *out = task.out;
    size_t width = task.level->array->width;
    for (uint32_t i = 0; i < task.selection->count; i++)
        out[i] = (struct hr_bytes){task.stored + hr_arrow_slot(task.selection, i) * width,
                                   hr_arrow_is_null(task.selection, i) ? 0 : width};
    return HR_POLL_DONE;
}

/* Fetch from the lowest start to the highest end. With no strings, those are the wrong way round.
 */
static enum hr_poll get_strings(struct task task, uint64_t low, uint64_t high, const uint8_t **text)
{
    struct hr_arrow_extent wanted = {hr_min(low, high), high - hr_min(low, high)};
    return hr_arrow_slice_get(task.slice, &task.level->buffers[HR_ARROW_STRINGS], wanted, text);
}

static enum hr_poll read_strings(struct task task)
{
    struct hr_arrow_selection selection = *task.selection;
    uint32_t width = task.level->array->width;
    uint64_t size = task.level->buffers[HR_ARROW_STRINGS].size;
    uint64_t low = UINT64_MAX;
    uint64_t high = 0;
    for (uint32_t i = 0; i < selection.count; i++) {
        if (hr_arrow_is_null(&selection, i))
            continue;
        uint64_t start = hr_arrow_offset(task.stored, hr_arrow_slot(&selection, i), width);
        uint64_t end = hr_arrow_offset(task.stored, hr_arrow_slot(&selection, i) + 1, width);
        if (start > end || end > size)
            return hr_table_damage(task.slice->call,
                                   "a string lies from offset %" PRId64 " to %" PRId64
                                   " of an Arrow buffer of %" PRIu64 " bytes",
                                   (int64_t)start, (int64_t)end, size);
        low = hr_min(low, start);
        high = hr_max(high, end);
    }
    const uint8_t *text;
    enum hr_poll step = get_strings(task, low, high, &text);
    struct hr_bytes *out = task.out;
    for (uint32_t i = 0; step == HR_POLL_DONE && i < selection.count; i++) {
        uint64_t start = hr_arrow_offset(task.stored, hr_arrow_slot(&selection, i), width);
        uint64_t end = hr_arrow_offset(task.stored, hr_arrow_slot(&selection, i) + 1, width);
        out[i] = hr_arrow_is_null(&selection, i)
                     ? (struct hr_bytes){text, 0}
                     : (struct hr_bytes){text + (start - low), end - start};
    }
    return step;
}

/* Where in the buffer a long string starts. UINT64_MAX if it does not lie within one of its parts.
 */
static uint64_t find_viewed(struct task task, const uint8_t *stored)
{
    const struct hr_arrow_buffer *buffer = &task.level->buffers[HR_ARROW_STRINGS];
    struct view view;
    memcpy(&view, stored, sizeof view);
    if (view.part >= buffer->part_count)
        return UINT64_MAX;
    struct hr_arrow_extent part = hr_arrow_buffer_part(task.slice->buffers, buffer, view.part);
    return (uint64_t)view.offset + view.size <= part.size ? part.offset + view.offset : UINT64_MAX;
}

static enum hr_poll read_views(struct task task)
{
    struct hr_arrow_selection selection = *task.selection;
    struct hr_bytes *out = task.out;
    uint64_t low = UINT64_MAX;
    uint64_t high = 0;
    for (uint32_t i = 0; i < selection.count; i++) {
        const uint8_t *view = task.stored + hr_arrow_slot(&selection, i) * sizeof(struct view);
        out[i] = (struct hr_bytes){view + offsetof(struct view, prefix),
                                   hr_arrow_is_null(&selection, i) ? 0 : hr_load32(view)};
        if (out[i].size <= INLINE_BYTES_MAX)
            continue;
        uint64_t start = find_viewed(task, view);
        if (start == UINT64_MAX)
            return hr_table_damage(task.slice->call,
                                   "a string's view points outside of its buffers");
        low = hr_min(low, start);
        high = hr_max(high, start + out[i].size);
    }
    const uint8_t *text;
    enum hr_poll step = get_strings(task, low, high, &text);
    for (uint32_t i = 0; step == HR_POLL_DONE && high && i < selection.count; i++) {
        if (out[i].size > INLINE_BYTES_MAX)
            out[i].data =
                text + (find_viewed(task, out[i].data - offsetof(struct view, prefix)) - low);
    }
    return step;
}

/* ---- Dictionaries ---- */

static uint64_t index_at(const struct hr_arrow_array *array, const uint8_t *stored, uint64_t slot)
{
    uint64_t index = 0;
    copy_item((uint8_t *)&index, stored + slot * array->width, array->width);
    unsigned spare_bits = 64 - 8 * array->width;
    return array->is_signed ? (uint64_t)((int64_t)(index << spare_bits) >> spare_bits) : index;
}

static enum hr_poll read_indexes(struct task task)
{
    const struct hr_arrow_entries entries = *task.slice->entries;
    enum hr_poll step =
        entries.is_null ? hr_arrow_slice_allow_nulls(task.slice, task.selection) : HR_POLL_DONE;
    struct hr_arrow_selection selection = *task.selection;
    enum hr_type type = task.slice->column->type;
    size_t size = hr_type_size(type);
    for (uint32_t i = 0; step == HR_POLL_DONE && i < selection.count; i++) {
        uint64_t index = index_at(task.level->array, task.stored, hr_arrow_slot(&selection, i));
        bool is_null = hr_arrow_is_null(&selection, i);
        if (!is_null && index >= entries.count)
            return hr_table_damage(task.slice->call,
                                   "the index %" PRId64 " is outside of a dictionary of %" PRIu64
                                   " values",
                                   (int64_t)index, entries.count);
        if (!is_null && entries.is_null)
            selection.is_null[i] = entries.is_null[index];
        if (type != HR_BYTES) {
            copy_item((uint8_t *)task.out + i * size,
                      is_null ? zeros : entries.items + index * size, size);
        } else if (is_null) {
            ((struct hr_bytes *)task.out)[i] = (struct hr_bytes){zeros, 0};
        } else {
            struct hr_arrow_extent string = ((const struct hr_arrow_extent *)entries.items)[index];
            ((struct hr_bytes *)task.out)[i] =
                (struct hr_bytes){entries.text + string.offset, string.size};
        }
    }
    return step;
}

enum hr_poll hr_arrow_read_values(struct hr_arrow_slice *slice, struct hr_arrow_level *level,
                                  struct hr_arrow_selection *selection, const void **items)
{
    static enum hr_poll (*const readers[])(struct task) = {
        [HR_ARROW_NULL] = read_nulls,     [HR_ARROW_BOOL] = read_bools,
        [HR_ARROW_NUMBER] = read_numbers, [HR_ARROW_DECIMAL] = read_decimals,
        [HR_ARROW_VIEW] = read_views,     [HR_ARROW_FIXED_BINARY] = read_fixed_strings,
        [HR_ARROW_BINARY] = read_strings, [HR_ARROW_DICTIONARY] = read_indexes};
    enum hr_arrow_layout layout = level->array->layout;
    struct task task = {.slice = slice, .level = level, .selection = selection};
    enum hr_poll step = layout == HR_ARROW_BOOL
                            ? hr_arrow_slice_get_bits(slice, &level->buffers[HR_ARROW_VALUES],
                                                      selection, &task.stored)
                            : hr_arrow_slice_get_values(slice, level, HR_ARROW_VALUES, selection,
                                                        layout == HR_ARROW_BINARY, &task.stored);
    *items = task.stored;
    if (step != HR_POLL_DONE ||
        (layout == HR_ARROW_NUMBER && !selection->slots && !selection->is_null))
        return step;
    step =
        hr_arrow_slice_take(slice, selection->count * hr_type_size(slice->column->type), &task.out);
    *items = task.out;
    return step == HR_POLL_DONE ? readers[layout](task) : step;
}
