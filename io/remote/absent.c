/* Stands in for the remote files in a build without libcurl's headers. No remote ever opens, so
 * the other functions have nothing to act on. */
#include "base/error.h"
#include "io/remote/remote.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static enum hr_status refuse(struct hr_error *error)
{
    return hr_fail(error, HR_UNSUPPORTED,
                   "this build cannot read URLs, since it was made without libcurl; on Debian, "
                   "install libcurl4-openssl-dev and build again");
}

enum hr_status hr_remote_add(const struct hr_remote_config *config, const char *name,
                             struct hr_shards *shards, struct hr_error *error)
{
    return refuse(error);
}

enum hr_status hr_remote_find_beside(const struct hr_shard *shard, const char *ending,
                                     const char *other_ending, struct hr_shards *found,
                                     struct hr_error *error)
{
    return refuse(error);
}

size_t hr_remote_users(const struct hr_remote *remote)
{
    return 1;
}

uint64_t hr_remote_window_bytes(const struct hr_remote *remote)
{
    return 0;
}

bool hr_remote_serves_ranges(const struct hr_object *object)
{
    return false;
}

void hr_remote_cancel(struct hr_remote *remote)
{
}

/* NOLINTEND(misc-unused-parameters) */
