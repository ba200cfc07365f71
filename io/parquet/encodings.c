#include "io/parquet/encodings.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/text.h"
#include "io/parquet/runs.h"

static enum hr_poll malformed(const struct hr_table_call *call, const char *encoding)
{
    return hr_table_damage(call, "a page's %s values are malformed or too few", encoding);
}

static enum hr_poll make_room(const struct hr_table_call *call, struct hr_buffer **buffer,
                              uint64_t size)
{
    if (size <= HR_PARQUET_PAGE_BYTES_MAX)
        return hr_table_reserve(call, buffer, size, 0);
    return hr_table_damage(call, "a page's values come to %s, but the limit is %s",
                           hr_format_size(size).text,
                           hr_format_size(HR_PARQUET_PAGE_BYTES_MAX).text);
}

/* ---- Values of one size. These write count of them to out, or return false. ---- */

static bool unpack_bools(const struct hr_encoded_values *values, uint8_t *out)
{
    if (values->bytes.size < hr_divide_up(values->count, 8))
        return false;
    for (uint32_t i = 0; i < values->count; i++)
        out[i] = values->bytes.data[i / 8] >> i % 8 & 1;
    return true;
}

/* The runs come after their size. */
static bool expand_bools(const struct hr_encoded_values *values, uint8_t *out)
{
    struct hr_bytes bytes = values->bytes;
    if (bytes.size < sizeof(uint32_t))
        return false;
    struct hr_runs runs = hr_runs_of(
        (struct hr_bytes){bytes.data + sizeof(uint32_t), bytes.size - sizeof(uint32_t)}, 1);
    return hr_runs_read_bytes(&runs, values->count, 1, out);
}

static bool join_streams(const struct hr_encoded_values *values, uint8_t *out)
{
    size_t width = values->leaf->width, count = values->count;
    if (values->bytes.size != width * count)
        return false;
    for (size_t i = 0; i < count; i++) {
        for (size_t byte = 0; byte < width; byte++)
            *out++ = values->bytes.data[byte * count + i];
    }
    return true;
}

struct deltas {
    struct hr_thrift *input;
    size_t item_bytes; /* 4 or 8. Sums wrap around, as they did for the writer. */
    uint64_t left;
    uint64_t last;
    uint8_t *out;
};

static void put(struct deltas *deltas, uint64_t delta)
{
    deltas->last += delta;
    /* The buffer's slack takes what a narrow item does not use. */
    memcpy(deltas->out, &deltas->last, sizeof deltas->last);
    deltas->out += deltas->item_bytes;
    deltas->left--;
}

static bool add_miniblock(struct deltas *deltas, uint64_t length, unsigned width, uint64_t least)
{
    struct hr_thrift *input = deltas->input;
    uint64_t count = hr_min(length, deltas->left);
    uint64_t room = (uint64_t)(input->end - input->next);
    if (width > 64 || hr_divide_up(count * width, 8) > room)
        return false;
    uint64_t mask = width == 64 ? UINT64_MAX : ((uint64_t)1 << width) - 1;
    for (uint64_t i = 0, bit = 0; i < count; i++, bit += width) {
        const uint8_t *bytes = input->next + bit / 8;
        uint64_t high = (uint64_t)bytes[8] << 1 << (63 - bit % 8);
        put(deltas, least + ((hr_load64(bytes) >> bit % 8 | high) & mask));
    }
    input->next += hr_min(length * width / 8, room);
    return true;
}

/* DELTA_BINARY_PACKED, of exactly count integers. It leaves the input after them. */
static bool add_up(struct hr_thrift *input, uint32_t count, size_t item_bytes, void *out)
{
    uint64_t block_length = hr_thrift_varint(input);
    uint64_t miniblocks = hr_thrift_varint(input);
    struct deltas deltas = {input, item_bytes, hr_thrift_varint(input), .out = out};
    if (deltas.left != count || miniblocks == 0 || block_length > UINT32_MAX ||
        block_length < miniblocks || block_length / miniblocks % 8)
        return false;
    put(&deltas, (uint64_t)hr_unzigzag(hr_thrift_varint(input)));
    while (deltas.left) {
        uint64_t least = (uint64_t)hr_unzigzag(hr_thrift_varint(input));
        const uint8_t *widths = input->next;
        if (input->fault || miniblocks > (uint64_t)(input->end - widths))
            return false;
        input->next += miniblocks;
        for (uint64_t i = 0; deltas.left && i < miniblocks; i++) {
            if (!add_miniblock(&deltas, block_length / miniblocks, widths[i], least))
                return false;
        }
    }
    return !input->fault;
}

static struct hr_thrift input_of(const struct hr_encoded_values *values)
{
    return (struct hr_thrift){values->bytes.data, .end = values->bytes.data + values->bytes.size};
}

static bool add_up_integers(const struct hr_encoded_values *values, uint8_t *out)
{
    struct hr_thrift input = input_of(values);
    return add_up(&input, values->count, values->leaf->width, out);
}

/* ---- Strings, each of which is a prefix of the one before and a suffix of its own ---- */

struct strings {
    const uint32_t *prefixes; /* NULL if there are none. */
    const uint32_t *suffixes;
    struct hr_bytes suffix_bytes;
};

/* Their size as PLAIN, or UINT64_MAX if they are malformed. */
static uint64_t measure_strings(const struct hr_encoded_values *values, struct strings strings)
{
    uint64_t width = values->leaf->width;
    uint64_t total = 0, used = 0, last = 0;
    for (uint32_t i = 0; i < values->count; i++) {
        uint64_t prefix = strings.prefixes ? strings.prefixes[i] : 0;
        if (prefix > last || (width && prefix + strings.suffixes[i] != width))
            return UINT64_MAX;
        used += strings.suffixes[i];
        if (used > strings.suffix_bytes.size)
            return UINT64_MAX;
        last = prefix + strings.suffixes[i];
        total += last + (width ? 0 : sizeof(uint32_t));
    }
    return total;
}

static void write_strings(const struct hr_encoded_values *values, struct strings strings,
                          uint8_t *out)
{
    const uint8_t *suffix = strings.suffix_bytes.data;
    const uint8_t *last = suffix;
    for (uint32_t i = 0; i < values->count; suffix += strings.suffixes[i++]) {
        uint32_t prefix = strings.prefixes ? strings.prefixes[i] : 0;
        uint32_t size = prefix + strings.suffixes[i];
        if (!values->leaf->width)
            out = mempcpy(out, &size, sizeof size);
        memcpy(mempcpy(out, last, prefix), suffix, strings.suffixes[i]);
        last = out;
        out += size;
    }
}

static enum hr_poll join_strings(const struct hr_table_call *call, struct hr_encoded_values *values,
                                 uint32_t *lengths, struct hr_buffer **buffer)
{
    bool has_prefixes = values->encoding == HR_PARQUET_DELTA_BYTE_ARRAY;
    struct hr_thrift input = input_of(values);
    uint32_t *suffixes = lengths + (has_prefixes ? values->count : 0);
    bool has_lengths = (!has_prefixes || add_up(&input, values->count, sizeof *lengths, lengths)) &&
                       add_up(&input, values->count, sizeof *lengths, suffixes);
    struct strings strings = {
        has_prefixes ? lengths : NULL, suffixes, {input.next, (size_t)(input.end - input.next)}};
    uint64_t size = has_lengths ? measure_strings(values, strings) : UINT64_MAX;
    if (size == UINT64_MAX)
        return malformed(call, has_prefixes ? "DELTA_BYTE_ARRAY" : "DELTA_LENGTH_BYTE_ARRAY");
    enum hr_poll step = make_room(call, buffer, size);
    if (step == HR_POLL_DONE) {
        write_strings(values, strings, (*buffer)->data);
        values->bytes = (struct hr_bytes){(*buffer)->data, size};
    }
    return step;
}

static enum hr_poll rewrite_strings(const struct hr_table_call *call,
                                    struct hr_encoded_values *values, struct hr_buffer **buffer)
{
    struct hr_buffer *lengths = NULL;
    enum hr_poll step = make_room(call, &lengths, 2 * sizeof(uint32_t) * values->count);
    if (step == HR_POLL_DONE)
        step = join_strings(call, values, (uint32_t *)lengths->data, buffer);
    hr_buffer_release(lengths);
    return step;
}

/* ---- Choosing ---- */

#define TYPE(name) (1U << HR_PARQUET_##name)

static const struct {
    enum hr_parquet_encoding encoding;
    unsigned types;
    const char *name;
    bool (*decode)(const struct hr_encoded_values *values, uint8_t *out); /* NULL for strings. */
} encodings[] = {
    {HR_PARQUET_PLAIN, TYPE(BOOLEAN), "PLAIN", unpack_bools},
    {HR_PARQUET_RLE, TYPE(BOOLEAN), "RLE", expand_bools},
    {HR_PARQUET_DELTA_BINARY_PACKED, TYPE(INT32) | TYPE(INT64), "DELTA_BINARY_PACKED",
     add_up_integers},
    {HR_PARQUET_BYTE_STREAM_SPLIT, ~(TYPE(BOOLEAN) | TYPE(BYTE_ARRAY)), "BYTE_STREAM_SPLIT",
     join_streams},
    {HR_PARQUET_DELTA_LENGTH_BYTE_ARRAY, TYPE(BYTE_ARRAY), NULL, NULL},
    {HR_PARQUET_DELTA_BYTE_ARRAY, TYPE(BYTE_ARRAY) | TYPE(FIXED_BYTE_ARRAY), NULL, NULL},
};

enum hr_poll hr_parquet_make_plain(const struct hr_table_call *call,
                                   struct hr_encoded_values *values, struct hr_buffer **buffer)
{
    unsigned type = 1U << values->leaf->stored_type;
    if (values->count == 0 || (values->encoding == HR_PARQUET_PLAIN && type != TYPE(BOOLEAN)))
        return HR_POLL_DONE;
    for (size_t i = 0; i < HR_COUNT_OF(encodings); i++) {
        if (encodings[i].encoding != values->encoding || !(encodings[i].types & type))
            continue;
        if (!encodings[i].decode)
            return rewrite_strings(call, values, buffer);
        uint64_t size = (uint64_t)values->count * values->leaf->width;
        enum hr_poll step = make_room(call, buffer, size);
        if (step != HR_POLL_DONE)
            return step;
        if (!encodings[i].decode(values, (*buffer)->data))
            return malformed(call, encodings[i].name);
        values->bytes = (struct hr_bytes){(*buffer)->data, size};
        return HR_POLL_DONE;
    }
    return hr_table_damage(call, "a page has encoding %" PRId64 ", which is not known for its type",
                           values->encoding);
}
