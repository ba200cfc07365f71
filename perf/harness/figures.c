#include "perf/harness/figures.h"

#include <math.h>
#include <string.h>

#include "cli/summary.h"
#include "perf/harness/facts.h"
#include "perf/harness/keep.h"
#include "perf/harness/plot.h"
#include "perf/harness/series.h"
#include "perf/harness/warnings.h"

#define MIB 1048576.0
#define ALL_CACHED_SHARE 0.99
#define SHORT_INTERVAL_S 0.1

enum { POINTS_PER_NINE = 16 };

/* A result's place in its sweep, such as "bs=64k iodepth=8", without one key if that is given. */
static const char *point_name(const json_t *result, const char *left_out)
{
    const char *name = "";
    const char *key;
    json_t *value;
    json_t *sweep = json_object_get(result, "sweep");
    json_object_foreach(sweep, key, value)
    {
        if (!left_out || strcmp(key, left_out) != 0)
            name = keep_text("%s%s%s=%s", name, *name ? " " : "", key, text_in(sweep, key));
    }
    return *name ? name : text_in(result, "job");
}

static double tick_for(struct plot *plot, const char *label)
{
    size_t at = 0;
    while (at < plot->tick_count && strcmp(plot->ticks[at].label, label) != 0)
        at++;
    if (at == plot->tick_count)
        plot_add_tick(plot, (double)at, label);
    return (double)at;
}

/* Such as "8", "64k" or "1.5ms". */
static bool is_quantity(const char *value)
{
    size_t digits = strspn(value, "0123456789.");
    const char *unit = value + digits;
    return digits > 0 && strlen(unit) <= strlen("KiB") && !strpbrk(unit, "0123456789/");
}

/* A line suggests the values between its points. Names have none, and nor do seeds, or 0 and 1. */
static bool has_categories(const struct plot *plot)
{
    for (size_t i = 0; i < plot->tick_count; i++)
        if (!is_quantity(plot->ticks[i].label))
            return true;
    return plot->tick_count < 3 || strstr(plot->x_title, "seed");
}

/* One figure of a result; NAN if the result does not have it. */
typedef double figure_function(const json_t *result);

static double figure_in(const json_t *object, const char *name)
{
    return json_object_get(object, name) ? number_in(object, name) : NAN;
}

static double records_per_s(const json_t *result)
{
    return figure_in(result, "records_per_s");
}

static double read_mib_per_s(const json_t *result)
{
    return figure_in(result, "read_bytes_per_s") / MIB;
}

static double storage_mib_per_s(const json_t *result)
{
    return json_object_get(result, "device_bytes") ? storage_bytes_per_s(result) / MIB : NAN;
}

static double iops(const json_t *result)
{
    return figure_in(result, "iops");
}

static double median_read_ns(const json_t *result)
{
    return figure_in(json_object_get(result, "read_latency_ns"), "p50");
}

static double tail_read_ns(const json_t *result)
{
    return figure_in(json_object_get(result, "read_latency_ns"), "p99");
}

static double accelerators_max(const json_t *result)
{
    return figure_in(result, "accelerators_max");
}

static double busy_percent(const json_t *result)
{
    return 100 * figure_in(result, "utilization");
}

/* The last swept key runs along the x axis, and each combination of the others has a colour. */
static void write_sweep(FILE *page, const json_t *results, struct plot plot,
                        figure_function *figure)
{
    const char *key;
    json_t *value;
    json_object_foreach(json_object_get(json_array_get(results, 0), "sweep"), key, value)
    {
        plot.x_title = key;
    }
    if (!plot.x_title)
        return;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        double x = tick_for(&plot, text_in(json_object_get(result, "sweep"), plot.x_title));
        line_add(plot_line(&plot, point_name(result, plot.x_title)), x, figure(result));
    }
    plot.marks_points = true;
    plot.has_bars = has_categories(&plot);
    plot_write(page, &plot);
}

static size_t count_cached(const json_t *results, double share_min)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(results); i++)
        count += number_in(json_array_get(results, i), "page_cache_share") > share_min;
    return count;
}

static bool are_all_cached(const json_t *results)
{
    return count_cached(results, ALL_CACHED_SHARE) == json_array_size(results);
}

/* For the title of a plot of reads; "" if storage served them. */
static const char *cache_note(const json_t *results)
{
    if (are_all_cached(results))
        return " (from the page cache)";
    return count_cached(results, CACHED_SHARE_TOLERATED) ? " (page cache included)" : "";
}

static void write_sweeps_of_reads(FILE *page, const json_t *results)
{
    const char *note = cache_note(results);
    struct plot plot = {.title = keep_text("MiB/s read%s", note), .y_unit = UNIT_WHOLE};
    write_sweep(page, results, plot, read_mib_per_s);
    plot.title = "MiB/s from storage";
    if (*note && !are_all_cached(results))
        write_sweep(page, results, plot, storage_mib_per_s);
    write_sweep(page, results, (struct plot){.title = keep_text("IOPS%s", note)}, iops);
    plot =
        (struct plot){.title = keep_text("Read latency, p50%s", note), .y_unit = UNIT_NANOSECONDS};
    write_sweep(page, results, plot, median_read_ns);
    plot.title = keep_text("Read latency, p99%s", note);
    write_sweep(page, results, plot, tail_read_ns);
}

static void add_trials(struct line *line, const json_t *result)
{
    const json_t *trials = json_object_get(result, "trials");
    for (size_t i = 0; i < json_array_size(trials); i++)
        line_add(line, number_in(json_array_get(trials, i), "accelerators"),
                 100 * number_in(json_array_get(trials, i), "utilization"));
}

/* Ranks finish their last step after the runtime, one by one, which is no drop in the rate. */
static double plotted_seconds(const json_t *result)
{
    uint64_t runtime_ns = UINT64_MAX;
    (void)read_time(text_in(json_object_get(result, "keys"), "runtime"), &runtime_ns);
    return fmin(number_in(result, "seconds"), runtime_ns ? (double)runtime_ns / 1e9 : INFINITY);
}

/* Records come in bursts of a window, so a point takes several intervals. */
static void add_timeline(struct line *line, const json_t *result)
{
    const json_t *timeline = json_object_get(result, "timeline");
    const json_t *records = json_object_get(timeline, "records");
    double interval_s = number_in(timeline, "interval_ns") / 1e9;
    size_t intervals = interval_s < SHORT_INTERVAL_S ? 8 : 2;
    double point_s = (double)intervals * interval_s;
    for (size_t first = 0; first < TIMELINE_SLOTS; first += intervals) {
        double start_s = (double)first * interval_s;
        double length_s = fmin(point_s, number_in(result, "seconds") - start_s);
        double sum = 0;
        for (size_t i = first; i < first + intervals; i++)
            sum += json_number_value(json_array_get(records, i));
        if (start_s + point_s <= plotted_seconds(result) || first == 0)
            line_add(line, start_s + length_s / 2, sum / length_s);
    }
}

/* The x axis counts nines, so p99 is at 2 and the tail gets room. */
static void add_percentiles(struct line *line, const json_t *pairs)
{
    struct histogram histogram = {0};
    histogram_add_json(&histogram, pairs);
    for (int i = 1; json_array_size(pairs) > 0 && i <= 3 * POINTS_PER_NINE; i++) {
        double nines = (double)i / POINTS_PER_NINE;
        line_add(line, nines, (double)histogram_percentile(&histogram, 1 - pow(10, -nines)));
    }
}

static void add_waits(struct line *line, const json_t *result)
{
    add_percentiles(line, json_object_get(result, "batch_wait_histogram"));
}

static void add_reads(struct line *line, const json_t *result)
{
    add_percentiles(line, json_object_get(result, "read_latency_histogram"));
}

static void write_each(FILE *page, const json_t *results, struct plot plot,
                       void (*add)(struct line *line, const json_t *result))
{
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        add(plot_line(&plot, point_name(result, NULL)), result);
    }
    plot_write(page, &plot);
}

static void write_stages(FILE *page, const json_t *results)
{
    const struct counter *counter;
    put(page, "<figure><figcaption>Time by stage, over all threads</figcaption><div class=stages>");
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        put(page, "<span>%s</span><div class=bar>", escaped(point_name(result, NULL)));
        for (size_t at = 0, colour = 0; (counter = counter_at(at)); at++) {
            double percent = 100 * number_in(result, counter->name) / stages_ns(result);
            if (counter->stage && percent > 0)
                put(page, "<b class=c%zu style='width:%.2f%%' title='%s: %.1f%%'>%s</b>",
                    colour % PLOT_COLOURS, percent, counter->stage, percent,
                    percent >= 12 ? keep_text("%.0f%%", percent) : "");
            colour += counter->stage != NULL;
        }
        put(page, "</div>");
    }
    put(page, "</div><div class=legend>");
    for (size_t at = 0, colour = 0; (counter = counter_at(at)); at++)
        if (counter->stage)
            write_swatch(page, colour++, counter->stage);
    put(page, "</div></figure>\n");
}

void figures_write(FILE *page, const json_t *results)
{
    const json_t *first = json_array_get(results, 0);
    struct plot busy = {.title = "Accelerator utilization",
                        .y_unit = UNIT_PERCENT,
                        .marks_points = true,
                        .target = 100 * number_in(first, "utilization_target")};
    write_sweep(page, results, (struct plot){.title = "Records a second"}, records_per_s);
    write_sweeps_of_reads(page, results);
    write_sweep(page, results, (struct plot){.title = "The most accelerators kept busy"},
                accelerators_max);
    if (!json_object_get(first, "trials"))
        write_sweep(page, results, busy, busy_percent);
    busy.x_title = "accelerators";
    write_each(page, results, busy, add_trials);

    write_each(page, results,
               (struct plot){.title = "Records a second, over time", .x_title = "seconds"},
               add_timeline);
    struct plot times = {.x_title = "percentile", .y_unit = UNIT_NANOSECONDS};
    static const char *const percentiles[] = {"0", "50", "90", "99", "99.9"};
    static const double nines[] = {0, 0.30103, 1, 2, 3};
    for (size_t i = 0; i < COUNT_OF(nines); i++)
        plot_add_tick(&times, nines[i], percentiles[i]);
    times.title = keep_text("Read latency%s", cache_note(results));
    write_each(page, results, times, add_reads);
    times.title = "Wait for a batch";
    write_each(page, results, times, add_waits);
    write_stages(page, results);
}
