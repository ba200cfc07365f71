#include "base/crc32c.h"
#include "base/random.h"
#include "tests/support/suite.h"

START_TEST(published_vectors_match)
{
    uint8_t bytes[32] = {0};
    ck_assert_uint_eq(hr_crc32c_portable("", 0), 0);
    ck_assert_uint_eq(hr_crc32c_portable("123456789", 9), 0xe3069283);
    /* RFC 3720, B.4. */
    ck_assert_uint_eq(hr_crc32c_portable(bytes, sizeof bytes), 0x8a9136aa);
    memset(bytes, 0xff, sizeof bytes);
    ck_assert_uint_eq(hr_crc32c_portable(bytes, sizeof bytes), 0x62a8ab43);
}
END_TEST

static bool kernels_agree(const uint8_t *data, size_t size)
{
    uint32_t expected = hr_crc32c_portable(data, size);
#ifdef __x86_64__
    if (hr_cpu_level() >= HR_CPU_AVX2) {
        if (size == 8 && hr_crc32c_word(hr_load64(data)) != expected)
            return false;
        if (size <= HR_CRC32C_SHORT_BYTES &&
            hr_crc32c_short(hr_crc32c_constants(), data, size) != expected)
            return false;
        if (hr_crc32c_long(data, size) != expected || hr_crc32c_interleaved(data, size) != expected)
            return false;
    }
#endif
    return hr_crc32c(data, size) == expected;
}

START_TEST(every_kernel_agrees_with_the_reference)
{
    static uint8_t bytes[200000];
    struct hr_random random = {1};
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)hr_random_bits(&random);
    for (size_t size = 0; size < sizeof bytes - 128; size += size < 7000 ? 1 : 997) {
        size_t start = hr_random_below(&random, 64);
        ck_assert_msg(kernels_agree(bytes + start, size), "%zu bytes from %zu", size, start);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, published_vectors_match);
    tcase_add_test(tests, every_kernel_agrees_with_the_reference);
}
