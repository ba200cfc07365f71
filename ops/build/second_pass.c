/* The second pass over a batch's rows, which writes the deferred features. */
#include "ops/build/build.h"

enum { REFETCH_ROWS = 2 };

/* A good row's own cell. Any other row repeats the model, which is the first good row. */
static const struct hr_cell *shown_cell(const struct build *build, const struct feature *feature,
                                        size_t row, size_t model)
{
    return cell_at(build, feature, build->states[row] == ROW_GOOD ? row : model);
}

static void describe_columns(struct build *build, size_t model)
{
    struct hr_builder *builder = build->builder;
    for (size_t i = 0; i < builder->deferred_count; i++) {
        const struct feature *feature = builder->deferred[i];
        struct hr_extent extent = {0};
        for (size_t row = 0; row < build->rows && model < build->rows; row++)
            hr_extent_add(&extent, shown_cell(build, feature, row, model));
        if (has_boundary(build))
            extent.steps_max = extent.length_max = build->hooks->boundary - 1;
        builder->extents[feature - builder->features] = extent;
    }
    struct hr_built *built = build->built;
    built->columns = hr_schema_describe(builder->schema, (int64_t)build->rows, builder->extents,
                                        built->buffers[FIXED_BUFFER]->data);
    for (size_t i = 0; i < builder->fixed_count; i++)
        built->columns[builder->fixed[i].column].values.data = builder->fixed[i].items;
}

/* A row that turns out bad is marked, and leaves the feature's columns unfinished. */
static enum hr_status write_deferred_feature(struct build *build, struct feature *feature,
                                             size_t model)
{
    struct hr_builder *builder = build->builder;
    struct hr_sink sink = hr_sink_open(feature->spec, &build->built->columns[feature->column]);
    for (size_t row = 0; row < build->rows; row++) {
        const struct hr_cell *cell = shown_cell(build, feature, row, model);
        /* Writing a large batch pushes its records out of the cache again. */
        if (row + REFETCH_ROWS < build->rows) {
            struct hr_bytes next =
                shown_cell(build, feature, row + REFETCH_ROWS, model)->field.bytes;
            prefetch(next.data, next.size);
        }
        const uint8_t *start = sink.values;
        if (!hr_cell_write(&builder->item_scratch, feature->spec, cell, &sink, NULL) &&
            build->states[row] == ROW_GOOD)
            mark_bad(build, row);
        size_t written = (size_t)(sink.values - start);
        if (!count_work(build, written + cell->field.bytes.size + HR_CACHE_LINE))
            return cancelled(build);
    }
    return HR_OK;
}

enum hr_status hr_run_second_pass(struct build *build)
{
    struct hr_built *built = build->built;
    size_t model = first_good_row(build);
    describe_columns(build, model);
    if (!build->builder->deferred_count)
        return HR_OK;
    enum hr_status status = hr_take_deferred_buffer(build);
    if (status == HR_OK && model == build->rows) {
        memset(built->buffers[DEFERRED_BUFFER]->data, 0, build->deferred_bytes);
        return HR_OK;
    }
    for (size_t i = 0; i < build->builder->deferred_count && status == HR_OK; i++)
        status = write_deferred_feature(build, build->builder->deferred[i], model);
    return status;
}
