#include "cli/wording.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { LINE_COLUMNS = 79, GUESSED_LETTERS_MAX = 63 };

struct short_text format_number(uint64_t number)
{
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, number);
    struct short_text grouped = {{0}};
    char *end = grouped.text;
    for (int i = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return grouped;
}

struct short_text format_count(uint64_t count, const char *noun)
{
    const char *plural = noun[strlen(noun) - 1] == 'h' ? "es" : "s";
    struct short_text phrase = format_number(count);
    size_t used = strlen(phrase.text);
    (void)snprintf(phrase.text + used, sizeof phrase.text - used, " %s%s", noun,
                   count == 1 ? "" : plural);
    return phrase;
}

struct short_text format_size(uint64_t bytes)
{
    struct short_text size;
    int power = bytes ? (63 - __builtin_clzll(bytes)) / 10 : 0;
    if (power == 0)
        (void)snprintf(size.text, sizeof size.text, "%" PRIu64 " B", bytes);
    else
        (void)snprintf(size.text, sizeof size.text, "%.1f %ciB",
                       (double)bytes / (double)(UINT64_C(1) << 10 * power), "KMGTPE"[power - 1]);
    return size;
}

struct short_text format_duration(uint64_t ns)
{
    struct short_text duration;
    if (ns < 1000000)
        (void)snprintf(duration.text, sizeof duration.text, "%.*f us", ns < 10000,
                       (double)ns / 1e3);
    else if (ns < 1000000000)
        (void)snprintf(duration.text, sizeof duration.text, "%.1f ms", (double)ns / 1e6);
    else
        (void)snprintf(duration.text, sizeof duration.text, "%.2f s", (double)ns / 1e9);
    return duration;
}

void print_wrapped(int indent, const char *text)
{
    int column = 0;
    while (*text) {
        int letters = (int)strcspn(text, " \n");
        if (column > 0 && column + 1 + letters > LINE_COLUMNS) {
            putchar('\n');
            column = 0;
        }
        int gap = column == 0 ? indent : 1;
        printf("%*s%.*s", gap, "", letters, text);
        column += gap + letters;
        text += letters;
        text += strspn(text, " \n");
    }
    putchar('\n');
}

size_t control_bytes(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] == 0xc2)
        return bytes[1] >= 0x80 && bytes[1] < 0xa0 ? 2 : 0;
    return iscntrl(bytes[0]) != 0;
}

int write_escaped(FILE *file, const char *text)
{
    int columns = 0;
    for (const char *control_end = text; *text; text++) {
        if (text >= control_end)
            control_end = text + control_bytes(text);
        if (text < control_end) {
            columns += fprintf(file, "\\x%02x", (unsigned char)*text);
        } else {
            (void)putc(*text, file);
            columns += (*text & 0xc0) != 0x80;
        }
    }
    return columns;
}

int print_escaped(const char *text)
{
    return write_escaped(stdout, text);
}

void print_shell_word(const char *word)
{
    bool is_plain = *word != '\0';
    bool has_control = false;
    for (const unsigned char *letter = (const unsigned char *)word; *letter; letter++) {
        is_plain &= isalnum(*letter) || strchr("_-+:,./@%=", *letter);
        has_control |= control_bytes((const char *)letter) > 0;
    }
    if (is_plain) {
        printf("%s", word);
        return;
    }
    /* The form $'...' keeps control characters away from the terminal. */
    printf("%s'", has_control ? "$" : "");
    for (const unsigned char *letter = (const unsigned char *)word; *letter; letter++) {
        if (has_control && (!isprint(*letter) || *letter == '\'' || *letter == '\\'))
            printf("\\%03o", *letter);
        else if (*letter == '\'')
            printf("'\\''");
        else
            putchar(*letter);
    }
    putchar('\'');
}

/* Counted as the letters of the longer word outside the longest subsequence that both have. */
static size_t count_edits(const char *typed, const char *name)
{
    size_t typed_size = strlen(typed);
    size_t name_size = strlen(name);
    size_t common[GUESSED_LETTERS_MAX + 1] = {0};
    for (size_t i = 0; i < name_size; i++) {
        size_t diagonal = 0;
        for (size_t j = 0; j < typed_size; j++) {
            size_t above = common[j + 1];
            if ((typed[j] == '-' ? '_' : tolower((unsigned char)typed[j])) == name[i])
                common[j + 1] = diagonal + 1;
            else if (common[j] > above)
                common[j + 1] = common[j];
            diagonal = above;
        }
    }
    return (typed_size > name_size ? typed_size : name_size) - common[typed_size];
}

void guess_consider(struct guess *guess, const char *candidate)
{
    size_t typed_size = strlen(guess->typed);
    if (typed_size > GUESSED_LETTERS_MAX)
        return;
    size_t edits = count_edits(guess->typed, candidate);
    bool is_part = typed_size >= 3 && strstr(candidate, guess->typed);
    if ((is_part || 3 * edits <= strlen(candidate)) && (!guess->best || edits < guess->edits)) {
        guess->best = candidate;
        guess->edits = edits;
    }
}

static void cut(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

/* The last '@' before the path. A password with a bare slash in it passes for a port and a path. */
static const char *login_end(const char *host)
{
    size_t size = strcspn(host, "/?# ");
    const char *at = memrchr(host, '@', size);
    const char *colon = *host == '[' ? NULL : memchr(host, ':', size);
    if (!at && colon && !strchr("/, ", colon[1 + strspn(colon + 1, "0123456789")]))
        at = memchr(host, '@', strcspn(host, " "));
    return at ? at + 1 : host;
}

char *remove_secrets(char *text)
{
    for (char *host = text; (host = strstr(host, "://"));) {
        /* In a bucket, '?' is a wildcard. */
        bool is_bucket = host > text && host[-1] == '3';
        host += strlen("://");
        cut(host, login_end(host));
        char *query = host + strcspn(host, "? ");
        const char *end = query + strcspn(query, " ");
        while (end > query && strchr(":;,'\"]", end[-1]))
            end--;
        if (!is_bucket)
            cut(query, end);
    }
    return text;
}
