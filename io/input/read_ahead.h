/* Where an input's bytes go, and how far ahead they are read. Statuses are hr_memory_take()'s. */
#ifndef HR_IO_INPUT_READ_AHEAD_H
#define HR_IO_INPUT_READ_AHEAD_H

#include "base/numbers.h"
#include "io/input/input.h"

/* Small enough to be still in cache when it is checked. */
#define HR_SLICE_BYTES (256 * HR_KIB)

static inline uint64_t hr_chunk_end(const struct hr_chunk *chunk)
{
    return chunk->buffer ? chunk->offset + chunk->buffer->size : 0;
}

static inline uint8_t *hr_chunk_address(const struct hr_chunk *chunk, uint64_t offset)
{
    return chunk->buffer->data + (offset - chunk->offset);
}

/* Whether it has room for these bytes and the slack after them. */
static inline bool hr_chunk_covers(const struct hr_chunk *chunk, uint64_t offset, uint64_t size)
{
    return offset >= chunk->offset &&
           hr_add_saturating(offset + HR_RECORD_SLACK_BYTES, size) <= hr_chunk_end(chunk);
}

static inline void hr_chunk_drop(struct hr_chunk *chunk)
{
    hr_buffer_release(chunk->buffer);
    *chunk = (struct hr_chunk){0};
}

/* Carry the view to a chunk in which it can reach wanted_bytes. */
enum hr_status hr_input_make_room(struct hr_input *input, enum hr_need need, uint64_t wanted_bytes);

/* Fails only if that leaves no slice to work on or wait for. */
enum hr_status hr_input_keep_reading(struct hr_input *input, struct hr_reader *reader,
                                     enum hr_need need);

#endif
