#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/console.h"
#include "cli/consumer.h"
#include "cli/content.h"
#include "cli/wording.h"

struct fault {
    char *shard;
    int64_t record;
    int64_t last_record; /* Later than record if the rows up to it have the same cause. */
    char *message;
    const char *cause; /* The message after its place, if it is of a row with no offset. */
};

/* Faults come in shuffled order, so they are kept and then sorted. */
struct findings {
    struct fault *faults;
    size_t count;
    size_t capacity;
    uint64_t reports; /* Before any were joined. */
    bool is_out_of_memory;
    uint64_t good_records;
    uint64_t shards;
};

/* The order does not matter: shuffling is what makes the pipeline read shards side by side. */
#define PRESETS                                                                                    \
    "on_error", "skip", "shuffle", "stream", "shuffle_buffer", "16MiB", "include_held_out", "true"

/* Asking JSON for a key has the whole record parsed, whether or not it has that key. */
#define ANY_KEY "feature", "__verify__:bytes,default=\"\",present=found"

/* One damaged page of a table may cost a million rows, which make a single fault. */
static const char *const table_presets[] = {PRESETS, "skip_limit", "1000000000", NULL};

static const char *const *const presets[] = {
    [TEXT_OTHER] = (const char *const[]){PRESETS, "skip_limit", "1000000", NULL},
    [TEXT_CSV] = (const char *const[]){PRESETS, "skip_limit", "1000000", "format", "csv", NULL},
    [TEXT_JSON_LINES] = (const char *const[]){PRESETS, "skip_limit", "1000000", ANY_KEY, NULL},
    /* With the feature line, an element need not be an object. */
    [TEXT_JSON_ARRAY] = (const char *const[]){PRESETS, "skip_limit", "1000000", ANY_KEY, "feature",
                                              "line:bytes", NULL},
};

enum { SAMPLED_RECORDS = 200 };

/* As unsigned, a fault with no record number comes last in its shard. */
static int compare_faults(const void *left, const void *right)
{
    const struct fault *a = left;
    const struct fault *b = right;
    int order = strcmp(a->shard, b->shard);
    if (order != 0 || a->record == b->record)
        return order;
    return (uint64_t)a->record < (uint64_t)b->record ? -1 : 1;
}

static bool continues(const struct fault *run, const struct fault *next)
{
    return run->cause && next->cause && next->record == run->last_record + 1 &&
           strcmp(run->shard, next->shard) == 0 && strcmp(run->cause, next->cause) == 0;
}

/* Sort the faults, and join consecutive rows that have one cause. */
static void collapse(struct findings *findings)
{
    if (findings->count == 0)
        return;
    qsort(findings->faults, findings->count, sizeof *findings->faults, compare_faults);
    struct fault *last = findings->faults;
    for (size_t i = 1; i < findings->count; i++) {
        struct fault next = findings->faults[i];
        if (continues(last, &next)) {
            last->last_record = next.last_record;
            free(next.shard);
            free(next.message);
        } else {
            *++last = next;
        }
    }
    findings->count = (size_t)(last + 1 - findings->faults);
}

static bool make_room(struct findings *findings)
{
    if (findings->count < findings->capacity)
        return true;
    collapse(findings);
    if (2 * findings->count < findings->capacity)
        return true;
    size_t capacity = 2 * findings->capacity + 16;
    struct fault *faults = reallocarray(findings->faults, capacity, sizeof *faults);
    if (faults) {
        findings->faults = faults;
        findings->capacity = capacity;
    }
    return faults != NULL;
}

static const char *cause_in(const char *message, const struct hr_error *error)
{
    if (error->record < 0 || error->offset >= 0)
        return NULL;
    char place[48];
    int size = snprintf(place, sizeof place, ": record %" PRId64 ": ", error->record);
    const char *found = strstr(message, place);
    return found ? found + size : NULL;
}

static void add_fault(void *context, const struct hr_error *error)
{
    struct findings *findings = context;
    struct fault fault = {.shard = strdup(error->shard),
                          .record = error->record,
                          .last_record = error->record,
                          .message = strdup(error->message)};
    if (!fault.shard || !fault.message || !make_room(findings)) {
        findings->is_out_of_memory = true;
        free(fault.shard);
        free(fault.message);
        return;
    }
    fault.cause = cause_in(fault.message, error);
    findings->faults[findings->count++] = fault;
    findings->reports++;
}

static void clear_findings(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->faults[i].shard);
        free(findings->faults[i].message);
    }
    free(findings->faults);
    *findings = (struct findings){0};
}

/*
 * In a key that mostly holds images, a value that does not even start like one is bad. A shard that
 * cannot be read is left for the run to report.
 */
static struct hr_report *sample_keys(const struct arguments *arguments, const char *only_shard)
{
    struct hr_options *options;
    struct hr_report *report = NULL;
    if (hr_options_create(&options, NULL) == HR_OK &&
        arguments_set_options(arguments, table_presets, only_shard, options, NULL) == HR_OK &&
        hr_inspect(options, SAMPLED_RECORDS, &report, NULL) != HR_OK)
        report = NULL;
    hr_options_destroy(options);
    return report;
}

/* As consumer_open(), with check_images after its presets. */
static int open_with_images(struct consumer *consumer, const struct arguments *arguments)
{
    struct hr_report *report = sample_keys(arguments, consumer->only_shard);
    size_t key_count = report ? report->feature_count : 0;
    const char *const *usual = consumer->presets;
    size_t count = 0;
    while (usual[count])
        count++;
    const char **all = calloc(count + 2 * (key_count + 1) + 1, sizeof *all);
    int status = all ? EXIT_DONE : fail_out_of_memory();
    if (all) {
        memcpy((void *)all, (const void *)usual, count * sizeof *all);
        all[count++] = "check_images";
        all[count++] = "*";
        for (size_t i = 0; i < key_count; i++) {
            if (report->features[i]->images <= report->features[i]->present / 2)
                continue;
            all[count++] = "check_images";
            all[count++] = report->features[i]->name;
        }
        consumer->presets = all;
        status = consumer_open(consumer, arguments);
        consumer->presets = usual;
    }
    free((void *)all);
    hr_report_destroy(report);
    return status;
}

/* Read until the consumer stops. It is closed afterwards, and its status and error say why. */
static int check(const struct arguments *arguments, struct consumer *consumer,
                 struct findings *findings)
{
    consumer->progress = progress_start("verifying");
    consumer->on_skipped = add_fault;
    consumer->context = findings;
    int status = argument_is_true(arguments, "images") ? open_with_images(consumer, arguments)
                                                       : consumer_open(consumer, arguments);
    while (status == EXIT_DONE && consumer_next(consumer))
        continue;
    struct hr_stats stats = consumer_stats(consumer);
    findings->good_records += stats.records;
    findings->shards += stats.shards;
    consumer_close(consumer);
    return status;
}

/* Some faults, such as a shard of another format, stop a pipeline and would hide the rest. */
static int check_one_by_one(const struct arguments *arguments, const struct consumer *failed,
                            struct findings *findings)
{
    const struct hr_error *first = &failed->error;
    struct hr_report *report;
    int status = arguments_inspect(arguments, 0, &report);
    for (size_t i = 0; status == EXIT_DONE && !interrupted() && i < report->shard_count; i++) {
        struct consumer consumer = {
            .presets = is_stored_in_columns(report->format) ? table_presets : failed->presets,
            .only_shard = report->shards[i]->path};
        uint64_t reports_before = findings->reports;
        status = check(arguments, &consumer, findings);
        findings->shards = i + 1;
        if (consumer_has_failed(&consumer)) {
            (void)snprintf(consumer.error.shard, sizeof consumer.error.shard, "%s",
                           consumer.only_shard);
            add_fault(findings, &consumer.error);
        }
        /* A shard may be sound by itself, and only unlike the others. */
        if (findings->reports == reports_before && strcmp(consumer.only_shard, first->shard) == 0)
            add_fault(findings, first);
    }
    hr_report_destroy(report);
    return status;
}

static void print_fault(const struct fault *fault)
{
    if (fault->last_record == fault->record) {
        printf("%s\n", fault->message);
        return;
    }
    print_escaped(fault->shard);
    printf(": records %" PRId64 " to %" PRId64 ": %s\n", fault->record, fault->last_record,
           fault->cause);
}

static int print_findings(struct findings *findings)
{
    if (findings->is_out_of_memory)
        return fail_out_of_memory();
    collapse(findings);
    uint64_t bad_shards = 0;
    for (size_t i = 0; i < findings->count; i++) {
        const struct fault *fault = &findings->faults[i];
        bad_shards += i == 0 || strcmp(fault->shard, fault[-1].shard) != 0;
        print_fault(fault);
    }
    struct short_text shards = format_count(findings->shards, "shard");
    if (interrupted())
        return fail(EXIT_FAILED, "interrupted before every record was checked");
    if (findings->count == 0) {
        printf("OK: %s in %s\n", format_count(findings->good_records, "record").text, shards.text);
        return EXIT_DONE;
    }
    /* A folder is one shard, but its faults name their own files. */
    struct short_text places = bad_shards > findings->shards ? format_count(bad_shards, "file")
                                                             : format_number(bad_shards);
    printf("FAILED: %s in %s of %s; %s\n", format_count(findings->count, "fault").text, places.text,
           shards.text, format_count(findings->good_records, "good record").text);
    return EXIT_FAILED;
}

static int verify(const struct arguments *arguments)
{
    struct findings findings = {0};
    struct consumer consumer = {.presets = presets[text_kind_of(arguments)]};
    catch_interrupts();
    int status = check(arguments, &consumer, &findings);
    if (status == EXIT_DONE && consumer_has_failed(&consumer)) {
        bool blames_a_shard = consumer.error.shard[0] != '\0' && consumer.status != HR_INVALID;
        clear_findings(&findings);
        status = blames_a_shard ? check_one_by_one(arguments, &consumer, &findings)
                                : fail_with(&consumer.error);
    }
    if (status == EXIT_DONE)
        status = print_findings(&findings);
    clear_findings(&findings);
    return status;
}

static const struct hr_option_info flags[] = {
    {.name = "images", .help = "Also decode every JPEG, PNG and WebP, whatever key holds it."},
    {0},
};

const struct command verify_command = {
    .name = "verify",
    .operands = "FILES...",
    .summary = "Check every checksum and name each damaged record",
    .description = "Read every record and check its framing and whatever checksums its format and "
                   "compression have. Of a table, every column is decoded. Each fault is one line, "
                   "with its shard, record, offset and cause; consecutive rows with one cause are "
                   "one fault. The last line gives the totals. The exit status is 1 if there was "
                   "any fault.",
    .example = "headrace verify 'train-*.tfrecord'",
    .flags = flags,
    .options = (const char *const[]){FORMAT_OPTIONS, "compression", "batch_size",
                                     "record_size_limit", "threads", "io_engine", "direct",
                                     "memory_limit", "remote_timeout", KEY_OPTIONS, NULL},
    .main = verify,
};
