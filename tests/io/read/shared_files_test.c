/* Descriptors were divided among the threads, so with many threads each reopened files all the
 * time. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/random.h"
#include "io/read/descriptors.h"
#include "tests/support/reading.h"
#include "tests/support/runs.h"

enum { SHARDS = 40, SHARD_BYTES = 64, THREADS = 8, ROUNDS = 300, READS_AT_ONCE = 4 };

int __real_open(const char *path, int flags, ...);
int __wrap_open(const char *path, int flags, ...);

/* Relaxed: it is read once the threads have been joined. */
static _Atomic unsigned shard_opens;

/* So many opens of the file "0" fail while the rival has the last descriptor, which it then closes.
 */
static int lost_races;
static struct hr_descriptors *rival;

static int lose_race(void)
{
    struct hr_file *file;
    ck_assert_int_eq(hr_descriptors_open_once(rival, "1", &file), 0);
    hr_descriptors_discard(rival, file);
    lost_races--;
    errno = EMFILE;
    return -1;
}

int __wrap_open(const char *path, int flags, ...)
{
    if (lost_races && strcmp(path, "0") == 0)
        return lose_race();
    va_list arguments;
    va_start(arguments, flags);
    bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = has_mode ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (strstr(path, "data/part-"))
        atomic_fetch_add_explicit(&shard_opens, 1, memory_order_relaxed);
    return __real_open(path, flags, mode);
}

static void limit_descriptors(rlim_t count)
{
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = count;
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

static int count_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

START_TEST(many_threads_open_each_shard_only_a_few_times)
{
    static const char job[] = "files=data feature=id:int64 shuffle=full batch_size=64 epochs=2";
    make_even_shards("data", SHARDS, 200, "none", 10);
    struct run reference = run_pipeline("%s threads=1", job);
    limit_descriptors(1024);
    int at_start = count_descriptors();
    struct hr_pipeline *pipeline = open_pipeline("%s threads=%d", job, _i ? 256 : 64);
    shard_opens = 0;
    struct run run = drain(pipeline);
    ck_assert_int_le(count_descriptors(), at_start + 512);
    hr_pipeline_close(pipeline);
    assert_same_batches(&run, &reference);
    /* There are 16,000 reads. Threads that miss a file at the same moment each open it. */
    ck_assert_uint_le(shard_opens, (uintmax_t)10 * SHARDS);
    ck_assert_int_eq(count_descriptors(), at_start);
    free_run(&run);
    free_run(&reference);
}
END_TEST

/* ---- Readers alone ---- */

static uint8_t contents[SHARDS][SHARD_BYTES];
static struct hr_shard shards[SHARDS];
static struct hr_reader_config config;

static struct hr_reader_choice share(const char *io_engine, uint64_t readers, uint64_t descriptors)
{
    static char paths[SHARDS][8];
    for (size_t i = 0; i < SHARDS; i++) {
        (void)snprintf(paths[i], sizeof paths[i], "%zu", i);
        fill_randomly(contents[i], SHARD_BYTES, i);
        shards[i] = store_shard(paths[i], contents[i], SHARD_BYTES);
    }
    struct hr_reader_choice choice;
    assert_ok(hr_reader_choose(io_engine, &choice, &error));
    config = (struct hr_reader_config){
        .kind = choice.kind, .depth = READS_AT_ONCE, .may_fall_back = true};
    assert_ok(hr_shared_files_create(&config, readers, descriptors, &choice, &error));
    return choice;
}

/* Returns NULL if every read gave the bytes of its own shard. */
static void *read_at_random(void *seed)
{
    struct hr_reader *reader;
    bool is_right = hr_reader_open(&config, NULL, &reader, NULL) == HR_OK;
    for (uint64_t round = 0; is_right && round < ROUNDS; round++) {
        struct hr_read reads[READS_AT_ONCE];
        uint8_t landed[READS_AT_ONCE][SHARD_BYTES];
        for (size_t i = 0; i < READS_AT_ONCE; i++) {
            size_t shard = hr_derive(hr_derive((uintptr_t)seed, round), i) % SHARDS;
            reads[i] =
                (struct hr_read){.shard = &shards[shard], .data = landed[i], .size = SHARD_BYTES};
            hr_reader_submit(reader, &reads[i]);
        }
        while (hr_reader_pending(reader))
            hr_reader_wait(reader);
        for (size_t i = 0; i < READS_AT_ONCE; i++)
            is_right &= !reads[i].failure &&
                        memcmp(landed[i], contents[reads[i].shard - shards], SHARD_BYTES) == 0;
    }
    hr_reader_close(reader);
    return is_right ? NULL : seed;
}

static void read_on_threads(void)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, read_at_random, &contents[i]), 0);
    for (size_t i = 0; i < THREADS; i++) {
        void *failure;
        ck_assert_int_eq(pthread_join(threads[i], &failure), 0);
        ck_assert_ptr_null(failure);
    }
}

START_TEST(threads_that_evict_each_others_files_read_the_right_bytes)
{
    static const uint64_t descriptors[] = {THREADS, THREADS + 1, THREADS + 8, THREADS + 40};
    int at_start = count_descriptors();
    share("auto", THREADS, descriptors[_i]);
    read_on_threads();
    /* The last reader has closed the files. */
    ck_assert_int_eq(count_descriptors(), at_start);
    hr_shared_files_destroy(config.shared_files);
}
END_TEST

START_TEST(threads_take_turns_with_the_few_descriptors_that_the_host_has_left)
{
    share("pread", THREADS, 512);
    int lowest_free = open(".", O_RDONLY);
    close(lowest_free);
    limit_descriptors((rlim_t)lowest_free + 2);
    read_on_threads();
    limit_descriptors(1024);
    hr_shared_files_destroy(config.shared_files);
}
END_TEST

START_TEST(a_descriptor_that_another_reader_has_just_closed_is_tried_for)
{
    struct hr_reader *reader, *other;
    share("pread", 2, 16);
    assert_ok(hr_reader_open(&config, NULL, &reader, &error));
    assert_ok(hr_reader_open(&config, NULL, &other, &error));
    rival = hr_reader_descriptors(other);
    lost_races = 5;
    struct hr_file *file;
    ck_assert_int_eq(hr_descriptors_acquire(hr_reader_descriptors(reader), shards, &file), 0);
    ck_assert_int_eq(lost_races, 0);
    hr_descriptors_release(hr_reader_descriptors(reader), file);
    hr_reader_close(reader);
    hr_reader_close(other);
    hr_shared_files_destroy(config.shared_files);
}
END_TEST

START_TEST(rings_go_to_as_many_readers_as_there_is_room_for)
{
    struct hr_reader_choice choice = share("io_uring", THREADS, THREADS + 12);
    ck_assert_ptr_nonnull(strstr(choice.reason, "a ring on 3 of 8 threads"));
    int at_start = count_descriptors();
    for (int round = 0; round < 2; round++) {
        struct hr_reader *readers[THREADS];
        for (size_t i = 0; i < THREADS; i++)
            assert_ok(hr_reader_open(&config, NULL, &readers[i], &error));
        ck_assert_int_eq(count_descriptors(), at_start + 3 * 2);
        for (size_t i = 0; i < THREADS; i++)
            hr_reader_close(readers[i]);
    }
    hr_shared_files_destroy(config.shared_files);
}
END_TEST

static char read_auxiliary(struct hr_reader *reader)
{
    struct hr_descriptors *descriptors = hr_reader_descriptors(reader);
    struct hr_file *file = hr_descriptors_find_auxiliary(descriptors, shards, 1);
    if (!file)
        ck_assert_int_eq(hr_descriptors_open_auxiliary(descriptors, shards, 1, "index", &file), 0);
    char version = 0;
    struct hr_read read = {.shard = shards, .data = (uint8_t *)&version, .size = 1};
    hr_reader_submit_auxiliary(reader, &read, file);
    while (!read.done)
        hr_reader_wait(reader);
    return version;
}

START_TEST(a_forgotten_auxiliary_file_is_opened_afresh_whatever_other_readers_do)
{
    struct hr_reader *reader, *other;
    share("pread", 2, 16);
    assert_ok(hr_reader_open(&config, NULL, &reader, &error));
    assert_ok(hr_reader_open(&config, NULL, &other, &error));
    store_shard("index", "a", 1);
    hr_descriptors_forget_auxiliary(hr_reader_descriptors(reader), shards, 1);
    ck_assert_int_eq(read_auxiliary(other), 'a');
    store_shard("index", "b", 1);
    ck_assert_int_eq(read_auxiliary(other), 'a');
    ck_assert_int_eq(read_auxiliary(reader), 'b');
    ck_assert_int_eq(read_auxiliary(other), 'b');
    hr_reader_close(reader);
    hr_reader_close(other);
    hr_shared_files_destroy(config.shared_files);
}
END_TEST

START_TEST(a_read_of_an_auxiliary_file_does_not_wait_behind_one_that_needs_its_descriptor)
{
    share("pread", 1, 1);
    struct hr_reader *reader;
    assert_ok(hr_reader_open(&config, NULL, &reader, &error));
    store_shard("index", "a", 1);
    uint8_t landed[SHARD_BYTES];
    struct hr_read read = {.shard = shards, .data = landed, .size = SHARD_BYTES};
    hr_reader_submit(reader, &read);
    ck_assert_int_eq(read_auxiliary(reader), 'a');
    hr_reader_close(reader);
    hr_shared_files_destroy(config.shared_files);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, many_threads_open_each_shard_only_a_few_times, 0, 2);
    tcase_add_loop_test(tests, threads_that_evict_each_others_files_read_the_right_bytes, 0, 4);
    tcase_add_test(tests, threads_take_turns_with_the_few_descriptors_that_the_host_has_left);
    tcase_add_test(tests, a_descriptor_that_another_reader_has_just_closed_is_tried_for);
    tcase_add_test(tests, a_forgotten_auxiliary_file_is_opened_afresh_whatever_other_readers_do);
    tcase_add_test(tests,
                   a_read_of_an_auxiliary_file_does_not_wait_behind_one_that_needs_its_descriptor);

    struct hr_reader_choice choice;
    if (hr_reader_choose("io_uring", &choice, &error) == HR_OK)
        tcase_add_test(tests, rings_go_to_as_many_readers_as_there_is_room_for);
    else
        printf("the test of rings is skipped: %s\n", choice.reason);
}
