/* Turns each pre-tokenizer of a file into the few kinds of steps that pre_tokenizer.c runs. */
#include "base/numbers.h"
#include "ops/text/pre_tokenizer.h"
#include "ops/text/unicode.h"

/* NULL if there are too many. */
static struct hr_pre_tokenizer_step *add_step(struct hr_reading *reading,
                                              struct hr_pre_tokenizer *pre_tokenizer,
                                              struct hr_pre_tokenizer_step step)
{
    if (pre_tokenizer->step_count == HR_STEPS_MAX) {
        hr_reading_fail(reading, HR_UNSUPPORTED, "it has more than %d steps", HR_STEPS_MAX);
        return NULL;
    }
    /* With the other behaviors, tokenizers 1.x still goes by the old list of punctuation. */
    bool cuts_each = step.behavior == HR_SPLIT_REMOVED || step.behavior == HR_SPLIT_ISOLATED;
    if (reading->is_version_2 && (step.pattern.traits == HR_TRAIT_NUMERIC ||
                                  (step.pattern.traits == HR_TRAIT_PUNCTUATION && cuts_each)))
        step.pattern.traits |= HR_NEWER_UNICODE;
    const uint64_t facts[] = {step.kind,           step.behavior,       step.inverts,
                              step.prepend_scheme, step.pattern.traits, step.pattern.matches_words};
    for (size_t i = 0; i < HR_COUNT_OF(facts); i++)
        hr_reading_note(reading, facts[i]);
    pre_tokenizer->steps[pre_tokenizer->step_count] = step;
    return &pre_tokenizer->steps[pre_tokenizer->step_count++];
}

/* With no traits, the caller sets the pattern. */
static struct hr_pre_tokenizer_step split_at(unsigned traits, enum hr_split_behavior behavior)
{
    return (struct hr_pre_tokenizer_step){
        .kind = HR_PRE_SPLIT, .pattern.traits = traits, .behavior = behavior};
}

/* The index of the member's value among names, which end with NULL. */
static unsigned read_choice(struct hr_reading *reading, const json_t *json, const char *key,
                            const char *const *names)
{
    const char *name = hr_read_name(reading, json, key);
    for (unsigned i = 0; names[i]; i++)
        if (hr_is_named(name, names[i]))
            return i;
    hr_reading_fail(reading, HR_INVALID, "\"%s\" cannot be \"%.80s\"", key, name);
    return 0;
}

static enum hr_split_behavior read_behavior(struct hr_reading *reading, const json_t *json)
{
    static const char *const names[] = {"Removed",        "Isolated",   "MergedWithPrevious",
                                        "MergedWithNext", "Contiguous", NULL};
    return read_choice(reading, json, "behavior", names);
}

static void read_split(struct hr_reading *reading, const json_t *json,
                       struct hr_pre_tokenizer *pre_tokenizer)
{
    struct hr_pre_tokenizer_step split = split_at(0, read_behavior(reading, json));
    split.inverts = hr_read_flag(reading, json, "invert");
    struct hr_pre_tokenizer_step *step = add_step(reading, pre_tokenizer, split);
    if (step)
        hr_pattern_read(reading, json, &step->pattern);
}

static void read_byte_level(struct hr_reading *reading, const json_t *json,
                            struct hr_pre_tokenizer *pre_tokenizer)
{
    static const struct hr_bytes gpt2 = {(const uint8_t *)HR_GPT2_PATTERN,
                                         sizeof HR_GPT2_PATTERN - 1};
    if (hr_read_flag(reading, json, "add_prefix_space"))
        add_step(reading, pre_tokenizer,
                 (struct hr_pre_tokenizer_step){.kind = HR_PRE_PREFIX_SPACE});
    if (hr_read_flag_or(reading, json, "use_regex", true)) {
        struct hr_pre_tokenizer_step *step =
            add_step(reading, pre_tokenizer, split_at(0, HR_SPLIT_ISOLATED));
        if (step)
            hr_pattern_of_regex(reading, gpt2, &step->pattern);
    }
    add_step(reading, pre_tokenizer, (struct hr_pre_tokenizer_step){.kind = HR_PRE_SPELL_BYTES});
}

static void read_metaspace(struct hr_reading *reading, const json_t *json,
                           struct hr_pre_tokenizer *pre_tokenizer)
{
    static const char *const schemes[] = {"never", "first", "always", NULL};
    struct hr_pre_tokenizer_step metaspace = {.kind = HR_PRE_METASPACE,
                                              .prepend_scheme = HR_PREPEND_ALWAYS};
    if (hr_optional_member(json, "prepend_scheme"))
        metaspace.prepend_scheme = read_choice(reading, json, "prepend_scheme", schemes);
    if (!hr_read_flag_or(reading, json, "add_prefix_space", true) &&
        metaspace.prepend_scheme != HR_PREPEND_NEVER)
        hr_reading_fail(reading, HR_INVALID,
                        "Metaspace with \"add_prefix_space\": false needs \"prepend_scheme\": "
                        "\"never\"");

    struct hr_bytes replacement = hr_read_text(reading, json, "replacement");
    if (!replacement.size ||
        hr_previous_character(replacement.data + replacement.size) != replacement.data)
        hr_reading_fail(reading, HR_INVALID, "Metaspace's \"replacement\" must be one character");

    struct hr_pre_tokenizer_step *step = add_step(reading, pre_tokenizer, metaspace);
    if (step)
        hr_pattern_of_literal(reading, replacement, &step->pattern);
    if (!hr_read_flag_or(reading, json, "split", true))
        return;
    step = add_step(reading, pre_tokenizer, split_at(0, HR_SPLIT_MERGED_WITH_NEXT));
    if (step)
        hr_pattern_of_literal(reading, replacement, &step->pattern);
}

void hr_pre_tokenizer_read(struct hr_reading *reading, const json_t *json,
                           struct hr_pre_tokenizer *pre_tokenizer)
{
    if (!json || reading->status != HR_OK)
        return;
    const char *type = hr_read_name(reading, json, "type");
    if (hr_is_named(type, "Sequence")) {
        const json_t *parts = hr_read_array(reading, json, "pretokenizers");
        for (size_t i = 0; i < json_array_size(parts); i++)
            hr_pre_tokenizer_read(reading, json_array_get(parts, i), pre_tokenizer);
    } else if (hr_is_named(type, "ByteLevel")) {
        read_byte_level(reading, json, pre_tokenizer);
    } else if (hr_is_named(type, "PrefixSpace") && reading->is_version_2) {
        add_step(reading, pre_tokenizer,
                 (struct hr_pre_tokenizer_step){.kind = HR_PRE_PREFIX_SPACE});
    } else if (hr_is_named(type, "Split")) {
        read_split(reading, json, pre_tokenizer);
    } else if (hr_is_named(type, "Metaspace")) {
        read_metaspace(reading, json, pre_tokenizer);
    } else if (hr_is_named(type, "Digits")) {
        bool isolates = hr_read_flag(reading, json, "individual_digits");
        add_step(reading, pre_tokenizer,
                 split_at(HR_TRAIT_NUMERIC, isolates ? HR_SPLIT_ISOLATED : HR_SPLIT_CONTIGUOUS));
    } else if (hr_is_named(type, "Punctuation")) {
        enum hr_split_behavior behavior =
            hr_optional_member(json, "behavior") ? read_behavior(reading, json) : HR_SPLIT_ISOLATED;
        add_step(reading, pre_tokenizer, split_at(HR_TRAIT_PUNCTUATION, behavior));
    } else if (hr_is_named(type, "WhitespaceSplit")) {
        add_step(reading, pre_tokenizer, split_at(HR_TRAIT_SPACE, HR_SPLIT_REMOVED));
    } else if (hr_is_named(type, "BertPreTokenizer")) {
        add_step(reading, pre_tokenizer, split_at(HR_TRAIT_SPACE, HR_SPLIT_REMOVED));
        add_step(reading, pre_tokenizer, split_at(HR_TRAIT_PUNCTUATION, HR_SPLIT_ISOLATED));
    } else if (hr_is_named(type, "Whitespace")) {
        struct hr_pre_tokenizer_step words = split_at(0, HR_SPLIT_REMOVED);
        words.inverts = words.pattern.matches_words = true;
        add_step(reading, pre_tokenizer, words);
    } else {
        hr_reading_refuse(reading, type,
                          "ByteLevel, Split, Metaspace, Digits, Punctuation, Whitespace, "
                          "WhitespaceSplit, BertPreTokenizer and Sequence");
    }
}

void hr_pre_tokenizer_destroy(struct hr_pre_tokenizer *pre_tokenizer)
{
    for (size_t i = 0; i < pre_tokenizer->step_count; i++)
        hr_pattern_destroy(&pre_tokenizer->steps[i].pattern);
}
