/* Resized samples become the column's items, and are put in their places in its row. */
#ifndef HR_OPS_IMAGE_STORE_H
#define HR_OPS_IMAGE_STORE_H

#include "base/cpu.h"
#include "ops/image/crop.h"

/* Where the resizer's rows go. Places and steps count pixels of the result, row by row. */
struct hr_store {
    const struct hr_image_spec *image;
    enum hr_cpu_level level;
    uint8_t *out;
    bool is_canvas; /* out is the crop's frame alone, as interleaved 8-bit samples. */
    size_t pixel_count;
    ptrdiff_t origin, row_step, pixel_step;
};

/* Fill in the members from pixel_count on. */
void hr_store_place(struct hr_store *store, const struct hr_crop *crop);

void hr_store_row(const struct hr_store *store, size_t row, const uint8_t *samples, size_t pixels);

/* Labels are stored as they are. Other samples are on a scale from 0 to 65,535. */
void hr_store_wide_row(const struct hr_store *store, size_t row, const uint16_t *samples,
                       size_t pixels);

/* Convert a whole canvas into the column's row, which is out. */
void hr_store_canvas(const struct hr_store *canvas, const struct hr_crop *crop, uint8_t *out);

/* RGB to three planes of float32. Returns how many pixels it did, which leaves the last few. */
size_t hr_normalize_planes_avx2(const struct hr_image_spec *image, const uint8_t *samples,
                                size_t pixels, size_t plane_items, uint8_t *out);

#endif
