/* Only the first line is followed, and only as closely as it takes to rule out a log or prose. */
#include "io/format/json.h"

#include "base/text.h"
#include "io/codec/codec.h"
#include "io/format/format.h"

enum line_end {
    NOT_JSON,
    CLOSED, /* The first bracket has met its partner. */
    SPREAD, /* The line ends while it is still open. */
    NO_MORE /* The bytes end while it is still open. */
};

static bool is_among(uint8_t character, const char *characters)
{
    return character && strchr(characters, character);
}

/* These three return the size of the token that starts the text, or 0 if it is none. */

static size_t measure_string(const uint8_t *text, size_t size)
{
    for (size_t at = 1; at < size; at += 1 + (text[at] == '\\')) {
        if (text[at] == '"' || text[at] == '\n')
            return text[at] == '"' ? at + 1 : 0;
    }
    return size;
}

static size_t measure_number(const uint8_t *text, size_t size)
{
    size_t at = 1;
    while (at < size && (is_among(text[at], "0123456789.eE") ||
                         (is_among(text[at], "+-") && is_among(text[at - 1], "eE"))))
        at++;
    return at;
}

/* Python's json module writes the last three. */
static size_t measure_value(const uint8_t *text, size_t size)
{
    static const char *const words[] = {"true", "false", "null", "NaN", "Infinity", "-Infinity"};
    if (*text == '"')
        return measure_string(text, size);
    for (size_t i = 0; i < HR_COUNT_OF(words); i++) {
        size_t length = hr_min(strlen(words[i]), size);
        if (memcmp(text, words[i], length) == 0)
            return length;
    }
    return is_among(*text, "-0123456789") ? measure_number(text, size) : 0;
}

/* Pass over the array or object that starts the text. last is its last byte that is no space. */
static enum line_end follow_line(struct hr_bytes *text, uint8_t *last)
{
    uint64_t depth = 0;
    for (*last = ','; text->size;) {
        uint8_t next = *text->data;
        bool wants_value = is_among(*last, "[{,:");
        size_t size = 1;
        if (next == '\n')
            return SPREAD;
        if (next == ']' || next == '}')
            depth--;
        else if (next == '[' || next == '{')
            depth += size = wants_value;
        else if (next == ',' || next == ':')
            size = next == ',' ? !wants_value : *last == '"';
        else if (!hr_is_space(next))
            size = wants_value ? measure_value(text->data, text->size) : 0;
        if (!size)
            return NOT_JSON;
        *last = hr_is_space(next) ? *last : next;
        *text = (struct hr_bytes){text->data + size, text->size - size};
        if (!depth)
            return CLOSED;
    }
    return NO_MORE;
}

/*
 * Most often the first line is a record, which is not ours to check. It is followed only if what
 * stands on either side of its end could not lie between two records.
 */
static enum hr_json_file judge_object(struct hr_bytes text, bool is_final)
{
    const uint8_t *end = text.data + text.size;
    const uint8_t *newline = memchr(text.data, '\n', text.size);
    const uint8_t *after =
        newline ? newline + hr_count_spaces(newline, (size_t)(end - newline)) : end;
    if (!newline || (after == end && !is_final))
        return is_final ? HR_JSON_NONE : HR_JSON_UNDECIDED;
    const uint8_t *before = newline;
    while (hr_is_space(*before))
        before--;
    uint8_t last;
    bool goes_on = is_among(*before, "[{,:") || (after < end && is_among(*after, "]},"));
    return goes_on && follow_line(&text, &last) == SPREAD ? HR_JSON_SPREAD_OBJECT : HR_JSON_NONE;
}

enum hr_json_file hr_json_file_judge(struct hr_bytes start, bool is_whole, const char *path)
{
    struct hr_bytes first = hr_first_content(start);
    bool is_named_array = first.size && *first.data == '[' && hr_path_ends_with(path, ".json");
    size_t look_bytes = HR_JSON_LOOK_BYTES_MAX;
    if (is_named_array)
        look_bytes = hr_min(look_bytes, start.size - first.size + HR_JSON_NAMED_LOOK_BYTES_MAX);
    bool is_final = is_whole || start.size >= look_bytes;
    bool is_all_seen = is_whole && start.size < look_bytes;
    start.size = hr_min(start.size, look_bytes);
    struct hr_bytes text = hr_first_content(start);
    uint8_t last;
    if (!text.size)
        return is_final ? HR_JSON_NONE : HR_JSON_UNDECIDED;
    if (*text.data == '{')
        return judge_object(text, is_final);
    enum line_end end = *text.data == '[' ? follow_line(&text, &last) : NOT_JSON;
    if (end == NOT_JSON || (end == CLOSED && hr_count_spaces(text.data, text.size) < text.size))
        return HR_JSON_NONE;
    if (end == CLOSED && is_all_seen)
        return HR_JSON_ONE_LINE_ARRAY;
    return end == SPREAD || is_final ? HR_JSON_ARRAY : HR_JSON_UNDECIDED;
}
