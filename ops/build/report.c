/* Saying what is wrong with the rows that the passes marked. */
#include "ops/build/build.h"
#include "ops/fields/missing.h"

/* Do with one feature what the passes do, but write nothing. False as soon as a step fails. */
static bool check_feature(struct build *build, size_t index, size_t row, struct hr_error *error)
{
    struct hr_builder *builder = build->builder;
    const struct hr_spec *spec = builder->features[index].spec;
    struct hr_field field;
    struct hr_cell cell;
    if (!get_field(build, index, row, &field, &build->scratch))
        return false;
    cell.field = field;
    if (hr_cell_measure(&builder->item_scratch, spec, &cell, error) &&
        (!spec->decoded.varies || hr_measure_value(build, index, row, &cell, error)) &&
        (spec->value_decoder
             ? hr_decode_value(build, index, row, &cell, NULL, error)
             : hr_cell_write(&builder->item_scratch, spec, &cell, &(struct hr_sink){0}, error)))
        return true;
    if (field.form == HR_FIELD_ABSENT)
        hr_append_stored_keys(&builder->finder, spec, error);
    return false;
}

/* Word the first thing that is wrong with a bad row. */
static void diagnose(struct build *build, size_t row, struct hr_error *error)
{
    struct hr_finder *finder = &build->builder->finder;
    struct hr_record record =
        build->decoded ? hr_decoded_record(&build->decoded[row]) : build->records[row];
    if (!hr_finder_open(finder, record)) {
        finder->source->explain_failure(record, error);
        return;
    }
    hr_error_set(error, HR_MISMATCH, "the record does not fit the features");
    for (size_t i = 0; i < build->builder->feature_count; i++) {
        if (!check_feature(build, i, row, error))
            return;
    }
    const struct feature *misfit = misfit_of(build, row, error);
    if (misfit && cell_at(build, misfit, row)->field.form == HR_FIELD_ABSENT)
        hr_append_stored_keys(finder, misfit->spec, error);
}

enum hr_status hr_report_bad_rows(struct build *build)
{
    const struct hr_build_hooks *hooks = build->hooks;
    const struct hr_arena before = build->scratch;
    for (size_t row = 0; row < build->rows; row++) {
        if (build->states[row] != ROW_BAD)
            continue;
        struct hr_error cause;
        diagnose(build, row, &cause);
        if (build->halt != HR_OK)
            return build->halt;
        hr_arena_rewind(&build->scratch, &before);
        hr_append_record_name(build->records[row], &cause);
        if (!hooks || !hooks->bad_row || !hooks->bad_row(hooks->context, row, &cause))
            return hr_error_copy(build->error, &cause);
    }
    return HR_OK;
}
