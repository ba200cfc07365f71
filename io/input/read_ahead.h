/* The inside of an input: which reads it has in flight, and which chunks their bytes go to. */
#ifndef HR_IO_INPUT_READ_AHEAD_H
#define HR_IO_INPUT_READ_AHEAD_H

#include "base/numbers.h"
#include "base/record.h"
#include "io/input/input.h"

/* What one step reads or decompresses: little enough to be still in cache when it is checked. */
#define HR_INPUT_STEP_BYTES (256 * HR_KIB)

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

/* The read that has so many before it; NULL if there is none. */
static inline const struct hr_queued_read *hr_read_queue_at(const struct hr_read_queue *queue,
                                                            unsigned age)
{
    return age < queue->count ? &queue->reads[(queue->first + age) % HR_INPUT_READS_MAX] : NULL;
}

static inline void hr_read_queue_drop_oldest(struct hr_read_queue *queue)
{
    hr_buffer_release(queue->reads[queue->first].read.buffer);
    queue->first = (queue->first + 1) % HR_INPUT_READS_MAX;
    queue->count--;
}

/* Where its unconsumed bytes start in the shard. */
static inline uint64_t hr_queued_read_offset(const struct hr_queued_read *queued)
{
    return queued->read.offset + (uint64_t)(queued->data - queued->read.data);
}

/* Carry the bytes at hand to a chunk with room for wanted_bytes. It fails as hr_memory_take(). */
enum hr_status hr_input_make_room(struct hr_input *input, enum hr_need need, uint64_t wanted_bytes);

/* Submit the reads that are due. It fails likewise, but only if no read is left in the queue. */
enum hr_status hr_input_keep_reading(struct hr_input *input, struct hr_reader *reader,
                                     enum hr_need need);

#endif
