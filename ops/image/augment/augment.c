#include "ops/image/augment/augment.h"

#include "base/numbers.h"
#include "ops/image/draw.h"

enum { POLICY_STREAM = 1, JITTER_STREAM, BOX_STREAM, NOISE_STREAM };
enum { POLICY_KINDS = HR_EQUALIZE + 1, BOX_TRIES = 10 };

/* What each operation does at the highest magnitude. */
struct extremes {
    double shear, degrees, factor, dropped_bits;
    double pixels, share_of_side; /* Of a translation: one of them. */
};

static const struct extremes extremes_of[] = {
    [HR_POLICY_RAND] = {0.3, 30, 0.9, 4, .share_of_side = 150.0 / 331},
    [HR_POLICY_TRIVIAL] = {0.99, 135, 0.99, 6, .pixels = 32},
};

static double amount_of(enum hr_operation_kind kind, const struct extremes *most, double magnitude,
                        size_t width, size_t height)
{
    double side = (double)(kind == HR_TRANSLATE_X ? width : height);
    switch (kind) {
    case HR_SHEAR_X:
    case HR_SHEAR_Y:
        return most->shear * magnitude / HR_MAGNITUDE_MAX;
    case HR_TRANSLATE_X:
    case HR_TRANSLATE_Y:
        return trunc(fma(most->share_of_side, side, most->pixels) * magnitude / HR_MAGNITUDE_MAX);
    case HR_ROTATE:
        return most->degrees * magnitude / HR_MAGNITUDE_MAX;
    case HR_BRIGHTNESS:
    case HR_SATURATION:
    case HR_CONTRAST:
    case HR_SHARPNESS:
        return 1 + most->factor * magnitude / HR_MAGNITUDE_MAX;
    case HR_POSTERIZE:
        return 8 - round(most->dropped_bits * fabs(magnitude) / HR_MAGNITUDE_MAX);
    case HR_SOLARIZE:
        return UINT8_MAX - UINT8_MAX * fabs(magnitude) / HR_MAGNITUDE_MAX;
    default:
        return 0;
    }
}

static size_t draw_policy(const struct hr_augment_spec *spec, size_t width, size_t height,
                          uint64_t seed, struct hr_operation *operations)
{
    struct hr_random random = {hr_derive(seed, POLICY_STREAM)};
    bool is_trivial = spec->policy == HR_POLICY_TRIVIAL;
    size_t count = is_trivial ? 1 : spec->policy == HR_POLICY_RAND ? spec->operations : 0;
    for (size_t i = 0; i < count; i++) {
        enum hr_operation_kind kind =
            (enum hr_operation_kind)hr_random_below(&random, POLICY_KINDS);
        double magnitude =
            (double)(is_trivial ? hr_random_below(&random, HR_MAGNITUDE_MAX + 1) : spec->magnitude);
        if (hr_random_below(&random, 2))
            magnitude = -magnitude;
        operations[i] = (struct hr_operation){
            kind, amount_of(kind, &extremes_of[spec->policy], magnitude, width, height)};
    }
    return count;
}

static size_t draw_jitter(const struct hr_augment_spec *spec, uint64_t seed,
                          struct hr_operation *operations)
{
    static const enum hr_operation_kind kinds[] = {HR_BRIGHTNESS, HR_CONTRAST, HR_SATURATION,
                                                   HR_HUE};
    struct hr_random random = {hr_derive(seed, JITTER_STREAM)};
    uint32_t order[HR_JITTER_PARTS] = {0, 1, 2, 3};
    hr_shuffle_items(order, HR_JITTER_PARTS, hr_random_bits(&random));
    size_t count = 0;
    for (size_t i = 0; i < HR_JITTER_PARTS; i++) {
        enum hr_operation_kind kind = kinds[order[i]];
        double reach = spec->jitter[order[i]];
        double turns[] = {-reach, reach};
        double factors[] = {fmax(0, 1 - reach), 1 + reach};
        double amount = hr_draw_uniform(&random, kind == HR_HUE ? turns : factors);
        if (reach > 0)
            operations[count++] = (struct hr_operation){kind, amount};
    }
    return count;
}

bool hr_augment_changes_pixels(const struct hr_augment_spec *spec)
{
    bool jitters = false;
    for (size_t i = 0; i < HR_JITTER_PARTS; i++)
        jitters |= spec->jitter[i] > 0;
    return jitters || spec->policy != HR_NO_POLICY;
}

bool hr_augment_is_random(const struct hr_augment_spec *spec)
{
    return hr_augment_changes_pixels(spec) || spec->erase_chance > 0;
}

size_t hr_augment_draw(const struct hr_augment_spec *spec, size_t width, size_t height,
                       uint64_t seed, struct hr_operation *operations)
{
    size_t count = draw_policy(spec, width, height, seed, operations);
    return count + draw_jitter(spec, seed, operations + count);
}

void hr_augment_apply(const struct hr_augment_spec *spec, const struct hr_canvas *canvas,
                      uint64_t seed, enum hr_cpu_level level, uint8_t *scratch)
{
    struct hr_operation_context context = {hr_augment_kernels(level), spec->filter, spec->fill,
                                           NULL};
    context.scratch = scratch;
    struct hr_operation operations[HR_OPERATIONS_MAX];
    size_t count = hr_augment_draw(spec, canvas->width, canvas->height, seed, operations);
    for (size_t i = 0; i < count; i++)
        hr_operate(&context, canvas, operations[i]);
}

/* The distribution of torchvision's RandomErasing. */
struct hr_box hr_augment_draw_box(const struct hr_augment_spec *spec, size_t width, size_t height,
                                  uint64_t seed)
{
    static const double chances[] = {0, 1};
    static const double shares[] = {0.02, 0.33};
    static const double aspects[] = {0.3, 3.3};
    struct hr_random random = {hr_derive(seed, BOX_STREAM)};
    bool erases = hr_draw_uniform(&random, chances) < spec->erase_chance;
    for (int i = 0; erases && i < BOX_TRIES; i++) {
        double area = (double)(width * height) * hr_draw_uniform(&random, shares);
        double aspect = hr_draw_log_uniform(&random, aspects);
        struct hr_box box = {.width = (size_t)round(sqrt(area / aspect)),
                             .height = (size_t)round(sqrt(area * aspect))};
        if (box.width < width && box.height < height) {
            box.left = hr_random_below(&random, width - box.width + 1);
            box.top = hr_random_below(&random, height - box.height + 1);
            return box;
        }
    }
    return (struct hr_box){0};
}

static void write_noise(const struct hr_augment_spec *spec, struct hr_random *random,
                        size_t item_bytes, size_t count, uint8_t *out)
{
    struct hr_random draws = *random; /* A copy can stay in a register while out is written. */
    for (size_t i = 0; i < count; i++, out += item_bytes) {
        const uint8_t *item =
            spec->noise + (hr_random_bits(&draws) >> (64 - HR_NOISE_BITS)) * item_bytes;
        if (item_bytes == sizeof(float))
            memcpy(out, item, sizeof(float));
        else
            memcpy(out, item, sizeof(uint16_t));
    }
    *random = draws;
}

void hr_augment_erase(const struct hr_augment_spec *spec, const struct hr_item_grid *grid,
                      uint64_t seed)
{
    struct hr_box box = hr_augment_draw_box(spec, grid->width, grid->height, seed);
    struct hr_random random = {hr_derive(seed, NOISE_STREAM)};
    size_t planes = grid->channels_first ? grid->channels : 1;
    size_t pixel_items = grid->channels_first ? 1 : grid->channels;
    for (size_t plane = 0; plane < planes; plane++) {
        for (size_t y = box.top; y < box.top + box.height; y++) {
            size_t first = ((plane * grid->height + y) * grid->width + box.left) * pixel_items;
            uint8_t *out = grid->items + first * grid->item_bytes;
            if (spec->erases_with_noise)
                write_noise(spec, &random, grid->item_bytes, box.width * pixel_items, out);
            else
                memset(out, 0, box.width * pixel_items * grid->item_bytes);
        }
    }
}
