/* Stored lengths are those of a real run, are made once, and are mended whatever happens to them.
 */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "engine/options/grouping.h"
#include "engine/options/launcher.h"
#include "engine/source/lengths.h"
#include "engine/source/setup.h"
#include "tests/support/runs.h"

#define DATA "files=data index_dir=index "
#define JOB DATA "feature=values:int32[-1] bucket_boundaries=5 "
#define FILES "index/*.lengths-*"

enum { FRAMING_BYTES = 16, SAMPLE_PLACES = 4096 };

static const char *const compressions[] = {"none", "zstd", "gzip"};

/* ---- A source, with no pipeline ---- */

struct rig {
    struct hr_options *options;
    struct hr_grouping grouping;
    struct hr_schema *schema;
    struct hr_preparation preparation;
    struct hr_memory *memory;
    struct hr_reader_config reading;
    struct hr_source_settings settings;
    struct hr_source source;
    struct hr_lengths *lengths;
};

static enum hr_status open_source(struct rig *rig, struct hr_options *options)
{
    *rig = (struct rig){.options = options,
                        .settings = hr_settle_source(options, hr_rank_threads(options)),
                        .source.settings = &rig->settings};
    struct hr_schema_config config = {.features = (const char *const *)options->features.items,
                                      .feature_count = options->features.count,
                                      .rows = -1,
                                      .measures = true,
                                      .length_feature = options->length_feature,
                                      .packing = hr_packing_make(options)};
    assert_ok(hr_grouping_make(options, &rig->grouping, &error));
    assert_ok(hr_schema_create(&config, &rig->schema, &error));
    assert_ok(hr_grouping_set_unit(&rig->grouping, rig->schema, &error));
    assert_ok(
        hr_memory_create(hr_rank_memory_bytes(options), options->direct, &rig->memory, &error));
    rig->preparation = (struct hr_preparation){.schema = rig->schema, .grouping = &rig->grouping};
    rig->source.preparation = &rig->preparation;
    struct hr_reader_choice choice;
    assert_ok(hr_reader_choose(options->io_engine, &choice, &error));
    rig->reading = (struct hr_reader_config){
        .kind = choice.kind, .direct = options->direct, .depth = 16, .descriptors_max = 1};
    struct hr_remote *remote = NULL;
    return hr_source_open(&rig->source, rig->memory, &rig->reading, NULL, &remote, &error);
}

static void open_counted(struct rig *rig, struct hr_options *options)
{
    assert_ok(open_source(rig, options));
    assert_ok(hr_source_index_share(&rig->source, 0, 1, &error));
}

static enum hr_status open_lengths(struct rig *rig)
{
    return hr_lengths_open(&rig->source, (struct hr_index_share){0, 1, false}, &rig->lengths,
                           &error);
}

static void open_rig(struct rig *rig, struct hr_options *options)
{
    open_counted(rig, options);
    assert_ok(open_lengths(rig));
}

static void close_rig(struct rig *rig)
{
    hr_lengths_close(rig->lengths);
    hr_source_close(&rig->source);
    struct hr_memory_usage usage = hr_memory_usage(rig->memory);
    ck_assert_uint_eq(usage.used_bytes, 0);
    ck_assert_uint_le(usage.peak_bytes, usage.limit_bytes);
    hr_memory_close(rig->memory);
    hr_schema_release(rig->schema);
    hr_options_destroy(rig->options);
}

/* Every place's, read in ranges of random sizes. The caller frees them. */
static struct hr_measure *read_all(const struct rig *rig)
{
    const uint64_t *starts = rig->source.shard_starts;
    struct hr_measure *measures = calloc(hr_source_records(&rig->source) + 1, sizeof *measures);
    struct hr_random random = {0};
    for (uint64_t shard = 0, at = 0; shard < rig->source.shards.count; shard++) {
        while (at < starts[shard + 1]) {
            uint64_t most = (uint64_t)1 << hr_random_below(&random, 14);
            struct hr_range range = {
                shard, at - starts[shard],
                .count = hr_min(1 + hr_random_below(&random, most), starts[shard + 1] - at)};
            assert_ok(hr_lengths_read(rig->lengths, range, measures + at, &error));
            at += range.count;
        }
    }
    return measures;
}

static void assert_length(struct hr_measure measure, uint64_t place, uint64_t expected)
{
    if (measure.length != expected)
        ck_abort_msg("place %lu has length %u, not %lu", place, measure.length, expected);
}

static size_t values_in(uint64_t id)
{
    return record_values((int64_t)id, (int64_t[VALUES_MAX]){0});
}

/* For undamaged data from make_shards(). */
static void assert_counts_values(const struct rig *rig, size_t records)
{
    ck_assert_uint_eq(hr_source_records(&rig->source), records);
    struct hr_measure *measures = read_all(rig);
    for (size_t id = 0; id < records; id++)
        assert_length(measures[id], id, values_in(id));
    free(measures);
}

static struct stat facts_of(const char *path)
{
    struct stat facts;
    ck_assert_int_eq(stat(path, &facts), 0);
    return facts;
}

static glob_t list(const char *pattern)
{
    glob_t found = {0};
    (void)glob(pattern, 0, NULL, &found);
    return found;
}

static void remove_all(const char *pattern)
{
    glob_t found = list(pattern);
    for (size_t i = 0; i < found.gl_pathc; i++)
        ck_assert_int_eq(unlink(found.gl_pathv[i]), 0);
    globfree(&found);
}

/* The shards' files of lengths that have been written since the last call. */
static size_t count_new_files(void)
{
    glob_t found = list(FILES);
    size_t count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat facts = facts_of(found.gl_pathv[i]);
        count += facts.st_mtime != 0 && facts.st_size % 512 == 0;
        ck_assert_int_eq(utimensat(AT_FDCWD, found.gl_pathv[i], (struct timespec[2]){0}, 0), 0);
    }
    globfree(&found);
    return count;
}

/* ---- What is stored ---- */

START_TEST(each_place_has_its_values_and_its_size)
{
    static const size_t counts[] = {1, 0, 62, 63, 64, 2016, 2017, 9000};
    size_t records = make_shards("data", counts, HR_COUNT_OF(counts), compressions[_i], 30);
    make_shards("plain", &records, 1, "none", 30);
    struct rig rig;
    open_rig(&rig, make_options(JOB "threads=3"));
    assert_counts_values(&rig, records);
    struct hr_measure *measures = read_all(&rig);
    FILE *plain = fopen("plain/part-000", "r");
    for (size_t id = 0; id < records; id++) {
        uint64_t size = 0;
        if (fread(&size, sizeof size, 1, plain) != 1 || measures[id].bytes != size ||
            fseek(plain, (long)(size + FRAMING_BYTES - sizeof size), SEEK_CUR) != 0)
            ck_abort_msg("record %zu has %u bytes, not %lu", id, measures[id].bytes, size);
    }
    ck_assert_int_eq(fclose(plain), 0);
    free(measures);
    close_rig(&rig);
}
END_TEST

/* They share one folder, so a file that is taken for another measure's gives wrong lengths. */
START_TEST(each_way_of_measuring_has_its_own_lengths)
{
    static const struct {
        const char *options;
        uint32_t truncate, added, multiple, bad_above;
    } ways[] = {
        {"feature=values:int32[-1] token_budget=99", 99, 0, 1, 99},
        {"feature=values:int32[-1],multiple=4 token_budget=99", 99, 0, 4, 99},
        {"feature=values:int32[-1],multiple=4 bucket_boundaries=5", 99, 0, 1, 99},
        {"feature=values:int32[-1],truncate=7 bucket_boundaries=5", 7, 0, 1, 99},
        {"feature=values:int32[-1],pad_to=9 bucket_boundaries=5", 99, 0, 1, 9},
        {"feature=values:int32[-1] pack=split pack_length=8 end_of_document=1", 99, 1, 1, 99},
        {"feature=absent:int32[-1] bucket_boundaries=5", 0, 0, 1, 99},
    };
    size_t records = make_even_shards("data", 2, 100, "none", 11);
    uint64_t digests[HR_COUNT_OF(ways)];
    struct rig rig;
    for (size_t i = 0; i < HR_COUNT_OF(ways); i++) {
        open_rig(&rig, make_options(DATA "%s", ways[i].options));
        struct hr_measure *measures = read_all(&rig);
        for (size_t id = 0; id < records; id++) {
            uint64_t length = hr_min(values_in(id), ways[i].truncate) + ways[i].added;
            assert_length(measures[id], id,
                          length > ways[i].bad_above ? HR_NO_LENGTH
                                                     : hr_round_up(length, ways[i].multiple));
        }
        digests[i] = hr_lengths_digest(&rig.source);
        for (size_t earlier = 0; earlier < i; earlier++)
            ck_assert_uint_ne(digests[earlier], digests[i]);
        free(measures);
        close_rig(&rig);
    }
    static const char *const units[] = {"text:bytes length_feature=text",
                                        "id:int64 length_feature=id"};
    for (size_t i = 0; i < HR_COUNT_OF(units); i++) {
        open_rig(&rig, make_options(DATA "token_budget=999 feature=%s", units[i]));
        struct hr_measure *measures = read_all(&rig);
        for (size_t id = 0; id < records; id++)
            assert_length(measures[id], id, i ? id : 11);
        free(measures);
        close_rig(&rig);
    }
}
END_TEST

START_TEST(lines_and_tokens_are_measured_too)
{
    enum { DOCUMENTS = 3000, END = 7 };
    ck_assert_int_eq(mkdir("data", 0777), 0);
    FILE *file = fopen(_i ? "data/part.bin" : "data/part.txt", "w");
    for (size_t id = 0; id < DOCUMENTS; id++) {
        for (size_t i = 0; i <= values_in(id); i++)
            (void)fwrite(_i ? (const void *)&(uint16_t){1000} : "a", _i ? 2 : 1, 1, file);
        (void)fwrite(_i ? (const void *)&(uint16_t){END} : "\n", _i ? 2 : 1, 1, file);
    }
    ck_assert_int_eq(fclose(file), 0);
    struct rig rig;
    open_rig(
        &rig,
        _i ? make_options(
                 DATA
                 "feature=tokens:int32[-1] token_type=uint16 split_at_token=%d token_budget=99",
                 END)
           : make_options(DATA "feature=line:bytes length_feature=line token_budget=99"));
    ck_assert_uint_eq(hr_source_records(&rig.source), DOCUMENTS);
    struct hr_measure *measures = read_all(&rig);
    for (size_t id = 0; id < DOCUMENTS; id++)
        assert_length(measures[id], id, values_in(id) + (_i ? 2 : 1));
    free(measures);
    close_rig(&rig);
}
END_TEST

/* The first shard is large enough to be measured in parts. */
START_TEST(damage_has_the_places_that_a_run_gives_it)
{
    struct hr_random random = {(uint64_t)_i};
    make_shards("data", (size_t[]){4000, 300, 40}, 3, compressions[_i % 3], 3500);
    for (uint64_t harms = 1 + hr_random_below(&random, 12); harms > 0; harms--) {
        char path[32];
        (void)snprintf(path, sizeof path, "data/part-00%lu", hr_random_below(&random, 3));
        uint64_t offset = hr_random_below(&random, (uint64_t)facts_of(path).st_size);
        if (harms % 5)
            flip_bit(path, offset);
        else
            ck_assert_int_eq(truncate(path, (off_t)offset + 1), 0);
    }
    size_t limit = _i % 4 ? HR_MIB : 3600;
    struct run run = run_pipeline(
        DATA "feature=id:int64 shuffle=none on_error=skip skip_limit=9999 record_size_limit=%zu",
        limit);
    ck_assert_msg(run.status == HR_END, "%s", error.message);
    struct rig rig;
    open_rig(&rig, make_options(JOB "on_error=skip threads=3 record_size_limit=%zu", limit));
    ck_assert_uint_eq(hr_source_records(&rig.source), run.rows);
    struct hr_measure *measures = read_all(&rig);
    for (size_t place = 0; place < run.rows; place++) {
        bool is_damage = run.ids[place] == FILLER_ID;
        assert_length(measures[place], place,
                      is_damage ? HR_NO_LENGTH : values_in((uint64_t)run.ids[place]));
        if (is_damage != !measures[place].bytes)
            ck_abort_msg("place %zu has %u bytes", place, measures[place].bytes);
    }
    free(measures);
    free_run(&run);
    close_rig(&rig);
}
END_TEST

START_TEST(one_large_shard_has_the_same_lengths_on_any_machine)
{
    static const char *const machines[] = {"threads=1",
                                           "threads=6",
                                           "threads=4 direct=1 io_engine=pread",
                                           "threads=8 memory_limit=12MiB",
                                           "threads=8 memory_limit=1MiB",
                                           "threads=8"};
    size_t records =
        make_even_shards("data", 1, UNDER_TSAN ? 40000 : 100000, compressions[_i], 250);
    for (size_t i = 0; i < HR_COUNT_OF(machines); i++) {
        /* That limit has no room for a decoder. */
        if (_i && strstr(machines[i], "=1MiB"))
            continue;
        /* The last has room for few files. */
        if (i + 1 == HR_COUNT_OF(machines))
            ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 20}), 0);
        struct rig rig;
        open_rig(&rig, make_options(JOB "%s", machines[i]));
        ck_assert_uint_eq(count_new_files(), 1);
        assert_counts_values(&rig, records);
        ck_assert_uint_eq(count_new_files(), 0);
        close_rig(&rig);
        remove_all(FILES);
    }
}
END_TEST

START_TEST(a_record_that_memory_cannot_hold_is_an_error)
{
    make_even_shards("data", 2, 2, "none", 3 * HR_MIB);
    struct rig rig;
    open_counted(&rig, make_options(JOB "memory_limit=2MiB"));
    assert_fails(open_lengths(&rig), HR_LIMIT, "memory_limit is 2.0 MiB");
    assert_says("data/part-00");
    close_rig(&rig);
}
END_TEST

/* ---- The cache ---- */

static uint64_t open_and_close(const char *options)
{
    struct rig rig;
    open_rig(&rig, make_options(DATA "feature=values:int32[-1] %s", options));
    uint64_t digest = hr_lengths_digest(&rig.source);
    close_rig(&rig);
    return digest;
}

START_TEST(only_what_has_changed_is_measured_again)
{
    make_even_shards("data", 4, 100, "none", 0);
    uint64_t digest = open_and_close("pack=split pack_length=64");
    ck_assert_uint_eq(count_new_files(), 4);
    ck_assert_uint_eq(open_and_close("pack=best_fit pack_length=128 on_error=skip"), digest);
    ck_assert_uint_eq(count_new_files(), 0);
    ck_assert_int_eq(utimensat(AT_FDCWD, "data/part-002", (struct timespec[2]){0}, 0), 0);
    ck_assert_uint_ne(open_and_close("pack=split pack_length=64"), digest);
    ck_assert_uint_eq(count_new_files(), 1);
    open_and_close("pack=split pack_length=64 record_size_limit=50");
    ck_assert_uint_eq(count_new_files(), 4);
}
END_TEST

START_TEST(files_that_are_harmed_after_the_open_are_made_again)
{
    size_t records = make_even_shards("data", 80, 400, compressions[_i % 2], 0);
    struct rig rig;
    open_rig(&rig, make_options(JOB));
    glob_t files = list(FILES);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *path = files.gl_pathv[i];
        off_t size = facts_of(path).st_size;
        if (_i == 0)
            flip_bit(path, i * 61 % (uint64_t)size);
        else if (_i == 1)
            ck_assert_int_eq(truncate(path, (off_t)(i * 61) % size), 0);
        else if (_i == 2 && i > 0)
            ck_assert_int_eq(rename(path, files.gl_pathv[i - 1]), 0);
    }
    globfree(&files);
    (void)count_new_files();
    if (_i == 3) {
        remove_all("index/*");
        ck_assert(unlink("index/.locks") == 0 && rmdir("index") == 0);
    }
    assert_counts_values(&rig, records);
    ck_assert_uint_eq(count_new_files(), 80);
    assert_counts_values(&rig, records);
    ck_assert_uint_eq(count_new_files(), 0);
    close_rig(&rig);
}
END_TEST

START_TEST(lengths_go_with_an_index_that_has_disagreed)
{
    /* Pairs of lines swap their lengths, and the shard keeps its size, time and count. */
    ck_assert_int_eq(mkdir("data", 0777), 0);
    const char *job = DATA "feature=line:bytes length_feature=line token_budget=99";
    struct rig rig;
    for (int swapped = 0; swapped < 2; swapped++) {
        FILE *file = fopen("data/part.txt", "w");
        for (int pair = 0; pair < 100; pair++)
            (void)fputs(swapped ? "aaa\na\n" : "a\naaa\n", file);
        ck_assert_int_eq(fclose(file), 0);
        ck_assert_int_eq(utimensat(AT_FDCWD, "data/part.txt", (struct timespec[2]){0}, 0), 0);
        if (swapped)
            assert_fails(run_pipeline(DATA "shuffle=full").status, HR_DAMAGED, "disagrees");
        open_rig(&rig, make_options("%s", job));
        struct hr_measure *measures = read_all(&rig);
        assert_length(measures[0], 0, swapped ? 3 : 1);
        free(measures);
        close_rig(&rig);
    }
}
END_TEST

START_TEST(ranks_measure_a_share_each)
{
    size_t records = make_even_shards("data", 5, 100, "none", 0);
    struct rig rig;
    open_counted(&rig, make_options(JOB));
    for (uint64_t rank = 0; rank < 2; rank++) {
        hr_lengths_close(rig.lengths);
        assert_ok(hr_lengths_open(&rig.source, (struct hr_index_share){rank, 2, true}, &rig.lengths,
                                  &error));
        ck_assert_uint_eq(count_new_files(), 3 - rank);
    }
    assert_counts_values(&rig, records);
    ck_assert_uint_eq(count_new_files(), 0);
    close_rig(&rig);
}
END_TEST

struct watcher {
    int locks;
    bool cancels;
    unsigned calls;
    struct hr_progress_info last;
};

static bool watch_progress(void *context, const struct hr_progress_info *progress)
{
    struct watcher *watcher = context;
    ck_assert_str_eq(progress->activity, "measuring lengths");
    ck_assert_uint_ge(progress->done_bytes, watcher->last.done_bytes);
    watcher->last = *progress;
    if (++watcher->calls == 2 && !watcher->cancels)
        close(watcher->locks);
    return !watcher->cancels;
}

START_TEST(waiting_for_another_process_shows_progress_and_can_be_cancelled)
{
    make_even_shards("data", 1, 100, "none", 10);
    struct rig rig;
    open_counted(&rig, make_options(JOB));
    struct watcher watcher = {open("index/.locks", O_RDWR), .cancels = _i};
    ck_assert_int_eq(fcntl(watcher.locks, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
    rig.settings.reporter = (struct hr_reporter){watch_progress, &watcher};
    if (watcher.cancels)
        assert_fails(open_lengths(&rig), HR_CANCELLED, "measuring lengths was cancelled");
    else
        assert_ok(open_lengths(&rig));
    ck_assert_uint_ge(watcher.calls, watcher.cancels ? 1 : 3);
    ck_assert_uint_eq(watcher.last.total_bytes, facts_of("data/part-000").st_size);
    ck_assert_uint_eq(watcher.last.done_bytes, watcher.cancels ? 0 : watcher.last.total_bytes);
    ck_assert_uint_eq(count_new_files(), !watcher.cancels);
    close_rig(&rig);
}
END_TEST

/* ---- The sample ---- */

/* With id as the length, a sample says which records it has. */
#define BY_ID DATA "feature=id:int64 length_feature=id bucket_boundaries=5 "

static struct hr_measure sampled[SAMPLE_PLACES];

static uint32_t sample(struct hr_options *options, uint32_t capacity)
{
    struct rig rig;
    uint32_t count;
    assert_ok(open_source(&rig, options));
    assert_ok(hr_lengths_sample(&rig.source, sampled, capacity, &count, &error));
    close_rig(&rig);
    return count;
}

START_TEST(a_sample_has_the_first_records_of_shards_spread_evenly)
{
    make_even_shards("data", 48, 30, compressions[_i], 0);
    ck_assert_uint_eq(sample(make_options(BY_ID), 160), 160);
    for (uint32_t i = 0; i < 160; i++)
        assert_length(sampled[i], i, (1 + i / 10 * 3) * 30 + i % 10);
    ck_assert_uint_eq(sample(make_options(BY_ID), 2), 2);
    ck_assert(sampled[0].length == 12 * 30 && sampled[1].length == 36 * 30);
    ck_assert_uint_eq(sample(make_options(BY_ID), 0), 0);
    ck_assert_int_ne(access("index", F_OK), 0);
}
END_TEST

START_TEST(a_sample_passes_over_damage_and_gives_later_shards_what_short_ones_leave)
{
    make_shards("data", (size_t[]){0, 3, 100, 100}, 4, "none", 0);
    flip_bit("data/part-002", record_offset("data/part-002", 1) + FRAMING_BYTES);
    ck_assert_uint_eq(sample(make_options(BY_ID), 23), 23);
    for (uint32_t i = 0; i < 23; i++)
        assert_length(sampled[i], i, i < 4 ? i : i < 13 ? i + 1 : 90 + i);
}
END_TEST

START_TEST(a_sample_has_about_4_mib_on_any_machine)
{
    static const char *const machines[] = {"threads=1", "memory_limit=256KiB",
                                           "direct=1 io_engine=pread", "memory_limit=20MiB"};
    /* The eleventh record is the one that passes a shard's MiB. */
    make_even_shards("data", 4, 30, compressions[_i], 100000);
    for (size_t i = 0; i < HR_COUNT_OF(machines); i++) {
        ck_assert_uint_eq(sample(make_options(BY_ID "%s", machines[i]), SAMPLE_PLACES), 44);
        for (uint32_t place = 0; place < 44; place++)
            assert_length(sampled[place], place, place / 11 * 30 + place % 11);
    }
}
END_TEST

START_TEST(a_sample_whose_read_fails_is_an_error)
{
    make_even_shards("data", 3, 10, "none", 0);
    struct rig rig;
    assert_ok(open_source(&rig, make_options(BY_ID "on_error=skip")));
    ck_assert_int_eq(unlink("data/part-002"), 0);
    uint32_t count;
    assert_fails(hr_lengths_sample(&rig.source, sampled, SAMPLE_PLACES, &count, &error),
                 HR_NOT_FOUND, "data/part-002");
    close_rig(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_place_has_its_values_and_its_size, 0, 3);
    tcase_add_test(tests, each_way_of_measuring_has_its_own_lengths);
    tcase_add_loop_test(tests, lines_and_tokens_are_measured_too, 0, 2);
    add_seeded_test(tests, damage_has_the_places_that_a_run_gives_it, 12);
    tcase_add_loop_test(tests, one_large_shard_has_the_same_lengths_on_any_machine, 0, 2);
    tcase_add_test(tests, a_record_that_memory_cannot_hold_is_an_error);
    tcase_add_test(tests, only_what_has_changed_is_measured_again);
    tcase_add_loop_test(tests, files_that_are_harmed_after_the_open_are_made_again, 0, 4);
    tcase_add_test(tests, lengths_go_with_an_index_that_has_disagreed);
    tcase_add_test(tests, ranks_measure_a_share_each);
    tcase_add_loop_test(tests, waiting_for_another_process_shows_progress_and_can_be_cancelled, 0,
                        2);
    tcase_add_loop_test(tests, a_sample_has_the_first_records_of_shards_spread_evenly, 0, 3);
    tcase_add_test(tests, a_sample_passes_over_damage_and_gives_later_shards_what_short_ones_leave);
    tcase_add_loop_test(tests, a_sample_has_about_4_mib_on_any_machine, 0, 3);
    tcase_add_test(tests, a_sample_whose_read_fails_is_an_error);
}
