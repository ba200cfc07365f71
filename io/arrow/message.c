#include "io/arrow/message.h"

#include <inttypes.h>

/* The fields of the tables in Arrow's Message.fbs. */
enum { MESSAGE_VERSION, MESSAGE_KIND, MESSAGE_HEADER, MESSAGE_BODY_BYTES, MESSAGE_PAIRS };
enum { BATCH_ROWS, BATCH_NODES, BATCH_BUFFERS, BATCH_COMPRESSION, BATCH_VARIADIC_COUNTS };
enum { DICTIONARY_ID, DICTIONARY_BATCH, DICTIONARY_IS_DELTA };
enum { COMPRESSION_CODEC, COMPRESSION_METHOD };
enum { CODEC_LZ4_FRAME, CODEC_ZSTD };
enum { PAIR_KEY, PAIR_VALUE };

bool hr_arrow_starts_schema(struct hr_bytes metadata)
{
    struct hr_flatbuffer buffer = {.bytes = metadata};
    struct hr_fb_table root = hr_fb_root(&buffer);
    int64_t version = hr_fb_integer(root, MESSAGE_VERSION, 2, 0);
    return (version == HR_ARROW_V4 || version == HR_ARROW_V5) && root.field_offsets.size <= 16 &&
           hr_fb_integer(root, MESSAGE_KIND, 1, 0) == HR_ARROW_SCHEMA &&
           hr_fb_integer(root, MESSAGE_HEADER, 4, 0) > 0 &&
           hr_fb_integer(root, MESSAGE_BODY_BYTES, 8, 0) == 0 && !buffer.is_broken;
}

enum hr_poll hr_arrow_check_version(const struct hr_table_call *call, int64_t version)
{
    if (version == HR_ARROW_V4 || version == HR_ARROW_V5)
        return HR_POLL_DONE;
    return hr_table_damage(
        call, "Arrow's metadata has version %" PRId64 ", and only 4 and 5 are read", version + 1);
}

static bool holds_text(struct hr_fb_table pair, unsigned field, const char *text)
{
    struct hr_fb_vector string = hr_fb_vector(pair, field, 1);
    return string.count == strlen(text) && memcmp(string.data, text, string.count) == 0;
}

/* With version 4, Arrow's C++ library names the codec among the message's custom metadata. */
static int64_t find_version_4_codec(struct hr_fb_table root)
{
    struct hr_fb_vector pairs = hr_fb_vector(root, MESSAGE_PAIRS, 4);
    for (uint32_t i = 0; i < pairs.count; i++) {
        struct hr_fb_table pair = hr_fb_table_at(root.buffer, pairs, i);
        if (holds_text(pair, PAIR_KEY, "ARROW:experimental_compression"))
            return holds_text(pair, PAIR_VALUE, "zstd") || holds_text(pair, PAIR_VALUE, "ZSTD")
                       ? CODEC_ZSTD
                       : CODEC_LZ4_FRAME;
    }
    return -1;
}

/* False if its compression is unknown. */
static bool parse_batch(struct hr_fb_table root, struct hr_fb_table table,
                        struct hr_arrow_batch *batch)
{
    batch->rows = (uint64_t)hr_fb_integer(table, BATCH_ROWS, 8, 0);
    batch->nodes = hr_fb_vector(table, BATCH_NODES, sizeof(struct hr_arrow_node));
    batch->buffers = hr_fb_vector(table, BATCH_BUFFERS, sizeof(struct hr_arrow_extent));
    batch->variadic_counts = hr_fb_vector(table, BATCH_VARIADIC_COUNTS, sizeof(uint64_t));
    struct hr_fb_table compression = hr_fb_child(table, BATCH_COMPRESSION);
    int64_t codec = compression.offset
                        ? (uint8_t)hr_fb_integer(compression, COMPRESSION_CODEC, 1, 0)
                        : find_version_4_codec(root);
    batch->is_compressed = codec >= 0;
    batch->codec = codec == CODEC_ZSTD ? HR_BLOCK_ZSTD : HR_BLOCK_LZ4_FRAME;
    return codec <= CODEC_ZSTD && hr_fb_integer(compression, COMPRESSION_METHOD, 1, 0) == 0;
}

enum hr_poll hr_arrow_message_parse(const struct hr_table_call *call, struct hr_bytes metadata,
                                    uint64_t body_offset, struct hr_arrow_message *message)
{
    *message = (struct hr_arrow_message){.metadata = {.bytes = metadata}};
    struct hr_fb_table root = hr_fb_root(&message->metadata);
    struct hr_fb_table table = message->header = hr_fb_child(root, MESSAGE_HEADER);
    int64_t kind = hr_fb_integer(root, MESSAGE_KIND, 1, 0);
    struct hr_arrow_batch *batch = &message->batch;
    message->version = hr_fb_integer(root, MESSAGE_VERSION, 2, 0);
    batch->body_offset = body_offset;
    batch->body_bytes = (uint64_t)hr_fb_integer(root, MESSAGE_BODY_BYTES, 8, 0);
    if (kind == HR_ARROW_DICTIONARY_BATCH) {
        message->dictionary_id = hr_fb_integer(table, DICTIONARY_ID, 8, 0);
        message->is_delta = hr_fb_integer(table, DICTIONARY_IS_DELTA, 1, 0);
        table = hr_fb_child(table, DICTIONARY_BATCH);
    }
    bool has_batch = kind == HR_ARROW_DICTIONARY_BATCH || kind == HR_ARROW_RECORD_BATCH;
    bool knows_codec = !has_batch || parse_batch(root, table, batch);

    if (message->metadata.is_broken || !table.offset)
        return hr_table_damage(call, "the metadata of an Arrow message is malformed");
    if (!has_batch && kind != HR_ARROW_SCHEMA)
        return hr_table_damage(call, "an Arrow message holds no part of a table");
    message->kind = (enum hr_arrow_message_kind)kind;
    if (!knows_codec)
        return hr_table_damage(call, "an Arrow batch is compressed with neither LZ4 nor zstd");
    if (hr_add_saturating(body_offset, batch->body_bytes) > call->shard->size_bytes)
        return hr_table_damage(call,
                               "the file is cut short: it ends inside an Arrow message whose body "
                               "declares %" PRIu64 " bytes",
                               batch->body_bytes);
    return hr_arrow_check_version(call, message->version);
}

uint64_t hr_arrow_variadic_total(const struct hr_arrow_batch *batch, uint64_t views)
{
    if (views > batch->variadic_counts.count)
        return UINT64_MAX;
    uint64_t total = 0;
    for (uint64_t i = 0; i < views; i++)
        total = hr_add_saturating(total, hr_arrow_variadic_count(batch, i));
    return total;
}
