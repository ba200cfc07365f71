#include <stdlib.h>

#include "ops/text/bpe/cache.h"
#include "ops/text/bpe/model.h"

struct hr_bpe_encoder {
    const struct hr_bpe *model;
    struct hr_word_cache cache;

    /* The words in hand. */
    struct hr_pieces words;
    struct hr_word_key keys[HR_PIECES_MAX];
    const struct hr_word_slot *slots[HR_PIECES_MAX];
};

struct hr_bpe_encoder *hr_bpe_encoder_create(const struct hr_bpe *model, uint64_t cache_bytes)
{
    struct hr_bpe_encoder *encoder = calloc(1, sizeof *encoder);
    if (!encoder || !hr_word_cache_init(&encoder->cache, cache_bytes)) {
        free(encoder);
        return NULL;
    }
    encoder->model = model;
    return encoder;
}

void hr_bpe_encoder_destroy(struct hr_bpe_encoder *encoder)
{
    if (encoder)
        hr_word_cache_free(&encoder->cache);
    free(encoder);
}

/* The functions that write ids return the end of them, or NULL if the workspace ran out. */

static uint32_t *merge(const struct hr_bpe *model, struct hr_bytes word, uint32_t *ids,
                       struct hr_workspace *workspace)
{
    uint64_t count = hr_alphabet_spell(&model->alphabet, word.data, word.size, ids);
    if (count <= HR_MERGE_FEW_MAX && !model->has_shared_ids)
        return ids + hr_merge_few(&model->merges, ids, (uint32_t)count);
    uint64_t taken = workspace->wanted_bytes;
    void *scratch = hr_workspace_take(workspace, count < UINT32_MAX ? count : UINT64_MAX,
                                      HR_MERGE_SCRATCH_BYTES);
    if (!scratch)
        return NULL;
    ids += hr_merge_many(&model->merges, ids, (uint32_t)count, scratch);
    workspace->wanted_bytes = taken;
    return ids;
}

static __attribute__((noinline)) uint32_t *encode_word(struct hr_bpe_encoder *encoder,
                                                       struct hr_bytes word, uint32_t *ids,
                                                       struct hr_workspace *workspace)
{
    uint32_t count = hr_word_cache_find(&encoder->cache, word, ids);
    if (count)
        return ids + count;
    const struct hr_bpe *model = encoder->model;
    *ids =
        model->ignore_merges ? hr_lexicon_find(&model->words, word.data, word.size) : HR_BPE_NO_ID;
    uint32_t *end = *ids != HR_BPE_NO_ID ? ids + 1 : merge(model, word, ids, workspace);
    if (end)
        hr_word_cache_add(&encoder->cache, word, ids, (uint64_t)(end - ids));
    return end;
}

bool hr_bpe_encode_word(struct hr_bpe_encoder *encoder, struct hr_bytes word,
                        struct hr_bpe_output *output)
{
    if (!word.size)
        return true;
    uint32_t *end = encode_word(encoder, word, output->ids + output->count, output->workspace);
    if (end)
        output->count = (uint64_t)(end - output->ids);
    return end;
}

/* The cache is too large for the processor's, so ask for every word's bucket before using any. */
static void prefetch_words(struct hr_bpe_encoder *encoder)
{
    const struct hr_word_cache cache = encoder->cache;
    const uint8_t *const *bounds = encoder->words.bounds;
    for (uint64_t i = 0, count = encoder->words.count; i < count; i++) {
        struct hr_word_key key = hr_word_key(bounds[i], (uint64_t)(bounds[i + 1] - bounds[i]));
        const struct hr_word_slot *slot = hr_word_bucket(&cache, key)->slots;
        __builtin_prefetch(slot);
        encoder->keys[i] = key;
        encoder->slots[i] = slot;
    }
}

static uint32_t *encode_words(struct hr_bpe_encoder *encoder, uint32_t *ids,
                              struct hr_workspace *workspace)
{
    const uint8_t *const *bounds = encoder->words.bounds;
    for (uint64_t i = 0, count = encoder->words.count; i < count; i++) {
        const struct hr_word_slot *slot = encoder->slots[i];
        if (__builtin_expect(hr_word_slot_has(slot, encoder->keys[i]) && slot->count, 1)) {
            ids += hr_word_slot_copy(slot, ids);
            continue;
        }
        struct hr_bytes word = {bounds[i], (size_t)(bounds[i + 1] - bounds[i])};
        if (!(ids = encode_word(encoder, word, ids, workspace)))
            break;
    }
    return ids;
}

enum hr_status hr_bpe_encode_text(struct hr_bpe_encoder *encoder, struct hr_matcher *matcher,
                                  struct hr_bytes text, struct hr_bpe_output *output,
                                  struct hr_error *error)
{
    hr_matcher_start(matcher, text);
    while (!output->count_wanted || output->count < output->count_wanted) {
        enum hr_status status = hr_matcher_cut(matcher, &encoder->words, error);
        if (status != HR_OK)
            return status == HR_END ? HR_OK : status;
        prefetch_words(encoder);
        uint32_t *end = encode_words(encoder, output->ids + output->count, output->workspace);
        if (!end)
            return HR_LIMIT;
        output->count = (uint64_t)(end - output->ids);
    }
    return HR_OK;
}
