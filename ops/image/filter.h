/* The weights of a resize along one axis. They are Pillow's, and the same on every processor. */
#ifndef HR_OPS_IMAGE_FILTER_H
#define HR_OPS_IMAGE_FILTER_H

#include "ops/image/crop.h"
#include "ops/spec/workspace.h"

enum {
    HR_WEIGHT_BITS = 14,
    HR_TILE = 4 /* Weights lie in tiles of this many outputs by this many taps. */
};

/* Each output is a weighted sum of some neighbouring inputs: its taps. */
struct hr_filter {
    uint32_t first_input, input_count; /* The pixels that it needs. */
    uint32_t outputs;
    size_t taps;      /* The most, in whole tiles. Spare taps and outputs weigh nothing. */
    uint32_t *starts; /* Each output's first tap, counted from first_input. */
    uint32_t *counts;
    int16_t *weights; /* An output's add up to 1 << HR_WEIGHT_BITS. */
};

static inline int16_t *hr_weight_at(const struct hr_filter *filter, size_t output, size_t tap)
{
    return filter->weights + (output - output % HR_TILE) * filter->taps +
           (tap - tap % HR_TILE + output % HR_TILE) * HR_TILE + tap % HR_TILE;
}

/* Outputs follow the stored pixels' order, or its reverse. Check the workspace afterwards. */
void hr_make_filter(struct hr_filter *filter, enum hr_filter_kind kind,
                    const struct hr_crop_axis *axis, bool reversed, struct hr_workspace *workspace);

#endif
