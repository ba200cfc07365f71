#include "io/input/read_ahead.h"

#define COMPRESSED_READ_BYTES (128 * HR_KIB)

/* Chunks grow towards this many records each, and when storage is slow, within these bounds. */
#define CHUNK_RECORDS 32
#define SLOW_CHUNK_BYTES HR_MIB
#define SLOW_CHUNKS_BYTES_IN_ALL (4 * HR_MIB)
#define GROWN_CHUNK_BYTES_MAX (4 * HR_MIB)
#define GROWN_CHUNKS_IN_LIMIT 128

/* With no goal, read ahead at most this multiple of what was used, so a short look costs little. */
#define STREAK_MULTIPLE 8

/* ---- Chunks ---- */

static uint64_t usual_chunk_bytes(const struct hr_input *input)
{
    /* The guess at a compressed shard's size grows with what it has given. */
    uint64_t shard_bytes = input->shard->size_bytes;
    if (input->codec)
        shard_bytes = hr_max(hr_multiply_saturating(shard_bytes, 4), input->end_offset);
    return hr_min(input->config.chunk_bytes, hr_add_saturating(shard_bytes, HR_PAGE_BYTES));
}

/* Sizes double, so that the pool sees few sizes. */
static uint64_t grown_chunk_bytes(const struct hr_input *input)
{
    uint64_t goal = hr_multiply_saturating(input->wanted_bytes_max, CHUNK_RECORDS);
    if (!input->codec) {
        uint64_t share = SLOW_CHUNKS_BYTES_IN_ALL / input->config.side_by_side;
        goal = hr_max(goal, input->queue.slow_reads ? hr_min(SLOW_CHUNK_BYTES, share) : 0);
        goal = hr_min(goal, input->shard->size_bytes);
    }
    uint64_t limit_bytes = hr_memory_usage(input->config.memory).limit_bytes;
    uint64_t most = hr_min(GROWN_CHUNK_BYTES_MAX, limit_bytes / GROWN_CHUNKS_IN_LIMIT);
    uint64_t size = usual_chunk_bytes(input);
    while (size >= input->config.chunk_bytes && size < goal && 2 * size <= most)
        size *= 2;
    return size;
}

/* A grown chunk only helps speed: without room for one, the usual size will do. */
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

/* Among the chunks of queued reads, take the first that has room for wanted_bytes as the next. */
static void find_chunk_ahead(struct hr_input *input, uint64_t wanted_bytes)
{
    const struct hr_queued_read *queued;
    for (unsigned age = 0; !input->ahead.buffer && (queued = hr_read_queue_at(&input->queue, age));
         age++) {
        uint64_t lead_bytes = (uint64_t)(queued->read.data - queued->read.buffer->data);
        struct hr_chunk held = {queued->read.buffer, queued->read.offset - lead_bytes};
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
    if (input->shard->storage->has_latency && !input->codec)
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

/* ---- How far to read ---- */

static struct hr_pace pace_of(const struct hr_input *input)
{
    const struct hr_storage *storage = input->shard->storage;
    struct hr_pace pace = hr_storage_pace(storage, input->config.side_by_side);
    if (!storage->has_latency)
        return pace;
    uint64_t limit_bytes = hr_memory_usage(input->config.memory).limit_bytes;
    uint64_t most_bytes = limit_bytes / GROWN_CHUNKS_IN_LIMIT;
    if (input->config.is_brief) {
        most_bytes = hr_min(most_bytes, input->queue.next_offset);
        /* A long record still has its requests made side by side. */
        pace.ahead_bytes = input->codec ? 0 : hr_min(pace.ahead_bytes, input->wanted_bytes_max);
    }
    while (pace.request_bytes > hr_max(most_bytes, HR_INPUT_STEP_BYTES / 2))
        pace.request_bytes /= 2;
    pace.request_bytes = hr_min(pace.request_bytes, input->shard->size_bytes + HR_PAGE_BYTES);
    if (!input->goal_offset)
        pace.ahead_bytes = hr_min(pace.ahead_bytes, input->streak_bytes * STREAK_MULTIPLE);
    return pace;
}

/* Even an empty shard gets one read, which opens it. */
static bool has_submitted_all(const struct hr_input *input)
{
    return input->queue.next_offset > 0 && input->queue.next_offset >= input->shard->size_bytes;
}

static bool has_passed_goal(const struct hr_input *input)
{
    return input->goal_offset && input->queue.next_offset >= input->goal_offset;
}

/* The offset of the first stored byte that is not consumed. A read must be queued. */
static uint64_t consumed_offset(const struct hr_input *input)
{
    return hr_queued_read_offset(hr_read_queue_at(&input->queue, 0));
}

/* One read at a time stays in the CPU's cache, but a slow disk needs many, and a server more. */
static bool wants_another_read(const struct hr_input *input, struct hr_pace pace)
{
    const struct hr_read_queue *queue = &input->queue;
    if (has_submitted_all(input))
        return false;
    if (!queue->count || has_passed_goal(input))
        return !queue->count;
    if (!input->shard->storage->has_latency)
        return queue->slow_reads && queue->count < HR_INPUT_FILE_READS;
    return queue->count < HR_INPUT_READS_MAX &&
           queue->next_offset - consumed_offset(input) < pace.ahead_bytes;
}

/* Past the goal, reads start small and double, since little more is likely to be needed. */
static uint64_t next_read_bytes_max(const struct hr_input *input)
{
    uint64_t next = input->queue.next_offset;
    uint64_t goal = input->goal_offset;
    if (!goal)
        return UINT64_MAX;
    return hr_round_up(has_passed_goal(input) ? next - goal + 1 : goal - next, HR_READ_ALIGNMENT);
}

uint64_t hr_input_bytes_past_end(const struct hr_input *input)
{
    if (!has_submitted_all(input))
        return 0;
    uint64_t ahead_bytes = pace_of(input).ahead_bytes;
    uint64_t held_bytes =
        input->queue.count ? input->shard->size_bytes - consumed_offset(input) : 0;
    return ahead_bytes - hr_min(ahead_bytes, held_bytes);
}

bool hr_input_busy(const struct hr_input *input)
{
    for (unsigned age = 0; age < input->queue.count; age++) {
        if (!hr_read_queue_at(&input->queue, age)->read.done)
            return true;
    }
    return false;
}

/* ---- Reading ---- */

/* Read the next stored bytes into aligned room in a buffer, and retain that. */
static void submit(struct hr_input *input, struct hr_reader *reader, struct hr_buffer *buffer,
                   uint8_t *data, size_t room)
{
    struct hr_read_queue *queue = &input->queue;
    struct hr_queued_read *queued =
        &queue->reads[(queue->first + queue->count++) % HR_INPUT_READS_MAX];
    room = hr_min(room, next_read_bytes_max(input));
    size_t size = hr_min(room, input->shard->size_bytes - queue->next_offset);
    *queued = (struct hr_queued_read){
        .read = {.shard = input->shard,
                 .buffer = buffer,
                 .data = data,
                 .offset = queue->next_offset,
                 .size = hr_round_up(hr_max(size, 1), HR_READ_ALIGNMENT)},
        .data = data + queue->lead_bytes,
        .size = size - queue->lead_bytes,
    };
    queue->lead_bytes = 0;
    queue->next_offset += queued->read.size;
    hr_buffer_retain(buffer);
    hr_reader_submit(reader, &queued->read);
}

/* The next chunk starts early by the longest record so far, so a cut record can be carried over. */
static bool take_chunk_ahead(struct hr_input *input)
{
    uint64_t size = grown_chunk_bytes(input);
    uint64_t lead_bytes = hr_min(input->wanted_bytes_max + HR_RECORD_SLACK_BYTES, size / 4);
    lead_bytes = hr_min(hr_round_up(lead_bytes, HR_READ_ALIGNMENT), input->queue.next_offset);
    input->ahead.offset = input->queue.next_offset - lead_bytes;
    return hr_memory_take(input->config.memory, HR_POOL_READ, size, HR_NEED_AHEAD,
                          &input->ahead.buffer) == HR_OK;
}

static enum hr_status submit_plain(struct hr_input *input, struct hr_reader *reader)
{
    uint64_t offset = input->queue.next_offset;
    struct hr_chunk *chunk = offset < hr_chunk_end(&input->chunk) ? &input->chunk : &input->ahead;
    if ((!chunk->buffer && !take_chunk_ahead(input)) || offset >= hr_chunk_end(chunk))
        return HR_LIMIT;
    uint64_t room = hr_chunk_end(chunk) - offset;
    /* A little more than a step is better read at once than with a sliver after it. */
    if (room > hr_reader_read_bytes(reader, HR_INPUT_STEP_BYTES + HR_INPUT_STEP_BYTES / 4))
        room = hr_reader_read_bytes(reader, HR_INPUT_STEP_BYTES);
    submit(input, reader, chunk->buffer, hr_chunk_address(chunk, offset), room);
    return HR_OK;
}

static enum hr_status submit_compressed(struct hr_input *input, struct hr_reader *reader,
                                        enum hr_need need)
{
    struct hr_read_queue *queue = &input->queue;
    /* Decoding is slow enough that a few reads hide the storage's delay. */
    if (queue->count >= HR_INPUT_FILE_READS / 4)
        return HR_LIMIT;
    struct hr_buffer *buffer;
    size_t size =
        hr_min(hr_reader_read_bytes(reader, COMPRESSED_READ_BYTES), input->config.chunk_bytes);
    enum hr_status status = hr_memory_take(input->config.memory, HR_POOL_READ, size,
                                           queue->count ? HR_NEED_AHEAD : need, &buffer);
    if (status != HR_OK)
        return status;
    submit(input, reader, buffer, buffer->data, buffer->size);
    hr_buffer_release(buffer);
    return HR_OK;
}

/* A request goes out long before record sizes are known, so it leaves ample room for a carry. */
static enum hr_status submit_request(struct hr_input *input, struct hr_reader *reader,
                                     enum hr_need need, uint64_t request_bytes)
{
    struct hr_read_queue *queue = &input->queue;
    uint64_t offset = queue->next_offset;
    struct hr_chunk *chunk = &input->chunk;
    if (!input->codec && offset < hr_chunk_end(chunk)) {
        submit(input, reader, chunk->buffer, hr_chunk_address(chunk, offset),
               hr_chunk_end(chunk) - offset);
        return HR_OK;
    }
    struct hr_buffer *buffer;
    if (hr_memory_take(input->config.memory, HR_POOL_READ, request_bytes, HR_NEED_AHEAD, &buffer) !=
        HR_OK)
        return input->codec && !queue->count ? submit_compressed(input, reader, need) : HR_LIMIT;
    uint64_t lead_bytes =
        hr_clamp(2 * input->wanted_bytes_max, buffer->size / 16, buffer->size / 4);
    lead_bytes = input->codec ? 0 : hr_min(lead_bytes - lead_bytes % HR_READ_ALIGNMENT, offset);
    submit(input, reader, buffer, buffer->data + lead_bytes, buffer->size - lead_bytes);
    hr_buffer_release(buffer);
    return HR_OK;
}

enum hr_status hr_input_keep_reading(struct hr_input *input, struct hr_reader *reader,
                                     enum hr_need need)
{
    struct hr_read_queue *queue = &input->queue;
    enum hr_status status = HR_OK;
    unsigned before = queue->count;
    struct hr_pace pace = pace_of(input);
    while (status == HR_OK && wants_another_read(input, pace)) {
        if (input->shard->storage->has_latency)
            status = submit_request(input, reader, need,
                                    hr_reader_read_bytes(reader, pace.request_bytes));
        else if (!input->identified && queue->count)
            break; /* Where the second read belongs depends on what the first shows. */
        else if (input->codec)
            status = submit_compressed(input, reader, need);
        else
            status = submit_plain(input, reader);
    }
    if (queue->count > before) {
        hr_reader_advance(reader);
        /* The kernel's own read-ahead lets some reads of a cold file finish at once, so it takes
         * many quick ones to show that the file is cached. */
        if (hr_input_busy(input))
            queue->slow_reads = 2 * HR_INPUT_FILE_READS;
        else
            queue->slow_reads -= (unsigned)hr_min(queue->slow_reads, queue->count - before);
    }
    return queue->count ? HR_OK : status;
}

void hr_input_follow(struct hr_input *input, const struct hr_input *before,
                     struct hr_reader *reader)
{
    input->streak_bytes = before->streak_bytes;
    if (hr_input_make_room(input, HR_NEED_AHEAD, 1) == HR_OK)
        (void)hr_input_keep_reading(input, reader, HR_NEED_AHEAD);
}

uint64_t hr_input_consumed_bytes(const struct hr_input *input)
{
    return hr_min(input->queue.count ? consumed_offset(input) : input->queue.next_offset,
                  input->shard->size_bytes);
}
