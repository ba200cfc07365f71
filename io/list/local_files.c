#include "io/list/local_files.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/list/companions.h"
#include "io/list/names.h"
#include "io/list/sidecars.h"

/* A file is known by its folder and its name there. So a link is a shard of its own. */
struct entry {
    const struct hr_shard *shard;
    const char *name;
    dev_t folder_device;
    ino_t folder_inode;
};

/* A folder that a "**" is inside. A link that leads back to one is not followed. */
struct ancestor {
    const struct stat *facts;
    const char *rest;
    const struct ancestor *parent;
};

struct hr_local_search {
    const struct ancestor *ancestors;
    struct hr_shards files;
    struct hr_listing_notes *notes;
    char path[PATH_MAX]; /* Where the walk stands. */
    struct hr_error *error;
};

/* A folder's names, in byte order. */
struct listing {
    struct dirent **items;
    int count;
};

static const char *current_path(const struct hr_local_search *search)
{
    return *search->path ? search->path : ".";
}

static enum hr_status fail_here(const struct hr_local_search *search, int number, const char *verb)
{
    return hr_fail_system(search->error, number, verb, current_path(search));
}

/* Stand at the first folder_size bytes of the path, and go into name. */
static enum hr_status enter(struct hr_local_search *search, size_t folder_size, const char *name,
                            size_t name_size)
{
    bool needs_slash = folder_size && search->path[folder_size - 1] != '/';
    size_t room = sizeof search->path - folder_size;
    int size = snprintf(search->path + folder_size, room, "%s%.*s", needs_slash ? "/" : "",
                        (int)hr_min(name_size, room), name);
    return (size_t)size < room ? HR_OK : fail_here(search, ENAMETOOLONG, "open");
}

static int is_child(const struct dirent *item)
{
    return strcmp(item->d_name, ".") != 0 && strcmp(item->d_name, "..") != 0;
}

static int compare_items(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static enum hr_status list(const struct hr_local_search *search, struct listing *listing)
{
    *listing = (struct listing){0};
    listing->count = scandir(current_path(search), &listing->items, is_child, compare_items);
    return listing->count < 0 ? fail_here(search, errno, "list") : HR_OK;
}

static void free_listing(struct listing *listing)
{
    for (int i = 0; i < listing->count; i++)
        free(listing->items[i]);
    free(listing->items);
}

static enum hr_status add_file(struct hr_local_search *search, const struct stat *facts)
{
    return hr_shards_add_file(&search->files, search->path, facts, search->error);
}

static enum hr_status leave_out(struct hr_local_search *search)
{
    return hr_leave_out(search->notes, search->path, strlen(search->path), search->error);
}

/* Whether anything but companions and folders lies below. Links are not followed. */
static enum hr_status look_for_files(struct hr_local_search *search, bool *has_files)
{
    size_t folder_size = strlen(search->path);
    struct listing listing;
    enum hr_status status = list(search, &listing);
    for (int i = 0; status == HR_OK && !*has_files && i < listing.count; i++) {
        const char *name = listing.items[i]->d_name;
        struct stat facts;
        status = enter(search, folder_size, name, strlen(name));
        if (status != HR_OK)
            break;
        if (hr_is_companion(name))
            status = leave_out(search);
        else if (lstat(search->path, &facts) == 0 && S_ISDIR(facts.st_mode))
            status = look_for_files(search, has_files);
        else
            *has_files = true;
    }
    search->path[folder_size] = '\0';
    free_listing(&listing);
    return status;
}

/* Neither reading a sub-folder nor passing over it is a safe guess, unless it has no files. */
static enum hr_status refuse_sub_folder(struct hr_local_search *search, size_t folder_size)
{
    bool has_files = false;
    enum hr_status status = look_for_files(search, &has_files);
    if (status != HR_OK || !has_files)
        return status;
    int size = (int)folder_size - (folder_size && search->path[folder_size - 1] == '/');
    const char *path = search->path;
    return hr_fail(search->error, HR_INVALID,
                   "%.*s holds the sub-folder %s; name the folders or files that you mean, or give "
                   "'%.*s/**' to read every file below it",
                   size, path, path, size, path);
}

static enum hr_status add_folder(struct hr_local_search *search)
{
    size_t folder_size = strlen(search->path);
    struct listing listing;
    enum hr_status status = list(search, &listing);
    for (int i = 0; status == HR_OK && i < listing.count; i++) {
        const char *name = listing.items[i]->d_name;
        struct stat facts;
        status = enter(search, folder_size, name, strlen(name));
        if (status != HR_OK)
            break;
        if (hr_is_companion(name))
            status = leave_out(search);
        else if (stat(search->path, &facts) != 0)
            status = fail_here(search, errno, "open");
        else if (S_ISDIR(facts.st_mode))
            status = refuse_sub_folder(search, folder_size);
        else
            status = add_file(search, &facts);
    }
    free_listing(&listing);
    return status;
}

static enum hr_status walk(struct hr_local_search *search, const char *rest, bool in_tree);

/* Go on from each name in this folder that matches part. */
static enum hr_status walk_matches(struct hr_local_search *search, const char *part,
                                   const char *rest, bool in_tree)
{
    size_t folder_size = strlen(search->path);
    bool wants_companions = hr_is_companion(part);
    struct listing listing;
    enum hr_status status = list(search, &listing);
    for (int i = 0; status == HR_OK && i < listing.count; i++) {
        const char *name = listing.items[i]->d_name;
        if (fnmatch(part, name, 0) != 0 && strcmp(part, name) != 0)
            continue;
        status = enter(search, folder_size, name, strlen(name));
        if (status == HR_OK)
            status = !wants_companions && hr_is_companion(name) ? leave_out(search)
                                                                : walk(search, rest, in_tree);
    }
    search->path[folder_size] = '\0';
    free_listing(&listing);
    return status;
}

/* rest starts at a part "**", which stands for any number of folders. */
static enum hr_status walk_tree(struct hr_local_search *search, const char *rest,
                                const struct stat *folder)
{
    for (const struct ancestor *above = search->ancestors; above; above = above->parent) {
        if (above->rest == rest && above->facts->st_dev == folder->st_dev &&
            above->facts->st_ino == folder->st_ino)
            return HR_OK;
    }
    struct ancestor this = {folder, rest, search->ancestors};
    search->ancestors = &this;
    size_t folder_size = strlen(search->path);
    const char *after = rest + 2 + strspn(rest + 2, "/");
    enum hr_status status = walk(search, *after ? after : "*", true);
    search->path[folder_size] = '\0';
    if (status == HR_OK)
        status = walk_matches(search, "*", rest, true);
    search->ancestors = this.parent;
    return status;
}

/* Whether a failed stat() only means that the pattern does not match here. */
static bool is_no_match(const struct hr_local_search *search, int number, const char *rest)
{
    struct stat link;
    return (number == ENOENT || number == ENOTDIR) && (*rest || lstat(search->path, &link) != 0);
}

/* Match rest from where the walk stands. Within a "**", folders are walked and not added. */
static enum hr_status walk(struct hr_local_search *search, const char *rest, bool in_tree)
{
    struct stat facts;
    if (stat(current_path(search), &facts) != 0) {
        int number = errno;
        return is_no_match(search, number, rest) ? HR_OK : fail_here(search, number, "open");
    }
    if (!S_ISDIR(facts.st_mode))
        return *rest ? HR_OK : add_file(search, &facts);
    rest += strspn(rest, "/");
    if (!*rest)
        return in_tree ? HR_OK : add_folder(search);

    char part[NAME_MAX + 1];
    size_t size = strcspn(rest, "/");
    if (size >= sizeof part)
        return fail_here(search, ENAMETOOLONG, "match a pattern");
    memcpy(part, rest, size);
    part[size] = '\0';
    if (strcmp(part, "**") == 0)
        return walk_tree(search, rest, &facts);
    if (strpbrk(part, HR_WILDCARDS))
        return walk_matches(search, part, rest + size, in_tree);
    enum hr_status status = enter(search, strlen(search->path), part, size);
    return status == HR_OK ? walk(search, rest + size, in_tree) : status;
}

enum hr_status hr_local_search_add(struct hr_local_search *search, const char *name,
                                   size_t literal_size)
{
    struct hr_error *error = search->error;
    size_t count_before = search->files.count;
    size_t left_out_before = search->notes->left_out_count;
    if (!*name)
        return hr_fail(error, HR_INVALID, "a file name is empty");
    enum hr_status status = enter(search, 0, name, literal_size);
    if (status == HR_OK)
        status = walk(search, name + literal_size, false);
    if (status != HR_OK)
        return status;
    if (search->files.count > count_before)
        return hr_judge_matches(name, &search->files, count_before, search->notes, error);

    /* This comes last because a stem may also name a folder, which holds nothing but a cache. */
    struct hr_shard stem = {.path = (char *)name, .storage = &hr_local_files};
    status = hr_shards_add_by_stem(&search->files, &stem, error);
    if (status != HR_OK || search->files.count > count_before)
        return status;

    bool has_wildcard = strpbrk(name + literal_size, HR_WILDCARDS);
    if (!has_wildcard && name[literal_size])
        return hr_fail_system(error, ENOENT, "open", name);
    return hr_fail_no_match(name, has_wildcard, search->notes->left_out_count > left_out_before,
                            error);
}

static enum hr_status identify_folders(struct hr_local_search *search, struct entry *entries)
{
    struct stat facts = {0};
    for (size_t i = 0; i < search->files.count; i++) {
        struct entry *entry = &entries[i];
        entry->shard = &search->files.items[i];
        entry->name = hr_base_name(entry->shard->path);
        size_t size = (size_t)(entry->name - entry->shard->path);
        if (!i || strlen(search->path) != size ||
            memcmp(search->path, entry->shard->path, size) != 0) {
            memcpy(search->path, entry->shard->path, size);
            search->path[size] = '\0';
            if (stat(current_path(search), &facts) != 0)
                return fail_here(search, errno, "open");
        }
        entry->folder_device = facts.st_dev;
        entry->folder_inode = facts.st_ino;
    }
    return HR_OK;
}

static int compare_identities(const struct entry *a, const struct entry *b)
{
    if (a->folder_device != b->folder_device)
        return a->folder_device < b->folder_device ? -1 : 1;
    if (a->folder_inode != b->folder_inode)
        return a->folder_inode < b->folder_inode ? -1 : 1;
    return strcmp(a->name, b->name);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    int order = compare_identities(a, b);
    return order ? order : strcmp(a->shard->path, b->shard->path);
}

struct hr_local_search *hr_local_search_create(struct hr_listing_notes *notes,
                                               struct hr_error *error)
{
    struct hr_local_search *search = calloc(1, sizeof *search);
    if (search) {
        search->notes = notes;
        search->error = error;
    }
    return search;
}

enum hr_status hr_local_search_finish(struct hr_local_search *search, struct hr_shards *shards)
{
    size_t count = search->files.count;
    if (!count)
        return HR_OK;
    struct entry *entries = calloc(count, sizeof *entries);
    if (!entries)
        return hr_fail_no_memory(search->error);
    enum hr_status status = identify_folders(search, entries);
    if (status == HR_OK)
        qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        const struct entry *entry = &entries[i];
        if (i && compare_identities(entry - 1, entry) == 0)
            continue;
        status = hr_shards_add(shards, *entry->shard, search->error);
    }
    free(entries);
    return status;
}

void hr_local_search_destroy(struct hr_local_search *search)
{
    hr_shards_free(&search->files);
    free(search);
}
