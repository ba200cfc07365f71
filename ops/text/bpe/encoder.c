/*
 * A text is cut into some hundred words at a time. The prober copies the ids of nearly all of them
 * from the cache, and the others go to the backlog.
 */
#include <stdlib.h>

#include "ops/text/bpe/backlog.h"
#include "ops/text/bpe/probe.h"

struct hr_bpe_encoder {
    const struct hr_bpe *model;
    struct hr_word_cache cache;
    struct hr_prober prober;
    struct hr_probes probes;
    struct hr_backlog backlog;
};

struct hr_bpe_encoder *hr_bpe_encoder_create(const struct hr_bpe *model, uint64_t cache_bytes)
{
    struct hr_bpe_encoder *encoder =
        aligned_alloc(_Alignof(struct hr_bpe_encoder), sizeof *encoder);
    if (!encoder)
        return NULL;
    memset(encoder, 0, sizeof *encoder);
    encoder->model = model;
    encoder->prober = hr_prober_choose(model->level);
    if (!hr_word_cache_init(&encoder->cache, cache_bytes)) {
        free(encoder);
        return NULL;
    }
    return encoder;
}

void hr_bpe_encoder_destroy(struct hr_bpe_encoder *encoder)
{
    if (encoder)
        hr_word_cache_free(&encoder->cache);
    free(encoder);
}

/* The functions that write ids return the end of them, or NULL if the workspace ran out. */

static uint32_t *settle(struct hr_bpe_encoder *encoder, uint32_t *ids)
{
    return hr_backlog_settle(&encoder->backlog, encoder->model, &encoder->cache, ids);
}

static uint32_t *encode_long_word(struct hr_bpe_encoder *encoder, const struct hr_cached_word *word,
                                  uint32_t *ids, struct hr_workspace *workspace)
{
    const struct hr_bpe *model = encoder->model;
    uint64_t count = hr_word_cache_find(&encoder->cache, word, ids);
    if (count)
        return ids + count;
    if (hr_bpe_find_whole(model, word->text, ids))
        return ids + 1;
    count = hr_alphabet_spell(&model->alphabet, word->text.data, word->text.size, ids);
    uint64_t taken = workspace->wanted_bytes;
    void *scratch = hr_workspace_take(workspace, count < UINT32_MAX ? count + 1 : UINT64_MAX,
                                      HR_MERGE_SCRATCH_BYTES);
    if (!scratch)
        return NULL;
    count = hr_merge_long(&model->merges, ids, (uint32_t)count, scratch);
    workspace->wanted_bytes = taken;
    hr_word_cache_add(&encoder->cache, word, ids, count);
    return ids + count;
}

/* The ids may be left to the backlog. */
static inline uint32_t *encode_word(struct hr_bpe_encoder *encoder,
                                    const struct hr_cached_word *word, uint32_t *ids,
                                    struct hr_workspace *workspace)
{
    if (word->text.size <= HR_KEY_BYTES && hr_word_slots_find(word->slots, word->key) &&
        word->slots->count)
        return ids + hr_word_slot_copy(word->slots, ids);
    if (word->text.size > encoder->model->short_bytes_max)
        return encode_long_word(encoder, word, ids, workspace);
    hr_backlog_add(&encoder->backlog, word, ids);
    return hr_backlog_is_full(&encoder->backlog) ? settle(encoder, ids) : ids;
}

static bool finish(struct hr_bpe_encoder *encoder, uint32_t *ids, struct hr_bpe_output *output)
{
    if (ids)
        output->count = (uint64_t)(settle(encoder, ids) - output->ids);
    hr_backlog_clear(&encoder->backlog);
    return ids;
}

bool hr_bpe_encode_word(struct hr_bpe_encoder *encoder, struct hr_bytes word,
                        struct hr_bpe_output *output)
{
    if (!word.size)
        return true;
    struct hr_cached_word cached = hr_word_cache_locate(&encoder->cache, word);
    uint32_t *ids = encode_word(encoder, &cached, output->ids + output->count, output->workspace);
    return finish(encoder, ids, output);
}

static struct hr_cached_word probed_word(const struct hr_bpe_encoder *encoder, uint64_t index)
{
    const struct hr_probes *probes = &encoder->probes;
    const uint32_t *bounds = probes->words.bounds + index;
    struct hr_bytes text = {probes->words.text + bounds[0], bounds[1] - bounds[0]};
    if (text.size > HR_KEY_BYTES)
        return hr_word_cache_locate(&encoder->cache, text);
    return (struct hr_cached_word){probes->keys[index], text,
                                   hr_word_slots(&encoder->cache, probes->offsets[index])};
}

static uint32_t *encode_pieces(struct hr_bpe_encoder *encoder, uint32_t *ids,
                               struct hr_workspace *workspace)
{
    encoder->prober.prepare(&encoder->cache, &encoder->probes);
    for (uint64_t index = 0; ids; index++) {
        index = encoder->prober.copy_hits(&encoder->cache, &encoder->probes, index, &ids);
        if (index == encoder->probes.words.count)
            break;
        struct hr_cached_word word = probed_word(encoder, index);
        ids = encode_word(encoder, &word, ids, workspace);
    }
    return ids;
}

enum hr_status hr_bpe_encode_text(struct hr_bpe_encoder *encoder, struct hr_matcher *matcher,
                                  struct hr_bytes text, struct hr_bpe_output *output,
                                  struct hr_error *error)
{
    uint64_t count_wanted = output->count_wanted ? output->count_wanted : UINT64_MAX;
    uint32_t *ids = output->ids + output->count;
    enum hr_status status = HR_OK;
    hr_matcher_start(matcher, text);
    while (ids && (uint64_t)(ids - output->ids) < count_wanted &&
           (status = hr_matcher_cut(matcher, &encoder->probes.words, error)) == HR_OK)
        ids = encode_pieces(encoder, ids, output->workspace);
    if (!finish(encoder, ids, output))
        return HR_LIMIT;
    return status == HR_END ? HR_OK : status;
}
