#include "ops/fields/blob.h"
#include "tests/ops/building.h"

static const char array[] = "\x93NUMPY\x01\x00\x33\x00"
                            "{'descr':'|u1','fortran_order':False,'shape':(2,)}\n"
                            "\x08\x09";

/* A line can never have the key, so its row is a filler and not an empty one. */
#define NO_TOKENS                                                                                  \
    "row 5: feature \"tokens\" is missing: the record does not start with '{'; lines are not "     \
    "parsed unless they are JSON objects, so set format=csv if they have columns, or ask for no "  \
    "features to get them, or for their one feature, \"line\"\n"

static const char *const mixed[][2] = {
    {"ids:int32[-1],from=tokens,pad=-1", NO_TOKENS "ids[6,2] 1 2 3 65535 -4 -1 7 -1 8 9 1 2"},
    {"ids:int64[-1],from=tokens,ragged",
     NO_TOKENS "ids[7] 0 2 4 5 6 8 10 / [10] 1 2 3 65535 -4 7 8 9 1 2"},
    {"line:int8,default=0,present=p", "line[6] 0 0 0 0 0 12; p[6] 0 0 0 0 0 1"},
};

START_TEST(one_batch_mixes_every_kind_of_record)
{
    struct hr_record records[] = {
        make_record("tokens=i1,2", NULL),
        record_of(HR_RECORD_TOKENS + HR_UINT16, (uint16_t[]){3, 65535}, 4),
        record_of(HR_RECORD_TOKENS + HR_INT64, (int64_t[]){-4}, 8),
        sample_of("a.tokens", "7", 1),
        sample_of("b.tokens", array, sizeof array - 1),
        record_of(HR_RECORD_LINE, "12", 2),
    };
    struct rig rig = rig_open(mixed[_i][0], false, HR_MIB);
    char *shown = show_batch(&rig, records, HR_COUNT_OF(records));
    ck_assert_str_eq(shown, mixed[_i][1]);
    free(shown);
    rig_close(&rig);
    free_records(records, HR_COUNT_OF(records));
}
END_TEST

START_TEST(a_changed_array_is_refused_or_fits_its_blob)
{
    size_t size = sizeof array - 1;
    uint8_t *changed = malloc(size);
    require(changed);
    size_t refusals = 0;
    for (size_t i = 0; i < size * 256; i++) {
        struct hr_npy found;
        memcpy(changed, array, size);
        changed[i / 256] = (uint8_t)i;
        if (hr_blob_array((struct hr_bytes){changed, size}, &found))
            refusals++;
        else
            require(found.data_offset == size - 2 && found.data_bytes == 2);
    }
    free(changed);
    ck_assert(refusals > size * 128 && refusals < size * 255);
}
END_TEST

/* ustar splits a long name into two parts of its header, which the finder has to join. */
START_TEST(a_joined_key_outlasts_the_next_sample)
{
    struct hr_record records[] = {sample_of("a.cls", "1", 1), sample_of("b.cls", "2", 1)};
    for (size_t i = 0; i < HR_COUNT_OF(records); i++) {
        char *header = (char *)records[i].data;
        (void)sprintf(header + 257, "ustar");
        (void)sprintf(header + 345, "folder");
    }
    struct rig rig = rig_open("__key__:bytes", false, HR_MIB);
    char *shown = show_batch(&rig, records, HR_COUNT_OF(records));
    ck_assert_str_eq(shown, "__key__[2] 'folder/a' 'folder/b'");
    free(shown);
    rig_close(&rig);
    free_records(records, HR_COUNT_OF(records));
}
END_TEST

/* Under a tight limit, the cause used to become "the record does not fit the features". */
START_TEST(the_memory_limit_does_not_change_a_report)
{
    static const uint16_t tokens[100000] = {0xffff};
    struct hr_record record =
        record_of(HR_RECORD_TOKENS + HR_UINT16 + HR_RECORD_BIG_ENDIAN, tokens, sizeof tokens);
    size_t refusals = 0;
    enum hr_status status = HR_LIMIT;
    for (uint64_t limit = 64 * HR_KIB; status == HR_LIMIT; limit += 64 * HR_KIB) {
        struct rig rig = rig_open("tokens:int8[-1],truncate=1", false, limit);
        struct hr_built built;
        status = hr_builder_build(rig.builder, &record, 1, HR_NEED_NOW, NULL, &built, &error);
        refusals += status == HR_LIMIT;
        rig_close(&rig);
    }
    ck_assert_uint_gt(refusals, 0);
    assert_says("holds 65535, which does not fit int8");
    free_records(&record, 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, one_batch_mixes_every_kind_of_record, 0, HR_COUNT_OF(mixed));
    tcase_add_test(tests, a_joined_key_outlasts_the_next_sample);
    tcase_add_test(tests, the_memory_limit_does_not_change_a_report);
    tcase_add_test(tests, a_changed_array_is_refused_or_fits_its_blob);
}
