/* A set of characters, as a class in a pattern stands for. */
#ifndef HR_OPS_TEXT_SPLIT_CHAR_SET_H
#define HR_OPS_TEXT_SPLIT_CHAR_SET_H

#include "ops/text/split/unicode.h"

/* A bit for each code point. Zeroed, it is empty. It is too large for the stack. */
struct hr_char_set {
    uint64_t words[(HR_CODE_POINT_MAX + 1) / 64];
};

/* Both ends are included. */
struct hr_char_range {
    uint32_t first;
    uint32_t last;
};

static inline bool hr_char_set_has(const struct hr_char_set *set, uint32_t code_point)
{
    return set->words[code_point / 64] >> code_point % 64 & 1;
}

void hr_char_set_add_range(struct hr_char_set *set, uint32_t first, uint32_t last);

/* Add the characters that are in one of those classes of unicode.h or, if negated, in none. */
void hr_char_set_add_classes(struct hr_char_set *set, uint32_t classes, bool is_negated);

void hr_char_set_unite(struct hr_char_set *set, const struct hr_char_set *other);
void hr_char_set_intersect(struct hr_char_set *set, const struct hr_char_set *other);
void hr_char_set_invert(struct hr_char_set *set);

/* Add what its members match when case is ignored. False if one beyond ASCII may have a case. */
bool hr_char_set_add_other_cases(struct hr_char_set *set);

/* The first run of members from a code point on, without surrogates. False if there is none. */
bool hr_char_set_find_range(const struct hr_char_set *set, uint32_t from,
                            struct hr_char_range *range);

#endif
