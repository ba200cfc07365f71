#include "io/arrow/outline.h"

#include <inttypes.h>

#include "base/text.h"
#include "io/arrow/groups.h"
#include "io/codec/codec.h"
#include "io/input/head.h"
#include "io/table/catalog.h"

/* A message's metadata is mostly read with its prefix. Small messages are read many at once. */
#define HOP_BYTES (4 * HR_KIB)
#define SMALL_MESSAGE_BYTES (16 * HR_KIB)
#define SMALL_MESSAGES_AHEAD_BYTES (256 * HR_KIB)

/* From a server, each hop takes a round trip, in which far more could have been read through. */
#define REMOTE_SMALL_MESSAGE_BYTES (256 * HR_KIB)
#define REMOTE_SMALL_MESSAGES_AHEAD_BYTES (2 * HR_MIB)

/* A file's footer says where each message's metadata lies, so a server is asked for many at once.
 */
#define HEADS_AT_ONCE 32
#define HEAD_AHEAD_BYTES_MAX (64 * HR_KIB)

/* The fields of Footer in Arrow's File.fbs. */
enum { FOOTER_VERSION, FOOTER_SCHEMA, FOOTER_DICTIONARIES, FOOTER_BATCHES };

enum { MAGIC_BYTES = sizeof HR_ARROW_MAGIC - 1, TRAILER_BYTES = 4 + MAGIC_BYTES };

/* Where a footer says that a message lies. */
struct block {
    uint64_t offset;
    uint32_t head_bytes; /* Its prefix and metadata. */
    uint32_t padding;
    uint64_t body_bytes;
};

struct scan {
    const struct hr_table_call *call;
    struct hr_arrow_groups groups;
    struct hr_fetch fetch;
    struct hr_fetch heads[HEADS_AT_ONCE]; /* Of the blocks to come, by their numbers. */
    uint64_t ahead_bytes;
    uint64_t offset;       /* Of the message at hand. */
    uint32_t prefix_bytes; /* That of the first message, which all must share; 0 before it. */
};

static enum hr_poll get(struct scan *scan, uint64_t offset, uint64_t size, struct hr_bytes *bytes)
{
    if (hr_add_saturating(offset, size) > scan->call->shard->size_bytes)
        return hr_table_damage(scan->call,
                               "the file is cut short: it ends inside an Arrow message's metadata");
    struct hr_byte_range range = {offset, size, offset + scan->ahead_bytes};
    enum hr_poll step = hr_fetch_wait(&scan->fetch, scan->call, range, bytes);
    bytes->size = size;
    return step;
}

static enum hr_poll check_metadata_size(const struct scan *scan, uint64_t size)
{
    if (size <= HR_ARROW_METADATA_BYTES_MAX)
        return HR_POLL_DONE;
    return hr_table_damage(scan->call, "Arrow's metadata declares %s, but the limit is %s",
                           hr_format_size(size).text,
                           hr_format_size(HR_ARROW_METADATA_BYTES_MAX).text);
}

/* The size is 0 at the end of a stream. */
static enum hr_poll read_prefix(struct scan *scan, uint64_t *metadata_bytes)
{
    struct hr_bytes bytes;
    enum hr_poll step = get(scan, scan->offset, 4, &bytes);
    if (step != HR_POLL_DONE)
        return step;
    uint32_t prefix_bytes = hr_load32(bytes.data) == HR_ARROW_CONTINUATION ? 8 : 4;
    if (scan->prefix_bytes && prefix_bytes != scan->prefix_bytes)
        return hr_table_damage(scan->call, "no Arrow message starts where one should");
    scan->prefix_bytes = prefix_bytes;
    if ((step = get(scan, scan->offset, prefix_bytes, &bytes)) != HR_POLL_DONE)
        return step;
    *metadata_bytes = hr_load32(bytes.data + prefix_bytes - 4);
    return check_metadata_size(scan, *metadata_bytes);
}

/* How far to read beyond the next message's metadata, if that message is like this one. */
static uint64_t bytes_past_metadata(const struct hr_table_call *call,
                                    const struct hr_arrow_message *message)
{
    if (message->kind == HR_ARROW_SCHEMA)
        return HOP_BYTES;
    uint64_t body_bytes = message->batch.body_bytes;
    if (call->shard->storage->has_latency && body_bytes < REMOTE_SMALL_MESSAGE_BYTES)
        return hr_clamp(hr_memory_usage(call->memory).limit_bytes / 256, SMALL_MESSAGES_AHEAD_BYTES,
                        REMOTE_SMALL_MESSAGES_AHEAD_BYTES);
    return body_bytes < SMALL_MESSAGE_BYTES ? SMALL_MESSAGES_AHEAD_BYTES : HOP_BYTES;
}

static enum hr_poll read_message(struct scan *scan, uint64_t metadata_bytes,
                                 struct hr_arrow_message *message)
{
    uint64_t offset = scan->offset + scan->prefix_bytes;
    struct hr_bytes metadata;
    enum hr_poll step = get(scan, offset, metadata_bytes, &metadata);
    if (step == HR_POLL_DONE)
        step = hr_arrow_message_parse(scan->call, metadata, offset + metadata_bytes, message);
    if (step != HR_POLL_DONE)
        return step;
    scan->ahead_bytes = metadata_bytes + bytes_past_metadata(scan->call, message);
    return HR_POLL_DONE;
}

/* ---- Streams ---- */

/* Arrow's own readers ignore what follows, but it may be a second stream, or rows after zeros. */
static enum hr_poll check_end(const struct scan *scan)
{
    uint64_t rest = scan->call->shard->size_bytes - scan->offset - scan->prefix_bytes;
    if (scan->offset == 0)
        return hr_table_damage(scan->call, "it does not start with an Arrow schema");
    if (rest)
        return hr_table_damage(scan->call, "%" PRIu64 " bytes follow the end of the Arrow stream",
                               rest);
    return HR_POLL_DONE;
}

static enum hr_poll add_message(struct scan *scan, const struct hr_arrow_message *message)
{
    bool is_first = scan->offset == 0;
    if (is_first != (message->kind == HR_ARROW_SCHEMA))
        return hr_table_damage(scan->call, is_first ? "it does not start with an Arrow schema"
                                                    : "the Arrow stream has a second schema");
    if (!is_first)
        return hr_arrow_groups_add(&scan->groups, message);
    return hr_arrow_schema_read(scan->call, message->header, message->version, scan->groups.draft,
                                &scan->groups.schema);
}

static enum hr_poll scan_stream(struct scan *scan)
{
    while (scan->offset < scan->call->shard->size_bytes) {
        struct hr_arrow_message message;
        uint64_t metadata_bytes;
        enum hr_poll step = read_prefix(scan, &metadata_bytes);
        if (step == HR_POLL_DONE && metadata_bytes == 0)
            return check_end(scan);
        if (step == HR_POLL_DONE)
            step = read_message(scan, metadata_bytes, &message);
        if (step == HR_POLL_DONE)
            step = add_message(scan, &message);
        if (step != HR_POLL_DONE)
            return step;
        scan->offset = message.batch.body_offset + message.batch.body_bytes;
    }
    return HR_POLL_DONE;
}

/* ---- Files ---- */

static struct block block_at(struct hr_fb_vector blocks, uint32_t number)
{
    struct block block;
    memcpy(&block, blocks.data + number * sizeof block, sizeof block);
    return block;
}

/* It only saves time, so a block that is wrong or finds no memory is left for its turn. */
static void ask_for_head(struct scan *scan, struct hr_fb_vector blocks, uint32_t number)
{
    struct block block = block_at(blocks, number);
    struct hr_error ignored;
    struct hr_table_call call = *scan->call;
    call.need = HR_NEED_AHEAD;
    call.error = &ignored;
    struct hr_byte_range head = {block.offset,
                                 .size = hr_min(block.head_bytes, HEAD_AHEAD_BYTES_MAX)};
    (void)hr_fetch_get(&scan->heads[number % HEADS_AT_ONCE], &call, head, &(struct hr_bytes){0});
}

/* Make that block's fetch the one at hand, and keep those of the following blocks on their way. */
static void turn_to_head(struct scan *scan, struct hr_fb_vector blocks, uint32_t number)
{
    for (uint32_t i = 0; number == 0 && i < hr_min(blocks.count, HEADS_AT_ONCE); i++)
        ask_for_head(scan, blocks, i);
    struct hr_fetch *head = &scan->heads[number % HEADS_AT_ONCE];
    while (hr_fetch_busy(head))
        hr_reader_wait(scan->call->storage);
    hr_fetch_clear(&scan->fetch);
    scan->fetch = *head;
    *head = (struct hr_fetch){0};
    if (blocks.count - number > HEADS_AT_ONCE)
        ask_for_head(scan, blocks, number + HEADS_AT_ONCE);
}

static void drop_heads(struct scan *scan)
{
    for (struct hr_fetch *head = scan->heads; head < scan->heads + HEADS_AT_ONCE; head++) {
        while (hr_fetch_busy(head))
            hr_reader_wait(scan->call->storage);
        hr_fetch_clear(head);
    }
}

static enum hr_poll add_blocks(struct scan *scan, struct hr_fb_vector blocks,
                               enum hr_arrow_message_kind kind)
{
    const struct hr_shard *shard = scan->call->shard;
    /* Small messages lie so close that they are better read through. */
    bool asks_ahead = shard->storage->has_latency && hr_shard_reads_ranges(shard) &&
                      blocks.count < shard->size_bytes / SMALL_MESSAGE_BYTES;
    uint64_t total_bytes = 0;
    for (uint32_t i = 0; i < blocks.count; i++) {
        struct block block = block_at(blocks, i);
        if (asks_ahead)
            turn_to_head(scan, blocks, i);
        scan->offset = block.offset;
        total_bytes += block.head_bytes;
        if (hr_max(block.offset, total_bytes) >= scan->call->shard->size_bytes)
            return hr_table_damage(scan->call, "the Arrow footer lists more than the file holds");
        struct hr_arrow_message message;
        uint64_t metadata_bytes;
        enum hr_poll step = read_prefix(scan, &metadata_bytes);
        if (step == HR_POLL_DONE)
            step = read_message(scan, metadata_bytes, &message);
        if (step != HR_POLL_DONE)
            return step;
        if (message.kind != kind || scan->prefix_bytes + metadata_bytes != block.head_bytes)
            return hr_table_damage(scan->call, "an Arrow message is not as the footer lists it");
        if ((step = hr_arrow_groups_add(&scan->groups, &message)) != HR_POLL_DONE)
            return step;
    }
    return HR_POLL_DONE;
}

/* A file's dictionaries serve all of its batches, and may be stored after them. */
static enum hr_poll scan_footer(struct scan *scan, struct hr_bytes bytes)
{
    struct hr_flatbuffer buffer = {.bytes = bytes};
    struct hr_fb_table footer = hr_fb_root(&buffer);
    int64_t version = hr_fb_integer(footer, FOOTER_VERSION, 2, 0);
    struct hr_fb_table schema = hr_fb_child(footer, FOOTER_SCHEMA);
    struct hr_fb_vector dictionaries =
        hr_fb_vector(footer, FOOTER_DICTIONARIES, sizeof(struct block));
    struct hr_fb_vector batches = hr_fb_vector(footer, FOOTER_BATCHES, sizeof(struct block));
    if (buffer.is_broken)
        return hr_table_damage(scan->call, "the Arrow footer is malformed");
    /* Some writers leave the footer's version out. Each message has its own. */
    enum hr_poll step = hr_arrow_schema_read(scan->call, schema, version ? version : HR_ARROW_V5,
                                             scan->groups.draft, &scan->groups.schema);
    if (step == HR_POLL_DONE)
        step = add_blocks(scan, dictionaries, HR_ARROW_DICTIONARY_BATCH);
    return step == HR_POLL_DONE ? add_blocks(scan, batches, HR_ARROW_RECORD_BATCH) : step;
}

static enum hr_poll fetch_footer(struct scan *scan, struct hr_fetch *fetch, struct hr_bytes *footer)
{
    uint64_t size = scan->call->shard->size_bytes;
    struct hr_byte_range range = {size - hr_min(size, HOP_BYTES), .size = hr_min(size, HOP_BYTES)};
    struct hr_bytes tail;
    enum hr_poll step = hr_fetch_tail(fetch, scan->call, range.size, &tail);
    if (step != HR_POLL_DONE)
        return step;
    if (size < MAGIC_BYTES + TRAILER_BYTES ||
        memcmp(tail.data + range.size - MAGIC_BYTES, HR_ARROW_MAGIC, MAGIC_BYTES) != 0)
        return hr_table_damage(scan->call, "the Arrow file has no footer, so it was cut short or "
                                           "its writer was not closed");
    range.size = hr_load32(tail.data + range.size - TRAILER_BYTES);
    if (range.size > size - MAGIC_BYTES - TRAILER_BYTES)
        return hr_table_damage(scan->call,
                               "the Arrow footer declares more bytes than the file has");
    scan->offset = range.offset = size - TRAILER_BYTES - range.size;
    hr_catalog_note_footer(scan->call->catalog, range.size);
    if ((step = check_metadata_size(scan, range.size)) == HR_POLL_DONE)
        step = hr_fetch_wait(fetch, scan->call, range, footer);
    footer->size = range.size;
    return step;
}

static enum hr_poll scan_file(struct scan *scan)
{
    struct hr_fetch fetch = {0};
    struct hr_bytes footer;
    enum hr_poll step = fetch_footer(scan, &fetch, &footer);
    if (step == HR_POLL_DONE)
        step = scan_footer(scan, footer);
    drop_heads(scan);
    hr_fetch_clear(&fetch);
    return step;
}

static enum hr_poll scan_shard(struct scan *scan)
{
    struct hr_bytes head;
    uint64_t size = hr_clamp(scan->call->shard->size_bytes, MAGIC_BYTES, HR_FORMAT_HEAD_BYTES);
    enum hr_poll step = get(scan, 0, size, &head);
    if (step != HR_POLL_DONE)
        return step;
    const struct hr_format *format = hr_format_detect(head.data, head.size);
    if (format ? format != &hr_format_arrow : hr_codec_detect(head) || hr_is_text(head))
        return hr_table_blame_stranger(&hr_format_arrow, scan->call, head);
    return memcmp(head.data, HR_ARROW_MAGIC, MAGIC_BYTES) == 0 ? scan_file(scan)
                                                               : scan_stream(scan);
}

enum hr_poll hr_arrow_outline(const struct hr_table_call *call, struct hr_outline_draft *draft)
{
    struct scan scan = {
        .call = call, .groups = {.call = call, .draft = draft}, .ahead_bytes = HOP_BYTES};
    enum hr_poll step = scan_shard(&scan);
    if (step == HR_POLL_DAMAGE && scan.offset)
        hr_error_append(call->error, " (at offset %" PRIu64 ")", scan.offset);
    hr_fetch_clear(&scan.fetch);
    hr_arrow_groups_close(&scan.groups);
    return step;
}
