#include "ops/fields/decoded.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/random.h"
#include "ops/fields/chooser.h"
#include "ops/fields/emitted.h"
#include "ops/tensor/tensor.h"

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
    size_t key_count = hr_count_tried_keys(specs, count);
    *fields = (struct hr_fields){.stage = stage,
                                 .keys = calloc(key_count, sizeof *fields->keys),
                                 .key_of_spec = calloc(key_count, sizeof *fields->key_of_spec),
                                 .found = calloc(key_count + 1, sizeof *fields->found)};
    if (!fields->keys || !fields->key_of_spec || !fields->found) {
        hr_fields_destroy(fields);
        return NULL;
    }
    size_t stored = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; !specs[i].origin && k <= specs[i].alternative_count; k++)
            fields->keys[stored++] = hr_spec_key_at(&specs[i], k);
    }
    qsort(fields->keys, stored, sizeof *fields->keys, compare_keys);
    for (size_t i = 0; i < stored; i++) {
        if (i == 0 || compare_keys(&fields->keys[i], &fields->keys[fields->key_count - 1]) != 0)
            fields->keys[fields->key_count++] = fields->keys[i];
    }
    for (size_t i = 0, next = count; i < count; i++) {
        fields->key_of_spec[i] = number_of_key(fields, specs[i].key);
        for (size_t k = 0; k < specs[i].alternative_count; k++)
            fields->key_of_spec[next++] = number_of_key(fields, specs[i].alternatives[k]);
    }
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

static const char *stage_name(const struct hr_fields *fields)
{
    return fields->stage.function ? "the decoder" : "the map";
}

static bool is_running(const struct hr_fields *fields)
{
    return fields && fields->is_running;
}

static bool begin_record(struct hr_fields *fields)
{
    void *piece;
    if (fields->record_count == UINT32_MAX) {
        hr_error_set(&fields->fault, HR_LIMIT, "the map makes 2^32 records of one");
        return false;
    }
    if (hr_arena_take(fields->scratch, sizeof(struct hr_decoded), &piece, &fields->fault) != HR_OK)
        return false;
    struct hr_decoded *decoded = piece;
    *decoded = (struct hr_decoded){.fields = fields, .previous = fields->last};
    fields->last = decoded;
    fields->record_count++;
    fields->link = &decoded->first;
    return true;
}

/* Add a field like that tensor, with no items yet. NULL after a fault. */
static struct hr_emitted *add_field(struct hr_fields *fields, const char *name,
                                    const struct hr_tensor *like, const char *problem)
{
    if (!is_running(fields) || fields->fault.status != HR_OK)
        return NULL;
    if (!name || problem) {
        hr_error_set(&fields->fault, HR_INVALID, "%s's field \"%s\" %s", stage_name(fields),
                     name ? name : "", name ? problem : "has a NULL name");
        return NULL;
    }
    if (!fields->link && !begin_record(fields))
        return NULL;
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
    if (!is_running(fields))
        return hr_fail(error, HR_INVALID,
                       "fields can be added only by a decoder or a map, while it runs");
    return fields->fault.status == HR_OK ? HR_OK : hr_error_copy(error, &fields->fault);
}

/* Returns the field if a feature reads it, so that its items were copied. */
static struct hr_emitted *put(struct hr_fields *fields, const char *name,
                              const struct hr_tensor *value, const char *problem)
{
    struct hr_emitted *field = add_field(fields, name, value, problem);
    if (!field || field->key == fields->key_count || !make_items(fields, &field->tensor))
        return NULL;
    if (value->data) {
        memcpy(field->tensor.data, value->data, hr_tensor_bytes_from(value, 0));
        if (value->type == HR_BYTES)
            keep_strings(fields, &field->tensor);
    }
    return field;
}

enum hr_status hr_fields_put(struct hr_fields *fields, const char *name,
                             const struct hr_tensor *value, struct hr_error *error)
{
    put(fields, name, value, hr_tensor_fault(value));
    return outcome(fields, error);
}

enum hr_status hr_fields_reserve(struct hr_fields *fields, const char *name,
                                 struct hr_tensor *value, struct hr_error *error)
{
    const char *problem = hr_custom_stage_shape_fault(value);
    struct hr_emitted *field = add_field(fields, name, value, problem);
    if (value)
        value->data = field && make_items(fields, &field->tensor) ? field->tensor.data : NULL;
    return outcome(fields, error);
}

/* What is wrong with cutting a sound tensor into steps of those lengths; or NULL. */
static const char *steps_fault(const struct hr_tensor *values, const uint32_t *lengths,
                               size_t count)
{
    if (count && !lengths)
        return "has NULL lengths";
    if (!values->rank || values->rank >= HR_NESTED_DEPTH_MAX)
        return "must have from 1 to 7 axes to be cut into steps";
    if (count > UINT32_MAX || hr_tensor_items(values) > UINT32_MAX)
        return "has 2^32 steps or values, or more";
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += lengths[i];
    return total == (uint64_t)values->shape[0] ? NULL
                                               : "has lengths that do not add up to its first axis";
}

static void cut_into_steps(struct hr_fields *fields, struct hr_emitted *field,
                           const uint32_t *lengths, uint32_t count)
{
    void *piece;
    if (hr_arena_take(fields->scratch, sizeof(struct hr_nested) + count * sizeof *lengths, &piece,
                      &fields->fault) != HR_OK)
        return;
    const struct hr_tensor *values = &field->tensor;
    struct hr_nested *nested = piece;
    uint32_t *ends = (uint32_t *)(nested + 1);
    uint32_t items = (uint32_t)hr_tensor_items(values);
    uint32_t items_per_row = items ? (uint32_t)(items / values->shape[0]) : 0;
    for (uint32_t i = 0, end = 0; i < count; i++)
        ends[i] = end += lengths[i] * items_per_row;
    *nested = (struct hr_nested){values->type, values->rank + 1, items,
                                 count,        values->data,     .step_ends = ends};
    if (values->rank > 1)
        nested->inner_size = (uint32_t)values->shape[values->rank - 1];
    field->steps = nested;
}

enum hr_status hr_fields_put_steps(struct hr_fields *fields, const char *name,
                                   const struct hr_tensor *values, const uint32_t *lengths,
                                   size_t count, struct hr_error *error)
{
    const char *problem = hr_tensor_fault(values);
    struct hr_emitted *field =
        put(fields, name, values, problem ? problem : steps_fault(values, lengths, count));
    if (field)
        cut_into_steps(fields, field, lengths, (uint32_t)count);
    return outcome(fields, error);
}

enum hr_status hr_fields_begin(struct hr_fields *fields, struct hr_error *error)
{
    if (is_running(fields) && fields->fault.status == HR_OK) {
        if (fields->stage.function)
            hr_error_set(&fields->fault, HR_INVALID,
                         "a decoder gives one record; only a map may call hr_fields_begin()");
        else
            begin_record(fields);
    }
    return outcome(fields, error);
}

const char *hr_fields_wanted(const struct hr_fields *fields, size_t index)
{
    return fields && index < fields->key_count ? (const char *)fields->keys[index].data : NULL;
}

/* ---- Running a stage ---- */

static void start(struct hr_fields *fields, struct hr_record record, struct hr_emitted **link)
{
    fields->record = record;
    fields->is_running = true;
    fields->link = link;
    fields->last = NULL;
    fields->record_count = 0;
    fields->fault.status = HR_OK;
    hr_custom_stage_clear(&fields->said);
}

/* *verdict is what the stage returned, and becomes its failure, if it has one. */
static enum hr_status finish(struct hr_fields *fields, enum hr_status *verdict,
                             const char **message, struct hr_error *error)
{
    fields->is_running = false;
    if (fields->fault.status != HR_OK) {
        if (fields->scratch->no_room || fields->strings->no_room)
            return hr_error_copy(error, &fields->fault);
        *verdict = hr_error_copy(&fields->said, &fields->fault);
    }
    if (*verdict == HR_OK)
        return HR_OK;
    *verdict = hr_custom_stage_failure(stage_name(fields), *verdict, &fields->said);
    struct hr_bytes said = {(uint8_t *)fields->said.message, strlen(fields->said.message) + 1};
    enum hr_status status = copy_bytes(fields->scratch, &said, error);
    *message = (const char *)said.data;
    return status;
}

enum hr_status hr_fields_decode(struct hr_fields *fields, struct hr_record record, uint64_t seed,
                                struct hr_decoded *decoded, struct hr_error *error)
{
    *decoded = (struct hr_decoded){.fields = fields};
    start(fields, record, &decoded->first);
    decoded->status =
        fields->stage.function(fields->stage.context, (struct hr_bytes){record.data, record.size},
                               &(struct hr_random){seed}, fields, &fields->said);
    return finish(fields, &decoded->status, &decoded->message, error);
}

static void list_records(struct hr_fields *fields, struct hr_mapped *mapped)
{
    void *piece;
    uint32_t count = fields->record_count;
    if (hr_arena_take(fields->scratch, count * sizeof(struct hr_record), &piece, &fields->fault) !=
        HR_OK)
        return;
    struct hr_record *records = piece;
    mapped->records = records;
    mapped->count = count;
    for (const struct hr_decoded *decoded = fields->last; decoded; decoded = decoded->previous)
        records[--count] = hr_decoded_record(decoded);
}

enum hr_status hr_fields_map(struct hr_fields *fields, const struct hr_map_stage *map,
                             struct hr_record stored, const struct hr_record_info *info,
                             struct hr_random *random, struct hr_mapped *mapped,
                             struct hr_error *error)
{
    start(fields, stored, NULL);
    *mapped = (struct hr_mapped){
        .status = map->function(map->context, info, random, fields, &fields->said)};
    if (mapped->status == HR_OK && fields->fault.status == HR_OK)
        list_records(fields, mapped);
    return finish(fields, &mapped->status, &mapped->message, error);
}
