/*
 * Copies token files. A resharded one gets a header like its input's, with a count of its own. So
 * does an array in Fortran order, whose items the scanner gives in C order.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/npy.h"
#include "base/numbers.h"
#include "io/write/convert/draft.h"

/* ---- Headers ---- */

static struct hr_npy input_array(const struct hr_draft *draft)
{
    struct hr_npy array;
    size_t size = hr_min(draft->kind.framing.start_offset, sizeof draft->input_header);
    (void)hr_npy_read((struct hr_bytes){draft->input_header, size}, &array);
    return array;
}

/* From one index of the first axis to the next. */
static uint64_t first_axis_stride(const struct hr_npy *array)
{
    uint64_t bytes = hr_type_size(array->type);
    for (uint32_t axis = 1; axis < array->rank; axis++)
        bytes *= (uint64_t)array->shape[axis];
    return bytes;
}

/* Version 1.0, in C order, with the data at a multiple of 64 bytes as numpy.save() puts it. */
static void make_npy_header(struct hr_npy array, uint64_t data_bytes,
                            struct hr_token_header *header)
{
    enum { LENGTH_AT = 8, TEXT_AT = 10, ALIGNMENT = 64 };
    uint64_t stride = first_axis_stride(&array);
    if (stride)
        array.shape[0] = (int64_t)(data_bytes / stride);
    size_t item_bytes = hr_type_size(array.type);
    const char *order = item_bytes == 1 ? "|" : array.is_big_endian ? ">" : "<";
    char *text = (char *)header->bytes;
    size_t room = sizeof header->bytes;
    /* A type's name starts with NumPy's letter for its kind. */
    size_t size = (size_t)snprintf(
        text, room, "\x93NUMPY\1%c..{'descr': '%s%c%zu', 'fortran_order': False, 'shape': (", 0,
        order, *hr_type_name(array.type), item_bytes);
    for (uint32_t axis = 0; axis < hr_max(array.rank, 1); axis++)
        size += (size_t)snprintf(text + size, room - size, "%" PRId64 ", ", array.shape[axis]);
    size += (size_t)snprintf(text + size, room - size, "), }");
    header->size = hr_round_up(size + 1, ALIGNMENT);
    memset(text + size, ' ', header->size - size);
    text[header->size - 1] = '\n';
    memcpy(text + LENGTH_AT, &(uint16_t){(uint16_t)(header->size - TEXT_AT)}, sizeof(uint16_t));
}

static bool is_llmc(const struct hr_shard_kind *kind)
{
    return kind->format == &hr_format_flat && kind->framing.start_offset == HR_LLMC_HEADER_BYTES;
}

/* The header of a file like the current input, with so many bytes of tokens. It may be empty. */
static struct hr_token_header make_header(const struct hr_draft *draft, uint64_t token_bytes)
{
    struct hr_token_header header = {0};
    if (draft->kind.format == &hr_format_npy) {
        make_npy_header(input_array(draft), token_bytes, &header);
    } else if (is_llmc(&draft->kind)) {
        uint32_t count = (uint32_t)(token_bytes / hr_type_size(draft->kind.framing.token_type));
        header.size = HR_LLMC_HEADER_BYTES;
        memcpy(header.bytes, draft->input_header, header.size);
        memcpy(header.bytes + HR_LLMC_COUNT_AT, &count, sizeof count);
    }
    return header;
}

static enum hr_status start_shard(struct hr_draft *draft, struct hr_error *error)
{
    const struct hr_framing *framing = &draft->kind.framing;
    struct hr_draft_tokens *tokens = &draft->shard.tokens;
    tokens->has_started = true;
    tokens->framing = *framing;
    tokens->blank_header = make_header(draft, 0);
    uint64_t token_bytes = draft->reshards ? draft->shard.planned_token_bytes
                                           : framing->end_offset - framing->start_offset;
    if (is_llmc(&draft->kind) && token_bytes / hr_type_size(framing->token_type) > INT32_MAX)
        return hr_fail(error, HR_MISMATCH,
                       "the header of llm.c cannot count over %d tokens; ask for more shards",
                       INT32_MAX);
    struct hr_token_header header = make_header(draft, token_bytes);
    return hr_draft_write(draft, header.bytes, header.size, error);
}

/* ---- Where resharding would change something ---- */

/* Whether each record ends where a row or a document of the file's own does, if it has such. */
static bool keeps_own_records(const struct hr_draft *draft)
{
    const struct hr_framing *framing = &draft->kind.framing;
    if (draft->kind.format == &hr_format_megatron)
        return framing->cut == HR_CUT_LISTED;
    if (draft->kind.format != &hr_format_npy)
        return true;
    struct hr_npy array = input_array(draft);
    if (array.rank < 2 || !array.data_bytes)
        return true;
    return framing->cut != HR_CUT_DOCUMENT_END && !framing->overhang_bytes &&
           framing->row_bytes % first_axis_stride(&array) == 0;
}

static enum hr_status check_divisible(const struct hr_draft *draft, struct hr_error *error)
{
    const struct hr_shard_kind *kind = &draft->kind;
    if (kind->format == &hr_format_flat && kind->framing.start_offset && !is_llmc(kind))
        return hr_draft_refuse_resharding(
            draft, "it is a chunk of lit-llama, whose reader needs all chunks to be of one size",
            error);
    if (!keeps_own_records(draft))
        return hr_draft_refuse_resharding(
            draft,
            "with sequence_length or split_at_token a shard would end inside one of its documents "
            "or rows, and only without them is it cut between those",
            error);
    return HR_OK;
}

/* What speaks against the current input following the shard's tokens; NULL if nothing does. */
static const char *join_problem(const struct hr_draft *draft)
{
    const struct hr_draft_tokens *tokens = &draft->shard.tokens;
    const struct hr_framing *before = &tokens->framing;
    const struct hr_framing *framing = &draft->kind.framing;
    struct hr_token_header header = make_header(draft, 0);
    if (framing->token_type != before->token_type ||
        (framing->layout ^ before->layout) & HR_LAYOUT_FAIRSEQ ||
        header.size != tokens->blank_header.size ||
        memcmp(header.bytes, tokens->blank_header.bytes, header.size) != 0)
        return "their types, shapes or headers differ";
    if (!tokens->bytes)
        return NULL;
    if (before->cut == HR_CUT_ROWS && (before->overhang_bytes || tokens->bytes % before->row_bytes))
        return "the tokens left over at the end of one would make a row with those of the next";
    if (before->cut == HR_CUT_DOCUMENT_END && tokens->last_token != before->split_at_token)
        return "the last document of one lacks split_at_token, and would run on into the next";
    return NULL;
}

/* ---- Copying ---- */

/* Called once for each input, when all of its header has been seen. */
static enum hr_status start_input(struct hr_draft *draft, struct hr_error *error)
{
    enum hr_status status = draft->reshards ? check_divisible(draft, error) : HR_OK;
    if (status != HR_OK || !draft->shard.tokens.has_started)
        return status;
    const char *problem = join_problem(draft);
    return problem ? hr_draft_refuse_join(draft, problem, error) : HR_OK;
}

static bool needs_new_header(const struct hr_draft *draft)
{
    return draft->reshards || draft->kind.framing.layout & HR_LAYOUT_FORTRAN;
}

static enum hr_status put_tokens(struct hr_draft *draft, struct hr_bytes bytes,
                                 const struct hr_record *record, struct hr_error *error)
{
    struct hr_draft_tokens *tokens = &draft->shard.tokens;
    const struct hr_framing *framing = &draft->kind.framing;
    size_t item_bytes = hr_type_size(framing->token_type);
    enum hr_status status = tokens->has_started ? HR_OK : start_shard(draft, error);
    if (bytes.size)
        memcpy(&tokens->last_token, bytes.data + bytes.size - item_bytes, item_bytes);
    if (record && framing->overhang_bytes)
        memcpy(&tokens->overhang, record->data + record->size - item_bytes, item_bytes);
    tokens->bytes += bytes.size;
    return status == HR_OK ? hr_draft_write(draft, bytes.data, bytes.size, error) : status;
}

static enum hr_status put(struct hr_draft *draft, const struct hr_input_piece *piece,
                          struct hr_error *error)
{
    struct hr_bytes bytes = piece->bytes;
    if (!needs_new_header(draft))
        return hr_draft_write(draft, bytes.data, bytes.size, error);
    uint64_t header_left = draft->kind.framing.start_offset;
    header_left -= hr_min(header_left, piece->offset);
    if (header_left && piece->offset < sizeof draft->input_header)
        memcpy(draft->input_header + piece->offset, bytes.data,
               hr_min(bytes.size, sizeof draft->input_header - piece->offset));
    if (bytes.size < header_left)
        return HR_OK;
    enum hr_status status = header_left || piece->starts_input ? start_input(draft, error) : HR_OK;
    bytes = (struct hr_bytes){bytes.data + header_left, bytes.size - header_left};
    return status == HR_OK ? put_tokens(draft, bytes, piece->record, error) : status;
}

static enum hr_status finish(struct hr_draft *draft, struct hr_error *error)
{
    struct hr_draft_tokens *tokens = &draft->shard.tokens;
    if (!needs_new_header(draft))
        return HR_OK;
    if (!tokens->has_started)
        return start_shard(draft, error);
    /* Where rows overlap, the next shard starts with the token that this one must end with. */
    size_t size = draft->input_has_ended ? 0 : draft->kind.framing.overhang_bytes;
    tokens->bytes += size;
    return hr_draft_write(draft, &tokens->overhang, size, error);
}

const struct hr_rewriter hr_rewriter_tokens = {.put = put, .finish = finish};
