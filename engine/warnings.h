/* What is allowed, but is most likely a mistake that would lose records or feed wrong ones. */
#ifndef HR_ENGINE_WARNINGS_H
#define HR_ENGINE_WARNINGS_H

#include "engine/skips.h"
#include "engine/sources.h"
#include "ops/grouping.h"
#include "ops/schema.h"
#include "ops/survey.h"

/* Any thread may warn or take. The calls that warn do nothing for a source that has none. */
struct hr_warnings {
    const struct hr_schema *schema; /* NULL if the records' keys do not matter. */
    struct hr_skip_log log;

    /* Relaxed: the log has a lock of its own. */
    _Atomic unsigned waiting;
    _Atomic bool named_shard;
    _Atomic bool named_bucket;
};

void hr_warnings_init(struct hr_warnings *warnings, const struct hr_schema *schema);
void hr_warnings_destroy(struct hr_warnings *warnings);
bool hr_warnings_take(struct hr_warnings *warnings, struct hr_error *warning);

/* Whether a feature would give empty rows, and no error, if its key were mistyped. */
bool hr_warnings_want_keys(const struct hr_warnings *warnings);

/* Finish a survey of the source's first records, and name such keys that none of them has. */
void hr_warn_of_absent_keys(const struct hr_source *source, struct hr_survey *survey);

/* Of options that no source's format heeds, and of stray files among bare tokens. */
void hr_warn_of_formats(const struct hr_sources *sources);

/* That shard has no place. Only the first such shard is named. */
void hr_warn_of_barren_shard(const struct hr_source *source, size_t shard);

/* A bucket that has never filled is being dropped, with so many records. Likewise. */
void hr_warn_of_starved_bucket(const struct hr_source *source, const struct hr_grouping *grouping,
                               uint32_t bucket, uint32_t records);

#endif
