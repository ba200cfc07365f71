/* A line as a map is shown it: the JSON object that it is, or else its text under the key "line".
 */
#include <math.h>

#include "base/error.h"
#include "base/utf8.h"
#include "ops/fields/decimal.h"
#include "ops/fields/field_source.h"
#include "ops/fields/json/scanner.h"
#include "ops/map/view.h"

static bool unescape(const struct hr_viewer *viewer, const struct hr_json_string *string,
                     struct hr_bytes *text)
{
    *text = string->written;
    if (!hr_json_has_escapes(string))
        return true;
    uint8_t *copy = hr_view_take(viewer, string->size);
    if (copy)
        hr_json_unescape(string, copy);
    *text = (struct hr_bytes){copy, string->size};
    return copy != NULL;
}

/* As in Python, a point or an exponent makes a float, which may round to infinity. */
static void read_number(struct hr_bytes text, struct hr_value *value)
{
    size_t end = *text.data == '-';
    while (end < text.size && text.data[end] >= '0' && text.data[end] <= '9')
        end++;
    struct hr_integer integer;
    if (end < text.size) {
        value->kind = HR_VALUE_REAL;
        if (!hr_decimal_real(text, &value->real))
            value->real = *text.data == '-' ? -INFINITY : INFINITY;
    } else if (hr_decimal_integer(text, &integer) && !hr_integer_passes_int64(integer)) {
        value->kind = HR_VALUE_INTEGER;
        value->integer = (int64_t)integer.bits;
    } else {
        value->kind = HR_VALUE_DIGITS;
        value->bytes = text;
    }
}

static bool read_value(const struct hr_viewer *viewer, struct hr_json *json,
                       struct hr_value *value);

static bool read_array(const struct hr_viewer *viewer, struct hr_json *json, struct hr_value *list)
{
    list->kind = HR_VALUE_LIST;
    while (hr_json_next_item(json, list->count)) {
        struct hr_value *item = hr_view_append(viewer, list, (struct hr_bytes){0});
        if (!item || !read_value(viewer, json, item))
            return false;
    }
    return !json->fault;
}

static bool read_object(const struct hr_viewer *viewer, struct hr_json *json,
                        struct hr_value *object)
{
    object->kind = HR_VALUE_OBJECT;
    for (struct hr_json_string name; hr_json_next_member(json, object->count, &name);) {
        struct hr_value *item = hr_view_append(viewer, object, (struct hr_bytes){0});
        if (!item || !unescape(viewer, &name, &item->name) || !read_value(viewer, json, item))
            return false;
    }
    return !json->fault;
}

/* The scanner bounds the depth. */
static bool read_value(const struct hr_viewer *viewer, struct hr_json *json, struct hr_value *value)
{
    uint8_t first = hr_json_peek(json);
    if (first == '{')
        return read_object(viewer, json, value);
    if (first == '[')
        return read_array(viewer, json, value);
    if (first == '"') {
        struct hr_json_string string;
        value->kind = HR_VALUE_TEXT;
        return hr_json_string(json, NULL, &string) && unescape(viewer, &string, &value->bytes);
    }
    const uint8_t *start = json->at;
    if (!hr_json_skip(json))
        return false;
    if (first == 't' || first == 'f') {
        value->kind = HR_VALUE_BOOL;
        value->integer = first == 't';
    } else if (first != 'n') {
        read_number((struct hr_bytes){start, (size_t)(json->at - start)}, value);
    }
    return true;
}

static bool append_line(const struct hr_viewer *viewer, struct hr_bytes text,
                        struct hr_value *object)
{
    const uint8_t *invalid = hr_utf8_find_invalid(text, hr_cpu_level());
    if (invalid) {
        hr_error_set(viewer->error, HR_MISMATCH,
                     "the line is not UTF-8, from its byte %td; convert it, as with iconv",
                     invalid - text.data);
        return false;
    }
    struct hr_value *line = hr_view_append(viewer, object, HR_KEY("line"));
    if (line)
        *line = (struct hr_value){HR_VALUE_TEXT, .name = line->name, .bytes = text};
    return line != NULL;
}

bool hr_view_line(const struct hr_viewer *viewer, struct hr_record record, struct hr_value *object)
{
    struct hr_bytes text = {record.data, record.size};
    bool wants_line = hr_view_names(viewer, "line");
    if ((wants_line && viewer->input_count == 1) || !hr_json_starts_like_object(text))
        return append_line(viewer, text, object);
    struct hr_json json = hr_json_start(text, hr_cpu_level());
    if (read_value(viewer, &json, object) && hr_json_finish(&json))
        return !wants_line || append_line(viewer, text, object);
    if (json.fault) {
        hr_error_set(viewer->error, HR_MISMATCH, "the record is ");
        hr_json_explain(text, viewer->error);
        hr_error_append(viewer->error, "; if the lines are plain text, set map_input=line");
    }
    return false;
}
