/* Image features in the builder: their text, damage, and memory. Pixels are tested with Pillow. */
#include "tests/ops/building.h"

#if defined HAVE_JPEG && defined HAVE_SPNG
#include <jpeglib.h>
#include <malloc.h>
#include <spng.h>
#include <zlib.h>

enum { WIDTH = 155, HEIGHT = 107, MUTATIONS = 500 };
enum kind { BASELINE, PROGRESSIVE, ARITHMETIC, RESTARTS, INKS, PNG, INTERLACED_PNG, KIND_COUNT };

#define FEATURE "x:uint8[12,10,3],image,random_crop,flip"

struct file {
    uint8_t *data;
    size_t size;
};

static struct file encode_jpeg(enum kind kind, uint8_t *pixels, uint32_t width, uint32_t height)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct info = {.err = jpeg_std_error(&errors)};
    struct file file = {0};
    jpeg_create_compress(&info);
    jpeg_mem_dest(&info, &file.data, &file.size);
    info.image_width = width;
    info.image_height = height;
    info.input_components = kind == INKS ? 4 : 3;
    info.in_color_space = kind == INKS ? JCS_CMYK : JCS_RGB;
    jpeg_set_defaults(&info);
    if (kind == INKS)
        jpeg_set_colorspace(&info, JCS_YCCK);
    if (kind == PROGRESSIVE)
        jpeg_simple_progression(&info);
    info.arith_code = kind == ARITHMETIC;
    info.restart_interval = kind == RESTARTS ? 2 : 0;
    jpeg_start_compress(&info, TRUE);
    for (size_t y = 0; y < height; y++)
        jpeg_write_scanlines(&info, &(JSAMPROW){pixels + y * width * info.input_components}, 1);
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    return file;
}

static struct file encode_png(enum kind kind, uint8_t *pixels, uint32_t width, uint32_t height)
{
    spng_ctx *png = spng_ctx_new(SPNG_CTX_ENCODER);
    struct spng_ihdr header = {width, height, 8, SPNG_COLOR_TYPE_TRUECOLOR,
                               .interlace_method = kind == INTERLACED_PNG};
    require(!spng_set_option(png, SPNG_ENCODE_TO_BUFFER, 1) && !spng_set_ihdr(png, &header));
    require(!spng_encode_image(png, pixels, (size_t)width * height * 3, SPNG_FMT_PNG,
                               SPNG_ENCODE_FINALIZE));
    struct file file;
    int code;
    file.data = spng_get_png_buffer(png, &file.size, &code);
    spng_ctx_free(png);
    return file;
}

static struct file encode(enum kind kind, uint32_t width, uint32_t height)
{
    size_t size = (size_t)width * height * 4;
    uint8_t *pixels = malloc(size);
    require(pixels);
    for (size_t i = 0; i < size; i++)
        pixels[i] = (uint8_t)(i / 3 % width * (i % 3 + 1) + i / 3 / width + hr_scramble(i) % 4);
    struct file file = (kind >= PNG ? encode_png : encode_jpeg)(kind, pixels, width, height);
    free(pixels);
    return file;
}

/* An Example with the image as "x": the string, its list, the Feature, the entry and the map. */
static struct hr_record wrap(const uint8_t *image, size_t size)
{
    struct text levels[6];
    for (size_t i = 0; i < HR_COUNT_OF(levels); i++)
        text_open(&levels[i]);
    fwrite(image, 1, size, levels[0].file);
    put_string(levels[3].file, "x", NULL);
    for (size_t i = 0; i < 5; i++)
        put_field(levels[i + 1].file, i == 2 ? 2 : 1, &levels[i], NULL);
    text_close(&levels[5]);
    struct hr_record record = copy_record(levels[5].data, levels[5].size, 0xff);
    free(levels[5].data);
    return record;
}

static struct hr_record make_image(enum kind kind, uint32_t width, uint32_t height)
{
    struct file file = encode(kind, width, height);
    struct hr_record record = wrap(file.data, file.size);
    free(file.data);
    return record;
}

static char *show_image(const struct rig *rig, const uint8_t *image, size_t size)
{
    struct hr_record record = wrap(image, size);
    char *shown = show_batch(rig, &record, 1);
    free_records(&record, 1);
    return shown;
}

START_TEST(an_image_that_is_cut_anywhere_is_refused_whatever_the_crop)
{
    struct rig rig = rig_open(FEATURE, true, HR_MIB);
    struct file file = encode(_i, 24, 40);
    for (size_t size = 0; size <= file.size; size++) {
        char *shown = show_image(&rig, file.data, size);
        const char *expected = size == file.size              ? "__valid__[1] 1"
                               : size < (_i >= PNG ? 8U : 3U) ? "not a JPEG, a PNG or a WebP"
                                                              : "is cut short";
        if (!strstr(shown, expected))
            ck_abort_msg("at %zu bytes of %zu: %s", size, file.size, shown);
        free(shown);
    }
    free(file.data);
    rig_close(&rig);
}
END_TEST

static void mend_checksums(struct file file)
{
    for (size_t at = 8; at + 12 <= file.size;) {
        size_t size = __builtin_bswap32(hr_load32(file.data + at));
        if (size > file.size - at - 12)
            return;
        uint32_t sum = __builtin_bswap32((uint32_t)crc32_z(0, file.data + at + 4, size + 4));
        memcpy(file.data + at + 8 + size, &sum, sizeof sum);
        at += size + 12;
    }
}

static char *show_alone_and_portably(const char *feature, struct file file)
{
    require(!setenv("HEADRACE_CPU", "portable", 1));
    struct rig rig = rig_open(feature, true, 8 * HR_MIB);
    char *shown = show_image(&rig, file.data, file.size);
    rig_close(&rig);
    require(!unsetenv("HEADRACE_CPU"));
    return shown;
}

/* One builder sees every image, and a new one only the last, so no state may be left behind. */
START_TEST(a_damaged_image_gives_the_same_row_or_error_on_any_processor_whatever_came_before)
{
    struct hr_random random = {(uint64_t)_i};
    struct rig used = rig_open(FEATURE ",pixel_limit=100000", true, 8 * HR_MIB);
    struct file whole = encode(_i, WIDTH, HEIGHT);
    struct file file = {malloc(whole.size), whole.size};
    size_t refused = 0;
    for (size_t trial = 0; trial < MUTATIONS; trial++) {
        memcpy(file.data, whole.data, whole.size);
        size_t reach = trial % 2 ? whole.size : _i >= PNG ? 50 : 250;
        for (uint64_t left = 1 + hr_random_below(&random, 3); left; left--)
            file.data[hr_random_below(&random, reach)] ^= 1U << hr_random_below(&random, 8);
        if (_i >= PNG)
            mend_checksums(file);
        char *expected = show_alone_and_portably(FEATURE ",pixel_limit=100000", file);
        char *shown = show_image(&used, file.data, file.size);
        if (strcmp(shown, expected) != 0)
            ck_abort_msg("trial %zu: %.300s, but alone %.300s", trial, shown, expected);
        refused += strstr(shown, "row 0: feature \"x\" is ") == shown;
        require(!strstr(shown, "row 0") == !strstr(shown, "__valid__[1] 0"));
        free(shown);
        free(expected);
    }
    ck_assert_uint_gt(refused, MUTATIONS / 20);
    ck_assert_uint_lt(refused, MUTATIONS);
    free(file.data);
    free(whole.data);
    rig_close(&used);
}
END_TEST

START_TEST(a_build_without_room_fails_cleanly_and_can_be_run_again)
{
    struct hr_record records[] = {make_image(BASELINE, WIDTH, HEIGHT), make_image(_i, 500, 400),
                                  wrap((const uint8_t *)"junk", 4)};
    struct rig rig = rig_open("x:uint8[12,10,3],image", true, 2 * HR_MIB);
    char *expected = show_batch(&rig, records, HR_COUNT_OF(records));
    uint64_t charged = 2 * HR_MIB;
    size_t refusals = 0;
    ck_assert(hr_memory_charge(rig.memory, charged, HR_NEED_NOW));
    struct hr_built built;
    for (; hr_builder_build(rig.builder, records, 2, HR_NEED_NOW, NULL, &built, &error) != HR_OK;
         charged -= 16 * HR_KIB) {
        require(error.status == HR_LIMIT && built.no_room);
        require(hr_memory_usage(rig.memory).used_bytes == charged);
        refusals += strstr(error.message, "decoding the image") != NULL;
        hr_memory_refund(rig.memory, 16 * HR_KIB);
    }
    release_built(&built);
    /* These two keep the whole image, of about 600 kB. */
    ck_assert_uint_ge(refusals, _i == PROGRESSIVE || _i == INTERLACED_PNG ? 36 : 7);
    char *shown = show_batch(&rig, records, HR_COUNT_OF(records));
    ck_assert_str_eq(shown, expected);
    hr_memory_refund(rig.memory, charged);
    free(shown);
    free(expected);
    free_records(records, HR_COUNT_OF(records));
    rig_close(&rig);
}
END_TEST

static bool note_heap(void *most_bytes)
{
    *(size_t *)most_bytes = hr_max(*(size_t *)most_bytes, mallinfo2().uordblks);
    return true;
}

START_TEST(the_steady_state_does_not_grow)
{
    struct hr_record records[KIND_COUNT];
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        records[kind] = make_image(kind, 200 + 9 * kind, 150);
    struct rig rig = rig_open("x:float32[3,160,160],image,random_crop", false, 64 * HR_MIB);
    size_t heap_bytes = 0;
    size_t warm_heap_bytes = 0;
    uint64_t warm_peak_bytes = 0;
    struct hr_build_hooks hooks = {.context = &heap_bytes, .between_slices = note_heap};
    for (; hooks.random_key < 60; hooks.random_key++) {
        struct hr_built built;
        require(!hr_builder_build(rig.builder, records, KIND_COUNT, HR_NEED_NOW, &hooks, &built,
                                  &error));
        release_built(&built);
        if (hooks.random_key == 5) {
            warm_heap_bytes = heap_bytes;
            warm_peak_bytes = hr_memory_usage(rig.memory).peak_bytes;
        }
    }
    ck_assert_uint_eq(heap_bytes, warm_heap_bytes);
    ck_assert_uint_eq(hr_memory_usage(rig.memory).peak_bytes, warm_peak_bytes);
    free_records(records, KIND_COUNT);
    rig_close(&rig);
}
END_TEST

static enum hr_status emit_record(void *context, struct hr_bytes record, struct hr_random *random,
                                  struct hr_fields *fields, struct hr_error *cause)
{
    (void)context, (void)random;
    return hr_fields_put(fields, "x", &(struct hr_tensor){HR_BYTES, 0, NULL, &record}, cause);
}

START_TEST(a_decoders_field_may_be_an_image)
{
    struct file file = encode(BASELINE, WIDTH, HEIGHT);
    struct rig rig = rig_open(FEATURE, false, HR_MIB);
    char *expected = show_image(&rig, file.data, file.size);
    assert_ok(hr_builder_use_decoder(rig.builder, (struct hr_decode_stage){.function = emit_record},
                                     &error));
    struct hr_record record = copy_record(file.data, file.size, 0);
    char *shown = show_batch(&rig, &record, 1);
    ck_assert_str_eq(shown, expected);
    free(shown);
    free(expected);
    free(file.data);
    free_records(&record, 1);
    rig_close(&rig);
}
END_TEST

static void add_decoding_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_image_that_is_cut_anywhere_is_refused_whatever_the_crop, 0,
                        KIND_COUNT);
    tcase_add_loop_test(
        tests, a_damaged_image_gives_the_same_row_or_error_on_any_processor_whatever_came_before, 0,
        KIND_COUNT);
    tcase_add_loop_test(tests, a_build_without_room_fails_cleanly_and_can_be_run_again, 0,
                        KIND_COUNT);
    tcase_add_test(tests, the_steady_state_does_not_grow);
    tcase_add_test(tests, a_decoders_field_may_be_an_image);
}
#else
START_TEST(a_format_that_was_left_out_stops_the_run_and_names_its_library)
{
#ifdef HAVE_JPEG
    struct hr_record record = make_record("x=b%89PNG%0d%0a%1a%0a", NULL);
#else
    struct hr_record record = make_record("x=b%ff%d8%ff", NULL);
#endif
    struct rig rig = rig_open("x:uint8[2,2,3],image", true, HR_MIB);
    struct hr_built built;
    assert_fails(hr_builder_build(rig.builder, &record, 1, HR_NEED_NOW, NULL, &built, &error),
                 HR_UNSUPPORTED, "was built without lib");
    free_records(&record, 1);
    rig_close(&rig);
}
END_TEST

static void add_decoding_tests(TCase *tests)
{
    tcase_add_test(tests, a_format_that_was_left_out_stops_the_run_and_names_its_library);
}
#endif

static const char *const refusals[][2] = {
    {"x:uint8[4,4,3],flip", "flip is for images; add the modifier 'image'"},
    {"x:bytes,image", "an image's shape is"},
    {"x:uint8[4,4,4],image", "with 1 or 3 channels"},
    {"x:uint8[1,4,4,3],image", "an image's shape is"},
    {"x:uint8[-1,4,3],image", "has -1 for both sides"},
    {"x:uint8[-1,-1,3],image,letterbox", "letterbox needs a shape with fixed sides"},
    {"x:uint8[3,-1,-1],image,center_crop", "center_crop needs a shape with fixed sides"},
    {"x:uint8[4,4,3],image,center_crop,letterbox", "letterbox has nothing to do"},
    {"x:uint8[3,0,4],image", "its sides must be from 1 to 16384"},
    {"x:int32[4,4,3],image", "an image's type is uint8, uint16, float32 or float16"},
    {"x:float32[4,4],image=labels", "needs an integer type and one channel"},
    {"x:uint8[4,4,3],image=labels", "needs an integer type and one channel"},
    {"x:uint8[4,4],image=labels,filter=bicubic", "labels are never blended"},
    {"x:uint8[4,4],image=labels,mean=1", "labels are never scaled"},
    {"x:uint8[4,4],image=label", "did you mean 'labels'?"},
    {"x:uint8[4,4],image,filter=lanczos", "choose from bilinear, bicubic, nearest"},
    {"x:float32[4,4,3],image,mean=[123.675,116.28,103.53],std=[58.395,57.12,57.375]",
     "write mean=[0.485,0.456,0.406],std=[0.229,0.224,0.225]"},
    {"x:float32[4,4,3],image,mean=127.5", "write mean=0.5,std=0.00392157"},
    {"x:float32[4,4,3],image,mean=0.5,std=127.5", "write mean=0.5,std=0.5"},
    {"x:float32[4,4],image,mean=1000,std=500", "65535; write mean=0.015259,std=0.00762951"},
    {"x:uint8[4,4,3],image,raw=uint8", "raw does not apply to an image"},
    {"x:uint8[4,4,3],image,list", "list does not apply to an image"},
    {"x:uint8[4,4,3],image,default=[1,2]", "default is one value"},
    {"x:uint8[4,4,3],image,mean=0.5", "mean and std need the type float32"},
    {"x:float32[4,4,3],image,mean=[1,2]", "one value, or one for each channel"},
    {"x:float32[4,4,3],image,std=[1,2,3,4]", "one value, or one for each channel"},
    {"x:float32[4,4,3],image,std=[1,0,1]", "std=0 give values that do not fit float32"},
    {"x:float16[4,4,3],image,std=1e-9", "do not fit float16"},
    {"x:float32[4,4,3],image,mean", "mean needs a value"},
    {"x:uint8[4,4,3],image,flip=1", "flip takes no value"},
    {"x:uint8[4,4,3],image,random_crop,center_crop", "both choose the crop"},
    {"x:uint8[4,4,3],image,random_crop=0.5", "takes a range above 0"},
    {"x:uint8[4,4,3],image,random_crop=[0.9,0.5]", "takes a range above 0"},
    {"x:uint8[4,4,3],image,random_crop=[8,100]", "a share of the area"},
    {"x:uint8[4,4,3],image,random_crop,aspect=[nan,1]", "takes a range above 0"},
    {"x:uint8[4,4,3],image,aspect=[1,2]", "aspect needs random_crop"},
    {"x:uint8[4,9,3],image,center_crop=8", "N must be 9 or more"},
    {"x:uint8[4,4,3],image,centre_crop", "did you mean 'center_crop'?"},
};

START_TEST(a_feature_that_makes_no_sense_is_refused)
{
    assert_fails(hr_feature_check(refusals[_i][0], &error), HR_INVALID, refusals[_i][1]);
}
END_TEST

START_TEST(a_field_that_is_not_one_string_is_no_image)
{
    struct rig rig = rig_open("x:uint8[1,2],image", false, HR_MIB);
    struct hr_record records[] = {make_record("x=i1", NULL), make_record("x=ba,b", NULL)};
    char *shown = show_batch(&rig, records, HR_COUNT_OF(records));
    ck_assert_str_eq(
        shown, "row 0: feature \"x\" holds int64 values, but 'x:uint8[1,2],image' asks for bytes\n"
               "row 1: feature \"x\" holds 2 values, but 'x:uint8[1,2],image' asks for 1\n"
               "x[2,1,2] 0 0 0 0");
    free(shown);
    free_records(records, HR_COUNT_OF(records));
    rig_close(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    add_decoding_tests(tests);
    tcase_add_loop_test(tests, a_feature_that_makes_no_sense_is_refused, 0, HR_COUNT_OF(refusals));
    tcase_add_test(tests, a_field_that_is_not_one_string_is_no_image);
}
