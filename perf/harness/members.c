#include "perf/harness/members.h"

#include <math.h>

#include "perf/harness/keep.h"

double number_in(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

uint64_t count_in(const json_t *object, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(object, name));
}

uint64_t rounded_in(const json_t *object, const char *name)
{
    return (uint64_t)llround(number_in(object, name));
}

bool flag_in(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

const char *text_in(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

void set_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name, json_integer((json_int_t)count));
}

void add_count(json_t *object, const char *name, uint64_t count)
{
    set_count(object, name, count_in(object, name) + count);
}

void set_flag(json_t *object, const char *name, bool flag)
{
    json_object_set_new(object, name, json_boolean(flag));
}

void set_real(json_t *object, const char *name, double value)
{
    json_object_set_new(object, name, json_real(isfinite(value) ? value : 0));
}

/* JSON holds only UTF-8, and names of files need not be. */
json_t *string_of(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *plain = keep_text("%s", text);
    for (char *letter = plain; *letter; letter++)
        if (*letter & 0x80)
            *letter = '?';
    return json_string(plain);
}

void set_text(json_t *object, const char *name, const char *text)
{
    json_object_set_new(object, name, string_of(text));
}
