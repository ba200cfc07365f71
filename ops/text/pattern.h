/* What a normalizer replaces, or a pre-tokenizer splits at. */
#ifndef HR_OPS_TEXT_PATTERN_H
#define HR_OPS_TEXT_PATTERN_H

#include "ops/text/reading.h"
#include "ops/text/split/splitter.h"

/* One member is set, or none in a step that has no pattern. */
struct hr_pattern {
    struct hr_bytes literal;
    struct hr_splitter *regex;
    unsigned traits;    /* Each character that has one of them is a match. */
    bool matches_words; /* \w+|[^\w\s]+, by the classes of Rust's regex crate. */
};

/* From the member "pattern" of a step. */
void hr_pattern_read(struct hr_reading *reading, const json_t *step, struct hr_pattern *pattern);

void hr_pattern_of_regex(struct hr_reading *reading, struct hr_bytes regex,
                         struct hr_pattern *pattern);
void hr_pattern_of_literal(struct hr_reading *reading, struct hr_bytes literal,
                           struct hr_pattern *pattern);

void hr_pattern_destroy(struct hr_pattern *pattern);

/* One thread's matchers, one for each step. Those of steps with no regex stay NULL. */
struct hr_matchers {
    struct hr_matcher *of_step[HR_STEPS_MAX];
};

/* False if there is no memory. */
bool hr_matchers_add(struct hr_matchers *matchers, size_t step, const struct hr_pattern *pattern);
void hr_matchers_destroy(struct hr_matchers *matchers);

struct hr_search {
    const struct hr_pattern *pattern;
    struct hr_matcher *matcher;
    struct hr_bytes text;
    const uint8_t *start; /* Of the match that was found last. */
    const uint8_t *end;
};

struct hr_search hr_search_start(const struct hr_pattern *pattern, struct hr_matcher *matcher,
                                 struct hr_bytes text);

/* Finds the next match, or gives HR_END. Its errors are those of hr_matcher_next(). */
HR_MUST_CHECK enum hr_status hr_search_next(struct hr_search *search, struct hr_error *error);

#endif
