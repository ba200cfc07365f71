/* The first pass over a batch's rows: find and measure the features, and write the fixed ones. */
#include "ops/build/build.h"
#include "ops/build/prefetch.h"
#include "ops/cell/scalar.h"

/* The program's decoder may be slow even on a small record, so a call counts as this much more. */
#define DECODER_CALL_BYTES (4 * HR_KIB)

/* It may overwrite HR_ITEMS_SPILL_BYTES after the row. */
static bool write_fixed(struct build *build, size_t index, size_t row, const struct hr_cell *cell,
                        uint8_t *out)
{
    struct hr_builder *builder = build->builder;
    const struct feature *feature = &builder->features[index];
    const struct hr_spec *spec = feature->spec;
    if (spec->value_decoder)
        return hr_decode_value(build, index, row, cell, out, NULL);
    if (spec->is_stacked)
        return hr_cell_repeat(&builder->item_scratch, spec, cell, 1, out + feature->lead_bytes);
    return hr_cell_write(&builder->item_scratch, spec, cell, &(struct hr_sink){.values = out},
                         NULL);
}

static HR_ALWAYS_INLINE bool write_scalar(const struct feature *feature, size_t row,
                                          const struct hr_field *field)
{
    uint8_t *out = feature->values->items + row * feature->values->row_bytes + feature->lead_bytes;
    if (feature->present)
        feature->present->items[row] = field->form != HR_FIELD_ABSENT;
    return hr_store_scalar(feature->spec, field, out);
}

/* False if the row is bad, or if the build must halt. */
static bool scan_feature(struct build *build, size_t index, size_t row)
{
    struct hr_builder *builder = build->builder;
    const struct feature *feature = &builder->features[index];
    const struct hr_spec *spec = feature->spec;
    struct hr_cell fixed;
    struct hr_cell *cell = feature->values ? &fixed : cell_at(build, feature, row);
    if (!get_field(build, index, row, &cell->field,
                   feature->borrows_strings ? &build->built->strings : &build->scratch))
        return false;
    if (feature->values && feature->is_scalar && write_scalar(feature, row, &cell->field))
        return true;
    if (builder->packs && cell->field.form == HR_FIELD_RUN &&
        cell->field.bytes.size >= HR_LANDMARKED_BYTES_MIN)
        cell->field.landmarks =
            hr_landmarks_find(build->hooks->packed->extracts[row].landmarks, cell->field.bytes);
    if (!hr_cell_measure(&builder->item_scratch, spec, cell, NULL))
        return false;
    if (feature->present)
        feature->present->items[row] = cell->field.form != HR_FIELD_ABSENT;
    if (!feature->values)
        return !spec->decoded.varies || hr_measure_value(build, index, row, cell, NULL);

    uint8_t *out = feature->values->items + row * feature->values->row_bytes;
    if (!builder->scans_late && !build->is_replacing)
        return write_fixed(build, index, row, cell, out);

    /* Rows are scanned out of order, so those after this one may have been written already. */
    uint8_t following[HR_ITEMS_SPILL_BYTES];
    memcpy(following, out + feature->values->row_bytes, sizeof following);
    bool is_written = write_fixed(build, index, row, cell, out);
    memcpy(out + feature->values->row_bytes, following, sizeof following);
    return is_written;
}

static HR_ALWAYS_INLINE bool scan_record(struct build *build, size_t row, struct hr_record record)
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

static HR_ALWAYS_INLINE enum hr_status scan_row(struct build *build, size_t row)
{
    struct hr_record record = build->records[row];
    if (!record.data) {
        mark_filler(build, row);
        return HR_OK;
    }
    if (scan_record(build, row, record))
        build->states[row] = ROW_GOOD;
    else if (build->halt == HR_OK)
        mark_bad(build, row);
    else
        return build->halt;
    return count_work(build, record.size + HR_CACHE_LINE) ? HR_OK : cancelled(build);
}

enum hr_status hr_scan_row(struct build *build, size_t row)
{
    return scan_row(build, row);
}

static enum hr_status scan_all_rows(struct build *build)
{
    enum hr_status status = HR_OK;
    for (size_t row = 0, rows = build->rows; row < rows && status == HR_OK; row++) {
        if (row + PREFETCH_ROWS < rows)
            prefetch_record(build, row + PREFETCH_ROWS);
        status = scan_row(build, row);
    }
    return status;
}

/* The first row from that one on whose record has at least size_min bytes, or else the end. */
static size_t next_large_row(const struct build *build, size_t row, uint64_t size_min)
{
    while (row < build->rows && build->records[row].size < size_min)
        row++;
    return row;
}

static enum hr_status scan_large_rows(struct build *build, uint64_t size_min)
{
    enum hr_status status = HR_OK;
    size_t ahead = 0, lead = 0; /* Where prefetching goes on, and by how many records it leads. */
    for (size_t row = 0;
         status == HR_OK && (row = next_large_row(build, row, size_min)) < build->rows;
         row++, lead--) {
        for (; lead <= PREFETCH_ROWS; lead++) {
            ahead = next_large_row(build, ahead, size_min);
            if (ahead < build->rows)
                prefetch_record(build, ahead++);
        }
        if (build->states[row] == ROW_UNSCANNED)
            status = hr_scan_row(build, row);
    }
    return status;
}

static size_t largest_row(const struct build *build)
{
    size_t largest = 0;
    uint64_t size_max = 0;
    for (size_t row = 0; row < build->rows; row++) {
        if (build->records[row].size > size_max) {
            size_max = build->records[row].size;
            largest = row;
        }
    }
    return largest;
}

/* Scan the first good row, which fillers repeat, and every row that might be the longest. */
static enum hr_status scan_shaping_rows(struct build *build)
{
    size_t largest = largest_row(build);
    prefetch_record(build, largest);
    enum hr_status status = HR_OK;
    size_t model = 0;
    for (; model < build->rows; model++) {
        status = hr_scan_row(build, model);
        if (status != HR_OK || build->states[model] == ROW_GOOD)
            break;
    }
    if (status == HR_OK && build->states[largest] == ROW_UNSCANNED)
        status = hr_scan_row(build, largest);
    if (status != HR_OK || model == build->rows)
        return status;
    size_t long_row = build->states[largest] == ROW_GOOD ? largest : model;
    return scan_large_rows(build, hr_widening_bytes_min(build, long_row));
}

static enum hr_status scan_rows(struct build *build)
{
    aim_finder(build);
    struct hr_builder *builder = build->builder;
    if (builder->packs || !build->rows)
        return HR_OK;
    if (builder->scans_late && !builder->cautious_builds)
        return scan_shaping_rows(build);
    builder->cautious_builds -= builder->cautious_builds > 0;
    return scan_all_rows(build);
}

static enum hr_status decode_and_scan_row(struct build *build, size_t row)
{
    struct hr_arena before = build->scratch;
    struct hr_record record = build->records[row];
    enum hr_status status = hr_fields_decode(build->builder->fields, record, row_seed(build, row),
                                             &build->decoded[row], build->error);
    if (status != HR_OK)
        return status;
    if (!scan_record(build, row, hr_decoded_record(&build->decoded[row])))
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

enum hr_status hr_rescan_row(struct build *build, size_t row)
{
    const struct hr_builder *builder = build->builder;
    struct hr_record record = build->records[row];
    build->is_replacing = true;
    build->bad_count -= build->states[row] == ROW_BAD;
    build->built->valid_rows++;
    build->states[row] = ROW_GOOD;
    if (!builder->feature_count) {
        ((struct hr_bytes *)builder->fixed[0].items)[row] =
            (struct hr_bytes){record.data, record.size};
        return HR_OK;
    }
    for (size_t i = 0; i < builder->feature_count; i++) {
        if (builder->features[i].present)
            builder->features[i].present->items[row] = true;
    }
    return builder->fields ? decode_and_scan_row(build, row) : hr_scan_row(build, row);
}

enum hr_status hr_run_first_pass(struct build *build)
{
    const struct hr_builder *builder = build->builder;
    if (builder->feature_count && !builder->fields) {
        memset(build->states, ROW_UNSCANNED, build->rows);
        return scan_rows(build);
    }
    memset(build->states, ROW_GOOD, build->rows);
    if (builder->fields)
        return decode_and_scan_rows(build);
    list_records(build);
    return HR_OK;
}
