#include "ops/image/crop.h"

#include <math.h>

#include "base/numbers.h"
#include "base/random.h"

enum { RANDOM_TRIES = 10, DRAW_BITS = 24 };

static struct hr_crop_axis whole_pixels(uint64_t first, uint64_t count)
{
    int64_t low = (int64_t)first;
    int64_t size = (int64_t)count;
    return (struct hr_crop_axis){
        .start = low * HR_SUBPIXELS, .size = size * HR_SUBPIXELS, .low = low, .high = low + size};
}

static double draw_uniform(struct hr_random *random, const double range[2])
{
    double share = (double)(hr_random_bits(random) >> (64 - DRAW_BITS)) / (1 << DRAW_BITS);
    return fma(share, range[1] - range[0], range[0]);
}

/* Each random bit stands for a further square root of the range's ratio. */
static double draw_log_uniform(struct hr_random *random, const double range[2])
{
    uint64_t bits = hr_random_bits(random);
    double value = range[0];
    double root = range[1] / range[0];
    for (int i = 0; i < DRAW_BITS; i++, bits >>= 1) {
        root = sqrt(root);
        value *= bits & 1 ? root : 1;
    }
    return value;
}

static uint64_t side_within(double size, uint32_t most)
{
    return (uint64_t)fmin(fmax(round(size), 1), most);
}

/* The distribution of torchvision's RandomResizedCrop. */
static void crop_at_random(struct hr_crop *crop, const struct hr_image_spec *image, uint32_t width,
                           uint32_t height, struct hr_random *random)
{
    for (int i = 0; i < RANDOM_TRIES; i++) {
        double area = (double)width * height * draw_uniform(random, image->area);
        double aspect = draw_log_uniform(random, image->aspect);
        double across = round(sqrt(area * aspect));
        double down = round(sqrt(area / aspect));
        if (across >= 1 && across <= width && down >= 1 && down <= height) {
            uint64_t columns = (uint64_t)across;
            uint64_t rows = (uint64_t)down;
            crop->across = whole_pixels(hr_random_below(random, width - columns + 1), columns);
            crop->down = whole_pixels(hr_random_below(random, height - rows + 1), rows);
            return;
        }
    }
    /* The largest crop in the middle that has an allowed aspect. */
    uint64_t columns = side_within(height * image->aspect[1], width);
    uint64_t rows = side_within(width / image->aspect[0], height);
    crop->across = whole_pixels((width - columns) / 2, columns);
    crop->down = whole_pixels((height - rows) / 2, rows);
}

/* The middle of an axis, as if it had first been resized. A half rounds to even, as in Python. */
static struct hr_crop_axis middle(uint32_t stored, uint64_t resized, uint32_t kept)
{
    uint64_t spare = resized - kept;
    uint64_t margin = spare / 2 + (spare % 4 == 3);
    __uint128_t whole = (__uint128_t)stored * HR_SUBPIXELS;
    return (struct hr_crop_axis){.start = (int64_t)(whole * margin / resized),
                                 .size = (int64_t)(whole * kept / resized),
                                 .high = stored,
                                 .resized = resized,
                                 .skipped = margin};
}

static void crop_center(struct hr_crop *crop, const struct hr_image_spec *image, uint32_t width,
                        uint32_t height)
{
    uint64_t columns = image->resized_side ? image->resized_side : image->width;
    uint64_t rows = image->resized_side ? image->resized_side : image->height;
    if (width * rows > height * columns)
        columns = width * rows / height;
    else
        rows = height * columns / width;
    crop->across = middle(width, columns, image->width);
    crop->down = middle(height, rows, image->height);
}

static void size_result(struct hr_crop *crop, const struct hr_image_spec *image)
{
    crop->across.outputs = crop->width = image->width;
    crop->down.outputs = crop->height = image->height;
    crop->across.reversed = crop->flipped;
    if (image->crop != HR_CROP_CENTER) {
        crop->across.resized = crop->across.outputs;
        crop->down.resized = crop->down.outputs;
    }
}

struct hr_crop hr_choose_crop(const struct hr_image_spec *image, uint32_t width, uint32_t height,
                              uint64_t seed)
{
    struct hr_random random = {seed};
    /* Drawn first and always, so that flips and crops do not depend on each other. */
    bool heads = hr_random_below(&random, 2);
    struct hr_crop crop = {.across = whole_pixels(0, width),
                           .down = whole_pixels(0, height),
                           .flipped = heads && image->flips};
    if (image->crop == HR_CROP_RANDOM)
        crop_at_random(&crop, image, width, height, &random);
    else if (image->crop == HR_CROP_CENTER)
        crop_center(&crop, image, width, height);
    size_result(&crop, image);
    return crop;
}

static void halve(struct hr_crop_axis *axis)
{
    axis->start /= 2;
    axis->size /= 2;
    axis->low /= 2;
    axis->high = (axis->high + 1) / 2;
}

unsigned hr_reduce_crop(struct hr_crop *crop, const struct hr_image_spec *image,
                        unsigned halvings_max)
{
    if (image->full_scale || image->filter == HR_FILTER_NEAREST)
        return 0;
    /* A reduced scale is soft, which shows unless the sharper filter still has shrinking to do. */
    int64_t output_size = (image->filter == HR_FILTER_BICUBIC ? 3 : 1) * HR_SUBPIXELS;
    unsigned halvings = 0;
    while (halvings < halvings_max && crop->across.size / 2 >= crop->across.outputs * output_size &&
           crop->down.size / 2 >= crop->down.outputs * output_size) {
        halve(&crop->across);
        halve(&crop->down);
        halvings++;
    }
    return halvings;
}
