/* The inside of a filter, and its conditions one at a time, for the check that opening makes. */
#ifndef HR_OPS_FILTER_TESTER_H
#define HR_OPS_FILTER_TESTER_H

#include "base/table_row.h"
#include "ops/filter/condition.h"
#include "ops/filter/filter.h"
#include "ops/filter/stored_value.h"
#include "ops/filter/subset.h"

struct hr_filter {
    struct hr_condition *conditions;
    size_t condition_count;
    struct hr_spec *specs; /* HR_FEATURES_PER_KEY for each condition. */
    bool has_subset;
    struct hr_subset subset;
    uint64_t digest;
};

/* The record whose values the conditions read. */
static inline struct hr_record hr_tested_record(struct hr_record record)
{
    if (record.kind != HR_RECORD_ROW_LINE)
        return record;
    const uint8_t *row = hr_table_row_of_line(record.data);
    return (struct hr_record){row, (size_t)(record.data - row) - sizeof row, HR_RECORD_ROW};
}

enum hr_verdict { HR_VERDICT_FAILS, HR_VERDICT_HOLDS, HR_VERDICT_BAD };

/* Turn to a record, for a filter that has conditions. It fails if the record is malformed. */
HR_MUST_CHECK enum hr_status hr_condition_tester_open(struct hr_condition_tester *tester,
                                                      struct hr_record record,
                                                      struct hr_error *error);

/* Test the open record by one condition. *value is what was compared, and lasts until the next
 * call. */
enum hr_verdict hr_condition_test(struct hr_condition_tester *tester, size_t number,
                                  struct hr_stored_value *value);

/* Say why that call gave HR_VERDICT_BAD. Returns HR_MISMATCH. */
enum hr_status hr_condition_explain(const struct hr_condition_tester *tester, size_t number,
                                    const struct hr_stored_value *value, struct hr_error *error);

#endif
