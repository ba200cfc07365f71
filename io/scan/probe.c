#include "io/scan/probe.h"

#include "base/numbers.h"
#include "io/list/sidecars.h"
#include "io/scan/strays.h"

enum { PROBED_SHARDS_MAX = 16 };

struct prober {
    struct hr_reader *reader;
    struct hr_scanner *scanner;
    struct hr_error failure; /* The last failure of I/O or memory, which may not recur. */

    /* A shard that is an array on one line. Only other shards can show that this is a single row.
     */
    const struct hr_shard *array;
};

static void look_at(struct prober *prober, const struct hr_shard *shard,
                    struct hr_scan_config *config)
{
    struct hr_error failure = {HR_OK};
    enum hr_scan_result result =
        hr_scanner_detect(prober->scanner, shard, prober->reader, &failure);
    if (result == HR_SCAN_RECORDS && hr_scanner_kind(prober->scanner).format == &hr_format_json)
        prober->array = shard;
    if (failure.status == HR_IO || failure.status == HR_NO_MEMORY)
        prober->failure = failure;
    const struct hr_format *shown = hr_scanner_shown_format(prober->scanner);
    if (shown) {
        config->usual = shown;
        config->model = shard;
    }
}

/* A scanner reads far ahead, but a run that wants one small column should fetch little else. */
static const struct hr_format *
glance_at_table(const struct prober *prober, const struct hr_shard *shard, struct hr_memory *memory)
{
    const struct hr_format *named = hr_format_of_table_name(shard->path);
    struct hr_read read = {shard, .size = HR_READ_ALIGNMENT};
    if (!named || shard->size_bytes < read.size ||
        hr_memory_take(memory, HR_POOL_READ, read.size, HR_NEED_NOW, &read.buffer) != HR_OK)
        return NULL;
    read.data = read.buffer->data;
    hr_reader_submit(prober->reader, &read);
    while (!read.done)
        hr_reader_wait(prober->reader);
    bool is_confirmed = !read.failure && named->detect(read.data, HR_FORMAT_HEAD_BYTES);
    hr_buffer_release(read.buffer);
    return is_confirmed ? named : NULL;
}

/* Stray files are mostly text and seldom the largest, so the largest shard overrules text. */
static void find_usual(struct prober *prober, const struct hr_shards *shards,
                       struct hr_scan_config *config)
{
    config->usual = glance_at_table(prober, shards->items, config->memory);
    config->model = config->usual ? shards->items : NULL;
    for (size_t i = 0; !config->usual && i < hr_min(shards->count, PROBED_SHARDS_MAX); i++)
        look_at(prober, &shards->items[i], config);
    const struct hr_shard *largest = shards->items;
    for (size_t i = 1; i < shards->count; i++)
        largest = shards->items[i].size_bytes > largest->size_bytes ? &shards->items[i] : largest;
    if (!config->usual || (config->usual->is_text && config->model != largest))
        look_at(prober, largest, config);
    if (!config->usual && prober->array) {
        config->usual = &hr_format_json;
        config->model = prober->array;
    }
}

static enum hr_status check_options(const struct hr_format_options *options, struct hr_error *error)
{
    if (options->sequence_length && options->splits_at_token)
        return hr_fail(error, HR_INVALID,
                       "sequence_length cuts tokens into rows and split_at_token into documents; "
                       "set only one");
    if (options->overlap && !options->sequence_length)
        return hr_fail(error, HR_INVALID, "overlap needs a sequence_length");
    return HR_OK;
}

static enum hr_status find_format(struct hr_shards *shards, const struct hr_reader_config *reading,
                                  struct hr_io_counters *counters, struct hr_scan_config *config,
                                  struct hr_error *error)
{
    enum hr_status status = check_options(&config->options, error);
    if (status == HR_OK && shards->items->tree) {
        config->usual = &hr_format_folder;
        return HR_OK;
    }
    if (status == HR_OK)
        status = hr_format_find(config->format, &config->usual, error);
    if (status == HR_OK)
        status = hr_sidecars_find(shards, config->usual, error);
    if (status != HR_OK || config->usual)
        return status;
    struct prober prober = {0};
    status = hr_reader_open(reading, counters, &prober.reader, error);
    if (status == HR_OK)
        status = hr_scanner_create(config, &prober.scanner, error);
    if (status == HR_OK)
        find_usual(&prober, shards, config);
    if (!config->usual && prober.failure.status != HR_OK)
        status = hr_error_copy(error, &prober.failure);
    hr_reader_close(prober.reader);
    hr_scanner_destroy(prober.scanner);
    return status;
}

enum hr_status hr_probe(struct hr_shards *shards, const char *const *patterns, size_t pattern_count,
                        const struct hr_reader_config *reading, struct hr_io_counters *counters,
                        struct hr_scan_config *config, struct hr_error *error)
{
    enum hr_status status = find_format(shards, reading, counters, config, error);
    return status == HR_OK
               ? hr_refuse_strays(shards, patterns, pattern_count, reading, counters, config, error)
               : status;
}
