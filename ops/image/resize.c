#include "ops/image/resize.h"

enum { HALF = 1 << (HR_WEIGHT_BITS - 1), BLEND_BYTES = HR_RESIZE_SPILL_BYTES };

/* The bicubic filter overshoots at edges. */
static inline uint8_t to_sample(int sum)
{
    int sample = sum >> HR_WEIGHT_BITS;
    sample = sample < 0 ? 0 : sample;
    return (uint8_t)(sample > UINT8_MAX ? UINT8_MAX : sample);
}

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
            *out++ = to_sample(sum);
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
            out[at + i] = to_sample(sums[i] + HALF);
    }
}

static const struct hr_resize_kernels *kernels_for(enum hr_cpu_level level)
{
    static const struct hr_resize_kernels portable = {resize_across, resize_down};
#ifdef __x86_64__
    if (level >= HR_CPU_AVX2)
        return &hr_resize_avx2;
#endif
    (void)level;
    return &portable;
}

static bool is_identity(const struct hr_filter *filter, const struct hr_crop_axis *axis)
{
    return filter->input_count == axis->outputs && axis->size == axis->outputs * HR_SUBPIXELS &&
           axis->start == filter->first_input * HR_SUBPIXELS;
}

bool hr_resizer_start(struct hr_resizer *resizer, const struct hr_crop *crop,
                      struct hr_workspace *workspace)
{
    const struct hr_image_spec *image = resizer->store.image;
    resizer->kernels = resizer->is_wide ? &hr_resize_wide : kernels_for(resizer->store.level);
    hr_store_place(&resizer->store, crop);
    hr_make_filter(&resizer->across, image->filter, &crop->across, crop->across.reversed,
                   workspace);
    hr_make_filter(&resizer->down, image->filter, &crop->down, false, workspace);
    resizer->copies = !crop->across.reversed && is_identity(&resizer->across, &crop->across) &&
                      is_identity(&resizer->down, &crop->down);
    size_t row_bytes = (size_t)crop->across.outputs * image->channels << resizer->is_wide;
    resizer->ring_stride = hr_round_up(row_bytes + HR_RESIZE_SPILL_BYTES, HR_CACHE_LINE);
    resizer->ring = hr_workspace_take(workspace, resizer->down.taps, resizer->ring_stride);
    resizer->blended = hr_workspace_take(workspace, resizer->down.taps, sizeof *resizer->blended);
    resizer->line = hr_workspace_take(workspace, 1, resizer->ring_stride);
    return resizer->line != NULL;
}

static uint8_t *ring_row(const struct hr_resizer *resizer, size_t row)
{
    return resizer->ring + row % resizer->down.taps * resizer->ring_stride;
}

static void store_row(struct hr_resizer *resizer, const uint8_t *samples)
{
    size_t row = resizer->rows_out++;
    if (resizer->is_wide)
        hr_store_wide_row(&resizer->store, row, (const uint16_t *)samples, resizer->across.outputs);
    else
        hr_store_row(&resizer->store, row, samples, resizer->across.outputs);
}

static void finish_row(struct hr_resizer *resizer)
{
    const struct hr_filter *down = &resizer->down;
    size_t output = resizer->rows_out;
    size_t pixels = resizer->across.outputs;
    for (size_t tap = 0; tap < hr_round_up(down->counts[output], 2); tap++)
        resizer->blended[tap] = ring_row(resizer, down->starts[output] + tap);
    resizer->kernels->down(down, output, resizer->blended, pixels * resizer->store.image->channels,
                           resizer->line);
    store_row(resizer, resizer->line);
}

void hr_resizer_push(struct hr_resizer *resizer, const uint8_t *row)
{
    const struct hr_filter *down = &resizer->down;
    size_t input = resizer->rows_in++;
    /* The nearest filter passes over rows when it shrinks. */
    if (!resizer->store.out || input < down->starts[resizer->rows_out])
        return;
    if (resizer->copies) {
        store_row(resizer, row);
        return;
    }
    resizer->kernels->across(&resizer->across, resizer->store.image->channels, row,
                             ring_row(resizer, input));
    while (resizer->rows_out < down->outputs &&
           down->starts[resizer->rows_out] + down->counts[resizer->rows_out] <= resizer->rows_in)
        finish_row(resizer);
}
