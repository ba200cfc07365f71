/* The project's entropy decoder, against libjpeg's own. */
#include "tests/ops/building.h"

#ifdef HAVE_JPEG
#include <setjmp.h>

#include "ops/image/jpeg_entropy.h"

#include <jerror.h>

enum { SEEDS = 20, IMAGES = 30, MUTATIONS = 150, SIDE_MAX = 200, CHANNELS_MAX = 4 };

struct file {
    uint8_t *data;
    size_t size;
};

struct decoding {
    uint8_t pixels[SIDE_MAX * SIDE_MAX * CHANNELS_MAX];
    bool is_replaced;
    jmp_buf escape;
};

static JDIMENSION draw(struct hr_random *random, uint64_t bound)
{
    return (JDIMENSION)hr_random_below(random, bound);
}

static void choose_settings(struct jpeg_compress_struct *info, struct hr_random *random)
{
    static const J_COLOR_SPACE spaces[] = {JCS_GRAYSCALE, JCS_RGB, JCS_RGB, JCS_CMYK};
    static const int channels[] = {1, 3, 3, 4};
    static const int samplings[][2] = {{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {3, 2}};
    size_t space = draw(random, HR_COUNT_OF(spaces));
    info->in_color_space = spaces[space];
    info->input_components = channels[space];
    info->image_width = 1 + draw(random, SIDE_MAX);
    info->image_height = 1 + draw(random, SIDE_MAX);
    jpeg_set_defaults(info);
    jpeg_set_quality(info, draw(random, 4) ? 1 + (int)draw(random, 100) : 100, TRUE);
    const int *sampling = samplings[draw(random, HR_COUNT_OF(samplings))];
    info->comp_info[0].h_samp_factor = sampling[0];
    info->comp_info[0].v_samp_factor = sampling[1];
    info->optimize_coding = (boolean)draw(random, 2);
    info->restart_interval = draw(random, 3) ? 0 : 1 + draw(random, 40);
}

/* Patches of flat colour and of noise, so that blocks are empty, full and all between. */
static struct file encode(struct hr_random *random)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct info = {.err = jpeg_std_error(&errors)};
    struct file file = {0};
    jpeg_create_compress(&info);
    jpeg_mem_dest(&info, &file.data, &file.size);
    choose_settings(&info, random);
    jpeg_start_compress(&info, TRUE);
    uint64_t key = hr_random_bits(random);
    for (size_t y = 0; y < info.image_height; y++) {
        uint8_t row[SIDE_MAX * CHANNELS_MAX];
        for (size_t i = 0; i < sizeof row; i++) {
            uint64_t patch = hr_derive(key, y / 24 * sizeof row + i / 50);
            row[i] = (uint8_t)((patch >> 8) + draw(random, 1U << patch % 9));
        }
        jpeg_write_scanlines(&info, &(JSAMPROW){row}, 1);
    }
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    return file;
}

static _Noreturn void on_error(j_common_ptr info)
{
    longjmp(((struct decoding *)info->client_data)->escape, 1);
}

static void on_message(j_common_ptr info, int level)
{
    if (level < 0 && info->err->msg_code != JWRN_EXTRANEOUS_DATA)
        on_error(info);
}

static bool read_crop(j_decompress_ptr info, struct hr_random random, enum hr_cpu_level level)
{
    struct decoding *decoding = info->client_data;
    if (setjmp(decoding->escape))
        return false;
    jpeg_read_header(info, TRUE);
    info->scale_denom = 1U << draw(&random, 4);
    if (info->num_components == 3 && !draw(&random, 4))
        info->out_color_space = JCS_GRAYSCALE;
    jpeg_start_decompress(info);
    JDIMENSION left = draw(&random, info->output_width);
    JDIMENSION width = 1 + draw(&random, info->output_width - left);
    jpeg_crop_scanline(info, &left, &width);
    decoding->is_replaced = hr_jpeg_replace_entropy(info, left, level);
    jpeg_skip_scanlines(info, draw(&random, info->output_height));
    for (JSAMPROW row = decoding->pixels; info->output_scanline < info->output_height;
         row += (size_t)SIDE_MAX * CHANNELS_MAX)
        jpeg_read_scanlines(info, &row, 1);
    return true;
}

/* The key chooses the scale and the crop. */
static bool decode(struct file file, uint64_t key, enum hr_cpu_level level,
                   struct decoding *decoding)
{
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct info = {.err = jpeg_std_error(&errors), .client_data = decoding};
    jpeg_create_decompress(&info);
    errors.error_exit = on_error;
    errors.emit_message = on_message;
    jpeg_mem_src(&info, file.data, file.size);
    memset(decoding, 0, sizeof *decoding);
    bool is_whole = read_crop(&info, (struct hr_random){key}, level);
    jpeg_destroy_decompress(&info);
    return is_whole;
}

static struct decoding ours, theirs;

static bool libjpeg_agrees(struct file file, uint64_t key)
{
    return decode(file, key, HR_CPU_PORTABLE, &theirs) && !theirs.is_replaced &&
           !memcmp(ours.pixels, theirs.pixels, sizeof ours.pixels);
}

START_TEST(a_sound_image_gives_libjpegs_pixels_at_any_scale_and_crop)
{
    struct hr_random random = {(uint64_t)_i};
    for (size_t image = 0; image < IMAGES; image++) {
        struct file file = encode(&random);
        uint64_t key = hr_random_bits(&random);
        ck_assert_msg(decode(file, key, hr_cpu_level(), &ours), "it gave up image %zu", image);
        ck_assert(ours.is_replaced);
        ck_assert_msg(libjpeg_agrees(file, key), "image %zu differs", image);
        free(file.data);
    }
}
END_TEST

static size_t find_scan(struct file file)
{
    size_t at = 2;
    for (bool is_last = false; !is_last; at += 2U + 256U * file.data[at + 2] + file.data[at + 3])
        is_last = file.data[at + 1] == 0xda;
    return at;
}

START_TEST(a_damaged_scan_is_given_up_or_gives_libjpegs_pixels)
{
    struct hr_random random = {(uint64_t)_i};
    size_t given_up = 0;
    for (size_t trial = 0; trial < MUTATIONS; trial++) {
        struct file file = encode(&random);
        size_t scan = find_scan(file);
        file.data[scan + draw(&random, file.size - scan - 2)] =
            (uint8_t)(draw(&random, 4) ? draw(&random, 256) : 0xff);
        uint64_t key = hr_random_bits(&random);
        if (decode(file, key, hr_cpu_level(), &ours))
            ck_assert_msg(libjpeg_agrees(file, key), "trial %zu differs", trial);
        else
            given_up++;
        free(file.data);
    }
    ck_assert_uint_gt(given_up, MUTATIONS / 10);
    ck_assert_uint_lt(given_up, MUTATIONS - MUTATIONS / 10);
}
END_TEST

void add_tests(TCase *tests)
{
    struct jpeg_error_mgr errors;
    if (!hr_jpeg_is_tested_release(jpeg_std_error(&errors)) || hr_cpu_level() < HR_CPU_AVX2)
        skip_suite("this processor or libjpeg is served by libjpeg's own entropy decoder");
    add_seeded_test(tests, a_sound_image_gives_libjpegs_pixels_at_any_scale_and_crop, SEEDS);
    add_seeded_test(tests, a_damaged_scan_is_given_up_or_gives_libjpegs_pixels, SEEDS);
}
#else
void add_tests(TCase *tests)
{
    (void)tests;
    skip_suite("built without libjpeg");
}
#endif
