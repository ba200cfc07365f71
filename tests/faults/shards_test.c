/* A shard that changes during a run never changes a batch: it is read as it was, or is named. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/faults/jobs.h"

enum change { SHRUNK, REPLACED, DELETED, WRITTEN_OVER, CHANGE_COUNT };

static void change_shard(enum change change, const char *victim, const char *other)
{
    struct stat facts;
    ck_assert_int_eq(stat(victim, &facts), 0);
    if (change == WRITTEN_OVER) {
        /* The size stays, and a format without checksums shows nothing. */
        flip_bit(victim, (uint64_t)facts.st_size / 2);
        const struct timespec times[2] = {facts.st_atim, {facts.st_mtim.tv_sec + 1, 0}};
        ck_assert_int_eq(utimensat(AT_FDCWD, victim, times, 0), 0);
    } else if (change == REPLACED) {
        ck_assert(link(other, "new") == 0 && rename("new", victim) == 0);
    } else {
        ck_assert_int_eq(change == SHRUNK ? truncate(victim, facts.st_size / 2) : unlink(victim),
                         0);
    }
}

START_TEST(a_changed_shard_is_read_as_it_was_or_named)
{
    const char *job = jobs[_i / CHANGE_COUNT];
    enum change change = _i % CHANGE_COUNT;
    char folder[16];
    char victim[32];
    char other[32];
    ck_assert_int_eq(sscanf(strstr(job, "data/"), "%15[a-z0-9/]", folder), 1);
    (void)snprintf(victim, sizeof victim, "%s/part-001", folder);
    (void)snprintf(other, sizeof other, "%s/part-000", folder);

    /* Far more than one thread reads ahead. More fit of the small records of a map, or of Arrow. */
    bool has_small_records = strstr(job, " map ") || strstr(job, "data/arrow");
    const char *settings = has_small_records ? "epochs=64 threads=1" : "epochs=8 threads=1";
    make_job_data(job, 60, 5000);
    struct run reference = run_pipeline("%s %s", job, settings);
    ck_assert_int_eq(reference.status, HR_END);
    struct hr_pipeline *pipeline = open_pipeline("%s %s", job, settings);
    struct hr_batch *first;
    assert_ok(hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &first, &error));
    hr_batch_release(first);

    change_shard(change, victim, other);
    struct run run = drain(pipeline);
    hr_pipeline_close(pipeline);
    bool stays_open = change == REPLACED || change == DELETED;
    ck_assert_msg(stays_open || run.status != HR_END, "the change went unseen");
    if (run.status != HR_END)
        ck_assert_msg(strcmp(error.shard, victim) == 0, "%s", error.message);
    /* Writing over is seen after a tenth of a second, or at the shard's end. */
    ck_assert(change == WRITTEN_OVER || follows(&run, &reference, 1));
    free_run(&run);
    free_run(&reference);
}
END_TEST

void add_tests(TCase *tests)
{
    skip_suite_if_quick();
    /* A tree's files have no listed size or time; tests/python/test_folders.py changes those. */
    add_seeded_test(tests, a_changed_shard_is_read_as_it_was_or_named,
                    first_tree_job * CHANGE_COUNT);
}
