#include "ops/text/split/translate.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "ops/text/split/syntax.h"

enum {
    OUTPUT_BYTES_MAX = 512 * 1024, /* More than PCRE2 compiles. */
    REPEATS_MAX = 65535,
    LARGE_RANGE = 256
};

struct translator {
    struct hr_syntax syntax;
    struct hr_char_set set; /* The class in hand. */
    uint32_t last_letter;   /* In lower case, if the last atom was one that ignores case. */
    size_t size;
    char output[OUTPUT_BYTES_MAX];
};

struct flags {
    bool ignores_case;
    bool dot_matches_newline;
};

static void insert(struct translator *translator, size_t at, const char *text)
{
    size_t size = strlen(text);
    if (translator->size + size >= OUTPUT_BYTES_MAX) {
        hr_syntax_refuse(&translator->syntax, "too many large classes");
        return;
    }
    memmove(translator->output + at + size, translator->output + at, translator->size + 1 - at);
    memcpy(translator->output + at, text, size); /* NOLINT(bugprone-not-null-terminated-result) */
    translator->size += size;
}

static void emit(struct translator *translator, const char *text)
{
    insert(translator, translator->size, text);
}

static void emit_character(struct translator *translator, uint32_t character)
{
    char text[16];
    snprintf(text, sizeof text, "\\x{%X}", character);
    emit(translator, text);
}

static void emit_ranges(struct translator *translator, bool are_large)
{
    struct hr_char_range range;
    for (uint32_t from = 0; hr_char_set_find_range(&translator->set, from, &range);
         from = range.last + 1) {
        if ((range.last - range.first >= LARGE_RANGE) != are_large)
            continue;
        emit_character(translator, range.first);
        if (range.last > range.first) {
            emit(translator, "-");
            emit_character(translator, range.last);
        }
    }
}

static void emit_set(struct translator *translator)
{
    struct hr_char_range range;
    if (!hr_char_set_find_range(&translator->set, 0, &range)) {
        emit(translator, "[^\\x{0}-\\x{10FFFF}]");
        return;
    }
    /* PCRE2 tries the ranges in turn, so Chinese and Korean should not come after hundreds. */
    emit(translator, "[");
    emit_ranges(translator, true);
    emit_ranges(translator, false);
    emit(translator, "]");
}

static struct hr_char_set *empty_set(struct translator *translator)
{
    return memset(&translator->set, 0, sizeof translator->set);
}

static void translate_character(struct translator *translator, struct flags flags,
                                uint32_t last_letter)
{
    uint32_t character = hr_syntax_read_character(&translator->syntax);
    if (!flags.ignores_case) {
        emit_character(translator, character);
        return;
    }
    hr_char_set_add_range(empty_set(translator), character, character);
    if (!hr_char_set_add_other_cases(&translator->set))
        hr_syntax_refuse(&translator->syntax, "a letter beyond ASCII that ignores case");
    emit_set(translator);

    /* Oniguruma lets these pairs match one character, such as ß or the ligature ﬁ. */
    uint32_t letter = character | 0x20;
    if ((last_letter == 's' && (letter == 's' || letter == 't')) ||
        (last_letter == 'f' && (letter == 'f' || letter == 'i' || letter == 'l')))
        hr_syntax_refuse(&translator->syntax, "ss, st, ff, fi or fl that ignores case");
    translator->last_letter = letter;
}

static void emit_word_boundary(struct translator *translator, bool is_negated)
{
    hr_syntax_add_word_characters(empty_set(translator));
    emit(translator, "(?(?<=");
    emit_set(translator);
    emit(translator, is_negated ? ")(?=" : ")(?!");
    emit_set(translator);
    emit(translator, is_negated ? ")|(?!" : ")|(?=");
    emit_set(translator);
    emit(translator, "))");
}

static bool translate_anchor(struct translator *translator)
{
    static const char *const anchors[][2] = {
        {"^", "(?:\\A|(?<=\\n)(?!\\z))"}, {"$", "(?=\\n|\\z)"}, {"\\A", "\\A"}, {"\\z", "\\z"},
        {"\\Z", "(?=\\n?\\z)"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(anchors); i++) {
        if (hr_syntax_accept(&translator->syntax, anchors[i][0])) {
            emit(translator, anchors[i][1]);
            return true;
        }
    }
    bool is_negated = hr_syntax_accept(&translator->syntax, "\\B");
    if (!is_negated && !hr_syntax_accept(&translator->syntax, "\\b"))
        return false;
    emit_word_boundary(translator, is_negated);
    return true;
}

/* This and the functions below return whether what they translated can match an empty text. */
static bool translate_alternatives(struct translator *translator, struct flags flags);

static void read_flags(struct hr_syntax *syntax, struct flags *flags)
{
    const uint8_t *start = syntax->at;
    for (bool is_on = true;;) {
        if (hr_syntax_accept(syntax, "i"))
            flags->ignores_case = is_on;
        else if (hr_syntax_accept(syntax, "m"))
            flags->dot_matches_newline = is_on;
        else if (is_on && hr_syntax_accept(syntax, "-"))
            is_on = false;
        else
            break;
    }
    int next = hr_syntax_peek(syntax);
    if (next == ':' || (next == ')' && syntax->at > start))
        return;
    char what[32];
    snprintf(what, sizeof what, "a group or flag (?%c", next > ' ' && next < 0x7F ? next : ' ');
    hr_syntax_refuse(syntax, what);
}

/* After its (. */
static bool translate_group(struct translator *translator, struct flags flags)
{
    static const char *const lookarounds[] = {"?=", "?!", "?<=", "?<!"};
    struct hr_syntax *syntax = &translator->syntax;
    if (!hr_syntax_enter(syntax))
        return false;
    const char *lookaround = NULL, *kind = "?:";
    for (size_t i = 0; i < HR_COUNT_OF(lookarounds) && !lookaround; i++) {
        if (hr_syntax_accept(syntax, lookarounds[i]))
            kind = lookaround = lookarounds[i];
    }
    /* Flags on their own, as in (?i), open a group that ends with the one around it. */
    bool has_own_end = true;
    if (!lookaround && hr_syntax_accept(syntax, "?>")) {
        kind = "?>";
    } else if (!lookaround && hr_syntax_accept(syntax, "?")) {
        read_flags(syntax, &flags);
        has_own_end = hr_syntax_accept(syntax, ":") || !hr_syntax_accept(syntax, ")");
    }
    emit(translator, "(");
    emit(translator, kind);
    bool can_be_empty = translate_alternatives(translator, flags);
    emit(translator, ")");
    if (has_own_end && !hr_syntax_accept(syntax, ")"))
        hr_syntax_reject(syntax, "a ( that is not closed");
    syntax->depth--;
    return can_be_empty || lookaround;
}

struct repeat {
    uint32_t min;
    uint32_t max;     /* UINT32_MAX for no limit. */
    const char *mode; /* Greedy, lazy or possessive, as PCRE2 spells it. */
};

/* Leaves number alone if no digit comes next. */
static bool read_number(struct hr_syntax *syntax, uint32_t *number)
{
    const uint8_t *start = syntax->at;
    for (uint32_t value = 0; (unsigned)(hr_syntax_peek(syntax) - '0') < 10; *number = value)
        value = (uint32_t)hr_min(value * 10 + *syntax->at++ - '0', REPEATS_MAX + 1);
    return syntax->at > start;
}

/* A { that starts no interval is an ordinary character, and is not passed over. */
static bool read_interval(struct hr_syntax *syntax, struct repeat *repeat)
{
    struct hr_syntax ahead = *syntax;
    if (!hr_syntax_accept(&ahead, "{"))
        return false;
    bool has_min = read_number(&ahead, &repeat->min);
    bool has_comma = hr_syntax_accept(&ahead, ",");
    bool has_max = has_comma && read_number(&ahead, &repeat->max);
    if (!(has_min || has_max) || !hr_syntax_accept(&ahead, "}"))
        return false;
    syntax->at = ahead.at;
    /* Unlike in PCRE2, the ? of {2}? and the + of {1,3}+ are repeats of their own. */
    if (!has_comma)
        repeat->max = repeat->min;
    else if (hr_syntax_accept(syntax, "?"))
        repeat->mode = "?";
    if (repeat->min > repeat->max)
        hr_syntax_refuse(syntax, "an interval that counts down");
    if ((has_max ? repeat->max : repeat->min) > REPEATS_MAX)
        hr_syntax_refuse(syntax, "a repeat count above 65535");
    return true;
}

static bool read_repeat(struct hr_syntax *syntax, struct repeat *repeat)
{
    *repeat = (struct repeat){.min = 0, .max = UINT32_MAX, .mode = ""};
    if (hr_syntax_accept(syntax, "?"))
        repeat->max = 1;
    else if (hr_syntax_accept(syntax, "+"))
        repeat->min = 1;
    else if (!hr_syntax_accept(syntax, "*"))
        return read_interval(syntax, repeat);
    if (hr_syntax_accept(syntax, "?"))
        repeat->mode = "?";
    else if (hr_syntax_accept(syntax, "+"))
        repeat->mode = "+";
    return true;
}

static bool translate_atom(struct translator *translator, struct flags flags)
{
    struct hr_syntax *syntax = &translator->syntax;
    if (hr_syntax_accept(syntax, "("))
        return translate_group(translator, flags);
    uint32_t last_letter = translator->last_letter;
    translator->last_letter = 0;
    if (translate_anchor(translator))
        return true;
    struct repeat repeat;
    if (read_repeat(syntax, &repeat)) {
        hr_syntax_reject(syntax, "a repeat of nothing");
    } else if (hr_syntax_accept(syntax, ".")) {
        emit(translator, flags.dot_matches_newline ? "(?s:.)" : "[^\\n]");
    } else if (hr_syntax_is_at_class(syntax)) {
        hr_syntax_read_class(syntax, flags.ignores_case, empty_set(translator));
        emit_set(translator);
    } else {
        translate_character(translator, flags, last_letter);
    }
    return false;
}

static bool translate_repeated_atom(struct translator *translator, struct flags flags)
{
    size_t start = translator->size;
    bool can_be_empty = translate_atom(translator, flags);
    struct repeat repeat;
    for (bool is_first = true; read_repeat(&translator->syntax, &repeat); is_first = false) {
        /* The engines leave such a loop at different times. */
        if (can_be_empty)
            hr_syntax_refuse(&translator->syntax, "a repeat of something that can be empty");
        if (!is_first) {
            insert(translator, start, "(?:");
            emit(translator, ")");
        }
        char text[32];
        if (repeat.max == UINT32_MAX)
            snprintf(text, sizeof text, "{%u,}%s", repeat.min, repeat.mode);
        else
            snprintf(text, sizeof text, "{%u,%u}%s", repeat.min, repeat.max, repeat.mode);
        emit(translator, text);
        can_be_empty = repeat.min == 0;
    }
    return can_be_empty;
}

static bool translate_alternatives(struct translator *translator, struct flags flags)
{
    struct hr_syntax *syntax = &translator->syntax;
    for (bool any_can_be_empty = false;; emit(translator, "|")) {
        bool can_be_empty = true;
        while (syntax->at < syntax->end && *syntax->at != '|' && *syntax->at != ')')
            can_be_empty &= translate_repeated_atom(translator, flags);
        any_can_be_empty |= can_be_empty;
        if (!hr_syntax_accept(syntax, "|"))
            return any_can_be_empty;
        translator->last_letter = 0;
    }
}

enum hr_status hr_pattern_translate(struct hr_bytes pattern, char **translated,
                                    struct hr_error *error)
{
    *translated = NULL;
    if (pattern.size > HR_PATTERN_BYTES_MAX)
        return hr_fail(error, HR_UNSUPPORTED, "the pattern is longer than %d bytes",
                       HR_PATTERN_BYTES_MAX);
    const uint8_t *text = pattern.size ? pattern.data : (const uint8_t *)"";
    for (size_t at = 0, size; at < pattern.size; at += size) {
        size = hr_utf8_character_bytes(text + at, pattern.size - at);
        if (!size)
            return hr_fail(error, HR_INVALID, "the pattern is not UTF-8");
    }
    struct translator *translator = calloc(1, sizeof *translator);
    if (!translator)
        return hr_fail_no_memory(error);
    struct hr_syntax *syntax = &translator->syntax;
    *syntax =
        (struct hr_syntax){.start = text, .at = text, .end = text + pattern.size, .error = error};
    translate_alternatives(translator, (struct flags){0});
    if (syntax->at < syntax->end)
        hr_syntax_refuse(syntax, "a ) that closes nothing");
    if (syntax->status == HR_OK && !(*translated = strdup(translator->output)))
        hr_syntax_fail_no_memory(syntax);
    enum hr_status status = syntax->status;
    free(translator);
    return status;
}
