#include "cli/json.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct json_group json_open_object(void)
{
    putchar_unlocked('{');
    return (struct json_group){.closer = '}'};
}

struct json_group json_open_array(void)
{
    putchar_unlocked('[');
    return (struct json_group){.closer = ']'};
}

void json_close(const struct json_group *group)
{
    putchar_unlocked(group->closer);
}

void json_item(struct json_group *array)
{
    if (array->has_items)
        putchar_unlocked(',');
    array->has_items = true;
}

/* The size of the UTF-8 character that starts the bytes, or 0 if they start with none. */
static size_t character_size(const uint8_t *bytes, size_t size)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (bytes[0] < 0x80)
        return 1;
    size_t count = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || count > size)
        return 0;
    uint32_t point = bytes[0] & (0x7fU >> count);
    for (size_t i = 1; i < count; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    bool is_surrogate = point >= 0xd800 && point <= 0xdfff;
    return point >= least[count] && point <= 0x10ffff && !is_surrogate ? count : 0;
}

void json_text(struct hr_bytes text)
{
    putchar_unlocked('"');
    for (size_t i = 0; i < text.size;) {
        uint8_t first = text.data[i];
        size_t size = character_size(text.data + i, text.size - i);
        if (size == 0)
            printf("\\ufffd");
        else if (first == '"' || first == '\\')
            printf("\\%c", first);
        else if (first < 0x20 || first == 0x7f)
            printf("\\u%04x", first);
        else if (first == 0xc2 && text.data[i + 1] < 0xa0)
            printf("\\u%04x", text.data[i + 1]);
        else
            (void)fwrite_unlocked(text.data + i, 1, size, stdout);
        i += size ? size : 1;
    }
    putchar_unlocked('"');
}

static struct hr_bytes bytes_of(const char *text)
{
    return (struct hr_bytes){(const uint8_t *)text, strlen(text)};
}

void json_key_bytes(struct json_group *object, struct hr_bytes name)
{
    json_item(object);
    json_text(name);
    putchar_unlocked(':');
}

void json_key(struct json_group *object, const char *name)
{
    json_key_bytes(object, bytes_of(name));
}

/* Parsers read numbers as doubles, so narrower floats too get the digits of their exact value. */
static void print_real(double value)
{
    if (!isfinite(value)) {
        printf("\"%s\"", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    char text[32];
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    printf("%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

void json_put_number(struct json_group *object, const char *name, uint64_t value)
{
    json_key(object, name);
    printf("%" PRIu64, value);
}

void json_put_real(struct json_group *object, const char *name, double value)
{
    json_key(object, name);
    print_real(value);
}

void json_put_bool(struct json_group *object, const char *name, bool value)
{
    json_key(object, name);
    printf("%s", value ? "true" : "false");
}

void json_put_string(struct json_group *object, const char *name, const char *value)
{
    json_key(object, name);
    if (value)
        json_text(bytes_of(value));
    else
        printf("null");
}

void print_base64(struct hr_bytes bytes)
{
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char text[4096];
    size_t length = 0;
    for (size_t start = 0; start < bytes.size; start += 3) {
        size_t left = bytes.size - start;
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (i < left ? bytes.data[start + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            text[length++] = (char)(i <= left ? letters[bits >> (18 - 6 * i) & 63] : '=');
        if (length == sizeof text || left <= 3) {
            (void)fwrite_unlocked(text, 1, length, stdout);
            length = 0;
        }
    }
}

void json_base64(struct hr_bytes bytes)
{
    putchar_unlocked('"');
    print_base64(bytes);
    putchar_unlocked('"');
}

static double widen_float16(uint16_t bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? ldexp(fraction, -24)
                                       : ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

static void print_item(const struct hr_tensor *tensor, int64_t index)
{
    const void *data = tensor->data;
    switch (tensor->type) {
    case HR_BOOL:
        printf("%s", ((const uint8_t *)data)[index] ? "true" : "false");
        break;
    case HR_INT8:
        printf("%" PRId8, ((const int8_t *)data)[index]);
        break;
    case HR_INT16:
        printf("%" PRId16, ((const int16_t *)data)[index]);
        break;
    case HR_INT32:
        printf("%" PRId32, ((const int32_t *)data)[index]);
        break;
    case HR_INT64:
        printf("%" PRId64, ((const int64_t *)data)[index]);
        break;
    case HR_UINT8:
        printf("%" PRIu8, ((const uint8_t *)data)[index]);
        break;
    case HR_UINT16:
        printf("%" PRIu16, ((const uint16_t *)data)[index]);
        break;
    case HR_UINT32:
        printf("%" PRIu32, ((const uint32_t *)data)[index]);
        break;
    case HR_UINT64:
        printf("%" PRIu64, ((const uint64_t *)data)[index]);
        break;
    case HR_FLOAT16:
        print_real(widen_float16(((const uint16_t *)data)[index]));
        break;
    case HR_FLOAT32:
        print_real(((const float *)data)[index]);
        break;
    case HR_FLOAT64:
        print_real(((const double *)data)[index]);
        break;
    case HR_BYTES:
        json_base64(((const struct hr_bytes *)data)[index]);
        break;
    }
}

/* Print the index-th of the slices that are left when the axes before this one are fixed. */
static void print_slice(const struct hr_tensor *tensor, uint32_t axis, int64_t index)
{
    if (axis == tensor->rank) {
        print_item(tensor, index);
        return;
    }
    struct json_group array = json_open_array();
    for (int64_t i = 0; i < tensor->shape[axis]; i++) {
        json_item(&array);
        print_slice(tensor, axis + 1, index * tensor->shape[axis] + i);
    }
    json_close(&array);
}

void json_tensor(const struct hr_tensor *tensor)
{
    print_slice(tensor, 0, 0);
}

/* Print parts first to end of a level of a ragged column; the values come after the last level. */
static void print_parts(const struct hr_column *column, uint32_t level, int64_t first, int64_t end)
{
    if (level == column->ragged_rank && column->type == HR_BYTES) {
        const uint8_t *buffer = column->values.data;
        json_base64((struct hr_bytes){buffer + first, (size_t)(end - first)});
        return;
    }
    struct json_group array = json_open_array();
    for (int64_t part = first; part < end; part++) {
        json_item(&array);
        if (level == column->ragged_rank) {
            print_slice(&column->values, 1, part);
        } else {
            const int64_t *offsets = column->offsets[level].data;
            print_parts(column, level + 1, offsets[part], offsets[part + 1]);
        }
    }
    json_close(&array);
}

void json_column(const struct hr_column *column)
{
    if (column->ragged_rank == 0)
        json_tensor(&column->values);
    else
        print_parts(column, 0, 0, column->offsets[0].shape[0] - 1);
}
