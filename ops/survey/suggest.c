/* The "feature" option that reads a key in every record that was seen. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/spec/spec.h"
#include "ops/survey/tally.h"
#include "ops/survey/wording.h"

/* Whether a value of fixed length that some records leave empty is best read with a default. */
static bool empty_is_missing(const struct tally *tally)
{
    return !tally->info.is_list && tally->has_empty &&
           tally->nonempty_min == tally->info.length_max;
}

static bool has_fixed_length(const struct tally *tally)
{
    const struct hr_feature_info *info = &tally->info;
    return info->length_max &&
           info->length_max == (info->is_list ? info->length_min : tally->nonempty_min);
}

static void put_shape(FILE *out, const struct tally *tally)
{
    const struct hr_feature_info *info = &tally->info;
    if (!has_fixed_length(tally))
        hr_put(out, info->is_list ? "[-1,-1]" : "[-1]");
    else if (info->length_max > 1)
        hr_put(out, "[%s%" PRIu64 "]", info->is_list ? "-1," : "", info->length_max);
    else if (info->is_list)
        hr_put(out, "[-1]");
}

/* Whether the suggested shape has a -1. */
static bool varies(const struct tally *tally)
{
    bool found = tally->has_entries && (tally->info.is_list || !has_fixed_length(tally));
    for (uint32_t axis = 0; axis < tally->rank; axis++)
        found |= tally->shape[axis] == HR_VARIES;
    return found;
}

static bool is_in_every_record(const struct hr_survey *survey, const struct tally *tally)
{
    return tally->info.present ==
           survey->totals.records - (tally->is_column ? survey->unparsed : 0);
}

/* Whether the records bring a mask of their own, which is as long as this key. */
static bool has_stored_mask(const struct hr_survey *survey, const struct tally *tally)
{
    static const char *const names[] = {"attention_mask", "input_mask"};
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        struct hr_bytes name = {(const uint8_t *)names[i], strlen(names[i])};
        const struct tally *mask = hr_survey_find(survey, name, tally->info.is_list);
        if (mask && mask->info.length_min == tally->info.length_min &&
            mask->info.length_max == tally->info.length_max && is_in_every_record(survey, mask))
            return true;
    }
    return false;
}

static enum hr_type column_type(const struct hr_survey *survey, const struct tally *tally)
{
    if (survey->passes_int64)
        return HR_UINT64;
    if (survey->source->holds_tokens && (tally->type < HR_INT8 || tally->type > HR_UINT64))
        return tally->type;
    /* Frameworks look embeddings up by these two types only. */
    if (survey->source->holds_tokens)
        return hr_type_size(tally->type) < 4 || tally->type == HR_INT32 ? HR_INT32 : HR_INT64;
    if (!tally->has_entries)
        return tally->type;
    /* A key that never has a value can be read as any type. */
    enum hr_kind kind = hr_first_kind(tally->kinds);
    return kind == HR_KIND_NONE ? HR_BYTES : hr_kind_type(kind);
}

static void put_key(FILE *out, const struct hr_survey *survey, const struct tally *tally,
                    const char *column)
{
    hr_put_name(out, column, strlen(column));
    hr_put(out, ":%s", hr_type_name(column_type(survey, tally)));
    if (tally->has_entries)
        put_shape(out, tally);
    for (uint32_t axis = 0; axis < tally->rank; axis++)
        hr_put(out, "%s%" PRId64 "%s", axis ? "," : "[", tally->shape[axis],
               axis + 1 == tally->rank ? "]" : "");
    if (tally->info.is_list || tally->needs_list)
        hr_put(out, ",list");
    if (strcmp(column, tally->text) != 0) {
        hr_put(out, ",from=");
        hr_put_name(out, tally->text, tally->key.size);
    }
}

/* Whatever the column holds that no record stores must be told apart from what they do. */
static bool put_fillers(FILE *out, const struct hr_survey *survey, const struct tally *tally,
                        const char *column)
{
    const struct hr_feature_info *info = &tally->info;
    struct hr_fill fill = hr_choose_fill(tally->text, column_type(survey, tally), tally->values);
    bool is_padded = varies(tally);
    if (is_padded && fill.pad)
        hr_put(out, ",pad=%s", fill.pad);
    if (is_padded && fill.pad_looks_stored && !has_stored_mask(survey, tally) &&
        !hr_put_marker(out, survey, column, "_mask"))
        return false;
    bool has_null_items = tally->rank && tally->column.has_null_items;
    bool may_be_missing = !is_in_every_record(survey, tally) || empty_is_missing(tally) ||
                          (info->without_kind && !info->is_list);
    /* With a -1 the row is empty if it can be, since one value would be a made-up item. */
    if (may_be_missing || has_null_items)
        hr_put(out, ",default=%s", is_padded && !has_null_items ? "[]" : fill.missing);
    if (!may_be_missing)
        return true;
    if (!hr_put_marker(out, survey, column, "_present"))
        return false;
    hr_put(out, "%s", empty_is_missing(tally) ? ",empty_is_missing" : "");
    return true;
}

/* A feature with such a key gets the record's origin, and not what is stored. */
static bool is_origin_key(const char *key)
{
    return !strcmp(key, "__source__") || !strcmp(key, "__shard__") || !strcmp(key, "__record__");
}

bool hr_survey_suggest(const struct hr_survey *survey, struct tally *tally)
{
    const struct hr_feature_info *info = &tally->info;
    bool has_several_kinds = __builtin_popcount(tally->kinds & ~(1U << HR_KIND_NONE)) > 1;
    /* Even with a default, it is an error to find a plain key for a list, or the reverse. */
    bool may_change_form = info->present < survey->totals.records &&
                           hr_survey_find(survey, tally->key, !info->is_list);
    if (has_several_kinds || may_change_form || tally->is_unreadable || has_zero_byte(tally->key) ||
        is_origin_key(tally->text))
        return true;
    char *column = hr_column_name(survey, tally);
    size_t size;
    FILE *out = column ? open_memstream(&tally->suggestion, &size) : NULL;
    bool done = out != NULL;
    if (out) {
        put_key(out, survey, tally, column);
        done = put_fillers(out, survey, tally, column) && !ferror(out);
        done &= fclose(out) == 0;
    }
    free(column);
    return done && tally->suggestion;
}
