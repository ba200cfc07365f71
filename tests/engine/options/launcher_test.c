#include <stdlib.h>

#include "base/numbers.h"
#include "engine/options/launcher.h"
#include "tests/support/runs.h"

/* The linker puts a node of 16 CPUs in place of this machine. */
static uint64_t allowed_cpus = 16;

uint64_t __wrap_hr_machine_cpus(void);
uint64_t __wrap_hr_machine_job_cpus(void);

uint64_t __wrap_hr_machine_cpus(void)
{
    return allowed_cpus;
}

uint64_t __wrap_hr_machine_job_cpus(void)
{
    return 16;
}

static void set(const char *name, const char *value)
{
    ck_assert_int_eq(setenv(name, value, 1), 0);
}

static enum hr_status find(const char *settings, uint64_t coordinates[2])
{
    struct hr_options *options = make_options("%s", settings);
    enum hr_status status = hr_find_rank(options, &coordinates[0], &coordinates[1], &error);
    hr_options_destroy(options);
    return status;
}

static void assert_finds(const char *settings, uint64_t rank, uint64_t world_size)
{
    uint64_t found[2];
    assert_ok(find(settings, found));
    ck_assert_uint_eq(found[0], rank);
    ck_assert_uint_eq(found[1], world_size);
}

/* From "NAME=VALUE ...", with nothing else set. */
static void set_only(const char *variables)
{
    clearenv();
    char *text = strdup(variables);
    for (char *rest = text, *value; (value = strsep(&rest, " ")) && *value;) {
        const char *name = strsep(&value, "=");
        set(name, value);
    }
    free(text);
}

#define BATCH_SCRIPT "SLURM_PROCID=0 SLURM_NTASKS=16 "
#define SRUN                                                                                       \
    "SLURM_PROCID=9 SLURM_NTASKS=16 SLURM_STEP_NUM_TASKS=16 SLURM_STEP_TASKS_PER_NODE=4(x4) "
#define SRUN_A_NODE "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_TASKS_PER_NODE=1(x2) "

START_TEST(the_innermost_launcher_gives_the_rank)
{
    static const struct {
        const char *variables;
        struct hr_launch expected;
    } cases[] = {
        {"", {0, 1, 1}},
        {BATCH_SCRIPT, {0, 1, 1}},
        {"PMIX_RANK=0", {0, 1, 1}},
        {SRUN, {9, 16, 4}},
        {"SLURM_PROCID=1 SLURM_NTASKS=16 SLURM_STEP_NUM_TASKS=2", {1, 2, 1}},
        {SRUN "PMI_RANK=9 PMI_SIZE=16", {9, 16, 4}},
        {SRUN "RANK=9 WORLD_SIZE=16", {9, 16, 4}},
        {SRUN_A_NODE "RANK=5 WORLD_SIZE=6 LOCAL_WORLD_SIZE=3", {5, 6, 3}},
        {SRUN_A_NODE "RANK=5 WORLD_SIZE=6", {5, 6, 3}},
        {SRUN_A_NODE "OMPI_COMM_WORLD_RANK=7 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_SIZE=4",
         {7, 8, 4}},
        {BATCH_SCRIPT "PMI_RANK=2 PMI_SIZE=3 MPI_LOCALNRANKS=3", {2, 3, 3}},
        {"MV2_COMM_WORLD_RANK=3 MV2_COMM_WORLD_SIZE=4 MV2_COMM_WORLD_LOCAL_SIZE=2", {3, 4, 2}},
        /* A pod for each rank, and ranks that were started by hand. */
        {"RANK=3 WORLD_SIZE=64 MASTER_ADDR=pod-0", {3, 64, 1}},
        {"RANK=3 WORLD_SIZE=12 MASTER_ADDR=localhost", {3, 12, 12}},
        /* Lightning, whose ranks come from torch.distributed. */
        {"LOCAL_RANK=1 NODE_RANK=0 WORLD_SIZE=4 MASTER_ADDR=127.0.0.1", {0, 1, 4}},
        {"LOCAL_RANK=1 NODE_RANK=1 WORLD_SIZE=32 MASTER_ADDR=node-0", {0, 1, 8}},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        set_only(cases[i].variables);
        struct hr_launch found;
        assert_ok(hr_find_launch(&found, &error));
        ck_assert_msg(memcmp(&found, &cases[i].expected, sizeof found) == 0,
                      "%s: %lu of %lu, %lu here", cases[i].variables, found.rank, found.world_size,
                      found.node_ranks);
        assert_finds("rank=auto", found.rank, found.world_size);
        assert_finds("world_size=auto", found.rank, found.world_size);
        assert_finds("rank=1 world_size=3", 1, 3);
        assert_finds("", 0, 1);
    }
}
END_TEST

START_TEST(coordinates_that_make_no_sense_are_refused)
{
    clearenv();
    uint64_t found[2];
    assert_fails(find("rank=2 world_size=2", found), HR_INVALID, "below world_size");
    assert_fails(find("world_size=2", found), HR_INVALID, "rank is not set");
    assert_fails(find("rank=auto world_size=2", found), HR_INVALID, "no launcher");
    set_only(SRUN "SLURM_PTY_PORT=4000");
    assert_fails(find("rank=auto", found), HR_INVALID, "srun --pty");
    set_only("PMIX_RANK=0");
    assert_finds("rank=auto world_size=4", 0, 4);
    set_only("PMIX_RANK=3");
    assert_fails(find("rank=auto", found), HR_INVALID, "$PMIX_RANK is 3");
    assert_finds("rank=auto world_size=4", 3, 4);
    set_only("RANK=1");
    assert_fails(find("rank=auto", found), HR_INVALID, "$WORLD_SIZE is not");
    set("WORLD_SIZE", "two");
    assert_fails(find("rank=auto", found), HR_INVALID, "$WORLD_SIZE is \"two\"");

    const char *ranks = "files=data rank=0 world_size=2 batch_size=4";
    assert_fails(run_pipeline("%s", ranks).status, HR_INVALID, "set remainder");
    assert_fails(run_pipeline("%s remainder=pad global_batch_size=12", ranks).status, HR_INVALID,
                 "batch_size=6 keeps it");
    assert_fails(run_pipeline("%s remainder=pad splits=3", ranks).status, HR_INVALID,
                 "must divide");
}
END_TEST

START_TEST(a_nodes_ranks_share_its_cpus_and_memory)
{
    clearenv();
    struct hr_options *options = make_options("seed=0");
    uint64_t alone_bytes = hr_rank_memory_bytes(options);
    ck_assert_uint_eq(hr_rank_threads(options), 16);
    set_only("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=8195 SLURM_STEP_TASKS_PER_NODE=4096(x2),3");
    ck_assert_uint_eq(hr_rank_threads(options), 1);
    ck_assert_uint_eq(hr_rank_memory_bytes(options), alone_bytes / 4096);
    hr_options_destroy(options);
}
END_TEST

START_TEST(cpus_that_were_divided_by_binding_are_not_divided_again)
{
    set_only("RANK=0 WORLD_SIZE=2 LOCAL_WORLD_SIZE=2");
    struct hr_options *options = make_options("seed=0");
    ck_assert_uint_eq(hr_rank_threads(options), 8);
    allowed_cpus = 8;
    ck_assert_uint_eq(hr_rank_threads(options), 8);
    allowed_cpus = 4;
    ck_assert_uint_eq(hr_rank_threads(options), 4);
    hr_options_destroy(options);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_innermost_launcher_gives_the_rank);
    tcase_add_test(tests, coordinates_that_make_no_sense_are_refused);
    tcase_add_test(tests, a_nodes_ranks_share_its_cpus_and_memory);
    tcase_add_test(tests, cpus_that_were_divided_by_binding_are_not_divided_again);
}
