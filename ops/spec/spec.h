/* A spec is one feature that the user asked for, parsed and checked, as docs/reference/features.md
 * says. */
#ifndef HR_OPS_SPEC_SPEC_H
#define HR_OPS_SPEC_SPEC_H

#include <string.h>

#include "ops/spec/kind.h"

enum { HR_SPEC_RANK_MAX = 8, HR_SIDE_COLUMNS_MAX = 4, HR_NO_AXIS = -1, HR_VARIES = -1 };

/* The columns that a feature can make, in their order in a batch. */
enum hr_column_kind {
    HR_COLUMN_VALUES,
    HR_COLUMN_LENGTHS,
    HR_COLUMN_MASK,
    HR_COLUMN_PRESENT,
    HR_COLUMN_FIRST_SIDE, /* The side columns of a value decoder, in the order of its table. */
    HR_COLUMN_KIND_COUNT = HR_COLUMN_FIRST_SIDE + HR_SIDE_COLUMNS_MAX
};

/* The targets of a language model: in line with its tokens, or each the token after its own. */
enum hr_labels { HR_LABELS_NONE, HR_LABELS_ALIGNED, HR_LABELS_SHIFTED };

/* Whether stored text becomes ids, and whether the tokenizer's special tokens go around them. */
enum hr_tokenizing { HR_TOKENIZE_NONE, HR_TOKENIZE_FRAMED, HR_TOKENIZE_PLAIN };

/* The keys that every record has without storing them. They say where it came from. */
enum hr_origin_key { HR_ORIGIN_NONE, HR_ORIGIN_SOURCE, HR_ORIGIN_SHARD, HR_ORIGIN_RECORD };

/* What stands in for a missing value. */
struct hr_default {
    const uint8_t *items; /* Of the column's type; NULL if there is no default. */
    size_t count;
    bool repeats; /* It is one item, which fills the shape. */
    uint64_t steps;
    uint64_t length;
};

/*
 * Whatever its shape, a row is steps x outer x length x inner items. The steps are those of a
 * SequenceExample's list, and any other feature has one. length is the dimension of a step that is
 * -1, and outer and inner are the products of those before and after it. With no such dimension,
 * outer and length are 1.
 */
struct hr_spec {
    char *text;    /* As typed. It starts the allocation that holds the rest. */
    size_t number; /* Among its schema's features. */
    const char *names[HR_COLUMN_KIND_COUNT]; /* NULL for a column that is not made. */
    struct hr_bytes key;                     /* Followed by a zero and by HR_RECORD_SLACK_BYTES. */
    /* Of from=a;b: the keys, each stored like key, to try in turn if a record lacks the whole. */
    const struct hr_bytes *alternatives;
    size_t alternative_count;
    bool reads_tokens; /* The key is the one that token_feature gives to token files. */
    enum hr_origin_key origin;
    enum hr_tokenizing tokenizing; /* With any, the members below describe the ids. */
    enum hr_type type;
    uint32_t item_size;          /* Of that type. */
    struct hr_value_range range; /* Likewise, if it is an integer or bool. */
    enum hr_kind kind; /* What text is read as. hr_spec_reads() says what else may be stored. */
    enum hr_type stored_type; /* That of raw; else the one in which an Example stores that kind. */
    bool is_list, is_raw, ragged, empty_is_missing;

    uint32_t rank; /* After squeezing, like the shape and the axes. */
    int64_t shape[HR_SPEC_RANK_MAX];
    int steps_axis;  /* HR_NO_AXIS unless the number of steps varies. */
    int length_axis; /* HR_NO_AXIS unless the size of a step varies. */
    uint64_t steps;  /* If it does not vary. */
    uint64_t outer, inner;
    bool steps_squeezed;
    bool wholly_varies; /* Every dimension was declared as -1. */
    struct {
        uint32_t rank;
        int64_t first, last;
    } declared; /* Of the shape before squeezing, which stored lists of lists must have. */

    /* Each count is 0 if it was not given, and applies to the first axis that varies. */
    uint64_t pad_to, multiple, truncate;
    const void *pad; /* One item; NULL for zeros. */
    bool pad_left;
    enum hr_labels labels; /* With any, pad is also the label that a loss ignores. */

    struct hr_default fallback;

    /* What is done to stored values, but not to a default or to padding. At most one is set. */
    uint64_t buckets;    /* Strings and integers are hashed to this many ids; or 0. */
    uint64_t modulus;    /* Integers become their remainder, from 0 to modulus - 1; or 0. */
    uint64_t reciprocal; /* UINT64_MAX divided by whichever of those two is set. */
    bool takes_log;      /* A number x becomes log(1 + x + log_offset). */
    bool log_clamps;     /* With that, a negative x counts as 0. */
    double log_offset;

    /*
     * With a value decoder, the members above describe what is stored, which is one byte string,
     * and decoded describes the row that it becomes.
     */
    const struct hr_value_decoder *value_decoder; /* May be NULL. */
    struct {
        void *settings; /* The decoder's own struct, which the spec owns. */
        enum hr_type type;
        uint32_t rank;
        int64_t shape[HR_SPEC_RANK_MAX];
        const void *pad; /* One item; NULL for zeros. */
        uint64_t view;   /* How many earlier features read the same value at random. */

        /* If the shape varies, a row is outer x height x width x inner items. */
        bool varies, ragged;
        uint32_t height_axis; /* The width's is the next. */
        uint64_t outer, inner;
        uint64_t multiple; /* Of both padded sides; or 0. */
    } decoded;

    /*
     * Stacked features share one column, and only the first of them keeps its name. It is a matrix
     * with an item for each of them in every row, or else key-major: a ragged column with all rows
     * of one feature and then all rows of the next. A scalar of such a stack is first written as a
     * matrix of width 1. The schema fills in all but is_stacked.
     */
    bool is_stacked, is_key_major;
    size_t stack_first; /* The number of that first feature. */
    size_t stack_index; /* Which item of a matrix's row is this feature's. */
    size_t stack_width;
};

/* Start an error about what a record holds for a feature; the cause is to be appended. */
void hr_blame_feature(struct hr_error *error, const struct hr_spec *spec);

static inline bool hr_spec_has_key(const struct hr_spec *spec, struct hr_bytes key)
{
    return key.size == spec->key.size && memcmp(key.data, spec->key.data, key.size) == 0;
}

/* The keys that a feature may read, from 0 to alternative_count, in the order that they are tried.
 */
static inline struct hr_bytes hr_spec_key_at(const struct hr_spec *spec, size_t index)
{
    return index ? spec->alternatives[index - 1] : spec->key;
}

static inline bool hr_spec_may_read(const struct hr_spec *spec, struct hr_bytes key)
{
    for (size_t i = 0; i <= spec->alternative_count; i++) {
        struct hr_bytes own = hr_spec_key_at(spec, i);
        if (own.size == key.size && memcmp(own.data, key.data, key.size) == 0)
            return true;
    }
    return false;
}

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

/* The user expects records without the key, having given it a default or a present column. */
static inline bool hr_spec_expects_absence(const struct hr_spec *spec)
{
    return spec->fallback.items || spec->names[HR_COLUMN_PRESENT];
}

/* Stored values need more than conversion to the type, so a source must not store them as they are.
 */
static inline bool hr_spec_transforms(const struct hr_spec *spec)
{
    return spec->buckets || spec->modulus || spec->takes_log;
}

/* Whether values of that kind may be stored. Integers also serve as floats, and for hashing. */
static inline bool hr_spec_reads(const struct hr_spec *spec, enum hr_kind kind)
{
    return kind == spec->kind ||
           (kind == HR_KIND_INT64 && (spec->kind == HR_KIND_FLOAT || spec->buckets));
}

/* Whether a feature is in the key-major stack whose first feature has that number. */
static inline bool hr_spec_is_key_of(const struct hr_spec *spec, size_t first)
{
    return spec->is_key_major && spec->stack_first == first;
}

/* Every row has the same size, so a row can be written before the others have been seen. */
static inline bool hr_spec_is_fixed(const struct hr_spec *spec)
{
    return !hr_spec_varies(spec) && !spec->ragged && !spec->decoded.varies;
}

/*
 * How much of a feature some rows hold, after truncation. A decoded row that varies counts its
 * height as steps, and its width as the length of each.
 */
struct hr_extent {
    uint64_t steps_max, steps_total;
    uint64_t length_max, length_total; /* Over all steps. */
    uint64_t string_bytes;             /* Counted only for a ragged column. */
};

#endif
