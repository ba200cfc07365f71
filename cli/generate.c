#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/console.h"
#include "cli/dataset.h"
#include "cli/progress.h"
#include "cli/wording.h"

enum {
    RAW_BYTES_MIN = 64,
    RAW_BYTES_MAX = 191,
    TOKENS_MIN = 8,
    TOKENS_MAX = 1024,
    VOCABULARY_SIZE = 50000,
    CLICK_IDS = 26,
    CLICK_ID_LIMIT = 10000000,
    CLICK_FLOATS = 13,
    BLOB_BYTES = 114660,
    DEFAULT_BYTES = 50000000,
    DEFAULT_RECORDS_MAX = 1000000,
    FEATURES_MAX = 1 + CLICK_IDS + CLICK_FLOATS,
};

struct generator {
    const struct kind *kind;
    uint64_t total;
    uint64_t random_state;
    struct progress progress;
    char id_names[CLICK_IDS][16];
    char float_names[CLICK_FLOATS][16];
    uint64_t record_size; /* 0 leaves it to the kind. */
    uint8_t *bytes;
};

struct kind {
    const char *name;
    uint64_t default_records;
    bool takes_size;
    enum hr_status (*write)(struct generator *generator, int64_t index, struct hr_writer *writer,
                            struct hr_error *error);
};

/* An Example being put together. It borrows its names and values. */
struct example {
    size_t count;
    struct hr_feature features[FEATURES_MAX];
    struct hr_tensor tensors[FEATURES_MAX];
    int64_t lengths[FEATURES_MAX];
};

/* The high half of a linear congruential generator with Knuth's constants. */
static uint32_t random_bits(struct generator *generator)
{
    generator->random_state = generator->random_state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(generator->random_state >> 32);
}

/* Strictly between 0 and 1. */
static double random_uniform(struct generator *generator)
{
    return (random_bits(generator) + 0.5) / 0x1p32;
}

/* By the Box-Muller transform. */
static double random_normal(struct generator *generator)
{
    double radius = sqrt(-2 * log(random_uniform(generator)));
    return radius * cos(2 * M_PI * random_uniform(generator));
}

/* Small ids are the common ones, as with words. */
static int64_t random_id(struct generator *generator, double limit)
{
    return (int64_t)exp(random_uniform(generator) * log(limit));
}

static struct hr_bytes random_bytes(struct generator *generator, size_t size)
{
    uint32_t bits = 0;
    for (size_t i = 0; i < size; i++) {
        bits = i % sizeof bits ? bits >> 8 : random_bits(generator);
        generator->bytes[i] = (uint8_t)bits;
    }
    return (struct hr_bytes){generator->bytes, size};
}

static void add_feature(struct example *example, const char *name, enum hr_type type, void *values,
                        int64_t length)
{
    size_t i = example->count++;
    example->lengths[i] = length;
    example->tensors[i] = (struct hr_tensor){type, 1, &example->lengths[i], values};
    example->features[i] = (struct hr_feature){
        .name = {(const uint8_t *)name, strlen(name)}, .count = 1, .values = &example->tensors[i]};
}

static enum hr_status write_raw(struct generator *generator, int64_t index,
                                struct hr_writer *writer, struct hr_error *error)
{
    (void)index;
    size_t size = generator->record_size;
    if (!size)
        size = RAW_BYTES_MIN + random_bits(generator) % (RAW_BYTES_MAX - RAW_BYTES_MIN + 1);
    return hr_writer_write(writer, random_bytes(generator, size).data, size, error);
}

static enum hr_status write_tokens(struct generator *generator, int64_t index,
                                   struct hr_writer *writer, struct hr_error *error)
{
    double drawn = exp(5.3 + 0.7 * random_normal(generator));
    int64_t length = (int64_t)fmin(fmax(drawn, TOKENS_MIN), TOKENS_MAX);
    int64_t ids[TOKENS_MAX];
    for (int64_t i = 0; i < length; i++)
        ids[i] = random_id(generator, VOCABULARY_SIZE);
    int64_t label = index % 10;
    struct example example = {0};
    add_feature(&example, "id", HR_INT64, &index, 1);
    add_feature(&example, "input_ids", HR_INT64, ids, length);
    add_feature(&example, "label", HR_INT64, &label, 1);
    return hr_writer_write_example(writer, example.features, example.count, error);
}

static enum hr_status write_clicks(struct generator *generator, int64_t index,
                                   struct hr_writer *writer, struct hr_error *error)
{
    struct example example = {0};
    int64_t ids[CLICK_IDS];
    for (size_t i = 0; i < CLICK_IDS; i++) {
        ids[i] = random_id(generator, CLICK_ID_LIMIT);
        add_feature(&example, generator->id_names[i], HR_INT64, &ids[i], 1);
    }
    float floats[CLICK_FLOATS];
    for (size_t i = 0; i < CLICK_FLOATS; i++) {
        floats[i] = (float)random_uniform(generator);
        add_feature(&example, generator->float_names[i], HR_FLOAT32, &floats[i], 1);
    }
    int64_t label = index % 2;
    add_feature(&example, "label", HR_INT64, &label, 1);
    return hr_writer_write_example(writer, example.features, example.count, error);
}

static enum hr_status write_blob(struct generator *generator, int64_t index,
                                 struct hr_writer *writer, struct hr_error *error)
{
    struct hr_bytes image =
        random_bytes(generator, generator->record_size ? generator->record_size : BLOB_BYTES);
    int64_t label = index % 1000;
    struct example example = {0};
    add_feature(&example, "image", HR_BYTES, &image, 1);
    add_feature(&example, "label", HR_INT64, &label, 1);
    return hr_writer_write_example(writer, example.features, example.count, error);
}

static const struct kind kinds[] = {
    {"raw", 400000, true, write_raw},
    {"tokens", 100000, false, write_tokens},
    {"clicks", 80000, false, write_clicks},
    {"blobs", 500, true, write_blob},
};

static int fill_shard(struct dataset *dataset, uint64_t shard, struct shard_writer *writer)
{
    struct generator *generator = dataset->context;
    uint64_t end = dataset->records + dataset_share(dataset, shard, generator->total);
    for (; dataset->records < end && !interrupted(); dataset->records++) {
        struct hr_error error;
        if (generator->kind->write(generator, (int64_t)dataset->records, writer->records, &error) !=
            HR_OK)
            return fail_with(&error);
        if (progress_is_due(&generator->progress))
            progress_draw(&generator->progress, dataset->records, (double)dataset->records,
                          (double)generator->total);
    }
    return EXIT_DONE;
}

static int choose_record_size(struct generator *generator, const char *text)
{
    if (!generator->kind->takes_size)
        return fail(EXIT_USAGE, "only raw and blobs take a record size, and %s does not",
                    generator->kind->name);
    uint64_t size;
    if (!read_size(text, &size) || size == 0 || size > DATASET_RECORD_BYTES_MAX)
        return fail(EXIT_USAGE, "--record-size takes a size from 1 byte to %s, not '%s'",
                    format_size(DATASET_RECORD_BYTES_MAX).text, text);
    generator->record_size = size;
    generator->total = (uint64_t)fmin(ceil(DEFAULT_BYTES / (double)size), DEFAULT_RECORDS_MAX);
    return EXIT_DONE;
}

static int set_up(struct generator *generator, const struct arguments *arguments)
{
    const char *kind = argument_text(arguments, "kind");
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i].name, kind) == 0)
            generator->kind = &kinds[i];
    if (!generator->kind)
        return fail(EXIT_USAGE, "--kind is raw, tokens, clicks or blobs, not '%s'", kind);
    for (int i = 0; i < CLICK_IDS; i++)
        (void)snprintf(generator->id_names[i], sizeof *generator->id_names, "c%d", i);
    for (int i = 0; i < CLICK_FLOATS; i++)
        (void)snprintf(generator->float_names[i], sizeof *generator->float_names, "f%d", i);
    generator->progress = progress_start("writing");
    generator->total = generator->kind->default_records;
    const char *size = argument_text(arguments, "record_size");
    int status = size ? choose_record_size(generator, size) : EXIT_DONE;
    if (status != EXIT_DONE)
        return status;
    generator->bytes = malloc(generator->record_size + BLOB_BYTES);
    if (!generator->bytes)
        return fail_out_of_memory();
    status = argument_number(arguments, "records", 0, INT64_MAX, &generator->total);
    if (status == EXIT_DONE)
        status = argument_number(arguments, "seed", 0, UINT64_MAX, &generator->random_state);
    return status;
}

static int generate(const struct arguments *arguments)
{
    if (arguments->operand_count > 1)
        return fail(EXIT_USAGE, "generate takes one folder, as in: %s", generate_command.example);
    struct generator *generator = calloc(1, sizeof *generator);
    if (!generator)
        return fail_out_of_memory();
    struct dataset dataset = {
        .folder = arguments->operands[0], .fill = fill_shard, .context = generator};
    int status = set_up(generator, arguments);
    if (status == EXIT_DONE)
        status = argument_number(arguments, "shards", 1, DATASET_SHARDS_MAX, &dataset.shard_count);
    if (status == EXIT_DONE)
        status = dataset_write(&dataset, arguments);
    free(generator->bytes);
    free(generator);
    return status;
}

static const struct hr_option_info flags[] = {
    {.name = "kind",
     .value_name = "raw|tokens|clicks|blobs",
     .default_value = "tokens",
     .help = "raw is 64 to 191 random bytes. The rest are Examples: tokens has id, label and "
             "about 250 input_ids; clicks has label, the ids c0 to c25 and the floats f0 to f12; "
             "blobs has label and an image of 115 kB of random bytes."},
    {.name = "records",
     .value_name = "N",
     .help = "The records in all. By default, as many as make about 50 MB."},
    {.name = "record_size",
     .value_name = "SIZE",
     .help = "The random bytes in each record of raw, or in each image of blobs."},
    {.name = "shards",
     .value_name = "N",
     .default_value = "4",
     .help = "The shards that the records are shared among."},
    {.name = "seed",
     .value_name = "N",
     .default_value = "0",
     .help = "The same seed gives the same records, however they are sharded or compressed."},
    DATASET_COMPRESSION_FLAG,
    DATASET_OVERWRITE_FLAG,
    {0},
};

const struct command generate_command = {
    .name = "generate",
    .operands = "FOLDER",
    .summary = "Write a synthetic dataset",
    .description = "Write a synthetic dataset of TFRecord shards into a folder, which is made if "
                   "it is missing. A shard gets its name only once it is whole.",
    .example = "headrace generate data --kind tokens --records 100000",
    .flags = flags,
    .main = generate,
};
