/*
 * An index may have been made by an earlier version, which read the shard wrongly. The
 * shard's start tells, for far less than the scan that the index is there to spare.
 */
#ifndef HR_IO_INDEX_VET_H
#define HR_IO_INDEX_VET_H

#include "io/index.h"

/* So much of a tar archive is read to vet its index. */
#define HR_VETTED_TAR_BYTES HR_MIB

/*
 * False if the shard is not of the kind that the summary says, or is a tar archive that starts with
 * links or with what look like halves of samples.
 */
bool hr_index_vet(const struct hr_index *index, size_t shard,
                  const struct hr_index_summary *summary, struct hr_reader *reader);

#endif
