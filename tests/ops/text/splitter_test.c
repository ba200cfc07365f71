/* The known patterns, in their portable code and in their kernel, match what PCRE2 does. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "base/record.h"
#include "ops/text/split/known.h"
#include "ops/text/split/regex.h"
#include "tests/support/suite.h"

enum { KNOWN_COUNT = 7, LEVEL_COUNT = 2 };

static struct hr_bytes bytes_of(const char *text)
{
    return (struct hr_bytes){(const uint8_t *)text, strlen(text)};
}

struct twins {
    struct hr_regex *regex;
    struct hr_regex_state *state;
    struct hr_splitter *splitter;
    struct hr_matcher *matchers[LEVEL_COUNT];
};

static struct twins open_twins(const char *pattern)
{
    struct twins twins;
    assert_ok(hr_regex_compile(bytes_of(pattern), &twins.regex, &error));
    assert_ok(hr_splitter_compile(bytes_of(pattern), &twins.splitter, &error));
    twins.state = hr_regex_state_create(twins.regex);
    setenv("HEADRACE_CPU", "portable", 1);
    twins.matchers[0] = hr_matcher_create(twins.splitter);
    unsetenv("HEADRACE_CPU");
    twins.matchers[1] = hr_matcher_create(twins.splitter);
    ck_assert(twins.state && twins.matchers[0] && twins.matchers[1]);
    return twins;
}

static void close_twins(struct twins *twins)
{
    for (int level = 0; level < LEVEL_COUNT; level++)
        hr_matcher_destroy(twins->matchers[level]);
    hr_splitter_destroy(twins->splitter);
    hr_regex_state_destroy(twins->state);
    hr_regex_destroy(twins->regex);
}

/* Check's own assertions write to a pipe each time, which is too slow for every match. */
static void expect(bool holds, struct hr_bytes text, uint64_t at)
{
    uint64_t from = at - hr_min(at, 24);
    if (!holds)
        ck_abort_msg("they differ %d bytes into \"%.*s\"", (int)(at - from),
                     (int)hr_min(text.size - from, 60), text.data + from);
}

static void compare_pieces(struct hr_matcher *matcher, struct hr_bytes text, const bool *is_bound)
{
    struct hr_pieces pieces;
    enum hr_status status;
    uint64_t at = 0;
    hr_matcher_start(matcher, text);
    while ((status = hr_matcher_cut(matcher, &pieces, &error)) == HR_OK) {
        expect(pieces.count && pieces.count <= HR_PIECES_MAX, text, at);
        expect(pieces.text + pieces.bounds[0] == text.data + at, text, at);
        for (uint32_t i = 1; i <= pieces.count; i++) {
            for (at++; at < text.size && !is_bound[at];)
                at++;
            expect(pieces.text + pieces.bounds[i] == text.data + at, text, at);
        }
    }
    expect(status == HR_END && at == text.size, text, at);
}

static void compare(const struct twins *twins, struct hr_bytes text)
{
    bool *is_bound = calloc(text.size + 1, sizeof *is_bound);
    hr_matcher_start(twins->matchers[0], text);
    for (struct hr_match wanted = {0}, found = {0};;) {
        enum hr_status status = hr_regex_find(twins->state, text, wanted.end, &wanted, &error);
        expect(hr_matcher_next(twins->matchers[0], &found, &error) == status, text, found.end);
        if (status == HR_END)
            break;
        expect(status == HR_OK && found.start == wanted.start && found.end == wanted.end, text,
               wanted.start);
        is_bound[wanted.start] = is_bound[wanted.end] = true;
    }
    for (int level = 0; level < LEVEL_COUNT; level++)
        compare_pieces(twins->matchers[level], text, is_bound);
    free(is_bound);
}

/* clang-format off */
static const char *const atoms[] = {
    " ", " ", "  ", "\n", "\n", "\r", "\t", "\v", "\302\205", "\u00a0", "\u2028", "\u3000",
    "a", "s", "t", "e", "l", "r", "the", "A", "S", "L", "E", "'", "'s", "'ll", "'Re", "'VE", "'d",
    "0", "12", "\u00b2", "\u0663", "\u2167", "\U0001d7d8",
    ".", "/", "-", "_", "$", "@", "[", "`", "{", "\001", "\037", "\177",
    "\u017f", "\u00e9", "\u00c9", "\u01c5", "\u02b0", "\u0416", "\u0436", "\u0482", "\u4e2d",
    "\u4dc0", "\ud55c", "\u0301", "\u093e", "\u2019", "\uff0c", "\u200b", "\ue000",
    "\U0001f600", "\U00010400",
};
/* clang-format on */

START_TEST(random_texts_are_split_alike)
{
    struct twins twins = open_twins(hr_known_patterns[_i].text);
    struct hr_random random = {(uint64_t)_i};
    for (int round = 0; round < (UNDER_TSAN ? 2000 : 20000); round++) {
        /* A few atoms make each text, so that every way of combining them comes up. */
        const char *chosen[10] = {0};
        uint64_t chosen_count = 1 + hr_random_below(&random, HR_COUNT_OF(chosen));
        for (uint64_t i = 0; i < HR_COUNT_OF(chosen); i++)
            chosen[i] = atoms[hr_random_below(&random, HR_COUNT_OF(atoms))];
        char text[2000 + 2 * HR_RECORD_SLACK_BYTES], *at = text;
        size_t size = hr_random_below(&random, round % 50 ? 200 : 2000);
        while (at < text + size)
            at = stpcpy(at, chosen[hr_random_below(&random, chosen_count)]);
        size = (size_t)(at - text);
        memset(at, " \nsl'0\xe4\x80"[round % 8], HR_RECORD_SLACK_BYTES);
        compare(&twins, (struct hr_bytes){(uint8_t *)text, size});
    }
    close_twins(&twins);
}

static char *put_character(char *at, uint32_t character)
{
    int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *at++ = (char)((following ? 0xFF80 >> following : 0) | character >> 6 * following);
    while (following-- > 0)
        *at++ = (char)(0x80 | (character >> 6 * following & 0x3F));
    return at;
}

START_TEST(every_character_is_classed_alike)
{
    enum { LAST = 0x1FFFF };
    char *text = calloc(LAST + HR_RECORD_SLACK_BYTES, 16), *at = text;
    for (uint32_t character = 0; character <= LAST; character++) {
        if (character >= 0xD800 && character <= 0xDFFF)
            continue;
        at = put_character(stpcpy(at, "a"), character);
        at = stpcpy(put_character(stpcpy(at, "a."), character), "A ");
    }
    struct twins twins = open_twins(hr_known_patterns[_i].text);
    compare(&twins, (struct hr_bytes){(uint8_t *)text, (size_t)(at - text)});
    close_twins(&twins);
    free(text);
}

/* In quadratic time, this would not end. */
START_TEST(a_megabyte_of_one_kind_is_split_alike)
{
    static const char *const runs[] = {" ", "\n", "\n ", "a", "A", "7", "-", "\u4e2d", "\u0301"};
    char *text = calloc(HR_MIB + HR_RECORD_SLACK_BYTES + 8, 1);
    struct twins twins = open_twins(hr_known_patterns[_i].text);
    for (size_t i = 0; i < HR_COUNT_OF(runs); i++) {
        char *at = text;
        while (at < text + (UNDER_TSAN ? HR_MIB / 16 : HR_MIB))
            at = stpcpy(at, runs[i]);
        stpcpy(at, "X");
        compare(&twins, bytes_of(text));
    }
    close_twins(&twins);
    free(text);
}

START_TEST(a_known_pattern_is_recognised_only_as_a_whole)
{
    size_t count = 0;
    for (const struct hr_known_pattern *known = hr_known_patterns; known->text; known++, count++) {
        char text[1000], *at = text;
        for (const char *from = known->text; *from; from++) {
            bool is_newline = from[0] == '\\' && (from[1] == 'r' || from[1] == 'n');
            *at++ = (char)(!is_newline ? *from : *++from == 'r' ? '\r' : '\n');
        }
        *at = '+';
        struct hr_bytes unescaped = {(uint8_t *)text, (size_t)(at - text)};
        ck_assert_ptr_eq(hr_known_pattern_find(bytes_of(known->text)), known);
        ck_assert_ptr_eq(hr_known_pattern_find(unescaped), known);
        ck_assert(!hr_known_pattern_find((struct hr_bytes){unescaped.data, unescaped.size - 1}));
        ck_assert(!hr_known_pattern_find((struct hr_bytes){unescaped.data, unescaped.size + 1}));
    }
    ck_assert_uint_eq(count, KNOWN_COUNT);
}

static enum hr_status first_match(const char *pattern, const char *text, struct hr_match *match)
{
    struct twins twins = open_twins(pattern);
    hr_matcher_start(twins.matchers[0], bytes_of(text));
    enum hr_status status = hr_matcher_next(twins.matchers[0], match, &error);
    close_twins(&twins);
    return status;
}

START_TEST(a_repeated_group_matches_a_megabyte)
{
    char *text = memset(calloc(HR_MIB + HR_RECORD_SLACK_BYTES, 1), 'a', HR_MIB);
    struct hr_match match;
    assert_ok(first_match("(?:a|bc)+", text, &match));
    ck_assert_uint_eq(match.end, HR_MIB);
    free(text);
}

START_TEST(endless_backtracking_is_an_error)
{
    char text[200] = {0};
    memset(text, 'a', 100);
    struct hr_match match;
    assert_fails(first_match("(?:a|aa)+[bc]|a", text, &match), HR_MISMATCH, "backtracks");
}

static const struct {
    const char *pattern;
    enum hr_status status;
    const char *cause;
} bad_patterns[] = {
    {"\\p{Han}", HR_UNSUPPORTED, "the property \\p{Han}"},
    {"\\pL", HR_UNSUPPORTED, "without braces"},
    {"(a)\\1", HR_UNSUPPORTED, "the escape \\1"},
    {"a\\Kb", HR_UNSUPPORTED, "the escape \\K"},
    {"\\xC3\\xA9", HR_UNSUPPORTED, "a part of a character"},
    {"\\x{D800}", HR_UNSUPPORTED, "no character"},
    {"(?x)a b", HR_UNSUPPORTED, "(?x"},
    {"(?~a)", HR_UNSUPPORTED, "(?~"},
    {"[[:alpha:]]", HR_UNSUPPORTED, "POSIX"},
    {"(?i)\u00e9", HR_UNSUPPORTED, "beyond ASCII"},
    {"(?i)[\\p{Lu}]", HR_UNSUPPORTED, "beyond ASCII"},
    {"(?i)class", HR_UNSUPPORTED, "ss, st"},
    {"(a*)+", HR_UNSUPPORTED, "can be empty"},
    {"a{3,1}", HR_UNSUPPORTED, "counts down"},
    {"a{70000}", HR_UNSUPPORTED, "above 65535"},
    {"(?<=a+)b", HR_UNSUPPORTED, "lookbehind"},
    {"\\b\\b\\b\\b\\b\\b\\b\\b\\b\\b\\b\\b\\b\\b\\b\\b\\b\\b\\b\\b", HR_UNSUPPORTED, "too many"},
    {"((((((((((((((((((((((((((((((((((a", HR_UNSUPPORTED, "too deep"},
    {"(a", HR_INVALID, "not closed"},
    {"[a", HR_INVALID, "not closed"},
    {"[b-a]", HR_INVALID, "empty range"},
    {"a|*", HR_INVALID, "repeat of nothing near byte 3"},
    {"a\\", HR_INVALID, "early end"},
    {"\xff", HR_INVALID, "not UTF-8"},
};

START_TEST(a_bad_pattern_is_refused_by_name)
{
    struct hr_splitter *splitter;
    assert_fails(hr_splitter_compile(bytes_of(bad_patterns[_i].pattern), &splitter, &error),
                 bad_patterns[_i].status, bad_patterns[_i].cause);
    ck_assert_ptr_null(splitter);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, random_texts_are_split_alike, 0, KNOWN_COUNT);
    add_seeded_test(tests, every_character_is_classed_alike, KNOWN_COUNT);
    add_seeded_test(tests, a_megabyte_of_one_kind_is_split_alike, KNOWN_COUNT);
    tcase_add_test(tests, a_known_pattern_is_recognised_only_as_a_whole);
    tcase_add_test(tests, a_repeated_group_matches_a_megabyte);
    tcase_add_test(tests, endless_backtracking_is_an_error);
    tcase_add_loop_test(tests, a_bad_pattern_is_refused_by_name, 0, HR_COUNT_OF(bad_patterns));
}
