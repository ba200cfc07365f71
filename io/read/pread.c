/*
 * Reads with plain system calls. What is in the page cache is copied at once. For the rest the
 * kernel is asked to read ahead, so that many ranges are on their way while the thread works.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/read/reader_kind.h"

/* The kernel cuts a piece of advice to the device's read-ahead size, which is often this. */
#define ADVICE_BYTES (128 * HR_KIB)

struct attempt {
    struct hr_transfer transfer;
    uint64_t missed_at_ns; /* When its bytes were last found not to be there; 0 before. */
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

static void advise(const struct hr_transfer *transfer)
{
    for (uint64_t at = 0; at < transfer->size; at += ADVICE_BYTES) {
        (void)posix_fadvise(transfer->descriptor, (off_t)(transfer->offset + at),
                            (off_t)hr_min(ADVICE_BYTES, transfer->size - at), POSIX_FADV_WILLNEED);
    }
}

static void collect(void *state)
{
    struct attempts *attempts = state;
    unsigned kept = 0;
    uint64_t now_ns = hr_now_ns();
    for (struct attempt *item = attempts->items; item < attempts->items + attempts->count; item++) {
        struct hr_read *read = item->transfer.read;
        bool is_new = !item->missed_at_ns;
        uint64_t away_ns = is_new ? 0 : now_ns - item->missed_at_ns;
        if (is_new)
            read->started_at_ns = now_ns;
        hr_reader_await(attempts->reader, read);
        int64_t result;
        bool has_ended = read_cached(&item->transfer, &result);
        if (!has_ended && is_new)
            advise(&item->transfer);
        now_ns = hr_now_ns();
        if (has_ended) {
            hr_reader_transferred(attempts->reader, read, result,
                                  (struct hr_read_time){now_ns - read->started_at_ns, away_ns});
        } else {
            item->missed_at_ns = now_ns;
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
    int64_t result = read_blocking(&oldest);
    struct hr_read_time time = {.seen_ns = hr_now_ns() - oldest.read->started_at_ns};
    hr_reader_transferred(attempts->reader, oldest.read, result, time);
}

const struct hr_reader_kind hr_reader_pread = {
    .name = "pread",
    .open = open_attempts,
    .close = free,
    .start = start,
    .collect = collect,
    .sleep = read_oldest,
};
