/*
 * A prepare stage does the work on single records that must come before they are shuffled and
 * grouped. What it makes of a record depends on that record and the options alone, so that neither
 * the thread nor the cutting into parcels changes a batch.
 *
 * To add one, write a struct hr_prepare_stage and list it in prepare.c, where stages run in order.
 * Whatever it gives back becomes a member of struct hr_prepared:
 *
 *   - A filter, such as one for "where" or "subset", comes first and adds a flag for each record
 *     that it drops. It reads its key through a struct hr_finder, as the length meter does.
 *   - A stage that makes fields, such as a tokenizer, adds an arena that the parcel owns, and
 *     replaces each record by one of a new kind, as ops/fields/decoded.h does.
 *   - The length meter comes after those, so that it measures what they have made. The landmarker
 *     goes by its lengths.
 */
#ifndef HR_OPS_PREPARE_STAGE_H
#define HR_OPS_PREPARE_STAGE_H

#include "ops/prepare/prepare.h"

/* The records of one parcel, and what the stages note about them. */
struct hr_prepared {
    const struct hr_record *records;
    size_t count;
    uint32_t *lengths;
    struct hr_landmark_list *landmarks; /* May be NULL. */
};

struct hr_prepare_stage {
    bool (*is_needed)(const struct hr_schema *schema);

    /* One thread's state, which borrows both. NULL if there is no memory. */
    void *(*create)(const struct hr_schema *schema, const struct hr_grouping *grouping);
    void (*destroy)(void *state);

    void (*run)(void *state, const struct hr_prepared *prepared);
};

extern const struct hr_prepare_stage hr_length_meter, hr_landmarker;

#endif
