/*
 * A reader moves ranges of shards into memory, for the thread that opened it. It opens local files
 * itself, so callers deal in shards and never in descriptors. Reads of another storage, of which it
 * can serve one, it sends on to that.
 */
#ifndef HR_IO_READ_READER_H
#define HR_IO_READ_READER_H

#include <headrace.h>

#include "base/counter.h"
#include "base/memory.h"
#include "io/read/latency.h"
#include "io/storage/shards.h"

/* The alignment of offset, size and address that direct reads need. */
#define HR_READ_ALIGNMENT 4096

struct hr_descriptors;
struct hr_file;
struct hr_reader;
struct hr_reader_kind;
struct hr_shared_files;

/* One request. It and its bytes must stay where they are until it is done. */
struct hr_read {
    const struct hr_shard *shard;
    struct hr_buffer *buffer; /* Holds data. Leaked if a failed ring may yet write to it. */
    uint8_t *data;
    uint64_t offset;
    size_t size; /* May pass the end of the shard, for alignment's sake. */

    /* Set by the reader. Without a failure, all of the range that is in the shard has arrived. */
    bool done;
    int failure;                  /* 0 if none. hr_read_explain() words it. */
    const struct hr_error *cause; /* Set if the storage has worded the failure. */

    /* The reader's own. */
    size_t received;
    void *file; /* Its struct hr_file; or, while a storage has the read, its mailbox. */
    bool is_auxiliary;
    bool direct;
    struct hr_memory *memory; /* Set for a whole file. */
    bool is_opening;          /* The kind is opening that file. */
    bool opens_plainly;       /* The kind has failed to, in a way that open() may get past. */
    struct hr_read *next;
    struct hr_read *older; /* Among those that are pending. */
    struct hr_read *newer;
    uint64_t awaited_at_ns; /* 0 until the thread first waits for it. */
    uint64_t started_at_ns; /* When its latest request went to the kernel or to a server. */
    uint64_t ended_at_ns;   /* Set by a storage that does its own reading. */

    /* Set by such a storage. */
    uint64_t fetched_bytes;
    uint64_t cached_bytes;

    /* The disk cache's own. It has the parts of a read that it lacks fetched as other reads. */
    struct hr_read *whole; /* The read that this is a piece of, or NULL. */
    unsigned pieces;       /* Those of this read that are not over. */
    bool passes_cache;
};

/* What one thread has spent on input. The fields mean what they do in struct hr_stats. */
struct hr_io_counters {
    hr_counter reads;
    hr_counter read_bytes;
    hr_counter direct_bytes;
    hr_counter fetched_bytes;
    hr_counter cached_bytes;
    hr_counter decoded_bytes;
    hr_counter read_ns;
    hr_counter decompress_ns;
    hr_counter check_ns;
    hr_counter prepare_ns;

    /* Edge AWAITED: the shard's store releases the time, and hr_awaited_shard() acquires it. */
    _Atomic(const struct hr_shard *) awaited;
    _Atomic uint64_t awaited_at_ns;

    struct hr_latency latency;
};

/* From any thread: the shard that the counters' thread waits for, and for how long; or NULL. */
const struct hr_shard *hr_awaited_shard(const struct hr_io_counters *counters, uint64_t *waited_ns);

struct hr_reader_config {
    const struct hr_reader_kind *kind;
    bool direct;        /* Pass by the page cache, for each file that allows it. */
    unsigned depth;     /* Reads in flight at most; more wait their turn. */
    size_t read_bytes;  /* Aligned. No request to storage is larger; 0 sets no limit. */
    bool may_fall_back; /* To pread, if this thread is refused what the kind needs. */

    /* A reader keeps up to descriptors_max files open by itself. With 0, it uses shared_files. */
    unsigned descriptors_max;
    struct hr_shared_files *shared_files;
};

struct hr_reader_choice {
    const struct hr_reader_kind *kind;
    const char *name;
    char reason[160];
};

/*
 * Resolve io_engine ("auto", "io_uring" or "pread") by trying a real read. "auto" falls back to
 * pread; a refused "io_uring" is HR_UNSUPPORTED.
 */
HR_MUST_CHECK enum hr_status
hr_reader_choose(const char *io_engine, struct hr_reader_choice *choice, struct hr_error *error);

/*
 * Set config->shared_files, so that this many readers together keep within this many descriptors.
 * If that leaves no room for a ring on each and they may fall back, only some get one, or none;
 * then config and choice are changed to say so.
 */
HR_MUST_CHECK enum hr_status hr_shared_files_create(struct hr_reader_config *config,
                                                    uint64_t readers, uint64_t descriptors,
                                                    struct hr_reader_choice *choice,
                                                    struct hr_error *error);

/* Its readers must be closed. Accepts NULL. */
void hr_shared_files_destroy(struct hr_shared_files *shared);

/* counters is borrowed until the reader is closed, and may be NULL. */
HR_MUST_CHECK enum hr_status hr_reader_open(const struct hr_reader_config *config,
                                            struct hr_io_counters *counters,
                                            struct hr_reader **reader, struct hr_error *error);

/* The counters that were given at opening, or else its own. */
struct hr_io_counters *hr_reader_counters(struct hr_reader *reader);

/* Its open files, which also say whether reads are direct. */
struct hr_descriptors *hr_reader_descriptors(struct hr_reader *reader);

/* The size that the user wants of a read; or usual_bytes, if none was given. */
size_t hr_reader_read_bytes(const struct hr_reader *reader, size_t usual_bytes);

/* Waits for the reads of files that are in flight first; all others fail. Accepts NULL. */
void hr_reader_close(struct hr_reader *reader);

/* Queue a read. It starts at the next poll or wait, at the latest. */
void hr_reader_submit(struct hr_reader *reader, struct hr_read *read);

/*
 * Queue a read of an open auxiliary file (see descriptors.h), which must hold the whole range. The
 * read's shard only names it in a stall.
 */
void hr_reader_submit_auxiliary(struct hr_reader *reader, struct hr_read *read,
                                struct hr_file *file);

/*
 * Queue the opening and reading of all of a local file that is read only once, through the page
 * cache. Of its shard only the path and the parent count. size is the most that is accepted, and
 * becomes the file's. Unless the read has a buffer that is large enough, it gets one from memory as
 * for work ahead of need. The caller releases that, even after a failure; see descriptors.h.
 */
void hr_reader_submit_whole(struct hr_reader *reader, struct hr_read *read,
                            struct hr_memory *memory);

/* Start what is queued and mark what has finished, without waiting for more. Returns how many. */
size_t hr_reader_poll(struct hr_reader *reader);

/* Poll, but leave the finished reads to be counted by the next poll or wait. */
void hr_reader_advance(struct hr_reader *reader);

/* Poll, but sleep until a read finishes or hr_reader_wake() is called, if any is pending. */
size_t hr_reader_wait(struct hr_reader *reader);

/* End the current wait, or else the next. The one call that any thread may make. */
void hr_reader_wake(struct hr_reader *reader);

/* Reads submitted and not yet done. */
size_t hr_reader_pending(const struct hr_reader *reader);

/* Word a failed read, naming its shard. Returns the status. */
enum hr_status hr_read_explain(const struct hr_read *read, struct hr_error *error);

#endif
