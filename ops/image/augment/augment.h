/*
 * Random changes to a resized picture: RandAugment or TrivialAugment, then colour jitter, and after
 * normalising random erasing. docs/guides/augmentation.md has the meaning of each part.
 *
 * Each part draws from a stream of its own, so adding one changes neither the others nor the crop.
 */
#ifndef HR_OPS_IMAGE_AUGMENT_AUGMENT_H
#define HR_OPS_IMAGE_AUGMENT_AUGMENT_H

#include "ops/image/augment/operations.h"
#include "ops/spec/lexer.h"

enum {
    HR_POLICY_OPERATIONS_MAX = 16,
    HR_MAGNITUDE_MAX = 30,
    HR_JITTER_PARTS = 4,
    HR_OPERATIONS_MAX = HR_POLICY_OPERATIONS_MAX + HR_JITTER_PARTS,
    HR_NOISE_BITS = 10
};

enum hr_augment_modifier {
    HR_RAND_AUGMENT,
    HR_TRIVIAL_AUGMENT,
    HR_AUGMENT_FILTER,
    HR_AUGMENT_FILL,
    HR_COLOR_JITTER,
    HR_RANDOM_ERASE,
    HR_ERASE_FILL,
    HR_AUGMENT_MODIFIERS
};

enum hr_augment_policy { HR_NO_POLICY, HR_POLICY_RAND, HR_POLICY_TRIVIAL };

struct hr_augment_spec {
    enum hr_augment_policy policy;
    uint32_t operations, magnitude; /* Of RandAugment. */
    enum hr_warp_filter filter;
    uint8_t fill[3];
    size_t fill_count;

    double jitter[HR_JITTER_PARTS]; /* Brightness, contrast, saturation and hue. */

    double erase_chance; /* Negative until it is given or settled. */
    bool erases_with_noise;
    uint8_t noise[sizeof(float) << HR_NOISE_BITS]; /* Equally likely items of the column. */
};

#define HR_AUGMENT_DEFAULTS                                                                        \
    {                                                                                              \
        .operations = 2, .magnitude = 9, .filter = HR_WARP_NEAREST, .erase_chance = -1             \
    }

/* A picture as a column's row holds it. */
struct hr_item_grid {
    uint8_t *items;
    size_t width, height, channels, item_bytes;
    bool channels_first;
};

struct hr_box {
    size_t left, top, width, height;
};

/* ---- Reading a feature's text. These fail as the lexer's calls do. ---- */

bool hr_augment_parse_value(struct hr_lexer *lexer, enum hr_augment_modifier modifier,
                            struct hr_augment_spec *spec);

/* given has a flag for each of enum hr_augment_modifier. type is the column's. */
bool hr_augment_settle(const struct hr_lexer *lexer, const bool *given, enum hr_type type,
                       size_t channels, struct hr_augment_spec *spec);

/* ---- Building batches ---- */

/* Whether anything is asked for, erasing included. */
bool hr_augment_is_random(const struct hr_augment_spec *spec);

/* Whether hr_augment_apply() has anything to do. */
bool hr_augment_changes_pixels(const struct hr_augment_spec *spec);

/* Write what a seed stands for, in order, and return how many: at most HR_OPERATIONS_MAX. */
size_t hr_augment_draw(const struct hr_augment_spec *spec, size_t width, size_t height,
                       uint64_t seed, struct hr_operation *operations);

/* scratch has hr_operation_scratch_bytes(). */
void hr_augment_apply(const struct hr_augment_spec *spec, const struct hr_canvas *canvas,
                      uint64_t seed, enum hr_cpu_level level, uint8_t *scratch);

/* The box is empty if that seed erases nothing. */
struct hr_box hr_augment_draw_box(const struct hr_augment_spec *spec, size_t width, size_t height,
                                  uint64_t seed);

void hr_augment_erase(const struct hr_augment_spec *spec, const struct hr_item_grid *grid,
                      uint64_t seed);

#endif
