#include "ops/image/header.h"

#include "base/numbers.h"
#include "ops/image/exif.h"

enum { PNG_SIGNATURE_BYTES = 8, RIFF_HEADER_BYTES = 12 };

static bool has_text(struct hr_bytes bytes, size_t at, const char *text)
{
    return bytes.size >= at + strlen(text) && memcmp(bytes.data + at, text, strlen(text)) == 0;
}

enum hr_image_format hr_image_format_of(struct hr_bytes bytes)
{
    if (has_text(bytes, 0, "\xff\xd8\xff"))
        return HR_JPEG;
    if (has_text(bytes, 0, "\x89PNG\r\n\x1a\n"))
        return HR_PNG;
    return has_text(bytes, 0, "RIFF") && has_text(bytes, 8, "WEBP") ? HR_WEBP : HR_NOT_AN_IMAGE;
}

static uint32_t load_big16(const uint8_t *at)
{
    return (uint32_t)at[0] << 8 | at[1];
}

static uint32_t load_big32(const uint8_t *at)
{
    return __builtin_bswap32(hr_load32(at));
}

enum { JPEG_TEM = 0x01, JPEG_RST0 = 0xd0, JPEG_SOI = 0xd8, JPEG_SOS = 0xda, JPEG_APP1 = 0xe1 };

/* Three markers in the frames' range are tables or reserved. */
static bool starts_frame(uint8_t marker)
{
    return marker >> 4 == 0xc && marker != 0xc4 && marker != 0xc8 && marker != 0xcc;
}

static bool starts_segment(const uint8_t *at)
{
    uint8_t marker = at[1];
    return at[0] == 0xff && marker > JPEG_TEM && marker != 0xff &&
           (marker < JPEG_RST0 || marker > JPEG_SOI);
}

/* Stray bytes between segments are passed over, as libjpeg does. */
static void read_jpeg(struct hr_bytes bytes, struct hr_image_header *header)
{
    for (size_t at = 2; at + 4 <= bytes.size;) {
        const uint8_t *segment = bytes.data + at;
        if (!starts_segment(segment)) {
            at++;
            continue;
        }
        const uint8_t *body = segment + 4;
        size_t size = hr_max(load_big16(segment + 2), 2) - 2;
        at += 4 + size;
        if (segment[1] == JPEG_SOS || at > bytes.size)
            return;
        if (segment[1] == JPEG_APP1 && !header->orientation && hr_has_exif_prefix(body, size))
            header->orientation = hr_exif_orientation(body, size);
        if (starts_frame(segment[1]) && size >= 6) {
            header->depth_bits = body[0];
            header->height = load_big16(body + 1);
            header->width = load_big16(body + 3);
            header->is_grey = body[5] == 1;
        }
    }
}

enum { PNG_FRAME_BYTES = 12, PNG_IHDR_BYTES = 13, PNG_COLOR_BIT = 2, PNG_PALETTE = 3 };

static void read_png(struct hr_bytes bytes, struct hr_image_header *header)
{
    for (size_t at = PNG_SIGNATURE_BYTES; at + PNG_FRAME_BYTES <= bytes.size;) {
        const uint8_t *body = bytes.data + at + 8;
        size_t size = load_big32(bytes.data + at);
        if (size > bytes.size - at - PNG_FRAME_BYTES || has_text(bytes, at + 4, "IEND"))
            return;
        if (!header->width && has_text(bytes, at + 4, "IHDR") && size == PNG_IHDR_BYTES) {
            header->width = load_big32(body);
            header->height = load_big32(body + 4);
            header->depth_bits = body[8];
            header->is_grey = !(body[9] & PNG_COLOR_BIT);
            header->has_palette = body[9] == PNG_PALETTE;
        } else if (has_text(bytes, at + 4, "eXIf")) {
            header->orientation = hr_exif_orientation(body, size);
        }
        at += PNG_FRAME_BYTES + size;
    }
}

enum { WEBP_SIDE_BITS = 14, WEBP_SIDE_MASK = (1 << WEBP_SIDE_BITS) - 1 };

/* The first chunk has the size: an extended header, a lossy frame or a lossless one. */
static void read_webp_size(const uint8_t *chunk, size_t size, struct hr_image_header *header)
{
    const uint8_t *body = chunk + 8;
    if (memcmp(chunk, "VP8X", 4) == 0 && size >= 10) {
        header->width = 1 + (hr_load32(body + 3) >> 8);
        header->height = 1 + (hr_load32(body + 6) >> 8);
    } else if (memcmp(chunk, "VP8 ", 4) == 0 && size >= 10) {
        header->width = hr_load32(body + 6) & WEBP_SIDE_MASK;
        header->height = hr_load32(body + 6) >> 16 & WEBP_SIDE_MASK;
    } else if (memcmp(chunk, "VP8L", 4) == 0 && size >= 5) {
        header->width = 1 + (hr_load32(body + 1) & WEBP_SIDE_MASK);
        header->height = 1 + (hr_load32(body + 1) >> WEBP_SIDE_BITS & WEBP_SIDE_MASK);
    }
}

static void read_webp(struct hr_bytes bytes, struct hr_image_header *header)
{
    header->depth_bits = 8;
    for (size_t at = RIFF_HEADER_BYTES; at + 8 <= bytes.size;) {
        size_t size = hr_load32(bytes.data + at + 4);
        if (size > bytes.size - at - 8)
            return;
        if (at == RIFF_HEADER_BYTES)
            read_webp_size(bytes.data + at, size, header);
        else if (has_text(bytes, at, "EXIF"))
            header->orientation = hr_exif_orientation(bytes.data + at + 8, size);
        at += 8 + size + size % 2;
    }
}

struct hr_image_header hr_read_image_header(struct hr_bytes bytes)
{
    struct hr_image_header header = {.format = hr_image_format_of(bytes)};
    if (header.format == HR_JPEG)
        read_jpeg(bytes, &header);
    else if (header.format == HR_PNG)
        read_png(bytes, &header);
    else if (header.format == HR_WEBP)
        read_webp(bytes, &header);
    return header;
}
