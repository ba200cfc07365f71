#include "ops/image/augment/warp.h"

#include <math.h>
#include <stdbool.h>

#include "base/numbers.h"

enum {
    ONE = 1 << HR_FRACTION_BITS,
    BORDERS = 2 * HR_WARP_BORDER,
    SERIES_TERMS = 32 /* Enough for every digit of a sine, up to half a turn. */
};

/* One coordinate of the point that the result's pixel (x, y) shows, in fixed point. */
struct axis {
    int64_t origin, per_x, per_y;
};

struct span {
    int64_t start, end;
};

static int64_t fixed_point(double value)
{
    return (int64_t)floor(fma(value, ONE, 0.5));
}

/* The linear map about the point (pivot_x, pivot_y), which goes to target. */
static struct axis axis_of(double per_x, double per_y, double pivot_x, double pivot_y,
                           double target)
{
    /* A pixel's middle lies half a pixel in. */
    double origin = fma(per_x, 0.5 - pivot_x, fma(per_y, 0.5 - pivot_y, target));
    return (struct axis){fixed_point(origin), fixed_point(per_x), fixed_point(per_y)};
}

/* By Taylor's series, since the last digit of sin() and cos() depends on the C library. */
static void sine_and_cosine(double degrees, double *sine, double *cosine)
{
    double radians = degrees * M_PI / 180;
    double sums[4] = {0};
    double term = 1;
    for (int n = 0; n < SERIES_TERMS; n++) {
        sums[n % 4] += term;
        term = term * radians / (n + 1);
    }
    *cosine = sums[0] - sums[2];
    *sine = sums[1] - sums[3];
}

static void map_of(const struct hr_canvas *canvas, struct hr_operation operation,
                   struct axis *across, struct axis *down)
{
    enum hr_operation_kind kind = operation.kind;
    double amount = operation.amount;
    if (kind != HR_ROTATE) {
        *across =
            axis_of(1, kind == HR_SHEAR_X ? amount : 0, 0, 0, kind == HR_TRANSLATE_X ? -amount : 0);
        *down =
            axis_of(kind == HR_SHEAR_Y ? amount : 0, 1, 0, 0, kind == HR_TRANSLATE_Y ? -amount : 0);
        return;
    }
    double sine;
    double cosine;
    sine_and_cosine(amount, &sine, &cosine);
    double middle_x = (double)canvas->width / 2;
    double middle_y = (double)canvas->height / 2;
    *across = axis_of(cosine, -sine, middle_x, middle_y, middle_x);
    *down = axis_of(sine, cosine, middle_x, middle_y, middle_y);
}

/* How many of value, value + step and so on are below bound. The step is above 0. */
static int64_t count_below(int64_t value, int64_t step, int64_t bound)
{
    return value < bound ? (bound - value + step - 1) / step : 0;
}

/* The part of a row's span in which first + x * step lies within a side of that many pixels. */
static struct span inside(struct span span, int64_t first, int64_t step, size_t side)
{
    int64_t bound = (int64_t)side * ONE;
    if (step == 0)
        return first >= 0 && first < bound ? span : (struct span){0, 0};
    if (step < 0) {
        first = bound - 1 - first;
        step = -step;
    }
    span.start = (int64_t)hr_max((uint64_t)span.start, (uint64_t)count_below(first, step, 0));
    span.end = (int64_t)hr_min((uint64_t)span.end, (uint64_t)count_below(first, step, bound));
    return span.start < span.end ? span : (struct span){0, 0};
}

static size_t bordered_stride(const struct hr_canvas *canvas)
{
    return (canvas->width + BORDERS) * canvas->channels;
}

static size_t bordered_bytes(const struct hr_canvas *canvas)
{
    return bordered_stride(canvas) * (canvas->height + BORDERS) + HR_WARP_SPILL_BYTES;
}

/* A copy of the picture with a border, and then a row of the fill. */
size_t hr_warp_scratch_bytes(const struct hr_canvas *canvas)
{
    return bordered_bytes(canvas) + canvas->width * canvas->channels;
}

static void repeat_pixel(uint8_t *out, const uint8_t *pixel, size_t channels, size_t count)
{
    for (size_t x = 0; x < count; x++) {
        for (size_t channel = 0; channel < channels; channel++)
            *out++ = pixel[channel];
    }
}

static void copy_with_border(const struct hr_canvas *canvas, uint8_t *out)
{
    size_t channels = canvas->channels;
    size_t size = canvas->width * channels;
    size_t border = HR_WARP_BORDER * channels;
    for (size_t y = 0; y < canvas->height + BORDERS; y++, out += bordered_stride(canvas)) {
        size_t nearest = hr_clamp(y, HR_WARP_BORDER, HR_WARP_BORDER + canvas->height - 1);
        const uint8_t *row = canvas->pixels + (nearest - HR_WARP_BORDER) * size;
        repeat_pixel(out, row, channels, HR_WARP_BORDER);
        memcpy(out + border, row, size);
        repeat_pixel(out + border + size, row + size - channels, channels, HR_WARP_BORDER);
    }
}

/* What to add to a coordinate, so that its whole part is its first tap in the bordered copy. */
static int64_t to_first_tap(enum hr_warp_filter filter)
{
    int64_t rounding = filter == HR_WARP_NEAREST ? 0 : ONE >> (HR_WARP_WEIGHT_BITS + 1);
    return (int64_t)HR_WARP_BORDER * ONE - ((int64_t)filter - 1) * (ONE / 2) + rounding;
}

static void sample_line(const struct hr_augment_kernels *kernels, const struct hr_warp_line *line,
                        size_t pixels, uint8_t *out)
{
    if (line->filter == HR_WARP_NEAREST && line->step_x == ONE && line->step_y == 0)
        memcpy(out,
               line->source + (size_t)(line->y / ONE) * line->stride +
                   (size_t)(line->x / ONE) * line->channels,
               pixels * line->channels);
    else
        kernels->warp(line, pixels, out);
}

void hr_warp(const struct hr_operation_context *context, const struct hr_canvas *canvas,
             struct hr_operation operation)
{
    struct axis across;
    struct axis down;
    map_of(canvas, operation, &across, &down);
    size_t channels = canvas->channels;
    size_t size = canvas->width * channels;
    uint8_t *fill = context->scratch + bordered_bytes(canvas);
    copy_with_border(canvas, context->scratch);
    repeat_pixel(fill, context->fill, channels, canvas->width);

    bool moves_whole_pixels = operation.kind == HR_TRANSLATE_X || operation.kind == HR_TRANSLATE_Y;
    struct hr_warp_line line = {.source = context->scratch,
                                .stride = bordered_stride(canvas),
                                .channels = channels,
                                .filter = moves_whole_pixels ? HR_WARP_NEAREST : context->filter,
                                .step_x = (int32_t)across.per_x,
                                .step_y = (int32_t)down.per_x};
    for (int64_t y = 0; y < (int64_t)canvas->height; y++) {
        int64_t first_x = across.origin + y * across.per_y;
        int64_t first_y = down.origin + y * down.per_y;
        struct span span = {0, (int64_t)canvas->width};
        span = inside(span, first_x, across.per_x, canvas->width);
        span = inside(span, first_y, down.per_x, canvas->height);
        uint8_t *row = canvas->pixels + (size_t)y * size;
        size_t start = (size_t)span.start * channels;
        size_t end = (size_t)span.end * channels;
        memcpy(row, fill, start);
        memcpy(row + end, fill, size - end);
        if (start == end)
            continue;
        line.x = (int32_t)(first_x + span.start * across.per_x + to_first_tap(line.filter));
        line.y = (int32_t)(first_y + span.start * down.per_x + to_first_tap(line.filter));
        sample_line(context->kernels, &line, (size_t)(span.end - span.start), row + start);
    }
}
