#include "ops/text/reading.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "base/record.h"

void hr_reading_fail(struct hr_reading *reading, enum hr_status status, const char *format, ...)
{
    if (reading->status != HR_OK)
        return;
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    reading->status = hr_fail(reading->error, status, "%s: %s", reading->part, cause);
}

void hr_reading_refuse(struct hr_reading *reading, const char *type, const char *implemented)
{
    hr_reading_fail(reading, HR_UNSUPPORTED, "%.80s is not implemented; these are: %s", type,
                    implemented);
}

bool hr_reading_has_memory(struct hr_reading *reading, bool is_allocated)
{
    if (!is_allocated && reading->status == HR_OK)
        reading->status = hr_fail_no_memory(reading->error);
    return is_allocated;
}

void hr_reading_note(struct hr_reading *reading, uint64_t value)
{
    reading->fingerprint = hr_derive(reading->fingerprint, value);
}

void hr_reading_note_text(struct hr_reading *reading, struct hr_bytes text)
{
    reading->fingerprint = hr_derive_bytes(reading->fingerprint, text.data, text.size);
}

json_t *hr_optional_member(const json_t *object, const char *key)
{
    json_t *member = json_object_get(object, key);
    return json_is_null(member) ? NULL : member;
}

static json_t *read_member(struct hr_reading *reading, const json_t *object, const char *key,
                           json_type type, const char *wanted)
{
    json_t *member = json_object_get(object, key);
    if (member && (json_is_false(member) ? JSON_TRUE : json_typeof(member)) == type)
        return member;
    hr_reading_fail(reading, HR_INVALID, "\"%.80s\" %s %s", key,
                    member ? "must be" : "is missing; it must be", wanted);
    return NULL;
}

json_t *hr_read_array(struct hr_reading *reading, const json_t *object, const char *key)
{
    return read_member(reading, object, key, JSON_ARRAY, "an array");
}

json_t *hr_read_object(struct hr_reading *reading, const json_t *object, const char *key)
{
    return read_member(reading, object, key, JSON_OBJECT, "an object");
}

struct hr_bytes hr_read_text(struct hr_reading *reading, const json_t *object, const char *key)
{
    json_t *member = read_member(reading, object, key, JSON_STRING, "a string");
    return member ? hr_bytes_of_json(member) : (struct hr_bytes){(const uint8_t *)"", 0};
}

const char *hr_read_name(struct hr_reading *reading, const json_t *object, const char *key)
{
    return (const char *)hr_read_text(reading, object, key).data;
}

bool hr_read_flag(struct hr_reading *reading, const json_t *object, const char *key)
{
    json_t *member = read_member(reading, object, key, JSON_TRUE, "true or false");
    return json_is_true(member);
}

bool hr_read_flag_or(struct hr_reading *reading, const json_t *object, const char *key,
                     bool otherwise)
{
    return hr_optional_member(object, key) ? hr_read_flag(reading, object, key) : otherwise;
}

struct hr_bytes hr_read_text_or_empty(struct hr_reading *reading, const json_t *object,
                                      const char *key)
{
    return hr_optional_member(object, key) ? hr_read_text(reading, object, key)
                                           : (struct hr_bytes){(const uint8_t *)"", 0};
}

uint32_t hr_read_id(struct hr_reading *reading, const json_t *value)
{
    json_int_t id = json_is_integer(value) ? json_integer_value(value) : -1;
    if (id >= 0 && id <= INT32_MAX)
        return (uint32_t)id;
    hr_reading_fail(reading, HR_INVALID, "an id must be a whole number from 0 to %d", INT32_MAX);
    return 0;
}

struct hr_bytes hr_reading_keep(struct hr_reading *reading, struct hr_bytes text)
{
    uint8_t *copy = calloc(text.size + HR_RECORD_SLACK_BYTES, 1);
    if (!copy) {
        hr_reading_has_memory(reading, false);
        return (struct hr_bytes){0};
    }
    memcpy(copy, text.data, text.size);
    return (struct hr_bytes){copy, text.size};
}
