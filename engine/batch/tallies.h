/*
 * What each source has in one batch. The worker that builds the batch counts, and the consumer that
 * takes it only adds a tally for each of its sources to the statistics.
 */
#ifndef HR_ENGINE_BATCH_TALLIES_H
#define HR_ENGINE_BATCH_TALLIES_H

#include "engine/batch/job_records.h"

/* It may point into itself, so it must not be copied. */
struct hr_tallies {
    size_t count;
    struct hr_tally *items;
    uint32_t *sources;      /* The number of each item's source; NULL if that is the item's own. */
    uint32_t *numbers;      /* The item of each listed record; NULL if there is one source. */
    struct hr_buffer *home; /* Of those arrays, unless there is one source. */
    struct hr_tally only;
};

static inline size_t hr_tallies_source(const struct hr_tallies *tallies, size_t item)
{
    return tallies->sources ? tallies->sources[item] : item;
}

/*
 * Make an empty tally for each source that has a record in the list, which is the assignment's.
 * Statuses are those of hr_memory_take(). Release home afterwards.
 */
HR_MUST_CHECK enum hr_status hr_tallies_open(struct hr_tallies *tallies, size_t source_count,
                                             const struct hr_assignment *assignment,
                                             const struct hr_job_records *list,
                                             struct hr_memory *memory, enum hr_need need);

/* A spare has taken the place of that listed record. */
void hr_tallies_replace(struct hr_tallies *tallies, size_t record, hr_row spare);

/* Open a tally for every source. It is for records that are dropped, and so not listed. */
HR_MUST_CHECK enum hr_status hr_tallies_open_all(struct hr_tallies *tallies, size_t source_count,
                                                 struct hr_memory *memory, enum hr_need need);

/* Count in such a record, or only that piece of it unless piece is NULL. */
void hr_tallies_add_dropped(struct hr_tallies *tallies, struct hr_builder *builder, hr_row row,
                            struct hr_record record, const struct hr_piece *piece);

#endif
