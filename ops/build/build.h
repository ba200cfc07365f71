/*
 * What the parts of the builder share.
 *
 * A batch is built in two passes over its rows. The first finds each record's features. It writes
 * the fixed columns, whose rows have a known size, and only measures the other features, which are
 * deferred. The second pass writes those, since their shapes are known by then.
 *
 * Only the longest rows shape a padded batch, and none shapes a packed one. The first pass leaves
 * the others unscanned, and the second scans each just before it writes it. So most records are
 * fetched once, and while other rows are being written.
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
#include "ops/fields/decoded.h"
#include "ops/fields/finder.h"
#include "ops/spec/keys.h"

/* The indexes of struct hr_built's buffers. The cells are given back when the build ends. */
enum { FIXED_BUFFER, DEFERRED_BUFFER, CELL_BUFFER };

/* How much work a build does between two calls of the hook that may cancel it. */
#define UNINTERRUPTED_BYTES (256 * HR_KIB)

enum row_state { ROW_UNSCANNED, ROW_GOOD, ROW_FILLER, ROW_BAD };

#define NOT_SHOWN SIZE_MAX

struct fixed_column {
    size_t column; /* Its number in the batch, or NOT_SHOWN. */
    uint64_t row_bytes;
    uint8_t *items;
};

struct feature {
    const struct hr_spec *spec;
    size_t column;        /* The first of its columns. */
    bool is_scalar;       /* It has a fixed column, and hr_store_scalar() may write its items. */
    bool borrows_strings; /* Its column points to strings where they were found. */
    struct fixed_column *values;                            /* NULL if the feature is deferred. */
    struct fixed_column *present;                           /* May be NULL. */
    struct fixed_column *side_columns[HR_SIDE_COLUMNS_MAX]; /* Each may be NULL. */
    size_t lead_bytes;   /* In a row of a stacked column, the bytes before its item. */
    size_t cell;         /* If it is deferred: its index among a row's cells. */
    struct hr_sink sink; /* If it is deferred: where the second pass stands. */
    void *decoder_state; /* Made on first use, by the first feature that has this value decoder. */
};

struct hr_builder {
    const struct hr_schema *schema;
    struct hr_memory *memory;
    struct hr_finder finder;
    struct hr_fields *fields; /* Runs the program's decoder; NULL if there is none. */
    hr_counter value_decoding_ns;
    bool borrows_records;
    bool packs;      /* Then every feature is deferred. */
    bool scans_late; /* The first pass need not scan every row. */
    unsigned
        cautious_builds; /* For so many builds it does all the same, having missed a long row. */
    bool has_key_major;
    const struct feature *measured;
    const struct feature *counted; /* Its length is a record's tokens. NULL if no shape varies. */
    uint64_t deferred_bytes_high;

    struct feature *features;
    struct hr_extent *extents;
    size_t feature_count;
    struct fixed_column *fixed;
    size_t fixed_count;
    struct feature **deferred;
    size_t deferred_count;
    struct hr_item_scratch item_scratch;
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
    uint64_t deferred_bytes;
    size_t bad_count;
    bool is_replacing;   /* Rows that were not good are being scanned again, among written ones. */
    bool is_misshapen;   /* The second pass found that the shapes do not suit the good rows. */
    uint64_t work_bytes; /* Since the build could last be cancelled. */

    struct hr_arena scratch;

    /* With the program's decoder, one for each row. Only bad rows are sure to keep their fields. */
    struct hr_decoded *decoded;

    /* The shard's path that was last copied into the batch, and that copy. */
    const char *original_path;
    struct hr_bytes kept_path;

    struct hr_buffer *workspace; /* For value decoders. It only grows. */

    /* Not HR_OK if a row failed for want of memory. That ends the build, and is no bad row. */
    enum hr_status halt;
};

/* Take the buffer for the fixed columns and the one for the cells, and point into them. */
enum hr_status hr_take_fixed_buffers(struct build *build);

/*
 * Take a buffer for the deferred columns as they are described, and point them into it. None is
 * taken if the build turns out to be misshapen.
 */
enum hr_status hr_take_deferred_buffer(struct build *build);

static inline void release_buffer(struct hr_built *built, size_t index)
{
    hr_buffer_release(built->buffers[index]);
    built->buffers[index] = NULL;
}

/* Copy a field of the open record into the arena. False if the build must halt. */
bool hr_copy_field(struct build *build, size_t index, struct hr_field *field,
                   struct hr_arena *arena);

/* For a feature that reads a row's origin. False if the build must halt. */
bool hr_get_origin_field(struct build *build, const struct hr_spec *spec, size_t row,
                         struct hr_field *field);

/* A feature's field in the open record, which is that row's. False if the build must halt. */
static inline bool get_field(struct build *build, size_t index, size_t row, struct hr_field *field,
                             struct hr_arena *copies)
{
    const struct feature *feature = &build->builder->features[index];
    if (__builtin_expect(feature->spec->origin != HR_ORIGIN_NONE, 0))
        return hr_get_origin_field(build, feature->spec, row, field);
    hr_finder_get(&build->builder->finder, index, field);
    if (!field->needs_copy)
        return true;
    /* Nested values last until the next record, and a fixed column is written before that. */
    bool is_used_at_once =
        field->form == HR_FIELD_NESTED && feature->values && !feature->borrows_strings;
    return is_used_at_once || hr_copy_field(build, index, field, copies);
}

/*
 * Run a feature's value decoder on its measured cell, into out, or with no out only to check it.
 * False if the row is bad, with the cause, or if the build must halt.
 */
bool hr_decode_value(struct build *build, size_t index, size_t row, const struct hr_cell *cell,
                     uint8_t *out, struct hr_error *cause);

/*
 * For a decoded row that varies: learn its sides from the header of the measured cell's value. The
 * cell then counts as struct hr_extent says. It fails as hr_decode_value() does.
 */
bool hr_measure_value(struct build *build, size_t index, size_t row, struct hr_cell *cell,
                      struct hr_error *cause);

/* As hr_sink_open(), for a feature whose decoded rows vary. */
struct hr_sink hr_decoded_sink_open(const struct hr_spec *spec, const struct hr_column *columns);

/* Decode that row's value into the feature's sink. It fails as hr_decode_value() does. */
bool hr_write_decoded_row(struct build *build, struct feature *feature, size_t row);

/*
 * For a batch that is too large: a damaged header may be the cause, so check the decoded rows that
 * vary. If any is bad, it is marked and the build is misshapen.
 */
enum hr_status hr_check_decoded_rows(struct build *build);

/* Say in the build's error which record has the largest of the feature's decoded rows. */
void hr_blame_largest_value(const struct build *build, const struct feature *feature);

/* Do the first pass's work on one row, which leaves it good, bad or a filler. */
enum hr_status hr_scan_row(struct build *build, size_t row);

/* The same for a row that is not good, and has been given another record. */
enum hr_status hr_rescan_row(struct build *build, size_t row);

/* Whether a feature's shape is fixed, or follows from its longest row alone. */
bool hr_is_shaped_by_longest(const struct hr_spec *spec);

/* The size below which a record is too small to make the batch wider than this good row does. */
uint64_t hr_widening_bytes_min(const struct build *build, size_t row);

enum hr_status hr_run_first_pass(struct build *build);
enum hr_status hr_run_second_pass(struct build *build, size_t model); /* The first good row. */
enum hr_status hr_run_packing_pass(struct build *build);              /* In place of the second. */

/* The end of the second pass, once fixed columns have their fillers. */
enum hr_status hr_write_key_major(struct build *build, size_t model);

enum hr_status hr_report_bad_rows(struct build *build);
void hr_tally_rows(const struct build *build);

/* In a batch that is packed or padded to a boundary: a feature that does not fit it, or NULL. */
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

/*
 * Whether a packed record lacks a sequence that may be absent. One value then stands beside each of
 * the record's tokens.
 */
static inline bool stands_in(const struct build *build, const struct feature *feature,
                             const struct hr_cell *cell)
{
    return cell->field.form == HR_FIELD_ABSENT && feature->spec->fallback.count == 0 &&
           !hr_specs_read_alike(feature->spec, build->builder->measured->spec);
}

/* False if the build has been cancelled. */
static inline bool count_work(struct build *build, uint64_t bytes)
{
    build->work_bytes += bytes;
    if (build->work_bytes < UNINTERRUPTED_BYTES)
        return true;
    build->work_bytes = 0;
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
    return &build->cells[row * build->builder->deferred_count + feature->cell];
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

/* Returns the number of rows if none is good. */
static inline size_t first_good_row(const struct build *build)
{
    const uint8_t *state = memchr(build->states, ROW_GOOD, build->rows);
    return state ? (size_t)(state - build->states) : build->rows;
}

#endif
