#include "perf/harness/report.h"

#include <limits.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "perf/harness/facts.h"
#include "perf/harness/keep.h"

static const char *cpu_name(void)
{
    static const char key[] = "model name";
    const char *name = "";
    char line[256];
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && !*name && fgets(line, sizeof line, file)) {
        const char *colon = strchr(line, ':');
        if (colon && strncmp(line, key, strlen(key)) == 0)
            name = trimmed(colon + 1, strlen(colon + 1));
    }
    if (file)
        (void)fclose(file);
    return name;
}

json_t *report_start(void)
{
    struct utsname system = {0};
    (void)uname(&system);
    json_t *machine = json_object();
    set_text(machine, "host", system.nodename);
    set_text(machine, "kernel", keep_text("%s %s", system.sysname, system.release));
    set_text(machine, "cpu", *cpu_name() ? cpu_name() : system.machine);
    set_count(machine, "cpus", (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
    set_count(machine, "memory_bytes",
              (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE));

    char date[32] = "";
    time_t now = time(NULL);
    (void)strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", gmtime(&now));
    return json_pack("{ss ss ss so sb s[]}", "format", REPORT_FORMAT, "version", hr_version(),
                     "date", date, "machine", machine, "complete", true, "results");
}

json_t *report_results(const json_t *report)
{
    return json_object_get(report, "results");
}

int report_load(const char *path, json_t **report)
{
    json_error_t error;
    *report = json_load_file(path, 0, &error);
    if (!*report && error.line < 0)
        return fail(EXIT_FAILED, "%s", error.text);
    if (!*report)
        return fail(EXIT_FAILED, "%s:%d: this is not JSON: %s", path, error.line, error.text);
    if (strcmp(text_in(*report, "format"), REPORT_FORMAT) == 0 &&
        json_is_array(report_results(*report)))
        return EXIT_DONE;
    json_decref(*report);
    *report = NULL;
    return fail(EXIT_FAILED, "%s is no report of 'headrace bench --json'", path);
}

int report_merge_files(const char *const *paths, size_t count, json_t **report)
{
    if (count == 0)
        return fail(EXIT_USAGE, "--merge needs JSON reports as operands");
    int status = report_load(paths[0], report);
    for (size_t i = 1; status == EXIT_DONE && i < count; i++) {
        json_t *other;
        status = report_load(paths[i], &other);
        if (status == EXIT_DONE)
            status = results_merge(report_results(*report), report_results(other), paths[i]);
        if (json_is_false(json_object_get(other, "complete")))
            json_object_set(*report, "complete", json_false());
        json_decref(other);
    }
    const json_t *results = report_results(*report);
    for (size_t i = 0; i < json_array_size(results); i++) {
        json_t *result = json_array_get(results, i);
        json_object_del(result, "comparison");
        /* Only ranks that met tried the same counts at the same time. */
        if (status == EXIT_DONE && count > 1 && json_object_get(result, "trials"))
            status = fail(EXIT_FAILED, "[%s]: searches of accelerators=auto cannot be merged",
                          text_in(result, "name"));
    }
    return status;
}

static const json_t *find_result(const json_t *report, const char *name)
{
    const json_t *results = report_results(report);
    for (size_t i = 0; i < json_array_size(results); i++)
        if (strcmp(text_in(json_array_get(results, i), "name"), name) == 0)
            return json_array_get(results, i);
    return NULL;
}

/* Returns whether it is a regression. */
static bool compare(json_t *result, const json_t *earlier, double tolerance)
{
    bool both_searched = json_object_get(result, "trials") && json_object_get(earlier, "trials");
    const char *figure = both_searched ? "accelerators_max" : "records_per_s";
    double before = number_in(earlier, figure);
    bool is_regression = number_in(result, figure) < before * (1 - tolerance);
    json_t *comparison =
        json_pack("{ss sf sb}", "figure", figure, "earlier", before, "regression", is_regression);
    set_real(comparison, "change", number_in(result, figure) / before - 1);
    json_object_set_new(result, "comparison", comparison);
    return is_regression;
}

int report_compare(json_t *report, const json_t *earlier, const char *earlier_path,
                   double tolerance)
{
    const json_t *results = report_results(report);
    int status = EXIT_DONE;
    size_t compared = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        json_t *result = json_array_get(results, i);
        const char *name = text_in(result, "name");
        const json_t *before = find_result(earlier, name);
        compared += before != NULL;
        if (!before)
            say("[%s] is not in %s, so it was not compared", name, earlier_path);
        else if (compare(result, before, tolerance))
            status = fail(EXIT_FAILED, "[%s] has regressed: %s", name, comparison_text(result));
    }
    return compared ? status : fail(EXIT_FAILED, "%s has none of these runs", earlier_path);
}
