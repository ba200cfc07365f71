/*
 * A file that appears under its name whole or not at all.
 *
 * Until it is committed it has no name, so even a killed process leaves nothing. Where the file
 * system cannot do that, it has a name that starts with a dot, which patterns leave out.
 */
#ifndef HR_IO_WRITE_ATOMIC_FILE_H
#define HR_IO_WRITE_ATOMIC_FILE_H

#include <headrace.h>

struct hr_atomic_file;

/* If path is a link to a file, that file is the one replaced, as with open(). */
HR_MUST_CHECK enum hr_status hr_atomic_file_open(const char *path, struct hr_atomic_file **file,
                                                 struct hr_error *error);

/*
 * For a cache, which other users may share. folders ends with NULL and is borrowed. The file moves
 * on to the next folder (made if missing) whenever one is full or closed to this user, and at last
 * any file of its name in the folders after its own is removed. A link is replaced, not followed.
 */
HR_MUST_CHECK enum hr_status hr_atomic_file_open_cached(char *const *folders, const char *name,
                                                        struct hr_atomic_file **file,
                                                        struct hr_error *error);

/* Append bytes, unbuffered. After a failure, only close it. */
HR_MUST_CHECK enum hr_status hr_atomic_file_write(struct hr_atomic_file *file, const void *bytes,
                                                  size_t size, struct hr_error *error);

/* Flush it to storage and give it its name. Afterwards, only close it. */
HR_MUST_CHECK enum hr_status hr_atomic_file_commit(struct hr_atomic_file *file,
                                                   struct hr_error *error);

/* Name it without flushing, for a file whose checksums would show what a crash had torn. */
HR_MUST_CHECK enum hr_status hr_atomic_file_publish(struct hr_atomic_file *file,
                                                    struct hr_error *error);

/* Discards a file that was not committed. Accepts NULL. */
void hr_atomic_file_close(struct hr_atomic_file *file);

#endif
