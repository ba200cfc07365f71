#include "engine/find_shards.h"

#include "base/clock.h"
#include "engine/machine.h"
#include "engine/threads.h"

static enum hr_status start_thread(pthread_t *thread, void *(*run)(void *), void *argument,
                                   struct hr_error *error)
{
    return hr_thread_start(thread, run, argument, 0, 1, error);
}

static bool keep_waiting(const void *context)
{
    const struct hr_options *options = context;
    return !options->progress || options->progress(options->progress_context, 0, 0);
}

enum hr_status hr_find_shards(const struct hr_options *options, struct hr_memory *memory,
                              struct hr_remote *shared, struct hr_shards *shards,
                              struct hr_error *error)
{
    struct hr_remote_config remote = {
        .shared = shared,
        .start_thread = start_thread,
        .memory = memory,
        .connections_max = hr_machine_descriptors() / 4,
        .timeout_ns = options->remote_timeout * HR_SECOND_NS,
        .keep_waiting = keep_waiting,
        .context = options,
    };
    return hr_shards_find((const char *const *)options->files.items, options->files.count, &remote,
                          shards, error);
}
