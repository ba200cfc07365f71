#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "ops/schema/spec_text.h"
#include "ops/tensor/convert.h"

static bool check_modifiers(const struct parser *parser)
{
    const struct hr_lexer *lexer = &parser->lexer;
    const bool *given = parser->given;
    for (size_t i = 0; i < IMAGE; i++) {
        if (given[i] && i != FROM && i != DEFAULT && i != PRESENT && i != EMPTY_IS_MISSING)
            return hr_lexer_refuse(lexer, "%s does not apply to an image", hr_modifier_names[i]);
    }
    if (given[DEFAULT] && !parser->spec->fallback.repeats)
        return hr_lexer_refuse(lexer, "an image's default is one value, which fills the shape");
    if (given[RANDOM_CROP] && given[CENTER_CROP])
        return hr_lexer_refuse(lexer, "random_crop and center_crop both choose the crop; drop one");
    if (given[ASPECT] && !given[RANDOM_CROP])
        return hr_lexer_refuse(lexer, "aspect needs random_crop");
    return parser->image.area[1] <= 1 ||
           hr_lexer_refuse(lexer, "random_crop's range is a share of the area, so at most 1");
}

static bool is_channel_count(int64_t size)
{
    return size == 1 || size == HR_CHANNELS_MAX;
}

static bool is_side(int64_t size)
{
    return size >= 1 && size <= HR_IMAGE_SIDE_MAX;
}

static bool settle_layout(struct parser *parser)
{
    struct hr_image_spec *image = &parser->image;
    const int64_t *shape = parser->spec->shape;
    image->rank = parser->spec->rank;
    memcpy(image->shape, shape, sizeof image->shape);
    image->channels_first = image->rank == 3 && !is_channel_count(shape[2]);
    int64_t channels = image->rank == 2 ? 1 : shape[image->channels_first ? 0 : 2];
    const int64_t *sides = shape + image->channels_first;
    if (image->rank < 2 || image->rank > 3 || !is_channel_count(channels))
        return hr_lexer_refuse(&parser->lexer,
                               "an image's shape is [HEIGHT,WIDTH,CHANNELS] or "
                               "[CHANNELS,HEIGHT,WIDTH] with 1 or 3 channels, or [HEIGHT,WIDTH]");
    if (!is_side(sides[0]) || !is_side(sides[1]))
        return hr_lexer_refuse(&parser->lexer,
                               "images are resized to the shape, so its sides must be from 1 to %d",
                               HR_IMAGE_SIDE_MAX);
    image->height = (uint32_t)sides[0];
    image->width = (uint32_t)sides[1];
    image->channels = (uint32_t)channels;
    uint64_t longer = hr_max(image->width, image->height);
    return !image->resized_side || image->resized_side >= longer ||
           hr_lexer_refuse(&parser->lexer,
                           "center_crop=N resizes the shorter side to N before the shape is cut "
                           "out, so N must be %" PRIu64 " or more",
                           longer);
}

/* In float32, and in this order, as torchvision's ToTensor and Normalize do it. */
static bool fill_items(struct parser *parser, uint32_t channel)
{
    struct hr_image_spec *image = &parser->image;
    float mean = (float)image->mean[parser->mean_count > 1 ? channel : 0];
    float std = (float)image->std[parser->std_count > 1 ? channel : 0];
    float values[HR_SAMPLE_LEVELS];
    bool finite = true;
    for (int sample = 0; sample < HR_SAMPLE_LEVELS; sample++) {
        values[sample] = ((float)sample / 255 - mean) / std;
        finite &= isfinite(values[sample]) != 0;
    }
    return (finite && hr_convert(HR_FLOAT32, values, HR_SAMPLE_LEVELS, image->type,
                                 &image->items[channel]) == HR_SAMPLE_LEVELS) ||
           hr_lexer_refuse(&parser->lexer, "mean=%g and std=%g give values that do not fit %s",
                           mean, std, hr_type_name(image->type));
}

static bool settle_items(struct parser *parser)
{
    const struct hr_lexer *lexer = &parser->lexer;
    struct hr_image_spec *image = &parser->image;
    image->type = parser->spec->type;
    if (image->type == HR_UINT8) {
        for (size_t i = 0; i < (size_t)HR_CHANNELS_MAX * HR_SAMPLE_LEVELS; i++)
            image->items[i / HR_SAMPLE_LEVELS].bits8[i % HR_SAMPLE_LEVELS] = (uint8_t)i;
        return (!parser->given[MEAN] && !parser->given[STD]) ||
               hr_lexer_refuse(lexer, "mean and std need the type float32 or float16");
    }
    if (image->type != HR_FLOAT32 && image->type != HR_FLOAT16)
        return hr_lexer_refuse(lexer, "an image's type is uint8, float32 or float16, as in "
                                      "'pixels:uint8[224,224,3],from=jpg,image'");
    if ((parser->mean_count > 1 && parser->mean_count != image->channels) ||
        (parser->std_count > 1 && parser->std_count != image->channels))
        return hr_lexer_refuse(lexer, "mean and std take one value, or one for each channel");
    for (uint32_t channel = 0; channel < image->channels; channel++) {
        if (!fill_items(parser, channel))
            return false;
    }
    return true;
}

bool hr_settle_image(struct parser *parser)
{
    const bool *given = parser->given;
    if (!given[IMAGE]) {
        for (size_t i = IMAGE; i < MODIFIER_COUNT; i++) {
            if (given[i])
                return hr_lexer_refuse(&parser->lexer, "%s is for images; add the modifier 'image'",
                                       hr_modifier_names[i]);
        }
        return true;
    }
    if (!check_modifiers(parser) || !settle_layout(parser) || !settle_items(parser))
        return false;
    struct hr_image_spec *image = &parser->image;
    image->crop = given[RANDOM_CROP]   ? HR_CROP_RANDOM
                  : given[CENTER_CROP] ? HR_CROP_CENTER
                                       : HR_CROP_NONE;
    image->flips = given[FLIP];
    image->full_scale = given[FULL_SCALE];

    struct hr_spec *spec = parser->spec;
    spec->type = HR_BYTES;
    spec->rank = 0;
    spec->image = malloc(sizeof *image);
    if (spec->image)
        *spec->image = *image;
    parser->lexer.no_memory = !spec->image;
    return spec->image != NULL;
}
