/* Stages and reads: the checks and the copies. No lock is held here. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/queues/map.h"
#include "ops/tensor/tensor.h"

/* TensorFlow's charge for a string apart from its bytes, so that a limit means the same here. */
enum { STRING_COST_BYTES = 24 };

static enum hr_status check_call(const struct hr_map *map, const struct hr_map_call *call,
                                 const void *values)
{
    if (!map || !values)
        return hr_fail(call->error, HR_INVALID, "%s is NULL", map ? "values" : "map");
    size_t width = map->components.count;
    if (call->count == 0 || call->count > width)
        return hr_fail(call->error, HR_INVALID,
                       "count is %zu, but must be from 1 to the map's type_count, %zu", call->count,
                       width);
    for (size_t i = 0; call->indices && i < call->count; i++) {
        int64_t index = call->indices[i];
        if (index < 0 || (size_t)index >= width)
            return hr_fail(call->error, HR_INVALID,
                           "indices[%zu] is %" PRId64 ", but the components are 0 to %zu", i, index,
                           width - 1);
        if (i && index <= call->indices[i - 1])
            return hr_fail(call->error, HR_INVALID,
                           "indices must rise, but %" PRId64 " follows %" PRId64, index,
                           call->indices[i - 1]);
    }
    return HR_OK;
}

static uint64_t cost_bytes(const struct hr_tensor *value)
{
    size_t item_cost = value->type == HR_BYTES ? STRING_COST_BYTES : hr_type_size(value->type);
    return hr_add_saturating(hr_multiply_saturating(hr_tensor_items(value), item_cost),
                             hr_tensor_string_bytes(value));
}

static enum hr_status check_stage(const struct hr_map *map, const struct hr_map_call *call,
                                  const struct hr_tensor *values)
{
    enum hr_status status = check_call(map, call, values);
    uint64_t cost = 0;
    for (size_t i = 0; status == HR_OK && i < call->count; i++) {
        status = hr_components_check(&map->components, hr_map_component(call, i), &values[i],
                                     call->error);
        if (status == HR_OK)
            cost = hr_add_saturating(cost, cost_bytes(&values[i]));
    }
    return status == HR_OK ? hr_map_check_fits(map, call, cost) : status;
}

static enum hr_status make_entry(const struct hr_map *map, struct hr_map_call *call,
                                 const struct hr_tensor *values)
{
    struct hr_map_entry *entry =
        calloc(1, sizeof *entry + map->components.count * sizeof *entry->parts);
    if (!entry)
        return hr_fail_no_memory(call->error);
    call->entry = entry;
    entry->key = call->key;
    entry->part_count = call->count;
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < call->count; i++) {
        struct hr_map_part *part = &entry->parts[hr_map_component(call, i)];
        part->cost_bytes = cost_bytes(&values[i]);
        entry->cost_bytes += part->cost_bytes;
        status = hr_tensor_copy(&values[i], &part->value, call->error);
    }
    return status;
}

enum hr_status hr_map_stage(struct hr_map *map, int64_t key, const int64_t *indices,
                            const struct hr_tensor *values, size_t count, uint64_t timeout_ns,
                            struct hr_error *error)
{
    struct hr_map_call call = {
        .action = HR_MAP_STAGE, .key = key, .indices = indices, .count = count, .error = error};
    enum hr_status status = check_stage(map, &call, values);
    if (status != HR_OK)
        return status;
    status = make_entry(map, &call, values);
    if (status == HR_OK)
        status = hr_map_take_turn(map, &call, timeout_ns);
    hr_map_entry_free(call.entry, map->components.count);
    return status;
}

/* Replace the borrowed values with copies. */
static enum hr_status copy_peeked(const struct hr_map_call *call)
{
    for (size_t i = 0; i < call->count; i++) {
        enum hr_status status = hr_tensor_copy(call->values[i], &call->values[i], call->error);
        if (status != HR_OK) {
            hr_free_tensors(call->values, i);
            hr_clear_tensors(call->values, call->count);
            return status;
        }
    }
    return HR_OK;
}

static enum hr_status read_entry(struct hr_map *map, enum hr_map_action action, int64_t *key,
                                 const int64_t *indices, struct hr_tensor **values, size_t count,
                                 uint64_t timeout_ns, struct hr_error *error)
{
    hr_clear_tensors(values, count);
    if (!key)
        return hr_fail(error, HR_INVALID, "key is NULL");
    struct hr_map_call call = {.action = action,
                               .key = action == HR_MAP_UNSTAGE_NO_KEY ? 0 : *key,
                               .indices = indices,
                               .count = count,
                               .values = values,
                               .error = error};
    enum hr_status status = check_call(map, &call, values);
    if (status == HR_OK)
        status = hr_map_take_turn(map, &call, timeout_ns);
    if (status != HR_OK)
        return status;
    if (action == HR_MAP_PEEK) {
        status = copy_peeked(&call);
        hr_map_end_peek(map, &call);
    }
    hr_map_entry_free(call.entry, map->components.count);
    *key = call.key;
    return status;
}

enum hr_status hr_map_peek(struct hr_map *map, int64_t key, const int64_t *indices,
                           struct hr_tensor **values, size_t count, uint64_t timeout_ns,
                           struct hr_error *error)
{
    return read_entry(map, HR_MAP_PEEK, &key, indices, values, count, timeout_ns, error);
}

enum hr_status hr_map_unstage(struct hr_map *map, int64_t key, const int64_t *indices,
                              struct hr_tensor **values, size_t count, uint64_t timeout_ns,
                              struct hr_error *error)
{
    return read_entry(map, HR_MAP_UNSTAGE, &key, indices, values, count, timeout_ns, error);
}

enum hr_status hr_map_unstage_no_key(struct hr_map *map, int64_t *key, const int64_t *indices,
                                     struct hr_tensor **values, size_t count, uint64_t timeout_ns,
                                     struct hr_error *error)
{
    return read_entry(map, HR_MAP_UNSTAGE_NO_KEY, key, indices, values, count, timeout_ns, error);
}
