#include <inttypes.h>
#include <string.h>

#include "cli/console.h"
#include "cli/consumer.h"
#include "cli/content.h"
#include "cli/dataset.h"

struct conversion {
    const struct arguments *arguments;
    enum content content;
    const char *const *presets;
    struct progress progress;
    struct consumer consumer; /* Over every input, when resharding. */
    uint64_t total;           /* Its records. */
};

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

static int copy_record(const struct dataset *dataset, const struct consumer *consumer,
                       struct hr_writer *writer)
{
    enum content content = ((const struct conversion *)dataset->context)->content;
    struct hr_bytes record = consumer->record;
    struct hr_error error;
    if (content == CONTENT_MESSAGES || content == CONTENT_LINES)
        return hr_writer_write(writer, record.data, record.size, &error) == HR_OK
                   ? EXIT_DONE
                   : fail_with(&error);
    struct fields fields;
    int status = fields_read(&fields, content, record);
    if (status == EXIT_DONE &&
        hr_writer_write_example(writer, fields.items, fields.count, &error) != HR_OK)
        status = fail_to_store(dataset, consumer, &fields, &error);
    fields_free(&fields);
    return status;
}

static int copy_records(struct dataset *dataset, struct consumer *consumer, uint64_t count,
                        struct hr_writer *writer)
{
    for (; count > 0 && consumer_next_record(consumer); count--) {
        int status = copy_record(dataset, consumer, writer);
        if (status != EXIT_DONE)
            return status;
        dataset->records++;
    }
    return consumer_exit_status(consumer);
}

static int fill_from_one_input(struct dataset *dataset, uint64_t shard, struct hr_writer *writer)
{
    struct conversion *conversion = dataset->context;
    struct consumer consumer = {.presets = conversion->presets,
                                .only_shard = dataset->inputs->shards[shard]->path};
    int status = consumer_open(&consumer, conversion->arguments);
    while (status == EXIT_DONE && consumer.status == HR_OK) {
        status = copy_records(dataset, &consumer, 1, writer);
        if (progress_is_due(&conversion->progress))
            progress_draw(&conversion->progress, dataset->records, (double)shard,
                          (double)dataset->shard_count);
    }
    if (status == EXIT_DONE)
        status = consumer_exit_status(&consumer);
    consumer_close(&consumer);
    return status;
}

static int fill_with_a_share(struct dataset *dataset, uint64_t shard, struct hr_writer *writer)
{
    struct conversion *conversion = dataset->context;
    /* The last shard reads on to the end, so nothing is lost if the input grew since the count. */
    bool is_last = shard + 1 == dataset->shard_count;
    uint64_t count = is_last ? UINT64_MAX : dataset_share(dataset, shard, conversion->total);
    return copy_records(dataset, &conversion->consumer, count, writer);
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
    int status = argument_number(arguments, "shards", 1, DATASET_SHARDS_MAX, &dataset->shard_count);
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

/* Each input is read by a pipeline of its own, which cannot compare it with the others. */
static int check_formats(const struct arguments *arguments, const struct hr_report *inputs)
{
    int status = EXIT_DONE;
    for (size_t i = 0; inputs->format && status == EXIT_DONE && i < inputs->shard_count; i++) {
        struct hr_report *own;
        status = arguments_inspect_shard(arguments, inputs->shards[i]->path, 0, &own);
        if (status == EXIT_DONE && own->format && strcmp(own->format, inputs->format) != 0)
            status = fail(EXIT_FAILED,
                          "%s: its format is %s, but that of other inputs is %s; leave one kind "
                          "out, or set --format",
                          inputs->shards[i]->path, own->format, inputs->format);
        hr_report_destroy(own);
    }
    return status;
}

static int recompress(struct dataset *dataset, struct conversion *conversion)
{
    dataset->shard_count = dataset->inputs->shard_count;
    if (dataset->shard_count > DATASET_SHARDS_MAX)
        return fail(EXIT_USAGE, "at most %d shards can be written; choose fewer with --shards",
                    DATASET_SHARDS_MAX);
    int status = check_formats(conversion->arguments, dataset->inputs);
    if (status != EXIT_DONE)
        return status;
    dataset->fill = fill_from_one_input;
    conversion->progress = progress_start("writing");
    return dataset_write(dataset, conversion->arguments);
}

static const char *const tar_presets[] = {"format", "tar", NULL};

static int convert(const struct arguments *arguments)
{
    const char *folder = argument_text(arguments, "output");
    if (!folder)
        return fail(EXIT_USAGE, "convert needs --output, as in: %s", convert_command.example);
    struct hr_report *inputs;
    int status = arguments_inspect(arguments, 0, &inputs);
    if (status != EXIT_DONE)
        return status;
    struct conversion conversion = {.arguments = arguments,
                                    .content = content_of(arguments, inputs)};
    const char *const token_presets[] = {"feature", content_feature(conversion.content), NULL};
    /* A tar file whose start is damaged does not show its format. */
    bool is_tar = conversion.content == CONTENT_SAMPLES;
    if (is_tar || conversion.content >= CONTENT_TOKENS)
        conversion.presets = is_tar ? tar_presets : token_presets;
    struct dataset dataset = {.folder = folder, .inputs = inputs, .context = &conversion};
    /* The new shards are only numbered, so nothing would tell the kinds apart afterwards. */
    if (inputs->training_files && !argument_is_true(arguments, "include_held_out"))
        status = fail(EXIT_USAGE,
                      "the input holds training data beside held-out data; convert each by itself, "
                      "starting with '%s', or give --include-held-out",
                      inputs->training_files);
    else
        status = (argument_text(arguments, "shards") ? reshard : recompress)(&dataset, &conversion);
    hr_report_destroy(inputs);
    return status;
}

static const struct hr_option_info flags[] = {
    {.name = "output",
     .value_name = "FOLDER",
     .help = "Where the new shards go. Required; it is made if it is missing."},
    {.name = "shards",
     .value_name = "N",
     .help = "Share the records evenly among this many shards, which takes one more pass to count "
             "them. By default each input becomes one shard."},
    DATASET_COMPRESSION_FLAG,
    DATASET_OVERWRITE_FLAG,
    {0},
};

const struct command convert_command = {
    .name = "convert",
    .operands = "FILES...",
    .summary = "Recompress or reshard a dataset, keeping its order",
    .description = "Copy every record, in order, into new TFRecord shards. Tar samples and tokens "
                   "become Examples with the features that cat shows, and lines stay as they are. "
                   "The compression of the "
                   "input is found from its content, and the input is never replaced. A shard "
                   "gets its name only once it is whole.",
    .example = "headrace convert data --output packed --compression zstd --shards 16",
    .flags = flags,
    .options = (const char *const[]){"include_held_out", FORMAT_OPTIONS, "batch_size",
                                     "record_size_limit", "threads", "io_engine", "memory_limit",
                                     "on_error", "skip_limit", "remote_timeout", NULL},
    .main = convert,
};
