#include "tests/runner/trial.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"

struct allocation {
    struct allocation *next;
    max_align_t memory[];
};

void trial_fail(struct trial *trial, const char *format, ...)
{
    if (trial->failed)
        return;
    trial->failed = true;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(trial->why, sizeof trial->why, format, arguments);
    va_end(arguments);
}

void *trial_allocate(struct trial *trial, size_t count, size_t size)
{
    uint64_t bytes = hr_multiply_saturating(count, size);
    struct allocation *allocation = calloc(1, hr_add_saturating(sizeof *allocation, bytes));
    if (!allocation) {
        (void)fputs("conformance: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    allocation->next = trial->allocations;
    trial->allocations = allocation;
    return allocation->memory;
}

void trial_end(struct trial *trial)
{
    while (trial->allocations) {
        struct allocation *next = trial->allocations->next;
        free(trial->allocations);
        trial->allocations = next;
    }
    json_decref(trial->input);
}

bool field_is(json_t *object, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value && strcmp(value, text) == 0;
}

bool field_is_set(json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return value && !json_is_null(value);
}

json_t *read_field(struct trial *trial, json_t *object, const char *key, json_type type)
{
    json_t *value = json_object_get(object, key);
    if (value && json_typeof(value) == type)
        return value;
    trial_fail(trial, "unreadable: \"%s\" is absent or of the wrong type", key);
    return NULL;
}

bool read_flag(struct trial *trial, json_t *object, const char *key)
{
    if (json_is_true(json_object_get(object, key)))
        return true;
    read_field(trial, object, key, JSON_FALSE);
    return false;
}

/* json_equal(), except that a float may be written without its point. */
static bool same(json_t *actual, json_t *expected)
{
    if (json_is_real(actual) && json_is_integer(expected))
        return json_real_value(actual) == json_number_value(expected);
    if (json_is_array(actual) && json_is_array(expected)) {
        bool equal = json_array_size(actual) == json_array_size(expected);
        for (size_t i = 0; equal && i < json_array_size(actual); i++)
            equal = same(json_array_get(actual, i), json_array_get(expected, i));
        return equal;
    }
    if (json_is_object(actual) && json_is_object(expected)) {
        bool equal = json_object_size(actual) == json_object_size(expected);
        for (void *at = json_object_iter(actual); equal && at;
             at = json_object_iter_next(actual, at))
            equal = same(json_object_iter_value(at),
                         json_object_get(expected, json_object_iter_key(at)));
        return equal;
    }
    return json_equal(actual, expected);
}

void report_mismatch(struct trial *trial, json_t *actual, json_t *expected)
{
    size_t flags = JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY;
    char *actual_text = json_dumps(actual, flags);
    char *expected_text = json_dumps(expected, flags);
    const char *message = trial->error.message;
    trial_fail(trial, "mismatch\n    expected %.1000s\n    got      %.1000s%s%s",
               expected_text ? expected_text : "nothing", actual_text ? actual_text : "nothing",
               *message ? "\n    " : "", message);
    free(actual_text);
    free(expected_text);
}

void compare(struct trial *trial, json_t *actual, json_t *expected)
{
    if (!same(actual, expected))
        report_mismatch(trial, actual, expected);
}
