#include "ops/text/bpe_model.h"

#include <stdio.h>
#include <stdlib.h>

#include "ops/text/pre_tokenizer.h"
#include "ops/text/unicode.h"

static const struct hr_bytes space_mark = {(const uint8_t *)"\xe2\x96\x81", 3};

struct merging {
    struct hr_reading *reading;
    const struct hr_vocabulary *vocabulary;
    struct hr_bpe_settings *settings;
    struct hr_bpe_model *model;
    struct hr_bpe_merge *merges;
    uint8_t *joined; /* Room for any token. */
};

static bool starts_with_mark(struct hr_bytes text)
{
    return text.size >= space_mark.size && memcmp(text.data, space_mark.data, space_mark.size) == 0;
}

/* Whether a token may stand for other text than its own. */
static bool is_stand_in(const struct hr_bpe_settings *settings, struct hr_bytes text, uint32_t id)
{
    return id == settings->unk_id || (text.size == 6 && memcmp(text.data, "<0x", 3) == 0);
}

static uint32_t find_token(const struct merging *merging, struct hr_bytes text)
{
    uint32_t id = hr_vocabulary_find(merging->vocabulary, text);
    if (id == HR_BPE_NO_ID)
        hr_reading_fail(merging->reading, HR_INVALID,
                        "merge %zu needs \"%.*s\", which is not in the vocabulary",
                        (size_t)merging->settings->merge_count + 1, HR_SHOWN(text));
    if (!text.size || is_stand_in(merging->settings, text, id))
        merging->model->may_cut = false;
    return id;
}

static void add_merge(const struct merging *merging, struct hr_bytes left, struct hr_bytes right)
{
    struct hr_bpe_settings *settings = merging->settings;
    struct hr_bpe_merge merge = {.left = find_token(merging, left)};
    merge.right = find_token(merging, right);
    size_t prefix_bytes = settings->continuing_subword_prefix.size;
    if (right.size < prefix_bytes)
        hr_reading_fail(merging->reading, HR_INVALID,
                        "merge %zu lacks the continuing_subword_prefix",
                        (size_t)settings->merge_count + 1);
    if (merging->reading->status != HR_OK)
        return;
    uint8_t *end = mempcpy(merging->joined, left.data, left.size);
    end = mempcpy(end, right.data + prefix_bytes, right.size - prefix_bytes);
    merge.merged =
        find_token(merging, (struct hr_bytes){merging->joined, (size_t)(end - merging->joined)});
    merging->merges[settings->merge_count++] = merge;
    hr_reading_note(merging->reading, (uint64_t)merge.left << 32 | merge.right);

    if (merging->model->may_cut && starts_with_mark(right)) {
        uint32_t bit = hr_code_at(hr_previous_character(left.data + left.size)) % HR_JOINER_BITS;
        merging->model->joiners[bit / 64] |= (uint64_t)1 << bit % 64;
    }
}

/* A merge is ["a", "b"], or "a b" in older files. */
static void read_merge(const struct merging *merging, const json_t *merge)
{
    const json_t *left = json_array_get(merge, 0), *right = json_array_get(merge, 1);
    if (json_array_size(merge) == 2 && json_is_string(left) && json_is_string(right)) {
        add_merge(merging, hr_bytes_of_json(left), hr_bytes_of_json(right));
        return;
    }
    struct hr_bytes line = hr_bytes_of_json(merge);
    if (line.size >= 8 && memcmp(line.data, "#version", 8) == 0)
        return;
    const uint8_t *space = line.size ? memchr(line.data, ' ', line.size) : NULL;
    if (!space || space != memrchr(line.data, ' ', line.size)) {
        hr_reading_fail(merging->reading, HR_INVALID, "merge %zu is not a pair of tokens",
                        (size_t)merging->settings->merge_count + 1);
        return;
    }
    size_t size = (size_t)(space - line.data);
    add_merge(merging, (struct hr_bytes){line.data, size},
              (struct hr_bytes){space + 1, line.size - size - 1});
}

/* Whether every byte has a token, so that none is ever unknown. */
static bool spells_every_byte(const struct hr_vocabulary *vocabulary,
                              const struct hr_bpe_settings *settings)
{
    bool has_affix = settings->continuing_subword_prefix.size || settings->end_of_word_suffix.size;
    if (!settings->byte_fallback && (!settings->is_byte_level || has_affix))
        return false;
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        uint8_t text[8];
        size_t size = settings->byte_fallback
                          ? (size_t)snprintf((char *)text, sizeof text, "<0x%02X>", byte)
                          : hr_write_code(text, hr_byte_level_code((uint8_t)byte));
        if (hr_vocabulary_find(vocabulary, (struct hr_bytes){text, size}) == HR_BPE_NO_ID)
            return false;
    }
    return true;
}

static void read_settings(struct hr_reading *reading, const json_t *json,
                          const struct hr_vocabulary *vocabulary, struct hr_bpe_settings *settings)
{
    const json_t *dropout = hr_optional_member(json, "dropout");
    if (dropout && (!json_is_number(dropout) || json_number_value(dropout) != 0))
        hr_reading_fail(
            reading, HR_UNSUPPORTED,
            "dropout is not implemented, since it makes the ids random; set it to null");
    settings->ignore_merges = hr_read_flag_or(reading, json, "ignore_merges", false);
    settings->byte_fallback = hr_read_flag_or(reading, json, "byte_fallback", false);
    settings->fuse_unk = hr_read_flag_or(reading, json, "fuse_unk", false);
    settings->continuing_subword_prefix =
        hr_read_text_or_empty(reading, json, "continuing_subword_prefix");
    settings->end_of_word_suffix = hr_read_text_or_empty(reading, json, "end_of_word_suffix");
    settings->unk_id = HR_BPE_NO_ID;
    if (hr_optional_member(json, "unk_token")) {
        struct hr_bytes unknown = hr_read_text(reading, json, "unk_token");
        settings->unk_id = hr_vocabulary_find(vocabulary, unknown);
        if (settings->unk_id == HR_BPE_NO_ID && !spells_every_byte(vocabulary, settings))
            hr_reading_fail(reading, HR_INVALID, "the unk_token \"%.*s\" is not in the vocabulary",
                            HR_SHOWN(unknown));
    }
    hr_reading_note(reading, settings->ignore_merges);
    hr_reading_note(reading, settings->byte_fallback);
    hr_reading_note(reading, settings->fuse_unk);
    hr_reading_note(reading, settings->unk_id);
    hr_reading_note_text(reading, settings->continuing_subword_prefix);
    hr_reading_note_text(reading, settings->end_of_word_suffix);
}

/* Merges join ids, so what the tokens' texts prove holds only if no two tokens share an id. */
static bool has_distinct_ids(struct hr_reading *reading, const struct hr_vocabulary *vocabulary)
{
    if (vocabulary->id_max > HR_BPE_ID_MAX)
        return false;
    bool *is_used = calloc((size_t)vocabulary->id_max + 1, sizeof *is_used);
    if (!is_used)
        return hr_reading_has_memory(reading, false);
    uint32_t count = 0;
    while (count < vocabulary->count && !is_used[vocabulary->tokens[count].id])
        is_used[vocabulary->tokens[count++].id] = true;
    free(is_used);
    return count == vocabulary->count;
}

/* Whether the ids of a word are those of its parts, as long as no merge crosses between them. */
static bool allows_cuts(struct hr_reading *reading, const struct hr_vocabulary *vocabulary,
                        const struct hr_bpe_settings *settings)
{
    /* If unknown characters were dropped, the characters around them would meet. */
    bool drops = settings->unk_id == HR_BPE_NO_ID && !spells_every_byte(vocabulary, settings);
    return !settings->is_byte_level && !settings->ignore_merges && !drops &&
           !settings->continuing_subword_prefix.size && !settings->end_of_word_suffix.size &&
           hr_vocabulary_find(vocabulary, space_mark) != HR_BPE_NO_ID &&
           has_distinct_ids(reading, vocabulary);
}

void hr_bpe_model_read(struct hr_reading *reading, const json_t *json,
                       const struct hr_vocabulary *vocabulary, bool is_byte_level,
                       struct hr_bpe_model *model)
{
    struct hr_bpe_settings settings = {.tokens = vocabulary->tokens,
                                       .token_count = vocabulary->count,
                                       .is_byte_level = is_byte_level};
    read_settings(reading, json, vocabulary, &settings);
    model->may_cut = allows_cuts(reading, vocabulary, &settings);

    const json_t *merges = hr_read_array(reading, json, "merges");
    struct merging merging = {reading, vocabulary, &settings, model, NULL, NULL};
    settings.merges = merging.merges = calloc(json_array_size(merges) + 1, sizeof *merging.merges);
    merging.joined = malloc(2 * vocabulary->text_bytes + 1);
    if (!merging.merges || !merging.joined)
        hr_reading_has_memory(reading, false);
    else
        for (size_t i = 0; reading->status == HR_OK && i < json_array_size(merges); i++)
            read_merge(&merging, json_array_get(merges, i));
    if (reading->status == HR_OK)
        reading->status = hr_bpe_create(&settings, &model->bpe, reading->error);
    free(merging.merges);
    free(merging.joined);
}

void hr_bpe_model_destroy(struct hr_bpe_model *model)
{
    hr_bpe_destroy(model->bpe);
}

const uint8_t *hr_bpe_model_next_cut(const struct hr_bpe_model *model, const uint8_t *at,
                                     const uint8_t *end)
{
    while ((at = memchr(at + 1, space_mark.data[0], (size_t)(end - at - 1)))) {
        if (!starts_with_mark((struct hr_bytes){at, (size_t)(end - at)}))
            continue;
        uint32_t bit = hr_code_at(hr_previous_character(at)) % HR_JOINER_BITS;
        if (!(model->joiners[bit / 64] >> bit % 64 & 1))
            return at;
    }
    return end;
}
