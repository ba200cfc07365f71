/* Integers that are read as floats, hashed or reduced, and the modifier log1p. */
#include <float.h>

#include "ops/schema/spec_check.h"
#include "ops/spec/store.h"
#include "tests/ops/building.h"

static const struct {
    const char *features;
    const char *records[3];
    const char *expected; /* The columns, or after '!' a part of an error. */
} batches[] = {
    {"a:float32", {"a=i3", "a=f0.5", "a=i-16777217"}, "a[3] 3 0.5 -16777216"},
    {"a:float64[-1]", {"a=i1,-2", "a=f0.5"}, "a[2,2] 1 -2 0.5 0"},
    {"a:float16[-1,-1],list", {"a[=i2049|f0.5"}, "a[1,2,1] 2048 0.5"},
    {"a:float16", {"a=i65520"}, "!holds 65520, which does not fit float16"},
    /* It is 2^60 + 2^36 + 1, which a double would first round to a tie. */
    {"a:float32", {"a=i1152921573326323713"}, "a[1] 1.15292164e+18"},

    {"a:float32,log1p,default=-5", {"a=i0", "a=f1", "b=i1"}, "a[3] 0 0.693147182 -5"},
    {"a:float32,log1p=2", {"a=i-2", "a=i-1"}, "a[2] 0 0.693147182"},
    {"a:float32,log1p=clamp", {"a=i-3", "a=f-inf", "a=i1"}, "a[3] 0 0 0.693147182"},
    {"a:float32,log1p", {"a=finf", "a=fnan"}, "a[2] inf nan"},
    {"a:float32[-1],log1p,pad=9,default=[5]", {"a=i1,0", "b=i1"}, "a[2,2] 0.693147182 0 5 9"},
    {"a:float32[-1],log1p,raw=uint8", {"a=b%01%00"}, "a[1,2] 0.693147182 0"},
    {"a:float32,log1p", {"a=i-1"}, "!holds -1, but 'a:float32,log1p' has a logarithm only"},
    {"a:float32[-1],log1p=2", {"a=f0,-3"}, "!only for values above -3; log1p=clamp"},

    {"a:int64,modulo=10,default=-1", {"a=i123", "a=i-3", "b=i1"}, "a[3] 3 7 -1"},
    {"a:int64[-1],modulo=10,default=[11]", {"a=i123,-10", "b=i1"}, "a[2,2] 3 0 11 0"},
    {"a:uint8[-1],modulo=256,ragged", {"a=i257,-1"}, "a[2] 0 2 / [2] 1 255"},
    {"a:int32[-1],raw=uint8,modulo=10", {"a=bab"}, "a[1,2] 7 8"},
    {"a:int64,modulo=10", {"a=b12"}, "!holds bytes values"},

    {"a:int64[-1],hash=3", {"a=i1,2,3,4,5", "a=b1,2,3,4,5"}, NULL},
    {"a:int64,hash=1000000", {"a=i-42", "a=b-42", "a=i-42"}, NULL},
    {"a:int64[2],hash=1000,default=[5,6]", {"b=i1"}, "a[1,2] 5 6"},
};

/* With nothing expected, each row is to be what the second gives, which holds strings. */
static char *expected_batch(const struct rig *rig, size_t index, size_t rows)
{
    if (batches[index].expected)
        return strdup(batches[index].expected);
    struct hr_record strings = make_record(batches[index].records[1], NULL);
    char *shown = show_batch(rig, (struct hr_record[]){strings, strings, strings}, rows);
    free_records(&strings, 1);
    return shown;
}

/* Later rounds spell the records oddly, so that some items are stored directly and some not. */
START_TEST(each_feature_gives_its_batch)
{
    struct rig rig = rig_open(batches[_i].features, false, HR_MIB);
    for (uint64_t round = 0; round < 40; round++) {
        struct hr_random odd = {round};
        struct hr_record records[HR_COUNT_OF(batches->records)];
        size_t rows = 0;
        for (; rows < HR_COUNT_OF(records) && batches[_i].records[rows]; rows++)
            records[rows] = make_record(batches[_i].records[rows], round < 2 ? NULL : &odd);
        char *shown = show_batch(&rig, records, rows);
        char *expected = expected_batch(&rig, _i, rows);
        if (*expected == '!')
            ck_assert_msg(strstr(shown, expected + 1), "%s", shown);
        else
            ck_assert_str_eq(shown, expected);
        free(shown);
        free(expected);
        free_records(records, rows);
    }
    rig_close(&rig);
}
END_TEST

/* Numbers of every size, and often just beside a power of ten. */
static uint64_t draw_bits(struct hr_random *random)
{
    uint64_t bits = hr_random_bits(random) >> hr_random_below(random, 64);
    if (one_in(random, 4)) {
        bits = 1;
        for (uint64_t digits = hr_random_below(random, 20); digits; digits--)
            bits *= 10;
        bits -= hr_random_below(random, 2);
    }
    return one_in(random, 3) ? -bits : bits;
}

static uint64_t stored_id(const char *modifier, uint64_t count, enum hr_type type, uint64_t bits)
{
    char text[64];
    (void)snprintf(text, sizeof text, "a:int64,%s=%" PRIu64, modifier, count);
    struct hr_spec spec;
    uint64_t id;
    require(hr_spec_parse(text, &spec, NULL) == HR_OK);
    require(hr_store_items(&spec, type, &bits, 1, &id) == 1);
    hr_spec_free(&spec);
    return id;
}

START_TEST(ids_are_those_of_plain_arithmetic_and_printf)
{
    static const enum hr_type types[] = {HR_INT8,  HR_INT16,  HR_INT32,  HR_INT64,
                                         HR_UINT8, HR_UINT16, HR_UINT32, HR_UINT64};
    struct hr_random random = {1};
    for (int round = 0; round < 100000; round++) {
        size_t choice = hr_random_below(&random, HR_COUNT_OF(types));
        bool is_signed = choice < 4;
        uint64_t bits = draw_bits(&random);
        uint64_t count = hr_max(draw_bits(&random) & INT64_MAX, 1);
        size_t unused = 64 - 8 * hr_type_size(types[choice]);
        __int128 value = is_signed ? (__int128)((int64_t)(bits << unused) >> unused)
                                   : (__int128)(bits << unused >> unused);
        require(stored_id("modulo", count, types[choice], bits) == (value % count + count) % count);
        char text[24];
        int size = sprintf(text, "%s%" PRIu64, value < 0 ? "-" : "",
                           (uint64_t)(value < 0 ? -value : value));
        require(stored_id("hash", count, types[choice], bits) ==
                hr_fingerprint((struct hr_bytes){(uint8_t *)text, size}) % count);
    }
}
END_TEST

START_TEST(the_logarithm_is_close_to_the_c_librarys)
{
    struct hr_random random = {2};
    for (int round = 0; round < 300000; round++) {
        int exponent =
            (int)hr_random_below(&random, round % 2 ? 12 : 2000) - (round % 2 ? 6 : 1000);
        double x = ldexp((double)(hr_random_bits(&random) >> 11), exponent - 53);
        if (x < 1 && one_in(&random, 2))
            x = one_in(&random, 2) || x < DBL_EPSILON ? -x : x - 1;
        long double exact = log1pl(x);
        double unit = nextafter(fabs((double)exact), INFINITY) - fabs((double)exact);
        require(fabsl(hr_log1p(x) - exact) <= 3 * unit);
    }
}
END_TEST

static const struct {
    const char *feature, *message;
} refusals[] = {
    {"a:int64,log1p", "needs a float column"},   {"a:float32,log1p=clip", "log1p=clamp"},
    {"a:float32,log1p=nan", "add the number N"}, {"a:float32,modulo=10", "must be an integer"},
    {"a:int64,modulo=0", "1 bucket or more"},    {"a:uint8,modulo=257", "do not fit uint8"},
    {"a:int64,hash=10,modulo=5", "drop modulo"}, {"a:float32[4,4,3],image,log1p", "does not apply"},
};

START_TEST(a_contradiction_is_refused)
{
    assert_fails(hr_feature_check(refusals[_i].feature, &error), HR_INVALID, refusals[_i].message);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_feature_gives_its_batch, 0, HR_COUNT_OF(batches));
    tcase_add_test(tests, ids_are_those_of_plain_arithmetic_and_printf);
    tcase_add_test(tests, the_logarithm_is_close_to_the_c_librarys);
    tcase_add_loop_test(tests, a_contradiction_is_refused, 0, HR_COUNT_OF(refusals));
}
