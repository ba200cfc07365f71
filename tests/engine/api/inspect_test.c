#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "ops/fields/field_source.h"
#include "tests/support/suite.h"

static struct hr_report *report;

static enum hr_status inspect(const char *files, uint64_t records_max)
{
    struct hr_options *options;
    assert_ok(hr_options_create(&options, &error));
    assert_ok(hr_options_set(options, "files", files, &error));
    hr_report_destroy(report);
    enum hr_status status = hr_inspect(options, records_max, &report, &error);
    hr_options_destroy(options);
    return status;
}

static void assert_suggestions_read(const char *files)
{
    struct hr_options *options;
    assert_ok(hr_options_create(&options, &error));
    assert_ok(hr_options_set(options, "files", files, &error));
    for (size_t i = 0; i < report->feature_count; i++) {
        if (report->features[i]->suggestion)
            assert_ok(hr_options_set(options, "feature", report->features[i]->suggestion, &error));
    }
    struct hr_pipeline *pipeline;
    assert_ok(hr_pipeline_open(options, &pipeline, &error));
    uint64_t rows = 0;
    enum hr_status status;
    for (struct hr_batch *batch;
         !(status = hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error));) {
        rows += hr_batch_info(batch)->rows;
        hr_batch_release(batch);
    }
    ck_assert_msg(status == HR_END && rows == report->records, "%s: %s", files, error.message);
    hr_pipeline_close(pipeline);
    hr_options_destroy(options);
}

/* A key in two records. Each letter is a tensor: a digit is so many int64, f a float, s a string.
 */
static const struct {
    const char *name;
    bool is_list;
    const char *tensors[2]; /* NULL where the key is absent. */
    const char *suggestion;
} keys[] = {
    {"", false, {"1", "1"}, "_value:int64,from=\"\""},
    {"'\n", false, {"1", "1"}, "\"'\\x0a\":int64"},
    {"a", false, {"s", NULL}, "a:bytes,default=\"\",present=a_present_"},
    {"a_present", false, {"3", "3"}, "a_present:int64[3]"},
    {"b", false, {"2", "0"}, "b:int64[2],default=-1,present=b_present,empty_is_missing"},
    {"b", true, {"11", ""}, "b_list:int64[-1],list,from=b,mask=b_list_mask"},
    {"c:\"", false, {"1", "2"}, "\"c:\\\"\":int64[-1],mask=\"c:\\\"_mask\""},
    {"d", false, {"", "f"}, "d:float32,default=0,present=d_present"},
    {"e", true, {"22", NULL}, "e:int64[-1,2],list,mask=e_mask,default=[],present=e_present"},
    {"f", true, {"20", "1"}, "f:int64[-1,-1],list,mask=f_mask"},
    {"g", false, {"f", "1"}, NULL},
    {"h", false, {"", ""}, "h:bytes[-1],default=[],present=h_present"},
    {"i", false, {"0", "0"}, "i:int64[-1]"},
};

static void write_keys(struct hr_writer *writer, size_t record)
{
    static const int64_t lengths[] = {0, 1, 2, 3};
    static int64_t zeros[3];
    struct hr_feature features[HR_COUNT_OF(keys)];
    struct hr_tensor tensors[HR_COUNT_OF(keys)][2];
    size_t count = 0;
    for (size_t i = 0; i < HR_COUNT_OF(keys); i++) {
        const char *text = keys[i].tensors[record];
        if (!text)
            continue;
        for (size_t j = 0; text[j]; j++) {
            enum hr_type type = text[j] == 'f' ? HR_FLOAT32 : text[j] == 's' ? HR_BYTES : HR_INT64;
            tensors[i][j] =
                (struct hr_tensor){type, 1, &lengths[type == HR_INT64 ? text[j] - '0' : 1], zeros};
        }
        struct hr_bytes name = {(const uint8_t *)keys[i].name, strlen(keys[i].name)};
        features[count++] = (struct hr_feature){name, keys[i].is_list, strlen(text), tensors[i]};
    }
    assert_ok(hr_writer_write_example(writer, features, count, &error));
}

static void write_shard(const char *path, size_t records,
                        void (*write_one)(struct hr_writer *, size_t))
{
    struct hr_writer *writer;
    assert_ok(hr_writer_open(path, "zstd", &writer, &error));
    for (size_t i = 0; i < records; i++)
        write_one(writer, i);
    assert_ok(hr_writer_commit(writer, &error));
    hr_writer_destroy(writer);
}

START_TEST(suggestions_read_every_record)
{
    write_shard("shard", 2, write_keys);
    assert_ok(inspect("shard", UINT64_MAX));
    ck_assert_str_eq(report->content, "sequence_example");
    ck_assert_uint_eq(report->feature_count, HR_COUNT_OF(keys));
    for (size_t i = 0; i < HR_COUNT_OF(keys); i++)
        ck_assert_pstr_eq(report->features[i]->suggestion, keys[i].suggestion);
    assert_suggestions_read("shard");
}
END_TEST

static void write_own_key(struct hr_writer *writer, size_t record)
{
    struct hr_feature feature = {.name = {(const uint8_t *)&record, sizeof record}};
    assert_ok(hr_writer_write_example(writer, &feature, 1, &error));
}

START_TEST(the_sample_is_drawn_across_shards)
{
    write_shard("a", 100, write_own_key);
    write_shard("b", 100, write_own_key);
    write_shard("c", 0, write_own_key);
    assert_ok(inspect(".", 0));
    ck_assert(report->shard_count == 3 && !report->records && !report->shards[0]->format);
    assert_ok(inspect(".", 30));
    ck_assert(report->records == 30 && report->shards[1]->records == 15);
    ck_assert(!report->shards[0]->complete && report->shards[2]->complete);
    assert_ok(inspect(".", 200));
    ck_assert(report->records == 200 && report->feature_count == 100);
    ck_assert(report->shards[0]->complete && report->shards[1]->complete);
    ck_assert_int_eq(truncate("./b", (off_t)report->shards[1]->size_bytes - 1), 0);
    assert_fails(inspect(".", UINT64_MAX), HR_DAMAGED, "cut short");
}
END_TEST

START_TEST(distinct_keys_are_bounded)
{
    write_shard("shard", HR_VISITED_KEYS_MAX + 1, write_own_key);
    assert_fails(inspect("shard", UINT64_MAX), HR_LIMIT, "distinct keys");
}
END_TEST

static uint64_t figure(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static const char *word(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void assert_agrees(const json_t *file)
{
    const json_t *features = json_object_get(file, "features");
    const json_t *lists = json_object_get(file, "feature_lists");
    bool is_other = !report->records || strstr(word(file, "format"), "other");
    ck_assert_str_eq(report->content, is_other ? "bytes" : strchr(word(file, "format"), '/') + 1);
    ck_assert_str_eq(report->shards[0]->compression, word(file, "compression"));
    ck_assert_uint_eq(report->records, figure(file, "records"));
    ck_assert_uint_eq(report->payload_bytes, figure(file, "payload_bytes"));
    ck_assert_uint_eq(report->record_bytes_max, figure(file, "max_record_bytes"));
    ck_assert_uint_eq(report->feature_count, json_object_size(features) + json_object_size(lists));
    for (size_t i = 0; i < report->feature_count; i++) {
        const struct hr_feature_info *info = report->features[i];
        const json_t *known = json_object_get(info->is_list ? lists : features, info->name);
        const char *kind = word(known, "kind");
        ck_assert(known && info->suggestion);
        ck_assert_msg(info->type ? kind && strstr(info->type, kind)
                                 : info->without_kind == info->present,
                      "%s", info->name);
        ck_assert_uint_eq(info->present, figure(known, "present_in"));
        ck_assert_uint_eq(info->without_kind, figure(known, "kind_unset_in"));
        ck_assert_uint_eq(info->length_min, figure(known, "min_len"));
        ck_assert_uint_eq(info->length_max, figure(known, "max_len"));
        ck_assert_uint_eq(info->steps_min, figure(known, "min_steps"));
        ck_assert_uint_eq(info->steps_max, figure(known, "max_steps"));
    }
}

START_TEST(real_files_agree_with_their_manifest)
{
    const char *folder = getenv("HEADRACE_REAL_DATA");
    ck_assert(folder && chdir(folder) == 0);
    FILE *manifest = fopen("manifest.jsonl", "r");
    ck_assert_ptr_nonnull(manifest);
    size_t checked = 0;
    for (json_t *file; (file = json_loadf(manifest, JSON_DISABLE_EOF_CHECK, NULL));
         json_decref(file)) {
        if (strncmp(word(file, "format"), "tfrecord/", strlen("tfrecord/")) != 0)
            continue;
        assert_ok(inspect(word(file, "name"), UINT64_MAX));
        assert_agrees(file);
        if (report->records)
            assert_suggestions_read(word(file, "name"));
        checked++;
    }
    ck_assert(fclose(manifest) == 0 && checked > 0);
}
END_TEST

START_TEST(looking_and_writing_refuse_null)
{
    struct hr_feature *features;
    size_t count;
    assert_fails(hr_inspect(NULL, 0, &report, &error), HR_INVALID, "options is NULL");
    assert_fails(hr_inspect(NULL, 0, NULL, &error), HR_INVALID, "is NULL");
    assert_fails(hr_example_decode("", 0, NULL, &count, &error), HR_INVALID, "features is NULL");
    assert_fails(hr_example_decode(NULL, 5, &features, &count, &error), HR_INVALID, "at NULL");
    assert_fails(hr_sample_decode("", 0, &features, NULL, &error), HR_INVALID, "count is NULL");
    assert_fails(hr_sample_decode(NULL, 512, &features, &count, &error), HR_INVALID, "at NULL");
    assert_fails(hr_writer_open("shard", NULL, NULL, &error), HR_INVALID, "writer is NULL");
    assert_fails(hr_writer_write(NULL, "", 0, &error), HR_INVALID, "writer is NULL");
    assert_fails(hr_writer_write_example(NULL, NULL, 0, &error), HR_INVALID, "writer is NULL");
    assert_fails(hr_writer_commit(NULL, &error), HR_INVALID, "writer is NULL");
}
END_TEST

START_TEST(the_report_says_what_a_folder_holds_besides_training_data)
{
    static const char *const names[] = {"train.jsonl", "test.jsonl", "stats.json", "README"};
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        FILE *file = fopen(names[i], "w");
        ck_assert(file && fputs("{}\n", file) >= 0 && fclose(file) == 0);
    }
    assert_ok(inspect("*", UINT64_MAX));
    ck_assert_uint_eq(report->records, 2);
    ck_assert_uint_eq(report->left_out_count, 2);
    ck_assert_str_eq(report->left_out[0], "README");
    ck_assert_str_eq(report->left_out[1], "stats.json");
    ck_assert_str_eq(report->training_files, "train.jsonl");
    assert_ok(inspect("train*", 0));
    ck_assert(!report->left_out_count && !report->training_files);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_report_says_what_a_folder_holds_besides_training_data);
    tcase_add_test(tests, looking_and_writing_refuse_null);
    tcase_add_test(tests, suggestions_read_every_record);
    tcase_add_test(tests, the_sample_is_drawn_across_shards);
    tcase_add_test(tests, distinct_keys_are_bounded);
    if (getenv("HEADRACE_REAL_DATA"))
        tcase_add_test(tests, real_files_agree_with_their_manifest);
    else
        printf("skipped the real files: HEADRACE_REAL_DATA is not set\n");
}
