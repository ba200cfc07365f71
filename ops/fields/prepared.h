/*
 * What the prepare stages put in a stored record's place. Each of these lies in its parcel's arena,
 * and starts with the record that it stands for. That one's bytes may be gone, but its address and
 * size still say where it was read.
 */
#ifndef HR_OPS_FIELDS_PREPARED_H
#define HR_OPS_FIELDS_PREPARED_H

#include "base/record.h"
#include "ops/fields/field.h"

/* HR_RECORD_PREPARED: every feature's field has been found, and needs no copy. */
struct hr_prepared_record {
    struct hr_record stored;
    bool keeps_stored;        /* Some field points into it, so its bytes are there. */
    struct hr_field fields[]; /* By the features' numbers. */
};

/* HR_RECORD_FAULT: a bad record, which the job that gets it reports. */
struct hr_fault {
    struct hr_record stored;
    enum hr_status status;
    char message[];
};

/* HR_RECORD_PARTS: a map made several records of it. Each is of one of the two kinds above. */
struct hr_parts {
    struct hr_record stored;
    uint32_t count;
    uint32_t *lengths;
    struct hr_record records[];
};

static inline bool hr_record_is_replaced(struct hr_record record)
{
    return record.kind >= HR_RECORD_PREPARED && record.kind <= HR_RECORD_PARTS;
}

static inline struct hr_record hr_record_as_stored(struct hr_record record)
{
    return hr_record_is_replaced(record) ? *(const struct hr_record *)record.data : record;
}

/* NULL unless it is of that kind. */
static inline const struct hr_parts *hr_record_parts(struct hr_record record)
{
    return record.kind == HR_RECORD_PARTS ? (const struct hr_parts *)record.data : NULL;
}

/* For a record of kind HR_RECORD_FAULT: set the error to its cause. */
void hr_record_explain_fault(struct hr_record record, struct hr_error *error);

#endif
