/* The pre-tokenizer of a tokenizer.json, as a flat list of steps that cut text into words. */
#ifndef HR_OPS_TEXT_PRE_TOKENIZER_H
#define HR_OPS_TEXT_PRE_TOKENIZER_H

#include "ops/spec/workspace.h"
#include "ops/text/pattern.h"

/* The values of these three go into fingerprints, so they must not change. */
enum hr_pre_tokenizer_kind {
    HR_PRE_SPLIT = 1,
    HR_PRE_PREFIX_SPACE = 2,
    HR_PRE_SPELL_BYTES = 3, /* In ByteLevel's alphabet. */
    HR_PRE_METASPACE = 4    /* Its pattern is what stands for a space. */
};

enum hr_split_behavior {
    HR_SPLIT_REMOVED,
    HR_SPLIT_ISOLATED,
    HR_SPLIT_MERGED_WITH_PREVIOUS,
    HR_SPLIT_MERGED_WITH_NEXT,
    HR_SPLIT_CONTIGUOUS
};

enum hr_prepend_scheme { HR_PREPEND_NEVER, HR_PREPEND_FIRST, HR_PREPEND_ALWAYS };

struct hr_pre_tokenizer_step {
    enum hr_pre_tokenizer_kind kind;
    struct hr_pattern pattern;
    enum hr_split_behavior behavior;
    bool inverts;
    enum hr_prepend_scheme prepend_scheme;
};

struct hr_pre_tokenizer {
    struct hr_pre_tokenizer_step steps[HR_STEPS_MAX];
    size_t step_count;
};

/* pre_tokenizer starts as zeros, and is to be destroyed even after a failure. json may be NULL. */
void hr_pre_tokenizer_read(struct hr_reading *reading, const json_t *json,
                           struct hr_pre_tokenizer *pre_tokenizer);
void hr_pre_tokenizer_destroy(struct hr_pre_tokenizer *pre_tokenizer);

/* False if there is no memory. */
bool hr_pre_tokenizer_add_matchers(const struct hr_pre_tokenizer *pre_tokenizer,
                                   struct hr_matchers *matchers);

/* The character that ByteLevel spells a byte with. */
uint32_t hr_byte_level_code(uint8_t byte);

struct hr_splitting {
    const struct hr_pre_tokenizer_step *steps;
    size_t step_count; /* A model may do the last steps by itself. */
    const struct hr_matchers *matchers;
    const uint8_t *origin; /* The start of the whole text if it is in this one, or NULL. */

    /* Gets each word that is not empty. A status other than HR_OK ends the splitting. */
    enum hr_status (*take)(void *context, struct hr_bytes word);
    void *context;

    struct hr_workspace *workspace;
    struct hr_error *error;
};

/* text is followed by slack. HR_LIMIT, with no message, means that the workspace ran out. */
HR_MUST_CHECK enum hr_status hr_pre_tokenize(const struct hr_splitting *splitting,
                                             struct hr_bytes text);

#endif
