/* zlib (RFC 1950). Appending to a shard leaves several streams, one after another. */
#include "base/error.h"
#include "base/numbers.h"
#include "io/codec/deflate.h"
#include "io/codec/inflater.h"

enum { METHOD_DEFLATE = 8, HAS_DICTIONARY = 0x20, ZLIB_WINDOW_BITS = 15 };

static bool is_method(uint8_t byte)
{
    return (byte & 15) == METHOD_DEFLATE && (byte >> 4) + 8 <= ZLIB_WINDOW_BITS;
}

static bool passes_check(uint32_t method, uint8_t flags)
{
    return (method << 8 | flags) % 31 == 0;
}

static bool detect(const uint8_t *head, size_t size)
{
    return size >= 2 && is_method(head[0]) && passes_check(head[0], head[1]) &&
           !(head[1] & HAS_DICTIONARY);
}

static enum hr_status read_header(struct hr_header_state *header, uint8_t byte,
                                  struct hr_error *error)
{
    if (header->position++ == 0) {
        header->number = byte;
        return is_method(byte) ? HR_OK : HR_MISMATCH;
    }
    if (!passes_check(header->number, byte))
        return HR_MISMATCH;
    if (byte & HAS_DICTIONARY)
        return hr_fail(error, HR_DAMAGED, "the zlib data needs a dictionary that is not in it");
    return HR_END;
}

static enum hr_status check_trailer(const uint8_t *trailer, uint32_t checksum, uint64_t size,
                                    struct hr_error *error)
{
    (void)size;
    if (__builtin_bswap32(hr_load32(trailer)) != checksum)
        return hr_fail(error, HR_DAMAGED, "the zlib data is corrupt: its checksum is wrong");
    return HR_OK;
}

static const struct hr_wrapper wrapper = {
    .name = "zlib",
    .trailer_bytes = 4,
    .checksum_start = 1,
    .checksum = hr_inflater_adler32,
    .read_header = read_header,
    .check_trailer = check_trailer,
};

static void *create_decoder(uint64_t memory_bytes)
{
    (void)memory_bytes;
    return hr_deflate_decoder_create(&wrapper);
}

static void *create_encoder(int level)
{
    return hr_deflate_encoder_create(level, ZLIB_WINDOW_BITS);
}

const struct hr_codec hr_codec_zlib = {
    .name = "zlib",
    .endings = {".zlib", ".zz", ".deflate"},
    .has_short_magic = true,
    .detect = detect,
    .decoder_create = create_decoder,
    .encoder_create = create_encoder,
    HR_DEFLATE_CODEC_MEMBERS,
};
