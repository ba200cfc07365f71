/* hr_example_decode(). The features lie in one allocation with their tensors, shapes and values. */
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/fields/decode_check.h"
#include "ops/fields/example/keys.h"

enum { ALIGNMENT = sizeof(int64_t) };

static void *carve(uint8_t **free_space, size_t size)
{
    void *part = *free_space;
    *free_space += hr_round_up(size, ALIGNMENT);
    return part;
}

/* A step with no kind is an empty tensor of its list's kind. */
static struct hr_tensor decode_values(const struct hr_values *values, enum hr_kind list_kind,
                                      uint8_t **free_space)
{
    enum hr_kind kind = values->kind != HR_KIND_NONE ? values->kind : list_kind;
    enum hr_type type = kind != HR_KIND_NONE ? hr_kind_type(kind) : HR_BYTES;
    int64_t *shape = carve(free_space, sizeof *shape);
    void *items = carve(free_space, values->count * hr_type_size(type));
    *shape = (int64_t)values->count;
    hr_values_read(values, items);
    return (struct hr_tensor){type, 1, shape, items};
}

static struct hr_feature decode_feature(const struct hr_example_key *key, uint8_t **free_space)
{
    struct hr_tensor *tensors = carve(free_space, key->steps * sizeof *tensors);
    enum hr_kind kind = hr_first_kind(key->kinds);
    struct hr_values values;
    size_t count = 0;
    if (key->entry.is_list) {
        for (struct hr_steps steps = hr_steps_start(key->entry.body);
             hr_steps_next(&steps, &values);)
            tensors[count++] = decode_values(&values, kind, free_space);
    } else if (kind != HR_KIND_NONE && hr_entry_values(key->entry.body, &values)) {
        tensors[count++] = decode_values(&values, kind, free_space);
    }
    return (struct hr_feature){key->entry.key, key->entry.is_list, count, tensors};
}

static struct hr_feature *decode_features(const struct hr_example_keys *keys)
{
    size_t step_bytes = sizeof(struct hr_tensor) + sizeof(int64_t) + ALIGNMENT;
    size_t size = (keys->count + 1) * sizeof(struct hr_feature);
    for (size_t i = 0; i < keys->count; i++)
        size += keys->items[i].steps * step_bytes + keys->items[i].value_bytes;
    struct hr_feature *features = malloc(size);
    if (!features)
        return NULL;
    uint8_t *free_space = (uint8_t *)(features + keys->count);
    for (size_t i = 0; i < keys->count; i++)
        features[i] = decode_feature(&keys->items[i], &free_space);
    return features;
}

enum hr_status hr_example_decode(const void *record, size_t size, struct hr_feature **features,
                                 size_t *count, struct hr_error *error)
{
    if (hr_decode_check(record, size, features, count, error) != HR_OK)
        return HR_INVALID;
    struct hr_example_keys keys = {0};
    enum hr_status status = hr_example_keys_read(&keys, record, size);
    *features = status == HR_OK ? decode_features(&keys) : NULL;
    *count = *features ? keys.count : 0;
    free(keys.items);
    if (status == HR_MISMATCH)
        return hr_fail(error, HR_MISMATCH,
                       "the record is neither an Example nor a SequenceExample");
    return *features ? HR_OK : hr_fail_no_memory(error);
}

void hr_features_free(struct hr_feature *features)
{
    free(features);
}
