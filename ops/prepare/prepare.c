#include "ops/prepare/prepare.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/fields/finder.h"
#include "ops/fields/json/lists.h"
#include "ops/prepare/stage.h"

/* All threads' caches of words take at most this fraction of the memory limit. */
#define WORD_CACHES_IN_LIMIT 16
#define WORD_CACHE_BYTES_MAX (24 * HR_MIB)

static const struct hr_prepare_stage *const stages[] = {&hr_sieve, &hr_rewriter, &hr_length_meter,
                                                        &hr_landmarker};

struct hr_preparer {
    bool maps;
    void *states[HR_COUNT_OF(stages)]; /* NULL for a stage that is not needed. */
};

uint64_t hr_word_cache_bytes(uint64_t limit_bytes, uint64_t threads)
{
    return hr_min(limit_bytes / WORD_CACHES_IN_LIMIT / threads, WORD_CACHE_BYTES_MAX);
}

struct hr_preparer *hr_preparer_create(const struct hr_preparation *preparation,
                                       uint64_t word_cache_bytes)
{
    struct hr_preparer *preparer = calloc(1, sizeof *preparer);
    if (!preparer)
        return NULL;
    preparer->maps = preparation->map.function != NULL;
    for (size_t i = 0; i < HR_COUNT_OF(stages); i++) {
        if (stages[i]->is_needed(preparation) &&
            !(preparer->states[i] = stages[i]->create(preparation, word_cache_bytes))) {
            hr_preparer_destroy(preparer);
            return NULL;
        }
    }
    return preparer;
}

void hr_preparer_destroy(struct hr_preparer *preparer)
{
    for (size_t i = 0; preparer && i < HR_COUNT_OF(stages); i++) {
        if (preparer->states[i])
            stages[i]->destroy(preparer->states[i]);
    }
    free(preparer);
}

static enum hr_status run_on_parts(const struct hr_prepare_stage *stage, void *state,
                                   const struct hr_prepared *prepared, struct hr_error *error)
{
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < prepared->count; i++) {
        struct hr_parts *parts = (struct hr_parts *)hr_record_parts(prepared->records[i]);
        if (!parts)
            continue;
        struct hr_prepared own = *prepared;
        own.records = parts->records;
        own.count = parts->count;
        own.lengths = parts->lengths;
        status = stage->run(state, &own, error);
    }
    return status;
}

enum hr_status hr_prepare(struct hr_preparer *preparer, struct hr_prepared *prepared,
                          struct hr_error *error)
{
    prepared->arena->no_room = false;
    enum hr_status outcome = HR_OK;
    uint64_t refusals = hr_json_room_refusals();
    for (size_t i = 0; i < HR_COUNT_OF(stages) && !prepared->arena->no_room; i++) {
        void *state = preparer->states[i];
        prepared->failed = 0;
        enum hr_status status = state ? stages[i]->run(state, prepared, error) : HR_OK;
        if (state && status == HR_OK && preparer->maps && stages[i]->runs_on_parts)
            status = run_on_parts(stages[i], state, prepared, error);
        if (status != HR_OK) {
            outcome = status;
            prepared->count = prepared->failed;
        }
    }
    if (hr_json_room_refusals() != refusals && !prepared->arena->no_room) {
        prepared->count = prepared->failed = 0;
        return hr_fail_no_memory(error);
    }
    return outcome;
}

enum hr_status hr_note_fault(struct hr_arena *arena, struct hr_record stored, struct hr_record *out,
                             struct hr_error *error)
{
    if (!hr_blames_record(error->status))
        return error->status;
    hr_append_record_name(stored, error);
    size_t message_bytes = strlen(error->message) + 1;
    void *piece;
    enum hr_status status =
        hr_arena_take(arena, sizeof(struct hr_fault) + message_bytes, &piece, error);
    if (status != HR_OK)
        return status;
    struct hr_fault *fault = piece;
    *fault = (struct hr_fault){stored, error->status};
    memcpy(fault->message, error->message, message_bytes);
    *out = (struct hr_record){piece, sizeof *fault, HR_RECORD_FAULT};
    return HR_OK;
}

bool hr_records_keep_stored(const struct hr_record *records, size_t count)
{
    for (const struct hr_record *record = records; record < records + count; record++) {
        if (hr_record_is_untouched(*record) ||
            (record->kind == HR_RECORD_PREPARED &&
             ((const struct hr_prepared_record *)record->data)->keeps_stored))
            return true;
    }
    return false;
}
