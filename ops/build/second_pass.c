/* The two passes over a batch's rows. */
#include "ops/build/build.h"

enum { PREFETCH_ROWS = 4, REFETCH_ROWS = 2, PREFETCH_STEP_BYTES = 256, PREFETCH_BYTES_MAX = 1024 };

/* The first level has few misses in flight at once, and the stores need them. */
enum { SECOND_LEVEL = 2 };

/* Shuffled records lie far apart, where the processor cannot foresee them. */
static void prefetch(const uint8_t *data, uint64_t size)
{
    size = data ? hr_min(size, PREFETCH_BYTES_MAX) : 0;
    for (uint64_t done = 0; done < size; done += PREFETCH_STEP_BYTES) {
#pragma GCC unroll 4
        for (uint64_t line = 0; line < PREFETCH_STEP_BYTES; line += HR_CACHE_LINE)
            __builtin_prefetch(data + done + line, 0, SECOND_LEVEL);
    }
}

/* A tar sample's small members, such as its label, tend to follow the large one. */
static void prefetch_record(struct hr_record record)
{
    prefetch(record.data, record.size);
    if (record.kind == HR_RECORD_SAMPLE && record.size > PREFETCH_BYTES_MAX)
        prefetch(record.data + record.size - PREFETCH_BYTES_MAX, PREFETCH_BYTES_MAX);
}

bool hr_scan_field(struct build *build, size_t index, size_t row, const struct hr_field *field)
{
    struct hr_builder *builder = build->builder;
    const struct feature *feature = &builder->features[index];
    struct hr_cell fixed;
    struct hr_cell *cell = feature->values ? &fixed : cell_at(build, feature, row);
    if (!hr_cell_measure(&builder->decoder, feature->spec, field, cell, NULL))
        return false;
    if (feature->present)
        feature->present->items[row] = cell->field.form != HR_FIELD_ABSENT;
    if (!feature->values)
        return true;
    uint8_t *out = feature->values->items + row * feature->values->row_bytes;
    if (feature->spec->image)
        return hr_write_image(build, index, row, cell, out, NULL);
    if (feature->spec->is_stacked)
        return hr_cell_repeat(&builder->decoder, feature->spec, cell, 1, out + feature->lead_bytes);
    return hr_cell_write(&builder->decoder, feature->spec, cell, &(struct hr_sink){.values = out},
                         NULL);
}

static bool scan_row(struct build *build, size_t row)
{
    const struct hr_pending *pending = hr_finder_walk(build->builder->finder, build->records[row],
                                                      build->builder->packs ? HR_NO_ROW : row);
    for (size_t i = 0; pending && i < pending->count; i++) {
        struct hr_field field;
        hr_finder_field(build->builder->finder, pending->specs[i], &field);
        if (!hr_scan_field(build, pending->specs[i], row, &field))
            return false;
    }
    return pending && !misfit_of(build, row, NULL);
}

static enum hr_status scan_rows(struct build *build)
{
    struct hr_builder *builder = build->builder;
    for (size_t i = 0; i < builder->feature_count; i++) {
        const struct feature *feature = &builder->features[i];
        if (feature->values)
            hr_finder_aim(builder->finder, i, feature->values->items + feature->lead_bytes);
        /* What the finder stores by itself is present. */
        if (feature->present)
            memset(feature->present->items, true, build->rows);
    }
    for (size_t row = 0; row < build->rows; row++) {
        if (row + PREFETCH_ROWS < build->rows)
            prefetch_record(build->records[row + PREFETCH_ROWS]);
        if (!build->records[row].data) {
            mark_filler(build, row);
            continue;
        }
        if (__builtin_expect(build->records[row].kind != HR_RECORD_MESSAGE, 0)) {
            enum hr_status status = hr_scan_spans(build, row);
            if (status != HR_OK)
                return status;
        } else if (!scan_row(build, row)) {
            mark_bad(build, row);
        }
        if (!count_work(build, build->records[row].size + HR_CACHE_LINE))
            return cancelled(build);
    }
    return HR_OK;
}

static void list_records(struct build *build)
{
    struct hr_bytes *items = (struct hr_bytes *)build->builder->early[0].items;
    const struct hr_record *records = build->records;
    for (size_t row = 0, rows = build->rows; row < rows; row++) {
        items[row] = (struct hr_bytes){records[row].data, records[row].size};
        if (__builtin_expect(!records[row].data, 0))
            mark_filler(build, row);
    }
}

enum hr_status hr_run_first_pass(struct build *build)
{
    memset(build->states, ROW_GOOD, build->rows);
    if (build->builder->fields)
        return hr_scan_decoded_rows(build);
    if (build->builder->feature_count)
        return scan_rows(build);
    list_records(build);
    return HR_OK;
}

/* The cell that a row shows, given the row that fillers repeat. */
static const struct hr_cell *shown_cell(const struct build *build, const struct feature *feature,
                                        size_t row, size_t model)
{
    return cell_at(build, feature, build->states[row] == ROW_GOOD ? row : model);
}

static void describe_columns(struct build *build, size_t model)
{
    struct hr_builder *builder = build->builder;
    for (size_t i = 0; i < builder->late_count; i++) {
        const struct feature *feature = builder->late[i];
        struct hr_extent extent = {0};
        for (size_t row = 0; row < build->rows && model < build->rows; row++)
            hr_extent_add(&extent, shown_cell(build, feature, row, model));
        if (has_boundary(build))
            extent.steps_max = extent.length_max = build->hooks->boundary - 1;
        builder->extents[feature - builder->features] = extent;
    }
    struct hr_built *built = build->built;
    built->columns = hr_schema_describe(builder->schema, (int64_t)build->rows, builder->extents,
                                        built->buffers[EARLY_BUFFER]->data);
    for (size_t i = 0; i < builder->early_count; i++)
        built->columns[builder->early[i].column].values.data = builder->early[i].items;
}

/* A row that turns out bad is marked, and leaves the feature's columns unfinished. */
static enum hr_status write_late_feature(struct build *build, struct feature *feature, size_t model)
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
        if (!hr_cell_write(&builder->decoder, feature->spec, cell, &sink, NULL) &&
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
    if (!build->builder->late_count)
        return HR_OK;
    enum hr_status status = hr_take_late_buffer(build);
    if (status == HR_OK && model == build->rows) {
        memset(built->buffers[LATE_BUFFER]->data, 0, build->late_bytes);
        return HR_OK;
    }
    for (size_t i = 0; i < build->builder->late_count && status == HR_OK; i++)
        status = write_late_feature(build, build->builder->late[i], model);
    return status;
}
