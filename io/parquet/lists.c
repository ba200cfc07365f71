#include "io/parquet/lists.h"

#include "base/error.h"

struct row_arrays {
    uint32_t ends[HR_VECTOR_ROWS];
    uint32_t inner_sizes[HR_VECTOR_ROWS];
    uint32_t level_ends[HR_VECTOR_ROWS];
    uint8_t is_null[HR_VECTOR_ROWS];
};

static struct row_arrays *rows_of(const struct hr_parquet_lists *lists)
{
    return (struct row_arrays *)lists->row_arrays->data;
}

void hr_parquet_lists_empty(struct hr_parquet_lists *lists)
{
    *lists = (struct hr_parquet_lists){.keeps_levels = lists->keeps_levels,
                                       .row_arrays = lists->row_arrays,
                                       .item_array = lists->item_array,
                                       .null_items = lists->null_items,
                                       .step_ends = lists->step_ends,
                                       .saved = lists->saved,
                                       .levels = lists->levels};
}

void hr_parquet_lists_close(struct hr_parquet_lists *lists)
{
    struct hr_buffer *buffers[] = {lists->row_arrays, lists->item_array, lists->null_items,
                                   lists->step_ends,  lists->saved,      lists->levels};
    for (size_t i = 0; i < HR_COUNT_OF(buffers); i++)
        hr_buffer_release(buffers[i]);
    *lists = (struct hr_parquet_lists){0};
}

/* ---- Levels ---- */

static void end_inner_list(struct hr_parquet_lists *lists)
{
    if (!lists->is_in_inner_list)
        return;
    uint32_t *common = &rows_of(lists)->inner_sizes[lists->rows - 1];
    uint32_t size = lists->items - lists->inner_start;
    *common = lists->has_inner_size && *common != size ? UINT32_MAX : size;
    lists->has_inner_size = true;
    lists->is_in_inner_list = false;
}

static void start_row(struct hr_parquet_lists *lists, bool is_null)
{
    lists->has_inner_size = false;
    rows_of(lists)->inner_sizes[lists->rows] = 0;
    rows_of(lists)->is_null[lists->rows++] = is_null;
}

/* False if the entry goes on in a list that it, or the entry before it, does not have. */
static bool add_entry(struct hr_parquet_lists *lists, const struct hr_parquet_leaf *leaf,
                      uint8_t repetition, uint8_t level)
{
    const uint8_t *element_levels = leaf->element_levels;
    uint8_t depth = leaf->depth;
    if (repetition && hr_min(level, lists->last_level) < element_levels[repetition - 1])
        return false;
    lists->last_level = level;
    if (repetition < depth)
        end_inner_list(lists);
    if (repetition == 0)
        start_row(lists, level + 1 < element_levels[0]);
    lists->steps += depth > 1 && repetition <= 1 && level >= element_levels[0];
    if (depth > 2 && repetition < depth && level >= element_levels[depth - 2]) {
        lists->is_in_inner_list = true;
        lists->inner_start = lists->items;
    }
    if (level >= element_levels[depth - 1]) {
        bool is_null = level < leaf->defined_level;
        if (is_null && !lists->has_null_items)
            memset(lists->null_items->data, false, lists->items);
        lists->has_null_items |= is_null;
        lists->null_items->data[lists->items++] = is_null;
    }
    if (lists->steps)
        ((uint32_t *)lists->step_ends->data)[lists->steps - 1] = lists->items;
    rows_of(lists)->ends[lists->rows - 1] = depth > 1 ? lists->steps : lists->items;
    return true;
}

/* Lists of tokens have no nulls and no depth, so only where rows start matters. */
static bool add_plain_lists(struct hr_parquet_lists *lists, const struct hr_parquet_leaf *leaf,
                            const uint8_t *next, const uint8_t *end)
{
    if (*next && lists->last_level < leaf->element_levels[0])
        return false;
    if (lists->has_null_items)
        memset(lists->null_items->data + lists->items, false, (size_t)(end - next));
    for (const uint8_t *row_end; next < end; next = row_end) {
        if (*next == 0)
            start_row(lists, false);
        row_end = memchr(next + 1, 0, (size_t)(end - next - 1));
        row_end = row_end ? row_end : end;
        lists->items += (uint32_t)(row_end - next);
        rows_of(lists)->ends[lists->rows - 1] = lists->items;
    }
    lists->last_level = (uint8_t)leaf->defined_level;
    return true;
}

static bool add_levels(struct hr_parquet_lists *lists, const struct hr_parquet_pages *pages,
                       uint32_t first, uint32_t end)
{
    const struct hr_parquet_leaf *leaf = pages->values.leaf;
    if (!pages->definitions && leaf->depth == 1)
        return add_plain_lists(lists, leaf, pages->repetitions + first, pages->repetitions + end);
    for (uint32_t i = first; i < end; i++) {
        uint8_t level = pages->definitions ? pages->definitions[i] : (uint8_t)leaf->defined_level;
        if (!add_entry(lists, leaf, pages->repetitions[i], level))
            return false;
    }
    return true;
}

/* Before add_levels() has counted the entries' rows. */
static void keep_levels(struct hr_parquet_lists *lists, const struct hr_parquet_pages *pages,
                        uint32_t first, uint32_t end)
{
    struct hr_table_levels *levels = (struct hr_table_levels *)lists->levels->data;
    for (uint32_t i = first, rows = lists->rows, count = lists->entries; i < end; i++) {
        levels[count++] = hr_parquet_levels_at(pages, i);
        rows += pages->repetitions[i] == 0;
        if (rows)
            rows_of(lists)->level_ends[rows - 1] = count;
    }
}

static enum hr_poll make_room(struct hr_parquet_lists *lists, const struct hr_table_call *call,
                              const struct hr_parquet_leaf *leaf, uint64_t entries)
{
    const struct {
        struct hr_buffer **buffer;
        uint64_t count, size;
    } arrays[] = {
        {&lists->item_array, lists->items, hr_type_size(leaf->item_type)},
        {&lists->null_items, lists->items, 1},
        {&lists->step_ends, lists->steps, leaf->depth > 1 ? sizeof(uint32_t) : 0},
        {&lists->levels, lists->entries, lists->keeps_levels ? sizeof(struct hr_table_levels) : 0}};
    enum hr_poll step = hr_table_reserve(call, &lists->row_arrays, sizeof(struct row_arrays), 0);
    for (size_t i = 0; step == HR_POLL_DONE && i < HR_COUNT_OF(arrays); i++)
        step =
            hr_table_reserve(call, arrays[i].buffer, (arrays[i].count + entries) * arrays[i].size,
                             arrays[i].count * arrays[i].size);
    return step;
}

enum hr_poll hr_parquet_lists_add(struct hr_parquet_lists *lists, const struct hr_table_call *call,
                                  struct hr_parquet_pages *pages, uint32_t first, uint32_t end)
{
    const struct hr_parquet_leaf *leaf = pages->values.leaf;
    if (first == end)
        return HR_POLL_DONE;
    if (lists->entries + (end - first) > HR_PARQUET_PAGE_ENTRIES_MAX)
        return hr_table_damage(call, "the row has more than the %d values that one may have",
                               HR_PARQUET_PAGE_ENTRIES_MAX);
    enum hr_poll step = make_room(lists, call, leaf, end - first);
    if (step != HR_POLL_DONE)
        return step;
    uint32_t known = lists->items;
    if (lists->keeps_levels)
        keep_levels(lists, pages, first, end);
    lists->entries += end - first;
    if (!add_levels(lists, pages, first, end))
        return hr_table_damage(call, "a page's levels go on in a list that has not begun");
    return hr_parquet_read_values(call, &pages->values, lists->items - known,
                                  lists->has_null_items ? lists->null_items->data + known : NULL,
                                  lists->item_array->data + known * hr_type_size(leaf->item_type));
}

/* ---- Rows that cross pages ---- */

enum hr_poll hr_parquet_lists_save(struct hr_parquet_lists *lists, const struct hr_table_call *call,
                                   const struct hr_parquet_leaf *leaf)
{
    if (leaf->item_type != HR_BYTES || lists->saved_items == lists->items)
        return HR_POLL_DONE;
    const struct hr_bytes *strings = (const struct hr_bytes *)lists->item_array->data;
    uint64_t size = lists->saved_bytes;
    for (uint32_t i = lists->saved_items; i < lists->items; i++)
        size += strings[i].size;
    if (size > UINT32_MAX)
        return hr_table_damage(call, "the row has more than the 4 GiB that one may have");
    enum hr_poll step = hr_table_reserve(call, &lists->saved, size, lists->saved_bytes);
    for (; step == HR_POLL_DONE && lists->saved_items < lists->items; lists->saved_items++) {
        struct hr_bytes string = strings[lists->saved_items];
        if (string.size)
            memcpy(lists->saved->data + lists->saved_bytes, string.data, string.size);
        lists->saved_bytes += string.size;
    }
    return step;
}

struct hr_vector hr_parquet_lists_finish(struct hr_parquet_lists *lists,
                                         const struct hr_parquet_leaf *leaf)
{
    end_inner_list(lists);
    struct hr_bytes *strings = (struct hr_bytes *)lists->item_array->data;
    for (uint64_t i = 0, offset = 0; i < lists->saved_items; offset += strings[i++].size)
        strings[i].data = lists->saved->data + offset;
    const struct row_arrays *rows = rows_of(lists);
    return (struct hr_vector){
        .count = lists->rows,
        .items = lists->item_array->data,
        .is_null = rows->is_null,
        .row_ends = rows->ends,
        .step_ends = leaf->depth > 1 ? (const uint32_t *)lists->step_ends->data : NULL,
        .inner_sizes = rows->inner_sizes,
        .null_items = lists->has_null_items ? lists->null_items->data : NULL,
        .levels = lists->keeps_levels ? (const void *)lists->levels->data : NULL,
        .level_ends = rows->level_ends};
}
