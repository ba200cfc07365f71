/* Which files of a tree are its records, in which order and with which labels. */
#ifndef HR_IO_FOLDER_RECORDS_H
#define HR_IO_FOLDER_RECORDS_H

#include "io/folder/walk.h"
#include "io/storage/shards.h"

/* Whether the tree is plainly one of images, and no folder of shards with some pictures in it. */
bool hr_inventory_shows_images(struct hr_inventory inventory);

/*
 * Make the tree, with its own folders as the classes and no digest yet. It takes over the
 * inventory's text, even if it fails. The files that are left out go to notes, unless that is NULL.
 */
HR_MUST_CHECK enum hr_status hr_tree_make(const char *root, struct hr_inventory inventory,
                                          struct hr_listing_notes *notes,
                                          struct hr_file_tree **tree, struct hr_error *error);

#endif
