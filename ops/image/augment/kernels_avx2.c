/* Each kernel follows its portable twin, and leaves it the end of a row that fills no vector. */
#include "ops/image/augment/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#include "base/numbers.h"
#include "ops/tensor/convert.h"

#define KERNEL HR_TARGET_AVX2 static
#define HELPER HR_TARGET_AVX2 static HR_ALWAYS_INLINE

enum { BYTES = 32, WORDS = 16, PIXELS = 8 }; /* In a vector. */

HELPER __m256i load(const uint8_t *at)
{
    return _mm256_loadu_si256((const __m256i *)at);
}

HELPER void store(uint8_t *at, __m256i bytes)
{
    _mm256_storeu_si256((__m256i *)at, bytes);
}

HELPER __m256i all(int value)
{
    return _mm256_set1_epi32(value);
}

/* ---- Samples ---- */

HELPER __m256i blend_words(__m256i samples, __m256i base, __m256i whole, __m256i fraction)
{
    __m256i difference = _mm256_sub_epi16(samples, base);
    return _mm256_add_epi16(_mm256_add_epi16(base, _mm256_mullo_epi16(difference, whole)),
                            _mm256_mulhi_epi16(difference, fraction));
}

KERNEL void blend(uint8_t *row, const uint8_t *base, size_t size, int32_t factor)
{
    /* The nearest whole number leaves a fraction that fits 16 signed bits. */
    int nearest = (factor + (1 << (HR_FRACTION_BITS - 1))) >> HR_FRACTION_BITS;
    __m256i whole = _mm256_set1_epi16((short)nearest);
    __m256i fraction = _mm256_set1_epi16((short)(factor - (nearest << HR_FRACTION_BITS)));
    __m256i zero = _mm256_setzero_si256();
    for (; size >= BYTES; size -= BYTES, row += BYTES, base += BYTES) {
        __m256i samples = load(row);
        __m256i bases = load(base);
        __m256i low = blend_words(_mm256_unpacklo_epi8(samples, zero),
                                  _mm256_unpacklo_epi8(bases, zero), whole, fraction);
        __m256i high = blend_words(_mm256_unpackhi_epi8(samples, zero),
                                   _mm256_unpackhi_epi8(bases, zero), whole, fraction);
        store(row, _mm256_packus_epi16(low, high));
    }
    hr_augment_portable.blend(row, base, size, factor);
}

KERNEL void mask_and_invert(uint8_t *row, size_t size, uint8_t mask, unsigned threshold)
{
    __m256i kept = _mm256_set1_epi8((char)mask);
    __m256i least = _mm256_set1_epi8((char)threshold);
    __m256i inverted = all(threshold <= UINT8_MAX ? -1 : 0);
    for (; size >= BYTES; size -= BYTES, row += BYTES) {
        __m256i samples = _mm256_and_si256(load(row), kept);
        __m256i reached = _mm256_cmpeq_epi8(_mm256_max_epu8(samples, least), samples);
        store(row, _mm256_xor_si256(samples, _mm256_and_si256(reached, inverted)));
    }
    hr_augment_portable.mask_and_invert(row, size, mask, threshold);
}

KERNEL void widen_ranges(const uint8_t *row, size_t size, uint8_t *lows, uint8_t *highs)
{
    for (; size >= BYTES; size -= BYTES, row += BYTES, lows += BYTES, highs += BYTES) {
        store(lows, _mm256_min_epu8(load(lows), load(row)));
        store(highs, _mm256_max_epu8(load(highs), load(row)));
    }
    hr_augment_portable.widen_ranges(row, size, lows, highs);
}

HELPER __m256i load_words(const uint8_t *at)
{
    return _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)at));
}

HELPER __m256i sum_of_three(const uint8_t *middle, size_t channels)
{
    return _mm256_add_epi16(_mm256_add_epi16(load_words(middle - channels), load_words(middle)),
                            load_words(middle + channels));
}

KERNEL void smooth(const uint8_t *row, size_t stride, size_t channels, size_t size, uint8_t *out)
{
    /* Rounded up, which makes the product's high half the exact quotient of any sum here. */
    __m256i thirteenth = _mm256_set1_epi16(65536 / 13 + 1);
    for (; size >= WORDS; size -= WORDS, row += WORDS, out += WORDS) {
        __m256i sum = _mm256_add_epi16(_mm256_slli_epi16(load_words(row), 2), _mm256_set1_epi16(6));
        sum = _mm256_add_epi16(sum, sum_of_three(row - stride, channels));
        sum = _mm256_add_epi16(sum, sum_of_three(row, channels));
        sum = _mm256_add_epi16(sum, sum_of_three(row + stride, channels));
        __m256i means = _mm256_mulhi_epu16(sum, thirteenth);
        _mm_storeu_si128((__m128i *)out, _mm_packus_epi16(_mm256_castsi256_si128(means),
                                                          _mm256_extracti128_si256(means, 1)));
    }
    hr_augment_portable.smooth(row, stride, channels, size, out);
}

/* ---- Pixels, each in the low bytes of a lane of 32 bits ---- */

HELPER __m256i load_pixels(const uint8_t *at)
{
    __m256i halves = _mm256_loadu2_m128i((const __m128i *)(at + 8), (const __m128i *)at);
    return _mm256_shuffle_epi8(halves, _mm256_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9,
                                                        10, 11, -1, 4, 5, 6, -1, 7, 8, 9, -1, 10,
                                                        11, 12, -1, 13, 14, 15, -1));
}

HELPER void store_pixels(uint8_t *at, size_t channels, __m256i pixels)
{
    if (channels == 1) {
        __m256i firsts = _mm256_shuffle_epi8(pixels, all(0x0c080400));
        _mm_storel_epi64((__m128i *)at, _mm_unpacklo_epi32(_mm256_castsi256_si128(firsts),
                                                           _mm256_extracti128_si256(firsts, 1)));
        return;
    }
    __m128i close_up = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1);
    __m256i halves = _mm256_shuffle_epi8(pixels, _mm256_broadcastsi128_si256(close_up));
    __m256i bytes = _mm256_permutevar8x32_epi32(halves, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 0, 0));
    _mm_storeu_si128((__m128i *)at, _mm256_castsi256_si128(bytes));
    _mm_storel_epi64((__m128i *)(at + 16), _mm256_extracti128_si256(bytes, 1));
}

/* Two of each lane's bytes, widened to 16 bits. */
HELPER __m256i pick_pair(__m256i lanes, int first, int second)
{
    __m256i starts = _mm256_setr_epi32(0, 0x40004, 0x80008, 0xc000c, 0, 0x40004, 0x80008, 0xc000c);
    int zero_high_bytes = (int)0x80008000;
    return _mm256_shuffle_epi8(
        lanes, _mm256_add_epi8(starts, all(zero_high_bytes | second << 16 | first)));
}

HELPER __m256i pick(__m256i pixels, int channel)
{
    return _mm256_and_si256(_mm256_srli_epi32(pixels, 8 * channel), all(255));
}

HELPER __m256i clamp_to_byte(__m256i values)
{
    return _mm256_min_epi32(_mm256_max_epi32(values, all(0)), all(255));
}

/* Of numbers from 0 to 32767. */
HELPER __m256i multiply(__m256i a, __m256i b)
{
    return _mm256_madd_epi16(a, b);
}

/* Below 2^24 a float holds both sides exactly, and its quotient truncates to the integers'. */
HELPER __m256i divide(__m256i a, __m256i b)
{
    return _mm256_cvttps_epi32(_mm256_div_ps(_mm256_cvtepi32_ps(a), _mm256_cvtepi32_ps(b)));
}

KERNEL uint32_t greys(const uint8_t *row, size_t pixels, uint8_t *out)
{
    /* Green's weight does not fit 16 signed bits, so each pair has half of it. */
    __m256i red_green = all(HR_GREY_OF_GREEN / 2 << 16 | HR_GREY_OF_RED);
    __m256i blue_green = all(HR_GREY_OF_GREEN / 2 << 16 | HR_GREY_OF_BLUE);
    __m256i sums = all(0);
    for (; pixels >= PIXELS; pixels -= PIXELS, row += 3L * PIXELS, out += 3L * PIXELS) {
        __m256i colours = load_pixels(row);
        __m256i grey = _mm256_add_epi32(_mm256_madd_epi16(pick_pair(colours, 0, 1), red_green),
                                        _mm256_madd_epi16(pick_pair(colours, 2, 1), blue_green));
        grey = _mm256_add_epi32(grey, all(1 << (HR_FRACTION_BITS - 1)));
        grey = _mm256_srli_epi32(grey, HR_FRACTION_BITS);
        store_pixels(out, 3, _mm256_mullo_epi32(grey, all(0x010101)));
        sums = _mm256_add_epi32(sums, grey);
    }
    uint32_t lanes[PIXELS];
    store((uint8_t *)lanes, sums);
    uint32_t sum = hr_augment_portable.greys(row, pixels, out);
    for (size_t i = 0; i < PIXELS; i++)
        sum += lanes[i];
    return sum;
}

/* The remainder of an angle of less than two circles. */
HELPER __m256i wrap(__m256i angle, __m256i circle)
{
    return _mm256_min_epu32(angle, _mm256_sub_epi32(angle, circle));
}

HELPER __m256i hue_of(__m256i red, __m256i green, __m256i blue, __m256i value, __m256i spread)
{
    __m256i third = _mm256_add_epi32(spread, spread);
    __m256i circle = multiply(spread, all(6));
    __m256i if_red = wrap(_mm256_add_epi32(_mm256_sub_epi32(green, blue), circle), circle);
    __m256i if_green = _mm256_add_epi32(_mm256_sub_epi32(blue, red), third);
    __m256i angle = _mm256_add_epi32(_mm256_sub_epi32(red, green), _mm256_add_epi32(third, third));
    angle = _mm256_blendv_epi8(angle, if_green, _mm256_cmpeq_epi32(green, value));
    angle = _mm256_blendv_epi8(angle, if_red, _mm256_cmpeq_epi32(red, value));
    return divide(multiply(angle, all(255)), _mm256_max_epi32(circle, all(1)));
}

HELPER __m256i channel_of(__m256i sixths, __m256i saturation, __m256i value, int channel)
{
    __m256i angle = wrap(_mm256_add_epi32(sixths, all((5 - 2 * channel) * 255)), all(6 * 255));
    __m256i fade = clamp_to_byte(_mm256_min_epi32(angle, _mm256_sub_epi32(all(4 * 255), angle)));
    __m256i share = _mm256_sub_epi32(all(255 * 255), multiply(saturation, fade));
    __m256i scaled = _mm256_add_epi32(_mm256_mullo_epi32(value, share), all(255 * 255 / 2));
    return _mm256_slli_epi32(divide(scaled, all(255 * 255)), 8 * channel);
}

KERNEL void turn_hue(uint8_t *row, size_t pixels, uint8_t turn)
{
    for (; pixels >= PIXELS; pixels -= PIXELS, row += 3L * PIXELS) {
        __m256i colours = load_pixels(row);
        __m256i red = pick(colours, 0);
        __m256i green = pick(colours, 1);
        __m256i blue = pick(colours, 2);
        __m256i value = _mm256_max_epi32(red, _mm256_max_epi32(green, blue));
        __m256i least = _mm256_min_epi32(red, _mm256_min_epi32(green, blue));
        __m256i spread = _mm256_sub_epi32(value, least);
        __m256i saturation = divide(multiply(spread, all(255)), _mm256_max_epi32(value, all(1)));
        __m256i hue = _mm256_add_epi8(hue_of(red, green, blue, value, spread), all(turn));
        __m256i sixths = multiply(hue, all(6));
        colours = _mm256_or_si256(channel_of(sixths, saturation, value, 0),
                                  channel_of(sixths, saturation, value, 1));
        store_pixels(row, 3, _mm256_or_si256(colours, channel_of(sixths, saturation, value, 2)));
    }
    hr_augment_portable.turn_hue(row, pixels, turn);
}

/* ---- Warping ---- */

/* Plain loads, since the gather instruction is slower on many processors. */
HELPER __m256i gather(const uint8_t *source, const uint32_t *offsets)
{
    __m256i pixels[PIXELS];
#pragma GCC unroll 8
    for (size_t i = 0; i < PIXELS; i++)
        pixels[i] = _mm256_broadcastd_epi32(_mm_cvtsi32_si128((int)hr_load32(source + offsets[i])));
    __m256i low = _mm256_blend_epi32(_mm256_blend_epi32(pixels[0], pixels[1], 0x02),
                                     _mm256_blend_epi32(pixels[2], pixels[3], 0x08), 0x0c);
    __m256i high = _mm256_blend_epi32(_mm256_blend_epi32(pixels[4], pixels[5], 0x20),
                                      _mm256_blend_epi32(pixels[6], pixels[7], 0x80), 0xc0);
    return _mm256_blend_epi32(low, high, 0xf0);
}

HELPER void weigh_taps(__m256i coordinates, size_t taps, __m256i *weights)
{
    const int one = 1 << HR_WARP_WEIGHT_BITS;
    __m256i past = _mm256_srli_epi32(coordinates, HR_FRACTION_BITS - HR_WARP_WEIGHT_BITS);
    past = _mm256_and_si256(past, all(one - 1));
    __m256i before = _mm256_sub_epi32(all(one), past);
    if (taps == HR_WARP_BILINEAR) {
        weights[0] = before;
        weights[1] = past;
        return;
    }
    __m256i both = multiply(past, before);
    __m256i first = _mm256_srli_epi32(_mm256_mullo_epi32(both, before), 2 * HR_WARP_WEIGHT_BITS);
    __m256i last = _mm256_srli_epi32(_mm256_mullo_epi32(both, past), 2 * HR_WARP_WEIGHT_BITS);
    weights[0] = _mm256_sub_epi32(all(0), first);
    weights[1] = _mm256_add_epi32(before, first);
    weights[2] = _mm256_add_epi32(past, last);
    weights[3] = _mm256_sub_epi32(all(0), last);
}

/* The low half of each lane of a, and that of b above it. */
HELPER __m256i join_lows(__m256i a, __m256i b)
{
    return _mm256_blend_epi16(a, _mm256_slli_epi32(b, 16), 0xaa);
}

/* Add the products of two neighbouring taps of one row to each channel's sum. */
HELPER void add_two_taps(const uint8_t *first, const uint32_t *offsets, size_t channels,
                         const __m256i *weights, __m256i *sums)
{
    __m256i pair = join_lows(weights[0], weights[1]);
    __m256i left = gather(first, offsets);
    if (channels == 1) {
        sums[0] = _mm256_add_epi32(sums[0], _mm256_madd_epi16(pick_pair(left, 0, 1), pair));
        return;
    }
    /* left ends with the second tap's red, and right starts with the first tap's blue. */
    __m256i right = gather(first + 2, offsets);
    __m256i middle = _mm256_blend_epi16(left, right, 0xaa);
    sums[0] = _mm256_add_epi32(sums[0], _mm256_madd_epi16(pick_pair(left, 0, 3), pair));
    sums[1] = _mm256_add_epi32(sums[1], _mm256_madd_epi16(pick_pair(middle, 1, 2), pair));
    sums[2] = _mm256_add_epi32(sums[2], _mm256_madd_epi16(pick_pair(right, 0, 3), pair));
}

HELPER __m256i interpolate(const struct hr_warp_line *line, const uint32_t *offsets, size_t taps,
                           size_t channels, __m256i x, __m256i y)
{
    __m256i across[HR_WARP_BICUBIC];
    __m256i down[HR_WARP_BICUBIC];
    weigh_taps(x, taps, across);
    weigh_taps(y, taps, down);
    __m256i sums[] = {all(0), all(0), all(0)};
#pragma GCC unroll 4
    for (size_t row = 0; row < taps; row++) {
        const uint8_t *first = line->source + row * line->stride;
        __m256i row_sums[] = {all(0), all(0), all(0)};
        add_two_taps(first, offsets, channels, across, row_sums);
        if (taps == HR_WARP_BICUBIC)
            add_two_taps(first + 2 * channels, offsets, channels, across + 2, row_sums);
#pragma GCC unroll 3
        for (size_t i = 0; i < channels; i++)
            sums[i] = _mm256_add_epi32(sums[i], _mm256_mullo_epi32(row_sums[i], down[row]));
    }
    __m256i pixels = all(0);
#pragma GCC unroll 3
    for (size_t i = 0; i < channels; i++) {
        __m256i samples = clamp_to_byte(_mm256_srai_epi32(sums[i], 2 * HR_WARP_WEIGHT_BITS));
        pixels = _mm256_or_si256(pixels, _mm256_slli_epi32(samples, 8 * (int)i));
    }
    return pixels;
}

HELPER __m256i count_from(int32_t first, int32_t step)
{
    __m256i places = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_add_epi32(all(first), _mm256_mullo_epi32(places, all(step)));
}

HELPER void warp_pixels(struct hr_warp_line line, size_t taps, size_t channels, size_t pixels,
                        uint8_t *out)
{
    __m256i x = count_from(line.x, line.step_x);
    __m256i y = count_from(line.y, line.step_y);
    for (; pixels >= PIXELS; pixels -= PIXELS, out += channels * PIXELS) {
        __m256i left = multiply(_mm256_srli_epi32(x, HR_FRACTION_BITS), all((int)channels));
        __m256i top = _mm256_srli_epi32(y, HR_FRACTION_BITS);
        uint32_t offsets[PIXELS];
        store((uint8_t *)offsets,
              _mm256_add_epi32(_mm256_mullo_epi32(top, all((int)line.stride)), left));
        store_pixels(out, channels,
                     taps == HR_WARP_NEAREST ? gather(line.source, offsets)
                                             : interpolate(&line, offsets, taps, channels, x, y));
        x = _mm256_add_epi32(x, all(PIXELS * line.step_x));
        y = _mm256_add_epi32(y, all(PIXELS * line.step_y));
    }
    line.x = _mm256_cvtsi256_si32(x);
    line.y = _mm256_cvtsi256_si32(y);
    hr_augment_portable.warp(&line, pixels, out);
}

HELPER void warp_channels(const struct hr_warp_line *line, size_t channels, size_t pixels,
                          uint8_t *out)
{
    if (line->filter == HR_WARP_BICUBIC)
        warp_pixels(*line, HR_WARP_BICUBIC, channels, pixels, out);
    else if (line->filter == HR_WARP_BILINEAR)
        warp_pixels(*line, HR_WARP_BILINEAR, channels, pixels, out);
    else
        warp_pixels(*line, HR_WARP_NEAREST, channels, pixels, out);
}

KERNEL void warp(const struct hr_warp_line *line, size_t pixels, uint8_t *out)
{
    if (line->channels == 3)
        warp_channels(line, 3, pixels, out);
    else
        warp_channels(line, 1, pixels, out);
}

const struct hr_augment_kernels hr_augment_avx2 = {blend,  mask_and_invert, widen_ranges, greys,
                                                   smooth, turn_hue,        warp};

#endif
