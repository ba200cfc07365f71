/*
 * The field source for a line of text. The whole line is a blob under the key "line", and any other
 * key is a field of the JSON object that the line is.
 */
#include <stdlib.h>

#include "base/error.h"
#include "base/tar.h"
#include "ops/fields/blob.h"
#include "ops/fields/json/keys.h"
#include "ops/fields/json/reader.h"

#define ADVICE                                                                                     \
    "; lines are not parsed unless they are JSON objects, so set format=csv if they have "         \
    "columns, "                                                                                    \
    "or ask for no features to get them, or for their one feature, \"line\""

struct state {
    struct hr_json_reader *json; /* NULL if no feature reads a field. */
    bool reads_line;
    bool is_json; /* The open line. */
};

/* Case does not matter, as in a tar sample. */
static bool is_line(struct hr_bytes key)
{
    return hr_tar_same_extension(key, HR_KEY("line"));
}

/* A stored name that is "line" after any dots takes one more dot to make its key. */
static bool is_line_after_dots(struct hr_bytes name)
{
    for (; name.size && *name.data == '.'; name.size--)
        name.data++;
    return is_line(name);
}

static struct hr_bytes prefix_of(const void *context, struct hr_bytes path)
{
    (void)context;
    return is_line_after_dots(path) ? HR_KEY(".") : HR_KEY("");
}

static struct hr_json_request request_of(const struct hr_spec *spec)
{
    if (spec->origin || is_line(spec->key))
        return (struct hr_json_request){0};
    size_t dots = is_line_after_dots(spec->key);
    return (struct hr_json_request){{spec->key.data + dots, spec->key.size - dots}, spec};
}

static void destroy(void *state)
{
    hr_json_reader_destroy(((struct state *)state)->json);
    free(state);
}

static void *create(const struct hr_spec *specs, size_t count)
{
    struct state *state = calloc(1, sizeof *state);
    struct hr_json_request *requests = calloc(count, sizeof *requests);
    bool reads_fields = false;
    for (size_t i = 0; state && requests && i < count; i++) {
        requests[i] = request_of(&specs[i]);
        reads_fields |= requests[i].spec != NULL;
        state->reads_line |= is_line(specs[i].key);
    }
    if (!requests || (reads_fields && !(state->json = hr_json_reader_create(requests, count)))) {
        free(state);
        state = NULL;
    }
    free(requests);
    return state;
}

static struct hr_bytes text_of(struct hr_record record)
{
    return (struct hr_bytes){record.data, record.size};
}

static bool open_line(const struct hr_lookup *lookup)
{
    struct state *state = lookup->state;
    if (!state->json)
        return true;
    struct hr_bytes text = text_of(lookup->record);
    state->is_json = hr_json_open(state->json, text);
    if (state->is_json)
        return true;
    return state->reads_line ? !hr_json_starts_like_object(text) : hr_json_first_byte(text) != '{';
}

static void explain_failure(struct hr_record record, struct hr_error *error)
{
    hr_error_set(error, HR_MISMATCH, "the record is ");
    hr_json_explain(text_of(record), error);
}

static void explain_plain_text(struct hr_bytes bytes, const struct hr_spec *spec,
                               struct hr_error *error)
{
    (void)bytes, (void)spec;
    hr_error_append(error, "is missing: the record does not start with '{'" ADVICE);
}

static void get(const struct hr_lookup *lookup, size_t feature, struct hr_field *field)
{
    const struct state *state = lookup->state;
    const struct hr_spec *spec = &lookup->specs[feature];
    if (is_line(spec->key))
        hr_blob_field(text_of(lookup->record), spec, field);
    else if (state->is_json)
        hr_json_get(state->json, feature, spec, field);
    else if (spec->origin || (state->reads_line && hr_spec_expects_absence(spec)))
        *field = (struct hr_field){.form = HR_FIELD_ABSENT};
    else /* If it were absent, a damaged line or a whole file would be lost without a word. */
        *field = (struct hr_field){.form = HR_FIELD_UNREADABLE, .explain = explain_plain_text};
}

static void copy(const struct hr_lookup *lookup, size_t feature, const struct hr_field *field,
                 uint8_t *out)
{
    const struct state *state = lookup->state;
    const struct hr_spec *spec = &lookup->specs[feature];
    if (is_line(spec->key))
        hr_blob_copy(text_of(lookup->record), field, out);
    else
        hr_json_copy(state->json, spec, field, out);
}

static bool list_keys(struct hr_record record, hr_key_visitor *visit, void *context)
{
    struct hr_bytes text = text_of(record);
    return (hr_json_first_byte(text) != '{' ||
            hr_json_list_keys(text, (struct hr_json_prefix){.of = prefix_of}, visit, context)) &&
           visit(context, HR_KEY("line"), false);
}

static bool reads_key(const struct hr_spec *spec, struct hr_bytes key)
{
    return is_line(key) ? is_line(spec->key) : hr_spec_has_key(spec, key);
}

static const char *advise_on_key(struct hr_record record)
{
    return hr_json_first_byte(text_of(record)) == '{' ? NULL : ADVICE;
}

static enum hr_status visit_values(struct hr_record record, const struct hr_value_visitor *visitor)
{
    return hr_json_visit_values(text_of(record), (struct hr_json_prefix){.of = prefix_of}, visitor);
}

const struct hr_field_source hr_line_source = {
    .create = create,
    .destroy = destroy,
    .open = open_line,
    .get = get,
    .copy = copy,
    .list_keys = list_keys,
    .reads_key = reads_key,
    .advise_on_key = advise_on_key,
    .explain_failure = explain_failure,
    .visit_values = visit_values,
    .content = "lines",
    .is_content_certain = true,
};
