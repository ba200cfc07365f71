/*
 * A text is cut into some hundred words at a time. The prober copies the ids of nearly all of them
 * from the cache, and the others go to the backlog. Once a word looks like a phrase, it and the
 * words after it are cut at their seams, and the parts take the same way.
 */
#include <stdlib.h>

#include "ops/text/bpe/backlog.h"
#include "ops/text/bpe/probe.h"

struct hr_bpe_encoder {
    const struct hr_bpe *model;
    struct hr_word_cache cache;
    struct hr_prober prober;
    struct hr_probes words;
    struct hr_probes parts;         /* Of those words. */
    struct hr_workspace *workspace; /* Of the call in hand. */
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
    encoder->backlog.level = hr_cpu_level();
    encoder->prober = hr_prober_choose(encoder->backlog.level);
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

/* For a text of any size, without the cache. */
static uint32_t *merge_now(struct hr_bpe_encoder *encoder, struct hr_bytes text, uint32_t *ids)
{
    const struct hr_bpe *model = encoder->model;
    uint64_t count = hr_alphabet_spell(&model->alphabet, text.data, text.size, ids);
    uint64_t taken = encoder->workspace->wanted_bytes;
    void *scratch = hr_workspace_take(
        encoder->workspace, count < UINT32_MAX ? count + 1 : UINT64_MAX, HR_MERGE_SCRATCH_BYTES);
    if (!scratch)
        return NULL;
    ids += hr_merge_long(&model->merges, ids, (uint32_t)count, scratch);
    encoder->workspace->wanted_bytes = taken;
    return ids;
}

/* For a word whose ids lie in no slot. They may be left to the backlog. */
static uint32_t *find_or_merge(struct hr_bpe_encoder *encoder, const struct hr_cached_word *word,
                               uint32_t *ids)
{
    if (word->text.size <= encoder->model->short_bytes_max) {
        hr_backlog_add(&encoder->backlog, word, ids);
        return hr_backlog_is_full(&encoder->backlog) ? settle(encoder, ids) : ids;
    }
    uint32_t count = hr_word_cache_find(&encoder->cache, word, ids);
    if (count)
        return ids + count;
    uint32_t *end = merge_now(encoder, word->text, ids);
    if (end)
        hr_word_cache_add(&encoder->cache, word, ids, (uint64_t)(end - ids));
    return end;
}

/* Whether a part is all of one of the words in hand. */
static bool is_whole_word(const struct hr_pieces *words, struct hr_bytes part)
{
    uint32_t index = 0;
    while (words->text + words->bounds[index] < part.data)
        index++;
    return words->text + words->bounds[index] == part.data &&
           words->text + words->bounds[index + 1] == part.data + part.size;
}

static inline uint32_t *encode_piece(struct hr_bpe_encoder *encoder,
                                     const struct hr_cached_word *piece, bool is_part,
                                     uint32_t *ids)
{
    struct hr_bytes text = piece->text;
    if (text.size <= HR_KEY_BYTES && hr_word_slots_find(piece->slots, piece->key) &&
        piece->slots->count)
        return ids + hr_word_slot_copy(piece->slots, ids);
    if (!hr_bpe_find_whole(encoder->model, text, ids))
        return find_or_merge(encoder, piece, ids);
    /* This text has other ids inside a word than as one, so the cache must hold neither. */
    return !is_part || is_whole_word(&encoder->words.pieces, text) ? ids + 1
                                                                   : merge_now(encoder, text, ids);
}

/* A long word in a script without spaces, or one too long for the cache. */
static bool is_worth_cutting(const struct hr_bpe *model, struct hr_bytes word)
{
    if (word.size <= HR_KEY_BYTES || !model->seams)
        return false;
    uint64_t last = hr_load64(word.data + word.size - sizeof last);
    bool has_three_byte_character = last & last << 1 & last << 2 & 0x8080808080808080;
    return has_three_byte_character || word.size > HR_CACHED_BYTES_MAX;
}

static struct hr_cached_word probed_piece(const struct hr_word_cache *cache,
                                          const struct hr_probes *probes, uint64_t index)
{
    const uint32_t *bounds = probes->pieces.bounds + index;
    struct hr_bytes text = {probes->pieces.text + bounds[0], bounds[1] - bounds[0]};
    if (text.size > HR_KEY_BYTES)
        return hr_word_cache_locate(cache, text);
    return (struct hr_cached_word){probes->keys[index], text,
                                   hr_word_slots(cache, probes->offsets[index])};
}

/* For the words in hand, from one of them on. */
static uint32_t *encode_in_parts(struct hr_bpe_encoder *encoder, uint32_t first, uint32_t *ids)
{
    const struct hr_pieces *words = &encoder->words.pieces;
    struct hr_probes *parts = &encoder->parts;
    struct hr_seam_cursor cursor = {first, words->bounds[first]};
    while (ids && cursor.word < words->count) {
        hr_seams_cut(encoder->model->seams, words, &cursor, &parts->pieces);
        encoder->prober.prepare(&encoder->cache, parts);
        for (uint64_t index = 0; ids; index++) {
            index = encoder->prober.copy_hits(&encoder->cache, parts, index, &ids);
            if (index == parts->pieces.count)
                break;
            struct hr_cached_word part = probed_piece(&encoder->cache, parts, index);
            ids = encode_piece(encoder, &part, true, ids);
        }
    }
    return ids;
}

static uint32_t *encode_words(struct hr_bpe_encoder *encoder, uint32_t *ids)
{
    struct hr_probes *words = &encoder->words;
    encoder->prober.prepare(&encoder->cache, words);
    for (uint64_t index = 0; ids; index++) {
        index = encoder->prober.copy_hits(&encoder->cache, words, index, &ids);
        if (index == words->pieces.count)
            break;
        struct hr_cached_word word = probed_piece(&encoder->cache, words, index);
        if (is_worth_cutting(encoder->model, word.text))
            return encode_in_parts(encoder, (uint32_t)index, ids);
        ids = encode_piece(encoder, &word, false, ids);
    }
    return ids;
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
    encoder->workspace = output->workspace;
    uint32_t *ids = output->ids + output->count;
    if (!is_worth_cutting(encoder->model, word) || word.size > UINT32_MAX) {
        struct hr_cached_word cached = hr_word_cache_locate(&encoder->cache, word);
        return finish(encoder, encode_piece(encoder, &cached, false, ids), output);
    }
    encoder->words.pieces =
        (struct hr_pieces){.text = word.data, .count = 1, .bounds = {0, (uint32_t)word.size}};
    return finish(encoder, encode_in_parts(encoder, 0, ids), output);
}

enum hr_status hr_bpe_encode_text(struct hr_bpe_encoder *encoder, struct hr_matcher *matcher,
                                  struct hr_bytes text, struct hr_bpe_output *output,
                                  struct hr_error *error)
{
    uint32_t *ids = output->ids + output->count;
    enum hr_status status = HR_OK;
    encoder->workspace = output->workspace;
    hr_matcher_start(matcher, text);
    while (ids && (status = hr_matcher_cut(matcher, &encoder->words.pieces, error)) == HR_OK)
        ids = encode_words(encoder, ids);
    if (!finish(encoder, ids, output))
        return HR_LIMIT;
    return status == HR_END ? HR_OK : status;
}
