/*
 * Walking a tree of files. The result is an inventory: every name in it, with no judgement yet of
 * which are records. It is one run of bytes, so it can be stored as it is. For each folder, with
 * the root first:
 *
 *   'D', its path from the root, 0, and the 8 bytes of its stamp
 *   for each file in it, in byte order: a tag, its name, 0
 */
#ifndef HR_IO_FOLDER_WALK_H
#define HR_IO_FOLDER_WALK_H

#include <headrace.h>

struct stat;

enum hr_entry_tag {
    HR_ENTRY_FOLDER = 'D',
    HR_ENTRY_FILE = 'f',
    HR_ENTRY_BROKEN_LINK = 'b', /* It leads nowhere. */
    HR_ENTRY_SPECIAL = 's',     /* A pipe, a socket, a device, or a link that loops. */
    HR_ENTRY_LITTER = 'l'       /* A file, or a folder that was not entered. */
};

#define HR_INVENTORY_BYTES_MAX UINT32_MAX

struct hr_inventory {
    char *text; /* From malloc(). */
    size_t size;
};

struct hr_entry {
    enum hr_entry_tag tag;
    const char *name; /* For a folder, its path. */
    size_t name_size;
    uint64_t stamp;
};

/* Take the entry at *offset. False at the end, or if what is there is no whole entry. */
bool hr_inventory_next(struct hr_inventory inventory, size_t *offset, struct hr_entry *entry);

/* It changes whenever a name in the folder comes or goes. */
uint64_t hr_folder_stamp(const struct stat *facts);

/* Asked now and then during long work, which it ends by returning false. */
struct hr_patience {
    bool (*keep_waiting)(const void *context, const struct hr_error *reason);
    const void *context;
    uint64_t due_ns; /* Start it as 0. */
};

HR_MUST_CHECK enum hr_status hr_patience_check(struct hr_patience *patience,
                                               struct hr_error *error);

/* Links are followed, except to a folder that the walk is inside. Free the text in any case. */
HR_MUST_CHECK enum hr_status hr_walk_tree(const char *root, struct hr_patience *patience,
                                          struct hr_inventory *inventory, struct hr_error *error);

#endif
