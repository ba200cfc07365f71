/* The value decoder for JPEG and PNG, which also crops, resizes, flips and normalises. */
#ifndef HR_OPS_IMAGE_IMAGE_H
#define HR_OPS_IMAGE_IMAGE_H

#include "ops/spec/value_decoder.h"

extern const struct hr_value_decoder hr_image_decoder;

/* Whether the bytes start like a JPEG or a PNG. */
bool hr_looks_like_image(struct hr_bytes bytes);

#endif
