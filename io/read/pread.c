/*
 * Reads with plain system calls. What is in the page cache is copied at once. For the rest the
 * kernel is asked to read ahead, so that many ranges are on their way while the thread works.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/numbers.h"
#include "io/read/reader_kind.h"

/* The kernel cuts a piece of advice to the device's read-ahead size, which is often this. */
#define ADVICE_BYTES (128 * HR_KIB)

struct attempt {
    struct hr_transfer transfer;
    bool advised;
};

struct attempts {
    struct hr_reader *reader;
    unsigned count;
    struct attempt items[]; /* Oldest first. */
};

static int open_attempts(struct hr_reader *reader, unsigned depth, void **state)
{
    struct attempts *attempts = calloc(1, sizeof *attempts + depth * sizeof *attempts->items);
    if (!attempts)
        return ENOMEM;
    attempts->reader = reader;
    *state = attempts;
    return 0;
}

static void start(void *state, const struct hr_transfer *transfer)
{
    struct attempts *attempts = state;
    attempts->items[attempts->count++] = (struct attempt){.transfer = *transfer};
}

static int64_t read_blocking(const struct hr_transfer *transfer)
{
    ssize_t size =
        pread(transfer->descriptor, transfer->data, transfer->size, (off_t)transfer->offset);
    return size < 0 ? -errno : size;
}

/* False if the bytes are not in the page cache yet. */
static bool read_cached(const struct hr_transfer *transfer, int64_t *result)
{
    if (!transfer->read->direct) {
        struct iovec room = {transfer->data, transfer->size};
        *result = preadv2(transfer->descriptor, &room, 1, (off_t)transfer->offset, RWF_NOWAIT);
        if (*result > 0)
            return true;
        if (*result < 0 && errno == EAGAIN)
            return false;
    }
    /* Not every file system has RWF_NOWAIT, and some kernels give a false end of file with it. */
    *result = read_blocking(transfer);
    return true;
}

static void advise(struct attempt *attempt)
{
    const struct hr_transfer *transfer = &attempt->transfer;
    for (uint64_t at = 0; !attempt->advised && at < transfer->size; at += ADVICE_BYTES) {
        (void)posix_fadvise(transfer->descriptor, (off_t)(transfer->offset + at),
                            (off_t)hr_min(ADVICE_BYTES, transfer->size - at), POSIX_FADV_WILLNEED);
    }
    attempt->advised = true;
}

static void collect(void *state)
{
    struct attempts *attempts = state;
    unsigned kept = 0;
    for (struct attempt *item = attempts->items; item < attempts->items + attempts->count; item++) {
        int64_t result;
        hr_reader_await(attempts->reader, item->transfer.read);
        if (read_cached(&item->transfer, &result)) {
            hr_reader_transferred(attempts->reader, item->transfer.read, result);
        } else {
            advise(item);
            attempts->items[kept++] = *item;
        }
    }
    attempts->count = kept;
}

static void read_oldest(void *state)
{
    struct attempts *attempts = state;
    if (!attempts->count)
        return;
    struct hr_transfer oldest = attempts->items[0].transfer;
    memmove(attempts->items, attempts->items + 1, --attempts->count * sizeof *attempts->items);
    hr_reader_await(attempts->reader, oldest.read);
    hr_reader_transferred(attempts->reader, oldest.read, read_blocking(&oldest));
}

const struct hr_reader_kind hr_reader_pread = {
    .name = "pread",
    .open = open_attempts,
    .close = free,
    .start = start,
    .collect = collect,
    .sleep = read_oldest,
};
