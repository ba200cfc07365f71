#include "ops/text/split/char_set.h"

#include "base/numbers.h"

enum { SURROGATE_FIRST = 0xD800, SURROGATE_LAST = 0xDFFF, LONG_S = 0x17F, KELVIN_SIGN = 0x212A };

void hr_char_set_add_range(struct hr_char_set *set, uint32_t first, uint32_t last)
{
    for (uint32_t word = first / 64; word <= last / 64; word++) {
        uint64_t from_first = word == first / 64 ? UINT64_MAX << first % 64 : UINT64_MAX;
        uint64_t up_to_last = word == last / 64 ? UINT64_MAX >> (63 - last % 64) : UINT64_MAX;
        set->words[word] |= from_first & up_to_last;
    }
}

static uint64_t members_of_word(uint32_t word, uint32_t classes)
{
    uint64_t members = 0;
    for (uint32_t bit = 0; bit < 64; bit++)
        members |= (uint64_t)((hr_unicode_classes(word * 64 + bit) & classes) != 0) << bit;
    return members;
}

void hr_char_set_add_classes(struct hr_char_set *set, uint32_t classes, bool is_negated)
{
    /* A word is one leaf of the trie, and most words have the leaf of the word before them. */
    uint32_t last_leaf = UINT32_MAX;
    uint64_t members = 0;
    for (uint32_t word = 0; word < HR_COUNT_OF(set->words); word++) {
        uint32_t leaf = hr_unicode_branches[hr_unicode_root[word / 64]][word % 64];
        if (leaf != last_leaf)
            members = members_of_word(word, classes);
        last_leaf = leaf;
        set->words[word] |= is_negated ? ~members : members;
    }
}

void hr_char_set_unite(struct hr_char_set *set, const struct hr_char_set *other)
{
    for (size_t word = 0; word < HR_COUNT_OF(set->words); word++)
        set->words[word] |= other->words[word];
}

void hr_char_set_intersect(struct hr_char_set *set, const struct hr_char_set *other)
{
    for (size_t word = 0; word < HR_COUNT_OF(set->words); word++)
        set->words[word] &= other->words[word];
}

void hr_char_set_invert(struct hr_char_set *set)
{
    for (size_t word = 0; word < HR_COUNT_OF(set->words); word++)
        set->words[word] = ~set->words[word];
}

bool hr_char_set_add_other_cases(struct hr_char_set *set)
{
    /* Beside letters, one mark, the Roman numerals and the circled letters have cases. */
    const uint32_t cased = HR_CATEGORY_LU | HR_CATEGORY_LL | HR_CATEGORY_LT | HR_CATEGORY_MN |
                           HR_CATEGORY_NL | HR_CATEGORY_SO;
    for (uint32_t word = 0x80 / 64; word < HR_COUNT_OF(set->words); word++) {
        if (set->words[word] && set->words[word] & members_of_word(word, cased))
            return false;
    }
    for (uint32_t lower = 'a', upper = 'A'; lower <= 'z'; lower++, upper++) {
        if (hr_char_set_has(set, lower) || hr_char_set_has(set, upper)) {
            hr_char_set_add_range(set, lower, lower);
            hr_char_set_add_range(set, upper, upper);
        }
    }
    if (hr_char_set_has(set, 's'))
        hr_char_set_add_range(set, LONG_S, LONG_S);
    if (hr_char_set_has(set, 'k'))
        hr_char_set_add_range(set, KELVIN_SIGN, KELVIN_SIGN);
    return true;
}

/* The first code point from there on that is a member, or is none; or one beyond the last. */
static uint32_t find(const struct hr_char_set *set, uint32_t from, bool is_member)
{
    for (; from <= HR_CODE_POINT_MAX; from = (from | 63) + 1) {
        uint64_t word = is_member ? set->words[from / 64] : ~set->words[from / 64];
        bool is_surrogate = from >= SURROGATE_FIRST && from <= SURROGATE_LAST;
        if (is_surrogate)
            word = is_member ? 0 : UINT64_MAX;
        if (word >> from % 64)
            return from + (uint32_t)__builtin_ctzll(word >> from % 64);
    }
    return from;
}

bool hr_char_set_find_range(const struct hr_char_set *set, uint32_t from,
                            struct hr_char_range *range)
{
    range->first = find(set, from, true);
    range->last = find(set, range->first, false) - 1;
    return range->first <= HR_CODE_POINT_MAX;
}
