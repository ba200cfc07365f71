/*
 * How one reader opens files. It uses the table that its pipeline's readers share. If other threads
 * have pinned all of that, it has a slot of its own, so it never waits for them.
 */
#ifndef HR_IO_READ_DESCRIPTORS_H
#define HR_IO_READ_DESCRIPTORS_H

#include <fcntl.h>

#include "io/read/file_table.h"
#include "io/storage/shards.h"

/* Without O_NONBLOCK, a pipe that has taken a file's name would hang the thread. */
#define HR_OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

/* Failures that have no errno value. */
enum {
    HR_FILE_CHANGED = -1, /* Its size or time is not what was listed. */
    HR_FILE_ENDED_EARLY = -2,
    HR_FILE_MUST_WAIT = -3, /* No descriptor can be had until one of this reader's reads ends. */

    /* Of hr_reader_submit_whole(). */
    HR_FILE_IRREGULAR = -4,
    HR_FILE_TOO_LARGE = -5,
    HR_FILE_NO_ROOM = -6
};

struct hr_descriptors {
    struct hr_file_table *shared; /* Borrowed. It may be NULL. */
    struct hr_file_table *own;
    bool direct;

    unsigned held;        /* Pins, apart from that of lent. */
    struct hr_file *lent; /* The auxiliary file that was last found or opened. */
    uint64_t stale_key;   /* Of the auxiliary file that must be opened afresh. */
};

/* Keep the shard open until hr_descriptors_release(). Returns 0, an errno value or HR_FILE_*. */
HR_MUST_CHECK int hr_descriptors_acquire(struct hr_descriptors *descriptors,
                                         const struct hr_shard *shard, struct hr_file **file);

/* Likewise keep an auxiliary file that is on loan. */
void hr_descriptors_hold(struct hr_descriptors *descriptors, struct hr_file *file);

void hr_descriptors_release(struct hr_descriptors *descriptors, struct hr_file *file);

/* As hr_file_compare(), for a shard that is open. For any other it returns 0. */
int hr_descriptors_compare(struct hr_descriptors *descriptors, const struct hr_shard *shard);

/*
 * A file that is read once takes a slot, so that it counts, but nobody can find it there. Reserve
 * one, whose descriptor is -1 until the caller opens the file; or open it here. Both return what
 * hr_descriptors_acquire() does. Discarding closes it.
 */
HR_MUST_CHECK int hr_descriptors_reserve(struct hr_descriptors *descriptors, struct hr_file **file);
HR_MUST_CHECK int hr_descriptors_open_once(struct hr_descriptors *descriptors, const char *path,
                                           struct hr_file **file);
void hr_descriptors_discard(struct hr_descriptors *descriptors, struct hr_file *file);

/*
 * An auxiliary file is a local file that goes with a shard, such as its index. It is known by the
 * shard and a key, and is lent until the next of these calls, or until the reader next advances.
 * Finding gives NULL unless it is open; opening returns what hr_descriptors_acquire() does.
 */
struct hr_file *hr_descriptors_find_auxiliary(struct hr_descriptors *descriptors,
                                              const struct hr_shard *shard, uint64_t key);
HR_MUST_CHECK int hr_descriptors_open_auxiliary(struct hr_descriptors *descriptors,
                                                const struct hr_shard *shard, uint64_t key,
                                                const char *path, struct hr_file **file);

/* Have this reader open the auxiliary file afresh, to get whichever file has its name by then. */
void hr_descriptors_forget_auxiliary(struct hr_descriptors *descriptors,
                                     const struct hr_shard *shard, uint64_t key);

void hr_descriptors_end_loan(struct hr_descriptors *descriptors);

/* Returns 0 if it is still as it was listed, HR_FILE_CHANGED or an errno value. */
int hr_file_compare(const struct hr_file *file, const struct hr_shard *shard);

/* Go through the page cache from now on. False if the system refuses. */
bool hr_file_end_direct(struct hr_file *file);

#endif
