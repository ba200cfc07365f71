/*
 * An antialiased resize that takes rows as they are decoded. Each is resized across into
 * a small ring, and a row of the result is blended from the ring as soon as its last row is in.
 * The arithmetic is all in integers, so every kernel gives the same bytes.
 */
#ifndef HR_OPS_IMAGE_RESIZE_H
#define HR_OPS_IMAGE_RESIZE_H

#include "ops/image/filter.h"
#include "ops/image/store.h"

enum { HR_RESIZE_SPILL_BYTES = 32 }; /* A kernel may read and write this far past a row. */

struct hr_resize_kernels {
    void (*across)(const struct hr_filter *filter, size_t channels, const uint8_t *row,
                   uint8_t *out);
    /* rows has one for each of the output's taps, and one more if their count is odd. */
    void (*down)(const struct hr_filter *filter, size_t output, const uint8_t *const *rows,
                 size_t size, uint8_t *out);
};

extern const struct hr_resize_kernels hr_resize_avx2;
extern const struct hr_resize_kernels hr_resize_wide; /* Its rows and sizes are of uint16_t. */

/* Set is_wide and the store's members up to is_canvas, and zero the rest. */
struct hr_resizer {
    bool is_wide;          /* Samples are uint16_t. No canvas takes those. */
    struct hr_store store; /* With no out, rows are only taken. */

    const struct hr_resize_kernels *kernels;
    struct hr_filter across, down;
    bool copies; /* Every pixel stays as it is. */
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
