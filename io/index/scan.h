/* Indexing one shard of framed bytes: a scan whose places go to a file. */
#ifndef HR_IO_INDEX_SCAN_H
#define HR_IO_INDEX_SCAN_H

#include "io/index/tools.h"

/* hr_shard_count() for such a shard. */
HR_MUST_CHECK enum hr_status hr_index_scan(const struct hr_index *index, size_t shard,
                                           struct hr_index_tools *tools,
                                           struct hr_index_summary *summary,
                                           struct hr_error *error);

#endif
