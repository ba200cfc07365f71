/*
 * A protobuf message starts with its length, so the record is written from its last byte to its
 * first, in a buffer that is surely large enough. Each put_*() returns the new first byte.
 */
#include "ops/fields/example/encode.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/fields/example/example.h"
#include "ops/fields/example/keys.h"

enum {
    FEATURES_FIELD = 1,
    LISTS_FIELD = 2,
    KEY_FIELD = 1,
    VALUE_FIELD = 2,
    ITEM_FIELD = 1,
    DELIMITED = 2,
    VARINT_BYTES_MAX = 10,
    FIELD_BYTES_MAX = 1 + VARINT_BYTES_MAX, /* A tag and a length. */
    RECORD_BYTES_MAX = INT32_MAX,           /* Protobuf's own limit. */
    SHOWN_BYTES_MAX = 200
};

static enum hr_kind kind_of(enum hr_type type)
{
    if (type == HR_BYTES)
        return HR_KIND_BYTES;
    bool is_float = type == HR_FLOAT16 || type == HR_FLOAT32 || type == HR_FLOAT64;
    return is_float ? HR_KIND_FLOAT : HR_KIND_INT64;
}

static uint64_t count_items(const struct hr_tensor *tensor)
{
    uint64_t count = 1;
    for (uint32_t i = 0; i < tensor->rank; i++)
        count = hr_multiply_saturating(count, (uint64_t)tensor->shape[i]);
    return count;
}

static uint64_t load_integer(const struct hr_tensor *tensor, size_t index)
{
    const uint8_t *bytes = tensor->data;
    uint16_t half;
    switch (tensor->type) {
    case HR_BOOL:
        return bytes[index] != 0;
    case HR_INT8:
        return (uint64_t)(int64_t)(int8_t)bytes[index];
    case HR_UINT8:
        return bytes[index];
    case HR_INT16:
    case HR_UINT16:
    case HR_FLOAT16:
        memcpy(&half, bytes + 2 * index, sizeof half);
        return tensor->type == HR_INT16 ? (uint64_t)(int64_t)(int16_t)half : half;
    case HR_INT32:
        return (uint64_t)(int64_t)(int32_t)hr_load32(bytes + 4 * index);
    case HR_UINT32:
        return hr_load32(bytes + 4 * index);
    default:
        return hr_load64(bytes + 8 * index);
    }
}

/* For float16 and float64. */
static double load_real(const struct hr_tensor *tensor, size_t index)
{
    uint64_t bits = load_integer(tensor, index);
    double value;
    if (tensor->type == HR_FLOAT64) {
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    int exponent = (int)(bits >> 10 & 31);
    int fraction = (int)(bits & 1023);
    if (exponent == 31)
        value = fraction ? NAN : INFINITY;
    else
        value = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    return bits >> 15 ? -value : value;
}

/* Returns what is wrong with the items, or NULL. Adds the bytes of strings to *bound. */
static const char *check_items(const struct hr_tensor *tensor, size_t count, uint64_t *bound)
{
    for (size_t i = 0; tensor->type == HR_UINT64 && i < count; i++) {
        if (load_integer(tensor, i) > INT64_MAX)
            return "has a value that does not fit int64";
    }
    for (size_t i = 0; tensor->type == HR_FLOAT64 && i < count; i++) {
        double value = load_real(tensor, i);
        if (isfinite(value) && !isfinite((float)value))
            return "has a value that does not fit float32";
    }
    for (size_t i = 0; tensor->type == HR_BYTES && i < count; i++) {
        const struct hr_bytes *string = (const struct hr_bytes *)tensor->data + i;
        if (string->size && !string->data)
            return "has a string at NULL";
        *bound = hr_add_saturating(*bound, string->size);
    }
    return NULL;
}

static const char *check_tensor(const struct hr_tensor *tensor, uint64_t *bound)
{
    if (!hr_type_size(tensor->type))
        return "has an unknown type";
    for (uint32_t i = 0; i < tensor->rank; i++) {
        if (!tensor->shape || tensor->shape[i] < 0)
            return "has a shape that is missing or negative";
    }
    uint64_t count = count_items(tensor);
    if (count > RECORD_BYTES_MAX)
        return "has more values than an Example can hold";
    if (count && !tensor->data)
        return "has its values at NULL";
    *bound = hr_add_saturating(*bound, (count + 3) * FIELD_BYTES_MAX);
    return check_items(tensor, count, bound);
}

static const char *check_feature(const struct hr_feature *feature, uint64_t *bound)
{
    if (feature->count > 1 && !feature->is_list)
        return "has several tensors, but is not a list";
    if (feature->count && !feature->values)
        return "has its tensors at NULL";
    *bound = hr_add_saturating(*bound, feature->name.size + (uint64_t)3 * FIELD_BYTES_MAX);
    for (size_t i = 0; i < feature->count; i++) {
        const char *fault = check_tensor(&feature->values[i], bound);
        if (fault)
            return fault;
        if (kind_of(feature->values[i].type) != kind_of(feature->values[0].type))
            return "has steps of different kinds";
    }
    return NULL;
}

static enum hr_status fail_feature(const struct hr_feature *feature, const char *fault,
                                   struct hr_error *error)
{
    return hr_fail(error, HR_INVALID, "feature \"%.*s\" %s",
                   (int)hr_min(feature->name.size, SHOWN_BYTES_MAX),
                   feature->name.size ? (const char *)feature->name.data : "", fault);
}

static int compare_features(const void *first, const void *second)
{
    const struct hr_feature *a = first, *b = second;
    return hr_key_compare(a->name, a->is_list, b->name, b->is_list);
}

/* A reader would keep only the last of two features with one name. */
static enum hr_status check_distinct(const struct hr_feature *features, size_t count,
                                     struct hr_error *error)
{
    if (count < 2)
        return HR_OK;
    struct hr_feature *sorted = reallocarray(NULL, count, sizeof *sorted);
    if (!sorted)
        return hr_fail_no_memory(error);
    qsort(memcpy(sorted, features, count * sizeof *sorted), count, sizeof *sorted,
          compare_features);
    enum hr_status status = HR_OK;
    for (size_t i = 1; status == HR_OK && i < count; i++) {
        if (compare_features(&sorted[i - 1], &sorted[i]) == 0)
            status = fail_feature(&sorted[i], "is given twice", error);
    }
    free(sorted);
    return status;
}

static uint8_t *put_bytes(uint8_t *start, const void *bytes, size_t size)
{
    return size ? memcpy(start - size, bytes, size) : start;
}

static uint8_t *put_varint(uint8_t *start, uint64_t value)
{
    start -= (63 - __builtin_clzll(value | 1)) / 7 + 1;
    uint8_t *out = start;
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out = (uint8_t)value;
    return start;
}

/* Make the bytes from start to end the body of a field. */
static uint8_t *put_field(uint8_t *start, const uint8_t *end, unsigned number)
{
    return put_varint(put_varint(start, (uint64_t)(end - start)), number << 3 | DELIMITED);
}

static uint8_t *put_numbers(uint8_t *start, const struct hr_tensor *tensor, size_t count)
{
    if (tensor->type == HR_FLOAT32)
        return put_bytes(start, tensor->data, count * sizeof(float));
    bool is_float = kind_of(tensor->type) == HR_KIND_FLOAT;
    while (count--) {
        if (is_float)
            start = put_bytes(start, &(float){(float)load_real(tensor, count)}, sizeof(float));
        else
            start = put_varint(start, load_integer(tensor, count));
    }
    return start;
}

/* The body of a Feature message. */
static uint8_t *put_values(uint8_t *end, const struct hr_tensor *tensor)
{
    size_t count = count_items(tensor);
    uint8_t *start = end;
    if (tensor->type == HR_BYTES) {
        const struct hr_bytes *strings = tensor->data;
        while (count--)
            start = put_field(put_bytes(start, strings[count].data, strings[count].size), start,
                              ITEM_FIELD);
    } else if (count) {
        start = put_field(put_numbers(start, tensor, count), end, ITEM_FIELD);
    }
    return put_field(start, end, kind_of(tensor->type));
}

static uint8_t *put_entry(uint8_t *end, const struct hr_feature *feature)
{
    uint8_t *start = end;
    for (size_t i = feature->count; i--;) {
        uint8_t *values = put_values(start, &feature->values[i]);
        start = feature->is_list ? put_field(values, start, ITEM_FIELD) : values;
    }
    start = put_field(start, end, VALUE_FIELD);
    start = put_field(put_bytes(start, feature->name.data, feature->name.size), start, KEY_FIELD);
    return put_field(start, end, ITEM_FIELD);
}

static uint8_t *put_map(uint8_t *end, const struct hr_feature *features, size_t count, bool lists)
{
    uint8_t *start = end;
    while (count--) {
        if (features[count].is_list == lists)
            start = put_entry(start, &features[count]);
    }
    return lists && start == end ? end
                                 : put_field(start, end, lists ? LISTS_FIELD : FEATURES_FIELD);
}

static enum hr_status fail_too_large(struct hr_error *error)
{
    return hr_fail(error, HR_LIMIT, "an Example must be under 2 GiB; split it into several");
}

enum hr_status hr_example_encode(const struct hr_feature *features, size_t count,
                                 struct hr_encoded *encoded, struct hr_error *error)
{
    *encoded = (struct hr_encoded){0};
    uint64_t bound = (uint64_t)2 * FIELD_BYTES_MAX;
    for (size_t i = 0; i < count; i++) {
        if (!features || (features[i].name.size && !features[i].name.data))
            return hr_fail(error, HR_INVALID, "feature %zu or its name is at NULL", i);
        const char *fault = check_feature(&features[i], &bound);
        if (fault)
            return fail_feature(&features[i], fault, error);
    }
    if (bound / FIELD_BYTES_MAX > RECORD_BYTES_MAX)
        return fail_too_large(error);
    enum hr_status status = check_distinct(features, count, error);
    if (status != HR_OK)
        return status;

    uint8_t *buffer = malloc(bound);
    if (!buffer)
        return hr_fail_no_memory(error);
    uint8_t *end = buffer + bound;
    uint8_t *start = put_map(put_map(end, features, count, true), features, count, false);
    if (end - start > RECORD_BYTES_MAX) {
        free(buffer);
        return fail_too_large(error);
    }
    *encoded = (struct hr_encoded){{start, (size_t)(end - start)}, buffer};
    return HR_OK;
}
