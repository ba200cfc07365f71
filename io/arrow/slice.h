/*
 * Decoding some rows of a column: a walk down its arrays, which narrows a selection of slots at
 * each and ends at the values. The walk keeps no state, so it starts again after each read, and
 * with fewer rows if they turn out to be large. It fails if and only if one of the rows fails by
 * itself.
 */
#ifndef HR_IO_ARROW_SLICE_H
#define HR_IO_ARROW_SLICE_H

#include "io/arrow/buffers.h"
#include "io/table/vector.h"

/* A dictionary's values. */
struct hr_arrow_entries {
    uint64_t count;
    const uint8_t *items; /* Of the column's type; for strings, a struct hr_arrow_extent in text. */
    const uint8_t *is_null;
    const uint8_t *text;
};

/* The slots of an array that some rows lead to, in the rows' order. */
struct hr_arrow_selection {
    uint32_t count;
    uint64_t low; /* They all lie from low to before high. */
    uint64_t high;
    const uint64_t *slots; /* NULL if they are just those, in order. */
    uint8_t *is_null;      /* NULL, or one for each. */
};

/* One try at decoding some rows. */
struct hr_arrow_slice {
    const struct hr_table_call *call;
    struct hr_arrow_buffers *buffers;
    const struct hr_table_column *column;
    const struct hr_arrow_entries *entries;
    uint64_t bytes_max;    /* That any one array may take, or it gives HR_POLL_MOVED. */
    uint64_t excess_bytes; /* What was asked for then. */
    struct hr_buffer **scratch;
    uint64_t scratch_bytes;
};

/* Memory for the slice's arrays. If scratch has to grow, the result is HR_POLL_MOVED. */
enum hr_poll hr_arrow_slice_take(struct hr_arrow_slice *slice, uint64_t size, void *pointer);

enum hr_poll hr_arrow_slice_get(struct hr_arrow_slice *slice, struct hr_arrow_buffer *buffer,
                                struct hr_arrow_extent wanted, const uint8_t **data);

/* The selection's values from low on, of that array's width, and so many after them. */
enum hr_poll hr_arrow_slice_get_values(struct hr_arrow_slice *slice, struct hr_arrow_level *level,
                                       enum hr_arrow_role role,
                                       const struct hr_arrow_selection *selection, unsigned more,
                                       const uint8_t **data);

/* The selection's bits. That of low is bit low % 8. */
enum hr_poll hr_arrow_slice_get_bits(struct hr_arrow_slice *slice, struct hr_arrow_buffer *buffer,
                                     const struct hr_arrow_selection *selection,
                                     const uint8_t **data);

/* Give the selection an is_null, if it has none. */
enum hr_poll hr_arrow_slice_allow_nulls(struct hr_arrow_slice *slice,
                                        struct hr_arrow_selection *selection);

/* Counted from low. */
static inline uint64_t hr_arrow_slot(const struct hr_arrow_selection *selection, uint32_t index)
{
    return selection->slots ? selection->slots[index] - selection->low : index;
}

static inline bool hr_arrow_is_null(const struct hr_arrow_selection *selection, uint32_t index)
{
    return selection->is_null && selection->is_null[index];
}

static inline bool hr_arrow_bit(const uint8_t *bits, const struct hr_arrow_selection *selection,
                                uint32_t index)
{
    uint64_t bit = selection->low % 8 + hr_arrow_slot(selection, index);
    return bits[bit / 8] >> bit % 8 & 1;
}

/* A negative offset or size comes out above every valid one. */
static inline uint64_t hr_arrow_offset(const uint8_t *offsets, uint64_t slot, uint32_t width)
{
    return width == 4 ? (uint64_t)(int64_t)(int32_t)hr_load32(offsets + 4 * slot)
                      : hr_load64(offsets + 8 * slot);
}

#endif
