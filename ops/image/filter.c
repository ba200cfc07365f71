#include "ops/image/filter.h"

#include <stdlib.h>

#include "ops/tensor/convert.h"

enum { CUBIC_ONE = 1 << 16, WALKED_OUTPUTS_MAX = 1 << 16 };

/* One output's share of the input, in subpixels, over the pixels from low to high. */
struct window {
    int64_t center;
    int64_t low, high;
};

/* The filter's unit of distance: an output's width when shrinking, and else one pixel. */
static int64_t unit_of(const struct hr_crop_axis *axis)
{
    return (int64_t)hr_max((uint64_t)axis->size / axis->outputs, HR_SUBPIXELS);
}

static struct window window_of(const struct hr_crop_axis *axis, int64_t reach, int64_t output)
{
    int64_t center = axis->start + axis->size * (2 * output + 1) / (2 * (int64_t)axis->outputs);
    int64_t low = (center - reach + HR_SUBPIXELS / 2) / HR_SUBPIXELS;
    int64_t high = (center + reach + HR_SUBPIXELS / 2) / HR_SUBPIXELS;
    return (struct window){center, low > axis->low ? low : axis->low,
                           high < axis->high ? high : axis->high};
}

/* Keys' cubic with a = -1/2, scaled. In integers, since some compilers fuse floats' products. */
static inline int64_t cubic(int64_t x)
{
    const int64_t one = CUBIC_ONE;
    int64_t height = x < one ? (3 * x - 5 * one) * x * x + 2 * one * one * one
                             : (one - x) * (x - 2 * one) * (x - 2 * one);
    return height / (one * one / 64);
}

static HR_ALWAYS_INLINE int64_t height_at(bool is_cubic, int64_t unit, const struct window *window,
                                          int64_t pixel)
{
    int64_t distance = llabs(pixel * HR_SUBPIXELS + HR_SUBPIXELS / 2 - window->center);
    return is_cubic ? cubic((int64_t)((double)distance * (CUBIC_ONE / (double)unit)))
                    : unit - distance;
}

/* The running sum is rounded, not each weight, so that they add up to exactly one. */
static HR_ALWAYS_INLINE void weigh(struct hr_filter *filter, size_t output, bool is_cubic,
                                   int64_t unit, const struct window *window)
{
    filter->starts[output] = (uint32_t)window->low - filter->first_input;
    filter->counts[output] = (uint32_t)(window->high - window->low);
    double total = 0;
    for (int64_t pixel = window->low; pixel < window->high; pixel++)
        total += (double)height_at(is_cubic, unit, window, pixel);
    double halves_each = (2 << HR_WEIGHT_BITS) / total;
    double sum = 0;
    int given = 0;
    for (int64_t pixel = window->low; pixel < window->high; pixel++) {
        sum += (double)height_at(is_cubic, unit, window, pixel);
        int due = ((int)(sum * halves_each) + 1) / 2;
        *hr_weight_at(filter, output, (size_t)(pixel - window->low)) = (int16_t)(due - given);
        given = due;
    }
}

static bool take_arrays(struct hr_filter *filter, uint64_t taps, struct hr_workspace *workspace)
{
    size_t tiled = hr_round_up(filter->outputs, HR_TILE);
    filter->taps = hr_round_up(taps, HR_TILE);
    filter->starts = hr_workspace_take(workspace, tiled, sizeof *filter->starts);
    filter->counts = hr_workspace_take(workspace, tiled, sizeof *filter->counts);
    filter->weights = hr_workspace_take(workspace, tiled * filter->taps, sizeof *filter->weights);
    if (!filter->starts || !filter->counts || !filter->weights)
        return false;
    memset(filter->starts, 0, tiled * sizeof *filter->starts);
    memset(filter->weights, 0, tiled * filter->taps * sizeof *filter->weights);
    return true;
}

static void make_blending(struct hr_filter *filter, bool is_cubic, const struct hr_crop_axis *axis,
                          bool reversed, struct hr_workspace *workspace)
{
    int64_t unit = unit_of(axis);
    int64_t reach = is_cubic ? 2 * unit : unit;
    uint32_t last = axis->outputs - 1;
    filter->first_input = (uint32_t)window_of(axis, reach, 0).low;
    filter->input_count = (uint32_t)window_of(axis, reach, last).high - filter->first_input;
    if (!take_arrays(filter, hr_divide_up(2 * (uint64_t)reach, HR_SUBPIXELS), workspace))
        return;
    for (uint32_t output = 0; output <= last; output++) {
        struct window window = window_of(axis, reach, output);
        if (is_cubic)
            weigh(filter, reversed ? last - output : output, true, unit, &window);
        else
            weigh(filter, reversed ? last - output : output, false, unit, &window);
    }
}

/*
 * An output's centre often lies exactly between two pixels. Pillow adds up its steps from the
 * upright picture's edge, and their rounding decides, so the same is done here.
 */
static void make_nearest(struct hr_filter *filter, const struct hr_crop_axis *axis, bool reversed,
                         struct hr_workspace *workspace)
{
    if (!take_arrays(filter, 1, workspace))
        return;
    uint64_t inputs = (uint64_t)(axis->high - axis->low);
    double step = (double)inputs / (double)axis->resized;
    uint64_t jumped = axis->skipped > WALKED_OUTPUTS_MAX ? axis->skipped : 0;
    double center = fma(step, (double)jumped, step / 2);
    for (uint64_t walked = jumped; walked < axis->skipped; walked++)
        center += step;
    uint32_t last = axis->outputs - 1;
    for (uint32_t upright = 0; upright <= last; upright++) {
        int64_t offset = (int64_t)hr_min((uint64_t)center, inputs - 1);
        size_t output = reversed != axis->mirrored ? last - upright : upright;
        filter->starts[output] =
            (uint32_t)(axis->mirrored ? axis->high - 1 - offset : axis->low + offset);
        filter->counts[output] = 1;
        *hr_weight_at(filter, output, 0) = 1 << HR_WEIGHT_BITS;
        center += step;
    }
    filter->first_input = filter->starts[reversed ? last : 0];
    filter->input_count = filter->starts[reversed ? 0 : last] + 1 - filter->first_input;
    for (uint32_t output = 0; output <= last; output++)
        filter->starts[output] -= filter->first_input;
}

void hr_make_filter(struct hr_filter *filter, enum hr_filter_kind kind,
                    const struct hr_crop_axis *axis, bool reversed, struct hr_workspace *workspace)
{
    filter->outputs = axis->outputs;
    if (kind == HR_FILTER_NEAREST)
        make_nearest(filter, axis, reversed, workspace);
    else
        make_blending(filter, kind == HR_FILTER_BICUBIC, axis, reversed, workspace);
}
