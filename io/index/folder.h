/* The folder that indexes are kept in, and the locks by which processes share the work. */
#ifndef HR_IO_INDEX_FOLDER_H
#define HR_IO_INDEX_FOLDER_H

#include <headrace.h>

/*
 * Find or make the folder: the one chosen, else that of $HEADRACE_INDEX_DIR, else the user's
 * cache, else a private temporary one. *folder is absolute, and the caller frees it.
 */
HR_MUST_CHECK enum hr_status hr_index_folder_find(const char *chosen, char **folder,
                                                  struct hr_error *error);

/*
 * Locks end with their holder, however it ends. They only save work, so where there are none to
 * be had, every lock is granted. Threads may share them, but are not kept apart by them.
 */
struct hr_index_locks {
    int descriptor;
};

struct hr_index_locks hr_index_locks_open(const char *folder);
void hr_index_locks_close(struct hr_index_locks locks);

/* False if another holds it. */
bool hr_index_lock(struct hr_index_locks locks, uint64_t name);
void hr_index_unlock(struct hr_index_locks locks, uint64_t name);

#endif
