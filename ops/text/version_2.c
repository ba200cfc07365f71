/*
 * Most of version 2.0 is version 1.0 spelled in another way. The few steps that also behave
 * differently look at reading->is_version_2.
 */
#include "ops/text/version_2.h"

#include "ops/text/pre_tokenizer.h"
#include "ops/text/split/known.h"
#include "ops/text/unicode.h"

/* DeepSeek V3's three patterns. The last takes further characters that count as punctuation. */
#define DEEPSEEK_DIGITS "\\p{N}{1,3}"
#define DEEPSEEK_CJK "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"
#define DEEPSEEK_WORDS(signs)                                                                      \
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|"                                       \
    "[^\r\n\\p{L}\\p{P}\\p{S}" signs "]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}" signs "]+[\r\n]*|"        \
    "\\s*[\r\n]+|\\s+(?!\\S)|\\s+"

/* names ends with NULL. */
static bool is_among(struct hr_bytes text, const char *const *names)
{
    for (; *names; names++)
        if (strlen(*names) == text.size && memcmp(*names, text.data, text.size) == 0)
            return true;
    return false;
}

/* value is handed over, and is NULL if there was no memory for it. */
static void set(struct hr_reading *reading, json_t *object, const char *key, json_t *value)
{
    hr_reading_has_memory(reading, json_object_set_new(object, key, value) == 0);
}

static void set_if_absent(struct hr_reading *reading, json_t *object, const char *key,
                          json_t *value)
{
    if (hr_optional_member(object, key))
        json_decref(value);
    else
        set(reading, object, key, value);
}

static void append(struct hr_reading *reading, json_t *array, json_t *value)
{
    hr_reading_has_memory(reading, json_array_append_new(array, value) == 0);
}

static void check_members(struct hr_reading *reading, json_t *root)
{
    static const char *const names[] = {"version",          "truncation",    "padding",
                                        "role_to_token",    "added_tokens",  "normalizer",
                                        "piece_normalizer", "pre_tokenizer", "post_processor",
                                        "decoder",          "model",         NULL};
    for (void *at = json_object_iter(root); at; at = json_object_iter_next(root, at)) {
        const char *key = json_object_iter_key(at);
        if (!is_among((struct hr_bytes){(const uint8_t *)key, strlen(key)}, names))
            hr_reading_fail(reading, HR_UNSUPPORTED, "the member \"%.80s\" is not implemented",
                            key);
    }
}

static void check_added_tokens(struct hr_reading *reading, const json_t *tokens)
{
    for (size_t i = 0; i < json_array_size(tokens); i++)
        if (json_is_true(json_object_get(json_array_get(tokens, i), "single_word")))
            hr_reading_fail(reading, HR_UNSUPPORTED,
                            "single_word is not implemented for version 2.0");
}

/* tokenizers 1.x has another regex engine. Only these patterns are known to match alike in it. */
static void rewrite_regex(struct hr_reading *reading, json_t *pattern)
{
    static const char *const simple[] = {DEEPSEEK_DIGITS, DEEPSEEK_CJK, "[0-9]", "[0-9][0-9][0-9]",
                                         "\\s+",          " {2,}",      NULL};
    static const char *const syntaxes[] = {"oniguruma", "fancy_regex", NULL};
    const json_t *regex = hr_read_object(reading, pattern, "Regex");
    struct hr_bytes text = hr_read_text(reading, regex, "pattern");
    struct hr_bytes syntax = hr_read_text(reading, regex, "syntax");
    if (!is_among(syntax, syntaxes))
        hr_reading_fail(reading, HR_UNSUPPORTED, "the syntax \"%.*s\" is not implemented",
                        HR_SHOWN(syntax));
    if (!hr_known_pattern_find(text) && !is_among(text, simple))
        hr_reading_fail(reading, HR_UNSUPPORTED,
                        "the pattern \"%.*s\" is not implemented for version 2.0", HR_SHOWN(text));
    if (reading->status == HR_OK)
        set(reading, pattern, "Regex", json_incref(json_object_get(regex, "pattern")));
}

/* A normalizer or a pre-tokenizer, or NULL. A Sequence has its steps under the key children. */
static void rewrite_step(struct hr_reading *reading, json_t *step, const char *children)
{
    if (!step)
        return;
    const char *type = hr_read_name(reading, step, "type");
    if (hr_is_named(type, "Sequence")) {
        const json_t *parts = hr_read_array(reading, step, children);
        for (size_t i = 0; i < json_array_size(parts); i++)
            rewrite_step(reading, json_array_get(parts, i), children);
    } else if (hr_is_named(type, "Split")) {
        set_if_absent(reading, step, "behavior", json_string("Isolated"));
        set_if_absent(reading, step, "invert", json_false());
    } else if (hr_is_named(type, "Digits")) {
        set_if_absent(reading, step, "individual_digits", json_false());
    } else if (hr_is_named(type, "ByteLevel") || hr_is_named(type, "Metaspace") ||
               hr_is_named(type, "PrefixSpace")) {
        hr_reading_fail(reading, HR_UNSUPPORTED, "%s is not implemented here for version 2.0",
                        type);
    }
    json_t *pattern = json_object_get(step, "pattern");
    if (json_object_get(pattern, "Regex"))
        rewrite_regex(reading, pattern);
}

static bool isolates(const json_t *step, const char *regex)
{
    const json_t *text = json_object_get(json_object_get(step, "pattern"), "Regex");
    const json_t *behavior = json_object_get(step, "behavior");
    return is_among(hr_bytes_of_json(text), (const char *[]){regex, NULL}) &&
           is_among(hr_bytes_of_json(behavior), (const char *[]){"Isolated", NULL}) &&
           json_is_false(json_object_get(step, "invert"));
}

/*
 * tokenizers 1.x runs DeepSeek's three steps as one. It then takes the unassigned codes among the
 * kana for punctuation, and leaves out any later step.
 */
static void rewrite_deepseek(struct hr_reading *reading, const json_t *steps)
{
    const json_t *words = json_array_get(steps, 2);
    if (!isolates(json_array_get(steps, 0), DEEPSEEK_DIGITS) ||
        !isolates(json_array_get(steps, 1), DEEPSEEK_CJK) || !isolates(words, DEEPSEEK_WORDS("")))
        return;
    if (json_array_size(steps) > 3)
        hr_reading_fail(reading, HR_UNSUPPORTED,
                        "a step after those of DeepSeek is not implemented for version 2.0");
    set(reading, json_object_get(words, "pattern"), "Regex",
        json_string(DEEPSEEK_WORDS("\u3040\u3097\u3098")));
}

/* Makes a pre-tokenizer of it. */
static void rewrite_piece_normalizer(struct hr_reading *reading, json_t *step)
{
    const char *type = hr_read_name(reading, step, "type");
    if (hr_is_named(type, "Metaspace")) {
        const char *spaces = hr_read_name(reading, step, "whitespace_match");
        if (!hr_is_named(spaces, "only_space"))
            hr_reading_refuse(reading, spaces, "only_space");
        set(reading, step, "prepend_scheme", json_string(hr_read_name(reading, step, "prepend")));
        set(reading, step, "split", json_false());
    } else if (!hr_is_named(type, "PrefixSpace")) {
        hr_reading_refuse(reading, type, "Metaspace and PrefixSpace");
    }
}

/*
 * tokenizers 1.x takes a character outside the alphabet of bytes for its own bytes, so that it may
 * find such a token in a text. It does so for a single byte, or if it looks up whole words.
 */
static void check_alphabet(struct hr_reading *reading, const struct hr_vocabulary *vocabulary,
                           bool looks_up_words)
{
    bool is_in_alphabet[0x200] = {0};
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
        is_in_alphabet[hr_byte_level_code((uint8_t)byte)] = true;
    for (uint32_t i = 0; reading->status == HR_OK && i < vocabulary->count; i++) {
        struct hr_bytes text = vocabulary->tokens[i].text;
        if (text.size > 1 && !looks_up_words)
            continue;
        for (const uint8_t *at = text.data; at < text.data + text.size;) {
            uint32_t code = hr_read_code(&at);
            if (code >= sizeof is_in_alphabet || !is_in_alphabet[code])
                hr_reading_fail(reading, HR_UNSUPPORTED,
                                "byte_level is not implemented with the token \"%.*s\", which is "
                                "not spelled in bytes",
                                HR_SHOWN(text));
        }
    }
}

/* Returns whether the model reads bytes. */
static bool rewrite_model(struct hr_reading *reading, json_t *model,
                          const struct hr_vocabulary *vocabulary)
{
    if (hr_is_named(hr_read_name(reading, model, "type"), "WordPiece")) {
        if (json_is_null(json_object_get(model, "max_input_chars_per_word")))
            set(reading, model, "max_input_chars_per_word", json_integer(INT64_MAX));
        return false;
    }
    if (!hr_vocabulary_has_distinct_ids(reading, vocabulary))
        hr_reading_fail(reading, HR_UNSUPPORTED,
                        "ids that repeat, or exceed %d, are not implemented for version 2.0",
                        HR_BPE_ID_MAX);
    if (!hr_read_flag(reading, model, "byte_level"))
        return false;
    set(reading, model, "byte_fallback", json_false());
    check_alphabet(reading, vocabulary,
                   hr_read_flag_or(reading, model, "ignore_merges", false) ||
                       hr_read_text_or_empty(reading, model, "continuing_subword_prefix").size ||
                       hr_read_text_or_empty(reading, model, "end_of_word_suffix").size);
    return true;
}

static json_t *part(struct hr_reading *reading, const json_t *root, const char *name)
{
    reading->part = name;
    return hr_optional_member(root, name);
}

void hr_version_2_rewrite(struct hr_reading *reading, json_t *root,
                          const struct hr_vocabulary *vocabulary)
{
    if (reading->status != HR_OK)
        return;
    bool is_byte_level = rewrite_model(reading, part(reading, root, "model"), vocabulary);
    reading->part = "version";
    check_members(reading, root);
    check_added_tokens(reading, part(reading, root, "added_tokens"));
    rewrite_step(reading, part(reading, root, "normalizer"), "normalizers");

    /* In version 1.0, the pre-tokenizer also does what comes just before and after it. */
    json_t *steps = json_array(), *first = part(reading, root, "piece_normalizer");
    if (first) {
        rewrite_piece_normalizer(reading, first);
        append(reading, steps, json_incref(first));
    }
    json_t *splitting = part(reading, root, "pre_tokenizer");
    rewrite_step(reading, splitting, "pretokenizers");
    rewrite_deepseek(reading, json_object_get(splitting, "pretokenizers"));
    if (splitting)
        append(reading, steps, json_incref(splitting));
    if (is_byte_level)
        append(reading, steps,
               json_pack("{sssbsb}", "type", "ByteLevel", "add_prefix_space", 0, "use_regex", 0));
    set(reading, root, "pre_tokenizer",
        json_pack("{sssO}", "type", "Sequence", "pretokenizers", steps));
    json_decref(steps);
}
