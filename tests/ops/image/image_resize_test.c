/* The resizer against the definition of its filter, and each kernel against the portable one. */
#include <math.h>

#include "ops/image/resize.h"
#include "tests/ops/building.h"

enum { TRIALS = 300, STORED_SIDE_MAX = 150, SIDE_MAX = 45, WORKSPACE_BYTES = 1 << 18 };

struct trial {
    struct hr_image_spec image;
    uint32_t width, height;
    struct hr_crop crop;
    uint8_t pixels[STORED_SIDE_MAX][STORED_SIDE_MAX * HR_CHANNELS_MAX];
};

static uint32_t draw_side(struct hr_random *random, uint32_t most)
{
    return 1 + (uint32_t)hr_random_below(random, one_in(random, 4) ? 5 : most);
}

static void draw_trial(struct trial *trial, uint64_t seed)
{
    struct hr_random random = {seed};
    trial->image = (struct hr_image_spec)HR_IMAGE_DEFAULTS;
    trial->image.type = HR_UINT8;
    trial->image.width = draw_side(&random, SIDE_MAX);
    trial->image.height = draw_side(&random, SIDE_MAX);
    trial->image.channels = one_in(&random, 3) ? 1 : 3;
    trial->image.crop = (enum hr_crop_kind)(seed % 3);
    trial->image.flips = true;
    trial->width = draw_side(&random, STORED_SIDE_MAX);
    trial->height = draw_side(&random, STORED_SIDE_MAX);
    trial->crop = hr_choose_crop(&trial->image, trial->width, trial->height, seed);
    for (size_t y = 0; y < trial->height; y++) {
        for (size_t x = 0; x < sizeof trial->pixels[y]; x++)
            trial->pixels[y][x] = (uint8_t)hr_min(hr_random_below(&random, 400), 255);
    }
}

/* Each block has exactly the size promised, so that a sanitizer sees anything beyond it. */
static uint8_t *resize(const struct trial *trial, enum hr_cpu_level level)
{
    const struct hr_image_spec *image = &trial->image;
    struct hr_workspace workspace = {.data = aligned_alloc(HR_CACHE_LINE, WORKSPACE_BYTES),
                                     .size = WORKSPACE_BYTES};
    struct hr_resizer resizer = {
        .store = {.image = image,
                  .level = level,
                  .out = malloc((size_t)image->width * image->height * image->channels)}};
    require(workspace.data && resizer.store.out);
    memset(workspace.data, 0x5a + (int)level, workspace.size);
    require(hr_resizer_start(&resizer, &trial->crop, &workspace));
    size_t left = (size_t)resizer.across.first_input * image->channels;
    size_t size = (size_t)resizer.across.input_count * image->channels;
    uint8_t *row = malloc(size + hr_resizer_slack_bytes(&resizer));
    require(row && resizer.across.first_input + resizer.across.input_count <= trial->width);
    require(resizer.down.first_input + resizer.down.input_count <= trial->height);
    memset(row + size, 0xff - (int)level, hr_resizer_slack_bytes(&resizer));
    for (size_t y = 0; y < resizer.down.input_count; y++)
        hr_resizer_push(&resizer,
                        memcpy(row, &trial->pixels[resizer.down.first_input + y][left], size));
    require(resizer.rows_out == image->height);
    free(row);
    free(workspace.data);
    return resizer.store.out;
}

static double weight(const struct hr_crop_axis *axis, uint32_t outputs, size_t output,
                     int64_t pixel)
{
    double step = (double)axis->size / HR_SUBPIXELS / outputs;
    double center = (double)axis->start / HR_SUBPIXELS + ((double)output + 0.5) * step;
    return fmax(0, 1 - fabs((double)pixel + 0.5 - center) / fmax(step, 1));
}

static double exact_sample(const struct trial *trial, size_t x, size_t y, size_t channel)
{
    const struct hr_image_spec *image = &trial->image;
    const struct hr_crop *crop = &trial->crop;
    double sum = 0;
    double total = 0;
    x = crop->flipped ? image->width - 1 - x : x;
    for (int64_t row = crop->down.low; row < crop->down.high; row++) {
        double down = weight(&crop->down, image->height, y, row);
        for (int64_t column = crop->across.low; down > 0 && column < crop->across.high; column++) {
            double both = down * weight(&crop->across, image->width, x, column);
            sum += both * trial->pixels[row][(size_t)column * image->channels + channel];
            total += both;
        }
    }
    return sum / total;
}

START_TEST(every_kernel_gives_the_same_bytes_within_two_roundings_of_the_exact_ones)
{
    static struct trial trial;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        draw_trial(&trial, seed);
        size_t channels = trial.image.channels;
        size_t size = channels * trial.image.width * trial.image.height;
        uint8_t *portable = resize(&trial, HR_CPU_PORTABLE);
        uint8_t *best = resize(&trial, hr_cpu_level());
        for (size_t i = 0; i < size; i++) {
            double exact = exact_sample(&trial, i / channels % trial.image.width,
                                        i / channels / trial.image.width, i % channels);
            if (best[i] != portable[i] || fabs(best[i] - exact) > 1.1)
                ck_abort_msg("seed %" PRIu64 ", item %zu: %d, portably %d, exactly %.2f", seed, i,
                             best[i], portable[i], exact);
        }
        free(portable);
        free(best);
    }
}
END_TEST

START_TEST(every_kernel_gives_the_same_bytes_with_the_other_filters)
{
    static struct trial trial;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        draw_trial(&trial, seed);
        trial.image.filter = seed % 4 ? HR_FILTER_BICUBIC : HR_FILTER_NEAREST;
        uint8_t *portable = resize(&trial, HR_CPU_PORTABLE);
        uint8_t *best = resize(&trial, hr_cpu_level());
        size_t size = (size_t)trial.image.channels * trial.image.width * trial.image.height;
        ck_assert_msg(memcmp(portable, best, size) == 0, "seed %" PRIu64, seed);
        free(portable);
        free(best);
    }
}
END_TEST

START_TEST(the_scale_is_reduced_only_while_the_crop_covers_the_shape)
{
    static const struct {
        uint32_t width, height;
        unsigned halvings;
    } cases[] = {{199, 900, 0}, {900, 99, 0}, {200, 100, 1}, {400, 399, 2}, {9000, 9000, 3}};
    struct hr_image_spec image = {.width = 100, .height = 50};
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        struct hr_crop crop = hr_choose_crop(&image, cases[i].width, cases[i].height, 0);
        ck_assert_uint_eq(hr_reduce_crop(&crop, &image, 3), cases[i].halvings);
        ck_assert_uint_eq(crop.down.high, hr_divide_up(cases[i].height, 1U << cases[i].halvings));
    }
}
END_TEST

/* A resumed job must see the crops that it would have seen. */
START_TEST(the_crops_of_a_seed_never_change)
{
    struct hr_image_spec image = HR_IMAGE_DEFAULTS;
    image.crop = HR_CROP_RANDOM;
    image.flips = true;
    uint64_t digest = 0;
    for (uint64_t seed = 0; seed < 1000; seed++) {
        struct hr_crop crop = hr_choose_crop(&image, 500, 100 + (uint32_t)seed, seed);
        int64_t box[] = {crop.across.low, crop.across.high, crop.down.low, crop.down.high,
                         crop.flipped};
        digest = hr_derive_bytes(digest, box, sizeof box);
    }
    ck_assert_uint_eq(digest, 5549327585618430186U);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_kernel_gives_the_same_bytes_within_two_roundings_of_the_exact_ones);
    tcase_add_test(tests, every_kernel_gives_the_same_bytes_with_the_other_filters);
    tcase_add_test(tests, the_scale_is_reduced_only_while_the_crop_covers_the_shape);
    tcase_add_test(tests, the_crops_of_a_seed_never_change);
}
