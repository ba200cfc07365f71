/* Text from and for people. */
#ifndef HR_BASE_TEXT_H
#define HR_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copy size bytes as a string with control characters as \xNN, cut to fit capacity. */
void hr_escape(char *out, size_t capacity, const void *text, size_t size);

/* As printf(), into a string that the caller frees. NULL without memory. */
__attribute__((format(printf, 1, 2))) char *hr_format_text(const char *format, ...);

/* For qsort() and bsearch() on an array of pointers to strings. The order is by bytes. */
int hr_compare_strings(const void *a, const void *b);

/* ASCII's white space, whatever the host's locale. */
static inline bool hr_is_space(uint8_t character)
{
    return character == ' ' || (character >= '\t' && character <= '\r');
}

/* The size of the UTF-8 byte order mark that the text starts with, or 0. */
static inline size_t hr_bom_bytes(const uint8_t *text, size_t size)
{
    return size >= 3 && text[0] == 0xef && text[1] == 0xbb && text[2] == 0xbf ? 3 : 0;
}

/* A longer name is near no other. */
enum { HR_COMPARED_BYTES_MAX = 96 };

/* Finds the name that a mistyped one most likely meant. Start it as {.typed = NAME}. */
struct hr_suggestion {
    const char *typed;
    const char *best; /* NULL while no candidate is near enough. */
    size_t best_size;
    size_t distance;
};

/* The candidate is borrowed, and need not end in a zero. */
void hr_suggestion_consider(struct hr_suggestion *suggestion, const char *candidate, size_t size);

/*
 * The same, but strict enough to refuse a name by. The two differ only in case and punctuation, or
 * by one or two slips, and are not of one series, as f1 and f2 or text_a and text_b are.
 */
void hr_misspelling_consider(struct hr_suggestion *suggestion, const char *candidate, size_t size);

/* A size as people write it, such as "1.5 GiB". Use it as hr_format_size(n).text. */
struct hr_size_text {
    char text[24];
};

struct hr_size_text hr_format_size(uint64_t bytes);

#endif
