/* The second pass, for rows that each hold several records. It writes every item once, in order. */
#include "ops/build/build.h"
#include "ops/build/prefetch.h"
#include "ops/cell/reader.h"
#include "ops/tensor/pad.h"

struct pass {
    struct build *build;
    const struct hr_packing *packing;
    struct hr_column *columns;
    int32_t *segment_ids; /* Either may be NULL. */
    int32_t *position_ids;
    uint64_t at; /* The positions written so far, counted through all rows. */
    uint64_t row;
    int32_t segments; /* In that row. */
};

static uint8_t *item_at(const struct hr_column *column, uint64_t position)
{
    return (uint8_t *)column->values.data + position * hr_type_size(column->type);
}

/* Say in a feature's mask and lengths whether some positions of the current row hold values. */
static void mark(const struct pass *pass, const struct feature *feature, uint64_t count, bool real)
{
    const struct hr_column *column = &pass->columns[feature->column];
    if (feature->spec->names[HR_COLUMN_LENGTHS]) {
        int64_t *length = (int64_t *)item_at(++column, pass->row);
        bool starts_row = pass->at % pass->packing->length == 0;
        *length = (starts_row ? 0 : *length) + (real ? (int64_t)count : 0);
    }
    if (feature->spec->names[HR_COLUMN_MASK])
        memset(item_at(++column, pass->at), real, count);
}

/* Say in a feature's present column, its last, whether the next positions' record had the key. */
static void mark_present(const struct pass *pass, const struct feature *feature, uint64_t count,
                         bool is_present)
{
    const char *const *names = feature->spec->names;
    size_t column =
        feature->column + 1 + (names[HR_COLUMN_LENGTHS] != NULL) + (names[HR_COLUMN_MASK] != NULL);
    if (names[HR_COLUMN_PRESENT])
        memset(item_at(&pass->columns[column], pass->at), is_present, count);
}

/* Write the masks, lengths and ids up to end: those of one segment in each row, or of padding. */
static void label(struct pass *pass, uint64_t end, bool real)
{
    const struct hr_builder *builder = pass->build->builder;
    while (pass->at < end) {
        uint64_t row_end = (pass->row + 1) * pass->packing->length;
        uint64_t count = hr_min(end, row_end) - pass->at;
        for (size_t i = 0; i < builder->feature_count; i++)
            mark(pass, &builder->features[i], count, real);
        int32_t segment = real ? ++pass->segments : 0;
        if (pass->segment_ids)
            hr_pad_fill(pass->segment_ids + pass->at, count, &segment, sizeof segment);
        if (pass->position_ids && real)
            hr_count_up((uint32_t *)pass->position_ids + pass->at, 0, (uint32_t)count);
        else if (pass->position_ids)
            memset(pass->position_ids + pass->at, 0, count * sizeof *pass->position_ids);
        pass->at += count;
        if (pass->at == row_end) {
            pass->row++;
            pass->segments = 0;
        }
    }
}

static void pad_until(struct pass *pass, uint64_t end)
{
    const struct hr_builder *builder = pass->build->builder;
    for (size_t i = 0; i < builder->feature_count && pass->at < end; i++) {
        const struct hr_column *column = &pass->columns[builder->features[i].column];
        hr_pad_fill(item_at(column, pass->at), end - pass->at, builder->features[i].spec->pad,
                    hr_type_size(column->type));
        mark_present(pass, &builder->features[i], end - pass->at, false);
    }
    label(pass, end, false);
}

static bool write_sequence(const struct pass *pass, const struct hr_spec *spec,
                           const struct hr_cell *cell, struct hr_extract extract, uint8_t *out)
{
    struct hr_builder *builder = pass->build->builder;
    uint64_t stored = hr_min(extract.count, cell->length_max - extract.first);
    struct hr_cell_reader reader;
    hr_cell_reader_start(&reader, &builder->item_scratch, spec, cell, NULL);
    if (stored > 0 && (hr_cell_reader_next(&reader) != HR_STEP_FOUND ||
                       !hr_items_skip(reader.scratch, spec, &reader.items, extract.first, NULL) ||
                       !hr_items_read(reader.scratch, spec, &reader.items, stored, out, NULL)))
        return false;
    if (stored == extract.count)
        return true;
    out += stored * hr_type_size(spec->type);
    if (hr_packing_marks_end(pass->packing, spec, hr_schema_measured(builder->schema)))
        hr_convert(HR_INT64, &pass->packing->end_of_document, 1, spec->type, out);
    else
        hr_pad_fill(out, 1, spec->pad, hr_type_size(spec->type));
    return true;
}

static bool write_record(const struct pass *pass, size_t record, struct hr_extract extract)
{
    struct hr_builder *builder = pass->build->builder;
    for (size_t i = 0; i < builder->feature_count; i++) {
        const struct feature *feature = &builder->features[i];
        const struct hr_cell *cell = cell_at(pass->build, feature, record);
        uint8_t *out = item_at(&pass->columns[feature->column], pass->at);
        if (hr_spec_varies(feature->spec)
                ? !write_sequence(pass, feature->spec, cell, extract, out)
                : !hr_cell_repeat(&builder->item_scratch, feature->spec, cell, extract.count, out))
            return false;
        mark_present(pass, feature, extract.count, cell->field.form != HR_FIELD_ABSENT);
    }
    return true;
}

static void write_filler_rows(const struct build *build)
{
    const struct hr_built *built = build->built;
    const struct hr_packed_rows *packed = build->hooks->packed;
    for (size_t i = 0; i < built->column_count; i++) {
        const struct hr_tensor *values = &built->columns[i].values;
        uint64_t row_bytes = hr_tensor_bytes_from(values, 1);
        for (size_t row = hr_max(packed->filled_rows, 1); row < packed->rows; row++)
            memcpy((uint8_t *)values->data + row * row_bytes, values->data, row_bytes);
    }
    if (!hr_schema_has_valid_column(build->builder->schema))
        return;
    uint8_t *valid = built->columns[built->column_count - 1].values.data;
    memset(valid, false, packed->rows);
    memset(valid, true, packed->filled_rows);
}

static struct pass start_pass(struct build *build)
{
    const struct hr_schema *schema = build->builder->schema;
    struct pass pass = {
        .build = build, .packing = hr_schema_packing(schema), .columns = build->built->columns};
    struct hr_column *own =
        pass.columns + build->built->column_count - hr_schema_has_valid_column(schema);
    pass.position_ids = pass.packing->position_ids ? (--own)->values.data : NULL;
    pass.segment_ids = pass.packing->segment_ids ? (--own)->values.data : NULL;
    return pass;
}

enum hr_status hr_run_packing_pass(struct build *build)
{
    const struct hr_packed_rows *packed = build->hooks->packed;
    struct hr_built *built = build->built;
    built->columns = hr_schema_describe(build->builder->schema, (int64_t)packed->rows, NULL,
                                        built->buffers[FIXED_BUFFER]->data);
    enum hr_status status = hr_take_deferred_buffer(build);
    if (status != HR_OK)
        return status;
    struct pass pass = start_pass(build);
    for (size_t record = 0, ahead = 0; record < build->rows; record++) {
        for (; ahead <= record + PREFETCH_ROWS && ahead < build->rows; ahead++)
            prefetch_record(build, ahead);
        if (build->states[record] == ROW_UNSCANNED &&
            (status = hr_scan_row(build, record)) != HR_OK)
            return status;
        struct hr_extract extract = packed->extracts[record];
        if (build->states[record] != ROW_GOOD)
            continue;
        pad_until(&pass, extract.at);
        if (!write_record(&pass, record, extract)) {
            mark_bad(build, record);
            continue;
        }
        label(&pass, extract.at + extract.count, true);
        built->records += extract.first == 0;
        if (!count_work(build, extract.count * sizeof(int64_t) + HR_CACHE_LINE))
            return cancelled(build);
    }
    pad_until(&pass, hr_max(packed->filled_rows, 1) * pass.packing->length);
    write_filler_rows(build);
    built->valid_rows = packed->filled_rows;
    return HR_OK;
}
