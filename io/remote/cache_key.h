/* Which objects the disk cache takes for the same. */
#ifndef HR_IO_REMOTE_CACHE_KEY_H
#define HR_IO_REMOTE_CACHE_KEY_H

#include "io/storage/shards.h"

/*
 * A digest of the shard's object, of the user that logs in for it, and of its URL's query. If the
 * object has an ETag, the parameters that only sign the URL are left out.
 */
uint64_t hr_remote_cache_key(const struct hr_shard *shard);

#endif
