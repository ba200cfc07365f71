/* Keeping a tree's inventory in the index folder, so that later runs look only at its folders. */
#ifndef HR_IO_FOLDER_INVENTORY_H
#define HR_IO_FOLDER_INVENTORY_H

#include "io/folder/walk.h"

/*
 * Load it if no folder has changed since, or else walk the tree and store it. index_dir may be
 * NULL, for the default. Free the text in any case.
 */
HR_MUST_CHECK enum hr_status hr_inventory_take(const char *root, const char *index_dir,
                                               struct hr_patience *patience,
                                               struct hr_inventory *inventory,
                                               struct hr_error *error);

#endif
