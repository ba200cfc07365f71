/* From the user's names to trees of files, each of which is one shard. */
#ifndef HR_IO_FOLDER_FIND_H
#define HR_IO_FOLDER_FIND_H

#include "io/folder/walk.h"
#include "io/storage/shards.h"

struct hr_tree_search {
    const char *const *patterns;
    size_t pattern_count;
    bool is_stated;         /* The user set format=folder. Otherwise only images make a tree. */
    bool refuses_held_out;  /* A root that has it beside training data then fails, unwalked. */
    bool includes_held_out; /* The user asks for both. */
    bool lists_left_out;    /* In the notes. They may be millions. */
    const char *index_dir;
    struct hr_patience patience;
};

/* Unless the format is stated, names that are not all folders of images give no shards. */
HR_MUST_CHECK enum hr_status hr_trees_find(struct hr_tree_search *search, struct hr_shards *shards,
                                           struct hr_error *error);

/*
 * A file that is overwritten changes no folder. So before anything is stored that depends on what
 * the files hold, make the tree's version depend on the size and time of each.
 */
HR_MUST_CHECK enum hr_status
hr_tree_look_at_files(struct hr_shard *shard, struct hr_patience *patience, struct hr_error *error);

#endif
