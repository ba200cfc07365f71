/* Flat token files: bare tokens whose type the user states, or the header of llm.c or lit-llama. */
#include <inttypes.h>

#include "base/numbers.h"
#include "io/format/tokens/tokens.h"

/* llm.c starts its files with 256 int32 values: a date as the magic, a version, and a few more. */
enum { LLMC_VERSION_AT = 4, LLMC_ZEROS_AT = 128 };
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
    if (head.size < HR_LLMC_COUNT_AT + sizeof(int32_t) || hr_load32(head.data) / 10000 != 2024 ||
        hr_load32(head.data + LLMC_VERSION_AT) > UINT8_MAX)
        return false;
    size_t at =
        head.size == HR_FORMAT_HEAD_BYTES ? LLMC_ZEROS_AT : HR_LLMC_COUNT_AT + sizeof(int32_t);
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
    return (struct header){NULL, magic == LLMC_GPT2 ? HR_UINT16 : HR_UINT32, HR_LLMC_HEADER_BYTES,
                           hr_load32(head.data + HR_LLMC_COUNT_AT)};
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
    return hr_tokens_apply_options(head->options, framing, error);
}

static enum hr_status open_flat(const struct hr_head *head, struct hr_framing *framing,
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
    return hr_tokens_apply_options(head->options, framing, error);
}

const struct hr_format hr_format_flat = {
    .name = "flat",
    .title = "flat token",
    HR_TOKEN_FORMAT_MEMBERS,
    .accepts_any_bytes = true,
    .open = open_flat,
};
