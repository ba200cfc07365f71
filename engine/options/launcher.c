#include "engine/options/launcher.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"

/* What a node is taken to run when nothing says: it is the usual number of accelerators. */
#define USUAL_NODE_RANKS 8

/* The variables that each sets. Innermost first, since torchrun and mpirun run inside Slurm. */
static const struct launcher {
    const char *rank;
    const char *world_size; /* NULL if it sets none. */
    const char *node_ranks;
} launchers[] = {
    /* torchrun, and scripts that imitate it */
    {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
    /* Open MPI */
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    /* MVAPICH */
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"},
    /* Hydra, which is the mpiexec of MPICH and of Intel MPI */
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    /* srun. A batch script has SLURM_PROCID and SLURM_NTASKS too, but runs once. */
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"},
    /* Others tell the size only to an MPI library. */
    {"PMI_ID", NULL, NULL},
    {"PMIX_RANK", NULL, NULL},
};

/* NULL if it is unset or empty. */
static const char *variable(const char *name)
{
    const char *text = name ? getenv(name) : NULL;
    return text && *text ? text : NULL;
}

/* 0 if it is unset. Of Slurm's list of every node's tasks, as in "4(x2),3", the first is the most.
 */
static uint64_t first_number(const char *name)
{
    const char *text = variable(name);
    return text ? hr_min(strtoull(text, NULL, 10), INT32_MAX) : 0;
}

/* With no size, rank 0 may well be alone. Any other rank cannot be, so it is told what is lacking.
 */
static bool has_launched(const struct launcher *launcher)
{
    return variable(launcher->rank) &&
           (variable(launcher->world_size) || strcmp(variable(launcher->rank), "0") != 0);
}

static const struct launcher *find_launcher(void)
{
    for (size_t i = 0; i < HR_COUNT_OF(launchers); i++) {
        if (has_launched(&launchers[i]))
            return &launchers[i];
    }
    return NULL;
}

static enum hr_status read_number(const char *name, uint64_t *value, struct hr_error *error)
{
    const char *text = variable(name);
    char *end;
    *value = strtoull(text, &end, 10);
    if (*end || *value > INT32_MAX)
        return hr_fail(error, HR_INVALID, "$%s is \"%s\", but must be a whole number", name, text);
    return HR_OK;
}

static enum hr_status read_world_size(const struct launcher *launcher, uint64_t *world_size,
                                      struct hr_error *error)
{
    if (!variable(launcher->world_size))
        return hr_fail(error, HR_INVALID,
                       "$%s is %s, but $%s is not set; give rank and world_size as numbers",
                       launcher->rank, variable(launcher->rank),
                       launcher->world_size ? launcher->world_size : "PMI_SIZE");
    enum hr_status status = read_number(launcher->world_size, world_size, error);
    bool has_terminal = strcmp(launcher->rank, "SLURM_PROCID") == 0 && variable("SLURM_PTY_PORT");
    if (status == HR_OK && has_terminal && *world_size > 1)
        return hr_fail(error, HR_INVALID,
                       "this is the terminal of `srun --pty` with %" PRIu64
                       " tasks, and the others may not be running this program; give rank and "
                       "world_size as numbers (rank=0 and world_size=1 read everything)",
                       *world_size);
    return status;
}

static bool meets_on_this_node(void)
{
    const char *address = variable("MASTER_ADDR");
    return address && (strcmp(address, "localhost") == 0 || strncmp(address, "127.", 4) == 0);
}

/* Of so many ranks in all, those that run on this node. It only shares out cores and memory. */
static uint64_t count_node_ranks(uint64_t ranks)
{
    const struct launcher *innermost = find_launcher();
    ranks = hr_max(ranks, first_number(innermost ? innermost->world_size : NULL));
    /* Lightning sets this, but no RANK. */
    ranks = hr_max(ranks, variable("LOCAL_RANK") ? first_number("WORLD_SIZE") : 1);
    for (const struct launcher *launcher = launchers; launcher < launchers + HR_COUNT_OF(launchers);
         launcher++) {
        uint64_t here = has_launched(launcher) ? first_number(launcher->node_ranks) : 0;
        uint64_t tasks = hr_max(first_number(launcher->world_size), 1);
        /* Each task of an outer launcher may have started several ranks. */
        if (here > 0)
            return here * hr_divide_up(ranks, tasks);
    }
    if (meets_on_this_node())
        return ranks;
    return variable("LOCAL_RANK")
               ? hr_max(hr_min(ranks, USUAL_NODE_RANKS), first_number("LOCAL_RANK") + 1)
               : 1;
}

enum hr_status hr_find_launch(struct hr_launch *launch, struct hr_error *error)
{
    if (!launch)
        return hr_fail(error, HR_INVALID, "there is no place for the launch");
    *launch = (struct hr_launch){.world_size = 1, .node_ranks = count_node_ranks(1)};
    const struct launcher *launcher = find_launcher();
    if (!launcher)
        return HR_OK;
    enum hr_status status = read_number(launcher->rank, &launch->rank, error);
    if (status == HR_OK)
        status = read_world_size(launcher, &launch->world_size, error);
    if (status == HR_OK && launch->rank >= launch->world_size)
        return hr_fail(error, HR_INVALID,
                       "$%s is %" PRIu64 ", but must be below $%s, which is %" PRIu64,
                       launcher->rank, launch->rank, launcher->world_size, launch->world_size);
    return status;
}

static bool is_rank_0_of_unknown_size(void)
{
    for (size_t i = 0; i < HR_COUNT_OF(launchers); i++) {
        if (variable(launchers[i].rank))
            return true;
    }
    return false;
}

enum hr_status hr_find_rank(const struct hr_options *options, uint64_t *rank, uint64_t *world_size,
                            struct hr_error *error)
{
    bool asks = options->rank == HR_COORDINATE_AUTO || options->world_size == HR_COORDINATE_AUTO;
    const struct launcher *launcher = asks ? find_launcher() : NULL;
    enum hr_status status = HR_OK;
    *rank = options->rank;
    *world_size = options->world_size;
    if (asks && !launcher && *rank >= HR_COORDINATE_AUTO && is_rank_0_of_unknown_size())
        *rank = 0;
    if (launcher && *rank >= HR_COORDINATE_AUTO)
        status = read_number(launcher->rank, rank, error);
    if (launcher && *world_size >= HR_COORDINATE_AUTO && status == HR_OK)
        status = read_world_size(launcher, world_size, error);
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

static uint64_t node_ranks(const struct hr_options *options)
{
    return count_node_ranks(options->world_size < HR_COORDINATE_AUTO ? options->world_size : 1);
}

uint64_t hr_rank_threads(const struct hr_options *options)
{
    /* The node's CPUs are divided, not this process's: it may be bound to its share already. */
    return options->threads
               ? options->threads
               : hr_clamp(hr_machine_job_cpus() / node_ranks(options), 1, hr_machine_cpus());
}

uint64_t hr_rank_memory_bytes(const struct hr_options *options)
{
    return options->memory_limit ? options->memory_limit
                                 : hr_machine_memory_bytes() / 2 / node_ranks(options);
}

uint64_t hr_rank_busy_threads(const struct hr_options *options)
{
    return hr_min(hr_rank_threads(options), hr_machine_cpus());
}
