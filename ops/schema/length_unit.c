#include "ops/schema/length_unit.h"

#include "base/random.h"

bool hr_length_unit_of(const struct hr_spec *spec, enum hr_length_unit *unit)
{
    bool is_one_item = !spec->is_list && spec->inner == 1;
    if (spec->origin)
        return false;
    if (spec->type == HR_BYTES && !spec->is_list && !spec->value_decoder)
        *unit = HR_LENGTH_BYTES;
    else if (hr_spec_varies(spec))
        *unit = HR_LENGTH_COUNT;
    else if (is_one_item && !spec->value_decoder && !hr_spec_transforms(spec) &&
             spec->type != HR_BOOL)
        *unit = HR_LENGTH_NUMBER;
    else
        return false;
    return true;
}

uint64_t hr_length_unit_derive(uint64_t digest, const struct hr_spec *spec,
                               enum hr_length_unit unit)
{
    if (unit == HR_LENGTH_COUNT)
        return digest;
    digest = hr_derive(hr_derive(hr_derive(digest, unit), spec->type), spec->empty_is_missing);
    const struct hr_default *fallback = &spec->fallback;
    if (unit == HR_LENGTH_NUMBER && fallback->items)
        return hr_derive_bytes(digest, fallback->items, hr_type_size(spec->type));
    for (size_t i = 0; fallback->items && i < fallback->count; i++)
        digest = hr_derive(digest, ((const struct hr_bytes *)fallback->items)[i].size);
    return digest;
}
