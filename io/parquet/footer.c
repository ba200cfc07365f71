/* A Parquet file's outline, from its footer alone. */
#include <inttypes.h>

#include "base/error.h"
#include "base/text.h"
#include "io/parquet/schema.h"
#include "io/table/catalog.h"

/* A file ends with its footer's size and the magic, with which it also starts. */
enum { MAGIC_BYTES = 4, TAIL_BYTES = 8 };

/* What a footer says of a chunk, besides where it is. */
struct chunk_sizes {
    uint64_t entries;
    uint64_t decompressed_bytes;
    uint64_t string_bytes; /* Of all its strings. Only newer writers say. */
    uint64_t typical_string_bytes;
    uint64_t distinct_values; /* 0 if it is not said. */
};

struct footer {
    const struct hr_table_call *call;
    struct hr_thrift thrift;
    struct hr_outline_draft *draft;
    struct hr_parquet_leaves leaves;
    struct hr_buffer *chunks;
};

static uint64_t read_count(struct hr_thrift *thrift, struct hr_thrift_field field)
{
    int64_t value = hr_thrift_integer(thrift, field);
    return value < 0 ? 0 : (uint64_t)value;
}

/* Old footers tell the size of no string but the least and the greatest. */
static void read_statistics(struct hr_thrift *thrift, struct hr_thrift_field outer,
                            struct chunk_sizes *sizes)
{
    enum { OLD_MAX = 1, OLD_MIN, DISTINCT = 4, MAX, MIN };
    uint64_t total = 0, count = 0;
    for (struct hr_thrift_field field = hr_thrift_enter(thrift, outer);
         hr_thrift_next(thrift, &field);) {
        if (field.id == OLD_MAX || field.id == OLD_MIN || field.id == MAX || field.id == MIN) {
            total += hr_thrift_bytes(thrift, field).size;
            count++;
        } else if (field.id == DISTINCT) {
            sizes->distinct_values = read_count(thrift, field);
        } else {
            hr_thrift_skip(thrift, field);
        }
    }
    sizes->typical_string_bytes = count ? total / count : 0;
}

static uint64_t read_size_statistics(struct hr_thrift *thrift, struct hr_thrift_field outer)
{
    enum { STRING_BYTES = 1 };
    uint64_t string_bytes = 0;
    for (struct hr_thrift_field field = hr_thrift_enter(thrift, outer);
         hr_thrift_next(thrift, &field);) {
        if (field.id == STRING_BYTES)
            string_bytes = read_count(thrift, field);
        else
            hr_thrift_skip(thrift, field);
    }
    return string_bytes;
}

static void read_column_metadata(struct hr_thrift *thrift, struct hr_thrift_field outer,
                                 struct hr_parquet_chunk *chunk, struct chunk_sizes *sizes)
{
    enum { CODEC = 4, ENTRIES, DECOMPRESSED, STORED, DATA = 9, DICTIONARY = 11, STATISTICS };
    enum { SIZE_STATISTICS = 16 };
    uint64_t codec = 0, dictionary_offset = 0;
    uint64_t *const counts[] = {[CODEC] = &codec,
                                [ENTRIES] = &sizes->entries,
                                [DECOMPRESSED] = &sizes->decompressed_bytes,
                                [STORED] = &chunk->size,
                                [DATA] = &chunk->offset,
                                [DICTIONARY] = &dictionary_offset};
    for (struct hr_thrift_field field = hr_thrift_enter(thrift, outer);
         hr_thrift_next(thrift, &field);) {
        if ((size_t)field.id < HR_COUNT_OF(counts) && counts[field.id])
            *counts[field.id] = read_count(thrift, field);
        else if (field.id == STATISTICS)
            read_statistics(thrift, field, sizes);
        else if (field.id == SIZE_STATISTICS)
            sizes->string_bytes = read_size_statistics(thrift, field);
        else
            hr_thrift_skip(thrift, field);
    }
    chunk->codec = (int32_t)hr_min(codec, INT32_MAX);
    /* Some writers give 0 for a dictionary that is not there. */
    if (dictionary_offset == 0 || dictionary_offset >= chunk->offset)
        return;
    /* DuckDB cuts the least and the greatest string short, but counts the dictionary's. */
    if (sizes->distinct_values)
        sizes->typical_string_bytes =
            hr_max(sizes->typical_string_bytes,
                   (chunk->offset - dictionary_offset) / sizes->distinct_values);
    chunk->offset = dictionary_offset;
}

static struct hr_parquet_chunk read_chunk(struct hr_thrift *thrift, struct chunk_sizes *sizes)
{
    enum { FILE_PATH = 1, METADATA = 3, CRYPTO_METADATA = 8 };
    struct hr_parquet_chunk chunk = {0};
    bool is_described = false;
    for (struct hr_thrift_field field = {0}; hr_thrift_next(thrift, &field);) {
        is_described |= field.id == METADATA;
        if (field.id == CRYPTO_METADATA)
            chunk.trouble = HR_CHUNK_ENCRYPTED;
        if (field.id == METADATA)
            read_column_metadata(thrift, field, &chunk, sizes);
        else if (field.id != FILE_PATH)
            hr_thrift_skip(thrift, field);
        else if (hr_thrift_bytes(thrift, field).size)
            chunk.trouble = HR_CHUNK_ELSEWHERE;
    }
    if (!is_described && !chunk.trouble)
        chunk.trouble = HR_CHUNK_UNDESCRIBED;
    return chunk;
}

/* What a chunk's values take in rows. A dictionary can make that far more than its pages do. */
static uint64_t estimate_bytes(const struct hr_parquet_leaf *leaf, const struct chunk_sizes *sizes,
                               uint64_t rows)
{
    uint64_t lists = leaf->depth ? hr_multiply_saturating(rows, sizeof(struct hr_nested)) : 0;
    uint64_t items = hr_multiply_saturating(sizes->entries, hr_type_size(leaf->item_type));
    uint64_t strings = sizes->string_bytes;
    if (leaf->item_type == HR_BYTES && !strings)
        strings = hr_max(sizes->decompressed_bytes,
                         hr_multiply_saturating(sizes->entries,
                                                hr_max(leaf->width, sizes->typical_string_bytes)));
    return hr_add_saturating(hr_add_saturating(lists, items), strings);
}

static enum hr_poll read_group(struct footer *footer)
{
    enum { CHUNKS = 1, ROWS = 3 };
    struct hr_thrift *thrift = &footer->thrift;
    uint32_t count = footer->leaves.count;
    struct hr_parquet_chunk *chunks = (struct hr_parquet_chunk *)footer->chunks->data;
    struct chunk_sizes *sizes = (struct chunk_sizes *)(chunks + count);
    struct hr_row_group group = {.detail = {(const uint8_t *)chunks, count * sizeof *chunks}};
    uint32_t found = 0;
    int64_t rows = -1;
    for (struct hr_thrift_field field = {0}; hr_thrift_next(thrift, &field);) {
        if (field.id == ROWS)
            rows = hr_thrift_integer(thrift, field);
        else if (field.id != CHUNKS)
            hr_thrift_skip(thrift, field);
        else if ((found = hr_thrift_structs(thrift, field)) != count)
            break;
        for (uint32_t i = 0; field.id == CHUNKS && i < count; i++) {
            sizes[i] = (struct chunk_sizes){0};
            chunks[i] = read_chunk(thrift, &sizes[i]);
        }
    }
    if (thrift->fault || rows < 0 || found != count)
        return hr_table_damage(footer->call, "a row group in its footer is malformed");
    group.rows = (uint64_t)rows;
    for (uint32_t i = 0; i < count; i++) {
        const struct hr_parquet_leaf *leaf = (const void *)footer->leaves.buffer->data;
        group.stored_bytes = hr_add_saturating(group.stored_bytes, chunks[i].size);
        group.decoded_bytes =
            hr_add_saturating(group.decoded_bytes, estimate_bytes(leaf + i, &sizes[i], group.rows));
    }
    return hr_outline_add_group(footer->draft, &group);
}

static enum hr_poll read_footer(struct footer *footer)
{
    enum { SCHEMA = 2, GROUPS = 4 };
    struct hr_thrift *thrift = &footer->thrift;
    enum hr_poll step = HR_POLL_DONE;
    int32_t awaited = SCHEMA;
    for (struct hr_thrift_field field = {0};
         step == HR_POLL_DONE && awaited && hr_thrift_next(thrift, &field);) {
        if (field.id != awaited) {
            hr_thrift_skip(thrift, field);
        } else if (field.id == SCHEMA) {
            step = hr_parquet_read_schema(footer->call, thrift, hr_thrift_structs(thrift, field),
                                          footer->draft, &footer->leaves);
            awaited = GROUPS;
        } else {
            size_t chunk_bytes = sizeof(struct hr_parquet_chunk) + sizeof(struct chunk_sizes);
            step = hr_table_reserve(footer->call, &footer->chunks,
                                    footer->leaves.count * chunk_bytes, 0);
            for (uint32_t left = hr_thrift_structs(thrift, field); step == HR_POLL_DONE && left;
                 left--)
                step = read_group(footer);
            awaited = 0;
        }
    }
    if (step == HR_POLL_DONE && (awaited || thrift->fault))
        return hr_table_damage(footer->call, "its footer is malformed");
    return step;
}

/* ---- Finding the footer ---- */

static enum hr_poll blame_ending(struct hr_fetch *fetch, const struct hr_table_call *call)
{
    struct hr_bytes head;
    uint64_t size = hr_min(call->shard->size_bytes, HR_FORMAT_HEAD_BYTES);
    enum hr_poll step = hr_fetch_wait(fetch, call, (struct hr_byte_range){.size = size}, &head);
    if (step != HR_POLL_DONE)
        return step;
    head.size = size;
    if (memcmp(head.data, "PAR1", hr_min(size, MAGIC_BYTES - 1)) == 0)
        return hr_table_damage(call, "it does not end with a Parquet footer, so it is cut short or "
                                     "still being written; fetch it again");
    return hr_table_blame_stranger(&hr_format_parquet, call, head);
}

static enum hr_poll fetch_footer(struct hr_fetch *fetch, const struct hr_table_call *call,
                                 struct hr_bytes *footer)
{
    uint64_t file_bytes = call->shard->size_bytes;
    if (file_bytes < MAGIC_BYTES + TAIL_BYTES)
        return blame_ending(fetch, call);
    struct hr_byte_range range = {file_bytes - TAIL_BYTES, .size = TAIL_BYTES};
    struct hr_bytes tail;
    enum hr_poll step = hr_fetch_tail(fetch, call, TAIL_BYTES, &tail);
    if (step != HR_POLL_DONE)
        return step;
    if (memcmp(tail.data + sizeof(uint32_t), "PARE", MAGIC_BYTES) == 0)
        return hr_table_damage(call, "it is encrypted, and Headrace does not decrypt Parquet; "
                                     "write a copy without encryption");
    if (memcmp(tail.data + sizeof(uint32_t), "PAR1", MAGIC_BYTES) != 0)
        return blame_ending(fetch, call);
    range.size = hr_load32(tail.data);
    if (range.size > hr_min(range.offset - MAGIC_BYTES, HR_PARQUET_FOOTER_BYTES_MAX))
        return hr_table_damage(call,
                               "its footer declares %" PRIu64 " bytes, but the file has %" PRIu64
                               ", and no footer may be over %s",
                               range.size, file_bytes,
                               hr_format_size(HR_PARQUET_FOOTER_BYTES_MAX).text);
    range.offset -= range.size;
    hr_catalog_note_footer(call->catalog, range.size);
    step = hr_fetch_wait(fetch, call, range, footer);
    footer->size = range.size;
    return step;
}

enum hr_poll hr_parquet_outline(const struct hr_table_call *call, struct hr_outline_draft *draft)
{
    struct hr_fetch fetch = {0};
    struct hr_bytes bytes = {0};
    struct footer footer = {.call = call, .draft = draft};
    enum hr_poll step = fetch_footer(&fetch, call, &bytes);
    if (step == HR_POLL_DONE) {
        footer.thrift = (struct hr_thrift){bytes.data, .end = bytes.data + bytes.size};
        step = read_footer(&footer);
    }
    hr_buffer_release(footer.leaves.buffer);
    hr_buffer_release(footer.chunks);
    hr_fetch_clear(&fetch);
    return step;
}
