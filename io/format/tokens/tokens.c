#include "io/format/tokens/tokens.h"

#include <inttypes.h>

#include "base/numbers.h"

#define NOT_FOUND UINT64_MAX

enum { LENGTH_BYTES = sizeof(int32_t), BLOCK_BYTES = 64 };

/* ---- Choosing the cut ---- */

enum hr_type hr_token_type_of_code(uint8_t code)
{
    static const enum hr_type types[] = {[1] = HR_UINT8, [2] = HR_INT8,  [3] = HR_INT16,
                                         [4] = HR_INT32, [5] = HR_INT64, [8] = HR_UINT16};
    return code < HR_COUNT_OF(types) ? types[code] : HR_BOOL;
}

static bool is_integer(enum hr_type type)
{
    return type >= HR_INT8 && type <= HR_UINT64;
}

static uint64_t highest_token(enum hr_type type)
{
    return UINT64_MAX >> (64 - 8 * hr_type_size(type) + (type <= HR_INT64));
}

static void cut_into_rows(struct hr_framing *framing, enum hr_cut cut, uint64_t tokens)
{
    framing->cut = cut;
    framing->row_bytes = tokens * hr_type_size(framing->token_type);
}

enum hr_status hr_tokens_apply_options(const struct hr_format_options *options,
                                       struct hr_framing *framing, struct hr_error *error)
{
    enum hr_type type = framing->token_type;
    if (options->token_type != HR_BOOL && options->token_type != type)
        return hr_fail(error, HR_MISMATCH,
                       "its tokens are %s, but token_type is %s; leave that out",
                       hr_type_name(type), hr_type_name(options->token_type));
    if (options->sequence_length) {
        cut_into_rows(framing, HR_CUT_ROWS, options->sequence_length);
        framing->overhang_bytes = options->overlap ? (uint32_t)hr_type_size(type) : 0;
    } else if (options->splits_at_token) {
        if (!is_integer(type) || options->split_at_token > highest_token(type))
            return hr_fail(error, HR_INVALID,
                           "split_at_token is %" PRIu64 ", but its tokens are %s",
                           options->split_at_token, hr_type_name(type));
        framing->cut = HR_CUT_DOCUMENT_END;
        /* It is compared with the bytes as they are stored. */
        framing->split_at_token =
            framing->layout & HR_LAYOUT_BIG_ENDIAN
                ? __builtin_bswap64(options->split_at_token) >> (64 - 8 * hr_type_size(type))
                : options->split_at_token;
    } else if (framing->cut == HR_CUT_NONE) {
        if (!options->assumed_length && !is_integer(type))
            return hr_fail(error, HR_INVALID,
                           "it is one run of %s values; set sequence_length to read it in rows, "
                           "or to 1 for a record of each value",
                           hr_type_name(type));
        if (!options->assumed_length)
            return hr_fail(error, HR_INVALID,
                           "it is one run of tokens; set sequence_length to read it in rows, or "
                           "split_at_token to the token that ends each document");
        cut_into_rows(framing, HR_CUT_ASSUMED_ROWS, options->assumed_length);
    }
    return HR_OK;
}

uint64_t hr_framing_tokens_left_over(const struct hr_framing *framing, uint64_t decoded_bytes)
{
    if (framing->cut != HR_CUT_ROWS)
        return 0;
    uint64_t bytes = decoded_bytes - hr_min(decoded_bytes, framing->start_offset);
    if (bytes >= framing->row_bytes + framing->overhang_bytes)
        bytes = (bytes - framing->overhang_bytes) % framing->row_bytes;
    return bytes / hr_type_size(framing->token_type);
}

/* ---- Cutting ---- */

/* The bytes of the view that are tokens, and whether they are the last. */
static uint64_t usable_bytes(const struct hr_view *view, bool *are_last)
{
    uint64_t end = view->framing->end_offset;
    uint64_t left = end - hr_min(view->offset, end);
    *are_last = end == HR_UNKNOWN_END ? view->ends : view->size >= left;
    return hr_min(view->size, left);
}

/* Blocks have a fixed size so that compilers vectorise them at -O2. */
#define DEFINE_FIND(bits)                                                                          \
    static uint64_t find_##bits(const uint8_t *data, uint64_t size, uint##bits##_t token)          \
    {                                                                                              \
        typedef uint##bits##_t __attribute__((aligned(1), may_alias)) item;                        \
        uint64_t at = 0;                                                                           \
        for (item found = 0; size - at >= BLOCK_BYTES; at += BLOCK_BYTES) {                        \
            for (size_t i = 0; i < BLOCK_BYTES / sizeof token; i++)                                \
                found |= ((const item *)(data + at))[i] == token;                                  \
            if (found)                                                                             \
                break;                                                                             \
        }                                                                                          \
        for (; size - at >= sizeof token; at += sizeof token) {                                    \
            if (*(const item *)(data + at) == token)                                               \
                return at + sizeof token;                                                          \
        }                                                                                          \
        return NOT_FOUND;                                                                          \
    }

DEFINE_FIND(8)
DEFINE_FIND(16)
DEFINE_FIND(32)
DEFINE_FIND(64)

/* The bytes up to and with the first token that ends a document. */
static uint64_t find_document_end(const struct hr_view *view, uint64_t size)
{
    uint64_t token = view->framing->split_at_token;
    switch (hr_type_size(view->framing->token_type)) {
    case 1:
        return find_8(view->data, size, (uint8_t)token);
    case 2:
        return find_16(view->data, size, (uint16_t)token);
    case 4:
        return find_32(view->data, size, (uint32_t)token);
    default:
        return find_64(view->data, size, token);
    }
}

static bool is_whole(const struct hr_view *view, uint64_t size)
{
    return size % hr_type_size(view->framing->token_type) == 0;
}

/* If the user chose the rows' length, record_size_limit does not apply and the last may be short.
 */
static bool has_stated_rows(const struct hr_framing *framing)
{
    return framing->cut == HR_CUT_ROWS || framing->cut == HR_CUT_ASSUMED_ROWS;
}

/* The size of the record that starts the view, which may not hold it all; or NOT_FOUND. */
static uint64_t measure(const struct hr_view *view, uint64_t usable, bool are_last)
{
    const struct hr_framing *framing = view->framing;
    if (framing->cut == HR_CUT_LISTED) {
        if (!view->lengths.size)
            return NOT_FOUND;
        uint64_t size = hr_load32(view->lengths.data) * hr_type_size(framing->token_type);
        return view->offset + size <= framing->end_offset ? size : NOT_FOUND;
    }
    if (framing->cut != HR_CUT_DOCUMENT_END) {
        uint64_t size = framing->row_bytes + framing->overhang_bytes;
        return view->offset + size <= framing->end_offset ? size : NOT_FOUND;
    }
    uint64_t size = find_document_end(view, usable);
    return size == NOT_FOUND && are_last && usable && is_whole(view, usable) ? usable : size;
}

uint32_t hr_tokens_take(struct hr_view *view, enum hr_cpu_level level, uint64_t size_limit,
                        struct hr_record *records, uint32_t capacity)
{
    (void)level;
    const struct hr_framing *framing = view->framing;
    if (view->offset < framing->start_offset)
        hr_view_advance(view, hr_min(framing->start_offset - view->offset, view->size));
    bool are_last;
    uint64_t usable = usable_bytes(view, &are_last);
    unsigned kind = hr_framing_record_kind(framing);
    uint32_t count = 0;
    for (; count < capacity; count++) {
        uint64_t size = measure(view, usable, are_last);
        if (size > usable || (size > size_limit && !has_stated_rows(framing)))
            break;
        records[count] = (struct hr_record){view->data, size, kind};
        hr_view_advance(view, size - framing->overhang_bytes);
        usable -= size - framing->overhang_bytes;
        if (framing->cut == HR_CUT_LISTED)
            view->lengths = (struct hr_bytes){view->lengths.data + LENGTH_BYTES,
                                              view->lengths.size - LENGTH_BYTES};
    }
    /* Tokens that fill no last row are a gap. */
    if (has_stated_rows(framing) && are_last && is_whole(view, usable) &&
        usable < framing->row_bytes + framing->overhang_bytes)
        hr_view_advance(view, usable);
    return count;
}

static struct hr_place spoil_the_rest(const char *fault)
{
    return (struct hr_place){.extent_bytes = UINT64_MAX, .fault = fault};
}

struct hr_place hr_tokens_examine(const struct hr_view *view, uint64_t size_limit)
{
    const struct hr_framing *framing = view->framing;
    bool are_last;
    uint64_t usable = usable_bytes(view, &are_last);
    uint64_t size = measure(view, usable, are_last);
    bool is_owed = framing->end_offset != HR_UNKNOWN_END && view->offset < framing->end_offset;
    struct hr_place place = {.is_owed = is_owed};
    if (framing->cut == HR_CUT_LISTED && size == NOT_FOUND && (is_owed || view->lengths.size))
        return spoil_the_rest("the lengths in its .idx file do not add up to its size");
    if (view->offset >= framing->end_offset && view->size) {
        place = spoil_the_rest("it has more bytes than");
    } else if (framing->cut == HR_CUT_DOCUMENT_END && hr_min(size, usable) > size_limit) {
        return (struct hr_place){.record_bytes = UINT64_MAX, .lost = true};
    } else if (are_last && !is_whole(view, usable)) {
        place = spoil_the_rest("bytes are left over: its size is no whole number of ");
        hr_place_note(&place, "%s tokens, so it is cut or token_type is wrong",
                      hr_type_name(framing->token_type));
        return place;
    } else if (framing->cut == HR_CUT_DOCUMENT_END) {
        place.is_open_ended = true;
    } else if (view->offset >= framing->start_offset) {
        place.extent_bytes = hr_min(size, framing->end_offset - view->offset);
        place.record_bytes = has_stated_rows(framing) ? 0 : place.extent_bytes;
    }
    if (place.fault || (is_owed && place.record_bytes <= size_limit))
        hr_place_note(&place, "%s the %" PRIu64 " %sthat its header or index states",
                      place.fault ? "" : ", short of", framing->end_offset,
                      place.fault ? "" : "bytes ");
    return place;
}

/* Only HR_CUT_DOCUMENT_END ever searches: in the other cuts, every place has a known size. */
bool hr_tokens_search(struct hr_view *view, struct hr_search *state)
{
    (void)state;
    bool are_last;
    uint64_t usable = usable_bytes(view, &are_last);
    uint64_t size = measure(view, usable, are_last);
    uint64_t whole = usable - usable % hr_type_size(view->framing->token_type);
    hr_view_advance(view, hr_min(size, whole));
    return size != NOT_FOUND;
}
