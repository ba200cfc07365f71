/*
 * where and subset. An input is a line with a subset, a line with a shard's path, a part with a
 * condition on each line, and a part for each record, which is tried as a line and as an Example.
 * The order of the conditions must change neither a verdict nor the digest, and a subset and its
 * two neighbours must have each place once.
 */
#include <stdio.h>

#include "ops/filter/filter.h"
#include "ops/filter/trial.h"
#include "tests/fuzz/fuzz.h"

enum { CONDITIONS_MAX = 4, RECORDS_MAX = 8, PLACES = 32 };

/* NULL if the subset is refused. */
static struct hr_filter *make_subset(const char *text)
{
    struct hr_filter *filter;
    bool is_valid = accepted(hr_filter_create(NULL, 0, text, &filter, &cause));
    require(is_valid == accepted(hr_subset_check(text, &cause)));
    return filter;
}

static void check_subset(const char *text, const char *path)
{
    uint64_t key = hr_subset_shard_key(path);
    struct hr_filter *parts[3] = {make_subset(text)};
    if (!parts[0])
        return;
    const char *colon = strchr(text, ':');
    char *before, *after;
    require(asprintf(&before, "0:%.*s", (int)(colon - text), text) > 0);
    require(asprintf(&after, "%s:1", colon + 1) > 0);
    /* A bound that is left out would here stand for the other end. */
    if (strpbrk(before + 1, "123456789"))
        parts[1] = make_subset(before);
    if (strpbrk(colon, "0123456789"))
        parts[2] = make_subset(after);
    for (uint64_t place = 0; place < PLACES; place++) {
        unsigned count = 0;
        for (size_t i = 0; i < HR_COUNT_OF(parts); i++)
            count += parts[i] && hr_filter_has_place(parts[i], key, place);
        require(count == 1);
    }
    for (size_t i = 0; i < HR_COUNT_OF(parts); i++)
        hr_filter_destroy(parts[i]);
    free(before);
    free(after);
}

enum outcome { DROPPED, KEPT, BAD };

static enum outcome test_record(struct hr_condition_tester *tester, struct hr_record record)
{
    bool hold;
    return !accepted(hr_conditions_test(tester, record, &hold, &cause)) ? BAD
           : hold                                                       ? KEPT
                                                                        : DROPPED;
}

static void check_records(struct hr_filter *const filters[2], size_t conditions,
                          struct hr_bytes parts)
{
    struct hr_condition_tester *forward = hr_condition_tester_create(filters[0]);
    struct hr_condition_tester *backward = hr_condition_tester_create(filters[1]);
    struct hr_filter_trial *trial = hr_filter_trial_create(filters[0]);
    require(forward && backward && trial);
    for (uint64_t place = 0; parts.size && place < RECORDS_MAX; place++) {
        struct hr_bytes part = take_part(&parts);
        uint8_t *data = copy_bytes(part, HR_RECORD_SLACK_BYTES);
        for (unsigned kind = HR_RECORD_MESSAGE; kind <= HR_RECORD_LINE; kind++) {
            struct hr_record record = {data, part.size, kind};
            require(test_record(forward, record) == test_record(backward, record));
            hr_filter_trial_add(trial, record, "shard", place);
        }
        free(data);
    }
    for (size_t i = 0; i < conditions; i++) {
        struct hr_trial_facts facts = {.has_schema = i & 1, .is_complete = i & 2};
        if (hr_filter_trial_judge(trial, i, facts, &cause) != HR_JUDGED_SOUND)
            require(strstr(cause.message, "where '"));
    }
    hr_filter_trial_destroy(trial);
    hr_condition_tester_destroy(forward);
    hr_condition_tester_destroy(backward);
}

void fuzz_filter(struct hr_bytes input)
{
    char *subset = take_line(&input), *path = take_line(&input);
    check_subset(subset, path);
    free(subset);
    free(path);

    char *texts[CONDITIONS_MAX], *reversed[CONDITIONS_MAX];
    size_t count = 0;
    for (struct hr_bytes lines = take_part(&input); lines.size && count < CONDITIONS_MAX;) {
        texts[count] = take_line(&lines);
        if (accepted(hr_where_check(texts[count], &cause)))
            count++;
        else
            free(texts[count]);
    }
    for (size_t i = 0; i < count; i++)
        reversed[i] = texts[count - 1 - i];
    struct hr_filter *filters[2];
    require_ok(hr_filter_create((const char *const *)texts, count, NULL, &filters[0], &cause));
    require_ok(hr_filter_create((const char *const *)reversed, count, NULL, &filters[1], &cause));
    require(hr_filter_digest(filters[0]) == hr_filter_digest(filters[1]));
    if (count > 0)
        check_records(filters, count, input);
    hr_filter_destroy(filters[0]);
    hr_filter_destroy(filters[1]);
    while (count > 0)
        free(texts[--count]);
}
