/* Reading a shard of any format from front to back, for callers that can sleep. */
#ifndef HR_IO_SHARD_SCAN_H
#define HR_IO_SHARD_SCAN_H

#include "io/shard_reader.h"

/* Zeroed and given the first two members, it is ready. */
struct hr_shard_scan {
    struct hr_shard_reader_config config;
    struct hr_reader *storage;
    uint64_t limit_bytes; /* The memory_limit that messages name; 0 for that of its memory. */
    bool never_sleeps;    /* It gives HR_SCAN_WAITING instead, so that scans can share a thread. */

    struct hr_shard_reader *reader;
    struct hr_ranges ranges;
};

/* Turn to a range. Its count may be HR_TO_THE_END only for a table, or if there is no index. */
void hr_shard_scan_start(struct hr_shard_scan *scan, struct hr_range range);

/* As hr_scanner_wait_next(). The records last until the next call. */
enum hr_scan_result hr_shard_scan_next(struct hr_shard_scan *scan, struct hr_record *records,
                                       uint32_t capacity, struct hr_run *run,
                                       struct hr_error *error);

/* Wait for its reads, and give back all memory. It may be started again. */
void hr_shard_scan_stop(struct hr_shard_scan *scan);

/* What is known of the range's shard. Stopping forgets it. */
struct hr_shard_facts hr_shard_scan_facts(const struct hr_shard_scan *scan);

/* Fail as reading the first damage that the index knows of would. HR_OK if it knows of none. */
HR_MUST_CHECK enum hr_status hr_index_refuse_damage(const struct hr_index *index,
                                                    const struct hr_reader_config *reading,
                                                    struct hr_error *error);

#endif
