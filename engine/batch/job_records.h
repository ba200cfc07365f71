/* An assignment's records, listed for the builder. */
#ifndef HR_ENGINE_BATCH_JOB_RECORDS_H
#define HR_ENGINE_BATCH_JOB_RECORDS_H

#include "engine/rows/assigner.h"
#include "ops/build/builder.h"

struct hr_job_records {
    struct hr_buffer *home;
    struct hr_record *records;
    size_t count;
    hr_row *origins;              /* Of each, if records are grouped by length; else NULL. */
    uint32_t *parts;              /* Likewise: which of its row's records each is. */
    struct hr_packed_rows packed; /* Its rows are the batch's, packed or not. */
    uint32_t boundary;            /* As in struct hr_build_hooks. */
};

/* Statuses are those of hr_memory_take(). Release home afterwards. */
HR_MUST_CHECK enum hr_status hr_job_records_list(const struct hr_slices *slices,
                                                 const struct hr_layout *layout,
                                                 struct hr_memory *memory, enum hr_need need,
                                                 struct hr_job_records *list);

/* Where a listed record that is no filler comes from. */
hr_row hr_job_records_origin(const struct hr_job_records *list, const struct hr_slices *slices,
                             size_t index);

/* The row is no filler. Pushed records are in shard 0 of source 0. */
struct hr_origin hr_row_origin(hr_row row);

#endif
