/* The patterns of well-known models, which are matched without a regex engine. */
#ifndef HR_OPS_TEXT_SPLIT_KNOWN_H
#define HR_OPS_TEXT_SPLIT_KNOWN_H

#include <headrace.h>

#include "ops/text/split/unicode.h"

enum hr_pattern_family {
    HR_FAMILY_GPT2,    /* Letters, digits or other characters, each after an optional space. */
    HR_FAMILY_LLAMA3,  /* Letters take any one character before them, and newlines stand apart. */
    HR_FAMILY_O200K,   /* Also, a capital after a small letter starts a word. */
    HR_FAMILY_DEEPSEEK /* The last of its three patterns. Only this family leaves gaps. */
};

struct hr_known_pattern {
    const char *text;
    enum hr_pattern_family family;
    uint32_t letters;    /* The classes that words are made of. */
    uint32_t digits_max; /* In one match. */
    bool has_contractions;
};

/* The list ends with one that has no text. */
extern const struct hr_known_pattern hr_known_patterns[];

/* NULL if it is not known. */
const struct hr_known_pattern *hr_known_pattern_find(struct hr_bytes pattern);

/* The end of the match that starts at at, which is before end. at itself if there is none. */
const uint8_t *hr_known_match(const struct hr_known_pattern *pattern, const uint8_t *at,
                              const uint8_t *end);

/* The size of the 's, 't, 're, 've, 'm, 'll or 'd at at, or 0. */
static inline uint32_t hr_contraction_bytes(const uint8_t *at, const uint8_t *end,
                                            bool ignores_case)
{
    if (end - at < 2 || at[0] != '\'')
        return 0;
    uint32_t small = ignores_case ? 0x20 : 0, first = at[1] | small;
    if (first == 's' || first == 't' || first == 'm' || first == 'd')
        return 2;
    if (end - at < 3)
        return 0;
    uint32_t second = at[2] | small;
    if (((first == 'r' || first == 'v') && second == 'e') || (first == 'l' && second == 'l'))
        return 3;
    bool is_long_s = at[1] == 0xC5 && at[2] == 0xBF;
    return ignores_case && is_long_s ? 3 : 0;
}

#endif
