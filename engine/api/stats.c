/* Adds up the threads' counters, and names the bottleneck. */
#include <math.h>

#include "base/clock.h"
#include "base/cpu.h"
#include "engine/run/pipeline.h"
#include "engine/source/totals.h"

/* With fewer places than this in a step's windows, sorted data is far from a uniform shuffle. */
#define STEP_PLACES_MIN 200

/* Each open row group holds a page of every column, so a table cannot afford as many.
 * This is half of what the default interleaves. */
#define STEP_ROW_GROUPS_MIN 8

#define POORLY "a window draws from few places, so sorted data is shuffled poorly; "

static const char *advise_shuffle(const struct hr_source *source)
{
    if (source->plan.shuffle == HR_SHUFFLE_BLOCKS)
        return POORLY "raise shuffle_buffer";
    if (hr_source_is_table(source))
        return source->plan.strands * source->plan.splits < source->plan.shard_count
                   ? POORLY "raise file_parallelism or shuffle_buffer"
                   : POORLY "raise shuffle_buffer, or write the table in smaller row groups";
    if (source->unseekable)
        return POORLY HR_CONVERT_ADVICE ", and use shuffle=auto";
    return source->plan.strands < source->plan.shard_count ? POORLY
               "use shuffle=auto, or raise file_parallelism"
                                                           : POORLY "use shuffle=auto";
}

/* False if one window holds a whole split, or blocks are single records: then nothing mixes better.
 */
static bool describe_blocks(struct hr_stats *stats, const struct hr_plan *plan)
{
    uint64_t records = hr_plan_epoch_records(plan);
    uint64_t part = hr_divide_up(records, plan->splits);
    uint64_t block_records =
        plan->blocks ? hr_divide_up(records, plan->blocks->count) : plan->sizes.block_records;
    stats->window_records = hr_min(plan->sizes.window_records, part);
    stats->window_places = hr_divide_up(stats->window_records, block_records);
    return stats->window_records < part && block_records > 1;
}

static bool describe_stream(struct hr_stats *stats, const struct hr_source_stream *stream)
{
    uint64_t windows = hr_counter_read(&stream->counted_windows);
    if (windows == 0)
        return false;
    stats->window_records = hr_counter_read(&stream->counted_rows) / windows;
    stats->window_places = (hr_counter_read(&stream->counted_origins) + windows / 2) / windows;
    const struct hr_plan *plan = &stream->source->plan;
    /* Splits that are cut by what a filter keeps can be a few records longer than their window. */
    uint64_t part = plan->splits > 1 ? hr_plan_epoch_records(plan) / plan->splits : UINT64_MAX;
    bool holds_nearly_all = stats->window_records >= part - part / 8;
    return hr_counter_read(&stream->partial_windows) > 0 && plan->shard_count > 0 &&
           !holds_nearly_all;
}

static void describe_shuffle(struct hr_stats *stats, const struct hr_source_stream *stream,
                             double share)
{
    const struct hr_plan *plan = &stream->source->plan;
    stats->window_records = stats->window_places = 0;
    stats->shuffle = hr_shuffle_name(plan->shuffle);
    if (plan->shuffle == HR_SHUFFLE_FULL)
        stats->window_records = stats->window_places = hr_plan_epoch_records(plan);
    bool could_mix_better = plan->shuffle == HR_SHUFFLE_BLOCKS ? describe_blocks(stats, plan)
                                                               : describe_stream(stats, stream);
    double places_min = hr_source_is_table(stream->source) ? STEP_ROW_GROUPS_MIN : STEP_PLACES_MIN;
    if (could_mix_better && (double)(stats->window_places * plan->splits) < places_min * share)
        stats->shuffle_warning = advise_shuffle(stream->source);
}

static void add_worker(struct hr_stats *stats, const struct hr_worker *worker)
{
    stats->reads += hr_counter_read(&worker->io.reads);
    stats->read_bytes += hr_counter_read(&worker->io.read_bytes);
    stats->direct_bytes += hr_counter_read(&worker->io.direct_bytes);
    stats->fetched_bytes += hr_counter_read(&worker->io.fetched_bytes);
    stats->cached_bytes += hr_counter_read(&worker->io.cached_bytes);
    stats->decompressed_bytes += hr_counter_read(&worker->io.decoded_bytes);
    stats->read_ns += hr_counter_read(&worker->io.read_ns);
    stats->storage_wait_ns += hr_counter_read(&worker->storage_wait_ns);
    stats->decompress_ns += hr_counter_read(&worker->io.decompress_ns);
    stats->check_ns += hr_counter_read(&worker->io.check_ns);
    stats->prepare_ns += hr_counter_read(&worker->io.prepare_ns);
    stats->build_ns += hr_counter_read(&worker->build_ns);
    /* A batch that is still being built has counted its images, but not yet itself. */
    stats->image_ns =
        hr_min(stats->image_ns + hr_builder_image_ns(worker->tools.builder), stats->build_ns);
    stats->backpressure_ns += hr_counter_read(&worker->backpressure_ns);
}

/* The least latency that this percentage of the reads do not pass; 0 if there are none. */
static uint64_t percentile_ns(const uint64_t *counts, uint64_t total, uint64_t percent)
{
    uint64_t wanted = hr_divide_up(total * percent, 100);
    size_t bucket = 0;
    for (uint64_t below = counts[0]; below < wanted;)
        below += counts[++bucket];
    return hr_latency_middle_ns(bucket);
}

static void describe_latency(struct hr_stats *stats, const struct hr_pipeline *pipeline)
{
    uint64_t counts[HR_LATENCY_BUCKETS] = {0};
    uint64_t total = 0;
    for (size_t i = 0; i < pipeline->worker_count; i++) {
        for (size_t bucket = 0; bucket < HR_LATENCY_BUCKETS; bucket++) {
            uint64_t count = hr_counter_read(&pipeline->workers[i].io.latency.seen[bucket]);
            counts[bucket] += count;
            total += count;
        }
    }
    stats->read_latency_ns_p50 = percentile_ns(counts, total, 50);
    stats->read_latency_ns_p99 = percentile_ns(counts, total, 99);
    stats->read_latency_ns_max = percentile_ns(counts, total, 100);
}

static const char *bottleneck(const struct hr_stats *stats)
{
    /* Consumers that hardly wait once the first batch is there set the pace themselves. */
    uint64_t running_ns = stats->elapsed_ns - hr_min(stats->elapsed_ns, stats->first_batch_ns);
    uint64_t waited_ns =
        stats->consumer_wait_ns - hr_min(stats->consumer_wait_ns, stats->first_batch_ns);
    /* A small job may be all prepared by its first batch, and then the rest comes at once. */
    bool has_run = stats->batches > 1 && running_ns > stats->first_batch_ns / 10;
    if (has_run && waited_ns < running_ns / 10)
        return "consumer";
    uint64_t storage_ns = stats->read_ns + stats->storage_wait_ns;
    uint64_t parsing_ns = stats->check_ns + stats->serial_ns + stats->build_ns;
    if (stats->prepare_ns > hr_max(stats->decompress_ns, hr_max(storage_ns, parsing_ns)))
        return "preparing records";
    if (stats->decompress_ns > hr_max(storage_ns, parsing_ns))
        return "decompression";
    if (storage_ns > parsing_ns)
        return "storage";
    return stats->image_ns > parsing_ns / 2 ? "decoding images" : "parsing";
}

/*
 * Tokens that fill no row are in no record, and so have no turn in the order. Each record that has
 * had its turn stands for an equal part of them, which is exact at the end of every epoch.
 */
static uint64_t share_left_over(struct hr_totals totals, uint64_t records)
{
    if (totals.records == 0)
        return totals.tokens_left_over;
    return (uint64_t)(((__uint128_t)totals.tokens_left_over * records + totals.records / 2) /
                      totals.records);
}

/* How many records a filter and a map have made of each stored one so far. */
static double yield_of(const struct hr_pipeline *pipeline, size_t source)
{
    const struct hr_assigner *assigner = &pipeline->dispatch.assigner;
    uint64_t places = 0;
    uint64_t records = 0;
    for (size_t split = 0; pipeline->layout.selects && split < assigner->stream_count; split++) {
        const struct hr_source_stream *stream =
            assigner->supply.streams[split * pipeline->sources.count + source];
        places += hr_counter_read(&stream->places_taken);
        records += hr_counter_read(&stream->records_taken);
    }
    return records && places ? (double)records / (double)places : 1;
}

static struct hr_source_stats describe_source(const struct hr_pipeline *pipeline, size_t number)
{
    const struct hr_source *source = &pipeline->sources.items[number];
    struct hr_account account = hr_ledger_read(&pipeline->consumers.ledger, number);
    struct hr_totals totals = hr_source_totals(source);
    double epoch_records =
        totals.are_complete ? (double)totals.records * yield_of(pipeline, number) : 0;
    return (struct hr_source_stats){
        .first_shard = source->shards.count ? source->shards.items->path : NULL,
        .records = account.taken.records,
        .tokens = account.taken.tokens,
        .tokens_truncated = account.taken.tokens_truncated,
        .tokens_left_out = account.dropped.tokens + account.dropped.tokens_truncated +
                           share_left_over(totals, account.taken.records + account.dropped.records),
        .epochs = epoch_records > 0 ? (double)account.taken.records / epoch_records : NAN,
    };
}

static void add_source(struct hr_stats *stats, struct hr_source_stats source)
{
    stats->records += source.records;
    stats->tokens += source.tokens;
    stats->tokens_truncated += source.tokens_truncated;
    stats->tokens_left_out += source.tokens_left_out;
}

void hr_pipeline_stats(const struct hr_pipeline *pipeline, struct hr_stats *stats)
{
    if (!pipeline || !stats)
        return;
    const struct hr_consumers *consumers = &pipeline->consumers;
    struct hr_memory_usage memory = hr_memory_usage(pipeline->shared->memory);
    uint64_t first_batch_at_ns = hr_counter_read(&consumers->first_batch_at_ns);
    uint64_t ended_at_ns = hr_counter_read(&consumers->ended_at_ns);
    struct hr_stats all = {
        .size = stats->size,
        .batches = hr_counter_read(&consumers->batches),
        .records_skipped = hr_counter_read(&pipeline->delivery.records_skipped),
        .records_dropped = hr_counter_read(&pipeline->delivery.records_dropped),
        .records_filtered = hr_counter_read(&pipeline->delivery.records_filtered),
        .epoch = hr_counter_read(&consumers->epoch),
        .shards = pipeline->sources.shard_count,
        .shard_bytes = pipeline->sources.shard_bytes,
        .memory_bytes_peak = memory.peak_bytes,
        .memory_limit_bytes = memory.limit_bytes,
        .threads = pipeline->worker_count,
        .elapsed_ns = (ended_at_ns ? ended_at_ns : hr_now_ns()) - pipeline->opened_at_ns,
        .first_batch_ns = first_batch_at_ns ? first_batch_at_ns - pipeline->opened_at_ns : 0,
        .consumer_wait_ns = hr_counter_read(&consumers->wait_ns),
        .serial_ns = hr_counter_read(&pipeline->dispatch.held_ns) +
                     hr_counter_read(&pipeline->delivery.held_ns),
        .io_engine = pipeline->reader_choice.name,
        .io_engine_reason = pipeline->reader_choice.reason,
        .instruction_set = hr_cpu_level_name(hr_cpu_level()),
        .rank = pipeline->layout.rank,
        .world_size = pipeline->layout.world_size,
        .splits = pipeline->layout.splits,
        .global_batch_size = pipeline->layout.global_batch_size,
    };
    /* Of several sources, the first that is shuffled poorly is described, or else the first of all.
     */
    for (size_t i = 0; i <= pipeline->sources.count && !all.shuffle_warning; i++) {
        size_t source = i % pipeline->sources.count;
        describe_shuffle(&all, pipeline->dispatch.assigner.supply.streams[source],
                         hr_sources_use(&pipeline->sources, &pipeline->layout, source).share);
    }
    for (size_t i = 0; i < pipeline->sources.count; i++)
        add_source(&all, describe_source(pipeline, i));
    for (size_t i = 0; i < pipeline->worker_count; i++)
        add_worker(&all, &pipeline->workers[i]);
    describe_latency(&all, pipeline);
    all.bottleneck = bottleneck(&all);
    memcpy(stats, &all, hr_min(stats->size, sizeof all));
}

bool hr_pipeline_source_stats(const struct hr_pipeline *pipeline, size_t source,
                              struct hr_source_stats *stats)
{
    if (!pipeline || !stats || source >= pipeline->sources.count)
        return false;
    struct hr_source_stats all = describe_source(pipeline, source);
    all.size = stats->size;
    memcpy(stats, &all, hr_min(stats->size, sizeof all));
    return true;
}

size_t hr_pipeline_read_latency(const struct hr_pipeline *pipeline,
                                struct hr_latency_bucket *buckets, size_t capacity)
{
    size_t count = buckets ? hr_min(capacity, HR_LATENCY_BUCKETS) : 0;
    for (size_t bucket = 0; bucket < count; bucket++)
        buckets[bucket] = (struct hr_latency_bucket){.ns = hr_latency_middle_ns(bucket)};
    for (size_t i = 0; pipeline && i < pipeline->worker_count; i++) {
        const struct hr_latency *latency = &pipeline->workers[i].io.latency;
        for (size_t bucket = 0; bucket < count; bucket++) {
            buckets[bucket].reads += hr_counter_read(&latency->seen[bucket]);
            buckets[bucket].reads_at_best += hr_counter_read(&latency->least[bucket]);
        }
    }
    return HR_LATENCY_BUCKETS;
}
