/*
 * What a way of reading must do. A kind is one file and one row in the table in reader.c, which
 * does the rest: the queue, the open files, and trying again after a short or refused transfer.
 */
#ifndef HR_IO_READ_READER_KIND_H
#define HR_IO_READ_READER_KIND_H

#include "io/read/reader.h"

/* One attempt at what a read still lacks. */
struct hr_transfer {
    struct hr_read *read;
    int descriptor;
    uint8_t *data;
    uint64_t offset;
    uint32_t size;
};

struct hr_reader_kind {
    const char *name;
    unsigned descriptors; /* What open() takes. */

    /* Try a real read. Returns 0 or an errno value. NULL if it works everywhere. */
    int (*probe)(void);

    /* Make room for depth transfers at once. Returns 0 or an errno value. */
    int (*open)(struct hr_reader *reader, unsigned depth, void **state);

    /* No transfer is in flight. */
    void (*close)(void *state);

    void (*start)(void *state, const struct hr_transfer *transfer);

    /* Open the read's file, as a transfer whose result is the descriptor. May be NULL. */
    void (*start_open)(void *state, struct hr_read *read, int flags);

    /* Set transfers going, and report those that have ended to hr_reader_transferred(). */
    void (*collect)(void *state);

    /* Sleep until collect() has something to report, or wake(). It may return early. */
    void (*sleep)(void *state);

    /* From any thread. NULL if a sleep is one transfer, which cannot be interrupted. */
    void (*wake)(void *state);
};

extern const struct hr_reader_kind hr_reader_uring;
extern const struct hr_reader_kind hr_reader_pread;

/* Before a call that may block, name the read that a stall is to be blamed on. */
void hr_reader_await(struct hr_reader *reader, struct hr_read *read);

/* result is the bytes that arrived, or an errno value negated. */
void hr_reader_transferred(struct hr_reader *reader, struct hr_read *read, int64_t result,
                           struct hr_read_time time);

#endif
