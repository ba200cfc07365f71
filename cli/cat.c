#include <stdio.h>

#include "cli/console.h"
#include "cli/consumer.h"
#include "cli/content.h"
#include "cli/json.h"

/* Two empty fields. A longer record with no features is some other message. */
enum { EMPTY_EXAMPLE_BYTES_MAX = 4 };

static void print_values(const struct hr_tensor *values, bool as_text)
{
    if (!as_text || values->type != HR_BYTES) {
        json_tensor(values);
        return;
    }
    if (values->rank == 0) {
        json_text(*(const struct hr_bytes *)values->data);
        return;
    }
    struct json_group array = json_open_array();
    for (int64_t i = 0; i < values->shape[0]; i++) {
        json_item(&array);
        json_text(((const struct hr_bytes *)values->data)[i]);
    }
    json_close(&array);
}

static void print_feature(const struct hr_feature *feature, bool as_text)
{
    if (feature->is_list) {
        struct json_group steps = json_open_array();
        for (size_t i = 0; i < feature->count; i++) {
            json_item(&steps);
            print_values(&feature->values[i], as_text);
        }
        json_close(&steps);
    } else if (feature->count == 0) {
        printf("null");
    } else {
        print_values(feature->values, as_text);
    }
}

/* Print either the feature lists or the other features. */
static void print_features(const struct hr_feature *features, size_t count, bool lists,
                           bool as_text)
{
    struct json_group object = json_open_object();
    for (size_t i = 0; i < count; i++) {
        if (features[i].is_list == lists) {
            json_key_bytes(&object, features[i].name);
            print_feature(&features[i], as_text);
        }
    }
    json_close(&object);
}

static void print_example(const struct hr_feature *features, size_t count, bool as_text)
{
    bool has_lists = false;
    for (size_t i = 0; i < count; i++)
        has_lists |= features[i].is_list;
    if (!has_lists) {
        print_features(features, count, false, as_text);
        return;
    }
    /* The two are kept apart because one name may be in both. */
    struct json_group object = json_open_object();
    json_key(&object, "context");
    print_features(features, count, false, as_text);
    json_key(&object, "feature_lists");
    print_features(features, count, true, as_text);
    json_close(&object);
}

static int print_fields(enum content content, struct hr_bytes record, bool as_text)
{
    struct fields fields;
    int status = fields_read(&fields, content, record);
    if (status == EXIT_DONE)
        print_features(fields.items, fields.count, false, as_text);
    fields_free(&fields);
    return status;
}

static int print_record(enum content content, struct hr_bytes record, bool as_text)
{
    if (content == CONTENT_ROWS) {
        (void)fwrite_unlocked(record.data, 1, record.size, stdout);
        return EXIT_DONE;
    }
    if (content == CONTENT_SAMPLES || content >= CONTENT_TOKENS)
        return print_fields(content, record, as_text);
    struct hr_feature *features = NULL;
    size_t count = 0;
    struct hr_error error;
    enum hr_status status = content == CONTENT_LINES ? HR_MISMATCH
                                                     : hr_example_decode(record.data, record.size,
                                                                         &features, &count, &error);
    if (status != HR_OK && status != HR_MISMATCH)
        return fail_with(&error);
    if (status == HR_OK && (count > 0 || record.size <= EMPTY_EXAMPLE_BYTES_MAX)) {
        print_example(features, count, as_text);
    } else {
        struct json_group object = json_open_object();
        json_key(&object, "record");
        (as_text ? json_text : json_base64)(record);
        json_close(&object);
    }
    hr_features_free(features);
    return EXIT_DONE;
}

static int print_records(const struct arguments *arguments, enum content content,
                         struct consumer *consumer, uint64_t limit)
{
    bool is_raw = argument_is_true(arguments, "raw");
    bool as_text = argument_is_true(arguments, "text");
    for (; limit > 0 && output_is_open() && consumer_next_row(consumer); limit--) {
        struct hr_bytes record = consumer_record(consumer);
        if (is_raw)
            print_base64(record);
        else if (print_record(content, record, as_text) != EXIT_DONE)
            return EXIT_FAILED;
        putchar('\n');
    }
    return consumer_exit_status(consumer);
}

static int cat(const struct arguments *arguments)
{
    if (argument_is_true(arguments, "raw") && argument_is_true(arguments, "text"))
        return fail(EXIT_USAGE, "--raw always prints base64; leave out --text or --raw");
    uint64_t limit = UINT64_MAX;
    int status = argument_number(arguments, "limit", 0, UINT64_MAX, &limit);
    struct hr_report *report;
    if (status == EXIT_DONE)
        status = arguments_inspect(arguments, 0, &report);
    if (status != EXIT_DONE)
        return status;
    enum content content = content_of(arguments, NULL, report);
    status = check_filters_see_rows(arguments, report);
    hr_report_destroy(report);
    if (status != EXIT_DONE)
        return status;

    /* A larger batch would go down with its first bad record, and take good ones with it. */
    const char *const presets[] = {"feature", content_feature(content), "batch_size", "1", NULL};
    bool wants_tokens = content >= CONTENT_TOKENS && !argument_is_true(arguments, "raw");
    struct consumer consumer = {.presets = wants_tokens ? presets : presets + 2};
    status = consumer_open(&consumer, arguments);
    if (status == EXIT_DONE)
        status = print_records(arguments, content, &consumer, limit);
    consumer_close(&consumer);
    return status;
}

static const struct hr_option_info flags[] = {
    {.name = "limit", .value_name = "N", .help = "Stop after this many records."},
    {.name = "raw", .help = "Print each record's payload as a line of base64, undecoded."},
    {.name = "text",
     .help = "Print bytes as text instead of base64. What is not UTF-8 becomes U+FFFD."},
    {0},
};

const struct command cat_command = {
    .name = "cat",
    .operands = "FILES...",
    .summary = "Print each record as a line of JSON",
    .description = "Print each record as a line of JSON, in order. An Example maps each name to "
                   "a list of values, with bytes in base64. A SequenceExample has two such maps, "
                   "\"context\" and \"feature_lists\". A tar sample maps \"__key__\" and each "
                   "extension to its value, and tokens are {\"tokens\": [...]}. A row of a table "
                   "maps each column to its value, with binary values in base64. Any other record, "
                   "such as a line, is {\"record\": BASE64}. "
                   "If a shard is damaged, the records before the damage are printed first.",
    .example = "headrace cat data --limit 3",
    .flags = flags,
    .options = (const char *const[]){"include_held_out", FORMAT_OPTIONS, FILTER_OPTIONS,
                                     "compression", "record_size_limit", "on_error", "skip_limit",
                                     "remote_timeout", CACHE_OPTIONS, KEY_OPTIONS, NULL},
    .main = cat,
};
