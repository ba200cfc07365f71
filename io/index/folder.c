#include "io/index/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/random.h"
#include "io/storage/url.h"
#include "io/write/permissions.h"

enum { NAME_BYTES_MAX = 64 };

static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

/*
 * Whoever may write to the parent could replace the folder anyway, so they may share it. That does
 * not hold in a sticky parent such as /tmp, where the umask alone decides.
 */
static void share_like_parent(const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return;
    struct stat parent;
    if (fstatat(folder, "..", &parent, 0) == 0 && !(parent.st_mode & S_ISVTX))
        hr_share_with_writers(folder, &parent, S_IRWXO);
    close(folder);
}

/* These return 0 or an errno value. */
static int make_folder(const char *path)
{
    if (mkdir(path, 0777) != 0)
        return errno == EEXIST ? 0 : errno;
    share_like_parent(path);
    return 0;
}

static int make_folders(char *path)
{
    struct stat facts;
    if (stat(path, &facts) == 0)
        return S_ISDIR(facts.st_mode) ? 0 : ENOTDIR;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void)make_folder(path);
        *slash = '/';
    }
    return make_folder(path);
}

static bool is_writable(const char *folder)
{
    return eaccess(folder, R_OK | W_OK | X_OK) == 0;
}

/* Only a folder that was chosen is of use when it is read-only. */
static int add_folder(struct hr_index_folders *folders, const char *parent, const char *name,
                      bool is_chosen)
{
    char path[PATH_MAX];
    char real[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s", parent, name) >= PATH_MAX)
        return ENAMETOOLONG;
    int failure = make_folders(path);
    if (failure)
        return failure;
    if (!realpath(path, real) || !(is_chosen || is_writable(real)))
        return errno;
    if (strlen(real) + NAME_BYTES_MAX >= PATH_MAX)
        return ENAMETOOLONG;
    /* Each first folder has its own spare. In a shared one, files would hide those of others. */
    const char *first = folders->paths[0];
    if (first)
        (void)snprintf(real + strlen(real), NAME_BYTES_MAX, "/spare-%016" PRIx64,
                       hr_derive_bytes(0, first, strlen(first)));
    folders->paths[folders->count] = strdup(real);
    if (!folders->paths[folders->count])
        return ENOMEM;
    folders->count++;
    return 0;
}

/* Anyone can make a name there, so it must be a real folder of this user's alone. */
static int add_temporary_folder(struct hr_index_folders *folders)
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
    return add_folder(folders, path, "", false);
}

static int add_default_folders(struct hr_index_folders *folders)
{
    const char *cache = variable("XDG_CACHE_HOME");
    const char *home = variable("HOME");
    /* The XDG specification says to ignore a relative path. */
    if (cache && *cache == '/')
        (void)add_folder(folders, cache, "/headrace", false);
    else if (home)
        (void)add_folder(folders, home, "/.cache/headrace", false);
    int failure = add_temporary_folder(folders);
    return folders->count ? 0 : failure;
}

static bool has_other_owner(const char *folder)
{
    struct stat facts;
    return stat(folder, &facts) == 0 && facts.st_uid != geteuid();
}

enum hr_status hr_index_folders_find(const char *chosen, struct hr_index_folders *folders,
                                     struct hr_error *error)
{
    *folders = (struct hr_index_folders){0};
    if (!chosen || !*chosen)
        chosen = variable("HEADRACE_INDEX_DIR");
    if (chosen && hr_url_scheme_size(chosen))
        return hr_fail(
            error, HR_INVALID,
            "cannot keep the index at a URL; set index_dir to a local or mounted folder");
    folders->is_chosen = chosen;
    int failure = chosen ? add_folder(folders, chosen, "", true) : 0;
    if (!failure && (!chosen || has_other_owner(chosen)))
        failure = add_default_folders(folders);
    if (!failure)
        return HR_OK;
    errno = failure;
    hr_error_set(error, HR_IO,
                 "cannot keep the index in %s: %m; set index_dir to a folder that you can write to",
                 chosen ? chosen : "the cache folder or a temporary one");
    return HR_IO;
}

void hr_index_folders_free(struct hr_index_folders *folders)
{
    for (size_t i = 0; i < folders->count; i++)
        free(folders->paths[i]);
}

const char *hr_index_folders_writable(const struct hr_index_folders *folders)
{
    if (!folders->paths[1] || is_writable(folders->paths[0]))
        return folders->paths[0];
    (void)mkdir(folders->paths[1], 0700);
    return folders->paths[1];
}

void hr_index_folders_restore(const struct hr_index_folders *folders)
{
    /* The folder may be the temporary one, which must be private. */
    if (mkdir(folders->paths[0], 0700) == 0)
        share_like_parent(folders->paths[0]);
}

/* ---- Locks ---- */

/* Taking a lock needs the right to write. Another user may have put anything under the name. */
static void share_locks(int descriptor, const char *folder)
{
    struct stat facts;
    if (fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_nlink == 1 &&
        !facts.st_size && stat(folder, &facts) == 0)
        hr_share_with_writers(descriptor, &facts, S_IROTH | S_IWOTH);
}

struct hr_index_locks hr_index_locks_open(const char *folder)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/.locks", folder);
    int flags = O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW;
    int descriptor = open(path, flags | O_CREAT, 0666);
    /* In a sticky folder, fs.protected_regular refuses O_CREAT for another user's file. */
    if (descriptor < 0 && errno == EACCES)
        descriptor = open(path, flags);
    if (descriptor >= 0)
        share_locks(descriptor, folder);
    return (struct hr_index_locks){descriptor};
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
