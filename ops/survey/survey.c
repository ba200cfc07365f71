#include "ops/survey/survey.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "ops/fields/blob.h"
#include "ops/image/image.h"
#include "ops/survey/tally.h"
#include "ops/tensor/tensor.h"

enum { NAME_BYTES_MAX = 16 << 20 /* Of all keys together. */ };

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

static struct tally *make_tally(const struct hr_entry *entry)
{
    size_t size = entry->key.size;
    size_t escaped_bytes = has_zero_byte(entry->key) ? 4 * size + 1 : 0;
    struct tally *tally = calloc(1, sizeof *tally + size + 1 + escaped_bytes);
    if (!tally)
        return NULL;
    tally->key = (struct hr_bytes){memcpy(tally->text, entry->key.data, size), size};
    tally->info.name = tally->text;
    if (escaped_bytes) {
        tally->info.name += size + 1;
        hr_escape(tally->text + size + 1, escaped_bytes, tally->text, size);
    }
    tally->info.is_list = entry->is_list;
    tally->info.length_min = tally->info.steps_min = tally->nonempty_min = UINT64_MAX;
    return tally;
}

static enum hr_status insert(struct hr_survey *survey, const struct hr_entry *entry,
                             struct tally **tally, struct hr_error *error)
{
    survey->name_bytes += entry->key.size;
    if (survey->count == HR_SURVEY_KEYS_MAX || survey->name_bytes > NAME_BYTES_MAX)
        return hr_fail(error, HR_LIMIT,
                       "the records have more than %d distinct keys, or %s of them, which is too "
                       "many to describe; look at fewer records",
                       HR_SURVEY_KEYS_MAX, hr_format_size(NAME_BYTES_MAX).text);
    if (survey->count == survey->capacity) {
        size_t capacity = hr_max(64, 2 * survey->capacity);
        struct tally **tallies = reallocarray(survey->tallies, capacity, sizeof *tallies);
        if (!tallies)
            return hr_fail_no_memory(error);
        survey->tallies = tallies;
        survey->capacity = capacity;
    }
    *tally = make_tally(entry);
    if (!*tally || !tsearch(*tally, &survey->tree, compare_tallies)) {
        free(*tally);
        return hr_fail_no_memory(error);
    }
    survey->tallies[survey->count++] = *tally;
    return HR_OK;
}

static bool is_one_image(const struct hr_example_key *key)
{
    struct hr_values values;
    struct hr_bytes string;
    return !key->entry.is_list && key->kinds == 1U << HR_KIND_BYTES && key->length_max == 1 &&
           hr_entry_values(key->entry.body, &values) && hr_values_next_run(&values, &string) &&
           hr_looks_like_image(string);
}

static void count_key(struct tally *tally, const struct hr_example_key *key)
{
    struct hr_feature_info *info = &tally->info;
    bool has_kind = hr_first_kind(key->kinds) != HR_KIND_NONE;
    info->present++;
    info->images += is_one_image(key);
    info->without_kind += key->steps && !has_kind;
    info->length_min = hr_min(info->length_min, key->length_min);
    info->length_max = hr_max(info->length_max, key->length_max);
    info->steps_min = hr_min(info->steps_min, key->steps);
    info->steps_max = hr_max(info->steps_max, key->steps);
    tally->kinds |= key->kinds;
    hr_signs_add_entry(&tally->values, &key->entry);
    tally->has_empty |= has_kind && !key->length_min;
    if (key->length_min)
        tally->nonempty_min = hr_min(tally->nonempty_min, key->length_min);
}

/* Any member can be read as bytes, and any array as a flat one. */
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

static enum hr_status add_span(struct hr_survey *survey, struct hr_bytes name,
                               const struct hr_tensor *tensor, struct hr_error *error)
{
    struct tally *tally = hr_survey_find(survey, name, false);
    enum hr_status status =
        tally ? HR_OK : insert(survey, &(struct hr_entry){.key = name}, &tally, error);
    if (status != HR_OK)
        return status;
    merge_shape(tally, tensor, survey->kind >= HR_RECORD_TOKENS);
    hr_signs_add_tensor(&tally->values, tensor, survey->kind >= HR_RECORD_BIG_ENDIAN);
    tally->info.present++;
    const struct hr_bytes *string = tensor->type == HR_BYTES ? tensor->data : NULL;
    tally->info.images += string && hr_looks_like_image(*string);
    tally->info.length_min = hr_min(tally->info.length_min, hr_tensor_items(tensor));
    tally->info.length_max = hr_max(tally->info.length_max, hr_tensor_items(tensor));
    return HR_OK;
}

static enum hr_status add_sample(struct hr_survey *survey, struct hr_record record,
                                 struct hr_error *error)
{
    struct hr_feature *features;
    size_t count;
    enum hr_status status = hr_sample_decode(record.data, record.size, &features, &count, error);
    for (size_t i = 0; status == HR_OK && i < count; i++)
        status = add_span(survey, features[i].name, features[i].values, error);
    hr_features_free(features);
    return status;
}

static enum hr_status add_tokens(struct hr_survey *survey, struct hr_record record,
                                 struct hr_error *error)
{
    struct hr_spans spans;
    struct hr_bytes name, tokens;
    hr_spans_start(&spans, record);
    (void)hr_spans_next(&spans, &name, &tokens);
    if (survey->token_key)
        name = (struct hr_bytes){(const uint8_t *)survey->token_key, strlen(survey->token_key)};
    enum hr_type type = hr_record_token_type(record.kind);
    int64_t length = (int64_t)(tokens.size / hr_type_size(type));
    size_t top_byte = record.kind >= HR_RECORD_BIG_ENDIAN ? 0 : sizeof(uint64_t) - 1;
    for (size_t at = top_byte; type == HR_UINT64 && at < tokens.size; at += sizeof(uint64_t))
        survey->passes_int64 |= tokens.data[at] > INT8_MAX;
    return add_span(survey, name, &(struct hr_tensor){type, 1, &length, (void *)tokens.data},
                    error);
}

enum hr_status hr_survey_add(struct hr_survey *survey, struct hr_record record,
                             struct hr_error *error)
{
    survey->totals.records++;
    survey->totals.payload_bytes += record.size;
    survey->totals.record_bytes_max = hr_max(survey->totals.record_bytes_max, record.size);
    survey->kind = record.kind;
    if (record.kind >= HR_RECORD_TOKENS)
        return add_tokens(survey, record, error);
    if (record.kind == HR_RECORD_SAMPLE)
        return add_sample(survey, record, error);
    if (survey->has_other || record.kind == HR_RECORD_LINE)
        return HR_OK;
    enum hr_status status = hr_example_keys_read(&survey->keys, record.data, record.size);
    if (status == HR_NO_MEMORY)
        return hr_fail_no_memory(error);
    survey->has_other = status != HR_OK;
    for (size_t i = 0; !survey->has_other && i < survey->keys.count; i++) {
        const struct hr_example_key *key = &survey->keys.items[i];
        struct tally *tally = hr_survey_find(survey, key->entry.key, key->entry.is_list);
        status = tally ? HR_OK : insert(survey, &key->entry, &tally, error);
        if (status != HR_OK)
            return status;
        count_key(tally, key);
    }
    return HR_OK;
}

static int compare_tally_pointers(const void *a, const void *b)
{
    return compare_tallies(*(struct tally *const *)a, *(struct tally *const *)b);
}

enum hr_status hr_survey_finish(struct hr_survey *survey, struct hr_report *report,
                                struct hr_error *error)
{
    *report = survey->totals;
    report->content = survey->kind == HR_RECORD_LINE ? "lines" : "bytes";
    if (survey->has_other || !survey->count)
        return HR_OK;
    survey->features = calloc(survey->count, sizeof *survey->features);
    if (!survey->features)
        return hr_fail_no_memory(error);
    qsort(survey->tallies, survey->count, sizeof *survey->tallies, compare_tally_pointers);
    bool has_list = false;
    for (size_t i = 0; i < survey->count; i++) {
        struct tally *tally = survey->tallies[i];
        struct hr_feature_info *info = &tally->info;
        info->length_min = hr_min(info->length_min, info->length_max);
        if (!info->is_list)
            info->steps_min = info->steps_max = 0;
        if (!hr_survey_suggest(survey, tally))
            return hr_fail_no_memory(error);
        info->type = survey->kind == HR_RECORD_MESSAGE ? hr_kind_name(hr_first_kind(tally->kinds))
                                                       : hr_type_name(tally->type);
        info->suggestion = tally->suggestion;
        has_list |= info->is_list;
        survey->features[i] = info;
    }
    if (survey->kind == HR_RECORD_MESSAGE)
        report->content = has_list ? "sequence_example" : "example";
    else
        report->content = survey->kind == HR_RECORD_SAMPLE ? "samples" : "tokens";
    report->features = survey->features;
    report->feature_count = survey->count;
    return HR_OK;
}

static void free_tally(void *tally)
{
    free(((struct tally *)tally)->suggestion);
    free(tally);
}

void hr_survey_destroy(struct hr_survey *survey)
{
    if (!survey)
        return;
    tdestroy(survey->tree, free_tally);
    free(survey->tallies);
    free(survey->features);
    free(survey->keys.items);
    free(survey);
}
