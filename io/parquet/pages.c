#include "io/parquet/pages.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/text.h"
#include "io/codec/inflater.h"
#include "io/parquet/encodings.h"

enum page_type { DATA_V1, INDEX, DICTIONARY, DATA_V2 };

/* A header is mostly some dozen bytes, but its statistics may hold two whole values. */
#define HEADER_BYTES_USUAL 64
#define HEADER_BYTES_MAX (16 * HR_MIB)

/* Before version 1.2.9, parquet-mr left the dictionary's header out of a chunk's size. */
#define CHUNK_EXCESS_BYTES_MAX 100

void hr_parquet_pages_close(struct hr_parquet_pages *pages)
{
    struct hr_buffer *buffers[] = {pages->body, pages->levels, pages->plain, pages->dictionary_body,
                                   pages->dictionary_items};
    for (size_t i = 0; i < HR_COUNT_OF(buffers); i++)
        hr_buffer_release(buffers[i]);
    hr_fetch_clear(&pages->fetch);
    *pages = (struct hr_parquet_pages){0};
}

void hr_parquet_pages_start(struct hr_parquet_pages *pages, const struct hr_parquet_leaf *leaf,
                            struct hr_parquet_chunk chunk)
{
    hr_parquet_pages_close(pages);
    pages->values.leaf = leaf;
    pages->chunk = chunk;
    pages->offset = chunk.offset;
}

/* ---- Headers ---- */

/* Read a struct's integers to where fields has a place for them. */
static void read_integers(struct hr_thrift *thrift, struct hr_thrift_field outer,
                          int64_t *const *fields, size_t count)
{
    for (struct hr_thrift_field field = hr_thrift_enter(thrift, outer);
         hr_thrift_next(thrift, &field);) {
        if ((size_t)field.id < count && fields[field.id])
            *fields[field.id] = hr_thrift_integer(thrift, field);
        else
            hr_thrift_skip(thrift, field);
    }
}

static void parse_header(struct hr_thrift *thrift, struct hr_page_header *header)
{
    enum { TYPE = 1, DECOMPRESSED, STORED, CHECKSUM, OF_V1, OF_DICTIONARY = 7, OF_V2 };
    *header = (struct hr_page_header){-1, -1, -1, .entries = -1, .is_compressed = true};
    int64_t *const own[] = {[TYPE] = &header->type,
                            [DECOMPRESSED] = &header->decompressed_bytes,
                            [STORED] = &header->stored_bytes,
                            [CHECKSUM] = &header->checksum};
    int64_t *const of_v1[] = {NULL, &header->entries, &header->encoding,
                              &header->definition_encoding, &header->repetition_encoding};
    int64_t *const of_v2[] = {[1] = &header->entries,
                              [4] = &header->encoding,
                              &header->definition_bytes,
                              &header->repetition_bytes,
                              &header->is_compressed};
    for (struct hr_thrift_field field = {0}; hr_thrift_next(thrift, &field);) {
        header->has_checksum |= field.id == CHECKSUM;
        if (field.id >= TYPE && field.id <= CHECKSUM)
            *own[field.id] = hr_thrift_integer(thrift, field);
        else if (field.id == OF_V1 || field.id == OF_DICTIONARY)
            read_integers(thrift, field, of_v1, field.id == OF_V1 ? HR_COUNT_OF(of_v1) : 3);
        else if (field.id == OF_V2)
            read_integers(thrift, field, of_v2, HR_COUNT_OF(of_v2));
        else
            hr_thrift_skip(thrift, field);
    }
}

static uint64_t chunk_end(const struct hr_parquet_pages *pages)
{
    return hr_add_saturating(pages->chunk.offset, pages->chunk.size);
}

static enum hr_poll check_header(const struct hr_parquet_pages *pages,
                                 const struct hr_table_call *call)
{
    const struct hr_page_header *header = &pages->header;
    bool has_entries =
        header->type == DATA_V1 || header->type == DICTIONARY || header->type == DATA_V2;
    uint64_t level_bytes =
        hr_add_saturating((uint64_t)header->definition_bytes, (uint64_t)header->repetition_bytes);
    if (header->type < 0 || header->stored_bytes < 0 || header->decompressed_bytes < 0 ||
        (has_entries && header->entries < 0) ||
        level_bytes >
            hr_min((uint64_t)header->stored_bytes, (uint64_t)header->decompressed_bytes) ||
        header->body_offset + (uint64_t)header->stored_bytes >
            hr_add_saturating(chunk_end(pages), CHUNK_EXCESS_BYTES_MAX))
        return hr_table_damage(call, "the page header at offset %" PRIu64 " has impossible sizes",
                               pages->offset);
    uint64_t size = hr_max((uint64_t)header->stored_bytes, (uint64_t)header->decompressed_bytes);
    if (size > HR_PARQUET_PAGE_BYTES_MAX || header->entries > HR_PARQUET_PAGE_ENTRIES_MAX)
        return hr_table_damage(call,
                               "the page at offset %" PRIu64 " declares %" PRId64
                               " values in %s, but the limits are %d values and %s",
                               pages->offset, header->entries, hr_format_size(size).text,
                               HR_PARQUET_PAGE_ENTRIES_MAX,
                               hr_format_size(HR_PARQUET_PAGE_BYTES_MAX).text);
    return HR_POLL_DONE;
}

static enum hr_poll fetch(struct hr_parquet_pages *pages, const struct hr_table_call *call,
                          uint64_t offset, uint64_t size, struct hr_bytes *bytes)
{
    uint64_t ahead_end = hr_min(hr_add_saturating(offset, call->ahead_bytes), chunk_end(pages));
    return hr_fetch_get(&pages->fetch, call, (struct hr_byte_range){offset, size, ahead_end},
                        bytes);
}

static enum hr_poll read_header(struct hr_parquet_pages *pages, const struct hr_table_call *call)
{
    uint64_t most = hr_min(chunk_end(pages) - pages->offset, HEADER_BYTES_MAX);
    uint64_t wanted = hr_min(hr_max(pages->header_bytes_wanted, HEADER_BYTES_USUAL), most);
    struct hr_bytes bytes;
    enum hr_poll step = fetch(pages, call, pages->offset, wanted, &bytes);
    if (step != HR_POLL_DONE)
        return step;
    bytes.size = hr_min(bytes.size, most);
    struct hr_thrift thrift = {bytes.data, .end = bytes.data + bytes.size};
    parse_header(&thrift, &pages->header);
    pages->header_bytes_wanted = thrift.fault ? 2 * bytes.size : 0;
    if (thrift.fault == HR_THRIFT_CUT && bytes.size < most)
        return HR_POLL_MOVED;
    if (thrift.fault)
        return hr_table_damage(call, "the page header at offset %" PRIu64 " is malformed",
                               pages->offset);
    pages->header.body_offset = pages->offset + (uint64_t)(thrift.next - bytes.data);
    step = check_header(pages, call);
    pages->has_header = step == HR_POLL_DONE;
    return step;
}

void hr_parquet_pass_page(struct hr_parquet_pages *pages)
{
    pages->offset = pages->header.body_offset + (uint64_t)pages->header.stored_bytes;
    pages->has_header = false;
}

/* ---- Bodies ---- */

/* The levels of version 2 lie before the part that may be compressed. */
static size_t bare_bytes(const struct hr_page_header *header)
{
    return (size_t)(header->definition_bytes + header->repetition_bytes);
}

static enum hr_poll decompress(const struct hr_parquet_pages *pages,
                               const struct hr_table_call *call, struct hr_bytes stored,
                               uint8_t *out)
{
    enum { NONE, SNAPPY, GZIP, LZO, BROTLI, LZ4, ZSTD, LZ4_RAW };
    static const enum hr_block_codec codecs[] = {
        [SNAPPY] = HR_BLOCK_SNAPPY,  [GZIP] = HR_BLOCK_GZIP, [BROTLI] = HR_BLOCK_BROTLI,
        [LZ4] = HR_BLOCK_LZ4_HADOOP, [ZSTD] = HR_BLOCK_ZSTD, [LZ4_RAW] = HR_BLOCK_LZ4};
    int32_t codec = pages->chunk.codec;
    if (codec == LZO || codec > LZ4_RAW)
        return hr_table_damage(call,
                               "it is compressed with %s, which Headrace does not decompress; "
                               "write it again with zstd or Snappy",
                               codec == LZO ? "LZO" : "an unknown codec");
    size_t bare = bare_bytes(&pages->header);
    size_t size = (size_t)pages->header.decompressed_bytes - bare;
    memcpy(out, stored.data, bare);
    stored = (struct hr_bytes){stored.data + bare, stored.size - bare};
    /* Some writers compress no values into no bytes, which codecs refuse. */
    return size ? hr_table_decompress(call, codecs[codec], stored, out + bare, size) : HR_POLL_DONE;
}

/* Get the page's bytes after decompression. Unless it must keep them, it may not use the buffer. */
static enum hr_poll load_body(struct hr_parquet_pages *pages, const struct hr_table_call *call,
                              bool must_keep, struct hr_buffer **buffer, struct hr_bytes *body)
{
    const struct hr_page_header *header = &pages->header;
    size_t stored_bytes = (size_t)header->stored_bytes;
    enum hr_poll step = fetch(pages, call, header->body_offset, stored_bytes, body);
    if (step != HR_POLL_DONE)
        return step;
    struct hr_bytes stored = *body = (struct hr_bytes){body->data, stored_bytes};
    if (header->has_checksum &&
        hr_inflater_crc32(0, stored.data, stored.size) != (uint32_t)header->checksum)
        return hr_table_damage(call, "the page at offset %" PRIu64 " has a wrong checksum",
                               pages->offset);
    bool is_compressed = pages->chunk.codec && header->is_compressed;
    if (!is_compressed && !must_keep)
        return HR_POLL_DONE;
    size_t size = is_compressed ? (size_t)header->decompressed_bytes : stored.size;
    if ((step = hr_table_reserve(call, buffer, size, 0)) != HR_POLL_DONE)
        return step;
    if (is_compressed)
        step = decompress(pages, call, stored, (*buffer)->data);
    else
        memcpy((*buffer)->data, stored.data, size);
    *body = (struct hr_bytes){(*buffer)->data, size};
    return step;
}

/* Stored bytes that have all been used need not stay beside the page that they became. */
static void drop_used_bytes(struct hr_parquet_pages *pages)
{
    if (pages->fetch.offset + pages->fetch.size <= pages->offset)
        hr_fetch_clear(&pages->fetch);
}

/* ---- The dictionary ---- */

static enum hr_poll load_dictionary(struct hr_parquet_pages *pages,
                                    const struct hr_table_call *call)
{
    const struct hr_parquet_leaf *leaf = pages->values.leaf;
    const struct hr_page_header *header = &pages->header;
    if (pages->has_dictionary ||
        (header->encoding != HR_PARQUET_PLAIN && header->encoding != HR_PARQUET_PLAIN_DICTIONARY) ||
        (uint64_t)header->entries / 8 > (uint64_t)header->decompressed_bytes)
        return hr_table_damage(call, "the dictionary at offset %" PRIu64 " is malformed",
                               pages->offset);
    struct hr_encoded_values stored = {leaf, HR_PARQUET_PLAIN, .count = (uint32_t)header->entries};
    enum hr_poll step = load_body(pages, call, true, &pages->dictionary_body, &stored.bytes);
    if (step == HR_POLL_DONE)
        step = hr_parquet_make_plain(call, &stored, &pages->dictionary_items);
    if (step != HR_POLL_DONE)
        return step;
    struct hr_parquet_values values = {leaf, .plain = stored.bytes};
    struct hr_bytes items = {hr_parquet_borrow_values(&values, stored.count),
                             stored.count * hr_type_size(leaf->item_type)};
    if (!items.data) {
        if ((step = hr_table_reserve(call, &pages->dictionary_items, items.size, 0)) !=
            HR_POLL_DONE)
            return step;
        items.data = pages->dictionary_items->data;
        step = hr_parquet_read_values(call, &values, stored.count, NULL,
                                      pages->dictionary_items->data);
    }
    pages->values.dictionary = items;
    pages->has_dictionary = step == HR_POLL_DONE;
    return step;
}

enum hr_poll hr_parquet_find_page(struct hr_parquet_pages *pages, const struct hr_table_call *call)
{
    static const char *const troubles[] = {
        [HR_CHUNK_ENCRYPTED] = "it is encrypted, and Headrace does not decrypt Parquet",
        [HR_CHUNK_ELSEWHERE] = "its pages are in another file, as those of a _metadata file are",
        [HR_CHUNK_UNDESCRIBED] = "the footer does not say where its pages are"};
    if (pages->chunk.trouble)
        return hr_table_damage(call, "%s", troubles[pages->chunk.trouble]);
    if (hr_parquet_pages_ended(pages))
        return hr_table_damage(call, "its pages end before its row group does");
    enum hr_poll step = pages->has_header ? HR_POLL_DONE : read_header(pages, call);
    if (step != HR_POLL_DONE || pages->header.type == DATA_V1 || pages->header.type == DATA_V2)
        return step;
    if (pages->header.type == DICTIONARY && (step = load_dictionary(pages, call)) != HR_POLL_DONE)
        return step;
    hr_parquet_pass_page(pages);
    drop_used_bytes(pages);
    return HR_POLL_MOVED;
}

/* ---- Data pages ---- */

struct levels {
    uint32_t highest;
    int64_t encoding; /* In version 1. */
    int64_t size;     /* In version 2. */
    struct hr_bytes bytes;
};

static unsigned width_of(const struct levels *levels)
{
    return levels->highest ? 32 - (unsigned)__builtin_clz(levels->highest) : 0;
}

static bool take_levels(const struct hr_page_header *header, struct hr_bytes *body,
                        struct levels *levels)
{
    size_t lead = 0, size = (size_t)levels->size;
    if (header->type == DATA_V2) {
        levels->encoding = HR_PARQUET_RLE;
    } else if (levels->highest && levels->encoding == HR_PARQUET_RLE) {
        lead = sizeof(uint32_t);
        size = hr_load32(body->data);
    } else if (levels->highest && levels->encoding != HR_PARQUET_BIT_PACKED) {
        return false;
    } else {
        size = hr_divide_up((uint64_t)header->entries * width_of(levels), 8);
    }
    if (lead + size > body->size)
        return false;
    levels->bytes = (struct hr_bytes){body->data + lead, size};
    *body = (struct hr_bytes){body->data + lead + size, body->size - lead - size};
    return true;
}

static bool are_all_highest(const struct levels *levels, uint32_t count)
{
    struct hr_runs runs = hr_runs_of(levels->bytes, width_of(levels));
    return !levels->highest ||
           (levels->encoding == HR_PARQUET_RLE && hr_runs_advance(&runs) && !runs.packed &&
            runs.value == levels->highest && runs.left >= count);
}

static bool decode_levels(const struct levels *levels, uint32_t count, uint8_t *out)
{
    unsigned width = width_of(levels);
    struct hr_runs runs = hr_runs_of(levels->bytes, width);
    if (levels->encoding == HR_PARQUET_RLE)
        return hr_runs_read_bytes(&runs, count, (uint8_t)levels->highest, out);
    /* BIT_PACKED, unlike a packed run, starts at the top of a byte. */
    for (uint64_t i = 0; i < count; i++) {
        uint64_t bits = __builtin_bswap64(hr_load64(levels->bytes.data + i * width / 8));
        out[i] = (uint8_t)(bits << i * width % 8 >> (64 - width));
        if (out[i] > levels->highest)
            return false;
    }
    return true;
}

/* Take the levels off the body, and count the entries that have a value. */
static enum hr_poll load_levels(struct hr_parquet_pages *pages, const struct hr_table_call *call,
                                struct hr_encoded_values *values)
{
    const struct hr_page_header *header = &pages->header;
    uint32_t count = values->count;
    struct levels repetitions = {values->leaf->depth, header->repetition_encoding,
                                 .size = header->repetition_bytes};
    struct levels definitions = {values->leaf->defined_level, header->definition_encoding,
                                 .size = header->definition_bytes};
    bool is_sound = take_levels(header, &values->bytes, &repetitions) &&
                    take_levels(header, &values->bytes, &definitions);
    bool has_nulls = is_sound && !are_all_highest(&definitions, count);
    pages->repetitions = pages->definitions = NULL;
    if (is_sound && (has_nulls || repetitions.highest)) {
        enum hr_poll step = hr_table_reserve(
            call, &pages->levels, (uint64_t)count * (has_nulls + (repetitions.highest > 0)), 0);
        if (step != HR_POLL_DONE)
            return step;
        uint8_t *out = pages->levels->data;
        if (repetitions.highest) {
            is_sound = decode_levels(&repetitions, count, out);
            pages->repetitions = out;
            out += count;
        }
        is_sound = is_sound && (!has_nulls || decode_levels(&definitions, count, out));
        pages->definitions = has_nulls ? out : NULL;
    }
    if (!is_sound)
        return hr_table_damage(call, "the levels of the page at offset %" PRIu64 " are malformed",
                               pages->offset);
    uint32_t nulls = 0;
    for (uint32_t i = 0; has_nulls && i < count; i++)
        nulls += pages->definitions[i] < definitions.highest;
    values->count -= nulls;
    return HR_POLL_DONE;
}

static enum hr_poll load_values(struct hr_parquet_pages *pages, const struct hr_table_call *call,
                                struct hr_encoded_values *stored)
{
    struct hr_parquet_values *values = &pages->values;
    values->are_indexes = stored->count && (stored->encoding == HR_PARQUET_PLAIN_DICTIONARY ||
                                            stored->encoding == HR_PARQUET_RLE_DICTIONARY);
    if (!values->are_indexes) {
        enum hr_poll step = hr_parquet_make_plain(call, stored, &pages->plain);
        values->plain = stored->bytes;
        return step;
    }
    struct hr_bytes bytes = stored->bytes;
    if (!pages->has_dictionary || bytes.size == 0 || *bytes.data > HR_RUNS_WIDTH_MAX)
        return hr_table_damage(call, "the page at offset %" PRIu64 " has %s", pages->offset,
                               pages->has_dictionary ? "malformed indexes"
                                                     : "indexes, but there is no dictionary");
    values->indexes = hr_runs_of((struct hr_bytes){bytes.data + 1, bytes.size - 1}, *bytes.data);
    return HR_POLL_DONE;
}

enum hr_poll hr_parquet_load_page(struct hr_parquet_pages *pages, const struct hr_table_call *call)
{
    struct hr_encoded_values values = {pages->values.leaf, pages->header.encoding,
                                       .count = (uint32_t)pages->header.entries};
    pages->entry_count = 0;
    enum hr_poll step = load_body(pages, call, false, &pages->body, &values.bytes);
    bool is_in_fetch = !pages->body || values.bytes.data != pages->body->data;
    if (step == HR_POLL_DONE && values.count)
        step = load_levels(pages, call, &values);
    if (step == HR_POLL_DONE)
        step = load_values(pages, call, &values);
    if (step != HR_POLL_DONE && step != HR_POLL_DAMAGE)
        return step;
    pages->entry_count = step == HR_POLL_DONE ? (uint32_t)pages->header.entries : 0;
    hr_parquet_pass_page(pages);
    if (!is_in_fetch)
        drop_used_bytes(pages);
    return step;
}
