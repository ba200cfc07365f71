/*
 * Refuse the first allocation, then the second, and so on until a run meets no refusal; likewise
 * for mappings, opens, reads, writes and threads; each once and from then on. Every run gives the
 * right result or a clean error, ends, leaks nothing and leaves nothing that misleads the next.
 *
 * A few jobs meet a refusal of every call. The others meet one of each of the first calls, and of
 * ever fewer later ones, unless $HEADRACE_TEST_SEEDS is set.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "tests/faults/jobs.h"
#include "tests/faults/refusals.h"

static const char *const resources[RESOURCE_COUNT] = {"allocation", "mapping", "open",
                                                      "read",       "write",   "thread"};
static const char *const compressions[] = {"none", "gzip", "zlib", "zstd"};

/* Does something under refusals, and returns its status once it has checked the result. */
typedef enum hr_status trial_function(const char *subject);

static struct run reference;
static bool is_sampled;
static char place[128];
static char position[4 * HR_POSITION_BYTES]; /* To resume from, unless it is empty. */

static void expect(bool condition, const char *what)
{
    if (condition)
        return;
    stop_refusing();
    ck_abort_msg("%s: %s (last error: %s)", place, what, error.message);
}

static void expect_clean(enum hr_status status, uint64_t refused)
{
    const char *leak = find_leak();
    expect(!leak, leak);
    if (status == HR_OK)
        return;
    expect(refused > 0, "a failure with no cause");
    expect(error.status == status && (status == HR_IO || status == HR_NO_MEMORY ||
                                      (status == HR_UNSUPPORTED && strstr(error.message, "uring"))),
           "it blames something else");
}

static uint64_t next_number(enum resource resource, uint64_t number)
{
    if (is_sampled)
        return number + 1 + number / 3;
    /* Reads are all alike after the first few. */
    return number + 1 + (resource == READING ? number / 16 : 0);
}

static void sweep(trial_function *trial, const char *subject)
{
    uint64_t runs = 0;
    uint64_t refusals = 0;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        for (enum refusal refusal = ONCE; refusal <= FROM_THEN_ON; refusal++) {
            for (uint64_t number = 0, refused = 1; refused;
                 number = next_number(resource, number)) {
                (void)snprintf(place, sizeof place, "%s %" PRIu64 " refused%s", resources[resource],
                               number, refusal == ONCE ? "" : " with all later");
                remove_folder("index");
                start_refusing(resource, refusal, number);
                enum hr_status status = trial(subject);
                refused = stop_refusing();
                expect_clean(status, refused);
                runs += refused > 0;
                refusals += refused;
            }
        }
    }
    ck_assert_uint_gt(runs, 0);
    printf("%" PRIu64 " runs met %" PRIu64 " refusals\n", runs, refusals);
}

static enum hr_status set_options(const char *job, struct hr_options **options)
{
    char text[512];
    (void)snprintf(text, sizeof text, "index_dir=index threads=2 %s", job);
    enum hr_status status = hr_options_create(options, &error);
    for (char *rest = text, *word; status == HR_OK && (word = strsep(&rest, " "));)
        status = set_option_word(*options, word);
    return status == HR_OK && *position ? hr_options_set(*options, "resume", position, &error)
                                        : status;
}

static enum hr_status read_all(const char *job)
{
    struct hr_options *options = NULL;
    struct hr_pipeline *pipeline = NULL;
    struct run run = {.status = set_options(job, &options)};
    if (run.status == HR_OK)
        run.status = hr_pipeline_open(options, &pipeline, &error);
    hr_options_destroy(options);
    struct hr_batch *batch;
    while (run.status == HR_OK &&
           (run.status = hr_pipeline_next(pipeline, 60 * HR_SECOND_NS, &batch, &error)) == HR_OK) {
        is_exempt = true;
        note_batch(&run, batch);
        is_exempt = false;
        hr_batch_release(batch);
    }
    hr_pipeline_close(pipeline);
    expect(follows(&run, &reference, 0), "other batches");
    free_run(&run);
    return run.status == HR_END ? HR_OK : run.status;
}

static void prepare(const char *job)
{
    make_job_data(job, 40, 20);
    reference = run_pipeline("%s", job);
    ck_assert_int_eq(reference.status, HR_END);
}

static bool is_always_swept_whole(int job)
{
    return job == 1 || job == 8 || job == 10 || job == 12 || job == 16 || job == 19 || job == 22 ||
           job >= first_tree_job;
}

START_TEST(reading)
{
    is_sampled = !getenv("HEADRACE_TEST_SEEDS") && (UNDER_TSAN || !is_always_swept_whole(_i));
    prepare(jobs[_i]);
    /* Reads in a ring pass by the wrappers; the simulation fails those. */
    char job[512];
    (void)snprintf(job, sizeof job, "%s io_engine=%s", jobs[_i], _i % 4 == 1 ? "auto" : "pread");
    sweep(read_all, job);
}
END_TEST

#define SPLIT " feature=values:int32[-1] pack=split batch_size=4 splits=2 shuffle_buffer=30"

/* Epochs are counted, or a source and shards are added, and then each cursor is found again. */
START_TEST(resuming_with_changes_and_no_cursor)
{
    static const char *const runs[][2] = {
        {"files=data/none epochs=2 remainder=pad", "files=data/none epochs=2 remainder=pad"},
        {"source=data/none/part-00[01] epochs=0", "source=data/none source=data/gzip epochs=0"}};
    make_job_data(runs[_i][1], 40, 20);
    struct hr_pipeline *pipeline = open_pipeline("%s" SPLIT " pack_length=48 steps=3", runs[_i][0]);
    struct run before = drain(pipeline);
    (void)hr_pipeline_position(pipeline, position, sizeof position);
    position[strcspn(position, "\n")] = '\0';
    hr_pipeline_close(pipeline);
    free_run(&before);

    char job[384];
    (void)snprintf(
        job, sizeof job,
        "%s" SPLIT
        " pack_length=64 steps=8 allow_changes=pack_length,sources,shards io_engine=pread",
        runs[_i][1]);
    struct hr_options *options;
    assert_ok(set_options(job, &options));
    reference = run_options(options);
    ck_assert_msg(reference.status == HR_END && reference.batch_count == 5, "%s", error.message);
    sweep(read_all, job);
}
END_TEST

static enum hr_status inspect(const char *job)
{
    struct hr_options *options = NULL;
    struct hr_report *report = NULL;
    enum hr_status status = set_options(job, &options);
    if (status == HR_OK)
        status = hr_inspect(options, UINT64_MAX, &report, &error);
    expect(status != HR_OK || (report->records == reference.rows && report->feature_count == 3),
           "another report");
    hr_report_destroy(report);
    hr_options_destroy(options);
    return status;
}

START_TEST(inspecting)
{
    const char *job = _i ? "files=data/tree io_engine=pread" : "files=data/zstd io_engine=pread";
    prepare(job);
    sweep(inspect, job);
}
END_TEST

enum { WRITTEN_RECORDS = 4, WRITTEN_BYTES = 300000 };

static enum hr_status write_shard(const char *compression)
{
    static uint8_t text[WRITTEN_BYTES];
    struct hr_tensor tensor = {HR_BYTES, 0, NULL, &(struct hr_bytes){text, sizeof text}};
    struct hr_feature feature = {{(const uint8_t *)"text", 4}, false, 1, &tensor};
    struct hr_writer *writer = NULL;
    enum hr_status status = hr_writer_open("out/shard", compression, &writer, &error);
    for (int i = 0; status == HR_OK && i < WRITTEN_RECORDS; i++)
        status = hr_writer_write_example(writer, &feature, 1, &error);
    if (status == HR_OK)
        status = hr_writer_commit(writer, &error);
    hr_writer_destroy(writer);
    return status;
}

static off_t whole_bytes;

static enum hr_status replace_shard(const char *compression)
{
    expect(truncate("out/shard", 1) == 0, "no shard");
    enum hr_status status = write_shard(compression);
    struct stat facts;
    expect(stat("out/shard", &facts) == 0 && facts.st_size == (status == HR_OK ? whole_bytes : 1),
           "neither the old shard nor the new");
    return status;
}

START_TEST(writing)
{
    ck_assert_int_eq(mkdir("out", 0777), 0);
    assert_ok(write_shard(compressions[_i]));
    struct stat facts;
    ck_assert_int_eq(stat("out/shard", &facts), 0);
    whole_bytes = facts.st_size;
    sweep(replace_shard, compressions[_i]);
    ck_assert_msg(unlink("out/shard") == 0 && rmdir("out") == 0, "a temporary file was left");
}
END_TEST

static const char *const converted_paths[JOB_SHARDS] = {"out/0", "out/1", "out/2"};
static bool reshards;

/* Returns the size of the new shards, and removes them. */
static off_t take_converted(void)
{
    off_t bytes = 0;
    for (int i = 0; i < JOB_SHARDS; i++) {
        struct stat facts;
        bytes += stat(converted_paths[i], &facts) == 0 ? facts.st_size : 0;
        (void)unlink(converted_paths[i]);
    }
    expect(rmdir("out") == 0 && mkdir("out", 0777) == 0, "a temporary file was left");
    return bytes;
}

static enum hr_status convert(const char *job)
{
    struct hr_options *options = NULL;
    struct hr_conversion conversion = {.size = sizeof conversion,
                                       .paths = converted_paths,
                                       .path_count = reshards ? JOB_SHARDS - 1 : JOB_SHARDS,
                                       .compression = "zstd",
                                       .reshards = reshards};
    enum hr_status status = set_options(job, &options);
    if (status == HR_OK)
        status = hr_convert_shards(options, &conversion, &error);
    hr_options_destroy(options);
    expect(status != HR_OK || conversion.records == reference.rows, "other records");
    return status;
}

static enum hr_status convert_again(const char *job)
{
    enum hr_status status = convert(job);
    expect(take_converted() == whole_bytes || status != HR_OK, "other shards");
    return status;
}

START_TEST(converting)
{
    const char *job =
        _i / 2 ? "files=data/tar io_engine=pread" : "files=data/lines io_engine=pread";
    prepare(job);
    reshards = _i % 2;
    ck_assert_int_eq(mkdir("out", 0777), 0);
    assert_ok(convert(job));
    whole_bytes = take_converted();
    sweep(convert_again, job);
}
END_TEST

/* Returns whether it died of that. */
static bool dies_at_write(const char *job, uint64_t number)
{
    pid_t child = fork();
    if (child == 0) {
        start_refusing(WRITING, BY_SIGKILL, number);
        _exit(read_all(job));
    }
    int result;
    waitpid(child, &result, 0);
    expect(result == 0 || (WIFSIGNALED(result) && WTERMSIG(result) == SIGKILL), "another end");
    return result != 0;
}

START_TEST(an_index_cut_short_by_sigkill_or_a_full_disk_misleads_no_later_run)
{
    const char *job = jobs[2 + _i];
    prepare(job);
    uint64_t number = 0;
    for (;; number++) {
        (void)snprintf(place, sizeof place, "after write %" PRIu64, number);
        remove_folder("index");
        if (!dies_at_write(job, number))
            break;
        expect(read_all(job) == HR_OK, "after SIGKILL");

        remove_folder("index");
        start_refusing(WRITING, FROM_THEN_ON, number);
        enum hr_status status = read_all(job);
        stop_refusing();
        expect(status == HR_OK || strstr(error.message, "No space left"), "wording");
        expect(read_all(job) == HR_OK, "after a full disk");
    }
    ck_assert_uint_gt(number, JOB_SHARDS);
    printf("%" PRIu64 " runs were killed\n", number);
}
END_TEST

void add_tests(TCase *tests)
{
    skip_suite_if_quick();
    add_seeded_test(tests, reading, job_count);
    tcase_add_loop_test(tests, resuming_with_changes_and_no_cursor, 0, 2);
    tcase_add_loop_test(tests, inspecting, 0, 2);
    tcase_add_loop_test(tests, writing, 0, HR_COUNT_OF(compressions));
    tcase_add_loop_test(tests, converting, 0, 4);
    tcase_add_loop_test(tests, an_index_cut_short_by_sigkill_or_a_full_disk_misleads_no_later_run,
                        0, 2);
}
