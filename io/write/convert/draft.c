#include "io/write/convert/draft.h"

static enum hr_status put_as_it_is(struct hr_draft *draft, const struct hr_input_piece *piece,
                                   struct hr_error *error)
{
    return hr_draft_write(draft, piece->bytes.data, piece->bytes.size, error);
}

const struct hr_rewriter *hr_rewriter_of(const struct hr_format *format)
{
    /* TFRecord is nothing but its records. */
    static const struct hr_rewriter plain = {.put = put_as_it_is};
    if (format == &hr_format_json)
        return &hr_rewriter_json;
    if (format == &hr_format_csv)
        return &hr_rewriter_csv;
    return format->is_text         ? &hr_rewriter_lines
           : format->holds_samples ? &hr_rewriter_tar
           : format->holds_tokens  ? &hr_rewriter_tokens
                                   : &plain;
}

enum hr_status hr_draft_write(struct hr_draft *draft, const void *bytes, size_t size,
                              struct hr_error *error)
{
    draft->shard.has_bytes |= size > 0;
    if (!draft->shard.output || !size)
        return HR_OK;
    return hr_output_append(draft->shard.output, &(struct hr_bytes){bytes, size}, 1, error);
}

enum hr_status hr_draft_refuse_resharding(const struct hr_draft *draft, const char *reason,
                                          struct hr_error *error)
{
    hr_error_set(error, HR_MISMATCH, "%s; leave --shards out to recompress each file as it is",
                 reason);
    hr_error_locate(error, draft->input->path, -1, -1);
    return HR_MISMATCH;
}

enum hr_status hr_draft_refuse_join(struct hr_draft *draft, const char *reason,
                                    struct hr_error *error)
{
    draft->has_bad_join = true;
    if (draft->tries_joins)
        return HR_OK;
    hr_error_set(error, HR_MISMATCH,
                 "it cannot share a shard with what comes before it, since %s; ask for at least as "
                 "many shards as there are inputs, or leave --shards out",
                 reason);
    hr_error_locate(error, draft->input->path, -1, -1);
    return HR_MISMATCH;
}

void hr_draft_clear(struct hr_draft *draft)
{
    hr_output_close(draft->shard.output);
    hr_tar_keys_clear(&draft->shard.tar.keys);
    draft->shard = (struct hr_draft_shard){0};
}
