#include "perf/harness/figures.h"

#include <math.h>
#include <string.h>

#include "cli/summary.h"
#include "perf/harness/facts.h"
#include "perf/harness/keep.h"
#include "perf/harness/plot.h"
#include "perf/harness/series.h"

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

/* The last swept key runs along the x axis, and each combination of the others is a line. */
static void write_sweep(FILE *page, const json_t *results, struct plot plot, const char *figure)
{
    const char *key;
    json_t *value;
    json_object_foreach(json_object_get(json_array_get(results, 0), "sweep"), key, value)
    {
        plot.x_title = key;
    }
    if (!plot.x_title || !json_object_get(json_array_get(results, 0), figure))
        return;
    plot.marks_points = true;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        double x = tick_for(&plot, text_in(json_object_get(result, "sweep"), plot.x_title));
        line_add(plot_line(&plot, point_name(result, plot.x_title)), x,
                 number_in(result, figure) * (plot.y_unit == UNIT_PERCENT ? 100 : 1));
    }
    plot_write(page, &plot);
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
static void add_waits(struct line *line, const json_t *result)
{
    const json_t *pairs = json_object_get(result, "batch_wait_histogram");
    struct histogram histogram = {0};
    histogram_add_json(&histogram, pairs);
    for (int i = 1; json_array_size(pairs) > 0 && i <= 3 * POINTS_PER_NINE; i++) {
        double nines = (double)i / POINTS_PER_NINE;
        line_add(line, nines, (double)histogram_percentile(&histogram, 1 - pow(10, -nines)));
    }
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
    write_sweep(page, results, (struct plot){.title = "Records a second"}, "records_per_s");
    write_sweep(page, results, (struct plot){.title = "The most accelerators kept busy"},
                "accelerators_max");
    if (!json_object_get(first, "trials"))
        write_sweep(page, results, busy, "utilization");
    busy.x_title = "accelerators";
    write_each(page, results, busy, add_trials);

    write_each(page, results,
               (struct plot){.title = "Records a second, over time", .x_title = "seconds"},
               add_timeline);
    struct plot waits = {
        .title = "Wait for a batch", .x_title = "percentile", .y_unit = UNIT_NANOSECONDS};
    static const char *const percentiles[] = {"0", "50", "90", "99", "99.9"};
    static const double nines[] = {0, 0.30103, 1, 2, 3};
    for (size_t i = 0; i < COUNT_OF(nines); i++)
        plot_add_tick(&waits, nines[i], percentiles[i]);
    write_each(page, results, waits, add_waits);
    write_stages(page, results);
}
