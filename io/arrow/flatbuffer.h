/*
 * Reading FlatBuffers, in which Arrow's metadata is written. Whatever lies out of bounds is read as
 * absent and marks the buffer as broken, so a caller checks once, after all its reads.
 */
#ifndef HR_IO_ARROW_FLATBUFFER_H
#define HR_IO_ARROW_FLATBUFFER_H

#include <headrace.h>

struct hr_flatbuffer {
    struct hr_bytes bytes;
    bool is_broken;
};

/* An absent table has an offset of 0, and no fields. */
struct hr_fb_table {
    struct hr_flatbuffer *buffer;
    uint64_t offset;
    struct hr_bytes field_offsets; /* 16 bits each. */
};

/* Its elements are all in bounds, and need not be aligned. */
struct hr_fb_vector {
    const uint8_t *data;
    uint32_t count;
};

struct hr_fb_table hr_fb_root(struct hr_flatbuffer *buffer);

/* A signed field of 1 to 8 bytes. Fields are numbered from 0, and a union takes two numbers. */
int64_t hr_fb_integer(struct hr_fb_table table, unsigned field, size_t size, int64_t if_absent);

struct hr_fb_table hr_fb_child(struct hr_fb_table table, unsigned field);

/* A string is a vector of bytes, and a table takes 4 bytes in a vector. */
struct hr_fb_vector hr_fb_vector(struct hr_fb_table table, unsigned field, size_t element_bytes);

struct hr_fb_table hr_fb_table_at(struct hr_flatbuffer *buffer, struct hr_fb_vector tables,
                                  uint32_t index);

#endif
