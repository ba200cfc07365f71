#include "ops/image/exif.h"

#include <string.h>

enum {
    TIFF_HEADER_BYTES = 8,
    ENTRY_BYTES = 12, /* A tag, a type, a count and a value. */
    ORIENTATION_TAG = 0x0112,
    TYPE_SHORT = 3,
    TYPE_LONG = 4
};

static uint32_t load(const uint8_t *at, size_t size, bool is_big_endian)
{
    uint32_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | at[is_big_endian ? i : size - 1 - i];
    return value;
}

static unsigned orientation_in(const uint8_t *entry, bool is_big_endian)
{
    uint32_t type = load(entry + 2, 2, is_big_endian);
    if ((type != TYPE_SHORT && type != TYPE_LONG) || load(entry + 4, 4, is_big_endian) != 1)
        return 0;
    uint32_t value = load(entry + 8, type == TYPE_SHORT ? 2 : 4, is_big_endian);
    return value <= HR_ORIENTATION_MAX ? value : 0;
}

unsigned hr_exif_orientation(const uint8_t *block, size_t size)
{
    if (hr_has_exif_prefix(block, size)) {
        block += HR_EXIF_PREFIX_BYTES;
        size -= HR_EXIF_PREFIX_BYTES;
    }
    if (size < TIFF_HEADER_BYTES)
        return 0;
    bool is_big_endian = memcmp(block, "MM\0*", 4) == 0;
    if (!is_big_endian && memcmp(block, "II*\0", 4) != 0)
        return 0;
    /* The first directory describes the picture. Later ones are about its thumbnail. */
    size_t at = load(block + 4, 4, is_big_endian);
    if (at > size - 2)
        return 0;
    uint32_t count = load(block + at, 2, is_big_endian);
    for (at += 2; count && size - at >= ENTRY_BYTES; count--, at += ENTRY_BYTES) {
        if (load(block + at, 2, is_big_endian) == ORIENTATION_TAG)
            return orientation_in(block + at, is_big_endian);
    }
    return 0;
}
