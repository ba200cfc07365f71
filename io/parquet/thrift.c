#include "io/parquet/thrift.h"

enum { STOP, TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT, UUID };

/* Parquet's own structs lie 8 deep. */
enum { DEPTH_MAX = 32 };

static void refuse(struct hr_thrift *thrift)
{
    if (!thrift->fault)
        thrift->fault = HR_THRIFT_MALFORMED;
}

static bool has(struct hr_thrift *thrift, uint64_t size)
{
    if (!thrift->fault && size > (uint64_t)(thrift->end - thrift->next))
        thrift->fault = HR_THRIFT_CUT;
    return !thrift->fault;
}

static uint8_t take_byte(struct hr_thrift *thrift)
{
    return has(thrift, 1) ? *thrift->next++ : 0;
}

static struct hr_bytes take_bytes(struct hr_thrift *thrift, uint64_t size)
{
    struct hr_bytes bytes = {thrift->next, has(thrift, size) ? size : 0};
    thrift->next += bytes.size;
    return bytes;
}

uint64_t hr_thrift_varint(struct hr_thrift *thrift)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = take_byte(thrift);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return thrift->fault ? 0 : value;
    }
    refuse(thrift);
    return 0;
}

bool hr_thrift_next(struct hr_thrift *thrift, struct hr_thrift_field *field)
{
    uint8_t byte = take_byte(thrift);
    if (byte == STOP)
        return false;
    field->type = byte & 15;
    field->id =
        (int16_t)(byte >> 4 ? field->id + (byte >> 4) : hr_unzigzag(hr_thrift_varint(thrift)));
    return !thrift->fault;
}

int64_t hr_thrift_integer(struct hr_thrift *thrift, struct hr_thrift_field field)
{
    if (field.type == TRUE || field.type == FALSE)
        return field.type == TRUE;
    if (field.type == BYTE)
        return (int8_t)take_byte(thrift);
    if (field.type < I16 || field.type > I64)
        refuse(thrift);
    return hr_unzigzag(hr_thrift_varint(thrift));
}

struct hr_bytes hr_thrift_bytes(struct hr_thrift *thrift, struct hr_thrift_field field)
{
    if (field.type != BINARY)
        refuse(thrift);
    return take_bytes(thrift, hr_thrift_varint(thrift));
}

struct hr_thrift_field hr_thrift_enter(struct hr_thrift *thrift, struct hr_thrift_field field)
{
    if (field.type != STRUCT)
        refuse(thrift);
    return (struct hr_thrift_field){0};
}

/* Each element takes at least a byte, which bounds the count. */
static uint32_t take_list_head(struct hr_thrift *thrift, uint8_t *type)
{
    uint8_t byte = take_byte(thrift);
    uint64_t count = byte >> 4 == 15 ? hr_thrift_varint(thrift) : byte >> 4;
    *type = byte & 15;
    return has(thrift, count) ? (uint32_t)count : 0;
}

uint32_t hr_thrift_structs(struct hr_thrift *thrift, struct hr_thrift_field field)
{
    uint8_t type;
    uint32_t count = take_list_head(thrift, &type);
    if (field.type != LIST || (count && type != STRUCT))
        refuse(thrift);
    return thrift->fault ? 0 : count;
}

/* Outside a struct, a bool takes a byte of its own. */
static uint8_t element_type(unsigned type)
{
    return type == TRUE || type == FALSE ? BYTE : (uint8_t)type;
}

/* NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it. */
static void skip(struct hr_thrift *thrift, uint8_t type, unsigned depth)
{
    uint8_t inner;
    if (type == STOP || type > UUID || depth > DEPTH_MAX) {
        refuse(thrift);
    } else if (type == STRUCT) {
        for (struct hr_thrift_field field = {0}; hr_thrift_next(thrift, &field);)
            skip(thrift, field.type, depth + 1);
    } else if (type == LIST || type == SET) {
        for (uint32_t left = take_list_head(thrift, &inner); left && !thrift->fault; left--)
            skip(thrift, element_type(inner), depth + 1);
    } else if (type == MAP) {
        uint64_t left = hr_thrift_varint(thrift);
        for (inner = left ? take_byte(thrift) : 0; left && !thrift->fault; left--) {
            skip(thrift, element_type(inner >> 4), depth + 1);
            skip(thrift, element_type(inner & 15), depth + 1);
        }
    } else if (type == BINARY) {
        take_bytes(thrift, hr_thrift_varint(thrift));
    } else if (type == DOUBLE || type == UUID) {
        take_bytes(thrift, type == DOUBLE ? 8 : 16);
    } else {
        hr_thrift_integer(thrift, (struct hr_thrift_field){.type = type});
    }
}

void hr_thrift_skip(struct hr_thrift *thrift, struct hr_thrift_field field)
{
    skip(thrift, field.type, 0);
}
