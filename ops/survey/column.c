#include "ops/survey/column.h"

#include <stdio.h>

#include "base/numbers.h"
#include "base/text.h"
#include "ops/fields/decimal.h"

static void widen(struct hr_size_range *range, uint64_t size)
{
    range->min = range->is_set ? hr_min(range->min, size) : size;
    range->max = hr_max(range->max, size);
    range->is_set = true;
}

/* ---- Types ---- */

static bool is_signed(enum hr_type type)
{
    return hr_type_range(type).lowest != 0;
}

/* For two types of numbers. Whether int64 will do is settled once all values have been seen. */
static enum hr_type common_type(enum hr_type a, enum hr_type b)
{
    if (hr_type_is_float(a) != hr_type_is_float(b))
        return HR_FLOAT64;
    if (a == HR_BOOL || b == HR_BOOL)
        return a == HR_BOOL ? b : a;
    if (!hr_type_is_float(a) && is_signed(a) != is_signed(b))
        return HR_INT64;
    return hr_type_size(a) > hr_type_size(b) ? a : b;
}

static void add_type(struct hr_column_tally *column, enum hr_type type)
{
    if (!column->has_type || column->type == type) {
        column->type = type;
    } else if (column->type == HR_BYTES || type == HR_BYTES) {
        column->type = HR_BYTES;
        column->has_two_kinds = true;
    } else {
        column->type = common_type(column->type, type);
    }
    column->has_type = true;
}

static bool is_digit(uint8_t character)
{
    return character >= '0' && character <= '9';
}

/* The type that a cell of CSV spells. Zip codes, phone numbers and long ids stay text. */
static enum hr_type add_spelled(struct hr_column_tally *column, struct hr_bytes text)
{
    for (; text.size && hr_is_space(*text.data); text.size--)
        text.data++;
    while (text.size && hr_is_space(text.data[text.size - 1]))
        text.size--;
    size_t first = text.size && *text.data == '-', end = first;
    while (end < text.size && is_digit(text.data[end]))
        end++;
    double real;
    if (!hr_decimal_real(text, &real) || *text.data == '+' ||
        (end - first > 1 && text.data[first] == '0'))
        return HR_BYTES;
    hr_signs_add_number(&column->signs, real);
    if ((*text.data | 0x20) == 't' || (*text.data | 0x20) == 'f')
        return HR_BOOL;
    if (end < text.size)
        return HR_FLOAT64;
    struct hr_integer integer;
    if (!hr_decimal_integer(text, &integer))
        return HR_BYTES;
    column->passes_int64 |= hr_integer_passes_int64(integer);
    return HR_INT64;
}

static enum hr_type type_of(struct hr_column_tally *column, const struct hr_nested *value,
                            const struct hr_declared *declared)
{
    if (!declared->is_untyped || value->type != HR_BYTES)
        return declared->type;
    enum hr_type type = add_spelled(column, *(const struct hr_bytes *)value->items);
    bool mixes_words = column->has_type && (type == HR_BOOL) != (column->type == HR_BOOL);
    return mixes_words ? HR_BYTES : type;
}

/* ---- Values ---- */

/* Any value as lists; a scalar's depth is 0. It may point into the field. */
static struct hr_nested as_nested(const struct hr_field *field)
{
    if (field->form == HR_FIELD_NESTED)
        return *field->nested;
    struct hr_nested scalar = {.type = HR_BYTES, .count = 1, .steps = 1, .items = &field->bytes};
    if (field->form == HR_FIELD_NUMBER) {
        scalar.type = field->kind == HR_KIND_FLOAT ? HR_FLOAT64 : HR_INT64;
        scalar.items = &field->integer;
    } else if (field->form == HR_FIELD_ARRAY) {
        scalar.type = field->array.type;
        scalar.items = field->bytes.data;
    }
    return scalar;
}

/* Returns how many are not null. */
static uint32_t add_items(struct hr_column_tally *column, const struct hr_nested *value)
{
    uint32_t count = 0;
    size_t size = hr_type_size(value->type);
    for (uint32_t first = 0, end; first < value->count; first = end + 1) {
        const uint8_t *null =
            value->is_null ? memchr(value->is_null + first, true, value->count - first) : NULL;
        end = null ? (uint32_t)(null - value->is_null) : value->count;
        const uint8_t *items = (const uint8_t *)value->items + first * size;
        hr_signs_add_items(&column->signs, value->type, items, end - first);
        for (size_t i = 0; value->type == HR_UINT64 && i < end - first; i++)
            column->passes_int64 |= hr_load64(items + i * size) > INT64_MAX;
        count += end - first;
    }
    return count;
}

static void add_sizes(struct hr_column_tally *column, const struct hr_nested *value)
{
    widen(&column->items, value->count);
    widen(&column->steps, value->steps);
    if (value->steps)
        widen(&column->step_depths, value->depth);
    for (uint32_t step = 0; value->step_ends && step < value->steps; step++)
        widen(&column->step_items,
              value->step_ends[step] - (step ? value->step_ends[step - 1] : 0));
    if (value->depth > 2 && value->count)
        widen(&column->innermost, value->inner_size);
}

/* Returns whether the value has an item that is not null. */
static bool add_value(struct hr_column_tally *column, const struct hr_nested *value, bool is_text)
{
    column->values++;
    column->depth = (uint32_t)hr_max(column->depth, value->depth);
    add_sizes(column, value);
    uint32_t items = add_items(column, value);
    column->has_null_items |= items < value->count;
    if (items)
        widen(&column->item_depths, value->depth);
    if (!value->depth && value->type == HR_BYTES && !is_text)
        hr_picture_tally_add(&column->pictures, *(const struct hr_bytes *)value->items);
    return items > 0;
}

static void add_unreadable(struct hr_column_tally *column, const char *type_name)
{
    (void)snprintf(column->unreadable, sizeof column->unreadable, "%s", type_name);
    column->values++;
}

void hr_column_tally_add(struct hr_column_tally *column, const struct hr_field *field,
                         const struct hr_declared *declared)
{
    if (declared->unreadable) {
        add_unreadable(column, declared->unreadable);
        return;
    }
    column->is_spelled |= declared->is_untyped;
    column->depth = (uint32_t)hr_max(column->depth, declared->depth);
    if (!column->has_type)
        column->type = declared->is_untyped ? HR_BYTES : declared->type;
    if (field->form == HR_FIELD_ABSENT)
        return;
    struct hr_nested value = as_nested(field);
    if (add_value(column, &value, declared->is_text))
        add_type(column, type_of(column, &value, declared));
}

void hr_column_tally_add_json(struct hr_column_tally *column, const struct hr_field *field,
                              const struct hr_json_traits *traits)
{
    column->is_json = column->is_spelled = true;
    column->is_gathered |= traits->is_gathered;
    column->is_whole_text |= traits->is_whole_text;
    column->is_too_deep |= traits->is_too_deep;
    column->lists += traits->is_list;
    column->filled_lists += traits->is_list && !traits->is_empty_list;
    column->gathered_lists += traits->is_gathered;
    if (!column->has_type)
        column->type = HR_BYTES;
    if (field->form == HR_FIELD_UNREADABLE)
        add_unreadable(column, "uneven");
    if (field->form == HR_FIELD_UNREADABLE || field->form == HR_FIELD_ABSENT)
        return;
    struct hr_nested value = as_nested(field);
    if (!add_value(column, &value, true))
        return;
    add_type(column, traits->is_bool ? HR_BOOL : value.type);
    column->has_no_object |= !traits->is_object;
}

void hr_column_tally_add_unseen(struct hr_column_tally *column, const struct hr_column_tally *outer)
{
    uint64_t unseen = outer->lists - hr_min(outer->lists, column->gathered_lists);
    if (!unseen && !outer->has_unseen_lists)
        return;
    column->has_unseen_lists = column->is_gathered = true;
    column->has_unseen_nulls |=
        outer->has_unseen_nulls || outer->filled_lists > column->gathered_lists;
    column->has_null_items |= column->has_unseen_nulls;
    column->depth = (uint32_t)hr_max(column->depth, 1);
    widen(&column->items, 0);
    widen(&column->steps, 0);
    if (column->has_unseen_nulls)
        widen(&column->step_depths, 1);
    if (outer->is_too_deep)
        add_unreadable(column, "uneven");
}

/* ---- The form ---- */

static bool choose_type(const struct hr_column_tally *column, enum hr_type *type)
{
    *type = column->type;
    bool has_negative = column->signs.has_negative || column->signs.has_ignored;
    bool needs_text = column->has_two_kinds;
    if (column->passes_int64 && *type != HR_BYTES && !hr_type_is_float(*type)) {
        *type = has_negative ? HR_BYTES : HR_UINT64;
        needs_text = has_negative;
    }
    return !needs_text || column->is_spelled;
}

static int64_t dimension(struct hr_size_range sizes)
{
    return sizes.max && sizes.min == sizes.max && sizes.max != UINT32_MAX ? (int64_t)sizes.max
                                                                          : HR_VARIES;
}

/* The dimensions between the second and the last are joined to the second. */
static void shape_lists_of_lists(const struct hr_column_tally *column, struct hr_column_form *form)
{
    /* JSON's [null] has no depth of its own, and takes it from a feature with the modifier list. */
    bool is_even = column->step_depths.min == column->depth;
    int64_t step_items = is_even ? dimension(column->step_items) : HR_VARIES;
    int64_t innermost = is_even && column->depth > 2 ? dimension(column->innermost) : HR_VARIES;
    form->is_list = step_items == HR_VARIES;
    form->shape[form->rank++] = form->is_list ? HR_VARIES : dimension(column->steps);
    form->shape[form->rank++] = step_items;
    if (innermost != HR_VARIES) {
        form->shape[1] = form->is_list ? HR_VARIES : step_items / innermost;
        form->shape[form->rank++] = innermost;
    } else if (column->depth > 2) {
        *form = (struct hr_column_form){form->type, 2, {HR_VARIES, HR_VARIES}, true};
    }
}

bool hr_column_tally_form(const struct hr_column_tally *column, struct hr_column_form *form)
{
    *form = (struct hr_column_form){0};
    if (!choose_type(column, &form->type) || *column->unreadable)
        return false;
    bool is_uneven =
        column->depth > 1 && column->item_depths.is_set && column->item_depths.min < column->depth;
    bool has_one_text = column->is_json && !column->is_gathered;
    if (column->is_whole_text || (is_uneven && has_one_text)) {
        form->type = HR_BYTES;
        return has_one_text;
    }
    if (column->depth == 1 || is_uneven)
        form->shape[form->rank++] = dimension(column->items);
    else if (column->depth > 1)
        shape_lists_of_lists(column, form);
    return true;
}
