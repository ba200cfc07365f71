#include "ops/filter/filter.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/random.h"
#include "ops/filter/tester.h"
#include "ops/schema/spec_check.h"

/* ---- Digests. Stored positions hold them, so they must never change. ---- */

static int compare_digests(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Neither their order nor repeats count. */
static uint64_t fold_set(uint64_t key, uint64_t *digests, size_t count)
{
    qsort(digests, count, sizeof *digests, compare_digests);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || digests[i] != digests[i - 1])
            key = hr_derive(key, digests[i]);
    }
    return key;
}

static uint64_t digest_of_literal(const struct hr_literal *literal)
{
    enum { TEXT, CODE, INTEGER, NEGATIVE_INTEGER, REAL };
    if (!literal->is_number || literal->is_code)
        return hr_derive_bytes(literal->is_code ? CODE : TEXT, literal->text.data,
                               literal->text.size);
    if (!literal->is_integer)
        return hr_derive(REAL, hr_load64(&literal->real));
    return hr_derive(literal->integer.is_negative ? NEGATIVE_INTEGER : INTEGER,
                     literal->integer.bits);
}

static uint64_t digest_of_condition(const struct hr_condition *condition)
{
    uint64_t digests[HR_CONDITION_VALUES_MAX];
    for (size_t i = 0; i < condition->literal_count; i++)
        digests[i] = digest_of_literal(&condition->literals[i]);
    uint64_t key = hr_derive_bytes(hr_derive(condition->accepted, condition->has_null),
                                   condition->key.data, condition->key.size);
    return fold_set(key, digests, condition->literal_count);
}

static enum hr_status make_digest(struct hr_filter *filter, struct hr_error *error)
{
    uint64_t *digests = calloc(filter->condition_count + 1, sizeof *digests);
    if (!digests)
        return hr_fail_no_memory(error);
    for (size_t i = 0; i < filter->condition_count; i++)
        digests[i] = digest_of_condition(&filter->conditions[i]);
    filter->digest = fold_set(hr_derive(filter->subset.first, filter->subset.last), digests,
                              filter->condition_count);
    free(digests);
    return HR_OK;
}

/* ---- The filter ---- */

static enum hr_status add_condition(struct hr_filter *filter, const char *text,
                                    struct hr_error *error)
{
    struct hr_condition *condition = &filter->conditions[filter->condition_count];
    struct hr_spec *specs = &filter->specs[filter->condition_count * HR_FEATURES_PER_KEY];
    enum hr_status status = hr_condition_parse(text, condition, error);
    if (status != HR_OK)
        return status;
    filter->condition_count++;
    status = hr_stored_value_specs(condition->key, specs, error);
    /* Only the keys that tell a record's origin are refused for some types. */
    if (status != HR_INVALID && !specs->origin)
        return status;
    hr_blame_condition(error, HR_INVALID, text);
    hr_error_append(error, "a condition tests stored keys only; choose shards with files, and a "
                           "share of the records with subset");
    return HR_INVALID;
}

enum hr_status hr_filter_create(const char *const *conditions, size_t count, const char *subset,
                                struct hr_filter **made, struct hr_error *error)
{
    struct hr_filter *filter = malloc(sizeof *filter);
    *made = NULL;
    if (!filter)
        return hr_fail_no_memory(error);
    *filter =
        (struct hr_filter){.conditions = calloc(count + 1, sizeof *filter->conditions),
                           .specs = calloc(count * HR_FEATURES_PER_KEY + 1, sizeof *filter->specs),
                           .has_subset = subset != NULL,
                           .subset = HR_WHOLE_SUBSET};
    enum hr_status status = filter->conditions && filter->specs ? HR_OK : hr_fail_no_memory(error);
    if (status == HR_OK && subset)
        status = hr_subset_parse(subset, &filter->subset, error);
    for (size_t i = 0; status == HR_OK && i < count; i++)
        status = add_condition(filter, conditions[i], error);
    if (status == HR_OK)
        status = make_digest(filter, error);
    if (status == HR_OK)
        *made = filter;
    else
        hr_filter_destroy(filter);
    return status;
}

void hr_filter_destroy(struct hr_filter *filter)
{
    if (!filter)
        return;
    for (size_t i = 0; i < filter->condition_count; i++)
        hr_condition_free(&filter->conditions[i]);
    for (size_t i = 0; i < filter->condition_count * HR_FEATURES_PER_KEY; i++)
        hr_spec_free(&filter->specs[i]);
    free(filter->conditions);
    free(filter->specs);
    free(filter);
}

enum hr_status hr_where_check(const char *text, struct hr_error *error)
{
    struct hr_filter *filter;
    enum hr_status status = hr_filter_create(&text, 1, NULL, &filter, error);
    hr_filter_destroy(filter);
    return status;
}

const struct hr_spec *hr_filter_specs(const struct hr_filter *filter, size_t *count)
{
    *count = filter->condition_count * HR_FEATURES_PER_KEY;
    return filter->specs;
}

uint64_t hr_filter_digest(const struct hr_filter *filter)
{
    return filter->digest;
}

bool hr_filter_cuts(const struct hr_filter *filter)
{
    return filter->has_subset;
}

bool hr_filter_has_place(const struct hr_filter *filter, uint64_t shard_key, uint64_t place)
{
    return hr_subset_has(filter->subset, shard_key, place);
}
