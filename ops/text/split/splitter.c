#include "ops/text/split/splitter.h"

#include <stdlib.h>

#include "base/cpu.h"
#include "base/error.h"
#include "ops/text/split/known_avx2.h"
#include "ops/text/split/regex.h"

/* It has one of the two. */
struct hr_splitter {
    const struct hr_known_pattern *known;
    struct hr_regex *regex;
};

struct hr_matcher {
    const struct hr_known_pattern *known;
    hr_known_kernel *kernel; /* Or NULL. */
    struct hr_regex_state *regex;

    struct hr_bytes text;
    uint64_t at;
    bool is_after_match;
};

enum hr_status hr_splitter_compile(struct hr_bytes pattern, struct hr_splitter **splitter,
                                   struct hr_error *error)
{
    *splitter = NULL;
    struct hr_splitter compiled = {.known = hr_known_pattern_find(pattern)};
    enum hr_status status =
        compiled.known ? HR_OK : hr_regex_compile(pattern, &compiled.regex, error);
    if (status != HR_OK)
        return status;
    *splitter = malloc(sizeof **splitter);
    if (!*splitter) {
        hr_regex_destroy(compiled.regex);
        return hr_fail_no_memory(error);
    }
    **splitter = compiled;
    return HR_OK;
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
    if (!matcher)
        return NULL;
    matcher->known = splitter->known;
#ifdef __x86_64__
    if (hr_cpu_level() >= HR_CPU_AVX2)
        matcher->kernel = hr_known_match_avx2;
#endif
    if (splitter->regex && !(matcher->regex = hr_regex_state_create(splitter->regex))) {
        free(matcher);
        return NULL;
    }
    return matcher;
}

void hr_matcher_destroy(struct hr_matcher *matcher)
{
    if (matcher)
        hr_regex_state_destroy(matcher->regex);
    free(matcher);
}

void hr_matcher_start(struct hr_matcher *matcher, struct hr_bytes text)
{
    matcher->text = text;
    matcher->at = 0;
    matcher->is_after_match = false;
}

static uint64_t after_character(struct hr_bytes text, uint64_t at)
{
    uint32_t size;
    hr_unicode_decode(text.data + at, &size);
    return at + size;
}

/* The first match that starts at from or later. */
static enum hr_status find(struct hr_matcher *matcher, uint64_t from, struct hr_match *match,
                           struct hr_error *error)
{
    struct hr_bytes text = matcher->text;
    if (!matcher->known)
        return hr_regex_find(matcher->regex, text, from, match, error);
    for (; from < text.size; from = after_character(text, from)) {
        const uint8_t *end =
            hr_known_match(matcher->known, text.data + from, text.data + text.size);
        *match = (struct hr_match){from, (uint64_t)(end - text.data)};
        if (match->end > from)
            return HR_OK;
    }
    return HR_END;
}

enum hr_status hr_matcher_next(struct hr_matcher *matcher, struct hr_match *match,
                               struct hr_error *error)
{
    enum hr_status status = find(matcher, matcher->at, match, error);
    if (status == HR_OK && matcher->is_after_match && match->end == matcher->at) {
        if (matcher->at == matcher->text.size)
            return HR_END;
        status = find(matcher, after_character(matcher->text, matcher->at), match, error);
    }
    if (status == HR_OK) {
        matcher->at = match->end;
        matcher->is_after_match = true;
    }
    return status;
}

static void add_bound(struct hr_pieces *pieces, uint64_t bound)
{
    if (bound > pieces->bounds[pieces->count])
        pieces->bounds[++pieces->count] = (uint32_t)bound;
}

enum hr_status hr_matcher_cut(struct hr_matcher *matcher, struct hr_pieces *pieces,
                              struct hr_error *error)
{
    struct hr_bytes text = matcher->text;
    uint64_t start = matcher->at;
    if (start == text.size)
        return HR_END;
    pieces->text = text.data + start;
    pieces->count = pieces->bounds[0] = 0;
    while (pieces->count < HR_PIECES_WANTED && matcher->at < text.size) {
        if (matcher->known && matcher->kernel) {
            matcher->kernel(matcher->known, pieces, text.data + text.size);
            matcher->at = start + pieces->bounds[pieces->count];
            if (pieces->count >= HR_PIECES_WANTED)
                break;
        }
        struct hr_match match;
        enum hr_status status = hr_matcher_next(matcher, &match, error);
        if (status == HR_END)
            match.start = match.end = matcher->at = text.size;
        else if (status != HR_OK)
            return status;
        if (match.end - start > INT32_MAX)
            return hr_fail(error, HR_MISMATCH, "has words of gigabytes, which cannot be tokenized");
        add_bound(pieces, match.start - start);
        add_bound(pieces, match.end - start);
    }
    return HR_OK;
}
