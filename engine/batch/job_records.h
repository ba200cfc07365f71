/* An assignment's records, listed for the builder. */
#ifndef HR_ENGINE_BATCH_JOB_RECORDS_H
#define HR_ENGINE_BATCH_JOB_RECORDS_H

#include "engine/rows/assignment.h"
#include "ops/build/builder.h"

struct hr_job_records {
    struct hr_buffer *home;
    struct hr_record *records;
    size_t count;
    struct hr_row *origins; /* Of each, if records are grouped. A filler has no parcel. */
    struct hr_packed_rows packed;
};

/* Statuses are those of hr_memory_take(). Release home afterwards. */
HR_MUST_CHECK enum hr_status hr_job_records_list(const struct hr_assignment *assignment,
                                                 const struct hr_grouping *grouping,
                                                 struct hr_memory *memory, enum hr_need need,
                                                 struct hr_job_records *list);

#endif
