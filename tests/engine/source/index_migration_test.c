/* The cache that the first release filled has its files under names without the revision. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/tar.h"
#include "engine/source/sources.h"
#include "io/read/reader_kind.h"
#include "tests/support/reading.h"
#include "tests/support/runs.h"

enum { LINES = 5000, LINE_BYTES = 10 };

#define JOB "files=a.txt index_dir=index"

static void give_former_name(const struct hr_index *index)
{
    static uint8_t bytes[1 << 16];
    char path[PATH_MAX];
    hr_index_path(index, 0, path);
    int file = open(path, O_RDONLY);
    size_t size = (size_t)read(file, bytes, sizeof bytes);
    close(file);
    hr_index_discard(index, 0);
    struct hr_index_summary summary;
    uint64_t stamp = hr_index_find_legacy(index, 0, path);
    ck_assert(hr_index_file_restamp(bytes, size, hr_index_stamp(index, 0), stamp, &summary));
    store_shard(path, bytes, size);
}

static void index_as_first_release(void)
{
    struct hr_options *options = make_options(JOB);
    struct hr_reader_config reading = {.kind = &hr_reader_pread};
    struct hr_memory *memory;
    struct hr_sources sources;
    assert_ok(hr_memory_create(1 << 30, false, &memory, &error));
    assert_ok(hr_sources_create(&sources, options, &error));
    assert_ok(hr_sources_open(&sources, memory, &reading, NULL, &error));
    assert_ok(
        hr_sources_plan(&sources, &(struct hr_layout){.splits = 1, .world_size = 1}, true, &error));
    give_former_name(&sources.items->index);
    hr_sources_close(&sources);
    hr_memory_close(memory);
    hr_options_destroy(options);
}

/* Only a scan would see the change, since the size and the time stay. */
static void overwrite_quietly(off_t offset, const char *text)
{
    struct stat facts;
    int file = open("a.txt", O_WRONLY);
    ck_assert_int_eq(fstat(file, &facts), 0);
    ck_assert_int_eq(pwrite(file, text, strlen(text), offset), strlen(text));
    ck_assert_int_eq(futimens(file, (struct timespec[]){facts.st_atim, facts.st_mtim}), 0);
    close(file);
}

START_TEST(a_former_index_is_taken_over_unless_the_shard_starts_otherwise)
{
    static char text[LINES * LINE_BYTES + 1];
    for (size_t i = 0; i < LINES; i++)
        (void)snprintf(text + i * LINE_BYTES, LINE_BYTES + 1, "%09zu\n", i);
    store_shard("a.txt", text, sizeof text - 1);
    index_as_first_release();
    overwrite_quietly(LINES * LINE_BYTES / 2 + 4, "\n");
    if (_i)
        overwrite_quietly(0, "\xef\xbb\xbf");

    struct hr_options *options = make_options(JOB);
    uint64_t records;
    assert_ok(hr_epoch_length(options, &records, NULL, &error));
    ck_assert_uint_eq(records, LINES + _i);
    hr_options_destroy(options);
}
END_TEST

START_TEST(a_former_index_of_a_tar_archive_is_built_again)
{
    enum { MEMBERS = 20, BLOCK_BYTES = HR_TAR_BLOCK_BYTES };
    static uint8_t blocks[MEMBERS + 2][BLOCK_BYTES];
    for (size_t i = 0; i < MEMBERS; i++) {
        (void)snprintf((char *)blocks[i], BLOCK_BYTES, "%zu.cls", i);
        hr_tar_make_file(blocks[i], 0);
    }
    store_shard("a.txt", blocks, sizeof blocks);
    index_as_first_release();
    overwrite_quietly((off_t)MEMBERS / 2 * BLOCK_BYTES, "x");

    struct hr_options *options = make_options(JOB);
    uint64_t records;
    assert_fails(hr_epoch_length(options, &records, NULL, &error), HR_DAMAGED, "header is broken");
    hr_options_destroy(options);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_former_index_of_a_tar_archive_is_built_again);
    tcase_add_loop_test(tests, a_former_index_is_taken_over_unless_the_shard_starts_otherwise, 0,
                        2);
}
