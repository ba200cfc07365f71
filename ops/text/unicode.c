#include "ops/text/unicode.h"

#include <pthread.h>
#include <string.h>

#include "base/numbers.h"

/* Each run lasts until the next one starts. */
struct trait_run {
    uint32_t first;
    uint16_t traits;
};

struct case_run {
    uint32_t first;
    int32_t distance;
};

struct composite {
    uint32_t first;
    uint32_t second;
    uint32_t code;
};

#include "ops/text/unicode_changes.h"
#include "ops/text/unicode_table.h"

uint16_t hr_direct_traits[2][HR_DIRECT_CODES];
static unsigned ascii_traits;

static void expand_runs(void)
{
    size_t run = 0;
    for (uint32_t code = 0; code < HR_DIRECT_CODES; code++) {
        run += trait_runs[run + 1].first == code;
        hr_direct_traits[0][code] = trait_runs[run].traits;
        ascii_traits |= code < 0x80 ? trait_runs[run].traits : 0;
    }
    memcpy(hr_direct_traits[1], hr_direct_traits[0], sizeof *hr_direct_traits);
    for (size_t i = 0; i < HR_COUNT_OF(changes); i++)
        hr_direct_traits[1][changes[i].code] = changes[i].traits;
}

void hr_traits_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, expand_runs);
}

unsigned hr_search_traits(uint32_t code)
{
    size_t run = 0;
    for (size_t count = HR_COUNT_OF(trait_runs); count > 1; count -= count / 2)
        run += trait_runs[run + count / 2].first <= code ? count / 2 : 0;
    return trait_runs[run].traits;
}

const struct hr_unicode_change *hr_unicode_change_of(uint32_t code)
{
    size_t at = 0;
    for (size_t count = HR_COUNT_OF(changes); count > 1; count -= count / 2)
        at += changes[at + count / 2].code <= code ? count / 2 : 0;
    return &changes[at];
}

uint32_t hr_newer_composite(uint32_t first, uint32_t second)
{
    for (size_t i = 0; i < HR_COUNT_OF(composites); i++)
        if (composites[i].first == first && composites[i].second == second)
            return composites[i].code;
    return 0;
}

uint32_t hr_lower_case(uint32_t code)
{
    if (code < 0x80)
        return code - 'A' + 'a';
    if (!(hr_traits(code) & HR_TRAIT_UPPER))
        return hr_unicode_change_of(code)->becomes[0];
    size_t run = 0;
    for (size_t count = HR_COUNT_OF(case_runs); count > 1; count -= count / 2)
        run += case_runs[run + count / 2].first <= code ? count / 2 : 0;
    return code + (uint32_t)case_runs[run].distance;
}

size_t hr_write_code(uint8_t *out, uint32_t code)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        out[i] = (uint8_t)(0x80 | (code & 0x3f));
    out[0] = (uint8_t)(leads[size] | code);
    return size;
}

/* Passes over ASCII that lies outside a range, eight bytes at a time. It may stop early. */
static const uint8_t *skip_ascii(const uint8_t *at, const uint8_t *end, unsigned first,
                                 unsigned past)
{
    const uint64_t each = 0x0101010101010101;
    for (; end - at >= 8; at += 8) {
        /* A carry comes only from a byte that is not ASCII, and spoils only later ones. */
        uint64_t bytes = hr_load64(at);
        uint64_t in_range = (bytes + (0x80 - first) * each) & ~(bytes + (0x80 - past) * each);
        uint64_t stops = (bytes | in_range) & 0x80 * each;
        if (stops)
            return at + __builtin_ctzll(stops) / 8;
    }
    return at;
}

const uint8_t *hr_find_trait(const uint8_t *at, const uint8_t *end, unsigned traits)
{
    unsigned in_ascii = traits & ascii_traits;
    while (at < end) {
        if (*at < 0x80) {
            if (!in_ascii)
                at = skip_ascii(at, end - 1, 0, 0);
            else if (in_ascii == HR_TRAIT_NUMERIC)
                at = skip_ascii(at, end - 1, '0', '9' + 1);
            else if (in_ascii == HR_TRAIT_UPPER)
                at = skip_ascii(at, end - 1, 'A', 'Z' + 1);
        }
        const uint8_t *character = at;
        if (hr_traits_in(traits, hr_read_code(&at)) & traits)
            return character;
    }
    return end;
}

const uint8_t *hr_skip_spaces(const uint8_t *at, const uint8_t *end)
{
    for (const uint8_t *next = at; at < end && hr_traits(hr_read_code(&next)) & HR_TRAIT_SPACE;)
        at = next;
    return at;
}

const uint8_t *hr_skip_spaces_back(const uint8_t *start, const uint8_t *at)
{
    while (at > start && hr_traits(hr_code_at(hr_previous_character(at))) & HR_TRAIT_SPACE)
        at = hr_previous_character(at);
    return at;
}
