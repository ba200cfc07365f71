#include "io/input/input.h"

#include "base/clock.h"
#include "base/error.h"
#include "io/input/detect.h"
#include "io/input/read_ahead.h"

void hr_input_drop_buffers(struct hr_input *input)
{
    while (input->queue.count)
        hr_read_queue_drop_oldest(&input->queue);
    hr_chunk_drop(&input->chunk);
    hr_chunk_drop(&input->ahead);
}

static void leave_shard(struct hr_input *input)
{
    hr_input_drop_buffers(input);
    hr_transcoder_destroy(input->transcoder);
    input->transcoder = NULL;
}

void hr_input_stop(struct hr_input *input)
{
    leave_shard(input);
    hr_decoder_drop(&input->decoder, input->config.memory);
}

void hr_input_start(struct hr_input *input, const struct hr_shard *shard)
{
    leave_shard(input);
    input->shard = shard;
    input->queue.next_offset = input->queue.lead_bytes = input->queue.slow_reads = 0;
    if (input->status != HR_END)
        input->streak_bytes = 0;
    input->offset = input->end_offset = input->goal_offset = 0;
    input->wanted_bytes_max = input->decoder_bytes = 0;
    input->identified = input->damaged = input->awaits_decoder = input->awaits_head = false;
    input->codec = NULL;
    input->status = HR_OK;
}

void hr_input_seek(struct hr_input *input, const struct hr_codec *codec, uint64_t decoder_bytes,
                   struct hr_frame frame)
{
    if (!codec)
        frame.offset = frame.stored_offset = frame.offset - frame.offset % HR_READ_ALIGNMENT;
    input->queue.lead_bytes = frame.stored_offset % HR_READ_ALIGNMENT;
    input->queue.next_offset = frame.stored_offset - input->queue.lead_bytes;
    input->offset = input->end_offset = frame.offset;
    input->identified = true;
    input->codec = codec;
    input->decoder_bytes = decoder_bytes;
    input->awaits_decoder = codec != NULL;
}

static bool has_ended(const struct hr_input *input)
{
    return input->status == HR_END || input->damaged;
}

struct hr_bytes hr_input_bytes(const struct hr_input *input, bool *are_last)
{
    static const uint8_t nothing[HR_RECORD_SLACK_BYTES];
    uint64_t size = input->end_offset - input->offset;
    *are_last = has_ended(input) && (!size || hr_chunk_covers(&input->chunk, input->offset, size));
    if (!size)
        return (struct hr_bytes){nothing, 0};
    /* Until the end, the latest bytes serve as the slack of those before them. */
    if (!*are_last)
        size -= hr_min(size, HR_RECORD_SLACK_BYTES);
    return (struct hr_bytes){hr_chunk_address(&input->chunk, input->offset), size};
}

/* Use up bytes of the oldest read, and let it go with the last of them. */
static void consume(struct hr_input *input, size_t size)
{
    struct hr_queued_read *oldest = &input->queue.reads[input->queue.first];
    oldest->data += size;
    oldest->size -= size;
    if (!oldest->size)
        hr_read_queue_drop_oldest(&input->queue);
}

enum hr_poll hr_input_fail(const struct hr_input *input, struct hr_error *cause)
{
    hr_error_locate(cause, input->shard->path, -1, -1);
    return HR_POLL_FAILED;
}

enum hr_poll hr_input_lack_memory(const struct hr_input *input, enum hr_status status,
                                  struct hr_error *cause)
{
    if (status == HR_LIMIT)
        return HR_POLL_NO_ROOM;
    (void)hr_fail_no_memory(cause);
    return hr_input_fail(input, cause);
}

static enum hr_poll refuse(struct hr_input *input, enum hr_status status)
{
    if (status != HR_LIMIT)
        input->status = HR_NO_MEMORY;
    return hr_input_lack_memory(input, status, &input->error);
}

static void receive_plain(struct hr_input *input, const struct hr_queued_read *oldest,
                          struct hr_io_counters *counters)
{
    uint8_t *end = hr_chunk_address(&input->chunk, input->end_offset);
    size_t size = hr_min(oldest->size, hr_chunk_end(&input->chunk) - input->end_offset);
    if (oldest->data != end)
        memcpy(end, oldest->data, size);
    consume(input, size);
    hr_counter_add(&counters->decoded_bytes, size);
    input->end_offset += size;
    input->streak_bytes += size;
    if (input->end_offset == input->shard->size_bytes)
        input->status = HR_END;
}

/* ---- Decompressing ---- */

static enum hr_status prepare_decoder(struct hr_input *input, const struct hr_codec *codec,
                                      enum hr_need need)
{
    enum hr_status status = hr_decoder_prepare(&input->decoder, input->config.memory, codec,
                                               input->decoder_bytes, need);
    if (status == HR_OK)
        input->awaits_decoder = false;
    return status;
}

/* Damage only ends the bytes. Any other failure is the whole shard's, so it names the shard. */
static void set_status(struct hr_input *input, enum hr_status status)
{
    input->status = status;
    input->damaged = status == HR_DAMAGED || status == HR_LIMIT;
    if (status == HR_NO_MEMORY || status == HR_UNSUPPORTED)
        hr_error_locate(&input->error, input->shard->path, -1, -1);
}

/* If the head is that of text in another encoding, start afresh, converting to UTF-8. */
static void check_encoding(struct hr_input *input, struct hr_bytes head)
{
    const struct hr_text_encoding *encoding;
    enum hr_status status = hr_input_choose_encoding(input, head, &encoding, &input->error);
    if (status == HR_OK && !encoding)
        return;
    struct hr_text_source source = {0};
    if (input->codec) {
        source = (struct hr_text_source){input->codec, input->decoder.state, head, input->error};
        source.outcome.status = input->status;
    }
    if (status == HR_OK)
        status = hr_transcoder_create(encoding, &source, &input->transcoder, &input->error);
    input->codec = hr_encoding_of(head)->codec;
    input->end_offset = 0;
    set_status(input, status);
}

static enum hr_status identify(struct hr_input *input, const struct hr_queued_read *first,
                               enum hr_need need)
{
    struct hr_bytes head = {first->data, hr_min(first->size, HR_FORMAT_HEAD_BYTES)};
    const struct hr_codec *codec = hr_input_choose_codec(input, head);
    if (codec && hr_codec_require(codec, &input->error) != HR_OK) {
        set_status(input, HR_UNSUPPORTED);
        return HR_OK;
    }
    if (codec) {
        input->decoder_bytes = codec->decoder_bytes(head.data, head.size);
        enum hr_status status = head.size ? prepare_decoder(input, codec, need) : HR_OK;
        if (status != HR_OK)
            return status;
        if (head.size && hr_input_is_false_start(input, codec, head))
            codec = NULL;
    }
    input->codec = codec;
    input->awaits_head = codec != NULL;
    if (!codec)
        check_encoding(input, head);
    /* The chunk holds compressed bytes and no records. The read keeps it alive. */
    if (input->codec)
        hr_chunk_drop(&input->chunk);
    if (!head.size)
        input->status = HR_END;
    input->identified = true;
    return HR_OK;
}

static enum hr_status decompress(struct hr_input *input, const struct hr_queued_read *oldest,
                                 struct hr_codec_io *io)
{
    uint64_t room_end_offset = input->end_offset + io->output_size;
    enum hr_status status;
    bool frame_ended;
    do {
        status = input->codec->decode(input->decoder.state, io, &frame_ended, &input->error);
        if (frame_ended && oldest && input->config.on_frame && input->codec->has_frames) {
            struct hr_frame next = {hr_queued_read_offset(oldest) + oldest->size - io->input_size,
                                    room_end_offset - io->output_size};
            input->config.on_frame(input->config.context, next);
        }
    } while (status == HR_OK && frame_ended && io->output_size);
    return status;
}

/* With no read left, the decoder gives what it still holds. */
static void receive_compressed(struct hr_input *input, const struct hr_queued_read *oldest,
                               struct hr_io_counters *counters)
{
    uint64_t start_ns = hr_now_ns();
    /* Decode the head by itself, so that its encoding is known before a format can see it. */
    size_t room =
        input->awaits_head ? HR_FORMAT_HEAD_BYTES - input->end_offset : HR_INPUT_STEP_BYTES;
    room = hr_min(room, hr_chunk_end(&input->chunk) - input->end_offset);
    struct hr_codec_io io = {
        .input = oldest ? oldest->data : NULL,
        .input_size = oldest ? oldest->size : 0,
        .input_ends = !oldest,
        .output = hr_chunk_address(&input->chunk, input->end_offset),
        .output_size = room,
    };
    set_status(input, input->transcoder ? hr_transcode(input->transcoder, &io, &input->error)
                                        : decompress(input, oldest, &io));
    if (oldest)
        consume(input, oldest->size - io.input_size);
    input->end_offset += room - io.output_size;
    input->streak_bytes += room - io.output_size;
    if (input->awaits_head && (input->end_offset == HR_FORMAT_HEAD_BYTES || has_ended(input))) {
        input->awaits_head = false;
        check_encoding(input,
                       (struct hr_bytes){hr_chunk_address(&input->chunk, 0), input->end_offset});
    }
    hr_counter_add(&counters->decoded_bytes, room - io.output_size);
    hr_counter_add(&counters->decompress_ns, hr_now_ns() - start_ns);
}

enum hr_poll hr_input_extend(struct hr_input *input, struct hr_reader *reader, enum hr_need need,
                             uint64_t wanted_bytes)
{
    if (has_ended(input))
        wanted_bytes = input->end_offset - input->offset;
    else if (input->status != HR_OK)
        return HR_POLL_FAILED;
    enum hr_status status = hr_input_make_room(input, need, wanted_bytes);
    if (status == HR_OK && has_ended(input))
        return HR_POLL_MOVED;
    if (status == HR_OK && input->codec && input->awaits_decoder)
        status = prepare_decoder(input, input->codec, need);
    if (status == HR_OK)
        status = hr_input_keep_reading(input, reader, need);
    if (status != HR_OK)
        return refuse(input, status);

    const struct hr_queued_read *oldest = hr_read_queue_at(&input->queue, 0);
    if (oldest && !oldest->read.done)
        return HR_POLL_WAITING;
    if (oldest && oldest->read.failure) {
        input->status = hr_read_explain(&oldest->read, &input->error);
        return HR_POLL_FAILED;
    }
    if (oldest && !input->identified) {
        status = identify(input, oldest, need);
        return status == HR_OK ? HR_POLL_MOVED : refuse(input, status);
    }
    if (input->codec)
        receive_compressed(input, oldest, hr_reader_counters(reader));
    else if (oldest)
        receive_plain(input, oldest, hr_reader_counters(reader));
    return HR_POLL_MOVED;
}
