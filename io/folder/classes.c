#include "io/folder/classes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "io/folder/glance.h"
#include "io/list/held_out.h"

enum { SIBLINGS_MAX = 256, CLASSES_MAX = 1 << 20 };

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char **find_name(char *const *names, size_t count, const char *name)
{
    return count ? bsearch(&name, names, count, sizeof *names, compare_texts) : NULL;
}

/* The first of the names that the others lack, or NULL. Both are in byte order. */
static const char *first_lacking(char *const *names, size_t count, char *const *others,
                                 size_t other_count)
{
    for (size_t i = 0; i < count; i++) {
        if (!find_name(others, other_count, names[i]))
            return names[i];
    }
    return NULL;
}

/* Set path to the training data beside held-out data: val's is train, and a_val's is a_train. */
static enum hr_status find_training_folder(const char *root, char path[PATH_MAX],
                                           struct hr_error *error)
{
    char parent[PATH_MAX];
    *path = '\0';
    const char *slash = strrchr(root, '/');
    const char *name = slash ? slash + 1 : root;
    struct hr_split_word own = hr_split_word_in(name);
    if (!own.word || own.is_training)
        return HR_OK;
    int parent_size = (int)(name - root);
    (void)snprintf(parent, sizeof parent, "%.*s.", parent_size, root);
    struct hr_sub_folders siblings;
    enum hr_status status = hr_sub_folders_list(parent, SIBLINGS_MAX, &siblings, error);
    for (size_t i = 0; !*path && i < siblings.count; i++) {
        const char *other = siblings.names[i];
        struct hr_split_word word = hr_split_word_in(other);
        if (word.is_training && word.start == own.start && strncmp(other, name, own.start) == 0 &&
            strcmp(other + word.end, name + own.end) == 0)
            (void)snprintf(path, PATH_MAX, "%.*s%s", parent_size, root, other);
    }
    hr_sub_folders_free(&siblings);
    return status;
}

/* The two swap their lists of names. */
static void adopt_classes(struct hr_file_tree *tree, struct hr_sub_folders *training)
{
    for (struct hr_tree_folder *folder = tree->folders; folder < tree->folders + tree->folder_count;
         folder++) {
        char **found = find_name(training->names, training->count, tree->classes[folder->label]);
        folder->label = (uint32_t)(found - training->names);
    }
    struct hr_sub_folders own = {.names = tree->classes, .count = tree->class_count};
    tree->classes = training->names;
    tree->class_count = (uint32_t)training->count;
    *training = own;
}

static enum hr_status set_note(struct hr_file_tree *tree, char *note, struct hr_error *error)
{
    tree->label_note = note;
    return note ? HR_OK : hr_fail_no_memory(error);
}

static enum hr_status follow_training(struct hr_file_tree *tree, const char *path,
                                      struct hr_sub_folders *training, struct hr_error *error)
{
    size_t shared = 0;
    for (uint32_t i = 0; i < tree->class_count; i++)
        shared += find_name(training->names, training->count, tree->classes[i]) != NULL;
    /* With no class in common, as in few-shot learning, the numbers were never meant to agree. */
    if (shared == 0 || (shared == tree->class_count && shared == training->count))
        return HR_OK;
    if (shared < tree->class_count)
        return set_note(
            tree,
            hr_format_text(
                "it has the class \"%s\", which %s lacks, so the two may give one class "
                "different labels; an empty folder of that name there mends that",
                first_lacking(tree->classes, tree->class_count, training->names, training->count),
                path),
            error);
    char *note = hr_format_text(
        "it lacks %zu of the classes of %s, such as \"%s\", so its labels are numbered as they are "
        "there, and not as torchvision would number them",
        training->count - shared, path,
        first_lacking(training->names, training->count, tree->classes, tree->class_count));
    adopt_classes(tree, training);
    return set_note(tree, note, error);
}

static enum hr_status note_empty_class(struct hr_file_tree *tree, struct hr_error *error)
{
    uint32_t label = 0;
    for (uint32_t i = 0; i < tree->folder_count; i++)
        label += tree->folders[i].label == label;
    if (label == tree->class_count)
        return HR_OK;
    return set_note(tree,
                    hr_format_text("the folder \"%s\" holds no records, but is a class with the "
                                   "label %u; if it is no class, remove it",
                                   tree->classes[label], label),
                    error);
}

enum hr_status hr_classes_settle(struct hr_file_tree *tree, const char *root,
                                 struct hr_error *error)
{
    if (!tree->class_count)
        return HR_OK;
    char path[PATH_MAX];
    struct hr_sub_folders training = {0};
    enum hr_status status = find_training_folder(root, path, error);
    if (status == HR_OK && *path)
        status = hr_sub_folders_list(path, CLASSES_MAX, &training, error);
    if (status == HR_OK)
        status = follow_training(tree, path, &training, error);
    hr_sub_folders_free(&training);
    return status == HR_OK && !tree->label_note ? note_empty_class(tree, error) : status;
}

enum hr_status hr_classes_compare(const struct hr_shards *trees, struct hr_error *error)
{
    for (size_t i = 1; i < trees->count; i++) {
        const struct hr_shard *pair[] = {trees->items, trees->items + i};
        for (unsigned side = 0; side < 2; side++) {
            const struct hr_file_tree *a = pair[side]->tree;
            const struct hr_file_tree *b = pair[!side]->tree;
            const char *name =
                first_lacking(a->classes, a->class_count, b->classes, b->class_count);
            if (name)
                return hr_fail(error, HR_MISMATCH,
                               "%s has the class \"%s\" and %s has not, so their labels would "
                               "disagree; give both the same class folders, which may be empty",
                               pair[side]->path, name, pair[!side]->path);
        }
    }
    return HR_OK;
}
