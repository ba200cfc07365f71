#include "io/arrow/flatbuffer.h"

#include "base/numbers.h"

/* A vtable starts with its own size and that of its table. */
enum { VTABLE_HEAD_BYTES = 4 };

static bool holds(struct hr_flatbuffer *buffer, uint64_t offset, uint64_t size)
{
    bool fits = offset <= buffer->bytes.size && size <= buffer->bytes.size - offset;
    buffer->is_broken |= !fits;
    return fits;
}

static uint64_t load(struct hr_flatbuffer *buffer, uint64_t offset, size_t size)
{
    uint64_t number = 0;
    if (holds(buffer, offset, size))
        memcpy(&number, buffer->bytes.data + offset, size);
    return number;
}

/* The table that the reference at that offset leads to. */
static struct hr_fb_table follow(struct hr_flatbuffer *buffer, uint64_t reference)
{
    uint64_t offset = reference + load(buffer, reference, 4);
    uint64_t vtable = offset - (uint64_t)(int64_t)(int32_t)load(buffer, offset, 4);
    uint64_t vtable_bytes = load(buffer, vtable, 2);
    buffer->is_broken |= offset == reference || vtable_bytes < VTABLE_HEAD_BYTES;
    if (!holds(buffer, vtable, vtable_bytes) || buffer->is_broken)
        return (struct hr_fb_table){.buffer = buffer};
    struct hr_bytes field_offsets = {buffer->bytes.data + vtable + VTABLE_HEAD_BYTES,
                                     vtable_bytes - VTABLE_HEAD_BYTES};
    return (struct hr_fb_table){buffer, offset, field_offsets};
}

/* 0 if the field is absent. */
static uint64_t find_field(struct hr_fb_table table, size_t field)
{
    uint16_t distance = 0;
    if (field < table.field_offsets.size / sizeof distance)
        memcpy(&distance, table.field_offsets.data + field * sizeof distance, sizeof distance);
    return distance ? table.offset + distance : 0;
}

struct hr_fb_table hr_fb_root(struct hr_flatbuffer *buffer)
{
    return follow(buffer, 0);
}

int64_t hr_fb_integer(struct hr_fb_table table, unsigned field, size_t size, int64_t if_absent)
{
    uint64_t offset = find_field(table, field);
    size_t spare_bits = 64 - 8 * size;
    return offset ? (int64_t)(load(table.buffer, offset, size) << spare_bits) >> spare_bits
                  : if_absent;
}

struct hr_fb_table hr_fb_child(struct hr_fb_table table, unsigned field)
{
    uint64_t offset = find_field(table, field);
    return offset ? follow(table.buffer, offset) : (struct hr_fb_table){.buffer = table.buffer};
}

struct hr_fb_vector hr_fb_vector(struct hr_fb_table table, unsigned field, size_t element_bytes)
{
    struct hr_flatbuffer *buffer = table.buffer;
    struct hr_fb_vector empty = {buffer->bytes.data, 0};
    uint64_t offset = find_field(table, field);
    if (!offset)
        return empty;
    offset += load(buffer, offset, 4);
    uint64_t count = load(buffer, offset, 4);
    if (!holds(buffer, offset + 4, count * element_bytes))
        return empty;
    return (struct hr_fb_vector){buffer->bytes.data + offset + 4, (uint32_t)count};
}

struct hr_fb_table hr_fb_table_at(struct hr_flatbuffer *buffer, struct hr_fb_vector tables,
                                  uint32_t index)
{
    return follow(buffer, (uint64_t)(tables.data - buffer->bytes.data) + 4 * (uint64_t)index);
}
