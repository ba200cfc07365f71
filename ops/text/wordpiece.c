#include "ops/text/wordpiece.h"

void hr_wordpiece_read(struct hr_reading *reading, const json_t *json,
                       const struct hr_vocabulary *vocabulary, struct hr_wordpiece *model)
{
    struct hr_bytes unknown = hr_read_text(reading, json, "unk_token");
    struct hr_bytes prefix = hr_read_text(reading, json, "continuing_subword_prefix");
    const json_t *limit = json_object_get(json, "max_input_chars_per_word");
    if (!json_is_integer(limit) || json_integer_value(limit) < 0)
        hr_reading_fail(reading, HR_INVALID, "\"max_input_chars_per_word\" must be a count");
    model->word_characters_max = (uint64_t)json_integer_value(limit);
    model->unknown_id = hr_vocabulary_find(vocabulary, unknown);
    if (model->unknown_id == HR_BPE_NO_ID)
        hr_reading_fail(reading, HR_INVALID, "the unk_token \"%.*s\" is not in the vocabulary",
                        HR_SHOWN(unknown));
    hr_reading_note(reading, model->word_characters_max);
    hr_reading_note(reading, model->unknown_id);
    hr_reading_note_text(reading, prefix);

    if (!hr_reading_has_memory(reading, hr_trie_create(&model->tokens, vocabulary->text_bytes)))
        return;
    for (uint32_t i = 0; i < vocabulary->count; i++)
        if (vocabulary->tokens[i].text.size)
            *hr_trie_add(&model->tokens, vocabulary->tokens[i].text) = vocabulary->tokens[i].id;
    model->continuing_node = hr_trie_walk(&model->tokens, prefix);
}

void hr_wordpiece_destroy(struct hr_wordpiece *model)
{
    hr_trie_destroy(&model->tokens);
}

static bool is_too_long(const struct hr_wordpiece *model, struct hr_bytes word)
{
    if (word.size <= model->word_characters_max)
        return false;
    uint64_t characters = 0;
    for (size_t i = 0; i < word.size; i++)
        characters += (word.data[i] & 0xc0) != 0x80;
    return characters > model->word_characters_max;
}

size_t hr_wordpiece_encode(const struct hr_wordpiece *model, struct hr_bytes word, uint32_t *ids)
{
    const uint8_t *at = word.data, *end = at + word.size;
    size_t count = 0;
    bool is_known = !is_too_long(model, word);
    for (uint32_t node = HR_TRIE_ROOT; is_known && at < end; node = model->continuing_node) {
        ids[count] = hr_trie_longest(&model->tokens, node, &at, end);
        is_known = ids[count++] != HR_TRIE_NONE;
    }
    if (is_known)
        return count;
    ids[0] = model->unknown_id;
    return 1;
}
