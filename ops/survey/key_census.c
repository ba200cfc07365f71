#include "ops/survey/key_census.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "ops/fields/example/keys.h"
#include "ops/fields/finder.h"

/* With HR_COMPARED_BYTES_MAX, it bounds the census's memory whatever the records hold. */
enum { SEEN_KEYS_MAX = 16384 };

struct seen_key {
    struct hr_bytes key;
    char text[];
};

static bool awaits_key(const struct hr_spec *spec)
{
    return !spec->origin && !spec->names[HR_COLUMN_PRESENT];
}

/* One key that is spelt right would hide the others' slips, so all the first records count. */
static bool watches_alternatives(const struct hr_spec *spec)
{
    return spec->alternative_count && hr_spec_hides_absence(spec);
}

enum hr_status hr_key_census_create(const struct hr_schema *schema, struct hr_key_census **census,
                                    struct hr_error *error)
{
    *census = NULL;
    struct hr_key_census start = {0};
    start.specs = schema ? hr_schema_specs(schema, &start.spec_count) : NULL;
    for (size_t i = 0; i < start.spec_count; i++)
        start.awaited +=
            (size_t)awaits_key(&start.specs[i]) + watches_alternatives(&start.specs[i]);
    if (!start.awaited)
        return HR_OK;
    *census = calloc(1, sizeof start + SEEN_KEYS_MAX * sizeof *start.unasked +
                            2 * start.spec_count * sizeof *start.is_stored);
    if (!*census)
        return hr_fail_no_memory(error);
    start.unasked = (char **)(*census + 1);
    start.is_stored = (bool *)(start.unasked + SEEN_KEYS_MAX);
    start.is_lacked = start.is_stored + start.spec_count;
    **census = start;
    return HR_OK;
}

/* Returns whether any feature asks for the key. */
static bool mark_readers(struct hr_key_census *census, struct hr_bytes key)
{
    bool is_asked = false;
    for (size_t i = 0; i < census->spec_count; i++) {
        if (!hr_reads_key(census->source, &census->specs[i], key))
            continue;
        is_asked = true;
        census->awaited -= !census->is_stored[i] && awaits_key(&census->specs[i]);
        census->is_stored[i] = true;
    }
    return is_asked;
}

static int compare_seen(const void *a, const void *b)
{
    return hr_key_compare(((const struct seen_key *)a)->key, false,
                          ((const struct seen_key *)b)->key, false);
}

/* False if memory is refused. */
static bool count_key(struct hr_key_census *census, struct hr_bytes key)
{
    if (tfind(&(struct seen_key){key}, &census->seen, compare_seen))
        return true;
    bool is_asked = mark_readers(census, key);
    if (!key.size || key.size > HR_COMPARED_BYTES_MAX || census->seen_count == SEEN_KEYS_MAX)
        return true;
    struct seen_key *seen = calloc(1, sizeof *seen + key.size + 1);
    if (!seen)
        return false;
    seen->key = (struct hr_bytes){memcpy(seen->text, key.data, key.size), key.size};
    if (!tsearch(seen, &census->seen, compare_seen)) {
        free(seen);
        return false;
    }
    census->seen_count++;
    /* No feature can name a key that holds a zero. */
    if (!is_asked && strlen(seen->text) == key.size)
        census->unasked[census->unasked_count++] = seen->text;
    return true;
}

static bool visit_key(void *context, struct hr_bytes key, bool is_list)
{
    (void)is_list;
    struct hr_key_census *census = context;
    census->lacks_memory = !count_key(census, key);
    return !census->lacks_memory;
}

struct search {
    const struct hr_field_source *source;
    const struct hr_spec *spec;
};

static bool is_other_key(void *context, struct hr_bytes key, bool is_list)
{
    (void)is_list;
    const struct search *search = context;
    return !hr_reads_key(search->source, search->spec, key);
}

static void note_lacking(struct hr_key_census *census, struct hr_record record)
{
    for (size_t i = 0; i < census->spec_count; i++) {
        struct search search = {census->source, &census->specs[i]};
        if (watches_alternatives(search.spec) && !census->is_lacked[i])
            census->is_lacked[i] = census->source->list_keys(record, is_other_key, &search);
    }
}

bool hr_key_census_has(const struct hr_key_census *census, struct hr_bytes key)
{
    return tfind(&(struct seen_key){key}, &census->seen, compare_seen) != NULL;
}

enum hr_status hr_key_census_add(struct hr_key_census *census, struct hr_record record,
                                 struct hr_error *error)
{
    if (!census || !census->awaited)
        return HR_OK;
    census->source = hr_field_source_of(record.kind);
    const struct hr_field_source *source = census->source;
    const char *advice =
        source->advise_on_key ? source->advise_on_key(record) : source->only_key_advice;
    if (source->list_keys(record, visit_key, census)) {
        if (!census->records || !advice)
            census->only_key_advice = advice;
        census->records++;
        note_lacking(census, record);
    }
    return census->lacks_memory ? hr_fail_no_memory(error) : HR_OK;
}

void hr_key_census_destroy(struct hr_key_census *census)
{
    if (census)
        tdestroy(census->seen, free);
    free(census);
}
