#include "io/arrow/rows.h"

#include <inttypes.h>

#include "io/arrow/levels.h"
#include "io/arrow/values.h"
#include "io/table/table_format.h"

/* Rows are chosen by their mean size, and cut back only if they take this many times as much. */
enum { OVERSHOOT_MAX = 4 };

static enum hr_poll read_validity(struct hr_arrow_slice *slice, struct hr_arrow_level *level,
                                  struct hr_arrow_selection *selection)
{
    const uint8_t *bits;
    enum hr_poll step =
        hr_arrow_slice_get_bits(slice, &level->buffers[HR_ARROW_VALIDITY], selection, &bits);
    if (step == HR_POLL_DONE)
        step = hr_arrow_slice_allow_nulls(slice, selection);
    const struct hr_arrow_selection own = *selection;
    for (uint32_t i = 0; step == HR_POLL_DONE && i < own.count; i++)
        own.is_null[i] |= !hr_arrow_bit(bits, &own, i);
    return step;
}

/* ---- Lists ---- */

/* The selected lists of one array. */
struct lists {
    const struct hr_arrow_array *array;
    const struct hr_arrow_selection *selection;
    const uint8_t *offsets;
    const uint8_t *sizes;
};

/* Its slots in the array below, unchecked. */
static struct hr_arrow_extent list_at(const struct lists *lists, uint32_t index)
{
    uint64_t slot = hr_arrow_slot(lists->selection, index);
    uint32_t width = lists->array->width;
    if (hr_arrow_is_null(lists->selection, index))
        return (struct hr_arrow_extent){0};
    if (lists->array->layout == HR_ARROW_FIXED_LIST)
        return (struct hr_arrow_extent){hr_multiply_saturating(lists->selection->low + slot, width),
                                        width};
    uint64_t start = hr_arrow_offset(lists->offsets, slot, width);
    return (struct hr_arrow_extent){
        start, lists->sizes ? hr_arrow_offset(lists->sizes, slot, width)
                            : hr_arrow_offset(lists->offsets, slot + 1, width) - start};
}

static enum hr_poll list_slots(struct hr_arrow_slice *slice, const struct lists *lists,
                               struct hr_arrow_selection *below)
{
    uint64_t *slots;
    enum hr_poll step = hr_arrow_slice_take(slice, below->count * sizeof *slots, &slots);
    if (step != HR_POLL_DONE)
        return step;
    below->slots = slots;
    for (uint32_t i = 0; i < lists->selection->count; i++) {
        struct hr_arrow_extent list = list_at(lists, i);
        for (uint64_t item = 0; item < list.size; item++)
            *slots++ = list.offset + item;
    }
    return HR_POLL_DONE;
}

/* Select the lists' elements, and note how many there are up to the end of each list. */
static enum hr_poll select_elements(struct hr_arrow_slice *slice, const struct lists *lists,
                                    uint64_t length, uint32_t *ends,
                                    struct hr_arrow_selection *below)
{
    uint64_t count = 0;
    bool is_one_run = true;
    *below = (struct hr_arrow_selection){0};
    for (uint32_t i = 0; i < lists->selection->count; i++) {
        struct hr_arrow_extent list = list_at(lists, i);
        if (hr_add_saturating(list.offset, list.size) > hr_min(length, INT64_MAX))
            return hr_table_damage(slice->call,
                                   "a list has %" PRId64 " elements from offset %" PRId64
                                   " of an Arrow array of %" PRIu64,
                                   (int64_t)list.size, (int64_t)list.offset, length);
        if (list.size) {
            is_one_run &= count == 0 || list.offset == below->high;
            below->low = count ? hr_min(below->low, list.offset) : list.offset;
            below->high = hr_max(below->high, list.offset + list.size);
        }
        if ((count += list.size) > HR_ARROW_ITEMS_MAX)
            return hr_table_damage(slice->call,
                                   "its lists have over %" PRIu64 " elements, the limit",
                                   HR_ARROW_ITEMS_MAX);
        ends[i] = (uint32_t)count;
    }
    below->count = (uint32_t)count;
    return is_one_run ? HR_POLL_DONE : list_slots(slice, lists, below);
}

static enum hr_poll enter_lists(struct hr_arrow_slice *slice, struct hr_arrow_level *level,
                                struct hr_arrow_selection *selection, uint32_t **ends)
{
    struct hr_arrow_selection above = *selection;
    struct lists lists = {.array = level->array, .selection = &above};
    enum hr_arrow_layout layout = level->array->layout;
    enum hr_poll step = hr_arrow_slice_take(slice, above.count * sizeof **ends, ends);
    if (step == HR_POLL_DONE && layout != HR_ARROW_FIXED_LIST)
        step = hr_arrow_slice_get_values(slice, level, HR_ARROW_VALUES, &above,
                                         layout == HR_ARROW_LIST, &lists.offsets);
    if (step == HR_POLL_DONE && layout == HR_ARROW_LIST_VIEW)
        step = hr_arrow_slice_get_values(slice, level, HR_ARROW_SIZES, &above, 0, &lists.sizes);
    return step == HR_POLL_DONE ? select_elements(slice, &lists, level[1].length, *ends, selection)
                                : step;
}

static uint32_t count_before(const uint32_t *ends, uint64_t index)
{
    return index ? ends[index - 1] : 0;
}

/* ends is of the innermost lists, which the vector's step_ends still count. */
static enum hr_poll measure_inner_lists(struct hr_arrow_slice *slice, const uint32_t *ends,
                                        struct hr_vector *vector)
{
    uint32_t *sizes;
    enum hr_poll step = hr_arrow_slice_take(slice, vector->count * sizeof *sizes, &sizes);
    if (step != HR_POLL_DONE)
        return step;
    vector->inner_sizes = sizes;
    uint32_t list = 0;
    for (uint64_t row = 0; row < vector->count; row++) {
        uint32_t end = count_before(vector->step_ends, vector->row_ends[row]);
        sizes[row] = list < end ? ends[list] - count_before(ends, list) : 0;
        for (; list < end; list++) {
            if (ends[list] - count_before(ends, list) != sizes[row])
                sizes[row] = UINT32_MAX;
        }
    }
    return HR_POLL_DONE;
}

/* A vector has only the ends of its rows and steps, so deeper lists are folded into the steps. */
static enum hr_poll fold_lists(struct hr_arrow_slice *slice, const uint32_t *ends,
                               bool is_innermost, struct hr_vector *vector)
{
    enum hr_poll step = is_innermost ? measure_inner_lists(slice, ends, vector) : HR_POLL_DONE;
    uint32_t *step_ends = (uint32_t *)vector->step_ends;
    for (uint32_t i = 0; i < vector->row_ends[vector->count - 1]; i++)
        step_ends[i] = count_before(ends, step_ends[i]);
    return step;
}

/* ---- The walk ---- */

static enum hr_poll walk(struct hr_arrow_slice *slice, struct hr_vector *vector)
{
    struct hr_arrow_selection selection = {(uint32_t)vector->count, vector->first,
                                           .high = vector->first + vector->count};
    struct hr_arrow_level *level = slice->buffers->levels;
    struct hr_arrow_level *last = level + slice->buffers->level_count - 1;
    struct hr_arrow_levels levels = {.is_kept = slice->column->levels_slot != 0};
    enum hr_poll step = hr_arrow_levels_start(&levels, slice, &selection);
    for (unsigned depth = 0; step == HR_POLL_DONE && level <= last; level++) {
        if (selection.high > level->length)
            return hr_table_damage(slice->call, "an Arrow array is shorter than its struct");
        if (level->has_nulls)
            step = read_validity(slice, level, &selection);
        if (step == HR_POLL_DONE && level < last)
            hr_arrow_levels_pass(&levels, &selection);
        if (step != HR_POLL_DONE || !hr_arrow_is_list(level->array->layout))
            continue;
        uint32_t *ends;
        vector->is_null = depth ? vector->is_null : selection.is_null;
        if ((step = enter_lists(slice, level, &selection, &ends)) != HR_POLL_DONE ||
            (step = hr_arrow_levels_enter(&levels, slice, ends, &selection)) != HR_POLL_DONE)
            return step;
        if (++depth == 1)
            vector->row_ends = ends;
        else if (depth == 2)
            vector->step_ends = ends;
        else
            step = fold_lists(slice, ends, depth == slice->column->depth, vector);
    }
    if (step == HR_POLL_DONE)
        step = hr_arrow_read_values(slice, last, &selection, &vector->items);
    *(vector->row_ends ? &vector->null_items : &vector->is_null) = selection.is_null;
    return step == HR_POLL_DONE ? hr_arrow_levels_finish(&levels, slice, &selection, vector) : step;
}

enum hr_poll hr_arrow_rows_read(struct hr_arrow_rows *rows, const struct hr_table_call *call,
                                const struct hr_table_column *column,
                                const struct hr_arrow_entries *entries, struct hr_arrow_extent left,
                                struct hr_vector *vector)
{
    uint64_t batch_rows = rows->buffers.batch.rows;
    if (!rows->count)
        rows->count = hr_clamp(call->ahead_bytes / (rows->buffers.decoded_bytes / batch_rows + 1),
                               1, HR_VECTOR_ROWS);
    enum hr_poll step = HR_POLL_MOVED;
    while (step == HR_POLL_MOVED) {
        uint64_t count = hr_min(rows->count, left.size);
        uint64_t bytes_max = count > 1 ? OVERSHOOT_MAX * call->ahead_bytes : UINT64_MAX;
        struct hr_arrow_slice slice = {call,    &rows->buffers, column,
                                       entries, bytes_max,      .scratch = &rows->scratch};
        *vector = (struct hr_vector){.first = left.offset, .count = count};
        step = walk(&slice, vector);
        if (slice.excess_bytes) {
            rows->count = hr_max(count * call->ahead_bytes / slice.excess_bytes, 1);
        } else if (step == HR_POLL_DAMAGE && count > 1) {
            rows->count = count / 2;
            step = HR_POLL_MOVED;
        }
    }
    if (step == HR_POLL_DONE || step == HR_POLL_DAMAGE)
        rows->count = 0;
    return step;
}

void hr_arrow_rows_close(struct hr_arrow_rows *rows)
{
    hr_arrow_buffers_close(&rows->buffers);
    hr_buffer_release(rows->scratch);
    *rows = (struct hr_arrow_rows){0};
}
