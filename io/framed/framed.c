/*
 * The shard reader for formats whose records follow one another in a stream of bytes, which may be
 * compressed: TFRecord, tar, lines and tokens.
 */
#include "io/framed/scattered.h"
#include "io/index/scan.h"
#include "io/shard_reader_kind.h"

struct framed {
    struct hr_shard_reader base;
    struct hr_range_reader range_reader;
    struct hr_scattered scattered[]; /* One if the config has scattered_ranges, else none. */
};

static bool is_scattered(const struct framed *framed)
{
    return framed->range_reader.config.scattered_ranges > 0;
}

static bool reads(const struct hr_format *format)
{
    return !format || format->take;
}

static uint64_t entry_cost_bytes(const struct hr_index *index, size_t shard)
{
    const struct hr_index_summary *summary = &index->summaries[shard];
    if (!summary->seekable)
        return UINT64_MAX;
    if (!summary->frame_bytes_max)
        return 0;
    /* The index has the frame's stored size, so assume that it compresses as the shard does. */
    uint64_t ratio = hr_divide_up(summary->decoded_bytes, index->shards->items[shard].size_bytes);
    return hr_min(hr_multiply_saturating(summary->frame_bytes_max, ratio), HR_FRAME_LEAD_BYTES_MAX);
}

static size_t state_bytes(const struct hr_shard_reader_config *config)
{
    return sizeof(struct framed) + (config->scattered_ranges ? hr_scattered_bytes(config) : 0);
}

static void open_framed(struct hr_shard_reader *reader, const struct hr_shard_reader_config *config)
{
    struct framed *framed = (struct framed *)reader;
    hr_range_reader_open(&framed->range_reader, config);
    if (is_scattered(framed))
        hr_scattered_open(framed->scattered, &framed->range_reader);
}

static enum hr_scan_result read_framed(struct hr_shard_reader *reader, struct hr_ranges *ranges,
                                       struct hr_shard_read *read, struct hr_error *error)
{
    struct framed *framed = (struct framed *)reader;
    return is_scattered(framed) ? hr_scattered_read(framed->scattered, ranges, read, error)
                                : hr_range_reader_read(&framed->range_reader, ranges, read, error);
}

static bool is_checking(const struct hr_shard_reader *reader)
{
    return hr_range_reader_is_checking(&((const struct framed *)reader)->range_reader);
}

static struct hr_shard_facts facts(const struct hr_shard_reader *reader)
{
    const struct hr_scanner *scanner = ((const struct framed *)reader)->range_reader.scanner;
    return scanner
               ? (struct hr_shard_facts){hr_scanner_kind(scanner), hr_scanner_compression(scanner),
                                         .decoded_bytes = hr_scanner_estimate_bytes(scanner)}
               : (struct hr_shard_facts){0};
}

static bool busy(const struct hr_shard_reader *reader)
{
    const struct framed *framed = (const struct framed *)reader;
    return hr_range_reader_busy(&framed->range_reader) ||
           (is_scattered(framed) && hr_scattered_busy(framed->scattered));
}

static void forget(struct hr_shard_reader *reader)
{
    hr_range_reader_forget(&((struct framed *)reader)->range_reader);
}

static void close_framed(struct hr_shard_reader *reader)
{
    struct framed *framed = (struct framed *)reader;
    if (is_scattered(framed))
        hr_scattered_close(framed->scattered);
    hr_range_reader_close(&framed->range_reader);
}

const struct hr_shard_reader_kind hr_shard_reader_framed = {
    .reads = reads,
    .count = hr_index_scan,
    .entry_cost_bytes = entry_cost_bytes,
    .cut_blocks = hr_index_cut_blocks,
    .state_bytes = state_bytes,
    .open = open_framed,
    .read = read_framed,
    .is_checking = is_checking,
    .facts = facts,
    .busy = busy,
    .forget = forget,
    .close = close_framed,
};
