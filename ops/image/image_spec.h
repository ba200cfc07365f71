/* What an image feature asks for. docs/guides/images.md has the meaning of each part. */
#ifndef HR_OPS_IMAGE_IMAGE_SPEC_H
#define HR_OPS_IMAGE_IMAGE_SPEC_H

#include "ops/image/augment/augment.h"
#include "ops/spec/value_decoder.h"

enum { HR_CHANNELS_MAX = 3, HR_IMAGE_SIDE_MAX = 16384, HR_SAMPLE_LEVELS = 256 };

enum hr_crop_kind { HR_CROP_NONE, HR_CROP_RANDOM, HR_CROP_CENTER };

enum hr_filter_kind { HR_FILTER_BILINEAR, HR_FILTER_BICUBIC, HR_FILTER_NEAREST };

enum hr_image_modifier {
    HR_IMAGE,
    HR_IMAGE_RANDOM_CROP,
    HR_IMAGE_CENTER_CROP,
    HR_IMAGE_FLIP,
    HR_IMAGE_FULL_SCALE,
    HR_IMAGE_IGNORE_EXIF,
    HR_IMAGE_LETTERBOX,
    HR_IMAGE_ORIGINAL_SIZE,
    HR_IMAGE_CROP_BOX,
    HR_IMAGE_FLIPPED,
    HR_IMAGE_FILTER,
    HR_IMAGE_ASPECT,
    HR_IMAGE_MEAN,
    HR_IMAGE_STD,
    HR_IMAGE_PIXEL_LIMIT,
    HR_IMAGE_AUGMENT /* From here on, those of enum hr_augment_modifier. */
};

struct hr_image_spec {
    enum hr_type type; /* Of the column. */
    uint32_t width, height, channels;
    bool keeps_size; /* Then the width and the height do not count. */
    bool channels_first;
    bool is_labels;
    uint16_t label_max; /* The highest that the type holds. */

    enum hr_crop_kind crop;
    double area[2], aspect[2]; /* The ranges of a random crop. */
    uint64_t resized_side;     /* The shorter one, before a centre crop; 0 just covers the shape. */
    enum hr_filter_kind filter;
    bool flips, full_scale, ignores_exif, letterboxes, reports_crop;
    uint64_t pixel_limit;
    struct hr_augment_spec augment;

    double mean[HR_CHANNELS_MAX],
        std[HR_CHANNELS_MAX];     /* Once settled, each channel has its own. */
    size_t mean_count, std_count; /* As many as were given, which may be too many. */

    /* The item that each 8-bit sample becomes, by channel. A table is the same on every processor.
     */
    union {
        uint8_t bits8[HR_SAMPLE_LEVELS];
        uint16_t bits16[HR_SAMPLE_LEVELS];
        uint32_t bits32[HR_SAMPLE_LEVELS];
    } items[HR_CHANNELS_MAX];
};

#define HR_IMAGE_DEFAULTS                                                                          \
    {                                                                                              \
        .area = {0.08, 1}, .aspect = {3.0 / 4, 4.0 / 3}, .pixel_limit = 200000000, .std = {1},     \
        .augment = HR_AUGMENT_DEFAULTS                                                             \
    }

/* The functions of struct hr_value_decoder that have these names. */
bool hr_image_parse_value(struct hr_lexer *lexer, size_t modifier, void *settings);
bool hr_image_settle(struct hr_lexer *lexer, const bool *given, const struct hr_spec *spec);

#endif
