/* The index is built once, shared, mended and never believed against the data. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/random.h"
#include "tests/support/runs.h"

#define JOB "files=data feature=id:int64 index_dir=index batch_size=50 shuffle_buffer=4096 "

static const char *const shuffles[] = {"none", "stream", "blocks", "full"};

static glob_t list(const char *pattern)
{
    glob_t found = {0};
    (void)glob(pattern, 0, NULL, &found);
    return found;
}

static size_t count_files(const char *pattern)
{
    glob_t found = list(pattern);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static struct stat facts_of(const char *path)
{
    struct stat facts;
    ck_assert_int_eq(stat(path, &facts), 0);
    return facts;
}

static void set_time(const char *path, struct timespec time)
{
    ck_assert_int_eq(utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, 0), 0);
}

static int watch_index_folder(void)
{
    (void)mkdir("index", 0777);
    int watch = inotify_init1(IN_NONBLOCK);
    ck_assert_int_ge(inotify_add_watch(watch, "index", IN_CREATE | IN_MOVED_TO), 0);
    return watch;
}

/* How often any process has indexed a shard, since the last call. */
static size_t count_builds(int watch)
{
    size_t builds = 0;
    _Alignas(struct inotify_event) char events[4096];
    for (ssize_t size; (size = read(watch, events, sizeof events)) > 0;) {
        for (char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;
            const char *suffix = strrchr(event->name, '.');
            builds += suffix && strcmp(suffix, ".index") == 0;
            at += sizeof *event + event->len;
        }
    }
    return builds;
}

static void assert_whole_epoch(const char *settings, size_t records)
{
    struct run run = run_pipeline("%s", settings);
    ck_assert_msg(run.status == HR_END, "%s", error.message);
    assert_distinct(run.ids, run.rows, records, records);
    free_run(&run);
}

/* Destroys the options. */
static enum hr_status build(struct hr_options *options)
{
    enum hr_status status = hr_index_build(options, &error);
    hr_options_destroy(options);
    return status;
}

START_TEST(only_shards_that_have_changed_are_indexed_again)
{
    int watch = watch_index_folder();
    make_even_shards("data", 3, 300, "none", 10);
    assert_whole_epoch(JOB "shuffle=blocks", 900);
    ck_assert_uint_eq(count_builds(watch), 3);
    assert_whole_epoch("files=./data/../data/part-* feature=id:int64 index_dir=index shuffle=full",
                       900);
    ck_assert_uint_eq(count_builds(watch), 0);

    make_shards("longer", (size_t[]){300, 300, 450}, 3, "zstd", 10);
    ck_assert_int_eq(rename("longer/part-002", "data/part-002"), 0);
    assert_whole_epoch(JOB "shuffle=blocks", 1050);
    ck_assert_uint_eq(count_builds(watch), 1);
    set_time("data/part-000", (struct timespec){1, 0});
    assert_whole_epoch(JOB "shuffle=blocks", 1050);
    ck_assert_uint_eq(count_builds(watch), 1);
    ck_assert_uint_eq(count_files("data/*"), 3);
}
END_TEST

START_TEST(offsets_take_less_than_eight_bytes_a_record)
{
    make_even_shards("data", 1, 5000, _i ? "zstd" : "none", 3000);
    assert_ok(build(make_options(JOB)));
    glob_t files = list("index/*.index");
    ck_assert_int_lt(facts_of(files.gl_pathv[0]).st_size, 8 * 5000L);
    globfree(&files);
}
END_TEST

static size_t read_only_file(const char *pattern, uint8_t *bytes, size_t capacity)
{
    glob_t files = list(pattern);
    ck_assert_uint_eq(files.gl_pathc, 1);
    int descriptor = open(files.gl_pathv[0], O_RDONLY);
    size_t size = (size_t)read(descriptor, bytes, capacity);
    ck_assert(size < capacity && close(descriptor) == 0);
    globfree(&files);
    return size;
}

START_TEST(one_large_shard_has_the_same_index_on_any_threads_and_limit)
{
    static uint8_t alone[1 << 16];
    static uint8_t shared[sizeof alone];
    make_even_shards("data", 1, 8000, "none", 4000);
    flip_bit("data/part-000", record_offset("data/part-000", 5000) + 1);
    assert_ok(build(make_options("files=data on_error=skip index_dir=alone threads=1")));
    assert_ok(
        build(make_options("files=data on_error=skip index_dir=shared threads=8 memory_limit=%s",
                           _i ? "4MiB" : "1GiB")));
    size_t size = read_only_file("alone/*.index", alone, sizeof alone);
    ck_assert_uint_eq(read_only_file("shared/*.index", shared, sizeof shared), size);
    ck_assert(memcmp(alone, shared, size) == 0);
}
END_TEST

START_TEST(a_damaged_index_changes_no_batch)
{
    struct hr_random random = {(uint64_t)_i};
    make_even_shards("data", 2, 700, _i ? "zstd" : "none", 200);
    struct run sound = run_pipeline(JOB "shuffle=blocks");
    for (int round = 0; round < (UNDER_TSAN ? 12 : 60); round++) {
        glob_t files = list("index/*.*");
        for (size_t i = 0; i < files.gl_pathc; i++) {
            const char *path = files.gl_pathv[i];
            uint64_t size = (uint64_t)facts_of(path).st_size;
            uint64_t harm = hr_random_below(&random, 6);
            /* The summary and the seal are a small part of a file. */
            if (size && harm < 2)
                flip_bit(path, size - 1 - hr_random_below(&random, harm ? size : hr_min(size, 88)));
            else if (size && harm == 2)
                ck_assert_int_eq(truncate(path, (off_t)hr_random_below(&random, size)), 0);
            else if (harm == 3)
                ck_assert_int_eq(unlink(path), 0);
        }
        globfree(&files);
        struct run run = run_pipeline(JOB "shuffle=blocks");
        assert_same_batches(&run, &sound);
        free_run(&run);
    }
    free_run(&sound);
}
END_TEST

START_TEST(a_cache_that_is_cleared_during_a_run_is_made_again)
{
    size_t records = make_even_shards("data", 40, 200, "none", 2000);
    struct hr_pipeline *pipeline = open_pipeline(JOB "shuffle=blocks shuffle_buffer=1");
    ck_assert_int_eq(rename("index", "cleared"), 0);
    struct run run = drain(pipeline);
    hr_pipeline_close(pipeline);
    assert_distinct(run.ids, run.rows, records, records);
    free_run(&run);
}
END_TEST

/* Records of zeros, in a file whose time never changes. */
static void write_records(size_t count, size_t size)
{
    static const uint8_t zeros[256];
    struct hr_writer *writer;
    assert_ok(hr_writer_open("shard", NULL, &writer, &error));
    while (count-- > 0)
        assert_ok(hr_writer_write(writer, zeros, size, &error));
    assert_ok(hr_writer_commit(writer, &error));
    hr_writer_destroy(writer);
    set_time("shard", (struct timespec){1, 0});
}

START_TEST(an_index_that_disagrees_with_the_framing_is_an_error_once)
{
    /* With their framing, 300 records of 84 bytes are as long as 200 of 134 and 500 of 44. */
    size_t count = _i / 4 % 2 ? 200 : 500;
    char job[128];
    (void)snprintf(job, sizeof job, "files=shard index_dir=index splits=2 shuffle=%s on_error=%s",
                   shuffles[_i % 4], _i / 8 ? "skip" : "fail");
    write_records(300, 84);
    assert_ok(build(make_options("%s", job)));
    write_records(count, 30000 / count - 16);
    struct run run = run_pipeline("%s", job);
    assert_fails(run.status, HR_DAMAGED, "disagrees with its index");
    ck_assert_str_eq(error.shard, "shard");
    free_run(&run);
    run = run_pipeline("%s", job);
    ck_assert_int_eq(run.status, HR_END);
    ck_assert_uint_eq(run.stats.records, count);
    free_run(&run);
}
END_TEST

START_TEST(known_damage_fails_every_rank_at_once)
{
    make_even_shards("data", 2, 300, "none", 10);
    uint64_t offset = record_offset("data/part-001", 290);
    flip_bit("data/part-001", offset + 20);
    for (int rank = 0; rank < 2; rank++) {
        struct hr_options *options = make_options(JOB "rank=%d world_size=2 remainder=pad", rank);
        struct hr_pipeline *pipeline;
        assert_fails(hr_pipeline_open(options, &pipeline, &error), HR_DAMAGED, "checksum");
        ck_assert_str_eq(error.shard, "data/part-001");
        ck_assert_int_eq(error.record, 290);
        ck_assert_int_eq(error.offset, offset);
        ck_assert_int_eq(build(options), HR_DAMAGED);
    }
    assert_ok(build(make_options(JOB "on_error=skip")));
}
END_TEST

START_TEST(ranks_index_a_share_each)
{
    int watch = watch_index_folder();
    make_even_shards("data", 5, 100, "none", 10);
    static const size_t shares[] = {2, 2, 1};
    for (size_t rank = 0; rank < 3; rank++) {
        ck_assert_uint_eq(count_files("index/*.manifest"), 0);
        assert_ok(build(make_options(JOB "rank=%zu world_size=3", rank)));
        ck_assert_uint_eq(count_builds(watch), shares[rank]);
    }
    ck_assert_uint_eq(count_files("index/*.manifest"), 1);
    assert_ok(build(make_options(JOB "rank=7 world_size=8")));
    assert_whole_epoch(JOB "shuffle=full", 500);
    ck_assert_uint_eq(count_builds(watch), 0);
}
END_TEST

START_TEST(processes_that_start_at_once_share_the_work)
{
    enum { PROCESSES = 8, SHARDS = 24 };
    int watch = watch_index_folder();
    size_t records = make_even_shards("data", SHARDS, 500, "gzip", 2000);
    struct hr_options *options = make_options(JOB);
    for (int i = 0; i < PROCESSES; i++) {
        uint64_t found = 0;
        if (fork() == 0)
            _exit(hr_epoch_length(options, &found, NULL, NULL) != HR_OK || found != records);
    }
    for (int i = 0, status; i < PROCESSES; i++)
        ck_assert(wait(&status) > 0 && status == 0);
    ck_assert_uint_eq(count_builds(watch), SHARDS);
    hr_options_destroy(options);
}
END_TEST

struct watcher {
    int locks;
    bool cancels;
    unsigned calls;
    uint64_t done_bytes;
    uint64_t total_bytes;
};

static bool watch_progress(void *context, const struct hr_progress_info *progress)
{
    struct watcher *watcher = context;
    ck_assert(progress->done_bytes >= watcher->done_bytes &&
              progress->done_bytes <= progress->total_bytes);
    watcher->done_bytes = progress->done_bytes;
    watcher->total_bytes = progress->total_bytes;
    if (++watcher->calls == 2 && !watcher->cancels)
        close(watcher->locks);
    return !watcher->cancels;
}

START_TEST(waiting_for_another_process_shows_progress_and_ends_when_it_dies_or_on_request)
{
    make_even_shards("data", 1, 100, "none", 10);
    ck_assert_int_eq(mkdir("index", 0777), 0);
    struct watcher watcher = {open("index/.locks", O_RDWR | O_CREAT, 0666), .cancels = _i};
    ck_assert_int_eq(fcntl(watcher.locks, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
    struct hr_options *options = make_options(JOB);
    hr_options_set_progress(options, watch_progress, &watcher);
    ck_assert_int_eq(build(options), watcher.cancels ? HR_CANCELLED : HR_OK);
    ck_assert_uint_ge(watcher.calls, watcher.cancels ? 1 : 3);
    ck_assert_uint_eq(watcher.total_bytes, facts_of("data/part-000").st_size);
    ck_assert_uint_eq(watcher.done_bytes, watcher.cancels ? 0 : watcher.total_bytes);
}
END_TEST

START_TEST(the_folder_is_the_first_of_four_that_is_given)
{
    static const char *const variables[] = {"TMPDIR", "HOME", "XDG_CACHE_HOME",
                                            "HEADRACE_INDEX_DIR"};
    static const char *const files[] = {"headrace-index-*/*.index", ".cache/headrace/*.index",
                                        "headrace/*.index", "*.index"};
    make_even_shards("data", 1, 10, "none", 0);
    char *here = getcwd(NULL, 0);
    for (size_t i = 0; i < HR_COUNT_OF(variables); i++)
        ck_assert_int_eq(unsetenv(variables[i]), 0);
    for (size_t i = 0; i < HR_COUNT_OF(variables); i++) {
        ck_assert_int_eq(setenv(variables[i], here, 1), 0);
        assert_ok(build(make_options("files=data")));
        ck_assert_uint_eq(count_files(files[i]), 1);
    }
    assert_fails(build(make_options("files=data index_dir=data/part-000")), HR_IO, "set index_dir");
    free(here);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, only_shards_that_have_changed_are_indexed_again);
    tcase_add_loop_test(tests, offsets_take_less_than_eight_bytes_a_record, 0, 2);
    tcase_add_loop_test(tests, one_large_shard_has_the_same_index_on_any_threads_and_limit, 0, 2);
    tcase_add_loop_test(tests, a_damaged_index_changes_no_batch, 0, 2);
    tcase_add_test(tests, a_cache_that_is_cleared_during_a_run_is_made_again);
    tcase_add_loop_test(tests, an_index_that_disagrees_with_the_framing_is_an_error_once, 0, 16);
    tcase_add_test(tests, known_damage_fails_every_rank_at_once);
    tcase_add_test(tests, ranks_index_a_share_each);
    tcase_add_test(tests, processes_that_start_at_once_share_the_work);
    tcase_add_loop_test(
        tests, waiting_for_another_process_shows_progress_and_ends_when_it_dies_or_on_request, 0,
        2);
    tcase_add_test(tests, the_folder_is_the_first_of_four_that_is_given);
}
