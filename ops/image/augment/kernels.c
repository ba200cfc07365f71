#include "ops/image/augment/kernels.h"

#include "base/numbers.h"
#include "ops/tensor/convert.h"

static inline int clamp(int value, int low, int high)
{
    return value < low ? low : value > high ? high : value;
}

static void blend(uint8_t *row, const uint8_t *base, size_t size, int32_t factor)
{
    for (size_t i = 0; i < size; i++)
        row[i] =
            (uint8_t)clamp(base[i] + ((row[i] - base[i]) * factor >> HR_FRACTION_BITS), 0, 255);
}

static void mask_and_invert(uint8_t *row, size_t size, uint8_t mask, unsigned threshold)
{
    for (size_t i = 0; i < size; i++) {
        unsigned sample = row[i] & mask;
        row[i] = (uint8_t)(sample >= threshold ? ~sample : sample);
    }
}

static void widen_ranges(const uint8_t *row, size_t size, uint8_t *lows, uint8_t *highs)
{
    for (size_t i = 0; i < size; i++) {
        lows[i] = (uint8_t)hr_min(lows[i], row[i]);
        highs[i] = (uint8_t)hr_max(highs[i], row[i]);
    }
}

static uint32_t greys(const uint8_t *row, size_t pixels, uint8_t *out)
{
    uint32_t sum = 0;
    for (size_t x = 0; x < pixels; x++, row += 3, out += 3) {
        int grey = row[0] * HR_GREY_OF_RED + row[1] * HR_GREY_OF_GREEN + row[2] * HR_GREY_OF_BLUE;
        grey = (grey + (1 << (HR_FRACTION_BITS - 1))) >> HR_FRACTION_BITS;
        out[0] = out[1] = out[2] = (uint8_t)grey;
        sum += (uint32_t)grey;
    }
    return sum;
}

static inline int sum_of_three(const uint8_t *middle, size_t channels)
{
    return *(middle - channels) + *middle + middle[channels];
}

static void smooth(const uint8_t *row, size_t stride, size_t channels, size_t size, uint8_t *out)
{
    for (size_t i = 0; i < size; i++) {
        int sum = sum_of_three(row + i - stride, channels) + sum_of_three(row + i, channels) +
                  sum_of_three(row + i + stride, channels) + 4 * row[i];
        out[i] = (uint8_t)((sum + 6) / 13);
    }
}

/* Where a colour lies on the circle of hues, in units of which the circle has 6 * spread. */
static int hue_angle(int red, int green, int blue, int value, int spread)
{
    if (red == value)
        return green - blue + (green < blue ? 6 * spread : 0);
    return green == value ? blue - red + 2 * spread : red - green + 4 * spread;
}

static void turn_hue(uint8_t *row, size_t pixels, uint8_t turn)
{
    for (size_t x = 0; x < pixels; x++, row += 3) {
        int value = (int)hr_max(row[0], hr_max(row[1], row[2]));
        int spread = value - (int)hr_min(row[0], hr_min(row[1], row[2]));
        if (!spread)
            continue;
        int saturation = 255 * spread / value;
        int hue = (255 * hue_angle(row[0], row[1], row[2], value, spread) / (6 * spread) + turn);
        for (int channel = 0; channel < 3; channel++) {
            /* A sixth of the circle is 255 here. A channel fades as the hue leaves its own. */
            int angle = (6 * (hue & 255) + (5 - 2 * channel) * 255) % (6 * 255);
            int fade = clamp(angle < 2 * 255 ? angle : 4 * 255 - angle, 0, 255);
            row[channel] =
                (uint8_t)((value * (255 * 255 - saturation * fade) + 255 * 255 / 2) / (255 * 255));
        }
    }
}

/* The cubic is that of Pillow's transforms, with a = -1, which is sharper than its resize's. */
static HR_ALWAYS_INLINE void weigh_taps(int32_t coordinate, size_t taps, int *weights)
{
    const int one = 1 << HR_WARP_WEIGHT_BITS;
    int past = (coordinate >> (HR_FRACTION_BITS - HR_WARP_WEIGHT_BITS)) & (one - 1);
    int before = one - past;
    if (taps == HR_WARP_BILINEAR) {
        weights[0] = before;
        weights[1] = past;
        return;
    }
    weights[0] = -(past * before * before >> 2 * HR_WARP_WEIGHT_BITS);
    weights[3] = -(past * before * past >> 2 * HR_WARP_WEIGHT_BITS);
    weights[1] = before - weights[0];
    weights[2] = past - weights[3];
}

static HR_ALWAYS_INLINE void interpolate(const uint8_t *first, size_t stride, size_t channels,
                                         size_t taps, int32_t x, int32_t y, uint8_t *out)
{
    int across[HR_WARP_BICUBIC];
    int down[HR_WARP_BICUBIC];
    weigh_taps(x, taps, across);
    weigh_taps(y, taps, down);
    for (size_t channel = 0; channel < channels; channel++) {
        int sum = 0;
        for (size_t row = 0; row < taps; row++) {
            int row_sum = 0;
            for (size_t tap = 0; tap < taps; tap++)
                row_sum += across[tap] * first[row * stride + tap * channels + channel];
            sum += down[row] * row_sum;
        }
        out[channel] = (uint8_t)clamp(sum >> 2 * HR_WARP_WEIGHT_BITS, 0, 255);
    }
}

static HR_ALWAYS_INLINE void warp_pixels(struct hr_warp_line line, size_t taps, size_t channels,
                                         size_t pixels, uint8_t *out)
{
    for (size_t i = 0; i < pixels; i++, line.x += line.step_x, line.y += line.step_y) {
        const uint8_t *first = line.source + (size_t)(line.y >> HR_FRACTION_BITS) * line.stride +
                               (size_t)(line.x >> HR_FRACTION_BITS) * channels;
        if (taps == HR_WARP_NEAREST)
            memcpy(out + i * channels, first, channels);
        else
            interpolate(first, line.stride, channels, taps, line.x, line.y, out + i * channels);
    }
}

static void warp(const struct hr_warp_line *line, size_t pixels, uint8_t *out)
{
    if (line->filter == HR_WARP_BICUBIC)
        warp_pixels(*line, HR_WARP_BICUBIC, line->channels, pixels, out);
    else if (line->filter == HR_WARP_BILINEAR)
        warp_pixels(*line, HR_WARP_BILINEAR, line->channels, pixels, out);
    else if (line->channels == 3)
        warp_pixels(*line, HR_WARP_NEAREST, 3, pixels, out);
    else
        warp_pixels(*line, HR_WARP_NEAREST, 1, pixels, out);
}

const struct hr_augment_kernels hr_augment_portable = {blend,  mask_and_invert, widen_ranges, greys,
                                                       smooth, turn_hue,        warp};

const struct hr_augment_kernels *hr_augment_kernels(enum hr_cpu_level level)
{
#ifdef __x86_64__
    if (level >= HR_CPU_AVX2)
        return &hr_augment_avx2;
#endif
    (void)level;
    return &hr_augment_portable;
}
