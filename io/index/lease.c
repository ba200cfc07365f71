#include "io/index/lease.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { IDS_AT_ONCE = 512 };

static uint64_t id_of(uint64_t name, const char *ending)
{
    char text[NAME_MAX];
    (void)snprintf(text, sizeof text, "%016" PRIx64 ".%s", name, ending);
    return hr_index_file_id(text);
}

/* It is written in place, since locks belong to the file. All who race to do so write the same. */
static void fill(int file, const struct hr_index *index, uint64_t manifest_id, const char *ending)
{
    size_t total = index->shards->count + 1;
    struct stat facts;
    /* In a shared folder, another user may have put anything under the name. */
    if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode) || facts.st_nlink != 1 ||
        facts.st_uid != geteuid() || (uint64_t)facts.st_size >= total * sizeof(uint64_t))
        return;
    for (size_t done = 0, count; done < total; done += count) {
        uint64_t ids[IDS_AT_ONCE];
        count = hr_min(total - done, IDS_AT_ONCE);
        for (size_t i = 0; i < count; i++)
            ids[i] = done + i ? id_of(index->names[done + i - 1], ending) : manifest_id;
        if (pwrite(file, ids, count * sizeof *ids, (off_t)(done * sizeof *ids)) !=
            (ssize_t)(count * sizeof *ids))
            return;
    }
}

static void touch(const char *path)
{
    (void)utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
}

void hr_index_lease_take(struct hr_index_lease *lease, const struct hr_index *index,
                         const char *shard_ending, const char *manifest_ending)
{
    if (lease->path)
        return;
    uint64_t manifest_id = id_of(index->manifest_name, manifest_ending);
    /* Each user has a lease of their own, since only its owner can set its time. */
    if (asprintf(&lease->path, "%s/.%016" PRIx64 ".lease", index->folder,
                 hr_derive(manifest_id, geteuid())) < 0) {
        lease->path = NULL;
        return;
    }
    int file =
        open(lease->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW, 0644);
    if (file < 0)
        return;
    (void)fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_whence = SEEK_SET});
    fill(file, index, manifest_id, shard_ending);
    /* The lock lasts for as long as the open file does, and a mapping holds on to that. */
    void *mapping = mmap(NULL, 1, PROT_NONE, MAP_SHARED, file, 0);
    lease->mapping = mapping == MAP_FAILED ? NULL : mapping;
    close(file);
    touch(lease->path);
}

void hr_index_lease_end(struct hr_index_lease *lease)
{
    if (lease->path)
        touch(lease->path);
    if (lease->mapping)
        munmap(lease->mapping, 1);
    free(lease->path);
    *lease = (struct hr_index_lease){0};
}

void hr_index_note_use(int descriptor)
{
    (void)futimens(descriptor,
                   (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}});
}

bool hr_index_lease_is_held(int descriptor)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
