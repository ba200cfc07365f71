/* Written from the formats' specifications, apart from the code that checks them. */
#include <stdio.h>
#include <zlib.h>

#include "base/crc32c.h"
#include "tests/fuzz/fuzz.h"

enum { MARK_BYTES = 4, TAR_BLOCK_BYTES = 512, TAR_SUM_OFFSET = 148, TAR_SUM_BYTES = 8 };

static bool is_marked(const uint8_t *data, const char *mark)
{
    return memcmp(data, mark, strlen(mark)) == 0;
}

static void seal(uint8_t *data, size_t size)
{
    uint32_t checksum = hr_crc32c(data, size);
    checksum = (checksum >> 15 | checksum << 17) + 0xa282ead8U;
    memcpy(data + size, &checksum, sizeof checksum);
}

static void mend_tfrecords(uint8_t *data, size_t size)
{
    uint8_t *end = data + size;
    for (uint8_t *at = data; (at = memmem(at, (size_t)(end - at), "SEAL", MARK_BYTES)); at++) {
        if (at - data < 8)
            continue;
        seal(at - 8, 8);
        uint64_t length = hr_load64(at - 8);
        uint8_t *payload = at + MARK_BYTES;
        if (hr_add_saturating(length, MARK_BYTES) <= (uint64_t)(end - payload) &&
            is_marked(payload + length, "SEAL"))
            seal(payload, length);
    }
}

static void mend_tar_header(uint8_t *header)
{
    char *field = (char *)header + TAR_SUM_OFFSET;
    unsigned sum = 0;
    memset(field, ' ', TAR_SUM_BYTES);
    for (size_t i = 0; i < TAR_BLOCK_BYTES; i++)
        sum += header[i];
    (void)snprintf(field, TAR_SUM_BYTES, "%06o", sum & 0777777);
}

/* After the signature, each chunk is a length, a type, data, and a CRC of the last two. */
static void mend_png(uint8_t *data, size_t size)
{
    for (size_t at = 8; at + 12 <= size;) {
        size_t end = at + 8 + __builtin_bswap32(hr_load32(data + at));
        if (end + MARK_BYTES > size || !is_marked(data + end, "CRC!"))
            return;
        uint32_t checksum = __builtin_bswap32((uint32_t)crc32_z(0, data + at + 4, end - at - 4));
        memcpy(data + end, &checksum, sizeof checksum);
        at = end + MARK_BYTES;
    }
}

void mend_checksums(uint8_t *data, size_t size)
{
    mend_png(data, size);
    mend_tfrecords(data, size);
    for (size_t at = 0; at + TAR_BLOCK_BYTES <= size; at += TAR_BLOCK_BYTES) {
        if (is_marked(data + at + TAR_SUM_OFFSET, "SUM"))
            mend_tar_header(data + at);
    }
}
