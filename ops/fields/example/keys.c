#include "ops/fields/example/keys.h"

#include <stdlib.h>

#include "base/numbers.h"

int hr_key_compare(struct hr_bytes a, bool a_is_list, struct hr_bytes b, bool b_is_list)
{
    size_t shared = hr_min(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    if (!order)
        order = (a.size > b.size) - (a.size < b.size);
    return order ? order : a_is_list - b_is_list;
}

enum hr_kind hr_first_kind(unsigned kinds)
{
    kinds &= ~(1U << HR_KIND_NONE);
    return kinds ? (enum hr_kind)__builtin_ctz(kinds) : HR_KIND_NONE;
}

static void count_step(struct hr_example_key *key, const struct hr_values *values)
{
    key->kinds |= 1U << values->kind;
    key->steps++;
    key->length_min = hr_min(key->length_min, values->count);
    key->length_max = hr_max(key->length_max, values->count);
    if (values->count)
        key->value_bytes += values->count * hr_type_size(hr_kind_type(values->kind));
}

static bool measure(struct hr_example_key *key)
{
    struct hr_values values;
    if (!key->entry.is_list) {
        if (!hr_entry_values(key->entry.body, &values))
            return false;
        count_step(key, &values);
        return true;
    }
    struct hr_steps steps = hr_steps_start(key->entry.body);
    while (hr_steps_next(&steps, &values))
        count_step(key, &values);
    return !steps.malformed;
}

static int compare_names(const struct hr_example_key *a, const struct hr_example_key *b)
{
    return hr_key_compare(a->entry.key, a->entry.is_list, b->entry.key, b->entry.is_list);
}

/* Of equal names, the one stored last comes first. */
static int compare_keys(const void *first, const void *second)
{
    const struct hr_example_key *a = first, *b = second;
    int order = compare_names(a, b);
    const uint8_t *a_body = a->entry.body.data, *b_body = b->entry.body.data;
    return order ? order : (a_body < b_body) - (a_body > b_body);
}

static void sort_distinct(struct hr_example_keys *keys)
{
    if (keys->count < 2)
        return;
    qsort(keys->items, keys->count, sizeof *keys->items, compare_keys);
    size_t kept = 1;
    for (size_t i = 1; i < keys->count; i++) {
        if (compare_names(&keys->items[kept - 1], &keys->items[i]) != 0)
            keys->items[kept++] = keys->items[i];
    }
    keys->count = kept;
}

/* Drop repeated keys before growing, or a record full of them would take many times its size. */
static bool make_room(struct hr_example_keys *keys)
{
    sort_distinct(keys);
    if (keys->count < keys->capacity / 2)
        return true;
    size_t capacity = hr_max(64, 2 * keys->capacity);
    struct hr_example_key *items = reallocarray(keys->items, capacity, sizeof *items);
    if (!items)
        return false;
    keys->items = items;
    keys->capacity = capacity;
    return true;
}

/* Many other messages parse as an Example with no features, as all their fields are unknown. */
static bool has_only_empty_maps(const uint8_t *record, size_t size)
{
    enum { FEATURES_TAG = 0x0a, LISTS_TAG = 0x12 };
    size_t i = 0;
    while (i + 1 < size && (record[i] == FEATURES_TAG || record[i] == LISTS_TAG) && !record[i + 1])
        i += 2;
    return i == size;
}

enum hr_status hr_example_keys_read(struct hr_example_keys *keys, const void *record, size_t size)
{
    struct hr_entries entries = hr_entries_start(record, size, true);
    for (struct hr_entry entry; hr_entries_next(&entries, &entry);) {
        struct hr_example_key key = {.entry = entry, .length_min = UINT64_MAX};
        if (!measure(&key))
            return HR_MISMATCH;
        if (keys->count == keys->capacity && !make_room(keys))
            return HR_NO_MEMORY;
        keys->items[keys->count++] = key;
    }
    if (entries.malformed || (!keys->count && !has_only_empty_maps(record, size)))
        return HR_MISMATCH;
    sort_distinct(keys);
    return HR_OK;
}
