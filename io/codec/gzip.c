/* gzip (RFC 1952), with any number of members. BGZF is a case of that. */
#include "base/error.h"
#include "base/numbers.h"
#include "io/codec/deflate.h"
#include "io/codec/inflater.h"

enum flag { HAS_CRC = 2, HAS_EXTRA = 4, HAS_NAME = 8, HAS_COMMENT = 16, RESERVED = 0xe0 };
enum part { FIXED, EXTRA_SIZE, EXTRA, NAME, COMMENT, HEADER_CRC, PART_COUNT };
enum { FIXED_BYTES = 10, GZIP_WINDOW_BITS = 15 + 16 };

/* The last byte names the only method there is, deflate. The flags come next. */
static const uint8_t magic[] = {0x1f, 0x8b, 8};

static bool detect(const uint8_t *head, size_t size)
{
    return size >= 2 && memcmp(head, magic, hr_min(size, sizeof magic)) == 0;
}

static bool has_part(const struct hr_header_state *header)
{
    static const uint8_t flags[PART_COUNT] = {[EXTRA_SIZE] = HAS_EXTRA,
                                              [NAME] = HAS_NAME,
                                              [COMMENT] = HAS_COMMENT,
                                              [HEADER_CRC] = HAS_CRC};
    return header->part == EXTRA ? header->number : header->flags & flags[header->part];
}

/* Returns whether the byte is the last of its part. */
static bool take_byte(struct hr_header_state *header, uint8_t byte)
{
    uint32_t position = header->position++;
    switch (header->part) {
    case FIXED:
        if (position == sizeof magic)
            header->flags = byte;
        return header->position == FIXED_BYTES;
    case EXTRA_SIZE:
    case HEADER_CRC:
        header->number = position ? header->number | (uint32_t)byte << 8 : byte;
        return position == 1;
    case EXTRA:
        return header->position == header->number;
    default:
        return !byte;
    }
}

static enum hr_status read_header(struct hr_header_state *header, uint8_t byte,
                                  struct hr_error *error)
{
    if (header->part == FIXED && header->position < sizeof magic && byte != magic[header->position])
        return HR_MISMATCH;
    if (header->part != HEADER_CRC)
        header->checksum = hr_inflater_crc32(header->checksum, &byte, 1);
    if (!take_byte(header, byte))
        return HR_OK;
    if (header->flags & RESERVED)
        return hr_fail(error, HR_DAMAGED, "a gzip header is corrupt: it has unknown flags");
    if (header->part == HEADER_CRC && header->number != (header->checksum & 0xffff))
        return hr_fail(error, HR_DAMAGED, "a gzip header is corrupt: its checksum is wrong");
    header->position = 0;
    while (++header->part < PART_COUNT) {
        if (has_part(header))
            return HR_OK;
    }
    return HR_END;
}

static enum hr_status check_trailer(const uint8_t *trailer, uint32_t checksum, uint64_t size,
                                    struct hr_error *error)
{
    if (hr_load32(trailer) != checksum)
        return hr_fail(error, HR_DAMAGED, "the gzip data is corrupt: its checksum is wrong");
    if (hr_load32(trailer + 4) != (uint32_t)size)
        return hr_fail(error, HR_DAMAGED, "the gzip data is corrupt: its stated size is wrong");
    return HR_OK;
}

static const struct hr_wrapper wrapper = {
    .name = "gzip",
    .allows_padding = true,
    .trailer_bytes = 8,
    .checksum = hr_inflater_crc32,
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
    return hr_deflate_encoder_create(level, GZIP_WINDOW_BITS);
}

const struct hr_codec hr_codec_gzip = {
    .name = "gzip",
    .endings = {".gz", ".gzip", ".bgz"},
    .has_short_magic = true,
    .detect = detect,
    .decoder_create = create_decoder,
    .encoder_create = create_encoder,
    HR_DEFLATE_CODEC_MEMBERS,
};
