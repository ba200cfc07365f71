/*
 * Reads one shard from front to back: reads, decompresses, finds records and checks them.
 *
 * It never waits, so one thread can drive many. It may move to another thread and reader
 * whenever it is not busy. What it yields depends on the shard's bytes alone, never on the
 * reader, the chunk size or how much is asked for at a time.
 *
 * A shard is a sequence of places. A place is a good record, a record with a wrong checksum or
 * above the size limit, or a whole run of broken framing.
 */
#ifndef HR_IO_SCAN_SCANNER_H
#define HR_IO_SCAN_SCANNER_H

#include "base/memory.h"
#include "base/record.h"
#include "io/format/format.h"
#include "io/input/input.h"

struct hr_catalog;
struct hr_scanner;

struct hr_scan_config {
    struct hr_memory *memory;
    const char *format;      /* "auto" or a format's name. */
    const char *compression; /* "auto", "none" or a codec's name. */
    uint64_t record_size_limit;
    size_t chunk_bytes;  /* The usual size of the buffers that records stay in. */
    size_t side_by_side; /* Scanners that read at once, which each need less far ahead. 0 is 1. */
    bool is_brief; /* Only a shard's first records are wanted, so a server is asked for little more.
                    */
    struct hr_format_options options;
    struct hr_catalog *catalog; /* Borrowed. Which columns are wanted of tables. */

    /* If set, it is shown each shard's start that is found sound, with its framing. */
    void (*on_head)(void *context, const struct hr_head *head, const struct hr_framing *framing);
    void *head_context;

    /* The format that every shard must have, and one that has it. hr_probe() sets them. */
    const struct hr_format *usual;
    const struct hr_shard *model;
};

/* What the start of a shard shows, which a scan that starts further on has to be told. */
struct hr_shard_kind {
    const struct hr_format *format;
    const struct hr_codec *codec;
    uint64_t decoder_bytes;
    struct hr_framing framing;
};

/* Consecutive places of one shard, whose records all lie in one buffer. */
struct hr_run {
    struct hr_buffer *chunk; /* Borrowed until the next call: retain it to keep the records. */
    uint64_t first_place;
    uint32_t count;
    bool oversized; /* With HR_SCAN_DAMAGE: record_size_limit is all that is known against it. */

    /* A record's place starts at offset + (record.data - anchor), after decompression. */
    const uint8_t *anchor; /* NULL for rows of a table, which have no one offset. */
    uint64_t offset;
};

/* Move the anchor, and the offset with it, up to the run's first record. */
static inline void hr_run_skip_gap(struct hr_run *run, const struct hr_record *records)
{
    run->offset += (uint64_t)(records[0].data - run->anchor);
    run->anchor = records[0].data;
}

enum hr_scan_result {
    HR_SCAN_RECORDS, /* One or more good records. */
    HR_SCAN_DAMAGE,  /* One bad place, which error describes. The scan can go on past it. */
    HR_SCAN_WAITING, /* Reads are in flight. Call again once the reader has finished some. */
    HR_SCAN_NO_ROOM, /* The memory limit stands in the way. Nothing was lost; call again. */
    HR_SCAN_END,
    HR_SCAN_FAILED /* The shard cannot be read any further, as error says. */
};

HR_MUST_CHECK enum hr_status hr_scanner_create(const struct hr_scan_config *config,
                                               struct hr_scanner **scanner, struct hr_error *error);

/* What hr_scanner_create() allocates outside the memory limit. */
size_t hr_scanner_bytes(void);

/* Whether reads are in flight. While they are, it must not be started, stopped or destroyed. */
bool hr_scanner_busy(const struct hr_scanner *scanner);

/* Leave the current shard and aim at a borrowed one, passing silently over its first places. */
void hr_scanner_start(struct hr_scanner *scanner, const struct hr_shard *shard,
                      uint64_t first_place);

/* Before its first step, have the first row of tokens start so many tokens late. */
void hr_scanner_shift_rows(struct hr_scanner *scanner, uint64_t tokens);

/* Right after starting, jump to first_place, which lies at offset, in or after that frame. */
void hr_scanner_seek(struct hr_scanner *scanner, const struct hr_shard_kind *kind,
                     struct hr_frame frame, uint64_t offset);

/* Say that the places wanted end at this stored offset, so that it reads no further ahead. */
void hr_scanner_aim(struct hr_scanner *scanner, uint64_t stored_end);

/* Have frames reported, each before any place that starts in it. */
void hr_scanner_on_frame(struct hr_scanner *scanner,
                         void (*on_frame)(void *context, struct hr_frame frame), void *context);

/* Consecutive bytes of a shard: good records with their framing, and the gaps around them. */
struct hr_taken {
    struct hr_bytes bytes;
    uint64_t offset;
    const struct hr_record *records; /* They lie in bytes. */
    uint32_t count;
    bool is_assembled; /* The bytes are one record, which stands for other bytes in the shard. */
};

/* Have all of a shard reported as it is scanned, in order, except its bad places. NULL ends that.
 */
void hr_scanner_on_taken(struct hr_scanner *scanner,
                         void (*on_taken)(void *context, const struct hr_taken *taken),
                         void *context);

/* Where the next place or gap starts. False after a bad place, until more calls have found it. */
bool hr_scanner_next_offset(const struct hr_scanner *scanner, uint64_t *offset);

/* Once all of its shard is on its way: how much further the storage's pace would have read. */
uint64_t hr_scanner_bytes_past_end(const struct hr_scanner *scanner);

/* Before its first step, set reads going, to carry on from another scanner without a pause. */
void hr_scanner_follow(struct hr_scanner *scanner, const struct hr_scanner *before,
                       struct hr_reader *reader);

/* Leave the current shard and give back all memory. */
void hr_scanner_stop(struct hr_scanner *scanner);

/*
 * Do a bounded piece of work (about 256 KiB, or one record) and yield up to capacity
 * records. run is set for HR_SCAN_RECORDS, whose count may be 0 after work that completed no
 * record, and for HR_SCAN_DAMAGE, with no chunk.
 */
enum hr_scan_result hr_scanner_next(struct hr_scanner *scanner, struct hr_reader *reader,
                                    enum hr_need need, struct hr_record *records, uint32_t capacity,
                                    struct hr_run *run, struct hr_error *error);

/*
 * hr_scanner_next() for callers that can sleep: never HR_SCAN_WAITING, and HR_SCAN_FAILED
 * instead of HR_SCAN_NO_ROOM. It may leave reads in flight, which hr_scanner_settle() waits for.
 */
enum hr_scan_result hr_scanner_wait_next(struct hr_scanner *scanner, struct hr_reader *reader,
                                         struct hr_record *records, uint32_t capacity,
                                         struct hr_run *run, struct hr_error *error);

/*
 * Start on a shard, and sleep until its kind is known and no read is in flight. Any result other
 * than HR_SCAN_RECORDS means that the shard gives no record.
 */
enum hr_scan_result hr_scanner_detect(struct hr_scanner *scanner, const struct hr_shard *shard,
                                      struct hr_reader *reader, struct hr_error *error);

/* Sleep until it is not busy. It never is after HR_SCAN_END or HR_SCAN_FAILED. */
void hr_scanner_settle(struct hr_scanner *scanner, struct hr_reader *reader);

/* What the current shard turned out to be; NULL until its first bytes have been seen. */
const char *hr_scanner_compression(const struct hr_scanner *scanner);
struct hr_shard_kind hr_scanner_kind(const struct hr_scanner *scanner);

/* The format that its content showed; NULL if it was only assumed. */
const struct hr_format *hr_scanner_shown_format(const struct hr_scanner *scanner);

/* After HR_SCAN_END: the shard's size after decompression. */
uint64_t hr_scanner_decoded_bytes(const struct hr_scanner *scanner);

/* After HR_SCAN_END: the tokens that fill no row, as hr_index_tokens_left_over() counts them. */
uint64_t hr_scanner_tokens_left_over(const struct hr_scanner *scanner);

/* Its decoded size at any time, if the rest of the shard is like what has been read from its start.
 */
uint64_t hr_scanner_estimate_bytes(const struct hr_scanner *scanner);

/* Accepts NULL. */
void hr_scanner_destroy(struct hr_scanner *scanner);

#endif
