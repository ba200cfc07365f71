/* The first pass over a batch's rows: find and measure the features, and write the fixed ones. */
#include "ops/build/build.h"

enum { PREFETCH_ROWS = 4 };

/* The program's decoder may be slow even on a small record, so a call counts as this much more. */
#define DECODER_CALL_BYTES (4 * HR_KIB)

/* False if the row is bad, or if the build must halt. */
static bool scan_feature(struct build *build, size_t index, size_t row)
{
    struct hr_builder *builder = build->builder;
    struct hr_field field;
    hr_finder_get(&builder->finder, index, &field);
    if (field.needs_copy && !hr_copy_field(build, index, &field, &build->built->strings))
        return false;

    const struct feature *feature = &builder->features[index];
    const struct hr_spec *spec = feature->spec;
    struct hr_cell fixed;
    struct hr_cell *cell = feature->values ? &fixed : cell_at(build, feature, row);
    if (!hr_cell_measure(&builder->item_scratch, spec, &field, cell, NULL))
        return false;
    if (feature->present)
        feature->present->items[row] = cell->field.form != HR_FIELD_ABSENT;
    if (!feature->values)
        return true;

    uint8_t *out = feature->values->items + row * feature->values->row_bytes;
    if (spec->value_decoder)
        return hr_decode_value(build, index, row, cell, out, NULL);
    if (spec->is_stacked)
        return hr_cell_repeat(&builder->item_scratch, spec, cell, 1, out + feature->lead_bytes);
    return hr_cell_write(&builder->item_scratch, spec, cell, &(struct hr_sink){.values = out},
                         NULL);
}

static HR_ALWAYS_INLINE bool scan_row(struct build *build, size_t row, struct hr_record record)
{
    struct hr_finder *finder = &build->builder->finder;
    const struct hr_feature_list *left;
    if (build->builder->packs) /* There is no fixed column to store into. */
        left = hr_finder_open(finder, record) ? &finder->all : NULL;
    else
        left = hr_finder_open_row(finder, record, row);
    for (size_t i = 0; left && i < left->count; i++) {
        if (!scan_feature(build, left->numbers[i], row))
            return false;
    }
    return left && !misfit_of(build, row, NULL);
}

static void aim_finder(struct build *build)
{
    struct hr_builder *builder = build->builder;
    for (size_t i = 0; i < builder->feature_count; i++) {
        const struct feature *feature = &builder->features[i];
        if (feature->values)
            hr_finder_aim(&builder->finder, i, feature->values->items + feature->lead_bytes);
        /* What a field source stores by itself is present. */
        if (feature->present)
            memset(feature->present->items, true, build->rows);
    }
}

/* A record is most likely of the same kind as the one that is open. */
static void prefetch_record(const struct hr_finder *finder, struct hr_record record)
{
    prefetch(record.data, record.size);
    if (record.size > PREFETCH_BYTES_MAX && finder->source->prefetches_end)
        prefetch(record.data + record.size - PREFETCH_BYTES_MAX, PREFETCH_BYTES_MAX);
}

static enum hr_status scan_rows(struct build *build)
{
    aim_finder(build);
    const struct hr_record *records = build->records;
    for (size_t row = 0, rows = build->rows; row < rows; row++) {
        if (row + PREFETCH_ROWS < rows)
            prefetch_record(&build->builder->finder, records[row + PREFETCH_ROWS]);
        if (!records[row].data) {
            mark_filler(build, row);
            continue;
        }
        if (!scan_row(build, row, records[row])) {
            if (build->halt != HR_OK)
                return build->halt;
            mark_bad(build, row);
        }
        if (!count_work(build, records[row].size + HR_CACHE_LINE))
            return cancelled(build);
    }
    return HR_OK;
}

static enum hr_status decode_and_scan_row(struct build *build, size_t row)
{
    struct hr_arena before = build->scratch;
    struct hr_record record = build->records[row];
    enum hr_status status = hr_fields_decode(build->builder->fields, record, row_seed(build, row),
                                             &build->decoded[row], build->error);
    if (status != HR_OK)
        return status;
    if (!scan_row(build, row, hr_decoded_record(&build->decoded[row])))
        mark_bad(build, row);
    else if (!build->builder->deferred_count) /* The row is written, so its tensors can go. */
        hr_arena_rewind(&build->scratch, &before);
    if (build->halt != HR_OK)
        return build->halt;
    return count_work(build, record.size + DECODER_CALL_BYTES) ? HR_OK : cancelled(build);
}

static enum hr_status decode_and_scan_rows(struct build *build)
{
    struct hr_builder *builder = build->builder;
    hr_fields_aim(builder->fields, &build->scratch,
                  builder->borrows_records ? &build->built->strings : &build->scratch);
    void *decoded = NULL;
    enum hr_status status = hr_arena_take(&build->scratch, build->rows * sizeof *build->decoded,
                                          &decoded, build->error);
    build->decoded = decoded;

    /* After a failure that cannot be skipped, all that matters is to report it. */
    bool doomed = false;
    for (size_t row = 0; status == HR_OK && row < build->rows; row++) {
        if (doomed || !build->records[row].data) {
            mark_filler(build, row);
            continue;
        }
        status = decode_and_scan_row(build, row);
        doomed =
            build->decoded[row].status != HR_OK && !hr_blames_record(build->decoded[row].status);
    }
    return status;
}

/* With no features, the one column points to the records themselves. */
static void list_records(struct build *build)
{
    struct hr_bytes *items = (struct hr_bytes *)build->builder->fixed[0].items;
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
        return decode_and_scan_rows(build);
    if (build->builder->feature_count)
        return scan_rows(build);
    list_records(build);
    return HR_OK;
}
