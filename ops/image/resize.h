/*
 * An antialiased bilinear resize that takes rows as they are decoded. Each is resized across into
 * a small ring, and a row of the result is blended from the ring as soon as its last row is in.
 * The arithmetic is all in integers, so every kernel gives the same bytes.
 */
#ifndef HR_OPS_IMAGE_RESIZE_H
#define HR_OPS_IMAGE_RESIZE_H

#include "base/cpu.h"
#include "ops/image/crop.h"
#include "ops/spec/workspace.h"

enum {
    HR_WEIGHT_BITS = 14,
    HR_TILE = 4,               /* Weights lie in tiles of this many outputs by this many taps. */
    HR_RESIZE_SPILL_BYTES = 32 /* A kernel may read and write this far past a row. */
};

/* Along one axis, each output is a weighted sum of some neighbouring inputs: its taps. */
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

struct hr_resize_kernels {
    void (*across)(const struct hr_filter *filter, size_t channels, const uint8_t *row,
                   uint8_t *out);
    /* rows has one for each of the output's taps, and one more if their count is odd. */
    void (*down)(const struct hr_filter *filter, size_t output, const uint8_t *const *rows,
                 size_t size, uint8_t *out);
};

extern const struct hr_resize_kernels hr_resize_avx2;

const struct hr_resize_kernels *hr_resize_kernels(enum hr_cpu_level level);

/* Set the first three fields and zero the rest. */
struct hr_resizer {
    const struct hr_resize_kernels *kernels;
    const struct hr_image_spec *image;
    uint8_t *out; /* Gets exactly the image's items. With none, rows are only taken. */

    struct hr_filter across, down;
    uint32_t rows_in, rows_out;
    size_t ring_stride;
    uint8_t *ring;
    const uint8_t **blended;
    uint8_t *line;
};

/* False if the workspace runs out. */
HR_MUST_CHECK bool hr_resizer_start(struct hr_resizer *resizer, const struct hr_crop *crop,
                                    struct hr_workspace *workspace);

/* This many bytes after a pushed row's last pixel must be readable. */
static inline size_t hr_resizer_slack_bytes(const struct hr_resizer *resizer)
{
    return resizer->across.taps * HR_CHANNELS_MAX + HR_RESIZE_SPILL_BYTES;
}

/* Take the next of the rows that the filter down needs, from the first pixel needed across. */
void hr_resizer_push(struct hr_resizer *resizer, const uint8_t *row);

#endif
