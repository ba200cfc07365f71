/*
 * How the reading of a source is portioned among threads. None of it changes the order, so it may
 * suit the machine.
 *
 * Each strand of the plan is cut into segments, which are dealt to its lanes in turn. Lanes read
 * side by side, so even one strand keeps many threads busy. A segment starts where reading can: at
 * an unequal block, at any record of an indexed shard that can seek, and else at a shard's start.
 */
#ifndef HR_ENGINE_SOURCE_PORTIONS_H
#define HR_ENGINE_SOURCE_PORTIONS_H

#include "engine/order/plan.h"

#define HR_PARCEL_RECORDS_MAX 4096

struct hr_portions {
    uint32_t parcel_records;
    uint32_t usual_parcel_records; /* Fewer, where a parcel ends with its blocks. */
    uint64_t parcel_bytes_max; /* A parcel ends early if records are far larger than was thought. */
    uint32_t strand_lanes;
    bool segments_are_whole;  /* Whole shards, or whole unequal blocks. */
    uint64_t segment_size;    /* In those; or else in records, and then whole parcels. */
    uint64_t segment_parcels; /* About how many; 0 if that is not known. */
    uint32_t ring_slots;      /* A power of two. */
    uint64_t rows_ahead;      /* How far each split reads ahead of what has been taken from it. */
    bool has_spare_lanes;     /* Threads with nothing else to do should read further than that. */
    size_t chunk_bytes;
};

/* What they are chosen from. */
struct hr_reading_facts {
    uint64_t threads; /* Those that can work at once. */
    uint64_t limit_bytes;
    uint64_t splits;  /* That this rank reads. */
    double share;     /* The source's, of the rows in a mix; else 1. */
    uint64_t records; /* UINT64_MAX if they have not been counted. */
    uint64_t record_bytes;
    uint64_t shard_bytes; /* The mean, after decompression. */
    uint64_t lane_bytes;  /* What a lane holds while it reads: a chunk, and any decoder. */
    bool frees_chunks;    /* Its records are replaced as soon as they are read. */
    uint64_t read_bytes;  /* As the user set it, or 0. */
    uint64_t
        entry_bytes; /* The most that starting inside a shard wastes; UINT64_MAX if it cannot. */

    /* What storage needs in flight to hide its latency; 0 for local files. */
    uint64_t storage_lanes;
    uint64_t storage_bytes;
    bool deals_row_groups; /* They then stand for the shards above. */
};

struct hr_portions hr_portions_choose(const struct hr_plan *plan,
                                      const struct hr_reading_facts *facts);

/* Whether whole shards are too few and too large to keep the threads busy. */
bool hr_portions_want_index(const struct hr_plan *plan, const struct hr_reading_facts *facts);

#endif
