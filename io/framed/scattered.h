/*
 * Reads many short stretches of seekable shards at once, and yields their records in order.
 *
 * Stretches are cut into ranges, and consecutive ranges form a group, which shares a chunk. While
 * reads come back at once, one group is read at a time, so that it is checked while in cache;
 * otherwise all are in flight together.
 *
 * It only handles ranges of good records. Any other goes to a passage, so what is said of damage,
 * of a failed read or of a wrong index is said in one place.
 */
#ifndef HR_IO_FRAMED_SCATTERED_H
#define HR_IO_FRAMED_SCATTERED_H

#include "io/framed/range_reader.h"

struct hr_gather;

struct hr_gather_config {
    struct hr_passage *passage; /* It has an index. The gather drives it. */
    const struct hr_scan_config *scan;
    size_t ranges_max; /* How many it looks up and reads ahead. */

    /* Gives the next stretch, or false when there is none for now. */
    bool (*next_stretch)(void *context, struct hr_range *stretch);
    void *context;
};

/* What config points to is borrowed. */
HR_MUST_CHECK enum hr_status hr_gather_create(const struct hr_gather_config *config,
                                              struct hr_gather **gather, struct hr_error *error);

/*
 * As hr_passage_next(), and HR_SCAN_END when every stretch is done. records must have room for
 * all places that have been asked for and not yet given. *shard is the one that run lies in.
 */
enum hr_scan_result hr_gather_next(struct hr_gather *gather, struct hr_reader *reader,
                                   enum hr_need need, struct hr_record *records, size_t *shard,
                                   struct hr_run *run, struct hr_error *error);

/* Whether reads of its own are in flight. Until none is, it must not be stopped or destroyed. */
bool hr_gather_busy(const struct hr_gather *gather);

/* Forget every stretch and give back all memory. */
void hr_gather_stop(struct hr_gather *gather);

/* Accepts NULL. */
void hr_gather_destroy(struct hr_gather *gather);

#endif
