#include "perf/harness/warnings.h"

#include <string.h>

#include "cli/command.h"
#include "perf/harness/keep.h"
#include "perf/harness/members.h"
#include "perf/harness/mounts.h"

/* Of the time of a run's CPUs. The kernel's own threads take a little on a quiet machine too. */
#define LOST_SHARE_TOLERATED 0.1

static void warn(json_t *warnings, const char *sentence)
{
    json_array_append_new(warnings, string_of(sentence));
}

static const json_t *mount_in_memory(const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (mount_is_memory(json_array_get(rows, i)))
            return json_array_get(rows, i);
    return NULL;
}

/* With no accounting, all that is known is that the cache was empty when each loop began. */
static bool may_have_reread(const json_t *result)
{
    const json_t *rows = json_object_get(result, "storage");
    const char *host = text_in(json_array_get(rows, 0), "host");
    double stored_bytes = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (strcmp(text_in(json_array_get(rows, i), "host"), host) == 0)
            stored_bytes += number_in(json_array_get(rows, i), "shard_bytes");
    double buffered_bytes = number_in(result, "read_bytes") - number_in(result, "direct_bytes");
    return (1 - CACHED_SHARE_TOLERATED) * buffered_bytes >
           stored_bytes * number_in(result, "loops");
}

static void warn_of_cache(json_t *warnings, const json_t *result)
{
    static const char advice[] = "use direct=1, loops rather than epochs, or more data than memory";
    const json_t *memory = mount_in_memory(json_object_get(result, "storage"));
    double cached = number_in(result, "page_cache_share");
    if (memory)
        warn(warnings,
             keep_text("%s is a %s, which lies in memory, so this does not measure storage",
                       text_in(memory, "mount"), text_in(memory, "file_system")));
    else if (cached > CACHED_SHARE_TOLERATED)
        warn(warnings, keep_text("%.0f%% of the bytes came from the page cache, so this does not "
                                 "measure storage; %s",
                                 100 * cached, advice));
    else if (!json_object_get(result, "page_cache_share") && may_have_reread(result))
        warn(warnings, keep_text("the data was read more than once, and this file system does not "
                                 "tell what came from the page cache; %s",
                                 advice));
}

static void warn_of_direct(json_t *warnings, const json_t *result)
{
    double buffered = 1 - number_in(result, "direct_bytes") / number_in(result, "read_bytes");
    /* Indexes are always read through the page cache. */
    if (buffered > CACHED_SHARE_TOLERATED)
        warn(warnings, keep_text("direct was asked for, but %.0f%% of the bytes were read without "
                                 "it; the file system may refuse O_DIRECT",
                                 100 * buffered));
}

static void warn_of_cores(json_t *warnings, const json_t *result)
{
    static const struct {
        const char *share;
        const char *cause;
    } losses[] = {{"other_work_share", "other processes took"},
                  {"steal_share", "the hypervisor took"},
                  {"throttled_share", "the cgroup's CPU quota withheld"}};
    /* Jobs that run together are meant to compete, and each is another process to the others. */
    size_t first = count_in(result, "jobs_beside") > 0;
    for (size_t i = first; i < COUNT_OF(losses); i++)
        if (number_in(result, losses[i].share) > LOST_SHARE_TOLERATED)
            warn(warnings, keep_text("%s %.0f%% of the CPUs' time, which may have slowed this run",
                                     losses[i].cause, 100 * number_in(result, losses[i].share)));
}

json_t *warnings_of(const json_t *result)
{
    json_t *warnings = json_array();
    if (flag_in(result, "expects_storage"))
        warn_of_cache(warnings, result);
    if (flag_in(result, "expects_direct"))
        warn_of_direct(warnings, result);
    warn_of_cores(warnings, result);
    if (count_in(result, "batches") == 0)
        warn(warnings, "no batch was delivered");
    return warnings;
}
