/* The folders that indexes are kept in, and the locks by which processes share the work. */
#ifndef HR_IO_INDEX_FOLDER_H
#define HR_IO_INDEX_FOLDER_H

#include <headrace.h>

/* A file goes to the first that takes it. Spares follow: this user's own, and made on demand. */
struct hr_index_folders {
    char *paths[4]; /* Absolute, and ended by NULL. */
    size_t count;
    bool is_chosen; /* The user named the first. */
};

/*
 * Find or make the folders: the one chosen, else that of $HEADRACE_INDEX_DIR; then the user's cache
 * and a private temporary one. A chosen folder that is the user's own has no spares, so that an
 * index never ends up elsewhere for a fault that the user can mend. Free them in any case.
 */
HR_MUST_CHECK enum hr_status
hr_index_folders_find(const char *chosen, struct hr_index_folders *folders, struct hr_error *error);
void hr_index_folders_free(struct hr_index_folders *folders);

/* The first, or a spare if this user may not write to that. */
const char *hr_index_folders_writable(const struct hr_index_folders *folders);

/* Make the first again, in case it has been deleted. */
void hr_index_folders_restore(const struct hr_index_folders *folders);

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
