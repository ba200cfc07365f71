#include "ops/text/normalizer.h"

#include <stdlib.h>

#include "base/record.h"
#include "ops/text/normal_form.h"
#include "ops/text/sink.h"

/* NULL if there are too many. */
static struct hr_normalizer_step *add_step(struct hr_reading *reading,
                                           struct hr_normalizer *normalizer,
                                           enum hr_normalizer_kind kind, unsigned detail)
{
    if (normalizer->step_count == HR_STEPS_MAX) {
        hr_reading_fail(reading, HR_UNSUPPORTED, "it has more than %d steps", HR_STEPS_MAX);
        return NULL;
    }
    if (reading->is_version_2 && (kind == HR_NORMALIZE_FORM || detail & HR_TRAIT_UPPER))
        detail |= HR_NEWER_UNICODE;
    hr_reading_note(reading, (uint64_t)kind << 32 | detail);
    struct hr_normalizer_step *step = &normalizer->steps[normalizer->step_count++];
    *step = (struct hr_normalizer_step){.kind = kind, .detail = detail};
    return step;
}

static void read_bert(struct hr_reading *reading, const json_t *json,
                      struct hr_normalizer *normalizer)
{
    bool lowers = hr_read_flag(reading, json, "lowercase");
    unsigned before = 0, after = lowers ? HR_TRAIT_UPPER : 0;
    if (hr_read_flag(reading, json, "clean_text"))
        before |= HR_TRAIT_CONTROL | HR_TRAIT_ODD_SPACE;
    if (hr_read_flag(reading, json, "handle_chinese_chars"))
        before |= HR_TRAIT_CHINESE;
    if (before)
        add_step(reading, normalizer, HR_NORMALIZE_CHARACTERS, before);
    if (hr_read_flag_or(reading, json, "strip_accents", lowers)) {
        add_step(reading, normalizer, HR_NORMALIZE_FORM, HR_NFD);
        after |= HR_TRAIT_NONSPACING;
    }
    if (after)
        add_step(reading, normalizer, HR_NORMALIZE_CHARACTERS, after);
}

/* After an empty match at the start, tokenizers loses track of offsets, and repeats text or fails.
 */
static void refuse_empty_matches(struct hr_reading *reading, const struct hr_pattern *pattern)
{
    static const uint8_t slack[HR_RECORD_SLACK_BYTES];
    if (!pattern->regex)
        return;
    struct hr_matcher *matcher = hr_matcher_create(pattern->regex);
    if (!hr_reading_has_memory(reading, matcher))
        return;
    struct hr_search search = hr_search_start(pattern, matcher, (struct hr_bytes){slack, 0});
    if (hr_search_next(&search, NULL) == HR_OK)
        hr_reading_fail(reading, HR_UNSUPPORTED,
                        "Replace with a pattern that matches empty text is not implemented");
    hr_matcher_destroy(matcher);
}

static void read_edit(struct hr_reading *reading, const json_t *json,
                      struct hr_normalizer *normalizer, enum hr_normalizer_kind kind)
{
    struct hr_normalizer_step *step = add_step(reading, normalizer, kind, 0);
    if (!step)
        return;
    if (kind == HR_NORMALIZE_REPLACE)
        hr_pattern_read(reading, json, &step->pattern);
    refuse_empty_matches(reading, &step->pattern);
    const char *key = kind == HR_NORMALIZE_REPLACE ? "content" : "prepend";
    step->content = hr_reading_keep(reading, hr_read_text(reading, json, key));
    hr_reading_note_text(reading, step->content);
}

static const struct {
    const char *type;
    enum hr_normalizer_kind kind;
    unsigned detail;
} plain_steps[] = {
    {"NFC", HR_NORMALIZE_FORM, HR_NFC},
    {"NFD", HR_NORMALIZE_FORM, HR_NFD},
    {"NFKC", HR_NORMALIZE_FORM, HR_NFKC},
    {"NFKD", HR_NORMALIZE_FORM, HR_NFKD},
    {"Lowercase", HR_NORMALIZE_CHARACTERS, HR_TRAIT_UPPER},
    {"StripAccents", HR_NORMALIZE_CHARACTERS, HR_TRAIT_MARK},
};

void hr_normalizer_read(struct hr_reading *reading, const json_t *json,
                        struct hr_normalizer *normalizer)
{
    if (!json || reading->status != HR_OK)
        return;
    const char *type = hr_read_name(reading, json, "type");
    for (size_t i = 0; i < HR_COUNT_OF(plain_steps); i++) {
        if (hr_is_named(type, plain_steps[i].type)) {
            add_step(reading, normalizer, plain_steps[i].kind, plain_steps[i].detail);
            return;
        }
    }
    if (hr_is_named(type, "Sequence")) {
        const json_t *parts = hr_read_array(reading, json, "normalizers");
        for (size_t i = 0; i < json_array_size(parts); i++)
            hr_normalizer_read(reading, json_array_get(parts, i), normalizer);
    } else if (hr_is_named(type, "BertNormalizer")) {
        read_bert(reading, json, normalizer);
    } else if (hr_is_named(type, "Prepend")) {
        read_edit(reading, json, normalizer, HR_NORMALIZE_PREPEND);
    } else if (hr_is_named(type, "Replace")) {
        read_edit(reading, json, normalizer, HR_NORMALIZE_REPLACE);
    } else if (hr_is_named(type, "Strip")) {
        if (hr_read_flag(reading, json, "strip_left"))
            add_step(reading, normalizer, HR_NORMALIZE_STRIP_LEFT, 0);
        if (hr_read_flag(reading, json, "strip_right"))
            add_step(reading, normalizer, HR_NORMALIZE_STRIP_RIGHT, 0);
    } else {
        hr_reading_refuse(reading, type,
                          "NFC, NFD, NFKC, NFKD, Lowercase, StripAccents, Strip, Prepend, Replace, "
                          "BertNormalizer and Sequence");
    }
}

void hr_normalizer_destroy(struct hr_normalizer *normalizer)
{
    for (size_t i = 0; i < normalizer->step_count; i++) {
        hr_pattern_destroy(&normalizer->steps[i].pattern);
        free((void *)normalizer->steps[i].content.data);
    }
}

bool hr_normalizer_keeps_start(const struct hr_normalizer *normalizer)
{
    for (size_t i = 0; i < normalizer->step_count; i++) {
        const struct hr_normalizer_step *step = &normalizer->steps[i];
        bool lowers = step->kind == HR_NORMALIZE_CHARACTERS && step->detail == HR_TRAIT_UPPER;
        if (!lowers && step->kind != HR_NORMALIZE_FORM && step->kind != HR_NORMALIZE_STRIP_RIGHT)
            return false;
    }
    return true;
}

bool hr_normalizer_add_matchers(const struct hr_normalizer *normalizer,
                                struct hr_matchers *matchers)
{
    for (size_t i = 0; i < normalizer->step_count; i++)
        if (!hr_matchers_add(matchers, i, &normalizer->steps[i].pattern))
            return false;
    return true;
}

static void change_character(struct hr_sink *sink, uint32_t code, unsigned traits)
{
    enum { CAPITAL_I_WITH_DOT = 0x130, DOT_ABOVE = 0x307 };
    if (traits & (HR_TRAIT_CONTROL | HR_TRAIT_MARK | HR_TRAIT_NONSPACING))
        return;
    if (traits & HR_TRAIT_ODD_SPACE) {
        hr_sink_put_code(sink, ' ');
    } else if (traits & HR_TRAIT_CHINESE) {
        hr_sink_put_code(sink, ' ');
        hr_sink_put_code(sink, code);
        hr_sink_put_code(sink, ' ');
    } else {
        hr_sink_put_code(sink, hr_lower_case(code));
        if (code == CAPITAL_I_WITH_DOT) /* No other lower case has two characters. */
            hr_sink_put_code(sink, DOT_ABOVE);
    }
}

static bool change_characters(unsigned traits, struct hr_bytes *text,
                              struct hr_workspace *workspace)
{
    const uint8_t *at = text->data, *end = at + text->size, *found = hr_find_trait(at, end, traits);
    if (found == end)
        return true;
    struct hr_sink sink = hr_sink_open(workspace);
    for (; found < end; found = hr_find_trait(at, end, traits)) {
        hr_sink_copy(&sink, at, found);
        at = found;
        uint32_t code = hr_read_code(&at);
        change_character(&sink, code, hr_traits_in(traits, code) & traits);
    }
    hr_sink_copy(&sink, at, end);
    return hr_sink_close(&sink, workspace, text);
}

static enum hr_status replace(const struct hr_normalizer_step *step, struct hr_matcher *matcher,
                              struct hr_bytes *text, struct hr_workspace *workspace,
                              struct hr_error *error)
{
    struct hr_search search = hr_search_start(&step->pattern, matcher, *text);
    enum hr_status status = hr_search_next(&search, error);
    if (status == HR_END)
        return HR_OK;
    struct hr_sink sink = hr_sink_open(workspace);
    if (step->pattern.literal.size == 1) {
        hr_sink_put_replacing(&sink, *text, step->pattern.literal.data[0], step->content);
        return hr_sink_close(&sink, workspace, text) ? HR_OK : HR_LIMIT;
    }
    const uint8_t *at = text->data;
    for (; status == HR_OK; status = hr_search_next(&search, error)) {
        hr_sink_copy(&sink, at, search.start);
        hr_sink_copy(&sink, step->content.data, step->content.data + step->content.size);
        at = search.end;
    }
    if (status != HR_END)
        return status;
    hr_sink_copy(&sink, at, text->data + text->size);
    return hr_sink_close(&sink, workspace, text) ? HR_OK : HR_LIMIT;
}

static enum hr_status apply(const struct hr_normalizer_step *step, struct hr_matcher *matcher,
                            struct hr_bytes *text, struct hr_workspace *workspace,
                            struct hr_error *error)
{
    const uint8_t *start = text->data, *end = start + text->size;
    switch (step->kind) {
    case HR_NORMALIZE_FORM:
        return hr_to_normal_form(step->detail, text, workspace) ? HR_OK : HR_LIMIT;
    case HR_NORMALIZE_CHARACTERS:
        return change_characters(step->detail, text, workspace) ? HR_OK : HR_LIMIT;
    case HR_NORMALIZE_PREPEND:
        return hr_prepend(step->content, text, workspace) ? HR_OK : HR_LIMIT;
    case HR_NORMALIZE_REPLACE:
        return replace(step, matcher, text, workspace, error);
    case HR_NORMALIZE_STRIP_LEFT:
        start = hr_skip_spaces(start, end);
        break;
    case HR_NORMALIZE_STRIP_RIGHT:
        end = hr_skip_spaces_back(start, end);
        break;
    }
    *text = (struct hr_bytes){start, (size_t)(end - start)};
    return HR_OK;
}

enum hr_status hr_normalize(const struct hr_normalizer *normalizer,
                            const struct hr_matchers *matchers, struct hr_bytes *text,
                            struct hr_workspace *workspace, struct hr_error *error)
{
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && text->size && i < normalizer->step_count; i++)
        status = apply(&normalizer->steps[i], matchers->of_step[i], text, workspace, error);
    return status;
}
