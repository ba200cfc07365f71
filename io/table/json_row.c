#include "io/table/json_row.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"

/* As in -2.2250738585072014e-308. No integer is longer. */
enum { NUMBER_BYTES_MAX = 24 };

/* A line that is being written or, with no out, only measured. */
struct line {
    uint8_t *out;
    uint64_t size;
};

static void put_bytes(struct line *line, const void *bytes, size_t size)
{
    if (line->out && size > 0)
        memcpy(line->out + line->size, bytes, size);
    line->size += size;
}

static void put(struct line *line, const char *text)
{
    put_bytes(line, text, strlen(text));
}

/* ---- Strings ---- */

static void put_escape(struct line *line, uint8_t point)
{
    static const char plain[] = "\"\\\n\r\t", letters[] = "\"\\nrt", hex[] = "0123456789abcdef";
    const char *found = memchr(plain, point, sizeof plain - 1);
    if (found)
        put_bytes(line, (char[]){'\\', letters[found - plain]}, 2);
    else
        put_bytes(line, (char[]){'\\', 'u', '0', '0', hex[point >> 4], hex[point & 15]}, 6);
}

/*
 * Every control character is escaped, since the line may be shown on a terminal. Bytes that are not
 * UTF-8, which only a name can have here, become U+FFFD.
 */
static void put_text(struct line *line, struct hr_bytes text)
{
    put(line, "\"");
    size_t copied = 0;
    for (size_t at = 0; at < text.size;) {
        uint8_t first = text.data[at];
        size_t size = hr_utf8_character_bytes(text.data + at, text.size - at);
        bool is_control = first < 0x20 || first == 0x7f ||
                          (first == 0xc2 && size == 2 && text.data[at + 1] < 0xa0);
        if (size > 0 && !is_control && first != '"' && first != '\\') {
            at += size;
            continue;
        }
        put_bytes(line, text.data + copied, at - copied);
        if (size == 0)
            put(line, "\\ufffd");
        else
            put_escape(line, text.data[at + size - 1]);
        at += hr_max(size, 1);
        copied = at;
    }
    if (copied < text.size)
        put_bytes(line, text.data + copied, text.size - copied);
    put(line, "\"");
}

static void put_base64(struct line *line, struct hr_bytes bytes)
{
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    put(line, "\"");
    for (size_t start = 0; line->out && start < bytes.size; start += 3) {
        uint8_t *out = line->out + line->size + start / 3 * 4;
        size_t left = bytes.size - start;
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (i < left ? bytes.data[start + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            out[i] = (uint8_t)(i <= left ? letters[bits >> (18 - 6 * i) & 63] : '=');
    }
    line->size += hr_divide_up(bytes.size, 3) * 4;
    put(line, "\"");
}

/* ---- Numbers ---- */

static void put_unsigned(struct line *line, uint64_t value)
{
    char text[NUMBER_BYTES_MAX];
    size_t start = sizeof text;
    do {
        text[--start] = (char)('0' + value % 10);
        value /= 10;
    } while (value > 0);
    put_bytes(line, text + start, sizeof text - start);
}

static void put_signed(struct line *line, int64_t value)
{
    if (value < 0)
        put(line, "-");
    put_unsigned(line, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

struct decimal {
    char digits[DBL_DECIMAL_DIG];
    int count;
    int exponent; /* The power of ten of the first digit. */
};

/* Of a finite number above zero. */
static struct decimal decimal_by_trial(double value)
{
    /* Both calls go by the host's locale, whose decimal point is then left behind. */
    char text[64];
    for (int digits = value < DBL_MIN ? 1 : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(text, sizeof text, "%.*e", digits - 1, value);
        if (strtod(text, NULL) == value)
            break;
    }
    const char *mark = strrchr(text, 'e');
    struct decimal decimal = {.exponent = (int)strtol(mark + 1, NULL, 10)};
    for (const char *at = text; at < mark && decimal.count < DBL_DECIMAL_DIG; at++) {
        if (*at >= '0' && *at <= '9')
            decimal.digits[decimal.count++] = *at;
    }
    while (decimal.count > 1 && decimal.digits[decimal.count - 1] == '0')
        decimal.count--;
    return decimal;
}

/*
 * The same, far faster, for a number of at least 2^-69 that is not whole. Its
 * fraction is exact in 128 bits, and gives digits until the rest is less than half the way to the
 * next double (Steele and White's method).
 */
static struct decimal decimal_of_fraction(double value)
{
    uint64_t bits = hr_load64(&value);
    uint64_t hidden_bit = (uint64_t)1 << (DBL_MANT_DIG - 1);
    uint64_t mantissa = (bits & (hidden_bit - 1)) | hidden_bit;

    /* The unit is a quarter of the gap above. Below a power of two the gap is half as wide. */
    int point = 1075 + 2 - (int)(bits >> (DBL_MANT_DIG - 1));
    __uint128_t one = (__uint128_t)1 << point;
    __uint128_t rest = ((__uint128_t)mantissa << 2) & (one - 1);
    __uint128_t room_above = 2, room_below = mantissa == hidden_bit ? 1 : 2;

    struct decimal decimal = {0};
    struct line whole = {.out = (uint8_t *)decimal.digits};
    if (value > 1)
        put_unsigned(&whole, (uint64_t)value);
    decimal.count = (int)whole.size;
    decimal.exponent = decimal.count - 1;
    for (bool is_last = false; !is_last && decimal.count < DBL_DECIMAL_DIG;) {
        rest *= 10;
        room_above *= 10;
        room_below *= 10;
        int digit = (int)(rest >> point);
        rest &= one - 1;
        bool may_round_down = rest<room_below, may_round_up = rest + room_above> one;
        bool up_is_nearer = 2 * rest > one || (2 * rest == one && digit % 2 == 1);
        digit += may_round_up && (!may_round_down || up_is_nearer);
        is_last = may_round_down || may_round_up;
        if (digit == 0 && decimal.count == 0)
            decimal.exponent--;
        else
            decimal.digits[decimal.count++] = (char)('0' + digit);
    }
    return decimal;
}

/* As Python lays it out: with a point or an exponent, so that it reads back as a float. */
static void put_decimal(struct line *line, const struct decimal *decimal)
{
    bool has_exponent = decimal->exponent < -4 || decimal->exponent >= 16;
    int whole = has_exponent ? 1 : decimal->exponent + 1;
    int end = has_exponent || decimal->count > whole ? decimal->count : whole + 1;
    for (int i = whole > 0 ? 0 : whole - 1; i < end; i++) {
        if (i == whole)
            put(line, ".");
        put_bytes(line, i >= 0 && i < decimal->count ? &decimal->digits[i] : "0", 1);
    }
    if (has_exponent) {
        put(line, decimal->exponent < 0 ? "e-" : "e+");
        if (abs(decimal->exponent) < 10)
            put(line, "0");
        put_unsigned(line, (uint64_t)abs(decimal->exponent));
    }
}

/* Parsers read numbers as doubles, so narrower floats too get the digits of their exact value. */
static void put_real(struct line *line, double value)
{
    if (!line->out) {
        line->size += NUMBER_BYTES_MAX;
        return;
    }
    if (isnan(value)) {
        put(line, "NaN");
        return;
    }
    if (signbit(value)) {
        put(line, "-");
        value = -value;
    }
    if (isinf(value)) {
        put(line, "Infinity");
    } else if (value < 0x1p53 && value == (double)(uint64_t)value) {
        put_unsigned(line, (uint64_t)value);
        put(line, ".0");
    } else {
        bool is_moderate = value >= 0x1p-69 && value < 0x1p53;
        struct decimal decimal = is_moderate ? decimal_of_fraction(value) : decimal_by_trial(value);
        put_decimal(line, &decimal);
    }
}

static double widen_float16(uint16_t bits)
{
    uint32_t exponent = bits >> 10 & 31;
    uint32_t fraction = bits & 1023;
    double magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? fraction * 0x1p-24
                                       : (fraction + 1024) * 0x1p-25 * (1U << exponent);
    return bits >> 15 ? -magnitude : magnitude;
}

/* ---- Values ---- */

/* One of an array of items, which need not be aligned. */
static void put_item(struct line *line, const struct hr_table_column *column, const void *items,
                     size_t index)
{
    union {
        int8_t int8;
        int16_t int16;
        int32_t int32;
        int64_t int64;
        uint64_t bits;
        float float32;
        double float64;
        struct hr_bytes bytes;
    } item = {.bytes = {NULL, 0}};
    size_t size = hr_type_size(column->type);
    memcpy(&item, (const uint8_t *)items + index * size, size);

    switch (column->type) {
    case HR_BOOL:
        put(line, item.bits ? "true" : "false");
        break;
    case HR_INT8:
        put_signed(line, item.int8);
        break;
    case HR_INT16:
        put_signed(line, item.int16);
        break;
    case HR_INT32:
        put_signed(line, item.int32);
        break;
    case HR_INT64:
        put_signed(line, item.int64);
        break;
    case HR_UINT8:
    case HR_UINT16:
    case HR_UINT32:
    case HR_UINT64:
        put_unsigned(line, item.bits);
        break;
    case HR_FLOAT16:
        put_real(line, widen_float16((uint16_t)item.bits));
        break;
    case HR_FLOAT32:
        put_real(line, item.float32);
        break;
    case HR_FLOAT64:
        put_real(line, item.float64);
        break;
    case HR_BYTES:
        if (column->is_text && !hr_utf8_find_invalid(item.bytes, HR_CPU_PORTABLE))
            put_text(line, item.bytes);
        else
            put_base64(line, item.bytes);
        break;
    }
}

/* Items first to end as an array; or, with an inner_size, as an array of arrays of that size. */
static void put_list(struct line *line, const struct hr_table_column *column,
                     const struct hr_nested *nested, uint32_t first, uint32_t end,
                     uint32_t inner_size)
{
    put(line, "[");
    for (uint32_t i = first; i < end; i += inner_size ? inner_size : 1) {
        if (i > first)
            put(line, ",");
        if (inner_size)
            put_list(line, column, nested, i, i + inner_size, 0);
        else if (nested->is_null && nested->is_null[i])
            put(line, "null");
        else
            put_item(line, column, nested->items, i);
    }
    put(line, "]");
}

static void put_nested(struct line *line, const struct hr_table_column *column,
                       const struct hr_nested *nested)
{
    if (nested->depth == 1) {
        put_list(line, column, nested, 0, nested->count, 0);
        return;
    }
    put(line, "[");
    for (uint32_t step = 0, first = 0; step < nested->steps; first = nested->step_ends[step++]) {
        uint32_t end = nested->step_ends[step];
        bool is_even = nested->depth > 2 && nested->inner_size > 0 &&
                       nested->inner_size != UINT32_MAX && (end - first) % nested->inner_size == 0;
        if (step > 0)
            put(line, ",");
        put_list(line, column, nested, first, end, is_even ? nested->inner_size : 0);
    }
    put(line, "]");
}

static void put_row(struct line *line, const uint8_t *row)
{
    const struct hr_table_layout *layout = hr_table_row_layout(row);
    put(line, "{");
    for (uint32_t i = 0; i < layout->read_count; i++) {
        const struct hr_table_column *column = &layout->columns[layout->read[i]];
        if (i > 0)
            put(line, ",");
        put_text(line, column->name);
        put(line, ":");
        if (hr_table_row_is_null(row, column->null_bit)) {
            put(line, "null");
        } else if (column->depth > 0) {
            put_nested(line, column, hr_table_row_nested(row, column->slot));
        } else if (column->type == HR_BYTES) {
            struct hr_bytes bytes = hr_table_row_span(row, column->slot);
            put_item(line, column, &bytes, 0);
        } else {
            put_item(line, column, row + column->slot, 0);
        }
    }
    put(line, "}");
}

uint64_t hr_json_row_bytes_max(const uint8_t *row)
{
    struct line line = {0};
    put_row(&line, row);
    return line.size;
}

size_t hr_json_row_write(const uint8_t *row, uint8_t *out)
{
    struct line line = {0};
    line.out = out;
    put_row(&line, row);
    return line.size;
}
