#include "ops/fields/decoded.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/random.h"
#include "ops/fields/field_source.h"
#include "ops/tensor/tensor.h"

/* One tensor that the decoder emitted. */
struct hr_emitted {
    struct hr_emitted *next;
    struct hr_bytes name;
    size_t key;              /* Its number among the keys that were asked for; else their count. */
    struct hr_tensor tensor; /* It has no data unless the key was asked for. */
    int64_t shape[];
};

struct hr_fields {
    struct hr_decode_stage stage;
    struct hr_bytes *keys; /* Sorted. Where one is repeated, a search always finds the same. */
    size_t key_count;
    size_t *key_of_spec;
    const struct hr_tensor **found; /* By key, and one more for those not asked for. */

    struct hr_arena *scratch, *strings;
    struct hr_record record;
    struct hr_emitted **link; /* Where the next field goes; NULL unless the decoder is running. */
    struct hr_error fault; /* The first failure of a call that the decoder made and may ignore. */
    struct hr_error said;  /* What the decoder itself reports. */
};

static int compare_keys(const void *left, const void *right)
{
    const struct hr_bytes *a = left;
    const struct hr_bytes *b = right;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return memcmp(a->data, b->data, a->size);
}

static size_t number_of_key(const struct hr_fields *fields, struct hr_bytes name)
{
    const struct hr_bytes *key =
        bsearch(&name, fields->keys, fields->key_count, sizeof name, compare_keys);
    return key ? (size_t)(key - fields->keys) : fields->key_count;
}

struct hr_fields *hr_fields_create(const struct hr_spec *specs, size_t count,
                                   struct hr_decode_stage stage)
{
    struct hr_fields *fields = malloc(sizeof *fields);
    if (!fields)
        return NULL;
    *fields = (struct hr_fields){.stage = stage,
                                 .keys = calloc(count, sizeof *fields->keys),
                                 .key_count = count,
                                 .key_of_spec = calloc(count, sizeof *fields->key_of_spec),
                                 .found = calloc(count + 1, sizeof *fields->found)};
    if (!fields->keys || !fields->key_of_spec || !fields->found) {
        hr_fields_destroy(fields);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        fields->keys[i] = specs[i].key;
    qsort(fields->keys, count, sizeof *fields->keys, compare_keys);
    for (size_t i = 0; i < count; i++)
        fields->key_of_spec[i] = number_of_key(fields, specs[i].key);
    return fields;
}

void hr_fields_destroy(struct hr_fields *fields)
{
    if (!fields)
        return;
    free(fields->keys);
    free(fields->key_of_spec);
    free(fields->found);
    free(fields);
}

void hr_fields_aim(struct hr_fields *fields, struct hr_arena *scratch, struct hr_arena *strings)
{
    fields->scratch = scratch;
    fields->strings = strings;
}

static enum hr_status copy_bytes(struct hr_arena *arena, struct hr_bytes *bytes,
                                 struct hr_error *error)
{
    void *copy;
    enum hr_status status = hr_arena_take(arena, bytes->size, &copy, error);
    if (status == HR_OK)
        bytes->data = memcpy(copy, bytes->data, bytes->size);
    return status;
}

static void keep_strings(struct hr_fields *fields, const struct hr_tensor *tensor)
{
    struct hr_record record = fields->record;
    struct hr_bytes *string = tensor->data;
    enum hr_status status = HR_OK;
    for (uint64_t left = hr_tensor_items(tensor); left && status == HR_OK; left--, string++) {
        uint64_t offset = (uintptr_t)string->data - (uintptr_t)record.data;
        if (!string->size)
            string->data = record.data;
        else if (offset > record.size || string->size > record.size - offset)
            status = copy_bytes(fields->strings, string, &fields->fault);
    }
}

/* Add a field like that tensor, with no items yet. NULL after a fault. */
static struct hr_emitted *add_field(struct hr_fields *fields, const char *name,
                                    const struct hr_tensor *like, const char *problem)
{
    if (fields->fault.status != HR_OK)
        return NULL;
    if (!name || problem) {
        hr_error_set(&fields->fault, HR_INVALID, "the decoder's field \"%s\" %s", name ? name : "",
                     name ? problem : "has a NULL name");
        return NULL;
    }
    void *piece;
    size_t size = sizeof(struct hr_emitted) + like->rank * sizeof *like->shape;
    if (hr_arena_take(fields->scratch, size, &piece, &fields->fault) != HR_OK)
        return NULL;
    struct hr_emitted *field = piece;
    *field = (struct hr_emitted){.name = {(const uint8_t *)name, strlen(name)},
                                 .tensor = {like->type, like->rank, field->shape, NULL}};
    for (uint32_t axis = 0; axis < like->rank; axis++)
        field->shape[axis] = like->shape[axis];
    field->key = number_of_key(fields, field->name);
    if (field->key < fields->key_count)
        field->name = fields->keys[field->key];
    else if (copy_bytes(fields->scratch, &field->name, &fields->fault) != HR_OK)
        return NULL;
    *fields->link = field;
    fields->link = &field->next;
    return field;
}

static bool make_items(struct hr_fields *fields, struct hr_tensor *tensor)
{
    return hr_arena_take(fields->scratch, hr_tensor_bytes_from(tensor, 0), &tensor->data,
                         &fields->fault) == HR_OK;
}

static enum hr_status outcome(const struct hr_fields *fields, struct hr_error *error)
{
    if (!fields || !fields->link)
        return hr_fail(error, HR_INVALID, "fields can be added only by a decoder, while it runs");
    return fields->fault.status == HR_OK ? HR_OK : hr_error_copy(error, &fields->fault);
}

enum hr_status hr_fields_put(struct hr_fields *fields, const char *name,
                             const struct hr_tensor *value, struct hr_error *error)
{
    struct hr_emitted *field =
        fields && fields->link ? add_field(fields, name, value, hr_tensor_fault(value)) : NULL;
    if (field && field->key < fields->key_count && make_items(fields, &field->tensor) &&
        value->data) {
        memcpy(field->tensor.data, value->data, hr_tensor_bytes_from(value, 0));
        if (value->type == HR_BYTES)
            keep_strings(fields, &field->tensor);
    }
    return outcome(fields, error);
}

enum hr_status hr_fields_reserve(struct hr_fields *fields, const char *name,
                                 struct hr_tensor *value, struct hr_error *error)
{
    const char *problem = hr_custom_stage_shape_fault(value);
    struct hr_emitted *field =
        fields && fields->link ? add_field(fields, name, value, problem) : NULL;
    if (value)
        value->data = field && make_items(fields, &field->tensor) ? field->tensor.data : NULL;
    return outcome(fields, error);
}

enum hr_status hr_fields_decode(struct hr_fields *fields, struct hr_record record, uint64_t seed,
                                struct hr_decoded *decoded, struct hr_error *error)
{
    *decoded = (struct hr_decoded){.fields = fields};
    fields->record = record;
    fields->link = &decoded->first;
    fields->fault.status = HR_OK;
    hr_custom_stage_clear(&fields->said);
    enum hr_status status =
        fields->stage.function(fields->stage.context, (struct hr_bytes){record.data, record.size},
                               &(struct hr_random){seed}, fields, &fields->said);
    fields->link = NULL;
    if (fields->scratch->no_room || fields->strings->no_room)
        return hr_error_copy(error, &fields->fault);
    if (fields->fault.status != HR_OK)
        status = hr_error_copy(&fields->said, &fields->fault);
    if (status == HR_OK)
        return HR_OK;
    decoded->status = hr_custom_stage_failure("the decoder", status, &fields->said);
    struct hr_bytes message = {(uint8_t *)fields->said.message, strlen(fields->said.message) + 1};
    status = copy_bytes(fields->scratch, &message, error);
    decoded->message = (const char *)message.data;
    return status;
}

/* ---- The field source ---- */

static const struct hr_decoded *decoded_of(struct hr_record record)
{
    return (const struct hr_decoded *)record.data;
}

static bool open_decoded(const struct hr_lookup *lookup)
{
    const struct hr_decoded *decoded = decoded_of(lookup->record);
    struct hr_fields *fields = decoded->fields;
    memset(fields->found, 0, fields->key_count * sizeof *fields->found);
    for (const struct hr_emitted *field = decoded->first; field; field = field->next)
        fields->found[field->key] = &field->tensor;
    return decoded->status == HR_OK;
}

static void get(const struct hr_lookup *lookup, size_t feature, struct hr_field *field)
{
    const struct hr_fields *fields = decoded_of(lookup->record)->fields;
    const struct hr_tensor *tensor = fields->found[fields->key_of_spec[feature]];
    if (!tensor)
        *field = (struct hr_field){.form = HR_FIELD_ABSENT};
    else if (lookup->specs[feature].is_list && !tensor->rank)
        *field = (struct hr_field){.form = HR_FIELD_MISPLACED};
    else
        *field = (struct hr_field){
            .form = HR_FIELD_TENSOR, .kind = hr_kind_for(tensor->type), .tensor = tensor};
}

static bool list_keys(struct hr_record record, hr_key_visitor *visit, void *context)
{
    const struct hr_emitted *field = decoded_of(record)->first;
    while (field && visit(context, field->name, false))
        field = field->next;
    return !field;
}

static void explain_failure(struct hr_record record, struct hr_error *error)
{
    hr_error_set(error, decoded_of(record)->status, "%s", decoded_of(record)->message);
}

const struct hr_field_source hr_decoded_source = {
    .open = open_decoded,
    .get = get,
    .list_keys = list_keys,
    .explain_failure = explain_failure,
};
