#include "tests/support/runs.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/random.h"

enum { FRAMING_BYTES = 16 };

/* Check's own assertions write to a file each time that they pass, which is too slow for loops. */
static void require(bool condition, const char *what)
{
    if (!condition)
        ck_abort_msg("%s: %s", what, error.message);
}

size_t record_values(int64_t id, int64_t values[VALUES_MAX])
{
    struct hr_random random = {(uint64_t)id};
    size_t count = hr_random_below(&random, VALUES_MAX + 1);
    for (size_t i = 0; i < count; i++)
        values[i] = (int64_t)hr_random_below(&random, 100000);
    return count;
}

static void write_record(struct hr_writer *writer, int64_t id, uint8_t *text, size_t text_bytes)
{
    int64_t values[VALUES_MAX];
    int64_t count = (int64_t)record_values(id, values);
    memset(text, (uint8_t)id, text_bytes);
    struct hr_bytes bytes = {text, text_bytes};
    struct hr_tensor tensors[] = {
        {HR_INT64, 0, NULL, &id}, {HR_INT64, 1, &count, values}, {HR_BYTES, 0, NULL, &bytes}};
    struct hr_feature features[] = {{{(const uint8_t *)"id", 2}, false, 1, &tensors[0]},
                                    {{(const uint8_t *)"values", 6}, false, 1, &tensors[1]},
                                    {{(const uint8_t *)"text", 4}, false, 1, &tensors[2]}};
    require(hr_writer_write_example(writer, features, 3, &error) == HR_OK, "writing");
}

size_t make_shards(const char *folder, const size_t *counts, size_t shard_count,
                   const char *compression, size_t text_bytes)
{
    (void)mkdir(folder, 0777);
    uint8_t *text = malloc(text_bytes + 1);
    size_t total = 0;
    for (size_t shard = 0; shard < shard_count; shard++) {
        char path[256];
        (void)snprintf(path, sizeof path, "%s/part-%03zu", folder, shard);
        struct hr_writer *writer;
        assert_ok(hr_writer_open(path, compression, &writer, &error));
        for (size_t i = 0; i < counts[shard]; i++)
            write_record(writer, (int64_t)total++, text, text_bytes);
        assert_ok(hr_writer_commit(writer, &error));
        hr_writer_destroy(writer);
    }
    free(text);
    return total;
}

size_t make_even_shards(const char *folder, size_t shard_count, size_t count,
                        const char *compression, size_t text_bytes)
{
    size_t *counts = calloc(shard_count, sizeof *counts);
    for (size_t i = 0; i < shard_count; i++)
        counts[i] = count;
    size_t total = make_shards(folder, counts, shard_count, compression, text_bytes);
    free(counts);
    return total;
}

uint64_t record_offset(const char *path, size_t record)
{
    int file = open(path, O_RDONLY);
    uint64_t offset = 0;
    for (uint64_t size = 0; record-- > 0; offset += size + FRAMING_BYTES)
        require(pread(file, &size, sizeof size, (off_t)offset) == sizeof size, path);
    close(file);
    return offset;
}

void flip_bit(const char *path, uint64_t offset)
{
    int file = open(path, O_RDWR);
    uint8_t byte;
    ck_assert_int_eq(pread(file, &byte, 1, (off_t)offset), 1);
    byte ^= 4;
    ck_assert_int_eq(pwrite(file, &byte, 1, (off_t)offset), 1);
    close(file);
}

/* By its id, each record is dropped, kept or doubled, with random values. */
static enum hr_status multiply(void *context, const struct hr_record_info *record,
                               struct hr_random *random, struct hr_fields *fields,
                               struct hr_error *failure)
{
    (void)context;
    const struct hr_value *stored = hr_value_find(&record->value, "id");
    int64_t id =
        stored->kind == HR_VALUE_ARRAY ? *(const int64_t *)stored->array->data : stored->integer;
    enum hr_status status = HR_OK;
    for (int64_t i = 0; status == HR_OK && i < id % 3; i++) {
        int64_t values[16] = {id, i};
        int64_t count = 2 + (int64_t)hr_random_integer(random, HR_COUNT_OF(values) - 1);
        status = hr_fields_begin(fields, failure);
        if (status == HR_OK)
            status = hr_fields_put(fields, "values",
                                   &(struct hr_tensor){HR_INT64, 1, &count, values}, failure);
    }
    return status;
}

enum hr_status set_option_word(struct hr_options *options, char *word)
{
    const char *name = strsep(&word, "=");
    return strcmp(name, "map") == 0 ? hr_options_set_map(options, multiply, NULL, &error)
                                    : hr_options_set(options, name, word, &error);
}

HR_PRINTF(1, 0) static struct hr_options *parse_options(const char *format, va_list arguments)
{
    char text[4096];
    (void)vsnprintf(text, sizeof text, format, arguments);
    struct hr_options *options;
    require(hr_options_create(&options, &error) == HR_OK, "options");
    char *rest = text;
    for (char *word; (word = strsep(&rest, " "));)
        require(!*word || set_option_word(options, word) == HR_OK, word);
    return options;
}

struct hr_options *make_options(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct hr_options *options = parse_options(format, arguments);
    va_end(arguments);
    return options;
}

struct hr_pipeline *open_pipeline(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct hr_options *options = parse_options(format, arguments);
    va_end(arguments);
    struct hr_pipeline *pipeline;
    assert_ok(hr_pipeline_open(options, &pipeline, &error));
    hr_options_destroy(options);
    return pipeline;
}

static uint64_t digest_tensor(uint64_t digest, const struct hr_tensor *tensor)
{
    size_t items = 1;
    for (uint32_t i = 0; i < tensor->rank; i++)
        items *= (size_t)tensor->shape[i];
    digest = hr_derive_bytes(digest, tensor->shape, tensor->rank * sizeof *tensor->shape);
    if (tensor->type != HR_BYTES)
        return hr_derive_bytes(digest, tensor->data, items * hr_type_size(tensor->type));
    const struct hr_bytes *strings = tensor->data;
    for (size_t i = 0; i < items; i++)
        digest = hr_derive_bytes(digest, strings[i].data, strings[i].size);
    return digest;
}

/* Make room for count items in an array that has the least power of two above used. */
static void *grow(void *items, size_t used, size_t count, size_t item_size)
{
    if (used == 0 || (used ^ count) > used)
        items = reallocarray(items, 2 * count, item_size);
    require(items, "memory");
    return items;
}

void note_batch(struct run *run, const struct hr_batch *batch)
{
    const struct hr_batch_info *info = hr_batch_info(batch);
    struct seen_batch seen = {run->rows, info->rows, info->epoch, info->step, 0};
    for (size_t i = 0; i < info->column_count; i++)
        seen.digest = digest_tensor(seen.digest, &info->columns[i].values);
    run->batches = grow(run->batches, run->batch_count, run->batch_count + 1, sizeof seen);
    run->batches[run->batch_count++] = seen;

    const struct hr_column *ids = hr_batch_column(batch, "id");
    const struct hr_column *valid = hr_batch_column(batch, "__valid__");
    run->ids = grow(run->ids, run->rows, run->rows + info->rows, sizeof *run->ids);
    for (size_t row = 0; row < info->rows; row++) {
        bool real = ids && (!valid || ((const bool *)valid->values.data)[row]);
        run->ids[run->rows++] = real ? ((const int64_t *)ids->values.data)[row] : FILLER_ID;
    }
}

struct run drain(struct hr_pipeline *pipeline)
{
    struct run run = {.stats.size = sizeof run.stats};
    struct hr_batch *batch;
    while ((run.status = hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error)) == HR_OK) {
        note_batch(&run, batch);
        hr_batch_release(batch);
    }
    hr_pipeline_stats(pipeline, &run.stats);
    return run;
}

struct run run_pipeline(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct hr_options *options = parse_options(format, arguments);
    va_end(arguments);
    return run_options(options);
}

struct run run_options(struct hr_options *options)
{
    struct hr_pipeline *pipeline;
    struct run run = {.status = hr_pipeline_open(options, &pipeline, &error)};
    hr_options_destroy(options);
    if (run.status == HR_OK)
        run = drain(pipeline);
    hr_pipeline_close(pipeline);
    return run;
}

void free_run(struct run *run)
{
    free(run->ids);
    free(run->batches);
}

void assert_same_batches(const struct run *run, const struct run *expected)
{
    ck_assert_msg(run->status == expected->status, "it ended otherwise: %s", error.message);
    ck_assert_uint_eq(run->batch_count, expected->batch_count);
    for (size_t i = 0; i < run->batch_count; i++) {
        if (memcmp(&run->batches[i], &expected->batches[i], sizeof *run->batches) != 0)
            ck_abort_msg("batch %zu differs", i);
    }
}

void assert_distinct(const int64_t *ids, size_t rows, size_t total, size_t expected)
{
    bool *seen = calloc(total + 1, sizeof *seen);
    size_t count = 0;
    for (size_t row = 0; row < rows; row++) {
        if (ids[row] == FILLER_ID)
            continue;
        if ((size_t)ids[row] >= total || seen[ids[row]])
            ck_abort_msg("row %zu repeats or invents id %ld", row, ids[row]);
        seen[ids[row]] = true;
        count++;
    }
    free(seen);
    ck_assert_uint_eq(count, expected);
}
