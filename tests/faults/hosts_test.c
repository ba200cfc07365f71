/* Hosts that give little, or that fork. What a test restricts is its own process. */
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "tests/faults/jobs.h"
#include "tests/support/reading.h"

enum { NOBODY = 65534 };

static struct run prepare(const char *job)
{
    make_job_data(job, 100, 200);
    struct run reference = run_pipeline("%s", job);
    ck_assert_int_eq(reference.status, HR_END);
    return reference;
}

START_TEST(without_io_uring_the_batches_are_the_same)
{
    struct run reference = prepare(jobs[_i]);
    forbid(_i % 2 ? SYS_io_uring_enter : SYS_io_uring_setup);
    struct run run = run_pipeline("%s index_dir=index", jobs[_i]);
    assert_same_batches(&run, &reference);
    ck_assert_str_eq(run.stats.io_engine, "pread");
    assert_fails(run_pipeline("%s io_engine=io_uring", jobs[_i]).status, HR_UNSUPPORTED, "refused");
    free_run(&run);
    free_run(&reference);
}
END_TEST

static rlim_t set_limit(int resource, rlim_t amount)
{
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(resource, &limit), 0);
    rlim_t before = limit.rlim_cur;
    limit.rlim_cur = amount;
    ck_assert_int_eq(setrlimit(resource, &limit), 0);
    return before;
}

START_TEST(an_ordinary_user_with_small_limits_gets_the_same_batches)
{
    umask(0);
    struct run reference = prepare(jobs[_i]);
    ck_assert(chmod("..", 0711) == 0 && chmod(".", 0777) == 0);
    if (geteuid() == 0)
        ck_assert(setegid(NOBODY) == 0 && seteuid(NOBODY) == 0);
    /* On some kernels rings count against this limit, so that only some threads get one. */
    static const rlim_t locked_bytes[] = {0, 16 * HR_KIB, 64 * HR_KIB, 64 * HR_KIB};
    static const rlim_t descriptors[] = {16, 128, 256, 32};
    for (size_t i = 0; i < HR_COUNT_OF(descriptors); i++) {
        set_limit(RLIMIT_MEMLOCK, locked_bytes[i]);
        rlim_t usual = set_limit(RLIMIT_NOFILE, descriptors[i]);
        struct run run = run_pipeline("%s threads=%d index_dir=index%zu", jobs[_i], 2 << i, i);
        set_limit(RLIMIT_NOFILE, usual);
        assert_same_batches(&run, &reference);
        free_run(&run);
    }
    /* A sanitizer's search for leaks has to be able to trace the process. */
    ck_assert(seteuid(getuid()) == 0 && setegid(getgid()) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
    free_run(&reference);
}
END_TEST

static void be_a_child(struct hr_pipeline *inherited, struct hr_batch *held)
{
    struct hr_batch *batch;
    bool refused = hr_pipeline_next(inherited, HR_WAIT_FOREVER, &batch, NULL) == HR_INVALID;
    hr_batch_release(held);
    hr_pipeline_close(inherited);
    /* In _exit(), ThreadSanitizer would report the parent's finished threads as leaks. */
    syscall(SYS_exit_group, !refused);
}

START_TEST(forking_in_the_thick_of_a_run_changes_no_batch)
{
    struct run reference = prepare(jobs[_i]);
    struct hr_pipeline *pipeline = open_pipeline("%s threads=3 direct=true", jobs[_i]);
    struct run run = {0};
    struct hr_batch *batch;
    while ((run.status = hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error)) == HR_OK) {
        if (run.batch_count < 4) {
            pid_t child = fork();
            if (child == 0)
                be_a_child(pipeline, batch);
            int result;
            ck_assert(waitpid(child, &result, 0) == child && result == 0);
        }
        note_batch(&run, batch);
        hr_batch_release(batch);
    }
    hr_pipeline_close(pipeline);
    assert_same_batches(&run, &reference);
    free_run(&run);
    free_run(&reference);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, without_io_uring_the_batches_are_the_same, 0, job_count);
    tcase_add_loop_test(tests, an_ordinary_user_with_small_limits_gets_the_same_batches, 0,
                        job_count);
    tcase_add_loop_test(tests, forking_in_the_thick_of_a_run_changes_no_batch, 0, job_count);
}
