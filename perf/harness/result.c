#include "perf/harness/result.h"

#include <math.h>
#include <string.h>

#include "cli/summary.h"
#include "perf/harness/data.h"
#include "perf/harness/keep.h"
#include "perf/harness/series.h"

/* The kernel's read-ahead blurs the count, so a small share proves nothing. */
#define CACHED_SHARE_TOLERATED 0.2

/* The pipeline's running totals, besides the times of its stages. */
static const char *const totals[] = {"records",           "batches", "records_skipped",
                                     "records_dropped",   "reads",   "read_bytes",
                                     "decompressed_bytes"};

/* The harness's own figures. Over ranks, the first add up, and of the second the largest counts. */
static const char *const sums[] = {
    "rank_count",        "threads",      "cpu_user_ns", "cpu_system_ns", "resident_bytes_peak",
    "memory_bytes_peak", "device_bytes", "compute_ns",  "stepping_ns",
};
static const char *const maxima[] = {"elapsed_ns", "first_batch_ns", "batch_wait_ns_max", "loops"};

double number_in(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

uint64_t count_in(const json_t *object, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(object, name));
}

uint64_t rounded_in(const json_t *object, const char *name)
{
    return (uint64_t)llround(number_in(object, name));
}

const char *text_in(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

void set_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name, json_integer((json_int_t)count));
}

void set_real(json_t *object, const char *name, double value)
{
    json_object_set_new(object, name, json_real(isfinite(value) ? value : 0));
}

/* JSON holds only UTF-8, and names of files need not be. */
static json_t *string_of(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *plain = keep_text("%s", text);
    for (char *letter = plain; *letter; letter++)
        if (*letter & 0x80)
            *letter = '?';
    return json_string(plain);
}

void set_text(json_t *object, const char *name, const char *text)
{
    json_object_set_new(object, name, string_of(text));
}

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
    if (data_is_local(run))
        set_count(result, "device_bytes", 0);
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

static void add_count(json_t *result, const char *name, uint64_t count)
{
    set_count(result, name, count_in(result, name) + count);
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
    static const struct {
        const char *name;
        double fraction;
    } percentiles[] = {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p99.9", 0.999}};
    struct histogram histogram = {0};
    histogram_add_json(&histogram, json_object_get(result, "batch_wait_histogram"));
    uint64_t longest_ns = count_in(result, "batch_wait_ns_max");
    json_t *waits = json_object();
    for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
        uint64_t ns = histogram_percentile(&histogram, percentiles[i].fraction);
        set_count(waits, percentiles[i].name, ns < longest_ns ? ns : longest_ns);
    }
    json_object_set_new(result, "batch_wait_ns", waits);
}

static void derive_warnings(json_t *result)
{
    json_t *warnings = json_array();
    double cached = number_in(result, "page_cache_share");
    if (json_is_true(json_object_get(result, "expects_storage")) && cached > CACHED_SHARE_TOLERATED)
        json_array_append_new(
            warnings,
            json_sprintf("%.0f%% of the bytes came from the page cache, so this does not measure "
                         "storage; use direct=1, loops rather than epochs, or more data than "
                         "memory, and no file system in memory",
                         100 * cached));
    if (count_in(result, "batches") == 0)
        json_array_append_new(warnings, json_string("no batch was delivered"));
    json_object_set_new(result, "warnings", warnings);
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
    if (json_object_get(result, "device_bytes"))
        set_real(result, "page_cache_share",
                 fmax(1 - number_in(result, "device_bytes") / read_bytes, 0));
    if (json_object_get(result, "utilization_target"))
        set_real(result, "utilization",
                 number_in(result, "compute_ns") / number_in(result, "stepping_ns"));
    derive_waits(result);
    derive_warnings(result);
}

static void merge_series(json_t *result, const json_t *other)
{
    struct histogram histogram = {0};
    histogram_add_json(&histogram, json_object_get(result, "batch_wait_histogram"));
    histogram_add_json(&histogram, json_object_get(other, "batch_wait_histogram"));
    json_object_set_new(result, "batch_wait_histogram", histogram_to_json(&histogram));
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
    const struct counter *counter;
    for (size_t i = 0; (counter = counter_at(i)); i++)
        if (is_total(counter))
            add_count(result, counter->name, count_in(other, counter->name));
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        if (json_object_get(other, sums[i]))
            add_count(result, sums[i], count_in(other, sums[i]));
    for (size_t i = 0; i < COUNT_OF(maxima); i++)
        if (count_in(other, maxima[i]) > count_in(result, maxima[i]))
            set_count(result, maxima[i], count_in(other, maxima[i]));
    /* Training goes at the pace of its slowest rank. */
    if (slowest_rate(other) < slowest_rate(result))
        set_text(result, "bottleneck", text_in(other, "bottleneck"));
    json_array_extend(json_object_get(result, "ranks"), json_object_get(other, "ranks"));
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
