#include "io/read/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"

/* When the process is out of descriptors, other threads get so many naps to finish with theirs. */
enum { NAPS_MAX = 1000, NAP_MICROSECONDS = 1000 };

int hr_file_compare(const struct hr_file *file, const struct hr_shard *shard)
{
    struct stat status;
    if (fstat(file->descriptor, &status) != 0)
        return errno;
    bool same = (uint64_t)status.st_size == shard->size_bytes &&
                hr_timespec_ns(status.st_mtim) == shard->modified_ns;
    return same ? 0 : HR_FILE_CHANGED;
}

bool hr_file_end_direct(struct hr_file *file)
{
    /* The flag follows the descriptor, because only a read that saw the flag set is retried. */
    bool has_ended = fcntl(file->descriptor, F_SETFL, 0) == 0;
    atomic_store_explicit(&file->direct, false, memory_order_relaxed);
    return has_ended;
}

/* ---- Opening ---- */

static int open_path(const char *path, int *descriptor)
{
    int flags = HR_OPEN_FLAGS;
    while ((*descriptor = open(path, flags)) < 0) {
        /* Another process, such as a file server, holds a lease: wait for it to give that up. */
        if (errno == EWOULDBLOCK && (flags & O_NONBLOCK))
            flags &= ~O_NONBLOCK;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static bool is_shortage(int failure)
{
    return failure == EMFILE || failure == ENFILE;
}

/* The host's own files may leave fewer descriptors than the tables have slots. */
static int open_evicting(struct hr_descriptors *descriptors, const char *path, int *descriptor)
{
    struct hr_file_table *shared = descriptors->shared;
    int failure;
    while (is_shortage(failure = open_path(path, descriptor))) {
        if (!hr_file_table_evict(descriptors->own) && !(shared && hr_file_table_evict(shared)))
            return descriptors->held ? HR_FILE_MUST_WAIT : failure;
    }
    return failure;
}

/* listed is what the file must still be, or NULL for an auxiliary file. */
static int prepare(struct hr_file *file, const struct hr_shard *listed, bool wants_direct)
{
    int failure = listed ? hr_file_compare(file, listed) : 0;
    if (failure)
        return failure;
    /* Either way of setting the flags also clears O_NONBLOCK. */
    bool direct = listed && wants_direct && fcntl(file->descriptor, F_SETFL, O_DIRECT) == 0;
    atomic_store_explicit(&file->direct, direct, memory_order_relaxed);
    atomic_store_explicit(&file->checked_at_ns, 0, memory_order_relaxed);
    return direct || hr_file_end_direct(file) ? 0 : errno;
}

/* With a key of 0 the slot stays claimed. */
static int try_to_open(struct hr_descriptors *descriptors, uint64_t key, const char *path,
                       const struct hr_shard *listed, struct hr_file **opened)
{
    struct hr_file_table *table = descriptors->shared;
    struct hr_file *file = table ? hr_file_table_claim(table) : NULL;
    if (!file) {
        table = descriptors->own;
        file = hr_file_table_claim(table);
    }
    if (!file)
        return HR_FILE_MUST_WAIT;
    int failure = open_evicting(descriptors, path, &file->descriptor);
    if (!failure && (failure = prepare(file, listed, descriptors->direct)))
        hr_file_close(file);
    if (failure) {
        hr_file_abandon(file);
        return failure;
    }
    if (key)
        hr_file_table_publish(table, file, key);
    *opened = file;
    return 0;
}

static int open_pinned(struct hr_descriptors *descriptors, uint64_t key, const char *path,
                       const struct hr_shard *listed, struct hr_file **opened)
{
    /* Give up early only if no other reader had a file open during the attempt. */
    uint64_t closes = UINT64_MAX;
    for (unsigned naps = 0;; naps++) {
        int failure = try_to_open(descriptors, key, path, listed, opened);
        if (!is_shortage(failure) || naps == NAPS_MAX || !descriptors->shared ||
            hr_file_table_rests(descriptors->shared, &closes))
            return failure;
        usleep(NAP_MICROSECONDS);
    }
}

static struct hr_file *find_pinned(struct hr_descriptors *descriptors, uint64_t key)
{
    struct hr_file_table *shared = descriptors->shared;
    struct hr_file *file = shared ? hr_file_table_find(shared, key) : NULL;
    return file ? file : hr_file_table_find(descriptors->own, key);
}

/* A shard may be freed while its file is open, so its address alone would not tell it apart. */
static uint64_t table_key(const struct hr_shard *shard, uint64_t identity)
{
    return hr_derive(identity, (uintptr_t)shard) | 1;
}

/* ---- Shards ---- */

static uint64_t shard_key(const struct hr_shard *shard)
{
    uint64_t version = hr_derive(shard->size_bytes, shard->modified_ns);
    return table_key(shard, hr_derive_bytes(version, shard->path, strlen(shard->path)));
}

int hr_descriptors_acquire(struct hr_descriptors *descriptors, const struct hr_shard *shard,
                           struct hr_file **file)
{
    uint64_t key = shard_key(shard);
    *file = find_pinned(descriptors, key);
    int failure = *file ? 0 : open_pinned(descriptors, key, shard->path, shard, file);
    descriptors->held += !failure;
    return failure;
}

int hr_descriptors_compare(struct hr_descriptors *descriptors, const struct hr_shard *shard)
{
    struct hr_file *file = find_pinned(descriptors, shard_key(shard));
    if (!file)
        return 0;
    int failure = hr_file_compare(file, shard);
    hr_file_unpin(file);
    return failure;
}

void hr_descriptors_hold(struct hr_descriptors *descriptors, struct hr_file *file)
{
    hr_file_pin(file);
    descriptors->held++;
}

void hr_descriptors_release(struct hr_descriptors *descriptors, struct hr_file *file)
{
    hr_file_unpin(file);
    descriptors->held--;
}

/* ---- Files that are read once ---- */

int hr_descriptors_reserve(struct hr_descriptors *descriptors, struct hr_file **file)
{
    *file = descriptors->shared ? hr_file_table_claim(descriptors->shared) : NULL;
    if (!*file && !(*file = hr_file_table_claim(descriptors->own)))
        return HR_FILE_MUST_WAIT;
    (*file)->descriptor = -1;
    descriptors->held++;
    return 0;
}

int hr_descriptors_open_once(struct hr_descriptors *descriptors, const char *path,
                             struct hr_file **file)
{
    int failure = open_pinned(descriptors, 0, path, NULL, file);
    descriptors->held += !failure;
    return failure;
}

void hr_descriptors_discard(struct hr_descriptors *descriptors, struct hr_file *file)
{
    if (file->descriptor >= 0)
        hr_file_close(file);
    hr_file_abandon(file);
    descriptors->held--;
}

/* ---- Auxiliary files ---- */

void hr_descriptors_end_loan(struct hr_descriptors *descriptors)
{
    if (descriptors->lent)
        hr_file_unpin(descriptors->lent);
    descriptors->lent = NULL;
}

struct hr_file *hr_descriptors_find_auxiliary(struct hr_descriptors *descriptors,
                                              const struct hr_shard *shard, uint64_t key)
{
    hr_descriptors_end_loan(descriptors);
    key = table_key(shard, key);
    if (key != descriptors->stale_key)
        descriptors->lent = find_pinned(descriptors, key);
    return descriptors->lent;
}

int hr_descriptors_open_auxiliary(struct hr_descriptors *descriptors, const struct hr_shard *shard,
                                  uint64_t key, const char *path, struct hr_file **file)
{
    hr_descriptors_end_loan(descriptors);
    key = table_key(shard, key);
    int failure = open_pinned(descriptors, key, path, NULL, &descriptors->lent);
    if (!failure && key == descriptors->stale_key)
        descriptors->stale_key = 0;
    *file = descriptors->lent;
    return failure;
}

/* Taking it out of the table would not do: another thread might put the old file back. */
void hr_descriptors_forget_auxiliary(struct hr_descriptors *descriptors,
                                     const struct hr_shard *shard, uint64_t key)
{
    hr_descriptors_end_loan(descriptors);
    descriptors->stale_key = table_key(shard, key);
}
