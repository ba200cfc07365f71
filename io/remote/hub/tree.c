#include "io/remote/hub/tree.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "io/list/names.h"
#include "io/remote/match.h"
#include "io/storage/url.h"

/* Ten million files. A server whose links go round must not keep the listing going for ever. */
#define PAGES_MAX 10000

struct hr_tree {
    struct hr_tree *next;
    bool is_deep;              /* It has all that lies below its folder. */
    struct hr_listed *entries; /* In the order of their keys. */
    size_t count;
    char folder[]; /* Empty, or with a last slash. */
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const struct hr_listed *)left)->key, ((const struct hr_listed *)right)->key);
}

/* ---- Asking ---- */

static enum hr_status add_page(const struct hr_dataset *dataset, const json_t *page,
                               struct hr_tree *tree, struct hr_error *error)
{
    if (!json_is_array(page))
        return hr_dataset_refuse_answer(dataset, error);
    struct hr_listed *entries =
        reallocarray(tree->entries, tree->count + json_array_size(page) + 1, sizeof *entries);
    if (!entries)
        return hr_fail_no_memory(error);
    tree->entries = entries;
    for (size_t i = 0; i < json_array_size(page); i++) {
        const char *type, *path, *blob;
        json_int_t size = -1;
        if (json_unpack(json_array_get(page, i), "{s:s, s:s, s:s, s?I}", "type", &type, "path",
                        &path, "oid", &blob, "size", &size) != 0 ||
            !starts_with(path, tree->folder))
            return hr_dataset_refuse_answer(dataset, error);
        bool is_folder = strcmp(type, "directory") == 0;
        if (!is_folder && size < 0)
            return hr_dataset_refuse_answer(dataset, error);
        char *key = hr_format_text("%s%s", path, is_folder ? "/" : "");
        if (!key)
            return hr_fail_no_memory(error);
        /* Git's name for the file, or for the pointer to a large one, follows from its bytes. */
        entries[tree->count++] = (struct hr_listed){
            key, is_folder, (uint64_t)size, {.pin = hr_version_digest(blob, strlen(blob))}};
    }
    return HR_OK;
}

static enum hr_status fetch(const struct hr_dataset *dataset, struct hr_tree *tree,
                            struct hr_error *error)
{
    size_t size = strlen(tree->folder);
    char *folder = hr_url_encode(tree->folder, size - (size > 0), "");
    enum hr_status status = folder ? HR_OK : hr_fail_no_memory(error);
    struct hr_answer answer = {0};
    const char *query = tree->is_deep ? "recursive=true" : "recursive=false";
    for (unsigned pages = 0; status == HR_OK && query; pages++, query = answer.next_query) {
        char *tail =
            hr_format_text("/tree/%s%s%s?%s", dataset->commit, size ? "/" : "", folder, query);
        hr_answer_free(&answer);
        status = hr_dataset_ask(dataset, tail, pages == 0 ? "[]" : NULL, &answer, error);
        if (status == HR_OK)
            status = pages < PAGES_MAX ? add_page(dataset, answer.body, tree, error)
                                       : hr_dataset_refuse_answer(dataset, error);
    }
    hr_answer_free(&answer);
    free(folder);
    if (tree->count)
        qsort(tree->entries, tree->count, sizeof *tree->entries, compare_entries);
    return status;
}

/* A tree with the files of the folder that the start of a key lies in, and if deep, all below. */
static enum hr_status find_tree(struct hr_dataset *dataset, const char *start, bool is_deep,
                                const struct hr_tree **found, struct hr_error *error)
{
    size_t size = (size_t)(hr_base_name(start) - start);
    for (const struct hr_tree *tree = dataset->trees; (*found = tree); tree = tree->next) {
        if (starts_with(start, tree->folder) &&
            (tree->is_deep || (!is_deep && strlen(tree->folder) == size)))
            return HR_OK;
    }
    struct hr_tree *tree = calloc(1, sizeof *tree + size + 1);
    if (!tree)
        return hr_fail_no_memory(error);
    memcpy(tree->folder, start, size);
    tree->is_deep = is_deep;
    enum hr_status status = fetch(dataset, tree, error);
    if (status != HR_OK) {
        hr_trees_free(tree);
        return status;
    }
    tree->next = dataset->trees;
    *found = dataset->trees = tree;
    return HR_OK;
}

void hr_trees_free(struct hr_tree *trees)
{
    for (struct hr_tree *next; trees; trees = next) {
        next = trees->next;
        for (size_t i = 0; i < trees->count; i++)
            free(trees->entries[i].key);
        free(trees->entries);
        free(trees);
    }
}

/* ---- Answering ---- */

enum hr_status hr_tree_list(const struct hr_listing *listing, struct hr_error *error)
{
    const struct hr_tree *tree;
    const char *prefix = listing->prefix;
    enum hr_status status =
        find_tree(listing->bucket->state, prefix, !listing->stops_at_folders, &tree, error);
    for (size_t i = 0; status == HR_OK && i < tree->count; i++) {
        const struct hr_listed *entry = &tree->entries[i];
        if (!starts_with(entry->key, prefix) || !entry->key[strlen(prefix)])
            continue;
        const char *slash = strchr(entry->key + strlen(prefix), '/');
        if (listing->stops_at_folders ? !slash || !slash[1] : !entry->is_folder)
            status = listing->visit(listing->context, entry);
    }
    return status;
}

enum hr_status hr_tree_list_folder_of(struct hr_dataset *dataset, const char *key,
                                      struct hr_error *error)
{
    const struct hr_tree *tree;
    return find_tree(dataset, key, false, &tree, error);
}

enum hr_status hr_tree_list_all(struct hr_dataset *dataset, struct hr_error *error)
{
    const struct hr_tree *tree;
    return find_tree(dataset, "", true, &tree, error);
}

const struct hr_listed *hr_tree_recall(const struct hr_dataset *dataset, const char *key)
{
    const struct hr_listed wanted = {.key = (char *)key};
    const struct hr_listed *found = NULL;
    for (const struct hr_tree *tree = dataset->trees; tree && !found; tree = tree->next) {
        if (tree->count && starts_with(key, tree->folder))
            found = bsearch(&wanted, tree->entries, tree->count, sizeof wanted, compare_entries);
    }
    return found;
}

bool hr_tree_recall_object(struct hr_object *object)
{
    const struct hr_listed *entry = hr_tree_recall(object->bucket->state, hr_object_key(object));
    if (entry)
        hr_object_learn(object, entry);
    return entry != NULL;
}
