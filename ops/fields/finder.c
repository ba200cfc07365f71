#include "ops/fields/finder.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "ops/fields/chooser.h"

static const struct hr_field_source *const sources[HR_RECORD_KIND_COUNT] = {
    [HR_RECORD_MESSAGE] = &hr_example_source, /* example/source.c */
    [HR_RECORD_LINE] = &hr_line_source,       /* line.c */
    [HR_RECORD_SAMPLE] = &hr_sample_source,   /* sample/source.c */
    [HR_RECORD_ROW] = &hr_row_source,         /* row.c */
    [HR_RECORD_DECODED] = &hr_decoded_source, /* decoded.c */
    [HR_RECORD_ROW_LINE] = &hr_fieldless_source,
    [HR_RECORD_PREPARED] = &hr_prepared_source, /* prepared.c, like the next three */
    [HR_RECORD_FAULT] = &hr_fieldless_source,
    [HR_RECORD_PARTS] = &hr_fieldless_source,
    [HR_RECORD_FILTERED] = &hr_fieldless_source,
    [HR_RECORD_TOKENS] = &hr_token_source, /* tokens.c */
};

static void get_nothing(const struct hr_lookup *lookup, size_t feature, struct hr_field *field)
{
    (void)lookup, (void)feature;
    *field = (struct hr_field){.form = HR_FIELD_ABSENT};
}

/* When no stored key is wanted, a record is not parsed, and so may hold anything. */
static const struct hr_field_source unparsed_source = {.get = get_nothing};

/* Tokens have a kind for each type and byte order, and one source for them all. */
static size_t index_of(unsigned kind)
{
    return hr_min(kind, HR_RECORD_TOKENS);
}

const struct hr_field_source *hr_field_source_of(unsigned kind)
{
    return sources[index_of(kind)];
}

bool hr_reads_key(const struct hr_field_source *source, const struct hr_spec *spec,
                  struct hr_bytes key)
{
    if (!source->reads_key)
        return hr_spec_may_read(spec, key);
    bool reads = source->reads_key(spec, key);
    for (size_t i = 0; !reads && i < spec->alternative_count; i++) {
        struct hr_spec alternative = *spec;
        alternative.key = spec->alternatives[i];
        reads = source->reads_key(&alternative, key);
    }
    return reads;
}

void hr_append_record_name(struct hr_record record, struct hr_error *error)
{
    const struct hr_field_source *source = hr_field_source_of(record.kind);
    if (source->append_name)
        source->append_name(record, error);
}

void hr_finder_change_source(struct hr_finder *finder, unsigned kind)
{
    /* Opening a decoded record is what tells whether its decoder failed. */
    bool opens = finder->wants_content || kind == HR_RECORD_DECODED;
    finder->source = opens ? hr_field_source_of(kind) : &unparsed_source;
    finder->lookup.state = finder->states[index_of(kind)];
    /* A prepared record's fields have been chosen, and tokens have one key. */
    if (finder->chooser && kind != HR_RECORD_PREPARED && kind < HR_RECORD_TOKENS) {
        finder->source = hr_chooser_wrap(finder->chooser, finder->source, finder->lookup.state);
        finder->lookup.state = finder->chooser;
    }
}

bool hr_finder_init(struct hr_finder *finder, const struct hr_spec *specs, size_t count)
{
    uint32_t *numbers = calloc(count, sizeof *numbers);
    *finder = (struct hr_finder){.lookup = {.specs = specs, .spec_count = count},
                                 .all = {numbers, count}};
    if (!numbers)
        return false;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = (uint32_t)i;
        finder->wants_content |= !specs[i].origin;
    }
    if (hr_count_tried_keys(specs, count) > count) {
        finder->chooser = hr_chooser_create(specs, count);
        if (!finder->chooser)
            return false;
        specs = hr_chooser_specs(finder->chooser, &count);
    }
    for (size_t i = 0; i < HR_COUNT_OF(sources); i++) {
        if (sources[i]->create && !(finder->states[i] = sources[i]->create(specs, count)))
            return false;
    }
    hr_finder_change_source(finder, finder->lookup.record.kind);
    return true;
}

void hr_finder_free(struct hr_finder *finder)
{
    for (size_t i = 0; i < HR_COUNT_OF(sources); i++) {
        if (finder->states[i])
            sources[i]->destroy(finder->states[i]);
    }
    hr_chooser_destroy(finder->chooser);
    free((void *)finder->all.numbers);
}

void hr_finder_aim(struct hr_finder *finder, size_t feature, void *items)
{
    if (finder->lookup.specs[feature].alternative_count) /* Only the chooser knows its field. */
        return;
    for (size_t i = 0; i < HR_COUNT_OF(sources); i++) {
        if (sources[i]->aim)
            sources[i]->aim(finder->states[i], feature, items);
    }
}

void hr_finder_copy(const struct hr_finder *finder, size_t feature, struct hr_field *field,
                    void *out)
{
    finder->source->copy(&finder->lookup, feature, field, out);
    field->bytes.data = out;
    field->needs_copy = false;
}
