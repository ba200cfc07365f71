#include "base/nested.h"

#include "base/numbers.h"

/* In a copy the struct comes first, then the items, step_ends, is_null and the strings' bytes. */
static uint64_t items_bytes(const struct hr_nested *nested)
{
    return nested->count * (uint64_t)hr_type_size(nested->type);
}

static uint64_t step_ends_bytes(const struct hr_nested *nested)
{
    return nested->step_ends ? nested->steps * sizeof *nested->step_ends : 0;
}

uint64_t hr_nested_copy_bytes(const struct hr_nested *nested)
{
    uint64_t size = sizeof *nested + hr_round_up(items_bytes(nested), sizeof(uint32_t)) +
                    step_ends_bytes(nested) + (nested->is_null ? nested->count : 0);
    const struct hr_bytes *strings = nested->type == HR_BYTES ? nested->items : NULL;
    for (uint32_t i = 0; strings && i < nested->count; i++)
        size += strings[i].size;
    return size;
}

/* An empty array may be NULL, which memcpy() does not take. */
static uint8_t *append(uint8_t *out, const void *data, uint64_t size)
{
    return size ? mempcpy(out, data, size) : out;
}

const struct hr_nested *hr_nested_copy(const struct hr_nested *nested, void *out)
{
    struct hr_nested *copy = out;
    *copy = *nested;
    uint8_t *items = (uint8_t *)(copy + 1);
    copy->items = items;
    append(items, nested->items, items_bytes(nested));
    uint8_t *next = items + hr_round_up(items_bytes(nested), sizeof(uint32_t));
    if (nested->step_ends) {
        copy->step_ends = (const uint32_t *)next;
        next = append(next, nested->step_ends, step_ends_bytes(nested));
    }
    if (nested->is_null) {
        copy->is_null = next;
        next = append(next, nested->is_null, nested->count);
    }
    for (uint32_t i = 0; nested->type == HR_BYTES && i < nested->count; i++) {
        struct hr_bytes *string = (struct hr_bytes *)items + i;
        uint8_t *start = next;
        next = append(next, string->data, string->size);
        string->data = start;
    }
    return copy;
}
