#include "ops/image/augment/operations.h"

#include <math.h>
#include <stdbool.h>

#include "base/numbers.h"
#include "ops/image/augment/warp.h"

enum {
    LEVELS = 256,
    CHANNELS_MAX = 3,
    SCRATCH_ROWS = 2,
    /* Neighbours often have the same level. Counted apart, they do not wait for each other. */
    COUNTED_APART = 2 * CHANNELS_MAX
};

struct tables {
    uint8_t of[CHANNELS_MAX][LEVELS];
};

static size_t row_bytes(const struct hr_canvas *canvas)
{
    return canvas->width * canvas->channels;
}

static size_t canvas_bytes(const struct hr_canvas *canvas)
{
    return row_bytes(canvas) * canvas->height;
}

static uint8_t *row_at(const struct hr_canvas *canvas, size_t y)
{
    return canvas->pixels + y * row_bytes(canvas);
}

size_t hr_operation_scratch_bytes(const struct hr_canvas *canvas)
{
    return hr_max(hr_warp_scratch_bytes(canvas), SCRATCH_ROWS * row_bytes(canvas));
}

/* ---- Blends, which move the picture towards or away from a duller version of itself ---- */

static void blend_with_level(const struct hr_operation_context *context,
                             const struct hr_canvas *canvas, uint8_t level, int32_t factor)
{
    memset(context->scratch, level, row_bytes(canvas));
    for (size_t y = 0; y < canvas->height; y++)
        context->kernels->blend(row_at(canvas, y), context->scratch, row_bytes(canvas), factor);
}

static uint8_t mean_grey(const struct hr_operation_context *context, const struct hr_canvas *canvas)
{
    uint64_t sum = 0;
    uint64_t count = canvas->width * canvas->height;
    if (canvas->channels == 1) {
        for (size_t i = 0; i < count; i++)
            sum += canvas->pixels[i];
    } else {
        for (size_t y = 0; y < canvas->height; y++)
            sum += context->kernels->greys(row_at(canvas, y), canvas->width, context->scratch);
    }
    return (uint8_t)((sum + count / 2) / hr_max(count, 1));
}

static void blend_with_greys(const struct hr_operation_context *context,
                             const struct hr_canvas *canvas, int32_t factor)
{
    for (size_t y = 0; y < canvas->height; y++) {
        context->kernels->greys(row_at(canvas, y), canvas->width, context->scratch);
        context->kernels->blend(row_at(canvas, y), context->scratch, row_bytes(canvas), factor);
    }
}

/* The outermost pixels stay. A row is changed only after the next one has been smoothed. */
static void blend_with_smoothed(const struct hr_operation_context *context,
                                const struct hr_canvas *canvas, int32_t factor)
{
    if (canvas->width < 3)
        return;
    size_t channels = canvas->channels;
    size_t size = row_bytes(canvas) - 2 * channels;
    for (size_t y = 1; y < canvas->height; y++) {
        if (y + 1 < canvas->height)
            context->kernels->smooth(row_at(canvas, y) + channels, row_bytes(canvas), channels,
                                     size, context->scratch + y % SCRATCH_ROWS * size);
        if (y > 1)
            context->kernels->blend(row_at(canvas, y - 1) + channels,
                                    context->scratch + (y - 1) % SCRATCH_ROWS * size, size, factor);
    }
}

/* ---- Operations that give each channel a table of new levels ---- */

static void look_up(const struct hr_canvas *canvas, const struct tables *tables)
{
    uint8_t *at = canvas->pixels;
    const uint8_t *end = at + canvas_bytes(canvas);
    if (canvas->channels == 1) {
        for (; at < end; at++)
            *at = tables->of[0][*at];
        return;
    }
    for (; at < end; at += CHANNELS_MAX) {
        at[0] = tables->of[0][at[0]];
        at[1] = tables->of[1][at[1]];
        at[2] = tables->of[2][at[2]];
    }
}

static void keep_levels(uint8_t *table)
{
    for (size_t level = 0; level < LEVELS; level++)
        table[level] = (uint8_t)level;
}

static void autocontrast(const struct hr_operation_context *context, const struct hr_canvas *canvas)
{
    size_t size = row_bytes(canvas);
    uint8_t *lows = memset(context->scratch, UINT8_MAX, size);
    uint8_t *highs = memset(context->scratch + size, 0, size);
    for (size_t y = 0; y < canvas->height; y++)
        context->kernels->widen_ranges(row_at(canvas, y), size, lows, highs);
    struct tables tables = {0};
    bool stretches = false;
    for (size_t channel = 0; channel < canvas->channels; channel++) {
        size_t low = UINT8_MAX;
        size_t high = 0;
        for (size_t i = channel; i < size; i += canvas->channels) {
            low = hr_min(low, lows[i]);
            high = hr_max(high, highs[i]);
        }
        keep_levels(tables.of[channel]);
        if (low >= high || high - low == UINT8_MAX)
            continue;
        stretches = true;
        for (size_t level = low; level <= high; level++)
            tables.of[channel][level] = (uint8_t)((level - low) * UINT8_MAX / (high - low));
    }
    if (stretches)
        look_up(canvas, &tables);
}

/* The highest level in use does not count towards the step from one new level to the next. */
static void spread_levels(const uint32_t *counts, size_t total, uint8_t *table)
{
    size_t highest = LEVELS - 1;
    while (highest && !counts[highest])
        highest--;
    size_t step = (total - counts[highest]) / UINT8_MAX;
    keep_levels(table);
    for (size_t level = 0, below = step / 2; step && level < LEVELS; below += counts[level++])
        table[level] = (uint8_t)hr_min(below / step, UINT8_MAX);
}

static void equalize(const struct hr_canvas *canvas)
{
    uint32_t counts[COUNTED_APART][LEVELS] = {0};
    const uint8_t *at = canvas->pixels;
    size_t left = canvas_bytes(canvas);
    for (; left >= COUNTED_APART; left -= COUNTED_APART, at += COUNTED_APART) {
#pragma GCC unroll 6
        for (size_t i = 0; i < COUNTED_APART; i++)
            counts[i][at[i]]++;
    }
    for (size_t i = 0; i < left; i++)
        counts[i][at[i]]++;
    struct tables tables = {0};
    for (size_t channel = 0; channel < canvas->channels; channel++) {
        for (size_t i = channel + canvas->channels; i < COUNTED_APART; i += canvas->channels) {
            for (size_t level = 0; level < LEVELS; level++)
                counts[channel][level] += counts[i][level];
        }
        spread_levels(counts[channel], canvas->width * canvas->height, tables.of[channel]);
    }
    look_up(canvas, &tables);
}

void hr_operate(const struct hr_operation_context *context, const struct hr_canvas *canvas,
                struct hr_operation operation)
{
    const struct hr_augment_kernels *kernels = context->kernels;
    double amount = operation.amount;
    int32_t factor = (int32_t)round(amount * (1 << HR_FRACTION_BITS));
    bool has_colour = canvas->channels > 1;
    switch (operation.kind) {
    case HR_IDENTITY:
        break;
    case HR_SHEAR_X:
    case HR_SHEAR_Y:
    case HR_TRANSLATE_X:
    case HR_TRANSLATE_Y:
    case HR_ROTATE:
        hr_warp(context, canvas, operation);
        break;
    case HR_BRIGHTNESS:
        blend_with_level(context, canvas, 0, factor);
        break;
    case HR_SATURATION:
        if (has_colour)
            blend_with_greys(context, canvas, factor);
        break;
    case HR_CONTRAST:
        blend_with_level(context, canvas, mean_grey(context, canvas), factor);
        break;
    case HR_SHARPNESS:
        blend_with_smoothed(context, canvas, factor);
        break;
    case HR_POSTERIZE:
        kernels->mask_and_invert(canvas->pixels, canvas_bytes(canvas),
                                 (uint8_t)(0xff00U >> (unsigned)amount), LEVELS);
        break;
    case HR_SOLARIZE:
        kernels->mask_and_invert(canvas->pixels, canvas_bytes(canvas), UINT8_MAX,
                                 (unsigned)ceil(amount));
        break;
    case HR_AUTOCONTRAST:
        autocontrast(context, canvas);
        break;
    case HR_EQUALIZE:
        equalize(canvas);
        break;
    case HR_HUE:
        if (has_colour)
            kernels->turn_hue(canvas->pixels, canvas->width * canvas->height,
                              (uint8_t)(int)(amount * UINT8_MAX));
        break;
    }
}
