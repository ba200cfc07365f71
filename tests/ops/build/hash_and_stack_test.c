/* Expected hashes are from TensorFlow's tf.fingerprint and tf.strings.to_hash_bucket_fast. */
#include "ops/tensor/fingerprint.h"
#include "tests/ops/building.h"

/* Both ends of each range of sizes that is hashed in its own way. */
static const struct {
    size_t size;
    uint64_t hash;
} vectors[] = {
    {0, 0x9ae16a3b2f90404fU},   {1, 0x47a24c13b17e583eU},   {3, 0x62762b056c604fbdU},
    {4, 0x06a4f8ff7064228dU},   {7, 0x5c838a8bb84702f3U},   {8, 0xbc454962c3bbebb0U},
    {16, 0x06c5e237f71be7afU},  {17, 0x6aaaeea85a661ce4U},  {32, 0xd7ebb0ca06c7864bU},
    {33, 0x61ce9f63ced4323aU},  {64, 0xa62374d5ad68e4bdU},  {65, 0x86f380986fad0866U},
    {128, 0x7fcc84a9463bfbc5U}, {129, 0x0e9dc2cddf76336fU}, {1000, 0x4358c21a2e9bcd1bU},
};

/* The string has no slack, so that a sanitizer sees a read beyond it. */
static uint64_t hash_of_pattern(size_t size)
{
    uint8_t *bytes = malloc(size + !size);
    require(bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(i * i * 7 + i * 131 + size);
    uint64_t hash = hr_fingerprint((struct hr_bytes){bytes, size});
    free(bytes);
    return hash;
}

START_TEST(the_hash_is_tensorflows_at_every_size)
{
    for (size_t i = 0; i < HR_COUNT_OF(vectors); i++)
        ck_assert_uint_eq(hash_of_pattern(vectors[i].size), vectors[i].hash);
    uint64_t folded = 0;
    for (size_t size = 0; size <= 1024; size++)
        folded = folded * 31 + hash_of_pattern(size);
    ck_assert_uint_eq(folded, 0xd374c39aaac548a8U);
}
END_TEST

static const struct {
    const char *features;
    const char *records[3];
    const char *ending;
} batches[] = {
    {"a:int64,hash=1000", {"a=bHello", "a=bTensorFlow", "a=b2.x"}, "a[3] 151 254 357"},
    {"a:uint8,hash=3", {"a=bHello", "a=bTensorFlow", "a=b68fd1e64"}, "a[3] 0 2 0"},
    {"a:int64,hash=9223372036854775807", {"a=bHello"}, "a[1] 6181326957702750344"},
    {"a:int16,hash=1000,default=-1,present=p", {"b=i1", "a=b2.x"}, "a[2] -1 357; p[2] 0 1"},
    {"a:int32[-1],hash=1000,pad=1000,truncate=2",
     {"a=bHello,,2.x", "a=b2.x", "b=i1"},
     "a[3,2] 151 263 357 1000 1000 1000"},
    {"a:int64[-1],hash=1000,ragged",
     {"a=bHello,2.x", "a=b", "a=b2.x"},
     "a[4] 0 2 2 3 / [3] 151 357 357"},
    {"a:int64[-1,-1],list,hash=1000", {"a[=bHello|b2.x,Hello"}, "a[1,2,2] 151 0 357 151"},
    {"a:int64,hash=1000 t:bytes,from=a", {"a=bHello"}, "a[1] 151; t[1] 'Hello'"},
    {"a:int64,hash=1000", {"a=f1"}, "asks for bytes or integers\na[1] 0"},

    {"b:int64,stack=m x:float32 a:int64,stack=m",
     {"a=i1 b=i2 x=f3", "x=f6 b=i-5 a=i4"},
     "m[2,2] 2 1 -5 4; x[2] 3 6"},
    {"a:int64,stack=m,default=7,present=p b:int64,stack=m,default=8,present=q c:int64,stack=m",
     {"b=i1 c=i2", "c=i3 a=i4"},
     "m[2,3] 7 1 2 4 8 3; p[2] 0 1; q[2] 1 0"},
    {"a:int16,stack=m,hash=1000 x:float32,stack=n b:int16[1],squeeze,stack=m y:float32,stack=n",
     {"a=bHello b=i1 x=f2 y=f3", "a=b2.x b=i4 x=f5 y=f6"},
     "m[2,2] 151 1 357 4; n[2,2] 2 3 5 6"},
    {"a:bytes,stack=m b:bytes,stack=m", {"a=bw b=bx", "a=by b=bz"}, "m[2,2] 'w' 'x' 'y' 'z'"},
    {"a:float64,stack=a", {"a=f1", "a=f2"}, "a[2,1] 1 2"},
    {"a:int8,stack=m b:int8,stack=m", {"a=i1 b=i300", "a=i2 b=i3"}, "\nm[2,2] 2 3 2 3"},

    {"a:int64[-1],ragged,stack=k x:int8 b:int64[-1],ragged,stack=k,truncate=2,lengths=n",
     {"a=i1,2 b=i3 x=i0", "b=i4,5,6 x=i1", "a=i7 x=i2"},
     "k[7] 0 2 2 3 4 6 6 / [6] 1 2 7 3 4 5; x[3] 0 1 2; n[3] 1 2 0"},
    {"s:int32,stack=k,default=9,present=p a:int32[-1],ragged,stack=k t:int32,stack=k,hash=1000",
     {"s=i1 a=i2,3 t=bHello", "a=i4 t=b2.x"},
     "k[7] 0 1 2 4 5 6 7 / [7] 1 9 2 3 4 151 357; p[2] 1 0"},
    {"a:int64,ragged,stack=k b:int64,stack=k",
     {"a=i1 b=i2", "a=i3 b=i4"},
     "k[5] 0 1 2 3 4 / [4] 1 3 2 4"},
    {"a:int8[-1],ragged,stack=k,lengths=n w:float32[-1],ragged,stack=v b:int8[-1],ragged,stack=k",
     {"a=i1,2 w=f0.5 b=i3"},
     "k[3] 0 2 3 / [3] 1 2 3; n[1] 2; v[2] 0 1 / [1] 0.5"},
    {"s:int8,stack=k a:int8[-1],ragged,stack=k b:int8[-1],ragged,stack=k",
     {"s=i1 a=i300 b=i2", "s=i3 a=i4,5 b=i6,7,8", "s=i9 a=i1 b=i-300"},
     "\nk[10] 0 1 2 3 5 7 9 12 15 18 / [18] 3 3 3 4 5 4 5 4 5 6 7 8 6 7 8 6 7 8"},
    {"a:int8[-1],ragged,stack=k s:int8,stack=k b:int8[-1],ragged,stack=k,lengths=n",
     {"a=i300 s=i1 b=i1", "a=i1 b=i1"},
     "\nk[7] 0 0 0 1 2 2 2 / [2] 0 0; n[2] 0 0"},
};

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
        size_t lead = strlen(shown) - hr_min(strlen(shown), strlen(batches[_i].ending));
        ck_assert_str_eq(shown + (strchr(batches[_i].ending, '\n') ? lead : 0), batches[_i].ending);
        free(shown);
        free_records(records, rows);
    }
    rig_close(&rig);
}
END_TEST

/* The second record's entry claims more bytes than the record and its slack have. */
START_TEST(a_string_that_overruns_its_record_is_not_hashed)
{
    struct rig rig = rig_open("a:int64,hash=1000", false, HR_MIB);
    struct hr_record records[] = {make_record("a=bHello", NULL),
                                  make_record("!0a0c0a790a016112740a720a7078", NULL)};
    char *shown = show_batch(&rig, records, 2);
    ck_assert_ptr_eq(strstr(shown, "row 1: the record is not a valid Example"), shown);
    free(shown);
    free_records(records, 2);
    rig_close(&rig);
}
END_TEST

static const struct {
    const char *features[2];
    const char *message;
} refusals[] = {
    {{"a:bytes,hash=10"}, "must be an integer"},
    {{"a:float32,hash=10"}, "must be an integer"},
    {{"a:int64,hash=0"}, "1 bucket or more"},
    {{"a:int64,hash"}, "needs a value"},
    {{"a:int8,hash=129"}, "do not fit int8"},
    {{"a:int64,hash=5,raw=uint8"}, "drop one"},
    {{"a:int64[2],stack=m"}, "gathers scalars"},
    {{"a:int64[-1],stack=m"}, "gathers scalars, or ragged"},
    {{"a:int64[-1,2],ragged,stack=m"}, "of shape [-1]"},
    {{"a:int64[-1],ragged,labels,stack=m"}, "cannot be stacked"},
    {{"a:bytes,stack=m", "b:bytes,ragged,stack=m"}, "numbers only"},
    {{"a:int64,stack=__valid__"}, "is kept"},
    {{"a:int64,stack=m", "b:int32,stack=m"}, "one type only"},
    {{"m:int64", "b:int64,stack=m"}, "two columns are named \"m\""},
};

START_TEST(a_contradiction_is_refused)
{
    struct hr_schema_config config = {.features = refusals[_i].features,
                                      .feature_count = refusals[_i].features[1] ? 2 : 1};
    struct hr_schema *schema;
    assert_fails(hr_schema_create(&config, &schema, &error), HR_INVALID, refusals[_i].message);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_hash_is_tensorflows_at_every_size);
    tcase_add_loop_test(tests, each_feature_gives_its_batch, 0, HR_COUNT_OF(batches));
    tcase_add_test(tests, a_string_that_overruns_its_record_is_not_hashed);
    tcase_add_loop_test(tests, a_contradiction_is_refused, 0, HR_COUNT_OF(refusals));
}
