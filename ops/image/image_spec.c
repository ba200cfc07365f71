#include "ops/image/image_spec.h"

#include <inttypes.h>
#include <math.h>

#include "base/numbers.h"
#include "ops/tensor/convert.h"

static bool parse_range(struct hr_lexer *lexer, const char *name, double range[2])
{
    size_t count = 0;
    if (!hr_lexer_reals(lexer, range, 2, &count))
        return false;
    return (count == 2 && range[0] > 0 && range[0] <= range[1] &&
            range[1] <= HR_LEXER_NUMBER_MAX) ||
           hr_lexer_refuse(lexer, "%s takes a range above 0, as in %s=[0.5,1]", name, name);
}

static bool parse_filter(struct hr_lexer *lexer, enum hr_filter_kind *filter)
{
    static const char *const names[] = {[HR_FILTER_BILINEAR] = "bilinear",
                                        [HR_FILTER_BICUBIC] = "bicubic",
                                        [HR_FILTER_NEAREST] = "nearest"};
    size_t choice;
    if (!hr_lexer_choice(lexer, "filter", names, HR_COUNT_OF(names), &choice))
        return false;
    *filter = (enum hr_filter_kind)choice;
    return true;
}

static bool parse_kind(struct hr_lexer *lexer, struct hr_image_spec *image)
{
    static const char *const names[] = {"labels"};
    size_t choice;
    image->is_labels = true;
    return hr_lexer_choice(lexer, "kind of image", names, HR_COUNT_OF(names), &choice);
}

bool hr_image_parse_value(struct hr_lexer *lexer, size_t modifier, void *settings)
{
    struct hr_image_spec *image = settings;
    switch (modifier) {
    case HR_IMAGE:
        return parse_kind(lexer, image);
    case HR_IMAGE_RANDOM_CROP:
        return parse_range(lexer, "random_crop", image->area);
    case HR_IMAGE_FILTER:
        return parse_filter(lexer, &image->filter);
    case HR_IMAGE_ASPECT:
        return parse_range(lexer, "aspect", image->aspect);
    case HR_IMAGE_CENTER_CROP:
        return hr_lexer_count(lexer, "center_crop", &image->resized_side);
    case HR_IMAGE_MEAN:
        return hr_lexer_reals(lexer, image->mean, HR_CHANNELS_MAX, &image->mean_count);
    case HR_IMAGE_STD:
        return hr_lexer_reals(lexer, image->std, HR_CHANNELS_MAX, &image->std_count);
    case HR_IMAGE_PIXEL_LIMIT:
        return hr_lexer_count(lexer, "pixel_limit", &image->pixel_limit);
    default:
        return hr_augment_parse_value(
            lexer, (enum hr_augment_modifier)(modifier - HR_IMAGE_AUGMENT), &image->augment);
    }
}

static bool settle_crop(const struct hr_lexer *lexer, const bool *given,
                        struct hr_image_spec *image)
{
    if (given[HR_IMAGE_RANDOM_CROP] && given[HR_IMAGE_CENTER_CROP])
        return hr_lexer_refuse(lexer, "random_crop and center_crop both choose the crop; drop one");
    if (given[HR_IMAGE_LETTERBOX] && given[HR_IMAGE_CENTER_CROP])
        return hr_lexer_refuse(
            lexer, "center_crop fills the shape, so letterbox has nothing to do; drop one");
    if (given[HR_IMAGE_ASPECT] && !given[HR_IMAGE_RANDOM_CROP])
        return hr_lexer_refuse(lexer, "aspect needs random_crop");
    image->crop = given[HR_IMAGE_RANDOM_CROP]   ? HR_CROP_RANDOM
                  : given[HR_IMAGE_CENTER_CROP] ? HR_CROP_CENTER
                                                : HR_CROP_NONE;
    return image->area[1] <= 1 ||
           hr_lexer_refuse(lexer, "random_crop's range is a share of the area, so at most 1");
}

static bool is_channel_count(int64_t size)
{
    return size == 1 || size == HR_CHANNELS_MAX;
}

static bool is_side(int64_t size)
{
    return size == HR_VARIES || (size >= 1 && size <= HR_IMAGE_SIDE_MAX);
}

static bool settle_layout(const struct hr_lexer *lexer, uint32_t rank, const int64_t *shape,
                          struct hr_image_spec *image)
{
    image->channels_first = rank == 3 && !is_channel_count(shape[2]);
    int64_t channels = rank == 2 ? 1 : shape[image->channels_first ? 0 : 2];
    const int64_t *sides = shape + image->channels_first;
    if (rank < 2 || rank > 3 || !is_channel_count(channels))
        return hr_lexer_refuse(lexer,
                               "an image's shape is [HEIGHT,WIDTH,CHANNELS] or "
                               "[CHANNELS,HEIGHT,WIDTH] with 1 or 3 channels, or [HEIGHT,WIDTH]");
    if (!is_side(sides[0]) || !is_side(sides[1]))
        return hr_lexer_refuse(
            lexer,
            "images are resized to the shape, so its sides must be from 1 to %d, "
            "or both -1",
            HR_IMAGE_SIDE_MAX);
    image->height = (uint32_t)sides[0];
    image->width = (uint32_t)sides[1];
    image->channels = (uint32_t)channels;
    image->keeps_size = sides[0] == HR_VARIES || sides[1] == HR_VARIES;
    if (image->keeps_size && (image->letterboxes || image->crop == HR_CROP_CENTER))
        return hr_lexer_refuse(lexer, "%s needs a shape with fixed sides, as in [224,224,3]",
                               image->letterboxes ? "letterbox" : "center_crop");
    uint64_t longer = hr_max(image->width, image->height);
    return !image->resized_side || image->resized_side >= longer ||
           hr_lexer_refuse(lexer,
                           "center_crop=N resizes the shorter side to N before the shape is cut "
                           "out, so N must be %" PRIu64 " or more",
                           longer);
}

/* In float32, and in this order, as torchvision's ToTensor and Normalize do it. */
static bool fill_items(const struct hr_lexer *lexer, struct hr_image_spec *image, uint32_t channel)
{
    float mean = (float)image->mean[channel];
    float std = (float)image->std[channel];
    float values[HR_SAMPLE_LEVELS];
    bool finite = true;
    for (int sample = 0; sample < HR_SAMPLE_LEVELS; sample++) {
        values[sample] = ((float)sample / 255 - mean) / std;
        finite &= isfinite(values[sample]) != 0;
    }
    return (finite && hr_convert(HR_FLOAT32, values, HR_SAMPLE_LEVELS, image->type,
                                 &image->items[channel]) == HR_SAMPLE_LEVELS) ||
           hr_lexer_refuse(lexer, "mean=%g and std=%g give values that do not fit %s", mean, std,
                           hr_type_name(image->type));
}

static double largest_of(const double *values, size_t count)
{
    double largest = values[0];
    for (size_t i = 1; i < count; i++)
        largest = fmax(largest, values[i]);
    return largest;
}

static void append_rescaled(struct hr_error *error, const char *name, const double *values,
                            size_t count, int divisor)
{
    hr_error_append(error, "%s=%s", name, count > 1 ? "[" : "");
    for (size_t i = 0; i < hr_max(count, 1); i++)
        hr_error_append(error, "%s%.6g", i ? "," : "", values[i] / divisor);
    hr_error_append(error, "%s", count > 1 ? "]" : "");
}

/* Samples are from 0 to 1 by then, so a far larger mean or std would flatten the picture. */
static bool check_scale(const struct hr_lexer *lexer, const struct hr_image_spec *image)
{
    const double plausible_max = 2;
    double mean = largest_of(image->mean, image->mean_count);
    double std = largest_of(image->std, image->std_count);
    if (mean <= plausible_max && std <= plausible_max)
        return true;
    int white = fmax(mean, std) > UINT8_MAX + 1 ? UINT16_MAX : UINT8_MAX;
    hr_lexer_refuse(lexer,
                    "mean and std apply to samples from 0 to 1, but these are for 0 to %d; write ",
                    white);
    append_rescaled(lexer->error, "mean", image->mean, image->mean_count,
                    mean > plausible_max ? white : 1);
    append_rescaled(lexer->error, ",std", image->std, image->std_count, std >= 1 ? white : 1);
    return false;
}

static bool settle_labels(const struct hr_lexer *lexer, const bool *given,
                          struct hr_image_spec *image)
{
    if (image->type == HR_BOOL || image->type == HR_BYTES || hr_type_is_float(image->type) ||
        image->channels != 1)
        return hr_lexer_refuse(lexer, "image=labels needs an integer type and one channel, as in "
                                      "'mask:int64[512,512],from=png,image=labels'");
    if (image->mean_count || image->std_count)
        return hr_lexer_refuse(lexer, "labels are never scaled; drop mean and std");
    if (given[HR_IMAGE_FILTER] && image->filter != HR_FILTER_NEAREST)
        return hr_lexer_refuse(lexer, "labels are never blended; drop filter");
    image->filter = HR_FILTER_NEAREST;
    struct hr_value_range range = hr_type_range(image->type);
    image->label_max = (uint16_t)hr_min(range.lowest + range.width, UINT16_MAX);
    return true;
}

static bool settle_items(const struct hr_lexer *lexer, struct hr_image_spec *image)
{
    if (image->type == HR_UINT8 || image->type == HR_UINT16) {
        /* Times 257, which takes 255 to 65,535. A uint8 needs no table. */
        for (size_t i = 0; i < (size_t)HR_CHANNELS_MAX * HR_SAMPLE_LEVELS; i++)
            image->items[i / HR_SAMPLE_LEVELS].bits16[i % HR_SAMPLE_LEVELS] =
                (uint16_t)(i % HR_SAMPLE_LEVELS * 257);
        return (!image->mean_count && !image->std_count) ||
               hr_lexer_refuse(lexer, "mean and std need the type float32 or float16");
    }
    if (image->type != HR_FLOAT32 && image->type != HR_FLOAT16)
        return hr_lexer_refuse(lexer, "an image's type is uint8, uint16, float32 or float16, as in "
                                      "'pixels:uint8[224,224,3],from=jpg,image'; a mask of class "
                                      "ids takes image=labels");
    if ((image->mean_count > 1 && image->mean_count != image->channels) ||
        (image->std_count > 1 && image->std_count != image->channels))
        return hr_lexer_refuse(lexer, "mean and std take one value, or one for each channel");
    if (!check_scale(lexer, image))
        return false;
    for (uint32_t channel = 0; channel < image->channels; channel++) {
        image->mean[channel] = image->mean[image->mean_count > 1 ? channel : 0];
        image->std[channel] = image->std[image->std_count > 1 ? channel : 0];
        if (!fill_items(lexer, image, channel))
            return false;
    }
    return true;
}

static bool settle_augment(const struct hr_lexer *lexer, const bool *given,
                           struct hr_image_spec *image)
{
    struct hr_augment_spec *augment = &image->augment;
    if (!hr_augment_settle(lexer, given + HR_IMAGE_AUGMENT, image->type, image->channels, augment))
        return false;
    if (image->is_labels && hr_augment_is_random(augment))
        return hr_lexer_refuse(lexer,
                               "labels are never augmented; give color_jitter and random_erase to "
                               "the photo alone, and drop rand_augment and trivial_augment");
    if (image->type == HR_UINT16 && hr_augment_changes_pixels(augment))
        return hr_lexer_refuse(lexer, "rand_augment, trivial_augment and color_jitter work on 8 "
                                      "bits, so they need the type uint8, float32 or float16");
    bool has_geometry = given[HR_IMAGE_CROP_BOX] || given[HR_IMAGE_FLIPPED];
    return !has_geometry || augment->policy == HR_NO_POLICY ||
           hr_lexer_refuse(
               lexer,
               "rand_augment and trivial_augment shear and rotate the picture, which crop_box and "
               "flipped cannot describe; use color_jitter, which moves nothing");
}

bool hr_image_settle(struct hr_lexer *lexer, const bool *given, const struct hr_spec *spec)
{
    struct hr_image_spec *image = spec->decoded.settings;
    image->type = spec->decoded.type;
    image->flips = given[HR_IMAGE_FLIP];
    image->ignores_exif = given[HR_IMAGE_IGNORE_EXIF];
    image->letterboxes = given[HR_IMAGE_LETTERBOX];
    image->reports_crop = given[HR_IMAGE_CROP_BOX];
    image->full_scale = given[HR_IMAGE_FULL_SCALE];
    return settle_crop(lexer, given, image) &&
           settle_layout(lexer, spec->decoded.rank, spec->decoded.shape, image) &&
           (image->is_labels ? settle_labels(lexer, given, image) : settle_items(lexer, image)) &&
           settle_augment(lexer, given, image);
}
