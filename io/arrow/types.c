#include "io/arrow/types.h"

#include <stdio.h>

#include "io/arrow/message.h"
#include "io/table/decimal.h"

/* The union Type of Arrow's Schema.fbs. The numbers of fields below come from its tables. */
enum {
    TYPE_NULL = 1,
    TYPE_INT,
    TYPE_FLOAT,
    TYPE_BINARY,
    TYPE_UTF8,
    TYPE_BOOL,
    TYPE_DECIMAL,
    TYPE_DATE,
    TYPE_TIME,
    TYPE_TIMESTAMP,
    TYPE_INTERVAL,
    TYPE_LIST,
    TYPE_STRUCT,
    TYPE_UNION,
    TYPE_FIXED_BINARY,
    TYPE_FIXED_LIST,
    TYPE_MAP,
    TYPE_DURATION,
    TYPE_LARGE_BINARY,
    TYPE_LARGE_UTF8,
    TYPE_LARGE_LIST,
    TYPE_RUN_END,
    TYPE_BINARY_VIEW,
    TYPE_UTF8_VIEW,
    TYPE_LIST_VIEW,
    TYPE_LARGE_LIST_VIEW
};

enum { INT_BITS, INT_IS_SIGNED };
enum { DECIMAL_PRECISION, DECIMAL_SCALE, DECIMAL_BITS };
enum { TIME_UNIT, TIME_BITS, TIME_ZONE = 1 };
enum { ONLY_FIELD };

static bool set(struct hr_arrow_type *type, enum hr_arrow_layout layout, int64_t width,
                enum hr_type item_type)
{
    type->array.layout = layout;
    type->array.width = (uint32_t)width;
    type->buffer_count = hr_arrow_buffer_count(layout);
    type->item_type = item_type;
    return width >= 0;
}

static bool set_unreadable(struct hr_arrow_type *type, const char *what, uint32_t buffer_count)
{
    type->unreadable = what;
    type->buffer_count = buffer_count;
    return true;
}

static bool set_integer(struct hr_arrow_type *type, int64_t bits, bool is_signed)
{
    if (bits != 8 && bits != 16 && bits != 32 && bits != 64)
        return false;
    type->array.is_signed = is_signed;
    int doublings = __builtin_ctzll((uint64_t)bits / 8);
    return set(type, HR_ARROW_NUMBER, bits / 8, (is_signed ? HR_INT8 : HR_UINT8) + doublings);
}

static bool set_decimal(struct hr_arrow_type *type, int64_t bits, int64_t scale)
{
    if (bits != 32 && bits != 64 && bits != 128 && bits != 256)
        return false;
    if (scale < -HR_DECIMAL_DIGITS_MAX || scale > HR_DECIMAL_DIGITS_MAX)
        return set_unreadable(type, "decimals whose scale is beyond 76", 2);
    type->array.scale = (int32_t)scale;
    return set(type, HR_ARROW_DECIMAL, bits / 8, hr_decimal_type(type->array.scale));
}

static bool parse_integer(struct hr_fb_table table, struct hr_arrow_type *type)
{
    int64_t bits = hr_fb_integer(table, INT_BITS, 4, 0);
    bool is_signed = hr_fb_integer(table, INT_IS_SIGNED, 1, 0);
    /* Polars writes these, which Arrow does not define. */
    if (bits == 128)
        return is_signed ? set_decimal(type, bits, 0)
                         : set_unreadable(type, "unsigned integers of 128 bits", 2);
    return set_integer(type, bits, is_signed);
}

static bool parse_float(struct hr_fb_table table, struct hr_arrow_type *type)
{
    int64_t precision = hr_fb_integer(table, ONLY_FIELD, 2, 0);
    return precision >= 0 && precision <= 2 &&
           set(type, HR_ARROW_NUMBER, 2 << precision, HR_FLOAT16 + precision);
}

/* It has types, offsets if it is dense, and before version 5 a bit for each slot. */
static bool parse_union(struct hr_fb_table table, int64_t version, struct hr_arrow_type *type)
{
    bool is_dense = hr_fb_integer(table, ONLY_FIELD, 2, 0);
    return set_unreadable(type, "a union", 1 + is_dense + (version < HR_ARROW_V5));
}

/* As Arrow's C data interface spells the type. */
static void set_format(int64_t code, struct hr_fb_table table, struct hr_arrow_type *type)
{
    char *out = type->format;
    if (code == TYPE_DECIMAL) {
        (void)snprintf(out, sizeof type->format, "d:%d,%d",
                       (int)hr_fb_integer(table, DECIMAL_PRECISION, 4, 0),
                       (int)hr_fb_integer(table, DECIMAL_SCALE, 4, 0));
    } else if (code == TYPE_DATE) {
        (void)stpcpy(out, hr_fb_integer(table, TIME_UNIT, 2, 1) ? "tdm" : "tdD");
    } else if (code == TYPE_TIME || code == TYPE_DURATION) {
        (void)snprintf(out, sizeof type->format, "t%c%c", code == TYPE_TIME ? 't' : 'D',
                       "smun"[hr_fb_integer(table, TIME_UNIT, 2, 1) & 3]);
    } else if (code == TYPE_TIMESTAMP) {
        struct hr_fb_vector zone = hr_fb_vector(table, TIME_ZONE, 1);
        (void)snprintf(out, sizeof type->format, "ts%c:%.*s",
                       "smun"[hr_fb_integer(table, TIME_UNIT, 2, 0) & 3],
                       (int)hr_min(zone.count, sizeof type->format - sizeof "tsu:"),
                       zone.count ? (const char *)zone.data : "");
    }
}

bool hr_arrow_type_parse(int64_t code, struct hr_fb_table table, int64_t version,
                         struct hr_arrow_type *type)
{
    *type = (struct hr_arrow_type){.is_text = code == TYPE_UTF8 || code == TYPE_LARGE_UTF8 ||
                                              code == TYPE_UTF8_VIEW,
                                   .is_map = code == TYPE_MAP};
    set_format(code, table, type);
    switch (code) {
    case TYPE_NULL:
        return set(type, HR_ARROW_NULL, 0, HR_INT32);
    case TYPE_BOOL:
        return set(type, HR_ARROW_BOOL, 0, HR_BOOL);
    case TYPE_INT:
        return parse_integer(table, type);
    case TYPE_FLOAT:
        return parse_float(table, type);
    case TYPE_DECIMAL:
        return set_decimal(type, hr_fb_integer(table, DECIMAL_BITS, 4, 128),
                           hr_fb_integer(table, DECIMAL_SCALE, 4, 0));
    case TYPE_DATE: /* Days, or by default milliseconds. */
        return set_integer(type, hr_fb_integer(table, ONLY_FIELD, 2, 1) ? 64 : 32, true);
    case TYPE_TIME:
        return set_integer(type, hr_fb_integer(table, TIME_BITS, 4, 32), true);
    case TYPE_TIMESTAMP:
    case TYPE_DURATION:
        return set_integer(type, 64, true);
    case TYPE_BINARY:
    case TYPE_UTF8:
        return set(type, HR_ARROW_BINARY, 4, HR_BYTES);
    case TYPE_LARGE_BINARY:
    case TYPE_LARGE_UTF8:
        return set(type, HR_ARROW_BINARY, 8, HR_BYTES);
    case TYPE_BINARY_VIEW:
    case TYPE_UTF8_VIEW:
        return set(type, HR_ARROW_VIEW, 16, HR_BYTES);
    case TYPE_FIXED_BINARY:
        return set(type, HR_ARROW_FIXED_BINARY, hr_fb_integer(table, ONLY_FIELD, 4, 0), HR_BYTES);
    case TYPE_STRUCT:
        return set(type, HR_ARROW_STRUCT, 0, HR_BYTES);
    case TYPE_LIST:
    case TYPE_MAP:
        return set(type, HR_ARROW_LIST, 4, HR_BYTES);
    case TYPE_LARGE_LIST:
        return set(type, HR_ARROW_LIST, 8, HR_BYTES);
    case TYPE_LIST_VIEW:
        return set(type, HR_ARROW_LIST_VIEW, 4, HR_BYTES);
    case TYPE_LARGE_LIST_VIEW:
        return set(type, HR_ARROW_LIST_VIEW, 8, HR_BYTES);
    case TYPE_FIXED_LIST:
        return set(type, HR_ARROW_FIXED_LIST, hr_fb_integer(table, ONLY_FIELD, 4, 0), HR_BYTES);
    case TYPE_INTERVAL:
        return set_unreadable(type, "intervals", 2);
    case TYPE_RUN_END: /* With version 4, Arrow's C++ library gives it a bit for each slot. */
        return set_unreadable(type, "run-end encoded values", version < HR_ARROW_V5);
    case TYPE_UNION:
        return parse_union(table, version, type);
    default:
        return false;
    }
}

bool hr_arrow_index_type_parse(struct hr_fb_table table, struct hr_arrow_type *type)
{
    *type = (struct hr_arrow_type){0};
    bool is_known = table.offset ? set_integer(type, hr_fb_integer(table, INT_BITS, 4, 0),
                                               hr_fb_integer(table, INT_IS_SIGNED, 1, 0))
                                 : set_integer(type, 32, true);
    type->array.layout = HR_ARROW_DICTIONARY;
    return is_known;
}
