/*
 * The length of every record of a source, stored with its index. From them, a run's groups can be
 * worked out without reading its data. They are a cache: what is missing or wrong is made again.
 */
#ifndef HR_ENGINE_SOURCE_LENGTHS_H
#define HR_ENGINE_SOURCE_LENGTHS_H

#include "engine/source/measure.h"
#include "engine/source/shard_pass.h"
#include "engine/source/source.h"

struct hr_lengths; /* Of one source. Used by one thread at a time. */

/*
 * The source is borrowed. It is counted (has its index), its records are grouped, and any map has a
 * version. Loads or builds the stored lengths of every shard, telling the source's reporter.
 */
HR_MUST_CHECK enum hr_status hr_lengths_open(const struct hr_source *source,
                                             struct hr_index_share share,
                                             struct hr_lengths **lengths, struct hr_error *error);

/*
 * The range lies within its shard. If that shard's file is missing or damaged, it is measured
 * again first. The reporter is not told of that, since this call may be on any thread.
 */
HR_MUST_CHECK enum hr_status hr_lengths_read(struct hr_lengths *lengths, struct hr_range range,
                                             struct hr_measure *measures, struct hr_error *error);

/* Whether some measure that it has given is_rough. */
bool hr_lengths_were_rough(const struct hr_lengths *lengths);

/* Accepts NULL. */
void hr_lengths_close(struct hr_lengths *lengths);

/*
 * Changes whenever the stored lengths could: the shards, their times, the preparation. Needs
 * no open, but the source is counted.
 */
uint64_t hr_lengths_digest(const struct hr_source *source);

/*
 * Needs no index. Up to capacity good or filtered records, and about 4 MiB, from the starts of up
 * to 16 shards spread evenly over the source. It depends on the data and the preparation alone, so
 * it may fix an order. Call it on the thread that the source's reporter expects.
 */
HR_MUST_CHECK enum hr_status hr_lengths_sample(const struct hr_source *source,
                                               struct hr_measure *measures, uint32_t capacity,
                                               uint32_t *count, struct hr_error *error);

#endif
