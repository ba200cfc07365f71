#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/numbers.h"
#include "io/read/reader_kind.h"
#include "tests/support/reading.h"
#include "tests/support/suite.h"

enum { SHARDS = 12, PIECE_BYTES = 2 * HR_READ_ALIGNMENT, PIECES = 3, SHARD_BYTES = 20001 };

static uint8_t contents[SHARDS][SHARD_BYTES];
static _Alignas(HR_READ_ALIGNMENT) uint8_t landed[SHARDS][PIECES * PIECE_BYTES];
static struct hr_shard shards[SHARDS];
static struct hr_read reads[PIECES][SHARDS];

static void store_shards(void)
{
    static char paths[SHARDS][8];
    for (size_t i = 0; i < SHARDS; i++) {
        (void)snprintf(paths[i], sizeof paths[i], "%zu", i);
        fill_randomly(contents[i], SHARD_BYTES, i);
        shards[i] = store_shard(paths[i], contents[i], SHARD_BYTES);
    }
}

static struct hr_read *submit(struct hr_reader *reader, size_t shard, size_t piece)
{
    struct hr_read *read = &reads[piece][shard];
    *read = (struct hr_read){.shard = &shards[shard],
                             .data = landed[shard] + piece * PIECE_BYTES,
                             .offset = piece * PIECE_BYTES,
                             .size = PIECE_BYTES};
    hr_reader_submit(reader, read);
    return read;
}

static void submit_all(struct hr_reader *reader)
{
    memset(landed, 0, sizeof landed);
    for (size_t i = 0; i < (size_t)PIECES * SHARDS; i++)
        submit(reader, i % SHARDS, i / SHARDS);
}

static void read_all(struct hr_reader *reader)
{
    submit_all(reader);
    size_t finished = 0;
    while (hr_reader_pending(reader))
        finished += hr_reader_wait(reader);
    ck_assert_uint_eq(finished, (size_t)PIECES * SHARDS);
    for (size_t i = 0; i < SHARDS; i++) {
        for (size_t piece = 0; piece < PIECES; piece++)
            ck_assert(reads[piece][i].done && !reads[piece][i].failure);
        ck_assert_int_eq(memcmp(landed[i], contents[i], SHARD_BYTES), 0);
    }
}

static enum hr_status read_piece(struct hr_reader *reader, size_t shard, size_t piece)
{
    const struct hr_read *read = submit(reader, shard, piece);
    while (!read->done)
        hr_reader_wait(reader);
    return read->failure ? hr_read_explain(read, &error) : HR_OK;
}

static int lowest_free_descriptor(void)
{
    int descriptor = open(".", O_RDONLY);
    close(descriptor);
    return descriptor;
}

static int open_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

START_TEST(reads_arrive_whole_with_any_number_of_descriptors)
{
    store_shards();
    int at_start = open_descriptors();
    for (unsigned descriptors_max = 1; descriptors_max <= 16; descriptors_max *= 4) {
        struct hr_io_counters counters = {0};
        struct hr_reader *reader = open_reader(_i, descriptors_max, &counters);
        int without_files = open_descriptors();
        evict_shard(&shards[1]);
        read_all(reader);
        ck_assert_uint_eq(hr_counter_read(&counters.read_bytes), sizeof contents);
        ck_assert_int_le(open_descriptors(), without_files + (int)descriptors_max);
        hr_reader_close(reader);
    }
    ck_assert_int_eq(open_descriptors(), at_start);
}
END_TEST

START_TEST(the_descriptor_limit_of_the_process_evicts_or_fails)
{
    store_shards();
    struct hr_reader *reader = open_reader(_i, 64, NULL);
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
    struct rlimit limit = {(rlim_t)lowest_free_descriptor(), usual.rlim_max};
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_fails(read_piece(reader, 0, 0), HR_IO, "Too many open files");
    limit.rlim_cur++;
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
    read_all(reader);
    hr_reader_close(reader);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &usual), 0);
}
END_TEST

START_TEST(a_shard_that_is_not_as_listed_fails)
{
    store_shards();
    struct hr_reader *reader = open_reader(_i, 4, NULL);
    ck_assert_int_eq(unlink("0"), 0);
    assert_fails(read_piece(reader, 0, 0), HR_NOT_FOUND, "0: cannot read");
    ck_assert_int_eq(mkfifo("0", 0600), 0);
    assert_fails(read_piece(reader, 0, 0), HR_IO, "0: the file has changed");
    shards[1].size_bytes++;
    assert_fails(read_piece(reader, 1, 0), HR_IO, "1: the file has changed");
    shards[2].modified_ns++;
    assert_fails(read_piece(reader, 2, 0), HR_IO, "2: the file has changed");
    assert_ok(read_piece(reader, 3, 0));
    ck_assert_int_eq(truncate("3", PIECE_BYTES + 5), 0);
    assert_fails(read_piece(reader, 3, 1), HR_IO, "3: the file has become shorter");
    hr_reader_close(reader);
}
END_TEST

START_TEST(a_direct_read_that_is_refused_goes_through_the_cache)
{
    store_shards();
    struct hr_reader *reader = open_reader(_i, 4, NULL);
    struct hr_read unaligned = {.shard = shards, .data = landed[0] + 1, .offset = 3, .size = 77};
    hr_reader_submit(reader, &unaligned);
    while (!unaligned.done)
        hr_reader_wait(reader);
    ck_assert_int_eq(unaligned.failure, 0);
    ck_assert_mem_eq(unaligned.data, contents[0] + 3, 77);
    hr_reader_close(reader);
}
END_TEST

START_TEST(closing_ends_every_read)
{
    store_shards();
    struct hr_reader *reader = open_reader(_i, 2, NULL);
    submit_all(reader);
    hr_reader_poll(reader);
    struct hr_read late = {.shard = shards, .data = landed[0], .size = 1};
    hr_reader_submit(reader, &late);
    hr_reader_close(reader);
    ck_assert_int_eq(late.failure, ECANCELED);
    for (size_t i = 0; i < (size_t)PIECES * SHARDS; i++)
        ck_assert(reads[i / SHARDS][i % SHARDS].done);
}
END_TEST

START_TEST(advancing_leaves_the_count_for_the_next_poll)
{
    store_shards();
    struct hr_reader *reader = open_reader(WAY_PREAD, 2, NULL);
    const struct hr_read *read = submit(reader, 0, 0);
    while (!read->done)
        hr_reader_advance(reader);
    ck_assert_uint_eq(hr_reader_poll(reader), 1);
    ck_assert_uint_eq(hr_reader_wait(reader), 0);
    hr_reader_close(reader);
}
END_TEST

static int silent_pipe[2];

static void start_on_silent_pipe(void *state, const struct hr_transfer *transfer)
{
    struct hr_transfer diverted = *transfer;
    diverted.descriptor = silent_pipe[0];
    hr_reader_uring.start(state, &diverted);
}

static bool is_main_thread_asleep(void)
{
    char state = '?';
    FILE *file = fopen("/proc/self/stat", "re");
    (void)!fscanf(file, "%*s (%*[^)]) %c", &state);
    (void)fclose(file);
    return state == 'S';
}

static void *wake_once_asleep(void *reader)
{
    while (!is_main_thread_asleep())
        usleep(100);
    hr_reader_wake(reader);
    return NULL;
}

START_TEST(another_thread_can_end_a_wait_in_the_ring)
{
    store_shards();
    ck_assert_int_eq(pipe(silent_pipe), 0);
    struct hr_reader_kind kind = hr_reader_uring;
    kind.start = start_on_silent_pipe;
    struct hr_reader *reader;
    assert_ok(
        hr_reader_open(&(struct hr_reader_config){.kind = &kind, .depth = 1, .descriptors_max = 1},
                       NULL, &reader, &error));
    const struct hr_read *read = submit(reader, 0, 0);
    hr_reader_wake(reader);
    ck_assert_uint_eq(hr_reader_wait(reader), 0);
    for (int round = 0; round < 5; round++) {
        pthread_t waker;
        ck_assert_int_eq(pthread_create(&waker, NULL, wake_once_asleep, reader), 0);
        ck_assert_uint_eq(hr_reader_wait(reader), 0);
        pthread_join(waker, NULL);
    }
    ck_assert_int_eq(write(silent_pipe[1], contents[0], PIECE_BYTES), PIECE_BYTES);
    ck_assert_uint_eq(hr_reader_wait(reader), 1);
    ck_assert_int_eq(read->failure, 0);
    hr_reader_close(reader);
}
END_TEST

START_TEST(a_refused_ring_falls_back_and_says_why)
{
    forbid(_i ? SYS_io_uring_enter : SYS_io_uring_setup);
    struct hr_reader_choice choice;
    assert_ok(hr_reader_choose("auto", &choice, &error));
    ck_assert_str_eq(choice.name, "pread");
    ck_assert_ptr_nonnull(strstr(choice.reason, "io_uring was refused (Operation not permitted)"));
    assert_fails(hr_reader_choose("io_uring", &choice, &error), HR_UNSUPPORTED, "or pread");
}
END_TEST

START_TEST(a_ring_that_stops_working_fails_its_reads)
{
    store_shards();
    struct hr_reader *reader = open_reader(WAY_URING, 2, NULL);
    forbid(SYS_io_uring_enter);
    for (size_t i = 0; i < SHARDS; i++)
        assert_fails(read_piece(reader, i, 0), HR_IO, "not permitted");
    hr_reader_close(reader);
}
END_TEST

START_TEST(an_unknown_engine_is_refused)
{
    struct hr_reader_choice choice;
    assert_fails(hr_reader_choose("aio", &choice, &error), HR_INVALID, "auto, io_uring, pread");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, reads_arrive_whole_with_any_number_of_descriptors, 0, WAY_COUNT);
    tcase_add_loop_test(tests, the_descriptor_limit_of_the_process_evicts_or_fails, 0, WAY_COUNT);
    tcase_add_loop_test(tests, a_shard_that_is_not_as_listed_fails, 0, WAY_COUNT);
    tcase_add_loop_test(tests, a_direct_read_that_is_refused_goes_through_the_cache, 0, WAY_COUNT);
    tcase_add_loop_test(tests, closing_ends_every_read, 0, WAY_COUNT);
    tcase_add_test(tests, advancing_leaves_the_count_for_the_next_poll);
    tcase_add_test(tests, an_unknown_engine_is_refused);

    struct hr_reader_choice choice;
    if (hr_reader_choose("io_uring", &choice, &error) != HR_OK) {
        printf("the tests of io_uring itself are skipped: %s\n", choice.reason);
        return;
    }
    tcase_add_test(tests, another_thread_can_end_a_wait_in_the_ring);
    tcase_add_loop_test(tests, a_refused_ring_falls_back_and_says_why, 0, 2);
    tcase_add_test(tests, a_ring_that_stops_working_fails_its_reads);
}
