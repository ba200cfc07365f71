#include "io/storage/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/random.h"

/* Saved positions depend on these three. */
enum { SIZED_FILES_MAX = 1024, SAMPLED_FILES_MAX = 64, HEAD_BYTES = 4096 };

const struct hr_tree_folder *hr_tree_folder_of(const struct hr_file_tree *tree, uint64_t file)
{
    const struct hr_tree_folder *folder = tree->folders;
    for (uint32_t left = tree->folder_count; left > 1; left -= left / 2)
        folder += folder[left / 2].first_file <= file ? left / 2 : 0;
    return folder;
}

const char *hr_tree_path(const struct hr_file_tree *tree, const char *root, uint64_t file,
                         char *path)
{
    const char *folder = hr_tree_folder_of(tree, file)->path;
    char *below = stpcpy(stpcpy(path, root), "/");
    stpcpy(stpcpy(stpcpy(below, folder), *folder ? "/" : ""), tree->text + tree->names[file]);
    return below;
}

bool hr_is_lasting_refusal(int number)
{
    return number == ENOENT || number == ENOTDIR || number == ELOOP || number == EACCES ||
           number == EPERM;
}

enum hr_status hr_tree_digest_heads(const struct hr_file_tree *tree, const char *root,
                                    uint64_t *digest, struct hr_error *error)
{
    uint64_t count = hr_min(tree->file_count, SAMPLED_FILES_MAX);
    for (uint64_t i = 0; i < count; i++) {
        char path[PATH_MAX];
        uint8_t head[HEAD_BYTES];
        hr_tree_path(tree, root, i * tree->file_count / count, path);
        int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        if (file < 0 && hr_is_lasting_refusal(errno))
            continue;
        if (file < 0)
            return hr_fail_system(error, errno, "open", path);
        ssize_t size = pread(file, head, sizeof head, 0);
        int cause = errno;
        close(file);
        /* A folder or a pipe that has taken the name is left for the run to report. */
        if (size < 0 && cause != EISDIR && cause != ESPIPE)
            return hr_fail_system(error, cause, "read", path);
        if (size > 0)
            *digest = hr_derive_bytes(*digest, head, (size_t)size);
    }
    return HR_OK;
}

/* Zeros for a file that cannot be looked up. Reading it will say why. */
static struct stat look_up(const struct hr_file_tree *tree, const char *root, uint64_t file)
{
    char path[PATH_MAX];
    struct stat facts;
    hr_tree_path(tree, root, file, path);
    return stat(path, &facts) == 0 ? facts : (struct stat){0};
}

uint64_t hr_tree_estimate_bytes(const struct hr_file_tree *tree, const char *root)
{
    uint64_t count = hr_min(tree->file_count, SIZED_FILES_MAX);
    __uint128_t bytes = 0;
    for (uint64_t i = 0; i < count; i++)
        bytes += (uint64_t)look_up(tree, root, i * tree->file_count / count).st_size;
    return count ? (uint64_t)(bytes * tree->file_count / count) : 0;
}

uint64_t hr_tree_digest_versions(const struct hr_file_tree *tree, const char *root, uint64_t first,
                                 uint64_t count)
{
    uint64_t digest = 0;
    for (uint64_t file = first; file < first + count; file++) {
        struct stat facts = look_up(tree, root, file);
        digest =
            hr_derive(hr_derive(digest, (uint64_t)facts.st_size), hr_timespec_ns(facts.st_mtim));
    }
    return digest;
}

void hr_tree_destroy(struct hr_file_tree *tree)
{
    if (!tree)
        return;
    for (uint32_t i = 0; i < tree->class_count; i++)
        free(tree->classes[i]);
    free(tree->classes);
    free(tree->folders);
    free(tree->names);
    free(tree->text);
    free(tree->stray_note);
    free(tree->label_note);
    free(tree);
}
