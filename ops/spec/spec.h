/* One feature that the user asked for, parsed and checked. docs/features.md has the syntax. */
#ifndef HR_OPS_SPEC_SPEC_H
#define HR_OPS_SPEC_SPEC_H

#include "ops/fields/example/example.h"

enum { HR_SPEC_RANK_MAX = 8, HR_NO_AXIS = -1, HR_VARIES = -1 };

/* The columns that a feature can make, in their order in a batch. */
enum hr_column_kind {
    HR_COLUMN_VALUES,
    HR_COLUMN_LENGTHS,
    HR_COLUMN_MASK,
    HR_COLUMN_PRESENT,
    HR_COLUMN_KIND_COUNT
};

/* What stands in for a missing value. */
struct hr_default {
    const uint8_t *items; /* Of the column's type; NULL if there is no default. */
    size_t count;
    bool repeats; /* It is one item, which fills the shape. */
    uint64_t steps;
    uint64_t length;
};

/*
 * Whatever its shape, a row is steps x outer x length x inner items. A feature that is no list
 * has one step, and one whose steps have a fixed size has an outer and a length of 1.
 */
struct hr_spec {
    char *text; /* As typed. It starts the allocation that holds the rest. */
    const char *names[HR_COLUMN_KIND_COUNT]; /* NULL for a column that is not made. */
    struct hr_bytes key;                     /* Followed by a zero and by HR_RECORD_SLACK_BYTES. */
    bool reads_tokens; /* The schema found that token files answer to the key. */
    enum hr_type type;
    enum hr_kind kind;        /* What the record must hold, */
    enum hr_type stored_type; /* and what that is read as. */
    bool is_list, is_raw, ragged, empty_is_missing;

    uint32_t rank; /* After squeezing, like the shape and the axes. */
    int64_t shape[HR_SPEC_RANK_MAX];
    int steps_axis;  /* HR_NO_AXIS unless the number of steps varies. */
    int length_axis; /* HR_NO_AXIS unless the size of a step varies. */
    uint64_t steps;  /* If it does not vary. */
    uint64_t outer, inner;
    bool steps_squeezed;
    bool wholly_varies; /* Every dimension was declared as -1. */

    /* Each count is 0 if it was not given, and applies to the first axis that varies. */
    uint64_t pad_to, multiple, truncate;
    const void *pad; /* One item; NULL for zeros. */
    bool pad_left;

    struct hr_default fallback;
    uint64_t buckets; /* Strings are hashed to this many ids; or 0. */

    /* NULL unless it is an image. The rest then describes what is stored: one byte string. */
    struct hr_image_spec *image;

    /*
     * A stacked feature's values take the matrix's name. The schema works out the rest, and leaves
     * that name to the first of the matrix's features alone.
     */
    bool is_stacked;
    size_t stack_first; /* That feature's number. */
    size_t stack_place, stack_width;
};

/* You own *spec until hr_spec_free(). On failure there is nothing to free. */
HR_MUST_CHECK enum hr_status hr_spec_parse(const char *text, struct hr_spec *spec,
                                           struct hr_error *error);

void hr_spec_free(struct hr_spec *spec);

static inline bool hr_spec_varies(const struct hr_spec *spec)
{
    return spec->steps_axis != HR_NO_AXIS || spec->length_axis != HR_NO_AXIS;
}

static inline int hr_spec_first_varying_axis(const struct hr_spec *spec)
{
    return spec->steps_axis != HR_NO_AXIS ? spec->steps_axis : spec->length_axis;
}

/* A record without the key gives the default or an empty row, and no error. */
static inline bool hr_spec_may_be_absent(const struct hr_spec *spec)
{
    return spec->fallback.items || (spec->is_list ? spec->wholly_varies : hr_spec_varies(spec));
}

/* Every row takes the same room, so it can be written as soon as it is found. */
static inline bool hr_spec_is_fixed(const struct hr_spec *spec)
{
    return !hr_spec_varies(spec) && !spec->ragged;
}

#endif
