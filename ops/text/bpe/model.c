#include "ops/text/bpe/model.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "ops/text/bpe/cache.h"

enum { TOKENS_AT_ONCE = 16 };

/* What is measured of the settings before anything is built. */
struct extent {
    uint64_t id_max;
    uint64_t text_bytes;
    uint64_t token_bytes_max;
};

static struct extent measure(const struct hr_bpe_settings *settings)
{
    struct extent extent = {.id_max = settings->unk_id == HR_BPE_NO_ID ? 0 : settings->unk_id};
    for (uint64_t i = 0; i < settings->token_count; i++) {
        const struct hr_bpe_token *token = &settings->tokens[i];
        extent.id_max = hr_max(extent.id_max, token->id);
        extent.text_bytes += token->text.size;
        extent.token_bytes_max = hr_max(extent.token_bytes_max, token->text.size);
    }
    for (uint64_t i = 0; i < settings->merge_count; i++) {
        const struct hr_bpe_merge *merge = &settings->merges[i];
        extent.id_max =
            hr_max(hr_max(extent.id_max, merge->merged), hr_max(merge->left, merge->right));
    }
    return extent;
}

static enum hr_status check_limits(const struct hr_bpe_settings *settings, struct extent extent,
                                   struct hr_error *error)
{
    if (extent.id_max > HR_BPE_ID_MAX)
        return hr_fail(error, HR_UNSUPPORTED,
                       "the BPE model has the id %" PRIu64 ", but the limit is %u", extent.id_max,
                       HR_BPE_ID_MAX);
    if (settings->merge_count > HR_BPE_MERGES_MAX)
        return hr_fail(error, HR_UNSUPPORTED,
                       "the BPE model has %" PRIu64 " merges, but the limit is %u",
                       settings->merge_count, HR_BPE_MERGES_MAX);
    if (extent.text_bytes > UINT32_MAX)
        return hr_fail(error, HR_UNSUPPORTED, "the BPE model's tokens have 4 GiB of text or more");
    if (settings->continuing_subword_prefix.size > HR_AFFIX_BYTES_MAX ||
        settings->end_of_word_suffix.size > HR_AFFIX_BYTES_MAX)
        return hr_fail(error, HR_UNSUPPORTED,
                       "continuing_subword_prefix or end_of_word_suffix is longer than %d bytes",
                       HR_AFFIX_BYTES_MAX);
    return HR_OK;
}

/* False if there is no memory. */
static bool find_short_bytes_max(struct hr_bpe *model, const struct hr_bpe_settings *settings,
                                 struct extent extent)
{
    bool *is_used = calloc(extent.id_max + 1, sizeof *is_used);
    if (!is_used)
        return false;
    bool shares_ids = false;
    for (uint64_t i = 0; i < settings->token_count; i++) {
        shares_ids |= is_used[settings->tokens[i].id];
        is_used[settings->tokens[i].id] = true;
    }
    free(is_used);
    model->short_bytes_max = shares_ids ? 0 : HR_SHORT_SYMBOLS_MAX / model->symbols_per_byte;
    return true;
}

/* Set is_made for each of so many tokens that merging its own text gives. text is scratch memory.
 */
static void find_made_tokens(const struct hr_bpe *model, const struct hr_bpe_token *tokens,
                             uint32_t count, uint8_t *text, bool *is_made)
{
    struct hr_short_word words[TOKENS_AT_ONCE];
    for (uint32_t i = 0; i < count; i++) {
        uint64_t size = hr_alphabet_read_token(&model->alphabet, tokens[i].text, text);
        if (size > model->short_bytes_max)
            size = 0;
        words[i].count =
            (uint32_t)hr_alphabet_spell(&model->alphabet, text, size, words[i].symbols);
    }
    hr_merge_short(&model->merges, words, count, hr_cpu_level());
    for (uint32_t i = 0; i < count; i++)
        is_made[i] = words[i].count == 1 && words[i].symbols[0] == tokens[i].id;
}

/* Merging gives nearly every token anyway. Without those, the table stays in the L2 cache. */
static bool list_whole_words(struct hr_bpe *model, const struct hr_bpe_settings *settings,
                             struct extent extent)
{
    const struct hr_bpe_token *tokens = settings->tokens;
    uint8_t *text = malloc(extent.token_bytes_max + 1);
    bool *is_made = calloc(settings->token_count + 1, sizeof *is_made);
    bool has_memory = text && is_made;
    uint64_t count = 0, text_bytes = 0;
    for (uint64_t i = 0; has_memory && i < settings->token_count; i++) {
        if (i % TOKENS_AT_ONCE == 0)
            find_made_tokens(model, tokens + i,
                             (uint32_t)hr_min(settings->token_count - i, TOKENS_AT_ONCE), text,
                             is_made + i);
        count += !is_made[i];
        text_bytes += is_made[i] ? 0 : tokens[i].text.size;
    }
    has_memory = has_memory && hr_lexicon_init(&model->whole_words, count, text_bytes);
    for (uint64_t i = 0; has_memory && i < settings->token_count; i++) {
        if (is_made[i])
            continue;
        uint64_t size = hr_alphabet_read_token(&model->alphabet, tokens[i].text, text);
        hr_lexicon_add(&model->whole_words, (struct hr_bytes){text, size}, tokens[i].id);
    }
    free(text);
    free(is_made);
    return has_memory;
}

static bool find_seams(struct hr_bpe *model, const struct hr_bpe_settings *settings,
                       struct extent extent)
{
    if (!model->alphabet.is_one_id_a_byte || !model->short_bytes_max)
        return true;
    model->seams = calloc(1, sizeof *model->seams);
    uint8_t *text = calloc(extent.token_bytes_max + sizeof(uint64_t), 1);
    bool has_memory = model->seams && text;
    for (uint64_t i = 0; has_memory && i < settings->token_count; i++) {
        uint64_t size = hr_alphabet_read_token(&model->alphabet, settings->tokens[i].text, text);
        hr_seams_add_token(model->seams, text, size);
    }
    for (uint32_t byte = 0; has_memory && byte <= UINT8_MAX; byte++) {
        if (model->alphabet.byte_ids[byte] == HR_BPE_NO_ID)
            hr_seams_add_unknown_byte(model->seams, (uint8_t)byte);
    }
    free(text);
    return has_memory;
}

/* Vocabularies keep their bytes, or their most frequent characters, together. */
static uint32_t first_common_id(const struct hr_alphabet *alphabet)
{
    uint32_t first = HR_BPE_ID_MAX;
    for (size_t byte = 0; byte < HR_COUNT_OF(alphabet->byte_ids); byte++) {
        if (alphabet->is_byte_level || (byte >= 'a' && byte <= 'z'))
            first = (uint32_t)hr_min(first, alphabet->byte_ids[byte]);
    }
    return alphabet->is_byte_level ? first : first - (uint32_t)hr_min(first, HR_COMMON_IDS / 4);
}

static bool build(struct hr_bpe *model, const struct hr_bpe_settings *settings,
                  struct extent extent)
{
    if (!hr_alphabet_init(&model->alphabet, settings))
        return false;
    model->symbols_per_byte = hr_alphabet_symbols_per_byte(&model->alphabet);
    return hr_merges_init(&model->merges, settings->merges, (uint32_t)settings->merge_count,
                          first_common_id(&model->alphabet)) &&
           find_short_bytes_max(model, settings, extent) && find_seams(model, settings, extent) &&
           (!settings->ignore_merges || list_whole_words(model, settings, extent));
}

enum hr_status hr_bpe_create(const struct hr_bpe_settings *settings, struct hr_bpe **model,
                             struct hr_error *error)
{
    *model = NULL;
    struct extent extent = measure(settings);
    enum hr_status status = check_limits(settings, extent, error);
    if (status != HR_OK)
        return status;
    struct hr_bpe *created = calloc(1, sizeof *created);
    if (!created || !build(created, settings, extent)) {
        hr_bpe_destroy(created);
        return hr_fail_no_memory(error);
    }
    *model = created;
    return HR_OK;
}

void hr_bpe_destroy(struct hr_bpe *model)
{
    if (!model)
        return;
    hr_alphabet_free(&model->alphabet);
    hr_merges_free(&model->merges);
    hr_lexicon_free(&model->whole_words);
    free(model->seams);
    free(model);
}

uint64_t hr_bpe_room(const struct hr_bpe *model, uint64_t text_bytes)
{
    return hr_add_saturating(hr_multiply_saturating(text_bytes, model->symbols_per_byte),
                             HR_SLOT_IDS);
}
