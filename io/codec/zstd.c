/* Zstandard (RFC 8878), with any number of frames. */
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "io/codec/codec.h"
#include "io/codec/skippable.h"

enum {
    WINDOW_LOG_MIN = 10,
    WINDOW_LOG_USUAL = 23, /* The most that levels up to 19 use. */
    WINDOW_LOG_MAX = 31,
    SINGLE_SEGMENT = 0x20,
    PIECE_BYTES_MAX = ZSTD_BLOCKSIZE_MAX + 3, /* A block, and the header of the next. */
    BYTES_BESIDE_WINDOW = 768 << 10           /* Tables, and blocks on their way in and out. */
};

struct decoder {
    ZSTD_DCtx *context;
    int window_log_max;
    bool in_frame;
    bool has_frame; /* A frame has been read to its end. */
    bool may_hold_output;
    size_t wanted; /* The size of the next piece of input. */
    size_t gathered_size;
    uint8_t gathered[PIECE_BYTES_MAX]; /* A piece that came in several calls. */
};

static bool detect(const uint8_t *head, size_t size)
{
    struct hr_bytes frame = hr_after_skippable((struct hr_bytes){head, size});
    uint32_t magic = frame.size < 4 ? 0 : hr_load32(frame.data);
    return frame.size < size ? magic != HR_LZ4_MAGIC : magic == ZSTD_MAGICNUMBER;
}

/* The window of a frame; 0 if these bytes do not show it. */
static uint64_t first_window_bytes(struct hr_bytes frame)
{
    const uint8_t *head = frame.data;
    size_t size = frame.size;
    if (size < 6 || hr_load32(head) != ZSTD_MAGICNUMBER)
        return 0;
    if (head[4] & SINGLE_SEGMENT) {
        uint64_t content_bytes = ZSTD_getFrameContentSize(head, size);
        return content_bytes < ZSTD_CONTENTSIZE_ERROR ? content_bytes : 0;
    }
    uint64_t base = (uint64_t)1 << (WINDOW_LOG_MIN + (head[5] >> 3));
    return base + base / 8 * (head[5] & 7);
}

static uint64_t bytes_for_window(int window_log)
{
    return ((uint64_t)1 << window_log) + BYTES_BESIDE_WINDOW;
}

/* A later frame may need more than the first, so there is always room for the usual window. */
static uint64_t decoder_bytes(const uint8_t *head, size_t size)
{
    uint64_t window_bytes = first_window_bytes(hr_after_skippable((struct hr_bytes){head, size}));
    int window_log = WINDOW_LOG_USUAL;
    while (window_log < WINDOW_LOG_MAX && (uint64_t)1 << window_log < window_bytes)
        window_log++;
    return bytes_for_window(window_log);
}

static void destroy_decoder(void *state)
{
    struct decoder *decoder = state;
    if (decoder)
        ZSTD_freeDCtx(decoder->context);
    free(decoder);
}

static void *create_decoder(uint64_t memory_bytes)
{
    struct decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;
    int window_log = WINDOW_LOG_MAX;
    while (window_log > WINDOW_LOG_MIN && bytes_for_window(window_log) > memory_bytes)
        window_log--;
    decoder->context = ZSTD_createDCtx();
    decoder->window_log_max = window_log;
    decoder->wanted = 1;
    if (decoder->context &&
        !ZSTD_isError(ZSTD_DCtx_setParameter(decoder->context, ZSTD_d_windowLogMax, window_log)))
        return decoder;
    destroy_decoder(decoder);
    return NULL;
}

static void reset_decoder(void *state)
{
    struct decoder *decoder = state;
    ZSTD_DCtx_reset(decoder->context, ZSTD_reset_session_only);
    decoder->in_frame = decoder->has_frame = decoder->may_hold_output = false;
    decoder->wanted = 1;
    decoder->gathered_size = 0;
}

static enum hr_status fail_decoding(const struct decoder *decoder, size_t result,
                                    struct hr_error *error)
{
    switch (ZSTD_getErrorCode(result)) {
    case ZSTD_error_memory_allocation:
        return hr_fail_no_memory(error);
    case ZSTD_error_frameParameter_windowTooLarge:
        return hr_fail(error, HR_LIMIT,
                       "a zstd frame needs a larger window than the %s set aside for this shard; "
                       "if it is not corrupt, recompress it without --long or --ultra",
                       hr_format_size((uint64_t)1 << decoder->window_log_max).text);
    case ZSTD_error_prefix_unknown:
        if (decoder->has_frame)
            return hr_fail(error, HR_DAMAGED, "the zstd data is followed by bytes of another kind");
        return hr_fail(error, HR_DAMAGED, "this is not zstd data; try compression=auto");
    case ZSTD_error_dictionary_wrong:
        return hr_fail(error, HR_DAMAGED, "the zstd data needs a dictionary that is not in it");
    case ZSTD_error_checksum_wrong:
        return hr_fail(error, HR_DAMAGED, "the zstd data is corrupt: its checksum is wrong");
    default:
        return hr_fail(error, HR_DAMAGED, "the zstd data is corrupt: %s",
                       ZSTD_getErrorName(result));
    }
}

/* Whether the next piece is at hand, in the input or gathered. The last may be short. */
static bool has_piece(struct decoder *decoder, struct hr_codec_io *io)
{
    if (!decoder->gathered_size && io->input_size >= decoder->wanted)
        return true;
    if (io->input_size && decoder->gathered_size < decoder->wanted) {
        size_t size = hr_min(io->input_size, decoder->wanted - decoder->gathered_size);
        memcpy(decoder->gathered + decoder->gathered_size, io->input, size);
        decoder->gathered_size += size;
        hr_codec_advance(io, size, 0);
    }
    return decoder->gathered_size >= decoder->wanted || (decoder->gathered_size && io->input_ends);
}

/*
 * A call that fails does not report the output that it made. So each call either takes the piece
 * of input that zstd asked for or gives output, and what comes out before a fault does not depend
 * on how the bytes were divided among calls.
 */
static size_t step(struct decoder *decoder, struct hr_codec_io *io)
{
    ZSTD_inBuffer input = {decoder->gathered, 0, 0};
    ZSTD_outBuffer output = {io->output, 0, 0};
    if (decoder->may_hold_output)
        output.size = io->output_size;
    else if (decoder->gathered_size)
        input.size = hr_min(decoder->gathered_size, decoder->wanted);
    else
        input = (ZSTD_inBuffer){io->input, decoder->wanted, 0};
    size_t result = ZSTD_decompressStream(decoder->context, &output, &input);
    hr_codec_advance(io, decoder->gathered_size ? 0 : input.pos, output.pos);
    if (decoder->gathered_size) {
        decoder->gathered_size -= input.pos;
        memmove(decoder->gathered, decoder->gathered + input.pos, decoder->gathered_size);
    }
    decoder->wanted = hr_clamp(result, 1, PIECE_BYTES_MAX);
    decoder->in_frame = result != 0;
    decoder->may_hold_output = decoder->in_frame && output.pos == output.size;
    return result;
}

static enum hr_status decode(void *state, struct hr_codec_io *io, bool *frame_ended,
                             struct hr_error *error)
{
    struct decoder *decoder = state;
    *frame_ended = false;
    while (decoder->may_hold_output ? io->output_size > 0 : has_piece(decoder, io)) {
        size_t result = step(decoder, io);
        if (ZSTD_isError(result))
            return fail_decoding(decoder, result, error);
        if (!decoder->in_frame) {
            *frame_ended = decoder->has_frame = true;
            return HR_OK;
        }
    }
    if (decoder->may_hold_output || !io->input_ends)
        return HR_OK;
    if (decoder->in_frame)
        return hr_fail(error, HR_DAMAGED, "the zstd file is cut short inside a frame");
    return HR_END;
}

static void destroy_encoder(void *context)
{
    ZSTD_freeCCtx(context);
}

static void *create_encoder(int level)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (context && !ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level)) &&
        !ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1)))
        return context;
    destroy_encoder(context);
    return NULL;
}

static enum hr_status encode(void *context, struct hr_codec_io *io, struct hr_error *error)
{
    while (io->output_size && (io->input_size || io->input_ends)) {
        ZSTD_inBuffer input = {io->input, io->input_size, 0};
        ZSTD_outBuffer output = {io->output, io->output_size, 0};
        size_t result = ZSTD_compressStream2(context, &output, &input,
                                             io->input_ends ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
            return hr_fail_no_memory(error);
        if (ZSTD_isError(result))
            return hr_fail(error, HR_IO, "cannot compress: %s", ZSTD_getErrorName(result));
        hr_codec_advance(io, input.pos, output.pos);
        if (io->input_ends && result == 0)
            return HR_END;
    }
    return HR_OK;
}

const struct hr_codec hr_codec_zstd = {
    .name = "zstd",
    .endings = {".zst", ".zstd"},
    .has_frames = true,
    .level_default = 3,
    .level_min = 1,
    .level_max = 19, /* Higher levels need more than the usual window. */
    .detect = detect,
    .decoder_bytes = decoder_bytes,
    .decoder_create = create_decoder,
    .decoder_reset = reset_decoder,
    .decoder_destroy = destroy_decoder,
    .decode = decode,
    .encoder_create = create_encoder,
    .encoder_destroy = destroy_encoder,
    .encode = encode,
};
