/* The storage of local files. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "io/storage/shards.h"

struct hr_shard hr_shard_of_file(const char *path, const struct stat *facts)
{
    return (struct hr_shard){.path = (char *)path,
                             .size_bytes = (uint64_t)facts->st_size,
                             .modified_ns = hr_timespec_ns(facts->st_mtim),
                             .changed_ns = hr_timespec_ns(facts->st_ctim),
                             .storage = &hr_local_files};
}

enum hr_status hr_shards_add_file(struct hr_shards *shards, const char *path,
                                  const struct stat *facts, struct hr_error *error)
{
    if (S_ISREG(facts->st_mode))
        return hr_shards_add(shards, hr_shard_of_file(path, facts), error);
    hr_error_set(error, HR_INVALID,
                 "this is a %s, but a shard must be a regular file; save the data to one first",
                 S_ISFIFO(facts->st_mode)   ? "pipe"
                 : S_ISSOCK(facts->st_mode) ? "socket"
                                            : "device");
    hr_error_locate(error, path, -1, -1);
    return HR_INVALID;
}

static enum hr_status find_beside(const struct hr_shard *shard, const char *ending,
                                  const char *other_ending, struct hr_shards *found,
                                  struct hr_error *error)
{
    char path[PATH_MAX];
    int stem_size = (int)(strlen(shard->path) - strlen(ending));
    if (snprintf(path, sizeof path, "%.*s%s", stem_size, shard->path, other_ending) >= PATH_MAX)
        return HR_OK;
    struct stat facts;
    if (stat(path, &facts) == 0)
        return S_ISDIR(facts.st_mode) ? HR_OK : hr_shards_add_file(found, path, &facts, error);
    bool is_absent = errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG;
    return is_absent ? HR_OK : hr_fail_system(error, errno, "open", path);
}

static enum hr_status name_folder(const struct hr_shard *shard, char name[PATH_MAX],
                                  struct hr_error *error)
{
    const char *path = shard->path;
    const char *slash = strrchr(path, '/');
    char spelled[PATH_MAX];
    (void)snprintf(spelled, sizeof spelled, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    return realpath(spelled, name) ? HR_OK : hr_fail_system(error, errno, "find its folder", path);
}

const struct hr_storage hr_local_files = {.find_beside = find_beside, .name_folder = name_folder};
