/*
 * The classes of characters, as the Oniguruma inside tokenizers 0.23 has them: Unicode 16.0. They
 * are built in, because the system's tables differ between machines, and so would the ids.
 */
#ifndef HR_OPS_TEXT_SPLIT_UNICODE_H
#define HR_OPS_TEXT_SPLIT_UNICODE_H

#include <stdbool.h>
#include <stdint.h>

#define HR_CODE_POINT_MAX 0x10FFFF

/* Unicode's general categories. Each is a bit, so that a union of them is a class. */
enum hr_category {
    HR_CATEGORY_LU = 1 << 0,
    HR_CATEGORY_LL = 1 << 1,
    HR_CATEGORY_LT = 1 << 2,
    HR_CATEGORY_LM = 1 << 3,
    HR_CATEGORY_LO = 1 << 4,
    HR_CATEGORY_MN = 1 << 5,
    HR_CATEGORY_MC = 1 << 6,
    HR_CATEGORY_ME = 1 << 7,
    HR_CATEGORY_ND = 1 << 8,
    HR_CATEGORY_NL = 1 << 9,
    HR_CATEGORY_NO = 1 << 10,
    HR_CATEGORY_PC = 1 << 11,
    HR_CATEGORY_PD = 1 << 12,
    HR_CATEGORY_PS = 1 << 13,
    HR_CATEGORY_PE = 1 << 14,
    HR_CATEGORY_PI = 1 << 15,
    HR_CATEGORY_PF = 1 << 16,
    HR_CATEGORY_PO = 1 << 17,
    HR_CATEGORY_SM = 1 << 18,
    HR_CATEGORY_SC = 1 << 19,
    HR_CATEGORY_SK = 1 << 20,
    HR_CATEGORY_SO = 1 << 21,
    HR_CATEGORY_ZS = 1 << 22,
    HR_CATEGORY_ZL = 1 << 23,
    HR_CATEGORY_ZP = 1 << 24,
    HR_CATEGORY_CC = 1 << 25,
    HR_CATEGORY_CF = 1 << 26,
    HR_CATEGORY_CO = 1 << 27,
    HR_CATEGORY_CN = 1 << 28,

    HR_CATEGORY_L = 0x1F * HR_CATEGORY_LU,
    HR_CATEGORY_M = 0x07 * HR_CATEGORY_MN,
    HR_CATEGORY_N = 0x07 * HR_CATEGORY_ND,
    HR_CATEGORY_P = 0x7F * HR_CATEGORY_PC,
    HR_CATEGORY_S = 0x0F * HR_CATEGORY_SM,
    HR_CATEGORY_Z = 0x07 * HR_CATEGORY_ZS,
    HR_CATEGORY_C = 0x0F * HR_CATEGORY_CC,

    /* Not categories: these come on top of one. */
    HR_CLASS_SPACE = 1 << 29, /* \s, which is Unicode's White_Space. */
    HR_CLASS_WORD = 1 << 30   /* [\w], which is Alphabetic, M, Nd and Pc. */
};

/* A trie with 64 entries a node. A leaf is text, whose characters count from '0' into values. */
extern const uint8_t hr_unicode_root[];
extern const uint16_t hr_unicode_branches[][64];
extern const char hr_unicode_leaves[][65];
extern const uint32_t hr_unicode_values[];

/* The bit of its category, with HR_CLASS_SPACE or HR_CLASS_WORD if it is in them. */
static inline uint32_t hr_unicode_classes(uint32_t code_point)
{
    uint32_t leaf = hr_unicode_branches[hr_unicode_root[code_point >> 12]][code_point >> 6 & 63];
    return hr_unicode_values[hr_unicode_leaves[leaf][code_point & 63] - '0'];
}

/* The character that starts at text, which must be valid UTF-8. */
static inline uint32_t hr_unicode_decode(const uint8_t *text, uint32_t *size)
{
    uint32_t lead = text[0];
    if (lead < 0x80) {
        *size = 1;
        return lead;
    }
    if (lead < 0xE0) {
        *size = 2;
        return (lead & 0x1F) << 6 | (text[1] & 0x3F);
    }
    if (lead < 0xF0) {
        *size = 3;
        return (lead & 0x0F) << 12 | (text[1] & 0x3F) << 6 | (text[2] & 0x3F);
    }
    *size = 4;
    return (lead & 0x07) << 18 | (text[1] & 0x3F) << 12 | (text[2] & 0x3F) << 6 | (text[3] & 0x3F);
}

#endif
