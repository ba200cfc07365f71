/*
 * A prepare stage does the work on single records that must come before they are shuffled and
 * grouped. What it makes of a record depends on that record, its place and the options alone, so
 * that neither the thread nor the cutting into parcels changes a batch.
 *
 * To add one, write a struct hr_prepare_stage and list it in prepare.c, where stages run in order.
 * All stages run again after memory was short, so one that replaces records passes over those that
 * are no longer as they were stored.
 */
#ifndef HR_OPS_PREPARE_STAGE_H
#define HR_OPS_PREPARE_STAGE_H

#include "ops/fields/prepared.h"
#include "ops/prepare/prepare.h"

struct hr_prepare_stage {
    bool (*is_needed)(const struct hr_preparation *preparation);

    /* One thread's state, which borrows preparation. NULL if there is no memory. */
    void *(*create)(const struct hr_preparation *preparation, uint64_t word_cache_bytes);
    void (*destroy)(void *state);

    /* It fails as hr_prepare() does. */
    enum hr_status (*run)(void *state, struct hr_prepared *prepared, struct hr_error *error);

    /* It is also run on the records that a map made of one. */
    bool runs_on_parts;
};

extern const struct hr_prepare_stage hr_sieve, hr_rewriter, hr_length_meter, hr_landmarker;

/* Whether it is a record, and no stage has dropped or replaced it. */
static inline bool hr_record_is_untouched(struct hr_record record)
{
    return record.data && !hr_record_is_replaced(record) && record.kind != HR_RECORD_FILTERED;
}

/*
 * For an error that work on a stored record has set. If it blames the record, *out becomes a fault
 * and the run goes on. Any other is returned as it is.
 */
HR_MUST_CHECK enum hr_status hr_note_fault(struct hr_arena *arena, struct hr_record stored,
                                           struct hr_record *out, struct hr_error *error);

#endif
