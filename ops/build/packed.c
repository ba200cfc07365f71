/* The second pass, for rows that each hold several records. It writes every item once, in order. */
#include "ops/build/build.h"
#include "ops/build/prefetch.h"
#include "ops/build/segments.h"
#include "ops/tensor/pad.h"

struct pass {
    struct build *build;
    const struct hr_packing *packing;
    struct hr_column *columns;
    struct hr_segments segments;
    uint64_t at; /* The positions written so far, counted through all rows. */
    uint64_t row;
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

/* Aligned labels are predicted from the token before, which a segment's first token lacks. */
static void drop_first_target(const struct pass *pass, const struct feature *feature)
{
    const struct hr_column *column = &pass->columns[feature->column];
    if (feature->spec->labels == HR_LABELS_ALIGNED)
        memcpy(item_at(column, pass->at), feature->spec->pad, hr_type_size(column->type));
}

/* Go on to end, over one record or over padding. That makes one segment in each row. */
static void mark_segments(struct pass *pass, uint64_t end, bool real)
{
    const struct hr_builder *builder = pass->build->builder;
    while (pass->at < end) {
        uint64_t row_end = (pass->row + 1) * pass->packing->length;
        uint64_t count = hr_min(end, row_end) - pass->at;
        for (size_t i = 0; i < builder->feature_count; i++) {
            mark(pass, &builder->features[i], count, real);
            drop_first_target(pass, &builder->features[i]);
        }
        hr_segments_add(&pass->segments, pass->at, (uint32_t)count, !real);
        pass->at += count;
        if (pass->at == row_end) {
            pass->row++;
            hr_segments_end_row(&pass->segments);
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
    mark_segments(pass, end, false);
}

/*
 * A record is its values, and then any end_of_document. Shifted labels are read one further on, so
 * a row's last target may be a token of another row, and the record's last is padding.
 */
static bool write_sequence(const struct pass *pass, const struct feature *feature, size_t record,
                           struct hr_extract extract, uint8_t *out)
{
    struct hr_builder *builder = pass->build->builder;
    const struct hr_spec *spec = feature->spec;
    const struct hr_cell *cell = cell_at(pass->build, feature, record);
    size_t item_size = hr_type_size(spec->type);
    uint64_t length = cell_at(pass->build, builder->measured, record)->length_max;
    uint64_t first = extract.first + (uint64_t)(spec->labels == HR_LABELS_SHIFTED);
    uint64_t written = first < length ? hr_min(extract.count, length - first) : 0;
    bool is_absent = stands_in(pass->build, feature, cell);
    if (is_absent)
        hr_pad_fill(out, written, spec->fallback.repeats ? spec->fallback.items : spec->pad,
                    item_size);
    else if (written &&
             !hr_cell_write_part(&builder->item_scratch, spec, cell, first, written, out))
        return false;
    if (written < extract.count && first <= length && !is_absent &&
        hr_packing_marks_end(pass->packing, spec, builder->measured->spec))
        hr_convert(HR_INT64, &pass->packing->end_of_document, 1, spec->type,
                   out + written++ * item_size);
    if (written < extract.count)
        hr_pad_fill(out + written * item_size, extract.count - written, spec->pad, item_size);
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
                ? !write_sequence(pass, feature, record, extract, out)
                : !hr_cell_repeat(&builder->item_scratch, feature->spec, cell, extract.count, out))
            return false;
        mark_present(pass, feature, extract.count, cell->field.form != HR_FIELD_ABSENT);
    }
    return true;
}

/* A filler repeats the first row, but has no targets. */
static void write_filler_rows(const struct pass *pass, size_t first_filler, size_t rows)
{
    const struct hr_builder *builder = pass->build->builder;
    const struct hr_column *end = pass->segments.columns[HR_CU_SEQLENS];
    if (!end)
        end = pass->columns + pass->build->built->column_count;
    for (const struct hr_column *column = pass->columns; column < end; column++) {
        uint64_t row_bytes = hr_tensor_bytes_from(&column->values, 1);
        for (size_t row = first_filler; row < rows; row++)
            memcpy((uint8_t *)column->values.data + row * row_bytes, column->values.data,
                   row_bytes);
    }
    for (size_t i = 0; i < builder->feature_count; i++) {
        const struct hr_spec *spec = builder->features[i].spec;
        if (spec->labels)
            hr_pad_fill(item_at(&pass->columns[builder->features[i].column], pass->at),
                        (rows - first_filler) * pass->packing->length, spec->pad,
                        hr_type_size(spec->type));
    }
}

static void finish_rows(struct pass *pass, const struct hr_packed_rows *packed)
{
    /* With no record at all, the first row is made of padding, for the others to repeat. */
    size_t first_filler = hr_max(packed->filled_rows, 1);
    pad_until(pass, first_filler * pass->packing->length);
    write_filler_rows(pass, first_filler, packed->rows);
    hr_segments_finish(&pass->segments, first_filler, packed->rows);
    if (!hr_schema_has_valid_column(pass->build->builder->schema))
        return;
    uint8_t *valid = pass->columns[pass->build->built->column_count - 1].values.data;
    memset(valid, false, packed->rows);
    memset(valid, true, packed->filled_rows);
}

enum hr_status hr_run_packing_pass(struct build *build)
{
    const struct hr_packed_rows *packed = build->hooks->packed;
    struct hr_built *built = build->built;
    const struct hr_schema *schema = build->builder->schema;
    built->columns =
        hr_schema_describe(schema, (int64_t)packed->rows, NULL, built->buffers[FIXED_BUFFER]->data);
    struct pass pass = {.build = build,
                        .packing = hr_schema_packing(schema),
                        .columns = built->columns,
                        .segments = hr_segments_start(schema, packed, build->rows, built->columns)};
    enum hr_status status = hr_take_deferred_buffer(build);
    if (status != HR_OK)
        return status;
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
        mark_segments(&pass, extract.at + extract.count, true);
        built->records += extract.first == 0;
        if (!count_work(build, extract.count * sizeof(int64_t) + HR_CACHE_LINE))
            return cancelled(build);
    }
    finish_rows(&pass, packed);
    built->valid_rows = packed->filled_rows;
    return HR_OK;
}
