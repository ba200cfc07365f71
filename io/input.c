#include "io/input.h"

#include "base/clock.h"
#include "base/error.h"
#include "io/format_choice.h"

/* Small enough to be still in cache when it is checked. */
#define SLICE_BYTES (256 * HR_KIB)
#define COMPRESSED_SLICE_BYTES (128 * HR_KIB)
#define CODEC_HEAD_BYTES 32

/* Chunks grow towards this many records each, and when storage is slow, within these bounds. */
#define CHUNK_RECORDS 32
#define SLOW_CHUNK_BYTES HR_MIB
#define SLOW_CHUNKS_BYTES_IN_ALL (4 * HR_MIB)
#define GROWN_CHUNK_BYTES_MAX (4 * HR_MIB)
#define GROWN_CHUNKS_IN_LIMIT 128

/* A URL is read ahead by at most this multiple of the run so far, so a sample costs little. */
#define RUN_MULTIPLE 8

static uint64_t chunk_end(const struct hr_chunk *chunk)
{
    return chunk->buffer ? chunk->offset + chunk->buffer->size : 0;
}

static uint8_t *address(const struct hr_chunk *chunk, uint64_t offset)
{
    return chunk->buffer->data + (offset - chunk->offset);
}

/* Whether it has room for these bytes and the slack after them. */
static bool covers(const struct hr_chunk *chunk, uint64_t offset, uint64_t size)
{
    return offset >= chunk->offset &&
           hr_add_saturating(offset + HR_RECORD_SLACK_BYTES, size) <= chunk_end(chunk);
}

static void drop_chunk(struct hr_chunk *chunk)
{
    hr_buffer_release(chunk->buffer);
    *chunk = (struct hr_chunk){0};
}

void hr_decoder_drop(struct hr_kept_decoder *decoder, struct hr_memory *memory)
{
    if (decoder->state)
        decoder->codec->decoder_destroy(decoder->state);
    if (decoder->charged_bytes)
        hr_memory_refund(memory, decoder->charged_bytes);
    *decoder = (struct hr_kept_decoder){0};
}

void hr_input_drop_buffers(struct hr_input *input)
{
    hr_fetch_clear(&input->fetch);
    drop_chunk(&input->chunk);
    drop_chunk(&input->ahead);
}

void hr_input_stop(struct hr_input *input)
{
    hr_input_drop_buffers(input);
    hr_decoder_drop(&input->decoder, input->config.memory);
}

void hr_input_start(struct hr_input *input, const struct hr_shard *shard)
{
    hr_input_drop_buffers(input);
    input->fetch = (struct hr_fetch){.shard = shard};
    if (input->status != HR_END)
        input->run_bytes = 0;
    input->offset = input->end_offset = input->wanted_bytes_max = input->decoder_bytes = 0;
    input->identified = input->damaged = input->awaits_decoder = false;
    input->codec = NULL;
    input->status = HR_OK;
}

void hr_input_seek(struct hr_input *input, const struct hr_shard_kind *kind, struct hr_frame frame)
{
    if (!kind->codec)
        frame.offset = frame.stored_offset = frame.offset - frame.offset % HR_READ_ALIGNMENT;
    hr_fetch_seek(&input->fetch, frame.stored_offset);
    input->offset = input->end_offset = frame.offset;
    input->identified = true;
    input->codec = kind->codec;
    input->decoder_bytes = kind->decoder_bytes;
    input->awaits_decoder = kind->codec != NULL;
}

static bool has_ended(const struct hr_input *input)
{
    return input->status == HR_END || input->damaged;
}

struct hr_view hr_input_view(const struct hr_input *input)
{
    static const uint8_t nothing[HR_RECORD_SLACK_BYTES];
    uint64_t size = input->end_offset - input->offset;
    if (!size)
        return (struct hr_view){.data = nothing, .offset = input->offset, .ends = has_ended(input)};
    bool ends = has_ended(input) && covers(&input->chunk, input->offset, size);
    if (!ends)
        size -= hr_min(size, HR_RECORD_SLACK_BYTES);
    return (struct hr_view){.data = address(&input->chunk, input->offset),
                            .size = size,
                            .offset = input->offset,
                            .ends = ends};
}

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
    const struct hr_object *object = input->fetch.shard->object;
    if (!object)
        return (struct hr_pace){0};
    struct hr_pace pace = hr_remote_pace(object, input->config.side_by_side);
    uint64_t limit_bytes = hr_memory_usage(input->config.memory).limit_bytes;
    while (pace.request_bytes > hr_max(limit_bytes / GROWN_CHUNKS_IN_LIMIT, SLICE_BYTES / 2))
        pace.request_bytes /= 2;
    pace.request_bytes = hr_min(pace.request_bytes, input->fetch.shard->size_bytes + HR_PAGE_BYTES);
    pace.ahead_bytes = hr_min(pace.ahead_bytes, input->run_bytes * RUN_MULTIPLE);
    return pace;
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

static enum hr_input_result refuse(struct hr_input *input, enum hr_status status)
{
    if (status == HR_LIMIT)
        return HR_INPUT_NO_ROOM;
    input->status = hr_fail_no_memory(&input->error);
    hr_error_locate(&input->error, input->fetch.shard->path, -1, -1);
    return HR_INPUT_FAILED;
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
        uint64_t lead_bytes = (uint64_t)(slice->read.data - slice->buffer->data);
        struct hr_chunk held = {slice->buffer, slice->read.offset - lead_bytes};
        if (chunk_end(&held) > chunk_end(&input->chunk) &&
            covers(&held, input->offset, wanted_bytes)) {
            hr_buffer_retain(held.buffer);
            input->ahead = held;
        }
    }
}

/* Carry the view to a chunk in which it can reach wanted_bytes. */
static enum hr_status make_room(struct hr_input *input, enum hr_need need, uint64_t wanted_bytes)
{
    if (covers(&input->chunk, input->offset, wanted_bytes))
        return HR_OK;
    input->wanted_bytes_max = hr_max(input->wanted_bytes_max, wanted_bytes);
    uint64_t carried_bytes = input->end_offset - input->offset;
    if (input->fetch.shard->object && !input->codec)
        find_chunk_ahead(input, wanted_bytes);
    struct hr_chunk next = input->ahead;
    if (covers(&next, input->offset, wanted_bytes)) {
        input->ahead = (struct hr_chunk){0};
    } else {
        enum hr_status status = take_chunk(input, need, wanted_bytes, &next);
        if (status != HR_OK)
            return status;
        if (chunk_end(&input->ahead) <= chunk_end(&next))
            drop_chunk(&input->ahead);
    }
    if (carried_bytes)
        memcpy(address(&next, input->offset), address(&input->chunk, input->offset), carried_bytes);
    drop_chunk(&input->chunk);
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
    struct hr_chunk *chunk = offset < chunk_end(&input->chunk) ? &input->chunk : &input->ahead;
    if ((!chunk->buffer && !take_chunk_ahead(input)) || offset >= chunk_end(chunk))
        return HR_LIMIT;
    uint64_t room = chunk_end(chunk) - offset;
    /* A little more than a slice is better read at once than with a sliver after it. */
    if (room > hr_reader_read_bytes(reader, SLICE_BYTES + SLICE_BYTES / 4))
        room = hr_reader_read_bytes(reader, SLICE_BYTES);
    hr_fetch_submit(&input->fetch, reader, chunk->buffer, address(chunk, offset), room);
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
    if (!input->codec && offset < chunk_end(chunk)) {
        hr_fetch_submit(fetch, reader, chunk->buffer, address(chunk, offset),
                        chunk_end(chunk) - offset);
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

/* Fails only if that leaves no slice to work on or wait for. */
static enum hr_status keep_reading(struct hr_input *input, struct hr_reader *reader,
                                   enum hr_need need)
{
    struct hr_fetch *fetch = &input->fetch;
    enum hr_status status = HR_OK;
    unsigned before = fetch->count;
    struct hr_pace pace = pace_of(input);
    while (status == HR_OK && hr_fetch_wants_more(fetch, pace.ahead_bytes)) {
        if (fetch->shard->object)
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

static void receive_plain(struct hr_input *input, const struct hr_read_slice *slice,
                          struct hr_io_counters *counters)
{
    uint8_t *end = address(&input->chunk, input->end_offset);
    size_t size = hr_min(slice->size, chunk_end(&input->chunk) - input->end_offset);
    if (slice->data != end)
        memcpy(end, slice->data, size);
    hr_fetch_consume(&input->fetch, size);
    hr_counter_add(&counters->decoded_bytes, size);
    input->end_offset += size;
    if (input->end_offset == input->fetch.shard->size_bytes)
        input->status = HR_END;
}

/* ---- Decompressing ---- */

const struct hr_codec *hr_input_detect_codec(const uint8_t *head, size_t size)
{
    const struct hr_codec *codec;
    for (size_t i = 0; (codec = hr_codec_at(i)); i++) {
        if (codec->detect(head, hr_min(size, CODEC_HEAD_BYTES)))
            break;
    }
    return codec;
}

static const struct hr_codec *choose_codec(const struct hr_input_config *config,
                                           const uint8_t *head, size_t size)
{
    if (!config->detects_codec)
        return config->codec;
    /* The format is asked first, because a record's length can look like a codec's magic. */
    size = hr_min(size, HR_FORMAT_HEAD_BYTES);
    const struct hr_format *format = config->format;
    bool plain = format && format->detect ? format->detect(head, size)
                                          : hr_format_detect(head, size) != NULL;
    return plain ? NULL : hr_input_detect_codec(head, size);
}

enum hr_status hr_decoder_prepare(struct hr_kept_decoder *decoder, struct hr_memory *memory,
                                  const struct hr_codec *codec, uint64_t size, enum hr_need need)
{
    /* Not a larger one either: what a shard yields must not depend on the shards before it. */
    if (decoder->state && decoder->codec == codec && decoder->charged_bytes == size) {
        codec->decoder_reset(decoder->state);
        return HR_OK;
    }
    hr_decoder_drop(decoder, memory);
    if (!hr_memory_charge(memory, size, need))
        return HR_LIMIT;
    *decoder = (struct hr_kept_decoder){codec, codec->decoder_create(size), size};
    return decoder->state ? HR_OK : HR_NO_MEMORY;
}

static enum hr_status prepare_decoder(struct hr_input *input, const struct hr_codec *codec,
                                      enum hr_need need)
{
    enum hr_status status = hr_decoder_prepare(&input->decoder, input->config.memory, codec,
                                               input->decoder_bytes, need);
    if (status == HR_OK)
        input->awaits_decoder = false;
    return status;
}

/*
 * One pair of bytes in 2,000 is a zlib header, so text and bare tokens do start with one. Unless
 * the name agrees with it, the header counts only if what follows can be inflated.
 */
static bool is_false_start(struct hr_input *input, const struct hr_codec *codec,
                           const struct hr_read_slice *first)
{
    const struct hr_shard *shard = input->fetch.shard;
    struct hr_bytes head = {first->data, hr_min(first->size, HR_FORMAT_HEAD_BYTES)};
    if (!input->config.detects_codec || codec->has_frames ||
        hr_path_decoded_length(shard->path) < strlen(shard->path) ||
        !(input->config.expects_tokens || shard->sidecar || hr_is_text(head)))
        return false;
    uint8_t scrap[4 * HR_FORMAT_HEAD_BYTES];
    struct hr_codec_io io = {.input = head.data,
                             .input_size = head.size,
                             .input_ends = head.size == shard->size_bytes,
                             .output = scrap,
                             .output_size = sizeof scrap};
    enum hr_status status = HR_OK;
    for (bool frame_ended = true; status == HR_OK && frame_ended && io.output_size;)
        status = codec->decode(input->decoder.state, &io, &frame_ended, NULL);
    codec->decoder_reset(input->decoder.state);
    return status == HR_DAMAGED;
}

static enum hr_status identify(struct hr_input *input, const struct hr_read_slice *first,
                               enum hr_need need)
{
    const struct hr_codec *codec = choose_codec(&input->config, first->data, first->size);
    if (codec) {
        input->decoder_bytes =
            codec->decoder_bytes(first->data, hr_min(first->size, CODEC_HEAD_BYTES));
        enum hr_status status = first->size ? prepare_decoder(input, codec, need) : HR_OK;
        if (status != HR_OK)
            return status;
        if (first->size && is_false_start(input, codec, first))
            codec = NULL;
    }
    /* The slice keeps the buffer, which holds no records after all. */
    if (codec)
        drop_chunk(&input->chunk);
    if (!first->size)
        input->status = HR_END;
    input->codec = codec;
    input->identified = true;
    return HR_OK;
}

/* Without a slice, the decoder gives what it still holds. */
static void receive_compressed(struct hr_input *input, const struct hr_read_slice *slice,
                               struct hr_io_counters *counters)
{
    uint64_t start_ns = hr_now_ns();
    size_t room = hr_min(SLICE_BYTES, chunk_end(&input->chunk) - input->end_offset);
    struct hr_codec_io io = {
        .input = slice ? slice->data : NULL,
        .input_size = slice ? slice->size : 0,
        .input_ends = !slice,
        .output = address(&input->chunk, input->end_offset),
        .output_size = room,
    };
    bool frame_ended;
    do {
        input->status =
            input->codec->decode(input->decoder.state, &io, &frame_ended, &input->error);
        if (frame_ended && slice && input->config.on_frame && input->codec->has_frames) {
            struct hr_frame next = {hr_fetch_offset(&input->fetch) + slice->size - io.input_size,
                                    input->end_offset + room - io.output_size};
            input->config.on_frame(input->config.context, next);
        }
    } while (input->status == HR_OK && frame_ended && io.output_size);

    if (slice)
        hr_fetch_consume(&input->fetch, slice->size - io.input_size);
    input->end_offset += room - io.output_size;
    input->damaged = input->status == HR_DAMAGED || input->status == HR_LIMIT;
    if (input->status == HR_NO_MEMORY)
        refuse(input, HR_NO_MEMORY);
    hr_counter_add(&counters->decoded_bytes, room - io.output_size);
    hr_counter_add(&counters->decompress_ns, hr_now_ns() - start_ns);
}

enum hr_input_result hr_input_extend(struct hr_input *input, struct hr_reader *reader,
                                     enum hr_need need, uint64_t wanted_bytes)
{
    if (has_ended(input))
        wanted_bytes = input->end_offset - input->offset;
    else if (input->status != HR_OK)
        return HR_INPUT_FAILED;
    enum hr_status status = make_room(input, need, wanted_bytes);
    if (status == HR_OK && has_ended(input))
        return HR_INPUT_MOVED;
    if (status == HR_OK && input->awaits_decoder)
        status = prepare_decoder(input, input->codec, need);
    if (status == HR_OK)
        status = keep_reading(input, reader, need);
    if (status != HR_OK)
        return refuse(input, status);

    const struct hr_read_slice *slice = hr_fetch_arrived(&input->fetch);
    if (!slice && input->fetch.count)
        return HR_INPUT_WAITING;
    if (slice && slice->read.failure) {
        input->status = hr_read_explain(&slice->read, &input->error);
        return HR_INPUT_FAILED;
    }
    if (slice && !input->identified) {
        status = identify(input, slice, need);
        return status == HR_OK ? HR_INPUT_MOVED : refuse(input, status);
    }
    uint64_t end_before = input->end_offset;
    if (input->codec)
        receive_compressed(input, slice, hr_reader_counters(reader));
    else if (slice)
        receive_plain(input, slice, hr_reader_counters(reader));
    input->run_bytes += input->end_offset - end_before;
    return HR_INPUT_MOVED;
}
