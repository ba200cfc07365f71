/*
 * The inner loops of the augmentations. Each works on one row of interleaved samples, and touches
 * nothing past its end. The arithmetic is exact, so every kernel gives the same bytes.
 */
#ifndef HR_OPS_IMAGE_AUGMENT_KERNELS_H
#define HR_OPS_IMAGE_AUGMENT_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#include "base/cpu.h"

enum {
    HR_FRACTION_BITS = 16,    /* Of factors and of coordinates. */
    HR_FACTOR_MAX = 101,      /* Times a sample, it still fits 16 bits. */
    HR_WARP_WEIGHT_BITS = 10, /* Of a tap's weight along one axis. */
    HR_WARP_BORDER = 2,       /* A source repeats its edges for this many pixels, */
    HR_WARP_SPILL_BYTES = 4,  /* and this much after its last row is readable. */

    /* The weights of ITU-R BT.601, which add up to 1 << HR_FRACTION_BITS. */
    HR_GREY_OF_RED = 19595,
    HR_GREY_OF_GREEN = 38470,
    HR_GREY_OF_BLUE = 7471
};

/* Each value is the filter's number of taps along an axis. */
enum hr_warp_filter { HR_WARP_NEAREST = 1, HR_WARP_BILINEAR = 2, HR_WARP_BICUBIC = 4 };

/* Evenly spaced points on a line through a picture. Each lies inside the picture. */
struct hr_warp_line {
    const uint8_t *source; /* The top left corner of the border. */
    size_t stride, channels;
    enum hr_warp_filter filter;
    int32_t x, y; /* The first point, in fixed point. Its whole part is its first tap. */
    int32_t step_x, step_y;
};

struct hr_augment_kernels {
    /* Each sample becomes base + (sample - base) * factor, rounded down and clamped. */
    void (*blend)(uint8_t *row, const uint8_t *base, size_t size, int32_t factor);

    /* Keep the bits of mask, and then invert the samples that are threshold or more. */
    void (*mask_and_invert)(uint8_t *row, size_t size, uint8_t mask, unsigned threshold);

    /* Lower each of lows, and raise each of highs, to the sample in its place. */
    void (*widen_ranges)(const uint8_t *row, size_t size, uint8_t *lows, uint8_t *highs);

    /* Write each colour pixel's grey three times. Returns the sum of the greys. */
    uint32_t (*greys)(const uint8_t *row, size_t pixels, uint8_t *out);

    /* The mean of 3 x 3 pixels, with the middle one counted five times. Reads around the row. */
    void (*smooth)(const uint8_t *row, size_t stride, size_t channels, size_t size, uint8_t *out);

    /* Convert to HSV of 8 bits each, add turn to the hue, and convert back. */
    void (*turn_hue)(uint8_t *row, size_t pixels, uint8_t turn);

    void (*warp)(const struct hr_warp_line *line, size_t pixels, uint8_t *out);
};

extern const struct hr_augment_kernels hr_augment_portable, hr_augment_avx2;

const struct hr_augment_kernels *hr_augment_kernels(enum hr_cpu_level level);

#endif
