#include "io/cache/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "io/storage/url.h"

#define ADVICE "; set cache_dir to a folder of your own on a local disk"

void hr_cache_name_write(struct hr_cache_name name, char text[HR_CACHE_NAME_BYTES])
{
    (void)snprintf(text, HR_CACHE_NAME_BYTES, "%016" PRIx64 "-%016" PRIx64, name.object,
                   name.version);
}

bool hr_cache_name_read(const char *text, struct hr_cache_name *name)
{
    char *end;
    name->object = strtoull(text, &end, 16);
    name->version = *end ? strtoull(end + 1, NULL, 16) : 0;
    char again[HR_CACHE_NAME_BYTES];
    hr_cache_name_write(*name, again);
    return strcmp(text, again) == 0;
}

/* ---- The folder ---- */

enum hr_status hr_cache_folder_refuse(const char *chosen, int failure, struct hr_error *error)
{
    errno = failure;
    return hr_fail(error, HR_IO, "cannot keep the cache in %s: %m" ADVICE, chosen);
}

/* Root's folders, such as /tmp or a scratch disk's mount point, are there for all. */
static bool is_foreign(const struct stat *facts)
{
    return facts->st_uid != geteuid() && facts->st_uid != 0;
}

/* Make each folder of the path. False if one is reached through a link of another user's. */
static bool make_folders(char *path, int *failure)
{
    for (char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        char separator = *end;
        *end = '\0';
        if (mkdir(path, 0700) != 0 && errno != EEXIST && !*failure)
            *failure = errno;
        struct stat facts;
        if (lstat(path, &facts) == 0 && S_ISLNK(facts.st_mode) && is_foreign(&facts))
            return false;
        *end = separator;
    }
    return true;
}

static enum hr_status open_chosen(const char *chosen, int *parent, struct hr_error *error)
{
    char path[PATH_MAX];
    if (hr_url_scheme_size(chosen))
        return hr_fail(error, HR_INVALID, "cannot keep the cache at a URL" ADVICE);
    if (snprintf(path, sizeof path, "%s", chosen) >= PATH_MAX)
        return hr_cache_folder_refuse(chosen, ENAMETOOLONG, error);
    int failure = 0;
    if (!make_folders(path, &failure))
        return hr_fail(error, HR_IO,
                       "cannot keep the cache in %s: %s is a link of another user's" ADVICE, chosen,
                       path);
    struct stat facts;
    *parent = open(chosen, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*parent < 0 || fstat(*parent, &facts) != 0)
        return hr_cache_folder_refuse(chosen, errno == ENOENT && failure ? failure : errno, error);
    if (is_foreign(&facts))
        return hr_fail(error, HR_IO,
                       "cannot keep the cache in %s: it belongs to another user" ADVICE, chosen);
    return HR_OK;
}

static enum hr_status open_own(const char *chosen, int parent, int *folder, struct hr_error *error)
{
    char name[32];
    (void)snprintf(name, sizeof name, "headrace-cache-%u", geteuid());
    if (mkdirat(parent, name, 0700) != 0 && errno != EEXIST)
        return hr_cache_folder_refuse(chosen, errno, error);
    *folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (*folder < 0 && errno != ENOTDIR && errno != ELOOP && errno != EACCES)
        return hr_cache_folder_refuse(chosen, errno, error);
    struct stat facts;
    if (*folder < 0 || fstat(*folder, &facts) != 0 || facts.st_uid != geteuid())
        return hr_fail(error, HR_IO,
                       "cannot keep the cache in %s: %s in it is a link, a file or another user's "
                       "folder" ADVICE,
                       chosen, name);
    if ((facts.st_mode & 0777) != 0700 && fchmod(*folder, 0700) != 0)
        return hr_cache_folder_refuse(chosen, errno, error);
    return HR_OK;
}

enum hr_status hr_cache_folder_open(const char *chosen, int *folder, struct hr_error *error)
{
    int parent = -1;
    enum hr_status status = open_chosen(chosen, &parent, error);
    if (status == HR_OK)
        status = open_own(chosen, parent, folder, error);
    if (parent >= 0)
        close(parent);
    return status;
}

/* ---- Files ---- */

static int open_private(int folder, const char *name, int flags, struct stat *facts)
{
    flags |= O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int descriptor = openat(folder, name, flags, 0600);
    if (descriptor < 0)
        return -1;
    /* A scheduler or an administrator may have widened the mode. Setting the flags clears
     * O_NONBLOCK, and spares each hit a look at the time of the last access. */
    if (fstat(descriptor, facts) == 0 && S_ISREG(facts->st_mode) && facts->st_uid == geteuid() &&
        facts->st_nlink <= 1 && (!(facts->st_mode & 0077) || fchmod(descriptor, 0600) == 0)) {
        (void)fcntl(descriptor, F_SETFL, O_NOATIME);
        return descriptor;
    }
    close(descriptor);
    errno = EACCES;
    return -1;
}

int hr_cache_file_open(int folder, const char *name, int flags, struct stat *facts)
{
    int descriptor = open_private(folder, name, flags, facts);
    if (descriptor < 0 && (errno == EACCES || errno == ELOOP || errno == ENXIO) &&
        unlinkat(folder, name, 0) == 0)
        descriptor = open_private(folder, name, flags, facts);
    return descriptor;
}

bool hr_cache_file_may_reach(uint64_t size_bytes)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size_bytes <= limit.rlim_cur;
}

bool hr_cache_file_write(int descriptor, const void *bytes, size_t size, uint64_t offset)
{
    return hr_cache_file_may_reach(offset + size) &&
           pwrite(descriptor, bytes, size, (off_t)offset) == (ssize_t)size;
}
