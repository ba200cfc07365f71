#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "io/find.h"
#include "io/list/glob.h"
#include "io/list/pattern.h"
#include "tests/support/suite.h"

/* Make the files of a list that spaces separate, with their folders. Each holds its own path. */
static void make(const char *paths)
{
    char *copy = strdup(paths), *rest = copy;
    for (char *path; (path = strsep(&rest, " "));) {
        for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
            *slash = '\0';
            mkdir(path, 0777);
            *slash = '/';
        }
        FILE *file = fopen(path, "w");
        ck_assert(file && fputs(path, file) >= 0 && fclose(file) == 0);
    }
    free(copy);
}

static char found[4096];

static enum hr_status find(const char *pattern)
{
    struct hr_shards shards;
    enum hr_status status = hr_shards_find(&pattern, 1, NULL, &shards, &error);
    char *end = found;
    for (size_t i = 0; i < shards.count; i++)
        end = stpcpy(stpcpy(end, i ? " " : ""), shards.items[i].path);
    *end = '\0';
    hr_shards_free(&shards);
    return status;
}

static void assert_finds(const char *pattern, const char *expected)
{
    assert_ok(find(pattern));
    ck_assert_str_eq(found, expected);
}

START_TEST(folders_and_wildcards_leave_out_what_is_no_shard)
{
    make("d/b d/B d/_a d/_SUCCESS d/.b.crc d/b.crc d/b.idx d/b.index d/b.tfindex d/b.hridx "
         "d/README.md d/dataset_info.json d/dataset_dict.json d/_temporary/0/x d/x_$folder$ "
         "d/e/.keep d/desktop.ini d/Thumbs.db d/@eaDir/b");
    assert_finds("d", "d/B d/_a d/b");
    assert_finds("d/", "d/B d/_a d/b");
    assert_finds("d/b*", "d/b");
    assert_finds("?/[a-c]", "d/b");
    assert_finds("d/_SUCCESS,d/.b.crc", "d/.b.crc d/_SUCCESS");
    assert_finds("d/*.idx", "d/b.idx");
    assert_fails(find("d/READ*"), HR_NOT_FOUND, "read only when named exactly");
}
END_TEST

START_TEST(lists_braces_and_counts_spell_names)
{
    make("a08 a09 a10 a9 b/x c/x t-00000-of-00002 t-00001-of-00002 u-00000-of-00001.rec "
         "v.rec-00000-of-00001");
    assert_finds("a10,a08, b,", "a08 a10 b/x");
    assert_finds("a{08..10}", "a08 a09 a10");
    assert_finds("a{10..9}", "a10 a9");
    assert_finds("{c,b}/*,a{9,0{8,9}}", "a08 a09 a9 b/x c/x");
    assert_finds("a{,0}9", "a09 a9");
    assert_finds("a0[8,9]", "a08 a09");
    assert_finds("t@2", "t-00000-of-00002 t-00001-of-00002");
    assert_finds("u@1.rec", "u-00000-of-00001.rec");
    assert_finds("./u.rec@1", "./u-00000-of-00001.rec");
    assert_finds("v.rec@1", "v.rec-00000-of-00001");
}
END_TEST

START_TEST(two_colons_separate_patterns_unless_a_name_has_them)
{
    make("a0 a1 b0 c:d std::vec-0 std::vec-1 x::y/p");
    assert_finds("a{0..1}::b*", "a0 a1 b0");
    assert_finds("b0::c:d,a0::", "a0 b0 c:d");
    assert_finds("std::vec-0", "std::vec-0");
    assert_finds("std::vec-{0..1}::a0", "a0 std::vec-0 std::vec-1");
    assert_finds("a0::s*::vec-*", "a0 std::vec-0 std::vec-1");
    assert_finds("x::y/*::b0", "b0 x::y/p");
    assert_fails(find("a0::a2"), HR_NOT_FOUND, "a2: cannot open");
}
END_TEST

static enum hr_status note_name(void *context, const char *name, size_t literal_size,
                                struct hr_error *failure)
{
    (void)context, (void)literal_size, (void)failure;
    size_t used = strlen(found);
    (void)snprintf(found + used, sizeof found - used, "<%s>", name);
    return HR_OK;
}

START_TEST(two_colons_inside_a_url_belong_to_it)
{
    *found = '\0';
    assert_ok(
        hr_pattern_expand("http://[::1]:80/a{0..1}::s3://b/c::d::/e", note_name, NULL, &error));
    ck_assert_str_eq(found, "<http://[::1]:80/a0><http://[::1]:80/a1><s3://b/c::d></e>");
}
END_TEST

START_TEST(a_prefix_names_a_megatron_dataset)
{
    make("a.bin a.idx a/cache/GPTDataset_indices/x.npy b.bin c c.bin c.idx d.bin d.idx d/x");
    assert_finds("a", "a.bin");
    assert_finds("{c,d}", "c d/x");
    assert_fails(find("b"), HR_NOT_FOUND, "b: cannot open");
}
END_TEST

START_TEST(a_path_that_exists_is_not_a_pattern)
{
    make("a a,b b x{1..2} x1 x2 y@2 z* zz run[1],{a,b}/p0 run[1],{a,b}/p1");
    assert_finds("a,b", "a,b");
    assert_finds("x{1..2},y@2,z*", "x{1..2} y@2 z*");
    assert_finds("run[1],{a,b}/p*", "run[1],{a,b}/p0 run[1],{a,b}/p1");
    assert_finds("a,run[1],{a,b}/p{0..0}", "a run[1],{a,b}/p0");
}
END_TEST

START_TEST(a_missing_shard_is_an_error)
{
    make("a0 a2 t-00000-of-00002 empty/_SUCCESS links/a");
    assert_fails(find("a0,a1"), HR_NOT_FOUND, "a1: cannot open");
    ck_assert_str_eq(found, "");
    assert_fails(find("a{0..2}"), HR_NOT_FOUND, "a1: cannot open");
    assert_says("a{0..2}");
    assert_fails(find("t@2"), HR_NOT_FOUND, "t-00001-of-00002");
    assert_fails(find("a*,b*"), HR_NOT_FOUND, "b*: no file matches");
    assert_fails(find("empty"), HR_NOT_FOUND, "empty: the folder has no files");
    assert_fails(find("a{0"), HR_NOT_FOUND, "a{0");
    assert_fails(find(""), HR_INVALID, "empty");
    ck_assert_int_eq(symlink("gone", "links/b"), 0);
    assert_fails(find("links"), HR_NOT_FOUND, "links/b: cannot open");
    assert_fails(find("links/*"), HR_NOT_FOUND, "links/b: cannot open");
}
END_TEST

START_TEST(sub_folders_are_read_only_when_asked_for)
{
    make("d/train/a d/train/deep/b d/test/c d/_temporary/x");
    assert_fails(find("d/"), HR_INVALID, "'d/**'");
    assert_fails(find("d/train"), HR_INVALID, "sub-folder d/train/deep");
    ck_assert_int_eq(symlink("..", "d/test/loop"), 0);
    assert_finds("d/**", "d/test/c d/train/a d/train/deep/b");
    assert_finds("**/b", "d/train/deep/b");
    assert_finds("d/*/a", "d/train/a");
    assert_finds("d/train/*", "d/train/a d/train/deep/b");
}
END_TEST

START_TEST(a_file_named_twice_is_read_once_but_a_link_is_a_shard)
{
    make("d/a");
    ck_assert(link("d/a", "d/hard") == 0 && symlink("a", "d/soft") == 0);
    assert_finds("d,d/a,d/*,d/../d/soft", "d/../d/soft d/a d/hard");
}
END_TEST

START_TEST(what_cannot_be_a_shard_is_refused)
{
    ck_assert_int_eq(mkfifo("queue", 0666), 0);
    assert_fails(find("queue"), HR_INVALID, "queue: this is a pipe");
    assert_fails(find("/dev/null"), HR_INVALID, "device");
    assert_fails(find("scheme://bucket/a{0..9}"), HR_UNSUPPORTED, "scheme://");
    assert_fails(find("a{0..99999999999999999999999}"), HR_LIMIT, "more than");
    assert_fails(find("a@99999999999"), HR_LIMIT, "more than");
    static char pattern[10000];
    for (char *end = pattern; end + 6 < pattern + sizeof pattern;)
        end = stpcpy(end, "{a,b}");
    assert_fails(find(pattern), HR_LIMIT, "too many braces");
    memset(pattern, 'a', sizeof pattern - 1);
    assert_fails(find(pattern), HR_IO, "too long");
}
END_TEST

START_TEST(many_shards_come_in_name_order_with_their_sizes)
{
    enum { COUNT = 3000 };
    char name[32];
    for (int i = 0; i < COUNT; i++) {
        (void)snprintf(name, sizeof name, "d/p%04d", i * 7 % COUNT);
        make(name);
    }
    const char *patterns[] = {"d/p{1000..2999}", "d"};
    struct hr_shards shards;
    assert_ok(hr_shards_find(patterns, 2, NULL, &shards, &error));
    ck_assert_uint_eq(shards.count, COUNT);
    for (int i = 0; i < COUNT; i++) {
        (void)snprintf(name, sizeof name, "d/p%04d", i);
        ck_assert_str_eq(shards.items[i].path, name);
        ck_assert_uint_eq(shards.items[i].size_bytes, strlen(name));
    }
    hr_shards_free(&shards);
}
END_TEST

static const struct {
    const char *glob;
    const char *path;
    enum hr_glob_outcome outcome;
} whole_paths[] = {
    {"*.tar", "a.tar", HR_GLOB_MATCHED},
    {"*.tar", "a/b.tar", HR_GLOB_MISSED},
    {"a*", "ab/c.tar", HR_GLOB_MATCHED},
    {"a*", "ab/c/d.tar", HR_GLOB_IN_SUB_FOLDER},
    {"a*", "ab/_SUCCESS", HR_GLOB_LEFT_OUT},
    {"[a]", "[a]", HR_GLOB_MATCHED},
    {"**", "a/b/c.tar", HR_GLOB_MATCHED},
    {"**/**/b", "b", HR_GLOB_MATCHED},
    {"**/b", "a/b/c.tar", HR_GLOB_MISSED},
    {"**/*.idx", "a/b.idx", HR_GLOB_MATCHED},
    {"**/*.tar", ".cache/a.tar", HR_GLOB_LEFT_OUT},
};

/* A bucket's keys are matched so, without the folders that a walk would see. */
START_TEST(a_glob_matches_a_whole_path)
{
    struct hr_glob glob = {.rest = whole_paths[_i].glob};
    ck_assert_int_eq(hr_glob_match(glob, whole_paths[_i].path), whole_paths[_i].outcome);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_glob_matches_a_whole_path, 0, HR_COUNT_OF(whole_paths));
    tcase_add_test(tests, folders_and_wildcards_leave_out_what_is_no_shard);
    tcase_add_test(tests, lists_braces_and_counts_spell_names);
    tcase_add_test(tests, two_colons_separate_patterns_unless_a_name_has_them);
    tcase_add_test(tests, two_colons_inside_a_url_belong_to_it);
    tcase_add_test(tests, a_prefix_names_a_megatron_dataset);
    tcase_add_test(tests, a_path_that_exists_is_not_a_pattern);
    tcase_add_test(tests, a_missing_shard_is_an_error);
    tcase_add_test(tests, sub_folders_are_read_only_when_asked_for);
    tcase_add_test(tests, a_file_named_twice_is_read_once_but_a_link_is_a_shard);
    tcase_add_test(tests, what_cannot_be_a_shard_is_refused);
    tcase_add_test(tests, many_shards_come_in_name_order_with_their_sizes);
}
