#include "tests/ops/building.h"

#define LONG_KEY "a_key_that_is_longer_than_the_slack_after_a_record_would_allow_for"

struct example {
    const char *features;
    const char *records[4]; /* "-" stands for no record. */
    const char *expected;
};

static const struct example batches[] = {
    {"", {"!6162", "-", "!"}, "record[3] 'ab' 'ab' ''"},
    {"", {"-"}, "record[1] ''"},
    {"a:int64[2] b:int64[-1] c:bytes,ragged", {NULL}, "a[0,2]; b[0,0]; c[1] 0 / [0]"},
    {"a:int64 b:float c:string",
     {"a=i-1 b=f0.5 c=bx", "c=byz x=i4 b=f2 a=i9223372036854775807"},
     "a[2] -1 9223372036854775807; b[2] 0.5 2; c[2] 'x' 'yz'"},
    {"a:int64", {"a=f1 a=i2", "a=i3 a=i4", "a=i5,5 a=i6"}, "a[3] 2 4 6"},
    {"a:int64,default=7", {"a=i1 a=", "a=i1"}, "a[2] 7 1"},
    {"a:int64,from=" LONG_KEY, {LONG_KEY "=i3", LONG_KEY "=i4"}, "a[2] 3 4"},
    {"a:int64,from=left_1_right b:int64,from=left_2_right",
     {"left_1_right=i1 left_2_right=i2", "left_2_right=i4 left_1_right=i3"},
     "a[2] 1 3; b[2] 2 4"},
    {"\"a:b,\\x41\":int64 e:int64,from=\"\"", {"a:b,A=i1 =i2"}, "a:b,A[1] 1; e[1] 2"},
    {"a:int8 b:uint16 c:bool d:float16 e:float64",
     {"a=i-128 b=i65535 c=i1 d=f0.1 e=f0.25"},
     "a[1] -128; b[1] 65535; c[1] 1; d[1] 0.0999755859; e[1] 0.25"},
    {"a:int64[2,2]", {"a=i1,2,3,4"}, "a[1,2,2] 1 2 3 4"},
    {"a:int64[2],default=[7,8],present=p", {"", "a=i1,2", "a="}, "a[3,2] 7 8 1 2 7 8; p[3] 0 1 0"},
    {"a:float32[2],default=-1.5", {""}, "a[1,2] -1.5 -1.5"},
    {"a:bytes[2],default=[x,\"\\x00,\"]", {""}, "a[1,2] 'x' '%00,'"},
    {"a:int64,default=3,empty_is_missing,present=p", {"a=i", "a=i1"}, "a[2] 3 1; p[2] 0 1"},
    {"a:int64[-1],present=p", {"", "a=i", "a=i1"}, "a[3,1] 0 0 1; p[3] 0 1 1"},
    {"a:int64[-1],default=5", {"", "a=i1,2"}, "a[2,2] 5 0 1 2"},
    {"a:int64[-1],default=[5,6,7],truncate=2", {""}, "a[1,2] 5 6"},
    {"a:int64[-1] b:int32[-1],from=a,pad=-100,pad_side=left,lengths=n,mask=m",
     {"a=i1", "a=i2,3"},
     "a[2,2] 1 0 2 3; b[2,2] -100 1 2 3; n[2] 1 2; m[2,2] 0 1 1 1"},
    {"a:int8[-1],pad_to=2,truncate=2", {"a=i1", "a=i2,3,999"}, "a[2,2] 1 0 2 3"},
    {"a:int64[-1],multiple=4", {"a=i1"}, "a[1,4] 1 0 0 0"},
    {"a:bytes[-1],pad=none", {"a=bx,y", "a=bz"}, "a[2,2] 'x' 'y' 'z' 'none'"},
    {"a:int64[2,-1],lengths=n", {"a=i1,2", "a=i3,4,5,6"}, "a[2,2,2] 1 0 2 0 3 4 5 6; n[2] 1 2"},
    {"a:int64[-1,2],ragged", {"a=i1,2,3,4", "", "a=i5,6"}, "a[4] 0 2 2 3 / [3,2] 1 2 3 4 5 6"},
    {"a:int64[2,-1],ragged", {"a=i1,2,3,4"}, "a[2] 0 2 / [3] 0 2 4 / [4] 1 2 3 4"},
    {"a:bytes,ragged", {"a=bAB", "a=bC"}, "a[3] 0 2 3 / [3] 65 66 67"},
    {"a:bytes[-1],ragged,truncate=2", {"a=bA,BC,D", ""}, "a[3] 0 2 2 / [3] 0 1 3 / [3] 65 66 67"},
    {"a:int32[-1],raw=int16", {"a=b%01%00%fe%ff", "a=b%03%00,%04%00"}, "a[2,2] 1 -2 3 4"},
    {"a:float32[2],raw=uint8", {"a=b%01%ff"}, "a[1,2] 1 255"},
    {"a:int64[1,2,1],squeeze", {"a=i1,2"}, "a[1,2] 1 2"},
    {"a:int64[1,-1],squeeze", {"a=i1"}, "a[1,1] 1"},
    {"s:int64[-1],list,lengths=n", {"s[=i1|i2", "", "s[="}, "s[3,2] 1 2 0 0 0 0; n[3] 2 0 0"},
    {"s:int64[-1,2],list,default=[]", {"s[=i1,2", ""}, "s[2,1,2] 1 2 0 0"},
    {"s:int64[2,2],list,default=[5,6,7,8]", {"s[=i1,2|i3,4", ""}, "s[2,2,2] 1 2 3 4 5 6 7 8"},
    {"s:int64[2,-1],list,lengths=n", {"s[=i1,2|i3"}, "s[1,2,2] 1 2 3 0; n[1,2] 2 1"},
    {"s:int64[1,-1],list,squeeze,lengths=n", {"s[=i1,2"}, "s[1,2] 1 2; n[1] 2"},
    {"s:int64[-1,-1],list,mask=m",
     {"s[=i1|i2,3", "s[=i4"},
     "s[2,2,2] 1 0 2 3 4 0 0 0; m[2,2,2] 1 0 1 1 1 0 0 0"},
    {"s:int64[-1,-1],list,ragged", {"s[=i1||i2,3", ""}, "s[3] 0 3 3 / [4] 0 1 1 3 / [3] 1 2 3"},
    {"a:int64 s:int64[-1],list,from=a", {"a=i1 a[=i2|i3"}, "a[1] 1; s[1,2] 2 3"},
    {"a:int64 b:int64[-1],ragged", {"-", "a=i1 b=i2,3"}, "a[2] 1 1; b[3] 0 2 4 / [4] 2 3 2 3"},
    {"a:int64 b:int64[-1],pad_to=2,pad=9 c:bytes[2],ragged",
     {"-"},
     "a[1] 0; b[1,2] 0 0; c[2] 0 0 / [1] 0 / [0]"},
    /* The largest record is not the longest. */
    {"a:int64[-1]",
     {"a=i1", "a=i2,3 x=bsome_text_that_is_not_asked_for", "a=i4,5,6", "-"},
     "a[4,3] 1 0 0 2 3 0 4 5 6 1 0 0"},
    /* The first row and the longest are scanned before the one between them. */
    {"a:int64[2] b:int8[-1],pad_to=3",
     {"a=i1,2 b=i1", "a=i3,4 b=i1", "a=i5,6 b=i1,2,3"},
     "a[3,2] 1 2 3 4 5 6; b[3,3] 1 0 0 1 0 0 1 2 3"},
    /* A default makes a row longer than the size of its record foretells. */
    {"a:int8[-1],default=[5,6,7],lengths=n",
     {"a=i1", "!", "a=i2,3"},
     "a[3,3] 1 0 0 5 6 7 2 3 0; n[3] 1 3 2"},
    {"s:int8[-1],list,default=[5,6,7]", {"s[=i1", "!", "-"}, "s[3,3] 1 0 0 5 6 7 1 0 0"},
    /* To an Example, a second field is unknown and may hold anything. */
    {"a:int64", {"!0a0c0a0a0a016112051a030a01011201ff"}, "a[1] 1"},
};

static const struct example bad_rows[] = {
    {"lable:int64", {"id=i1 label=i2 s[=i1"}, "\"lable\" is missing"},
    {"lable:int64", {"id=i1 label=i2"}, "mean \"label\"?); the record has \"id\", \"label\""},
    {"a:int64", {"!"}, "the record has no features"},
    {"a:int64", {"a="}, "\"a\" has no value"},
    {"a:int64,default=0", {"a=i"}, "holds 0 values, but 'a:int64,default=0' asks for 1; add empty"},
    {"a:int64", {"a=f1"}, "holds float32 values, but 'a:int64' asks for int64"},
    {"a:bytes[-1]", {"a=i"}, "holds int64 values"},
    {"a:int64[-1]", {"a=bxy"}, "add raw=TYPE"},
    {"a:int64", {"a=i1,2"}, "holds 2 values, but 'a:int64' asks for 1"},
    {"a:float32", {"a=f1,2"}, "holds 2 values"},
    {"a:bytes", {"a=bx,y"}, "holds 2 values"},
    {"a:int64", {"a=i1 a=f1"}, "holds float32"},
    {"a:int64[-1,2]", {"a=i1,2,3"}, "asks for a multiple of 2"},
    {"a:int64[-1],squeeze=0", {"a=i1,2"}, "holds 2 values"},
    {"a:int8", {"a=i128"}, "holds 128, which does not fit int8"},
    {"a:uint64", {"a=i-1"}, "holds -1, which does not fit uint64"},
    {"a:bool[-1]", {"a=i0,1,2"}, "holds 2, which does not fit bool"},
    {"a:float16", {"a=f70000"}, "holds 70000, which does not fit float16"},
    {"a:int32[-1],raw=int32", {"a=babcde"}, "5 bytes, which is no whole number of int32"},
    {"a:int64[-1],pad_to=1", {"a=i1,2"}, "has length 2, but 'a:int64[-1],pad_to=1' pads to 1"},
    {"s:int64[-1]", {"s[=i1"}, "is a SequenceExample's feature list; add 'list'"},
    {"s:int64,default=0", {"s[=i1"}, "add 'list'"},
    {"s:int64[-1],list", {"s=i1"}, "drop 'list'"},
    {"s:int64[-1,2],list", {""}, "is missing"},
    {"s:int64[-1,2],list", {"s[=i1,2|i3"}, "in step 1 holds 1 value,"},
    {"s:int64[3],list", {"s[=i1|i2"}, "has 2 steps, but 's:int64[3],list' asks for 3"},
    {"a:int64", {"!68656c6c6f"}, "not a valid Example"},
    {"a:int64", {"!0a0b0a0a0a016112051a030a01"}, "not a valid Example"},
    {"a:int64", {"!0a0c0a0a0a016112051a030a0180"}, "\"a\" is not valid protobuf"},
    {"a:int64[-1],truncate=1", {"!0a170a150a016112101a0e0a0c01ffffffffffffffffffff01"}, "protobuf"},
};

static size_t make_records(const char *const *texts, size_t most, struct hr_random *odd,
                           struct hr_record *records)
{
    size_t count = 0;
    for (; count < most && texts[count]; count++)
        records[count] = make_record(strcmp(texts[count], "-") ? texts[count] : NULL, odd);
    return count;
}

/* The first two builds take plain records, before and after their order has been learnt. */
static void check_example(const struct example *example, bool is_bad)
{
    struct rig rig = rig_open(example->features, false, 16 * HR_MIB);
    struct hr_random odd = {1};
    for (int round = 0; round < 20; round++) {
        struct hr_record records[ROWS_MAX];
        size_t count = make_records(example->records, HR_COUNT_OF(example->records),
                                    round < 2 ? NULL : &odd, records);
        char *shown = show_batch(&rig, records, count);
        if (is_bad)
            ck_assert_msg(strstr(shown, example->expected), "%s: %s", example->features, shown);
        else
            ck_assert_str_eq(shown, example->expected);
        free(shown);
        free_records(records, count);
    }
    rig_close(&rig);
}

START_TEST(each_modifier_gives_its_batch)
{
    check_example(&batches[_i], false);
}
END_TEST

START_TEST(a_bad_row_says_what_was_found_and_what_was_asked)
{
    check_example(&bad_rows[_i], true);
}
END_TEST

/* The first is found bad only while it is written, by when it has widened the batch. */
static const char *const two_bad_rows[] = {"a=i1 b=i1,2,300", "a=i2 b=i4", "b=i5", "a=i3 b=i6,7"};

START_TEST(skipped_rows_are_reported_in_order_and_leave_no_trace)
{
    struct rig rig = rig_open("a:int64 b:int8[-1]", true, HR_MIB);
    struct hr_record records[ROWS_MAX];
    size_t count = make_records(two_bad_rows, HR_COUNT_OF(two_bad_rows), NULL, records);
    char *shown = show_batch(&rig, records, count);
    ck_assert_ptr_eq(strstr(shown, "row 0: feature \"b\" holds 300"), shown);
    ck_assert_ptr_nonnull(strstr(shown, "\nrow 2: feature \"a\" is missing"));
    ck_assert_str_eq(strrchr(shown, '\n') + 1,
                     "a[4] 2 2 2 3; b[4,2] 4 0 4 0 4 0 6 7; __valid__[4] 0 1 0 1");
    free(shown);
    free_records(records, count);
    rig_close(&rig);
}
END_TEST

/* A record with that prefix, and then so many ones. */
static struct hr_record record_of_ones(const char *prefix, size_t count)
{
    struct text text;
    fputs(prefix, text_open(&text));
    for (size_t i = 0; i < count; i++)
        fputs(i ? ",1" : "1", text.file);
    struct hr_record record = make_record(text_close(&text), NULL);
    free(text.data);
    return record;
}

/* Beside a long row, short records are not looked at until they are written. */
START_TEST(short_rows_are_checked_and_repeated_like_long_ones)
{
    static const char *const texts[] = {"-",           "b=i1",        "a=i2 b=i3", "a=i4 b=f5",
                                        "a=i6 b=i300", "a=i7 b=i8,9", "-"};
    enum { LENGTH = 60 };
    struct hr_record records[ROWS_MAX];
    size_t count = make_records(texts, HR_COUNT_OF(texts), NULL, records);
    /* Two more, of which the longer is bad and must not leave the batch wider. */
    records[count++] = record_of_ones("a=i0 b=i", LENGTH);
    records[count++] = record_of_ones(_i ? "a=i0 b=i300," : "b=i", 2 * (size_t)LENGTH);

    struct rig rig = rig_open("a:int64 b:int8[-1],lengths=n", true, HR_MIB);
    char *shown = show_batch(&rig, records, count);
    const char *at = shown;
    static const char *const parts[] = {
        "row 1: ",
        "\nrow 3: ",
        "\nrow 4: ",
        "\nrow 8: ",
        "\na[9] 2 2 2 2 2 7 2 0 2; b[9,60] 3 0 ",
        " 0 8 9 0 ",
        "; n[9] 1 1 1 1 1 2 1 60 1; __valid__[9] 0 0 1 0 0 1 0 1 0"};
    for (size_t i = 0; i < HR_COUNT_OF(parts); i++)
        ck_assert_msg((at = strstr(at, parts[i])), "no \"%s\" in %s", parts[i], shown);
    free(shown);
    free_records(records, count);
    rig_close(&rig);
}
END_TEST

static enum hr_status build(const struct rig *rig, const struct hr_record *records, size_t count,
                            const struct hr_build_hooks *hooks, struct hr_built *built)
{
    return hr_builder_build(rig->builder, records, count, HR_NEED_NOW, hooks, built, &error);
}

START_TEST(the_first_bad_row_ends_a_build_that_does_not_skip)
{
    struct rig rig = rig_open("a:int64 b:int8[-1]", false, HR_MIB);
    struct hr_record records[ROWS_MAX];
    size_t count = make_records(two_bad_rows, HR_COUNT_OF(two_bad_rows), NULL, records);
    struct hr_built built;
    assert_fails(build(&rig, records, count, NULL, &built), HR_MISMATCH, "holds 300");
    free_records(records, count);
    rig_close(&rig);
}
END_TEST

/* Its other ragged columns were once given the long first row, for which they had no room. */
START_TEST(a_row_found_bad_in_one_column_overruns_no_other)
{
    static struct hr_record records[4096];
    records[0] = record_of_ones("a=i1 b=i", 100000);
    records[1] = make_record("a=i300 b=i2", NULL);
    for (size_t row = 2; row < HR_COUNT_OF(records); row++)
        records[row] = records[1];
    struct rig rig = rig_open("a:int8[-1] b:int64[-1],ragged", false, 16 * HR_MIB);
    struct hr_built built;
    /* As fillers, the bad rows do repeat the first, and that is refused in good order. */
    assert_fails(build(&rig, records, HR_COUNT_OF(records), NULL, &built), HR_LIMIT, "4096 rows");
    free_records(records, 2);
    rig_close(&rig);
}
END_TEST

START_TEST(only_a_dense_bytes_column_borrows_the_records)
{
    struct hr_record records[] = {make_record("a=bxyz", NULL), {0}};
    struct rig rig = rig_open(_i ? "a:bytes" : "a:bytes,ragged", false, HR_MIB);
    struct hr_built built;
    assert_ok(build(&rig, records, 2, NULL, &built));
    ck_assert_int_eq(built.borrows_records, _i);
    ck_assert_uint_eq(built.valid_rows, 1);
    if (built.borrows_records)
        ck_assert_ptr_eq(((struct hr_bytes *)built.columns->values.data)->data,
                         records[0].data + records[0].size - 3);
    release_built(&built);
    free_records(records, 2);
    rig_close(&rig);
}
END_TEST

START_TEST(an_absurd_batch_is_refused_for_good)
{
    struct hr_record record = make_record("", NULL);
    struct rig rig = rig_open("a:int64[-1,2000000000],pad_to=2000000000", false, HR_MIB);
    struct hr_built built;
    assert_fails(build(&rig, &record, 1, NULL, &built), HR_LIMIT, "1 x 2000000000 x 2000000000");
    ck_assert(!built.no_room);
    free_records(&record, 1);
    rig_close(&rig);
}
END_TEST

START_TEST(a_build_without_room_can_be_tried_again)
{
    struct hr_record record = make_record("a=i1 b=i2", NULL);
    struct rig rig = rig_open("a:int64 b:int64[-1]", false, HR_MIB);
    struct hr_built built;
    for (uint64_t pages = 0; pages < HR_BUILT_BUFFERS_MAX; pages++) {
        uint64_t taken = HR_MIB - pages * HR_PAGE_BYTES;
        ck_assert(hr_memory_charge(rig.memory, taken, HR_NEED_NOW));
        assert_fails(build(&rig, &record, 1, NULL, &built), HR_LIMIT, "memory_limit");
        ck_assert(built.no_room);
        hr_memory_refund(rig.memory, taken);
    }
    assert_ok(build(&rig, &record, 1, NULL, &built));
    release_built(&built);
    free_records(&record, 1);
    rig_close(&rig);
}
END_TEST

static bool allow_some_slices(void *slices_left)
{
    return (*(int *)slices_left)-- > 0;
}

START_TEST(a_long_build_can_be_cancelled_in_either_pass)
{
    static struct hr_record records[8192];
    records[0] = make_record("a=i1", NULL);
    for (size_t i = 1; i < HR_COUNT_OF(records); i++)
        records[i] = records[0];
    struct rig rig = rig_open("a:int64[-1],pad_to=64", false, 64 * HR_MIB);
    int slices_left = _i * 8;
    struct hr_build_hooks hooks = {.context = &slices_left, .between_slices = allow_some_slices};
    struct hr_built built;
    ck_assert_int_eq(build(&rig, records, HR_COUNT_OF(records), &hooks, &built), HR_CANCELLED);
    ck_assert_int_eq(slices_left, -1);
    free_records(records, 1);
    rig_close(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_modifier_gives_its_batch, 0, HR_COUNT_OF(batches));
    tcase_add_loop_test(tests, a_bad_row_says_what_was_found_and_what_was_asked, 0,
                        HR_COUNT_OF(bad_rows));
    tcase_add_test(tests, skipped_rows_are_reported_in_order_and_leave_no_trace);
    tcase_add_loop_test(tests, short_rows_are_checked_and_repeated_like_long_ones, 0, 2);
    tcase_add_test(tests, a_row_found_bad_in_one_column_overruns_no_other);
    tcase_add_test(tests, the_first_bad_row_ends_a_build_that_does_not_skip);
    tcase_add_loop_test(tests, only_a_dense_bytes_column_borrows_the_records, 0, 2);
    tcase_add_test(tests, an_absurd_batch_is_refused_for_good);
    tcase_add_test(tests, a_build_without_room_can_be_tried_again);
    tcase_add_loop_test(tests, a_long_build_can_be_cancelled_in_either_pass, 0, 2);
}
