/* What is allowed, but is most likely a mistake that would lose records or feed wrong ones. */
#ifndef HR_ENGINE_SOURCE_WARNINGS_H
#define HR_ENGINE_SOURCE_WARNINGS_H

#include "engine/source/skips.h"
#include "engine/source/source.h"
#include "ops/group/grouping.h"
#include "ops/schema/schema.h"

/* Any thread may warn or take. The calls that warn do nothing for a source that has none. */
struct hr_warnings {
    const struct hr_schema *schema; /* NULL if the records' keys do not matter. */
    struct hr_skip_log log;

    /* Relaxed: the log has a lock of its own. */
    _Atomic unsigned waiting;
    _Atomic bool named_shard;
    _Atomic bool named_left_over;
    _Atomic bool named_bucket;
    _Atomic bool named_filter;
    _Atomic bool named_splits;
    _Atomic bool named_formatting;
    _Atomic bool saw_window;
};

void hr_warnings_init(struct hr_warnings *warnings, const struct hr_schema *schema);
void hr_warnings_destroy(struct hr_warnings *warnings);
bool hr_warnings_take(struct hr_warnings *warnings, struct hr_error *warning);

/* shard may be NULL. Without memory the warning is lost, and the run goes on. */
void hr_warn(struct hr_warnings *warnings, const struct hr_shard *shard, struct hr_error *warning);

/* Of options that no source's format heeds. */
void hr_warn_of_formats(const struct hr_source *sources, size_t count);

/* That shard has no place. Only the first such shard is named. */
void hr_warn_of_barren_shard(const struct hr_source *source, size_t shard);

/* About that share of the source's tokens fills no row. Only the first such source is named. */
void hr_warn_of_tokens_left_over(const struct hr_source *source, double share);

/* A bucket that has never filled is being dropped, with so many records. Likewise. */
void hr_warn_of_starved_bucket(const struct hr_source *source, const struct hr_grouping *grouping,
                               uint32_t bucket, uint32_t records);

/* A split has had so many records in an epoch, and none was kept. Likewise. */
void hr_warn_of_nothing_kept(const struct hr_source *source, uint64_t records);

/* remainder=drop loses that share of an epoch, since its splits differ. Likewise. */
void hr_warn_of_unequal_splits(const struct hr_source *source, double share);

/* Its texts spell special tokens, and special_tokens is not set. Likewise. */
void hr_warn_of_formatted_text(const struct hr_source *source, const struct hr_shard *shard);

/* The lengths of a window that is about to be grouped. Only the first window is looked at. */
void hr_warn_of_lone_values(const struct hr_source *source, const struct hr_grouping *grouping,
                            const uint32_t *lengths, uint32_t count);

#endif
