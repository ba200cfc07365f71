#include "perf/harness/fio.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "cli/command.h"
#include "perf/harness/bench.h"
#include "perf/harness/keep.h"

static const struct {
    const char *theirs;
    const char *ours;
} names[] = {
    {"filename", "files"}, {"ioengine", "io_engine"}, {"iodepth", "io_depth"},
    {"bs", "read_size"},   {"randseed", "seed"},
};

/* Keys, as patterns with a space after each. The first row that matches counts. */
static const struct {
    const char *keys;
    const char *advice;
} foreign[] = {
    {"rw readwrite rw_sequencer random_generator random_distribution percentage_random "
     "norandommap softrandommap ",
     "jobs only read, in the order that shuffle gives"},
    {"size filesize ", "a job reads whole shards; records and record_size size generated ones"},
    {"io_size io_limit number_ios offset offset_* ", "runtime or steps ends a job early"},
    {"bsrange bssplit bs_* blocksize_* ba blockalign ", "bs gives one size"},
    {"buffered ", "use direct"},
    {"thinktime thinktime_* rate rate_* ratecycle ", "compute_time paces a job"},
    {"group_reporting new_group ", "the ranks of a job are always reported together; remove it"},
    {"name ", "a job is named by its [section]"},
    {"thread ", "ranks are processes, and threads sets the threads of each"},
    {"wait_for wait_for_previous startdelay ", "stonewall orders jobs"},
    {"openfiles file_service_type ", "file_parallelism sets the shards that are read at once"},
    {"opendir ", "files takes a folder"},
    {"randrepeat allrandrepeat ", "the order is always fixed by seed"},
    {"verify verify_* do_verify experimental_verify ", "checksums are always checked"},
    {"continue_on_error ignore_error ", "see on_error"},
    {"cpumask cpus_allowed* numa_* nice prio prioclass cgroup* ",
     "start headrace under taskset, numactl or nice"},
    {"write_*_log log_* per_job_logs *avgtime *percentile* ",
     "--json and --html have such figures"},
    {"output output_format minimal terse_version append_terse ",
     "see --json, --save FILE and --html FILE"},
    {"eta eta_* status_interval ", "a terminal always shows a status line"},
    {"readonly ", "jobs only read; remove it"},
    {"include?* ", "give each job file on the command line"},
    {"lockfile filename_format unique_filename iodepth_* io_submit_mode serialize_overlap "
     "fill_device fill_fs file_append fallocate fadvise_hint fsync fsync_* fdatasync end_fsync "
     "sync sync_file_range write_* atomic overwrite clocksource mem iomem* lockmem trim_* "
     "read_iolog* replay_* merge_blktrace_* exec_* ioscheduler zone* *_zones *_zone_limits "
     "read_beyond_wp rwmix* max_latency latency_* create_* allow_* unlink* exitall* exit_what "
     "stats *_buffers buffer_pattern buffer_compress_* dedupe_* significant_figures disk_util "
     "gtod_* disable_* "
     "unified_rw_reporting error_dump profile uid gid kb_base unit_base hugepage_size flow flow_* "
     "steadystate* ss ss_* hipri fixedbufs registerfiles sqthread_poll* nonvectored force_async "
     "userspace_reap cmdprio* nowait uncached ",
     "remove it"},
};

static bool is_listed(const char *patterns, const char *name)
{
    for (; *patterns; patterns += strcspn(patterns, " ") + 1)
        if (fnmatch(keep_text("%.*s", (int)strcspn(patterns, " "), patterns), name, 0) == 0)
            return true;
    return false;
}

const char *fio_advice(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        if (is_listed(foreign[i].keys, name))
            return foreign[i].advice;
    return NULL;
}

const char *bench_explain_foreign(const char *name)
{
    char *key = keep_text("%s", name);
    for (char *dash = key; (dash = strchr(dash, '-'));)
        *dash = '_';
    const char *advice = fio_advice(key);
    return advice ? keep_text("is an fio flag that has no meaning here; %s", advice) : NULL;
}

const char *fio_translate(const char **name, const char **value)
{
    /* fio's kb is 1024 bytes, like our k. */
    if (strcmp(*name, "bs") == 0 && fnmatch("*[km]b", *value, FNM_CASEFOLD) == 0)
        *value = keep_text("%.*s", (int)strlen(*value) - 1, *value);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(*name, names[i].theirs) == 0)
            *name = names[i].ours;
    if (strcmp(*name, "io_engine") != 0)
        return NULL;
    if (is_listed("sync psync vsync pvsync pvsync2 ", *value))
        *value = "pread";
    if (is_listed("libaio posixaio mmap splice null sg io_uring_cmd ", *value))
        return keep_text("%s is an engine of fio's that has no meaning here; use io_uring or pread",
                         *value);
    return NULL;
}
