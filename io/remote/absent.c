/* The remote of a build without libcurl's headers. */
#include "base/error.h"
#include "io/remote/remote.h"

enum hr_status hr_remote_add(const struct hr_remote_config *config, const char *name,
                             struct hr_shards *shards, struct hr_error *error)
{
    (void)config;
    (void)name;
    (void)shards;
    return hr_fail(error, HR_UNSUPPORTED,
                   "this build cannot read URLs, since it was made without libcurl; on Debian, "
                   "install libcurl4-openssl-dev and build again");
}
