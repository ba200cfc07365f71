/* Opening a token file, whose type a header, a sidecar or the user states. */
#include <inttypes.h>

#include "base/npy.h"
#include "base/numbers.h"
#include "io/format/tokens/tokens.h"

/* ---- Cutting ---- */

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

/* The options come before the cut that the file has of its own, which may be HR_CUT_NONE. */
static enum hr_status apply_options(const struct hr_format_options *options, enum hr_type type,
                                    struct hr_framing *framing, struct hr_error *error)
{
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

/* ---- NumPy and Megatron ---- */

enum hr_status hr_open_npy(const struct hr_head *head, struct hr_framing *framing,
                           struct hr_error *error)
{
    if (!hr_npy_has_magic(head->bytes))
        return hr_fail(error, HR_DAMAGED,
                       "it is binary data with no NumPy header; bare tokens need format=flat and a "
                       "token_type");
    struct hr_npy array;
    const char *problem = hr_npy_read(head->bytes, &array);
    if (problem)
        return hr_fail(error, HR_DAMAGED, "it is a NumPy array %s", problem);
    framing->layout = (array.is_big_endian ? HR_LAYOUT_BIG_ENDIAN : 0) |
                      (array.is_fortran ? HR_LAYOUT_FORTRAN : 0);
    framing->token_type = array.type;
    framing->start_offset = array.data_offset;
    framing->end_offset = array.data_offset + array.data_bytes;
    if (!array.data_bytes) {
        cut_into_rows(framing, HR_CUT_FIRST_AXIS, 1);
    } else if (array.rank > 1) {
        framing->cut = HR_CUT_FIRST_AXIS;
        framing->row_bytes = array.data_bytes / (uint64_t)array.shape[0];
    }
    return apply_options(head->options, array.type, framing, error);
}

enum hr_status hr_open_megatron(const struct hr_head *head, struct hr_framing *framing,
                                struct hr_error *error)
{
    const struct hr_megatron *index = head->megatron;
    if (!index)
        return hr_fail(error, HR_DAMAGED,
                       "it has no Megatron index beside it; put that there, named as this file is "
                       "with .idx for .bin");
    if (index->problem)
        return hr_fail(error, HR_DAMAGED, "its .idx file %s", index->problem);
    *framing = (struct hr_framing){.end_offset = index->data_bytes,
                                   .listed_count = index->count,
                                   .cut = HR_CUT_LISTED,
                                   .token_type = index->type,
                                   .layout = index->is_fairseq ? HR_LAYOUT_FAIRSEQ : 0};
    return apply_options(head->options, index->type, framing, error);
}

enum hr_type hr_token_type_of_code(uint8_t code)
{
    static const enum hr_type types[] = {[1] = HR_UINT8, [2] = HR_INT8,  [3] = HR_INT16,
                                         [4] = HR_INT32, [5] = HR_INT64, [8] = HR_UINT16};
    return code < HR_COUNT_OF(types) ? types[code] : HR_BOOL;
}

/* ---- Flat files ---- */

/* llm.c starts its files with 256 int32 values: a date as the magic, a version, and a few more. */
enum { LLMC_VERSION_AT = 4, LLMC_COUNT_AT = 8, LLMC_ZEROS_AT = 128, LLMC_HEADER_BYTES = 1024 };
enum { LLMC_GPT2 = 20240520, LLMC_LLAMA3 = 20240801 };

/* lit-llama's has a magic, a 64-bit version, a byte for the type and a 64-bit count. */
#define LIT_MAGIC "LITPKDS"
enum { LIT_VERSION_AT = 7, LIT_TYPE_AT = 15, LIT_COUNT_AT = 16, LIT_HEADER_BYTES = 24 };

#define TOKEN_COUNT_MAX ((uint64_t)1 << 52)

struct header {
    const char *problem; /* NULL if it is sound. */
    enum hr_type type;
    uint64_t size_bytes;
    uint64_t count;
};

/* Two tokens can spell the magic, so the zeros that fill the header are a part of the mark. */
static bool has_llmc_header(struct hr_bytes head)
{
    if (head.size < LLMC_COUNT_AT + sizeof(int32_t) || hr_load32(head.data) / 10000 != 2024 ||
        hr_load32(head.data + LLMC_VERSION_AT) > UINT8_MAX)
        return false;
    size_t at = head.size == HR_FORMAT_HEAD_BYTES ? LLMC_ZEROS_AT : LLMC_COUNT_AT + sizeof(int32_t);
    while (at < head.size && !head.data[at])
        at++;
    return at == head.size;
}

static bool has_lit_header(struct hr_bytes head)
{
    /* The version's upper bytes keep text that starts with the magic from passing. */
    return head.size > LIT_VERSION_AT + 1 && memcmp(head.data, LIT_MAGIC, LIT_VERSION_AT) == 0 &&
           !head.data[LIT_VERSION_AT + 1];
}

const char *hr_token_header_maker(struct hr_bytes head)
{
    return has_llmc_header(head) ? "an llm.c" : has_lit_header(head) ? "a lit-llama" : NULL;
}

static struct header read_llmc_header(struct hr_bytes head)
{
    uint32_t magic = hr_load32(head.data);
    uint32_t version = hr_load32(head.data + LLMC_VERSION_AT);
    if (magic != LLMC_GPT2 && magic != LLMC_LLAMA3)
        return (struct header){.problem = "that is no run of tokens, such as a model or an "
                                          "evaluation set; leave it out"};
    if (version != (magic == LLMC_GPT2 ? 1 : 7))
        return (struct header){.problem = "of an unknown version; save its tokens as a .npy file"};
    return (struct header){NULL, magic == LLMC_GPT2 ? HR_UINT16 : HR_UINT32, LLMC_HEADER_BYTES,
                           hr_load32(head.data + LLMC_COUNT_AT)};
}

static struct header read_lit_header(struct hr_bytes head)
{
    if (head.size < LIT_HEADER_BYTES || hr_load64(head.data + LIT_COUNT_AT) > TOKEN_COUNT_MAX)
        return (struct header){.problem = "whose header is cut or broken; fetch it again"};
    if (hr_load64(head.data + LIT_VERSION_AT) != 1)
        return (struct header){.problem = "of an unknown version; save its tokens as a .npy file"};
    enum hr_type type = hr_token_type_of_code(head.data[LIT_TYPE_AT]);
    if (type == HR_BOOL)
        return (struct header){.problem = "whose type is no integer; save it as a .npy file"};
    return (struct header){NULL, type, LIT_HEADER_BYTES, hr_load64(head.data + LIT_COUNT_AT)};
}

static enum hr_status open_with_header(const struct hr_head *head, const char *maker,
                                       struct hr_framing *framing, struct hr_error *error)
{
    struct header header =
        has_llmc_header(head->bytes) ? read_llmc_header(head->bytes) : read_lit_header(head->bytes);
    if (header.problem)
        return hr_fail(error, HR_DAMAGED, "it is %s file %s", maker, header.problem);
    uint64_t end_offset = header.size_bytes + header.count * hr_type_size(header.type);
    /* Forks write wider tokens under the same magic, of which not even the first row is right. */
    if (head->size_bytes != HR_UNKNOWN_END && head->size_bytes > end_offset)
        return hr_fail(error, HR_DAMAGED,
                       "it is %s file with more bytes than the %" PRIu64
                       " %s tokens that its header "
                       "states; if they are of another type, save them as a .npy file",
                       maker, header.count, hr_type_name(header.type));
    *framing = (struct hr_framing){
        .start_offset = header.size_bytes, .end_offset = end_offset, .token_type = header.type};
    return apply_options(head->options, header.type, framing, error);
}

enum hr_status hr_open_flat(const struct hr_head *head, struct hr_framing *framing,
                            struct hr_error *error)
{
    const char *maker = hr_token_header_maker(head->bytes);
    if (maker)
        return open_with_header(head, maker, framing, error);
    enum hr_type type = head->options->token_type;
    /* Beside shards that have a header, an empty file is no reason to ask for the type. */
    if (type == HR_BOOL && !head->bytes.size)
        return hr_fail(error, HR_DAMAGED, "it is empty, with not even a header; leave it out");
    if (type == HR_BOOL)
        return hr_fail(error, HR_INVALID,
                       "it has no header to give its tokens a type; set token_type, which is often "
                       "uint16 or uint32");
    framing->token_type = type;
    framing->end_offset = HR_UNKNOWN_END;
    return apply_options(head->options, type, framing, error);
}
