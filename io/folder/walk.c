#include "io/folder/walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/random.h"
#include "base/text.h"
#include "io/folder/names.h"
#include "io/list/companions.h"

#define FIRST_ASKING_NS (2 * HR_SECOND_NS)
#define ASKING_INTERVAL_NS (100 * HR_MILLISECOND_NS)

/* How long a file system may go on giving changes the same time, if it has fractions or not. */
#define FINE_TICK_NS (20 * HR_MILLISECOND_NS)
#define COARSE_TICK_NS (2 * HR_SECOND_NS)

/* A few dozen links, each pair to the next folder, would make billions of paths with no loop. */
enum { VISITS_MAX = 1000 };

enum { NO_PARENT = -1, NAMES_PER_ASKING = 4096 };

struct identity {
    dev_t device;
    ino_t inode;
};

struct folder {
    char *path; /* NULL for those above the root, which are not walked. */
    struct identity identity;
    ptrdiff_t parent;
};

struct link_target {
    struct identity identity;
    unsigned visits;
};

struct growing {
    char *bytes;
    size_t size;
    size_t capacity;
};

struct walk {
    const char *root;
    struct hr_patience *patience;
    struct growing out;
    struct growing folders; /* Each a struct folder, in the order in which they are walked. */
    struct growing entries; /* Of one folder, unsorted... */
    struct growing offsets; /* ...and where each starts, as a uint32_t. */
    void *link_targets;     /* For tsearch(). */
    bool has_waited;
    char path[PATH_MAX];
    struct hr_error *error;
};

bool hr_inventory_next(struct hr_inventory inventory, size_t *offset, struct hr_entry *entry)
{
    if (inventory.size - *offset < 2)
        return false;
    const char *name = inventory.text + *offset + 1;
    const char *end = memchr(name, '\0', inventory.size - *offset - 1);
    if (!end)
        return false;
    *entry = (struct hr_entry){(enum hr_entry_tag)name[-1], name, (size_t)(end - name), 0};
    size_t stamp_bytes = entry->tag == HR_ENTRY_FOLDER ? sizeof entry->stamp : 0;
    size_t next = (size_t)(end + 1 - inventory.text) + stamp_bytes;
    if (next > inventory.size)
        return false;
    memcpy(&entry->stamp, end + 1, stamp_bytes);
    *offset = next;
    return true;
}

/* The device is left out, since each machine that mounts a file system numbers it by itself. */
uint64_t hr_folder_stamp(const struct stat *facts)
{
    return hr_derive(hr_derive(facts->st_ino, hr_timespec_ns(facts->st_mtim)),
                     hr_timespec_ns(facts->st_ctim));
}

enum hr_status hr_patience_check(struct hr_patience *patience, struct hr_error *error)
{
    if (!patience->due_ns)
        patience->due_ns = hr_deadline_ns(FIRST_ASKING_NS);
    if (!patience->keep_waiting || hr_now_ns() < patience->due_ns)
        return HR_OK;
    patience->due_ns = hr_deadline_ns(ASKING_INTERVAL_NS);
    return patience->keep_waiting(patience->context, NULL)
               ? HR_OK
               : hr_fail(error, HR_CANCELLED, "listing the files was cancelled");
}

static enum hr_status append(const struct walk *walk, struct growing *to, const void *bytes,
                             size_t size)
{
    if (to->size + size > HR_INVENTORY_BYTES_MAX)
        return hr_fail(walk->error, HR_LIMIT,
                       "%s: the names of its files take over 4 GiB; put them in tar files",
                       walk->root);
    if (!to->bytes || to->size + size > to->capacity) {
        size_t capacity = hr_max(2 * (to->size + size), 4 * HR_KIB);
        char *grown = realloc(to->bytes, capacity);
        if (!grown)
            return hr_fail_no_memory(walk->error);
        *to = (struct growing){grown, to->size, capacity};
    }
    memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
    return HR_OK;
}

static enum hr_status append_entry(const struct walk *walk, struct growing *to, char tag,
                                   const char *name)
{
    enum hr_status status = append(walk, to, &tag, 1);
    return status == HR_OK ? append(walk, to, name, strlen(name) + 1) : status;
}

/* ---- Folders and links ---- */

static struct folder *folder_at(const struct walk *walk, ptrdiff_t index)
{
    return (struct folder *)walk->folders.bytes + index;
}

static ptrdiff_t folder_count(const struct walk *walk)
{
    return (ptrdiff_t)(walk->folders.size / sizeof(struct folder));
}

static int compare_identities(const void *left, const void *right)
{
    const struct identity *a = left;
    const struct identity *b = right;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

static bool is_inside(const struct walk *walk, ptrdiff_t index, struct identity identity)
{
    while (index != NO_PARENT && compare_identities(&folder_at(walk, index)->identity, &identity))
        index = folder_at(walk, index)->parent;
    return index != NO_PARENT;
}

static enum hr_status count_visit(struct walk *walk, struct identity identity, const char *name)
{
    struct link_target *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return hr_fail_no_memory(walk->error);
    *fresh = (struct link_target){identity, 0};
    struct link_target **found = tsearch(fresh, &walk->link_targets, compare_identities);
    if (!found || *found != fresh)
        free(fresh);
    if (!found)
        return hr_fail_no_memory(walk->error);
    if (++(*found)->visits <= VISITS_MAX)
        return HR_OK;
    return hr_fail(walk->error, HR_LIMIT,
                   "%s/%s: links lead to this folder in over %d ways, and each would repeat its "
                   "files; remove them",
                   walk->path, name, VISITS_MAX);
}

static enum hr_status add_folder(struct walk *walk, ptrdiff_t parent, const char *name,
                                 struct identity identity)
{
    const char *above = folder_at(walk, parent)->path;
    struct folder folder = {hr_format_text("%s%s%s", above, *above ? "/" : "", name), identity,
                            parent};
    enum hr_status status = folder.path ? append(walk, &walk->folders, &folder, sizeof folder)
                                        : hr_fail_no_memory(walk->error);
    if (status != HR_OK)
        free(folder.path);
    return status;
}

/* A link to a folder above the root is a loop too, and would bring in all that lies beside it. */
static enum hr_status add_root(struct walk *walk)
{
    if (!realpath(walk->root, walk->path))
        return hr_fail_system(walk->error, errno, "open", walk->root);
    enum hr_status status = HR_OK;
    for (size_t size = 1, length = strlen(walk->path); status == HR_OK && size <= length; size++) {
        char next = walk->path[size];
        if (size > 1 && next && next != '/')
            continue;
        struct stat facts;
        walk->path[size] = '\0';
        if (stat(walk->path, &facts) != 0)
            return hr_fail_system(walk->error, errno, "open", walk->path);
        walk->path[size] = next;
        struct folder folder = {NULL, {facts.st_dev, facts.st_ino}, folder_count(walk) - 1};
        status = append(walk, &walk->folders, &folder, sizeof folder);
    }
    if (status == HR_OK && !(folder_at(walk, folder_count(walk) - 1)->path = strdup("")))
        return hr_fail_no_memory(walk->error);
    return status;
}

/* ---- One folder ---- */

static enum hr_status add_file(struct walk *walk, char tag, const char *name)
{
    uint32_t offset = (uint32_t)walk->entries.size;
    if (hr_is_notice(name))
        tag = HR_ENTRY_LITTER;
    enum hr_status status = append(walk, &walk->offsets, &offset, sizeof offset);
    return status == HR_OK ? append_entry(walk, &walk->entries, tag, name) : status;
}

static enum hr_status fail_at(const struct walk *walk, int number, const char *name)
{
    char path[PATH_MAX + NAME_MAX + 1];
    (void)snprintf(path, sizeof path, "%s/%s", walk->path, name);
    return hr_fail_system(walk->error, number, "open", path);
}

/* Most file systems give each name's type, so a plain file takes no call of its own. */
static enum hr_status add_name(struct walk *walk, ptrdiff_t index, DIR *stream,
                               const struct dirent *item)
{
    const char *name = item->d_name;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return HR_OK;
    if (hr_is_litter(name))
        return add_file(walk, HR_ENTRY_LITTER, name);
    if (item->d_type == DT_REG)
        return add_file(walk, HR_ENTRY_FILE, name);
    struct stat facts;
    if (fstatat(dirfd(stream), name, &facts, 0) != 0) {
        if (errno != ELOOP && errno != ENOENT && errno != ENOTDIR)
            return fail_at(walk, errno, name);
        return add_file(walk, errno == ELOOP ? HR_ENTRY_SPECIAL : HR_ENTRY_BROKEN_LINK, name);
    }
    struct identity identity = {facts.st_dev, facts.st_ino};
    if (!S_ISDIR(facts.st_mode) || is_inside(walk, index, identity))
        return add_file(walk, S_ISREG(facts.st_mode) ? HR_ENTRY_FILE : HR_ENTRY_SPECIAL, name);
    enum hr_status status = item->d_type == DT_DIR ? HR_OK : count_visit(walk, identity, name);
    return status == HR_OK ? add_folder(walk, index, name, identity) : status;
}

/*
 * A change within a tick of the last would leave the stamp as it is. So a folder that has just
 * changed is read only once that tick is over. One wait serves all that changed before the walk.
 * Returns false for a folder that has changed since then, whose stamp cannot be relied on.
 */
static bool wait_out_tick(struct walk *walk, const struct stat *facts)
{
    struct timespec now;
    uint64_t tick_ns = facts->st_ctim.tv_nsec ? FINE_TICK_NS : COARSE_TICK_NS;
    if (clock_gettime(CLOCK_REALTIME, &now) == 0 &&
        hr_timespec_ns(facts->st_ctim) + tick_ns < hr_timespec_ns(now))
        return true;
    if (walk->has_waited)
        return false;
    struct timespec pause = hr_timespec(tick_ns);
    while (nanosleep(&pause, &pause) != 0 && errno == EINTR)
        continue;
    walk->has_waited = true;
    return true;
}

static enum hr_status read_names(struct walk *walk, ptrdiff_t index, DIR *stream)
{
    struct stat facts;
    if (fstat(dirfd(stream), &facts) != 0)
        return hr_fail_system(walk->error, errno, "list", walk->path);
    /* A stamp that is not the folder's makes the next run walk again. */
    uint64_t stamp = wait_out_tick(walk, &facts) ? hr_folder_stamp(&facts) : 0;
    enum hr_status status =
        append_entry(walk, &walk->out, HR_ENTRY_FOLDER, folder_at(walk, index)->path);
    if (status == HR_OK)
        status = append(walk, &walk->out, &stamp, sizeof stamp);
    for (size_t count = 0; status == HR_OK; count++) {
        errno = 0;
        const struct dirent *item = readdir(stream);
        if (!item)
            return errno ? hr_fail_system(walk->error, errno, "list", walk->path) : HR_OK;
        status = add_name(walk, index, stream, item);
        if (status == HR_OK && count % NAMES_PER_ASKING == 0)
            status = hr_patience_check(walk->patience, walk->error);
    }
    return status;
}

static int compare_names(const void *left, const void *right, void *entries)
{
    const char *names = (const char *)entries + 1;
    return strcmp(names + *(const uint32_t *)left, names + *(const uint32_t *)right);
}

static enum hr_status walk_folder(struct walk *walk, ptrdiff_t index)
{
    const char *below = folder_at(walk, index)->path;
    int size =
        snprintf(walk->path, sizeof walk->path, "%s%s%s", walk->root, *below ? "/" : "", below);
    if (size >= PATH_MAX)
        return hr_fail_system(walk->error, ENAMETOOLONG, "list", walk->path);
    DIR *stream = opendir(walk->path);
    if (!stream)
        return hr_fail_system(walk->error, errno, "list", walk->path);
    walk->entries.size = walk->offsets.size = 0;
    enum hr_status status = read_names(walk, index, stream);
    (void)closedir(stream);
    uint32_t *offsets = (uint32_t *)walk->offsets.bytes;
    size_t count = walk->offsets.size / sizeof *offsets;
    if (status == HR_OK && count)
        qsort_r(offsets, count, sizeof *offsets, compare_names, walk->entries.bytes);
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        const char *entry = walk->entries.bytes + offsets[i];
        status = append(walk, &walk->out, entry, strlen(entry) + 1);
    }
    return status;
}

enum hr_status hr_walk_tree(const char *root, struct hr_patience *patience,
                            struct hr_inventory *inventory, struct hr_error *error)
{
    struct walk walk = {.root = root, .patience = patience, .error = error};
    enum hr_status status = add_root(&walk);
    for (ptrdiff_t i = folder_count(&walk) - 1; status == HR_OK && i < folder_count(&walk); i++)
        status = walk_folder(&walk, i);
    for (ptrdiff_t i = 0; i < folder_count(&walk); i++)
        free(folder_at(&walk, i)->path);
    tdestroy(walk.link_targets, free);
    free(walk.folders.bytes);
    free(walk.entries.bytes);
    free(walk.offsets.bytes);
    char *fitted = walk.out.size ? realloc(walk.out.bytes, walk.out.size) : NULL;
    *inventory = (struct hr_inventory){fitted ? fitted : walk.out.bytes, walk.out.size};
    return status;
}
