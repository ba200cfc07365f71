#include "io/input/read_ahead.h"

#define COMPRESSED_SLICE_BYTES (128 * HR_KIB)

/* Chunks grow towards this many records each, and when storage is slow, within these bounds. */
#define CHUNK_RECORDS 32
#define SLOW_CHUNK_BYTES HR_MIB
#define SLOW_CHUNKS_BYTES_IN_ALL (4 * HR_MIB)
#define GROWN_CHUNK_BYTES_MAX (4 * HR_MIB)
#define GROWN_CHUNKS_IN_LIMIT 128

/* A URL is read ahead by at most this multiple of the run so far, so a sample costs little. */
#define RUN_MULTIPLE 8

/* ---- Chunks ---- */

static uint64_t usual_chunk_bytes(const struct hr_input *input)
{
    /* The guess at a compressed shard's size grows with what it has given. */
    uint64_t shard_bytes = input->fetch.shard->size_bytes;
    if (input->codec)
        shard_bytes = hr_max(hr_multiply_saturating(shard_bytes, 4), input->end_offset);
    return hr_min(input->config.chunk_bytes, hr_add_saturating(shard_bytes, HR_PAGE_BYTES));
}

static struct hr_pace pace_of(const struct hr_input *input)
{
    const struct hr_storage *storage = input->fetch.shard->storage;
    struct hr_pace pace = hr_storage_pace(storage, input->config.side_by_side);
    if (!storage->has_latency)
        return pace;
    uint64_t limit_bytes = hr_memory_usage(input->config.memory).limit_bytes;
    while (pace.request_bytes > hr_max(limit_bytes / GROWN_CHUNKS_IN_LIMIT, HR_SLICE_BYTES / 2))
        pace.request_bytes /= 2;
    pace.request_bytes = hr_min(pace.request_bytes, input->fetch.shard->size_bytes + HR_PAGE_BYTES);
    if (!input->fetch.goal_offset)
        pace.ahead_bytes = hr_min(pace.ahead_bytes, input->run_bytes * RUN_MULTIPLE);
    return pace;
}

uint64_t hr_input_bytes_past_end(const struct hr_input *input)
{
    const struct hr_fetch *fetch = &input->fetch;
    if (!hr_fetch_submitted_all(fetch))
        return 0;
    uint64_t ahead_bytes = pace_of(input).ahead_bytes;
    uint64_t held_bytes = fetch->count ? fetch->shard->size_bytes - hr_fetch_offset(fetch) : 0;
    return ahead_bytes - hr_min(ahead_bytes, held_bytes);
}

/* It doubles, so that the pool sees few sizes. */
static uint64_t grown_chunk_bytes(const struct hr_input *input)
{
    uint64_t goal = hr_multiply_saturating(input->wanted_bytes_max, CHUNK_RECORDS);
    if (!input->codec) {
        uint64_t share = SLOW_CHUNKS_BYTES_IN_ALL / input->config.side_by_side;
        goal = hr_max(goal, input->fetch.slow_slices ? hr_min(SLOW_CHUNK_BYTES, share) : 0);
        goal = hr_min(goal, input->fetch.shard->size_bytes);
    }
    uint64_t limit_bytes = hr_memory_usage(input->config.memory).limit_bytes;
    uint64_t most = hr_min(GROWN_CHUNK_BYTES_MAX, limit_bytes / GROWN_CHUNKS_IN_LIMIT);
    uint64_t size = usual_chunk_bytes(input);
    while (size >= input->config.chunk_bytes && size < goal && 2 * size <= most)
        size *= 2;
    return size;
}

/* A grown chunk is a luxury: without room for one, the usual size will do. */
static enum hr_status take_chunk(const struct hr_input *input, enum hr_need need,
                                 uint64_t wanted_bytes, struct hr_chunk *chunk)
{
    struct hr_memory *memory = input->config.memory;
    uint64_t lead_bytes = input->offset % HR_READ_ALIGNMENT;
    uint64_t least = hr_add_saturating(wanted_bytes, lead_bytes + HR_RECORD_SLACK_BYTES);
    uint64_t size = hr_max(least, usual_chunk_bytes(input));
    uint64_t grown = grown_chunk_bytes(input);
    chunk->offset = input->offset - lead_bytes;
    if (grown > size &&
        hr_memory_take(memory, HR_POOL_READ, grown, HR_NEED_AHEAD, &chunk->buffer) == HR_OK)
        return HR_OK;
    return hr_memory_take(memory, HR_POOL_READ, size, need, &chunk->buffer);
}

/* Make the first later chunk that a slice holds, and that will do, the one ahead. */
static void find_chunk_ahead(struct hr_input *input, uint64_t wanted_bytes)
{
    const struct hr_read_slice *slice;
    for (unsigned age = 0; !input->ahead.buffer && (slice = hr_fetch_slice(&input->fetch, age));
         age++) {
        uint64_t lead_bytes = (uint64_t)(slice->read.data - slice->read.buffer->data);
        struct hr_chunk held = {slice->read.buffer, slice->read.offset - lead_bytes};
        if (hr_chunk_end(&held) > hr_chunk_end(&input->chunk) &&
            hr_chunk_covers(&held, input->offset, wanted_bytes)) {
            hr_buffer_retain(held.buffer);
            input->ahead = held;
        }
    }
}

enum hr_status hr_input_make_room(struct hr_input *input, enum hr_need need, uint64_t wanted_bytes)
{
    if (hr_chunk_covers(&input->chunk, input->offset, wanted_bytes))
        return HR_OK;
    input->wanted_bytes_max = hr_max(input->wanted_bytes_max, wanted_bytes);
    uint64_t carried_bytes = input->end_offset - input->offset;
    if (input->fetch.shard->storage->has_latency && !input->codec)
        find_chunk_ahead(input, wanted_bytes);
    struct hr_chunk next = input->ahead;
    if (hr_chunk_covers(&next, input->offset, wanted_bytes)) {
        input->ahead = (struct hr_chunk){0};
    } else {
        enum hr_status status = take_chunk(input, need, wanted_bytes, &next);
        if (status != HR_OK)
            return status;
        if (hr_chunk_end(&input->ahead) <= hr_chunk_end(&next))
            hr_chunk_drop(&input->ahead);
    }
    if (carried_bytes)
        memcpy(hr_chunk_address(&next, input->offset),
               hr_chunk_address(&input->chunk, input->offset), carried_bytes);
    hr_chunk_drop(&input->chunk);
    input->chunk = next;
    return HR_OK;
}

/* ---- Reading ---- */

/* The chunk ahead starts early by the longest record so far, to leave room for the carry. */
static bool take_chunk_ahead(struct hr_input *input)
{
    uint64_t size = grown_chunk_bytes(input);
    uint64_t lead_bytes = hr_min(input->wanted_bytes_max + HR_RECORD_SLACK_BYTES, size / 4);
    lead_bytes = hr_min(hr_round_up(lead_bytes, HR_READ_ALIGNMENT), input->fetch.next_offset);
    input->ahead.offset = input->fetch.next_offset - lead_bytes;
    return hr_memory_take(input->config.memory, HR_POOL_READ, size, HR_NEED_AHEAD,
                          &input->ahead.buffer) == HR_OK;
}

static enum hr_status submit_plain(struct hr_input *input, struct hr_reader *reader)
{
    uint64_t offset = input->fetch.next_offset;
    struct hr_chunk *chunk = offset < hr_chunk_end(&input->chunk) ? &input->chunk : &input->ahead;
    if ((!chunk->buffer && !take_chunk_ahead(input)) || offset >= hr_chunk_end(chunk))
        return HR_LIMIT;
    uint64_t room = hr_chunk_end(chunk) - offset;
    /* A little more than a slice is better read at once than with a sliver after it. */
    if (room > hr_reader_read_bytes(reader, HR_SLICE_BYTES + HR_SLICE_BYTES / 4))
        room = hr_reader_read_bytes(reader, HR_SLICE_BYTES);
    hr_fetch_submit(&input->fetch, reader, chunk->buffer, hr_chunk_address(chunk, offset), room);
    return HR_OK;
}

static enum hr_status submit_compressed(struct hr_input *input, struct hr_reader *reader,
                                        enum hr_need need)
{
    struct hr_fetch *fetch = &input->fetch;
    /* Decoding is slow enough that a few slices hide the storage's delay. */
    if (fetch->count >= HR_FETCH_SLICES / 4)
        return HR_LIMIT;
    struct hr_buffer *buffer;
    size_t size =
        hr_min(hr_reader_read_bytes(reader, COMPRESSED_SLICE_BYTES), input->config.chunk_bytes);
    enum hr_status status = hr_memory_take(input->config.memory, HR_POOL_READ, size,
                                           fetch->count ? HR_NEED_AHEAD : need, &buffer);
    if (status != HR_OK)
        return status;
    hr_fetch_submit(fetch, reader, buffer, buffer->data, buffer->size);
    hr_buffer_release(buffer);
    return HR_OK;
}

/* It is submitted long before its records' sizes are seen, so its lead is generous. */
static enum hr_status submit_remote(struct hr_input *input, struct hr_reader *reader,
                                    enum hr_need need, uint64_t request_bytes)
{
    struct hr_fetch *fetch = &input->fetch;
    uint64_t offset = fetch->next_offset;
    struct hr_chunk *chunk = &input->chunk;
    if (!input->codec && offset < hr_chunk_end(chunk)) {
        hr_fetch_submit(fetch, reader, chunk->buffer, hr_chunk_address(chunk, offset),
                        hr_chunk_end(chunk) - offset);
        return HR_OK;
    }
    struct hr_buffer *buffer;
    if (hr_memory_take(input->config.memory, HR_POOL_READ, request_bytes, HR_NEED_AHEAD, &buffer) !=
        HR_OK)
        return input->codec && !fetch->count ? submit_compressed(input, reader, need) : HR_LIMIT;
    uint64_t lead_bytes =
        hr_clamp(2 * input->wanted_bytes_max, buffer->size / 16, buffer->size / 4);
    lead_bytes = input->codec ? 0 : hr_min(lead_bytes - lead_bytes % HR_READ_ALIGNMENT, offset);
    hr_fetch_submit(fetch, reader, buffer, buffer->data + lead_bytes, buffer->size - lead_bytes);
    hr_buffer_release(buffer);
    return HR_OK;
}

enum hr_status hr_input_keep_reading(struct hr_input *input, struct hr_reader *reader,
                                     enum hr_need need)
{
    struct hr_fetch *fetch = &input->fetch;
    enum hr_status status = HR_OK;
    unsigned before = fetch->count;
    struct hr_pace pace = pace_of(input);
    while (status == HR_OK && hr_fetch_wants_more(fetch, pace.ahead_bytes)) {
        if (fetch->shard->storage->has_latency)
            status = submit_remote(input, reader, need,
                                   hr_reader_read_bytes(reader, pace.request_bytes));
        else if (!input->identified && fetch->count)
            break; /* Where the second slice belongs depends on what the first shows. */
        else if (input->codec)
            status = submit_compressed(input, reader, need);
        else
            status = submit_plain(input, reader);
    }
    if (fetch->count > before)
        hr_fetch_launch(fetch, reader, fetch->count - before);
    return fetch->count ? HR_OK : status;
}
