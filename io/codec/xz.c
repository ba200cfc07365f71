/* xz, with any number of streams and blocks, through liblzma. */
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "io/codec/streams.h"

static bool detect(const uint8_t *head, size_t size)
{
    static const uint8_t magic[] = {0xfd, '7', 'z', 'X', 'Z', 0};
    return size >= sizeof magic && memcmp(head, magic, sizeof magic) == 0;
}

#ifdef HAVE_LZMA
#include <lzma.h>

/* The dictionary of the levels up to the default, 6. */
#define USUAL_DICTIONARY_BYTES (8 * HR_MIB)

static lzma_ret run(lzma_stream *stream, struct hr_codec_io *io, lzma_action action)
{
    stream->next_in = io->input;
    stream->avail_in = io->input_size;
    stream->next_out = io->output;
    stream->avail_out = io->output_size;
    lzma_ret result = lzma_code(stream, action);
    hr_codec_advance(io, io->input_size - stream->avail_in, io->output_size - stream->avail_out);
    return result;
}

/* Given no memory, liblzma stops at the first block and says how much that needs. */
static uint64_t first_block_bytes(const uint8_t *head, size_t size)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    struct hr_codec_io io = {.input = head, .input_size = size};
    bool is_known = lzma_stream_decoder(&stream, 1, LZMA_CONCATENATED) == LZMA_OK &&
                    run(&stream, &io, LZMA_RUN) == LZMA_MEMLIMIT_ERROR;
    uint64_t bytes = is_known ? lzma_memusage(&stream) : 0;
    lzma_end(&stream);
    return bytes;
}

/* A later block may need more than the first, so there is always room for the usual one. */
static uint64_t decoder_bytes(const uint8_t *head, size_t size)
{
    uint64_t library_bytes = hr_max(first_block_bytes(head, size), USUAL_DICTIONARY_BYTES);
    return hr_round_up(library_bytes + HR_STREAMS_BYTES, HR_MIB);
}

static bool begin(void *stream, uint64_t memory_bytes)
{
    return lzma_stream_decoder(stream, memory_bytes, 0) == LZMA_OK;
}

static enum hr_status step(void *stream, struct hr_codec_io *io, struct hr_error *error)
{
    switch (run(stream, io, LZMA_RUN)) {
    case LZMA_OK:
    case LZMA_BUF_ERROR: /* It only wants more input. */
        return HR_OK;
    case LZMA_STREAM_END:
        return HR_END;
    case LZMA_FORMAT_ERROR:
        return HR_MISMATCH;
    case LZMA_MEM_ERROR:
        return hr_fail_no_memory(error);
    case LZMA_MEMLIMIT_ERROR:
        return hr_fail(error, HR_LIMIT,
                       "an xz block needs %s, which is more than the shard's first block showed; "
                       "recompress the whole shard at one level",
                       hr_format_size(lzma_memusage(stream)).text);
    case LZMA_OPTIONS_ERROR:
        return hr_fail(error, HR_DAMAGED,
                       "the xz data is corrupt, or has a filter that liblzma %s lacks",
                       lzma_version_string());
    default:
        return hr_fail(error, HR_DAMAGED, "the xz data is corrupt");
    }
}

static void release(void *stream)
{
    lzma_end(stream);
}

static void *create_decoder(uint64_t memory_bytes)
{
    static const struct hr_stream_library library = {.name = "xz",
                                                     .state_bytes = sizeof(lzma_stream),
                                                     .padding_unit = 4,
                                                     .begin = begin,
                                                     .step = step,
                                                     .release = release};
    return hr_streams_create(&library, memory_bytes);
}

struct encoder {
    lzma_stream stream;
    int level;
    bool in_stream;
};

static void *create_encoder(int level)
{
    struct encoder *encoder = calloc(1, sizeof *encoder);
    if (encoder)
        encoder->level = level;
    return encoder;
}

static void destroy_encoder(void *state)
{
    struct encoder *encoder = state;
    if (encoder)
        lzma_end(&encoder->stream);
    free(encoder);
}

static enum hr_status encode(void *state, struct hr_codec_io *io, struct hr_error *error)
{
    struct encoder *encoder = state;
    lzma_ret result = LZMA_OK;
    if (!encoder->in_stream)
        result = lzma_easy_encoder(&encoder->stream, (uint32_t)encoder->level, LZMA_CHECK_CRC64);
    while (result == LZMA_OK && io->output_size && (io->input_size || io->input_ends))
        result = run(&encoder->stream, io, io->input_ends ? LZMA_FINISH : LZMA_RUN);
    encoder->in_stream = result == LZMA_OK;
    if (result == LZMA_OK || result == LZMA_STREAM_END)
        return result == LZMA_OK ? HR_OK : HR_END;
    if (result == LZMA_MEM_ERROR)
        return hr_fail_no_memory(error);
    return hr_fail(error, HR_IO, "cannot compress: liblzma gave error %d", (int)result);
}
#endif

const struct hr_codec hr_codec_xz = {
    .name = "xz",
    .endings = {".xz"},
    .level_default = 6,
    .level_max = 9,
    .detect = detect,
#ifdef HAVE_LZMA
    .decoder_bytes = decoder_bytes,
    .decoder_create = create_decoder,
    HR_STREAMS_CODEC_MEMBERS,
    .encoder_create = create_encoder,
    .encoder_destroy = destroy_encoder,
    .encode = encode,
#else
    .missing_package = "liblzma-dev",
#endif
};
