/*
 * What one run leaves for the next: index files and positions. An input is a byte that picks a run
 * over the target's own shards, one that picks what to change, and the changes. Checksums are
 * mended afterwards, so a file may lie; the run must then still end, and touch only its own memory.
 */
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/crc32c.h"
#include "engine/resume/position_line.h"
#include "io/index/file.h"
#include "tests/fuzz/fuzz.h"

enum { RECORDS = 150, BATCHES_MAX = 6, FILES_MAX = 6, FILE_BYTES_MAX = 4096, SEAL_BYTES = 24 };
enum { REPORTS_MAX = 2 };
enum change { INDEX, POSITION_WORDS, POSITION_TEXT, POSITION_NUMBERS, CHANGE_COUNT };

#define TEXT "feature=line:uint8[-1],raw=uint8\n"
#define LINES "files=lines\n" TEXT
#define SPLIT TEXT "pack=split\nshuffle=stream\nsplits=2\n"
#define BUCKETS TEXT "bucket_boundaries=6,20\nbatch_size=3\nsplits=2\nepochs=2\nremainder=pad\n"
#define FITTED TEXT "pack=best_fit\nshuffle=full\nsplits=2\nepochs=2\nremainder=drop\n"

static const char *const settings[] = {
    "files=plain\nfiles=zstd\nshuffle=blocks\nsplits=2",
    "files=gzip\nfiles=plain\nshuffle=stream\nspan_epochs=1\non_error=skip",
    "files=lines\nformat=flat\ntoken_type=uint16\nsequence_length=3\noverlap=1\nshuffle=full",
    LINES "shuffle=blocks\npack=best_fit\npack_length=128\nsplits=2\nremainder=pad",
    "source=plain,weight=2\nsource=zstd\nshuffle=full\nsteps=1000",
    LINES "token_budget=400",
    SPLIT "source=lines*\nsource=notes\npack_length=12\nbatch_size=4",
    BUCKETS "source=lines,weight=3\nsource=notes\nglobal_batch_size=2",
    FITTED "files=lines*\npack_length=12\nbatch_size=4",
    SPLIT "source=notes\npack_length=12\nbatch_size=4",
};

/* What some runs were before they changed, so that their positions have a history. */
static const struct {
    const char *settings;
    bool is_saved; /* The change is then made by the run that gets the forged position. */
} former[HR_COUNT_OF(settings)] = {
    [6] = {SPLIT "source=lines\npack_length=20\nbatch_size=2"},
    [7] = {BUCKETS "source=lines\nsource=notes\nglobal_batch_size=6"},
    [8] = {FITTED "files=lines\npack_length=20\nbatch_size=2", true},
    [9] = {SPLIT "source=lines\nsource=notes\npack_length=20\nbatch_size=2", true},
};

struct index_file {
    char *path;
    uint8_t bytes[FILE_BYTES_MAX];
    size_t size;
};

/* What a sound run left. */
static struct saved {
    char position[4 * HR_POSITION_BYTES];
    struct index_file files[FILES_MAX];
    size_t file_count;
} sound[HR_COUNT_OF(settings)];

static void write_shards(void)
{
    static const char *const names[][2] = {{"plain", "none"}, {"gzip", "gzip"}, {"zstd", "zstd"}};
    static uint8_t text[RECORDS * 16];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = hr_scramble(i) % 12 ? (uint8_t)('a' + i % 26) : '\n';
    store_file("lines", (struct hr_bytes){text, sizeof text});
    store_file("lines-added", (struct hr_bytes){text + 1, sizeof text / 4});
    store_file("notes", (struct hr_bytes){text + 2, sizeof text / 2});
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        struct hr_writer *writer;
        require_ok(hr_writer_open(names[i][0], names[i][1], &writer, &cause));
        for (size_t record = 0; record < RECORDS; record++)
            require_ok(hr_writer_write(writer, text + record, 7 * record, &cause));
        require_ok(hr_writer_commit(writer, &cause));
        hr_writer_destroy(writer);
    }
}

/* The step that a position names may take any time to replay, so a user must be able to cancel. */
static bool loses_patience(void *reports, const struct hr_progress_info *progress)
{
    (void)progress;
    return ++*(unsigned *)reports < REPORTS_MAX;
}

static struct hr_options *make_options(size_t run, bool is_former, const char *resume)
{
    char text[512];
    int size =
        snprintf(text, sizeof text,
                 "index_dir=index-%zu\nbatch_size=40\nshuffle_buffer=64\nepochs=0\n"
                 "threads=1\nio_engine=pread\nmemory_limit=64MiB\nallow_changes=%s\n%s",
                 run, former[run].settings ? "global_batch_size,pack_length,sources,shards" : "",
                 is_former ? former[run].settings : settings[run]);
    struct hr_options *options = parse_options((struct hr_bytes){(uint8_t *)text, (size_t)size}, 0);
    if (resume)
        require_ok(hr_options_set(options, "resume", resume, &cause));
    return options;
}

/* Take a few batches, and destroy the options. position, which may be NULL, gets the one after
 * them. */
static bool go_on(struct hr_options *options, char *position, size_t capacity)
{
    struct hr_pipeline *pipeline = NULL;
    enum hr_status status = position ? hr_index_build(options, &cause) : HR_OK;
    if (status == HR_OK)
        status = hr_pipeline_open(options, &pipeline, &cause);
    for (size_t i = 0; status == HR_OK && i < BATCHES_MAX; i++) {
        struct hr_batch *batch;
        status = hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &cause);
        if (status != HR_OK)
            break;
        const struct hr_batch_info *info = hr_batch_info(batch);
        (void)digest_columns(0, info->columns, info->column_count);
        (void)hr_batch_position(batch, position, capacity);
        hr_batch_release(batch);
    }
    hr_pipeline_close(pipeline);
    hr_options_destroy(options);
    return status != HR_END && accepted(status);
}

static void make_sound(size_t run, struct saved *saved)
{
    char *position = saved->position;
    if (former[run].settings)
        require(go_on(make_options(run, true, NULL), position, sizeof saved->position));
    if (!former[run].is_saved)
        require(go_on(make_options(run, false, *position ? position : NULL), position,
                      sizeof saved->position));
    char pattern[64];
    glob_t found;
    (void)snprintf(pattern, sizeof pattern, "index-%zu/*.[im]*", run);
    require(glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc <= FILES_MAX);
    for (; saved->file_count < found.gl_pathc; saved->file_count++) {
        struct index_file *file = &saved->files[saved->file_count];
        file->path = strdup(found.gl_pathv[saved->file_count]);
        FILE *stream = fopen(found.gl_pathv[saved->file_count], "re");
        require(stream);
        file->size = fread(file->bytes, 1, sizeof file->bytes, stream);
        require(feof(stream) && fclose(stream) == 0);
    }
    globfree(&found);
}

/* Whatever a checksum is mixed with stays, since the difference of the two sums is applied. */
static void carry_checksum(const uint8_t *before, uint8_t *after, size_t start, size_t size,
                           size_t checksum_offset)
{
    uint32_t checksum = hr_load32(after + checksum_offset) ^ hr_crc32c(before + start, size) ^
                        hr_crc32c(after + start, size);
    memcpy(after + checksum_offset, &checksum, sizeof checksum);
}

static void mend_index(const struct index_file *file, uint8_t *changed)
{
    struct hr_index_summary summary;
    size_t seal = file->size - SEAL_BYTES;
    size_t summaries = strstr(file->path, ".manifest") ? 0 : seal - sizeof summary;
    carry_checksum(file->bytes, changed, summaries, seal - summaries, seal + sizeof(uint64_t));
    memcpy(&summary, file->bytes + summaries, sizeof summary);
    for (size_t at = summary.directory_offset; at < summaries; at += sizeof(uint64_t)) {
        uint64_t entry = hr_load64(file->bytes + at);
        carry_checksum(file->bytes, changed, (entry >> 16) + 4, (uint16_t)entry - 4, entry >> 16);
    }
}

/* As happens to an index that is found beside its shard. */
static void restamp(struct hr_bytes file)
{
    uint8_t *copy = copy_bytes(file, 0);
    uint64_t stamp = hr_load64(copy + file.size - SEAL_BYTES);
    struct hr_index_summary summary;
    if (hr_index_file_restamp(copy, file.size, stamp, ~stamp, &summary))
        require(hr_index_file_restamp(copy, file.size, ~stamp, stamp, &summary));
    free(copy);
}

/* A change is 4 bytes: the file, a 16-bit distance from its end, and the bits to flip. */
static void store_index(const struct saved *saved, struct hr_bytes changes)
{
    for (size_t i = 0; i < saved->file_count; i++) {
        const struct index_file *file = &saved->files[i];
        uint8_t changed[FILE_BYTES_MAX];
        memcpy(changed, file->bytes, file->size);
        for (const uint8_t *at = changes.data; at + 4 <= changes.data + changes.size; at += 4) {
            if (at[0] % saved->file_count == i)
                changed[file->size - 1 - (SEAL_BYTES + at[1] + 256U * at[2]) % file->size] ^= at[3];
        }
        mend_index(file, changed);
        restamp((struct hr_bytes){changed, file->size});
        store_file(file->path, (struct hr_bytes){changed, file->size});
    }
}

/* The first of two words with one name counts, so each line's new ones go after its heading. */
static void change_words(const char *position, struct hr_bytes changes, struct hr_scribe *scribe)
{
    for (struct hr_position_line line; hr_position_next_line(&position, &line);) {
        size_t heading_size = strcspn(line.text, " ");
        const char *words = line.text + heading_size;
        char *parts[] = {strndup(line.text, heading_size), take_line(&changes),
                         strndup(words, (size_t)(strstr(words, " checksum=") - words))};
        hr_scribe_start_line(scribe, "");
        for (size_t i = 0; i < HR_COUNT_OF(parts); i++) {
            hr_scribe_put(scribe, parts[i]);
            free(parts[i]);
        }
        hr_scribe_end_line(scribe);
    }
}

/*
 * A change is 2 bytes: which of the position's numbers, and what to put in its place. An odd byte
 * at the end leaves the cursors out.
 */
static void change_numbers(const char *position, struct hr_bytes changes, struct hr_scribe *scribe)
{
    static const uint64_t edges[] = {0,          1,          2,         3,         7,
                                     100,        1024,       1 << 20,   INT32_MAX, UINT32_MAX,
                                     1ULL << 32, 1ULL << 61, INT64_MAX, UINT64_MAX};
    size_t count = 0;
    for (struct hr_position_line line; hr_position_next_line(&position, &line);) {
        hr_scribe_start_line(scribe, "");
        const char *end = strstr(line.text, " checksum=");
        for (const char *at = line.text; at < end;) {
            size_t size = strcspn(at, "=:/") + 1;
            hr_scribe_print(scribe, "%.*s", (int)hr_min(size, end - at), at);
            at += size;
            for (size_t i = 0; at < end && i + 1 < changes.size; i += 2) {
                if (changes.data[i] != count)
                    continue;
                hr_scribe_print(scribe, "%" PRIu64,
                                edges[changes.data[i + 1] % HR_COUNT_OF(edges)]);
                at += strcspn(at, " :/");
                break;
            }
            count++;
        }
        hr_scribe_end_line(scribe);
        if (changes.size % 2)
            break;
    }
}

void fuzz_saved(struct hr_bytes input)
{
    size_t run = take_byte(&input) % HR_COUNT_OF(settings);
    enum change change = take_byte(&input) % CHANGE_COUNT;
    struct saved *saved = &sound[run];
    if (access("lines", F_OK) != 0)
        write_shards();
    if (!saved->file_count)
        make_sound(run, saved);

    char resume[2 * sizeof saved->position];
    store_index(saved, (struct hr_bytes){input.data, change == INDEX ? input.size : 0});
    if (change == POSITION_TEXT)
        (void)snprintf(resume, sizeof resume, "%.*s", (int)input.size, (const char *)input.data);
    else if (change == POSITION_NUMBERS)
        change_numbers(saved->position, input,
                       &(struct hr_scribe){.text = resume, .capacity = sizeof resume});
    else
        change_words(saved->position, (struct hr_bytes){input.data, change ? input.size : 0},
                     &(struct hr_scribe){.text = resume, .capacity = sizeof resume});
    struct hr_options *options = make_options(run, false, resume);
    unsigned reports = 0;
    hr_options_set_progress(options, input.size > 0 ? loses_patience : NULL, &reports);
    bool went_on = go_on(options, NULL, 0);
    require(went_on || input.size > 0 || change == POSITION_TEXT);
}
