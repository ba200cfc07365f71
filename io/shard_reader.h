/*
 * The shard reader: give it ranges of records, and it gives their records, in order.
 *
 * It is the one way in which a run reads data. Each family of formats is a row in the table in
 * shard_reader.c. A reader never waits, so one thread can drive many, and it may move to another
 * thread whenever it is not busy.
 */
#ifndef HR_IO_SHARD_READER_H
#define HR_IO_SHARD_READER_H

#include "base/range.h"
#include "io/index/cut.h"
#include "io/index/tools.h"

/*
 * Count a shard's records and note where they start: write its index file, and give its summary. It
 * sleeps for its reads. HR_LIMIT means that memory is short at present, and HR_CANCELLED that
 * tools->stop was set.
 */
HR_MUST_CHECK enum hr_status hr_shard_count(const struct hr_index *index, size_t shard,
                                            struct hr_index_tools *tools,
                                            struct hr_index_summary *summary,
                                            struct hr_error *error);

/*
 * About how many decoded bytes are wasted, at most, by a range that starts inside the shard: 0
 * without compression, a frame for seekable zstd, and UINT64_MAX if the shard cannot seek.
 */
uint64_t hr_shard_entry_cost_bytes(const struct hr_index *index, size_t shard);

/* Cut a shard that can seek into blocks, each of which starts where reading is cheap to start. */
HR_MUST_CHECK enum hr_status hr_shard_cut_blocks(const struct hr_index *index, size_t shard,
                                                 struct hr_block_rule rule,
                                                 struct hr_reader *reader, hr_block_function *add,
                                                 void *context, struct hr_error *error);

/* The ranges that are to be read. The caller owns it, and the reader takes from it. */
struct hr_ranges {
    /*
     * What is left of the range that was taken last. The reader takes no further than the records
     * that it has been asked for. So once it has given those, a new reader could go on from here;
     * with long ranges, after any call.
     */
    struct hr_range rest;

    /* Once a range has been read to the end of its shard: the tokens there that fill no row. */
    uint64_t tokens_left_over;

    /* Replace rest with the next range. False if there is none for now. */
    bool (*take)(struct hr_ranges *ranges);

    /* Look at the range that comes after so many more takes. False if there is none. */
    bool (*peek)(const struct hr_ranges *ranges, unsigned skipped, struct hr_range *range);
};

/* What its pointers point to is borrowed. */
struct hr_shard_reader_config {
    const struct hr_shards *shards;
    const struct hr_index *index; /* NULL if there is none. Then ranges start at a first record. */
    const struct hr_scan_config *scan;
    bool damage_is_fatal; /* HR_SCAN_FAILED stands in for HR_SCAN_DAMAGE. */

    /* 0 if ranges are long. If they are short and far apart: about how many one read() asks for. */
    size_t scattered_ranges;
    size_t readers_at_once; /* In the whole rank. They share what may be read early. */
};

struct hr_shard_reader;

/*
 * Its own state counts against the memory limit. Statuses are those of hr_memory_take(). A reader
 * allocates what it needs as it reads its first ranges, so keep it for later ones.
 */
HR_MUST_CHECK enum hr_status hr_shard_reader_open(const struct hr_shard_reader_config *config,
                                                  enum hr_need need,
                                                  struct hr_shard_reader **reader);

/* One call's worth of records. */
struct hr_shard_read {
    struct hr_reader *storage; /* The calling thread's. */
    enum hr_need need;
    struct hr_record *records;
    uint32_t capacity;

    /* Set with HR_SCAN_RECORDS and HR_SCAN_DAMAGE. */
    size_t shard;
    struct hr_run run;
};

/*
 * Do a bounded piece of work, as hr_scanner_next() does. HR_SCAN_END means that take() had no more,
 * and that all that it gave has been read; a later call asks it again.
 */
enum hr_scan_result hr_shard_reader_read(struct hr_shard_reader *reader, struct hr_ranges *ranges,
                                         struct hr_shard_read *read, struct hr_error *error);

/*
 * Whether the last records that it gave are still to be checked against the index. They must not be
 * used until more calls, whose capacity may be 0, have made this false.
 */
bool hr_shard_reader_is_checking(const struct hr_shard_reader *reader);

/* What a reader has learnt of the shard that it read last. */
struct hr_shard_facts {
    struct hr_shard_kind kind; /* Its format is NULL until that is known. */
    const char *compression;   /* A codec's name or "none"; NULL until that is known. */
    uint64_t decoded_bytes;    /* An estimate, of the whole shard. */

    /* If the format has columns: the mean size of a row with all of them, or 0 for no rows. */
    uint64_t row_bytes;
};

struct hr_shard_facts hr_shard_reader_facts(const struct hr_shard_reader *reader);

/* Whether reads are in flight. */
bool hr_shard_reader_busy(const struct hr_shard_reader *reader);

/* Free what it has read of ranges that it has only peeked at. It must not be busy. */
void hr_shard_reader_forget(struct hr_shard_reader *reader);

/* It must not be busy. Accepts NULL. */
void hr_shard_reader_close(struct hr_shard_reader *reader);

#endif
