/* The cache's folder and the files in it, all of which are this user's alone. */
#ifndef HR_IO_CACHE_FOLDER_H
#define HR_IO_CACHE_FOLDER_H

#include <headrace.h>
#include <sys/stat.h>

#include "base/random.h"

/* What an object's file is named after. */
struct hr_cache_name {
    uint64_t object;
    uint64_t version;
};

enum { HR_CACHE_NAME_BYTES = 34 };

void hr_cache_name_write(struct hr_cache_name name, char text[HR_CACHE_NAME_BYTES]);

/* False if no object's file has such a name. */
bool hr_cache_name_read(const char *text, struct hr_cache_name *name);

/* Never 0. */
static inline uint64_t hr_cache_key(struct hr_cache_name name)
{
    return hr_derive(name.object, name.version) | 1;
}

/* The start of an object's file. */
struct hr_cache_header {
    uint64_t tag;        /* That of the run that opened it last. */
    uint64_t size_bytes; /* What it was last grown to, which shows if it has been cut short. */
    uint64_t size_check;
};

/* Open the user's own folder inside the chosen one. Both are made if need be. */
HR_MUST_CHECK enum hr_status hr_cache_folder_open(const char *chosen, int *folder,
                                                  struct hr_error *error);

/* Word an errno value that makes the chosen folder useless. */
enum hr_status hr_cache_folder_refuse(const char *chosen, int failure, struct hr_error *error);

/*
 * Open a file to read and write; flags may add O_CREAT. A link, or whatever else is not a private
 * file, is removed and never used. Returns the descriptor, or -1 with errno set.
 */
int hr_cache_file_open(int folder, const char *name, int flags, struct stat *facts);

/* Whether ulimit -f allows a file of that size. Passing it would raise SIGXFSZ. */
bool hr_cache_file_may_reach(uint64_t size_bytes);

/* False unless all is written. */
bool hr_cache_file_write(int descriptor, const void *bytes, size_t size, uint64_t offset);

#endif
