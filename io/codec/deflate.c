#include "io/codec/deflate.h"

#include <stdlib.h>

#include "base/error.h"
#include "io/codec/inflater.h"
#include "io/codec/zlib_step.h"

enum stage { BETWEEN_MEMBERS, IN_HEADER, IN_BODY, IN_TRAILER, IN_PADDING };

struct decoder {
    const struct hr_wrapper *wrapper;
    struct hr_inflater *inflater;
    enum stage stage;
    bool has_member; /* A member has been read to its end. */

    struct hr_header_state header;
    uint32_t checksum;
    uint64_t size;
    uint8_t trailer[8];
    size_t trailer_size;

    /* Bytes that the inflater took from beyond its data. They come before any other input. */
    uint8_t returned[2 * HR_OVERREAD_BYTES_MAX];
    size_t returned_size;
};

uint64_t hr_deflate_decoder_bytes(const uint8_t *head, size_t size)
{
    (void)head;
    (void)size;
    return sizeof(struct decoder) + HR_INFLATER_BYTES;
}

void *hr_deflate_decoder_create(const struct hr_wrapper *wrapper)
{
    struct decoder *decoder = malloc(sizeof *decoder);
    if (!decoder)
        return NULL;
    *decoder = (struct decoder){.wrapper = wrapper, .inflater = hr_inflater_create()};
    if (decoder->inflater)
        return decoder;
    free(decoder);
    return NULL;
}

void hr_deflate_decoder_reset(void *state)
{
    struct decoder *decoder = state;
    *decoder = (struct decoder){.wrapper = decoder->wrapper, .inflater = decoder->inflater};
}

void hr_deflate_decoder_destroy(void *state)
{
    struct decoder *decoder = state;
    if (decoder)
        hr_inflater_destroy(decoder->inflater);
    free(decoder);
}

static enum hr_status fail_foreign(const struct decoder *decoder, struct hr_error *error)
{
    const char *name = decoder->wrapper->name;
    if (decoder->has_member)
        return hr_fail(error, HR_DAMAGED, "the %s data is followed by bytes of another kind", name);
    return hr_fail(error, HR_DAMAGED, "this is not %s data; try compression=auto", name);
}

static enum hr_status read_header(struct decoder *decoder, uint8_t byte, struct hr_error *error)
{
    enum hr_status status = decoder->wrapper->read_header(&decoder->header, byte, error);
    if (status == HR_MISMATCH)
        return fail_foreign(decoder, error);
    if (status != HR_END)
        return status;
    hr_inflater_reset(decoder->inflater);
    decoder->header = (struct hr_header_state){0};
    decoder->checksum = decoder->wrapper->checksum_start;
    decoder->size = decoder->trailer_size = 0;
    decoder->stage = IN_BODY;
    return HR_OK;
}

static enum hr_status read_trailer(struct decoder *decoder, uint8_t byte, bool *frame_ended,
                                   struct hr_error *error)
{
    decoder->trailer[decoder->trailer_size++] = byte;
    if (decoder->trailer_size < decoder->wrapper->trailer_bytes)
        return HR_OK;
    enum hr_status status =
        decoder->wrapper->check_trailer(decoder->trailer, decoder->checksum, decoder->size, error);
    decoder->stage = BETWEEN_MEMBERS;
    decoder->has_member = true;
    *frame_ended = status == HR_OK;
    return status;
}

static enum hr_status read_wrapper(struct decoder *decoder, struct hr_codec_io *io,
                                   bool *frame_ended, struct hr_error *error)
{
    uint8_t byte = *io->input;
    hr_codec_advance(io, 1, 0);
    if (decoder->stage == BETWEEN_MEMBERS) {
        bool padding = !byte && decoder->has_member && decoder->wrapper->allows_padding;
        decoder->stage = padding ? IN_PADDING : IN_HEADER;
    }
    if (decoder->stage == IN_HEADER)
        return read_header(decoder, byte, error);
    if (decoder->stage == IN_TRAILER)
        return read_trailer(decoder, byte, frame_ended, error);
    return byte ? fail_foreign(decoder, error) : HR_OK;
}

/* Returns HR_END at the end of the deflate data. */
static enum hr_status read_body(struct decoder *decoder, struct hr_codec_io *io,
                                struct hr_error *error)
{
    const uint8_t *output = io->output;
    size_t room = io->output_size;
    enum hr_status status = hr_inflater_run(decoder->inflater, io);
    size_t produced = room - io->output_size;
    if (produced)
        decoder->checksum = decoder->wrapper->checksum(decoder->checksum, output, produced);
    decoder->size += produced;
    if (status == HR_DAMAGED)
        return hr_fail(error, HR_DAMAGED, "the %s data is corrupt", decoder->wrapper->name);
    return status == HR_NO_MEMORY ? hr_fail_no_memory(error) : status;
}

static void leave_body(struct decoder *decoder)
{
    uint8_t overread[HR_OVERREAD_BYTES_MAX];
    size_t size = hr_inflater_overread(decoder->inflater, overread);
    memmove(decoder->returned + size, decoder->returned, decoder->returned_size);
    memcpy(decoder->returned, overread, size);
    decoder->returned_size += size;
    decoder->stage = IN_TRAILER;
}

/* Take one step through the returned bytes or, if there are none, the caller's. */
static enum hr_status step(struct decoder *decoder, struct hr_codec_io *io, bool *moved,
                           bool *frame_ended, struct hr_error *error)
{
    struct hr_codec_io view = *io;
    if (decoder->returned_size) {
        view.input = decoder->returned;
        view.input_size = decoder->returned_size;
    }
    size_t offered = view.input_size;
    enum hr_status status = HR_OK;
    if (decoder->stage == IN_BODY)
        status = read_body(decoder, &view, error);
    else if (offered)
        status = read_wrapper(decoder, &view, frame_ended, error);

    size_t consumed = offered - view.input_size;
    size_t produced = io->output_size - view.output_size;
    *moved = consumed || produced || status == HR_END;
    hr_codec_advance(io, decoder->returned_size ? 0 : consumed, produced);
    if (decoder->returned_size) {
        decoder->returned_size -= consumed;
        memmove(decoder->returned, decoder->returned + consumed, decoder->returned_size);
    }
    if (status != HR_END)
        return status;
    leave_body(decoder);
    return HR_OK;
}

static enum hr_status end_input(const struct decoder *decoder, struct hr_error *error)
{
    static const char *const parts[] = {
        [IN_HEADER] = "a header", [IN_BODY] = "its compressed data", [IN_TRAILER] = "a trailer"};
    if (decoder->stage == BETWEEN_MEMBERS || decoder->stage == IN_PADDING)
        return HR_END;
    return hr_fail(error, HR_DAMAGED, "the %s file is cut short inside %s", decoder->wrapper->name,
                   parts[decoder->stage]);
}

enum hr_status hr_deflate_decode(void *state, struct hr_codec_io *io, bool *frame_ended,
                                 struct hr_error *error)
{
    struct decoder *decoder = state;
    *frame_ended = false;
    for (bool moved = true; moved;) {
        enum hr_status status = step(decoder, io, &moved, frame_ended, error);
        if (status != HR_OK || *frame_ended)
            return status;
        if (decoder->stage == IN_BODY && !io->output_size && !moved)
            return HR_OK;
    }
    return io->input_ends ? end_input(decoder, error) : HR_OK;
}

void *hr_deflate_encoder_create(int level, int window_bits)
{
    enum { MEMORY_LEVEL = 8 };
    z_stream *stream = calloc(1, sizeof *stream);
    if (stream && deflateInit2(stream, level, Z_DEFLATED, window_bits, MEMORY_LEVEL,
                               Z_DEFAULT_STRATEGY) != Z_OK) {
        free(stream);
        return NULL;
    }
    return stream;
}

void hr_deflate_encoder_destroy(void *stream)
{
    if (stream)
        deflateEnd(stream);
    free(stream);
}

enum hr_status hr_deflate_encode(void *stream, struct hr_codec_io *io, struct hr_error *error)
{
    while (io->output_size && (io->input_size || io->input_ends)) {
        int result = hr_zlib_step(deflate, stream, io, io->input_ends);
        if (result == Z_STREAM_END) {
            deflateReset(stream);
            return HR_END;
        }
        if (result != Z_OK)
            return hr_fail(error, HR_IO, "cannot compress: %s", zError(result));
    }
    return HR_OK;
}
