/*
 * The operations that the augmentations are made of, each as torchvision applies it to a Pillow
 * image. They follow the note on arithmetic in ops/image/crop.h.
 */
#ifndef HR_OPS_IMAGE_AUGMENT_OPERATIONS_H
#define HR_OPS_IMAGE_AUGMENT_OPERATIONS_H

#include "ops/image/augment/kernels.h"

/* With sides up to this, a coordinate fits 32 bits in fixed point, and so does an offset. */
enum { HR_CANVAS_SIDE_MAX = 16384 };

/* A whole picture of 1 or 3 interleaved channels, with no gaps between its rows. */
struct hr_canvas {
    uint8_t *pixels;
    size_t width, height, channels;
};

/* Draws pick by these numbers, so they must not change. Each comment says what the amount is. */
enum hr_operation_kind {
    HR_IDENTITY,
    HR_SHEAR_X,     /* The slope, about the top left corner. */
    HR_SHEAR_Y,     /* The same. */
    HR_TRANSLATE_X, /* Whole pixels. */
    HR_TRANSLATE_Y, /* The same. */
    HR_ROTATE,      /* Degrees anticlockwise, about the middle. */
    HR_BRIGHTNESS,  /* A factor from 0 to HR_FACTOR_MAX, where 1 changes nothing. */
    HR_SATURATION,  /* The same. */
    HR_CONTRAST,    /* The same. */
    HR_SHARPNESS,   /* The same. */
    HR_POSTERIZE,   /* The bits that are kept. */
    HR_SOLARIZE,    /* The least sample that is inverted. */
    HR_AUTOCONTRAST,
    HR_EQUALIZE,
    HR_HUE /* A share of the circle, from -0.5 to 0.5. */
};

struct hr_operation {
    enum hr_operation_kind kind;
    double amount;
};

/* What operations need beside the picture. */
struct hr_operation_context {
    const struct hr_augment_kernels *kernels;
    enum hr_warp_filter filter;
    const uint8_t *fill; /* The pixel for what a shear, translation or rotation uncovers. */
    uint8_t *scratch;    /* Of hr_operation_scratch_bytes(). */
};

size_t hr_operation_scratch_bytes(const struct hr_canvas *canvas);

void hr_operate(const struct hr_operation_context *context, const struct hr_canvas *canvas,
                struct hr_operation operation);

#endif
