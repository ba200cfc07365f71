#include "engine/resume/position_line.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECKSUM_WORD " checksum="
#define SPACES " \t\r\n"

/* FNV-1a. */
#define CHECKSUM_START 0x811c9dc5U
#define CHECKSUM_PRIME 0x01000193U

enum { CHECKSUM_DIGITS = 8, PRINTED_BYTES_MAX = 256 };

static uint32_t fold(uint32_t checksum, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        checksum = (checksum ^ (uint8_t)text[i]) * CHECKSUM_PRIME;
    return checksum;
}

void hr_scribe_put(struct hr_scribe *scribe, const char *text)
{
    size_t size = strlen(text);
    if (scribe->text && scribe->size < scribe->capacity)
        (void)snprintf(scribe->text + scribe->size, scribe->capacity - scribe->size, "%s", text);
    scribe->size += size;
    scribe->checksum = fold(scribe->checksum, text, size);
}

void hr_scribe_print(struct hr_scribe *scribe, const char *format, ...)
{
    char text[PRINTED_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    hr_scribe_put(scribe, text);
}

void hr_scribe_start_line(struct hr_scribe *scribe, const char *heading)
{
    if (scribe->size > 0)
        hr_scribe_put(scribe, "\n");
    scribe->checksum = CHECKSUM_START;
    hr_scribe_put(scribe, heading);
}

void hr_scribe_end_line(struct hr_scribe *scribe)
{
    hr_scribe_print(scribe, CHECKSUM_WORD "%0*" PRIx32, CHECKSUM_DIGITS, scribe->checksum);
}

bool hr_position_next_line(const char **text, struct hr_position_line *line)
{
    line->text = *text + strspn(*text, SPACES);
    line->size = strcspn(line->text, "\n");
    *text = line->text + line->size;
    while (line->size > 0 && strchr(SPACES, line->text[line->size - 1]))
        line->size--;
    return line->size > 0;
}

bool hr_position_line_starts(struct hr_position_line line, const char *heading)
{
    return strncmp(line.text, heading, strlen(heading)) == 0;
}

enum hr_status hr_position_line_check(struct hr_position_line line, struct hr_error *error)
{
    const char *end = line.text + line.size;
    const char *word = memmem(line.text, line.size, CHECKSUM_WORD, strlen(CHECKSUM_WORD));
    const char *digits = word ? word + strlen(CHECKSUM_WORD) : end;
    if (end - digits < CHECKSUM_DIGITS)
        return hr_fail(error, HR_DAMAGED, "resume: the position is truncated");
    char *digits_end;
    if (strtoull(digits, &digits_end, 16) !=
            fold(CHECKSUM_START, line.text, (size_t)(word - line.text)) ||
        digits_end != end)
        return hr_fail(error, HR_DAMAGED,
                       "resume: the position is damaged or was edited: its checksum is wrong");
    return HR_OK;
}

const char *hr_position_value(struct hr_position_line line, const char *name, size_t name_size)
{
    const char *end = line.text + line.size;
    for (const char *at = line.text; (at = memchr(at, ' ', (size_t)(end - at)));) {
        if (strncmp(++at, name, name_size) == 0 && at[name_size] == '=')
            return at + name_size + 1;
    }
    return "";
}

uint64_t hr_position_number(struct hr_position_line line, const char *name)
{
    return strtoull(hr_position_value(line, name, strlen(name)), NULL, 10);
}

size_t hr_list_count(const char *list, char separator)
{
    size_t count = *list != '\0';
    for (; *list && *list != ' '; list++)
        count += *list == separator;
    return count;
}

uint64_t hr_list_take(const char **list)
{
    if (**list < '0' || **list > '9')
        return 0;
    char *end;
    uint64_t number = strtoull(*list, &end, 10);
    *list = end + (*end == ':' || *end == '/');
    return number;
}

void hr_list_read_entry(const char *list, size_t index, void *entry, size_t count)
{
    for (size_t i = 0; i < (index + 1) * count; i++) {
        uint64_t number = hr_list_take(&list);
        memcpy((uint8_t *)entry + i % count * sizeof number, &number, sizeof number);
    }
}
