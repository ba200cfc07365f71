/*
 * The field source for a WebDataset sample. Each member is a blob, whose key is its extension. A
 * key such as json.caption that no member has is a field of the JSON member that it starts with.
 */
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "ops/fields/blob.h"
#include "ops/fields/json/keys.h"
#include "ops/fields/json/reader.h"
#include "ops/fields/sample/members.h"

struct feature {
    struct hr_bytes json_extension; /* The start of the key; of size 0 if it names no field. */
    struct hr_bytes blob, json;     /* In the open sample. */
};

struct state {
    struct hr_members members;
    struct hr_json_reader *reader; /* NULL if no key names a field. */
    const uint8_t *opened;         /* The member of this sample that the reader has opened. */
    bool is_valid;                 /* That member is a JSON object. */
    struct feature features[];
};

/* The start of a key or an extension, up to its first part that is "json". Else of size 0. */
static struct hr_bytes json_extension_of(struct hr_bytes key)
{
    for (size_t start = 0, end = 0; end <= key.size; end++) {
        if (end < key.size && key.data[end] != '.')
            continue;
        if (hr_tar_same_extension((struct hr_bytes){key.data + start, end - start}, HR_KEY("json")))
            return (struct hr_bytes){key.data, end};
        start = end + 1;
    }
    return (struct hr_bytes){key.data, 0};
}

static bool is_json_member(struct hr_bytes extension)
{
    return extension.size && extension.size < HR_JSON_KEY_BYTES_MAX &&
           json_extension_of(extension).size == extension.size;
}

static void *create(const struct hr_spec *specs, size_t count)
{
    struct state *state = calloc(1, sizeof *state + count * sizeof *state->features);
    struct hr_json_request *requests = calloc(count, sizeof *requests);
    bool reads_fields = false;
    for (size_t i = 0; state && requests && i < count; i++) {
        struct hr_bytes key = specs[i].key, extension = json_extension_of(key);
        if (!extension.size || extension.size == key.size)
            continue;
        state->features[i].json_extension = extension;
        requests[i] = (struct hr_json_request){hr_json_path_after(key, extension.size), &specs[i]};
        reads_fields = true;
    }
    if (!requests || (reads_fields && !(state->reader = hr_json_reader_create(requests, count)))) {
        free(state);
        state = NULL;
    }
    free(requests);
    return state;
}

static void destroy(void *state)
{
    hr_json_reader_destroy(((struct state *)state)->reader);
    free(state);
}

/* Case does not matter in an extension, but does in the name of a field. */
static bool reads_key(const struct hr_spec *spec, struct hr_bytes key)
{
    if (!hr_tar_same_extension(key, spec->key))
        return false;
    size_t start = json_extension_of(key).size;
    return !start || memcmp(key.data + start, spec->key.data + start, key.size - start) == 0;
}

static bool open_sample(const struct hr_lookup *lookup)
{
    struct state *state = lookup->state;
    state->opened = NULL;
    for (size_t i = 0; i < lookup->spec_count; i++)
        state->features[i].blob = state->features[i].json = (struct hr_bytes){0};
    hr_members_start(&state->members, lookup->record.data, lookup->record.size);
    for (struct hr_bytes name, value; hr_members_next(&state->members, &name, &value);) {
        for (size_t i = 0; i < lookup->spec_count; i++) {
            struct feature *feature = &state->features[i];
            if (hr_tar_same_extension(name, lookup->specs[i].key))
                feature->blob = value;
            else if (name.size && hr_tar_same_extension(name, feature->json_extension))
                feature->json = value;
        }
    }
    return true;
}

static bool is_json_field(const struct feature *feature)
{
    return !feature->blob.data && feature->json.data;
}

static void explain_bad_json(struct hr_bytes text, const struct hr_spec *spec,
                             struct hr_error *error)
{
    (void)spec;
    hr_error_append(error, "is in a member that is ");
    if (hr_json_first_byte(text) == '{')
        hr_json_explain(text, error);
    else
        hr_error_append(error, "no JSON object");
}

static void get_json_field(struct state *state, size_t feature, const struct hr_spec *spec,
                           struct hr_field *field)
{
    struct hr_bytes text = state->features[feature].json;
    if (state->opened != text.data)
        state->is_valid = hr_json_open(state->reader, text);
    state->opened = text.data;
    if (state->is_valid)
        hr_json_get(state->reader, feature, spec, field);
    else
        *field = (struct hr_field){
            .form = HR_FIELD_UNREADABLE, .bytes = text, .explain = explain_bad_json};
}

static void get(const struct hr_lookup *lookup, size_t feature, struct hr_field *field)
{
    struct state *state = lookup->state;
    if (is_json_field(&state->features[feature])) {
        get_json_field(state, feature, &lookup->specs[feature], field);
        return;
    }
    struct hr_bytes blob = state->features[feature].blob;
    hr_blob_field(blob, &lookup->specs[feature], field);
    /* ustar stores a long name in two parts. The next sample will overwrite the joined one. */
    if (blob.data == state->members.first.joined && field->bytes.size)
        field->needs_copy = true;
}

static void copy(const struct hr_lookup *lookup, size_t feature, const struct hr_field *field,
                 uint8_t *out)
{
    const struct state *state = lookup->state;
    if (is_json_field(&state->features[feature]))
        hr_json_copy(state->reader, &lookup->specs[feature], field, out);
    else
        hr_blob_copy(state->features[feature].blob, field, out);
}

/* A JSON member's extension and a dot, which its fields' keys start with. */
struct prefix {
    uint8_t text[HR_JSON_KEY_BYTES_MAX];
    size_t size;
};

static struct hr_bytes text_of_prefix(const void *context, struct hr_bytes path)
{
    (void)path;
    const struct prefix *prefix = context;
    return (struct hr_bytes){prefix->text, prefix->size};
}

static struct hr_json_prefix make_prefix(struct hr_bytes extension, struct prefix *prefix)
{
    for (size_t i = 0; i < extension.size; i++)
        prefix->text[i] = hr_tar_lower(extension.data[i]);
    prefix->text[extension.size] = '.';
    prefix->size = extension.size + 1;
    return (struct hr_json_prefix){text_of_prefix, prefix};
}

/* The members come first, since a message has room for only so many keys. */
static bool list_keys(struct hr_record record, hr_key_visitor *visit, void *context)
{
    struct hr_members members;
    struct hr_bytes name, value;
    for (hr_members_start(&members, record.data, record.size);
         hr_members_next(&members, &name, &value);) {
        if (!visit(context, name, false))
            return false;
    }
    for (hr_members_start(&members, record.data, record.size);
         hr_members_next(&members, &name, &value);) {
        struct prefix prefix;
        if (is_json_member(name) && hr_json_is_object(value) &&
            !hr_json_list_keys(value, make_prefix(name, &prefix), visit, context))
            return false;
    }
    return true;
}

static void append_name(struct hr_record record, struct hr_error *error)
{
    struct hr_members members;
    struct hr_bytes name, key;
    hr_members_start(&members, record.data, record.size);
    if (!hr_members_next(&members, &name, &key))
        return;
    char text[256];
    hr_escape(text, sizeof text, key.data, key.size);
    hr_error_append(error, " (sample \"%s\")", text);
}

static enum hr_status visit_values(struct hr_record record, const struct hr_value_visitor *visitor)
{
    struct hr_feature *features;
    size_t count;
    enum hr_status status = hr_sample_decode(record.data, record.size, &features, &count, NULL);
    for (size_t i = 0; status == HR_OK && i < count; i++)
        status = visitor->tensor(visitor->context, features[i].name, features[i].values, false);
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        struct prefix prefix;
        const struct hr_tensor *value = features[i].values;
        if (!is_json_member(features[i].name))
            continue;
        status = value->type != HR_BYTES
                     ? HR_DAMAGED
                     : hr_json_visit_values(*(const struct hr_bytes *)value->data,
                                            make_prefix(features[i].name, &prefix), visitor);
    }
    hr_features_free(features);
    return status;
}

const struct hr_field_source hr_sample_source = {
    .create = create,
    .destroy = destroy,
    .open = open_sample,
    .get = get,
    .copy = copy,
    .prefetches_end = true,
    .list_keys = list_keys,
    .reads_key = reads_key,
    .append_name = append_name,
    .visit_values = visit_values,
    .content = "samples",
};
