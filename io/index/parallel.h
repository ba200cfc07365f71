/*
 * Lets threads that have no shard left help to index the large ones of others.
 *
 * The rest of such a shard is cut into parts at arbitrary offsets. Any thread scans a part from its
 * first byte, which is mostly inside a record, and so recovers as it would from damage. It lists
 * the offsets of the last unbroken run of good records that it meets. That list is only a guess:
 * the records may be false ones, such as TFRecords inside a payload.
 *
 * The shard's owner goes through it in order, so it always knows a true start of a place. What a
 * scanner finds from an offset on depends on that offset alone. So if a list has the owner's
 * offset, the rest of that list is what the owner would find, and it jumps to the list's end.
 * Anywhere else it scans for itself, damage included. The index is therefore that of a plain scan,
 * whatever the parts, the timing or the bytes.
 *
 * A compressed part starts at the first bytes that look like a frame, and lists its frames too. The
 * owner uses the list only if it has the frame that the owner is in, which also tells where the
 * part lies after decompression.
 */
#ifndef HR_IO_INDEX_PARALLEL_H
#define HR_IO_INDEX_PARALLEL_H

#include <pthread.h>

#include "base/numbers.h"
#include "io/index/tools.h"

/* Long enough that finding its first record costs little. */
#define HR_SCAN_PART_BYTES (4 * HR_MIB)
#define HR_SCAN_PARTS_MAX 128

/* The threads that index one set of shards. */
struct hr_scan_team {
    uint64_t part_bytes;    /* The usual size. */
    _Atomic size_t helpers; /* Relaxed: it only says whether cutting a shard is worth while. */

    /* The lock guards the rest, and every scan in the list. */
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    pthread_cond_t part_is_done;
    size_t owners; /* Threads that may yet start a scan. */
    struct hr_parallel_scan *scans;
};

#define HR_SCAN_TEAM(usual_part_bytes)                                                             \
    {                                                                                              \
        .part_bytes = (usual_part_bytes), .lock = PTHREAD_MUTEX_INITIALIZER,                       \
        .has_work = PTHREAD_COND_INITIALIZER, .part_is_done = PTHREAD_COND_INITIALIZER             \
    }

/* A thread joins before it takes a shard, and leaves when there are no more for it. */
void hr_scan_team_join(struct hr_scan_team *team);
void hr_scan_team_leave(struct hr_scan_team *team);

/* Scan parts for the threads in tools->team, until all of them have left. */
void hr_scan_team_help(const struct hr_index_tools *tools);

/* Until it is done, it belongs to the thread that scans it. */
struct hr_scan_part {
    uint64_t start_offset; /* These two are as stored. */
    uint64_t end_offset;
    bool is_done;
    struct hr_buffer *list; /* NULL if there was no room for one. */
};

/* One shard's parts. */
struct hr_parallel_scan {
    const struct hr_shard *shard;
    struct hr_memory *memory;
    struct hr_index_tools *owner;
    struct hr_shard_kind kind; /* Its format is NULL until the scan is in the team's list. */
    struct hr_parallel_scan *next;

    uint64_t helped_bytes;
    uint64_t part_bytes;
    uint64_t cut_offset; /* Where the next part starts. */
    uint64_t cut;        /* These two count parts, which lie in a ring. */
    uint64_t passed;
    struct hr_scan_part parts[HR_SCAN_PARTS_MAX];
};

/* Consecutive good records. */
struct hr_listed {
    const uint64_t *offsets; /* Of count records, and of one more that follows them. */
    size_t count;
    const struct hr_frame *frames; /* All that they lie in, and maybe later ones. */
    size_t frame_count;
};

/* These three are the owner's. Without a team or a helper, they do nothing. */
void hr_parallel_scan_open(struct hr_parallel_scan *scan, const struct hr_shard *shard,
                           struct hr_memory *memory, struct hr_index_tools *owner);

/*
 * The owner has got to mark, after so many places. Without compression, both offsets of its frame
 * are the mark's own. Lends the records that are known to follow, until the next call. The owner's
 * scanner may have been used for a part, and is then stopped.
 */
struct hr_listed hr_parallel_scan_from(struct hr_parallel_scan *scan,
                                       const struct hr_shard_kind *kind, struct hr_mark mark,
                                       uint64_t places);

/* Waits for the parts that are being scanned. */
void hr_parallel_scan_close(struct hr_parallel_scan *scan);

#endif
