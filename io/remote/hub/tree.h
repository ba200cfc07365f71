/*
 * A dataset's files. A commit never changes, so each folder is asked for once and then kept. Only
 * the opening thread lists, and only while no other thread recalls.
 */
#ifndef HR_IO_REMOTE_HUB_TREE_H
#define HR_IO_REMOTE_HUB_TREE_H

#include "io/remote/hub/dataset.h"

/* The service's list(). */
HR_MUST_CHECK enum hr_status hr_tree_list(const struct hr_listing *listing, struct hr_error *error);

/* See that the key and its neighbours can be recalled. */
HR_MUST_CHECK enum hr_status hr_tree_list_folder_of(struct hr_dataset *dataset, const char *key,
                                                    struct hr_error *error);

HR_MUST_CHECK enum hr_status hr_tree_list_all(struct hr_dataset *dataset, struct hr_error *error);

/* The entry of a file, or of a folder if key ends with a slash; NULL if none has been listed. */
const struct hr_listed *hr_tree_recall(const struct hr_dataset *dataset, const char *key);

/* The service's recall(). */
bool hr_tree_recall_object(struct hr_object *object);

void hr_trees_free(struct hr_tree *trees);

#endif
