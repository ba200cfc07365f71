#include "io/folder/inventory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/crc32c.h"
#include "io/index/lease.h"

/* It is part of the file's name. Raise it when a walk comes to give another inventory. */
#define REVISION 2

/* A tree with so few names is walked as quickly as its file is read. */
#define UNSTORED_BYTES_MAX (4 * HR_KIB)

/* How long to wait for another process that is walking the same tree. It may be stopped. */
#define LOCK_WAIT_NS (120 * HR_SECOND_NS)
#define RETRY_NS (20 * HR_MILLISECOND_NS)

#ifndef FUSE_SUPER_MAGIC
#define FUSE_SUPER_MAGIC 0x65735546
#endif

struct store {
    const char *root;
    struct hr_index_folders folders;
    uint64_t key;
    char name[32];
};

/* It follows the inventory in the file. */
static uint64_t seal_of(const struct store *store, struct hr_inventory inventory)
{
    return hr_derive(hr_derive(store->key, inventory.size),
                     hr_crc32c(inventory.text, inventory.size));
}

static bool look_up(const struct store *store, const char *folder, const char *name,
                    struct stat *facts)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s/%s", store->root, folder, name) < PATH_MAX &&
           stat(path, facts) == 0;
}

/* Whether a walk could have given it. Above all, no name may lead out of the tree. */
static bool is_plausible(const struct hr_entry *entry, bool is_first)
{
    const char *name = entry->name;
    if (is_first)
        return entry->tag == HR_ENTRY_FOLDER && !*name;
    if (entry->tag != HR_ENTRY_FOLDER)
        return !memchr(name, '/', entry->name_size);
    return *name && *name != '/' && *name != '.' && !strstr(name, "/.");
}

/* A broken link may have been mended with no change to its own folder. */
static bool is_current(const struct store *store, struct hr_inventory inventory)
{
    const char *folder = "";
    size_t offset = 0;
    for (struct hr_entry entry; hr_inventory_next(inventory, &offset, &entry);) {
        struct stat facts;
        if (!is_plausible(&entry, entry.name == inventory.text + 1))
            return false;
        if (entry.tag == HR_ENTRY_BROKEN_LINK && look_up(store, folder, entry.name, &facts))
            return false;
        if (entry.tag != HR_ENTRY_FOLDER)
            continue;
        folder = entry.name;
        if (!look_up(store, folder, "", &facts) || hr_folder_stamp(&facts) != entry.stamp)
            return false;
    }
    return offset == inventory.size;
}

static bool load_from(const struct store *store, int file, struct hr_inventory *inventory)
{
    struct stat facts;
    uint64_t seal;
    if (fstat(file, &facts) != 0 || (uint64_t)facts.st_size <= sizeof seal ||
        (uint64_t)facts.st_size > HR_INVENTORY_BYTES_MAX)
        return false;
    size_t size = (size_t)facts.st_size - sizeof seal;
    struct hr_inventory found = {malloc(size), size};
    if (!found.text || !hr_index_file_read(file, found.text, size, 0) ||
        !hr_index_file_read(file, &seal, sizeof seal, size) || seal != seal_of(store, found) ||
        !is_current(store, found)) {
        free(found.text);
        return false;
    }
    hr_index_note_use(file);
    *inventory = found;
    return true;
}

static bool load(const struct store *store, struct hr_inventory *inventory)
{
    bool is_loaded = false;
    for (size_t i = store->folders.count; !is_loaded && i-- > 0;) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/%s", store->folders.paths[i], store->name);
        int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        if (file < 0)
            continue;
        is_loaded = load_from(store, file, inventory);
        close(file);
    }
    return is_loaded;
}

/* It only saves time, so a failure is ignored. */
static void save(const struct store *store, struct hr_inventory inventory)
{
    uint64_t seal = seal_of(store, inventory);
    struct hr_atomic_file *file;
    enum hr_status status =
        hr_atomic_file_open_cached(store->folders.paths, store->name, &file, NULL);
    if (status == HR_OK)
        status = hr_atomic_file_write(file, inventory.text, inventory.size, NULL);
    if (status == HR_OK)
        status = hr_atomic_file_write(file, &seal, sizeof seal, NULL);
    if (status == HR_OK)
        status = hr_atomic_file_publish(file, NULL);
    (void)status;
    hr_atomic_file_close(file);
}

/* Of the processes that share the index folder, one walks and the others wait for its file. */
static enum hr_status walk_in_turn(const struct store *store, struct hr_patience *patience,
                                   struct hr_inventory *inventory, struct hr_error *error)
{
    struct hr_index_locks locks = hr_index_locks_open(hr_index_folders_writable(&store->folders));
    uint64_t deadline_ns = hr_deadline_ns(LOCK_WAIT_NS);
    enum hr_status status = HR_OK;
    bool has_waited = false;
    while (status == HR_OK && !hr_index_lock(locks, store->key) && hr_now_ns() < deadline_ns) {
        struct timespec pause = hr_timespec(RETRY_NS);
        (void)nanosleep(&pause, NULL);
        has_waited = true;
        status = hr_patience_check(patience, error);
    }
    if (status == HR_OK && !(has_waited && load(store, inventory))) {
        status = hr_walk_tree(store->root, patience, inventory, error);
        if (status == HR_OK && inventory->size > UNSTORED_BYTES_MAX)
            save(store, *inventory);
    }
    hr_index_locks_close(locks);
    return status;
}

/* A bucket that is mounted through FUSE has no folders whose times could show a new file. */
static bool has_folder_times(const char *root)
{
    struct statfs system;
    return statfs(root, &system) == 0 && system.f_type != FUSE_SUPER_MAGIC;
}

enum hr_status hr_inventory_take(const char *root, const char *index_dir,
                                 struct hr_patience *patience, struct hr_inventory *inventory,
                                 struct hr_error *error)
{
    *inventory = (struct hr_inventory){0};
    struct store store = {.root = root};
    char real[PATH_MAX];
    enum hr_status status = HR_OK;
    if (has_folder_times(root) && realpath(root, real) &&
        hr_index_folders_find(index_dir, &store.folders, NULL) == HR_OK) {
        store.key = hr_derive_bytes(REVISION, real, strlen(real));
        (void)snprintf(store.name, sizeof store.name, "%016" PRIx64 ".tree", store.key);
        if (!load(&store, inventory))
            status = walk_in_turn(&store, patience, inventory, error);
    } else {
        status = hr_walk_tree(root, patience, inventory, error);
    }
    hr_index_folders_free(&store.folders);
    return status;
}
