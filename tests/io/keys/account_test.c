#include <stdlib.h>

#include "base/numbers.h"
#include "io/keys/account.h"
#include "tests/support/suite.h"

static const struct {
    const char *endpoint;
    bool virtual_host;
    const char *region;
    const char *bucket;
    const char *url;
} buckets[] = {
    {NULL, false, "eu-west-1", "my-data", "https://my-data.s3.eu-west-1.amazonaws.com"},
    {NULL, true, "us-east-1", "my.data", "https://s3.us-east-1.amazonaws.com/my.data"},
    {NULL, false, "us-east-1", "Old_Name", "https://s3.us-east-1.amazonaws.com/Old_Name"},
    {NULL, false, "cn-north-1", "data", "https://data.s3.cn-north-1.amazonaws.com.cn"},
    {"http://store.invalid:9000/", false, "any", "data", "http://store.invalid:9000/data"},
    {"https://store.invalid", true, "any", "data", "https://data.store.invalid"},
};

START_TEST(a_bucket_has_the_address_that_its_store_expects)
{
    char *url = hr_url_of_bucket(buckets[_i].endpoint, buckets[_i].virtual_host, buckets[_i].region,
                                 buckets[_i].bucket);
    ck_assert_str_eq(url, buckets[_i].url);
    free(url);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_bucket_has_the_address_that_its_store_expects, 0,
                        HR_COUNT_OF(buckets));
}
