/*
 * A digest of a few kilobytes from each of a source's shards. It tells data that was made again
 * under the same names and sizes from the data that a position was saved with.
 */
#ifndef HR_IO_INDEX_FINGERPRINT_H
#define HR_IO_INDEX_FINGERPRINT_H

#include "io/scan/scanner.h"

struct hr_fingerprint {
    uint64_t heads; /* Of each shard's first bytes. */
    uint64_t tails; /* Of its middle and its end; 0 if a server sends only whole shards. */
};

/*
 * Read it from the shards or, if they are many, from the index folder, where it is kept for as long
 * as their sizes and times stay. Setting *stop makes the call fail with HR_CANCELLED.
 */
HR_MUST_CHECK enum hr_status
hr_fingerprint_take(const struct hr_shards *shards, const struct hr_scan_config *scan,
                    const char *index_dir, struct hr_reader *reader, const _Atomic bool *stop,
                    struct hr_fingerprint *fingerprint, struct hr_error *error);

/* Whether that call uses the index folder. */
bool hr_fingerprint_is_cached(const struct hr_shards *shards);

#endif
