/* Reads and measures a range of places as a lane would, but sleeps for its reads. */
#ifndef HR_ENGINE_SOURCE_MEASURER_H
#define HR_ENGINE_SOURCE_MEASURER_H

#include <semaphore.h>

#include "engine/source/measure.h"
#include "engine/source/source.h"
#include "io/shard_scan.h"

/* Of every option that the measure of a place depends on. The index's names hold the others. */
uint64_t hr_measured_digest(const struct hr_source *source);

/* It belongs to the thread that opened it, and must not be moved. */
struct hr_measurer {
    const struct hr_source *source;
    struct hr_scan_config scan;
    struct hr_shard_scan shard;
    struct hr_preparer *preparer;
    sem_t *turns; /* If it is set, one of these is taken to prepare records. */
    uint64_t shard_number;
    uint64_t next_place;
    bool is_waiting; /* Its scan never sleeps, and the last call stopped for a read. */
};

/* How many measure side by side. From a server there are more than threads, since most wait. */
uint64_t hr_measurers_at_once(const struct hr_source *source);

/* With no index, it is for the first few places of shards. Close it in any case. */
HR_MUST_CHECK enum hr_status
hr_measurer_open(struct hr_measurer *measurer, const struct hr_source *source,
                 const struct hr_index *index, struct hr_memory *memory,
                 struct hr_io_counters *counters, struct hr_error *error);
void hr_measurer_close(struct hr_measurer *measurer);

/* Turn to a range, whether or not the last has ended. */
void hr_measurer_start(struct hr_measurer *measurer, struct hr_range range);

/*
 * Do a bounded piece of work, which measures from 0 to capacity places. HR_END means that the range
 * has been given whole, and agrees with any index. HR_LIMIT means that memory is short at present.
 */
HR_MUST_CHECK enum hr_status hr_measurer_next(struct hr_measurer *measurer,
                                              struct hr_measure *measures, uint64_t capacity,
                                              uint32_t *count, struct hr_error *error);

/* Give back the memory that it keeps for the next range. */
void hr_measurer_stop(struct hr_measurer *measurer);

#endif
