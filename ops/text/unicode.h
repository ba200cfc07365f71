/*
 * What tokenizers knows of each character. The table is built in, so that ids do not depend on the
 * Unicode version of the machine's libraries. All text here is valid UTF-8.
 */
#ifndef HR_OPS_TEXT_UNICODE_H
#define HR_OPS_TEXT_UNICODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum hr_trait {
    HR_TRAIT_SPACE = 1 << 0,
    HR_TRAIT_NUMERIC = 1 << 1,
    HR_TRAIT_PUNCTUATION = 1 << 2, /* With ASCII's symbols. */
    HR_TRAIT_WORD = 1 << 3,        /* \w */
    HR_TRAIT_CONTROL = 1 << 4,     /* BERT's cleaning drops it. */
    HR_TRAIT_CHINESE = 1 << 5,     /* BERT puts spaces around it. */
    HR_TRAIT_MARK = 1 << 6,
    HR_TRAIT_NONSPACING = 1 << 7, /* Of the marks, those that BERT strips. */
    HR_TRAIT_UPPER = 1 << 8,      /* Lower case changes it. */
    HR_TRAIT_COMBINING = 1 << 9,  /* It has a combining class, and no canonical decomposition. */
    HR_TRAIT_NOT_NFD = 1 << 10,   /* That form changes the character, even when it is alone. */
    HR_TRAIT_NOT_NFKD = 1 << 11,
    HR_TRAIT_NOT_NFC = 1 << 12,
    HR_TRAIT_NOT_NFKC = 1 << 13,
    HR_TRAIT_COMPOSES = 1 << 14, /* It may compose with a character before it. */
    HR_TRAIT_ODD_SPACE = 1 << 15 /* BERT's cleaning turns it into a space. */
};

/*
 * Set beside traits or a normal form, this asks for what tokenizers 1.x knows instead of 0.23. It
 * goes into fingerprints.
 */
enum { HR_NEWER_UNICODE = 1 << 16 };

/* The first two planes, which hold nearly all text, are looked up directly. */
enum { HR_DIRECT_CODES = 0x20000 };
extern uint16_t hr_direct_traits[2][HR_DIRECT_CODES]; /* The older, and the newer. */

/* Call this before the functions below. Any thread may, any number of times. */
void hr_traits_prepare(void);

unsigned hr_search_traits(uint32_t code);

/* Of flags, only HR_NEWER_UNICODE counts. */
static inline unsigned hr_traits_in(unsigned flags, uint32_t code)
{
    const uint16_t *direct = hr_direct_traits[(flags & HR_NEWER_UNICODE) != 0];
    return code < HR_DIRECT_CODES ? direct[code] : hr_search_traits(code);
}

static inline unsigned hr_traits(uint32_t code)
{
    return hr_traits_in(0, code);
}

/* A character whose traits differ with HR_NEWER_UNICODE. All are in the first two planes. */
struct hr_unicode_change {
    uint32_t code;
    uint16_t traits;
    uint8_t combining_class;
    uint32_t becomes[4]; /* Its new decomposition or lower case, up to a 0. */
};

/* Only for such a character. */
const struct hr_unicode_change *hr_unicode_change_of(uint32_t code);

/* The character that two compose to only with HR_NEWER_UNICODE, or 0. */
uint32_t hr_newer_composite(uint32_t first, uint32_t second);

/* For a character with HR_TRAIT_UPPER: the first character of its lower case. */
uint32_t hr_lower_case(uint32_t code);

/* Returns the character at *at, and moves past it. */
static inline uint32_t hr_read_code(const uint8_t **at)
{
    const uint8_t *bytes = *at;
    uint32_t lead = bytes[0];
    if (lead < 0x80) {
        *at += 1;
        return lead;
    }
    uint32_t code = lead << 6 | (bytes[1] & 0x3fU);
    if (lead < 0xe0) {
        *at += 2;
        return code & 0x7ff;
    }
    code = code << 6 | (bytes[2] & 0x3fU);
    if (lead < 0xf0) {
        *at += 3;
        return code & 0xffff;
    }
    *at += 4;
    return (code << 6 | (bytes[3] & 0x3fU)) & 0x1fffff;
}

static inline uint32_t hr_code_at(const uint8_t *at)
{
    return hr_read_code(&at);
}

/* The start of the character that ends at end. */
static inline const uint8_t *hr_previous_character(const uint8_t *end)
{
    do
        end--;
    while ((*end & 0xc0) == 0x80);
    return end;
}

/* Returns the number of bytes, 4 at most. */
size_t hr_write_code(uint8_t *out, uint32_t code);

/* The first character that has one of the traits, or end. */
const uint8_t *hr_find_trait(const uint8_t *at, const uint8_t *end, unsigned traits);

/* Where the white space at the start, or at the end, of the text stops. */
const uint8_t *hr_skip_spaces(const uint8_t *at, const uint8_t *end);
const uint8_t *hr_skip_spaces_back(const uint8_t *start, const uint8_t *at);

#endif
