/*
 * A tree of files that is one shard, with a record for each file. io/folder/ lists and reads it.
 * It never changes, so all threads may read it.
 */
#ifndef HR_IO_STORAGE_TREE_H
#define HR_IO_STORAGE_TREE_H

#include <headrace.h>
#include <limits.h>

struct hr_tree_folder {
    const char *path; /* From the root; empty for the root itself. */
    uint32_t first_file;
    uint32_t label;
};

/* It owns all that it points to. */
struct hr_file_tree {
    char *text;      /* The names of the folders and the files lie in it. */
    uint32_t *names; /* Of each file, in the order of the records: an offset in text. */
    uint32_t file_count;
    struct hr_tree_folder *folders; /* Those that hold records, in that order. */
    uint32_t folder_count;
    char **classes; /* By their labels. A flat tree has none. */
    uint32_t class_count;

    size_t path_bytes_max; /* Of a file's path from the root, with its closing zero. */
    uint64_t held_bytes;   /* Of memory. */
    char digest[17];       /* Of the files' paths and labels, in hex. A copy has the same. */

    /* What a run should be told, or NULL. */
    char *stray_note;
    char *label_note;
};

const struct hr_tree_folder *hr_tree_folder_of(const struct hr_file_tree *tree, uint64_t file);

/*
 * Write a file's path, which starts with root. Returns where its part below the root starts.
 * Listing has made sure that it fits in PATH_MAX, and in root's size plus 1 plus path_bytes_max.
 */
const char *hr_tree_path(const struct hr_file_tree *tree, const char *root, uint64_t file,
                         char *path);

/* Whether this errno of open() is about the name, and no passing failure of the machine. */
bool hr_is_lasting_refusal(int number);

/* Fold in the first bytes of some files, spread evenly. A lasting refusal counts as no bytes. */
HR_MUST_CHECK enum hr_status hr_tree_digest_heads(const struct hr_file_tree *tree, const char *root,
                                                  uint64_t *digest, struct hr_error *error);

/* The size of all the files. With many, it is an estimate from some that are spread evenly. */
uint64_t hr_tree_estimate_bytes(const struct hr_file_tree *tree, const char *root);

/* A digest of the sizes and times of count files from first on. It takes a call for each. */
uint64_t hr_tree_digest_versions(const struct hr_file_tree *tree, const char *root, uint64_t first,
                                 uint64_t count);

/* Accepts NULL. */
void hr_tree_destroy(struct hr_file_tree *tree);

#endif
