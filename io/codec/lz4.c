/* LZ4's frame format, with any number of frames, through liblz4. */
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/codec/skippable.h"
#include "io/codec/streams.h"

/* What `lz4 -l` writes. It is known only so that it is refused, and never taken for tokens. */
#define LEGACY_MAGIC 0x184c2102U

static bool is_legacy(const uint8_t *head, size_t size)
{
    return size >= 4 && hr_load32(head) == LEGACY_MAGIC;
}

/* Two tokens can spell the magic number, so the fixed bits of the next two bytes count too. */
static bool detect(const uint8_t *head, size_t size)
{
    struct hr_bytes frame = hr_after_skippable((struct hr_bytes){head, size});
    if (frame.size < 4)
        return frame.size < size;
    if (hr_load32(frame.data) != HR_LZ4_MAGIC)
        return is_legacy(head, size);
    return frame.size < 6 || ((frame.data[4] & 0xc2) == 0x40 && (frame.data[5] & 0xcf) == 0x40);
}

#ifdef HAVE_LZ4
#define LZ4F_STATIC_LINKING_ONLY /* For the error codes, which the shared library exports too. */
#include <lz4frame.h>

/* One of the largest blocks as it is stored, and one decoded, with the history before it. */
#define LIBRARY_BYTES (8 * HR_MIB + 256 * HR_KIB)

enum { ENCODED_BLOCK_BYTES = 64 << 10 };

struct decoder {
    LZ4F_dctx *context;
    size_t wanted; /* The input that liblz4 asks for next; 0 between frames. */
    bool is_at_start;
};

static uint64_t decoder_bytes(const uint8_t *head, size_t size)
{
    (void)head, (void)size;
    return LIBRARY_BYTES + HR_STREAMS_BYTES;
}

static void release(void *state)
{
    struct decoder *decoder = state;
    LZ4F_freeDecompressionContext(decoder->context);
    decoder->context = NULL;
}

static bool begin(void *state, uint64_t memory_bytes)
{
    (void)memory_bytes;
    struct decoder *decoder = state;
    /* A reset would not do: in liblz4 1.9 it keeps the stated size of an unfinished frame. */
    if (decoder->wanted)
        release(decoder);
    decoder->wanted = 1;
    decoder->is_at_start = true;
    return decoder->context ||
           !LZ4F_isError(LZ4F_createDecompressionContext(&decoder->context, LZ4F_VERSION));
}

/* A call that fails does not report its output, so each gets no more input than was asked for. */
static enum hr_status step(void *state, struct hr_codec_io *io, struct hr_error *error)
{
    struct decoder *decoder = state;
    if (decoder->is_at_start && is_legacy(io->input, io->input_size))
        return hr_fail(error, HR_DAMAGED,
                       "it is in LZ4's legacy format; recompress it with lz4, without -l");
    decoder->is_at_start = false;
    size_t consumed = hr_min(io->input_size, decoder->wanted);
    size_t produced = io->output_size;
    size_t result =
        LZ4F_decompress(decoder->context, io->output, &produced, io->input, &consumed, NULL);
    if (!LZ4F_isError(result)) {
        hr_codec_advance(io, consumed, produced);
        decoder->wanted = result;
        return result ? HR_OK : HR_END;
    }
    switch (LZ4F_getErrorCode(result)) {
    case LZ4F_ERROR_frameType_unknown:
        return HR_MISMATCH;
    case LZ4F_ERROR_allocation_failed:
        return hr_fail_no_memory(error);
    default:
        return hr_fail(error, HR_DAMAGED, "the lz4 data is corrupt: %s", LZ4F_getErrorName(result));
    }
}

static void *create_decoder(uint64_t memory_bytes)
{
    static const struct hr_stream_library library = {.name = "lz4",
                                                     .state_bytes = sizeof(struct decoder),
                                                     .begin = begin,
                                                     .step = step,
                                                     .release = release};
    return hr_streams_create(&library, memory_bytes);
}

/* liblz4 wants room for the worst case at each call, so it writes to a buffer of that size. */
struct encoder {
    LZ4F_cctx *context;
    LZ4F_preferences_t preferences;
    enum { BEFORE_FRAME, IN_FRAME, AFTER_FRAME } phase;
    struct hr_bytes encoded; /* What the caller has yet to take. */
    size_t buffer_bytes;
    uint8_t buffer[];
};

static void destroy_encoder(void *state)
{
    struct encoder *encoder = state;
    if (encoder)
        LZ4F_freeCompressionContext(encoder->context);
    free(encoder);
}

static void *create_encoder(int level)
{
    LZ4F_preferences_t preferences = {.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled,
                                      .compressionLevel = level};
    size_t buffer_bytes = LZ4F_compressBound(ENCODED_BLOCK_BYTES, &preferences);
    struct encoder *encoder = calloc(1, sizeof *encoder + buffer_bytes);
    if (!encoder)
        return NULL;
    encoder->preferences = preferences;
    encoder->buffer_bytes = buffer_bytes;
    if (!LZ4F_isError(LZ4F_createCompressionContext(&encoder->context, LZ4F_VERSION)))
        return encoder;
    destroy_encoder(encoder);
    return NULL;
}

/* Returns the bytes that are now in the buffer, or liblz4's error. */
static size_t fill_buffer(struct encoder *encoder, struct hr_codec_io *io)
{
    LZ4F_cctx *context = encoder->context;
    size_t room = encoder->buffer_bytes;
    if (encoder->phase == BEFORE_FRAME) {
        encoder->phase = IN_FRAME;
        return LZ4F_compressBegin(context, encoder->buffer, room, &encoder->preferences);
    }
    if (!io->input_size) {
        encoder->phase = AFTER_FRAME;
        return LZ4F_compressEnd(context, encoder->buffer, room, NULL);
    }
    size_t size = hr_min(io->input_size, ENCODED_BLOCK_BYTES);
    size_t result = LZ4F_compressUpdate(context, encoder->buffer, room, io->input, size, NULL);
    hr_codec_advance(io, size, 0);
    return result;
}

static enum hr_status encode(void *state, struct hr_codec_io *io, struct hr_error *error)
{
    struct encoder *encoder = state;
    while (hr_codec_deliver(io, &encoder->encoded) && (io->input_size || io->input_ends)) {
        if (encoder->phase == AFTER_FRAME) {
            encoder->phase = BEFORE_FRAME;
            return HR_END;
        }
        size_t result = fill_buffer(encoder, io);
        if (LZ4F_isError(result))
            return hr_fail(error, HR_IO, "cannot compress: %s", LZ4F_getErrorName(result));
        encoder->encoded = (struct hr_bytes){encoder->buffer, result};
    }
    return HR_OK;
}
#endif

const struct hr_codec hr_codec_lz4 = {
    .name = "lz4",
    .endings = {".lz4"},
    .level_default = 1,
    .level_min = 1,
    .level_max = 12,
    .detect = detect,
#ifdef HAVE_LZ4
    .decoder_bytes = decoder_bytes,
    .decoder_create = create_decoder,
    HR_STREAMS_CODEC_MEMBERS,
    .encoder_create = create_encoder,
    .encoder_destroy = destroy_encoder,
    .encode = encode,
#else
    .missing_package = "liblz4-dev",
#endif
};
