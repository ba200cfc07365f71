#include "ops/cell/items.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/spec/store.h"
#include "ops/tensor/pad.h"

bool hr_blame_encoding(struct hr_error *error, const struct hr_spec *spec)
{
    hr_blame_feature(error, spec);
    hr_error_append(error, "is not valid protobuf: a number or a length in it is cut or too long");
    return false;
}

static void advance(struct hr_bytes *bytes, size_t size)
{
    bytes->data += size;
    bytes->size -= size;
}

static bool decode_chunk(struct hr_item_scratch *scratch, struct hr_items *items)
{
    size_t size = hr_min(items->run.size, HR_ITEMS_CHUNK);
    while (size && items->run.data[size - 1] >= 0x80)
        size--;
    size_t count = scratch->varints->decode(items->run.data, size, scratch->decoded);
    if (!size || count == SIZE_MAX)
        return false;
    items->ready = (struct hr_bytes){(uint8_t *)scratch->decoded, count * sizeof(int64_t)};
    advance(&items->run, size);
    items->has_run = items->run.size != 0;
    return true;
}

static bool make_ready(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                       struct hr_items *items)
{
    while (!items->ready.size) {
        if (items->strings)
            items->run = *items->strings++;
        else if (!items->has_run &&
                 !(items->later && hr_values_next_run(items->later, &items->run)))
            return false;
        items->has_run = false;
        if (items->type == HR_BYTES) {
            scratch->string = items->run;
            items->ready = (struct hr_bytes){(uint8_t *)&scratch->string, sizeof scratch->string};
        } else if (spec->is_raw || items->type != HR_INT64) {
            items->ready = items->run;
        } else if (items->run.size && !decode_chunk(scratch, items)) {
            return false;
        }
    }
    return true;
}

/* Take up to most items from those that are ready. Returns how many: 0 if they are malformed. */
static size_t take_ready(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                         struct hr_items *items, uint64_t most, const uint8_t **taken)
{
    if (!make_ready(scratch, spec, items))
        return 0;
    size_t item_size = hr_type_size(items->type);
    size_t count = hr_min(most, items->ready.size >> __builtin_ctzll(item_size));
    *taken = items->ready.data;
    advance(&items->ready, count * item_size);
    items->count -= count;
    items->next += (uint32_t)count;
    return count;
}

/* Read up to most items, none of which is null. Returns how many, or 0 with the cause in error. */
static size_t read_ready(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                         struct hr_items *items, uint64_t most, uint8_t *out,
                         struct hr_error *error)
{
    const uint8_t *taken;
    size_t count = take_ready(scratch, spec, items, most, &taken);
    if (!count)
        return hr_blame_encoding(error, spec);
    uint8_t *target = out ? out : (uint8_t *)scratch->discarded;
    size_t fitted = items->is_default ? hr_convert(spec->type, taken, count, spec->type, target)
                                      : hr_store_items(spec, items->type, taken, count, target);
    if (fitted == count)
        return count;
    hr_blame_item(error, spec, items->type, taken + fitted * hr_type_size(items->type));
    return 0;
}

/* The same for one null item, whose place the default takes. */
static size_t read_null(const struct hr_spec *spec, struct hr_items *items, uint8_t *out,
                        struct hr_error *error)
{
    if (!spec->fallback.repeats) {
        hr_blame_feature(error, spec);
        hr_error_append(error, "holds a null as its item %" PRIu32 "; add default=V to '%s'%s",
                        items->next, spec->text,
                        spec->fallback.items ? ", in place of the list" : "");
        return 0;
    }
    if (out)
        memcpy(out, spec->fallback.items, hr_type_size(spec->type));
    advance(&items->ready, hr_type_size(items->type));
    items->count--;
    items->next++;
    return 1;
}

/* How many of the next count items come before a null. */
static uint64_t count_before_null(const struct hr_items *items, uint64_t count)
{
    const uint8_t *flags = items->is_null + items->next;
    uint64_t before = 0;
    while (before < count && !flags[before])
        before++;
    return before;
}

static bool is_one_whole_run_of_int64(const struct hr_spec *spec, const struct hr_items *items,
                                      uint64_t count)
{
    return hr_keeps_int64(spec) && items->has_run && !items->ready.size && count == items->count;
}

bool hr_items_read(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                   struct hr_items *items, uint64_t count, uint8_t *out, struct hr_error *error)
{
    if (out && is_one_whole_run_of_int64(spec, items, count) && !items->later) {
        items->count = 0;
        items->has_run = false;
        return scratch->varints->decode(items->run.data, items->run.size, (int64_t *)out) ==
                   count ||
               hr_blame_encoding(error, spec);
    }
    size_t out_size = hr_type_size(spec->type);
    if (items->repeats) {
        hr_pad_fill(out, out ? count : 0, items->ready.data, out_size);
        return true;
    }
    while (count) {
        uint64_t most = out ? count : hr_min(count, sizeof scratch->discarded / out_size);
        if (items->is_null)
            most = count_before_null(items, most);
        size_t size = most ? read_ready(scratch, spec, items, most, out, error)
                           : read_null(spec, items, out, error);
        if (!size)
            return false;
        count -= size;
        if (out)
            out += size * out_size;
    }
    return true;
}

bool hr_items_skip(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                   struct hr_items *items, uint64_t count, struct hr_error *error)
{
    while (count && !items->repeats) {
        const uint8_t *taken;
        size_t size = take_ready(scratch, spec, items, count, &taken);
        if (!size)
            return hr_blame_encoding(error, spec);
        count -= size;
    }
    return true;
}
