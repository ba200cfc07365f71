/* The normalizer of a tokenizer.json, as a flat list of steps. */
#ifndef HR_OPS_TEXT_NORMALIZER_H
#define HR_OPS_TEXT_NORMALIZER_H

#include "ops/spec/workspace.h"
#include "ops/text/pattern.h"

/* The values go into fingerprints, so they must not change. */
enum hr_normalizer_kind {
    HR_NORMALIZE_FORM = 1,       /* To the enum hr_normal_form in detail. */
    HR_NORMALIZE_CHARACTERS = 2, /* Those with the traits in detail, each as its trait says. */
    HR_NORMALIZE_STRIP_LEFT = 3,
    HR_NORMALIZE_STRIP_RIGHT = 4,
    HR_NORMALIZE_PREPEND = 5,
    HR_NORMALIZE_REPLACE = 6
};

struct hr_normalizer_step {
    enum hr_normalizer_kind kind;
    unsigned detail; /* It may also have HR_NEWER_UNICODE. */
    struct hr_pattern pattern;
    struct hr_bytes content; /* What is prepended, or put in place of the pattern. */
};

struct hr_normalizer {
    struct hr_normalizer_step steps[HR_STEPS_MAX];
    size_t step_count;
};

/* normalizer starts as zeros, and is to be destroyed even after a failure. json may be NULL. */
void hr_normalizer_read(struct hr_reading *reading, const json_t *json,
                        struct hr_normalizer *normalizer);
void hr_normalizer_destroy(struct hr_normalizer *normalizer);

/* Whether the first character of its output always stems from the first of its input. */
bool hr_normalizer_keeps_start(const struct hr_normalizer *normalizer);

/* False if there is no memory. */
bool hr_normalizer_add_matchers(const struct hr_normalizer *normalizer,
                                struct hr_matchers *matchers);

/*
 * text is followed by slack, and is replaced only if it changes. HR_LIMIT, with no message, means
 * that the workspace ran out.
 */
HR_MUST_CHECK enum hr_status hr_normalize(const struct hr_normalizer *normalizer,
                                          const struct hr_matchers *matchers, struct hr_bytes *text,
                                          struct hr_workspace *workspace, struct hr_error *error);

#endif
