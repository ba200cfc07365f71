#include <stdlib.h>
#include <zlib.h>
#ifdef HAVE_LZ4
#include <lz4frame.h>
#endif

#include "base/numbers.h"
#include "base/random.h"
#include "io/codec/streams.h"
#include "tests/support/suite.h"

enum { DATA_BYTES_MAX = 1 << 20 };

struct data {
    size_t size;
    uint8_t bytes[DATA_BYTES_MAX];
};

static const char *const names[] = {
    "gzip",  "zlib", "zstd",
#ifdef HAVE_LZMA
    "xz",
#endif
#ifdef HAVE_BZIP2
    "bzip2",
#endif
#ifdef HAVE_LZ4
    "lz4",
#endif
};
enum { ALWAYS_BUILT = 3 };

static const size_t steps[] = {1, 2, 3, 7, 100, DATA_BYTES_MAX};
static struct data plain, packed, unpacked;
static size_t frames; /* That the last unpack() saw end. */

static const struct hr_codec *codec_named(const char *name)
{
    const struct hr_codec *codec;
    assert_ok(hr_codec_find(name, &codec, &error));
    return codec;
}

static void put(struct data *data, const void *bytes, size_t size)
{
    memcpy(data->bytes + data->size, bytes, size);
    data->size += size;
}

/* Add a member or frame of new text to packed, and the text to plain. */
static void add_member(const struct hr_codec *codec, size_t size, int level)
{
    struct hr_random random = {plain.size};
    struct hr_codec_io io = {plain.bytes + plain.size, size, true, packed.bytes + packed.size, 0};
    for (size_t i = 0; i < size; i++)
        plain.bytes[plain.size++] = (uint8_t)('a' + hr_random_below(&random, 1 + i / 8 % 9));
    void *encoder = codec->encoder_create(level);
    enum hr_status status = HR_OK;
    while (status == HR_OK) {
        io.output_size = 61;
        status = codec->encode(encoder, &io, &error);
    }
    ck_assert_int_eq(status, HR_END);
    packed.size = (size_t)(io.output - packed.bytes);
    codec->encoder_destroy(encoder);
}

static enum hr_status unpack_with(const struct hr_codec *codec, void *decoder, size_t size,
                                  size_t input_step, size_t output_step)
{
    struct hr_codec_io io = {.input = packed.bytes, .output = unpacked.bytes};
    enum hr_status status = HR_OK;
    for (frames = 0; status == HR_OK;) {
        size_t left = size - (size_t)(io.input - packed.bytes);
        io.input_size = hr_min(left, input_step);
        io.input_ends = io.input_size == left;
        io.output_size = hr_min(output_step, (size_t)(unpacked.bytes + DATA_BYTES_MAX - io.output));
        bool frame_ended;
        status = codec->decode(decoder, &io, &frame_ended, &error);
        frames += frame_ended;
    }
    unpacked.size = (size_t)(io.output - unpacked.bytes);
    return status;
}

static enum hr_status unpack(const struct hr_codec *codec, size_t size, size_t input_step,
                             size_t output_step)
{
    void *decoder = codec->decoder_create(codec->decoder_bytes(packed.bytes, hr_min(size, 32)));
    enum hr_status status = unpack_with(codec, decoder, size, input_step, output_step);
    codec->decoder_destroy(decoder);
    return status;
}

static enum hr_status unpack_whole(const struct hr_codec *codec)
{
    return unpack(codec, packed.size, DATA_BYTES_MAX, DATA_BYTES_MAX);
}

static void assert_plain(void)
{
    ck_assert_uint_eq(unpacked.size, plain.size);
    ck_assert(memcmp(unpacked.bytes, plain.bytes, plain.size) == 0);
}

static void assert_any_steps_give_plain(const struct hr_codec *codec, size_t frame_count)
{
    for (size_t i = 0; i < HR_COUNT_OF(steps) * HR_COUNT_OF(steps); i++) {
        enum hr_status status = unpack(codec, packed.size, steps[i % HR_COUNT_OF(steps)],
                                       steps[i / HR_COUNT_OF(steps)]);
        ck_assert_msg(status == HR_END, "%s, steps %zu: %s", codec->name, i, error.message);
        /* The codecs of streams.h do not stop at the ends of their streams. */
        if (codec->decode != hr_streams_decode)
            ck_assert_uint_eq(frames, frame_count);
        assert_plain();
    }
}

START_TEST(every_member_is_read_however_it_is_fed)
{
    const struct hr_codec *codec = codec_named(names[_i]);
    static const size_t sizes[] = {0, 1, 0, 0, 500, 2, 3000, 0, 3, 30};
    for (size_t i = 0; i < 2 * HR_COUNT_OF(sizes); i++)
        add_member(codec, sizes[i % HR_COUNT_OF(sizes)],
                   i < HR_COUNT_OF(sizes) ? 6 : codec->level_min);
    assert_any_steps_give_plain(codec, 2 * HR_COUNT_OF(sizes));
    add_member(codec, 300000, codec->level_default);
    add_member(codec, 70000, codec->level_min);
    ck_assert_int_eq(unpack(codec, packed.size, 1, 777), HR_END);
    assert_plain();
    for (size_t i = 0; hr_codec_at(i); i++) {
        const struct hr_codec *row = hr_codec_at(i);
        ck_assert((row->detect && row->detect(packed.bytes, 32)) == (row == codec));
    }
}
END_TEST

START_TEST(a_cut_is_damage_unless_it_is_between_members)
{
    const struct hr_codec *codec = codec_named(names[_i]);
    add_member(codec, 300, codec->level_default);
    size_t boundary = packed.size;
    add_member(codec, 300, codec->level_min);
    for (size_t size = 0; size < packed.size; size++) {
        for (size_t step = 1; step <= 1000; step *= 1000) {
            if (size == 0 || size == boundary)
                ck_assert_int_eq(unpack(codec, size, step, step), HR_END);
            else
                assert_fails(unpack(codec, size, step, step), HR_DAMAGED, "cut short");
            ck_assert(memcmp(unpacked.bytes, plain.bytes, unpacked.size) == 0);
        }
    }
}
END_TEST

/* See hr_inflater_run(). */
static size_t meaningless_bytes_max(enum hr_status status)
{
#ifdef HAVE_ISAL
    if (status == HR_DAMAGED && strstr(error.message, "corrupt") && !strchr(error.message, ':'))
        return 258;
#endif
    (void)status;
    return 0;
}

/* Some bits mean nothing, such as gzip's time. Any other must be noticed. */
START_TEST(a_flipped_bit_has_one_outcome_however_it_is_fed)
{
    const struct hr_codec *codec = codec_named(names[_i]);
    add_member(codec, 400, codec->level_default);
    add_member(codec, 20, codec->level_default);
    for (size_t bit = 0; bit < 8 * packed.size; bit++) {
        packed.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        enum hr_status status = unpack_whole(codec);
        /* Adler-32 is weak enough to let a few of these changes through. */
        if (status == HR_END && codec == codec_named("zlib"))
            ck_assert_uint_eq(adler32_z(1, unpacked.bytes, unpacked.size),
                              adler32_z(1, plain.bytes, plain.size));
        else if (status == HR_END)
            assert_plain();
        size_t size = unpacked.size;
        size_t sure_size = size - hr_min(size, meaningless_bytes_max(status));
        uint64_t digest = hr_derive_bytes(0, unpacked.bytes, sure_size);
        for (size_t step = 1; step <= 1000; step *= 1000) {
            ck_assert_int_eq(unpack(codec, packed.size, step, 1001 - step), status);
            ck_assert_uint_ge(unpacked.size, sure_size);
            ck_assert_uint_le(unpacked.size, size + meaningless_bytes_max(status));
            ck_assert_uint_eq(hr_derive_bytes(0, unpacked.bytes, sure_size), digest);
        }
        packed.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}
END_TEST

START_TEST(everything_before_a_fault_comes_out)
{
    const struct hr_codec *codec = codec_named(names[_i]);
    add_member(codec, 300000, codec->level_default);
    /* bzip2 fills up the last byte's low bits. */
    packed.bytes[packed.size - 1] ^= 0x80;
    assert_fails(unpack_whole(codec), HR_DAMAGED, "corrupt");
    assert_plain();
    packed.bytes[packed.size - 1] ^= 0x80;
    put(&packed, "trailing bytes", 14);
    assert_fails(unpack_whole(codec), HR_DAMAGED, "followed by bytes of another kind");
    assert_plain();
}
END_TEST

START_TEST(a_reset_decoder_forgets_a_failure)
{
    const struct hr_codec *codec = codec_named(names[_i]);
    add_member(codec, 5000, codec->level_default);
    void *decoder = codec->decoder_create(codec->decoder_bytes(packed.bytes, 32));
    ck_assert_int_eq(unpack_with(codec, decoder, packed.size - 2, 100, 100), HR_DAMAGED);
    codec->decoder_reset(decoder);
    ck_assert_int_eq(unpack_with(codec, decoder, packed.size, 100, 100), HR_END);
    assert_plain();
    codec->decoder_reset(decoder);
    packed.bytes[0] = 0;
    assert_fails(unpack_with(codec, decoder, packed.size, 100, 100), HR_DAMAGED, "this is not");
    codec->decoder_destroy(decoder);
}
END_TEST

/* zlib itself writes the header: bit 0 of parts asks for its checksum, and the rest for fields. */
static void add_gzip_member_with(unsigned parts)
{
    static uint8_t extra[300] = {'B', 'C', 2, 0}, name[] = "a name", comment[] = "";
    gz_header header = {.hcrc = (int)(parts & 1),
                        .extra = parts & 2 ? extra : NULL,
                        .extra_len = parts & 16 ? 0 : sizeof extra,
                        .name = parts & 4 ? name : NULL,
                        .comment = parts & 8 ? comment : NULL};
    z_stream stream = {.next_in = name,
                       .avail_in = sizeof name,
                       .next_out = packed.bytes + packed.size,
                       .avail_out = 1000};
    ck_assert_int_eq(deflateInit2(&stream, 6, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY), Z_OK);
    ck_assert_int_eq(deflateSetHeader(&stream, &header), Z_OK);
    ck_assert_int_eq(deflate(&stream, Z_FINISH), Z_STREAM_END);
    packed.size += stream.total_out;
    deflateEnd(&stream);
    put(&plain, name, sizeof name);
}

START_TEST(gzip_headers_may_have_any_fields)
{
    const struct hr_codec *gzip = codec_named("gzip");
    for (unsigned parts = 32; parts--;)
        add_gzip_member_with(parts);
    assert_any_steps_give_plain(gzip, 32);
    packed.bytes[4] ^= 1;
    assert_fails(unpack_whole(gzip), HR_DAMAGED, "header is corrupt");
}
END_TEST

START_TEST(zeros_may_end_a_gzip_file_but_hide_nothing)
{
    const struct hr_codec *gzip = codec_named("gzip");
    add_member(gzip, 100, 6);
    packed.size += 512;
    assert_any_steps_give_plain(gzip, 1);
    add_member(gzip, 100, 6);
    assert_fails(unpack_whole(gzip), HR_DAMAGED, "followed by");
}
END_TEST

static void add_zstd_frame(int window_log)
{
    /* The magic number, no flags, the window, and a last block of 9 bytes as they are. */
    put(&packed, "\x28\xb5\x2f\xfd\0", 5);
    put(&packed, &(uint8_t){(uint8_t)((window_log - 10) << 3)}, 1);
    put(&packed, "\x49\0\0some text", 12);
    put(&plain, "some text", 9);
}

START_TEST(zstd_frames_may_be_skippable_or_unchecked)
{
    const struct hr_codec *zstd = codec_named("zstd");
    put(&packed, "\x5f\x2a\x4d\x18\3\0\0\0abc", 11);
    add_zstd_frame(10);
    add_zstd_frame(23);
    put(&packed, "\x50\x2a\x4d\x18\0\0\0\0", 8);
    ck_assert(zstd->detect(packed.bytes, 32));
    assert_any_steps_give_plain(zstd, 4);
}
END_TEST

START_TEST(a_large_zstd_window_is_budgeted_or_refused)
{
    const struct hr_codec *zstd = codec_named("zstd");
    put(&packed, "\x50\x2a\x4d\x18\0\0\0\0", 8);
    add_zstd_frame(28);
    ck_assert_uint_gt(zstd->decoder_bytes(packed.bytes, 32), 256 * HR_MIB);
    ck_assert_int_eq(unpack_whole(zstd), HR_END);
    assert_plain();
    add_zstd_frame(29);
    assert_fails(unpack_whole(zstd), HR_LIMIT, "larger window than the 256.0 MiB");
}
END_TEST

START_TEST(damage_far_into_a_stream_has_one_outcome_however_it_is_fed)
{
    const struct hr_codec *codec = codec_named(names[_i]);
    add_member(codec, 300000, codec->level_min);
    struct hr_random random = {1};
    for (int trial = 0; trial < 5; trial++) {
        size_t at = hr_random_below(&random, packed.size);
        packed.bytes[at] ^= 0x55;
        ck_assert_int_eq(unpack_whole(codec), HR_DAMAGED);
        uint64_t digest = hr_derive_bytes(0, unpacked.bytes, unpacked.size);
        ck_assert_int_eq(unpack(codec, packed.size, 4099, 777), HR_DAMAGED);
        ck_assert_uint_eq(hr_derive_bytes(0, unpacked.bytes, unpacked.size), digest);
        packed.bytes[at] ^= 0x55;
    }
}
END_TEST

START_TEST(zeros_may_end_a_file_but_part_streams_only_as_xz_allows)
{
    const struct hr_codec *codec = codec_named(names[_i]);
    for (size_t zeros = 39999; zeros <= 40000; zeros++) {
        memset(&packed, 0, sizeof packed);
        plain.size = 0;
        add_member(codec, 100, codec->level_min);
        packed.size += zeros;
        assert_any_steps_give_plain(codec, 1);
        add_member(codec, 100, codec->level_min);
        if (strcmp(codec->name, "xz") == 0 && zeros % 4 == 0)
            assert_any_steps_give_plain(codec, 2);
        else
            assert_fails(unpack_whole(codec), HR_DAMAGED, "followed by");
    }
}
END_TEST

#ifdef HAVE_LZ4
START_TEST(an_unfinished_lz4_frame_leaves_its_stated_size_to_no_other)
{
    const struct hr_codec *lz4 = codec_named("lz4");
    void *decoder = lz4->decoder_create(lz4->decoder_bytes(packed.bytes, 0));
    LZ4F_preferences_t sized = {.frameInfo.contentSize = 1000};
    packed.size = LZ4F_compressFrame(packed.bytes, DATA_BYTES_MAX, plain.bytes, 1000, &sized);
    assert_fails(unpack_with(lz4, decoder, 20, 100, 100), HR_DAMAGED, "cut short");
    lz4->decoder_reset(decoder);
    packed.size = 0;
    add_member(lz4, 300, lz4->level_default);
    ck_assert_int_eq(unpack_with(lz4, decoder, packed.size, 100, 100), HR_END);
    assert_plain();
    lz4->decoder_destroy(decoder);
}
END_TEST
#endif

START_TEST(an_optional_codec_is_built_or_names_its_package)
{
    static const char *const packages[][2] = {
        {"xz", "liblzma-dev"}, {"bzip2", "libbz2-dev"}, {"lz4", "liblz4-dev"}};
    bool is_built = false;
    for (size_t i = 0; i < HR_COUNT_OF(names); i++)
        is_built |= strcmp(names[i], packages[_i][0]) == 0;
    const struct hr_codec *codec;
    if (is_built)
        assert_ok(hr_codec_find(packages[_i][0], &codec, &error));
    else
        assert_fails(hr_codec_find(packages[_i][0], &codec, &error), HR_UNSUPPORTED,
                     packages[_i][1]);
}
END_TEST

START_TEST(names_are_found_in_any_case)
{
    ck_assert_str_eq(codec_named("GZIP")->name, "gzip");
    ck_assert_ptr_null(codec_named("None"));
    ck_assert_ptr_null(codec_named(""));
    const struct hr_codec *codec;
    assert_fails(hr_codec_find("gzipped", &codec, &error), HR_INVALID, "none, gzip, zstd, zlib");
}
END_TEST

void add_tests(TCase *tests)
{
    int count = HR_COUNT_OF(names);
    tcase_add_loop_test(tests, every_member_is_read_however_it_is_fed, 0, count);
    tcase_add_loop_test(tests, a_cut_is_damage_unless_it_is_between_members, 0, count);
    tcase_add_loop_test(tests, a_flipped_bit_has_one_outcome_however_it_is_fed, 0, count);
    tcase_add_loop_test(tests, everything_before_a_fault_comes_out, 0, count);
    tcase_add_loop_test(tests, a_reset_decoder_forgets_a_failure, 0, count);
    tcase_add_test(tests, gzip_headers_may_have_any_fields);
    tcase_add_test(tests, zeros_may_end_a_gzip_file_but_hide_nothing);
    tcase_add_test(tests, zstd_frames_may_be_skippable_or_unchecked);
    tcase_add_test(tests, a_large_zstd_window_is_budgeted_or_refused);
    if (count > ALWAYS_BUILT) {
        tcase_add_loop_test(tests, damage_far_into_a_stream_has_one_outcome_however_it_is_fed,
                            ALWAYS_BUILT, count);
        tcase_add_loop_test(tests, zeros_may_end_a_file_but_part_streams_only_as_xz_allows,
                            ALWAYS_BUILT, count);
    }
#ifdef HAVE_LZ4
    tcase_add_test(tests, an_unfinished_lz4_frame_leaves_its_stated_size_to_no_other);
#endif
    tcase_add_loop_test(tests, an_optional_codec_is_built_or_names_its_package, 0, 3);
    tcase_add_test(tests, names_are_found_in_any_case);
}
