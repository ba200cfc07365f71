#include <stdlib.h>

#include "engine/launcher.h"
#include "engine/machine.h"
#include "tests/support/runs.h"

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

START_TEST(torchrun_comes_before_slurm_and_slurm_before_open_mpi)
{
    clearenv();
    assert_finds("rank=auto", 0, 1);
    set("OMPI_COMM_WORLD_RANK", "1");
    set("OMPI_COMM_WORLD_SIZE", "2");
    assert_finds("rank=auto", 1, 2);
    set("SLURM_PROCID", "3");
    set("SLURM_NTASKS", "4");
    assert_finds("world_size=auto", 3, 4);
    set("RANK", "5");
    set("WORLD_SIZE", "6");
    assert_finds("rank=auto world_size=auto", 5, 6);
    assert_finds("rank=1 world_size=3", 1, 3);
    assert_finds("", 0, 1);
}
END_TEST

START_TEST(coordinates_that_make_no_sense_are_refused)
{
    clearenv();
    uint64_t found[2];
    assert_fails(find("rank=2 world_size=2", found), HR_INVALID, "below world_size");
    assert_fails(find("world_size=2", found), HR_INVALID, "rank is not set");
    assert_fails(find("rank=auto world_size=2", found), HR_INVALID, "no launcher");
    set("RANK", "0");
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
    ck_assert_uint_eq(hr_rank_threads(options), hr_machine_cpus());
    set("SLURM_PROCID", "0");
    set("SLURM_STEP_TASKS_PER_NODE", "4096(x2),3");
    ck_assert_uint_eq(hr_rank_threads(options), 1);
    ck_assert_uint_eq(hr_rank_memory_bytes(options), alone_bytes / 4096);
    hr_options_destroy(options);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, torchrun_comes_before_slurm_and_slurm_before_open_mpi);
    tcase_add_test(tests, coordinates_that_make_no_sense_are_refused);
    tcase_add_test(tests, a_nodes_ranks_share_its_cpus_and_memory);
}
