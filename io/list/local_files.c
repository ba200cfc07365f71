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
#include "io/list/names.h"
#include "io/list/sidecars.h"
#include "io/list/table_folders.h"

/* A file is known by its folder and its name there. So a link is a shard of its own. */
struct entry {
    const struct hr_shard *shard;
    const char *name;
    dev_t folder_device;
    ino_t folder_inode;
};

/* A folder that the walk is inside, and where the glob stood there. */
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
    struct hr_lookout lookout;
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

/* Cut the walk's path to its first folder_size bytes, and append name. */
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

static bool folder_holds(void *context, const char *folder, const char *glob)
{
    (void)context;
    DIR *stream = opendir(*folder ? folder : ".");
    if (!stream)
        return false;
    const struct dirent *item;
    while ((item = readdir(stream)) && fnmatch(glob, item->d_name, 0) != 0)
        continue;
    bool is_found = item;
    (void)closedir(stream);
    return is_found;
}

static enum hr_status walk(struct hr_local_search *search, struct hr_glob glob);

/* Offer the glob each name in the folder where the walk stands. */
static enum hr_status walk_names(struct hr_local_search *search, struct hr_glob glob)
{
    size_t folder_size = strlen(search->path);
    struct listing listing;
    enum hr_status status = list(search, &listing);
    for (int i = 0; status == HR_OK && i < listing.count; i++) {
        const char *name = listing.items[i]->d_name;
        struct hr_glob_ways ways = hr_glob_step(glob, name);
        if (!ways.count && !ways.is_left_out)
            continue;
        status = enter(search, folder_size, name, strlen(name));
        size_t size = strlen(search->path);
        if (status == HR_OK && ways.is_left_out)
            status = hr_leave_out(search->notes, search->path, size, search->error);
        for (unsigned way = 0; status == HR_OK && way < ways.count; way++) {
            search->path[size] = '\0';
            status = walk(search, ways.items[way]);
        }
    }
    free_listing(&listing);
    return status;
}

/* Within a "**", a link may lead back to a folder that the walk is inside. */
static enum hr_status walk_folder(struct hr_local_search *search, struct hr_glob glob,
                                  const struct stat *folder)
{
    for (const struct ancestor *above = search->ancestors; above; above = above->parent) {
        if (*glob.rest && above->rest == glob.rest && above->facts->st_dev == folder->st_dev &&
            above->facts->st_ino == folder->st_ino)
            return HR_OK;
    }
    struct ancestor this = {folder, glob.rest, search->ancestors};
    search->ancestors = &this;
    enum hr_status status = walk_names(search, glob);
    search->ancestors = this.parent;
    return status;
}

/*
 * The walk stands at a file that lies depth names below a folder that was named. Neither reading
 * the sub-folder nor passing over it would be a safe guess.
 */
static enum hr_status refuse_sub_folder(struct hr_local_search *search, unsigned depth)
{
    char *path = search->path;
    enum hr_status status = hr_refuse_logged_tables(
        &search->lookout, "", &(struct hr_shard){.path = path}, 1, search->error);
    if (status != HR_OK)
        return status;
    while (--depth)
        *strrchr(path, '/') = '\0';
    const char *slash = strrchr(path, '/');
    int size = slash ? (int)(slash - path) : 0;
    return hr_fail(search->error, HR_INVALID,
                   "%.*s holds the sub-folder %s; name the folders or files that you mean, or give "
                   "'%.*s/**' to read every file below it as a shard; if each file is one record, "
                   "set format=folder",
                   size, path, path, size, path);
}

/* Go on matching from the file or folder where the walk stands. */
static enum hr_status walk(struct hr_local_search *search, struct hr_glob glob)
{
    glob.expects_folder |= *glob.rest == '/';
    glob.rest += strspn(glob.rest, "/");
    enum hr_glob_outcome as_file = glob.expects_folder ? HR_GLOB_MISSED : hr_glob_judge_file(glob);
    if (as_file == HR_GLOB_IN_SUB_FOLDER && hr_is_in_saved_split(&search->lookout, search->path))
        as_file = HR_GLOB_MATCHED;
    bool is_too_deep = as_file == HR_GLOB_IN_SUB_FOLDER || as_file == HR_GLOB_FURTHER_DOWN;
    struct stat facts;
    if ((is_too_deep ? lstat : stat)(current_path(search), &facts) != 0) {
        int number = errno;
        /* A link that leads nowhere is an error only where it would have been a shard. */
        bool is_no_match = (number == ENOENT || number == ENOTDIR) &&
                           (as_file == HR_GLOB_MISSED || lstat(search->path, &facts) != 0);
        return is_no_match ? HR_OK : fail_here(search, number, "open");
    }
    if (!S_ISDIR(facts.st_mode)) {
        if (as_file == HR_GLOB_MATCHED)
            return hr_shards_add_file(&search->files, search->path, &facts, search->error);
        return as_file == HR_GLOB_MISSED ? HR_OK : refuse_sub_folder(search, glob.depth);
    }
    size_t size = strcspn(glob.rest, "/");
    if (size > NAME_MAX)
        return fail_here(search, ENAMETOOLONG, "match a pattern");
    if (!size && glob.in_tree)
        return HR_OK;
    if (!size || strcspn(glob.rest, HR_WILDCARDS) < size)
        return walk_folder(search, glob, &facts);
    /* A part with no wildcard needs no listing, which the folder's permissions may forbid. */
    enum hr_status status = enter(search, strlen(search->path), glob.rest, size);
    glob = (struct hr_glob){glob.rest + size, .in_tree = glob.in_tree};
    return status == HR_OK ? walk(search, glob) : status;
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
        status = walk(search, (struct hr_glob){.rest = name + literal_size});
    if (status == HR_OK && search->files.count > count_before)
        status = hr_refuse_logged_tables(&search->lookout, name, search->files.items + count_before,
                                         search->files.count - count_before, error);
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
        search->lookout.finds = folder_holds;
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
