#include "tests/runner/values.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/record.h"
#include "ops/tensor/tensor.h"

static const char hex_digits[] = "0123456789abcdef";

struct hr_bytes read_hex(struct trial *trial, json_t *text)
{
    const char *digits = json_string_value(text);
    size_t size = json_string_length(text) / 2;
    uint8_t *bytes = trial_allocate(trial, size + HR_RECORD_SLACK_BYTES, 1);
    if (!digits || json_string_length(text) != 2 * size || strspn(digits, hex_digits) != 2 * size) {
        trial_fail(trial, "unreadable: bytes must be pairs of lower-case hex digits");
        size = 0;
    }
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    return (struct hr_bytes){bytes, size};
}

static int64_t read_integer(struct trial *trial, json_t *item)
{
    if (!json_is_integer(item))
        trial_fail(trial, "unreadable: an item is not an integer");
    return json_integer_value(item);
}

static double read_real(struct trial *trial, json_t *item)
{
    if (json_is_number(item))
        return json_number_value(item);
    const char *text = json_is_string(item) ? json_string_value(item) : "";
    if (strcmp(text, "inf") != 0 && strcmp(text, "-inf") != 0 && strcmp(text, "nan") != 0)
        trial_fail(trial, "unreadable: an item is not a float");
    return strtod(text, NULL);
}

int64_t *read_integers(struct trial *trial, json_t *array)
{
    if (!json_is_array(array))
        trial_fail(trial, "unreadable: a list of integers is absent");
    int64_t *integers = trial_allocate(trial, json_array_size(array), sizeof *integers);
    for (size_t i = 0; i < json_array_size(array); i++)
        integers[i] = read_integer(trial, json_array_get(array, i));
    return integers;
}

static const char *dtype_name(enum hr_type type)
{
    return type == HR_BYTES ? "string" : hr_type_name(type);
}

enum hr_type read_type_name(struct trial *trial, json_t *name)
{
    static const enum hr_type types[] = {HR_BOOL,    HR_UINT8,   HR_INT32, HR_INT64,
                                         HR_FLOAT32, HR_FLOAT64, HR_BYTES};
    for (size_t i = 0; i < HR_COUNT_OF(types); i++) {
        if (json_is_string(name) && strcmp(json_string_value(name), dtype_name(types[i])) == 0)
            return types[i];
    }
    trial_fail(trial, "unreadable: \"dtype\" is absent or unknown");
    return HR_INT64;
}

enum hr_type read_type(struct trial *trial, json_t *object)
{
    return read_type_name(trial, json_object_get(object, "dtype"));
}

static void read_item(struct trial *trial, json_t *item, enum hr_type type, void *out)
{
    if (type == HR_BYTES) {
        *(struct hr_bytes *)out = read_hex(trial, item);
    } else if (type == HR_FLOAT32) {
        *(float *)out = (float)read_real(trial, item);
    } else if (type == HR_FLOAT64) {
        *(double *)out = read_real(trial, item);
    } else if (type == HR_BOOL) {
        if (!json_is_boolean(item))
            trial_fail(trial, "unreadable: an item is not true or false");
        *(bool *)out = json_is_true(item);
    } else {
        int64_t integer = read_integer(trial, item);
        memcpy(out, &integer, hr_type_size(type));
    }
}

struct hr_tensor read_tensor(struct trial *trial, json_t *object)
{
    json_t *shape = read_field(trial, object, "shape", JSON_ARRAY);
    json_t *data = read_field(trial, object, "data", JSON_ARRAY);
    enum hr_type type = read_type(trial, object);
    uint8_t *items = trial_allocate(trial, json_array_size(data), hr_type_size(type));
    for (size_t i = 0; i < json_array_size(data); i++)
        read_item(trial, json_array_get(data, i), type, items + i * hr_type_size(type));

    struct hr_tensor tensor = {type, (uint32_t)json_array_size(shape), read_integers(trial, shape),
                               items};
    if (hr_tensor_items(&tensor) != json_array_size(data))
        trial_fail(trial, "unreadable: a tensor's data does not fill its shape");
    return tensor;
}

json_t *hex_json(struct hr_bytes bytes)
{
    char *digits = malloc(2 * bytes.size + 1);
    for (size_t i = 0; digits && i < bytes.size; i++) {
        digits[2 * i] = hex_digits[bytes.data[i] >> 4];
        digits[2 * i + 1] = hex_digits[bytes.data[i] & 15];
    }
    json_t *text = json_stringn(digits, 2 * bytes.size);
    free(digits);
    return text;
}

static json_t *real_json(double value)
{
    if (isfinite(value))
        return json_real(value);
    return json_string(isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

static json_t *item_json(const struct hr_tensor *tensor, size_t index)
{
    switch (tensor->type) {
    case HR_BOOL:
        return json_boolean(((const bool *)tensor->data)[index]);
    case HR_UINT8:
        return json_integer(((const uint8_t *)tensor->data)[index]);
    case HR_INT32:
        return json_integer(((const int32_t *)tensor->data)[index]);
    case HR_INT64:
        return json_integer(((const int64_t *)tensor->data)[index]);
    case HR_FLOAT32:
        return real_json(((const float *)tensor->data)[index]);
    case HR_FLOAT64:
        return real_json(((const double *)tensor->data)[index]);
    case HR_BYTES:
        return hex_json(((const struct hr_bytes *)tensor->data)[index]);
    default:
        return json_null();
    }
}

json_t *tensor_json(const struct hr_tensor *tensor)
{
    json_t *shape = json_array();
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    json_t *data = json_array();
    for (size_t i = 0, items = hr_tensor_items(tensor); i < items; i++)
        json_array_append_new(data, item_json(tensor, i));
    return json_pack("{sssoso}", "dtype", dtype_name(tensor->type), "shape", shape, "data", data);
}

const char *error_class(enum hr_status status)
{
    if (status == HR_INVALID)
        return "InvalidArgument";
    return status == HR_MISMATCH ? "DataLoss" : "an error of another class";
}
