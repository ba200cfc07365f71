/* Decodes records straight into the columns of a batch. Each thread has a builder of its own. */
#ifndef HR_OPS_BUILD_BUILDER_H
#define HR_OPS_BUILD_BUILDER_H

#include "base/arena.h"
#include "base/record.h"
#include "ops/fields/custom_stage.h"
#include "ops/schema/schema.h"

struct hr_builder;
struct hr_landmarks;

/* Where a record came from. */
struct hr_origin {
    uint64_t source, shard, record; /* Each counts from 0, within the one before. */
    const char *path;               /* The shard's. It need only last for the build. */
};

/* The part of a packed record that a batch has: count of its values, from first on. */
struct hr_extract {
    uint64_t at; /* Their position in the batch, counting through all rows. */
    uint32_t first;
    uint32_t count;
    const struct hr_landmarks *landmarks; /* A list that may have the record's; or NULL. */
};

struct hr_packed_rows {
    const struct hr_extract *extracts; /* One for each record, in the order of their positions. */
    size_t rows;
    size_t filled_rows; /* The rest are fillers. */
};

/* What some records come to. docs/reference/statistics.md says which values are tokens. */
struct hr_tally {
    uint64_t records;
    uint64_t tokens;
    uint64_t tokens_truncated;
};

/* What a build asks of whoever runs it. */
struct hr_build_hooks {
    void *context;

    /*
     * A row's record does not fit, or its decoder failed; error has the cause but no location.
     * Return true to make the row a filler, or false to end the build with the error as this hook
     * leaves it. Rows are reported in order, and only by a build that has all the memory that it
     * needs.
     */
    bool (*bad_row)(void *context, size_t row, struct hr_error *error);

    /*
     * May be NULL. Called for a filler, and for a bad row once that is reported. Return true after
     * putting another record in the row's place. If that one is bad too, it is not reported.
     */
    bool (*replace_row)(void *context, size_t row);

    /* Called after every 256 KiB or so of work. Return false to end with HR_CANCELLED. */
    bool (*between_slices)(void *context);

    /* Asked only for the features that read a row's origin, and never of a filler. */
    struct hr_origin (*origin_of)(void *context, size_t row);

    /* A row's random draws follow from this key and from first_row plus its number. */
    uint64_t random_key;
    uint64_t first_row;

    /* Under a schema that packs. The hooks' rows are then records, and a bad one leaves padding. */
    const struct hr_packed_rows *packed;
    uint32_t boundary; /* Unless it is 0, every axis that varies is padded to boundary - 1. */

    /* Each good record is added to tallies[tally_numbers[record]], or with no numbers to the first.
     */
    struct hr_tally *tallies; /* May be NULL. */
    const uint32_t *tally_numbers;
};

enum { HR_BUILT_BUFFERS_MAX = 3 };

struct hr_built {
    struct hr_column *columns; /* In the buffers, with their shapes. */
    size_t column_count;
    size_t valid_rows;
    size_t records;       /* Those that begin in it. */
    bool borrows_records; /* A bytes column points into the records, which must outlive it. */
    bool no_room;         /* The build failed only because the budget had no room at present. */
    struct hr_buffer *buffers[HR_BUILT_BUFFERS_MAX]; /* Handed to the caller; some may be NULL. */
    struct hr_arena strings; /* The caller's too: strings of the columns that lie in no record. */
};

/* schema and memory are borrowed for the builder's life. */
HR_MUST_CHECK enum hr_status hr_builder_create(const struct hr_schema *schema,
                                               struct hr_memory *memory,
                                               struct hr_builder **builder, struct hr_error *error);

/* The time that it has spent in value decoders, for the statistic image_ns. Any thread may ask. */
uint64_t hr_builder_image_ns(const struct hr_builder *builder);

/* Take records to be the program's own, not Examples. A zeroed stage changes nothing. */
HR_MUST_CHECK enum hr_status hr_builder_use_decoder(struct hr_builder *builder,
                                                    struct hr_decode_stage stage,
                                                    struct hr_error *error);

/*
 * Build one batch with a row for each record. A record whose data is NULL makes a filler row,
 * which repeats the batch's first good row (or is zeros, if there is none) but has no targets. All
 * memory that grows with the batch comes from the budget, and none is kept between builds. On
 * failure built holds no buffer.
 */
HR_MUST_CHECK enum hr_status hr_builder_build(struct hr_builder *builder,
                                              const struct hr_record *records, size_t count,
                                              enum hr_need need, const struct hr_build_hooks *hooks,
                                              struct hr_built *built, struct hr_error *error);

/*
 * Add a record that is in no batch to a tally, or only its extract unless that is NULL. It has no
 * tokens if it is bad, or if only the program's decoder could tell.
 */
void hr_builder_tally(struct hr_builder *builder, struct hr_record record,
                      const struct hr_extract *extract, struct hr_tally *tally);

/* Accepts NULL. */
void hr_builder_destroy(struct hr_builder *builder);

#endif
