#include "tests/support/reading.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/random.h"
#include "io/find.h"
#include "io/read/reader_kind.h"
#include "tests/support/suite.h"

enum { DEPTH = 8 };

int awkward_transfers_left = -1;

struct awkward {
    struct hr_reader *reader;
    struct hr_random random;
    unsigned count;
    struct hr_transfer transfers[DEPTH];
};

static int open_awkward(struct hr_reader *reader, unsigned depth, void **state)
{
    struct awkward *awkward = calloc(1, sizeof *awkward);
    ck_assert(awkward && depth == DEPTH);
    awkward->reader = reader;
    *state = awkward;
    return 0;
}

static void start_awkward(void *state, const struct hr_transfer *transfer)
{
    struct awkward *awkward = state;
    if (awkward->count == DEPTH)
        ck_abort_msg("more transfers than the depth");
    awkward->transfers[awkward->count++] = *transfer;
}

static int64_t transfer_awkwardly(struct awkward *awkward, const struct hr_transfer *transfer)
{
    if (awkward_transfers_left == 0)
        return -EIO;
    awkward_transfers_left -= awkward_transfers_left > 0;
    uint64_t choice = hr_random_below(&awkward->random, 8);
    if (choice < 2)
        return choice ? -EAGAIN : -EINTR;
    /* Like a file system that accepts O_DIRECT and cannot do it. */
    if (transfer->read->direct)
        return -EINVAL;
    size_t size =
        choice < 5 ? 1 + hr_random_below(&awkward->random, transfer->size) : transfer->size;
    ssize_t result = pread(transfer->descriptor, transfer->data, size, (off_t)transfer->offset);
    return result < 0 ? -errno : result;
}

static void end_any(void *state)
{
    struct awkward *awkward = state;
    struct hr_transfer *chosen =
        &awkward->transfers[hr_random_below(&awkward->random, awkward->count)];
    struct hr_transfer transfer = *chosen;
    *chosen = awkward->transfers[--awkward->count];
    hr_reader_transferred(awkward->reader, transfer.read, transfer_awkwardly(awkward, &transfer),
                          (struct hr_read_time){0});
}

static void collect_awkward(void *state)
{
    struct awkward *awkward = state;
    while (awkward->count && hr_random_below(&awkward->random, 3) == 0)
        end_any(awkward);
}

static const struct hr_reader_kind awkward_kind = {
    .name = "awkward",
    .open = open_awkward,
    .close = free,
    .start = start_awkward,
    .collect = collect_awkward,
    .sleep = end_any,
};

struct hr_reader *open_reader(enum way way, unsigned descriptors_max,
                              struct hr_io_counters *counters)
{
    struct hr_reader_choice choice;
    assert_ok(hr_reader_choose(way >= WAY_URING ? "auto" : "pread", &choice, &error));
    struct hr_reader_config config = {
        .kind = way == WAY_AWKWARD ? &awkward_kind : choice.kind,
        .direct = way != WAY_PREAD && way != WAY_URING,
        .depth = DEPTH,
        .descriptors_max = descriptors_max,
    };
    struct hr_reader *reader;
    assert_ok(hr_reader_open(&config, counters, &reader, &error));
    return reader;
}

struct hr_shard store_shard(const char *path, const void *bytes, size_t size)
{
    /* A new file, because cutting an old one makes some file systems flush it. */
    (void)unlink(path);
    int descriptor = open(path, O_WRONLY | O_CREAT, 0600);
    /* The clock is too coarse to tell one version of a file from the next. */
    static time_t version;
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = ++version}};
    ck_assert(write(descriptor, bytes, size) == (ssize_t)size && futimens(descriptor, times) == 0);
    close(descriptor);
    struct hr_shards shards;
    assert_ok(hr_shards_find(&path, 1, NULL, &shards, &error));
    struct hr_shard shard = shards.items[0];
    shard.path = (char *)path;
    hr_shards_free(&shards);
    return shard;
}

void evict_shard(const struct hr_shard *shard)
{
    int descriptor = open(shard->path, O_RDONLY);
    ck_assert_int_eq(fdatasync(descriptor), 0);
    ck_assert_int_eq(posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED), 0);
    close(descriptor);
}

void fill_randomly(uint8_t *bytes, size_t size, uint64_t seed)
{
    struct hr_random random = {seed};
    for (size_t at = 0; at < size; at += 8) {
        uint64_t bits = hr_random_bits(&random);
        memcpy(bytes + at, &bits, hr_min(8, size - at));
    }
}

void forbid(unsigned call)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {HR_COUNT_OF(filter), filter};
    ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}
