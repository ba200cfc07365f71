#include "ops/text/bpe/backlog.h"

static bool is_same(const struct hr_cached_word *a, const struct hr_cached_word *b)
{
    return hr_word_keys_equal(a->key, b->key) &&
           (a->text.size <= HR_KEY_BYTES || memcmp(a->text.data, b->text.data, a->text.size) == 0);
}

void hr_backlog_add(struct hr_backlog *backlog, const struct hr_cached_word *word, uint32_t *place)
{
    /* A word that is new to the cache tends to come again in the same text. */
    uint8_t *index =
        &backlog->recent[(uintptr_t)word->slots / HR_CACHE_LINE % HR_COUNT_OF(backlog->recent)];
    if (*index >= backlog->word_count || !is_same(&backlog->words[*index], word)) {
        *index = (uint8_t)backlog->word_count++;
        backlog->words[*index] = *word;
        __builtin_prefetch(word->slots);
    }
    backlog->uses[backlog->use_count].place = place;
    backlog->uses[backlog->use_count++].word = *index;
}

/* Point each of found to a word's ids. The words to merge fill results from the front. */
static void find_ids(struct hr_backlog *backlog, const struct hr_bpe *model,
                     struct hr_word_cache *cache, const struct hr_short_word **found)
{
    for (uint32_t i = 0; i < backlog->word_count; i++)
        hr_word_cache_prefetch(cache, &backlog->words[i]);

    const struct hr_cached_word *missed[HR_SHORT_WORDS_MAX];
    uint32_t missed_count = 0;
    struct hr_short_word *hit = &backlog->results[backlog->word_count];
    for (uint32_t i = 0; i < backlog->word_count; i++) {
        const struct hr_cached_word *word = &backlog->words[i];
        hit[-1].count = hr_word_cache_find(cache, word, hit[-1].symbols);
        if (hit[-1].count) {
            found[i] = --hit;
            continue;
        }
        struct hr_short_word *result = &backlog->results[missed_count];
        result->count = (uint32_t)hr_alphabet_spell(&model->alphabet, word->text.data,
                                                    word->text.size, result->symbols);
        found[i] = result;
        missed[missed_count++] = word;
    }
    hr_merge_short(&model->merges, backlog->results, missed_count, backlog->level);
    for (uint32_t i = 0; i < missed_count; i++)
        hr_word_cache_add(cache, missed[i], backlog->results[i].symbols, backlog->results[i].count);
}

uint32_t *hr_backlog_settle(struct hr_backlog *backlog, const struct hr_bpe *model,
                            struct hr_word_cache *cache, uint32_t *end)
{
    if (!backlog->use_count)
        return end;
    const struct hr_short_word *found[HR_SHORT_WORDS_MAX];
    find_ids(backlog, model, cache, found);

    uint32_t *new_end = end;
    for (uint32_t i = 0; i < backlog->use_count; i++)
        new_end += found[backlog->uses[i].word]->count;
    uint32_t *to = new_end;
    for (uint32_t i = backlog->use_count; i-- > 0; end = backlog->uses[i].place) {
        const struct hr_short_word *word = found[backlog->uses[i].word];
        size_t moved = (size_t)(end - backlog->uses[i].place);
        to = memmove(to - moved, end - moved, moved * sizeof *to);
        to = memcpy(to - word->count, word->symbols, word->count * sizeof *to);
    }
    hr_backlog_clear(backlog);
    return new_end;
}
