#include "ops/text/pattern.h"

#include <stdlib.h>

#include "ops/text/unicode.h"

void hr_pattern_of_regex(struct hr_reading *reading, struct hr_bytes regex,
                         struct hr_pattern *pattern)
{
    if (reading->status != HR_OK)
        return;
    struct hr_error cause;
    enum hr_status status = hr_splitter_compile(regex, &pattern->regex, &cause);
    if (status != HR_OK)
        hr_reading_fail(reading, status, "%s", cause.message);
    hr_reading_note(reading, true);
    hr_reading_note_text(reading, regex);
}

void hr_pattern_of_literal(struct hr_reading *reading, struct hr_bytes literal,
                           struct hr_pattern *pattern)
{
    if (!literal.size) {
        hr_pattern_of_regex(reading, literal, pattern);
        return;
    }
    pattern->literal = hr_reading_keep(reading, literal);
    hr_reading_note(reading, false);
    hr_reading_note_text(reading, literal);
}

void hr_pattern_read(struct hr_reading *reading, const json_t *step, struct hr_pattern *pattern)
{
    const json_t *member = hr_read_object(reading, step, "pattern");
    if (json_object_get(member, "Regex"))
        hr_pattern_of_regex(reading, hr_read_text(reading, member, "Regex"), pattern);
    else
        hr_pattern_of_literal(reading, hr_read_text(reading, member, "String"), pattern);
}

void hr_pattern_destroy(struct hr_pattern *pattern)
{
    free((void *)pattern->literal.data);
    hr_splitter_destroy(pattern->regex);
}

bool hr_matchers_add(struct hr_matchers *matchers, size_t step, const struct hr_pattern *pattern)
{
    if (pattern->regex)
        matchers->of_step[step] = hr_matcher_create(pattern->regex);
    return !pattern->regex || matchers->of_step[step];
}

void hr_matchers_destroy(struct hr_matchers *matchers)
{
    for (size_t step = 0; step < HR_STEPS_MAX; step++)
        hr_matcher_destroy(matchers->of_step[step]);
}

struct hr_search hr_search_start(const struct hr_pattern *pattern, struct hr_matcher *matcher,
                                 struct hr_bytes text)
{
    if (pattern->regex)
        hr_matcher_start(matcher, text);
    return (struct hr_search){pattern, matcher, text, text.data, text.data};
}

/* The end of the run of word characters, or of others that are no white space, from at on. */
static const uint8_t *word_end(const uint8_t *at, const uint8_t *end)
{
    unsigned mask = HR_TRAIT_WORD | HR_TRAIT_SPACE, kind = hr_traits(hr_code_at(at)) & mask;
    for (const uint8_t *next = at; at < end && (hr_traits(hr_read_code(&next)) & mask) == kind;)
        at = next;
    return at;
}

enum hr_status hr_search_next(struct hr_search *search, struct hr_error *error)
{
    const struct hr_pattern *pattern = search->pattern;
    if (pattern->regex) {
        struct hr_match match = {0};
        enum hr_status status = hr_matcher_next(search->matcher, &match, error);
        search->start = search->text.data + match.start;
        search->end = search->text.data + match.end;
        return status;
    }

    const uint8_t *at = search->end, *end = search->text.data + search->text.size;
    if (pattern->literal.size)
        at = memmem(at, (size_t)(end - at), pattern->literal.data, pattern->literal.size);
    else if (pattern->matches_words)
        at = hr_skip_spaces(at, end);
    else
        at = hr_find_trait(at, end, pattern->traits);
    if (!at || at == end)
        return HR_END;

    search->start = search->end = at;
    if (pattern->literal.size)
        search->end += pattern->literal.size;
    else if (pattern->matches_words)
        search->end = word_end(at, end);
    else
        hr_read_code(&search->end);
    return HR_OK;
}
