#include "io/folder/find.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/random.h"
#include "base/text.h"
#include "io/folder/classes.h"
#include "io/folder/glance.h"
#include "io/folder/inventory.h"
#include "io/folder/records.h"
#include "io/list/advice.h"
#include "io/list/held_out.h"
#include "io/list/names.h"
#include "io/list/pattern.h"
#include "io/storage/url.h"

/* In a root with more folders or names than this, "train" and "test_tube" are classes. */
enum { SPLIT_FOLDERS_MAX = 8, ROOT_NAMES_MAX = 256 };

enum { FILES_PER_ASKING = 1024 };

struct finding {
    struct hr_tree_search *search;
    struct hr_shards *shards; /* The roots, which get their trees once all are known. */
};

/* HR_END, here and below, means that the names are no trees, and are left to the other formats. */
static enum hr_status add_root(const struct finding *finding, const char *path,
                               struct hr_error *error)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return hr_fail_system(error, errno, "open", path);
    /* Until it is listed, its size and time hold its identity, to find one that is named twice. */
    struct hr_shard root = {.path = (char *)path,
                            .size_bytes = facts.st_dev,
                            .modified_ns = facts.st_ino,
                            .storage = &hr_local_files};
    for (size_t i = 0; i < finding->shards->count; i++) {
        const struct hr_shard *other = &finding->shards->items[i];
        if (other->size_bytes == root.size_bytes && other->modified_ns == root.modified_ns)
            return HR_OK;
    }
    return hr_shards_add(finding->shards, root, error);
}

/* ---- A root that holds splits ---- */

struct splits {
    size_t training;
    size_t held_out;
    size_t bare; /* Those that are named by the word alone. */
};

static struct splits count_splits(const struct hr_sub_folders *folders)
{
    struct splits splits = {0};
    for (size_t i = 0; folders->count <= SPLIT_FOLDERS_MAX && i < folders->count; i++) {
        struct hr_split_word word = hr_split_word_in(folders->names[i]);
        splits.training += word.is_training;
        splits.held_out += word.word && !word.is_training;
        splits.bare += word.word && word.start == 0 && !folders->names[i][word.end];
    }
    return splits;
}

static enum hr_status note_split(struct hr_listing_notes *notes, const char *path,
                                 struct hr_split_word word, struct hr_error *text,
                                 struct hr_error *error)
{
    hr_error_append(text, "%s", notes->split_count ? "," : "");
    hr_error_append_pattern(text, path);
    hr_error_append(text, " for %s", word.word);
    if (word.is_training && !notes->training_pattern && !(notes->training_pattern = strdup(path)))
        return hr_fail_no_memory(error);
    return hr_notes_add_split(notes, NULL, word.word, path, error);
}

/* Each split is a tree of its own, or else "train" and "val" would be the classes. */
static enum hr_status add_splits(const struct finding *finding, const char *root,
                                 const struct hr_sub_folders *folders, bool has_both,
                                 struct hr_error *error)
{
    struct hr_listing_notes *notes = &finding->shards->notes;
    bool is_noted = has_both && !notes->held_out;
    struct hr_error text;
    hr_error_set(&text, HR_INVALID,
                 "%s holds training data beside held-out data; to read them together, name each "
                 "or set include_held_out, or else give",
                 root);
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < folders->count; i++) {
        struct hr_split_word word = hr_split_word_in(folders->names[i]);
        char *path = hr_format_text("%s/%s", root, folders->names[i]);
        if (!path)
            return hr_fail_no_memory(error);
        status = word.word ? add_root(finding, path, error)
                           : hr_leave_out(notes, path, strlen(path), error);
        if (status == HR_OK && word.word && is_noted)
            status = note_split(notes, path, word, &text, error);
        free(path);
    }
    if (status == HR_OK && is_noted && !(notes->held_out = strdup(text.message)))
        return hr_fail_no_memory(error);
    return status;
}

/* Whether some folder that is named as a split has sub-folders, which would be its classes. */
static enum hr_status find_classes_in_splits(const char *root, const struct hr_sub_folders *folders,
                                             bool *found, struct hr_error *error)
{
    enum hr_status status = HR_OK;
    *found = false;
    for (size_t i = 0; status == HR_OK && !*found && i < folders->count; i++) {
        if (!hr_split_word_in(folders->names[i]).word)
            continue;
        char *path = hr_format_text("%s/%s", root, folders->names[i]);
        if (!path)
            return hr_fail_no_memory(error);
        struct hr_sub_folders inner;
        status = hr_sub_folders_list(path, SIZE_MAX, &inner, error);
        *found = inner.count > 0;
        hr_sub_folders_free(&inner);
        free(path);
    }
    return status;
}

static enum hr_status add_root_or_splits(const struct finding *finding, const char *root,
                                         const struct hr_sub_folders *folders,
                                         struct hr_error *error)
{
    struct splits splits = count_splits(folders);
    bool has_both = splits.training && splits.held_out;
    if (!has_both && (!splits.bare || splits.bare < folders->count))
        return add_root(finding, root, error);
    /* Splits with no classes may be classes, as a train is. If all is to be read, none is lost so.
     */
    if (has_both && finding->search->includes_held_out) {
        bool has_classes;
        enum hr_status status = find_classes_in_splits(root, folders, &has_classes, error);
        if (status != HR_OK || !has_classes)
            return status == HR_OK ? add_root(finding, root, error) : status;
    }
    /* The root's own files may be the training data, and reading only the split would lose them. */
    if (!has_both && folders->media_files)
        return hr_fail(error, HR_INVALID,
                       "%s has files of its own beside the split %s; name that folder to read it, "
                       "or move the files into a folder of their own",
                       root, folders->names[0]);
    return add_splits(finding, root, folders, has_both, error);
}

/* ---- Names ---- */

static enum hr_status refuse_name(const char *name, bool is_url, struct hr_error *error)
{
    struct stat facts;
    if (is_url)
        return hr_fail(error, HR_UNSUPPORTED,
                       "format=folder reads only local folders, since each file of a URL would "
                       "take a request; copy or mount the files, or put them in tar files");
    if (stat(name, &facts) != 0 && !strpbrk(name, HR_WILDCARDS))
        return hr_fail_system(error, errno, "open", name);
    hr_error_set(error, HR_INVALID,
                 "format=folder takes the folder at the root of a tree, and no file or glob; to "
                 "choose among its files, use where on path or label");
    hr_error_locate(error, name, -1, -1);
    return HR_INVALID;
}

static enum hr_status add_name(void *context, const char *name, size_t literal_size,
                               struct hr_error *error)
{
    const struct finding *finding = context;
    bool is_stated = finding->search->is_stated;
    bool is_url = !literal_size && hr_url_scheme_size(name);
    struct stat facts;
    if (is_url || stat(name, &facts) != 0 || !S_ISDIR(facts.st_mode))
        return is_stated ? refuse_name(name, is_url, error) : HR_END;
    if (!is_stated && !hr_may_hold_images(name))
        return HR_END;
    char root[PATH_MAX];
    size_t size = strlen(name);
    while (size > 1 && name[size - 1] == '/')
        size--;
    (void)snprintf(root, sizeof root, "%.*s", (int)size, name);
    struct hr_sub_folders folders;
    enum hr_status status = hr_sub_folders_list(root, ROOT_NAMES_MAX, &folders, error);
    if (status != HR_OK)
        return status;
    status = add_root_or_splits(finding, root, &folders, error);
    hr_sub_folders_free(&folders);
    return status;
}

/* ---- Trees ---- */

static uint64_t digest_tree(const struct hr_file_tree *tree)
{
    uint64_t digest = 0;
    for (uint32_t i = 0; i < tree->folder_count; i++) {
        const struct hr_tree_folder *folder = &tree->folders[i];
        digest = hr_derive(hr_derive(digest, folder->first_file), folder->label);
        digest = hr_derive_bytes(digest, folder->path, strlen(folder->path));
    }
    for (uint32_t i = 0; i < tree->file_count; i++) {
        const char *name = tree->text + tree->names[i];
        digest = hr_derive_bytes(digest, name, strlen(name));
    }
    return digest;
}

static enum hr_status list_tree(const struct finding *finding, struct hr_shard *shard,
                                struct hr_error *error)
{
    struct hr_tree_search *search = finding->search;
    struct hr_inventory inventory;
    enum hr_status status =
        hr_inventory_take(shard->path, search->index_dir, &search->patience, &inventory, error);
    if (status == HR_OK && !search->is_stated && !hr_inventory_shows_images(inventory))
        status = HR_END;
    if (status != HR_OK) {
        free(inventory.text);
        return status;
    }
    struct hr_listing_notes *notes = search->lists_left_out ? &finding->shards->notes : NULL;
    status = hr_tree_make(shard->path, inventory, notes, &shard->tree, error);
    if (status == HR_OK)
        status = hr_classes_settle(shard->tree, shard->path, error);
    if (status != HR_OK)
        return status;
    shard->size_bytes = hr_tree_estimate_bytes(shard->tree, shard->path);
    shard->modified_ns = digest_tree(shard->tree);
    (void)snprintf(shard->tree->digest, sizeof shard->tree->digest, "%016" PRIx64,
                   shard->modified_ns);
    return HR_OK;
}

/* Splits that disagree can still be described, as test data with no classes often does. */
static enum hr_status compare_classes(struct hr_shards *shards, struct hr_error *error)
{
    if (!shards->notes.held_out)
        return hr_classes_compare(shards, error);
    struct hr_error cause;
    if (hr_classes_compare(shards, &cause) == HR_OK)
        return HR_OK;
    char *message = hr_format_text("%s. They cannot be read together: %s", shards->notes.held_out,
                                   cause.message);
    if (!message)
        return hr_fail_no_memory(error);
    free(shards->notes.held_out);
    shards->notes.held_out = message;
    shards->notes.is_ambiguous = true;
    return HR_OK;
}

/* Splits of shards that have some pictures among them are not ours to refuse. */
static bool all_may_hold_images(const struct hr_shards *roots)
{
    size_t i = 0;
    while (i < roots->count && hr_may_hold_images(roots->items[i].path))
        i++;
    return i == roots->count;
}

enum hr_status hr_trees_find(struct hr_tree_search *search, struct hr_shards *shards,
                             struct hr_error *error)
{
    *shards = (struct hr_shards){.storage = &hr_local_files};
    struct finding finding = {search, shards};
    enum hr_status status = search->pattern_count ? HR_OK : HR_END;
    for (size_t i = 0; status == HR_OK && i < search->pattern_count; i++)
        status = hr_pattern_expand(search->patterns[i], add_name, &finding, error);
    if (status == HR_OK && shards->notes.held_out && search->refuses_held_out)
        status = search->is_stated || all_may_hold_images(shards)
                     ? hr_fail(error, HR_INVALID, "%s", shards->notes.held_out)
                     : HR_END;
    if (status == HR_OK)
        qsort(shards->items, shards->count, sizeof *shards->items, hr_shard_compare);
    for (size_t i = 0; status == HR_OK && i < shards->count; i++)
        status = list_tree(&finding, &shards->items[i], error);
    if (status == HR_OK)
        status = compare_classes(shards, error);
    if (status != HR_OK)
        hr_shards_free(shards);
    return status == HR_END ? HR_OK : status;
}

enum hr_status hr_tree_look_at_files(struct hr_shard *shard, struct hr_patience *patience,
                                     struct hr_error *error)
{
    const struct hr_file_tree *tree = shard->tree;
    enum hr_status status = HR_OK;
    for (uint64_t first = 0; status == HR_OK && first < tree->file_count;
         first += FILES_PER_ASKING) {
        uint64_t count = hr_min(tree->file_count - first, FILES_PER_ASKING);
        shard->modified_ns =
            hr_derive(shard->modified_ns, hr_tree_digest_versions(tree, shard->path, first, count));
        status = hr_patience_check(patience, error);
    }
    return status;
}
