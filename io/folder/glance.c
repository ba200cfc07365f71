#include "io/folder/glance.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/folder/names.h"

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

/* Too much to look through counts as an image, so that the walk decides. */
static enum sight look_into(int parent, const char *name, unsigned depth, unsigned *folders)
{
    if (depth > DEPTH_MAX || ++*folders > FOLDERS_MAX)
        return IMAGE;
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!stream) {
        if (descriptor >= 0)
            close(descriptor);
        return NOTHING;
    }
    enum sight sight = NOTHING;
    const struct dirent *item;
    for (unsigned seen = 0; sight == NOTHING && seen < NAMES_MAX && (item = readdir(stream));
         seen++) {
        if (hr_is_litter(item->d_name))
            continue;
        if (is_folder(stream, item))
            sight = look_into(descriptor, item->d_name, depth + 1, folders);
        else if (hr_file_kind_of(item->d_name) == HR_FILE_IMAGE)
            sight = IMAGE;
        else if (depth == 0 && hr_is_named_as_shard(item->d_name))
            sight = SHARD;
    }
    (void)closedir(stream);
    return sight;
}

bool hr_may_hold_images(const char *root)
{
    unsigned folders = 0;
    return look_into(AT_FDCWD, root, 0, &folders) == IMAGE;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool add_name(struct hr_sub_folders *folders, const char *name)
{
    char **names = reallocarray(folders->names, folders->count + 1, sizeof *names);
    if (!names)
        return false;
    folders->names = names;
    return (names[folders->count++] = strdup(name)) != NULL;
}

bool hr_sub_folders_list(const char *path, size_t names_max, struct hr_sub_folders *folders)
{
    *folders = (struct hr_sub_folders){0};
    DIR *stream = opendir(path);
    if (!stream)
        return true;
    bool has_memory = true;
    size_t seen = 0;
    for (const struct dirent *item; has_memory && seen <= names_max && (item = readdir(stream));) {
        if (hr_is_litter(item->d_name))
            continue;
        seen++;
        has_memory = !is_folder(stream, item) || add_name(folders, item->d_name);
    }
    (void)closedir(stream);
    if (seen > names_max || !has_memory)
        hr_sub_folders_free(folders);
    if (folders->count)
        qsort(folders->names, folders->count, sizeof *folders->names, compare_texts);
    return has_memory;
}

void hr_sub_folders_free(struct hr_sub_folders *folders)
{
    for (size_t i = 0; i < folders->count; i++)
        free(folders->names[i]);
    free(folders->names);
    *folders = (struct hr_sub_folders){0};
}
