/* Arrow's types: how each is stored, and what it is read as. */
#ifndef HR_IO_ARROW_TYPES_H
#define HR_IO_ARROW_TYPES_H

#include "io/arrow/detail.h"
#include "io/arrow/flatbuffer.h"

enum { HR_ARROW_FORMAT_BYTES = 80 };

struct hr_arrow_type {
    struct hr_arrow_array array; /* Its layout, width, scale and sign. */
    uint32_t buffer_count;
    enum hr_type item_type;
    const char *unreadable; /* If set, only buffer_count holds. */
    bool is_text;
    bool is_map;
    char format[HR_ARROW_FORMAT_BYTES]; /* Of a time or a decimal; else empty. */
};

/* code says which table of Schema.fbs it is. False if it is unknown or makes no sense. */
bool hr_arrow_type_parse(int64_t code, struct hr_fb_table table, int64_t version,
                         struct hr_arrow_type *type);

/* The same for a dictionary's indexes, whose table may be absent. */
bool hr_arrow_index_type_parse(struct hr_fb_table table, struct hr_arrow_type *type);

#endif
