/* The resizer's kernels for samples of 16 bits: depth maps, and masks of class ids. */
#include "ops/image/resize.h"

enum { HALF = 1 << (HR_WEIGHT_BITS - 1), BLEND_SAMPLES = HR_RESIZE_SPILL_BYTES / sizeof(uint16_t) };

/* An output's positive weights add up to less than two, so its sum fits. */
static inline uint16_t to_sample(int32_t sum)
{
    int32_t sample = (sum + HALF) >> HR_WEIGHT_BITS;
    sample = sample < 0 ? 0 : sample;
    return (uint16_t)(sample > UINT16_MAX ? UINT16_MAX : sample);
}

static void resize_across(const struct hr_filter *filter, size_t channels, const uint8_t *row,
                          uint8_t *out)
{
    uint16_t *samples = (uint16_t *)out;
    for (size_t output = 0; output < filter->outputs; output++) {
        const uint16_t *pixels = (const uint16_t *)row + filter->starts[output] * channels;
        for (size_t channel = 0; channel < channels; channel++) {
            int32_t sum = 0;
            for (size_t tap = 0; tap < filter->counts[output]; tap++)
                sum += *hr_weight_at(filter, output, tap) * pixels[tap * channels + channel];
            *samples++ = to_sample(sum);
        }
    }
}

static void resize_down(const struct hr_filter *filter, size_t output, const uint8_t *const *rows,
                        size_t size, uint8_t *out)
{
    for (size_t at = 0; at < size; at += BLEND_SAMPLES) {
        int32_t sums[BLEND_SAMPLES] = {0};
        for (size_t tap = 0; tap < filter->counts[output]; tap++) {
            int32_t weight = *hr_weight_at(filter, output, tap);
            const uint16_t *samples = (const uint16_t *)rows[tap] + at;
            for (size_t i = 0; i < BLEND_SAMPLES; i++)
                sums[i] += weight * samples[i];
        }
        for (size_t i = 0; i < BLEND_SAMPLES; i++)
            ((uint16_t *)out)[at + i] = to_sample(sums[i]);
    }
}

const struct hr_resize_kernels hr_resize_wide = {resize_across, resize_down};
