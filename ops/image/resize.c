#include "ops/image/resize.h"

#include <stdlib.h>

#include "ops/tensor/convert.h"

enum { HALF = 1 << (HR_WEIGHT_BITS - 1), BLEND_BYTES = HR_RESIZE_SPILL_BYTES };

static void resize_across(const struct hr_filter *filter, size_t channels, const uint8_t *row,
                          uint8_t *out)
{
    for (size_t output = 0; output < filter->outputs; output++) {
        const uint8_t *pixels = row + filter->starts[output] * channels;
        const int16_t *weights = hr_weight_at(filter, output, 0);
        for (size_t channel = 0; channel < channels; channel++) {
            int sum = HALF;
            for (size_t tap = 0; tap < filter->taps; tap += HR_TILE) {
#pragma GCC unroll 4
                for (size_t i = 0; i < HR_TILE; i++)
                    sum += weights[tap * HR_TILE + i] * pixels[(tap + i) * channels + channel];
            }
            *out++ = (uint8_t)(sum >> HR_WEIGHT_BITS);
        }
    }
}

/* Loops of a fixed length, which a compiler vectorises for any processor. */
static void resize_down(const struct hr_filter *filter, size_t output, const uint8_t *const *rows,
                        size_t size, uint8_t *out)
{
    for (size_t at = 0; at < size; at += BLEND_BYTES) {
        int sums[BLEND_BYTES] = {0};
        for (size_t tap = 0; tap < filter->counts[output]; tap++) {
            int16_t weight = *hr_weight_at(filter, output, tap);
            for (size_t i = 0; i < BLEND_BYTES; i++)
                sums[i] += weight * rows[tap][at + i];
        }
        for (size_t i = 0; i < BLEND_BYTES; i++)
            out[at + i] = (uint8_t)((sums[i] + HALF) >> HR_WEIGHT_BITS);
    }
}

const struct hr_resize_kernels *hr_resize_kernels(enum hr_cpu_level level)
{
    static const struct hr_resize_kernels portable = {resize_across, resize_down};
#ifdef __x86_64__
    if (level >= HR_CPU_AVX2)
        return &hr_resize_avx2;
#endif
    (void)level;
    return &portable;
}

/* One output's share of the input: a triangle, in subpixels, over the pixels from low to high. */
struct tent {
    int64_t center, reach;
    int64_t low, high;
};

static struct tent tent_of(const struct hr_crop_axis *axis, int64_t outputs, int64_t output)
{
    struct tent tent = {.center = axis->start + axis->size * (2 * output + 1) / (2 * outputs),
                        .reach = (int64_t)hr_max((uint64_t)(axis->size / outputs), HR_SUBPIXELS)};
    tent.low = (tent.center - tent.reach + HR_SUBPIXELS / 2) / HR_SUBPIXELS;
    tent.high = (tent.center + tent.reach + HR_SUBPIXELS / 2) / HR_SUBPIXELS;
    tent.low = tent.low > axis->low ? tent.low : axis->low;
    tent.high = tent.high < axis->high ? tent.high : axis->high;
    return tent;
}

static double height_at(const struct tent *tent, int64_t pixel)
{
    return (double)(tent->reach - llabs(pixel * HR_SUBPIXELS + HR_SUBPIXELS / 2 - tent->center));
}

/* The running sum is rounded, not each weight, so that they add up to exactly one. */
static void weigh(struct hr_filter *filter, size_t output, const struct tent *tent)
{
    filter->starts[output] = (uint32_t)tent->low - filter->first_input;
    filter->counts[output] = (uint32_t)(tent->high - tent->low);
    double total = 0;
    for (int64_t pixel = tent->low; pixel < tent->high; pixel++)
        total += height_at(tent, pixel);
    double halves_each = (2 << HR_WEIGHT_BITS) / total;
    double sum = 0;
    int given = 0;
    for (int64_t pixel = tent->low; pixel < tent->high; pixel++) {
        sum += height_at(tent, pixel);
        int due = ((int)(sum * halves_each) + 1) / 2;
        *hr_weight_at(filter, output, (size_t)(pixel - tent->low)) = (int16_t)(due - given);
        given = due;
    }
}

static void make_filter(struct hr_filter *filter, const struct hr_crop_axis *axis, uint32_t outputs,
                        bool reversed, struct hr_workspace *workspace)
{
    struct tent first = tent_of(axis, outputs, 0);
    filter->first_input = (uint32_t)first.low;
    filter->input_count = (uint32_t)(tent_of(axis, outputs, outputs - 1).high - first.low);
    filter->outputs = outputs;
    filter->taps = hr_round_up(hr_divide_up(2 * (uint64_t)first.reach, HR_SUBPIXELS), HR_TILE);
    size_t tiled = hr_round_up(outputs, HR_TILE);
    filter->starts = hr_workspace_take(workspace, tiled, sizeof *filter->starts);
    filter->counts = hr_workspace_take(workspace, tiled, sizeof *filter->counts);
    filter->weights = hr_workspace_take(workspace, tiled * filter->taps, sizeof *filter->weights);
    if (!filter->starts || !filter->counts || !filter->weights)
        return;
    memset(filter->starts, 0, tiled * sizeof *filter->starts);
    memset(filter->weights, 0, tiled * filter->taps * sizeof *filter->weights);
    for (uint32_t output = 0; output < outputs; output++) {
        struct tent tent = tent_of(axis, outputs, output);
        weigh(filter, reversed ? outputs - 1 - output : output, &tent);
    }
}

bool hr_resizer_start(struct hr_resizer *resizer, const struct hr_crop *crop,
                      struct hr_workspace *workspace)
{
    const struct hr_image_spec *image = resizer->image;
    make_filter(&resizer->across, &crop->across, image->width, crop->flipped, workspace);
    make_filter(&resizer->down, &crop->down, image->height, false, workspace);
    resizer->ring_stride =
        hr_round_up((size_t)image->width * image->channels + HR_RESIZE_SPILL_BYTES, HR_CACHE_LINE);
    resizer->ring = hr_workspace_take(workspace, resizer->down.taps, resizer->ring_stride);
    resizer->blended = hr_workspace_take(workspace, resizer->down.taps, sizeof *resizer->blended);
    resizer->line = hr_workspace_take(workspace, 1, resizer->ring_stride);
    return resizer->line != NULL;
}

static HR_ALWAYS_INLINE void store_items(const struct hr_resizer *resizer, size_t item_size)
{
    const struct hr_image_spec *image = resizer->image;
    size_t width = image->width;
    size_t channels = image->channels;
    size_t step = image->channels_first ? 1 : channels;
    size_t plane = image->channels_first ? width * image->height : 1;
    for (size_t channel = 0; channel < channels; channel++) {
        const uint8_t *items = image->items[channel].bits8;
        const uint8_t *samples = resizer->line + channel;
        uint8_t *out =
            resizer->out + (channel * plane + resizer->rows_out * width * step) * item_size;
#pragma GCC unroll 4
        for (size_t x = 0; x < width; x++)
            memcpy(out + x * step * item_size, items + samples[x * channels] * item_size,
                   item_size);
    }
}

static uint8_t *ring_row(const struct hr_resizer *resizer, size_t row)
{
    return resizer->ring + row % resizer->down.taps * resizer->ring_stride;
}

static void finish_row(struct hr_resizer *resizer)
{
    const struct hr_image_spec *image = resizer->image;
    const struct hr_filter *down = &resizer->down;
    size_t output = resizer->rows_out;
    size_t size = (size_t)image->width * image->channels;
    for (size_t tap = 0; tap < hr_round_up(down->counts[output], 2); tap++)
        resizer->blended[tap] = ring_row(resizer, down->starts[output] + tap);
    resizer->kernels->down(down, output, resizer->blended, size, resizer->line);
    if (image->type == HR_FLOAT32)
        store_items(resizer, sizeof(uint32_t));
    else if (image->type == HR_FLOAT16)
        store_items(resizer, sizeof(uint16_t));
    else if (image->channels_first)
        store_items(resizer, sizeof(uint8_t));
    else
        memcpy(resizer->out + output * size, resizer->line, size);
    resizer->rows_out++;
}

void hr_resizer_push(struct hr_resizer *resizer, const uint8_t *row)
{
    if (!resizer->out)
        return;
    const struct hr_filter *down = &resizer->down;
    resizer->kernels->across(&resizer->across, resizer->image->channels, row,
                             ring_row(resizer, resizer->rows_in++));
    while (resizer->rows_out < down->outputs &&
           down->starts[resizer->rows_out] + down->counts[resizer->rows_out] <= resizer->rows_in)
        finish_row(resizer);
}
