/* EXIF's orientation tag, which says how the stored pixels are to be turned for showing. */
#ifndef HR_OPS_IMAGE_EXIF_H
#define HR_OPS_IMAGE_EXIF_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { HR_ORIENTATION_MAX = 8, HR_EXIF_PREFIX_BYTES = 6 };

/* JPEG puts this before the block. In PNG and WebP, some programs do. */
static inline bool hr_has_exif_prefix(const uint8_t *block, size_t size)
{
    return size >= HR_EXIF_PREFIX_BYTES && memcmp(block, "Exif\0\0", HR_EXIF_PREFIX_BYTES) == 0;
}

/* From 1 to 8, or 0 if the block has no such tag or is broken. */
unsigned hr_exif_orientation(const uint8_t *block, size_t size);

/* Whether the stored rows are the upright picture's columns. */
static inline bool hr_orientation_transposes(unsigned orientation)
{
    return orientation >= 5;
}

/* Whether the stored pixels run from the upright picture's right to its left. */
static inline bool hr_orientation_mirrors_across(unsigned orientation)
{
    return orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7;
}

/* Likewise, from its bottom to its top. */
static inline bool hr_orientation_mirrors_down(unsigned orientation)
{
    return orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8;
}

#endif
