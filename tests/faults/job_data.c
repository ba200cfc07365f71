/* Writes the data that the jobs of jobs.c read. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "base/tar.h"
#include "tests/faults/jobs.h"

enum { SAMPLE_BYTES_MAX = 16384 };

/* Where a record is to be written, and about how large it is to be. */
struct record {
    FILE *file;
    const char *kind;
    size_t id;
    size_t size;
    bool is_first;
    bool is_last;
};

/* A file that make_samples.py wrote. */
struct sample {
    size_t size;
    char bytes[SAMPLE_BYTES_MAX];
};

static struct sample read_sample(const char *kind, size_t number)
{
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/tests/faults/samples/%s-%zu", source_folder, kind,
                   number);
    FILE *file = fopen(path, "re");
    ck_assert_msg(file, "%s is missing", path);
    struct sample sample;
    sample.size = fread(sample.bytes, 1, sizeof sample.bytes, file);
    ck_assert(sample.size < sizeof sample.bytes && fclose(file) == 0);
    return sample;
}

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

static void write_line(const struct record *record)
{
    (void)fprintf(record->file, "line %*zu\n", (int)(record->size + record->id % 20), record->id);
}

/* Some cells have quotes and a line break. */
static void write_csv_row(const struct record *record)
{
    (void)fprintf(record->file, "%s%zu,\"%s%*zu\"\n", record->is_first ? "id,text\n" : "",
                  record->id, record->id % 4 ? "" : "\"\"a\"\",\n", (int)record->size, record->id);
}

/* One in eleven has no score. */
static void write_object(const struct record *record)
{
    int64_t values[VALUES_MAX];
    size_t count = record_values((int64_t)record->id, values);
    (void)fprintf(record->file, "{\"id\": %zu, \"values\": [", record->id);
    for (size_t i = 0; i < count; i++)
        (void)fprintf(record->file, "%s%d", i ? ", " : "", (int)values[i]);
    (void)fprintf(record->file, "], %s\"about\": {\"score\": 0.5}, \"text\": \"\\u00e9%*zu\"}\n",
                  record->id % 11 == 3 ? "" : "\"score\": 1.5, ", (int)record->size, record->id);
}

static void write_element(const struct record *record)
{
    (void)fputs(record->is_first ? "[\n" : ",", record->file);
    write_object(record);
    (void)fputs(record->is_last ? "]" : "", record->file);
}

/* A hard link is to the member of that name in the record before. */
static void write_tar_header(const struct record *record, const char *name, size_t size,
                             bool is_link)
{
    enum { SIZE_AT = 124, SUM_AT = 148, SUM_BYTES = 8, TYPE_AT = 156, MAGIC_AT = 257 };
    char header[HR_TAR_BLOCK_BYTES] = {0};
    if (is_link)
        (void)sprintf(header + TYPE_AT, "1%zu.%s", record->id - 1, name);
    (void)sprintf(header, "%zu.%s", record->id, name);
    (void)sprintf(header + SIZE_AT, "%011zo", size);
    (void)sprintf(header + MAGIC_AT, "ustar");
    unsigned sum = SUM_BYTES * ' ';
    for (size_t i = 0; i < sizeof header; i++)
        sum += (uint8_t)header[i];
    (void)sprintf(header + SUM_AT, "%06o", sum);
    (void)fwrite(header, 1, sizeof header, record->file);
}

static void write_text_member(const struct record *record)
{
    static const char archive_end[2 * HR_TAR_BLOCK_BYTES];
    /* Some members are hard links, which take a second read of the shard. */
    bool is_link = record->id % 16 == 5 && !record->is_first;
    size_t size = is_link ? 0 : record->size + record->id % 20;
    write_tar_header(record, "txt", size, is_link);
    if (!is_link)
        (void)fprintf(record->file, "%-*zu", (int)hr_round_up(size, HR_TAR_BLOCK_BYTES),
                      record->id);
    (void)fwrite(archive_end, record->is_last, sizeof archive_end, record->file);
}

static void write_member(const struct record *record, const char *name, const struct sample *sample)
{
    static const char zeros[HR_TAR_BLOCK_BYTES];
    write_tar_header(record, name, sample->size, false);
    (void)fwrite(sample->bytes, 1, sample->size, record->file);
    (void)fwrite(zeros, 1, hr_round_up(sample->size, sizeof zeros) - sample->size, record->file);
}

/* One JPEG in eleven is cut short. */
static void write_images(const struct record *record)
{
    struct sample image = read_sample(record->kind, record->id % 2);
    if (strcmp(record->kind, "jpeg") == 0 && record->id % 11 == 3)
        image.size -= 100;
    write_member(record, "image", &image);
    struct sample mask = read_sample("mask", 0);
    write_member(record, "mask", &mask);
    write_text_member(record);
}

static FILE *create_shard(const char *kind, size_t shard)
{
    char path[64];
    (void)snprintf(path, sizeof path, "data/%s/part-%03zu", kind, shard);
    FILE *file = fopen(path, "we");
    ck_assert_ptr_nonnull(file);
    return file;
}

static void write_shards(const char *kind, void (*write_record)(const struct record *),
                         size_t count, size_t size)
{
    for (size_t shard = 0; shard < JOB_SHARDS; shard++) {
        FILE *file = create_shard(kind, shard);
        for (size_t i = 0; i < count; i++)
            write_record(
                &(struct record){file, kind, shard * count + i, size, i == 0, i + 1 == count});
        /* Tokens have two bytes each. */
        if (ftell(file) % 2)
            (void)fputc('\n', file);
        ck_assert_int_eq(fclose(file), 0);
    }
}

static void copy_tables(const char *kind)
{
    for (size_t shard = 0; shard < JOB_SHARDS; shard++) {
        struct sample table = read_sample(kind, shard);
        FILE *file = create_shard(kind, shard);
        (void)fwrite(table.bytes, 1, table.size, file);
        ck_assert_int_eq(fclose(file), 0);
    }
}

/* The names are long, so that even a small tree's list is stored. */
static void write_tree(size_t count, size_t size)
{
    for (size_t id = 0; id < JOB_SHARDS * count; id++) {
        char path[128];
        int folder_size = sprintf(path, "data/tree/part-%03zu", id / count);
        ck_assert(id % count || mkdir(path, 0777) == 0);
        (void)sprintf(path + folder_size, "/%060zu.jpg", id);
        FILE *file = fopen(path, "we");
        write_line(&(struct record){.file = file, .id = id, .size = size});
        ck_assert_int_eq(fclose(file), 0);
    }
}

/* Makes data/KIND if the job reads it and it is not there, and returns whether it did. */
static bool starts_folder(const char *job, const char *kind, char folder[32])
{
    (void)snprintf(folder, 32, "data/%s", kind);
    return strstr(job, folder) && mkdir(folder, 0777) == 0;
}

void make_job_data(const char *job, size_t shard_records, size_t record_bytes)
{
    static const char *const codecs[] = {"none", "gzip", "zlib", "zstd", "xz", "bzip2", "lz4"};
    static const char *const tables[] = {"parquet", "snappy", "arrow", "feather"};
    static const struct {
        const char *kind;
        void (*write_record)(const struct record *);
    } others[] = {{"tar", write_text_member}, {"lines", write_line},    {"flat", write_line},
                  {"csv", write_csv_row},     {"fields", write_object}, {"array", write_element},
                  {"jpeg", write_images},     {"png", write_images},    {"webp", write_images}};
    char folder[32];
    (void)mkdir("data", 0777);
    if (strstr(job, "tokenizer"))
        write_tokenizer("data/tokenizer.json");
    if (starts_folder(job, "tree", folder))
        write_tree(shard_records, record_bytes);
    for (size_t i = 0; i < HR_COUNT_OF(codecs); i++) {
        if (starts_folder(job, codecs[i], folder))
            make_even_shards(folder, JOB_SHARDS, shard_records, codecs[i], record_bytes);
    }
    for (size_t i = 0; i < HR_COUNT_OF(tables); i++) {
        if (starts_folder(job, tables[i], folder))
            copy_tables(tables[i]);
    }
    for (size_t i = 0; i < HR_COUNT_OF(others); i++) {
        if (starts_folder(job, others[i].kind, folder))
            write_shards(others[i].kind, others[i].write_record, shard_records, record_bytes);
    }
}
