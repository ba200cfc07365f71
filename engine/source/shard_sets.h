/* The shards that a source had before some were added, and what a plan needs to know of a set. */
#ifndef HR_ENGINE_SOURCE_SHARD_SETS_H
#define HR_ENGINE_SOURCE_SHARD_SETS_H

#include "engine/source/source.h"

/*
 * Of its name and size, so unlike its number it stays when shards are added. A set's digest is the
 * sum of these, so that a part's can be had without a pass.
 */
uint64_t hr_digest_shard(const struct hr_source *source, uint64_t number);

/* A number for a shard that no other has, and that stays when shards are added. */
uint64_t hr_lasting_shard_number(const struct hr_source *source, uint64_t number);

/* Of a source that is open: give it one set, of all its shards. False if memory is refused. */
bool hr_source_open_sets(struct hr_source *source);
void hr_source_close_sets(struct hr_source *source);

static inline struct hr_shard_set *hr_source_whole_set(const struct hr_source *source)
{
    return &source->sets[source->set_count - 1];
}

/*
 * Whether taking one run of neighbouring shards from the source's oldest set leaves so many, with
 * that digest. If so, *gap gets where that run starts.
 */
bool hr_source_finds_former_set(const struct hr_source *source, uint64_t count, uint64_t digest,
                                uint64_t *gap);

/* Make what was found so its oldest set. False if memory is refused. */
bool hr_source_add_former_set(struct hr_source *source, uint64_t count, uint64_t gap,
                              uint64_t until_epoch);

/* Of a counted source: fill in a set's record_starts and byte_starts. False if memory is refused.
 */
bool hr_set_count(struct hr_shard_set *set, const struct hr_source *source);

#endif
