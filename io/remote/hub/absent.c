/* The service of hf:// in a build without Jansson. */
#include "base/error.h"
#include "io/remote/service.h"

static enum hr_status find(struct hr_remote *remote, const struct hr_remote_config *config,
                           const char *url, struct hr_shards *shards, struct hr_error *error)
{
    (void)remote;
    (void)config;
    (void)url;
    (void)shards;
    return hr_fail(error, HR_UNSUPPORTED,
                   "this build cannot read the Hub, since it was made without Jansson; on Debian, "
                   "install libjansson-dev and build again");
}

const struct hr_service hr_service_hub = {.scheme = "hf://", .find = find};
