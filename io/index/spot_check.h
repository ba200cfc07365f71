/*
 * An index may have been made by an earlier version, which read the shard wrongly. A spot check of
 * the shard tells, for far less than the scan that the index is there to spare.
 *
 * In a large tar archive, a spot check cannot rule out links, or samples whose members lie apart.
 * The summary is then unverified: it notes the extensions of the samples that were seen. A reader
 * that meets a link, or a sample with other extensions, verifies the summary by a full scan.
 */
#ifndef HR_IO_INDEX_SPOT_CHECK_H
#define HR_IO_INDEX_SPOT_CHECK_H

#include "io/index/index.h"

/* A tar archive of up to this size is checked whole. Of a larger one, so much of its start is. */
#define HR_SPOT_CHECK_TAR_BYTES HR_MIB

/*
 * False if the shard is not what the summary says, or only a scan can tell. file holds the summary
 * and its pages, under the shard's stamp. A tar archive's may be marked as unverified.
 */
bool hr_index_spot_check(const struct hr_index *index, size_t shard, const uint8_t *file,
                         struct hr_index_summary *summary, struct hr_reader *reader);

/* Whether the samples of a tar archive have the extensions that its summary expects. */
bool hr_samples_are_as_expected(const struct hr_index_summary *summary,
                                const struct hr_record *samples, uint32_t count);

#endif
