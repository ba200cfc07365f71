/* Features applied to the tensors that a decoder emits. */
#include "tests/ops/building.h"

#define SHAPE(...)                                                                                 \
    HR_COUNT_OF(((int64_t[]){__VA_ARGS__})), (const int64_t[])                                     \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define SCALAR 0, NULL
#define STRING(text)                                                                               \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

/* Each letter of a record emits the tensor of that letter as "a"; a capital emits it as "other". */
static const struct hr_tensor tensors[] = {
    ['i' - 'a'] = {HR_INT8, SCALAR, (int8_t[]){-7}},
    ['v' - 'a'] = {HR_UINT16, SHAPE(3), (uint16_t[]){1, 2, 60000}},
    ['m' - 'a'] = {HR_INT32, SHAPE(2, 2), (int32_t[]){1, 2, 3, 4}},
    ['e' - 'a'] = {HR_INT64, SHAPE(0), NULL},
    ['f' - 'a'] = {HR_FLOAT64, SCALAR, (double[]){16777217}},
    ['u' - 'a'] = {HR_UINT64, SCALAR, (uint64_t[]){UINT64_MAX}},
    ['s' - 'a'] = {HR_BYTES, SCALAR, (struct hr_bytes[]){STRING("Hello")}},
    ['t' - 'a'] = {HR_BYTES, SHAPE(3), (struct hr_bytes[]){STRING("2.x"), {0}, STRING("z")}},
};

static enum hr_status decode(void *context, struct hr_bytes record, struct hr_random *random,
                             struct hr_fields *fields, struct hr_error *cause)
{
    (void)context, (void)random;
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < record.size; i++)
        status = hr_fields_put(fields, record.data[i] < 'a' ? "other" : "a",
                               &tensors[(record.data[i] | 0x20) - 'a'], cause);
    return status;
}

static struct rig open_decoding(const char *features, hr_decode_function *function, void *context)
{
    struct rig rig = rig_open(features, false, HR_MIB);
    assert_ok(
        hr_builder_use_decoder(rig.builder, (struct hr_decode_stage){function, context}, &error));
    return rig;
}

static const struct {
    const char *features;
    const char *records[3];
    const char *shown; /* All that is shown; after '!', a part of it. */
} batches[] = {
    {"a:int64", {"i", "Vi", "vi"}, "a[3] -7 -7 -7"},
    {"a:float64", {"f"}, "a[1] 16777217"},
    {"a:int32[-1],pad=-1,lengths=n",
     {"v", "i", "e"},
     "a[3,3] 1 2 60000 -7 -1 -1 -1 -1 -1; n[3] 3 1 0"},
    {"a:int8[-1],truncate=2", {"v", "m"}, "a[2,2] 1 2 1 2"},
    {"a:int64[-1],ragged", {"m", "", "i"}, "a[4] 0 4 4 5 / [5] 1 2 3 4 -7"},
    {"a:int64[-1,-1],list", {"m", "v", "e"}, "a[3,3,2] 1 2 3 4 0 0 1 0 2 0 60000 0 0 0 0 0 0 0"},
    {"a:int64,default=5,empty_is_missing,present=p", {"e", "I", "i"}, "a[3] 5 5 -7; p[3] 0 0 1"},
    {"a:int64[-1],list,default=9,empty_is_missing", {"e"}, "a[1,1] 9"},
    {"a:bytes[-1]", {"s", "t"}, "a[2,3] 'Hello' '' '' '2.x' '' 'z'"},
    {"a:bytes[-1],ragged", {"t"}, "a[2] 0 3 / [4] 0 3 3 4 / [4] 50 46 120 122"},
    {"a:int64[-1],raw=uint8", {"t"}, "a[1,4] 50 46 120 122"},
    {"a:int64[-1],hash=1000,truncate=2", {"s", "t"}, "a[2,2] 151 0 357 263"},
    {"other:int16,stack=m a:int16,stack=m,hash=1000 b:bytes,from=a",
     {"sI"},
     "m[1,2] -7 151; b[1] 'Hello'"},

    {"a:int64",
     {"i", "u"},
     "!row 1: feature \"a\" holds 18446744073709551615, which does not fit int64"},
    {"a:int8[-1]", {"v", "i"}, "!holds 60000, which does not fit int8"},
    {"a:int64", {"v"}, "!holds 3 values, but 'a:int64' asks for 1"},
    {"a:int64", {"f"}, "!holds float64 values, but 'a:int64' asks for int64"},
    {"a:int64[-1],raw=uint16", {"t"}, "!no whole number of uint16"},
    {"a:int64[-1],list", {"i"}, "!is not a feature list"},
    {"othre:int64", {"iI"}, "!(did you mean \"other\"?); the record has \"a\", \"other\""},
};

START_TEST(features_apply_to_emitted_fields)
{
    struct rig rig = open_decoding(batches[_i].features, decode, NULL);
    struct hr_record records[HR_COUNT_OF(batches->records)];
    size_t count = 0;
    for (const char *text; count < HR_COUNT_OF(records) && (text = batches[_i].records[count]);)
        records[count++] = copy_record(text, strlen(text), 0);
    char *shown = show_batch(&rig, records, count);
    if (*batches[_i].shown == '!')
        ck_assert_msg(strstr(shown, batches[_i].shown + 1), "%s", shown);
    else
        ck_assert_str_eq(shown, batches[_i].shown);
    free(shown);
    free_records(records, count);
    rig_close(&rig);
}
END_TEST

static enum hr_status build_one(struct rig *rig, struct hr_built *built)
{
    struct hr_record record = {.data = (const uint8_t *)"u", .size = 1};
    return hr_builder_build(rig->builder, &record, 1, HR_NEED_NOW, NULL, built, &error);
}

START_TEST(the_largest_integer_is_kept_exactly)
{
    struct rig rig = open_decoding("a:uint64", decode, NULL);
    struct hr_built built;
    assert_ok(build_one(&rig, &built));
    ck_assert_uint_eq(*(uint64_t *)built.columns->values.data, UINT64_MAX);
    release_built(&built);
    rig_close(&rig);
}
END_TEST

static const struct misuse {
    bool reserves;
    enum hr_status status;
    const char *name;
    const struct hr_tensor *value;
    const char *message;
} misuses[] = {
    {false, HR_INVALID, NULL, &tensors['i' - 'a'], "NULL name"},
    {false, HR_INVALID, "a", NULL, "\"a\" is NULL"},
    {false, HR_INVALID, "a", &(struct hr_tensor){HR_INT8, SHAPE(2), NULL}, "NULL data"},
    {false, HR_INVALID, "a", &(struct hr_tensor){99, SCALAR, NULL}, "not an hr_type"},
    {true, HR_INVALID, "a", NULL, "\"a\" is NULL"},
    {true, HR_INVALID, "a", &(struct hr_tensor){HR_INT8, SHAPE(-1), NULL}, "negative"},
    {true, HR_INVALID, "a", &(struct hr_tensor){HR_INT64, SHAPE(INT64_MAX, 4), NULL}, "overflows"},
    {true, HR_INVALID, "a", &tensors['s' - 'a'], "must be numeric"},
    {true, HR_LIMIT, "a", &(struct hr_tensor){HR_INT8, SHAPE(INT64_MAX), NULL}, "memory_limit"},
};

/* It hides the failure, which must count all the same. */
static enum hr_status misuse(void *context, struct hr_bytes record, struct hr_random *random,
                             struct hr_fields *fields, struct hr_error *cause)
{
    (void)record, (void)random, (void)cause;
    const struct misuse *way = context;
    struct hr_tensor value = way->value ? *way->value : (struct hr_tensor){0};
    struct hr_tensor *given = way->value ? &value : NULL;
    require((way->reserves ? hr_fields_reserve(fields, way->name, given, NULL)
                           : hr_fields_put(fields, way->name, given, NULL)) == way->status);
    return HR_OK;
}

START_TEST(a_bad_field_fails_the_build)
{
    struct rig rig = open_decoding("a:int64[-1]", misuse, (void *)&misuses[_i]);
    struct hr_built built;
    assert_fails(build_one(&rig, &built), misuses[_i].status, misuses[_i].message);
    ck_assert(!built.no_room);
    assert_fails(hr_fields_put(NULL, "a", tensors, &error), HR_INVALID, "only by a decoder");
    rig_close(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, features_apply_to_emitted_fields, 0, HR_COUNT_OF(batches));
    tcase_add_test(tests, the_largest_integer_is_kept_exactly);
    tcase_add_loop_test(tests, a_bad_field_fails_the_build, 0, HR_COUNT_OF(misuses));
}
