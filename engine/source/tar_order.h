/*
 * Finding out early that tar shards are unsorted.
 *
 * A scan notices that only where a key comes back, which may be half a shard after the first half
 * sample. Building the index gets there before any batch. Where there is none, and the first
 * samples give cause for doubt, the first shard is read through in its place.
 */
#ifndef HR_ENGINE_SOURCE_TAR_ORDER_H
#define HR_ENGINE_SOURCE_TAR_ORDER_H

#include "engine/source/source.h"

/* For a source that will be read without an index. Other formats pass. */
HR_MUST_CHECK enum hr_status hr_tar_order_check(struct hr_source *source, struct hr_error *error);

/* Read on through the scanner's shard, for 1 GiB at most. Only being unsorted is a failure. */
HR_MUST_CHECK enum hr_status hr_tar_order_read_on(struct hr_scanner *scanner,
                                                  struct hr_reader *reader, struct hr_error *error);

#endif
