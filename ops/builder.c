/*
 * A batch is built in two passes over its rows. The first finds each record's features, writes the
 * early columns, whose rows have a known size, and measures the rest. The second writes those late
 * columns, whose shapes are known by then.
 *
 * Neither pass words an error: it only marks the row. A row that the second pass finds bad has
 * already shaped the batch, so that pass is then run again. At the end, bad rows are looked at
 * once more and reported in order, so the reports depend on the records alone.
 */
#include "ops/builder.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "ops/cell.h"
#include "ops/finder.h"

enum {
    EARLY_BUFFER,
    LATE_BUFFER,
    CELL_BUFFER, /* Given back when the build ends. */

    COLUMN_ALIGNMENT = 256,
    SLICE_BYTES = 256 * 1024,
    PREFETCH_ROWS = 4,
    PREFETCH_STEP_BYTES = 256,
    PREFETCH_BYTES_MAX = 1024,
    HIGH_WATER_DECAY_SHIFT = 10
};

enum row_state { ROW_GOOD, ROW_FILLER, ROW_BAD };

/* An early column. */
struct lane {
    size_t column;
    uint64_t row_bytes;
    uint8_t *items;
};

struct feature {
    const struct hr_spec *spec;
    size_t column;        /* Its first. */
    struct lane *values;  /* NULL if they are late. */
    struct lane *present; /* May be NULL. */
    size_t cell;          /* If they are late: its place among a row's cells. */
};

struct hr_builder {
    const struct hr_schema *schema;
    struct hr_memory *memory;
    struct hr_finder *finder;
    bool borrows_records;
    uint64_t late_bytes_high;

    struct feature *features;
    struct hr_extent *extents;
    size_t feature_count;
    struct lane *lanes;
    size_t lane_count;
    struct feature **late;
    size_t late_count;
    struct hr_decoder decoder;
};

/* One call of hr_builder_build(). */
struct build {
    struct hr_builder *builder;
    const struct hr_record *records;
    size_t rows;
    enum hr_need need;
    const struct hr_build_hooks *hooks;
    struct hr_built *built;
    struct hr_error *error;

    uint8_t *states; /* An enum row_state for each row. */
    struct hr_cell *cells;
    size_t bad_count;
    uint64_t slice_bytes;
};

static struct lane *add_lane(struct hr_builder *builder, size_t column)
{
    size_t count;
    const struct hr_tensor *values = &hr_schema_columns(builder->schema, &count)[column].values;
    struct lane *lane = &builder->lanes[builder->lane_count++];
    *lane = (struct lane){.column = column, .row_bytes = hr_tensor_bytes_from(values, 1)};
    return lane;
}

static void plan_features(struct hr_builder *builder, const struct hr_spec *specs)
{
    size_t column = 0;
    for (size_t i = 0; i < builder->feature_count; i++) {
        const struct hr_spec *spec = &specs[i];
        struct feature *feature = &builder->features[i];
        *feature = (struct feature){.spec = spec, .column = column, .cell = builder->late_count};
        if (hr_spec_is_fixed(spec))
            feature->values = add_lane(builder, column);
        else
            builder->late[builder->late_count++] = feature;
        for (size_t role = 0; role < HR_ROLE_COUNT; role++)
            column += spec->names[role] != NULL;
        if (spec->names[HR_ROLE_PRESENT])
            feature->present = add_lane(builder, column - 1);
        builder->borrows_records |= spec->type == HR_BYTES && !spec->ragged;
    }
    if (!builder->feature_count) {
        add_lane(builder, column++);
        builder->borrows_records = true;
    }
    if (hr_schema_has_valid_column(builder->schema))
        add_lane(builder, column);
}

enum hr_status hr_builder_create(const struct hr_schema *schema, struct hr_memory *memory,
                                 struct hr_builder **builder, struct hr_error *error)
{
    *builder = NULL;
    struct hr_builder *made = calloc(1, sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    size_t columns;
    hr_schema_columns(schema, &columns);
    const struct hr_spec *specs = hr_schema_specs(schema, &made->feature_count);
    made->schema = schema;
    made->memory = memory;
    made->decoder.varints = hr_varint_kernels(hr_cpu_level());
    made->features = calloc(columns, sizeof *made->features);
    made->extents = calloc(columns, sizeof *made->extents);
    made->lanes = calloc(columns, sizeof *made->lanes);
    made->late = calloc(columns, sizeof *made->late);
    if (made->feature_count)
        made->finder = hr_finder_create(specs, made->feature_count);
    if (!made->features || !made->extents || !made->lanes || !made->late ||
        (made->feature_count && !made->finder)) {
        hr_builder_destroy(made);
        return hr_fail_no_memory(error);
    }
    plan_features(made, specs);
    *builder = made;
    return HR_OK;
}

void hr_builder_destroy(struct hr_builder *builder)
{
    if (!builder)
        return;
    hr_finder_destroy(builder->finder);
    free(builder->features);
    free(builder->extents);
    free(builder->lanes);
    free(builder->late);
    free(builder);
}

/* ---- Memory ------------------------------------------------------------------------------- */

/*
 * The room for an array and its spill. It is an odd number of alignments, or else columns whose
 * size is a power of two would all compete for the same cache sets.
 */
static uint64_t room_for(uint64_t bytes)
{
    uint64_t padded = hr_add_saturating(bytes, HR_ITEMS_SPILL_BYTES);
    return hr_multiply_saturating(hr_divide_up(padded, COLUMN_ALIGNMENT) | 1, COLUMN_ALIGNMENT);
}

static enum hr_status take_buffer(struct build *build, size_t index, uint64_t size)
{
    struct hr_memory *memory = build->builder->memory;
    enum hr_pool pool = index == CELL_BUFFER ? HR_POOL_WORK : HR_POOL_COLUMN;
    enum hr_status status =
        hr_memory_take(memory, pool, size, build->need, &build->built->buffers[index]);
    if (status != HR_LIMIT)
        return status == HR_OK ? HR_OK : hr_fail_no_memory(build->error);
    uint64_t limit = hr_memory_usage(memory).limit_bytes;
    build->built->no_room = size <= limit;
    return hr_fail(build->error, HR_LIMIT,
                   "a batch of %zu rows needs %s%s at once, and memory_limit is %s; raise that, "
                   "or lower batch_size",
                   build->rows, size == UINT64_MAX ? "over " : "", hr_format_size(size).text,
                   hr_format_size(limit).text);
}

static void release_buffer(struct hr_built *built, size_t index)
{
    hr_buffer_release(built->buffers[index]);
    built->buffers[index] = NULL;
}

/* The early buffer holds the columns' description, the rows' states and the lanes. */
static enum hr_status take_early_buffers(struct build *build)
{
    struct hr_builder *builder = build->builder;
    uint64_t description_bytes = room_for(hr_schema_description_bytes(builder->schema));
    uint64_t size = description_bytes + room_for(build->rows);
    for (size_t i = 0; i < builder->lane_count; i++) {
        uint64_t bytes = hr_multiply_saturating(builder->lanes[i].row_bytes, build->rows);
        size = hr_add_saturating(size, room_for(bytes));
    }
    enum hr_status status = take_buffer(build, EARLY_BUFFER, size);
    if (status != HR_OK)
        return status;
    build->states = build->built->buffers[EARLY_BUFFER]->data + description_bytes;
    uint8_t *next = build->states + room_for(build->rows);
    for (size_t i = 0; i < builder->lane_count; i++) {
        builder->lanes[i].items = next;
        next += room_for(builder->lanes[i].row_bytes * build->rows);
    }
    if (!builder->late_count)
        return HR_OK;
    size = hr_multiply_saturating(builder->late_count * sizeof *build->cells, build->rows);
    status = take_buffer(build, CELL_BUFFER, size);
    if (status == HR_OK)
        build->cells = (struct hr_cell *)build->built->buffers[CELL_BUFFER]->data;
    return status;
}

/* Batches differ in size. Asking for a recent largest gets the same, warm, buffer for them all. */
static enum hr_status take_late_buffer(struct build *build, uint64_t size)
{
    struct hr_builder *builder = build->builder;
    uint64_t high = builder->late_bytes_high;
    high -= high >> HIGH_WATER_DECAY_SHIFT;
    bool taken = high > size && high - size <= size / 2 &&
                 hr_memory_take(builder->memory, HR_POOL_COLUMN, high, build->need,
                                &build->built->buffers[LATE_BUFFER]) == HR_OK;
    enum hr_status status = taken ? HR_OK : take_buffer(build, LATE_BUFFER, size);
    if (status == HR_OK)
        builder->late_bytes_high = taken ? high : hr_max(size, high - high / 8);
    return status;
}

/* ---- The first pass ----------------------------------------------------------------------- */

static bool count_work(struct build *build, uint64_t bytes)
{
    build->slice_bytes += bytes;
    if (build->slice_bytes < SLICE_BYTES)
        return true;
    build->slice_bytes = 0;
    const struct hr_build_hooks *hooks = build->hooks;
    return !hooks || !hooks->between_slices || hooks->between_slices(hooks->context);
}

static enum hr_status cancelled(struct build *build)
{
    return hr_fail(build->error, HR_CANCELLED, "the batch was cancelled");
}

/* Shuffled records lie far apart, where the processor cannot foresee them. */
static void prefetch(struct hr_record record)
{
    uint64_t size = record.data ? hr_min(record.size, PREFETCH_BYTES_MAX) : 0;
    for (uint64_t done = 0; done < size; done += PREFETCH_STEP_BYTES) {
#pragma GCC unroll 4
        for (uint64_t line = 0; line < PREFETCH_STEP_BYTES; line += HR_CACHE_LINE)
            __builtin_prefetch(record.data + done + line);
    }
}

static struct hr_cell *cell_at(const struct build *build, const struct feature *feature, size_t row)
{
    return &build->cells[row * build->builder->late_count + feature->cell];
}

static bool scan_feature(struct build *build, size_t index, size_t row)
{
    struct hr_builder *builder = build->builder;
    const struct feature *feature = &builder->features[index];
    struct hr_field field;
    struct hr_cell fixed;
    struct hr_cell *cell = feature->values ? &fixed : cell_at(build, feature, row);
    hr_finder_field(builder->finder, index, &field);
    if (!hr_cell_measure(&builder->decoder, feature->spec, &field, cell, NULL))
        return false;
    if (feature->present)
        feature->present->items[row] = cell->field.form != HR_FIELD_ABSENT;
    if (!feature->values)
        return true;
    struct hr_sink sink = {.values = feature->values->items + row * feature->values->row_bytes};
    return hr_cell_write(&builder->decoder, feature->spec, cell, &sink, NULL);
}

static bool scan_row(struct build *build, size_t row)
{
    const struct hr_pending *pending =
        hr_finder_walk(build->builder->finder, build->records[row], row);
    for (size_t i = 0; pending && i < pending->count; i++) {
        if (!scan_feature(build, pending->specs[i], row))
            return false;
    }
    return pending != NULL;
}

static void mark_bad(struct build *build, size_t row)
{
    build->states[row] = ROW_BAD;
    build->bad_count++;
    build->built->valid_rows--;
}

static enum hr_status scan_rows(struct build *build)
{
    struct hr_builder *builder = build->builder;
    for (size_t i = 0; i < builder->feature_count; i++) {
        const struct feature *feature = &builder->features[i];
        if (feature->values)
            hr_finder_aim(builder->finder, i, feature->values->items);
        /* What the finder stores by itself is present. */
        if (feature->present)
            memset(feature->present->items, true, build->rows);
    }
    for (size_t row = 0; row < build->rows; row++) {
        if (row + PREFETCH_ROWS < build->rows)
            prefetch(build->records[row + PREFETCH_ROWS]);
        if (!build->records[row].data) {
            build->states[row] = ROW_FILLER;
            build->built->valid_rows--;
            continue;
        }
        if (!scan_row(build, row))
            mark_bad(build, row);
        if (!count_work(build, build->records[row].size + HR_CACHE_LINE))
            return cancelled(build);
    }
    return HR_OK;
}

static void list_records(struct build *build)
{
    struct hr_bytes *items = (struct hr_bytes *)build->builder->lanes[0].items;
    const struct hr_record *records = build->records;
    for (size_t row = 0, rows = build->rows; row < rows; row++) {
        items[row] = (struct hr_bytes){records[row].data, records[row].size};
        if (__builtin_expect(!records[row].data, 0)) {
            build->states[row] = ROW_FILLER;
            build->built->valid_rows--;
        }
    }
}

/* ---- The second pass ---------------------------------------------------------------------- */

static size_t first_good_row(const struct build *build)
{
    const uint8_t *state = memchr(build->states, ROW_GOOD, build->rows);
    return state ? (size_t)(state - build->states) : build->rows;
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
        builder->extents[feature - builder->features] = extent;
    }
    struct hr_built *built = build->built;
    built->columns = hr_schema_describe(builder->schema, (int64_t)build->rows, builder->extents,
                                        built->buffers[EARLY_BUFFER]->data);
    for (size_t i = 0; i < builder->lane_count; i++)
        built->columns[builder->lanes[i].column].values.data = builder->lanes[i].items;
}

static uint64_t place_tensor(struct hr_tensor *tensor, uint8_t *base, uint64_t offset)
{
    if (base)
        tensor->data = base + offset;
    return hr_add_saturating(offset, room_for(hr_tensor_bytes_from(tensor, 0)));
}

/* Point the late columns into base, if there is one. Returns the bytes that they take. */
static uint64_t place_late_columns(const struct hr_built *built, uint8_t *base)
{
    uint64_t size = 0;
    for (size_t i = 0; i < built->column_count; i++) {
        struct hr_column *column = &built->columns[i];
        if (column->values.data)
            continue;
        for (uint32_t level = 0; level < column->ragged_rank; level++)
            size = place_tensor((struct hr_tensor *)&column->offsets[level], base, size);
        size = place_tensor(&column->values, base, size);
    }
    return size;
}

static void blame_largest_column(const struct build *build)
{
    const struct hr_column *largest = NULL;
    for (size_t i = 0; i < build->builder->late_count; i++) {
        const struct hr_column *column = &build->built->columns[build->builder->late[i]->column];
        if (!largest ||
            hr_tensor_bytes_from(&column->values, 0) > hr_tensor_bytes_from(&largest->values, 0))
            largest = column;
    }
    if (!largest || largest->ragged_rank)
        return;
    hr_error_append(build->error, ". Column \"%s\" would be padded to ", largest->name);
    for (uint32_t axis = 0; axis < largest->values.rank; axis++)
        hr_error_append(build->error, "%s%" PRId64, axis ? " x " : "", largest->values.shape[axis]);
    hr_error_append(build->error, "; truncate=N or ragged would make it smaller");
}

/* A row that turns out bad is marked, and leaves the feature's columns unfinished. */
static enum hr_status write_late_feature(struct build *build, struct feature *feature, size_t model)
{
    struct hr_builder *builder = build->builder;
    struct hr_sink sink = hr_sink_open(feature->spec, &build->built->columns[feature->column]);
    for (size_t row = 0; row < build->rows; row++) {
        const struct hr_cell *cell = shown_cell(build, feature, row, model);
        struct hr_sink before = sink;
        if (!hr_cell_write(&builder->decoder, feature->spec, cell, &sink, NULL)) {
            sink = before;
            if (build->states[row] == ROW_GOOD)
                mark_bad(build, row);
        }
        size_t written = (size_t)(sink.values - before.values);
        if (!count_work(build, written + cell->field.bytes.size + HR_CACHE_LINE))
            return cancelled(build);
    }
    return HR_OK;
}

static enum hr_status write_late_columns(struct build *build)
{
    struct hr_built *built = build->built;
    size_t model = first_good_row(build);
    describe_columns(build, model);
    if (!build->builder->late_count)
        return HR_OK;
    release_buffer(built, LATE_BUFFER);
    uint64_t size = place_late_columns(built, NULL);
    enum hr_status status = take_late_buffer(build, size);
    if (status == HR_LIMIT)
        blame_largest_column(build);
    if (status != HR_OK)
        return status;
    place_late_columns(built, built->buffers[LATE_BUFFER]->data);
    if (model == build->rows) {
        memset(built->buffers[LATE_BUFFER]->data, 0, size);
        return HR_OK;
    }
    for (size_t i = 0; i < build->builder->late_count && status == HR_OK; i++)
        status = write_late_feature(build, build->builder->late[i], model);
    return status;
}

/* ---- Filler rows -------------------------------------------------------------------------- */

static void write_early_fillers(const struct build *build)
{
    const struct hr_builder *builder = build->builder;
    size_t model = first_good_row(build);
    for (size_t row = 0; row < build->rows; row++) {
        for (size_t i = 0; build->states[row] != ROW_GOOD && i < builder->lane_count; i++) {
            const struct lane *lane = &builder->lanes[i];
            uint8_t *out = lane->items + row * lane->row_bytes;
            if (model < build->rows)
                memcpy(out, lane->items + model * lane->row_bytes, lane->row_bytes);
            else
                memset(out, 0, lane->row_bytes);
        }
    }
}

static void write_valid_column(const struct build *build)
{
    uint8_t *valid = build->builder->lanes[build->builder->lane_count - 1].items;
    memset(valid, true, build->rows);
    for (size_t row = 0; row < build->rows && build->built->valid_rows < build->rows; row++)
        valid[row] = build->states[row] == ROW_GOOD;
}

/* Word the first thing that is wrong with a bad record. */
static void diagnose(struct hr_builder *builder, struct hr_record record, struct hr_error *error)
{
    hr_error_set(error, HR_MISMATCH,
                 "the record is not a valid Example or SequenceExample; ask for no features to "
                 "get records as they are");
    if (!hr_finder_walk(builder->finder, record, HR_NO_ROW))
        return;
    for (size_t i = 0; i < builder->feature_count; i++) {
        const struct hr_spec *spec = builder->features[i].spec;
        struct hr_field field;
        struct hr_cell cell;
        struct hr_sink nowhere = {0};
        hr_finder_field(builder->finder, i, &field);
        if (hr_cell_measure(&builder->decoder, spec, &field, &cell, error) &&
            hr_cell_write(&builder->decoder, spec, &cell, &nowhere, error))
            continue;
        if (field.form == HR_FIELD_ABSENT)
            hr_error_append_keys(error, record, spec);
        return;
    }
}

static enum hr_status report_bad_rows(struct build *build)
{
    const struct hr_build_hooks *hooks = build->hooks;
    for (size_t row = 0; row < build->rows; row++) {
        if (build->states[row] != ROW_BAD)
            continue;
        struct hr_error cause;
        diagnose(build->builder, build->records[row], &cause);
        if (!hooks || !hooks->bad_row || !hooks->bad_row(hooks->context, row, &cause))
            return hr_error_copy(build->error, &cause);
    }
    return HR_OK;
}

static enum hr_status run_passes(struct build *build)
{
    enum hr_status status = take_early_buffers(build);
    if (status != HR_OK)
        return status;
    memset(build->states, ROW_GOOD, build->rows);
    if (build->builder->feature_count)
        status = scan_rows(build);
    else
        list_records(build);
    for (size_t known_bad = SIZE_MAX; status == HR_OK && known_bad != build->bad_count;) {
        known_bad = build->bad_count;
        status = write_late_columns(build);
    }
    if (status != HR_OK)
        return status;
    if (build->built->valid_rows < build->rows)
        write_early_fillers(build);
    if (hr_schema_has_valid_column(build->builder->schema))
        write_valid_column(build);
    return build->bad_count ? report_bad_rows(build) : HR_OK;
}

enum hr_status hr_builder_build(struct hr_builder *builder, const struct hr_record *records,
                                size_t count, enum hr_need need, const struct hr_build_hooks *hooks,
                                struct hr_built *built, struct hr_error *error)
{
    *built = (struct hr_built){.valid_rows = count, .borrows_records = builder->borrows_records};
    hr_schema_columns(builder->schema, &built->column_count);
    struct build build = {.builder = builder,
                          .records = records,
                          .rows = count,
                          .need = need,
                          .hooks = hooks,
                          .built = built,
                          .error = error};
    enum hr_status status = run_passes(&build);
    release_buffer(built, CELL_BUFFER);
    if (status != HR_OK) {
        release_buffer(built, EARLY_BUFFER);
        release_buffer(built, LATE_BUFFER);
        *built = (struct hr_built){.no_room = built->no_room};
    }
    return status;
}
