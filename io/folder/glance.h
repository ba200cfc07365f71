/* Quick looks at a folder, which walk no tree. One that may not be listed counts as empty. */
#ifndef HR_IO_FOLDER_GLANCE_H
#define HR_IO_FOLDER_GLANCE_H

#include <headrace.h>

/* Whether a walk might show a tree of images. It is false at once for a folder of shards. */
bool hr_may_hold_images(const char *root);

/* Zeroed, it is empty. */
struct hr_sub_folders {
    char **names; /* In byte order, and with no litter. */
    size_t count;
    size_t media_files; /* The images, recordings and videos that lie beside them. */
};

/* It gives none if the folder has over names_max names. */
HR_MUST_CHECK enum hr_status hr_sub_folders_list(const char *path, size_t names_max,
                                                 struct hr_sub_folders *folders,
                                                 struct hr_error *error);
void hr_sub_folders_free(struct hr_sub_folders *folders);

#endif
