#include "ops/text/bpe_model.h"

#include <stdio.h>
#include <stdlib.h>

#include "ops/text/pre_tokenizer.h"
#include "ops/text/unicode.h"

enum { JOIN_HASH_BITS = 20 };

struct merging {
    struct hr_reading *reading;
    const struct hr_vocabulary *vocabulary;
    struct hr_bpe_settings *settings;
    struct hr_bpe_model *model;
    struct hr_bpe_merge *merges;
    uint8_t *joined; /* Room for any token. */
};

/* A character's bytes as a number, from the four bytes at its start. 0 inside a character. */
static uint32_t character_key(uint32_t bytes)
{
    static const uint32_t masks[16] = {0xff,   0xff,   0xff,     0xff,      0xff, 0xff,
                                       0xff,   0xff,   0,        0,         0,    0,
                                       0xffff, 0xffff, 0xffffff, 0xffffffff};
    return bytes & masks[bytes >> 4 & 15];
}

static uint32_t key_in_token(const uint8_t *at, const uint8_t *end)
{
    uint32_t bytes = 0;
    memcpy(&bytes, at, hr_min((size_t)(end - at), sizeof bytes));
    return character_key(bytes);
}

static uint64_t join_bit(uint32_t left_key, uint32_t right_key)
{
    return ((uint64_t)left_key << 32 | right_key) * 0x9e3779b97f4a7c15U >> (64 - JOIN_HASH_BITS);
}

/* A token such as <0x0A> stands for other text than its own. */
static bool shows_its_text(struct hr_bytes token)
{
    return token.size && (token.size != 6 || memcmp(token.data, "<0x", 3) != 0);
}

static void note_join(struct hr_bpe_model *model, struct hr_bytes left, struct hr_bytes right)
{
    if (!shows_its_text(left) || !shows_its_text(right)) {
        free(model->joins);
        model->joins = NULL;
        return;
    }
    const uint8_t *end = left.data + left.size;
    uint64_t bit = join_bit(key_in_token(hr_previous_character(end), end),
                            key_in_token(right.data, right.data + right.size));
    model->joins[bit / 64] |= (uint64_t)1 << bit % 64;
}

static uint32_t find_token(const struct merging *merging, struct hr_bytes text)
{
    uint32_t id = hr_vocabulary_find(merging->vocabulary, text);
    if (id == HR_BPE_NO_ID)
        hr_reading_fail(merging->reading, HR_INVALID,
                        "merge %zu needs \"%.*s\", which is not in the vocabulary",
                        (size_t)merging->settings->merge_count + 1, HR_SHOWN(text));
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
    if (merging->model->joins)
        note_join(merging->model, left, right);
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

static bool has_token(const struct hr_vocabulary *vocabulary, const uint8_t *text, size_t size)
{
    return hr_vocabulary_find(vocabulary, (struct hr_bytes){text, size}) != HR_BPE_NO_ID;
}

static bool has_affix(const struct hr_bpe_settings *settings)
{
    return settings->continuing_subword_prefix.size || settings->end_of_word_suffix.size;
}

/* Whether every byte has a token, so that no character is ever unknown. */
static bool spells_every_byte(const struct hr_vocabulary *vocabulary,
                              const struct hr_bpe_settings *settings)
{
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        uint8_t text[8];
        size_t size =
            hr_write_code(text, settings->is_byte_level ? hr_byte_level_code((uint8_t)byte) : byte);
        bool is_character = settings->is_byte_level || byte < 0x80;
        if (is_character && !has_affix(settings) && has_token(vocabulary, text, size))
            continue;
        size = (size_t)snprintf((char *)text, sizeof text, "<0x%02X>", byte);
        if (settings->is_byte_level || !settings->byte_fallback ||
            !has_token(vocabulary, text, size))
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

/* Whether the ids of a word are those of its parts, as long as no merge crosses between them. */
static bool allows_cuts(struct hr_reading *reading, const struct hr_vocabulary *vocabulary,
                        const struct hr_bpe_settings *settings)
{
    /*
     * Unknown characters may be fused, or dropped so that their neighbours meet. Merges join ids,
     * so what the tokens' texts prove holds only if no two tokens share an id.
     */
    return !settings->is_byte_level && !settings->ignore_merges && !has_affix(settings) &&
           spells_every_byte(vocabulary, settings) &&
           hr_vocabulary_has_distinct_ids(reading, vocabulary);
}

void hr_bpe_model_read(struct hr_reading *reading, const json_t *json,
                       const struct hr_vocabulary *vocabulary, bool is_byte_level,
                       struct hr_bpe_model *model)
{
    struct hr_bpe_settings settings = {.tokens = vocabulary->tokens,
                                       .token_count = vocabulary->count,
                                       .is_byte_level = is_byte_level};
    read_settings(reading, json, vocabulary, &settings);
    if (allows_cuts(reading, vocabulary, &settings)) {
        model->joins = calloc((1 << JOIN_HASH_BITS) / 64, sizeof *model->joins);
        hr_reading_has_memory(reading, model->joins);
    }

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
    free(model->joins);
}

/* It has no branch on the text, since no processor can guess where a word ends. */
size_t hr_bpe_model_find_cuts(const struct hr_bpe_model *model, struct hr_bytes text, size_t start,
                              uint16_t cuts[HR_CUT_RUN_BYTES])
{
    const uint8_t *run = text.data + start;
    uint32_t left = character_key(hr_load32(hr_previous_character(run)));
    size_t size = hr_min(text.size - start, HR_CUT_RUN_BYTES), count = 0;
    for (size_t i = 0; i < size; i++) {
        uint32_t right = character_key(hr_load32(run + i)), is_inside = (run[i] & 0xc0) == 0x80;
        uint64_t bit = join_bit(left, right);
        cuts[count] = (uint16_t)i;
        count += ~(model->joins[bit / 64] >> bit % 64 | is_inside) & 1;
        left = (left & -is_inside) | right;
    }
    return count;
}
