/* Keeping a mask or a depth map in line with the photo that another feature reads. */
#ifndef HR_OPS_IMAGE_ALIGNMENT_H
#define HR_OPS_IMAGE_ALIGNMENT_H

#include "ops/spec/value_decoder.h"

/* What an image takes from the others in its record. */
union hr_image_guidance {
    uint64_t bits; /* As struct hr_value_task carries it. */
    struct {
        uint16_t width, height; /* Choose the crop as in a photo of this size; or 0. */
        uint8_t orientation;    /* For an image that has none of its own; or 0. */
        uint8_t claim;          /* Of the picture that gave the size. A better one replaces it. */
        bool is_left_behind;    /* It is a depth map, and its photo is sheared and rotated. */
    };
};

/* The functions of struct hr_value_decoder that have these names. */
const char *hr_image_conflict(const void *settings, const void *other_settings);
bool hr_image_follows(const void *settings, const void *leader_settings);
const char *hr_image_misalignment(const struct hr_spec *spec, const struct hr_spec *leader);
void hr_image_guide(struct hr_value_task *task, const struct hr_spec *leader,
                    struct hr_bytes leader_encoded);

#endif
