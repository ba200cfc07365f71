/* Making sure that a label means the same class wherever it is met. */
#ifndef HR_IO_FOLDER_CLASSES_H
#define HR_IO_FOLDER_CLASSES_H

#include "io/storage/shards.h"

/*
 * If the tree is held-out data with other classes than the training data beside it, number its
 * classes as those are. That, or anything else that is odd about them, goes into its label_note.
 */
HR_MUST_CHECK enum hr_status hr_classes_settle(struct hr_file_tree *tree, const char *root,
                                               struct hr_error *error);

/* The trees of one source must have the same classes. */
HR_MUST_CHECK enum hr_status hr_classes_compare(const struct hr_shards *trees,
                                                struct hr_error *error);

#endif
