/* Reading and checking the modifiers. */
#include <math.h>

#include "base/numbers.h"
#include "ops/image/augment/augment.h"
#include "ops/tensor/convert.h"

enum { NUMBERS_MAX = HR_JITTER_PARTS, NOISE_LEVELS = 1 << HR_NOISE_BITS };

struct numbers {
    double values[NUMBERS_MAX];
    size_t count; /* As many as were given, which may be too many. */
};

static bool is_within(double value, double low, double high)
{
    return value >= low && value <= high;
}

static bool is_whole_within(double value, double low, double high)
{
    return is_within(value, low, high) && value == floor(value);
}

static bool take_rand_augment(const struct hr_lexer *lexer, struct numbers numbers,
                              struct hr_augment_spec *spec)
{
    if (numbers.count != 2 || !is_whole_within(numbers.values[0], 1, HR_POLICY_OPERATIONS_MAX) ||
        !is_whole_within(numbers.values[1], 0, HR_MAGNITUDE_MAX))
        return hr_lexer_refuse(lexer,
                               "rand_augment takes a count of operations from 1 to %d and a whole "
                               "magnitude from 0 to %d, as in rand_augment=[2,9]",
                               HR_POLICY_OPERATIONS_MAX, HR_MAGNITUDE_MAX);
    spec->operations = (uint32_t)numbers.values[0];
    spec->magnitude = (uint32_t)numbers.values[1];
    return true;
}

static bool take_fill(const struct hr_lexer *lexer, struct numbers numbers,
                      struct hr_augment_spec *spec)
{
    for (size_t i = 0; i < sizeof spec->fill; i++) {
        double sample = numbers.values[numbers.count == 1 ? 0 : i];
        if (!is_whole_within(sample, 0, UINT8_MAX))
            return hr_lexer_refuse(lexer, "augment_fill takes whole samples from 0 to 255, as in "
                                          "augment_fill=[124,116,104]");
        spec->fill[i] = (uint8_t)sample;
    }
    spec->fill_count = numbers.count;
    return true;
}

/* As in timm, one number or three leave the hue alone. */
static bool take_jitter(const struct hr_lexer *lexer, struct numbers numbers,
                        struct hr_augment_spec *spec)
{
    const size_t hue = HR_JITTER_PARTS - 1;
    if (numbers.count == 2 || numbers.count > HR_JITTER_PARTS)
        return hr_lexer_refuse(lexer, "color_jitter takes [BRIGHTNESS,CONTRAST,SATURATION,HUE], "
                                      "or one number for the first three");
    for (size_t i = 0; i < hue; i++) {
        spec->jitter[i] = numbers.values[numbers.count == 1 ? 0 : i];
        if (!is_within(spec->jitter[i], 0, HR_FACTOR_MAX - 1))
            return hr_lexer_refuse(lexer,
                                   "color_jitter's brightness, contrast and saturation are from 0 "
                                   "to %d, as in color_jitter=0.4",
                                   HR_FACTOR_MAX - 1);
    }
    spec->jitter[hue] = numbers.values[hue];
    return is_within(spec->jitter[hue], 0, 0.5) ||
           hr_lexer_refuse(lexer, "color_jitter's hue is a share of the circle, from 0 to 0.5");
}

static bool parse_filter(struct hr_lexer *lexer, struct hr_augment_spec *spec)
{
    static const char *const names[] = {"nearest", "bilinear", "bicubic"};
    static const enum hr_warp_filter filters[] = {HR_WARP_NEAREST, HR_WARP_BILINEAR,
                                                  HR_WARP_BICUBIC};
    size_t choice;
    if (!hr_lexer_choice(lexer, "filter", names, HR_COUNT_OF(names), &choice))
        return false;
    spec->filter = filters[choice];
    return true;
}

static bool parse_erase_fill(struct hr_lexer *lexer, struct hr_augment_spec *spec)
{
    static const char *const names[] = {"zero", "noise"};
    size_t choice;
    if (!hr_lexer_choice(lexer, "fill", names, HR_COUNT_OF(names), &choice))
        return false;
    spec->erases_with_noise = choice == 1;
    return true;
}

bool hr_augment_parse_value(struct hr_lexer *lexer, enum hr_augment_modifier modifier,
                            struct hr_augment_spec *spec)
{
    if (modifier == HR_AUGMENT_FILTER)
        return parse_filter(lexer, spec);
    if (modifier == HR_ERASE_FILL)
        return parse_erase_fill(lexer, spec);
    struct numbers numbers = {0};
    if (!hr_lexer_reals(lexer, numbers.values, NUMBERS_MAX, &numbers.count))
        return false;
    switch (modifier) {
    case HR_RAND_AUGMENT:
        return take_rand_augment(lexer, numbers, spec);
    case HR_AUGMENT_FILL:
        return take_fill(lexer, numbers, spec);
    case HR_COLOR_JITTER:
        return take_jitter(lexer, numbers, spec);
    default:
        spec->erase_chance = numbers.values[0];
        return (numbers.count == 1 && is_within(spec->erase_chance, 0, 1)) ||
               hr_lexer_refuse(lexer, "random_erase takes a probability from 0 to 1, as in "
                                      "random_erase=0.25");
    }
}

/*
 * The middles of equally likely slices of the standard normal distribution. They are found by
 * adding up its density in small steps, since the last digit of exp() depends on the C library.
 */
static void fill_noise(enum hr_type type, uint8_t *items)
{
    const double step = 1.0 / 4096;
    size_t item_bytes = hr_type_size(type);
    double density = 1 / sqrt(2 * M_PI);
    double x = 0;
    double mass = 0;
    for (size_t i = 0; i < NOISE_LEVELS / 2; i++) {
        while (mass < ((double)i + 0.5) / NOISE_LEVELS) {
            double middle = x + step / 2;
            double next = density * fma(-middle, step, 2) / fma(middle, step, 2);
            mass = fma(density + next, step / 2, mass);
            density = next;
            x += step;
        }
        hr_store_float(type, x, items + 2 * i * item_bytes);
        hr_store_float(type, -x, items + (2 * i + 1) * item_bytes);
    }
}

static bool settle_policy(const struct hr_lexer *lexer, const bool *given, size_t channels,
                          struct hr_augment_spec *spec)
{
    if (given[HR_RAND_AUGMENT] && given[HR_TRIVIAL_AUGMENT])
        return hr_lexer_refuse(lexer, "rand_augment and trivial_augment both choose the "
                                      "operations; drop one");
    spec->policy = given[HR_RAND_AUGMENT]      ? HR_POLICY_RAND
                   : given[HR_TRIVIAL_AUGMENT] ? HR_POLICY_TRIVIAL
                                               : HR_NO_POLICY;
    if (spec->policy == HR_NO_POLICY && (given[HR_AUGMENT_FILTER] || given[HR_AUGMENT_FILL]))
        return hr_lexer_refuse(lexer, "%s needs rand_augment or trivial_augment",
                               given[HR_AUGMENT_FILTER] ? "augment_filter" : "augment_fill");
    return spec->fill_count <= 1 || spec->fill_count == channels ||
           hr_lexer_refuse(lexer, "augment_fill takes one value, or one for each channel");
}

static bool settle_erasing(const struct hr_lexer *lexer, const bool *given, enum hr_type type,
                           struct hr_augment_spec *spec)
{
    if (spec->erase_chance < 0)
        spec->erase_chance = given[HR_RANDOM_ERASE] ? 0.5 : 0;
    if (given[HR_ERASE_FILL] && !given[HR_RANDOM_ERASE])
        return hr_lexer_refuse(lexer, "erase_fill needs random_erase");
    if (!spec->erases_with_noise)
        return true;
    if (type != HR_FLOAT32 && type != HR_FLOAT16)
        return hr_lexer_refuse(lexer, "erase_fill=noise stands for normalised samples, so it needs "
                                      "the type float32 or float16");
    fill_noise(type, spec->noise);
    return true;
}

bool hr_augment_settle(const struct hr_lexer *lexer, const bool *given, enum hr_type type,
                       size_t channels, struct hr_augment_spec *spec)
{
    return settle_policy(lexer, given, channels, spec) && settle_erasing(lexer, given, type, spec);
}
