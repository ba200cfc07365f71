#include <stdlib.h>

#include "ops/text/bpe/model.h"

struct hr_bpe_encoder {
    const struct hr_bpe *model;
};

struct hr_bpe_encoder *hr_bpe_encoder_create(const struct hr_bpe *model, uint64_t cache_bytes)
{
    (void)cache_bytes;
    struct hr_bpe_encoder *encoder = calloc(1, sizeof *encoder);
    if (encoder)
        encoder->model = model;
    return encoder;
}

void hr_bpe_encoder_destroy(struct hr_bpe_encoder *encoder)
{
    free(encoder);
}

bool hr_bpe_encode_word(struct hr_bpe_encoder *encoder, struct hr_bytes word,
                        struct hr_bpe_output *output)
{
    const struct hr_bpe *model = encoder->model;
    uint32_t *ids = output->ids + output->count;
    if (!word.size)
        return true;
    if (model->ignore_merges &&
        (*ids = hr_lexicon_find(&model->words, word.data, word.size)) != HR_BPE_NO_ID) {
        output->count++;
        return true;
    }
    uint64_t count = hr_alphabet_spell(&model->alphabet, word.data, word.size, ids);
    if (count <= HR_MERGE_FEW_MAX && !model->has_shared_ids) {
        output->count += hr_merge_few(&model->merges, ids, (uint32_t)count);
        return true;
    }
    uint64_t taken = output->workspace->wanted_bytes;
    void *scratch = hr_workspace_take(output->workspace, count < UINT32_MAX ? count : UINT64_MAX,
                                      HR_MERGE_SCRATCH_BYTES);
    if (!scratch)
        return false;
    output->count += hr_merge_many(&model->merges, ids, (uint32_t)count, scratch);
    output->workspace->wanted_bytes = taken;
    return true;
}

enum hr_status hr_bpe_encode_text(struct hr_bpe_encoder *encoder, struct hr_matcher *matcher,
                                  struct hr_bytes text, struct hr_bpe_output *output,
                                  struct hr_error *error)
{
    const uint8_t *data = text.data;
    hr_matcher_start(matcher, text);
    for (uint64_t at = 0; at < text.size;) {
        struct hr_match match;
        enum hr_status status = hr_matcher_next(matcher, &match, error);
        if (status == HR_END)
            match = (struct hr_match){text.size, text.size};
        else if (status != HR_OK)
            return status;
        struct hr_bytes gap = {data + at, match.start - at};
        struct hr_bytes word = {data + match.start, match.end - match.start};
        if (!hr_bpe_encode_word(encoder, gap, output) || !hr_bpe_encode_word(encoder, word, output))
            return HR_LIMIT;
        at = match.end;
    }
    return HR_OK;
}
