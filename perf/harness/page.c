#include "perf/harness/page.h"

#include <stdlib.h>
#include <string.h>

#include "cli/wording.h"
#include "perf/harness/facts.h"
#include "perf/harness/figures.h"
#include "perf/harness/keep.h"
#include "perf/harness/plot.h"
#include "perf/harness/report.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
    "<meta name=viewport content='width=device-width,initial-scale=1'>\n" PAGE_TITLE "\n<style>\n"
    ":root{--ink:#1c2530;--dim:#5f6b7a;--rule:#e0e5eb;--page:#f4f6f9;--card:#fff;--bad:#c0322b;"
    "--warn:#fff4d6;color-scheme:light dark}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e4e9ef;--dim:#98a4b3;--rule:#323c49;"
    "--page:#12171d;--card:#1b222b;--bad:#ff8078;--warn:#443a18}}\n"
    ".c0{color:#2a72d4}.c1{color:#e8821e}.c2{color:#27975f}.c3{color:#d4433e}.c4{color:#8b62cc}"
    ".c5{color:#1c9fb0}.c6{color:#8792a0}.c7{color:#d562a6}.c8{color:#a08c12}.c9{color:#92603f}\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--page);"
    "max-width:1120px;margin:0 auto;padding:28px 20px}\n"
    "h1{font-size:26px;margin:0}h2{font-size:20px;margin:0;overflow-wrap:anywhere}\n"
    "p{color:var(--dim);margin:4px 0 0}\n"
    ".warning{background:var(--warn);color:var(--ink);padding:8px 12px;border-radius:6px;"
    "margin-top:10px}\n"
    "section{background:var(--card);border:1px solid var(--rule);border-radius:10px;"
    "padding:18px 22px;margin-top:20px;overflow-x:auto}\n"
    "table{border-collapse:collapse;width:100%;font-size:14px;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:6px 10px;text-align:right;white-space:nowrap}\n"
    "th{color:var(--dim);font-weight:600}td{border-top:1px solid var(--rule)}\n"
    "tr>:first-child{text-align:left;padding-left:0;white-space:normal;overflow-wrap:break-word}\n"
    "a{color:inherit;text-decoration:none;font-weight:600}.bad{color:var(--bad);font-weight:600}\n"
    ".meter{display:block;height:4px;margin-left:auto;border-radius:2px;background:currentColor}\n"
    ".figures{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(420px,100%),1fr));"
    "gap:22px 30px;margin:16px 0}\n"
    "figure:last-child:nth-child(odd){grid-column:1/-1}\n"
    "figure{margin:0}figcaption{font-weight:600;font-size:14px;margin-bottom:4px}\n"
    "text{font-size:12px;fill:var(--dim);text-anchor:middle}text.y{text-anchor:end}.key{font-"
    "weight:600}\n"
    ".grid{stroke:var(--rule)}.target{stroke:var(--dim);stroke-dasharray:5 4}\n"
    ".line{fill:currentColor}polyline{fill:none;stroke:currentColor;stroke-width:2;"
    "stroke-linejoin:round}.line:hover polyline{stroke-width:4}\n"
    ".legend{display:flex;flex-wrap:wrap;gap:0 14px;font-size:12px;color:var(--dim)}\n"
    ".legend i{display:inline-block;width:10px;height:10px;margin-right:5px;border-radius:2px;"
    "background:currentColor}\n"
    ".stages{display:grid;grid-template-columns:fit-content(40%) 1fr;gap:5px 10px;margin:10px 0;"
    "font-size:12px;align-items:center;overflow-wrap:anywhere}\n"
    ".bar{display:flex;height:20px;border-radius:4px;overflow:hidden}\n"
    ".bar b{background:currentColor;-webkit-text-fill-color:#fff;font-weight:400;"
    "line-height:20px;text-align:center}\n"
    "details{border-top:1px solid var(--rule);padding:6px 0;font-size:14px}"
    "summary{cursor:pointer}\n"
    "dl{display:grid;grid-template-columns:110px 1fr;gap:2px 14px;margin:8px 0}\n"
    "dt{color:var(--dim)}dd{margin:0;overflow-wrap:anywhere}code{margin-right:10px}\n"
    "time,code{display:inline-block}p{overflow-wrap:anywhere}.note{font-size:13px}\n"
    "mark{background:var(--warn);color:var(--ink);padding:0 7px;border-radius:9px}\n"
    "@media(max-width:640px){body{padding:16px 10px}section{padding:12px 14px}"
    "text{font-size:16px}dl{grid-template-columns:1fr;gap:0}dd{margin-bottom:6px}\n"
    "tr{display:grid;grid-template-columns:repeat(3,1fr);gap:4px 10px;padding:10px 0}"
    "tr:first-child{display:none}tr+tr+tr{border-top:1px solid var(--rule)}\n"
    "td{border:0;padding:0;text-align:left;white-space:normal}td:first-child{grid-column:1/-1}"
    ".meter{margin-left:0}\n"
    "td[data-heading]:before{content:attr(data-heading);display:block;font-size:12px;"
    "color:var(--dim)}}\n"
    "</style>\n";

static void write_heading(FILE *page, const json_t *report)
{
    const json_t *machine = json_object_get(report, "machine");
    put(page, "<h1>Headrace benchmark</h1><p>%s &middot; %s of %s &middot; %s &middot; %s",
        escaped(text_in(machine, "host")), format_count(count_in(machine, "cpus"), "CPU").text,
        escaped(text_in(machine, "cpu")), format_size(count_in(machine, "memory_bytes")).text,
        escaped(text_in(machine, "kernel")));
    put(page, " &middot; Headrace %s &middot; <time>%s</time></p>\n",
        escaped(text_in(report, "version")), escaped(text_in(report, "date")));
    if (!json_is_true(json_object_get(report, "complete")))
        put(page, "<p class=warning>The benchmark stopped early.</p>\n");
}

static bool starts_job(const json_t *results, size_t index)
{
    return index == 0 || strcmp(text_in(json_array_get(results, index), "job"),
                                text_in(json_array_get(results, index - 1), "job")) != 0;
}

static const char *const headings[] = {"Read",     "Cached",   "IOPS", "p50 read",
                                       "p99 read", "p99 wait", "CPU",  "Bound by"};

/* Each cell carries its heading, for a screen too narrow for a table. */
static void write_row(FILE *page, const json_t *result, size_t job, double best_rate)
{
    bool has_warnings = json_array_size(json_object_get(result, "warnings")) > 0;
    put(page, "<tr><td><a href='#job%zu'>%s%s</a>", job, escaped(text_in(result, "name")),
        has_warnings ? "&nbsp;<mark title='This run has warnings'>!</mark>" : "");
    put(page, "<td data-heading='Records/s'>%s<i class='meter c0' style='width:%.0f%%'></i>",
        format_number(rounded_in(result, "records_per_s")).text,
        best_rate > 0 ? 100 * number_in(result, "records_per_s") / best_rate : 0);
    const char *const cells[COUNT_OF(headings)] = {
        keep_text("%s/s", format_size(rounded_in(result, "read_bytes_per_s")).text),
        cached_text(result),
        keep_text("%s", format_number(rounded_in(result, "iops")).text),
        latency_text(result, "p50"),
        latency_text(result, "p99"),
        keep_text("%s",
                  format_duration(count_in(json_object_get(result, "batch_wait_ns"), "p99")).text),
        keep_text("%.2f s", number_in(result, "cpu_seconds")),
        bottleneck_text(result),
    };
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        put(page, "<td data-heading='%s'>%s", headings[i], escaped(cells[i]));
}

static void write_overview(FILE *page, const json_t *results)
{
    double best_rate = 0;
    bool is_compared = false;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        is_compared |= json_object_get(result, "comparison") != NULL;
        if (number_in(result, "records_per_s") > best_rate)
            best_rate = number_in(result, "records_per_s");
    }
    put(page, "<section><table><tr><th>Run<th>Records/s");
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        put(page, "<th>%s", headings[i]);
    put(page, "%s\n", is_compared ? "<th>Change" : "");
    for (size_t i = 0, job = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        const json_t *comparison = json_object_get(result, "comparison");
        job = starts_job(results, i) ? i : job;
        write_row(page, result, job, best_rate);
        if (is_compared)
            put(page, "<td data-heading=Change%s title='%s'>%s",
                json_is_true(json_object_get(comparison, "regression")) ? " class=bad" : "",
                escaped(comparison_text(result)),
                comparison ? keep_text("%+.1f%%", 100 * number_in(comparison, "change")) : "new");
        put(page, "\n");
    }
    put(page, "</table></section>\n");
}

static void write_key(FILE *page, const char *name, const json_t *value)
{
    if (json_is_string(value) && strcmp(name, "description") != 0)
        put(page, "<code>%s=%s</code> ", escaped(name), escaped(json_string_value(value)));
    for (size_t i = 0; i < json_array_size(value); i++)
        write_key(page, name, json_array_get(value, i));
}

static void write_details(FILE *page, const json_t *result, bool is_open)
{
    put(page, "<details%s><summary>%s</summary><dl>", is_open ? " open" : "",
        escaped(text_in(result, "name")));
    for (const struct fact *fact = facts_of(result); fact->label; fact++)
        put(page, "<dt>%s<dd>%s", fact->label, escaped(fact->text));
    put(page, "<dt>Keys<dd>");
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(result, "keys"), name, value)
    {
        write_key(page, name, value);
    }
    put(page, "</dl></details>\n");
}

static void write_storage(FILE *page, const json_t *results)
{
    for (const struct fact *fact = facts_of_mounts(results); fact->label; fact++)
        put(page, "<p class=note>%s: %s</p>\n", fact->label, escaped(fact->text));
}

static void write_job(FILE *page, const json_t *results, size_t number)
{
    const json_t *first = json_array_get(results, 0);
    put(page, "<section id=job%zu><h2>%s</h2><p>%s</p>\n", number, escaped(text_in(first, "job")),
        escaped(text_in(json_object_get(first, "keys"), "description")));
    write_storage(page, results);
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        const json_t *warnings = json_object_get(result, "warnings");
        for (size_t at = 0; json_is_string(json_array_get(warnings, at)); at++)
            put(page, "<p class=warning>%s: %s</p>\n", escaped(text_in(result, "name")),
                escaped(json_string_value(json_array_get(warnings, at))));
    }
    put(page, "<div class=figures>\n");
    figures_write(page, results);
    put(page, "</div>\n");
    for (size_t i = 0; i < json_array_size(results); i++)
        write_details(page, json_array_get(results, i), json_array_size(results) == 1);
    put(page, "</section>\n");
}

char *page_make(const json_t *report)
{
    char *text = NULL;
    size_t size;
    FILE *page = open_memstream(&text, &size);
    if (!page)
        exit(fail_out_of_memory());
    const json_t *results = report_results(report);
    put(page, "%s", head);
    write_heading(page, report);
    write_overview(page, results);
    for (size_t first = 0, end = 0; first < json_array_size(results); first = end) {
        json_t *job = json_array();
        do
            json_array_append(job, json_array_get(results, end++));
        while (end < json_array_size(results) && !starts_job(results, end));
        write_job(page, job, first);
        json_decref(job);
    }
    put(page, "</html>");
    bool has_failed = ferror(page);
    if (fclose(page) != 0 || has_failed)
        exit(fail_out_of_memory());
    return text;
}
