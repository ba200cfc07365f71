#include "ops/image/crop.h"

#include <math.h>

#include "base/numbers.h"
#include "ops/image/draw.h"
#include "ops/image/exif.h"

enum { RANDOM_TRIES = 10 };

static struct hr_crop_axis whole_pixels(uint64_t first, uint64_t count)
{
    int64_t low = (int64_t)first;
    int64_t size = (int64_t)count;
    return (struct hr_crop_axis){
        .start = low * HR_SUBPIXELS, .size = size * HR_SUBPIXELS, .low = low, .high = low + size};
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
        double area = (double)width * height * hr_draw_uniform(random, image->area);
        double aspect = hr_draw_log_uniform(random, image->aspect);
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

static uint64_t pixels_of(const struct hr_crop_axis *axis)
{
    return (uint64_t)(axis->size / HR_SUBPIXELS);
}

/* The largest frame in the middle that has the crop's proportions. A flip mirrors the bars too. */
static struct hr_frame letterbox(const struct hr_crop *crop)
{
    uint64_t columns = pixels_of(&crop->across);
    uint64_t rows = pixels_of(&crop->down);
    uint32_t width = crop->width;
    uint32_t height = crop->height;
    if (columns * height > rows * width)
        height = (uint32_t)hr_max((2 * rows * width + columns) / (2 * columns), 1);
    else
        width = (uint32_t)hr_max((2 * columns * height + rows) / (2 * rows), 1);
    return (struct hr_frame){(crop->width - width + crop->flipped) / 2, (crop->height - height) / 2,
                             width, height};
}

static void size_result(struct hr_crop *crop, const struct hr_image_spec *image)
{
    crop->width = image->keeps_size ? (uint32_t)pixels_of(&crop->across) : image->width;
    crop->height = image->keeps_size ? (uint32_t)pixels_of(&crop->down) : image->height;
    crop->frame =
        image->letterboxes ? letterbox(crop) : (struct hr_frame){0, 0, crop->width, crop->height};
    crop->across.outputs = crop->frame.width;
    crop->down.outputs = crop->frame.height;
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

static int64_t rescale(int64_t value, uint32_t from, uint32_t to)
{
    return (int64_t)(((__int128_t)value * to + from / 2) / from);
}

static void carry_axis(struct hr_crop_axis *axis, bool is_centered, uint32_t from, uint32_t to)
{
    axis->low = (int64_t)hr_min((uint64_t)rescale(axis->low, from, to), to - 1);
    axis->high = (int64_t)hr_max((uint64_t)rescale(axis->high, from, to), (uint64_t)axis->low + 1);
    axis->start = is_centered ? rescale(axis->start, from, to) : axis->low * HR_SUBPIXELS;
    axis->size =
        is_centered ? rescale(axis->size, from, to) : (axis->high - axis->low) * HR_SUBPIXELS;
}

void hr_carry_crop(struct hr_crop *crop, const struct hr_image_spec *image, const uint32_t from[2],
                   const uint32_t to[2])
{
    carry_axis(&crop->across, image->crop == HR_CROP_CENTER, from[0], to[0]);
    carry_axis(&crop->down, image->crop == HR_CROP_CENTER, from[1], to[1]);
    if (image->keeps_size)
        size_result(crop, image);
}

static void describe_axis(const struct hr_crop_axis *axis, uint32_t margin, uint32_t side,
                          float *start, float *size)
{
    double step = (double)axis->size / HR_SUBPIXELS / axis->outputs;
    *start = (float)fma(-step, margin, (double)axis->start / HR_SUBPIXELS);
    *size = (float)(step * side);
}

void hr_crop_box(const struct hr_crop *crop, float box[4])
{
    const struct hr_frame *frame = &crop->frame;
    uint32_t left = crop->flipped ? crop->width - frame->width - frame->left : frame->left;
    describe_axis(&crop->across, left, crop->width, &box[0], &box[2]);
    describe_axis(&crop->down, frame->top, crop->height, &box[1], &box[3]);
}

static void mirror(struct hr_crop_axis *axis, int64_t side)
{
    int64_t low = side - axis->high;
    axis->start = side * HR_SUBPIXELS - axis->start - axis->size;
    axis->high = side - axis->low;
    axis->low = low;
    axis->mirrored = true;
    axis->reversed = !axis->reversed;
}

void hr_orient_crop(struct hr_crop *crop, unsigned orientation, uint32_t width, uint32_t height)
{
    if (hr_orientation_mirrors_across(orientation))
        mirror(&crop->across, width);
    if (hr_orientation_mirrors_down(orientation))
        mirror(&crop->down, height);
    crop->transposed = hr_orientation_transposes(orientation);
    if (crop->transposed) {
        struct hr_crop_axis across = crop->across;
        crop->across = crop->down;
        crop->down = across;
    }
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
