/* Shears, translations and rotations, which keep the picture's size. */
#ifndef HR_OPS_IMAGE_AUGMENT_WARP_H
#define HR_OPS_IMAGE_AUGMENT_WARP_H

#include "ops/image/augment/operations.h"

size_t hr_warp_scratch_bytes(const struct hr_canvas *canvas);

/* The operation's kind is one from HR_SHEAR_X to HR_ROTATE. */
void hr_warp(const struct hr_operation_context *context, const struct hr_canvas *canvas,
             struct hr_operation operation);

#endif
