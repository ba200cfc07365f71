#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/numbers.h"
#include "base/random.h"
#include "io/format/tfrecord.h"
#include "tests/support/suite.h"

enum { BYTES_MAX = 4 << 20, LARGE_BYTES = 300000 };

static uint8_t expected[BYTES_MAX], stored[BYTES_MAX], decoded[BYTES_MAX];
static size_t expected_size;
static bool refuses_unnamed_files;

/* Stands in for a file system without O_TMPFILE, such as NFS. */
int openat_or_refuse(int folder, const char *path, int flags, ...) __asm__("openat");
int openat_or_refuse(int folder, const char *path, int flags, ...)
{
    bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    va_list arguments;
    va_start(arguments, flags);
    int mode = is_unnamed || flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    errno = EOPNOTSUPP;
    return is_unnamed && refuses_unnamed_files
               ? -1
               : (int)syscall(SYS_openat, folder, path, flags, mode);
}

static size_t count_files(const char *pattern)
{
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static size_t load_shard(void)
{
    FILE *file = fopen("shard", "rb");
    ck_assert_ptr_nonnull(file);
    size_t size = fread(stored, 1, sizeof stored, file);
    ck_assert_int_eq(fclose(file), 0);
    return size;
}

/* Start "shard" with records of many sizes, and put their framed bytes in expected. */
static struct hr_writer *start_shard(const char *compression, size_t records)
{
    struct hr_writer *writer;
    assert_ok(hr_writer_open("shard", compression, &writer, &error));
    struct hr_random random = {1};
    expected_size = 0;
    for (size_t i = 0; i < records; i++) {
        size_t size = i % 500 == 499 ? LARGE_BYTES : i % 700;
        uint8_t *payload = expected + expected_size + HR_TFRECORD_HEADER_BYTES;
        for (size_t j = 0; j < size; j++)
            payload[j] = (uint8_t)hr_random_below(&random, 100);
        hr_tfrecord_frame(payload, size, expected + expected_size, payload + size);
        expected_size += HR_TFRECORD_HEADER_BYTES + size + HR_TFRECORD_FOOTER_BYTES;
        assert_ok(hr_writer_write(writer, size ? payload : NULL, size, &error));
    }
    return writer;
}

static size_t write_shard(const char *compression, size_t records)
{
    struct hr_writer *writer = start_shard(compression, records);
    ck_assert_uint_eq(hr_writer_size(writer), expected_size);
    assert_ok(hr_writer_commit(writer, &error));
    assert_fails(hr_writer_write(writer, "x", 1, &error), HR_INVALID, "already been committed");
    hr_writer_destroy(writer);
    return load_shard();
}

static void assert_expected(const uint8_t *bytes, size_t size)
{
    ck_assert_uint_eq(size, expected_size);
    ck_assert(memcmp(bytes, expected, size) == 0);
}

START_TEST(other_decoders_read_what_is_written)
{
    size_t records = (size_t)_i * 500;
    assert_expected(stored, write_shard(NULL, records));

    uLongf size = sizeof decoded;
    ck_assert_int_eq(uncompress(decoded, &size, stored, write_shard("zlib:1", records)), Z_OK);
    assert_expected(decoded, size);

    ck_assert_uint_gt(write_shard("GZIP", records), 0);
    gzFile file = gzopen("shard", "rb");
    assert_expected(decoded, (size_t)gzread(file, decoded, sizeof decoded));
    ck_assert(!gzdirect(file) && gzclose(file) == Z_OK);

    size = write_shard("zstd", records);
    ck_assert_uint_gt(size, 0);
    assert_expected(decoded, ZSTD_decompress(decoded, sizeof decoded, stored, size));
}
END_TEST

START_TEST(zstd_frames_are_small_checked_and_hold_whole_records)
{
    size_t size = write_shard("zstd:1", 1200), frames = 0;
    for (size_t offset = 0; offset < size; frames++) {
        size_t frame_size = ZSTD_findFrameCompressedSize(stored + offset, size - offset);
        size_t plain_size = ZSTD_decompress(decoded, sizeof decoded, stored + offset, frame_size);
        ck_assert_msg(stored[offset + 4] & 4, "the frame has no checksum");
        ck_assert(plain_size < 65 * HR_KIB || plain_size == LARGE_BYTES + 16);
        size_t end = 0;
        while (end < plain_size)
            end += 16 + hr_load64(decoded + end);
        ck_assert_uint_eq(end, plain_size);
        offset += frame_size;
    }
    ck_assert_uint_lt(frames, 15);
}
END_TEST

START_TEST(only_a_commit_changes_the_folder)
{
    refuses_unnamed_files = _i;
    umask(027);
    hr_writer_destroy(start_shard(NULL, 600));
    ck_assert_uint_eq(count_files("*") + count_files(".h*"), 0);
    size_t size = write_shard(NULL, 5);
    struct hr_writer *writer = start_shard(NULL, 600);
    ck_assert_uint_eq(load_shard(), size);
    ck_assert(!refuses_unnamed_files || count_files(".h*") == 1);
    assert_ok(hr_writer_commit(writer, &error));
    hr_writer_destroy(writer);
    assert_expected(stored, load_shard());
    ck_assert_uint_eq(count_files("*") + count_files(".h*"), 1);
    struct stat facts;
    ck_assert(stat("shard", &facts) == 0 && (facts.st_mode & 0777) == 0640);
}
END_TEST

START_TEST(a_killed_writer_leaves_no_shard)
{
    refuses_unnamed_files = _i;
    struct hr_writer *writer;
    pid_t child = fork();
    if (child == 0) {
        if (hr_writer_open("shard", NULL, &writer, NULL) == HR_OK &&
            hr_writer_write(writer, expected, LARGE_BYTES, NULL) == HR_OK)
            (void)raise(SIGKILL);
        _exit(1);
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    ck_assert_uint_eq(count_files("*"), 0);
}
END_TEST

START_TEST(a_failed_write_cannot_be_committed)
{
    struct hr_writer *writer = start_shard(NULL, 3);
    struct rlimit usual;
    ck_assert(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, usual.rlim_max}), 0);
    enum hr_status status = hr_writer_write(writer, expected, LARGE_BYTES, NULL);
    ck_assert(setrlimit(RLIMIT_FSIZE, &usual) == 0 && status == HR_IO);
    assert_fails(hr_writer_commit(writer, &error), HR_IO, "shard: cannot write");
    hr_writer_destroy(writer);
    ck_assert_uint_eq(count_files("*"), 0);
}
END_TEST

START_TEST(the_ending_of_the_name_chooses_the_compression)
{
    static const char *const cases[][2] = {{"a.tfrecord.zst", "\x28\xb5"},
                                           {"a.ZSTD", "\x28\xb5"},
                                           {"a-00001-of-00002.gz", "\x1f\x8b"},
                                           {"a-1.gz-00001-of-00002", "\x1f\x8b"},
                                           {"a.gzip-007", "\x1f\x8b"},
                                           {"a.zz", "\x78\x9c"},
                                           {"a.gz.tfrecord", "\3\0"},
                                           {"a.gz-old", "\3\0"},
                                           {"gz", "\3\0"}};
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        struct hr_writer *writer;
        assert_ok(hr_writer_open(cases[i][0], NULL, &writer, &error));
        assert_ok(hr_writer_write(writer, "one", 3, &error));
        assert_ok(hr_writer_commit(writer, &error));
        hr_writer_destroy(writer);
        ck_assert_int_eq(rename(cases[i][0], "shard"), 0);
        ck_assert_msg(load_shard() > 2 && !memcmp(stored, cases[i][1], 2), "%s", cases[i][0]);
    }
}
END_TEST

START_TEST(bad_arguments_are_refused_at_the_start)
{
    struct hr_writer *writer;
    assert_fails(hr_writer_open("a", "brotli", &writer, &error), HR_INVALID, "brotli");
    assert_fails(hr_writer_open("a", "utf-16", &writer, &error), HR_INVALID, "unknown");
    assert_fails(hr_writer_open("a.zst", "gzip", &writer, &error), HR_INVALID, "name says zstd");
    assert_fails(hr_writer_open("a.gz-0-of-2", "none", &writer, &error), HR_INVALID, "says gzip");
    assert_fails(hr_writer_open("a.br", NULL, &writer, &error), HR_INVALID, "not write .br");
    assert_fails(hr_writer_open("a.bgz", "gzip", &writer, &error), HR_INVALID, "not write .bgz");
    assert_fails(hr_writer_open("a", "gzip:10", &writer, &error), HR_INVALID, "0 to 9");
    assert_fails(hr_writer_open("a", "zstd:", &writer, &error), HR_INVALID, "1 to 19");
    assert_fails(hr_writer_open("a", "none:1", &writer, &error), HR_INVALID, "no levels");
    assert_fails(hr_writer_open("gone/a", NULL, &writer, &error), HR_NOT_FOUND, "its folder");
    assert_fails(hr_writer_open(".", "zstd", &writer, &error), HR_INVALID, "a folder");
    ck_assert_int_eq(mkfifo("queue", 0666), 0);
    assert_fails(hr_writer_open("queue", NULL, &writer, &error), HR_INVALID, "a pipe");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, other_decoders_read_what_is_written, 0, 3);
    tcase_add_test(tests, zstd_frames_are_small_checked_and_hold_whole_records);
    tcase_add_loop_test(tests, only_a_commit_changes_the_folder, 0, 2);
    tcase_add_loop_test(tests, a_killed_writer_leaves_no_shard, 0, 2);
    tcase_add_test(tests, a_failed_write_cannot_be_committed);
    tcase_add_test(tests, the_ending_of_the_name_chooses_the_compression);
    tcase_add_test(tests, bad_arguments_are_refused_at_the_start);
}
