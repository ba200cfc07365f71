#include "ops/text/bpe/model.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"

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

static bool find_shared_ids(struct hr_bpe *model, const struct hr_bpe_settings *settings,
                            struct extent extent)
{
    bool *is_used = calloc(extent.id_max + 1, sizeof *is_used);
    if (!is_used)
        return false;
    for (uint64_t i = 0; i < settings->token_count; i++) {
        model->has_shared_ids |= is_used[settings->tokens[i].id];
        is_used[settings->tokens[i].id] = true;
    }
    free(is_used);
    return true;
}

static bool list_words(struct hr_bpe *model, const struct hr_bpe_settings *settings,
                       struct extent extent)
{
    uint8_t *text = malloc(extent.token_bytes_max + 1);
    bool has_memory =
        text && hr_lexicon_init(&model->words, settings->token_count, extent.text_bytes);
    for (uint64_t i = 0; has_memory && i < settings->token_count; i++) {
        uint64_t size = hr_alphabet_read_token(&model->alphabet, settings->tokens[i].text, text);
        hr_lexicon_add(&model->words, (struct hr_bytes){text, size}, settings->tokens[i].id);
    }
    free(text);
    return has_memory;
}

static bool build(struct hr_bpe *model, const struct hr_bpe_settings *settings,
                  struct extent extent)
{
    if (!hr_alphabet_init(&model->alphabet, settings) ||
        !hr_merges_init(&model->merges, settings->merges, settings->merge_count) ||
        !find_shared_ids(model, settings, extent))
        return false;
    model->symbols_per_byte = hr_alphabet_symbols_per_byte(&model->alphabet);
    model->ignore_merges = settings->ignore_merges;
    return !model->ignore_merges || list_words(model, settings, extent);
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
    hr_lexicon_free(&model->words);
    free(model);
}

uint64_t hr_bpe_room(const struct hr_bpe *model, uint64_t text_bytes)
{
    return hr_add_saturating(hr_multiply_saturating(text_bytes, model->symbols_per_byte),
                             HR_BPE_SLACK_IDS);
}
