/* One shard's reads hang, in the real readers. It is named, and nothing else hangs with it. */
#include <dirent.h>
#include <glob.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "engine/run/pipeline.h"
#include "io/read/reader_kind.h"
#include "tests/support/runs.h"

#define VICTIM "data/part-002"
/* A fingerprint would meet the stall already in the opening call. */
#define JOB "files=data " ALL_FEATURES " threads=2 fingerprint=false io_engine=%s"

static const char *const engines[] = {"auto", "pread"};
static const struct hr_reader_kind *real_kind;
static struct hr_reader_kind stalling_kind;

/* While it is set, the victim's reads go to this pipe. */
static _Atomic bool stalls;
static int silent_pipe[2];

static void start(void *state, const struct hr_transfer *transfer)
{
    struct hr_transfer diverted = *transfer;
    if (stalls && strcmp(transfer->read->shard->path, VICTIM) == 0)
        diverted.descriptor = silent_pipe[0];
    real_kind->start(state, &diverted);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
__typeof__(hr_reader_choose) __real_hr_reader_choose, __wrap_hr_reader_choose;
__typeof__(preadv2) __real_preadv2, __wrap_preadv2;

enum hr_status __wrap_hr_reader_choose(const char *io_engine, struct hr_reader_choice *choice,
                                       struct hr_error *failure)
{
    enum hr_status status = __real_hr_reader_choose(io_engine, choice, failure);
    real_kind = choice->kind;
    stalling_kind = *real_kind;
    stalling_kind.start = start;
    choice->kind = &stalling_kind;
    return status;
}

ssize_t __wrap_preadv2(int file, const struct iovec *parts, int count, off_t offset, int flags)
{
    return file == silent_pipe[0] ? readv(file, parts, count)
                                  : __real_preadv2(file, parts, count, offset, flags);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static size_t count_entries(const char *folder)
{
    size_t count = 0;
    DIR *listing = opendir(folder);
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

static bool has_library_thread(void)
{
    glob_t paths;
    ck_assert_int_eq(glob("/proc/self/task/*/comm", 0, NULL, &paths), 0);
    bool found = false;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        char name[32];
        FILE *file = fopen(paths.gl_pathv[i], "r");
        if (!file)
            continue;
        found |= fgets(name, sizeof name, file) && strcmp(name, "headrace\n") == 0;
        (void)fclose(file);
    }
    globfree(&paths);
    return found;
}

static _Atomic bool closed;
static _Atomic bool ran_after_closing;

static enum hr_status transform(void *context, struct hr_batch *batch, struct hr_random *random,
                                struct hr_error *failure)
{
    (void)context, (void)batch, (void)random, (void)failure;
    ran_after_closing |= closed;
    return HR_OK;
}

static void *wait_for_ever(void *pipeline)
{
    struct hr_batch *batch;
    enum hr_status status;
    while ((status = hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, NULL)) == HR_OK)
        hr_batch_release(batch);
    return status == HR_CANCELLED ? pipeline : NULL;
}

START_TEST(a_stalled_read_is_named_and_closing_does_not_wait_for_it)
{
    make_even_shards("data", 4, 300, "none", 100);
    ck_assert_int_eq(pipe(silent_pipe), 0);
    size_t descriptors = count_entries("/proc/self/fd");
    stalls = true;
    struct hr_options *options = make_options(JOB, engines[_i]);
    struct hr_pipeline *pipeline;
    assert_ok(hr_options_add_transform(options, transform, NULL, &error));
    assert_ok(hr_pipeline_open(options, &pipeline, &error));
    hr_options_destroy(options);

    enum hr_status status;
    do {
        struct hr_batch *batch;
        status = hr_pipeline_next(pipeline, HR_SECOND_NS / 10, &batch, &error);
        hr_batch_release(batch);
    } while (status == HR_OK || (status == HR_TIMEOUT && !*error.shard));
    assert_fails(status, HR_TIMEOUT, VICTIM ": a read has had no answer for ");
    ck_assert_str_eq(error.shard, VICTIM);

    pthread_t consumer;
    void *cancelled;
    ck_assert_int_eq(pthread_create(&consumer, NULL, wait_for_ever, pipeline), 0);
    while (atomic_load(&pipeline->consumers.calls) == 0)
        usleep(1000);
    hr_pipeline_close(pipeline);
    closed = true;
    pthread_join(consumer, &cancelled);
    ck_assert_ptr_nonnull(cancelled);

    /* Once the read ends, the thread that stayed behind gives all back. */
    ck_assert(has_library_thread());
    ck_assert_uint_gt(count_entries("/proc/self/fd"), descriptors);
    stalls = false;
    ck_assert_int_eq(write(silent_pipe[1], "x", 1), 1);
    close(silent_pipe[1]);
    while (has_library_thread())
        usleep(1000);
    ck_assert_uint_lt(count_entries("/proc/self/fd"), descriptors);
    ck_assert(!ran_after_closing);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_stalled_read_is_named_and_closing_does_not_wait_for_it, 0, 2);
}
