/* The stored bytes of a shard, read slice after slice and handed on in order. */
#ifndef HR_IO_INPUT_FETCH_H
#define HR_IO_INPUT_FETCH_H

#include "base/memory.h"
#include "io/read/reader.h"

/* In flight at most, for a file and for a URL. */
#define HR_FETCH_SLICES 16
#define HR_FETCH_REMOTE_SLICES 64

struct hr_read_slice {
    struct hr_read read; /* Its buffer is retained. */
    const uint8_t *data; /* What has not been consumed, once the read is done. */
    size_t size;
};

/* Zeroed and given a shard, it is ready for use. */
struct hr_fetch {
    const struct hr_shard *shard;
    uint64_t next_offset; /* Aligned. */
    size_t lead_bytes;    /* Of the next slice, which come before what is wanted. */
    uint64_t goal_offset; /* Beyond it, only what is asked for is read. 0 is the shard's end. */
    unsigned first;
    unsigned count;
    unsigned slow_slices; /* How many more must come at once before reading ahead stops. */
    struct hr_read_slice slices[HR_FETCH_REMOTE_SLICES];
};

/* Start elsewhere than at 0, before any slice. */
void hr_fetch_seek(struct hr_fetch *fetch, uint64_t offset);

/* Where the oldest slice's unconsumed bytes start in the shard. There must be one. */
uint64_t hr_fetch_offset(const struct hr_fetch *fetch);

/* Whether the last slice has been submitted. Even an empty shard has one, which opens it. */
bool hr_fetch_submitted_all(const struct hr_fetch *fetch);

/*
 * Whether to submit another. One at a time stays in cache, but slow storage needs many, and a URL
 * as many as make up remote_ahead_bytes.
 */
bool hr_fetch_wants_more(const struct hr_fetch *fetch, uint64_t remote_ahead_bytes);

/* The slice with that many before it; NULL if there is none. */
const struct hr_read_slice *hr_fetch_slice(const struct hr_fetch *fetch, unsigned age);

/* Read the next slice into aligned room in a buffer, which it retains. */
void hr_fetch_submit(struct hr_fetch *fetch, struct hr_reader *reader, struct hr_buffer *buffer,
                     uint8_t *data, size_t room);

/* Start the reads just submitted, and learn from them whether storage is slow. */
void hr_fetch_launch(struct hr_fetch *fetch, struct hr_reader *reader, unsigned submitted);

/* The oldest slice if its read is done, else NULL. */
struct hr_read_slice *hr_fetch_arrived(struct hr_fetch *fetch);

/* Use up bytes of the oldest slice, and let it go with the last. */
void hr_fetch_consume(struct hr_fetch *fetch, size_t size);

bool hr_fetch_busy(const struct hr_fetch *fetch);

/* Let every slice go. It must not be busy. */
void hr_fetch_clear(struct hr_fetch *fetch);

#endif
