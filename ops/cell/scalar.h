/* A shortcut for the cells of one value, of which a table's row may have dozens. */
#ifndef HR_OPS_CELL_SCALAR_H
#define HR_OPS_CELL_SCALAR_H

#include "ops/fields/field.h"
#include "ops/spec/store.h"

/* Whether hr_store_scalar() may be given the feature. */
static inline bool hr_spec_is_scalar(const struct hr_spec *spec)
{
    return hr_spec_is_fixed(spec) && spec->inner == 1 && !spec->is_list && !spec->is_raw &&
           !spec->value_decoder;
}

/*
 * Write the one item of a field, or the default of an absent one, and nothing beyond. False leaves
 * the cell to hr_cell_measure() and hr_cell_write(): it is stored in another way, or is bad.
 */
static HR_ALWAYS_INLINE bool hr_store_scalar(const struct hr_spec *spec,
                                             const struct hr_field *field, void *out)
{
    if (field->form == HR_FIELD_ABSENT) {
        if (spec->fallback.items)
            memcpy(out, spec->fallback.items, spec->item_size);
        return spec->fallback.items != NULL;
    }
    if (field->form == HR_FIELD_RUN)
        return field->kind == HR_KIND_BYTES && spec->kind == HR_KIND_BYTES &&
               hr_store_string(spec, field->bytes, out);
    const void *item = &field->integer;
    enum hr_type type = hr_number_type(field);
    if (field->form == HR_FIELD_ARRAY) {
        item = field->bytes.data;
        type = field->array.type;
        if (field->array.steps != 1 || field->bytes.size != hr_type_size(type))
            return false;
    } else if (field->form != HR_FIELD_NUMBER) {
        return false;
    }
    return hr_spec_reads(spec, field->kind) && hr_store_item(spec, type, item, out);
}

#endif
