#include "ops/text/split/splitter.h"

#include <stdlib.h>

#include "base/error.h"
#include "ops/text/split/regex.h"
#include "ops/text/split/unicode.h"

struct hr_splitter {
    struct hr_regex *regex;
};

struct hr_matcher {
    struct hr_regex_state *state;
    struct hr_bytes text;
    uint64_t at;
    bool is_after_match;
};

enum hr_status hr_splitter_compile(struct hr_bytes pattern, struct hr_splitter **splitter,
                                   struct hr_error *error)
{
    *splitter = calloc(1, sizeof **splitter);
    if (!*splitter)
        return hr_fail_no_memory(error);
    enum hr_status status = hr_regex_compile(pattern, &(*splitter)->regex, error);
    if (status != HR_OK) {
        free(*splitter);
        *splitter = NULL;
    }
    return status;
}

void hr_splitter_destroy(struct hr_splitter *splitter)
{
    if (splitter)
        hr_regex_destroy(splitter->regex);
    free(splitter);
}

struct hr_matcher *hr_matcher_create(const struct hr_splitter *splitter)
{
    struct hr_matcher *matcher = calloc(1, sizeof *matcher);
    if (matcher && !(matcher->state = hr_regex_state_create(splitter->regex))) {
        free(matcher);
        return NULL;
    }
    return matcher;
}

void hr_matcher_destroy(struct hr_matcher *matcher)
{
    if (matcher)
        hr_regex_state_destroy(matcher->state);
    free(matcher);
}

void hr_matcher_start(struct hr_matcher *matcher, struct hr_bytes text)
{
    matcher->text = text;
    matcher->at = 0;
    matcher->is_after_match = false;
}

enum hr_status hr_matcher_next(struct hr_matcher *matcher, struct hr_match *match,
                               struct hr_error *error)
{
    enum hr_status status = hr_regex_find(matcher->state, matcher->text, matcher->at, match, error);
    if (status == HR_OK && matcher->is_after_match && match->end == matcher->at) {
        if (matcher->at == matcher->text.size)
            return HR_END;
        uint32_t size;
        hr_unicode_decode(matcher->text.data + matcher->at, &size);
        status = hr_regex_find(matcher->state, matcher->text, matcher->at + size, match, error);
    }
    if (status == HR_OK) {
        matcher->at = match->end;
        matcher->is_after_match = true;
    }
    return status;
}
