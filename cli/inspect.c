#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/json.h"
#include "cli/wording.h"

enum {
    WHOLE_READ_BYTES_MAX = 64 << 20, /* Larger datasets are sampled, for about this many bytes. */
    SAMPLE_RECORDS_MIN = 32,
    SAMPLE_RECORDS_MAX = 50000,
    NAME_COLUMNS_MAX = 40,
    LEFT_OUT_LINES_MAX = 10,
    SPLIT_LINES_MAX = 30,
};

enum { SHOWN_CLASSES_MAX = 10 };

static uint64_t stored_bytes(const struct hr_report *report)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < report->shard_count; i++)
        bytes += report->shards[i]->size_bytes;
    return bytes;
}

static bool is_complete(const struct hr_report *report)
{
    for (size_t i = 0; i < report->shard_count; i++)
        if (!report->shards[i]->complete)
            return false;
    return true;
}

/* A first few records tell how many can be read in little time. */
static int choose_sample_size(const struct arguments *arguments, uint64_t *records)
{
    struct hr_report *probe;
    int status = arguments_inspect(arguments, SAMPLE_RECORDS_MIN, &probe);
    if (status != EXIT_DONE)
        return status;
    *records = UINT64_MAX;
    if (stored_bytes(probe) > WHOLE_READ_BYTES_MAX) {
        uint64_t fitting = WHOLE_READ_BYTES_MAX * probe->records / (probe->payload_bytes + 1);
        *records = fitting < SAMPLE_RECORDS_MIN   ? SAMPLE_RECORDS_MIN
                   : fitting > SAMPLE_RECORDS_MAX ? SAMPLE_RECORDS_MAX
                                                  : fitting;
    }
    hr_report_destroy(probe);
    return EXIT_DONE;
}

static bool is_same_kind(const struct hr_shard_info *a, const struct hr_shard_info *b)
{
    return a->format && a->compression && b->format && b->compression &&
           strcmp(a->format, b->format) == 0 && strcmp(a->compression, b->compression) == 0;
}

/* One line for each pairing of format and compression. */
static void print_formats(const struct hr_report *report)
{
    const char *label = "Format";
    for (size_t i = 0; i < report->shard_count; i++) {
        const struct hr_shard_info *shard = report->shards[i];
        bool is_first = is_same_kind(shard, shard);
        for (size_t j = i; is_first && j-- > 0;)
            is_first = !is_same_kind(shard, report->shards[j]);
        if (!is_first)
            continue;
        uint64_t count = 0;
        for (size_t j = i; j < report->shard_count; j++)
            count += is_same_kind(shard, report->shards[j]);
        printf("%-10s%s, compression %s (%s)\n", label, shard->format, shard->compression,
               format_count(count, "shard").text);
        label = "";
    }
}

static void print_left_out(const struct hr_report *report)
{
    size_t shown = 0;
    for (; shown < report->left_out_count && shown < LEFT_OUT_LINES_MAX; shown++) {
        printf("%-10s", shown ? "" : "Left out");
        print_escaped(report->left_out[shown]);
        putchar('\n');
    }
    if (shown < report->left_out_count)
        printf("          and %s more, which --json lists\n",
               format_number(report->left_out_count - shown).text);
}

static void print_classes(const struct hr_report *report)
{
    if (!report->class_count)
        return;
    printf("Classes   %s:", format_number(report->class_count).text);
    for (size_t i = 0; i < report->class_count && i < SHOWN_CLASSES_MAX; i++) {
        printf("%s %zu ", i ? "," : "", i);
        print_escaped(report->classes[i]);
    }
    printf("%s\n", report->class_count > SHOWN_CLASSES_MAX ? "; --json lists them all" : "");
}

static void print_splits(const struct hr_report *report)
{
    size_t shown = 0;
    for (; shown < report->split_count && shown < SPLIT_LINES_MAX; shown++) {
        const struct hr_split_info *split = report->splits[shown];
        printf("%-10s", shown ? "" : "Splits");
        if (split->config) {
            print_escaped(split->config);
            putchar(' ');
        }
        print_escaped(split->name);
        printf(": ");
        print_shell_word(split->files);
        putchar('\n');
    }
    if (shown < report->split_count)
        printf("          and %s more, which --json lists\n",
               format_number(report->split_count - shown).text);
}

static void print_range(uint64_t least, uint64_t most, const char *noun)
{
    if (least != most)
        printf("%s to ", format_number(least).text);
    printf("%s", format_count(most, noun).text);
}

static void print_feature(const struct hr_feature_info *feature, uint64_t records, int name_columns)
{
    printf("  ");
    int used = print_escaped(feature->name);
    printf("%*s  %-8s ", used < name_columns ? name_columns - used : 0, "",
           feature->type ? feature->type : "no type");
    if (feature->is_list) {
        print_range(feature->steps_min, feature->steps_max, "step");
        printf(" of ");
    }
    print_range(feature->length_min, feature->length_max, "value");
    if (feature->present < records)
        printf("; absent from %s", format_count(records - feature->present, "record").text);
    if (feature->images > feature->present / 2)
        printf("; images");
    if (feature->without_kind)
        printf("; no kind in %s", format_count(feature->without_kind, "record").text);
    printf("%s\n", feature->suggestion ? "" : "; no one column can hold it");
}

static bool is_first_with_hint(const struct hr_report *report, size_t number)
{
    const char *hint = report->features[number]->hint;
    for (size_t i = 0; hint && i < number; i++)
        if (report->features[i]->hint && strcmp(report->features[i]->hint, hint) == 0)
            return false;
    return hint != NULL;
}

static void print_hints(const struct hr_report *report)
{
    const char *gap = "\n";
    for (size_t i = 0; i < report->feature_count; i++) {
        if (!is_first_with_hint(report, i))
            continue;
        const char *kind = report->features[i]->hint_kind;
        printf("%sFor %s, give %s--feature ", gap, kind,
               strcmp(kind, "tokens") == 0 ? "--tokenizer PATH " : "");
        print_shell_word(report->features[i]->hint);
        putchar('\n');
        gap = "";
    }
}

static void print_features(const struct hr_report *report)
{
    size_t name_columns = 0;
    for (size_t i = 0; i < report->feature_count; i++) {
        size_t size = strlen(report->features[i]->name);
        if (size > name_columns && size <= NAME_COLUMNS_MAX)
            name_columns = size;
    }
    printf("\nFeatures:\n");
    for (size_t i = 0; i < report->feature_count; i++)
        print_feature(report->features[i], report->records, (int)name_columns);
    print_hints(report);
}

/* A value that starts like a flag has to be joined to its own. */
static void print_flag(const char *flag, const char *value)
{
    printf(" \\\n    %s%c", flag, value[0] == '-' ? '=' : ' ');
    print_shell_word(value);
}

/* A web URL's login and query are as good as passwords. */
static bool may_hold_secret(const char *operand)
{
    const char *url = strcasestr(operand, "http");
    return url && strstr(url, "://") && strpbrk(url, "@?");
}

static void print_run_line(const struct arguments *arguments, const struct hr_report *report)
{
    /* Of several operands there is no telling which to replace. The run's error will say. */
    bool narrows = report->training_files && arguments->operand_count == 1 &&
                   !strchr(arguments->operands[0], ',') && !strstr(arguments->operands[0], "::") &&
                   !strchr(arguments->operands[0], '{');
    printf("\nTo read it:\n  headrace run");
    for (size_t i = 0; i < arguments->operand_count; i++) {
        const char *operand = narrows ? report->training_files : arguments->operands[i];
        printf(" %s", operand[0] == '-' ? "./" : "");
        if (may_hold_secret(operand))
            printf("\"$URL\"");
        else
            print_shell_word(operand);
    }
    for (size_t i = 0; i < arguments->setting_count; i++)
        if (arguments->settings[i].is_option)
            print_flag(flag_spelling(arguments->settings[i].flag).text,
                       arguments->settings[i].value);
    if (report->sequence_length)
        printf(" \\\n    --sequence-length %" PRIu64, report->sequence_length);
    for (size_t i = 0; i < report->feature_count; i++)
        if (report->features[i]->suggestion)
            print_flag("--feature", report->features[i]->suggestion);
    printf(" \\\n    --batch-size 256\n");
}

static void print_report(const struct arguments *arguments, const struct hr_report *report)
{
    printf("Shards    %s, %s in all\n", format_number(report->shard_count).text,
           format_size(stored_bytes(report)).text);
    if (report->training_files)
        printf("          both training and held-out data, which a run takes one at a time\n");
    print_splits(report);
    print_left_out(report);
    print_formats(report);
    print_classes(report);
    if (is_complete(report))
        printf("Records   %s\n", format_number(report->records).text);
    else
        printf("Records   a sample of %s; others may differ, and --all reads them all\n",
               format_number(report->records).text);
    if (report->sequence_length)
        printf("          as rows of %s; choose --sequence-length or --split-at-token\n",
               format_count(report->sequence_length, "token").text);
    if (report->records > 0)
        printf("Content   %s; %s a record on average, %s at most\n", report->content,
               format_size(report->payload_bytes / report->records).text,
               format_size(report->record_bytes_max).text);
    if (report->feature_count > 0)
        print_features(report);
    print_run_line(arguments, report);
}

static void print_shard_json(const struct hr_shard_info *shard)
{
    struct json_group object = json_open_object();
    json_put_string(&object, "path", shard->path);
    json_put_string(&object, "format", shard->format);
    json_put_string(&object, "compression", shard->compression);
    json_put_number(&object, "size_bytes", shard->size_bytes);
    json_put_number(&object, "records", shard->records);
    json_put_bool(&object, "complete", shard->complete);
    json_close(&object);
}

static void print_feature_json(const struct hr_feature_info *feature)
{
    struct json_group object = json_open_object();
    json_put_string(&object, "name", feature->name);
    json_put_string(&object, "type", feature->type);
    json_put_string(&object, "suggestion", feature->suggestion);
    json_put_bool(&object, "is_list", feature->is_list);
    json_put_number(&object, "present", feature->present);
    json_put_number(&object, "without_kind", feature->without_kind);
    json_put_number(&object, "length_min", feature->length_min);
    json_put_number(&object, "length_max", feature->length_max);
    json_put_number(&object, "steps_min", feature->steps_min);
    json_put_number(&object, "steps_max", feature->steps_max);
    json_put_number(&object, "images", feature->images);
    json_put_string(&object, "hint", feature->hint);
    json_put_string(&object, "hint_kind", feature->hint_kind);
    json_close(&object);
}

static void print_split_json(const struct hr_split_info *split)
{
    struct json_group object = json_open_object();
    json_put_string(&object, "config", split->config);
    json_put_string(&object, "name", split->name);
    json_put_string(&object, "files", split->files);
    json_close(&object);
}

static void put_texts_json(struct json_group *object, const char *key, const char *const *texts,
                           size_t count)
{
    json_key(object, key);
    struct json_group array = json_open_array();
    for (size_t i = 0; i < count; i++) {
        json_item(&array);
        json_text((struct hr_bytes){(const uint8_t *)texts[i], strlen(texts[i])});
    }
    json_close(&array);
}

static void print_report_json(const struct hr_report *report)
{
    struct json_group object = json_open_object();
    json_put_string(&object, "content", report->content);
    json_put_string(&object, "format", report->format);
    json_put_number(&object, "sequence_length", report->sequence_length);
    json_put_bool(&object, "complete", is_complete(report));
    json_put_number(&object, "records", report->records);
    json_put_number(&object, "payload_bytes", report->payload_bytes);
    json_put_number(&object, "record_bytes_max", report->record_bytes_max);
    json_key(&object, "features");
    struct json_group features = json_open_array();
    for (size_t i = 0; i < report->feature_count; i++) {
        json_item(&features);
        print_feature_json(report->features[i]);
    }
    json_close(&features);
    json_key(&object, "shards");
    struct json_group shards = json_open_array();
    for (size_t i = 0; i < report->shard_count; i++) {
        json_item(&shards);
        print_shard_json(report->shards[i]);
    }
    json_close(&shards);
    put_texts_json(&object, "left_out", report->left_out, report->left_out_count);
    put_texts_json(&object, "classes", report->classes, report->class_count);
    json_put_string(&object, "training_files", report->training_files);
    json_put_string(&object, "revisions", report->revisions);
    json_key(&object, "splits");
    struct json_group splits = json_open_array();
    for (size_t i = 0; i < report->split_count; i++) {
        json_item(&splits);
        print_split_json(report->splits[i]);
    }
    json_close(&splits);
    json_close(&object);
    putchar('\n');
}

static int inspect(const struct arguments *arguments)
{
    uint64_t records_max = UINT64_MAX;
    int status = EXIT_DONE;
    if (!argument_is_true(arguments, "all"))
        status = choose_sample_size(arguments, &records_max);
    struct hr_report *report = NULL;
    if (status == EXIT_DONE)
        status = arguments_inspect(arguments, records_max, &report);
    if (status != EXIT_DONE)
        return status;
    if (argument_is_true(arguments, "json"))
        print_report_json(report);
    else
        print_report(arguments, report);
    hr_report_destroy(report);
    return EXIT_DONE;
}

static const struct hr_option_info flags[] = {
    {.name = "all", .help = "Read every record, however large the dataset is."},
    {.name = "json", .help = "Print the report as one JSON object."},
    {0},
};

const struct command inspect_command = {
    .name = "inspect",
    .operands = "FILES...",
    .summary = "Describe shards and print the line that reads them",
    .description =
        "Show the format, the compression, the counts and each feature's type and "
        "lengths, and then a 'headrace run' line that reads them. A dataset of up to "
        "64 MiB is read whole; of a larger one a sample is read, and the report says so.",
    .example = "headrace inspect 'train-*.tfrecord'",
    .flags = flags,
    .options =
        (const char *const[]){FORMAT_OPTIONS, "token_feature", "compression", "record_size_limit",
                              "remote_timeout", CACHE_OPTIONS, KEY_OPTIONS, NULL},
    .main = inspect,
};
