/* Finding both files of a format that keeps a sidecar beside each shard. */
#ifndef HR_IO_LIST_SIDECARS_H
#define HR_IO_LIST_SIDECARS_H

#include "io/format/format.h"
#include "io/storage/shards.h"

/*
 * Give each shard its sidecar, if it has one. A listed sidecar stands for its shard. stated is the
 * format that the shards must have, or NULL. Free the shards in any case.
 */
HR_MUST_CHECK enum hr_status
hr_sidecars_find(struct hr_shards *shards, const struct hr_format *stated, struct hr_error *error);

/* Users also name such a pair by its paths without their endings. Add its shard, if it exists. */
HR_MUST_CHECK enum hr_status hr_shards_add_by_stem(struct hr_shards *shards,
                                                   const struct hr_shard *stem,
                                                   struct hr_error *error);

#endif
