#include "cli/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/json.h"
#include "cli/wording.h"

enum { COLUMNS_SHOWN_MAX = 8 };

#define COUNTER(field) #field, offsetof(struct hr_stats, field)

static const struct counter counters[] = {
    {COUNTER(records), NULL},
    {COUNTER(batches), NULL},
    {COUNTER(records_skipped), NULL},
    {COUNTER(records_dropped), NULL},
    {COUNTER(records_filtered), NULL},
    {COUNTER(tokens), NULL},
    {COUNTER(tokens_truncated), NULL},
    {COUNTER(tokens_left_out), NULL},
    {COUNTER(epoch), NULL},
    {COUNTER(shards), NULL},
    {COUNTER(shard_bytes), NULL},
    {COUNTER(reads), NULL},
    {COUNTER(read_bytes), NULL},
    {COUNTER(decompressed_bytes), NULL},
    {COUNTER(memory_bytes_peak), NULL},
    {COUNTER(memory_limit_bytes), NULL},
    {COUNTER(threads), NULL},
    {COUNTER(rank), NULL},
    {COUNTER(world_size), NULL},
    {COUNTER(splits), NULL},
    {COUNTER(global_batch_size), NULL},
    {COUNTER(window_records), NULL},
    {COUNTER(window_places), NULL},
    {COUNTER(elapsed_ns), NULL},
    {COUNTER(first_batch_ns), NULL},
    {COUNTER(read_ns), "reading"},
    {COUNTER(decompress_ns), "decompressing"},
    {COUNTER(check_ns), "finding records"},
    {COUNTER(prepare_ns), "preparing records"},
    {COUNTER(serial_ns), "assigning rows (serial)"},
    {COUNTER(build_ns), "building batches"},
    {COUNTER(storage_wait_ns), "waiting for storage"},
    {COUNTER(backpressure_ns), "waiting for the consumer"},
    {COUNTER(consumer_wait_ns), NULL},
    {COUNTER(image_ns), NULL},
    {COUNTER(direct_bytes), NULL},
    {COUNTER(fetched_bytes), NULL},
    {COUNTER(cached_bytes), NULL},
    {COUNTER(read_latency_ns_p50), NULL},
    {COUNTER(read_latency_ns_p99), NULL},
    {COUNTER(read_latency_ns_max), NULL},
};

static const struct {
    const char *bottleneck;
    const char *sentence;
} verdicts[] = {
    {"storage",
     "bound by reading: getting the bytes, from storage or the page cache, takes the most time"},
    {"decompression", "bound by decompression: more threads, or zstd, would speed it up"},
    {"preparing records",
     "bound by tokenizing, filtering or measuring records: more threads would speed it up"},
    {"parsing", "bound by parsing: more threads, or fewer features, would speed it up"},
    {"decoding images",
     "bound by decoding images: more threads, or smaller ones, would speed it up"},
    {"consumer", "bound by the consumer: batches are ready before they are asked for"},
};

const struct counter *counter_at(size_t index)
{
    return index < COUNT_OF(counters) ? &counters[index] : NULL;
}

uint64_t counter_value(const struct hr_stats *stats, const struct counter *counter)
{
    uint64_t value;
    memcpy(&value, (const char *)stats + counter->offset, sizeof value);
    return value;
}

static double per_second(const struct summary *summary, uint64_t amount)
{
    return summary->elapsed_ns ? (double)amount * 1e9 / (double)summary->elapsed_ns : 0;
}

static void print_column(const struct hr_column *column)
{
    print_escaped(column->name);
    printf(": %s", hr_type_name(column->type));
    if (column->ragged_rank > 0) {
        printf(", ragged");
        return;
    }
    for (uint32_t axis = 0; axis < column->values.rank; axis++)
        printf("%s%" PRId64, axis ? ", " : "[", column->values.shape[axis]);
    if (column->values.rank > 0)
        putchar(']');
}

static void print_columns(const struct summary *summary)
{
    for (size_t i = 0; i < summary->column_count; i++) {
        printf("%-13s", i == 0 ? "Columns" : "");
        if (i == COLUMNS_SHOWN_MAX) {
            printf("and %zu more\n", summary->column_count - i);
            break;
        }
        print_column(&summary->columns[i]);
        putchar('\n');
    }
}

static void print_order(const struct hr_stats *stats)
{
    if (stats->world_size > 1 || stats->splits > 1)
        printf("Rank         %" PRIu64 " of %" PRIu64 "; %s a step, from %s\n", stats->rank,
               stats->world_size, format_count(stats->global_batch_size, "row").text,
               format_count(stats->splits, "split").text);
    printf("Shuffle      %s", stats->shuffle);
    if (stats->window_records)
        printf(": a window holds %s from %s", format_count(stats->window_records, "record").text,
               format_count(stats->window_places, "place").text);
    putchar('\n');
    if (stats->shuffle_warning)
        printf("Warning      %s\n", stats->shuffle_warning);
}

static void print_tokens(uint64_t tokens, uint64_t truncated, uint64_t left_out)
{
    if (tokens || truncated || left_out)
        printf(", %s", format_count(tokens, "token").text);
    if (truncated)
        printf("; %s truncated", format_count(truncated, "token").text);
    if (left_out)
        printf("; %s left out", format_count(left_out, "token").text);
}

static void print_sources(const struct summary *summary)
{
    const struct hr_stats *stats = &summary->stats;
    struct hr_source_stats source = {.size = sizeof source};
    bool is_mix = hr_pipeline_source_stats(summary->pipeline, 1, &source);
    for (size_t i = 0; hr_pipeline_source_stats(summary->pipeline, i, &source); i++) {
        printf("%-13s", i > 0 ? "" : is_mix ? "Sources" : "Source");
        print_escaped(source.first_shard);
        printf(": ");
        if (!isnan(source.epochs))
            printf("%.3f epochs, ", source.epochs);
        printf("%s", format_count(source.records, "record").text);
        print_tokens(source.tokens, source.tokens_truncated, source.tokens_left_out);
        putchar('\n');
    }
    if (is_mix && stats->tokens) {
        printf("%-13sin all: %s", "", format_count(stats->records, "record").text);
        print_tokens(stats->tokens, stats->tokens_truncated, stats->tokens_left_out);
        putchar('\n');
    }
}

static void print_stages(const struct hr_stats *stats)
{
    uint64_t total_ns = 0;
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        total_ns += counters[i].stage ? counter_value(stats, &counters[i]) : 0;
    printf("\nTime, summed over %s (%s):\n", format_count(stats->threads, "thread").text,
           stats->instruction_set);
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        uint64_t ns = counter_value(stats, &counters[i]);
        if (counters[i].stage)
            printf("  %-26s%10s %4.0f%%\n", counters[i].stage, format_duration(ns).text,
                   total_ns ? 100 * (double)ns / (double)total_ns : 0);
    }
}

static void print_verdict(const char *bottleneck)
{
    for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
        if (strcmp(verdicts[i].bottleneck, bottleneck) == 0) {
            printf("\nThe run was %s.\n", verdicts[i].sentence);
            return;
        }
    }
    printf("\nThe run was bound by %s.\n", bottleneck);
}

void summary_print(const struct summary *summary)
{
    const struct hr_stats *stats = &summary->stats;
    printf("%s%s in %s, in %s: %s records/s\n\n", summary->interrupted ? "Interrupted after " : "",
           format_count(stats->records, "record").text, format_count(stats->batches, "batch").text,
           format_duration(summary->elapsed_ns).text,
           format_number((uint64_t)per_second(summary, stats->records)).text);
    print_columns(summary);
    print_sources(summary);
    print_order(stats);
    printf("Read         %s from %s, at %s/s", format_size(stats->read_bytes).text,
           format_count(stats->shards, "shard").text,
           format_size((uint64_t)per_second(summary, stats->read_bytes)).text);
    if (stats->decompress_ns)
        printf("; %s decompressed", format_size(stats->decompressed_bytes).text);
    if (stats->cached_bytes)
        printf("\nCache        gave %s; %s fetched", format_size(stats->cached_bytes).text,
               format_size(stats->fetched_bytes).text);
    if (stats->read_latency_ns_max)
        printf("\nLatency      of a read: p50 %s, p99 %s, longest %s",
               format_duration(stats->read_latency_ns_p50).text,
               format_duration(stats->read_latency_ns_p99).text,
               format_duration(stats->read_latency_ns_max).text);
    printf("\nI/O engine   %s (%s)\n", stats->io_engine, stats->io_engine_reason);
    printf("Memory       %s at the peak, of %s allowed\n",
           format_size(stats->memory_bytes_peak).text, format_size(stats->memory_limit_bytes).text);
    if (stats->batches)
        printf("First batch  after %s\n", format_duration(stats->first_batch_ns).text);
    if (stats->records_filtered)
        printf("Filtered     %s\n", format_count(stats->records_filtered, "record").text);
    if (stats->records_dropped)
        printf("Dropped      %s, too few for a batch\n",
               format_count(stats->records_dropped, "record").text);
    if (stats->records_skipped)
        printf("Skipped      %s\n", format_count(stats->records_skipped, "bad record").text);
    print_stages(stats);
    if (stats->batches)
        print_verdict(stats->bottleneck);
}

static void put_sources(struct json_group *object, const struct hr_pipeline *pipeline)
{
    json_key(object, "sources");
    struct json_group array = json_open_array();
    struct hr_source_stats source = {.size = sizeof source};
    for (size_t i = 0; hr_pipeline_source_stats(pipeline, i, &source); i++) {
        json_item(&array);
        struct json_group item = json_open_object();
        json_put_string(&item, "first_shard", source.first_shard);
        json_put_number(&item, "records", source.records);
        json_put_number(&item, "tokens", source.tokens);
        json_put_number(&item, "tokens_truncated", source.tokens_truncated);
        json_put_number(&item, "tokens_left_out", source.tokens_left_out);
        if (isnan(source.epochs))
            json_put_string(&item, "epochs", NULL);
        else
            json_put_real(&item, "epochs", source.epochs);
        json_close(&item);
    }
    json_close(&array);
}

void summary_print_json(const struct summary *summary)
{
    const struct hr_stats *stats = &summary->stats;
    struct json_group object = json_open_object();
    json_put_real(&object, "seconds", (double)summary->elapsed_ns / 1e9);
    json_put_real(&object, "records_per_s", per_second(summary, stats->records));
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        json_put_number(&object, counters[i].name, counter_value(stats, &counters[i]));
    put_sources(&object, summary->pipeline);
    json_put_string(&object, "shuffle", stats->shuffle);
    json_put_string(&object, "shuffle_warning", stats->shuffle_warning);
    json_put_string(&object, "bottleneck", stats->bottleneck);
    json_put_string(&object, "io_engine", stats->io_engine);
    json_put_string(&object, "io_engine_reason", stats->io_engine_reason);
    json_put_string(&object, "instruction_set", stats->instruction_set);
    json_put_bool(&object, "interrupted", summary->interrupted);
    json_close(&object);
    putchar('\n');
}

void summary_say_losses(const struct hr_stats *stats)
{
    if (stats->records_skipped)
        say("skipped %s", format_count(stats->records_skipped, "bad record").text);
    if (stats->records_dropped)
        say("dropped %s, too few for a batch", format_count(stats->records_dropped, "record").text);
}
