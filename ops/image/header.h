/* What an image says about itself. This needs no library and no memory, and decodes no pixel. */
#ifndef HR_OPS_IMAGE_HEADER_H
#define HR_OPS_IMAGE_HEADER_H

#include <headrace.h>
#include <stdbool.h>

enum hr_image_format { HR_NOT_AN_IMAGE, HR_JPEG, HR_PNG, HR_WEBP };

/* What a damaged image does not tell is 0. Finding the damage is left to its decoder. */
struct hr_image_header {
    enum hr_image_format format;
    uint32_t width, height; /* As stored. */
    unsigned orientation;   /* As in ops/image/exif.h. */
    unsigned depth_bits;    /* Of a sample, or of a palette's index. */
    bool is_grey, has_palette;
};

enum hr_image_format hr_image_format_of(struct hr_bytes bytes);
struct hr_image_header hr_read_image_header(struct hr_bytes bytes);

#endif
