/* bzip2, with any number of streams as pbzip2 writes them, through libbz2. */
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/codec/streams.h"

/* Text can start with "BZh" and a level, so the mark of a block or of the end must follow. */
static bool detect(const uint8_t *head, size_t size)
{
    return size >= 10 && memcmp(head, "BZh", 3) == 0 && head[3] >= '1' && head[3] <= '9' &&
           (memcmp(head + 4, "1AY&SY", 6) == 0 ||
            memcmp(head + 4, "\x17\x72\x45\x38\x50\x90", 6) == 0);
}

#ifdef HAVE_BZIP2
#include <bzlib.h>

/* libbz2's manual gives 3,700 kB for the largest blocks. */
#define ARENA_BYTES (4 * HR_MIB - HR_STREAMS_BYTES)

/* libbz2 cannot be reset. It allocates from an arena, so that a new stream costs no allocation. */
struct decoder {
    bz_stream stream;
    size_t used_bytes;
    _Alignas(max_align_t) uint8_t arena[ARENA_BYTES];
};

/* libbz2's sizes have only 32 bits. It takes its input as writable, but never writes to it. */
static void lend(bz_stream *stream, const struct hr_codec_io *io)
{
    stream->next_in = (char *)io->input;
    stream->avail_in = (unsigned)hr_min(io->input_size, UINT32_MAX);
    stream->next_out = (char *)io->output;
    stream->avail_out = (unsigned)hr_min(io->output_size, UINT32_MAX);
}

static void take_back(const bz_stream *stream, struct hr_codec_io *io)
{
    hr_codec_advance(io, hr_min(io->input_size, UINT32_MAX) - stream->avail_in,
                     hr_min(io->output_size, UINT32_MAX) - stream->avail_out);
}

static uint64_t decoder_bytes(const uint8_t *head, size_t size)
{
    (void)head, (void)size;
    return ARENA_BYTES + HR_STREAMS_BYTES;
}

static void *allocate(void *state, int count, int item_bytes)
{
    struct decoder *decoder = state;
    size_t size = hr_round_up((size_t)count * (size_t)item_bytes, _Alignof(max_align_t));
    if (size > ARENA_BYTES - decoder->used_bytes)
        return NULL;
    decoder->used_bytes += size;
    return decoder->arena + decoder->used_bytes - size;
}

static void leave_allocated(void *state, void *piece)
{
    (void)state, (void)piece;
}

static bool begin(void *state, uint64_t memory_bytes)
{
    (void)memory_bytes;
    struct decoder *decoder = state;
    decoder->used_bytes = 0;
    decoder->stream = (bz_stream){.bzalloc = allocate, .bzfree = leave_allocated, .opaque = state};
    return BZ2_bzDecompressInit(&decoder->stream, 0, 0) == BZ_OK;
}

static enum hr_status step(void *state, struct hr_codec_io *io, struct hr_error *error)
{
    struct decoder *decoder = state;
    lend(&decoder->stream, io);
    int result = BZ2_bzDecompress(&decoder->stream);
    take_back(&decoder->stream, io);
    switch (result) {
    case BZ_OK:
        return HR_OK;
    case BZ_STREAM_END:
        return HR_END;
    case BZ_DATA_ERROR_MAGIC:
        return HR_MISMATCH;
    case BZ_MEM_ERROR:
        return hr_fail_no_memory(error);
    default:
        return hr_fail(error, HR_DAMAGED, "the bzip2 data is corrupt");
    }
}

static void *create_decoder(uint64_t memory_bytes)
{
    static const struct hr_stream_library library = {
        .name = "bzip2", .state_bytes = sizeof(struct decoder), .begin = begin, .step = step};
    return hr_streams_create(&library, memory_bytes);
}

struct encoder {
    bz_stream stream; /* Its state is NULL between streams. */
    int level;
};

static void *create_encoder(int level)
{
    struct encoder *encoder = malloc(sizeof *encoder);
    if (encoder)
        *encoder = (struct encoder){.level = level};
    return encoder;
}

static void destroy_encoder(void *state)
{
    struct encoder *encoder = state;
    if (encoder && encoder->stream.state)
        BZ2_bzCompressEnd(&encoder->stream);
    free(encoder);
}

static enum hr_status encode(void *state, struct hr_codec_io *io, struct hr_error *error)
{
    struct encoder *encoder = state;
    bz_stream *stream = &encoder->stream;
    if (!stream->state && BZ2_bzCompressInit(stream, encoder->level, 0, 0) != BZ_OK)
        return hr_fail_no_memory(error);
    while (io->output_size && (io->input_size || io->input_ends)) {
        lend(stream, io);
        bool finishes = io->input_ends && stream->avail_in == io->input_size;
        int result = BZ2_bzCompress(stream, finishes ? BZ_FINISH : BZ_RUN);
        take_back(stream, io);
        if (result < 0)
            return hr_fail(error, HR_IO, "cannot compress: libbz2 gave error %d", result);
        if (result == BZ_STREAM_END) {
            BZ2_bzCompressEnd(stream);
            return HR_END;
        }
    }
    return HR_OK;
}
#endif

const struct hr_codec hr_codec_bzip2 = {
    .name = "bzip2",
    .endings = {".bz2", ".bzip2"},
    .level_default = 9,
    .level_min = 1,
    .level_max = 9,
    .detect = detect,
#ifdef HAVE_BZIP2
    .decoder_bytes = decoder_bytes,
    .decoder_create = create_decoder,
    HR_STREAMS_CODEC_MEMBERS,
    .encoder_create = create_encoder,
    .encoder_destroy = destroy_encoder,
    .encode = encode,
#else
    .missing_package = "libbz2-dev",
#endif
};
