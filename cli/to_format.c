#include "cli/to_format.h"

#include <inttypes.h>
#include <string.h>

#include "cli/console.h"
#include "cli/consumer.h"
#include "cli/content.h"
#include "cli/table_examples.h"

struct conversion {
    const struct arguments *arguments;
    enum content content;
    const char *const *presets;
    const char *one_preset[3];
    struct table_examples examples;
    bool examples_fit_all; /* They were planned from all inputs, so that types agree. */
    bool has_rounded;      /* Some array of a sample, or of a .npy file. */
    struct progress progress;
    struct consumer consumer; /* Over every input, when resharding. */
    uint64_t total;           /* Its records. */
};

static bool has_one_format(const struct arguments *arguments, const struct hr_report *inputs)
{
    bool is_same = true;
    for (size_t i = 0; is_same && i < inputs->shard_count; i++) {
        struct hr_options *options;
        struct hr_report *own = NULL;
        if (arguments_to_options(arguments, NULL, inputs->shards[i]->path, &options) == EXIT_DONE &&
            hr_inspect(options, 0, &own, NULL) == HR_OK && own->format)
            is_same = inputs->format && strcmp(own->format, inputs->format) == 0;
        hr_report_destroy(own);
        hr_options_destroy(options);
    }
    return is_same;
}

static int plan_examples(struct conversion *conversion, const char *only_shard,
                         const struct hr_report *inputs)
{
    int status = EXIT_DONE;
    if (!conversion->examples_fit_all) {
        bool is_first = !conversion->examples.report;
        conversion->examples_fit_all =
            !only_shard || (is_first && has_one_format(conversion->arguments, inputs));
        table_examples_free(&conversion->examples);
        status = table_examples_plan(&conversion->examples, conversion->arguments,
                                     conversion->examples_fit_all ? NULL : only_shard);
    }
    conversion->presets = conversion->examples.presets;
    return status;
}

/* The report is of only_shard or, if that is NULL, of all inputs. */
static int choose_content(const struct dataset *dataset, const char *only_shard,
                          const struct hr_report *report)
{
    struct conversion *conversion = dataset->context;
    const char *format = report->format;
    if (dataset->holds_lines && format && !is_table(format) && !holds_json(format))
        return fail(EXIT_USAGE,
                    "--output-format jsonl takes tables and JSON, but %s is %s; 'headrace cat' "
                    "prints any records as JSON, and --format csv reads lines as a table",
                    only_shard ? only_shard : "the input", format);
    enum content content = conversion->content =
        content_of(conversion->arguments, only_shard, report);
    if (content == CONTENT_ROWS && !dataset->holds_lines)
        return plan_examples(conversion, only_shard, dataset->inputs);
    /* A tar file whose start is damaged does not show its format. */
    bool is_tar = content == CONTENT_SAMPLES;
    conversion->one_preset[0] = is_tar ? "format" : content >= CONTENT_TOKENS ? "feature" : NULL;
    conversion->one_preset[1] = is_tar ? "tar" : content_feature(content);
    conversion->presets = conversion->one_preset;
    return EXIT_DONE;
}

/* The features of a table's Examples are not the user's, so a message's advice on them is moot. */
static int exit_status_of(const struct dataset *dataset, const struct consumer *consumer)
{
    const struct conversion *conversion = dataset->context;
    int status = consumer_exit_status(consumer);
    if (consumer->status == HR_MISMATCH && conversion->content == CONTENT_ROWS &&
        !dataset->holds_lines)
        say("an Example holds no null in a list and no integer beyond int64; --output-format jsonl "
            "keeps any value");
    return status;
}

/* When resharding, one pipeline reads all inputs, and its batches do not say from which. */
static int fail_to_store(const struct dataset *dataset, const struct consumer *consumer,
                         const struct fields *fields, const struct hr_error *error)
{
    if (error->status != HR_INVALID)
        return fail_with(error);
    const char *input = consumer->only_shard ? consumer->only_shard : "the input";
    const struct hr_tensor *first = fields->items[0].values;
    if (first->type != HR_BYTES)
        return fail(EXIT_FAILED, "%s: after %" PRIu64 " records in all: %s", input,
                    dataset->records, error->message);
    const struct hr_bytes *key = first->data;
    return fail(EXIT_FAILED, "%s: sample \"%.*s\": %s", input, (int)key->size,
                (const char *)key->data, error->message);
}

static void warn_of_rounding(struct conversion *conversion, const struct fields *fields)
{
    for (size_t i = 0; i < fields->count && !conversion->has_rounded; i++) {
        const struct hr_feature *feature = &fields->items[i];
        conversion->has_rounded = is_rounded_in_example(feature->values);
        if (conversion->has_rounded)
            say("warning: an Example holds only float32, so float64 arrays such as \"%.*s\" are "
                "rounded; --output-format same keeps them",
                (int)feature->name.size, (const char *)feature->name.data);
    }
}

static int copy_record(const struct dataset *dataset, const struct consumer *consumer,
                       struct shard_writer *writer)
{
    struct conversion *conversion = dataset->context;
    enum content content = conversion->content;
    if (content == CONTENT_ROWS && !dataset->holds_lines)
        return table_examples_write(&conversion->examples, consumer, writer->records);
    struct hr_bytes record = consumer_record(consumer);
    if (content == CONTENT_MESSAGES || content == CONTENT_LINES || content == CONTENT_ROWS)
        return shard_writer_write(writer, record);
    struct hr_error error;
    struct fields fields;
    int status = fields_read(&fields, content, record);
    if (status == EXIT_DONE &&
        hr_writer_write_example(writer->records, fields.items, fields.count, &error) != HR_OK)
        status = fail_to_store(dataset, consumer, &fields, &error);
    if (status == EXIT_DONE)
        warn_of_rounding(conversion, &fields);
    fields_free(&fields);
    return status;
}

static int copy_records(struct dataset *dataset, struct consumer *consumer, uint64_t count,
                        struct shard_writer *writer)
{
    for (; count > 0 && consumer_next_row(consumer); count--) {
        int status = copy_record(dataset, consumer, writer);
        if (status != EXIT_DONE)
            return status;
        dataset->records++;
    }
    return exit_status_of(dataset, consumer);
}

static int fill_from_one_input(struct dataset *dataset, uint64_t shard, struct shard_writer *writer)
{
    struct conversion *conversion = dataset->context;
    const char *path = dataset->inputs->shards[shard]->path;
    struct hr_report *own;
    int status = arguments_inspect_shard(conversion->arguments, path, 0, &own);
    if (status != EXIT_DONE)
        return status;
    /* The inputs may differ in format. One that shows none is taken to be like the others. */
    status =
        choose_content(dataset, own->format ? path : NULL, own->format ? own : dataset->inputs);
    hr_report_destroy(own);
    if (status != EXIT_DONE)
        return status;
    struct consumer consumer = {.presets = conversion->presets, .only_shard = path};
    status = consumer_open(&consumer, conversion->arguments);
    while (status == EXIT_DONE && consumer.status == HR_OK) {
        status = copy_records(dataset, &consumer, 1, writer);
        if (progress_is_due(&conversion->progress))
            progress_draw(&conversion->progress, dataset->records, (double)shard,
                          (double)dataset->shard_count);
    }
    if (status == EXIT_DONE)
        status = exit_status_of(dataset, &consumer);
    dataset->records_filtered += consumer_stats(&consumer).records_filtered;
    consumer_close(&consumer);
    return status;
}

static int fill_with_a_share(struct dataset *dataset, uint64_t shard, struct shard_writer *writer)
{
    struct conversion *conversion = dataset->context;
    /* The last shard reads on to the end, so nothing is lost if the input grew since the count. */
    bool is_last = shard + 1 == dataset->shard_count;
    uint64_t count = is_last ? UINT64_MAX : dataset_share(dataset, shard, conversion->total);
    int status = copy_records(dataset, &conversion->consumer, count, writer);
    dataset->records_filtered = consumer_stats(&conversion->consumer).records_filtered;
    return status;
}

static void ignore_skipped(void *context, const struct hr_error *skipped)
{
    (void)context;
    (void)skipped;
}

static int count_records(const struct arguments *arguments, uint64_t *count)
{
    struct consumer consumer = {.progress = progress_start("counting"),
                                .on_skipped = ignore_skipped};
    int status = consumer_open(&consumer, arguments);
    while (status == EXIT_DONE && consumer_next(&consumer))
        continue;
    if (status == EXIT_DONE)
        status = consumer_exit_status(&consumer);
    *count = consumer_stats(&consumer).records;
    consumer_close(&consumer);
    return status;
}

static int reshard(struct dataset *dataset, struct conversion *conversion)
{
    const struct arguments *arguments = conversion->arguments;
    int status = choose_content(dataset, NULL, dataset->inputs);
    if (status == EXIT_DONE && dataset->shard_count > 1)
        status = count_records(arguments, &conversion->total);
    conversion->consumer =
        (struct consumer){.presets = conversion->presets, .progress = progress_start("writing")};
    if (status == EXIT_DONE)
        status = consumer_open(&conversion->consumer, arguments);
    dataset->fill = fill_with_a_share;
    if (status == EXIT_DONE)
        status = dataset_write(dataset, arguments);
    consumer_close(&conversion->consumer);
    return status;
}

int convert_to_format(struct dataset dataset, const struct arguments *arguments)
{
    struct conversion conversion = {.arguments = arguments, .progress = progress_start("writing")};
    dataset.context = &conversion;
    dataset.fill = fill_from_one_input;
    int status = check_filters_see_rows(arguments, dataset.inputs);
    if (status == EXIT_DONE)
        status = argument_text(arguments, "shards") ? reshard(&dataset, &conversion)
                                                    : dataset_write(&dataset, arguments);
    table_examples_free(&conversion.examples);
    return status;
}
