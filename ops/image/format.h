/*
 * What an image format does: read the header, call hr_image_plan(), and push the rows that the
 * resizer needs, in the feature's channels. It returns false once any step has.
 */
#ifndef HR_OPS_IMAGE_FORMAT_H
#define HR_OPS_IMAGE_FORMAT_H

#include "ops/image/alignment.h"
#include "ops/image/header.h"
#include "ops/image/resize.h"

struct hr_jpeg;

struct hr_image_task {
    const struct hr_spec *spec;        /* NULL if the image is only checked, for no feature. */
    const struct hr_image_spec *image; /* The spec's settings. */
    const char *format;
    struct hr_bytes encoded;
    struct hr_image_header header;
    unsigned orientation; /* The one to apply. */
    union hr_image_guidance guidance;
    uint64_t seed;
    struct hr_workspace *workspace;
    struct hr_error *cause;
    struct hr_jpeg *jpeg;

    uint32_t width, height; /* Of the upright picture, at full scale. */
    struct hr_crop crop;    /* In that picture. */
    unsigned halvings; /* Of the scale to decode at. The resizer counts pixels of that scale. */
    struct hr_resizer resizer;
    struct hr_canvas canvas; /* These two are for augmenting, if the resizer fills a canvas. */
    uint8_t *scratch;
};

/*
 * Check the stored size against the limit, choose the crop and the scale, and start the resizer.
 * That is wide only for a PNG.
 */
HR_MUST_CHECK bool hr_image_plan(struct hr_image_task *task, uint32_t width, uint32_t height,
                                 unsigned halvings_max);

/* Its first part alone, which fills in the task's width, height and crop. */
HR_MUST_CHECK bool hr_image_choose_crop(struct hr_image_task *task, uint32_t width,
                                        uint32_t height);

/* Start the cause with the feature's name. What is wrong is to be appended. */
void hr_image_blame(const struct hr_image_task *task);

/* These two word the cause, and return false. */
bool hr_image_broken(const struct hr_image_task *task, const char *reason);
bool hr_image_cut_short(const struct hr_image_task *task);

/* The weights of ITU-R BT.601, which JPEG's own grey also has. Samples have up to 16 bits. */
static inline uint32_t hr_grey_of(uint32_t red, uint32_t green, uint32_t blue)
{
    return (red * 19595 + green * 38470 + blue * 7471 + 32768) >> 16;
}

/* Push a row of red, green and blue, which is first made grey in place if the feature is. */
void hr_image_push_rgb(struct hr_image_task *task, uint8_t *row);

/* Push a row to a wide resizer. False if it has a label that the feature's type cannot hold. */
HR_MUST_CHECK bool hr_image_push_wide(struct hr_image_task *task, const uint16_t *row);

/* What libjpeg keeps between images. NULL if there is no memory. */
struct hr_jpeg *hr_jpeg_create(void);
void hr_jpeg_destroy(struct hr_jpeg *jpeg);

bool hr_jpeg_decode(struct hr_image_task *task);
bool hr_png_decode(struct hr_image_task *task);
bool hr_webp_decode(struct hr_image_task *task);

#endif
