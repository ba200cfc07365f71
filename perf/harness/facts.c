#include "perf/harness/facts.h"

#include <math.h>
#include <string.h>

#include "cli/summary.h"
#include "cli/wording.h"
#include "perf/harness/keep.h"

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

static const char *storage_text(const json_t *result)
{
    const char *text = keep_text("%s/s, %s in all; %s IOPS of %s", SIZE("read_bytes_per_s"),
                                 SIZE("read_bytes"), NUMBER("iops"), SIZE("request_bytes"));
    if (!json_object_get(result, "page_cache_share"))
        return text;
    return keep_text("%s; %.0f%% from the page cache", text,
                     100 * number_in(result, "page_cache_share"));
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
        {"Storage", storage_text(result)},
        {"CPU", keep_text("%.2f s, or %.2f cores; %.2f s of it in the kernel",
                          number_in(result, "cpu_seconds"),
                          seconds > 0 ? number_in(result, "cpu_seconds") / seconds : 0,
                          number_in(result, "cpu_system_ns") / 1e9)},
        {"Peak memory", keep_text("%s resident; %s for records and batches",
                                  SIZE("resident_bytes_peak"), SIZE("memory_bytes_peak"))},
        {"First batch", count_in(result, "first_batch_ns")
                            ? keep_text("after %s", TIME(result, "first_batch_ns"))
                            : ""},
        {"Batch wait", waits_text(result)},
        {"Stages", stages_text(result)},
        {"Bound by", text_in(result, "bottleneck")},
        {"Accelerators", accelerators_text(result)},
    };
    struct fact *facts = keep(sizeof all + sizeof *all);
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (*all[i].text)
            facts[count++] = all[i];
    return facts;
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
    printf("%12s %13s %10s %7s  %s\n", "Records/s", "Storage", "p99 wait", "CPU s", "Run");
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        printf("%12s %11s/s %10s %7.2f  ", NUMBER("records_per_s"), SIZE("read_bytes_per_s"),
               TIME(json_object_get(result, "batch_wait_ns"), "p99"),
               number_in(result, "cpu_seconds"));
        print_escaped(text_in(result, "name"));
        printf("%s%s\n", *comparison_text(result) ? ": " : "", comparison_text(result));
    }
}
