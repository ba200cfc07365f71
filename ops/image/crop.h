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
    bool mirrored;    /* The stored pixels run against the upright picture's. */
    bool reversed;    /* The stored pixels run against the result's. */
};

struct hr_crop {
    struct hr_crop_axis across, down;
    uint32_t width, height; /* Of the result. */
    struct hr_frame {
        uint32_t left, top, width, height;
    } frame; /* The part of the result that the picture fills. The rest is a letterbox's bars. */
    bool flipped;
    bool transposed; /* The stored rows are the result's columns. */
};

/* The sides are the upright picture's, and so are the axes that this gives. */
struct hr_crop hr_choose_crop(const struct hr_image_spec *image, uint32_t width, uint32_t height,
                              uint64_t seed);

/* Make a crop show the same part of a picture of another size. Each is a width and a height. */
void hr_carry_crop(struct hr_crop *crop, const struct hr_image_spec *image, const uint32_t from[2],
                   const uint32_t to[2]);

/* What the whole result shows before its flip: left, top, width and height, in upright pixels. */
void hr_crop_box(const struct hr_crop *crop, float box[4]);

/* Turn the axes into those of the stored pixels. The sides are again the upright picture's. */
void hr_orient_crop(struct hr_crop *crop, unsigned orientation, uint32_t width, uint32_t height);

/*
 * Halve the crop's scale at most that often, and only while it stays large enough for the filter.
 * Returns how often.
 */
unsigned hr_reduce_crop(struct hr_crop *crop, const struct hr_image_spec *image,
                        unsigned halvings_max);

#endif
