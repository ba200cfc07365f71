/* What the parts of the survey share. */
#ifndef HR_OPS_SURVEY_TALLY_H
#define HR_OPS_SURVEY_TALLY_H

#include <string.h>

#include "base/npy.h"
#include "base/record.h"
#include "ops/fields/example/keys.h"
#include "ops/survey/fill.h"

/* What has been seen of one key. */
struct tally {
    struct hr_feature_info info;
    struct hr_bytes key;
    unsigned kinds;
    bool has_empty;        /* Some record gives a kind but no values. */
    uint64_t nonempty_min; /* The shortest length above zero. */

    struct hr_value_signs values;

    /* What the spans of a sample or of tokens have in common, with HR_VARIES for what differs. */
    enum hr_type type;
    uint32_t rank;
    int64_t shape[HR_NPY_RANK_MAX];

    char *suggestion;
    char text[]; /* The key, and then its printable form if that differs. */
};

struct hr_survey {
    const char *token_key;
    struct hr_report totals;
    bool has_other;    /* Some record is no Example, so no feature reads them all. */
    unsigned kind;     /* Of the records, which one source has all alike. */
    bool passes_int64; /* Some token does. */
    void *tree;        /* Of tallies, for tsearch(). */
    struct tally **tallies;
    size_t count;
    size_t capacity;
    uint64_t name_bytes;
    struct hr_example_keys keys;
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

#endif
