/* Any pattern, run by PCRE2. */
#ifndef HR_OPS_TEXT_SPLIT_REGEX_H
#define HR_OPS_TEXT_SPLIT_REGEX_H

#include "ops/text/split/splitter.h"

/* All threads may share it. */
struct hr_regex;

/* Errors are those of hr_splitter_compile(). */
HR_MUST_CHECK enum hr_status hr_regex_compile(struct hr_bytes pattern, struct hr_regex **regex,
                                              struct hr_error *error);

/* Accepts NULL. */
void hr_regex_destroy(struct hr_regex *regex);

/* One thread's memory for backtracking. */
struct hr_regex_state;

/* regex is borrowed. NULL if there is no memory. */
struct hr_regex_state *hr_regex_state_create(const struct hr_regex *regex);

/* Accepts NULL. */
void hr_regex_state_destroy(struct hr_regex_state *state);

/* The first match that starts at from or later. Returns what hr_matcher_next() does. */
HR_MUST_CHECK enum hr_status hr_regex_find(struct hr_regex_state *state, struct hr_bytes text,
                                           uint64_t from, struct hr_match *match,
                                           struct hr_error *error);

#endif
