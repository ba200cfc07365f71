/* Each function follows its pattern, one alternative after another. */
#include "ops/text/split/known.h"

#include "ops/text/split/splitter.h"

#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define PREFIX "[^\\r\\n\\p{L}\\p{N}]?"
#define OTHERS " ?[^\\s\\p{L}\\p{N}]+"
#define SPACES "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define CAPITAL "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define SMALL "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"

enum {
    LETTER = HR_CATEGORY_L,
    LETTER_OR_MARK = HR_CATEGORY_L | HR_CATEGORY_M,
    CAPITALS = LETTER_OR_MARK & ~HR_CATEGORY_LL,
    SMALLS = LETTER_OR_MARK & ~(HR_CATEGORY_LU | HR_CATEGORY_LT),
    DIGIT = HR_CATEGORY_N,
    SIGN = HR_CATEGORY_P | HR_CATEGORY_S,
    SPACE = HR_CLASS_SPACE
};

/* clang-format off */
const struct hr_known_pattern hr_known_patterns[] = {
    {HR_GPT2_PATTERN, HR_FAMILY_GPT2, LETTER, UINT32_MAX, true},
    /* Llama 3, OLMo 2, Phi-4 and GLM-4 */
    {CONTRACTION "|" PREFIX "\\p{L}+|\\p{N}{1,3}|" OTHERS "[\\r\\n]*|" SPACES,
     HR_FAMILY_LLAMA3, LETTER, 3, true},
    /* Qwen 2 and 3 */
    {CONTRACTION "|" PREFIX "\\p{L}+|\\p{N}|" OTHERS "[\\r\\n]*|" SPACES,
     HR_FAMILY_LLAMA3, LETTER, 1, true},
    /* Qwen 3.5 */
    {CONTRACTION "|" PREFIX "[\\p{L}\\p{M}]+|\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|" SPACES,
     HR_FAMILY_LLAMA3, LETTER_OR_MARK, 1, true},
    /* gpt-oss and Llama 4 */
    {PREFIX CAPITAL "*" SMALL "+" CONTRACTION "?|" PREFIX CAPITAL "+" SMALL "*" CONTRACTION "?|"
     "\\p{N}{1,3}|" OTHERS "[\\r\\n/]*|" SPACES,
     HR_FAMILY_O200K, LETTER_OR_MARK, 3, true},
    /* Mistral's Tekken */
    {PREFIX CAPITAL "*" SMALL "+|" PREFIX CAPITAL "+" SMALL "*|"
     "\\p{N}|" OTHERS "[\\r\\n/]*|" SPACES,
     HR_FAMILY_O200K, LETTER_OR_MARK, 1, false},
    /* DeepSeek V3 */
    {"[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|"
     "[^\\r\\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\\r\\n]*|" SPACES,
     HR_FAMILY_DEEPSEEK, LETTER_OR_MARK, 0, false},
    {0},
};
/* clang-format on */

/* Files have \r and \n both as escapes and as the characters themselves. */
static bool spells(struct hr_bytes pattern, const char *text)
{
    for (size_t i = 0; i < pattern.size; i++, text++) {
        uint8_t byte = pattern.data[i];
        if (text[0] == '\\' &&
            ((byte == '\r' && text[1] == 'r') || (byte == '\n' && text[1] == 'n')))
            text++;
        else if (!*text || byte != (uint8_t)*text)
            return false;
    }
    return !*text;
}

const struct hr_known_pattern *hr_known_pattern_find(struct hr_bytes pattern)
{
    for (const struct hr_known_pattern *known = hr_known_patterns; known->text; known++) {
        if (spells(pattern, known->text))
            return known;
    }
    return NULL;
}

struct character {
    uint32_t classes; /* 0 at the end of the text. */
    const uint8_t *end;
};

static inline struct character character_at(const uint8_t *at, const uint8_t *end)
{
    if (at == end)
        return (struct character){0, end};
    uint32_t size, code_point = hr_unicode_decode(at, &size);
    return (struct character){hr_unicode_classes(code_point), at + size};
}

/* Pass over the characters that are in one of the classes. */
static inline const uint8_t *skip(const uint8_t *at, const uint8_t *end, uint32_t classes)
{
    for (struct character next; (next = character_at(at, end)).classes & classes;)
        at = next.end;
    return at;
}

/* Pass over the characters that are in none of them. */
static inline const uint8_t *skip_to(const uint8_t *at, const uint8_t *end, uint32_t classes)
{
    for (struct character next; at < end && !((next = character_at(at, end)).classes & classes);)
        at = next.end;
    return at;
}

static bool is_newline(uint8_t byte)
{
    return byte == '\r' || byte == '\n';
}

/* [\r\n]*, or [\r\n/]* */
static const uint8_t *skip_newlines(const uint8_t *at, const uint8_t *end, bool with_slashes)
{
    while (at < end && (is_newline(*at) || (with_slashes && *at == '/')))
        at++;
    return at;
}

/* \s+(?!\S)|\s+, which leaves the last of several spaces to the next word; after \s*[\r\n]+| */
static const uint8_t *match_spaces(const uint8_t *start, const uint8_t *end, bool ends_at_newline)
{
    const uint8_t *at = start, *last = start, *after_newline = NULL;
    for (struct character next; (next = character_at(at, end)).classes & SPACE; at = next.end) {
        last = at;
        if (ends_at_newline && is_newline(*at))
            after_newline = next.end;
    }
    if (after_newline)
        return after_newline;
    return at == end || last == start ? at : last;
}

/* \p{N}{1,max}|OTHERS[\r\n]*|SPACES, where no word starts. */
static const uint8_t *match_after_words(const struct hr_known_pattern *pattern, const uint8_t *at,
                                        const uint8_t *end)
{
    const uint8_t *digit = at;
    struct character next;
    for (uint32_t count = 0;
         count < pattern->digits_max && (next = character_at(digit, end)).classes & DIGIT; count++)
        digit = next.end;
    if (digit > at)
        return digit;
    bool is_o200k = pattern->family == HR_FAMILY_O200K;
    const uint8_t *body = at + (*at == ' ');
    const uint8_t *stop =
        skip_to(body, end, (is_o200k ? LETTER : pattern->letters) | DIGIT | SPACE);
    return stop > body ? skip_newlines(stop, end, is_o200k) : match_spaces(at, end, true);
}

static const uint8_t *match_gpt2(const uint8_t *at, const uint8_t *end)
{
    uint32_t contraction = hr_contraction_bytes(at, end, false);
    if (contraction)
        return at + contraction;
    struct character first = character_at(at + (*at == ' '), end);
    if (first.classes & LETTER)
        return skip(first.end, end, LETTER);
    if (first.classes & DIGIT)
        return skip(first.end, end, DIGIT);
    if (first.classes && !(first.classes & SPACE))
        return skip_to(first.end, end, LETTER | DIGIT | SPACE);
    return match_spaces(at, end, false);
}

static const uint8_t *match_llama3(const struct hr_known_pattern *pattern, const uint8_t *at,
                                   const uint8_t *end)
{
    uint32_t contraction = hr_contraction_bytes(at, end, true);
    if (contraction)
        return at + contraction;
    struct character first = character_at(at, end);
    if (!(first.classes & DIGIT) && !is_newline(*at)) {
        const uint8_t *stop = skip(first.end, end, pattern->letters);
        if (stop > first.end || first.classes & pattern->letters)
            return stop;
    }
    return match_after_words(pattern, at, end);
}

/* CAPITAL*SMALL+, or NULL. Letters that have no case are in both classes. */
static const uint8_t *match_ending_small(const uint8_t *at, const uint8_t *end)
{
    const uint8_t *after_caseless = NULL;
    struct character next;
    for (; (next = character_at(at, end)).classes & CAPITALS; at = next.end) {
        if (next.classes & SMALLS)
            after_caseless = next.end;
    }
    return next.classes & SMALLS ? skip(next.end, end, SMALLS) : after_caseless;
}

static const uint8_t *match_o200k(const struct hr_known_pattern *pattern, const uint8_t *at,
                                  const uint8_t *end)
{
    struct character first = character_at(at, end);
    bool is_prefix = !(first.classes & (LETTER | DIGIT)) && !is_newline(*at);
    const uint8_t *body = is_prefix ? first.end : at;
    const uint8_t *stop = match_ending_small(body, end);
    if (!stop && first.classes & HR_CATEGORY_M)
        stop = first.end; /* The mark is no prefix, then, but a word. */
    if (!stop)
        stop = skip(body, end, CAPITALS);
    if (stop == body && !(first.classes & HR_CATEGORY_M))
        return match_after_words(pattern, at, end);
    return stop + (pattern->has_contractions ? hr_contraction_bytes(stop, end, true) : 0);
}

static const uint8_t *match_deepseek(const uint8_t *at, const uint8_t *end)
{
    struct character first = character_at(at, end);
    const uint8_t *stop = first.end;
    if (first.classes & SIGN) {
        while (*at < 0x80 && stop < end && (*stop | 0x20U) - 'a' < 26)
            stop++;
    } else if (!is_newline(*at)) {
        stop = skip(stop, end, LETTER_OR_MARK);
    }
    if (stop > first.end || first.classes & LETTER_OR_MARK)
        return stop;
    const uint8_t *body = at + (*at == ' ');
    stop = skip(body, end, SIGN);
    return stop > body ? skip_newlines(stop, end, false) : match_spaces(at, end, true);
}

const uint8_t *hr_known_match(const struct hr_known_pattern *pattern, const uint8_t *at,
                              const uint8_t *end)
{
    switch (pattern->family) {
    case HR_FAMILY_GPT2:
        return match_gpt2(at, end);
    case HR_FAMILY_LLAMA3:
        return match_llama3(pattern, at, end);
    case HR_FAMILY_O200K:
        return match_o200k(pattern, at, end);
    default:
        return match_deepseek(at, end);
    }
}
