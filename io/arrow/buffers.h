/*
 * The buffers of one column in one batch. Compressed ones and small ones are held whole, and the
 * others are fetched a range at a time.
 */
#ifndef HR_IO_ARROW_BUFFERS_H
#define HR_IO_ARROW_BUFFERS_H

#include "io/arrow/detail.h"
#include "io/arrow/message.h"

/* One of an array's buffers. Those that views point into count as one, and are its parts. */
struct hr_arrow_buffer {
    uint32_t first_part; /* Among the batch's buffers. */
    uint32_t part_count;
    struct hr_arrow_extent stored; /* In the shard, from its first part to its last. */
    uint64_t size;                 /* Decompressed. */
    const uint8_t *whole;          /* NULL unless all of it is in memory. */
    uint64_t fetched_bytes;
    struct hr_fetch fetch;
    struct hr_buffer *decompressed; /* An extent for each part, and then the parts. */
};

/* An array, as this batch has it. */
struct hr_arrow_level {
    const struct hr_arrow_array *array;
    uint64_t length;
    bool has_nulls;
    struct hr_arrow_buffer buffers[HR_ARROW_ROLE_COUNT];
};

/* Zeroed, it is closed. It must be given the same arrays until it is closed again. */
struct hr_arrow_buffers {
    struct hr_arrow_batch batch;
    struct hr_arrow_level *levels;
    uint32_t level_count;
    struct hr_buffer *home;
    uint64_t stored_bytes;
    uint64_t decoded_bytes;
    struct hr_arrow_extent span; /* In the shard, from the first buffer to the last. */
    struct hr_fetch span_fetch;
};

/* Turn to a batch, whose metadata is borrowed. It reads nothing, and must not be busy. */
enum hr_poll hr_arrow_buffers_locate(struct hr_arrow_buffers *buffers,
                                     const struct hr_table_call *call,
                                     const struct hr_arrow_batch *batch,
                                     const struct hr_arrow_array *arrays, uint32_t count);

/*
 * Then fetch what is to be held whole, and check that each buffer has room for its array. Ask
 * again until it is done.
 */
enum hr_poll hr_arrow_buffers_load(struct hr_arrow_buffers *buffers,
                                   const struct hr_table_call *call);

/* Where a part lies in its buffer. */
struct hr_arrow_extent hr_arrow_buffer_part(const struct hr_arrow_buffers *buffers,
                                            const struct hr_arrow_buffer *buffer, uint32_t part);

/* Bytes that lie within the buffer. They last until the next call for it. */
enum hr_poll hr_arrow_buffer_get(const struct hr_arrow_buffers *buffers,
                                 struct hr_arrow_buffer *buffer, const struct hr_table_call *call,
                                 struct hr_arrow_extent wanted, const uint8_t **data);

bool hr_arrow_buffers_busy(const struct hr_arrow_buffers *buffers);

void hr_arrow_buffers_close(struct hr_arrow_buffers *buffers);

#endif
