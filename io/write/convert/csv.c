/* Copies rows of CSV as they are. Each new shard starts as its first input does, with any header.
 */
#include "base/numbers.h"
#include "io/write/convert/draft.h"

/* It has a bound, since a shard's first row must lie within the bytes that are sampled. */
static enum hr_status keep_start(struct hr_draft *draft, struct hr_bytes bytes, uint64_t offset,
                                 struct hr_error *error)
{
    if (offset == 0) {
        hr_buffer_release(draft->csv_start);
        draft->csv_start = NULL;
        enum hr_status status =
            hr_memory_take(draft->memory, HR_POOL_WORK, draft->kind.framing.start_offset,
                           HR_NEED_NOW, &draft->csv_start);
        if (status == HR_LIMIT)
            return hr_fail(error, HR_LIMIT, "memory_limit leaves no room for a header");
        if (status != HR_OK)
            return hr_fail_no_memory(error);
    }
    memcpy(draft->csv_start->data + offset, bytes.data, bytes.size);
    draft->csv_start_bytes = offset + bytes.size;
    return HR_OK;
}

static enum hr_status write_lines(struct hr_draft *draft, struct hr_bytes bytes,
                                  struct hr_error *error)
{
    const uint8_t *line_end = &draft->shard.framing.csv.line_end;
    /* The last line of the input before had no line end. */
    enum hr_status status =
        draft->shard.is_inside_line ? hr_draft_write(draft, line_end, 1, error) : HR_OK;
    draft->shard.is_inside_line = bytes.data[bytes.size - 1] != *line_end &&
                                  bytes.size != hr_bom_bytes(bytes.data, bytes.size);
    return status == HR_OK ? hr_draft_write(draft, bytes.data, bytes.size, error) : status;
}

static enum hr_status start_shard(struct hr_draft *draft, bool has_start, struct hr_error *error)
{
    draft->shard.framing = draft->kind.framing;
    struct hr_bytes start = {has_start ? draft->csv_start->data : NULL, draft->csv_start_bytes};
    return has_start ? write_lines(draft, start, error) : HR_OK;
}

static bool is_alike(const struct hr_framing *a, const struct hr_framing *b)
{
    return a->header_digest == b->header_digest && memcmp(&a->csv, &b->csv, sizeof a->csv) == 0;
}

static enum hr_status put(struct hr_draft *draft, const struct hr_input_piece *piece,
                          struct hr_error *error)
{
    const struct hr_framing *framing = &draft->kind.framing;
    struct hr_bytes bytes = piece->bytes;
    if (!draft->reshards)
        return hr_draft_write(draft, bytes.data, bytes.size, error);
    if (piece->offset < framing->start_offset) {
        bytes.size = hr_min(bytes.size, framing->start_offset - piece->offset);
        return keep_start(draft, bytes, piece->offset, error);
    }
    if (!piece->record)
        return HR_OK;
    enum hr_status status = HR_OK;
    if (!draft->shard.has_bytes)
        status = start_shard(draft, framing->start_offset > 0, error);
    else if (!is_alike(&draft->shard.framing, framing))
        status = hr_draft_refuse_join(draft, "its header or its dialect is another", error);
    return status == HR_OK ? write_lines(draft, bytes, error) : status;
}

/* A shard with no rows gets a header too, which other readers need. */
static enum hr_status finish(struct hr_draft *draft, struct hr_error *error)
{
    return draft->reshards && !draft->shard.has_bytes
               ? start_shard(draft, draft->csv_start != NULL, error)
               : HR_OK;
}

const struct hr_rewriter hr_rewriter_csv = {.put = put, .finish = finish};
