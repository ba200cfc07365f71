#include "io/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/random.h"
#include "io/remote/url.h"

enum { NAME_TRIES_MAX = 100, MODE_BEFORE_UMASK = 0666 };

struct hr_atomic_file {
    int descriptor;
    int folder; /* Held open, so that a later chdir() does not move the file. */
    pid_t owner;
    char *target; /* Cut in two at its last slash. */
    const char *name;
    char temporary_name[40]; /* Empty while there is none. */
    char proc_path[32];      /* The way to link a file that has no name. */
    char path[];             /* As the caller gave it, for messages. */
};

static int create_named(struct hr_atomic_file *file, const char *name)
{
    file->descriptor =
        openat(file->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, MODE_BEFORE_UMASK);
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
    int descriptor = openat(file->folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, MODE_BEFORE_UMASK);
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

    const char *folder = ".";
    char *slash = strrchr(file->target, '/');
    file->name = slash ? slash + 1 : file->target;
    if (slash) {
        *slash = '\0';
        folder = slash == file->target ? "/" : file->target;
    }
    file->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return file->folder < 0 ? hr_fail_system(error, errno, "open its folder", file->path) : HR_OK;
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
    size_t path_bytes = strlen(path) + 1;
    struct hr_atomic_file *made = calloc(1, sizeof *made + path_bytes);
    if (!made)
        return hr_fail_no_memory(error);
    made->descriptor = made->folder = -1;
    made->owner = getpid();
    memcpy(made->path, path, path_bytes);

    enum hr_status status = find_target(made, error);
    if (status == HR_OK && !create_unnamed(made)) {
        int failure = take_temporary_name(made, create_named);
        if (failure)
            status = hr_fail_system(error, failure, "create", path);
    }
    if (status == HR_OK)
        *file = made;
    else
        hr_atomic_file_close(made);
    return status;
}

enum hr_status hr_atomic_file_write(struct hr_atomic_file *file, const void *bytes, size_t size,
                                    struct hr_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(file->descriptor, (const uint8_t *)bytes + done, size - done);
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            return hr_fail_system(error, written ? errno : EIO, "write", file->path);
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

enum hr_status hr_atomic_file_publish(struct hr_atomic_file *file, struct hr_error *error)
{
    int failure = give_name(file);
    return failure ? hr_fail_system(error, failure, "create", file->path) : HR_OK;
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
    free(file);
}
