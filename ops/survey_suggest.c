/* The "feature" option that reads a key in every record that was seen. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "ops/tally.h"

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
        if (!hr_survey_find(survey, key, false) && !hr_survey_find(survey, key, true))
            return name;
        char *shorter = name;
        size = asprintf(&name, "%s_", shorter);
        free(shorter);
    }
    return NULL;
}

static char *column_name(const struct hr_survey *survey, const struct tally *tally)
{
    if (tally->info.is_list && hr_survey_find(survey, tally->key, false))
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

static enum hr_type column_type(const struct hr_survey *survey, const struct tally *tally)
{
    if (survey->passes_int64)
        return HR_UINT64;
    /* Frameworks look embeddings up by these two types only. */
    if (survey->kind >= HR_RECORD_TOKENS)
        return hr_type_size(tally->type) < 4 || tally->type == HR_INT32 ? HR_INT32 : HR_INT64;
    if (survey->kind == HR_RECORD_SAMPLE)
        return tally->type;
    /* A key that never has a value can be read as any type. */
    enum hr_kind kind = hr_first_kind(tally->kinds);
    return kind == HR_KIND_NONE ? HR_BYTES : hr_kind_type(kind);
}

static void put_feature(FILE *out, const struct hr_survey *survey, const struct tally *tally,
                        const char *column, const char *present_column)
{
    enum hr_type type = column_type(survey, tally);
    put_name(out, column, strlen(column));
    put(out, ":%s", hr_type_name(type));
    if (survey->kind == HR_RECORD_MESSAGE)
        put_shape(out, tally);
    for (uint32_t axis = 0; axis < tally->rank; axis++)
        put(out, "%s%" PRId64 "%s", axis ? "," : "[", tally->shape[axis],
            axis + 1 == tally->rank ? "]" : "");
    if (tally->info.is_list)
        put(out, ",list");
    if (strcmp(column, tally->text) != 0) {
        put(out, ",from=");
        put_name(out, tally->text, tally->key.size);
    }
    if (present_column) {
        put(out, ",default=%s,present=", type == HR_BYTES ? "\"\"" : "0");
        put_name(out, present_column, strlen(present_column));
    }
    if (empty_is_missing(tally))
        put(out, ",empty_is_missing");
}

bool hr_survey_suggest(const struct hr_survey *survey, struct tally *tally)
{
    const struct hr_feature_info *info = &tally->info;
    bool has_several_kinds = __builtin_popcount(tally->kinds & ~(1U << HR_KIND_NONE)) > 1;
    /* It is an error, whatever the default, to ask for a list and find a plain key, or the reverse.
     */
    bool may_change_form = info->present < survey->totals.records &&
                           hr_survey_find(survey, tally->key, !info->is_list);
    if (has_several_kinds || may_change_form || has_zero_byte(tally->key))
        return true;
    bool needs_default = info->present < survey->totals.records || empty_is_missing(tally) ||
                         (info->without_kind && !info->is_list);
    char *column = column_name(survey, tally);
    char *present_column = column && needs_default ? unused_name(survey, column, "_present") : NULL;
    bool done = column && (present_column || !needs_default);
    size_t size;
    FILE *out = done ? open_memstream(&tally->suggestion, &size) : NULL;
    if (out) {
        put_feature(out, survey, tally, column, present_column);
        done = !ferror(out);
        done &= fclose(out) == 0;
    }
    free(present_column);
    free(column);
    return done && tally->suggestion;
}
