#include <stdlib.h>

#include "base/numbers.h"
#include "io/storage/url.h"
#include "tests/support/suite.h"

static const char *const redactions[][2] = {
    {"data/what?@8#", "data/what?@8#"},
    {"s3://bucket/a:b?@8", "s3://bucket/a:b?@8"},
    {"https://me:p@ss@host:1/a@2?key=1", "https://host:1/a@2"},
    {"https://me:pa/ss@host/a", "https://me@host/a"},
    {"http://[::1]:80/a@2", "http://[::1]:80/a@2"},
    {"a,http://token@host/{1,2},https://other/c#d", "a,http://host/{1,2},https://other/c"},
};

START_TEST(logins_and_queries_are_left_out)
{
    char shown[64];
    hr_url_redact(shown, sizeof shown, redactions[_i][0]);
    ck_assert_str_eq(shown, redactions[_i][1]);
    hr_url_redact(shown, 4, redactions[_i][0]);
    ck_assert_uint_lt(strlen(shown), 4);
}
END_TEST

START_TEST(every_byte_survives_encoding)
{
    char bytes[256] = "";
    for (int i = 1; i < 256; i++)
        bytes[i - 1] = (char)i;
    char *text = hr_url_encode(bytes, 255, "/");
    ck_assert_ptr_nonnull(strstr(text, "%2A%2B%2C-./0"));
    hr_url_decode(text, true);
    ck_assert_str_eq(text, bytes);
    free(text);
    char odd[] = "a+%00%g1%4";
    hr_url_decode(odd, true);
    ck_assert_str_eq(odd, "a %00%g1%4");
}
END_TEST

START_TEST(an_origin_is_the_scheme_the_host_and_the_port)
{
    ck_assert(hr_url_same_origin("https://Host/a", "https://host?b"));
    ck_assert(!hr_url_same_origin("https://host/a", "http://host/a"));
    ck_assert(!hr_url_same_origin("https://host/a", "https://host:1/a"));
    ck_assert(!hr_url_same_origin("https://host.other/a", "https://host/a"));
    ck_assert(!hr_url_same_origin("https://host@other/a", "https://host/a"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, logins_and_queries_are_left_out, 0, HR_COUNT_OF(redactions));
    tcase_add_test(tests, every_byte_survives_encoding);
    tcase_add_test(tests, an_origin_is_the_scheme_the_host_and_the_port);
}
