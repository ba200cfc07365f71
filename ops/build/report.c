/* Saying what is wrong with the rows that the passes marked. */
#include "base/text.h"
#include "ops/build/build.h"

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
    if (hr_spec_has_key(*unseen, key))
        *unseen = NULL;
    return *unseen != NULL;
}

/* For a feature that the open record lacks: add the nearest key that it has, and then all keys. */
static void append_keys(const struct hr_finder *finder, const struct hr_spec *spec,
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
    struct nearest_key nearest = {.suggestion.typed = (const char *)spec->key.data};
    source->list_keys(finder->lookup.record, consider_key, &nearest);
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

/* Do with one feature what the passes do, but write nothing. False as soon as a step fails. */
static bool check_feature(struct build *build, size_t index, size_t row, struct hr_error *error)
{
    struct hr_builder *builder = build->builder;
    const struct hr_spec *spec = builder->features[index].spec;
    struct hr_field field;
    struct hr_cell cell;
    if (!get_field(build, index, row, &field, &build->scratch))
        return false;
    cell.field = field;
    if (hr_cell_measure(&builder->item_scratch, spec, &cell, error) &&
        (spec->value_decoder
             ? hr_decode_value(build, index, row, &cell, NULL, error)
             : hr_cell_write(&builder->item_scratch, spec, &cell, &(struct hr_sink){0}, error)))
        return true;
    if (field.form == HR_FIELD_ABSENT)
        append_keys(&builder->finder, spec, error);
    return false;
}

/* Word the first thing that is wrong with a bad row. */
static void diagnose(struct build *build, size_t row, struct hr_error *error)
{
    struct hr_finder *finder = &build->builder->finder;
    struct hr_record record =
        build->decoded ? hr_decoded_record(&build->decoded[row]) : build->records[row];
    if (!hr_finder_open(finder, record)) {
        finder->source->explain_failure(record, error);
        return;
    }
    hr_error_set(error, HR_MISMATCH, "the record does not fit the features");
    for (size_t i = 0; i < build->builder->feature_count; i++) {
        if (!check_feature(build, i, row, error))
            return;
    }
    const struct feature *misfit = misfit_of(build, row, error);
    if (misfit && cell_at(build, misfit, row)->field.form == HR_FIELD_ABSENT)
        append_keys(finder, misfit->spec, error);
}

enum hr_status hr_report_bad_rows(struct build *build)
{
    const struct hr_build_hooks *hooks = build->hooks;
    const struct hr_arena before = build->scratch;
    for (size_t row = 0; row < build->rows; row++) {
        if (build->states[row] != ROW_BAD)
            continue;
        struct hr_error cause;
        diagnose(build, row, &cause);
        if (build->halt != HR_OK)
            return build->halt;
        hr_arena_rewind(&build->scratch, &before);
        const struct hr_field_source *source = hr_field_source_of(build->records[row].kind);
        if (source->append_name)
            source->append_name(build->records[row], &cause);
        if (!hooks || !hooks->bad_row || !hooks->bad_row(hooks->context, row, &cause))
            return hr_error_copy(build->error, &cause);
    }
    return HR_OK;
}
