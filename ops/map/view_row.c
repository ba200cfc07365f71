/*
 * A table's row as a map is shown it. The row holds the leaves of the schema side by side, and
 * their levels say how to put the structs and lists around them together again.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/table_row.h"
#include "base/text.h"
#include "base/utf8.h"
#include "ops/map/view.h"
#include "ops/tensor/convert.h"

enum { SHOWN_NAME_BYTES = 100, UINT64_DIGITS = 20 };

/* One column of the row, and how far it has been taken. */
struct cursor {
    const struct hr_table_column *column;
    const struct hr_table_levels *next, *end;
    struct hr_table_levels only; /* For a column that is not nested, and so has none in the row. */
    uint8_t item_level;          /* An entry that is defined so far has an item, even if null. */
    const uint8_t *items;
    uint32_t items_left;
    struct hr_bytes string; /* The item, if it is a string outside lists. */
};

/* A node of the schema, and the columns under it. */
struct branch {
    struct cursor *first, *end;
    uint32_t index;  /* In their nodes. */
    uint32_t depth;  /* The lists above it. */
    size_t name_end; /* Where in their names that of a field in it would start. */
};

static const struct hr_table_node *node_of(const struct cursor *cursor, uint32_t index)
{
    static const struct hr_table_node plain = {.kind = HR_NODE_LEAF, .defined_level = 1};
    return cursor->column->node_count ? &cursor->column->nodes[index] : &plain;
}

static bool refuse(const struct hr_viewer *viewer, const struct hr_table_column *column,
                   enum hr_status status, const char *content)
{
    char name[SHOWN_NAME_BYTES];
    hr_escape(name, sizeof name, column->name.data, column->name.size);
    hr_error_set(viewer->error, status,
                 "column \"%s\" holds %s, which a map cannot be shown; to leave it out, name the "
                 "columns that the map needs in map_input",
                 name, content);
    return false;
}

static bool blame_levels(const struct hr_viewer *viewer, const struct cursor *cursor)
{
    return refuse(viewer, cursor->column, HR_DAMAGED,
                  "lists or nulls that do not match those of the columns beside it");
}

/* ---- Leaves ---- */

static bool show_digits(const struct hr_viewer *viewer, uint64_t number, struct hr_value *value)
{
    char *digits = hr_view_take(viewer, UINT64_DIGITS + 1);
    if (!digits)
        return false;
    int size = snprintf(digits, UINT64_DIGITS + 1, "%" PRIu64, number);
    value->kind = HR_VALUE_DIGITS;
    value->bytes = (struct hr_bytes){(const uint8_t *)digits, (size_t)size};
    return true;
}

static bool show_item(const struct hr_viewer *viewer, const struct hr_table_column *column,
                      const uint8_t *item, struct hr_value *value)
{
    size_t size = hr_type_size(column->type);
    value->format = column->format;
    if (column->type == HR_BYTES) {
        value->kind = column->is_text ? HR_VALUE_TEXT : HR_VALUE_BYTES;
        value->bytes = *(const struct hr_bytes *)item;
        return !column->is_text || !hr_utf8_find_invalid(value->bytes, hr_cpu_level()) ||
               refuse(viewer, column, HR_MISMATCH, "text that is not UTF-8");
    }
    if (hr_type_is_float(column->type)) {
        value->kind = HR_VALUE_REAL;
        value->real = hr_load_float(column->type, item);
        return true;
    }
    uint64_t bits = 0;
    memcpy(&bits, item, size);
    if (column->type == HR_UINT64 && bits > INT64_MAX)
        return show_digits(viewer, bits, value);
    unsigned spare_bits = column->type <= HR_INT64 ? 64 - 8 * (unsigned)size : 0;
    value->kind = column->type == HR_BOOL ? HR_VALUE_BOOL : HR_VALUE_INTEGER;
    value->integer = (int64_t)(bits << spare_bits) >> spare_bits;
    return true;
}

/* Pass an entry that is known to be there. *item is set if it has one. False if that is missing. */
static bool take_entry(struct cursor *cursor, const uint8_t **item)
{
    if (cursor->next++->definition < cursor->item_level)
        return true;
    if (!cursor->items_left)
        return false;
    *item = cursor->items;
    cursor->items += hr_type_size(cursor->column->type);
    cursor->items_left--;
    return true;
}

/* ---- Structs and lists. The schema bounds the depth. ---- */

static bool show_node(const struct hr_viewer *viewer, struct branch branch, struct hr_value *value);

/* The branch's index is that of the fields. */
static bool show_fields(const struct hr_viewer *viewer, struct branch fields,
                        struct hr_value *object)
{
    object->kind = HR_VALUE_OBJECT;
    for (struct branch field = fields; field.first < fields.end; field.first = field.end) {
        const struct hr_table_column *column = field.first->column;
        const struct hr_table_node *node = node_of(field.first, field.index);
        field.end = field.first + 1;
        while (column->node_count && field.end < fields.end && field.end->column->node_count &&
               node_of(field.end, field.index)->number == node->number)
            field.end++;
        struct hr_bytes name = {column->name.data + fields.name_end,
                                column->node_count ? node->name_bytes : column->name.size};
        field.name_end = fields.name_end + name.size + 1;
        struct hr_value *value = hr_view_append(viewer, object, name);
        if (!value || !show_node(viewer, field, value))
            return false;
    }
    return true;
}

/* The list has an element. The branch is that of its elements. */
static bool show_elements(const struct hr_viewer *viewer, struct branch elements,
                          struct hr_value *list)
{
    const struct cursor *lead = elements.first;
    list->count = 1;
    for (const struct hr_table_levels *entry = lead->next + 1;
         entry < lead->end && entry->repetition >= elements.depth; entry++)
        list->count += entry->repetition == elements.depth;
    struct hr_value *items = hr_view_take(viewer, list->count * sizeof *items);
    list->items = items;
    for (uint32_t i = 0; items && i < list->count; i++) {
        items[i] = (struct hr_value){0};
        if (!show_node(viewer, elements, &items[i]))
            return false;
    }
    return items != NULL;
}

static bool show_node(const struct hr_viewer *viewer, struct branch branch, struct hr_value *value)
{
    const struct hr_table_node *node = node_of(branch.first, branch.index);
    bool is_list = node->kind == HR_NODE_LIST || node->kind == HR_NODE_MAP;
    uint8_t full_level = node->defined_level + is_list;
    uint8_t level = 0;
    for (const struct cursor *cursor = branch.first; cursor < branch.end; cursor++) {
        if (cursor->next == cursor->end || cursor->next->repetition > branch.depth)
            return blame_levels(viewer, cursor);
        uint8_t own = (uint8_t)hr_min(cursor->next->definition, full_level);
        if (cursor > branch.first && own != level)
            return blame_levels(viewer, cursor);
        level = own;
    }
    if (is_list && level >= node->defined_level) {
        value->kind = HR_VALUE_LIST;
        value->format = node->kind == HR_NODE_MAP ? "+m" : NULL;
    }
    if (level == full_level && node->kind != HR_NODE_LEAF) {
        branch.index++;
        branch.depth += is_list;
        return (is_list ? show_elements : show_fields)(viewer, branch, value);
    }
    const uint8_t *item = NULL;
    for (struct cursor *cursor = branch.first; cursor < branch.end; cursor++) {
        if (!take_entry(cursor, &item))
            return blame_levels(viewer, cursor);
    }
    return level < full_level || !item || show_item(viewer, branch.first->column, item, value);
}

/* ---- The row ---- */

static bool start_cursor(const struct hr_viewer *viewer, const uint8_t *row,
                         const struct hr_table_column *column, struct cursor *cursor)
{
    if (column->unreadable)
        return refuse(viewer, column, HR_UNSUPPORTED, column->unreadable);
    if (!column->slot || (column->node_count > 1 && !column->levels_slot))
        return refuse(viewer, column, HR_INVALID, "values that were not read");
    *cursor = (struct cursor){.column = column, .items = row + column->slot, .items_left = 1};
    for (const struct hr_table_node *node = column->nodes;
         column->node_count && node < column->nodes + column->node_count; node++) {
        if (node->kind == HR_NODE_DICTIONARY)
            return refuse(viewer, column, HR_UNSUPPORTED, "a dictionary of structs");
        if (node->kind == HR_NODE_LIST || node->kind == HR_NODE_MAP)
            cursor->item_level = node->defined_level + 1;
    }
    bool is_null = hr_table_row_is_null(row, column->null_bit);
    cursor->only.definition = is_null ? 0 : UINT8_MAX;
    struct hr_bytes levels = {(const uint8_t *)&cursor->only, sizeof cursor->only};
    if (column->levels_slot)
        levels = hr_table_row_span(row, column->levels_slot);
    cursor->next = (const struct hr_table_levels *)levels.data;
    cursor->end = (const struct hr_table_levels *)(levels.data + levels.size);
    if (column->depth) {
        const struct hr_nested *nested = is_null ? NULL : hr_table_row_nested(row, column->slot);
        cursor->items = nested ? nested->items : NULL;
        cursor->items_left = nested ? nested->count : 0;
    } else if (column->type == HR_BYTES) {
        cursor->string = hr_table_row_span(row, column->slot);
        cursor->items = (const uint8_t *)&cursor->string;
    }
    return true;
}

bool hr_view_row(const struct hr_viewer *viewer, struct hr_record record, struct hr_value *object)
{
    const struct hr_table_layout *layout = hr_table_row_layout(record.data);
    struct cursor *cursors = hr_view_take(viewer, (layout->read_count + 1) * sizeof *cursors);
    if (!cursors)
        return false;
    struct cursor *end = cursors;
    for (const struct hr_table_column *column = layout->columns;
         column < layout->columns + layout->column_count; column++) {
        if ((column->node_count || !column->is_hidden) && hr_view_shows(viewer, column->name) &&
            !start_cursor(viewer, record.data, column, end++))
            return false;
    }
    if (!show_fields(viewer, (struct branch){cursors, .end = end}, object))
        return false;
    for (const struct cursor *cursor = cursors; cursor < end; cursor++) {
        if (cursor->next != cursor->end)
            return blame_levels(viewer, cursor);
    }
    return true;
}
