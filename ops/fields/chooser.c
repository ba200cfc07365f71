#include "ops/fields/chooser.h"

#include <stdlib.h>

#include "ops/fields/example/example.h"

struct choice {
    size_t first; /* The number of the spec for the feature's first alternative. */
    size_t taken; /* That of the spec which gave its last field. */
};

struct hr_chooser {
    struct hr_field_source wrapper;
    const struct hr_field_source *source;
    struct hr_lookup lookup; /* The source's, with the longer list. */
    struct choice *choices;  /* One for each feature. */
    struct hr_feature_list left;
    uint32_t *left_numbers;
    struct hr_spec specs[]; /* Copies, which own nothing. */
};

size_t hr_count_tried_keys(const struct hr_spec *specs, size_t count)
{
    size_t total = count;
    for (size_t i = 0; i < count; i++)
        total += specs[i].alternative_count;
    return total;
}

struct hr_chooser *hr_chooser_create(const struct hr_spec *specs, size_t count)
{
    size_t total = hr_count_tried_keys(specs, count);
    struct hr_chooser *chooser = calloc(1, sizeof *chooser + total * sizeof *specs);
    if (!chooser)
        return NULL;
    chooser->lookup = (struct hr_lookup){.specs = chooser->specs, .spec_count = total};
    chooser->choices = calloc(total, sizeof *chooser->choices);
    chooser->left_numbers = calloc(total, sizeof *chooser->left_numbers);
    if (!chooser->choices || !chooser->left_numbers) {
        hr_chooser_destroy(chooser);
        return NULL;
    }
    for (size_t i = 0, next = count; i < count; i++) {
        chooser->specs[i] = specs[i];
        chooser->choices[i] = (struct choice){.first = next, .taken = i};
        for (size_t k = 0; k < specs[i].alternative_count; k++, next++) {
            chooser->specs[next] = specs[i];
            chooser->specs[next].key = specs[i].alternatives[k];
        }
    }
    return chooser;
}

void hr_chooser_destroy(struct hr_chooser *chooser)
{
    if (!chooser)
        return;
    free(chooser->choices);
    free(chooser->left_numbers);
    free(chooser);
}

const struct hr_spec *hr_chooser_specs(const struct hr_chooser *chooser, size_t *count)
{
    *count = chooser->lookup.spec_count;
    return chooser->specs;
}

static bool open_record(const struct hr_lookup *lookup)
{
    struct hr_chooser *chooser = lookup->state;
    chooser->lookup.record = lookup->record;
    return !chooser->source->open || chooser->source->open(&chooser->lookup);
}

/* The source stores no feature that has alternatives. It leaves their copies too, which go here. */
static const struct hr_feature_list *open_and_store(const struct hr_lookup *lookup, size_t row)
{
    struct hr_chooser *chooser = lookup->state;
    chooser->lookup.record = lookup->record;
    const struct hr_feature_list *left = chooser->source->open_and_store(&chooser->lookup, row);
    if (!left)
        return NULL;
    chooser->left = (struct hr_feature_list){chooser->left_numbers, 0};
    for (size_t i = 0; i < left->count; i++) {
        if (left->numbers[i] < lookup->spec_count)
            chooser->left_numbers[chooser->left.count++] = left->numbers[i];
    }
    return &chooser->left;
}

/*
 * Whether a field that is not absent still says that the record lacks the key. A path through a
 * JSON list gives a list even then, and plain text explains that it has no such key.
 */
static bool is_hollow(const struct hr_field *field, const struct hr_spec *spec, bool is_whole_key)
{
    struct hr_values values;
    switch (field->form) {
    case HR_FIELD_NESTED:
        if (!field->nested->count)
            return is_whole_key && memchr(spec->key.data, '.', spec->key.size);
        return field->nested->is_null && !memchr(field->nested->is_null, 0, field->nested->count);
    case HR_FIELD_ENTRY:
        return !spec->is_list && hr_entry_values(field->bytes, &values) &&
               values.kind == HR_KIND_NONE;
    case HR_FIELD_UNREADABLE:
        return !field->bytes.data;
    default:
        return false;
    }
}

static void get(const struct hr_lookup *lookup, size_t feature, struct hr_field *field)
{
    struct hr_chooser *chooser = lookup->state;
    size_t count = chooser->specs[feature].alternative_count;
    struct choice *choice = &chooser->choices[feature];
    size_t last_resort = feature; /* The first alternative that is hollow, or else the whole key. */
    for (size_t i = 0; count && i <= count; i++) {
        choice->taken = i ? choice->first + i - 1 : feature;
        chooser->source->get(&chooser->lookup, choice->taken, field);
        if (field->form == HR_FIELD_ABSENT)
            continue;
        if (!is_hollow(field, &chooser->specs[choice->taken], i == 0))
            return;
        last_resort = last_resort == feature ? choice->taken : last_resort;
    }
    /* A field may last only until the source's next call, so it is asked for again. */
    choice->taken = last_resort;
    chooser->source->get(&chooser->lookup, last_resort, field);
}

static void copy(const struct hr_lookup *lookup, size_t feature, const struct hr_field *field,
                 uint8_t *out)
{
    const struct hr_chooser *chooser = lookup->state;
    chooser->source->copy(&chooser->lookup, chooser->choices[feature].taken, field, out);
}

const struct hr_field_source *hr_chooser_wrap(struct hr_chooser *chooser,
                                              const struct hr_field_source *source, void *state)
{
    chooser->source = source;
    chooser->lookup.state = state;
    chooser->wrapper = *source;
    chooser->wrapper.open = open_record;
    chooser->wrapper.open_and_store = source->open_and_store ? open_and_store : NULL;
    chooser->wrapper.get = get;
    chooser->wrapper.copy = copy;
    return &chooser->wrapper;
}
