/*
 * An index may have been made by an earlier version, which read the shard wrongly. A look at the
 * shard tells, for far less than the scan that the index is there to spare.
 *
 * No look can rule out links, or samples whose members lie apart, in all of a large tar archive.
 * Its summary then presumes that every sample is like those that were seen: without links, and with
 * the same extensions. Readers check that, and have the shard scanned where it fails.
 */
#ifndef HR_IO_INDEX_SPOT_CHECK_H
#define HR_IO_INDEX_SPOT_CHECK_H

#include "io/index/index.h"

/* A tar archive of up to this size is vetted whole, and of a larger one so much of its start. */
#define HR_VETTED_TAR_BYTES HR_MIB

/*
 * False if the shard is not what the summary says, or only a scan can tell. file holds the summary
 * and its pages, under the shard's stamp. The summary gains what is presumed.
 */
bool hr_index_vet(const struct hr_index *index, size_t shard, const uint8_t *file,
                  struct hr_index_summary *summary, struct hr_reader *reader);

/* Whether the samples of a tar archive have the extensions that its summary presumes. */
bool hr_samples_are_as_presumed(const struct hr_index_summary *summary,
                                const struct hr_record *samples, uint32_t count);

#endif
