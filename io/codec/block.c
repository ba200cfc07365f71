#include "io/codec/block.h"

#include <limits.h>
#include <zstd.h>

#ifdef HAVE_BROTLI
#include <brotli/decode.h>
#endif
#ifdef HAVE_LZ4
#include <lz4.h>
#endif
#ifdef HAVE_SNAPPY
#include <snappy-c.h>
#endif

#include "base/error.h"
#include "base/numbers.h"
#include "io/codec/codec.h"

/* zstd's tables. It needs no window, since it has the whole output. */
#define ZSTD_STATE_BYTES (192 * HR_KIB)

/* Brotli's tables and its largest window, which it allocates at each call. */
#define BROTLI_STATE_BYTES HR_MIB
#define BROTLI_WINDOW_BYTES_MAX (16 * HR_MIB)

/* HR_DAMAGED needs no message. */
typedef enum hr_status decode_function(struct hr_block_decoder *decoder, enum hr_need need,
                                       struct hr_block block);

/* ---- Codecs that keep a state ---- */

static const struct hr_codec *streaming_codec(enum hr_block_codec codec)
{
    const struct hr_codec *found = NULL;
    return hr_codec_find(codec == HR_BLOCK_GZIP ? "gzip" : "lz4", &found, NULL) == HR_OK ? found
                                                                                         : NULL;
}

void hr_block_decoder_stop(struct hr_block_decoder *decoder)
{
    if (decoder->state && decoder->codec == HR_BLOCK_ZSTD)
        ZSTD_freeDCtx(decoder->state);
    else if (decoder->state)
        streaming_codec(decoder->codec)->decoder_destroy(decoder->state);
    if (decoder->charged_bytes)
        hr_memory_refund(decoder->memory, decoder->charged_bytes);
    *decoder = (struct hr_block_decoder){.memory = decoder->memory};
}

/* Make room for the codec's state, unless that is there. */
static bool charge(struct hr_block_decoder *decoder, enum hr_block_codec codec, uint64_t size,
                   enum hr_need need)
{
    if (decoder->state && decoder->codec == codec)
        return true;
    hr_block_decoder_stop(decoder);
    if (!hr_memory_charge(decoder->memory, size, need))
        return false;
    decoder->codec = codec;
    decoder->charged_bytes = size;
    return true;
}

static enum hr_status decode_zstd(struct hr_block_decoder *decoder, enum hr_need need,
                                  struct hr_block block)
{
    if (!charge(decoder, block.codec, ZSTD_STATE_BYTES, need))
        return HR_LIMIT;
    if (!decoder->state && !(decoder->state = ZSTD_createDCtx()))
        return HR_NO_MEMORY;
    size_t size = ZSTD_decompressDCtx(decoder->state, block.out, block.size, block.stored.data,
                                      block.stored.size);
    return size == block.size ? HR_OK : HR_DAMAGED;
}

static enum hr_status decode_stream(struct hr_block_decoder *decoder, enum hr_need need,
                                    struct hr_block block)
{
    const struct hr_codec *codec = streaming_codec(block.codec);
    if (!codec || codec->missing_package)
        return HR_UNSUPPORTED;
    uint64_t state_bytes = codec->decoder_bytes(block.stored.data, block.stored.size);
    if (!charge(decoder, block.codec, state_bytes, need))
        return HR_LIMIT;
    if (decoder->state)
        codec->decoder_reset(decoder->state);
    else if (!(decoder->state = codec->decoder_create(state_bytes)))
        return HR_NO_MEMORY;
    struct hr_codec_io io = {block.stored.data, block.stored.size, true, block.out, block.size};
    uint8_t excess;
    bool is_full = false;
    enum hr_status status = HR_OK;
    /* A decoder may need room to go on to its checksum. It must leave that room unused. */
    while (status == HR_OK && !(is_full && io.output_size == 0)) {
        if (io.output_size == 0) {
            is_full = true;
            io.output = &excess;
            io.output_size = 1;
        }
        status = codec->decode(decoder->state, &io, &(bool){false}, NULL);
    }
    if (status == HR_END && io.output_size == is_full)
        return HR_OK;
    return status == HR_NO_MEMORY ? status : HR_DAMAGED;
}

/* ---- Codecs that keep none ---- */

#ifdef HAVE_SNAPPY
static enum hr_status decode_snappy(struct hr_block_decoder *decoder, enum hr_need need,
                                    struct hr_block block)
{
    (void)decoder, (void)need;
    size_t size = block.size;
    snappy_status status = snappy_uncompress((const char *)block.stored.data, block.stored.size,
                                             (char *)block.out, &size);
    return status == SNAPPY_OK && size == block.size ? HR_OK : HR_DAMAGED;
}
#else
#define decode_snappy NULL
#endif

#ifdef HAVE_BROTLI
static enum hr_status decode_brotli(struct hr_block_decoder *decoder, enum hr_need need,
                                    struct hr_block block)
{
    uint64_t state_bytes = BROTLI_STATE_BYTES + hr_min(2 * block.size, BROTLI_WINDOW_BYTES_MAX);
    if (!hr_memory_charge(decoder->memory, state_bytes, need))
        return HR_LIMIT;
    size_t size = block.size;
    BrotliDecoderResult result =
        BrotliDecoderDecompress(block.stored.size, block.stored.data, &size, block.out);
    hr_memory_refund(decoder->memory, state_bytes);
    return result == BROTLI_DECODER_RESULT_SUCCESS && size == block.size ? HR_OK : HR_DAMAGED;
}
#else
#define decode_brotli NULL
#endif

#ifdef HAVE_LZ4
/* Returns the size of the output, or a negative number. */
static int decode_lz4_part(struct hr_bytes stored, uint8_t *out, size_t room)
{
    if (stored.size > INT_MAX)
        return -1;
    return LZ4_decompress_safe((const char *)stored.data, (char *)out, (int)stored.size,
                               (int)hr_min(room, INT_MAX));
}

static enum hr_status decode_lz4(struct hr_block_decoder *decoder, enum hr_need need,
                                 struct hr_block block)
{
    (void)decoder, (void)need;
    int size = decode_lz4_part(block.stored, block.out, block.size);
    return size >= 0 && (size_t)size == block.size ? HR_OK : HR_DAMAGED;
}

static bool take_size(struct hr_bytes *stored, size_t *size)
{
    if (stored->size < sizeof(uint32_t))
        return false;
    *size = __builtin_bswap32(hr_load32(stored->data));
    *stored = (struct hr_bytes){stored->data + sizeof(uint32_t), stored->size - sizeof(uint32_t)};
    return true;
}

/* Hadoop writes a decoded size, and then parts that come to so much, each after its stored size. */
static bool decode_hadoop_frames(struct hr_block block)
{
    size_t done = 0;
    for (size_t size; take_size(&block.stored, &size);) {
        if (size > block.size - done)
            return false;
        for (size_t end = done + size, part; done < end;) {
            if (!take_size(&block.stored, &part) || part > block.stored.size)
                return false;
            int made = decode_lz4_part((struct hr_bytes){block.stored.data, part}, block.out + done,
                                       end - done);
            if (made <= 0)
                return false;
            done += (size_t)made;
            block.stored = (struct hr_bytes){block.stored.data + part, block.stored.size - part};
        }
    }
    return done == block.size && block.stored.size == 0;
}

static enum hr_status decode_lz4_hadoop(struct hr_block_decoder *decoder, enum hr_need need,
                                        struct hr_block block)
{
    return decode_hadoop_frames(block) ? HR_OK : decode_lz4(decoder, need, block);
}
#else
#define decode_lz4 NULL
#define decode_lz4_hadoop NULL
#endif

static const struct {
    const char *name;
    const char *package;
    decode_function *decode;
} codecs[] = {
    [HR_BLOCK_SNAPPY] = {"Snappy", "libsnappy-dev", decode_snappy},
    [HR_BLOCK_GZIP] = {"gzip", "zlib1g-dev", decode_stream},
    [HR_BLOCK_BROTLI] = {"Brotli", "libbrotli-dev", decode_brotli},
    [HR_BLOCK_ZSTD] = {"zstd", "libzstd-dev", decode_zstd},
    [HR_BLOCK_LZ4] = {"LZ4", "liblz4-dev", decode_lz4},
    [HR_BLOCK_LZ4_HADOOP] = {"LZ4", "liblz4-dev", decode_lz4_hadoop},
    [HR_BLOCK_LZ4_FRAME] = {"LZ4", "liblz4-dev", decode_stream},
};

enum hr_status hr_block_decode(struct hr_block_decoder *decoder, enum hr_need need,
                               struct hr_block block, struct hr_error *error)
{
    const char *name = codecs[block.codec].name;
    decode_function *decode = codecs[block.codec].decode;
    enum hr_status status = decode ? decode(decoder, need, block) : HR_UNSUPPORTED;
    if (status == HR_UNSUPPORTED)
        return hr_fail(
            error, status,
            "it is compressed with %s, which this build lacks; install %s and build again", name,
            codecs[block.codec].package);
    if (status == HR_DAMAGED)
        return hr_fail(error, status,
                       "the %s data is corrupt, or does not come to the %zu bytes that it declares",
                       name, block.size);
    return status == HR_NO_MEMORY ? hr_fail_no_memory(error) : status;
}
