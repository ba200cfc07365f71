#include "engine/launcher.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "engine/machine.h"

static const struct launcher {
    const char *rank;
    const char *world_size;
    const char *node_ranks;
    bool binds_cpus; /* It may have narrowed each rank's affinity to its share already. */
} launchers[] = {
    {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", false},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_STEP_TASKS_PER_NODE", true},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", true},
};

static const struct launcher *find_launcher(void)
{
    for (size_t i = 0; i < HR_COUNT_OF(launchers); i++) {
        const char *rank = getenv(launchers[i].rank);
        if (rank && *rank)
            return &launchers[i];
    }
    return NULL;
}

static enum hr_status read_variable(const struct launcher *launcher, const char *name,
                                    uint64_t *value, struct hr_error *error)
{
    const char *text = getenv(name);
    if (!text)
        return hr_fail(error, HR_INVALID, "$%s is set but $%s is not; give rank and world_size",
                       launcher->rank, name);
    char *end;
    *value = strtoull(text, &end, 10);
    if (end == text || *end || *value > INT32_MAX)
        return hr_fail(error, HR_INVALID, "$%s is \"%s\", but must be a whole number", name, text);
    return HR_OK;
}

enum hr_status hr_find_rank(const struct hr_options *options, uint64_t *rank, uint64_t *world_size,
                            struct hr_error *error)
{
    bool asks = options->rank == HR_COORDINATE_AUTO || options->world_size == HR_COORDINATE_AUTO;
    const struct launcher *launcher = asks ? find_launcher() : NULL;
    enum hr_status status = HR_OK;
    *rank = options->rank;
    *world_size = options->world_size;
    if (launcher && *rank >= HR_COORDINATE_AUTO)
        status = read_variable(launcher, launcher->rank, rank, error);
    if (launcher && *world_size >= HR_COORDINATE_AUTO && status == HR_OK)
        status = read_variable(launcher, launcher->world_size, world_size, error);
    if (status != HR_OK)
        return status;

    if (*world_size >= HR_COORDINATE_AUTO)
        *world_size = 1;
    if (*rank >= HR_COORDINATE_AUTO && *world_size > 1)
        return hr_fail(error, HR_INVALID, "world_size is %" PRIu64 ", but %s", *world_size,
                       asks ? "no launcher gives this process a rank" : "rank is not set");
    if (*rank >= HR_COORDINATE_AUTO)
        *rank = 0;
    if (*rank >= *world_size)
        return hr_fail(error, HR_INVALID,
                       "rank is %" PRIu64 ", but must be below world_size, which is %" PRIu64,
                       *rank, *world_size);
    return HR_OK;
}

/* Slurm lists every node, as in "4(x2),3"; the first has the most. */
static uint64_t node_ranks(const struct launcher *launcher)
{
    const char *text = launcher ? getenv(launcher->node_ranks) : NULL;
    return text ? hr_clamp(strtoull(text, NULL, 10), 1, INT32_MAX) : 1;
}

uint64_t hr_rank_threads(const struct hr_options *options)
{
    if (options->threads)
        return options->threads;
    const struct launcher *launcher = find_launcher();
    uint64_t allowed = hr_machine_cpus();
    uint64_t shared =
        launcher && launcher->binds_cpus ? (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) : allowed;
    return hr_clamp(shared / node_ranks(launcher), 1, allowed);
}

uint64_t hr_rank_memory_bytes(const struct hr_options *options)
{
    return options->memory_limit ? options->memory_limit
                                 : hr_machine_memory_bytes() / 2 / node_ranks(find_launcher());
}
