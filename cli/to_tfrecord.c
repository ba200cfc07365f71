#include "cli/to_tfrecord.h"

#include <inttypes.h>

#include "cli/console.h"
#include "cli/consumer.h"
#include "cli/content.h"

struct conversion {
    const struct arguments *arguments;
    enum content content;
    const char *presets[3];
    struct progress progress;
    struct consumer consumer; /* Over every input, when resharding. */
    uint64_t total;           /* Its records. */
};

static void choose_content(struct conversion *conversion, const char *only_shard,
                           const struct hr_report *inputs)
{
    enum content content = conversion->content =
        content_of(conversion->arguments, only_shard, inputs);
    /* A tar file whose start is damaged does not show its format. */
    bool is_tar = content == CONTENT_SAMPLES;
    conversion->presets[0] = is_tar ? "format" : content >= CONTENT_TOKENS ? "feature" : NULL;
    conversion->presets[1] = is_tar ? "tar" : content_feature(content);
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
    const char *path = dataset->inputs->shards[shard]->path;
    struct hr_report *own;
    int status = arguments_inspect_shard(conversion->arguments, path, 0, &own);
    if (status != EXIT_DONE)
        return status;
    /* The inputs may differ in format. One that shows none is taken to be like the others. */
    choose_content(conversion, own->format ? path : NULL, own->format ? own : dataset->inputs);
    hr_report_destroy(own);
    struct consumer consumer = {.presets = conversion->presets, .only_shard = path};
    status = consumer_open(&consumer, conversion->arguments);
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
    choose_content(conversion, NULL, dataset->inputs);
    int status =
        dataset->shard_count > 1 ? count_records(arguments, &conversion->total) : EXIT_DONE;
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

int convert_to_tfrecord(struct dataset dataset, const struct arguments *arguments)
{
    struct conversion conversion = {.arguments = arguments, .progress = progress_start("writing")};
    dataset.context = &conversion;
    if (argument_text(arguments, "shards"))
        return reshard(&dataset, &conversion);
    dataset.fill = fill_from_one_input;
    return dataset_write(&dataset, arguments);
}
