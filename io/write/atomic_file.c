#include "io/write/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/random.h"
#include "io/storage/url.h"
#include "io/write/permissions.h"

enum { NAME_TRIES_MAX = 100, MODE_BEFORE_UMASK = 0666 };

struct hr_atomic_file {
    int descriptor;
    int folder; /* Held open, so that a later chdir() does not move the file. */
    pid_t owner;
    char *target; /* Cut in two at its last slash. */
    const char *name;
    char temporary_name[40]; /* Empty while there is none. */
    char proc_path[32];      /* The way to link a file that has no name. */
    char *path;              /* As the caller gave it, for messages. */
    off_t size;
    char *const *spares; /* For a cached file, the folders after its own. Else NULL. */
};

static int create_named(struct hr_atomic_file *file, const char *name)
{
    file->descriptor =
        openat(file->folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, MODE_BEFORE_UMASK);
    return file->descriptor < 0 ? errno : 0;
}

static int link_unnamed(struct hr_atomic_file *file, const char *name)
{
    return linkat(AT_FDCWD, file->proc_path, file->folder, name, AT_SYMLINK_FOLLOW) ? errno : 0;
}

/* Try names until claim finds one free. Returns 0 or an errno value, as claim does. */
static int take_temporary_name(struct hr_atomic_file *file,
                               int (*claim)(struct hr_atomic_file *, const char *))
{
    struct hr_random random = {hr_derive(hr_now_ns(), (uint64_t)file->owner)};
    int failure = EEXIST;
    for (int i = 0; failure == EEXIST && i < NAME_TRIES_MAX; i++) {
        (void)snprintf(file->temporary_name, sizeof file->temporary_name,
                       ".headrace-%016" PRIx64 ".tmp", hr_random_bits(&random));
        failure = claim(file, file->temporary_name);
    }
    if (failure)
        file->temporary_name[0] = '\0';
    return failure;
}

static bool create_unnamed(struct hr_atomic_file *file)
{
    int descriptor = openat(file->folder, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, MODE_BEFORE_UMASK);
    if (descriptor < 0)
        return false;
    (void)snprintf(file->proc_path, sizeof file->proc_path, "/proc/self/fd/%d", descriptor);
    if (access(file->proc_path, F_OK) != 0) {
        close(descriptor);
        return false;
    }
    file->descriptor = descriptor;
    return true;
}

static struct hr_atomic_file *allocate(const char *path)
{
    struct hr_atomic_file *file = malloc(sizeof *file);
    if (!file)
        return NULL;
    *file = (struct hr_atomic_file){
        .descriptor = -1, .folder = -1, .owner = getpid(), .path = strdup(path)};
    if (file->path)
        return file;
    free(file);
    return NULL;
}

/* These two return 0 or an errno value. */
static int open_folder(struct hr_atomic_file *file)
{
    const char *folder = ".";
    char *slash = strrchr(file->target, '/');
    file->name = slash ? slash + 1 : file->target;
    if (slash) {
        *slash = '\0';
        folder = slash == file->target ? "/" : file->target;
    }
    file->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return file->folder < 0 ? errno : 0;
}

static int create(struct hr_atomic_file *file)
{
    return create_unnamed(file) ? 0 : take_temporary_name(file, create_named);
}

static enum hr_status find_target(struct hr_atomic_file *file, struct hr_error *error)
{
    struct stat facts;
    bool exists = stat(file->path, &facts) == 0;
    if (!exists && errno != ENOENT)
        return hr_fail_system(error, errno, "create", file->path);
    if (exists && !S_ISREG(facts.st_mode)) {
        hr_error_set(error, HR_INVALID, "cannot replace a %s with a file",
                     S_ISDIR(facts.st_mode) ? "folder" : "pipe, socket or device");
        hr_error_locate(error, file->path, -1, -1);
        return HR_INVALID;
    }
    file->target = exists ? realpath(file->path, NULL) : strdup(file->path);
    if (!file->target)
        return hr_fail_system(error, errno, "create", file->path);
    int failure = open_folder(file);
    return failure ? hr_fail_system(error, failure, "open its folder", file->path) : HR_OK;
}

enum hr_status hr_atomic_file_open(const char *path, struct hr_atomic_file **file,
                                   struct hr_error *error)
{
    *file = NULL;
    if (!*path)
        return hr_fail(error, HR_INVALID, "the name of the file to write is empty");
    if (hr_url_scheme_size(path))
        return hr_fail(error, HR_INVALID,
                       "cannot write to a URL; write to a local file, and upload that");
    struct hr_atomic_file *made = allocate(path);
    if (!made)
        return hr_fail_no_memory(error);
    enum hr_status status = find_target(made, error);
    int failure = status == HR_OK ? create(made) : 0;
    if (failure)
        status = hr_fail_system(error, failure, "create", path);
    if (status == HR_OK)
        *file = made;
    else
        hr_atomic_file_close(made);
    return status;
}

/* ---- Cached files ---- */

/* Whether the failure is this folder's, so that another folder might work. */
static bool blames_folder(int failure)
{
    return failure == ENOSPC || failure == EDQUOT || failure == EROFS || failure == EACCES ||
           failure == EPERM;
}

/* Create the file, as a copy of earlier unless that is NULL. Returns 0 or an errno value. */
static int start_cached(struct hr_atomic_file *file, const struct hr_atomic_file *earlier)
{
    file->target = strdup(file->path);
    int failure = file->target ? open_folder(file) : ENOMEM;
    failure = failure ? failure : create(file);
    struct stat folder;
    if (!failure && fstat(file->folder, &folder) == 0)
        hr_share_with_writers(file->descriptor, &folder, S_IROTH);
    while (!failure && earlier && file->size < earlier->size) {
        ssize_t copied = sendfile(file->descriptor, earlier->descriptor, &file->size,
                                  (size_t)(earlier->size - file->size));
        if (copied == 0 || (copied < 0 && errno != EINTR))
            failure = copied ? errno : EIO;
    }
    return failure;
}

static int open_in_first(char *const *folders, const char *name,
                         const struct hr_atomic_file *earlier, struct hr_atomic_file **file)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", *folders, name);
    *file = allocate(path);
    int failure = *file ? start_cached(*file, earlier) : ENOMEM;
    if (!failure) {
        (*file)->spares = folders + 1;
        return 0;
    }
    hr_atomic_file_close(*file);
    *file = NULL;
    return failure;
}

/* After a failure, try the spare folders for as long as another can help. NULL if none does. */
static struct hr_atomic_file *open_in_spare(char *const *spares, const char *name,
                                            const struct hr_atomic_file *earlier, int failure)
{
    struct hr_atomic_file *file = NULL;
    for (; spares && *spares && blames_folder(failure); spares++) {
        bool exists = mkdir(*spares, 0700) == 0 || errno == EEXIST;
        failure = exists ? open_in_first(spares, name, earlier, &file) : errno;
    }
    return file;
}

static bool move_on(struct hr_atomic_file *file, int failure)
{
    struct hr_atomic_file *moved = open_in_spare(file->spares, file->name, file, failure);
    if (!moved)
        return false;
    struct hr_atomic_file left = *file;
    *file = *moved;
    *moved = left;
    hr_atomic_file_close(moved);
    return true;
}

enum hr_status hr_atomic_file_open_cached(char *const *folders, const char *name,
                                          struct hr_atomic_file **file, struct hr_error *error)
{
    int failure = open_in_first(folders, name, NULL, file);
    if (failure)
        *file = open_in_spare(folders + 1, name, NULL, failure);
    if (*file)
        return HR_OK;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", *folders, name);
    return hr_fail_system(error, failure, "create", path);
}

static void remove_from_spares(const struct hr_atomic_file *file)
{
    for (char *const *spare = file->spares; spare && *spare; spare++) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/%s", *spare, file->name);
        (void)unlink(path);
    }
}

/* ---- Writing ---- */

enum hr_status hr_atomic_file_write(struct hr_atomic_file *file, const void *bytes, size_t size,
                                    struct hr_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(file->descriptor, (const uint8_t *)bytes + done, size - done);
        int failure = written ? errno : EIO;
        if (written > 0) {
            done += (size_t)written;
            file->size += written;
        } else if (failure != EINTR && !move_on(file, failure)) {
            return hr_fail_system(error, failure, "write", file->path);
        }
    }
    return HR_OK;
}

static int give_name(struct hr_atomic_file *file)
{
    if (!*file->temporary_name) {
        /* A link cannot replace a file; only a rename can. */
        int failure = link_unnamed(file, file->name);
        if (failure != EEXIST)
            return failure;
        failure = take_temporary_name(file, link_unnamed);
        if (failure)
            return failure;
    }
    if (renameat(file->folder, file->temporary_name, file->folder, file->name) != 0)
        return errno;
    file->temporary_name[0] = '\0';
    return 0;
}

/* The file is whole and named by now, and not every folder can be flushed, so this cannot fail. */
static void flush_folder(const struct hr_atomic_file *file)
{
    int folder = openat(file->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        (void)fsync(folder);
        close(folder);
    }
}

/* NFS tells of a full disk or quota only when a descriptor is closed, which may be a duplicate. */
static int find_late_failure(const struct hr_atomic_file *file)
{
    int duplicate = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
    return duplicate >= 0 && close(duplicate) != 0 && errno != EINTR ? errno : 0;
}

enum hr_status hr_atomic_file_publish(struct hr_atomic_file *file, struct hr_error *error)
{
    int failure;
    do {
        failure = find_late_failure(file);
        failure = failure ? failure : give_name(file);
    } while (failure && move_on(file, failure));
    if (failure)
        return hr_fail_system(error, failure, "create", file->path);
    remove_from_spares(file);
    return HR_OK;
}

enum hr_status hr_atomic_file_commit(struct hr_atomic_file *file, struct hr_error *error)
{
    /* EINVAL means that the file system has no way to flush. */
    while (fsync(file->descriptor) != 0 && errno != EINVAL) {
        if (errno != EINTR)
            return hr_fail_system(error, errno, "flush", file->path);
    }
    enum hr_status status = hr_atomic_file_publish(file, error);
    if (status == HR_OK)
        flush_folder(file);
    return status;
}

void hr_atomic_file_close(struct hr_atomic_file *file)
{
    if (!file)
        return;
    if (file->descriptor >= 0)
        close(file->descriptor);
    /* A forked child that tidies up must not remove what its parent is writing. */
    if (*file->temporary_name && file->owner == getpid())
        (void)unlinkat(file->folder, file->temporary_name, 0);
    if (file->folder >= 0)
        close(file->folder);
    free(file->target);
    free(file->path);
    free(file);
}
