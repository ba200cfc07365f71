#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

enum { SLIPS_MAX = 2 };

/* U+0080 to U+009F, which some terminals obey. */
static bool is_wide_control(const uint8_t *bytes, size_t size)
{
    return size >= 2 && bytes[0] == 0xc2 && bytes[1] >= 0x80 && bytes[1] < 0xa0;
}

void hr_escape(char *out, size_t capacity, const void *text, size_t size)
{
    const uint8_t *bytes = text;
    size_t used = 0;
    for (size_t i = 0; i < size; i++) {
        bool control = bytes[i] < 0x20 || bytes[i] == 0x7f ||
                       is_wide_control(bytes + i, size - i) ||
                       (i > 0 && is_wide_control(bytes + i - 1, 2));
        if (used + (control ? 4 : 1) >= capacity)
            break;
        if (control)
            used += (size_t)snprintf(out + used, capacity - used, "\\x%02x", bytes[i]);
        else
            out[used++] = (char)bytes[i];
    }
    out[used] = '\0';
}

/* Not tolower(), which goes by the host's locale. */
static char lower(char character)
{
    return (char)(character >= 'A' && character <= 'Z' ? character | 0x20 : character);
}

static bool alike(char a, char b)
{
    return lower(a) == lower(b) || (a == '-' && b == '_');
}

/* Insertions, deletions, replacements and swaps of neighbours each count as one. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    uint8_t cost[HR_COMPARED_BYTES_MAX + 1][HR_COMPARED_BYTES_MAX + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            size_t best = i + j;
            if (i && j) {
                best = hr_min(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = hr_min(best, cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                best = hr_min(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_size][b_size];
}

static void keep_nearest(struct hr_suggestion *suggestion, const char *candidate, size_t size,
                         size_t distance)
{
    if (suggestion->best && distance >= suggestion->distance)
        return;
    suggestion->best = candidate;
    suggestion->best_size = size;
    suggestion->distance = distance;
}

void hr_suggestion_consider(struct hr_suggestion *suggestion, const char *candidate, size_t size)
{
    size_t typed_size = strlen(suggestion->typed);
    if (typed_size > HR_COMPARED_BYTES_MAX || size > HR_COMPARED_BYTES_MAX)
        return;
    size_t distance = edit_distance(suggestion->typed, typed_size, candidate, size);
    if (distance <= hr_max(typed_size, size) / 3 ||
        (typed_size >= 3 && memmem(candidate, size, suggestion->typed, typed_size)))
        keep_nearest(suggestion, candidate, size, distance);
}

/* "Text_B_07" has the stem "text" and the numbering "b,7,". Both are in lower case. */
struct name_parts {
    char stem[HR_COMPARED_BYTES_MAX + 1];
    char numbering[2 * HR_COMPARED_BYTES_MAX + 1];
};

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* All that is not ASCII counts as letters. */
static bool is_letter(char character)
{
    return (uint8_t)character >= 0x80 || (lower(character) >= 'a' && lower(character) <= 'z');
}

static struct name_parts split_name(const char *name, size_t size)
{
    struct name_parts parts = {0};
    char *stem = parts.stem;
    char *numbering = parts.numbering;
    for (size_t start = 0, end; start < size; start = end) {
        bool is_number = is_digit(name[start]);
        bool (*belongs)(char) = is_number ? is_digit : is_letter;
        end = start + 1;
        if (!belongs(name[start]))
            continue;
        while (end < size && belongs(name[end]))
            end++;
        while (start + 1 < end && name[start] == '0')
            start++;
        bool numbers = is_number || end - start == 1;
        for (size_t i = start; i < end; i++)
            *(numbers ? numbering++ : stem++) = lower(name[i]);
        if (numbers)
            *numbering++ = ',';
    }
    return parts;
}

void hr_misspelling_consider(struct hr_suggestion *suggestion, const char *candidate, size_t size)
{
    size_t typed_size = strlen(suggestion->typed);
    if (typed_size > HR_COMPARED_BYTES_MAX || size > HR_COMPARED_BYTES_MAX)
        return;
    struct name_parts typed = split_name(suggestion->typed, typed_size);
    struct name_parts other = split_name(candidate, size);
    bool same_stem = strcmp(typed.stem, other.stem) == 0;
    bool both_numbered = *typed.numbering && *other.numbering;
    if ((same_stem || both_numbered) && strcmp(typed.numbering, other.numbering) != 0)
        return;
    size_t distance = edit_distance(suggestion->typed, typed_size, candidate, size);
    if (same_stem || distance <= hr_min(hr_max(typed_size, size) / 3, SLIPS_MAX))
        keep_nearest(suggestion, candidate, size, distance);
}

struct hr_size_text hr_format_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    double value = (double)bytes;
    for (; value >= 1024; unit++)
        value /= 1024;
    struct hr_size_text size;
    (void)snprintf(size.text, sizeof size.text, "%.*f %s", unit ? 1 : 0, value, units[unit]);
    return size;
}

int hr_compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

char *hr_format_text(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return size < 0 ? NULL : text;
}
