#include "engine/source/key_check.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/text.h"
#include "engine/source/warnings.h"
#include "ops/survey/key_census.h"

/* Sparse data can have hundreds of rare keys. Those after so many share one warning. */
enum { OWN_WARNINGS_MAX = 8 };

static const char *key_of(const struct hr_spec *spec)
{
    return (const char *)spec->key.data;
}

/* Whether no record had the feature's key, and no batch would show it. */
static bool is_hidden(const struct hr_key_census *census, size_t feature)
{
    return census->records && !census->is_stored[feature] &&
           hr_spec_hides_absence(&census->specs[feature]);
}

/* In a mix, a default is how one source stands in for a key that another has. */
static bool fills_in_for_mix(const struct hr_sources *sources, size_t feature)
{
    bool is_stored = false;
    for (size_t i = 0; i < sources->count; i++)
        is_stored |= sources->items[i].census->is_stored[feature];
    return is_stored && sources->items->census->specs[feature].fallback.items;
}

static bool is_any_key_read(const struct hr_key_census *census)
{
    for (size_t i = 0; i < census->spec_count; i++) {
        if (census->is_stored[i])
            return true;
    }
    return false;
}

static const char *nearest_to(const struct hr_key_census *census, struct hr_bytes key,
                              void (*consider)(struct hr_suggestion *, const char *, size_t))
{
    struct hr_suggestion suggestion = {.typed = (const char *)key.data};
    for (size_t i = 0; i < census->unasked_count; i++)
        consider(&suggestion, census->unasked[i], strlen(census->unasked[i]));
    return suggestion.best;
}

static const char *nearest_key(const struct hr_key_census *census, const struct hr_spec *spec,
                               void (*consider)(struct hr_suggestion *, const char *, size_t))
{
    const char *best = NULL;
    for (size_t k = 0; !best && k <= spec->alternative_count; k++)
        best = nearest_to(census, hr_spec_key_at(spec, k), consider);
    return best;
}

static const char *stand_in(const struct hr_spec *spec)
{
    return spec->fallback.items ? "its default" : "empty";
}

static void describe_absence(const struct hr_key_census *census, const struct hr_spec *spec,
                             struct hr_error *error)
{
    hr_error_set(error, HR_MISMATCH,
                 "none of the first %" PRIu64 " records has \"%s\", so '%s' is %s in their rows; ",
                 census->records, key_of(spec), spec->text, stand_in(spec));
}

static void describe_impossible_key(const struct hr_key_census *census, const struct hr_spec *spec,
                                    struct hr_error *error)
{
    hr_error_set(error, HR_MISMATCH, "feature \"%s\" is missing, so '%s' would be %s in every row",
                 key_of(spec), spec->text, stand_in(spec));
    hr_error_append(error, "%s", census->only_key_advice);
    if (census->source->holds_tokens && !is_any_key_read(census))
        hr_error_append(error, "; set token_feature=%s to read the tokens", key_of(spec));
    hr_error_append(error, ". ");
}

/* from= names a stored key, and so cannot reach the ids that another feature makes of text. */
static enum hr_status refuse_made_keys(const struct hr_key_census *census, struct hr_error *error)
{
    const struct hr_spec *end = census->specs + census->spec_count;
    for (const struct hr_spec *spec = census->specs; spec < end; spec++) {
        for (const struct hr_spec *maker = census->specs; maker < end; maker++) {
            const char *column = maker->names[HR_COLUMN_VALUES];
            if (maker->tokenizing && !spec->tokenizing && column &&
                is_hidden(census, spec->number) && strcmp(column, key_of(spec)) == 0)
                return hr_fail(
                    error, HR_MISMATCH,
                    "'%s' reads a stored key, but \"%s\" is a column that is made from "
                    "text; write from=%s,tokenize there too, and it is tokenized only once",
                    spec->text, column, key_of(maker));
        }
    }
    return HR_OK;
}

static enum hr_status refuse_wrong_keys(const struct hr_sources *sources,
                                        const struct hr_source *source, struct hr_error *error)
{
    const struct hr_key_census *census = source->census;
    for (size_t i = 0; i < census->spec_count; i++) {
        if (!is_hidden(census, i))
            continue;
        const struct hr_spec *spec = &census->specs[i];
        if (census->only_key_advice) {
            if (fills_in_for_mix(sources, i) && is_any_key_read(census))
                continue;
            describe_impossible_key(census, spec, error);
        } else {
            const char *meant = nearest_key(census, spec, hr_misspelling_consider);
            if (!meant)
                continue;
            describe_absence(census, spec, error);
            hr_error_append(error, "did you mean \"%s\"? ", meant);
        }
        hr_error_append(error, "If the key is meant to be absent, add present=COLUMN");
        hr_error_locate(error, source->shards.items->path, -1, -1);
        return HR_MISMATCH;
    }
    return HR_OK;
}

/* Where one alternative is stored, another may be the mistyped key of the records that have none.
 */
static enum hr_status refuse_wrong_alternatives(const struct hr_source *source,
                                                struct hr_error *error)
{
    const struct hr_key_census *census = source->census;
    for (size_t i = 0; i < census->spec_count; i++) {
        const struct hr_spec *spec = &census->specs[i];
        for (size_t k = 0; census->is_lacked[i] && k < spec->alternative_count; k++) {
            struct hr_bytes key = spec->alternatives[k];
            const char *meant = nearest_to(census, key, hr_misspelling_consider);
            if (!meant || hr_key_census_has(census, key))
                continue;
            hr_error_set(error, HR_MISMATCH,
                         "none of the first %" PRIu64 " records has \"%s\", and '%s' is %s in some "
                         "of their rows; did you mean \"%s\"? If the keys are meant to be absent, "
                         "add present=COLUMN",
                         census->records, (const char *)key.data, spec->text, stand_in(spec),
                         meant);
            hr_error_locate(error, source->shards.items->path, -1, -1);
            return HR_MISMATCH;
        }
    }
    return HR_OK;
}

/* Whether a record without the feature's key is a bad record. */
static bool needs_key(const struct hr_schema *schema, const struct hr_spec *spec)
{
    bool packs = hr_schema_packing(schema)->length > 0;
    return !spec->origin && !hr_spec_expects_absence(spec) &&
           (packs || !hr_spec_may_be_absent(spec));
}

/* A lone source shows this in its first batch. In a mix, its first record may come much later. */
static enum hr_status refuse_missing_keys(const struct hr_source *source, struct hr_error *error)
{
    const struct hr_key_census *census = source->census;
    if (!census->records || !(source->settings->damage_is_fatal || census->only_key_advice))
        return HR_OK;
    for (size_t i = 0; i < census->spec_count; i++) {
        const struct hr_spec *spec = &census->specs[i];
        if (census->is_stored[i] || !needs_key(source->warnings->schema, spec))
            continue;
        hr_error_set(error, HR_MISMATCH,
                     "none of the first %" PRIu64 " records has \"%s\", and '%s' has no default",
                     census->records, key_of(spec), spec->text);
        const char *meant = nearest_key(census, spec, hr_suggestion_consider);
        if (census->only_key_advice)
            hr_error_append(error, "%s", census->only_key_advice);
        else if (meant)
            hr_error_append(error, " (did you mean \"%s\"?)", meant);
        hr_error_append(error, ". If only other sources have the key, add default=V");
        hr_error_locate(error, source->shards.items->path, -1, -1);
        return HR_MISMATCH;
    }
    return HR_OK;
}

static void warn_of_key(const struct hr_source *source, const struct hr_spec *spec)
{
    struct hr_error warning;
    describe_absence(source->census, spec, &warning);
    const char *meant = nearest_key(source->census, spec, hr_suggestion_consider);
    if (meant)
        hr_error_append(&warning, "did you mean \"%s\"? ", meant);
    else
        hr_error_append(&warning, "`headrace inspect` lists the keys. ");
    hr_error_append(&warning, "If the key is just rare, add present=COLUMN");
    hr_warn(source->warnings, source->shards.items, &warning);
}

static void warn_of_rare_keys(const struct hr_sources *sources, const struct hr_source *source)
{
    const struct hr_key_census *census = source->census;
    struct hr_error rest;
    hr_error_set(&rest, HR_MISMATCH, "the first %" PRIu64 " records also lack", census->records);
    size_t count = 0;
    for (size_t i = 0; i < census->spec_count; i++) {
        if (!is_hidden(census, i) || fills_in_for_mix(sources, i))
            continue;
        if (++count <= OWN_WARNINGS_MAX)
            warn_of_key(source, &census->specs[i]);
        else
            hr_error_append(&rest, "%s \"%s\"", count > OWN_WARNINGS_MAX + 1 ? "," : "",
                            key_of(&census->specs[i]));
    }
    if (count > OWN_WARNINGS_MAX)
        hr_warn(source->warnings, source->shards.items, &rest);
}

enum hr_status hr_check_keys(struct hr_sources *sources, struct hr_error *error)
{
    for (size_t i = 0; i < sources->count; i++) {
        const struct hr_source *source = &sources->items[i];
        bool is_left_out = hr_sources_mix(sources) && !sources->settings.weights[i];
        if (!source->census || is_left_out)
            continue;
        if (refuse_made_keys(source->census, error) != HR_OK ||
            refuse_wrong_keys(sources, source, error) != HR_OK ||
            refuse_wrong_alternatives(source, error) != HR_OK)
            return HR_MISMATCH;
        if (hr_sources_mix(sources) && refuse_missing_keys(source, error) != HR_OK)
            return HR_MISMATCH;
        warn_of_rare_keys(sources, source);
    }
    for (size_t i = 0; i < sources->count; i++) {
        hr_key_census_destroy(sources->items[i].census);
        sources->items[i].census = NULL;
    }
    return HR_OK;
}
