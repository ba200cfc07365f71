/* Getting ranges of a table's shard into memory, and the other memory that decoding it needs. */
#ifndef HR_IO_TABLE_FETCH_H
#define HR_IO_TABLE_FETCH_H

#include "io/codec/block.h"
#include "io/format/format.h"
#include "io/input/input.h"

struct hr_catalog;

/* What a piece of work on a table is done with. */
struct hr_table_call {
    const struct hr_shard *shard;
    struct hr_reader *storage;
    struct hr_memory *memory;
    enum hr_need need;
    size_t ahead_bytes;               /* What one column should read at a time. */
    struct hr_block_decoder *decoder; /* For hr_table_decompress(). */
    struct hr_error *error;           /* The cause of HR_POLL_DAMAGE or HR_POLL_FAILED. */
    struct hr_catalog *catalog;       /* For hr_fetch_tail(). It may be NULL. */
    int *index_failure; /* Gets the errno value of a failed read of an outline. It may be NULL. */
};

/* Set the call's error, with no location, and return HR_POLL_DAMAGE. */
#define hr_table_damage(call, ...)                                                                 \
    (hr_error_set((call)->error, HR_DAMAGED, __VA_ARGS__), HR_POLL_DAMAGE)

/* Name the shard in a failure, or word HR_POLL_NO_ROOM as one. Returns its status. */
enum hr_status hr_table_explain(enum hr_poll step, const struct hr_table_call *call);

/* Say what a shard with that head is, which lacks the format's marks. Returns HR_POLL_DAMAGE. */
enum hr_poll hr_table_blame_stranger(const struct hr_format *format,
                                     const struct hr_table_call *call, struct hr_bytes head);

/*
 * Make *buffer, which may be NULL, hold size bytes and HR_RECORD_SLACK_BYTES more. Its first
 * kept_bytes are kept. The result is HR_POLL_DONE, HR_POLL_NO_ROOM or HR_POLL_FAILED.
 */
enum hr_poll hr_table_reserve(const struct hr_table_call *call, struct hr_buffer **buffer,
                              uint64_t size, uint64_t kept_bytes);

/* Decompress to exactly size bytes. It may also give HR_POLL_DAMAGE. */
enum hr_poll hr_table_decompress(const struct hr_table_call *call, enum hr_block_codec codec,
                                 struct hr_bytes stored, uint8_t *out, size_t size);

/* One buffered range of a shard. Zeroed, it is ready. */
struct hr_fetch {
    struct hr_read read; /* Its buffer is the fetch's own. */
    bool is_reading;
    uint64_t offset; /* Of the buffer's first byte. */
    uint64_t size;   /* What has arrived. */
};

/* Bytes of a shard. */
struct hr_byte_range {
    uint64_t offset;
    uint64_t size;
    uint64_t ahead_end; /* If it must read, it goes on to here. It may be 0. */
};

/*
 * Get at least the bytes that are asked for, and any that it has after them. They last until the
 * next call, and HR_RECORD_SLACK_BYTES more may be loaded. What it has is not read again. After
 * HR_POLL_WAITING or HR_POLL_NO_ROOM, ask again. Bytes past the shard's end are HR_POLL_DAMAGE.
 */
enum hr_poll hr_fetch_get(struct hr_fetch *fetch, const struct hr_table_call *call,
                          struct hr_byte_range range, struct hr_bytes *bytes);

/* The same, but it sleeps for its read. */
enum hr_poll hr_fetch_wait(struct hr_fetch *fetch, const struct hr_table_call *call,
                           struct hr_byte_range range, struct hr_bytes *bytes);

/*
 * Get exactly the shard's last size bytes, sleeping for the read. From a server it takes along as
 * much before them as the catalog's footers have had, so that a footer needs no second request.
 */
enum hr_poll hr_fetch_tail(struct hr_fetch *fetch, const struct hr_table_call *call, uint64_t size,
                           struct hr_bytes *bytes);

static inline bool hr_fetch_busy(const struct hr_fetch *fetch)
{
    return fetch->is_reading && !fetch->read.done;
}

/* It must not be busy. It is then as if zeroed. */
void hr_fetch_clear(struct hr_fetch *fetch);

#endif
