#include "perf/harness/cores.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "perf/harness/host.h"
#include "perf/harness/keep.h"
#include "perf/harness/members.h"

/* The kernel counts in ticks of 10 ms, so the shares of a shorter run would be noise. */
#define SECONDS_MIN 0.5

/* ---- Measuring ---- */

static cpu_set_t allowed_cpus(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        CPU_ZERO(&allowed);
    return allowed;
}

static void add_cpu_times(struct core_times *times)
{
    enum { CPU, USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, STEAL, COLUMNS };
    cpu_set_t allowed = allowed_cpus();
    uint64_t tick_ns = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    FILE *file = fopen("/proc/stat", "re");
    if (!file)
        return;
    /* A line of totals, "cpu  ...", comes before those of "cpu0 ..." and on. */
    for (char line[512]; fgets(line, sizeof line, file) && strncmp(line, "cpu", 3) == 0;) {
        uint64_t columns[COLUMNS];
        if (line[3] == ' ' || !host_read_numbers(line + 3, columns, COLUMNS) ||
            !CPU_ISSET(columns[CPU], &allowed))
            continue;
        times->busy_ns += (columns[USER] + columns[NICE] + columns[SYSTEM]) * tick_ns;
        times->steal_ns += columns[STEAL] * tick_ns;
    }
    (void)fclose(file);
}

/* Version 1 of cgroups counts nanoseconds, and version 2 microseconds. */
static uint64_t throttled_ns_in(const char *folder)
{
    FILE *file = fopen(keep_text("%s/cpu.stat", folder), "re");
    if (!file)
        return 0;
    uint64_t ns = 0;
    for (char line[128]; fgets(line, sizeof line, file);) {
        char *value = line;
        const char *name = strsep(&value, " ");
        if (value && strcmp(name, "throttled_time") == 0)
            ns = strtoull(value, NULL, 10);
        else if (value && strcmp(name, "throttled_usec") == 0)
            ns = 1000 * strtoull(value, NULL, 10);
    }
    (void)fclose(file);
    return ns;
}

static uint64_t throttled_ns(void)
{
    static const char root[] = "/sys/fs/cgroup";
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return 0;
    uint64_t ns = 0;
    /* Each line is ID:CONTROLLERS:PATH. Version 2 names no controllers. */
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        const char *path = strsep(&rest, "\n");
        if (!path)
            continue;
        char *folder = keep_text("%s/%s%s", root, controllers, strcmp(path, "/") == 0 ? "" : path);
        for (; strlen(folder) >= sizeof root; *strrchr(folder, '/') = '\0')
            ns += throttled_ns_in(folder);
    }
    (void)fclose(groups);
    return ns;
}

struct core_times cores_read(void)
{
    struct core_times times = {.throttled_ns = throttled_ns()};
    add_cpu_times(&times);
    return times;
}

/* As taskset takes them, such as "0-3,8". */
static const char *list_of(const cpu_set_t *cpus)
{
    const char *list = "";
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        size_t first = cpu;
        while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, cpus))
            cpu++;
        list = keep_text("%s%s%zu%s", list, *list ? "," : "", first,
                         cpu > first ? keep_text("-%zu", cpu) : "");
    }
    return list;
}

/* A total falls if a CPU goes offline, or the process is moved to another cgroup. */
static uint64_t growth(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

void cores_note(json_t *rank, struct core_times before)
{
    struct core_times after = cores_read();
    cpu_set_t allowed = allowed_cpus();
    json_t *cpus = json_object();
    set_text(cpus, "list", list_of(&allowed));
    set_count(cpus, "count", (uint64_t)CPU_COUNT(&allowed));
    set_count(cpus, "busy_ns", growth(before.busy_ns, after.busy_ns));
    set_count(cpus, "steal_ns", growth(before.steal_ns, after.steal_ns));
    set_count(cpus, "throttled_ns", growth(before.throttled_ns, after.throttled_ns));
    json_object_set_new(rank, "cpus", cpus);
}

/* ---- Over ranks ---- */

/*
 * An object with a member for each set of CPUs that ranks share. Those ranks all watched the same
 * counters, so the member has the row of the "longest", and the "cpu_seconds" of them all.
 */
static json_t *group_by_cpus(const json_t *ranks)
{
    json_t *groups = json_object();
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        json_t *rank = json_array_get(ranks, i);
        const char *key = keep_text("%s %s", text_in(rank, "host"),
                                    text_in(json_object_get(rank, "cpus"), "list"));
        if (!json_object_get(groups, key))
            json_object_set_new(groups, key, json_object());
        json_t *group = json_object_get(groups, key);
        set_real(group, "cpu_seconds",
                 number_in(group, "cpu_seconds") + number_in(rank, "cpu_seconds"));
        if (number_in(rank, "seconds") > number_in(json_object_get(group, "longest"), "seconds"))
            json_object_set(group, "longest", rank);
    }
    return groups;
}

static void raise_share(json_t *result, const char *name, double share)
{
    set_real(result, name, fmin(fmax(number_in(result, name), share), 1));
}

/* Training goes at the pace of its slowest rank, so each share is that of the worst group. */
void cores_derive(json_t *result)
{
    json_object_del(result, "other_work_share");
    json_object_del(result, "steal_share");
    json_object_del(result, "throttled_share");
    json_t *groups = group_by_cpus(json_object_get(result, "ranks"));
    const char *key;
    json_t *group;
    json_object_foreach(groups, key, group)
    {
        const json_t *longest = json_object_get(group, "longest");
        const json_t *cpus = json_object_get(longest, "cpus");
        double capacity_ns = 1e9 * number_in(longest, "seconds") * number_in(cpus, "count");
        if (number_in(longest, "seconds") < SECONDS_MIN || capacity_ns <= 0)
            continue;
        double others_ns = number_in(cpus, "busy_ns") - 1e9 * number_in(group, "cpu_seconds");
        raise_share(result, "other_work_share", others_ns / capacity_ns);
        raise_share(result, "steal_share", number_in(cpus, "steal_ns") / capacity_ns);
        raise_share(result, "throttled_share", number_in(cpus, "throttled_ns") / capacity_ns);
    }
    json_decref(groups);
}
