#include "io/input/input.h"

#include "base/clock.h"
#include "base/error.h"
#include "io/input/detect.h"
#include "io/input/read_ahead.h"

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
    input->fetch = (struct hr_fetch){.shard = shard};
    if (input->status != HR_END)
        input->run_bytes = 0;
    input->offset = input->end_offset = input->wanted_bytes_max = input->decoder_bytes = 0;
    input->identified = input->damaged = input->awaits_decoder = input->awaits_head = false;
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
    bool ends = has_ended(input) && hr_chunk_covers(&input->chunk, input->offset, size);
    if (!ends)
        size -= hr_min(size, HR_RECORD_SLACK_BYTES);
    return (struct hr_view){.data = hr_chunk_address(&input->chunk, input->offset),
                            .size = size,
                            .offset = input->offset,
                            .ends = ends};
}

static enum hr_input_result refuse(struct hr_input *input, enum hr_status status)
{
    if (status == HR_LIMIT)
        return HR_INPUT_NO_ROOM;
    input->status = hr_fail_no_memory(&input->error);
    hr_error_locate(&input->error, input->fetch.shard->path, -1, -1);
    return HR_INPUT_FAILED;
}

static void receive_plain(struct hr_input *input, const struct hr_read_slice *slice,
                          struct hr_io_counters *counters)
{
    uint8_t *end = hr_chunk_address(&input->chunk, input->end_offset);
    size_t size = hr_min(slice->size, hr_chunk_end(&input->chunk) - input->end_offset);
    if (slice->data != end)
        memcpy(end, slice->data, size);
    hr_fetch_consume(&input->fetch, size);
    hr_counter_add(&counters->decoded_bytes, size);
    input->end_offset += size;
    input->run_bytes += size;
    if (input->end_offset == input->fetch.shard->size_bytes)
        input->status = HR_END;
}

/* ---- Decompressing ---- */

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

/* Damage ends the view. Any other failure is the whole shard's, and is located here. */
static void settle(struct hr_input *input, enum hr_status status)
{
    input->status = status;
    input->damaged = status == HR_DAMAGED || status == HR_LIMIT;
    if (status == HR_NO_MEMORY || status == HR_UNSUPPORTED)
        hr_error_locate(&input->error, input->fetch.shard->path, -1, -1);
}

/* If the head is that of text in another encoding, start the view afresh with its UTF-8. */
static void check_encoding(struct hr_input *input, struct hr_bytes head)
{
    const struct hr_encoding *encoding;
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
    settle(input, status);
}

static enum hr_status identify(struct hr_input *input, const struct hr_read_slice *first,
                               enum hr_need need)
{
    struct hr_bytes head = {first->data, hr_min(first->size, HR_FORMAT_HEAD_BYTES)};
    const struct hr_codec *codec = hr_input_choose_codec(input, head);
    if (codec && hr_codec_require(codec, &input->error) != HR_OK) {
        settle(input, HR_UNSUPPORTED);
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
    /* The slice keeps the buffer, which holds no records after all. */
    if (input->codec)
        hr_chunk_drop(&input->chunk);
    if (!head.size)
        input->status = HR_END;
    input->identified = true;
    return HR_OK;
}

static enum hr_status decompress(struct hr_input *input, const struct hr_read_slice *slice,
                                 struct hr_codec_io *io)
{
    uint64_t room_end_offset = input->end_offset + io->output_size;
    enum hr_status status;
    bool frame_ended;
    do {
        status = input->codec->decode(input->decoder.state, io, &frame_ended, &input->error);
        if (frame_ended && slice && input->config.on_frame && input->codec->has_frames) {
            struct hr_frame next = {hr_fetch_offset(&input->fetch) + slice->size - io->input_size,
                                    room_end_offset - io->output_size};
            input->config.on_frame(input->config.context, next);
        }
    } while (status == HR_OK && frame_ended && io->output_size);
    return status;
}

/* Without a slice, the decoder gives what it still holds. */
static void receive_compressed(struct hr_input *input, const struct hr_read_slice *slice,
                               struct hr_io_counters *counters)
{
    uint64_t start_ns = hr_now_ns();
    /* The head comes alone. Formats wait for a whole one, so none sees it before conversion. */
    size_t room = input->awaits_head ? HR_FORMAT_HEAD_BYTES - input->end_offset : HR_SLICE_BYTES;
    room = hr_min(room, hr_chunk_end(&input->chunk) - input->end_offset);
    struct hr_codec_io io = {
        .input = slice ? slice->data : NULL,
        .input_size = slice ? slice->size : 0,
        .input_ends = !slice,
        .output = hr_chunk_address(&input->chunk, input->end_offset),
        .output_size = room,
    };
    settle(input, input->transcoder ? hr_transcode(input->transcoder, &io, &input->error)
                                    : decompress(input, slice, &io));
    if (slice)
        hr_fetch_consume(&input->fetch, slice->size - io.input_size);
    input->end_offset += room - io.output_size;
    input->run_bytes += room - io.output_size;
    if (input->awaits_head && (input->end_offset == HR_FORMAT_HEAD_BYTES || has_ended(input))) {
        input->awaits_head = false;
        check_encoding(input,
                       (struct hr_bytes){hr_chunk_address(&input->chunk, 0), input->end_offset});
    }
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
    enum hr_status status = hr_input_make_room(input, need, wanted_bytes);
    if (status == HR_OK && has_ended(input))
        return HR_INPUT_MOVED;
    if (status == HR_OK && input->codec && input->awaits_decoder)
        status = prepare_decoder(input, input->codec, need);
    if (status == HR_OK)
        status = hr_input_keep_reading(input, reader, need);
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
    if (input->codec)
        receive_compressed(input, slice, hr_reader_counters(reader));
    else if (slice)
        receive_plain(input, slice, hr_reader_counters(reader));
    return HR_INPUT_MOVED;
}

void hr_input_follow(struct hr_input *input, const struct hr_input *before,
                     struct hr_reader *reader)
{
    input->run_bytes = before->run_bytes;
    if (hr_input_make_room(input, HR_NEED_AHEAD, 1) == HR_OK)
        (void)hr_input_keep_reading(input, reader, HR_NEED_AHEAD);
}
