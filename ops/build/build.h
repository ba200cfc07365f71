/*
 * What the parts of the builder share.
 *
 * A batch is built in two passes over its rows. The first finds each record's features, writes the
 * early columns, whose rows have a known size, and measures the rest. The second writes those late
 * columns, whose shapes are known by then.
 *
 * Neither pass words an error: it only marks the row. A row that the second pass finds bad has
 * already shaped the batch, so that pass is then run again. At the end, bad rows are looked at
 * once more and reported in order, so the reports depend on the records alone.
 */
#ifndef HR_OPS_BUILD_BUILD_H
#define HR_OPS_BUILD_BUILD_H

#include "base/counter.h"
#include "base/error.h"
#include "base/random.h"
#include "ops/build/builder.h"
#include "ops/cell/cell.h"
#include "ops/fields/blob.h"
#include "ops/fields/decoded.h"
#include "ops/fields/example/search.h"
#include "ops/image/image.h"

/* Places in struct hr_built. The cells are given back when the build ends. */
enum { EARLY_BUFFER, LATE_BUFFER, CELL_BUFFER };

#define SLICE_BYTES (256 * HR_KIB)

enum row_state { ROW_GOOD, ROW_FILLER, ROW_BAD };

struct early_column {
    size_t column;
    uint64_t row_bytes;
    uint8_t *items;
};

struct feature {
    const struct hr_spec *spec;
    size_t column;                /* Its first. */
    struct early_column *values;  /* NULL if they are late. */
    struct early_column *present; /* May be NULL. */
    size_t lead_bytes;            /* Those before its item, in a row of a stacked column. */
    size_t cell;                  /* If they are late: its place among a row's cells. */
};

struct hr_builder {
    const struct hr_schema *schema;
    struct hr_memory *memory;
    struct hr_finder *finder;
    struct hr_fields *fields;        /* Takes the finder's place if the program has a decoder. */
    struct hr_image_decoder *images; /* Made for the first image. */
    hr_counter image_ns;
    struct hr_spans spans;  /* Finds features in the records that are not messages. */
    struct hr_bytes *found; /* Each feature's span in the latest of those. */
    bool borrows_records;
    bool packs; /* Then every feature is late. */
    const struct feature *measured;
    uint64_t late_bytes_high;

    struct feature *features;
    struct hr_extent *extents;
    size_t feature_count;
    struct early_column *early;
    size_t early_count;
    struct feature **late;
    size_t late_count;
    struct hr_item_decoder decoder;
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
    uint64_t late_bytes;
    size_t bad_count;
    uint64_t slice_bytes;

    struct hr_arena scratch;
    /* For each row, under a decoder. Only bad rows are sure to keep theirs. */
    struct hr_decoded *decoded;

    struct hr_buffer *image_room; /* What decoding an image works in. It only grows. */
    enum hr_status image_halt;    /* Not HR_OK once that room could not be had. */
};

/* Take the buffer for the early columns and the one for the cells, and point into them. */
enum hr_status hr_take_early_buffers(struct build *build);

/* Take a buffer for the late columns as they are described, and point them into it. */
enum hr_status hr_take_late_buffer(struct build *build);

static inline void release_buffer(struct hr_built *built, size_t index)
{
    hr_buffer_release(built->buffers[index]);
    built->buffers[index] = NULL;
}

/* Measure one feature of a row, and write it if it is early. False if the row is bad. */
bool hr_scan_field(struct build *build, size_t index, size_t row, const struct hr_field *field);

/*
 * Decode the measured cell of an image feature into out, or with no out only check it. False if
 * the row is bad, with the cause, or if the build must halt.
 */
bool hr_write_image(struct build *build, size_t index, size_t row, const struct hr_cell *cell,
                    uint8_t *out, struct hr_error *cause);

/* Fill in builder->found. */
void hr_find_spans(struct hr_builder *builder, struct hr_record record);

/* The first pass over one row that is not a message. It marks the row if that is bad. */
enum hr_status hr_scan_spans(struct build *build, size_t row);

/* The first pass, under the program's decoder. */
enum hr_status hr_scan_decoded_rows(struct build *build);

enum hr_status hr_run_first_pass(struct build *build);
enum hr_status hr_run_second_pass(struct build *build);
enum hr_status hr_run_packing_pass(struct build *build); /* In place of the second. */
enum hr_status hr_report_bad_rows(struct build *build);

/* In a packed or bounded batch: the measured feature that does not suit it, and why; or NULL. */
const struct feature *hr_find_misfit(const struct build *build, size_t row, struct hr_error *error);

static inline bool has_boundary(const struct build *build)
{
    return build->hooks && build->hooks->boundary;
}

static inline const struct feature *misfit_of(const struct build *build, size_t row,
                                              struct hr_error *error)
{
    return build->builder->packs || has_boundary(build) ? hr_find_misfit(build, row, error) : NULL;
}

/* False if the build has been cancelled. */
static inline bool count_work(struct build *build, uint64_t bytes)
{
    build->slice_bytes += bytes;
    if (build->slice_bytes < SLICE_BYTES)
        return true;
    build->slice_bytes = 0;
    const struct hr_build_hooks *hooks = build->hooks;
    return !hooks || !hooks->between_slices || hooks->between_slices(hooks->context);
}

static inline uint64_t row_seed(const struct build *build, size_t row)
{
    const struct hr_build_hooks *hooks = build->hooks;
    return hooks ? hr_derive(hooks->random_key, hooks->first_row + row) : row;
}

static inline enum hr_status cancelled(struct build *build)
{
    return hr_fail(build->error, HR_CANCELLED, "the batch was cancelled");
}

static inline struct hr_cell *cell_at(const struct build *build, const struct feature *feature,
                                      size_t row)
{
    return &build->cells[row * build->builder->late_count + feature->cell];
}

static inline void mark_filler(struct build *build, size_t row)
{
    build->states[row] = ROW_FILLER;
    build->built->valid_rows--;
}

static inline void mark_bad(struct build *build, size_t row)
{
    build->states[row] = ROW_BAD;
    build->bad_count++;
    build->built->valid_rows--;
}

/* The number of rows if there is none. */
static inline size_t first_good_row(const struct build *build)
{
    const uint8_t *state = memchr(build->states, ROW_GOOD, build->rows);
    return state ? (size_t)(state - build->states) : build->rows;
}

#endif
