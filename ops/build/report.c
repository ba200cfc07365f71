/* Saying what is wrong with the rows that the passes marked. */
#include "base/text.h"
#include "ops/build/build.h"

enum { LISTED_KEYS_MAX = 48 };

/* Goes through the keys of a row: an Example's, its spans', or those that its decoder emitted. */
struct keys {
    struct hr_entries entries;
    const struct hr_emitted *emitted;
    bool has_spans;
    struct hr_spans spans;
};

static bool has_spans(const struct build *build, size_t row)
{
    return !build->decoded && build->records[row].kind != HR_RECORD_MESSAGE;
}

static struct keys keys_of(const struct build *build, size_t row)
{
    if (build->decoded)
        return (struct keys){.emitted = build->decoded[row].first};
    struct hr_record record = build->records[row];
    struct keys keys = {.entries = hr_entries_start(record.data, record.size, true),
                        .has_spans = has_spans(build, row)};
    hr_spans_start(&keys.spans, record);
    return keys;
}

static bool next_key(struct keys *keys, struct hr_entry *entry)
{
    if (keys->has_spans) {
        *entry = (struct hr_entry){0};
        return hr_spans_next(&keys->spans, &entry->key, &entry->body);
    }
    if (!keys->emitted)
        return hr_entries_next(&keys->entries, entry);
    *entry = (struct hr_entry){.key = keys->emitted->name};
    keys->emitted = keys->emitted->next;
    return true;
}

/* Add the keys that the record has, and the one nearest to the feature's. */
static void append_keys(struct hr_error *error, struct keys all, const struct hr_spec *spec)
{
    struct hr_suggestion suggestion = {.typed = (const char *)spec->key.data};
    struct keys keys = all;
    struct hr_entry entry;
    size_t count = 0;
    char key[100];
    for (; next_key(&keys, &entry); count++) {
        struct hr_suggestion before = suggestion;
        hr_suggestion_consider(&suggestion, (const char *)entry.key.data, entry.key.size);
        /* A span's name does not outlast the next. */
        if (suggestion.best != before.best || suggestion.distance != before.distance)
            hr_escape(key, sizeof key, suggestion.best, suggestion.best_size);
    }
    if (suggestion.best)
        hr_error_append(error, " (did you mean \"%s\"?)", key);
    hr_error_append(error, "; the record has%s", count ? "" : " no features");
    keys = all;
    size_t listed = 0;
    for (; listed < LISTED_KEYS_MAX && next_key(&keys, &entry); listed++) {
        hr_escape(key, sizeof key, entry.key.data, entry.key.size);
        hr_error_append(error, "%s \"%s\"%s", listed ? "," : "", key,
                        entry.is_list ? " (a list)" : "");
    }
    if (listed < count)
        hr_error_append(error, " and %zu more", count - listed);
}

/* Find the row's fields again. False, with the cause, if the record as a whole is bad. */
static bool reopen(const struct build *build, size_t row, struct hr_error *error)
{
    if (has_spans(build, row)) {
        hr_error_set(error, HR_MISMATCH, "the record does not fit the features");
        hr_find_spans(build->builder, build->records[row]);
        return true;
    }
    if (!build->decoded) {
        hr_error_set(error, HR_MISMATCH,
                     "the record is not a valid Example or SequenceExample; ask for no features to "
                     "get records as they are");
        return hr_finder_walk(build->builder->finder, build->records[row], HR_NO_ROW) != NULL;
    }
    const struct hr_decoded *decoded = &build->decoded[row];
    if (decoded->status != HR_OK) {
        hr_error_set(error, decoded->status, "%s", decoded->message);
        return false;
    }
    hr_error_set(error, HR_MISMATCH, "the decoder's fields do not fit the features");
    hr_fields_select(build->builder->fields, decoded);
    return true;
}

/* Word the first thing that is wrong with a bad record. */
static void diagnose(struct build *build, size_t row, struct hr_error *error)
{
    struct hr_builder *builder = build->builder;
    if (!reopen(build, row, error))
        return;
    for (size_t i = 0; i < builder->feature_count; i++) {
        const struct hr_spec *spec = builder->features[i].spec;
        struct hr_field field;
        struct hr_cell cell;
        struct hr_sink nowhere = {0};
        if (build->decoded)
            hr_fields_find(builder->fields, i, &field);
        else if (has_spans(build, row))
            hr_span_field(build->records[row].kind, builder->found[i], spec, &field);
        else
            hr_finder_field(builder->finder, i, &field);
        if (has_spans(build, row) &&
            hr_span_make_native(build->records[row].kind, builder->found[i], &field,
                                &build->built->strings, NULL) != HR_OK)
            return;
        if (hr_cell_measure(&builder->decoder, spec, &field, &cell, error) &&
            (spec->image ? hr_write_image(build, i, row, &cell, NULL, error)
                         : hr_cell_write(&builder->decoder, spec, &cell, &nowhere, error)))
            continue;
        if (field.form == HR_FIELD_ABSENT)
            append_keys(error, keys_of(build, row), spec);
        if (field.form == HR_FIELD_ABSENT && has_spans(build, row) &&
            build->records[row].kind == HR_RECORD_LINE)
            hr_error_append(error, "; lines are not parsed, so ask for no features to get them");
        return;
    }
    const struct feature *misfit = misfit_of(build, row, error);
    if (misfit && cell_at(build, misfit, row)->field.form == HR_FIELD_ABSENT)
        append_keys(error, keys_of(build, row), misfit->spec);
}

/* People know a sample by its key, not by its number. */
static void name_sample(struct hr_record record, struct hr_error *error)
{
    struct hr_spans spans;
    struct hr_bytes name, key;
    char text[256];
    hr_spans_start(&spans, record);
    if (record.kind != HR_RECORD_SAMPLE || !hr_spans_next(&spans, &name, &key))
        return;
    hr_escape(text, sizeof text, key.data, key.size);
    hr_error_append(error, " (sample \"%s\")", text);
}

enum hr_status hr_report_bad_rows(struct build *build)
{
    const struct hr_build_hooks *hooks = build->hooks;
    for (size_t row = 0; row < build->rows; row++) {
        if (build->states[row] != ROW_BAD)
            continue;
        struct hr_error cause;
        diagnose(build, row, &cause);
        if (build->image_halt != HR_OK)
            return build->image_halt;
        name_sample(build->records[row], &cause);
        if (!hooks || !hooks->bad_row || !hooks->bad_row(hooks->context, row, &cause))
            return hr_error_copy(build->error, &cause);
    }
    return HR_OK;
}
