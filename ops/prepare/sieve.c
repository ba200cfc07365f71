/* The prepare stage that leaves out the records that where and subset do not keep. */
#include <stdlib.h>

#include "base/error.h"
#include "ops/prepare/stage.h"

struct sieve {
    size_t source_count;
    struct hr_condition_tester *testers[]; /* Each is made when its source is first met. */
};

static bool is_needed(const struct hr_preparation *preparation)
{
    return preparation->filters;
}

static void *create(const struct hr_preparation *preparation, uint64_t word_cache_bytes)
{
    (void)word_cache_bytes;
    size_t count = preparation->source_count;
    struct sieve *sieve = calloc(1, sizeof *sieve + count * sizeof(struct hr_condition_tester *));
    if (sieve)
        sieve->source_count = count;
    return sieve;
}

static void destroy(void *state)
{
    struct sieve *sieve = state;
    for (size_t i = 0; i < sieve->source_count; i++)
        hr_condition_tester_destroy(sieve->testers[i]);
    free(sieve);
}

/* Damage outside the subset goes too, so that a place counts in one subset only. */
static void cut_subset(struct hr_prepared *prepared)
{
    uint64_t shard_key = hr_subset_shard_key(prepared->path);
    for (size_t i = 0; i < prepared->count; i++) {
        if (!hr_filter_has_place(prepared->filter, shard_key, prepared->first_place + i))
            prepared->records[i].kind = HR_RECORD_FILTERED;
    }
}

static enum hr_status test_conditions(struct hr_condition_tester *tester,
                                      struct hr_prepared *prepared, struct hr_error *error)
{
    for (size_t i = 0; i < prepared->count; i++) {
        struct hr_record *record = &prepared->records[i];
        if (!hr_record_is_untouched(*record))
            continue;
        bool hold;
        enum hr_status status = hr_conditions_test(tester, *record, &hold, error);
        if (record->kind == HR_RECORD_ROW_LINE)
            record->kind = HR_RECORD_LINE;
        if (status == HR_OK)
            record->kind = hold ? record->kind : HR_RECORD_FILTERED;
        else if (hr_note_fault(prepared->arena, *record, record, error) != HR_OK)
            return error->status;
    }
    return HR_OK;
}

static enum hr_status run(void *state, struct hr_prepared *prepared, struct hr_error *error)
{
    if (!prepared->filter)
        return HR_OK;
    if (hr_filter_cuts(prepared->filter))
        cut_subset(prepared);
    size_t key_count;
    hr_filter_specs(prepared->filter, &key_count);
    if (key_count == 0)
        return HR_OK;
    struct hr_condition_tester **tester = &((struct sieve *)state)->testers[prepared->source];
    if (!*tester && !(*tester = hr_condition_tester_create(prepared->filter)))
        return hr_fail_no_memory(error);
    return test_conditions(*tester, prepared, error);
}

const struct hr_prepare_stage hr_sieve = {
    .is_needed = is_needed, .create = create, .destroy = destroy, .run = run};
