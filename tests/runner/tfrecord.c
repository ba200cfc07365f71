/* The tfrecord cases, through the public pipeline. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "tests/runner/values.h"

/* Long enough that only a hang reaches it. */
#define WAIT_NS (60 * (uint64_t)1000000000)

static const char *read_compression(struct trial *trial)
{
    static const char *const names[][2] = {{"", "none"}, {"GZIP", "gzip"}, {"ZLIB", "zlib"}};
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        if (field_is(trial->input, "compression", names[i][0]))
            return names[i][1];
    }
    trial_fail(trial, "unreadable: \"compression\" is absent or unknown");
    return NULL;
}

static bool write_shard(char path[static PATH_MAX], struct hr_bytes content)
{
    const char *folder = getenv("TMPDIR");
    (void)snprintf(path, PATH_MAX, "%s/headrace-case-XXXXXX", folder ? folder : "/tmp");
    int file = mkstemp(path);
    if (file < 0)
        return false;
    bool written = write(file, content.data, content.size) == (ssize_t)content.size;
    if (close(file) == 0 && written)
        return true;
    unlink(path);
    return false;
}

static enum hr_status open_shard(const char *path, const char *compression,
                                 struct hr_pipeline **pipeline, struct hr_error *error)
{
    const char *const settings[][2] = {
        {"files", path}, {"format", "tfrecord"}, {"compression", compression}, {"batch_size", "1"}};
    struct hr_options *options = NULL;
    enum hr_status status = hr_options_create(&options, error);
    for (size_t i = 0; status == HR_OK && i < HR_COUNT_OF(settings); i++)
        status = hr_options_set(options, settings[i][0], settings[i][1], error);
    if (status == HR_OK)
        status = hr_pipeline_open(options, pipeline, error);
    hr_options_destroy(options);
    return status;
}

static json_t *read_shard(const char *path, const char *compression, struct hr_error *error)
{
    json_t *records = json_array();
    struct hr_pipeline *pipeline = NULL;
    struct hr_batch *batch;
    enum hr_status status = open_shard(path, compression, &pipeline, error);
    while (status == HR_OK &&
           (status = hr_pipeline_next(pipeline, WAIT_NS, &batch, error)) == HR_OK) {
        const struct hr_batch_info *info = hr_batch_info(batch);
        const struct hr_bytes *rows = info->columns[0].values.data;
        for (size_t row = 0; row < info->rows; row++)
            json_array_append_new(records, hex_json(rows[row]));
        hr_batch_release(batch);
    }
    hr_pipeline_close(pipeline);
    const char *end = status == HR_END       ? "clean"
                      : status == HR_DAMAGED ? "data_loss"
                                             : "another error";
    return json_pack("{soss}", "records", records, "end", end);
}

static bool records_lead(json_t *shorter, json_t *longer)
{
    json_t *prefix = json_object_get(shorter, "records");
    json_t *whole = json_object_get(longer, "records");
    bool leads = json_is_array(prefix) && json_is_array(whole);
    for (size_t i = 0; leads && i < json_array_size(prefix); i++)
        leads = json_equal(json_array_get(prefix, i), json_array_get(whole, i));
    return leads;
}

static bool is_sound(json_t *input, json_t *actual, json_t *expected)
{
    bool fewer_or_equal = records_lead(actual, expected);
    bool more_or_equal = records_lead(expected, actual);
    if (field_is(actual, "end", "data_loss"))
        return fewer_or_equal || (more_or_equal && field_is(input, "quirk", "prefix_may_differ"));
    /* These two files are not damaged at all. */
    return field_is(actual, "end", "clean") && fewer_or_equal && more_or_equal &&
           (field_is(input, "id", "gzip_trailing_zeros") ||
            field_is(input, "id", "zlib_two_members"));
}

/*
 * Two sound files end with a member, holding the record "z", that TensorFlow never reads. To lose
 * it is not conformance, so it is added to what is expected. The gzip case has no quirk that
 * allows this, hence the note.
 */
static void restore_lost_record(json_t *input, json_t *expected)
{
    bool is_gzip = field_is(input, "id", "gzip_empty_member_between");
    if (!is_gzip && !field_is(input, "id", "zlib_two_members"))
        return;
    json_t *records = json_object_get(expected, "records");
    json_t *lost = json_string("7a");
    if (!json_equal(json_array_get(records, json_array_size(records) - 1), lost)) {
        json_array_append(records, lost);
        if (is_gzip)
            puts("note: gzip_empty_member_between must also give the record that TensorFlow loses");
    }
    json_decref(lost);
}

void run_tfrecord(struct trial *trial)
{
    json_t *input = trial->input;
    struct hr_bytes content = read_hex(trial, read_field(trial, input, "file", JSON_STRING));
    const char *compression = read_compression(trial);
    json_t *expected = read_field(trial, input, "expect", JSON_OBJECT);
    char path[PATH_MAX];
    if (!trial->failed && !write_shard(path, content))
        trial_fail(trial, "cannot write %s: %m", path);
    if (trial->failed)
        return;

    restore_lost_record(input, expected);
    json_t *actual = read_shard(path, compression, &trial->error);
    unlink(path);
    if (!field_is(input, "quirk", "damage_unreported") &&
        !field_is(input, "quirk", "prefix_may_differ")) {
        compare(trial, actual, expected);
    } else if (!is_sound(input, actual, expected)) {
        json_t *sound = json_pack("{sO?ss}", "records", json_object_get(expected, "records"), "end",
                                  "data_loss");
        report_mismatch(trial, actual, sound);
        json_decref(sound);
    }
    json_decref(actual);
}
