#include "perf/harness/facts.h"

#include <math.h>
#include <string.h>

#include "cli/summary.h"
#include "cli/wording.h"
#include "perf/harness/keep.h"
#include "perf/harness/warnings.h"

#define LATE_SHARE_SHOWN 0.05

enum { DEVICES_SHOWN_MAX = 4 };

#define NUMBER(name) format_number(rounded_in(result, name)).text
#define SIZE(name) format_size(rounded_in(result, name)).text
#define COUNT(name, noun) format_count(count_in(result, name), noun).text
#define TIME(object, name) format_duration(count_in(object, name)).text

static const char *ranks_text(const json_t *result)
{
    const json_t *ranks = json_object_get(result, "ranks");
    if (json_array_size(ranks) < 2)
        return "";
    double slowest = INFINITY, fastest = 0, first_ns = INFINITY, last_ns = 0;
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        const json_t *rank = json_array_get(ranks, i);
        slowest = fmin(slowest, number_in(rank, "records_per_s"));
        fastest = fmax(fastest, number_in(rank, "records_per_s"));
        first_ns = fmin(first_ns, number_in(rank, "started_at_ns"));
        last_ns = fmax(last_ns, number_in(rank, "started_at_ns"));
    }
    return keep_text("%s to %s records/s each; started within %s",
                     format_number((uint64_t)llround(slowest)).text,
                     format_number((uint64_t)llround(fastest)).text,
                     format_duration((uint64_t)llround(last_ns - first_ns)).text);
}

static const char *reads_text(const json_t *result)
{
    const char *text = keep_text("%s/s, %s in all; %s IOPS of %s", SIZE("read_bytes_per_s"),
                                 SIZE("read_bytes"), NUMBER("iops"), SIZE("request_bytes"));
    if (!json_object_get(result, "reads_in_flight"))
        return text;
    return keep_text("%s; %.1f in flight", text, number_in(result, "reads_in_flight"));
}

double storage_bytes_per_s(const json_t *result)
{
    return number_in(result, "device_bytes") / fmax(number_in(result, "seconds"), 1e-9);
}

static const char *storage_text(const json_t *result)
{
    if (json_object_get(result, "page_cache_share"))
        return keep_text("%s/s; %.0f%% of the bytes read came from the page cache",
                         format_size((uint64_t)storage_bytes_per_s(result)).text,
                         100 * number_in(result, "page_cache_share"));
    const json_t *rows = json_object_get(result, "storage");
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (json_is_false(json_object_get(json_array_get(rows, i), "is_accounted")))
            return "unknown, since the file system does not tell what came from the page cache";
    return "";
}

const char *cached_text(const json_t *result)
{
    return json_object_get(result, "page_cache_share")
               ? keep_text("%.0f%%", 100 * number_in(result, "page_cache_share"))
               : "-";
}

const char *latency_text(const json_t *result, const char *percentile)
{
    const json_t *latency = json_object_get(result, "read_latency_ns");
    return latency ? keep_text("%s", TIME(latency, percentile)) : "-";
}

static const char *percentiles_text(const json_t *times)
{
    if (!times)
        return "";
    return keep_text("mean %s, p50 %s, p90 %s, p99 %s, p99.9 %s, longest %s", TIME(times, "mean"),
                     TIME(times, "p50"), TIME(times, "p90"), TIME(times, "p99"),
                     TIME(times, "p99.9"), TIME(times, "max"));
}

/* Only where busy threads saw enough reads end late for it to matter. */
static const char *at_best_text(const json_t *result)
{
    const json_t *at_best = json_object_get(result, "read_latency_at_best_ns");
    double seen_ns = number_in(json_object_get(result, "read_latency_ns"), "mean");
    if (number_in(at_best, "mean") >= (1 - LATE_SHARE_SHOWN) * seen_ns)
        return "";
    return percentiles_text(at_best);
}

static const char *other_work_text(const json_t *result)
{
    if (!json_object_get(result, "other_work_share"))
        return "";
    return keep_text(
        "%.0f%% of the CPUs' time went to other processes%s, %.0f%% to the hypervisor, "
        "%.0f%% to throttling",
        100 * number_in(result, "other_work_share"),
        count_in(result, "jobs_beside") ? " and jobs" : "", 100 * number_in(result, "steal_share"),
        100 * number_in(result, "throttled_share"));
}

const char *bottleneck_text(const json_t *result)
{
    const char *bottleneck = text_in(result, "bottleneck");
    bool is_cached = number_in(result, "page_cache_share") > 1 - CACHED_SHARE_TOLERATED;
    return is_cached && strcmp(bottleneck, "storage") == 0 ? "the page cache" : bottleneck;
}

static const char *waits_text(const json_t *result)
{
    const json_t *waits = json_object_get(result, "batch_wait_ns");
    if (json_array_size(json_object_get(result, "batch_wait_histogram")) == 0)
        return "";
    return keep_text("p50 %s, p90 %s, p99 %s, p99.9 %s, longest %s", TIME(waits, "p50"),
                     TIME(waits, "p90"), TIME(waits, "p99"), TIME(waits, "p99.9"),
                     TIME(result, "batch_wait_ns_max"));
}

double stages_ns(const json_t *result)
{
    double ns = 0;
    const struct counter *counter;
    for (size_t i = 0; (counter = counter_at(i)); i++)
        ns += counter->stage ? number_in(result, counter->name) : 0;
    return ns;
}

static const char *stages_text(const json_t *result)
{
    const char *text = "";
    const struct counter *counter;
    for (size_t i = 0; (counter = counter_at(i)); i++) {
        double percent = 100 * number_in(result, counter->name) / stages_ns(result);
        if (counter->stage && percent >= 0.5)
            text = keep_text("%s%s%s %.0f%%", text, *text ? ", " : "", counter->stage, percent);
    }
    return text;
}

static const char *accelerators_text(const json_t *result)
{
    if (!json_object_get(result, "utilization"))
        return "";
    double busy = 100 * number_in(result, "utilization");
    double target = 100 * number_in(result, "utilization_target");
    const char *text = keep_text("%s simulated, %.1f%% busy, which %s %g%%", NUMBER("rank_count"),
                                 busy, busy >= target ? "reaches" : "is below", target);
    if (!json_object_get(result, "trials") || count_in(result, "accelerators_max") == 0)
        return text;
    bool is_exact = json_is_true(json_object_get(result, "accelerators_max_is_exact"));
    return keep_text("%s; %s", text, is_exact ? "that is the most that do" : "more were not tried");
}

static const char *losses_text(const json_t *result)
{
    if (count_in(result, "records_skipped") == 0)
        return "";
    return keep_text("%s", COUNT("records_skipped", "bad record"));
}

const char *comparison_text(const json_t *result)
{
    const json_t *comparison = json_object_get(result, "comparison");
    if (!comparison)
        return "";
    bool is_rate = strcmp(text_in(comparison, "figure"), "records_per_s") == 0;
    return keep_text("%+.1f%% from %s %s", 100 * number_in(comparison, "change"),
                     format_number(rounded_in(comparison, "earlier")).text,
                     is_rate ? "records/s" : "accelerators");
}

static const char *data_text(const json_t *row)
{
    return keep_text("%s in %s on %s", format_size(count_in(row, "shard_bytes")).text,
                     format_count(count_in(row, "shards"), "shard").text, text_in(row, "mount"));
}

static const char *mount_text(const json_t *row)
{
    return keep_text("%s on %s, %s (%s)", text_in(row, "source"), text_in(row, "mount"),
                     text_in(row, "file_system"), text_in(row, "options"));
}

static const char *device_text(const json_t *row)
{
    const char *model = text_in(row, "model");
    return keep_text("%s%s%s, scheduler %s, read-ahead %s", text_in(row, "device"),
                     *model ? ", " : "", model, text_in(row, "scheduler"),
                     format_size(count_in(row, "read_ahead_bytes")).text);
}

static const char *activity_text(const json_t *row)
{
    const json_t *activity = json_object_get(row, "activity");
    double seconds = number_in(activity, "elapsed_ns") / 1e9;
    uint64_t reads = count_in(activity, "reads");
    return keep_text("%s of %s, all processes: %s IOPS of %s, mean %s; %s/s written; %.0f%% busy",
                     text_in(row, "device"), text_in(row, "host"),
                     format_number((uint64_t)((double)reads / seconds)).text,
                     format_size(count_in(activity, "read_bytes") / reads).text,
                     format_duration(count_in(activity, "read_ns") / reads).text,
                     format_size((uint64_t)(number_in(activity, "write_bytes") / seconds)).text,
                     fmin(number_in(activity, "busy_ns") / 1e7 / seconds, 100));
}

struct facts {
    struct fact *items;
    size_t count;
};

static void add_fact(struct facts *facts, const char *label, const char *text)
{
    facts->items = keep_growing(facts->items, facts->count, sizeof *facts->items);
    facts->items[facts->count++] = (struct fact){label, text};
}

/* The hosts of a cluster mostly have the same mounts and devices, which are then told once. */
static void add_new_fact(struct facts *facts, const char *label, const char *text)
{
    for (size_t i = 0; i < facts->count; i++)
        if (strcmp(facts->items[i].text, text) == 0)
            return;
    add_fact(facts, label, text);
}

static void add_mounts(struct facts *facts, const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (json_object_get(row, "source"))
            add_new_fact(facts, "Mount", mount_text(row));
        else
            add_new_fact(facts, "Server", text_in(row, "mount"));
        if (json_object_get(row, "device"))
            add_new_fact(facts, "Device", device_text(row));
    }
}

static void add_activity(struct facts *facts, const json_t *rows)
{
    for (size_t i = 0, shown = 0; i < json_array_size(rows) && shown < DEVICES_SHOWN_MAX; i++) {
        const json_t *row = json_array_get(rows, i);
        const json_t *activity = json_object_get(row, "activity");
        if (!count_in(activity, "reads") || !count_in(activity, "elapsed_ns"))
            continue;
        add_fact(facts, "Device load", activity_text(row));
        shown++;
    }
}

const struct fact *facts_of_mounts(const json_t *results)
{
    struct facts facts = {0};
    for (size_t i = 0; i < json_array_size(results); i++)
        add_mounts(&facts, json_object_get(json_array_get(results, i), "storage"));
    add_fact(&facts, NULL, NULL);
    return facts.items;
}

const struct fact *facts_of(const json_t *result)
{
    double seconds = number_in(result, "seconds");
    const struct fact all[] = {
        {"Ran", keep_text("%s, %s (%s), %s, shuffle %s, %s", COUNT("rank_count", "rank"),
                          COUNT("threads", "thread"), text_in(result, "instruction_set"),
                          text_in(result, "io_engine"), text_in(result, "shuffle"),
                          COUNT("loops", "loop"))},
        {"Records", keep_text("%s/s; %s in %s, in %s", NUMBER("records_per_s"), NUMBER("records"),
                              COUNT("batches", "batch"), TIME(result, "elapsed_ns"))},
        {"Ranks", ranks_text(result)},
        {"Skipped", losses_text(result)},
        {"Decompressed", keep_text("%s/s", SIZE("decompressed_bytes_per_s"))},
        {"Reads", reads_text(result)},
        {"From storage", storage_text(result)},
        {"Read latency", percentiles_text(json_object_get(result, "read_latency_ns"))},
        {"At best", at_best_text(result)},
        {"CPU", keep_text("%.2f s, or %.2f cores; %.2f s of it in the kernel",
                          number_in(result, "cpu_seconds"),
                          seconds > 0 ? number_in(result, "cpu_seconds") / seconds : 0,
                          number_in(result, "cpu_system_ns") / 1e9)},
        {"Other work", other_work_text(result)},
        {"Peak memory", keep_text("%s resident; %s for records and batches",
                                  SIZE("resident_bytes_peak"), SIZE("memory_bytes_peak"))},
        {"First batch", count_in(result, "first_batch_ns")
                            ? keep_text("after %s", TIME(result, "first_batch_ns"))
                            : ""},
        {"Batch wait", waits_text(result)},
        {"Stages", stages_text(result)},
        {"Bound by", bottleneck_text(result)},
        {"Accelerators", accelerators_text(result)},
    };
    struct facts facts = {0};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (*all[i].text)
            add_fact(&facts, all[i].label, all[i].text);
    const json_t *rows = json_object_get(result, "storage");
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_new_fact(&facts, "Data", data_text(json_array_get(rows, i)));
    add_mounts(&facts, rows);
    add_activity(&facts, rows);
    add_fact(&facts, NULL, NULL);
    return facts.items;
}

void facts_print(const json_t *result)
{
    const char *description = text_in(json_object_get(result, "keys"), "description");
    putchar('[');
    print_escaped(text_in(result, "name"));
    printf("]%s", *description ? " " : "");
    print_escaped(description);
    putchar('\n');
    for (const struct fact *fact = facts_of(result); fact->label; fact++) {
        printf("  %-14s", fact->label);
        print_escaped(fact->text);
        putchar('\n');
    }
    putchar('\n');
}

void facts_print_table(const json_t *results)
{
    bool is_compared = false;
    for (size_t i = 0; i < json_array_size(results); i++)
        is_compared |= *comparison_text(json_array_get(results, i)) != '\0';
    if (json_array_size(results) < 2 && !is_compared)
        return;
    printf("%12s %12s %6s %9s %9s %9s %9s %6s  %s\n", "Records/s", "Read", "Cached", "IOPS",
           "p50 read", "p99 read", "p99 wait", "CPU s", "Run");
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        printf("%12s %10s/s %6s %9s %9s %9s %9s %6.2f  ", NUMBER("records_per_s"),
               SIZE("read_bytes_per_s"), cached_text(result), NUMBER("iops"),
               latency_text(result, "p50"), latency_text(result, "p99"),
               TIME(json_object_get(result, "batch_wait_ns"), "p99"),
               number_in(result, "cpu_seconds"));
        print_escaped(text_in(result, "name"));
        printf("%s%s\n", *comparison_text(result) ? ": " : "", comparison_text(result));
    }
}
