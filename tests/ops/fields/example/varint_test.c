/* Every varint kernel against a decoder that takes one byte at a time. */
#include <sys/mman.h>

#include "base/random.h"
#include "ops/fields/example/varint_blocks.h"
#include "tests/ops/fields/example/emulated_avx512.h"
#include "tests/support/suite.h"

/* The wide blocks of that kernel go to the AVX2 one, which is tested as itself. */
#define hr_varint_decode_wide_avx2 hr_varint_decode_wide
#define hr_varint_kernels_avx512 emulated_avx512_kernels
const struct hr_varint_kernels *emulated_avx512_kernels(void);
#include "ops/fields/example/varint_avx512.c" /* NOLINT(bugprone-suspicious-include) */

enum { RUN_BYTES_MAX = 1024, FENCED_BYTES = 1 << 16 };

struct run {
    uint8_t bytes[RUN_BYTES_MAX];
    size_t size;
};

static const struct hr_varint_kernels *kernels;
static struct hr_random randomness;
static uint8_t *input_end;
static int64_t *output_end;

/* The end of memory that is followed by a page which nothing may touch. */
static void *make_fence(void)
{
    uint8_t *memory = mmap(NULL, 2 * (size_t)FENCED_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(memory != MAP_FAILED);
    ck_assert_int_eq(mprotect(memory + FENCED_BYTES, FENCED_BYTES, PROT_NONE), 0);
    return memory + FENCED_BYTES;
}

/* Variant 0 is the emulation; the rest are this processor's levels. */
static void choose(int variant)
{
    kernels = variant ? hr_varint_kernels(variant - 1) : emulated_avx512_kernels();
    input_end = make_fence();
    output_end = make_fence();
}

static size_t decode_bytewise(const struct run *run, int64_t *values, size_t *ends)
{
    bool too_long = false;
    uint64_t value = 0;
    unsigned width = 0;
    *ends = 0;
    for (size_t i = 0; i < run->size; i++) {
        if (width < HR_VARINT_BYTES_MAX)
            value |= (uint64_t)(run->bytes[i] & 0x7f) << (7 * width++);
        else
            too_long = true;
        if (run->bytes[i] < 0x80) {
            values[(*ends)++] = (int64_t)value;
            value = width = 0;
        }
    }
    return too_long || width ? SIZE_MAX : *ends;
}

/* Returns what decode() did. Its input and its output both end at a fence. */
static size_t check(const struct run *run)
{
    int64_t expected[RUN_BYTES_MAX];
    size_t ends;
    size_t result = decode_bytewise(run, expected, &ends);

    uint8_t *slack = input_end - HR_RECORD_SLACK_BYTES;
    uint8_t *bytes = memcpy(slack - run->size, run->bytes, run->size);
    uint8_t always_set = (uint8_t)hr_random_bits(&randomness);
    for (size_t i = 0; i < HR_RECORD_SLACK_BYTES; i++)
        slack[i] = always_set | (uint8_t)hr_random_bits(&randomness);
    int64_t *values = output_end - HR_VARINT_SPILL_VALUES - ends;
    memset(values, 0xa5, ends * sizeof *values);

    /* Not ck_assert(), which makes a system call each time that it holds. */
    if (kernels->count(bytes, run->size) != ends)
        ck_abort_msg("wrong count of %zu bytes", run->size);
    if (kernels->decode(bytes, run->size, values) != result)
        ck_abort_msg("wrong result for %zu bytes", run->size);
    if (result != SIZE_MAX && memcmp(values, expected, ends * sizeof *values) != 0)
        ck_abort_msg("wrong values from %zu bytes", run->size);
    return result;
}

/* Random digits, so some varints are padded and some have bits past the 64th. */
static void append(struct run *run, size_t width)
{
    for (size_t i = 1; i <= width; i++)
        run->bytes[run->size++] = (hr_random_bits(&randomness) & 0x7f) | (i < width ? 0x80 : 0);
}

static void append_many(struct run *run, size_t count_of_varints, size_t width)
{
    for (size_t i = 0; i < count_of_varints; i++)
        append(run, width);
}

START_TEST(known_encodings_give_their_values)
{
    static const struct {
        struct run run;
        int64_t value;
    } cases[] = {
        {{"\x00", 1}, 0},
        {{"\x7f", 1}, 127},
        {{"\xac\x02", 2}, 300},
        {{"\xff\xff\xff\x7f", 4}, (1 << 28) - 1},
        {{"\x80\x80\x80\x80\x01", 5}, 1 << 28},
        {{"\x81\x80\x00", 3}, 1},
        {{"\x81\x80\x80\x80\x80\x80\x80\x80\x80\x00", 10}, 1},
        {{"\xff\xff\xff\xff\xff\xff\xff\xff\x7f", 9}, INT64_MAX},
        {{"\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01", 10}, INT64_MIN},
        {{"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", 10}, -1},
        {{"\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7e", 10}, 0},
    };
    choose(_i);
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        ck_assert_uint_eq(check(&cases[i].run), 1);
        ck_assert_int_eq(output_end[-HR_VARINT_SPILL_VALUES - 1], cases[i].value);
    }
    ck_assert_uint_eq(check(&(struct run){.size = 0}), 0);
}
END_TEST

START_TEST(every_width_is_right_at_every_offset)
{
    choose(_i);
    for (size_t width = 1; width <= HR_VARINT_BYTES_MAX + 2; width++) {
        for (size_t before = 0; before < 200; before++) {
            for (size_t after = 0; after <= 70; after += 35) {
                struct run run = {.size = 0};
                append_many(&run, before, 1);
                append(&run, width);
                append_many(&run, after, 1);
                size_t expected = width > HR_VARINT_BYTES_MAX ? SIZE_MAX : before + 1 + after;
                ck_assert_uint_eq(check(&run), expected);
            }
        }
    }
}
END_TEST

START_TEST(mixed_widths_are_right_when_cut_at_any_byte)
{
    choose(_i);
    for (size_t round = 0; round < 110; round++) {
        struct run run = {.size = 0};
        size_t width_max = 1 + round % (HR_VARINT_BYTES_MAX + 1);
        while (run.size < 400)
            append(&run, 1 + hr_random_below(&randomness, width_max));
        for (; run.size > 0; run.size--)
            check(&run);
    }
}
END_TEST

START_TEST(every_pattern_of_marks_is_right_across_a_seam)
{
    choose(_i);
    for (unsigned pattern = 0; pattern < 1 << 14; pattern++) {
        struct run run = {.size = 0};
        append_many(&run, 66, 1);
        for (unsigned bit = 0; bit < 14; bit++)
            run.bytes[51 + bit] |= (pattern >> bit & 1) << 7;
        check(&run);
    }
}
END_TEST

START_TEST(a_varint_longer_than_a_block_is_malformed)
{
    choose(_i);
    struct run run = {.size = 0};
    append(&run, 500);
    ck_assert_uint_eq(check(&run), SIZE_MAX);
}
END_TEST

START_TEST(each_level_has_kernels_of_its_own)
{
    for (enum hr_cpu_level level = HR_CPU_AVX2; level <= hr_cpu_level(); level++)
        ck_assert(hr_varint_kernels(level)->decode != hr_varint_kernels(level - 1)->decode);
}
END_TEST

void add_tests(TCase *tests)
{
    int variants = (int)hr_cpu_level() + 2;
    tcase_add_loop_test(tests, known_encodings_give_their_values, 0, variants);
    tcase_add_loop_test(tests, every_width_is_right_at_every_offset, 0, variants);
    tcase_add_loop_test(tests, mixed_widths_are_right_when_cut_at_any_byte, 0, variants);
    tcase_add_loop_test(tests, every_pattern_of_marks_is_right_across_a_seam, 0, variants);
    tcase_add_loop_test(tests, a_varint_longer_than_a_block_is_malformed, 0, variants);
    tcase_add_test(tests, each_level_has_kernels_of_its_own);
}
