/*
 * What an image format does: read the header, call hr_image_plan(), and push the rows that the
 * resizer needs, in the feature's channels. It returns false once any step has.
 */
#ifndef HR_OPS_IMAGE_FORMAT_H
#define HR_OPS_IMAGE_FORMAT_H

#include "ops/image/resize.h"

struct hr_jpeg;

struct hr_image_task {
    const struct hr_spec *spec;
    const struct hr_image_spec *image; /* The spec's settings. */
    const char *format;
    struct hr_bytes encoded;
    uint64_t seed;
    struct hr_workspace *workspace;
    struct hr_error *cause;
    struct hr_jpeg *jpeg;

    uint32_t width, height; /* Of the result. */
    unsigned halvings; /* Of the scale to decode at. The resizer counts pixels of that scale. */
    struct hr_resizer resizer;
};

/* Check the size against the limit, choose the crop and the scale, and start the resizer. */
HR_MUST_CHECK bool hr_image_plan(struct hr_image_task *task, uint32_t width, uint32_t height,
                                 unsigned halvings_max);

/* These two word the cause, and return false. */
bool hr_image_broken(const struct hr_image_task *task, const char *reason);
bool hr_image_cut_short(const struct hr_image_task *task);

/* Push a row of red, green and blue, which is first made grey in place if the feature is. */
void hr_image_push_rgb(struct hr_image_task *task, uint8_t *row);

/* What libjpeg keeps between images. NULL if there is no memory. */
struct hr_jpeg *hr_jpeg_create(void);
void hr_jpeg_destroy(struct hr_jpeg *jpeg);

bool hr_jpeg_decode(struct hr_image_task *task);
bool hr_png_decode(struct hr_image_task *task);

#endif
