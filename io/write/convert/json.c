/* Writes an array anew around the elements that are copied, each of which starts a line. */
#include "io/write/convert/draft.h"

static enum hr_status write_text(struct hr_draft *draft, const char *text, struct hr_error *error)
{
    return hr_draft_write(draft, text, strlen(text), error);
}

static enum hr_status put(struct hr_draft *draft, const struct hr_input_piece *piece,
                          struct hr_error *error)
{
    const struct hr_record *element = piece->record;
    if (!element)
        return HR_OK;
    enum hr_status status = write_text(draft, draft->shard.has_bytes ? ",\n" : "[\n", error);
    return status == HR_OK ? hr_draft_write(draft, element->data, element->size, error) : status;
}

static enum hr_status finish(struct hr_draft *draft, struct hr_error *error)
{
    return write_text(draft, draft->shard.has_bytes ? "\n]\n" : "[]\n", error);
}

const struct hr_rewriter hr_rewriter_json = {.put = put, .finish = finish};
