#include "ops/fields/missing.h"

#include "base/error.h"
#include "base/text.h"

enum { LISTED_KEYS_MAX = 48, SHOWN_KEY_BYTES = 100 };

struct nearest_key {
    struct hr_suggestion suggestion;
    char text[SHOWN_KEY_BYTES]; /* A copy of the best so far, since keys do not outlast a visit. */
};

static bool consider_key(void *context, struct hr_bytes key, bool is_list)
{
    (void)is_list;
    struct nearest_key *nearest = context;
    struct hr_suggestion *suggestion = &nearest->suggestion;
    struct hr_suggestion before = *suggestion;
    hr_suggestion_consider(suggestion, (const char *)key.data, key.size);
    if (suggestion->best != before.best || suggestion->distance != before.distance)
        hr_escape(nearest->text, sizeof nearest->text, key.data, key.size);
    return true;
}

struct key_list {
    struct hr_error *error;
    size_t count;
};

static bool append_key(void *context, struct hr_bytes key, bool is_list)
{
    struct key_list *list = context;
    if (list->count++ >= LISTED_KEYS_MAX)
        return true;
    char text[SHOWN_KEY_BYTES];
    hr_escape(text, sizeof text, key.data, key.size);
    hr_error_append(list->error, "%s \"%s\"%s", list->count > 1 ? "," : "", text,
                    is_list ? " (a list)" : "");
    return true;
}

/* Clears the spec that context points to, and stops, once it meets that key. */
static bool look_for_key(void *context, struct hr_bytes key, bool is_list)
{
    (void)is_list;
    const struct hr_spec **unseen = context;
    if (hr_spec_may_read(*unseen, key))
        *unseen = NULL;
    return *unseen != NULL;
}

void hr_append_stored_keys(const struct hr_finder *finder, const struct hr_spec *spec,
                           struct hr_error *error)
{
    const struct hr_field_source *source = finder->source;
    const struct hr_spec *unseen = spec;
    source->list_keys(finder->lookup.record, look_for_key, (void *)&unseen);
    if (!unseen) {
        hr_error_append(error, "; the record has that key, but its value is null or empty. Add "
                               "default=V to fill such rows, and present=COLUMN to mark them");
        return;
    }
    struct nearest_key nearest = {0};
    for (size_t i = 0; i <= spec->alternative_count && !nearest.suggestion.best; i++) {
        nearest.suggestion =
            (struct hr_suggestion){.typed = (const char *)hr_spec_key_at(spec, i).data};
        source->list_keys(finder->lookup.record, consider_key, &nearest);
    }
    if (nearest.suggestion.best)
        hr_error_append(error, " (did you mean \"%s\"?)", nearest.text);
    hr_error_append(error, "; the record has");
    struct key_list list = {.error = error};
    source->list_keys(finder->lookup.record, append_key, &list);
    if (!list.count)
        hr_error_append(error, " no features");
    if (list.count > LISTED_KEYS_MAX)
        hr_error_append(error, " and %zu more", list.count - LISTED_KEYS_MAX);
    if (source->only_key_advice)
        hr_error_append(error, "%s", source->only_key_advice);
}
