/*
 * Which part of an image is shown. The same seed must give the same crop on every machine, so this
 * uses only arithmetic whose result IEEE 754 fixes: no exp(), and no sum of a product.
 */
#ifndef HR_OPS_IMAGE_CROP_H
#define HR_OPS_IMAGE_CROP_H

#include "ops/image/image_spec.h"

/* Positions along an axis are counted in this many parts of a pixel. */
#define HR_SUBPIXELS ((int64_t)1 << 16)

struct hr_crop_axis {
    int64_t start, size; /* In subpixels. */
    int64_t low, high;   /* The filter may reach the pixels from low up to high. */
    /* The same part again: those pixels are resized to so many, and the first few are skipped. */
    uint64_t resized, skipped;
    uint32_t outputs; /* The pixels that it becomes. */
    uint32_t margin;  /* The result's pixels before those. */
    bool mirrored;    /* The stored pixels run against the upright picture's. */
    bool reversed;    /* The stored pixels run against the result's. */
};

struct hr_crop {
    struct hr_crop_axis across, down;
    uint32_t width, height; /* Of the result. */
    bool flipped;
    bool transposed; /* The stored rows are the result's columns. */
};

struct hr_crop hr_choose_crop(const struct hr_image_spec *image, uint32_t width, uint32_t height,
                              uint64_t seed);

/*
 * Halve the crop's scale at most that often, and only while it stays large enough for the filter.
 * Returns how often.
 */
unsigned hr_reduce_crop(struct hr_crop *crop, const struct hr_image_spec *image,
                        unsigned halvings_max);

#endif
