/* Copies text and JSON Lines, with their line endings and blank lines. */
#include "base/text.h"
#include "io/write/convert/draft.h"

#define BOM "\xef\xbb\xbf"

static enum hr_status put(struct hr_draft *draft, const struct hr_input_piece *piece,
                          struct hr_error *error)
{
    struct hr_draft_shard *shard = &draft->shard;
    struct hr_bytes bytes = piece->bytes;
    size_t bom_bytes = hr_bom_bytes(bytes.data, bytes.size);
    /* Inside a shard, a later input's BOM would become a part of its first line. */
    if (piece->offset == 0 && shard->has_bytes)
        bytes = (struct hr_bytes){bytes.data + bom_bytes, bytes.size - bom_bytes};
    if (!bytes.size)
        return HR_OK;
    enum hr_status status = HR_OK;
    /* A line that itself starts like a BOM would lose those bytes at the start of a shard. */
    if (piece->offset > 0 && !shard->has_bytes && bom_bytes)
        status = hr_draft_write(draft, BOM, strlen(BOM), error);
    /* The last line of the input before had no newline. */
    else if (shard->is_inside_line)
        status = hr_draft_write(draft, "\n", 1, error);
    bool is_lone_bom = piece->offset == 0 && piece->bytes.size == bom_bytes;
    shard->is_inside_line = bytes.data[bytes.size - 1] != '\n' && !is_lone_bom;
    return status == HR_OK ? hr_draft_write(draft, bytes.data, bytes.size, error) : status;
}

const struct hr_rewriter hr_rewriter_lines = {.put = put};
