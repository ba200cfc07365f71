/* Loads a tokenizer.json. Its decoder, truncation and padding are not read. */
#include "ops/text/tokenizer.h"

#include <stdlib.h>

#include "ops/text/document.h"
#include "ops/text/parts.h"
#include "ops/text/unicode.h"
#include "ops/text/version_2.h"

/* Older files leave the type out. */
static const char *model_type(struct hr_reading *reading, const json_t *model)
{
    if (json_object_get(model, "type"))
        return hr_read_name(reading, model, "type");
    if (json_object_get(model, "merges"))
        return "BPE";
    if (json_is_array(json_object_get(model, "vocab")))
        return "Unigram";
    return json_object_get(model, "max_input_chars_per_word") ? "WordPiece" : "WordLevel";
}

static void read_bpe(struct hr_reading *reading, const json_t *model,
                     const struct hr_vocabulary *vocabulary, struct hr_tokenizer *tokenizer)
{
    const struct hr_pre_tokenizer_step *steps = tokenizer->pre_tokenizer.steps;
    size_t count = tokenizer->step_count;
    bool is_byte_level = count && steps[count - 1].kind == HR_PRE_SPELL_BYTES;
    count -= is_byte_level;
    tokenizer->bpe_splits =
        count && steps[count - 1].pattern.regex && steps[count - 1].behavior == HR_SPLIT_ISOLATED;
    tokenizer->step_count = count - tokenizer->bpe_splits;
    hr_bpe_model_read(reading, model, vocabulary, is_byte_level, &tokenizer->bpe_model);
}

/*
 * For prepend_scheme=first, tokenizers 0.23 traces each character back to its place in the original
 * text. Here, as in 1.x, a piece is the first if it starts where the text does, which is the same
 * in these cases.
 */
static void check_first_piece(struct hr_reading *reading, const struct hr_tokenizer *tokenizer)
{
    const struct hr_normalizer *normalizer = &tokenizer->normalizer;
    bool is_known = !normalizer->step_count ||
                    (hr_normalizer_keeps_start(normalizer) && !tokenizer->added.normalized.count);
    for (size_t i = 0; i < tokenizer->pre_tokenizer.step_count; i++) {
        const struct hr_pre_tokenizer_step *step = &tokenizer->pre_tokenizer.steps[i];
        if (step->prepend_scheme == HR_PREPEND_FIRST && !is_known)
            hr_reading_fail(reading, HR_UNSUPPORTED,
                            "Metaspace with \"prepend_scheme\": \"first\" is not implemented after "
                            "steps that may move the start of the text");
        is_known &= step->kind == HR_PRE_SPLIT && !normalizer->step_count;
    }
}

static const json_t *begin_part(struct hr_reading *reading, const json_t *root, const char *name)
{
    reading->part = name;
    hr_reading_note_text(reading, (struct hr_bytes){(const uint8_t *)name, strlen(name)});
    return hr_optional_member(root, name);
}

static void read_parts(struct hr_reading *reading, json_t *root, struct hr_vocabulary *vocabulary,
                       struct hr_tokenizer *tokenizer)
{
    reading->part = "version";
    if (json_object_get(root, "version")) {
        const char *version = hr_read_name(reading, root, "version");
        reading->is_version_2 = hr_is_named(version, "2.0");
        if (!hr_is_named(version, "1.0") && !reading->is_version_2)
            hr_reading_fail(reading, HR_UNSUPPORTED, "it is %.80s, and only 1.0 and 2.0 are read",
                            version);
    }

    /* This comes first, since another model is what a user should hear of first. */
    const json_t *model = begin_part(reading, root, "model");
    const char *type = model_type(reading, model);
    if (!hr_is_named(type, "BPE") && !hr_is_named(type, "WordPiece"))
        hr_reading_refuse(reading, type, "BPE and WordPiece");
    hr_vocabulary_read(reading, hr_read_object(reading, model, "vocab"), vocabulary);
    if (reading->is_version_2)
        hr_version_2_rewrite(reading, root, vocabulary);

    hr_normalizer_read(reading, begin_part(reading, root, "normalizer"), &tokenizer->normalizer);
    hr_frame_read(reading, begin_part(reading, root, "post_processor"), &tokenizer->frame);
    const json_t *added = begin_part(reading, root, "added_tokens");
    if (added)
        added = hr_read_array(reading, root, "added_tokens");
    if (reading->status != HR_OK)
        return;
    hr_added_tokens_read(reading, added, vocabulary, &tokenizer->normalizer, &tokenizer->added);
    hr_pre_tokenizer_read(reading, begin_part(reading, root, "pre_tokenizer"),
                          &tokenizer->pre_tokenizer);
    if (!reading->is_version_2)
        check_first_piece(reading, tokenizer);
    tokenizer->step_count = tokenizer->pre_tokenizer.step_count;

    begin_part(reading, root, "model");
    if (hr_is_named(type, "BPE"))
        read_bpe(reading, model, vocabulary, tokenizer);
    else
        hr_wordpiece_read(reading, model, vocabulary, &tokenizer->wordpiece);
}

static uint32_t largest_id(const struct hr_tokenizer *tokenizer, uint64_t largest)
{
    for (uint32_t i = 0; i < tokenizer->added.count; i++)
        largest = hr_max(largest, tokenizer->added.tokens[i].id);
    for (uint32_t i = 0; i < tokenizer->frame.count; i++)
        largest = hr_max(largest, tokenizer->frame.ids[i]);
    return (uint32_t)largest;
}

enum hr_status hr_tokenizer_load(struct hr_bytes json, struct hr_tokenizer **tokenizer,
                                 struct hr_error *error)
{
    *tokenizer = NULL;
    json_t *root;
    struct hr_reading reading = {.status = hr_document_parse(json, &root, error), .error = error};
    if (reading.status != HR_OK)
        return reading.status;
    struct hr_tokenizer *loaded = calloc(1, sizeof *loaded);
    if (!loaded) {
        json_decref(root);
        return hr_fail_no_memory(error);
    }

    atomic_init(&loaded->references, 1);
    hr_traits_prepare();
    struct hr_vocabulary vocabulary = {0};
    read_parts(&reading, root, &vocabulary, loaded);
    loaded->id_max = largest_id(loaded, vocabulary.id_max);
    loaded->fingerprint = reading.fingerprint;
    hr_vocabulary_destroy(&vocabulary);
    json_decref(root);
    if (reading.status == HR_OK)
        *tokenizer = loaded;
    else
        hr_tokenizer_release(loaded);
    return reading.status;
}

struct hr_tokenizer *hr_tokenizer_retain(struct hr_tokenizer *tokenizer)
{
    hr_retain(&tokenizer->references);
    return tokenizer;
}

void hr_tokenizer_release(struct hr_tokenizer *tokenizer)
{
    if (!tokenizer || !hr_drop(&tokenizer->references))
        return;
    hr_added_tokens_destroy(&tokenizer->added);
    hr_normalizer_destroy(&tokenizer->normalizer);
    hr_pre_tokenizer_destroy(&tokenizer->pre_tokenizer);
    hr_bpe_model_destroy(&tokenizer->bpe_model);
    hr_wordpiece_destroy(&tokenizer->wordpiece);
    free(tokenizer);
}

uint64_t hr_tokenizer_fingerprint(const struct hr_tokenizer *tokenizer)
{
    return tokenizer->fingerprint;
}

uint32_t hr_tokenizer_id_max(const struct hr_tokenizer *tokenizer)
{
    return tokenizer->id_max;
}

uint32_t hr_tokenizer_frame_size(const struct hr_tokenizer *tokenizer)
{
    return tokenizer->frame.count;
}
