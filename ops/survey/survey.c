#include "ops/survey/survey.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "ops/fields/finder.h"
#include "ops/survey/tally.h"
#include "ops/tensor/tensor.h"

enum {
    NAME_BYTES_MAX = 16 << 20, /* Of all keys together. */
    SIBLING_DISTANCE_MAX = 64  /* A clip's sample may have thousands of frames. */
};

struct hr_survey *hr_survey_create(const char *token_key)
{
    struct hr_survey *survey = calloc(1, sizeof *survey);
    if (survey)
        survey->token_key = token_key;
    return survey;
}

static int compare_tallies(const void *first, const void *second)
{
    const struct tally *a = first, *b = second;
    return hr_key_compare(a->key, a->info.is_list, b->key, b->info.is_list);
}

struct tally *hr_survey_find(const struct hr_survey *survey, struct hr_bytes key, bool is_list)
{
    struct tally wanted = {.info.is_list = is_list, .key = key};
    struct tally **found = tfind(&wanted, &survey->tree, compare_tallies);
    return found ? *found : NULL;
}

static struct tally *make_tally(struct hr_bytes key, bool is_list)
{
    size_t size = key.size;
    size_t escaped_bytes = has_zero_byte(key) ? 4 * size + 1 : 0;
    struct tally *tally = calloc(1, sizeof *tally + size + 1 + escaped_bytes);
    if (!tally)
        return NULL;
    tally->key = (struct hr_bytes){memcpy(tally->text, key.data, size), size};
    tally->info.name = tally->text;
    if (escaped_bytes) {
        tally->info.name += size + 1;
        hr_escape(tally->text + size + 1, escaped_bytes, tally->text, size);
    }
    tally->info.is_list = is_list;
    tally->info.length_min = tally->info.steps_min = tally->nonempty_min = UINT64_MAX;
    return tally;
}

static enum hr_status find_or_add(struct hr_survey *survey, struct hr_bytes key, bool is_list,
                                  struct tally **tally, struct hr_error *error)
{
    *tally = hr_survey_find(survey, key, is_list);
    if (*tally)
        return HR_OK;
    survey->name_bytes += key.size;
    if (survey->count == HR_VISITED_KEYS_MAX || survey->name_bytes > NAME_BYTES_MAX)
        return hr_fail(error, HR_LIMIT,
                       "the records have more than %d distinct keys, or %s of them, which is too "
                       "many to describe; look at fewer records",
                       HR_VISITED_KEYS_MAX, hr_format_size(NAME_BYTES_MAX).text);
    if (survey->count == survey->capacity) {
        size_t capacity = hr_max(64, 2 * survey->capacity);
        struct tally **tallies = reallocarray(survey->tallies, capacity, sizeof *tallies);
        if (!tallies)
            return hr_fail_no_memory(error);
        survey->tallies = tallies;
        survey->capacity = capacity;
    }
    *tally = make_tally(key, is_list);
    if (!*tally || !tsearch(*tally, &survey->tree, compare_tallies)) {
        free(*tally);
        return hr_fail_no_memory(error);
    }
    survey->tallies[survey->count++] = *tally;
    return HR_OK;
}

static void count_one_string(struct tally *tally, const struct hr_example_key *key)
{
    struct hr_values values;
    struct hr_bytes string;
    if (!key->entry.is_list && key->kinds == 1U << HR_KIND_BYTES && key->length_max == 1 &&
        hr_entry_values(key->entry.body, &values) && hr_values_next_run(&values, &string))
        hr_picture_tally_add(&tally->pictures, string);
}

static void count_entry(struct tally *tally, const struct hr_example_key *key)
{
    struct hr_feature_info *info = &tally->info;
    bool has_kind = hr_first_kind(key->kinds) != HR_KIND_NONE;
    info->present++;
    count_one_string(tally, key);
    info->without_kind += key->steps && !has_kind;
    info->length_min = hr_min(info->length_min, key->length_min);
    info->length_max = hr_max(info->length_max, key->length_max);
    info->steps_min = hr_min(info->steps_min, key->steps);
    info->steps_max = hr_max(info->steps_max, key->steps);
    tally->has_entries = true;
    tally->kinds |= key->kinds;
    hr_signs_add_entry(&tally->values, &key->entry);
    tally->has_empty |= has_kind && !key->length_min;
    if (key->length_min)
        tally->nonempty_min = hr_min(tally->nonempty_min, key->length_min);
}

/* Where tensors disagree, fall back on what reads them all: bytes, or a flat array. */
static void merge_shape(struct tally *tally, const struct hr_tensor *tensor, bool is_tokens)
{
    if (!tally->info.present) {
        tally->type = tensor->type;
        tally->rank = tensor->rank;
        memcpy(tally->shape, tensor->shape, tensor->rank * sizeof *tensor->shape);
    } else if (tally->type != tensor->type) {
        enum hr_type widest = hr_type_is_float(tensor->type) ? HR_FLOAT64 : HR_INT64;
        tally->type = is_tokens ? widest : HR_BYTES;
    }
    unsigned varying = tally->rank == tensor->rank ? 0 : 2;
    for (uint32_t axis = 0; axis < tally->rank && varying < 2; axis++) {
        if (tally->shape[axis] != tensor->shape[axis] || !tensor->shape[axis])
            tally->shape[axis] = HR_VARIES;
        varying += tally->shape[axis] == HR_VARIES;
    }
    if (tally->type == HR_BYTES || varying > 1) {
        tally->rank = tally->type != HR_BYTES;
        tally->shape[0] = HR_VARIES;
    }
}

/* A sample with both a jpg and a png has two pictures, and not one in either format. */
static void note_siblings(struct hr_survey *survey, struct tally *tally)
{
    if (!hr_key_has_image_ending(tally->key, &(struct hr_bytes){0}))
        return;
    struct tally *other = tally->earlier_image = survey->last_image;
    for (unsigned i = 0; other && i < SIBLING_DISTANCE_MAX; i++, other = other->earlier_image) {
        if (hr_are_same_but_for_ending(other->key, tally->key))
            other->has_sibling = tally->has_sibling = true;
    }
    survey->last_image = tally;
}

static void count_tensor(struct hr_survey *survey, struct tally *tally,
                         const struct hr_tensor *tensor, bool is_big_endian)
{
    struct hr_feature_info *info = &tally->info;
    uint64_t length = hr_tensor_items(tensor);
    merge_shape(tally, tensor, survey->source->holds_tokens);
    hr_signs_add_tensor(&tally->values, tensor, is_big_endian);
    info->present++;
    if (tensor->type == HR_BYTES && length == 1)
        hr_picture_tally_add(&tally->pictures, *(const struct hr_bytes *)tensor->data);
    note_siblings(survey, tally);
    info->length_min = hr_min(info->length_min, length);
    info->length_max = hr_max(info->length_max, length);
}

static bool passes_int64(const struct hr_tensor *tensor, bool is_big_endian)
{
    const uint8_t *items = tensor->data;
    size_t top_byte = is_big_endian ? 0 : sizeof(uint64_t) - 1;
    for (uint64_t i = tensor->type == HR_UINT64 ? hr_tensor_items(tensor) : 0; i-- > 0;) {
        if (items[i * sizeof(uint64_t) + top_byte] > INT8_MAX)
            return true;
    }
    return false;
}

/* One call of hr_survey_add(). */
struct visit {
    struct hr_survey *survey;
    struct hr_error *error;
};

static enum hr_status visit_entry(void *context, const struct hr_example_key *key)
{
    const struct visit *visit = context;
    struct tally *tally;
    enum hr_status status =
        find_or_add(visit->survey, key->entry.key, key->entry.is_list, &tally, visit->error);
    if (status == HR_OK)
        count_entry(tally, key);
    return status;
}

static enum hr_status visit_tensor(void *context, struct hr_bytes key,
                                   const struct hr_tensor *tensor, bool is_big_endian)
{
    const struct visit *visit = context;
    struct hr_survey *survey = visit->survey;
    if (survey->source->holds_tokens) {
        survey->passes_int64 |= passes_int64(tensor, is_big_endian);
        if (survey->token_key)
            key = (struct hr_bytes){(const uint8_t *)survey->token_key, strlen(survey->token_key)};
    }
    struct tally *tally;
    enum hr_status status = find_or_add(survey, key, false, &tally, visit->error);
    if (status == HR_OK)
        count_tensor(survey, tally, tensor, is_big_endian);
    return status;
}

static enum hr_status visit_field(void *context, struct hr_bytes key, const struct hr_field *field,
                                  const struct hr_declared *declared)
{
    const struct visit *visit = context;
    struct tally *tally;
    enum hr_status status = find_or_add(visit->survey, key, false, &tally, visit->error);
    if (status != HR_OK)
        return status;
    tally->is_column = true;
    hr_column_tally_add(&tally->column, field, declared);
    return HR_OK;
}

/* An object with so many keys is a map, whose keys are data. It is described as one text. */
static bool is_map(const struct tally *tally)
{
    return tally && tally->inner_count > HR_INNER_KEYS_MAX;
}

/* The key made of the first size bytes of a tally's own, if a dot follows them; or NULL. */
static struct tally *outer_of(const struct hr_survey *survey, const struct tally *tally,
                              size_t size)
{
    struct hr_bytes start = {tally->key.data, size};
    return start.data[size] == '.' ? hr_survey_find(survey, start, false) : NULL;
}

/* Note a new key inside a JSON object, in each object that it lies in. */
static void add_inner_key(const struct hr_survey *survey, struct tally *tally, struct tally *root)
{
    tally->root = root;
    root->inner_count++;
    for (size_t size = root->key.size; size < tally->key.size; size++) {
        struct tally *outer = outer_of(survey, tally, size);
        if (outer)
            outer->has_members = true;
    }
}

static enum hr_status visit_json(void *context, struct hr_bytes key, const struct hr_field *field,
                                 const struct hr_json_traits *traits)
{
    const struct visit *visit = context;
    struct hr_survey *survey = visit->survey;
    struct hr_bytes root_key = {key.data, key.size - traits->inner_bytes};
    struct tally *root = root_key.size < key.size ? hr_survey_find(survey, root_key, false) : NULL;
    if (is_map(root) && !hr_survey_find(survey, key, false))
        return HR_OK;
    struct tally *tally;
    enum hr_status status = find_or_add(survey, key, false, &tally, visit->error);
    if (status != HR_OK)
        return status;
    if (root && !tally->root)
        add_inner_key(survey, tally, root);
    tally->is_column = true;
    hr_column_tally_add_json(&tally->column, field, traits);
    return HR_OK;
}

enum hr_status hr_survey_add(struct hr_survey *survey, struct hr_record record,
                             struct hr_error *error)
{
    survey->totals.records++;
    survey->last_image = NULL;
    survey->totals.payload_bytes += record.size;
    survey->totals.record_bytes_max = hr_max(survey->totals.record_bytes_max, record.size);
    survey->source = hr_field_source_of(record.kind);
    if (survey->has_malformed || !survey->source->visit_values)
        return HR_OK;
    struct hr_value_visitor visitor = {.context = &(struct visit){survey, error},
                                       .entry = visit_entry,
                                       .tensor = visit_tensor,
                                       .field = visit_field,
                                       .json = visit_json};
    enum hr_status status = survey->source->visit_values(record, &visitor);
    survey->has_malformed = status == HR_MISMATCH;
    survey->unparsed += status == HR_DAMAGED;
    if (status == HR_NO_MEMORY)
        return hr_fail_no_memory(error);
    return survey->has_malformed || status == HR_DAMAGED ? HR_OK : status;
}

/* NULL if no record gives the key a kind. */
static const char *stored_type_name(const struct tally *tally)
{
    if (*tally->column.unreadable)
        return tally->column.unreadable;
    if (tally->column.is_spelled && !tally->column.has_type)
        return NULL;
    if (!tally->has_entries)
        return hr_type_name(tally->type);
    enum hr_kind kind = hr_first_kind(tally->kinds);
    return kind == HR_KIND_NONE ? NULL : hr_type_name(hr_kind_type(kind));
}

static int compare_tally_pointers(const void *a, const void *b)
{
    return compare_tallies(*(struct tally *const *)a, *(struct tally *const *)b);
}

/*
 * Some lines of JSON among plain text are just text. A few bad lines among JSON are left for a run
 * to report, or to skip. Samples are of use without their JSON, so there any bad one rules it out.
 */
static bool describes_json(const struct hr_survey *survey)
{
    if (survey->source->is_content_certain)
        return 2 * survey->unparsed <= survey->totals.records;
    return !survey->unparsed;
}

/* An object is left out in favour of its fields. */
static bool is_listed(const struct hr_survey *survey, const struct tally *tally)
{
    const struct hr_column_tally *column = &tally->column;
    if (!column->is_json || tally->info.present)
        return true;
    bool is_struct = tally->has_members && !column->has_no_object && !is_map(tally);
    return describes_json(survey) && !is_struct && !is_map(tally->root);
}

/* Put what was seen of a column in the members that all keys have. */
static void settle_column(struct tally *tally)
{
    const struct hr_column_tally *column = &tally->column;
    struct hr_feature_info *info = &tally->info;
    if (info->present) { /* A member of a sample has the name of a field. Either may be meant. */
        tally->is_unreadable = true;
        return;
    }
    struct hr_column_form form;
    tally->is_unreadable = !hr_column_tally_form(column, &form);
    tally->type = form.type;
    tally->rank = form.rank;
    memcpy(tally->shape, form.shape, sizeof form.shape);
    tally->needs_list = form.is_list;
    tally->values = column->signs;
    struct hr_size_range lengths = form.rank > 1   ? column->step_items
                                   : form.rank > 0 ? column->items
                                                   : (struct hr_size_range){true, 1, 1};
    info->present = column->values;
    tally->pictures = column->pictures;
    info->length_min = lengths.min;
    info->length_max = lengths.max;
    info->steps_min = column->steps.min;
    info->steps_max = column->steps.max;
}

static void add_unseen_lists(const struct hr_survey *survey, struct tally *tally)
{
    for (size_t size = 0; tally->column.is_json && size < tally->key.size; size++) {
        const struct tally *outer = outer_of(survey, tally, size);
        if (outer)
            hr_column_tally_add_unseen(&tally->column, &outer->column);
    }
}

/* Move the sorted tallies that the report lists to the front, and return their count. */
static size_t choose_listed(struct hr_survey *survey)
{
    size_t count = 0;
    for (size_t i = 0; i < survey->count; i++) {
        struct tally *tally = survey->tallies[i];
        add_unseen_lists(survey, tally);
        if (!is_listed(survey, tally))
            continue;
        if (tally->is_column)
            settle_column(tally);
        tally->info.length_min = hr_min(tally->info.length_min, tally->info.length_max);
        survey->tallies[count++] = tally;
    }
    return count;
}

enum hr_status hr_survey_finish(struct hr_survey *survey, struct hr_report *report,
                                struct hr_error *error)
{
    *report = survey->totals;
    const struct hr_field_source *source = survey->source;
    /* Records in which the source looked for features in vain are just bytes. */
    bool is_certain = source && (!source->visit_values || source->is_content_certain);
    report->content = is_certain ? source->content : "bytes";
    if (!source || survey->has_malformed || !survey->count)
        return HR_OK;
    survey->features = calloc(survey->count, sizeof *survey->features);
    if (!survey->features)
        return hr_fail_no_memory(error);
    qsort(survey->tallies, survey->count, sizeof *survey->tallies, compare_tally_pointers);
    size_t count = survey->listed_count = choose_listed(survey);
    bool has_list = false;
    for (size_t i = 0; i < count; i++) {
        if (!hr_survey_suggest(survey, survey->tallies[i]))
            return hr_fail_no_memory(error);
        has_list |= survey->tallies[i]->info.is_list;
    }
    /* Suggesting looks keys up by is_list, so a column gets it only now. */
    for (size_t i = 0; i < count; i++) {
        struct tally *tally = survey->tallies[i];
        struct hr_feature_info *info = &tally->info;
        info->is_list |= tally->is_column && tally->rank > 1;
        if (!info->is_list)
            info->steps_min = info->steps_max = 0;
        info->type = stored_type_name(tally);
        info->suggestion = tally->suggestion;
        info->images = tally->pictures.count;
        survey->features[i] = info;
    }
    for (size_t i = 0; i < count; i++) {
        if (!hr_survey_hint(survey, survey->tallies[i]))
            return hr_fail_no_memory(error);
    }
    report->content = has_list ? source->content_with_lists : source->content;
    report->features = survey->features;
    report->feature_count = count;
    return HR_OK;
}

static void free_tally(void *tally)
{
    free(((struct tally *)tally)->suggestion);
    free(((struct tally *)tally)->hint);
    free(tally);
}

void hr_survey_destroy(struct hr_survey *survey)
{
    if (!survey)
        return;
    tdestroy(survey->tree, free_tally);
    free(survey->tallies);
    free(survey->features);
    free(survey);
}
