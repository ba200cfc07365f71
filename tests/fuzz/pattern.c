/*
 * The patterns of tokenizers. An input is a part with a pattern, and a part with a text. Cutting
 * the text agrees with finding its matches, for that pattern and for each of the known ones.
 */
#include "base/record.h"
#include "base/utf8.h"
#include "ops/text/split/known.h"
#include "ops/text/split/splitter.h"
#include "tests/fuzz/fuzz.h"

/* Nearly every search may backtrack for a while, so long texts could take minutes. */
enum { TEXT_BYTES_MAX = 400 };

/* False if the pattern gave up. */
static bool mark_matches(struct hr_matcher *matcher, struct hr_bytes text, bool *is_bound)
{
    struct hr_match match;
    enum hr_status status;
    hr_matcher_start(matcher, text);
    for (uint64_t at = 0; (status = hr_matcher_next(matcher, &match, &cause)) == HR_OK;
         at = match.end) {
        require(at <= match.start && match.start <= match.end && match.end <= text.size);
        is_bound[match.start] = is_bound[match.end] = true;
    }
    return status == HR_END || accepted(status);
}

static void check_pieces(struct hr_matcher *matcher, struct hr_bytes text, const bool *is_bound)
{
    struct hr_pieces pieces;
    uint64_t at = 0;
    hr_matcher_start(matcher, text);
    while (hr_matcher_cut(matcher, &pieces, &cause) == HR_OK) {
        for (uint32_t i = 1; i <= pieces.count; i++) {
            require(hr_utf8_character_bytes(text.data + at, text.size - at));
            for (at++; at < text.size && !is_bound[at];)
                at++;
            require(pieces.text + pieces.bounds[i] == text.data + at);
        }
    }
    require(at == text.size);
}

static void check_pattern(struct hr_bytes pattern, struct hr_bytes text)
{
    struct hr_splitter *splitter;
    if (!accepted(hr_splitter_compile(pattern, &splitter, &cause)))
        return;
    struct hr_matcher *matcher = hr_matcher_create(splitter);
    require(matcher);
    bool is_bound[TEXT_BYTES_MAX + 1] = {0};
    if (mark_matches(matcher, text, is_bound))
        check_pieces(matcher, text, is_bound);
    hr_matcher_destroy(matcher);
    hr_splitter_destroy(splitter);
}

void fuzz_pattern(struct hr_bytes input)
{
    struct hr_bytes pattern = take_part(&input), text = take_part(&input);
    text.size = hr_min(text.size, TEXT_BYTES_MAX);
    const uint8_t *invalid = hr_utf8_find_invalid(text, HR_CPU_PORTABLE);
    if (invalid)
        text.size = (size_t)(invalid - text.data);
    uint8_t *copies[] = {copy_bytes(pattern, 0), copy_bytes(text, HR_RECORD_SLACK_BYTES)};
    pattern.data = copies[0];
    text.data = copies[1];

    check_pattern(pattern, text);
    for (const struct hr_known_pattern *known = hr_known_patterns; known->text; known++)
        check_pattern((struct hr_bytes){(const uint8_t *)known->text, strlen(known->text)}, text);
    free(copies[0]);
    free(copies[1]);
}
