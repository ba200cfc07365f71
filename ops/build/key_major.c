/*
 * Writing the ragged stacks, which hold all rows of one feature and then all rows of the next. They
 * are written in that order too, since a cell may overwrite what comes after it.
 */
#include "ops/build/build.h"
#include "ops/build/prefetch.h"

/* The first pass has written the scalars, into a fixed column that the batch does not show. */
static void append_scalars(const struct build *build, const struct feature *feature,
                           struct hr_sink *sink)
{
    sink->values =
        mempcpy(sink->values, feature->values->items, build->rows * feature->values->row_bytes);
    int64_t *offsets = sink->length_offsets, start = offsets[0];
    for (size_t row = 1, rows = build->rows; row <= rows; row++)
        offsets[row] = start + (int64_t)row;
    sink->length_offsets += build->rows;
}

/* With no good row to repeat, a filler is an empty list. */
static void append_empty_lists(const struct build *build, struct hr_sink *sink)
{
    for (size_t row = 0; row < build->rows; row++, sink->length_offsets++)
        sink->length_offsets[1] = sink->length_offsets[0];
}

/* Once a row is bad the sizes no longer hold, so the rest are only checked, for the next attempt.
 */
static enum hr_status append_lists(struct build *build, const struct feature *feature, size_t model,
                                   struct hr_sink *sink)
{
    for (size_t row = 0; row < build->rows; row++) {
        if (row + PREFETCH_ROWS < build->rows && build->states[row + PREFETCH_ROWS] == ROW_GOOD)
            __builtin_prefetch(cell_at(build, feature, row + PREFETCH_ROWS)->field.bytes.data);
        bool is_good = build->states[row] == ROW_GOOD;
        if (build->is_misshapen && !is_good)
            continue;
        const struct hr_cell *cell = cell_at(build, feature, is_good ? row : model);
        if (!hr_cell_write(&build->builder->item_scratch, feature->spec, cell,
                           build->is_misshapen ? &(struct hr_sink){0} : sink, NULL)) {
            if (is_good)
                mark_bad(build, row);
            build->is_misshapen = true;
        }
        if (!count_work(build, cell->field.bytes.size + HR_CACHE_LINE))
            return cancelled(build);
    }
    return HR_OK;
}

static enum hr_status write_stack(struct build *build, size_t first, size_t model)
{
    const struct hr_builder *builder = build->builder;
    const struct hr_column *columns = build->built->columns;
    const struct hr_column *stack = &columns[builder->features[first].column];
    struct hr_sink sink = {.values = stack->values.data, .length_offsets = stack->offsets[0].data};
    sink.length_offsets[0] = 0;
    enum hr_status status = HR_OK;
    for (size_t i = first; i < builder->feature_count && status == HR_OK; i++) {
        const struct feature *feature = &builder->features[i];
        const struct hr_spec *spec = feature->spec;
        if (!hr_spec_is_key_of(spec, first))
            continue;
        size_t lengths = feature->column + (i == first);
        sink.lengths = spec->names[HR_COLUMN_LENGTHS] ? columns[lengths].values.data : NULL;
        if (feature->values)
            append_scalars(build, feature, &sink);
        else if (model == build->rows)
            append_empty_lists(build, &sink);
        else
            status = append_lists(build, feature, model, &sink);
    }
    return status;
}

enum hr_status hr_write_key_major(struct build *build, size_t model)
{
    enum hr_status status = HR_OK;
    for (size_t i = 0; i < build->builder->feature_count && status == HR_OK; i++) {
        if (hr_spec_is_key_of(build->builder->features[i].spec, i))
            status = write_stack(build, i, model);
    }
    return status;
}
