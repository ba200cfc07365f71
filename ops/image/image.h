/* Turns an encoded image into the items of one row. Each thread has a decoder of its own. */
#ifndef HR_OPS_IMAGE_IMAGE_H
#define HR_OPS_IMAGE_IMAGE_H

#include "ops/spec/spec.h"
#include "ops/spec/workspace.h"

struct hr_image_decoder;

/* NULL if there is no memory. */
struct hr_image_decoder *hr_image_decoder_create(void);

/* Accepts NULL. */
void hr_image_decoder_destroy(struct hr_image_decoder *decoder);

/*
 * Decode, crop and resize as spec->image says; with no out, only check. The result depends on the
 * spec, the bytes and the seed alone. On failure out is unspecified: then either the room ran out,
 * or cause says what is wrong with the image.
 */
HR_MUST_CHECK bool hr_image_decode(struct hr_image_decoder *decoder, const struct hr_spec *spec,
                                   struct hr_bytes encoded, uint64_t seed, struct hr_room *room,
                                   uint8_t *out, struct hr_error *cause);

/* Whether the bytes start like a JPEG or a PNG. */
bool hr_looks_like_image(struct hr_bytes bytes);

#endif
