/* Adds up the threads' counters, and names the bottleneck. */
#include "base/clock.h"
#include "base/cpu.h"
#include "engine/worker.h"

static void add_worker(struct hr_stats *stats, const struct hr_worker *worker)
{
    stats->reads += hr_counter_read(&worker->io.reads);
    stats->read_bytes += hr_counter_read(&worker->io.read_bytes);
    stats->decoded_bytes += hr_counter_read(&worker->io.decoded_bytes);
    stats->read_ns += hr_counter_read(&worker->io.read_ns);
    stats->storage_wait_ns += hr_counter_read(&worker->storage_wait_ns);
    stats->decompress_ns += hr_counter_read(&worker->io.decompress_ns);
    stats->check_ns += hr_counter_read(&worker->io.check_ns);
    stats->shuffle_ns += hr_counter_read(&worker->dispatch_ns);
    stats->build_ns += hr_counter_read(&worker->build_ns);
    stats->backpressure_ns += hr_counter_read(&worker->backpressure_ns);
}

static const char *bottleneck(const struct hr_stats *stats)
{
    /* Consumers that hardly wait once the first batch is there set the pace themselves. */
    uint64_t running_ns = stats->elapsed_ns - hr_min(stats->elapsed_ns, stats->first_batch_ns);
    uint64_t waited_ns =
        stats->consumer_wait_ns - hr_min(stats->consumer_wait_ns, stats->first_batch_ns);
    if (stats->batches > 1 && waited_ns < running_ns / 10)
        return "consumer";
    uint64_t storage_ns = stats->read_ns + stats->storage_wait_ns;
    uint64_t parsing_ns = stats->check_ns + stats->shuffle_ns + stats->build_ns;
    if (stats->decompress_ns > hr_max(storage_ns, parsing_ns))
        return "decompression";
    return storage_ns > parsing_ns ? "storage" : "parsing";
}

void hr_pipeline_stats(const struct hr_pipeline *pipeline, struct hr_stats *stats)
{
    if (!pipeline || !stats)
        return;
    const struct hr_consumers *consumers = &pipeline->consumers;
    struct hr_memory_usage memory = hr_memory_usage(pipeline->estate->memory);
    uint64_t first_batch_at_ns = hr_counter_read(&consumers->first_batch_at_ns);
    uint64_t ended_at_ns = hr_counter_read(&consumers->ended_at_ns);
    struct hr_stats all = {
        .size = stats->size,
        .batches = hr_counter_read(&consumers->batches),
        .records = hr_counter_read(&consumers->records),
        .records_skipped = hr_counter_read(&pipeline->delivery.records_skipped),
        .records_dropped = hr_counter_read(&pipeline->delivery.records_dropped),
        .epoch = hr_counter_read(&consumers->epoch),
        .shards = pipeline->source.shards.count,
        .shard_bytes = pipeline->source.shard_bytes,
        .memory_bytes_peak = memory.peak_bytes,
        .memory_limit_bytes = memory.limit_bytes,
        .threads = pipeline->worker_count,
        .elapsed_ns = (ended_at_ns ? ended_at_ns : hr_now_ns()) - pipeline->opened_at_ns,
        .first_batch_ns = first_batch_at_ns ? first_batch_at_ns - pipeline->opened_at_ns : 0,
        .consumer_wait_ns = hr_counter_read(&consumers->wait_ns),
        .io_engine = pipeline->reader_choice.name,
        .io_engine_reason = pipeline->reader_choice.reason,
        .instruction_set = hr_cpu_level_name(hr_cpu_level()),
    };
    for (size_t i = 0; i < pipeline->worker_count; i++)
        add_worker(&all, &pipeline->workers[i]);
    all.bottleneck = bottleneck(&all);
    memcpy(stats, &all, hr_min(stats->size, sizeof all));
}
