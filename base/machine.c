#include "base/machine.h"

#include <ctype.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/numbers.h"

#define UNLIMITED UINT64_MAX

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX + 64];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return fopen(path, "re");
}

/* A number in a cgroup's file. "max", -1 and a missing file all mean that there is no limit. */
static uint64_t read_number(const char *folder, const char *name, int column)
{
    char line[64];
    FILE *file = open_in(folder, name);
    if (!file)
        return UNLIMITED;
    const char *word = fgets(line, sizeof line, file);
    (void)fclose(file);
    if (word && column > 0)
        word = strchr(word, ' ');
    long long number = word ? strtoll(word, NULL, 10) : 0;
    return number > 0 ? (uint64_t)number : UNLIMITED;
}

static uint64_t cpu_limit(const char *folder)
{
    uint64_t quota =
        hr_min(read_number(folder, "cpu.max", 0), read_number(folder, "cpu.cfs_quota_us", 0));
    uint64_t period =
        hr_min(read_number(folder, "cpu.max", 1), read_number(folder, "cpu.cfs_period_us", 0));
    return quota == UNLIMITED ? UNLIMITED : hr_divide_up(quota, period);
}

/* The file lists ranges, as in "0-3,8". */
static uint64_t count_listed(const char *folder, const char *name)
{
    char line[4096];
    FILE *file = open_in(folder, name);
    if (!file)
        return UNLIMITED;
    uint64_t count = 0;
    for (char *at = fgets(line, sizeof line, file); at && isdigit(*at); at += *at == ',') {
        uint64_t first = strtoull(at, &at, 10);
        count += (*at == '-' ? strtoull(at + 1, &at, 10) - first : 0) + 1;
    }
    (void)fclose(file);
    return count ? count : UNLIMITED;
}

static uint64_t job_cpu_limit(const char *folder)
{
    return hr_min(cpu_limit(folder), hr_min(count_listed(folder, "cpuset.cpus.effective"),
                                            count_listed(folder, "cpuset.effective_cpus")));
}

static uint64_t memory_limit(const char *folder)
{
    return hr_min(read_number(folder, "memory.max", 0),
                  read_number(folder, "memory.limit_in_bytes", 0));
}

/* The least limit of any cgroup that the process is in, or of one above it. */
static uint64_t cgroup_limit(uint64_t (*limit_in)(const char *folder))
{
    static const char root[] = "/sys/fs/cgroup";
    uint64_t limit = UNLIMITED;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return limit;
    /* Each line is ID:CONTROLLERS:PATH. Version 2 names no controllers. */
    char line[PATH_MAX / 2];
    while (fgets(line, sizeof line, groups)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        const char *path = strsep(&rest, "\n");
        if (!path)
            continue;
        char folder[PATH_MAX];
        (void)snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, path);
        for (; strlen(folder) >= sizeof root; *strrchr(folder, '/') = '\0')
            limit = hr_min(limit, limit_in(folder));
    }
    (void)fclose(groups);
    return limit;
}

uint64_t hr_machine_cpus(void)
{
    cpu_set_t allowed;
    long cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                    : sysconf(_SC_NPROCESSORS_ONLN);
    return hr_min(cpus > 0 ? (uint64_t)cpus : 1, cgroup_limit(cpu_limit));
}

uint64_t hr_machine_job_cpus(void)
{
    return hr_min((uint64_t)sysconf(_SC_NPROCESSORS_ONLN), cgroup_limit(job_cpu_limit));
}

uint64_t hr_machine_memory_bytes(void)
{
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return hr_min(installed, cgroup_limit(memory_limit));
}

unsigned hr_machine_nodes(void)
{
    uint64_t nodes = count_listed("/sys/devices/system/node", "online");
    return nodes == UNLIMITED ? 1 : (unsigned)nodes;
}

unsigned hr_machine_node(void)
{
    unsigned node = 0;
    (void)getcpu(NULL, &node);
    return node;
}

uint64_t hr_machine_descriptors(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : UNLIMITED;
}
