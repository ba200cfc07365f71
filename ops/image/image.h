/* The value decoder for JPEG, PNG and WebP, which also crops, resizes, flips and normalises. */
#ifndef HR_OPS_IMAGE_IMAGE_H
#define HR_OPS_IMAGE_IMAGE_H

#include "ops/image/header.h"
#include "ops/spec/value_decoder.h"

extern const struct hr_value_decoder hr_image_decoder;

/* Whether the bytes start like a JPEG, a PNG or a WebP. hr_read_image_header() tells more. */
bool hr_looks_like_image(struct hr_bytes bytes);

/*
 * Decode all of an image, for no feature and within the default pixel_limit. state is from
 * hr_image_decoder.create(), and a failure is as that of its decode().
 */
bool hr_image_check(void *state, struct hr_bytes encoded, struct hr_workspace *workspace,
                    struct hr_error *cause);

#endif
