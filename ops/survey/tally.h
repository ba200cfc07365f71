/* What the parts of the survey share. */
#ifndef HR_OPS_SURVEY_TALLY_H
#define HR_OPS_SURVEY_TALLY_H

#include <string.h>

#include "base/npy.h"
#include "ops/fields/example/keys.h"
#include "ops/fields/field_source.h"
#include "ops/survey/column.h"
#include "ops/survey/fill.h"
#include "ops/survey/picture.h"

/* What has been seen of one key. */
struct tally {
    struct hr_feature_info info;
    struct hr_bytes key;

    /* For a key that is stored as an Example's entries, which have a kind but no shape. */
    bool has_entries;
    unsigned kinds;
    bool has_empty;        /* Some record gives a kind but no values. */
    uint64_t nonempty_min; /* The shortest length above zero. */

    /* For any other: what its tensors have in common, with HR_VARIES for what differs. */
    enum hr_type type;
    uint32_t rank;
    int64_t shape[HR_NPY_RANK_MAX];

    /* For a table's column or a JSON field. Its form is put in the members above at the end. */
    bool is_column;
    struct hr_column_tally column;
    bool needs_list;    /* The modifier. */
    bool is_unreadable; /* By any one feature. */
    struct tally *root; /* For a field inside a JSON object: the outermost object's member. */
    size_t inner_count; /* The keys whose root this is. */
    bool has_members;   /* Some key names a field of it. */

    struct hr_value_signs values;
    struct hr_picture_tally pictures;
    bool has_sibling; /* Some record has it beside a key that differs only in an image's ending. */
    struct tally *earlier_image; /* The survey's last_image before this key became that. */

    char *suggestion;
    char *hint;
    char text[]; /* The key, and then its printable form if that differs. */
};

struct hr_survey {
    const char *token_key;
    struct hr_report totals;
    const struct hr_field_source *source; /* The records are all of one kind. */
    bool has_malformed;                   /* So no feature reads all records. */
    uint64_t unparsed;                    /* Records with no JSON object where one might be. */
    bool passes_int64;                    /* Some token is above INT64_MAX. */
    void *tree;                           /* Of tallies, for tsearch(). */
    struct tally **tallies;
    size_t count;
    size_t capacity;
    size_t listed_count;      /* At the end, so many of the first are in the report. */
    struct tally *last_image; /* The last key with an image's ending in the record being added. */
    uint64_t name_bytes;
    const struct hr_feature_info **features;
};

static inline bool has_zero_byte(struct hr_bytes key)
{
    return memchr(key.data, 0, key.size);
}

/* NULL if no record has the key. */
struct tally *hr_survey_find(const struct hr_survey *survey, struct hr_bytes key, bool is_list);

/* Word the tally's suggestion, if any can be made. Returns false if memory is refused. */
bool hr_survey_suggest(const struct hr_survey *survey, struct tally *tally);

/* The same for its hint, once all keys have their types and suggestions. */
bool hr_survey_hint(const struct hr_survey *survey, struct tally *tally);

#endif
