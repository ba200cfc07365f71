#include "io/folder/glance.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "io/folder/names.h"
#include "io/list/companions.h"
#include "io/list/glob.h"
#include "io/storage/tree.h"

/* A glance ends after so many names in one folder, or so many folders. */
enum { NAMES_MAX = 4096, FOLDERS_MAX = 4096, DEPTH_MAX = 16 };

static bool is_folder(DIR *stream, const struct dirent *item)
{
    struct stat facts;
    if (item->d_type != DT_LNK && item->d_type != DT_UNKNOWN)
        return item->d_type == DT_DIR;
    return fstatat(dirfd(stream), item->d_name, &facts, 0) == 0 && S_ISDIR(facts.st_mode);
}

enum sight { NOTHING, IMAGE, SHARD };

/* NULL with errno set, if it fails. */
static DIR *open_folder(int parent, const char *name)
{
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!stream && descriptor >= 0) {
        int cause = errno;
        close(descriptor);
        errno = cause;
    }
    return stream;
}

/*
 * Too much to look through, or a passing failure, counts as an image, so that the walk decides.
 * is_in_reach is true where the other formats would read: in the root and its key=value folders.
 * A shard there means that the root is no tree.
 */
static enum sight look_into(int parent, const char *name, unsigned depth, bool is_in_reach,
                            unsigned *folders)
{
    if (depth > DEPTH_MAX || ++*folders > FOLDERS_MAX)
        return IMAGE;
    DIR *stream = open_folder(parent, name);
    if (!stream)
        return hr_is_lasting_refusal(errno) ? NOTHING : IMAGE;
    enum sight sight = NOTHING;
    const struct dirent *item;
    for (unsigned seen = 0; sight == NOTHING && seen < NAMES_MAX && (item = readdir(stream));
         seen++) {
        if (hr_is_litter(item->d_name))
            continue;
        if (is_folder(stream, item))
            sight = look_into(dirfd(stream), item->d_name, depth + 1,
                              is_in_reach && hr_is_key_value(item->d_name, strlen(item->d_name)),
                              folders);
        else if (hr_file_kind_of(item->d_name) == HR_FILE_IMAGE)
            sight = IMAGE;
        else if (is_in_reach && hr_is_named_as_shard(item->d_name))
            sight = SHARD;
    }
    (void)closedir(stream);
    return sight;
}

bool hr_may_hold_images(const char *root)
{
    unsigned folders = 0;
    return look_into(AT_FDCWD, root, 0, true, &folders) == IMAGE;
}

static bool add_name(struct hr_sub_folders *folders, const char *name)
{
    char **names = reallocarray(folders->names, folders->count + 1, sizeof *names);
    if (!names)
        return false;
    folders->names = names;
    return (names[folders->count++] = strdup(name)) != NULL;
}

enum hr_status hr_sub_folders_list(const char *path, size_t names_max,
                                   struct hr_sub_folders *folders, struct hr_error *error)
{
    *folders = (struct hr_sub_folders){0};
    DIR *stream = open_folder(AT_FDCWD, path);
    if (!stream)
        return hr_is_lasting_refusal(errno) ? HR_OK : hr_fail_system(error, errno, "list", path);
    enum hr_status status = HR_OK;
    size_t seen = 0;
    while (status == HR_OK && seen <= names_max) {
        errno = 0;
        const struct dirent *item = readdir(stream);
        if (!item) {
            status = errno ? hr_fail_system(error, errno, "list", path) : HR_OK;
            break;
        }
        if (hr_is_litter(item->d_name))
            continue;
        seen++;
        if (!is_folder(stream, item))
            folders->media_files += hr_file_kind_of(item->d_name) != HR_FILE_OTHER;
        else if (!add_name(folders, item->d_name))
            status = hr_fail_no_memory(error);
    }
    (void)closedir(stream);
    if (seen > names_max || status != HR_OK)
        hr_sub_folders_free(folders);
    if (folders->count)
        qsort(folders->names, folders->count, sizeof *folders->names, hr_compare_strings);
    return status;
}

void hr_sub_folders_free(struct hr_sub_folders *folders)
{
    for (size_t i = 0; i < folders->count; i++)
        free(folders->names[i]);
    free(folders->names);
    *folders = (struct hr_sub_folders){0};
}
