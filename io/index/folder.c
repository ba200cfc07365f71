#include "io/index/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/remote/url.h"

enum { NAME_BYTES_MAX = 64 };

static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

/* These three return 0 or an errno value. */
static int make_folders(char *path)
{
    struct stat facts;
    if (stat(path, &facts) == 0)
        return S_ISDIR(facts.st_mode) ? 0 : ENOTDIR;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void)mkdir(path, 0777);
        *slash = '/';
    }
    return mkdir(path, 0777) == 0 || errno == EEXIST ? 0 : errno;
}

static int use_folder(const char *parent, const char *name, char **folder)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s", parent, name) >= PATH_MAX)
        return ENAMETOOLONG;
    int failure = make_folders(path);
    if (failure)
        return failure;
    *folder = realpath(path, NULL);
    if (!*folder)
        return errno;
    return strlen(*folder) + NAME_BYTES_MAX < PATH_MAX ? 0 : ENAMETOOLONG;
}

/* Anyone can make a name there, so it must be a real folder of this user's alone. */
static int use_temporary_folder(char **folder)
{
    const char *parent = variable("TMPDIR");
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/headrace-index-%u", parent ? parent : "/tmp", geteuid()) >=
        PATH_MAX)
        return ENAMETOOLONG;
    struct stat facts;
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &facts) != 0)
        return errno;
    if (!S_ISDIR(facts.st_mode) || facts.st_uid != geteuid() || (facts.st_mode & 0022))
        return EPERM;
    return use_folder(path, "", folder);
}

static bool use_cache_folder(char **folder)
{
    const char *cache = variable("XDG_CACHE_HOME");
    const char *home = variable("HOME");
    int failure = ENOENT;
    /* The XDG specification says to ignore a relative path. */
    if (cache && *cache == '/')
        failure = use_folder(cache, "/headrace", folder);
    else if (home)
        failure = use_folder(home, "/.cache/headrace", folder);
    if (!failure && *folder && eaccess(*folder, R_OK | W_OK | X_OK) == 0)
        return true;
    free(*folder);
    *folder = NULL;
    return false;
}

enum hr_status hr_index_folder_find(const char *chosen, char **folder, struct hr_error *error)
{
    *folder = NULL;
    if (!chosen || !*chosen)
        chosen = variable("HEADRACE_INDEX_DIR");
    if (chosen && hr_url_scheme_size(chosen))
        return hr_fail(
            error, HR_INVALID,
            "cannot keep the index at a URL; set index_dir to a local or mounted folder");
    if (!chosen && use_cache_folder(folder))
        return HR_OK;
    int failure = chosen ? use_folder(chosen, "", folder) : use_temporary_folder(folder);
    if (!failure)
        return HR_OK;
    free(*folder);
    *folder = NULL;
    errno = failure;
    hr_error_set(error, HR_IO,
                 "cannot keep the index in %s: %m; set index_dir to a folder that you can write to",
                 chosen ? chosen : "the cache folder or a temporary one");
    return HR_IO;
}

struct hr_index_locks hr_index_locks_open(const char *folder)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/.locks", folder);
    return (struct hr_index_locks){
        open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW, 0666)};
}

void hr_index_locks_close(struct hr_index_locks locks)
{
    if (locks.descriptor >= 0)
        close(locks.descriptor);
}

/* A lock is one byte of an empty file. It belongs to the open file, not to the process. */
static bool set_lock(struct hr_index_locks locks, uint64_t name, short type)
{
    struct flock lock = {
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)(name >> 2), .l_len = 1};
    return fcntl(locks.descriptor, F_OFD_SETLK, &lock) == 0;
}

bool hr_index_lock(struct hr_index_locks locks, uint64_t name)
{
    return set_lock(locks, name, F_WRLCK) || (errno != EAGAIN && errno != EACCES);
}

void hr_index_unlock(struct hr_index_locks locks, uint64_t name)
{
    (void)set_lock(locks, name, F_UNLCK);
}
