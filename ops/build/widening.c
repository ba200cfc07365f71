/*
 * Which records could widen a padded batch, judged by their sizes alone: a stored value takes at
 * least one byte. That is a guess: a default takes none, and a table keeps its values outside its
 * records. The second pass therefore checks each row, and starts again if one is too long.
 */
#include "ops/build/build.h"
#include "ops/schema/column_shapes.h"

bool hr_is_shaped_by_longest(const struct hr_spec *spec)
{
    return !spec->ragged && !spec->decoded.varies &&
           (spec->steps_axis == HR_NO_AXIS || spec->length_axis == HR_NO_AXIS);
}

/* The least that a record spends on one position along the axis that varies. */
static uint64_t position_bytes_min(const struct hr_spec *spec)
{
    uint64_t value_bytes = spec->kind == HR_KIND_FLOAT ? sizeof(float) : 1;
    if (spec->is_raw)
        value_bytes = hr_type_size(spec->stored_type);
    return hr_multiply_saturating(spec->outer * spec->inner, value_bytes);
}

uint64_t hr_widening_bytes_min(const struct build *build, size_t row)
{
    uint64_t size = UINT64_MAX;
    for (size_t i = 0; i < build->builder->deferred_count && !has_boundary(build); i++) {
        const struct feature *feature = build->builder->deferred[i];
        const struct hr_spec *spec = feature->spec;
        uint64_t width = hr_padded_size(spec, hr_spec_first_varying_axis(spec),
                                        hr_cell_first_length(spec, cell_at(build, feature, row)));
        bool is_widest = spec->pad_to || (spec->truncate && width >= spec->truncate);
        if (!is_widest)
            size = hr_min(size, hr_multiply_saturating(width + 1, position_bytes_min(spec)));
    }
    return size;
}
