/* Whether a record whose cells are sound suits the kind of batch that it was put in. */
#include <inttypes.h>

#include "ops/build/build.h"

static bool fits_row(const struct build *build, const struct feature *feature, size_t row,
                     struct hr_error *error)
{
    const struct feature *measured = build->builder->measured;
    const struct hr_cell *cell = cell_at(build, feature, row);
    /* A mistyped key would otherwise give rows of nothing but padding. */
    if (cell->field.form == HR_FIELD_ABSENT && !hr_spec_expects_absence(feature->spec)) {
        hr_blame_feature(error, feature->spec);
        hr_error_append(error, "is missing");
        return false;
    }
    uint64_t length = cell_at(build, measured, row)->length_max;
    if (!hr_spec_varies(feature->spec) || cell->length_max == length ||
        stands_in(build, feature, cell))
        return true;
    hr_blame_feature(error, feature->spec);
    hr_error_append(error, "has %" PRIu64 " value%s, but is packed beside the %" PRIu64 " of '%s'",
                    cell->length_max, hr_plural(cell->length_max), length, measured->spec->text);
    return false;
}

static bool fits_boundary(const struct build *build, const struct feature *feature, size_t row,
                          struct hr_error *error)
{
    const struct hr_spec *spec = feature->spec;
    const struct hr_cell *cell = cell_at(build, feature, row);
    uint64_t longest = spec->pad_to ? 0 : hr_cell_first_length(spec, cell);
    bool both_vary = spec->steps_axis != HR_NO_AXIS && spec->length_axis != HR_NO_AXIS;
    if (both_vary)
        longest = hr_max(longest, cell->length_max);
    if (spec->ragged || spec->decoded.varies || longest < build->hooks->boundary)
        return true;
    hr_blame_feature(error, spec);
    hr_error_append(
        error, "has length %" PRIu64 ", but pad_to_bucket_boundary pads its bucket to %" PRIu32,
        longest, build->hooks->boundary - 1);
    /* pad_to reaches only the first -1. */
    if (both_vary && cell->length_max >= build->hooks->boundary)
        hr_error_append(error, "; make '%s' ragged, or drop pad_to_bucket_boundary", spec->text);
    else
        hr_error_append(error, "; give '%s' a pad_to of its own", spec->text);
    return false;
}

const struct feature *hr_find_misfit(const struct build *build, size_t row, struct hr_error *error)
{
    const struct hr_builder *builder = build->builder;
    for (size_t i = 0; i < builder->deferred_count; i++) {
        const struct feature *feature = builder->deferred[i];
        if (builder->packs ? !fits_row(build, feature, row, error)
                           : !fits_boundary(build, feature, row, error))
            return feature;
    }
    return NULL;
}
