#include "tests/faults/jobs.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/tar.h"

#define STREAM " shuffle=stream shuffle_buffer=70"
#define BLOCKS " shuffle=blocks shuffle_buffer=70"
#define TOKENIZED " tokenizer=data/tokenizer.json feature=ids:int32[-1],from=line,tokenize"
#define TOKENS " feature=values:int32[-1]"

const char *const jobs[JOB_COUNT] = {
    "files=data/none " ALL_FEATURES,
    "files=data/gzip " ALL_FEATURES STREAM,
    "files=data/none " ALL_FEATURES BLOCKS,
    "files=data/zstd " ALL_FEATURES " shuffle=full",
    "files=data/zstd " ALL_FEATURES " shuffle=auto shuffle_buffer=40KiB on_error=skip",
    "files=data/zlib " ALL_FEATURES STREAM " rank=1 world_size=2 splits=4 remainder=pad",
    "files=data/none feature=id:int64 feature=values:int64[-1],pad_to=4000 batch_size=100",
    "files=data/none" TOKENS STREAM " pack=best_fit pack_length=64 batch_size=4",
    "files=data/zstd" TOKENS BLOCKS " pack=split pack_length=64 batch_size=4",
    "files=data/gzip " ALL_FEATURES STREAM " bucket_boundaries=5,12 batch_size=8",
    "source=data/gzip,weight=3,shuffle=stream source=data/none,shuffle=blocks " ALL_FEATURES
    " shuffle_buffer=70",
    "files=data/tar feature=txt:bytes" BLOCKS,
    "files=data/tar feature=txt:bytes,ragged" STREAM,
    "files=data/lines" STREAM,
    "files=data/lines shuffle=full",
    "files=data/flat format=flat token_type=uint16 sequence_length=50" BLOCKS,
    "source=data/zstd,weight=3 source=data/none" TOKENS
    " shuffle=stream shuffle_buffer=70 pack=best_fit pack_length=64 batch_size=4",
    /* Its epochs are counted by replays. */
    "files=data/none" TOKENS BLOCKS " bucket_boundaries=5,12 batch_size=8 splits=2 epochs=2"
    " remainder=pad",
    "files=data/gzip " ALL_FEATURES STREAM " where=id>=25 where=text!=null subset=0:0.8",
    "files=data/zstd " ALL_FEATURES BLOCKS " where=id>=25 splits=2 epochs=2 remainder=pad",
    "source=data/zstd,weight=3,where=id>=25 source=data/none,subset=0.5:1" TOKENS BLOCKS
    " pack=best_fit pack_length=64 batch_size=4",
    "files=data/zstd map" TOKENS BLOCKS,
    /* Its replays read the data. */
    "files=data/gzip map map_version=1" TOKENS STREAM
    " pack=split pack_length=16 batch_size=4 splits=2 remainder=drop",
#ifdef HAVE_TOKENIZER
    "files=data/lines" TOKENIZED STREAM " pack=split pack_length=512 batch_size=4",
    "files=data/lines" TOKENIZED BLOCKS " feature=line:bytes",
#endif
    "files=data/tree feature=bytes:bytes feature=label:int64 shuffle=full",
    "files=data/tree feature=bytes:uint8[-1],raw=uint8 feature=path:bytes where=label!=1 splits=2"
    " remainder=pad",
};

static void write_tokenizer(const char *path)
{
    FILE *file = fopen(path, "we");
    (void)fputs(
        "{\"model\": {\"type\": \"BPE\", \"merges\": [[\" \", \" \"]], \"vocab\": {\"  \": 0",
        file);
    for (const char *letter = " line0123456789"; *letter; letter++)
        (void)fprintf(file, ", \"%c\": %d", *letter, *letter);
    (void)fputs("}}}", file);
    ck_assert_int_eq(fclose(file), 0);
}

static void write_line(FILE *file, size_t id, size_t size)
{
    (void)fprintf(file, "line %*zu\n", (int)(size + id % 20), id);
}

static void write_member(FILE *file, size_t id, size_t size)
{
    enum { SIZE_AT = 124, SUM_AT = 148, SUM_BYTES = 8, TYPE_AT = 156, MAGIC_AT = 257 };
    char header[HR_TAR_BLOCK_BYTES] = {0};
    /* Some members are hard links to the one before, which takes a second read of the shard. */
    bool is_link = id % 16 == 5 && ftell(file) > 0;
    size = is_link ? 0 : size + id % 20;
    if (is_link)
        (void)sprintf(header + TYPE_AT, "1%zu.txt", id - 1);
    (void)sprintf(header, "%zu.txt", id);
    (void)sprintf(header + SIZE_AT, "%011zo", size);
    (void)sprintf(header + MAGIC_AT, "ustar");
    unsigned sum = SUM_BYTES * ' ';
    for (size_t i = 0; i < sizeof header; i++)
        sum += (uint8_t)header[i];
    (void)sprintf(header + SUM_AT, "%06o", sum);
    (void)fwrite(header, 1, sizeof header, file);
    if (!is_link)
        (void)fprintf(file, "%-*zu", (int)hr_round_up(size, sizeof header), id);
}

static void write_shards(const char *folder, size_t count, size_t size, bool tar)
{
    static const char archive_end[2 * HR_TAR_BLOCK_BYTES];
    ck_assert_int_eq(mkdir(folder, 0777), 0);
    for (size_t shard = 0; shard < JOB_SHARDS; shard++) {
        char path[64];
        (void)snprintf(path, sizeof path, "%s/part-%03zu", folder, shard);
        FILE *file = fopen(path, "we");
        for (size_t id = shard * count; id < (shard + 1) * count; id++)
            (tar ? write_member : write_line)(file, id, size);
        /* Tokens have two bytes each. */
        if (ftell(file) % 2)
            (void)fputc('\n', file);
        (void)fwrite(archive_end, tar, sizeof archive_end, file);
        ck_assert_int_eq(fclose(file), 0);
    }
}

/* The names are long, so that even a small tree's list is stored. */
static void write_tree(size_t count, size_t size)
{
    ck_assert_int_eq(mkdir("data/tree", 0777), 0);
    for (size_t id = 0; id < JOB_SHARDS * count; id++) {
        char path[128];
        int folder_size = sprintf(path, "data/tree/part-%03zu", id / count);
        ck_assert(id % count || mkdir(path, 0777) == 0);
        (void)sprintf(path + folder_size, "/%060zu.jpg", id);
        FILE *file = fopen(path, "we");
        write_line(file, id, size);
        ck_assert_int_eq(fclose(file), 0);
    }
}

void make_job_data(const char *job, size_t shard_records, size_t record_bytes)
{
    static const char *const kinds[] = {"tar", "lines", "flat", "none", "gzip", "zlib", "zstd"};
    enum { FIRST_CODEC = 3 };
    (void)mkdir("data", 0777);
    if (strstr(job, "tokenizer"))
        write_tokenizer("data/tokenizer.json");
    if (strstr(job, "data/tree") && access("data/tree", F_OK) != 0)
        write_tree(shard_records, record_bytes);
    for (size_t i = 0; i < HR_COUNT_OF(kinds); i++) {
        char folder[32];
        (void)snprintf(folder, sizeof folder, "data/%s", kinds[i]);
        if (!strstr(job, folder) || access(folder, F_OK) == 0)
            continue;
        if (i < FIRST_CODEC)
            write_shards(folder, shard_records, record_bytes, i == 0);
        else
            make_even_shards(folder, JOB_SHARDS, shard_records, kinds[i], record_bytes);
    }
}

void remove_folder(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        (void)unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    ck_assert_int_eq(rmdir(folder), 0);
}

bool follows(const struct run *run, const struct run *reference, size_t first)
{
    bool same = first + run->batch_count <= reference->batch_count;
    for (size_t i = 0; same && i < run->batch_count; i++) {
        const struct seen_batch *seen = &run->batches[i];
        const struct seen_batch *expected = &reference->batches[first + i];
        same = seen->digest == expected->digest && seen->step == expected->step;
    }
    return same && (run->status != HR_END || first + run->batch_count == reference->batch_count);
}

uint64_t seed_count(uint64_t usual)
{
    const char *text = getenv("HEADRACE_TEST_SEEDS");
    return text ? strtoull(text, NULL, 10) : usual;
}
