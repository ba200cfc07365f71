/*
 * The augmentations' kernels against the portable ones, and their draws against the distributions.
 * tests/python/test_augmentation.py compares the pixels with torchvision's.
 */
#include <math.h>

#include "ops/image/augment/augment.h"
#include "ops/tensor/convert.h"
#include "tests/ops/building.h"

enum { DRAWS = 28000, POLICY_KINDS = HR_EQUALIZE + 1 };

static const enum hr_warp_filter filters[] = {HR_WARP_NEAREST, HR_WARP_BILINEAR, HR_WARP_BICUBIC};

/* Each block has exactly the size promised, so that a sanitizer sees anything beyond it. */
static struct hr_canvas random_canvas(size_t width, size_t height, size_t channels, uint64_t seed)
{
    struct hr_random random = {seed};
    struct hr_canvas canvas = {malloc(width * height * channels), width, height, channels};
    require(canvas.pixels);
    uint64_t levels = one_in(&random, 2) ? 256 : 1 + hr_random_below(&random, 256);
    uint64_t lowest = hr_random_below(&random, 257 - levels);
    for (size_t i = 0; i < width * height * channels; i++)
        canvas.pixels[i] = (uint8_t)(lowest + hr_random_below(&random, levels));
    return canvas;
}

static uint64_t digest_of_trial(uint64_t seed, enum hr_cpu_level level)
{
    struct hr_random random = {hr_scramble(seed)};
    struct hr_augment_spec spec = {.policy = (enum hr_augment_policy)(seed % 3),
                                   .operations = 2,
                                   .filter = filters[seed / 3 % 3],
                                   .fill = {1, 128, 255}};
    spec.magnitude = (uint32_t)hr_random_below(&random, HR_MAGNITUDE_MAX + 1);
    if (spec.policy == HR_NO_POLICY)
        spec.jitter[seed / 3 % 4] = seed / 3 % 4 < 3 && one_in(&random, 2) ? 100 : 0.5;
    size_t width = 1 + hr_random_below(&random, one_in(&random, 4) ? 4 : 70);
    size_t height = 1 + hr_random_below(&random, one_in(&random, 4) ? 4 : 40);
    struct hr_canvas canvas = random_canvas(width, height, one_in(&random, 3) ? 1 : 3, seed);
    uint8_t *scratch = malloc(hr_operation_scratch_bytes(&canvas));
    require(scratch);
    memset(scratch, 0x5a + (int)level, hr_operation_scratch_bytes(&canvas));
    hr_augment_apply(&spec, &canvas, seed, level, scratch);
    uint64_t digest = hr_derive_bytes(0, canvas.pixels, width * height * canvas.channels);
    free(scratch);
    free(canvas.pixels);
    return digest;
}

/* The digest is fixed because a resumed job must see the pictures that it would have seen. */
START_TEST(every_kernel_gives_the_same_bytes_and_they_never_change)
{
    uint64_t digest = 0;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        uint64_t portable = digest_of_trial(seed, HR_CPU_PORTABLE);
        if (digest_of_trial(seed, hr_cpu_level()) != portable)
            ck_abort_msg("the kernels differ for seed %" PRIu64, seed);
        digest = hr_derive(digest, portable);
    }
    ck_assert_uint_eq(digest, 1229762776775117768U);
}
END_TEST

/* The vector kernel divides floats where the portable one divides integers. */
START_TEST(every_kernel_turns_the_hue_of_every_colour_alike)
{
    uint8_t rows[2][256 * 3];
    for (size_t red_green = 0; red_green < 1 << 16; red_green++) {
        for (size_t blue = 0; blue < 256; blue++) {
            rows[0][3 * blue] = (uint8_t)(red_green >> 8);
            rows[0][3 * blue + 1] = (uint8_t)red_green;
            rows[0][3 * blue + 2] = (uint8_t)blue;
        }
        memcpy(rows[1], rows[0], sizeof rows[0]);
        uint8_t turn = (uint8_t)hr_scramble(red_green);
        hr_augment_portable.turn_hue(rows[0], 256, turn);
        hr_augment_kernels(hr_cpu_level())->turn_hue(rows[1], 256, turn);
        require(memcmp(rows[0], rows[1], sizeof rows[0]) == 0);
    }
}
END_TEST

/* Coordinates are largest here. A flat picture may show nothing but itself and the fill. */
START_TEST(the_longest_sides_are_warped_within_the_picture)
{
    static const struct hr_operation operations[] = {
        {HR_SHEAR_X, 0.99}, {HR_SHEAR_Y, -0.99}, {HR_ROTATE, 135}, {HR_TRANSLATE_X, -7424}};
    for (size_t trial = 0; trial < 2 * HR_COUNT_OF(operations) * HR_COUNT_OF(filters); trial++) {
        size_t width = trial % 2 ? HR_CANVAS_SIDE_MAX : 9;
        struct hr_canvas canvas = random_canvas(width, HR_CANVAS_SIDE_MAX + 9 - width, 1, 0);
        size_t size = canvas.width * canvas.height;
        memset(canvas.pixels, 200, size);
        struct hr_operation_context context = {hr_augment_kernels(hr_cpu_level()),
                                               filters[trial / 8], (const uint8_t[]){7},
                                               calloc(1, hr_operation_scratch_bytes(&canvas))};
        require(context.scratch);
        hr_operate(&context, &canvas, operations[trial / 2 % 4]);
        for (size_t i = 0; i < size; i++)
            require(canvas.pixels[i] == 200 || canvas.pixels[i] == 7);
        ck_assert_ptr_nonnull(memchr(canvas.pixels, 7, size));
        free(context.scratch);
        free(canvas.pixels);
    }
}
END_TEST

/* Within 4.5 standard deviations. */
static void expect_share(size_t count, double share)
{
    ck_assert_double_eq_tol((double)count, DRAWS * share, 4.5 * sqrt(DRAWS * share * (1 - share)));
}

START_TEST(rand_augment_draws_its_operations_evenly_and_independently)
{
    struct hr_augment_spec spec = HR_AUGMENT_DEFAULTS;
    spec.policy = HR_POLICY_RAND;
    size_t pairs[POLICY_KINDS][POLICY_KINDS] = {0};
    size_t clockwise = 0;
    for (uint64_t seed = 0; seed < DRAWS; seed++) {
        struct hr_operation drawn[HR_OPERATIONS_MAX];
        require(hr_augment_draw(&spec, 224, 224, seed, drawn) == 2);
        pairs[drawn[0].kind][drawn[1].kind]++;
        clockwise += drawn[1].kind == HR_ROTATE && drawn[1].amount == -9;
    }
    for (size_t i = 0; i < (size_t)POLICY_KINDS * POLICY_KINDS; i++)
        expect_share(pairs[i / POLICY_KINDS][i % POLICY_KINDS], 1.0 / POLICY_KINDS / POLICY_KINDS);
    expect_share(clockwise, 0.5 / POLICY_KINDS);
}
END_TEST

START_TEST(trivial_augment_draws_every_magnitude_evenly)
{
    struct hr_augment_spec spec = {.policy = HR_POLICY_TRIVIAL};
    size_t counts[HR_MAGNITUDE_MAX + 1] = {0};
    for (uint64_t seed = 0; seed < DRAWS; seed++) {
        struct hr_operation drawn[HR_OPERATIONS_MAX];
        require(hr_augment_draw(&spec, 224, 224, seed, drawn) == 1);
        if (drawn[0].kind == HR_ROTATE)
            counts[lround(fabs(drawn[0].amount) / 4.5)]++;
    }
    for (size_t i = 0; i < HR_COUNT_OF(counts); i++)
        expect_share(counts[i], 1.0 / POLICY_KINDS / (HR_MAGNITUDE_MAX + 1));
}
END_TEST

START_TEST(jitter_draws_every_order_and_amount_evenly)
{
    static const struct {
        enum hr_operation_kind kind;
        double low, high;
    } parts[] = {{HR_BRIGHTNESS, 0.6, 1.4},
                 {HR_CONTRAST, 0, 3},
                 {HR_SATURATION, 0.8, 1.2},
                 {HR_HUE, -0.1, 0.1}};
    struct hr_augment_spec spec = {.jitter = {0.4, 2, 0.2, 0.1}};
    size_t orders[256] = {0};
    size_t tenths[HR_JITTER_PARTS][10] = {0};
    for (uint64_t seed = 0; seed < DRAWS; seed++) {
        struct hr_operation drawn[HR_OPERATIONS_MAX];
        require(hr_augment_draw(&spec, 224, 224, seed, drawn) == HR_JITTER_PARTS);
        size_t order = 0;
        for (size_t i = 0; i < (size_t)HR_JITTER_PARTS * HR_JITTER_PARTS; i++) {
            size_t part = i % HR_JITTER_PARTS;
            struct hr_operation operation = drawn[i / HR_JITTER_PARTS];
            if (operation.kind != parts[part].kind)
                continue;
            double share =
                (operation.amount - parts[part].low) / (parts[part].high - parts[part].low);
            require(share > -1e-9 && share < 1);
            tenths[part][(size_t)(10 * share)]++;
            order = HR_JITTER_PARTS * order + part;
        }
        orders[order]++;
    }
    for (size_t i = 0; i < HR_COUNT_OF(orders); i++) {
        if (orders[i])
            expect_share(orders[i], 1.0 / 24);
    }
    for (size_t i = 0; i < (size_t)HR_JITTER_PARTS * 10; i++)
        expect_share(tenths[i / 10][i % 10], 0.1);
}
END_TEST

START_TEST(the_erased_boxes_and_the_noise_of_a_seed_never_change)
{
    enum { WIDTH = 31, HEIGHT = 17 };
    struct hr_augment_spec spec = HR_AUGMENT_DEFAULTS;
    spec.erases_with_noise = true;
    const bool given[HR_AUGMENT_MODIFIERS] = {[HR_RANDOM_ERASE] = true};
    require(hr_augment_settle(&(struct hr_lexer){0}, given, HR_FLOAT32, 3, &spec));
    uint64_t digest = 0;
    for (uint64_t seed = 0; seed < 500; seed++) {
        float items[WIDTH * HEIGHT * 3] = {0};
        struct hr_item_grid grid = {(uint8_t *)items, WIDTH, HEIGHT, 3, sizeof(float), seed % 2};
        hr_augment_erase(&spec, &grid, seed);
        digest = hr_derive_bytes(digest, items, sizeof items);
    }
    ck_assert_uint_eq(digest, 8378485288232218888U);
    for (size_t i = 0; i < 1 << HR_NOISE_BITS; i += 2) {
        double item = hr_load_float(HR_FLOAT32, spec.noise + i * sizeof(float));
        ck_assert_double_eq_tol(erf(item / sqrt(2)), (double)(i + 1) / (1 << HR_NOISE_BITS), 3e-4);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_kernel_gives_the_same_bytes_and_they_never_change);
    tcase_add_test(tests, every_kernel_turns_the_hue_of_every_colour_alike);
    tcase_add_test(tests, the_longest_sides_are_warped_within_the_picture);
    tcase_add_test(tests, rand_augment_draws_its_operations_evenly_and_independently);
    tcase_add_test(tests, trivial_augment_draws_every_magnitude_evenly);
    tcase_add_test(tests, jitter_draws_every_order_and_amount_evenly);
    tcase_add_test(tests, the_erased_boxes_and_the_noise_of_a_seed_never_change);
}
