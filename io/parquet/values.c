#include "io/parquet/values.h"

#include "base/error.h"
#include "io/table/decimal.h"

static bool take_bytes(struct hr_bytes *bytes, uint64_t size, struct hr_bytes *taken)
{
    if (size > bytes->size)
        return false;
    *taken = (struct hr_bytes){bytes->data, size};
    *bytes = (struct hr_bytes){bytes->data + size, bytes->size - size};
    return true;
}

const void *hr_parquet_borrow_values(struct hr_parquet_values *values, uint32_t count)
{
    struct hr_bytes taken;
    return !values->are_indexes && hr_parquet_stores_items(values->leaf) &&
                   take_bytes(&values->plain, (uint64_t)count * values->leaf->width, &taken)
               ? taken.data
               : NULL;
}

static bool take_value(struct hr_parquet_values *values, struct hr_bytes *value)
{
    if (values->leaf->width)
        return take_bytes(&values->plain, values->leaf->width, value);
    return take_bytes(&values->plain, sizeof(uint32_t), value) &&
           take_bytes(&values->plain, hr_load32(value->data), value);
}

/*
 * INT96 is nanoseconds into a Julian day. It becomes microseconds since 1970, which is what Spark
 * had: nanoseconds would not reach past the year 2262. The sum wraps around as Spark's does.
 */
static void convert_timestamp(struct hr_bytes stored, uint8_t *out)
{
    enum { JULIAN_DAY_OF_1970 = 2440588 };
    int64_t days = (int64_t)(int32_t)hr_load32(stored.data + 8) - JULIAN_DAY_OF_1970;
    uint64_t micros =
        (uint64_t)days * 86400000000 + (uint64_t)((int64_t)hr_load64(stored.data) / 1000);
    memcpy(out, &micros, sizeof micros);
}

static enum hr_poll read_plain(const struct hr_table_call *call, struct hr_parquet_values *values,
                               uint32_t count, uint8_t *out)
{
    const struct hr_parquet_leaf *leaf = values->leaf;
    size_t item_bytes = hr_type_size(leaf->item_type);
    const void *items = hr_parquet_borrow_values(values, count);
    if (items)
        memcpy(out, items, count * item_bytes);
    for (uint32_t i = 0; !items && i < count; i++, out += item_bytes) {
        struct hr_bytes value;
        if (hr_parquet_stores_items(leaf) || !take_value(values, &value))
            return hr_table_damage(call, "a page has fewer values than it declares");
        if (leaf->item_type == HR_BYTES)
            memcpy(out, &value, sizeof value);
        else if (!leaf->is_decimal)
            convert_timestamp(value, out);
        else if (!hr_decimal_convert(value, leaf->stored_type >= HR_PARQUET_BYTE_ARRAY, leaf->scale,
                                     out))
            return hr_table_damage(call, "a decimal in this row or near it does not fit %s",
                                   hr_type_name(leaf->item_type));
    }
    return HR_POLL_DONE;
}

/* Move the items at the start of out to their places, from the last on. */
static inline __attribute__((always_inline)) void
spread(uint8_t *out, size_t size, uint32_t present, const uint8_t *is_null, uint32_t count)
{
    while (count > present) {
        if (is_null[--count])
            memset(out + count * size, 0, size);
        else
            memcpy(out + count * size, out + --present * size, size);
    }
}

enum hr_poll hr_parquet_read_values(const struct hr_table_call *call,
                                    struct hr_parquet_values *values, uint32_t count,
                                    const uint8_t *is_null, uint8_t *out)
{
    size_t item_bytes = hr_type_size(values->leaf->item_type);
    uint32_t present = count;
    for (uint32_t i = 0; is_null && i < count; i++)
        present -= is_null[i];
    enum hr_poll step = HR_POLL_DONE;
    if (!values->are_indexes)
        step = read_plain(call, values, present, out);
    else if (!hr_runs_gather(&values->indexes, present, values->dictionary, item_bytes, out))
        step = hr_table_damage(call, "a page's indexes are too few, or lie outside its dictionary");
    if (step != HR_POLL_DONE || !is_null)
        return step;
    if (item_bytes == sizeof(uint64_t))
        spread(out, sizeof(uint64_t), present, is_null, count);
    else if (item_bytes == sizeof(uint32_t))
        spread(out, sizeof(uint32_t), present, is_null, count);
    else
        spread(out, item_bytes, present, is_null, count);
    return HR_POLL_DONE;
}
