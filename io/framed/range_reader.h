/*
 * Reads one range of records after another with a scanner. If the index says that a shard can seek,
 * it starts at the range's offset and reads little beyond its end. With any index, it fails unless
 * the range ends where the index says.
 */
#ifndef HR_IO_FRAMED_RANGE_READER_H
#define HR_IO_FRAMED_RANGE_READER_H

#include "io/index/seek.h"
#include "io/shard_reader.h"

/* For all the readers of a rank together. */
#define HR_SPARE_SCANNERS_MAX 32

enum hr_range_phase { HR_RANGE_IDLE, HR_RANGE_STARTING, HR_RANGE_SCANNING };

struct hr_range_reader {
    struct hr_shard_reader_config config;
    struct hr_seeker seeker;
    struct hr_scanner *scanner; /* NULL until a range needs it. */

    enum hr_range_phase phase;
    struct hr_range rest;
    bool must_verify;    /* hr_seeker_must_verify() has said so. */
    uint64_t end_offset; /* The range's, by the index. 0 unless it is inside a seekable shard. */

    /* A request takes long to answer, so spare scanners start on the next URLs as this one ends. */
    unsigned spares_max;
    unsigned spares_started;
    struct hr_spare {
        struct hr_scanner *scanner; /* NULL until it is needed. */
        const struct hr_shard *shard;
    } spares[HR_SPARE_SCANNERS_MAX];
};

/* These six are the calls of io/shard_reader.h. The reader must be zeroed before it is opened. */
void hr_range_reader_open(struct hr_range_reader *reader,
                          const struct hr_shard_reader_config *config);
enum hr_scan_result hr_range_reader_read(struct hr_range_reader *reader, struct hr_ranges *ranges,
                                         struct hr_shard_read *read, struct hr_error *error);
bool hr_range_reader_is_checking(const struct hr_range_reader *reader);
bool hr_range_reader_busy(const struct hr_range_reader *reader);
void hr_range_reader_forget(struct hr_range_reader *reader);
void hr_range_reader_close(struct hr_range_reader *reader);

/* Turn to a single range, of at least one place. Reads of an earlier one may still be in flight. */
void hr_range_reader_start(struct hr_range_reader *reader, struct hr_range range);

/* Work on that range. HR_SCAN_END means that it has been given whole, and has been checked. */
enum hr_scan_result hr_range_reader_next(struct hr_range_reader *reader, struct hr_shard_read *read,
                                         struct hr_error *error);

/* What a read comes to when hr_memory_take() has failed with that status. */
enum hr_scan_result hr_scan_without_memory(enum hr_status status, struct hr_error *error);

#endif
