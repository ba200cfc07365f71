#include "io/read/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"

bool hr_descriptors_init(struct hr_descriptors *cache, unsigned capacity, bool direct)
{
    *cache = (struct hr_descriptors){.files = calloc(capacity, sizeof *cache->files)};
    cache->capacity = cache->files ? capacity : 0;
    cache->direct = direct;
    return cache->files;
}

void hr_file_close(struct hr_file *file)
{
    /* It can no longer be found, and is closed once it is idle and evicted. */
    if (file->users) {
        file->fingerprint = 0;
        return;
    }
    if (file->shard)
        close(file->descriptor);
    *file = (struct hr_file){0};
}

/* The file that has been idle longest. Closed ones count as the oldest, if they count. */
static struct hr_file *oldest_idle(struct hr_descriptors *cache, bool only_open)
{
    struct hr_file *oldest = NULL;
    for (struct hr_file *file = cache->files; file < cache->files + cache->capacity; file++) {
        if (!file->users && (file->shard || !only_open) &&
            (!oldest || file->last_use < oldest->last_use))
            oldest = file;
    }
    return oldest;
}

static bool any_in_use(const struct hr_descriptors *cache)
{
    for (unsigned i = 0; i < cache->capacity; i++) {
        if (cache->files[i].users)
            return true;
    }
    return false;
}

static int open_evicting(struct hr_descriptors *cache, const char *path, int *descriptor)
{
    /* Without O_NONBLOCK, a pipe that has taken the shard's name would hang the thread. */
    int haste = O_NONBLOCK;
    while ((*descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | haste)) < 0) {
        int failure = errno;
        /* That is a file on lease, as to a file server's client, which has to give it up. */
        bool leased = failure == EWOULDBLOCK && haste;
        haste = leased ? 0 : haste;
        if (failure == EINTR || leased)
            continue;
        if (failure != EMFILE && failure != ENFILE)
            return failure;
        struct hr_file *idle = oldest_idle(cache, true);
        if (!idle)
            return any_in_use(cache) ? HR_FILE_MUST_WAIT : failure;
        hr_file_close(idle);
    }
    return 0;
}

int hr_file_compare(const struct hr_file *file, const struct hr_shard *shard)
{
    struct stat status;
    if (fstat(file->descriptor, &status) != 0)
        return errno;
    bool same = (uint64_t)status.st_size == shard->size_bytes &&
                hr_timespec_ns(status.st_mtim) == shard->modified_ns;
    return same ? 0 : HR_FILE_CHANGED;
}

static int open_file(struct hr_descriptors *cache, const struct hr_shard *shard,
                     struct hr_file *file)
{
    int failure = open_evicting(cache, shard->path, &file->descriptor);
    if (failure)
        return failure;
    file->shard = shard;
    failure = hr_file_compare(file, shard);
    /* Either way of setting the flags also clears O_NONBLOCK. */
    file->direct = !failure && cache->direct && fcntl(file->descriptor, F_SETFL, O_DIRECT) == 0;
    if (!failure && !file->direct && !hr_file_end_direct(file))
        failure = errno;
    if (failure)
        hr_file_close(file);
    return failure;
}

static struct hr_file *find(struct hr_descriptors *cache, const struct hr_shard *shard,
                            uint64_t fingerprint)
{
    for (struct hr_file *file = cache->files; file < cache->files + cache->capacity; file++) {
        if (file->shard == shard && file->fingerprint == fingerprint)
            return file;
    }
    return NULL;
}

int hr_descriptors_acquire(struct hr_descriptors *cache, const struct hr_shard *shard,
                           struct hr_file **file)
{
    uint64_t fingerprint = hr_derive_bytes(hr_derive(shard->size_bytes, shard->modified_ns),
                                           shard->path, strlen(shard->path));
    struct hr_file *found = find(cache, shard, fingerprint);
    if (!found) {
        found = oldest_idle(cache, false);
        if (!found)
            return HR_FILE_MUST_WAIT;
        hr_file_close(found);
        int failure = open_file(cache, shard, found);
        if (failure)
            return failure;
        found->fingerprint = fingerprint;
    }
    found->users++;
    found->last_use = ++cache->uses;
    *file = found;
    return 0;
}

struct hr_file *hr_descriptors_find_companion(struct hr_descriptors *cache,
                                              const struct hr_shard *shard, uint64_t key)
{
    struct hr_file *file = find(cache, shard, key);
    if (file)
        file->last_use = ++cache->uses;
    return file;
}

int hr_descriptors_open_companion(struct hr_descriptors *cache, const struct hr_shard *shard,
                                  uint64_t key, const char *path, struct hr_file **file)
{
    *file = oldest_idle(cache, false);
    if (!*file)
        return HR_FILE_MUST_WAIT;
    hr_file_close(*file);
    int descriptor;
    int failure = open_evicting(cache, path, &descriptor);
    /* With O_NONBLOCK still set, io_uring would not wait for the disk. */
    if (!failure && fcntl(descriptor, F_SETFL, 0) != 0) {
        failure = errno;
        close(descriptor);
    }
    if (!failure)
        **file = (struct hr_file){.descriptor = descriptor,
                                  .last_use = ++cache->uses,
                                  .shard = shard,
                                  .fingerprint = key};
    return failure;
}

void hr_file_release(struct hr_file *file)
{
    file->users--;
}

bool hr_file_end_direct(struct hr_file *file)
{
    file->direct = false;
    return fcntl(file->descriptor, F_SETFL, 0) == 0;
}

void hr_descriptors_free(struct hr_descriptors *cache)
{
    for (unsigned i = 0; i < cache->capacity; i++)
        hr_file_close(&cache->files[i]);
    free(cache->files);
}
