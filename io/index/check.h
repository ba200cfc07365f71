/*
 * An index may come from anywhere, and its checksums only show that it is as it was written. These
 * refuse what no shard could give, so that readers can take its numbers for sizes and offsets.
 */
#ifndef HR_IO_INDEX_CHECK_H
#define HR_IO_INDEX_CHECK_H

#include "io/index/seek.h"

/* The summary's format and codec must be known. */
bool hr_index_summary_fits(const struct hr_index_summary *summary, const struct hr_shard *shard);

bool hr_span_fits(const struct hr_seek_span *span, const struct hr_index_summary *summary,
                  const struct hr_shard *shard);

#endif
