#include "io/input.h"

#include "base/clock.h"
#include "base/error.h"
#include "io/format_choice.h"
#include "io/input_chunks.h"

#define CODEC_HEAD_BYTES 32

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
    bool holds_tokens = input->config.expects_tokens || shard->sidecar;
    if (!input->config.detects_codec || codec->has_frames ||
        hr_path_decoded_length(shard->path) < strlen(shard->path) ||
        !(holds_tokens || hr_is_text(head)))
        return false;
    /* What a cut leaves of a zlib shard can look like text, but seldom like whole lines. */
    bool may_be_cut = !holds_tokens && head.data[head.size - 1] != '\n';
    uint8_t scrap[4 * HR_FORMAT_HEAD_BYTES];
    struct hr_codec_io io = {.input = head.data,
                             .input_size = head.size,
                             .input_ends = head.size == shard->size_bytes && !may_be_cut,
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
        hr_chunk_drop(&input->chunk);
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
    size_t room = hr_min(HR_SLICE_BYTES, hr_chunk_end(&input->chunk) - input->end_offset);
    struct hr_codec_io io = {
        .input = slice ? slice->data : NULL,
        .input_size = slice ? slice->size : 0,
        .input_ends = !slice,
        .output = hr_chunk_address(&input->chunk, input->end_offset),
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
    uint64_t end_before = input->end_offset;
    if (input->codec)
        receive_compressed(input, slice, hr_reader_counters(reader));
    else if (slice)
        receive_plain(input, slice, hr_reader_counters(reader));
    input->run_bytes += input->end_offset - end_before;
    return HR_INPUT_MOVED;
}

void hr_input_follow(struct hr_input *input, const struct hr_input *before,
                     struct hr_reader *reader)
{
    input->run_bytes = before->run_bytes;
    if (hr_input_make_room(input, HR_NEED_AHEAD, 1) == HR_OK)
        (void)hr_input_keep_reading(input, reader, HR_NEED_AHEAD);
}
