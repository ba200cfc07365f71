/* Tries a filter's conditions on some records, and judges whether they are mistyped. */
#ifndef HR_OPS_FILTER_TRIAL_H
#define HR_OPS_FILTER_TRIAL_H

#include "ops/filter/filter.h"

struct hr_filter_trial;

/* What is known of the data, beyond the records that were tried. */
struct hr_trial_facts {
    bool has_schema;  /* All records of a shard have the same keys. */
    bool is_complete; /* No other record can have another key. */
    bool skips_bad_records;
};

/* filter is borrowed, and has conditions. NULL if there is no memory. */
struct hr_filter_trial *hr_filter_trial_create(const struct hr_filter *filter);

/* Accepts NULL. */
void hr_filter_trial_destroy(struct hr_filter_trial *trial);

/* Records may now come again. They are counted anew, and what they have shown is kept. */
void hr_filter_trial_start_pass(struct hr_filter_trial *trial);

/* shard is borrowed for the trial's life. A malformed record is passed over. */
void hr_filter_trial_add(struct hr_filter_trial *trial, struct hr_record record, const char *shard,
                         uint64_t place);

/* Whether more records could still change the judgement. */
bool hr_filter_trial_has_doubts(const struct hr_filter_trial *trial);

/* Whether some key has not been seen, and the user has not said that it is rare. */
bool hr_filter_trial_lacks_key(const struct hr_filter_trial *trial);

enum hr_judgement { HR_JUDGED_SOUND, HR_JUDGED_DOUBTFUL, HR_JUDGED_WRONG };

/* Unless the condition of that number is sound, *message says why. It may name no shard. */
enum hr_judgement hr_filter_trial_judge(const struct hr_filter_trial *trial, size_t number,
                                        struct hr_trial_facts facts, struct hr_error *message);

#endif
