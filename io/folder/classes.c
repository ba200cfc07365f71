#include "io/folder/classes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "io/folder/glance.h"
#include "io/list/held_out.h"

enum { SIBLINGS_MAX = 256, CLASSES_MAX = 1 << 20 };

static char **find_name(char *const *names, size_t count, const char *name)
{
    return count ? bsearch(&name, names, count, sizeof *names, hr_compare_strings) : NULL;
}

/* The first of the names that the others lack, or NULL. The others are in byte order. */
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

/* The training classes keep their numbers, and the tree's others follow. The two swap lists. */
static enum hr_status adopt_classes(struct hr_file_tree *tree, struct hr_sub_folders *training,
                                    struct hr_error *error)
{
    size_t count = training->count;
    char **names = reallocarray(training->names, count + tree->class_count, sizeof *names);
    if (!names)
        return hr_fail_no_memory(error);
    training->names = names;
    uint32_t *labels = calloc(tree->class_count, sizeof *labels);
    if (!labels)
        return hr_fail_no_memory(error);
    for (uint32_t i = 0; i < tree->class_count; i++) {
        char **found = find_name(names, training->count, tree->classes[i]);
        labels[i] = (uint32_t)(found ? (size_t)(found - names) : count);
        if (!found) {
            names[count++] = tree->classes[i];
            tree->classes[i] = NULL;
        }
    }
    for (uint32_t i = 0; i < tree->folder_count; i++)
        tree->folders[i].label = labels[tree->folders[i].label];
    free(labels);
    *training = (struct hr_sub_folders){.names = tree->classes, .count = tree->class_count};
    tree->classes = names;
    tree->class_count = (uint32_t)count;
    return HR_OK;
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
    const char *extra =
        first_lacking(tree->classes, tree->class_count, training->names, training->count);
    char *note =
        extra ? hr_format_text("it has the class \"%s\", which %s lacks, so its labels are "
                               "numbered as they are there, "
                               "with such classes last, and not as torchvision would number them",
                               extra, path)
              : hr_format_text("it lacks %zu of the classes of %s, such as \"%s\", so its labels "
                               "are numbered as they are "
                               "there, and not as torchvision would number them",
                               training->count - shared, path,
                               first_lacking(training->names, training->count, tree->classes,
                                             tree->class_count));
    enum hr_status status = set_note(tree, note, error);
    return status == HR_OK ? adopt_classes(tree, training, error) : status;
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

static bool has_class(const struct hr_file_tree *tree, const char *name)
{
    for (uint32_t label = 0; label < tree->class_count; label++) {
        if (strcmp(tree->classes[label], name) == 0)
            return true;
    }
    return false;
}

enum hr_status hr_classes_compare(const struct hr_shards *trees, struct hr_error *error)
{
    for (size_t i = 1; i < trees->count; i++) {
        const struct hr_shard *pair[] = {trees->items, trees->items + i};
        const struct hr_file_tree *a = pair[0]->tree;
        const struct hr_file_tree *b = pair[1]->tree;
        uint32_t label = 0;
        while (label < a->class_count && label < b->class_count &&
               strcmp(a->classes[label], b->classes[label]) == 0)
            label++;
        if (label == a->class_count && label == b->class_count)
            continue;
        /* Name the class that the other tree lacks, and not the one that this has moved. */
        bool side =
            label == a->class_count || (label < b->class_count && has_class(b, a->classes[label]));
        const char *name = pair[side]->tree->classes[label];
        return hr_fail(error, HR_MISMATCH,
                       "%s has the class \"%s\" and %s has %s, so their labels would "
                       "disagree; give both the same class folders, which may be empty",
                       pair[side]->path, name, pair[!side]->path,
                       has_class(pair[!side]->tree, name) ? "another number for it" : "not");
    }
    return HR_OK;
}
