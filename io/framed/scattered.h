/*
 * Scattered reads: many short ranges of seekable shards at once, whose records are given in order.
 *
 * The index cuts each range into pieces of one read each, and consecutive pieces share a chunk.
 * While reads come back at once, one chunk is read at a time, so that it is checked while in cache.
 * When they do not, all pieces are in flight together.
 *
 * Only pieces of good records are handled here. The range reader reads any other again, so that it
 * alone reports damage, failed reads and a wrong index.
 */
#ifndef HR_IO_FRAMED_SCATTERED_H
#define HR_IO_FRAMED_SCATTERED_H

#include "io/framed/range_reader.h"

struct hr_piece;

struct hr_scattered {
    struct hr_range_reader *range_reader; /* Its config and its seeker serve both. */
    const struct hr_index *index;
    const struct hr_scan_config *scan;
    enum hr_cpu_level level;
    struct hr_kept_decoder decoder;
    unsigned slow_chunks; /* How many more must come at once before reading ahead stops. */

    struct hr_range uncut; /* Of the caller's ranges: what is not yet cut into pieces. */
    uint64_t owed_records; /* Taken from those ranges, and not yet given. */
    bool has_rest;         /* Their rest is already in uncut or in pieces, so as to be read once. */

    /* What the caller had no room for, of the piece that was given last. */
    struct hr_buffer *surplus;
    struct hr_record *surplus_records;
    struct hr_run surplus_run;

    /* A ring, and counts of pieces: released <= given <= submitted <= found. */
    struct hr_piece *pieces;
    size_t pieces_max; /* A power of two. */
    uint64_t released; /* So the next is the first of the oldest chunk. */
    uint64_t given;
    uint64_t submitted;
    uint64_t found;
};

/* The size of a struct hr_scattered together with the ring that follows it. */
size_t hr_scattered_bytes(const struct hr_shard_reader_config *config);

/* These four are the calls of io/shard_reader.h. Opening takes that many zeroed bytes. */
void hr_scattered_open(struct hr_scattered *scattered, struct hr_range_reader *range_reader);
enum hr_scan_result hr_scattered_read(struct hr_scattered *scattered, struct hr_ranges *ranges,
                                      struct hr_shard_read *read, struct hr_error *error);
bool hr_scattered_busy(const struct hr_scattered *scattered);
void hr_scattered_close(struct hr_scattered *scattered);

#endif
