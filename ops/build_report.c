/* Saying what is wrong with the rows that the passes marked. */
#include "base/text.h"
#include "ops/build.h"

enum { LISTED_KEYS_MAX = 48 };

/* Add the keys that the record has, and the one nearest to the feature's. */
static void append_keys(struct hr_error *error, struct hr_record record, const struct hr_spec *spec)
{
    struct hr_suggestion suggestion = {.typed = (const char *)spec->key.data};
    struct hr_entries entries = hr_entries_start(record.data, record.size, true);
    struct hr_entry entry;
    size_t count = 0;
    for (; hr_entries_next(&entries, &entry); count++)
        hr_suggestion_consider(&suggestion, (const char *)entry.key.data, entry.key.size);
    char key[100];
    if (suggestion.best) {
        hr_escape(key, sizeof key, suggestion.best, suggestion.best_size);
        hr_error_append(error, " (did you mean \"%s\"?)", key);
    }
    hr_error_append(error, "; the record has%s", count ? "" : " no features");
    entries = hr_entries_start(record.data, record.size, true);
    size_t listed = 0;
    for (; listed < LISTED_KEYS_MAX && hr_entries_next(&entries, &entry); listed++) {
        hr_escape(key, sizeof key, entry.key.data, entry.key.size);
        hr_error_append(error, "%s \"%s\"%s", listed ? "," : "", key,
                        entry.is_list ? " (a list)" : "");
    }
    if (listed < count)
        hr_error_append(error, " and %zu more", count - listed);
}

/* Word the first thing that is wrong with a bad record. */
static void diagnose(struct hr_builder *builder, struct hr_record record, struct hr_error *error)
{
    hr_error_set(error, HR_MISMATCH,
                 "the record is not a valid Example or SequenceExample; ask for no features to "
                 "get records as they are");
    if (!hr_finder_walk(builder->finder, record, HR_NO_ROW))
        return;
    for (size_t i = 0; i < builder->feature_count; i++) {
        const struct hr_spec *spec = builder->features[i].spec;
        struct hr_field field;
        struct hr_cell cell;
        struct hr_sink nowhere = {0};
        hr_finder_field(builder->finder, i, &field);
        if (hr_cell_measure(&builder->decoder, spec, &field, &cell, error) &&
            hr_cell_write(&builder->decoder, spec, &cell, &nowhere, error))
            continue;
        if (field.form == HR_FIELD_ABSENT)
            append_keys(error, record, spec);
        return;
    }
}

enum hr_status hr_report_bad_rows(struct build *build)
{
    const struct hr_build_hooks *hooks = build->hooks;
    for (size_t row = 0; row < build->rows; row++) {
        if (build->states[row] != ROW_BAD)
            continue;
        struct hr_error cause;
        diagnose(build->builder, build->records[row], &cause);
        if (!hooks || !hooks->bad_row || !hooks->bad_row(hooks->context, row, &cause))
            return hr_error_copy(build->error, &cause);
    }
    return HR_OK;
}
