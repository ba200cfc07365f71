/*
 * A shortcut for the cells of shape [-1] whose values lie ready in one array. A table's row may
 * have dozens of short ones, and a cell reader would take longer to set up than to run.
 */
#ifndef HR_OPS_CELL_SEQUENCE_H
#define HR_OPS_CELL_SEQUENCE_H

#include "ops/fields/field.h"

struct hr_sequence {
    enum hr_type type;
    const void *items; /* They may lie in the field itself. */
    uint64_t count;
};

/* False if the cell needs a reader. If not, its items are for hr_store_items(). */
static inline bool hr_find_sequence(const struct hr_spec *spec, const struct hr_field *field,
                                    struct hr_sequence *sequence)
{
    if (spec->declared.rank != 1 || spec->length_axis != 0 || spec->is_raw ||
        spec->type == HR_BYTES)
        return false;
    switch (field->form) {
    case HR_FIELD_ABSENT:
        *sequence = (struct hr_sequence){spec->type, NULL, 0};
        return !spec->fallback.items;
    case HR_FIELD_RUN:
        *sequence = (struct hr_sequence){HR_BYTES, &field->bytes, 1};
        return field->kind == HR_KIND_BYTES && spec->buckets;
    case HR_FIELD_NUMBER:
        *sequence = (struct hr_sequence){hr_number_type(field), &field->integer, 1};
        return hr_spec_reads(spec, field->kind);
    case HR_FIELD_ARRAY:
        *sequence = (struct hr_sequence){field->array.type, field->bytes.data,
                                         field->bytes.size >>
                                             __builtin_ctzll(hr_type_size(field->array.type))};
        return field->array.steps == 1 && hr_spec_reads(spec, field->kind);
    case HR_FIELD_NESTED:
        *sequence =
            (struct hr_sequence){field->nested->type, field->nested->items, field->nested->count};
        return !field->nested->is_null && hr_spec_reads(spec, field->kind);
    default:
        return false;
    }
}

#endif
