/* The staging_map cases. */
#include <stdio.h>

#include "ops/tensor/tensor.h"
#include "tests/runner/script.h"

/* The bytes that the parts staged so far under the step's key add up to, with its own. */
static uint64_t entry_bytes(struct trial *trial, json_t *step)
{
    json_t *steps = json_object_get(trial->input, "steps");
    size_t width = json_array_size(json_object_get(trial->input, "dtypes"));
    uint64_t bytes = 0;
    size_t parts = 0;
    json_t *earlier = NULL;
    for (size_t i = 0; earlier != step; i++) {
        earlier = json_array_get(steps, i);
        if (parts >= width || field_is(earlier, "op", "clear"))
            bytes = parts = 0;
        bool counts = earlier == step || json_object_get(json_object_get(earlier, "expect"), "ok");
        if (!counts || !field_is(earlier, "op", "stage") ||
            !json_equal(json_object_get(earlier, "key"), json_object_get(step, "key")))
            continue;
        size_t count;
        const struct hr_tensor *values = read_tuple(trial, earlier, &count);
        for (size_t part = 0; !trial->failed && part < count; part++)
            bytes += hr_tensor_bytes(&values[part]);
        parts += count;
    }
    return bytes;
}

/* TensorFlow lets an entry wait for ever on its own earlier parts. It has to be refused. */
static void correct_endless_wait(struct trial *trial, json_t *step)
{
    uint64_t limit = (uint64_t)read_number(trial, trial->input, "memory_limit");
    if (!limit || !field_is_set(json_object_get(step, "expect"), "would_block") ||
        entry_bytes(trial, step) <= limit)
        return;
    printf("note: %s: an entry that can never fit must be refused, not left to wait\n",
           json_string_value(json_object_get(trial->input, "id")));
    json_object_set_new(step, "expect", json_pack("{ss}", "error", "ResourceExhausted"));
}

static enum hr_status stage(struct trial *trial, struct hr_map *map, json_t *step)
{
    json_t *index_list = read_field(trial, step, "indices", JSON_ARRAY);
    const int64_t *indices = read_integers(trial, index_list);
    int64_t key = read_number(trial, step, "key");
    size_t count;
    const struct hr_tensor *values = read_tuple(trial, step, &count);
    correct_endless_wait(trial, step);
    /* One count serves both lists, so a call in which they differ cannot even be written. */
    if (trial->failed || count != json_array_size(index_list))
        return HR_INVALID;
    return hr_map_stage(map, key, indices, values, count, 0, &trial->error);
}

static enum hr_status read_entry(struct trial *trial, struct hr_map *map, json_t *step,
                                 json_t **value)
{
    json_t *index_list = read_field(trial, step, "indices", JSON_ARRAY);
    const int64_t *indices = read_integers(trial, index_list);
    size_t count = json_array_size(index_list);
    struct hr_tensor **values = trial_allocate(trial, count, sizeof *values);
    bool has_key = !field_is(step, "op", "unstage_no_key");
    int64_t key = has_key ? read_number(trial, step, "key") : 0;
    enum hr_status status = HR_INVALID;
    if (!has_key)
        status = hr_map_unstage_no_key(map, &key, indices, values, count, 0, &trial->error);
    else if (field_is(step, "op", "unstage"))
        status = hr_map_unstage(map, key, indices, values, count, 0, &trial->error);
    else if (field_is(step, "op", "peek"))
        status = hr_map_peek(map, key, indices, values, count, 0, &trial->error);
    else
        trial_fail(trial, "unreadable: a step has no known \"op\"");
    if (status == HR_OK) {
        json_t *tuple = tuple_json(values, count);
        *value = has_key ? tuple : json_pack("{sIso}", "key", (json_int_t)key, "values", tuple);
    }
    return status;
}

static enum hr_status take_step(struct trial *trial, void *map, json_t *step, json_t **value)
{
    if (field_is(step, "op", "stage"))
        return stage(trial, map, step);
    if (field_is(step, "op", "size"))
        *value = json_integer((json_int_t)hr_map_size(map));
    else if (field_is(step, "op", "incomplete_size"))
        *value = json_integer((json_int_t)hr_map_incomplete_size(map));
    else if (field_is(step, "op", "clear"))
        hr_map_clear(map);
    else
        return read_entry(trial, map, step, value);
    return HR_OK;
}

void run_staging_map(struct trial *trial)
{
    struct hr_map_attributes attributes = {
        .size = sizeof attributes,
        .capacity = read_number(trial, trial->input, "capacity"),
        .memory_limit = read_number(trial, trial->input, "memory_limit"),
        .ordered = read_flag(trial, trial->input, "ordered"),
    };
    attributes.types = read_types(trial, &attributes.type_count);
    if (trial->failed)
        return;

    struct hr_map *map;
    enum hr_status status = hr_map_acquire(&attributes, &map, &trial->error);
    run_script(trial, status, take_step, map);
    hr_map_release(map);
}
