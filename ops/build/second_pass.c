/* The second pass over a batch's rows, which writes the deferred features. */
#include "ops/build/build.h"
#include "ops/build/prefetch.h"
#include "ops/tensor/pad.h"

/* In some data, such as a table's, a record's size says nothing of its lengths. */
enum { CAUTIOUS_BUILDS = 64 };

/* A good row shows its own cells. Any other repeats the model, which is the first good row. */
static size_t shown_row(const struct build *build, size_t row, size_t model)
{
    return build->states[row] == ROW_GOOD ? row : model;
}

static void describe_columns(struct build *build, size_t model)
{
    struct hr_builder *builder = build->builder;
    for (size_t i = 0; i < builder->deferred_count; i++) {
        const struct feature *feature = builder->deferred[i];
        struct hr_extent extent = {0};
        for (size_t row = 0; row < build->rows && model < build->rows; row++)
            hr_extent_add(&extent, cell_at(build, feature, shown_row(build, row, model)));
        if (has_boundary(build) && !feature->spec->decoded.varies)
            extent.steps_max = extent.length_max = build->hooks->boundary - 1;
        builder->extents[feature - builder->features] = extent;
    }
    struct hr_built *built = build->built;
    built->columns = hr_schema_describe(builder->schema, (int64_t)build->rows, builder->extents,
                                        built->buffers[FIXED_BUFFER]->data);
    for (size_t i = 0; i < builder->fixed_count; i++) {
        if (builder->fixed[i].column != NOT_SHOWN)
            built->columns[builder->fixed[i].column].values.data = builder->fixed[i].items;
    }
}

/* Writing a large batch pushes even the records that have been scanned out of the cache again. */
static void prefetch_row(const struct build *build, size_t row)
{
    if (build->states[row] == ROW_UNSCANNED)
        prefetch_record(build, row);
    for (size_t i = 0; build->states[row] == ROW_GOOD && i < build->builder->deferred_count; i++) {
        struct hr_bytes stored = cell_at(build, build->builder->deferred[i], row)->field.bytes;
        prefetch(stored.data, stored.size);
    }
}

/* Whether a row that was scanned after the batch was shaped fits that shape. */
static bool fits_shape(const struct build *build, size_t row)
{
    for (size_t i = 0; i < build->builder->deferred_count; i++) {
        const struct feature *feature = build->builder->deferred[i];
        uint64_t width = feature->spec->steps_axis != HR_NO_AXIS ? feature->sink.padded_steps
                                                                 : feature->sink.padded_length;
        if (hr_cell_first_length(feature->spec, cell_at(build, feature, row)) > width)
            return false;
    }
    return true;
}

/* Turn the row of tokens from start to end, which has length of them and padding, into targets. */
static void make_targets(const struct hr_spec *spec, uint8_t *start, uint8_t *end, uint64_t length)
{
    if (length == 0)
        return;
    size_t item_size = hr_type_size(spec->type);
    size_t size = length * item_size;
    uint8_t *first = spec->pad_left ? end - size : start;
    bool shifts = spec->labels == HR_LABELS_SHIFTED;
    if (shifts)
        memmove(first, first + item_size, size - item_size);
    memcpy(shifts ? first + size - item_size : first, spec->pad, item_size);
}

static void clear_targets(const struct hr_spec *spec, uint8_t *start, uint64_t size)
{
    size_t item_size = hr_type_size(spec->type);
    hr_pad_fill(start, size / item_size, spec->pad, item_size);
}

/* A row that turns out bad is marked, and leaves the columns unfinished. */
static enum hr_status write_row(struct build *build, size_t row, size_t model)
{
    struct hr_builder *builder = build->builder;
    size_t shown = shown_row(build, row, model);
    uint64_t work_bytes = 0;
    for (size_t i = 0; i < builder->deferred_count; i++) {
        struct feature *feature = builder->deferred[i];
        if (feature->spec->is_key_major)
            continue;
        const struct hr_cell *cell = cell_at(build, feature, shown);
        uint8_t *start = feature->sink.values;
        bool is_written =
            feature->spec->decoded.varies
                ? hr_write_decoded_row(build, feature, shown)
                : hr_cell_write(&builder->item_scratch, feature->spec, cell, &feature->sink, NULL);
        if (build->halt != HR_OK)
            return build->halt;
        if (!is_written && build->states[row] == ROW_GOOD) {
            mark_bad(build, row);
            build->is_misshapen = true;
        }
        size_t size = (size_t)(feature->sink.values - start);
        if (feature->spec->labels && build->states[row] == ROW_GOOD)
            make_targets(feature->spec, start, feature->sink.values, cell->length_max);
        else if (feature->spec->labels)
            clear_targets(feature->spec, start, size);
        work_bytes += size + cell->field.bytes.size + HR_CACHE_LINE;
    }
    return count_work(build, work_bytes) ? HR_OK : cancelled(build);
}

static enum hr_status scan_and_write_row(struct build *build, size_t row, size_t model)
{
    enum hr_status status = hr_scan_row(build, row);
    if (status != HR_OK)
        return status;
    if (build->states[row] != ROW_GOOD || fits_shape(build, row))
        return write_row(build, row, model);
    build->is_misshapen = true;
    build->builder->cautious_builds = CAUTIOUS_BUILDS;
    return HR_OK;
}

static enum hr_status write_rows(struct build *build, size_t model)
{
    for (size_t i = 0; i < build->builder->deferred_count; i++) {
        struct feature *feature = build->builder->deferred[i];
        const struct hr_column *columns = &build->built->columns[feature->column];
        if (feature->spec->decoded.varies)
            feature->sink = hr_decoded_sink_open(feature->spec, columns);
        else if (!feature->spec->is_key_major)
            feature->sink = hr_sink_open(feature->spec, columns);
    }
    enum hr_status status = HR_OK;
    for (size_t row = 0, ahead = 0; row < build->rows && status == HR_OK; row++) {
        for (; ahead <= row + PREFETCH_ROWS && ahead < build->rows; ahead++)
            prefetch_row(build, ahead);
        status = build->states[row] == ROW_UNSCANNED ? scan_and_write_row(build, row, model)
                                                     : write_row(build, row, model);
    }
    return status;
}

static void write_only_fillers(const struct build *build)
{
    memset(build->built->buffers[DEFERRED_BUFFER]->data, 0, build->deferred_bytes);
    for (size_t i = 0; i < build->builder->deferred_count; i++) {
        const struct feature *feature = build->builder->deferred[i];
        if (!feature->spec->labels)
            continue;
        const struct hr_tensor *values = &build->built->columns[feature->column].values;
        clear_targets(feature->spec, values->data, hr_tensor_bytes_from(values, 0));
    }
}

enum hr_status hr_run_second_pass(struct build *build, size_t model)
{
    build->is_misshapen = false;
    describe_columns(build, model);
    if (!build->builder->deferred_count && !build->builder->has_key_major)
        return HR_OK;
    enum hr_status status = hr_take_deferred_buffer(build);
    if (build->is_misshapen)
        return status;
    if (status == HR_OK && model == build->rows) {
        write_only_fillers(build);
        return HR_OK;
    }
    return status == HR_OK ? write_rows(build, model) : status;
}
