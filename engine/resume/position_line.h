/* One line of a position: a heading, name=value words, and a checksum of what precedes it. */
#ifndef HR_ENGINE_RESUME_POSITION_LINE_H
#define HR_ENGINE_RESUME_POSITION_LINE_H

#include <string.h>

#include "base/error.h"

/* Writes as snprintf() does: size counts what did not fit, too. Set the first two fields. */
struct hr_scribe {
    char *text;
    size_t capacity;
    size_t size;
    uint32_t checksum;
};

void hr_scribe_start_line(struct hr_scribe *scribe, const char *heading);
void hr_scribe_put(struct hr_scribe *scribe, const char *text);

/* A few numbers and their names at most. */
HR_PRINTF(2, 3) void hr_scribe_print(struct hr_scribe *scribe, const char *format, ...);

void hr_scribe_end_line(struct hr_scribe *scribe);

/* Without the spaces around it. */
struct hr_position_line {
    const char *text;
    size_t size;
};

/* Move *text past the next line that is not blank. False if there is none. */
bool hr_position_next_line(const char **text, struct hr_position_line *line);

bool hr_position_line_starts(struct hr_position_line line, const char *heading);

HR_MUST_CHECK enum hr_status hr_position_line_check(struct hr_position_line line,
                                                    struct hr_error *error);

/* The value of a word, which runs to the next space; "" if the line lacks it. */
const char *hr_position_value(struct hr_position_line line, const char *name, size_t name_size);

static inline const char *hr_position_word(struct hr_position_line line, const char *name)
{
    return hr_position_value(line, name, strlen(name));
}

/* A list has colons between its numbers, and slashes between its entries. */
size_t hr_list_count(const char *list, char separator);

/* Take a list's next number. Past its end that is 0. */
uint64_t hr_list_take(const char **list);

/* Copy the entry of that index, where each has count numbers, to as many uint64_t. */
void hr_list_read_entry(const char *list, size_t index, void *entry, size_t count);

/* 0 if the line lacks it. */
uint64_t hr_position_number(struct hr_position_line line, const char *name);

#endif
