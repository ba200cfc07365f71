#include "perf/harness/result.h"

#include <math.h>
#include <string.h>

#include "cli/console.h"
#include "cli/summary.h"
#include "perf/harness/cores.h"
#include "perf/harness/data.h"
#include "perf/harness/mounts.h"
#include "perf/harness/series.h"
#include "perf/harness/warnings.h"

/* The pipeline's running totals, besides the times of its stages. */
static const char *const totals[] = {
    "records", "batches",    "records_skipped",    "records_dropped", "records_filtered",
    "reads",   "read_bytes", "decompressed_bytes", "direct_bytes"};

/* The harness's own figures. Over ranks, the first add up, and of the second the largest counts. */
static const char *const sums[] = {
    "rank_count",        "threads",      "cpu_user_ns", "cpu_system_ns", "resident_bytes_peak",
    "memory_bytes_peak", "device_bytes", "compute_ns",  "stepping_ns",
};
static const char *const maxima[] = {"elapsed_ns", "first_batch_ns", "batch_wait_ns_max", "loops"};

struct percentile {
    const char *name;
    double fraction;
};

/* Each histogram of reads, and the member that has its percentiles. */
static const struct {
    const char *histogram;
    const char *percentiles;
} latencies[] = {{"read_latency_histogram", "read_latency_ns"},
                 {"read_latency_at_best_histogram", "read_latency_at_best_ns"}};

json_t *result_start(const struct run *run)
{
    json_t *sweep = json_object();
    json_t *keys = json_object();
    for (size_t i = 0; i < run->job.entry_count; i++) {
        const struct entry *entry = &run->job.entries[i];
        const char *name = entry->key->name;
        if (entry->is_swept)
            set_text(sweep, entry->spelling, entry_shown(entry));
        if (!json_object_get(keys, name))
            json_object_set_new(
                keys, name, entry->key->repeatable ? json_array() : string_of(entry_shown(entry)));
        if (entry->key->repeatable)
            json_array_append_new(json_object_get(keys, name), string_of(entry_shown(entry)));
    }
    bool is_cold = !run->keys.pre_read && (run->keys.invalidate || run_is_direct(run));
    json_t *result =
        json_pack("{so so so so sb}", "name", string_of(run->name), "job", string_of(run->job.name),
                  "sweep", sweep, "keys", keys, "expects_storage", is_cold && data_is_local(run));
    set_flag(result, "expects_direct", run_is_direct(run) && data_is_local(run));
    json_object_set_new(result, "storage", json_deep_copy(run->mounts));
    if (run->keys.compute_time)
        set_real(result, "utilization_target", run->keys.utilization);
    return result;
}

static bool is_total(const struct counter *counter)
{
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        if (strcmp(totals[i], counter->name) == 0)
            return true;
    return counter->stage != NULL;
}

void result_add_stats(json_t *result, const struct hr_stats *stats, int sign)
{
    const struct counter *counter;
    for (size_t i = 0; (counter = counter_at(i)); i++)
        if (is_total(counter))
            add_count(result, counter->name, (uint64_t)sign * counter_value(stats, counter));
}

static void derive_waits(json_t *result)
{
    static const struct percentile wanted[] = {
        {"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p99.9", 0.999}};
    struct histogram histogram = {0};
    histogram_add_json(&histogram, json_object_get(result, "batch_wait_histogram"));
    uint64_t longest_ns = count_in(result, "batch_wait_ns_max");
    json_t *waits = json_object();
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        uint64_t ns = histogram_percentile(&histogram, wanted[i].fraction);
        set_count(waits, wanted[i].name, ns < longest_ns ? ns : longest_ns);
    }
    json_object_set_new(result, "batch_wait_ns", waits);
}

static json_t *percentiles_of_reads(const json_t *pairs)
{
    static const struct percentile wanted[] = {{"min", 0},       {"p10", 0.1},       {"p50", 0.5},
                                               {"p90", 0.9},     {"p95", 0.95},      {"p99", 0.99},
                                               {"p99.9", 0.999}, {"p99.99", 0.9999}, {"max", 1}};
    struct histogram histogram = {0};
    histogram_add_json(&histogram, pairs);
    json_t *figures = json_object();
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        set_count(figures, wanted[i].name, histogram_percentile(&histogram, wanted[i].fraction));
    set_count(figures, "mean", histogram_mean(&histogram));
    return figures;
}

static void derive_reads(json_t *result)
{
    for (size_t i = 0; i < COUNT_OF(latencies); i++) {
        const json_t *pairs = json_object_get(result, latencies[i].histogram);
        if (json_array_size(pairs) > 0)
            json_object_set_new(result, latencies[i].percentiles, percentiles_of_reads(pairs));
    }
    /* By Little's law. */
    const json_t *latency = json_object_get(result, "read_latency_ns");
    if (latency)
        set_real(result, "reads_in_flight",
                 number_in(result, "iops") * number_in(latency, "mean") / 1e9);
    if (json_object_get(result, "device_bytes"))
        set_real(result, "page_cache_share",
                 fmax(1 - number_in(result, "device_bytes") / number_in(result, "read_bytes"), 0));
}

void result_derive(json_t *result)
{
    double seconds = number_in(result, "elapsed_ns") / 1e9;
    double read_bytes = number_in(result, "read_bytes");
    set_real(result, "seconds", seconds);
    set_real(result, "records_per_s", number_in(result, "records") / seconds);
    set_real(result, "decompressed_bytes_per_s", number_in(result, "decompressed_bytes") / seconds);
    set_real(result, "read_bytes_per_s", read_bytes / seconds);
    set_real(result, "iops", number_in(result, "reads") / seconds);
    set_real(result, "request_bytes", read_bytes / number_in(result, "reads"));
    set_real(result, "cpu_seconds",
             (number_in(result, "cpu_user_ns") + number_in(result, "cpu_system_ns")) / 1e9);
    if (json_object_get(result, "utilization_target"))
        set_real(result, "utilization",
                 number_in(result, "compute_ns") / number_in(result, "stepping_ns"));
    derive_waits(result);
    derive_reads(result);
    cores_derive(result);
    json_object_set_new(result, "warnings", warnings_of(result));
}

static void merge_histogram(json_t *result, const json_t *other, const char *name)
{
    if (!json_object_get(other, name))
        return;
    struct histogram histogram = {0};
    histogram_add_json(&histogram, json_object_get(result, name));
    histogram_add_json(&histogram, json_object_get(other, name));
    json_object_set_new(result, name, histogram_to_json(&histogram));
}

static void merge_series(json_t *result, const json_t *other)
{
    merge_histogram(result, other, "batch_wait_histogram");
    for (size_t i = 0; i < COUNT_OF(latencies); i++)
        merge_histogram(result, other, latencies[i].histogram);
    struct timeline timeline = {0};
    timeline_add_json(&timeline, json_object_get(result, "timeline"));
    timeline_add_json(&timeline, json_object_get(other, "timeline"));
    json_object_set_new(result, "timeline", timeline_to_json(&timeline));
}

static double slowest_rate(const json_t *result)
{
    const json_t *ranks = json_object_get(result, "ranks");
    double rate = INFINITY;
    for (size_t i = 0; i < json_array_size(ranks); i++)
        rate = fmin(rate, number_in(json_array_get(ranks, i), "records_per_s"));
    return rate;
}

void result_merge(json_t *result, const json_t *other)
{
    bool are_both_accounted =
        json_object_get(result, "device_bytes") && json_object_get(other, "device_bytes");
    const struct counter *counter;
    for (size_t i = 0; (counter = counter_at(i)); i++)
        if (is_total(counter) && json_object_get(other, counter->name))
            add_count(result, counter->name, count_in(other, counter->name));
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        if (json_object_get(other, sums[i]))
            add_count(result, sums[i], count_in(other, sums[i]));
    /* What one host does not count would look like bytes from the page cache. */
    if (!are_both_accounted) {
        json_object_del(result, "device_bytes");
        json_object_del(result, "page_cache_share");
    }
    for (size_t i = 0; i < COUNT_OF(maxima); i++)
        if (count_in(other, maxima[i]) > count_in(result, maxima[i]))
            set_count(result, maxima[i], count_in(other, maxima[i]));
    /* Training goes at the pace of its slowest rank. */
    if (slowest_rate(other) < slowest_rate(result))
        set_text(result, "bottleneck", text_in(other, "bottleneck"));
    json_array_extend(json_object_get(result, "ranks"), json_object_get(other, "ranks"));
    mounts_merge(json_object_get(result, "storage"), json_object_get(other, "storage"));
    merge_series(result, other);
    result_derive(result);
}

/* The number of a rank that both results have; else NULL. */
static const json_t *shared_rank(const json_t *result, const json_t *other)
{
    const json_t *ranks = json_object_get(result, "ranks");
    const json_t *first =
        json_object_get(json_array_get(json_object_get(other, "ranks"), 0), "rank");
    for (size_t i = 0; i < json_array_size(ranks); i++)
        if (json_equal(json_object_get(json_array_get(ranks, i), "rank"), first))
            return first;
    return NULL;
}

int results_merge(json_t *results, const json_t *others, const char *source)
{
    for (size_t i = 0; i < json_array_size(results) || i < json_array_size(others); i++) {
        json_t *result = json_array_get(results, i);
        const json_t *other = json_array_get(others, i);
        if (!result || !other || strcmp(text_in(result, "name"), text_in(other, "name")) != 0)
            return fail(EXIT_FAILED,
                        "%s has [%s] where the others have [%s]; ranks must run the "
                        "same jobs",
                        source, text_in(other, "name"), text_in(result, "name"));
        const json_t *rank = shared_rank(result, other);
        if (rank)
            return fail(EXIT_FAILED, "%s: [%s] has rank %lld a second time", source,
                        text_in(other, "name"), (long long)json_integer_value(rank));
        result_merge(result, other);
    }
    return EXIT_DONE;
}
