#include "ops/text/split/syntax.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"

/* clang-format off */
static const struct {
    const char *name;
    uint32_t classes;
} properties[] = {
    {"L", HR_CATEGORY_L}, {"Lu", HR_CATEGORY_LU}, {"Ll", HR_CATEGORY_LL}, {"Lt", HR_CATEGORY_LT},
    {"Lm", HR_CATEGORY_LM}, {"Lo", HR_CATEGORY_LO},
    {"M", HR_CATEGORY_M}, {"Mn", HR_CATEGORY_MN}, {"Mc", HR_CATEGORY_MC}, {"Me", HR_CATEGORY_ME},
    {"N", HR_CATEGORY_N}, {"Nd", HR_CATEGORY_ND}, {"Nl", HR_CATEGORY_NL}, {"No", HR_CATEGORY_NO},
    {"P", HR_CATEGORY_P}, {"Pc", HR_CATEGORY_PC}, {"Pd", HR_CATEGORY_PD}, {"Ps", HR_CATEGORY_PS},
    {"Pe", HR_CATEGORY_PE}, {"Pi", HR_CATEGORY_PI}, {"Pf", HR_CATEGORY_PF}, {"Po", HR_CATEGORY_PO},
    {"S", HR_CATEGORY_S}, {"Sm", HR_CATEGORY_SM}, {"Sc", HR_CATEGORY_SC}, {"Sk", HR_CATEGORY_SK},
    {"So", HR_CATEGORY_SO},
    {"Z", HR_CATEGORY_Z}, {"Zs", HR_CATEGORY_ZS}, {"Zl", HR_CATEGORY_ZL}, {"Zp", HR_CATEGORY_ZP},
    {"C", HR_CATEGORY_C}, {"Cc", HR_CATEGORY_CC}, {"Cf", HR_CATEGORY_CF}, {"Co", HR_CATEGORY_CO},
    {"Cn", HR_CATEGORY_CN},
    {"Letter", HR_CATEGORY_L}, {"Mark", HR_CATEGORY_M}, {"Number", HR_CATEGORY_N},
    {"Punctuation", HR_CATEGORY_P}, {"Symbol", HR_CATEGORY_S}, {"Separator", HR_CATEGORY_Z},
    {"White_Space", HR_CLASS_SPACE},
};
/* clang-format on */

bool hr_syntax_accept(struct hr_syntax *syntax, const char *text)
{
    size_t size = strlen(text);
    if ((size_t)(syntax->end - syntax->at) < size || memcmp(syntax->at, text, size) != 0)
        return false;
    syntax->at += size;
    return true;
}

static void fail(struct hr_syntax *syntax, enum hr_status status, const char *what)
{
    if (syntax->status == HR_OK) {
        syntax->status = hr_fail(syntax->error, status, "the pattern has %s near byte %td%s", what,
                                 syntax->at - syntax->start,
                                 status == HR_UNSUPPORTED ? ", which is not supported" : "");
    }
    syntax->at = syntax->end;
}

void hr_syntax_refuse(struct hr_syntax *syntax, const char *what)
{
    fail(syntax, HR_UNSUPPORTED, what);
}

void hr_syntax_reject(struct hr_syntax *syntax, const char *what)
{
    fail(syntax, HR_INVALID, what);
}

void hr_syntax_fail_no_memory(struct hr_syntax *syntax)
{
    if (syntax->status == HR_OK)
        syntax->status = hr_fail_no_memory(syntax->error);
    syntax->at = syntax->end;
}

bool hr_syntax_enter(struct hr_syntax *syntax)
{
    if (syntax->depth == HR_PATTERN_DEPTH_MAX) {
        hr_syntax_refuse(syntax, "nesting that is too deep");
        return false;
    }
    syntax->depth++;
    return true;
}

static bool is_one_of(int byte, const char *bytes)
{
    return byte > 0 && strchr(bytes, byte);
}

static bool is_alphanumeric(uint32_t character)
{
    return character - '0' < 10 || (character | 0x20) - 'a' < 26;
}

static uint32_t read_hex(struct hr_syntax *syntax, uint32_t digits_min, uint32_t digits_max)
{
    uint32_t value = 0, count = 0;
    for (; count < digits_max && is_one_of(hr_syntax_peek(syntax), "0123456789abcdefABCDEF");
         count++) {
        uint32_t digit = *syntax->at++;
        value = value * 16 + (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    if (count < digits_min)
        hr_syntax_refuse(syntax, "an escape with too few digits");
    if (value <= HR_CODE_POINT_MAX && (value < 0xD800 || value > 0xDFFF))
        return value;
    hr_syntax_refuse(syntax, "an escape that is no character");
    return 0;
}

static uint32_t read_hex_escape(struct hr_syntax *syntax)
{
    if (hr_syntax_accept(syntax, "{")) {
        uint32_t character = read_hex(syntax, 1, 8);
        if (!hr_syntax_accept(syntax, "}"))
            hr_syntax_refuse(syntax, "a \\x{ that is not one character");
        return character;
    }
    uint32_t byte = read_hex(syntax, 1, 2);
    if (byte >= 0x80)
        hr_syntax_refuse(syntax, "a \\x escape for a part of a character");
    return byte;
}

static uint32_t read_plain(struct hr_syntax *syntax)
{
    if (syntax->at == syntax->end) {
        hr_syntax_reject(syntax, "an early end");
        return 0;
    }
    uint32_t size, character = hr_unicode_decode(syntax->at, &size);
    syntax->at += size;
    return character;
}

uint32_t hr_syntax_read_character(struct hr_syntax *syntax)
{
    static const char letters[] = "tnvfrae", controls[] = "\t\n\v\f\r\a\033";
    if (!hr_syntax_accept(syntax, "\\"))
        return read_plain(syntax);
    uint32_t character = read_plain(syntax);
    if (!is_alphanumeric(character))
        return character;
    if (character == 'x')
        return read_hex_escape(syntax);
    if (character == 'u')
        return read_hex(syntax, 4, 4);
    const char *letter = strchr(letters, (int)character);
    if (letter)
        return (uint32_t)controls[letter - letters];
    char what[32];
    snprintf(what, sizeof what, "the escape \\%c", (char)character);
    hr_syntax_refuse(syntax, what);
    return 0;
}

bool hr_syntax_is_at_class(const struct hr_syntax *syntax)
{
    if (hr_syntax_peek(syntax) == '\\')
        return syntax->end - syntax->at > 1 && is_one_of(syntax->at[1], "sSdDwWhHpP");
    return hr_syntax_peek(syntax) == '[';
}

/* After \p or \P. */
static void add_property(struct hr_syntax *syntax, bool is_negated, struct hr_char_set *set)
{
    const uint8_t *close = memchr(syntax->at, '}', (size_t)(syntax->end - syntax->at));
    if (!close || !hr_syntax_accept(syntax, "{")) {
        hr_syntax_refuse(syntax, "a \\p without braces");
        return;
    }
    is_negated ^= hr_syntax_accept(syntax, "^");
    const char *name = (const char *)syntax->at;
    size_t size = (size_t)(close - syntax->at);
    for (size_t i = 0; i < HR_COUNT_OF(properties); i++) {
        if (strlen(properties[i].name) == size && !strncasecmp(properties[i].name, name, size)) {
            hr_char_set_add_classes(set, properties[i].classes, is_negated);
            syntax->at = close + 1;
            return;
        }
    }
    char what[64];
    snprintf(what, sizeof what, "the property \\p{%.*s}", size < 40 ? (int)size : 0, name);
    hr_syntax_refuse(syntax, what);
}

void hr_syntax_add_word_characters(struct hr_char_set *set)
{
    /* For Latin-1, Oniguruma then looks in another table, which has superscripts and fractions. */
    hr_char_set_add_classes(set, HR_CLASS_WORD, false);
    hr_char_set_add_range(set, 0xB2, 0xB3);
    hr_char_set_add_range(set, 0xB9, 0xB9);
    hr_char_set_add_range(set, 0xBC, 0xBE);
}

/* Into an empty set. */
static void read_escaped_class(struct hr_syntax *syntax, bool is_in_brackets,
                               struct hr_char_set *set)
{
    int letter = syntax->at[1] | 0x20;
    bool is_negated = syntax->at[1] != letter;
    syntax->at += 2;
    if (letter == 'p') {
        add_property(syntax, is_negated, set);
        return;
    }
    if (letter == 'h') {
        hr_char_set_add_range(set, '0', '9');
        hr_char_set_add_range(set, 'a', 'f');
        hr_char_set_add_range(set, 'A', 'F');
    } else if (letter == 'w' && !is_in_brackets) {
        hr_syntax_add_word_characters(set);
    } else {
        uint32_t classes = letter == 's'   ? HR_CLASS_SPACE
                           : letter == 'd' ? HR_CATEGORY_ND
                                           : HR_CLASS_WORD;
        hr_char_set_add_classes(set, classes, false);
    }
    if (is_negated)
        hr_char_set_invert(set);
}

/* Whether a hyphen comes next that joins two members, unlike one that ends the class. */
static bool is_at_range(const struct hr_syntax *syntax)
{
    struct hr_syntax ahead = *syntax;
    return hr_syntax_accept(&ahead, "-") && !hr_syntax_accept(&ahead, "]") &&
           !hr_syntax_accept(&ahead, "&&");
}

static void add_range(struct hr_syntax *syntax, struct hr_char_set *set)
{
    uint32_t first = hr_syntax_read_character(syntax), last = first;
    if (is_at_range(syntax)) {
        syntax->at++;
        if (hr_syntax_is_at_class(syntax))
            hr_syntax_refuse(syntax, "a range that ends with a class");
        last = hr_syntax_read_character(syntax);
    }
    if (last < first)
        hr_syntax_reject(syntax, "an empty range");
    else
        hr_char_set_add_range(set, first, last);
}

static void read_brackets(struct hr_syntax *syntax, bool ignores_case, struct hr_char_set *set);

/* Add the members up to the ] or && that ends them. The first one may be a ] itself. */
static void add_members(struct hr_syntax *syntax, bool ignores_case, struct hr_char_set *set,
                        struct hr_char_set *scratch)
{
    struct hr_syntax ahead = *syntax;
    if (hr_syntax_accept(&ahead, "&&") || (syntax->at[-1] == '&' && hr_syntax_accept(&ahead, "]")))
        hr_syntax_refuse(syntax, "a && with nothing on one side");
    do {
        if (!hr_syntax_is_at_class(syntax)) {
            add_range(syntax, set);
        } else {
            memset(scratch, 0, sizeof *scratch);
            if (hr_syntax_peek(syntax) != '[')
                read_escaped_class(syntax, true, scratch);
            else if (ignores_case)
                hr_syntax_refuse(syntax, "nested classes that ignore case");
            else if (hr_syntax_accept(syntax, "[:"))
                hr_syntax_refuse(syntax, "a POSIX class");
            else
                read_brackets(syntax, false, scratch);
            hr_char_set_unite(set, scratch);
            if (is_at_range(syntax))
                hr_syntax_refuse(syntax, "a range that starts with a class");
        }
        ahead = *syntax;
    } while (syntax->at < syntax->end && *syntax->at != ']' && !hr_syntax_accept(&ahead, "&&"));
}

/* Into an empty set. */
static void read_brackets(struct hr_syntax *syntax, bool ignores_case, struct hr_char_set *set)
{
    if (!hr_syntax_enter(syntax))
        return;
    struct hr_char_set *spare = malloc(2 * sizeof *spare);
    if (!spare) {
        hr_syntax_fail_no_memory(syntax);
        return;
    }
    syntax->at++;
    bool is_negated = hr_syntax_accept(syntax, "^");
    add_members(syntax, ignores_case, set, &spare[0]);
    while (hr_syntax_accept(syntax, "&&")) {
        memset(&spare[1], 0, sizeof spare[1]);
        add_members(syntax, ignores_case, &spare[1], &spare[0]);
        hr_char_set_intersect(set, &spare[1]);
    }
    free(spare);
    if (!hr_syntax_accept(syntax, "]"))
        hr_syntax_reject(syntax, "a [ that is not closed");
    if (ignores_case && !hr_char_set_add_other_cases(set))
        hr_syntax_refuse(syntax, "a class that ignores case beyond ASCII");
    if (is_negated)
        hr_char_set_invert(set);
    syntax->depth--;
}

void hr_syntax_read_class(struct hr_syntax *syntax, bool ignores_case, struct hr_char_set *set)
{
    if (hr_syntax_peek(syntax) == '[')
        read_brackets(syntax, ignores_case, set);
    else
        read_escaped_class(syntax, false, set);
}
