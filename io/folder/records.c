#include "io/folder/records.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "io/folder/names.h"
#include "io/list/glob.h"
#include "io/list/names.h"

enum { ENDING_BUCKETS = 251, IMAGES_PER_STRAY_SHARD_MIN = 10 };

/* ---- The kind of the records ---- */

struct census {
    uint64_t of_kind[HR_FILE_OTHER + 1];
    uint64_t commonest_other; /* The most files of another kind that have one ending. */
    uint64_t folders;
    uint64_t shards; /* Files that are named as such. */

    /* One lies where the other formats would read it: in the root or its key=value folders. */
    bool has_shard_in_reach;
};

static bool may_be_record(const struct hr_entry *entry)
{
    /* A broken link is kept so that reading it names it: leaving it out would be a quiet loss. */
    return entry->tag == HR_ENTRY_FILE || entry->tag == HR_ENTRY_BROKEN_LINK;
}

/* Endings that share a bucket are counted as one, which is exact enough to choose a kind. */
static size_t ending_bucket(const char *name)
{
    size_t bucket = 0;
    for (const char *at = strrchr(name, '.'); at && *at; at++)
        bucket = (bucket * 31 + (uint8_t)(*at | 0x20)) % ENDING_BUCKETS;
    return bucket;
}

static bool has_only_partitions(const char *path)
{
    for (size_t size; (size = strcspn(path, "/")); path += size + (path[size] == '/')) {
        if (!hr_is_key_value(path, size))
            return false;
    }
    return true;
}

static struct census take_census(struct hr_inventory inventory)
{
    struct census census = {0};
    uint32_t of_ending[ENDING_BUCKETS] = {0};
    bool is_in_reach = true;
    struct hr_entry entry;
    for (size_t offset = 0; hr_inventory_next(inventory, &offset, &entry);) {
        if (entry.tag == HR_ENTRY_FOLDER) {
            census.folders++;
            is_in_reach = has_only_partitions(entry.name);
        }
        if (!may_be_record(&entry))
            continue;
        enum hr_file_kind kind = hr_file_kind_of(entry.name);
        census.of_kind[kind]++;
        if (kind != HR_FILE_OTHER)
            continue;
        uint32_t alike = ++of_ending[ending_bucket(entry.name)];
        census.commonest_other = hr_max(census.commonest_other, alike);
        bool is_shard = hr_is_named_as_shard(entry.name);
        census.shards += is_shard;
        census.has_shard_in_reach |= is_shard && is_in_reach;
    }
    return census;
}

/* Each image or recording may have a caption beside it, so it need not be the commonest file. */
static enum hr_file_kind choose_kind(const struct census *census)
{
    unsigned best = 0;
    for (unsigned kind = 1; kind < HR_FILE_OTHER; kind++)
        best = census->of_kind[kind] > census->of_kind[best] ? kind : best;
    return 2 * census->of_kind[best] > census->commonest_other ? (enum hr_file_kind)best
                                                               : HR_FILE_OTHER;
}

bool hr_inventory_shows_images(struct hr_inventory inventory)
{
    struct census census = take_census(inventory);
    return choose_kind(&census) == HR_FILE_IMAGE && !census.has_shard_in_reach &&
           census.of_kind[HR_FILE_IMAGE] >= IMAGES_PER_STRAY_SHARD_MIN * census.shards &&
           (census.of_kind[HR_FILE_IMAGE] > 1 || !census.of_kind[HR_FILE_OTHER]);
}

/* ---- The records ---- */

struct folder {
    const char *path;
    size_t offset; /* Of its first file's entry. */
    uint64_t records;
};

struct maker {
    const char *root;
    struct hr_inventory inventory;
    enum hr_file_kind kind;
    struct folder *folders; /* The root, and then the others in the order of their records. */
    size_t folder_count;
    bool is_flat;
    struct hr_file_tree *tree;
    struct hr_listing_notes *notes;
    uint64_t strays; /* The files that are left out, apart from litter. */
    char first_stray[PATH_MAX];
    struct hr_error *error;
};

static bool is_of_kind(const struct maker *maker, const struct hr_entry *entry)
{
    return may_be_record(entry) &&
           (maker->kind == HR_FILE_OTHER || hr_file_kind_of(entry->name) == maker->kind);
}

/* As torchvision has it: by the class's name, and then by the whole path as one string. */
static int compare_folders(const void *left, const void *right)
{
    const char *a = ((const struct folder *)left)->path;
    const char *b = ((const struct folder *)right)->path;
    size_t a_size = strcspn(a, "/");
    size_t b_size = strcspn(b, "/");
    int order = memcmp(a, b, hr_min(a_size, b_size));
    if (order == 0)
        order = (a_size > b_size) - (a_size < b_size);
    return order ? order : strcmp(a, b);
}

/* Returns the records in all of them. */
static uint64_t list_folders(struct maker *maker)
{
    uint64_t records = 0;
    struct hr_entry entry;
    for (size_t offset = 0; hr_inventory_next(maker->inventory, &offset, &entry);) {
        if (entry.tag == HR_ENTRY_FOLDER) {
            maker->folders[maker->folder_count++] = (struct folder){entry.name, offset, 0};
        } else if (maker->folder_count && is_of_kind(maker, &entry)) {
            maker->folders[maker->folder_count - 1].records++;
            records++;
        }
    }
    qsort(maker->folders, maker->folder_count, sizeof *maker->folders, compare_folders);
    return records;
}

static enum hr_status leave_out(struct maker *maker, const struct folder *folder,
                                const struct hr_entry *entry)
{
    bool is_first = entry->tag != HR_ENTRY_LITTER && maker->strays++ == 0;
    /* It may be a class on a disk that is not mounted, and the labels after it would move. */
    bool may_be_class = entry->tag == HR_ENTRY_BROKEN_LINK && !maker->is_flat && !*folder->path &&
                        !strchr(entry->name, '.');
    if (!is_first && !may_be_class && !maker->notes)
        return HR_OK;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s%s%s", maker->root, folder->path,
                   *folder->path ? "/" : "", entry->name);
    if (is_first)
        memcpy(maker->first_stray, path, strlen(path) + 1);
    if (!may_be_class)
        return maker->notes ? hr_leave_out(maker->notes, path, strlen(path), maker->error) : HR_OK;
    hr_error_set(maker->error, HR_NOT_FOUND,
                 "this link leads nowhere, and may stand for a class; mend it or remove it");
    hr_error_locate(maker->error, path, -1, -1);
    return HR_NOT_FOUND;
}

static enum hr_status add_files(struct maker *maker, const struct folder *folder)
{
    struct hr_file_tree *tree = maker->tree;
    bool holds_records = folder->records && maker->is_flat == !*folder->path;
    if (holds_records)
        tree->folders[tree->folder_count++] = (struct hr_tree_folder){
            folder->path, tree->file_count, tree->class_count - !maker->is_flat};
    size_t folder_size = strlen(folder->path);
    enum hr_status status = HR_OK;
    struct hr_entry entry;
    for (size_t offset = folder->offset; status == HR_OK &&
                                         hr_inventory_next(maker->inventory, &offset, &entry) &&
                                         entry.tag != HR_ENTRY_FOLDER;) {
        if (!holds_records || !is_of_kind(maker, &entry)) {
            status = leave_out(maker, folder, &entry);
            continue;
        }
        tree->names[tree->file_count++] = (uint32_t)(entry.name - tree->text);
        tree->path_bytes_max = hr_max(tree->path_bytes_max, folder_size + entry.name_size + 2);
    }
    return status;
}

static bool starts_class(const struct hr_file_tree *tree, const char *name, size_t size)
{
    const char *last = tree->class_count ? tree->classes[tree->class_count - 1] : "";
    return strncmp(last, name, size) != 0 || last[size];
}

static enum hr_status add_folders(struct maker *maker)
{
    struct hr_file_tree *tree = maker->tree;
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < maker->folder_count; i++) {
        const char *path = maker->folders[i].path;
        size_t size = strcspn(path, "/");
        if (!maker->is_flat && starts_class(tree, path, size) &&
            !(tree->classes[tree->class_count++] = strndup(path, size)))
            return hr_fail_no_memory(maker->error);
        status = add_files(maker, &maker->folders[i]);
    }
    if (status == HR_OK && strlen(maker->root) + 1 + tree->path_bytes_max > PATH_MAX)
        return hr_fail_system(maker->error, ENAMETOOLONG, "open all of its files", maker->root);
    return status;
}

static enum hr_status note_strays(const struct maker *maker)
{
    static const char *const kinds[] = {"images", "recordings", "videos", "files"};
    if (!maker->strays)
        return HR_OK;
    bool is_one = maker->strays == 1;
    maker->tree->stray_note = hr_format_text(
        "%" PRIu64 " file%s left out, %s %s, since only the %s in %s are records; `headrace "
        "inspect` lists what is left out",
        maker->strays, is_one ? " is" : "s are", is_one ? "namely" : "such as", maker->first_stray,
        kinds[maker->kind], maker->is_flat ? "this folder" : "the class folders");
    return maker->tree->stray_note ? HR_OK : hr_fail_no_memory(maker->error);
}

static enum hr_status fill_tree(struct maker *maker)
{
    uint64_t records = list_folders(maker);
    if (!records)
        return hr_fail_no_match(maker->root, false, false, maker->error);
    uint64_t in_root = maker->folders->records;
    maker->is_flat = in_root == records;
    if (!maker->is_flat && in_root > records - in_root)
        return hr_fail(maker->error, HR_INVALID,
                       "%s has %" PRIu64 " files of its own and %" PRIu64 " in sub-folders, such "
                       "as %s, so it is unclear whether those are classes; move either out of it",
                       maker->root, in_root, records - in_root, maker->folders[1].path);
    struct hr_file_tree *tree = maker->tree;
    tree->names = calloc(records, sizeof *tree->names);
    tree->folders = calloc(maker->folder_count, sizeof *tree->folders);
    tree->classes = calloc(maker->folder_count, sizeof *tree->classes);
    if (!tree->names || !tree->folders || !tree->classes)
        return hr_fail_no_memory(maker->error);
    tree->held_bytes = maker->inventory.size + records * sizeof *tree->names +
                       maker->folder_count * (sizeof *tree->folders + sizeof *tree->classes);
    enum hr_status status = add_folders(maker);
    return status == HR_OK ? note_strays(maker) : status;
}

enum hr_status hr_tree_make(const char *root, struct hr_inventory inventory,
                            struct hr_listing_notes *notes, struct hr_file_tree **tree,
                            struct hr_error *error)
{
    struct census census = take_census(inventory);
    struct maker maker = {.root = root,
                          .inventory = inventory,
                          .kind = choose_kind(&census),
                          .folders = calloc(census.folders + 1, sizeof *maker.folders),
                          .tree = calloc(1, sizeof *maker.tree),
                          .notes = notes,
                          .error = error};
    if (maker.tree)
        maker.tree->text = inventory.text;
    else
        free(inventory.text);
    enum hr_status status =
        maker.tree && maker.folders ? fill_tree(&maker) : hr_fail_no_memory(error);
    free(maker.folders);
    if (status != HR_OK)
        hr_tree_destroy(maker.tree);
    *tree = status == HR_OK ? maker.tree : NULL;
    return status;
}
