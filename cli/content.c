#include "cli/content.h"

#include <math.h>
#include <string.h>

#include "cli/console.h"

/* If the first row cannot be read, the run will say why. */
static enum content content_of_arrays(const struct arguments *arguments, const char *only_shard)
{
    struct hr_options *options;
    struct hr_report *report = NULL;
    enum content content = CONTENT_TOKENS;
    if (arguments_to_options(arguments, NULL, only_shard, &options) == EXIT_DONE &&
        hr_inspect(options, 1, &report, NULL) == HR_OK && report->feature_count) {
        const char *type = report->features[0]->type;
        if (strncmp(type, "float", strlen("float")) == 0)
            content = strcmp(type, "float64") == 0 ? CONTENT_DOUBLES : CONTENT_FLOATS;
    }
    hr_report_destroy(report);
    hr_options_destroy(options);
    return content;
}

const char *content_feature(enum content content)
{
    return content == CONTENT_DOUBLES  ? "tokens:float64[-1],ragged"
           : content == CONTENT_FLOATS ? "tokens:float32[-1],ragged"
                                       : "tokens:int64[-1],ragged";
}

static bool is_named(const char *format, const char *name)
{
    return format && strcmp(format, name) == 0;
}

bool is_stored_in_columns(const char *format)
{
    return is_named(format, "parquet") || is_named(format, "arrow");
}

bool is_table(const char *format)
{
    return is_stored_in_columns(format) || is_named(format, "csv") || is_named(format, "folder");
}

bool holds_json(const char *format)
{
    return is_named(format, "jsonl") || is_named(format, "json");
}

enum text_kind text_kind_of(const struct arguments *arguments)
{
    static const char *const presets[] = {"on_error", "skip", "include_held_out", "true", NULL};
    struct hr_options *options;
    struct hr_report *report = NULL;
    struct hr_error ignored;
    enum text_kind kind = TEXT_OTHER;
    if (hr_options_create(&options, &ignored) == HR_OK &&
        arguments_set_options(arguments, presets, NULL, options, &ignored) == HR_OK &&
        hr_inspect(options, 1, &report, &ignored) == HR_OK)
        kind = is_named(report->format, "csv")     ? TEXT_CSV
               : is_named(report->format, "jsonl") ? TEXT_JSON_LINES
               : is_named(report->format, "json")  ? TEXT_JSON_ARRAY
                                                   : TEXT_OTHER;
    hr_report_destroy(report);
    hr_options_destroy(options);
    return kind;
}

int check_filters_see_rows(const struct arguments *arguments, const struct hr_report *report)
{
    const struct hr_option_info *flag =
        argument_given(arguments, (const char *const[]){FILTER_OPTIONS, NULL});
    if (flag && is_named(report->format, "lines") && text_kind_of(arguments) == TEXT_CSV)
        return fail(EXIT_USAGE,
                    "this is CSV, so %s needs --format csv to choose rows, or --format lines to "
                    "choose lines",
                    flag_spelling(flag).text);
    return EXIT_DONE;
}

enum content content_of(const struct arguments *arguments, const char *only_shard,
                        const struct hr_report *report)
{
    const char *format = report->format;
    if (!format || strcmp(format, "tfrecord") == 0)
        return CONTENT_MESSAGES;
    if (holds_json(format) || strcmp(format, "lines") == 0)
        return CONTENT_LINES;
    if (is_table(format))
        return CONTENT_ROWS;
    if (strcmp(format, "npy") == 0)
        return content_of_arrays(arguments, only_shard);
    return strcmp(format, "tar") == 0 ? CONTENT_SAMPLES : CONTENT_TOKENS;
}

int fields_read(struct fields *fields, enum content content, struct hr_bytes record)
{
    if (content == CONTENT_SAMPLES) {
        struct hr_error error;
        enum hr_status status =
            hr_sample_decode(record.data, record.size, &fields->items, &fields->count, &error);
        return status == HR_OK ? EXIT_DONE : fail_with(&error);
    }
    enum hr_type type = content == CONTENT_DOUBLES  ? HR_FLOAT64
                        : content == CONTENT_FLOATS ? HR_FLOAT32
                                                    : HR_INT64;
    *fields = (struct fields){
        .items = &fields->tokens,
        .count = 1,
        .tokens = {{(const uint8_t *)"tokens", strlen("tokens")}, false, 1, &fields->tensor},
        .tensor = {type, 1, &fields->length, (void *)record.data},
        .length = (int64_t)(record.size / hr_type_size(type)),
    };
    return EXIT_DONE;
}

void fields_free(struct fields *fields)
{
    if (fields->items != &fields->tokens)
        hr_features_free(fields->items);
}

bool is_rounded_in_example(const struct hr_tensor *tensor)
{
    int64_t count = tensor->type == HR_FLOAT64;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    for (int64_t i = 0; i < count; i++) {
        double value;
        memcpy(&value, (const uint8_t *)tensor->data + i * sizeof value, sizeof value);
        if (!isnan(value) && (float)value != value)
            return true;
    }
    return false;
}
