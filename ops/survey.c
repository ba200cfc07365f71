#include "ops/survey.h"

#include <inttypes.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "ops/example_keys.h"

enum { NAME_BYTES_MAX = 16 << 20 /* Of all keys together. */ };

/* What has been seen of one key. */
struct tally {
    struct hr_feature_info info;
    struct hr_bytes key;
    unsigned kinds;
    bool has_empty;        /* Some record gives a kind but no values. */
    uint64_t nonempty_min; /* The shortest length above zero. */
    char *suggestion;
    char text[]; /* The key, and then its printable form if that differs. */
};

struct hr_survey {
    struct hr_report totals;
    bool has_other; /* Some record is no Example, so no feature reads them all. */
    void *tree;     /* Of tallies, for tsearch(). */
    struct tally **tallies;
    size_t count;
    size_t capacity;
    uint64_t name_bytes;
    struct hr_keys keys;
    const struct hr_feature_info **features;
};

struct hr_survey *hr_survey_create(void)
{
    return calloc(1, sizeof(struct hr_survey));
}

static int compare_tallies(const void *first, const void *second)
{
    const struct tally *a = first, *b = second;
    return hr_key_compare(a->key, a->info.is_list, b->key, b->info.is_list);
}

static struct tally *find(const struct hr_survey *survey, struct hr_bytes key, bool is_list)
{
    struct tally wanted = {.info.is_list = is_list, .key = key};
    struct tally **found = tfind(&wanted, &survey->tree, compare_tallies);
    return found ? *found : NULL;
}

static bool has_zero_byte(struct hr_bytes key)
{
    return memchr(key.data, 0, key.size);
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

static void count_key(struct tally *tally, const struct hr_key *key)
{
    struct hr_feature_info *info = &tally->info;
    bool has_kind = hr_first_kind(key->kinds) != HR_KIND_NONE;
    info->present++;
    info->without_kind += key->steps && !has_kind;
    info->length_min = hr_min(info->length_min, key->length_min);
    info->length_max = hr_max(info->length_max, key->length_max);
    info->steps_min = hr_min(info->steps_min, key->steps);
    info->steps_max = hr_max(info->steps_max, key->steps);
    tally->kinds |= key->kinds;
    tally->has_empty |= has_kind && !key->length_min;
    if (key->length_min)
        tally->nonempty_min = hr_min(tally->nonempty_min, key->length_min);
}

enum hr_status hr_survey_add(struct hr_survey *survey, const void *record, size_t size,
                             struct hr_error *error)
{
    survey->totals.records++;
    survey->totals.payload_bytes += size;
    survey->totals.record_bytes_max = hr_max(survey->totals.record_bytes_max, size);
    if (survey->has_other)
        return HR_OK;
    enum hr_status status = hr_keys_read(&survey->keys, record, size);
    if (status == HR_NO_MEMORY)
        return hr_fail_no_memory(error);
    survey->has_other = status != HR_OK;
    for (size_t i = 0; !survey->has_other && i < survey->keys.count; i++) {
        const struct hr_key *key = &survey->keys.items[i];
        struct tally *tally = find(survey, key->entry.key, key->entry.is_list);
        status = tally ? HR_OK : insert(survey, &key->entry, &tally, error);
        if (status != HR_OK)
            return status;
        count_key(tally, key);
    }
    return HR_OK;
}

/* A write that fails sets the stream's error flag, which is checked once, at the end. */
HR_PRINTF(2, 3) static void put(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(out, format, arguments);
    va_end(arguments);
}

static bool is_control(char character)
{
    return (uint8_t)character < 0x20 || character == 0x7f;
}

static void put_name(FILE *out, const char *name, size_t size)
{
    bool quoted = !size;
    for (size_t i = 0; i < size; i++)
        quoted |= is_control(name[i]) || strchr(":,\"'\\ ", name[i]);
    put(out, "%s", quoted ? "\"" : "");
    for (size_t i = 0; i < size; i++) {
        if (is_control(name[i]))
            put(out, "\\x%02x", (unsigned)name[i]);
        else
            put(out, "%s%c", name[i] == '"' || name[i] == '\\' ? "\\" : "", name[i]);
    }
    put(out, "%s", quoted ? "\"" : "");
}

/* stem and suffix, with as many underscores as set it apart from every key. NULL without memory. */
static char *unused_name(const struct hr_survey *survey, const char *stem, const char *suffix)
{
    char *name;
    int size = asprintf(&name, "%s%s", stem, suffix);
    while (size >= 0) {
        struct hr_bytes key = {(const uint8_t *)name, (size_t)size};
        if (!find(survey, key, false) && !find(survey, key, true))
            return name;
        char *shorter = name;
        size = asprintf(&name, "%s_", shorter);
        free(shorter);
    }
    return NULL;
}

static char *column_name(const struct hr_survey *survey, const struct tally *tally)
{
    if (tally->info.is_list && find(survey, tally->key, false))
        return unused_name(survey, tally->text, "_list");
    if (!*tally->text || strcmp(tally->text, "__valid__") == 0)
        return unused_name(survey, tally->text, "_value");
    return strdup(tally->text);
}

/* Whether a value of fixed length that some records leave empty is best read with a default. */
static bool empty_is_missing(const struct tally *tally)
{
    return !tally->info.is_list && tally->has_empty &&
           tally->nonempty_min == tally->info.length_max;
}

static void put_shape(FILE *out, const struct tally *tally)
{
    const struct hr_feature_info *info = &tally->info;
    uint64_t length = info->length_max;
    bool fixed = length && length == (info->is_list ? info->length_min : tally->nonempty_min);
    if (!fixed)
        put(out, info->is_list ? "[-1,-1]" : "[-1]");
    else if (length > 1)
        put(out, "[%s%" PRIu64 "]", info->is_list ? "-1," : "", length);
    else if (info->is_list)
        put(out, "[-1]");
}

static void put_feature(FILE *out, const struct tally *tally, const char *column,
                        const char *present_column)
{
    /* A key that never has a value can be read as any type. */
    enum hr_kind kind = hr_first_kind(tally->kinds);
    bool is_bytes = kind == HR_KIND_NONE || kind == HR_KIND_BYTES;
    put_name(out, column, strlen(column));
    put(out, ":%s", hr_kind_name(is_bytes ? HR_KIND_BYTES : kind));
    put_shape(out, tally);
    if (tally->info.is_list)
        put(out, ",list");
    if (strcmp(column, tally->text) != 0) {
        put(out, ",from=");
        put_name(out, tally->text, tally->key.size);
    }
    if (present_column) {
        put(out, ",default=%s,present=", is_bytes ? "\"\"" : "0");
        put_name(out, present_column, strlen(present_column));
    }
    if (empty_is_missing(tally))
        put(out, ",empty_is_missing");
}

/* Returns false if memory is refused. */
static bool suggest(const struct hr_survey *survey, struct tally *tally)
{
    const struct hr_feature_info *info = &tally->info;
    bool has_several_kinds = __builtin_popcount(tally->kinds & ~(1U << HR_KIND_NONE)) > 1;
    if (has_several_kinds || has_zero_byte(tally->key))
        return true;
    bool needs_default = info->present < survey->totals.records || empty_is_missing(tally) ||
                         (info->without_kind && !info->is_list);
    char *column = column_name(survey, tally);
    char *present_column = column && needs_default ? unused_name(survey, column, "_present") : NULL;
    bool done = column && (present_column || !needs_default);
    size_t size;
    FILE *out = done ? open_memstream(&tally->suggestion, &size) : NULL;
    if (out) {
        put_feature(out, tally, column, present_column);
        done = !ferror(out);
        done &= fclose(out) == 0;
    }
    free(present_column);
    free(column);
    return done && tally->suggestion;
}

static int compare_tally_pointers(const void *a, const void *b)
{
    return compare_tallies(*(struct tally *const *)a, *(struct tally *const *)b);
}

enum hr_status hr_survey_finish(struct hr_survey *survey, struct hr_report *report,
                                struct hr_error *error)
{
    *report = survey->totals;
    report->content = "bytes";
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
        if (!suggest(survey, tally))
            return hr_fail_no_memory(error);
        info->type = hr_kind_name(hr_first_kind(tally->kinds));
        info->suggestion = tally->suggestion;
        has_list |= info->is_list;
        survey->features[i] = info;
    }
    report->content = has_list ? "sequence_example" : "example";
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
