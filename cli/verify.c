#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/console.h"
#include "cli/consumer.h"
#include "cli/wording.h"

struct fault {
    char *shard;
    int64_t record;
    char *message;
};

/* Faults come in shuffled order, so they are kept and then sorted. */
struct findings {
    struct fault *faults;
    size_t count;
    size_t capacity;
    bool is_out_of_memory;
    uint64_t good_records;
    uint64_t shards;
};

/* The order does not matter: shuffling is what makes the pipeline read shards side by side. */
static const char *const presets[] = {
    "on_error",       "skip",  "skip_limit",       "1000000", "shuffle", "stream",
    "shuffle_buffer", "16MiB", "include_held_out", "true",    NULL};

static void add_fault(void *context, const struct hr_error *error)
{
    struct findings *findings = context;
    if (findings->count == findings->capacity) {
        size_t capacity = 2 * findings->capacity + 16;
        struct fault *faults = reallocarray(findings->faults, capacity, sizeof *faults);
        if (!faults) {
            findings->is_out_of_memory = true;
            return;
        }
        findings->faults = faults;
        findings->capacity = capacity;
    }
    struct fault fault = {strdup(error->shard), error->record, strdup(error->message)};
    findings->is_out_of_memory |= !fault.shard || !fault.message;
    findings->faults[findings->count++] = fault;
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

/* Read until the consumer stops. It is closed afterwards, and its status and error say why. */
static int check(const struct arguments *arguments, struct consumer *consumer,
                 struct findings *findings)
{
    consumer->presets = presets;
    consumer->progress = progress_start("verifying");
    consumer->on_skipped = add_fault;
    consumer->context = findings;
    int status = consumer_open(consumer, arguments);
    while (status == EXIT_DONE && consumer_next(consumer))
        continue;
    struct hr_stats stats = consumer_stats(consumer);
    findings->good_records += stats.records;
    findings->shards += stats.shards;
    consumer_close(consumer);
    return status;
}

/* Some faults, such as a shard of another format, stop a pipeline and would hide the rest. */
static int check_one_by_one(const struct arguments *arguments, const struct hr_error *first,
                            struct findings *findings)
{
    struct hr_report *report;
    int status = arguments_inspect(arguments, 0, &report);
    for (size_t i = 0; status == EXIT_DONE && !interrupted() && i < report->shard_count; i++) {
        struct consumer consumer = {.only_shard = report->shards[i]->path};
        size_t count_before = findings->count;
        status = check(arguments, &consumer, findings);
        findings->shards = i + 1;
        if (consumer_has_failed(&consumer)) {
            (void)snprintf(consumer.error.shard, sizeof consumer.error.shard, "%s",
                           consumer.only_shard);
            add_fault(findings, &consumer.error);
        }
        /* A shard may be sound by itself, and only unlike the others. */
        if (findings->count == count_before && strcmp(consumer.only_shard, first->shard) == 0)
            add_fault(findings, first);
    }
    hr_report_destroy(report);
    return status;
}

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

static int print_findings(struct findings *findings)
{
    if (findings->is_out_of_memory)
        return fail_out_of_memory();
    if (findings->count > 0)
        qsort(findings->faults, findings->count, sizeof *findings->faults, compare_faults);
    uint64_t bad_shards = 0;
    for (size_t i = 0; i < findings->count; i++) {
        const struct fault *fault = &findings->faults[i];
        bad_shards += i == 0 || strcmp(fault->shard, fault[-1].shard) != 0;
        printf("%s\n", fault->message);
    }
    struct short_text shards = format_count(findings->shards, "shard");
    if (interrupted())
        return fail(EXIT_FAILED, "interrupted before every record was checked");
    if (findings->count == 0) {
        printf("OK: %s in %s\n", format_count(findings->good_records, "record").text, shards.text);
        return EXIT_DONE;
    }
    printf("FAILED: %s in %s of %s; %s\n", format_count(findings->count, "fault").text,
           format_number(bad_shards).text, shards.text,
           format_count(findings->good_records, "good record").text);
    return EXIT_FAILED;
}

static int verify(const struct arguments *arguments)
{
    struct findings findings = {0};
    struct consumer consumer = {0};
    catch_interrupts();
    int status = check(arguments, &consumer, &findings);
    if (status == EXIT_DONE && consumer_has_failed(&consumer)) {
        bool blames_a_shard = consumer.error.shard[0] != '\0' && consumer.status != HR_INVALID;
        clear_findings(&findings);
        status = blames_a_shard ? check_one_by_one(arguments, &consumer.error, &findings)
                                : fail_with(&consumer.error);
    }
    if (status == EXIT_DONE)
        status = print_findings(&findings);
    clear_findings(&findings);
    return status;
}

const struct command verify_command = {
    .name = "verify",
    .operands = "FILES...",
    .summary = "Check every checksum and name each damaged record",
    .description = "Read every record and check its framing and whatever checksums its format and "
                   "compression have. Each fault is one line, with its "
                   "shard, record, offset and cause, and the last line gives the totals. The exit "
                   "status is 1 if there was any fault.",
    .example = "headrace verify 'train-*.tfrecord'",
    .options = (const char *const[]){FORMAT_OPTIONS, "compression", "batch_size",
                                     "record_size_limit", "threads", "io_engine", "direct",
                                     "memory_limit", "remote_timeout", NULL},
    .main = verify,
};
